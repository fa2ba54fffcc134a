//! The floor for latency over two hops: three threads joined by bare crossbeam channels.
//!
//! `crossbeam-latency COUNT RATE` sends COUNT timestamps at RATE a second, and reports how long
//! each took from its first send to its last receive.

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{SendError, Sender, bounded};

const CAPACITY: usize = 1024;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [count, rate] = arguments.as_slice() else {
        return Err("usage: crossbeam-latency COUNT RATE".into());
    };
    let (count, rate): (u32, u32) = (count.parse()?, rate.parse()?);
    if count == 0 || rate == 0 {
        return Err("COUNT and RATE must be positive".into());
    }

    let (to_relay, relay) = bounded(CAPACITY);
    let (to_sink, sink) = bounded(CAPACITY);
    let mut latencies = Vec::with_capacity(count as usize);
    let start = Instant::now();
    thread::spawn(move || send_paced(&to_relay, count, rate));
    thread::spawn(move || relay.iter().try_for_each(|sent| to_sink.send(sent)));
    latencies.extend(sink.iter().map(|sent: Instant| sent.elapsed()));
    let seconds = start.elapsed().as_secs_f64();

    latencies.sort_unstable();
    let micros = |percent: usize| latencies[latencies.len() * percent / 100].as_secs_f64() * 1e6;
    let (p50, p99) = (micros(50), micros(99));
    eprintln!("sample seconds={seconds} p50_us={p50} p99_us={p99}");
    println!("{}", latencies.len());
    Ok(())
}

fn send_paced(out: &Sender<Instant>, count: u32, rate: u32) -> Result<(), SendError<Instant>> {
    let start = Instant::now();
    (1..=count).try_for_each(|number| {
        let due = start + Duration::from_secs(number.into()) / rate;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        out.send(Instant::now())
    })
}
