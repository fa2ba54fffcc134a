//! `window`, `join` and `top`, one task at a time and with a clock that the test sets.

use std::collections::BTreeMap;
use std::time::Duration;

use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use serde_json::Value as Json;

fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

/// A window over `(key, n, t)` that tells its least and greatest `n`, and how many it holds.
fn setup(mut config: Json) -> Setup<TestBolt> {
    config["by"] = json!(["key"]);
    config["aggregates"] = json!({ "min": "min(n)", "max": "max(n)", "count": "count" });
    TestBolt::named(&gale_std::PLUGIN, "window").config(config).input(["key", "n", "t"])
}

fn send(window: &mut TestBolt, tuples: &[(i64, i64)]) -> Result {
    window.send_all(tuples.iter().map(|&(n, time)| ("a", n, time)))
}

/// The windows that have fired, each of which must hold a whole run of numbers.
fn runs(window: &mut TestBolt) -> Vec<(i64, i64)> {
    let run = |row: Vec<Value>| match row[3..] {
        [Value::Int(min), Value::Int(max), Value::Int(n)] if n == max - min + 1 => (min, max),
        _ => panic!("{row:?} is no run"),
    };
    window.emitted().into_iter().map(run).collect()
}

const FIRST_SIX: [(i64, i64); 6] = [(1, 603), (2, 605), (3, 607), (4, 618), (5, 626), (6, 636)];

#[test]
fn count_windows_fire_at_every_slide_and_in_part_at_the_end() -> Result {
    let mut sliding = setup(json!({ "length": 5, "slide": 2 })).open()?;
    sliding.send_all((1..=8).map(|n| ("a", n, 0)))?;
    sliding.end()?;
    assert_eq!(runs(&mut sliding), [(1, 2), (1, 4), (2, 6), (4, 8)]);

    let mut tumbling = setup(json!({ "length": 3 })).open()?;
    tumbling.send_all((1..=7).map(|n| ("a", n, 0)))?;
    assert_eq!(runs(&mut tumbling), [(1, 3), (4, 6)]);
    assert_eq!(tumbling.acked().len(), 7);
    tumbling.end()?;
    assert_eq!(runs(&mut tumbling), [(7, 7)]);
    Ok(())
}

#[test]
fn tuples_that_no_window_needs_are_let_go() -> Result {
    let mut last_five = setup(json!({ "length": 5, "slide": "1h" })).open()?;
    last_five.send_all((1..=100).map(|n| ("a", n, 0)))?;
    assert_eq!((runs(&mut last_five), last_five.state_keys("windows")?.len()), (vec![], 5));

    let mut timed = setup(json!({ "length": "100ms", "slide": "60ms" })).at(at(50)).open()?;
    timed.send_all((1..=10).map(|n| ("a", n, 0)))?;
    timed.elapse(Duration::from_millis(60))?;
    assert_eq!(runs(&mut timed), [(1, 10)]);
    timed.elapse(Duration::from_millis(200))?;
    assert_eq!((runs(&mut timed), timed.state_keys("windows")?.len()), (vec![], 0));
    Ok(())
}

#[test]
fn sliding_windows_skip_a_gap_in_event_time() -> Result {
    let mut window = setup(json!({ "length": "20ms", "slide": "10ms", "time": "t" })).open()?;
    send(&mut window, &FIRST_SIX[..3])?;
    window.advance(at(609))?;
    assert_eq!(runs(&mut window), []);
    send(&mut window, &FIRST_SIX[3..])?;
    window.advance(at(631))?;
    assert_eq!(runs(&mut window), [(1, 3), (1, 4), (4, 5)]);
    send(&mut window, &[(7, 825), (8, 826), (9, 827), (10, 839)])?;
    window.advance(at(834))?;
    assert_eq!(runs(&mut window), [(5, 6), (6, 6), (7, 9)]);
    Ok(())
}

#[test]
fn a_length_in_tuples_goes_with_a_slide_in_time() -> Result {
    let mut window = setup(json!({ "length": 3, "slide": "10ms", "time": "t" })).open()?;
    send(&mut window, &FIRST_SIX)?;
    window.advance(at(631))?;
    assert_eq!(runs(&mut window), [(1, 3), (2, 4), (3, 5)]);
    send(&mut window, &[(7, 665), (8, 666), (9, 667), (10, 679)])?;
    window.advance(at(674))?;
    assert_eq!(runs(&mut window), [(4, 6), (4, 6), (4, 6), (7, 9)]);
    window.end()?;
    assert_eq!(runs(&mut window), [(8, 10)]);
    Ok(())
}

#[test]
fn a_length_in_time_goes_with_a_slide_in_tuples() -> Result {
    let mut window = setup(json!({ "length": "20ms", "slide": 3, "time": "t" })).open()?;
    send(&mut window, &[(8, 636), (7, 629), (6, 626), (5, 625)])?;
    send(&mut window, &FIRST_SIX[..4])?;
    window.advance(at(631))?;
    assert_eq!(runs(&mut window), [(1, 3), (3, 6)]);
    Ok(())
}

#[test]
fn a_window_holds_its_start_and_a_tuple_is_late_only_once_it_has_fired() -> Result {
    let mut window = setup(json!({ "length": "10ms", "time": "t" })).open()?;
    send(&mut window, &[(1, 10), (2, 11), (4, 20), (5, 21)])?;
    window.advance(at(25))?;
    assert_eq!(window.emitted(), [("a", at(10), at(20), 1, 2, 2)]);
    window.send_all([("a", 3, 22), ("a", 0, 19)]).ok();
    assert_eq!(window.metric("late"), Some(1));
    window.end()?;
    assert_eq!(runs(&mut window), [(3, 5)]);
    Ok(())
}

#[test]
fn quiet_closes_old_windows_but_not_the_present_one() -> Result {
    let mut window = setup(json!({ "length": "1m", "time": "t" })).at(at(630_000)).open()?;
    send(&mut window, &[(1, 1_000), (9, 601_000)])?;
    window.advance_quietly(at(0))?;
    assert_eq!(runs(&mut window), [(1, 1)]);
    send(&mut window, &[(2, 61_000), (10, 602_000)])?;
    window.set_clock(at(665_000));
    window.advance_quietly(at(0))?;
    assert_eq!(runs(&mut window), [(2, 2), (9, 10)]);
    Ok(())
}

#[test]
fn quiet_waits_for_the_lag_of_the_windows_upstream() -> Result {
    let setup = setup(json!({ "length": "1m", "time": "t" })).at(at(100_000));
    let lag = Period(Duration::from_secs(60));
    let mut window = setup.with(|info| info.upstream_lag = lag).open()?;
    send(&mut window, &[(1, 1_000)])?;
    window.advance_quietly(at(0))?;
    assert_eq!(runs(&mut window), []);
    window.set_clock(at(125_000));
    window.advance_quietly(at(0))?;
    assert_eq!(runs(&mut window), [(1, 1)]);
    Ok(())
}

#[test]
fn a_stop_fires_nothing_and_new_tasks_know_what_has_fired() -> Result {
    let setup = setup(json!({ "length": "10ms", "time": "t" }));
    let mut window = setup.clone().open()?;
    send(&mut window, &[(1, 5), (2, 15)])?;
    window.advance(at(10))?;
    window.suspend()?;
    assert_eq!(runs(&mut window), [(1, 1)]);
    let mut heir = setup.task(2, 3).restore(window.saved()).open()?;
    heir.send_all([("a", 0, 9), ("a", 3, 16)]).ok();
    heir.end()?;
    assert_eq!((runs(&mut heir), heir.metric("late")), (vec![(2, 3)], Some(1)));
    Ok(())
}

#[test]
fn a_tuple_bridges_two_sessions_and_a_fired_one_takes_no_more() -> Result {
    let mut window = setup(json!({ "gap": "10ms", "time": "t" })).open()?;
    send(&mut window, &[(3, 16), (1, 0), (4, 26), (2, 8)])?;
    window.advance(at(27))?;
    assert_eq!(window.emitted(), [("a", at(0), at(26), 1, 3, 3)]);
    window.send(("a", 0, 25)).ok();
    window.advance(at(100))?;
    assert_eq!((runs(&mut window), window.metric("late")), (vec![(4, 4)], Some(1)));
    assert_eq!(window.state_keys("windows.open")?.len(), 0);
    Ok(())
}

#[test]
fn windows_match_a_model_through_restarts() -> Result {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (length, slide) = (random.i64(1..300), random.i64(10..200));
        let config = json!({
            "by": ["key"], "length": format!("{length}ms"), "slide": format!("{slide}ms"),
            "time": "t", "aggregates": { "values": "distinct(n)", "sum": "sum(n)" },
        });
        let bolt = TestBolt::named(&gale_std::PLUGIN, "window").config(config);
        let mut window = bolt.input(["key", "n", "t"]).open()?;
        let (mut model, mut fired) = (BTreeMap::<_, Vec<i64>>::new(), Vec::new());
        for now in (-200..200).step_by(20) {
            let mut tuple = || (random.i64(0..2), random.i64(0..500), now + random.i64(0..50));
            let tuples: Vec<_> = (0..150).map(|_| tuple()).collect();
            for &(key, n, time) in &tuples {
                for start in (time - length + 1..=time).filter(|start| start % slide == 0) {
                    model.entry((start, key)).or_default().push(n);
                }
            }
            window.send_all(tuples)?;
            window.advance(at(now + 20))?;
            window.finish_batch()?;
            fired.extend(window.emitted());
            if random.u8(..4) == 0 {
                window.restart()?;
            }
        }
        window.end()?;
        fired.extend(window.emitted());
        let row = |((start, key), values): ((i64, i64), Vec<i64>)| {
            let distinct = std::collections::BTreeSet::from_iter(&values).len();
            (key, at(start), at(start + length), distinct, values.iter().sum::<i64>())
        };
        let expected: Vec<_> = model.into_iter().map(row).collect();
        assert_eq!(Tuples::from_iter(fired), expected, "seed {seed}");
        assert!(window.state_keys("windows.older")?.is_empty());
    }
    Ok(())
}

fn join(config: Json, inputs: &[(&str, [&str; 2])]) -> Result<TestBolt> {
    let join = TestBolt::named(&gale_std::PLUGIN, "join").config(config);
    inputs.iter().fold(join, |join, input| join.input_from(input.0, "default", input.1)).open()
}

#[test]
fn a_left_join_keeps_the_tuples_that_an_inner_one_drops() -> Result {
    for (kind, rows, unmatched) in [("inner", 9, 0), ("left", 13, 4)] {
        let by = json!({ "users": ["id"], "orders": ["user"] });
        let inputs = [("users", ["id", "name"]), ("orders", ["user", "name"])];
        let mut join = join(json!({ "by": by, "kind": kind, "length": "1m" }), &inputs)?;
        let emitted = ["id", "start", "end", "users_name", "orders_name"];
        assert_eq!(join.spec().streams[0].fields, emitted);
        join.send_to(0, (1..=10).map(Some).chain([None]).map(|id| (id, "ann")))?;
        let users = [2, 2, 3, 4, 5, 6, 6, 7, 8].map(Some).into_iter().chain([None]);
        join.send_to(1, users.map(|user| (user, "tea")))?;
        join.end()?;
        let joined = join.emitted();
        let nulls = joined.iter().filter(|row| row[4] == Value::Null).count();
        assert_eq!((joined.len(), nulls), (rows, unmatched));
    }
    Ok(())
}

#[test]
fn three_inputs_join_on_one_key() -> Result {
    let inputs = [("users", ["city", "u"]), ("stores", ["city", "s"]), ("cities", ["city", "c"])];
    let mut join = join(json!({ "by": ["city"], "length": "1m" }), &inputs)?;
    join.send_to(0, [1, 1, 2, 3, 4, 5, 6, 7].map(|city| (city, 0)))?;
    (1..3).try_for_each(|input| join.send_to(input, (1..=5).map(|city| (city, 0))))?;
    join.end()?;
    assert_eq!(join.emitted().column(0), [1, 1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn top_ranks_by_count_and_then_by_value() -> Result {
    let config = json!({ "of": ["word"], "n": 2, "length": "1s" });
    let mut top =
        TestBolt::named(&gale_std::PLUGIN, "top").config(config).input(["word"]).open()?;
    top.send_all(["owl", "red", "hen", "red", "fox"])?;
    top.elapse(Duration::from_secs(1))?;
    assert_eq!(top.emitted(), [(at(0), at(1000), 1, "red", 2), (at(0), at(1000), 2, "fox", 1)]);
    Ok(())
}
