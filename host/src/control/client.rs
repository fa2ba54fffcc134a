//! A command's end of a control socket.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use gale_plugin_api::did_you_mean;
use serde::de::DeserializeOwned;

use super::Request;
use super::directory::Directory;
use super::request::Reply;

/// A host that takes this long to say how it is has been suspended.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connection to a running topology.
pub struct Client {
    /// The run's `NAME@PID`.
    pub id: String,
    stream: BufReader<UnixStream>,
}

impl Client {
    /// One for each of the user's running topologies.
    pub fn all() -> Result<Vec<Self>> {
        let directory = Directory::open()?;
        Ok(directory.live()?.iter().filter_map(|id| Self::of(&directory, id)).collect())
    }

    /// Connects to the run called `NAME`, or `NAME@PID` where several have that name.
    pub fn connect(name: &str) -> Result<Self> {
        let directory = Directory::open()?;
        let live = directory.live()?;
        let name_of = |id: &String| id.split('@').next().unwrap_or_default().to_owned();
        let found = live.iter().filter(|id| *id == name || name_of(id) == name);
        match found.map(String::as_str).collect::<Vec<_>>()[..] {
            [] => {
                let hint = did_you_mean(name, live.iter().map(name_of));
                bail!("no topology called `{name}` is running{hint}")
            }
            [id] => Self::of(&directory, id).with_context(|| format!("`{name}` has stopped")),
            ref ids => bail!("several runs are called `{name}`; name one of {}", ids.join(", ")),
        }
    }

    fn of(directory: &Directory, id: &str) -> Option<Self> {
        Some(Self { id: id.into(), stream: BufReader::new(directory.connect(id)?) })
    }

    /// Makes a request, and waits for its answer.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.ask_unless_stopped(request)?.with_context(|| format!("{} has stopped", self.id))
    }

    /// As [`Self::ask`], with no answer if the run is over.
    pub fn ask_unless_stopped<T: DeserializeOwned>(
        &mut self,
        request: &Request,
    ) -> Result<Option<T>> {
        let is_quick = matches!(request, Request::Summary {} | Request::Status {});
        self.stream.get_ref().set_read_timeout(is_quick.then_some(PATIENCE))?;
        let (question, mut line) = (serde_json::to_string(request)? + "\n", String::new());
        let sent = self.stream.get_ref().write_all(question.as_bytes());
        match sent.and_then(|()| self.stream.read_line(&mut line)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                bail!("{} does not answer; is its process suspended?", self.id)
            }
            _ if !line.ends_with('\n') => Ok(None),
            _ => match serde_json::from_str(&line)? {
                Reply::Ok(answer) => Ok(Some(serde_json::from_value(answer)?)),
                Reply::Error(reason) => bail!(reason),
            },
        }
    }

    /// Waits until the host's process has ended, and so holds nothing that the next one needs.
    pub fn wait_for_exit(mut self) {
        _ = std::io::copy(&mut self.stream, &mut std::io::sink());
    }
}
