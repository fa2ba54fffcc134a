//! Topology files.

use gale_host::loader::Loader;
use gale_host::topology::{self, Source};
use gale_tests::{mutate, repository};

const SETTINGS: &str = r#"
settings = { message_timeout = "30s", max_pending = 10, max_parallelism = 8, batch_size = 5 }
config.site = "${SITE:-${OTHER:-example}}"
spouts.n = { component = "std.sequence", tasks = 2, config = { count = 10, rate = 1.5 } }

[bolts.slow]
component = "std.throttle"
parallelism = 3
tick = "1s"
inputs = [{ from = "n", stream = "default", grouping = "partial_key", fields = ["n"] }]
config = { rate = 2, per = "1h" }
"#;

#[test]
fn mutated_topologies() {
    let directory = repository().join("topologies");
    let example = |name| {
        let text = std::fs::read_to_string(directory.join(format!("{name}.toml"))).unwrap();
        text.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect()
    };
    let mut samples: Vec<String> =
        ["statuses", "shipping", "trending", "python"].map(example).into();
    samples.push(SETTINGS.into());
    let mut loader = Loader::default();
    mutate(&samples, 30, |bytes| {
        let text = Some(String::from_utf8_lossy(bytes).into());
        let source = Source { path: directory.join("t.toml"), text, ..Source::default() };
        let Err(problems) = topology::load(&source, &mut loader) else { return true };
        let report = problems.to_string();
        assert!(!problems.list.is_empty() && !report.contains("panicked"), "{report}");
        false
    });
}
