//! Looks at a running topology as a user does.

use serde_json::Value;

use crate::{Running, Sandbox};

/// What `host status --json` printed. Indexing it by a name gives that component.
#[derive(Debug)]
pub struct Status(pub Value);

impl std::ops::Index<&str> for Status {
    type Output = Value;

    #[track_caller]
    fn index(&self, name: &str) -> &Value {
        let components = self.0["components"].as_array().unwrap();
        components.iter().find(|it| it["name"] == name).expect("no such component")
    }
}

impl Sandbox {
    /// The status of the run with this name.
    #[track_caller]
    pub fn status(&self, name: &str) -> Status {
        let json = self.host(&["status", name, "--json"]).exited(0).stdout;
        Status(serde_json::from_str(&json).unwrap())
    }

    /// Waits for a status that is as wanted.
    #[track_caller]
    pub fn await_status(&self, name: &str, wanted: impl Fn(&Status) -> bool) -> Status {
        let last = std::cell::RefCell::new(Status(Value::Null));
        let look = || {
            last.replace(self.status(name));
            wanted(&last.borrow())
        };
        crate::wait_until(look, || format!("another status than {}", last.borrow().0));
        last.into_inner()
    }

    /// Waits until a run has opened its components, and returns its line of `host list`.
    #[track_caller]
    pub fn await_start(&self, host: &Running) -> Value {
        let mut found = None;
        host.wait_until("a start", || {
            let runs: Vec<Value> =
                serde_json::from_str(&self.host(&["list", "--json"]).stdout).unwrap();
            found = runs.into_iter().find(|it| it["pid"] == host.child.id());
            found.as_ref().is_some_and(|run| run["phase"] != "starting")
        });
        found.unwrap()
    }
}
