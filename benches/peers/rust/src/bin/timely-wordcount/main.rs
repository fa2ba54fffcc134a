//! Word count in timely dataflow, tuned: `timely-wordcount FILE` prints `word<TAB>count`.
//!
//! Each worker reads its own part of the file and splits it. Every word then crosses an exchange
//! to the worker that counts it, as it crosses a fields grouping in Storm's model.

mod chunks;
mod words;

use std::cell::RefCell;
use std::error::Error;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use compact_str::CompactString;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

use crate::chunks::Chunks;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORKERS: usize = 2;

/// How many chunks a worker may read ahead of the slowest. Timely has no back-pressure of its own.
const CHUNKS_AHEAD: u64 = 4;

type Words = CapacityContainerBuilder<Vec<CompactString>>;
type Counts = HashMap<CompactString, u64>;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).map(PathBuf::from);
    let path = path.ok_or("usage: timely-wordcount FILE")?;
    let workers = timely::execute(timely::Config::process(WORKERS), move |worker| {
        print(count_part(worker, &path)?)
    })?;
    for outcome in workers.join() {
        outcome??;
    }
    Ok(())
}

fn count_part(worker: &mut Worker, path: &Path) -> io::Result<Counts> {
    let mut input = InputHandle::<u64, Words>::new();
    let probe = ProbeHandle::new();
    let counts = Rc::new(RefCell::new(Counts::default()));

    worker.dataflow(|scope| {
        let counts = Rc::clone(&counts);
        let by_word = Exchange::new(|word: &CompactString| FixedState::default().hash_one(word));
        input
            .to_stream(scope)
            .unary::<Words, _, _, _>(by_word, "Count", |_, _| {
                move |words, _| {
                    let mut counts = counts.borrow_mut();
                    words.for_each(|_, batch| {
                        for word in batch.drain(..) {
                            *counts.entry(word).or_default() += 1;
                        }
                    });
                }
            })
            .probe_with(&probe);
    });

    let mut chunks = Chunks::open(path, worker.index(), worker.peers())?;
    let mut batch = Vec::new();
    let mut round = 0;
    while let Some(text) = chunks.next_chunk()? {
        words::for_each(text, |word| batch.push(CompactString::new(word)));
        input.send_batch(&mut batch);
        round += 1;
        input.advance_to(round);
        worker.step();
        worker.step_while(|| probe.less_than(&round.saturating_sub(CHUNKS_AHEAD)));
    }
    input.close();
    worker.step_while(|| !probe.done());
    Ok(counts.take())
}

fn print(counts: Counts) -> io::Result<()> {
    let mut out = Vec::new();
    for (word, count) in &counts {
        writeln!(out, "{word}\t{count}")?;
    }
    // The process is about to exit, so freeing the keys one by one would be wasted time.
    std::mem::forget(counts);
    io::stdout().lock().write_all(&out)
}
