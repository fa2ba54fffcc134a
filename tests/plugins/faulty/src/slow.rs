use std::path::PathBuf;
use std::time::Duration;

use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct Slow {
    /// Only while this file exists is it slow, and the input cannot end.
    brake: PathBuf,
}

impl Bolt for Slow {
    type Config = Self;

    fn declare(_: &Self, inputs: &Inputs) -> Result<Spec> {
        Ok(Spec::emits(inputs.fields()?).stateless())
    }

    fn prepare(config: Self, _: &mut Context) -> Result<Self> {
        Ok(config)
    }

    fn execute(&mut self, tuple: Tuple, out: &mut Output) -> Result {
        if self.brake.exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        out.emit(tuple.row());
        Ok(())
    }

    fn end(&mut self, end: End, _: &mut Output) -> Result {
        let is_held = end == End::Finished && self.brake.exists();
        if is_held { Err(Error::wait("the brake is on")) } else { Ok(()) }
    }
}
