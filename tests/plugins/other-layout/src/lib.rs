//! A plugin that claims this version of the ABI, with another layout.

const VERSION: &str = "1.0.0";

#[path = "../../future-abi/src/root.rs"]
mod root;
