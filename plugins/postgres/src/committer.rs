//! Exactly-once writes: rows are staged in a checkpoint, then published with their ledger entry.
//!
//! What is staged is the list of fields, then for each row its values and the index of its input.

use gale_connector::{Destination, Rejected};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Commit, Emitter, List, RowBuf, pack, unpack};

use crate::ledger::{Identity, Ledger, identity};
use crate::session::{Session, ensure};
use crate::write::Config;

/// About how much of a transaction is unpacked at a time.
const LOAD_BYTES: usize = 8 << 20;

pub struct Committer {
    session: Session,
    ledger: Ledger,
    emitter: Emitter,
    width: usize,
    /// The packed list of fields.
    header: Vec<u8>,
    buffer: Vec<u8>,
    /// The ledger's entries whose rejected rows have been handed to the host.
    reported: Vec<Identity>,
}

impl Committer {
    pub fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let session = Session::open(config, context)?;
        let (fields, mut header) = (context.inputs.fields()?, Vec::new());
        pack(Value::List(fields.iter().cloned().map(Value::Text).collect()), &mut header);
        Ok(Self {
            ledger: Ledger::new(&session.table().schema, &context.component),
            session,
            emitter: context.emitter(),
            width: fields.len(),
            header,
            buffer: Vec::new(),
            reported: Vec::new(),
        })
    }

    #[inline]
    pub fn add(&mut self, tuple: Tuple<'_>) {
        if self.buffer.is_empty() {
            self.buffer.extend_from_slice(&self.header);
        }
        pack((tuple, tuple.input()), &mut self.buffer);
    }

    pub fn stage(&mut self) -> Vec<u8> {
        self.forget_reported();
        std::mem::take(&mut self.buffer)
    }

    pub fn commit(&mut self, commit: Commit<'_>) -> Result {
        if commit.staged.is_empty() {
            return Ok(());
        }
        let packed = commit.staged.strip_prefix(&*self.header);
        let mut values = unpack(packed.unwrap_or_default());
        let (mut load, ledger) = (RowBuf::new(self.width + 1), &self.ledger);
        refill(&mut load, &mut values);
        let published = self.session.transact(load.rows(), |transaction, table| {
            ensure(transaction, &ledger.name, || ledger.definition())?;
            let earlier = ledger.recall(transaction, commit)?;
            if earlier.is_some() || packed.is_none() {
                return Ok(earlier);
            }
            let (mut rejected, mut written) = (Rejected::new(), load.len());
            table.write(transaction, load.rows(), 0, &mut rejected)?;
            let mut load = RowBuf::new(self.width + 1);
            while refill(&mut load, &mut values) {
                table.write(transaction, load.rows(), written, &mut rejected)?;
                written += load.len();
            }
            ledger.record(transaction, commit, &rejected).map(|()| Some(rejected))
        })?;
        let rejected = published.ok_or_else(|| {
            Error::fatal(
                "the checkpoint holds unpublished rows with other fields; \
                 run the topology as it was once more to publish them",
            )
        })?;
        self.reported.extend((!rejected.is_empty()).then(|| identity(commit)));
        self.report(packed.unwrap_or_default(), rejected)
    }

    /// By the next call the host has written those dead letters, so a repeated commit need not
    /// report them again. A failure here can only cause such a duplicate.
    pub fn forget_reported(&mut self) {
        for entry in std::mem::take(&mut self.reported) {
            let none = RowBuf::new(0);
            _ = self.session.transact(none.rows(), |it, _| self.ledger.forget_rejected(it, entry));
        }
    }

    /// Sends rows to dead letters. `rejected` is in their order.
    fn report(&self, packed: &[u8], rejected: Rejected) -> Result {
        let (mut values, mut next) = (unpack(packed), 0);
        for (row, reason) in rejected {
            let mut fields = values.by_ref().skip((row - next) * (self.width + 1));
            let tuple: Vec<_> = fields.by_ref().take(self.width).collect();
            let Some(ValueRef::Int(input)) = fields.next() else { break };
            self.emitter.reject(input as usize, tuple, reason)?;
            next = row + 1;
        }
        Ok(())
    }
}

/// Replaces `load` with the next rows, and says whether there were any.
fn refill(load: &mut RowBuf, values: &mut List<'_>) -> bool {
    load.clear();
    let (width, mut row) = (load.rows().width(), Vec::new());
    while load.size() < LOAD_BYTES {
        row.clear();
        row.extend(values.by_ref().take(width));
        if row.is_empty() {
            break;
        }
        load.push(&row).expect("it was a tuple before it was packed");
    }
    !load.is_empty()
}
