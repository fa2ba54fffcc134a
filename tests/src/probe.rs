//! Writes topologies of the `probe` plugin's components.

use crate::{Finished, Running, Sandbox};

/// A topology file, and the sandbox in which it runs.
pub struct Probe {
    /// Where it runs.
    pub sandbox: Sandbox,
    text: String,
}

impl Probe {
    /// A topology with these `[settings]`. Its dead letters go to `dead.jsonl`.
    pub fn with(settings: &str) -> Self {
        let text = format!("name = 'probe'\n[settings]\ndead_letters = 'dead.jsonl'\n{settings}\n");
        Self { sandbox: Sandbox::with_plugins(&["probe"]), text }
    }

    /// Adds lines, such as more keys for the last component.
    pub fn and(mut self, lines: &str) -> Self {
        self.text += &format!("{lines}\n");
        self
    }

    /// Adds a `probe.source` with the keys of this config.
    pub fn spout(self, name: &str, config: &str) -> Self {
        self.and(&format!("[spouts.{name}]\ncomponent = 'probe.source'\nconfig = {{ {config} }}"))
    }

    /// Adds a `probe.step` with these inputs and the keys of this config.
    pub fn bolt(self, name: &str, inputs: &str, config: &str) -> Self {
        self.and(&format!(
            "[bolts.{name}]\ncomponent = 'probe.step'\ninputs = [{inputs}]\nconfig = {{ {config} }}"
        ))
    }

    /// Starts it, with these options.
    pub fn start(&self, options: &[&str]) -> Running {
        self.sandbox
            .write("topology.toml", &self.text)
            .start(&[&["run", "topology.toml"], options].concat())
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn run(&self) -> Finished {
        self.start(&[]).wait()
    }

    /// Waits until the journal has this many entries of a component's event.
    #[track_caller]
    pub fn await_count(&self, host: &Running, component: &str, event: &str, count: usize) {
        host.wait_until(&format!("{count} of {component} {event}"), || {
            self.journal().count(component, event) >= count
        });
    }

    /// The dead letters so far.
    pub fn dead_letters(&self) -> Vec<serde_json::Value> {
        self.read("dead.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl std::ops::Deref for Probe {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
