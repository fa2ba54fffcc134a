//! `host new`. Building a new Rust project takes minutes, so `scripts/journeys` does that.

use std::process::Command;

use gale_tests::{Running, Sandbox, repository};

const COUNTS: [&str; 7] =
    ["boats\t1", "came\t1", "in\t1", "rose\t2", "sea\t1", "the\t3", "wind\t1"];

fn run_in(sandbox: &Sandbox, directory: &str, program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(sandbox.path(directory));
    let finished = Running::start(command).wait().exited(0);
    assert_eq!(finished.stderr, "");
    finished.stdout
}

/// A sandbox with a C project, built after `edit` has changed its source.
fn c_project(directory: &str, edit: impl FnOnce(String) -> String) -> Sandbox {
    let (sandbox, source) = (Sandbox::with_plugins(&[]), format!("{directory}/plugin.c"));
    sandbox.host(&["new", directory, "--lang", "c"]).exited(0);
    sandbox.write(&source, edit(sandbox.read(&source)));
    run_in(&sandbox, directory, "make", &[]);
    sandbox
}

#[test]
fn a_c_project_builds_and_runs_and_its_library_runs_alone_elsewhere() {
    let sandbox = c_project("deep/My Words", |source| source);
    let topology = "deep/My Words/topology.toml";
    assert_eq!(sandbox.host(&["run", topology]).exited(0).sorted_lines(), COUNTS);

    let unpinned = sandbox.read(topology).replace("my-words = { path", "# ");
    let library = sandbox.path("deep/My Words/libmy_words.so");
    std::fs::rename(library, sandbox.path("plugins/libmy_words.so")).unwrap();
    assert_eq!(sandbox.run(&unpinned).exited(0).sorted_lines(), COUNTS);
}

#[test]
fn a_c_plugin_has_its_options_and_fields_checked() {
    let sandbox = c_project("mine", |source| source.replace("[\"line\"]", "[\"text\"]"));
    let check = || sandbox.host(&["check", "mine/topology.toml"]).exited(2);
    check().said("`lines` emits no field `line`");
    let misspelled = sandbox.read("mine/topology.toml").replace("count = 3", "cuont = 3");
    sandbox.write("mine/topology.toml", misspelled);
    check().said("topology.toml:9").said("did you mean `count`?");
}

#[test]
fn a_malformed_batch_from_c_ends_the_run_with_its_fault() {
    let text = "gale_text(line.ptr + start, end - start)";
    let sandbox = c_project("mine", |source| source.replace(text, "gale_text(\"\\xff\", 1)"));
    sandbox.host(&["run", "mine/topology.toml"]).exited(1).said("split").said("text is not UTF-8");
}

#[test]
fn the_bolt_in_the_c_manual_works() {
    let manual = std::fs::read_to_string(repository().join("docs/c-plugins.md")).unwrap();
    let code = manual.split("```").find_map(|block| block.strip_prefix("c\n")).unwrap();
    let sandbox = c_project("mine", |_| code.into());
    let finished = sandbox.write("words", "gale\n").run(
        r#"
        name = "measure"
        plugins.mine = { path = "mine/libmine.so" }
        spouts.words = { component = "std.file", config = { path = "words" } }
        bolts.measure = { component = "mine.measure", inputs = ["words"] }
        bolts.out = { component = "std.write", inputs = ["measure"] }
        "#,
    );
    assert_eq!(finished.exited(0).stdout, "{\"word\":\"gale\",\"bytes\":4}\n");
}

#[test]
fn a_rust_project_depends_only_on_its_own_copy_of_the_api() {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.host(&["new", "mine"]).exited(0);
    let tree = ["tree", "--quiet", "--depth", "1", "--prefix", "none"];
    let dependencies = run_in(&sandbox, "mine", env!("CARGO"), &tree);
    assert!(dependencies.starts_with("mine v0.1.0"), "{dependencies}");
    assert!(dependencies.contains("/mine/vendor/gale-plugin-api)"), "{dependencies}");
    assert!(sandbox.read("mine/vendor/gale-plugin-api/src/abi/mod.rs").contains("ABI_VERSION"));
}

#[test]
fn nothing_is_overwritten_and_a_name_that_cannot_work_is_refused() {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.write("plugins/Cargo.toml", "mine");
    sandbox.host(&["new", "plugins"]).exited(2).said("is not an empty directory");
    assert_eq!(sandbox.read("plugins/Cargo.toml"), "mine");
    for name in ["2fa", "a\"b", "std"] {
        sandbox.host(&["new", name]).exited(2).said("cannot name a plugin");
        assert!(!sandbox.path(name).exists());
    }
}
