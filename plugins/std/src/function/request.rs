//! Where a function's calls come in. The host emits them, so the spout only names the function.

use std::time::Duration;

use gale_plugin_api::FunctionSpec;
use gale_plugin_api::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

const DEFAULT_TIMEOUT: Period = Period(Duration::from_secs(30));

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The name that callers ask for.
    function: String,
    /// How long a caller waits for the reply. By default, `"30s"`.
    timeout: Option<Period>,
    /// Whether it can be called over HTTP without the token. By default, no.
    #[serde(default)]
    public: bool,
}

pub struct Request;

impl Spout for Request {
    type Config = Config;

    fn declare(config: &Config) -> Result<Spec> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        if config.function.is_empty() || !config.function.chars().all(is_plain) {
            return Err(Error::config("function", "a name has only letters, digits, `-` and `_`"));
        }
        let timeout = config.timeout.unwrap_or(DEFAULT_TIMEOUT);
        if timeout.0.is_zero() {
            return Err(Error::config("timeout", "it must be more than zero"));
        }
        let function =
            FunctionSpec { name: config.function.clone(), timeout, public: config.public };
        Ok(Spec::emits(["args"]).stateless().serves(function))
    }

    fn open(_: Config, _: &mut Context<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn next_tuple(&mut self, _: &mut SpoutOutput<'_>) -> Result<Next> {
        Ok(Next::Asleep)
    }
}
