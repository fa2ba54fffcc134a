//! A scratch directory that stands in for a user's working directory and home.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Finished, Running};

/// A working directory with its own state, sockets and plugins. It is removed when dropped.
pub struct Sandbox(TempDir);

impl Sandbox {
    /// A directory whose `plugins/` has the libraries of these packages.
    pub fn with_plugins(packages: &[&str]) -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        for directory in ["plugins", "run"] {
            std::fs::create_dir(sandbox.path(directory)).unwrap();
        }
        for library in packages.iter().map(|package| crate::plugin(package)) {
            std::fs::copy(&library, sandbox.path("plugins").join(library.file_name().unwrap()))
                .unwrap();
        }
        sandbox
    }

    /// A path inside it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// A file's text, or nothing if there is no such file yet.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap_or_default()).into()
    }

    /// A call of `host` that keeps all that it stores inside the sandbox.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.confine(Command::new(crate::host()), arguments)
    }

    /// The same call, under a limit as `ulimit` takes it.
    pub fn limited(&self, limit: &str, arguments: &[&str]) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit {limit} && exec "$0" "$@""#)]).arg(crate::host());
        self.confine(shell, arguments)
    }

    fn confine(&self, mut command: Command, arguments: &[&str]) -> Command {
        command.args(arguments).current_dir(self.0.path()).stdin(std::process::Stdio::null());
        for (name, directory) in
            [("XDG_STATE_HOME", "state"), ("XDG_DATA_HOME", "data"), ("XDG_RUNTIME_DIR", "run")]
        {
            command.env(name, self.path(directory));
        }
        command.env_remove("GALE_PLUGIN_PATH").env_remove("RUST_LOG");
        command
    }

    /// Starts `host` with these arguments.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(self.command(arguments))
    }

    /// Runs `host` with these arguments to its end.
    pub fn host(&self, arguments: &[&str]) -> Finished {
        self.start(arguments).wait()
    }

    /// Saves a topology as `topology.toml` and runs it to its end.
    pub fn run(&self, topology: &str) -> Finished {
        self.write("topology.toml", topology).host(&["run", "topology.toml"])
    }
}
