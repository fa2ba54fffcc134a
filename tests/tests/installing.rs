//! Building a plugin's crate when it is out of date, and `host install`.

mod native;

use std::process::Command;

use gale_tests::{Finished, Running, Sandbox};

/// A sandbox with a crate in `my code/mine`, whose spout emits the field `first`.
fn with_crate() -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    std::fs::create_dir_all(sandbox.path("my code/mine/src")).unwrap();
    let manifest = r#"
        package = { name = "some-package", edition = "2024" }
        lib = { name = "mine", crate-type = ["cdylib"] }
        [workspace]
    "#;
    sandbox.write("my code/mine/Cargo.toml", manifest);
    sandbox.write("my code/mine/src/lib.rs", include_str!("native/crate.rs"));
    sandbox.write("my code/mine/src/field.txt", "first");
    sandbox.write("found.toml", native::topology("mine"));
    sandbox.write("pinned.toml", native::topology("mine") + "plugins.mine.crate = 'my code/mine'");
    sandbox
}

fn host(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    let mut command = sandbox.command(arguments);
    command.env_remove("CARGO_TARGET_DIR");
    Running::start(command).wait()
}

fn graph_without_cargo(sandbox: &Sandbox) -> Finished {
    let mut command = sandbox.command(&["graph", "pinned.toml"]);
    command.env_remove("CARGO_TARGET_DIR").env("PATH", "");
    Running::start(command).wait()
}

#[track_caller]
fn assert_emits(graph: Finished, field: &str) {
    let graph = graph.exited(0).stdout;
    assert!(graph.contains(&format!("emits default({field})")), "{graph}");
}

#[test]
fn a_crate_is_built_only_when_a_source_has_changed() {
    let sandbox = with_crate();
    graph_without_cargo(&sandbox).exited(2).said("cannot run cargo");
    assert_emits(host(&sandbox, &["graph", "pinned.toml"]), "first");
    // The first build wrote Cargo.lock, which cargo has yet to find harmless.
    assert_emits(host(&sandbox, &["graph", "pinned.toml"]), "first");
    assert_emits(graph_without_cargo(&sandbox), "first");

    sandbox.write("my code/mine/src/field.txt", "second");
    assert_emits(host(&sandbox, &["graph", "pinned.toml"]), "second");
    assert_emits(graph_without_cargo(&sandbox), "second");

    let manifest = "my code/mine/Cargo.toml";
    sandbox.write(manifest, sandbox.read(manifest) + "# A comment.");
    graph_without_cargo(&sandbox).exited(2).said("cannot run cargo");
}

#[test]
fn a_crate_that_no_longer_builds_is_not_run_from_its_last_build() {
    let sandbox = with_crate();
    host(&sandbox, &["check", "pinned.toml"]).exited(0);
    sandbox.write("my code/mine/src/lib.rs", "compile_error!(\"half an edit\");");
    for _ in 0..2 {
        let check = host(&sandbox, &["check", "pinned.toml"]).exited(2);
        check.said("half an edit").said("cargo could not build");
    }
}

#[test]
fn a_crate_that_builds_no_shared_library_is_told_so() {
    let (sandbox, manifest) = (with_crate(), "my code/mine/Cargo.toml");
    sandbox.write(manifest, sandbox.read(manifest).replace("cdylib", "rlib"));
    host(&sandbox, &["check", "pinned.toml"]).exited(2).said(r#"needs `crate-type = ["cdylib"]`"#);
}

#[test]
fn a_crate_is_installed_from_its_directory() {
    let sandbox = with_crate();
    host(&sandbox, &["check", "found.toml"]).exited(2);
    host(&sandbox, &["install", "my code/mine"]).exited(0);
    assert_emits(host(&sandbox, &["graph", "found.toml"]), "first");
}

#[test]
fn a_crate_is_installed_from_a_repository_by_its_plugins_name() {
    let sandbox = with_crate();
    let commit = "-c user.name=test -c user.email=test@example.org commit -qm plugin";
    for arguments in ["init -q", "add .", commit] {
        let mut git = Command::new("git");
        git.args(arguments.split(' ')).current_dir(sandbox.path("my code"));
        assert!(git.status().unwrap().success());
    }
    let install = |url, name| host(&sandbox, &["install", "--git", url, name]);
    install("no such place", "mine").exited(1).said("does not exist");
    install("my code", "mien").exited(2).said("did you mean `mine`?");
    install("my code", "mine").exited(0);
    assert_emits(host(&sandbox, &["graph", "found.toml"]), "first");
}

#[test]
fn a_file_is_installed_and_replaced_but_never_by_a_broken_one() {
    let sandbox = Sandbox::with_plugins(&[]);
    for word in ["one", "two"] {
        native::plugin(&sandbox, "mine.so", &[&format!("-DWORD=\"{word}\"")]);
        sandbox.host(&["install", "mine.so"]).exited(0);
        assert_eq!(sandbox.run(&native::topology("mine")).exited(0).stdout.trim(), word);
    }
    sandbox.write("mine.so", "text").host(&["install", "mine.so"]).exited(2);
    assert_eq!(sandbox.run(&native::topology("mine")).exited(0).stdout, "two\n");
}

#[test]
fn install_names_the_native_libraries_that_would_be_left_behind() {
    let sandbox = Sandbox::with_plugins(&[]);
    native::dependent_plugin(&sandbox, "libmine.so", &["-Wl,-rpath,$ORIGIN/deps"]);
    sandbox.host(&["describe", "libmine.so"]).exited(0);
    sandbox.host(&["install", "libmine.so"]).exited(2).said("libhelper.so, libother.so");
    assert!(!sandbox.path("data/gale/plugins/libmine.so").exists());
}
