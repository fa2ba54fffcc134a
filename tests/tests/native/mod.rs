//! Builds small native libraries inside a sandbox.

use std::process::Command;

use gale_tests::{Sandbox, repository};

/// Builds `plugin.c`, whose spout `word` emits one word, with these flags.
pub fn plugin(sandbox: &Sandbox, file: &str, flags: &[&str]) {
    let include = format!("-I{}", repository().join("plugin-api/include").display());
    library(sandbox, file, include_str!("plugin.c"), &[&[include.as_str()], flags].concat());
}

/// Builds a shared library from C source.
pub fn library(sandbox: &Sandbox, file: &str, source: &str, flags: &[&str]) {
    std::fs::create_dir_all(sandbox.path(file).parent().unwrap()).unwrap();
    sandbox.write("source.c", source);
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,--no-as-needed", "source.c", "-o", file]).args(flags);
    assert!(cc.current_dir(sandbox.path("")).status().unwrap().success());
}

/// Builds a plugin that needs `deps/libhelper.so` and `deps/libother.so`.
pub fn dependent_plugin(sandbox: &Sandbox, file: &str, flags: &[&str]) {
    library(sandbox, "deps/libhelper.so", "int help(void) { return 1; }", &[]);
    library(sandbox, "deps/libother.so", "int other(void) { return 1; }", &[]);
    plugin(sandbox, file, &[&["-DNEEDS=help", "-Ldeps", "-lhelper", "-lother"], flags].concat());
}

/// A topology that prints the word of this plugin's spout.
pub fn topology(plugin: &str) -> String {
    format!(
        r#"
        spouts.word.component = "{plugin}.word"
        bolts.out = {{ component = "std.write", inputs = ["word"], config.format = "text" }}
        "#
    )
}
