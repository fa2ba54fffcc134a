//! `std.parse` on tables as people save them.

use gale_plugin_api::hosting::ComponentTasks;
use gale_plugin_api::prelude::*;
use gale_plugin_api::testing::*;
use gale_std::PLUGIN;

fn setup() -> Setup<TestBolt> {
    let config = json!({ "format": "csv", "fields": { "name": "text", "unit_price": "float" } });
    TestBolt::named(&PLUGIN, "parse").config(config).input(["line"])
}

/// The rows and the dead letters, with a crash after every line.
fn read(text: &str) -> Result<(Tuples, Tuples)> {
    let source = ComponentTasks { name: "source".into(), tasks: 7..8 };
    let setup = setup().with(|info| (info.finite, info.components) = (true, vec![source]));
    let mut parse = setup.open()?;
    parse.sent_by(7);
    let (mut rows, mut rejected) = (Vec::new(), Vec::new());
    for line in text.lines() {
        parse
            .send(line)
            .or_else(|it| if it.kind() == ErrorKind::Reject { Ok(()) } else { Err(it) })?;
        parse.finish_batch()?;
        rows.extend(parse.emitted());
        rejected.extend(parse.rejected());
        parse.restart()?;
    }
    parse.end()?;
    Ok((
        rows.into_iter().chain(parse.emitted()).collect(),
        rejected.into_iter().chain(parse.rejected()).collect(),
    ))
}

#[test]
fn a_table_gives_the_same_rows_however_it_was_saved() -> Result {
    let saved = [
        "name,unit_price\ntea,1.5\njam,2",
        "tea,1.5\njam,2",
        "id;Unit Price;NAME\n1;1,5;tea\n2;2;jam",
        "name\tunitPrice\t\t\ntea\t1.5\t\t\njam\t2",
        "name , unit_price\ntea , 1.5\n\"jam\" , \"2\"",
        "sep=,\nPrices, 2024\n,\n\nname,unit_price\n\ntea,1.5\n,\njam,2,",
        "name,unit_price\ntea,1.5\nname,unit_price\njam,2",
        "name,unit_price\ntea,1.5\nunit_price|name\n2|jam",
        "\"a\nnote\",name,unit_price\n\"x,\n\n\"\"y\"\"\",tea,1.5\n,jam,2",
    ];
    for text in saved {
        let (rows, rejected) = read(text)?;
        assert_eq!(rows, [("tea", 1.5), ("jam", 2.0)], "{text}");
        assert_eq!(rejected.len(), 0, "{text}");
    }
    Ok(())
}

#[test]
fn a_bad_row_takes_no_good_one_with_it() -> Result {
    let text = "name,unit_price\n\"open,1\nname,2\n\"a\n\"\"b\"\"\",3\nshort\nx,4,5\n\"c\nd\",e\n\"last,6\nz,7";
    let (rows, rejected) = read(text)?;
    assert_eq!(rows, [("name", 2.0), ("a\n\"b\"", 3.0), ("z", 7.0)]);
    assert_eq!(rejected, ["\"open,1", "short", "x,4,5", "\"c\nd\",e", "\"last,6"]);
    Ok(())
}

#[test]
fn a_stray_quote_holds_back_only_so_many_lines_or_bytes() -> Result {
    for (count, name) in [(1000, "a".into()), (16, "a".repeat(1 << 20))] {
        let mut parse = setup().open()?;
        parse.send_all(["name,unit_price", "\"open,1"])?;
        parse.send_all(vec![format!("{name},2"); count - 1])?;
        assert_eq!(parse.emitted().len(), 0);
        parse.send(format!("{name},2"))?;
        assert_eq!(parse.emitted().len(), count);
        assert_eq!(parse.rejected(), ["\"open,1"]);
    }
    Ok(())
}

#[test]
fn a_header_that_does_not_fit_ends_the_run() {
    let faults = [
        ("name,unit_prize\ntea,1", "no column `unit_price`; did you mean `unit_prize`?"),
        ("name,unit_price,name\na,1,b", "several columns called `name`"),
        ("a,b\ntea,1", "set `header = false`"),
        ("id,name,unit_price\n1,a,1\nid,name,cost\n2,b,2", "no column `unit_price`"),
    ];
    for (text, reason) in faults {
        let error = read(text).unwrap_err();
        assert!(error.kind() == ErrorKind::Fatal && error.to_string().contains(reason), "{error}");
    }
}

#[test]
fn a_number_that_can_be_read_two_ways_is_rejected_until_the_file_shows_its_habit() -> Result {
    let (rows, rejected) = read("name;unit_price\na;1.234\nb;1,25\nc;1.234")?;
    assert_eq!(rows, [("b", 1.25), ("c", 1234.0)]);
    assert_eq!(rejected, ["a;1.234"]);
    Ok(())
}

#[test]
fn each_sending_task_has_its_own_header() -> Result {
    let mut parse = setup().open()?;
    for (task, line) in [(1, "name,unit_price"), (2, "unit_price,name"), (1, "1,2"), (2, "3,4")] {
        parse.sent_by(task).send(line)?;
    }
    assert_eq!(parse.emitted(), [("1", 2.0), ("4", 3.0)]);

    // Followed files take turns, so the next row may be of either.
    assert_eq!(parse.send("name,unit_price").unwrap_err().kind(), ErrorKind::Fatal);
    Ok(())
}
