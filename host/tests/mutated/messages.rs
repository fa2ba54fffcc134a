//! What comes from other processes: batches, multilang messages and control requests.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use gale_plugin_api::hosting::{Received, write_rows};
use gale_plugin_api::{RowBuf, Timestamp, Value};
use gale_std::multilang::{BoltInput, Frames, Handshake, Message, SpoutInput};
use gale_tests::{Sandbox, Signal, mutate};
use serde::de::DeserializeOwned;

/// A plugin's own batches pass the same check as a worker's.
#[test]
fn mutated_batches() {
    let (mut rows, mut sample) = (RowBuf::new(3), Vec::new());
    let list = Value::from(vec![Value::Null, 1.5.into(), "é".into(), Value::Bytes(vec![1])]);
    rows.push(("shört", "a value that goes in the arena", true)).unwrap();
    rows.push((7, Value::Map(vec![("a".into(), list)]), Timestamp::from_micros(1))).unwrap();
    write_rows(&mut sample, rows.rows(), &[3, 4], &[5, 6]).unwrap();
    let mut received = Received::default();
    mutate(&[sample], 2000, |mut bytes| {
        let is_accepted = received.read(&mut bytes).is_ok();
        let rows = received.emitted(0).rows;
        assert!(is_accepted || rows.is_empty());
        // Equal values must be equal bytes, or a key would reach two tasks.
        for row in rows.iter().take(10) {
            let rebuilt = RowBuf::of(row.values().map(Value::from).collect::<Vec<_>>());
            let (rebuilt, fields) = (rebuilt.rows().row(0), Vec::from_iter(0..row.len()));
            assert_eq!(format!("{row:?}"), format!("{rebuilt:?}"));
            assert_eq!(row.hash(&fields), rebuilt.hash(&fields));
        }
        is_accepted
    });
}

/// The messages up to the first fault, and that fault, when the bytes come in pieces of this size.
fn messages<T: DeserializeOwned + std::fmt::Debug>(bytes: &[u8], size: usize) -> (String, bool) {
    let (mut frames, mut seen) = (Frames::default(), String::new());
    for mut piece in bytes.chunks(size) {
        frames.fill(&mut piece).unwrap();
        while let Some(message) = frames.take::<T>().transpose() {
            seen += &format!("{message:?}");
            if message.is_err() {
                return (seen, false);
            }
        }
    }
    (seen, true)
}

fn reads_alike_in_any_pieces<T: DeserializeOwned + std::fmt::Debug>(samples: &[&str]) {
    let sample: String = samples.iter().map(|message| format!("{message}\nend\n")).collect();
    assert!(messages::<T>(sample.as_bytes(), 1).1);
    mutate(&[sample], 100, |bytes| {
        let whole = messages::<T>(bytes, 1 << 15);
        assert_eq!(messages::<T>(bytes, 7), whole);
        whole.1
    });
}

#[test]
fn mutated_multilang_messages() {
    reads_alike_in_any_pieces::<Message>(&[
        r#"{"command":"emit","tuple":[1,{"a":[null]}],"anchors":"1","task":3,"stream":"s"}"#,
        "{\"command\":\n\"ack\",\"id\":\"1\"}\r",
        r#"{"command":"log","msg":"é","level":2}"#,
    ]);
    reads_alike_in_any_pieces::<BoltInput<'_>>(&[
        r#"{"id":"1","comp":"a","stream":"default","task":2,"tuple":["x",1.5]}"#,
    ]);
    reads_alike_in_any_pieces::<SpoutInput>(&[r#"{"command":"ack","id":[1]}"#]);
    reads_alike_in_any_pieces::<Handshake>(&[
        r#"{"conf":{"a":1},"pidDir":"/p","context":{"taskid":1,"task->component":{"1":"a"}}}"#,
    ]);
}

#[test]
fn mutated_control_requests() {
    let sandbox = Sandbox::with_plugins(&[]);
    let topology = r#"
        spouts.numbers = { component = "std.sequence", config.rate = 1000 }
        bolts.out = { component = "std.discard", inputs = ["numbers"] }
    "#;
    let host = sandbox.write("steered.toml", topology).start(&["run", "steered.toml"]);
    sandbox.await_start(&host);
    let socket =
        UnixStream::connect(sandbox.path(&format!("run/gale/steered@{}", host.child.id())));
    let mut socket = BufReader::new(socket.unwrap());
    let samples = [
        r#"{"command":"summary"}"#,
        r#"{"command":"tap","component":"out","input":true,"after":0}"#,
        r#"{"command":"rebalance","parallelism":{"out":2,"numbers":1},"drop_state":false}"#,
        r#"{"command":"log_level","level":"warn"}"#,
        r#"{"command":"dead_letters"}"#,
    ];
    mutate(&samples, 50, |bytes| {
        let mut replies = bytes.split(|&byte| byte == b'\n').map(|request| {
            socket.get_ref().write_all(&[request, b"\n"].concat()).unwrap();
            let mut reply = String::new();
            socket.read_line(&mut reply).unwrap();
            let is_done = reply.starts_with(r#"{"ok":"#);
            assert!(is_done || reply.starts_with(r#"{"error":"#), "{reply:?}\n{}", host.stderr());
            is_done
        });
        replies.all(|is_done| is_done)
    });
    host.stop(Signal::TERM).exited(0);
}
