//! The thread that reads a stream for a spout, since a read blocks until there is something.

use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use gale_plugin_api::{Result, Waker};
use redis::{Connection, RedisResult};

use crate::server::Server;

/// The most entries in one reply.
const COUNT: usize = 1000;
/// How long a read blocks, and so how long closing takes.
const BLOCK: Duration = Duration::from_millis(500);

/// An id, and names and values in turn. An entry that was deleted while pending has none.
pub type Entry = (String, Option<Vec<Vec<u8>>>);

#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    /// Whether these were delivered before, perhaps to this very spout.
    pub repeated: bool,
    /// Whether the stream had no more.
    pub caught_up: bool,
}

/// One consumer in a group.
pub struct Member {
    pub stream: String,
    pub group: String,
    pub name: String,
    /// The id after which a new group starts.
    pub start: &'static str,
    pub reclaim_after: Duration,
}

/// What to read next.
enum Step {
    Join,
    /// This consumer's own pending entries, after this id.
    Pending(String),
    /// Entries that any consumer has left idle, from this id.
    Reclaim(String),
    /// New entries, until it is time to reclaim again.
    New(Instant),
}

impl Member {
    /// Sends what it reads, until nobody receives it.
    pub fn fetch(mut self, mut server: Server, batches: &SyncSender<Result<Batch>>, waker: &Waker) {
        let mut step = Step::Join;
        loop {
            let batch = server.call(|connection| self.read(&mut step, connection));
            let failed = batch.is_err();
            if batches.send(batch).is_err() {
                return;
            }
            waker.wake();
            if failed {
                // The reply that was lost may have held entries, which are now pending.
                step = Step::Join;
                std::thread::sleep(BLOCK);
            }
        }
    }

    fn read(&mut self, step: &mut Step, connection: &mut Connection) -> RedisResult<Batch> {
        let repeated = |entries| Batch { entries, repeated: true, caught_up: false };
        match step {
            Step::Join => {
                let mut create = redis::cmd("XGROUP");
                create.arg(&["CREATE", &self.stream, &self.group, self.start, "MKSTREAM"]);
                match create.exec(connection) {
                    Err(error) if error.code() != Some("BUSYGROUP") => return Err(error),
                    // If the stream is lost and made anew, all that it holds is unread.
                    _ => self.start = "0",
                }
                *step = Step::Pending("0".into());
                Ok(Batch::default())
            }
            Step::Pending(after) => {
                let entries = self.read_group(after, connection)?;
                *step = match entries.last() {
                    Some((id, _)) => Step::Pending(id.clone()),
                    None => Step::Reclaim("0-0".into()),
                };
                Ok(repeated(entries))
            }
            Step::Reclaim(from) => {
                let (next, entries) = self.reclaim(from, connection)?;
                *step = match next.as_str() {
                    "0-0" => Step::New(Instant::now() + self.reclaim_after / 2),
                    _ => Step::Reclaim(next),
                };
                Ok(repeated(entries))
            }
            Step::New(until) => {
                let entries = self.read_group(">", connection)?;
                if Instant::now() >= *until {
                    *step = Step::Reclaim("0-0".into());
                }
                Ok(Batch { caught_up: entries.len() < COUNT, entries, repeated: false })
            }
        }
    }

    fn read_group(&self, after: &str, connection: &mut Connection) -> RedisResult<Vec<Entry>> {
        let mut read = redis::cmd("XREADGROUP");
        read.arg(&["GROUP", &self.group, &self.name]).arg("COUNT").arg(COUNT);
        read.arg("BLOCK").arg(BLOCK.as_millis() as u64).arg(&["STREAMS", &self.stream, after]);
        // A read that times out has a nil reply.
        let streams: Option<Vec<(String, Vec<Entry>)>> = read.query(connection)?;
        Ok(streams.into_iter().flatten().flat_map(|(_, entries)| entries).collect())
    }

    fn reclaim(
        &self,
        from: &str,
        connection: &mut Connection,
    ) -> RedisResult<(String, Vec<Entry>)> {
        let mut claim = redis::cmd("XAUTOCLAIM");
        claim.arg(&[&self.stream, &self.group, &self.name]);
        claim.arg(self.reclaim_after.as_millis() as u64).arg(from).arg("COUNT").arg(COUNT);
        let mut reply = claim.query::<Vec<redis::Value>>(connection)?.into_iter();
        let mut part = || reply.next().unwrap_or_default();
        let next = redis::from_redis_value(part())?;
        // For a deleted entry, Redis 6.2 has a nil here, and later versions its id in a third part.
        let claimed: Vec<Option<Entry>> = redis::from_redis_value(part())?;
        let deleted: Vec<String> = redis::from_redis_value(part())?;
        let deleted = deleted.into_iter().map(|id| (id, None));
        Ok((next, claimed.into_iter().flatten().chain(deleted).collect()))
    }
}
