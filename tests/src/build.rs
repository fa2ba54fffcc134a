//! Builds what a test runs, in the profile of the test itself.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

/// The repository's root.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The `host` binary.
pub fn host() -> PathBuf {
    program("host")
}

/// The host's binary of this name.
pub fn program(name: &str) -> PathBuf {
    build("gale-host", &format!("--bin={name}")).join(name)
}

/// The library of the plugin crate with this package name. That of `gale-kafka` is `libkafka.so`.
pub fn plugin(package: &str) -> PathBuf {
    let name = package.trim_start_matches("gale-").replace('-', "_");
    build(package, "--lib").join(format!("lib{name}.so"))
}

/// Returns the directory that the package's outputs are in.
fn build(package: &str, target: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let outputs = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let mut built = BUILT.lock().unwrap();
    if built.insert(format!("{package} {target}")) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--package", package, target]).current_dir(repository());
        cargo.args(outputs.ends_with("release").then_some("--release"));
        // Build scripts watch the variables that cargo sets for a test, and would run again.
        for (name, _) in std::env::vars() {
            if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(name);
            }
        }
        assert!(cargo.status().unwrap().success(), "{package} does not build");
    }
    outputs
}
