//! Finding and loading plugin files, sound and unsound.

mod native;

use std::fs;

use gale_tests::{Finished, Running, Sandbox, Signal, plugin};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_plugins(&[]);
    sandbox.write("topology.toml", native::topology("mine"));
    sandbox
}

/// Asserts that `plugins/libmine.so` is refused briefly, with its path and this reason.
#[track_caller]
fn refused(sandbox: &Sandbox, reason: &str) -> Finished {
    let run = sandbox.host(&["run", "topology.toml"]).exited(2);
    assert!(run.stderr.lines().count() <= 4 && run.stdout.is_empty(), "{run:?}");
    run.said("plugins/libmine.so").said(reason)
}

fn rust_plugin(package: &str) -> Vec<u8> {
    fs::read(plugin(package)).unwrap()
}

#[test]
fn a_text_file_is_refused() {
    refused(sandbox().write("plugins/libmine.so", "hello\n"), "not a Linux shared library");
    refused(sandbox().write("plugins/libmine.so", ""), "it is empty");
}

#[test]
fn an_ordinary_library_is_refused_before_its_code_runs() {
    let sandbox = sandbox();
    let source = "#include <stdio.h>
        __attribute__((constructor)) void start(void) { fclose(fopen(\"ran\", \"w\")); }";
    native::library(&sandbox, "plugins/libmine.so", source, &[]);
    refused(&sandbox, "not a Gale plugin");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_half_copied_plugin_is_refused_wherever_it_ends() {
    let (sandbox, whole) = (sandbox(), rust_plugin("puppet"));
    for length in [10, 100, 5000, whole.len() / 10, whole.len() / 2, whole.len() - 1] {
        refused(sandbox.write("plugins/libmine.so", &whole[..length]), "truncated");
        let mut padded = whole[..length.min(whole.len() / 2)].to_vec();
        padded.resize(whole.len(), 0);
        refused(sandbox.write("plugins/libmine.so", padded), "cannot load");
    }
}

#[test]
fn a_build_for_another_processor_is_refused() {
    const MACHINE_OFFSET: usize = 18;
    const S390: u8 = 22;
    let mut bytes = rust_plugin("puppet");
    bytes[MACHINE_OFFSET] = S390;
    refused(sandbox().write("plugins/libmine.so", bytes), "it is built for s390x, and this host");
}

#[test]
fn every_missing_dependency_is_named() {
    let sandbox = sandbox();
    native::dependent_plugin(&sandbox, "plugins/libmine.so", &[]);
    refused(&sandbox, "not installed: libhelper.so, libother.so");
}

#[test]
fn a_plugin_that_needs_a_newer_library_is_refused() {
    let sandbox = sandbox();
    let helper = |version: &str| {
        sandbox.write("versions", format!("{version} {{ global: help; }};"));
        let flags = ["-Wl,--version-script=versions"];
        native::library(&sandbox, "plugins/libhelper.so", "int help(void) { return 1; }", &flags);
    };
    helper("HELPER_2");
    let flags = ["-DNEEDS=help", "-Lplugins", "-lhelper", "-Wl,-rpath,$ORIGIN"];
    native::plugin(&sandbox, "plugins/libmine.so", &flags);
    helper("HELPER_1");
    refused(&sandbox, "needs a newer system library").said("HELPER_2");
}

#[test]
fn an_undefined_symbol_is_refused_at_once() {
    let sandbox = sandbox();
    native::plugin(&sandbox, "plugins/libmine.so", &["-DNEEDS=nowhere"]);
    refused(&sandbox, "undefined symbol: nowhere");
}

#[test]
fn a_future_abi_is_refused_with_both_versions_and_the_remedy() {
    let sandbox = sandbox();
    let reason = "ABI version 2, and this host for version 1; upgrade the host";
    refused(sandbox.write("plugins/libmine.so", rust_plugin("future-abi")), reason);
    native::plugin(&sandbox, "plugins/libmine.so", &["-DFUTURE"]);
    refused(&sandbox, reason);
}

#[test]
fn a_table_with_another_layout_is_refused() {
    refused(sandbox().write("plugins/libmine.so", rust_plugin("other-layout")), "layout is not");
}

#[test]
fn a_library_that_dies_while_loading_is_reported() {
    let sandbox = sandbox();
    for (death, sign) in [("raise(SIGKILL)", "SIGKILL"), ("exit(0)", "exit status: 0")] {
        native::plugin(&sandbox, "plugins/libmine.so", &[&format!("-DAT_LOAD={death}")]);
        refused(&sandbox, "it crashed while loading").said(sign);
    }
    native::plugin(&sandbox, "plugins/libmine.so", &["-DAT_LOAD=*(volatile int *)0 = 1"]);
    native::plugin(&sandbox, "plugins/libsound.so", &[]);
    let listing = sandbox.host(&["plugins", "--plugin-dir", "plugins"]).exited(0).said("SIGSEGV");
    assert!(listing.stdout.contains("sound 1.2.3"), "{}", listing.stdout);
}

#[test]
fn a_missing_plugin_lists_the_places_and_says_how_to_install() {
    let sandbox = sandbox();
    native::plugin(&sandbox, "plugins/libmien.so", &[]);
    let run = sandbox.host(&["run", "topology.toml", "--plugin-dir", "extra"]).exited(2);
    let run = run.said("no plugin `mine`; did you mean `mien`?").said("host install");
    run.said(" extra\n").said("/plugins\n").said("data/gale/plugins\n").said("lib/gale\n");
}

#[test]
fn places_are_searched_in_order_and_the_working_directory_is_not_one() {
    let sandbox = Sandbox::with_plugins(&[]);
    let files = [
        ("flag", "flag/libmy_own.so"),
        ("path", "path/my-own.so"),
        ("beside", "app/plugins/libmy-own.so"),
        ("user", "data/gale/plugins/my_own.so"),
    ];
    for (word, file) in files.into_iter().chain([("here", "libmy_own.so")]) {
        native::plugin(&sandbox, file, &[&format!("-DWORD=\"{word}\"")]);
    }
    sandbox.write("app/topology.toml", native::topology("my-own"));
    let run = || {
        let mut command = sandbox.command(&["run", "app/topology.toml", "--plugin-dir", "flag"]);
        command.env("GALE_PLUGIN_PATH", "nowhere::path");
        Running::start(command).wait()
    };
    for (word, file) in files {
        assert_eq!(run().exited(0).stdout.trim(), word);
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    run().exited(2).said("no plugin `my-own`");
}

#[test]
fn a_pinned_path_is_relative_to_the_topology_and_beats_the_search() {
    let sandbox = sandbox();
    native::plugin(&sandbox, "app/plugins/libmine.so", &[]);
    native::plugin(&sandbox, "app/v2.so", &["-DWORD=\"two\""]);
    sandbox.write("app/topology.toml", native::topology("mine") + "plugins.mine.path = 'v2.so'");
    assert_eq!(sandbox.host(&["run", "app/topology.toml"]).exited(0).stdout, "two\n");
}

#[test]
fn each_of_several_libraries_runs_its_own_code() {
    let sandbox = sandbox();
    native::plugin(&sandbox, "plugins/liba.so", &["-DWORD=\"a\""]);
    native::plugin(&sandbox, "plugins/libb.so", &["-DWORD=\"b\""]);
    fs::copy(sandbox.path("plugins/liba.so"), sandbox.path("plugins/libc.so")).unwrap();
    let run = sandbox.run(
        r#"
        spouts = { a.component = "a.word", b.component = "b.word", c.component = "c.word" }
        bolts.out = { component = "std.write", inputs = ["a", "b", "c"], config.format = "text" }
        "#,
    );
    assert_eq!(run.exited(0).sorted_lines(), ["a", "a", "b"]);
}

#[test]
fn dependencies_are_found_relative_to_the_original_file() {
    let sandbox = sandbox();
    native::dependent_plugin(&sandbox, "plugins/libmine.so", &["-Wl,-rpath,$ORIGIN/../deps"]);
    assert_eq!(sandbox.host(&["run", "topology.toml"]).exited(0).stdout, "one\n");
    assert!(sandbox.path("deps/libhelper.so").exists());
}

#[test]
fn writing_over_a_loaded_plugin_does_no_harm() {
    let sandbox = Sandbox::with_plugins(&["numbers"]);
    sandbox.write(
        "topology.toml",
        r#"
        spouts.random = { component = "numbers.random", config.interval = "1ms" }
        bolts.print = { component = "numbers.print", inputs = ["random"] }
        "#,
    );
    let run = sandbox.start(&["run", "topology.toml"]);
    for contents in [rust_plugin("puppet"), Vec::new(), b"the end".to_vec()] {
        let before = run.stdout().lines().count();
        run.wait_until("more numbers", || run.stdout().lines().count() > before + 20);
        sandbox.write("plugins/libnumbers.so", contents);
    }
    run.stop(Signal::TERM).exited(0);
}

#[test]
fn only_different_contents_count_toward_the_limit_on_loads() {
    let sandbox = sandbox();
    native::plugin(&sandbox, "one.so", &[]);
    let original = fs::read(sandbox.path("one.so")).unwrap();
    for number in 0..=250 {
        sandbox.write(&format!("plugins/a{number:03}.so"), [&original[..], &[number]].concat());
    }
    fs::copy(sandbox.path("plugins/a000.so"), sandbox.path("plugins/same.so")).unwrap();
    let listing = sandbox.host(&["plugins", "--plugin-dir", "plugins"]).exited(0);
    let listing = listing.said("a250.so: this process has loaded 250 libraries").stdout;
    assert!(listing.contains("a249.word") && listing.contains("same.word"), "{listing}");
}
