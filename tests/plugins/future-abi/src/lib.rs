//! A plugin from a later version of the ABI.

const VERSION: &str = "2.0.0";

mod root;
