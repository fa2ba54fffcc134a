//! Builds a C plugin for a test.

use std::path::Path;
use std::process::Command;

use gale_plugin_api::hosting::Plugin;
use gale_plugin_api::testing::load;

/// Compiles and loads a source file, named from this crate's root. Any warning is an error.
pub fn c_plugin(source: &str) -> Plugin {
    let library = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let status = Command::new("cc")
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")))
        .args("-std=c11 -O2 -g -Wall -Wextra -Wpedantic -Werror -shared -fPIC -Iinclude".split(' '))
        .args([source, "-o"])
        .arg(library.path())
        .status();
    assert!(status.expect("these tests need `cc`").success(), "{source} does not compile");
    load(library.path()).unwrap()
}
