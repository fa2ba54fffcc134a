//! `std.shell_spout`, with a child of our own.

use gale_tests::shell::{dead_letters, from_spout, numbers, with_script};
use gale_tests::{Sandbox, Signal};

/// A spout that obeys each command with these lines, and a bolt that fails the tuples that pass
/// this test.
fn spout(obey: &str, fails: &str) -> Sandbox {
    let sandbox = with_script(&format!(
        "import os, sys\nfrom child import *\ntodo, acked = list(range(50)), []\n\
         def obey(command, id):\n    {obey}\nspout(obey)"
    ));
    let bolt = format!(
        "import os, time\nfrom child import *\ndef process(t, n):
    if {fails}:
        send(command='fail', id=t['id'])
        return 'failed'
    emit(n, anchors=[t['id']])\nbolt(process)"
    );
    sandbox.write("bolt.py", bolt);
    sandbox
}

const RELIABLE: &str = "if command == 'next' and todo: n = todo.pop(); emit(n, id={'n': [n]})
    if command == 'fail': assert emit(id['n'][0], id=id) == [3]
    if command == 'ack': acked.append(id['n'][0])
    if sorted(acked) == list(range(50)): sys.exit()";

fn fifty() -> Vec<i64> {
    (0..50).collect()
}

#[test]
fn it_replays_by_ids_of_any_type_and_ends_the_run_by_exiting() {
    let sandbox = spout(RELIABLE, "n % 7 == 0 and first_time(f'failed-{n}')");
    assert_eq!(numbers(&sandbox.run(&from_spout("")).exited(0)), fifty());
}

#[test]
fn its_replays_count_toward_max_attempts() {
    let sandbox = spout(RELIABLE, "n == 49");
    assert_eq!(numbers(&sandbox.run(&from_spout("")).exited(3)), fifty()[..49]);
    let letters = dead_letters(&sandbox);
    assert_eq!((letters.len(), letters[0]["attempts"].as_u64()), (1, Some(5)));
}

#[test]
fn a_tuple_that_fails_after_its_spout_has_exited_is_still_replayed() {
    let obey = "emit(todo.pop(), id=len(todo)) if todo else sys.exit()";
    let sandbox = spout(obey, "n == 0 and first_time('failed')");
    assert_eq!(numbers(&sandbox.run(&from_spout("")).exited(0)), fifty());
}

#[test]
fn a_tuple_that_it_never_replays_is_not_lost_at_the_end() {
    let sandbox = spout("if command == 'next' and todo: emit(todo[-1], id=todo.pop())", "n == 49");
    let run = sandbox.run(&from_spout("end_when_idle = '2s'")).exited(3);
    assert_eq!((numbers(&run), dead_letters(&sandbox).len()), (fifty()[..49].to_vec(), 1));
}

#[test]
fn one_that_never_exits_can_end_by_being_idle() {
    let sandbox = spout("if command == 'next' and todo: emit(todo.pop())", "False");
    let run = sandbox.run(&from_spout("end_when_idle = '2s'")).exited(0);
    assert_eq!(numbers(&run), fifty());
}

#[test]
fn one_that_dies_is_restarted_unless_it_never_gets_going() {
    let once = format!("if first_time('died'): sys.exit('out of luck')\n    {RELIABLE}");
    let run = spout(&once, "False").run(&from_spout("")).exited(0);
    assert_eq!(numbers(&run.said("restarting").said("out of luck")), fifty());
    // As Storm's Python adapter ends after an exception.
    let always = spout("send(command='error', msg='no luck'); sys.exit(0)", "False");
    always.run(&from_spout("")).exited(1).said("gave up after 5 restarts").said("no luck");
}

#[test]
fn a_stop_deactivates_it_and_delivers_its_last_acks() {
    let obey = "if command == 'next' and todo: emit(todo.pop(), id='x')
    if command != 'next': print(command, file=open('heard', 'a'))";
    let sandbox = spout(obey, "False");
    sandbox.write("topology.toml", from_spout(""));
    let host = sandbox.start(&["run", "topology.toml"]);
    host.wait_for("49\n");
    let run = host.stop(Signal::INT).exited(0);
    let heard = sandbox.read("heard");
    let count = |command| heard.lines().filter(|line| *line == command).count();
    let counts = ["activate", "ack", "deactivate"].map(count);
    assert_eq!(counts, [1, numbers(&run).len(), 1]);
}
