//! A sink that keeps nothing.

use gale_plugin_api::prelude::*;

pub struct Discard;

impl Bolt for Discard {
    type Config = NoConfig;

    fn declare(_: &NoConfig, _: &Inputs) -> Result<Spec> {
        Ok(Spec::sink().stateless())
    }

    fn prepare(_: NoConfig, _: &mut Context<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn execute(&mut self, _: Tuple<'_>, _: &mut Output<'_>) -> Result {
        Ok(())
    }
}
