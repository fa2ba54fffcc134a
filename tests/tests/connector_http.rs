//! `http.listen` and `http.post`, against a client and a server of the test's own.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use gale_tests::web::{Message, Receiver, send};
use gale_tests::{Running, Sandbox, Signal};

const POST: &str = "POST /hook?a=1 HTTP/1.1\r\n";

/// Posts the lines of `input.txt`.
fn posting(lines: &str, receiver: &Receiver, options: &str) -> Sandbox {
    let sandbox = Sandbox::with_plugins(&["gale-http"]);
    let topology = format!(
        r#"name = "posting"
        settings = {{ dead_letters = "dead.jsonl", max_attempts = 3 }}
        spouts.lines = {{ component = "std.file", config = {{ path = "input.txt" }} }}
        [bolts.post]
        component = "http.post"
        inputs = ["lines"]
        [bolts.post.config]
        url = "{}/hook?token=s3cret"
        {options}"#,
        receiver.url
    );
    sandbox.write("input.txt", lines).write("topology.toml", topology);
    sandbox
}

const RUN: &[&str] = &["run", "topology.toml"];

fn keys(requests: &[Message]) -> HashSet<&str> {
    requests.iter().map(|request| request.headers["idempotency-key"].as_str()).collect()
}

#[test]
fn each_tuple_is_posted_as_json_with_a_key_of_its_own() {
    let receiver = Receiver::start(|_, _| "200 OK");
    posting("a\na\nb\n", &receiver, r#"headers = { X-Team = "ops" }"#).host(RUN).exited(0);
    let requests = receiver.requests();
    assert_eq!((receiver.count(r#"{"line":"a"}"#), keys(&requests).len()), (2, 3));
    assert_eq!(requests[0].headers["content-type"], "application/json");
    assert_eq!(requests[0].headers["x-team"], "ops");
}

#[test]
fn a_value_cannot_change_the_structure_of_a_body() {
    let line = r#"a "b" \ &c=<d>"#;
    for (options, expected) in [
        (r#"body = "line""#, line),
        (r#"body = '{"text": "saw {line}"}'"#, r#"{"text": "saw a \"b\" \\ &c=<d>"}"#),
        (r#"body = { all = ["{line}"], n = 1 }"#, r#"{"all":["a \"b\" \\ &c=<d>"],"n":1}"#),
        (
            "body = 'q={line}'\nheaders.Content-Type = 'application/x-www-form-urlencoded'",
            "q=a+%22b%22+%5C+%26c%3D%3Cd%3E",
        ),
        (
            "body = '<a>{line}</a>'\nheaders.Content-Type = 'text/xml'",
            r"<a>a &quot;b&quot; \ &amp;c=&lt;d&gt;</a>",
        ),
    ] {
        let receiver = Receiver::start(|_, _| "204 No Content");
        posting(line, &receiver, options).host(RUN).exited(0);
        assert_eq!(receiver.requests()[0].body, expected);
    }
}

#[test]
fn an_outage_uses_no_attempts_and_retry_after_is_honoured() {
    let answers = ["429 Slow\r\nRetry-After: 1", "503 Down", "", "502 Down", "200 OK"];
    let receiver = Receiver::start(move |_, repeats| answers[repeats]);
    posting("a\n", &receiver, "").host(RUN).exited(0);
    let requests = receiver.requests();
    assert_eq!((requests.len(), keys(&requests).len()), (5, 1));
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

#[test]
fn refused_tuples_go_to_dead_letters_without_the_urls_secret() {
    let receiver = Receiver::start(|request, _| match request.body.as_str() {
        "invalid" => "400 Bad Request",
        "fatal" => "500 Internal Server Error",
        "moved" => "301 Moved\r\nLocation: /elsewhere",
        _ => "200 OK",
    });
    let sandbox = posting("fine\ninvalid\nfatal\nmoved\n", &receiver, "body = 'line'");
    let run = sandbox.host(RUN).exited(3);
    assert_eq!(
        ["fine", "invalid", "fatal", "moved"].map(|body| receiver.count(body)),
        [1, 1, 3, 1]
    );
    let letters = sandbox.read("dead.jsonl");
    assert_eq!(letters.lines().count(), 3, "{letters}");
    assert!(letters.contains("400 Bad Request") && !(letters + &run.stderr).contains("s3cret"));
}

#[test]
fn requests_are_concurrent_up_to_the_bound_and_a_slow_one_is_given_up() {
    let (open, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let receiver = Receiver::start(move |request, repeats| {
        if request.body == "hangs" && repeats == 0 {
            std::thread::park();
        }
        seen.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
        gale_tests::wait_until(|| seen.load(SeqCst) >= 3, || "three requests at once".into());
        std::thread::sleep(Duration::from_millis(20));
        open.fetch_sub(1, SeqCst);
        "200 OK"
    });
    let options = "body = 'line'\nconcurrency = 3\ntimeout = '3s'";
    posting(&("a\n".repeat(20) + "hangs\n"), &receiver, options).host(RUN).exited(0);
    assert_eq!((most.load(SeqCst), receiver.count("hangs")), (3, 2));
}

/// A receiver that answers 503 to the body `held`, until the flag is set.
fn gate() -> (Receiver, Arc<AtomicBool>) {
    let opened = Arc::new(AtomicBool::new(false));
    let open = opened.clone();
    let passes = move |request: &Message| request.body != "held" || open.load(SeqCst);
    (Receiver::start(move |request, _| if passes(request) { "200 OK" } else { "503 Down" }), opened)
}

#[test]
fn a_replay_after_a_crash_has_the_same_keys() {
    let (receiver, opened) = gate();
    let sandbox = posting("a\na\nheld\na\n", &receiver, "body = 'line'");
    let host = sandbox.start(RUN);
    host.wait_until("all the posts", || receiver.count("a") == 3 && receiver.count("held") > 0);
    host.stop(Signal::KILL);
    opened.store(true, SeqCst);
    sandbox.host(RUN).exited(0);
    assert!(receiver.count("a") > 3);
    assert_eq!(keys(&receiver.requests()).len(), 4);
}

/// Listens, and posts each body on.
fn listening(receiver: &Receiver, options: &str) -> (Sandbox, Running, String) {
    let sandbox = Sandbox::with_plugins(&["gale-http"]);
    let topology = format!(
        r#"name = "listening"
        spouts.hooks = {{ component = "http.listen", config = {{ address = "127.0.0.1:0", {options} }} }}
        bolts.out = {{ component = "std.write", inputs = ["hooks"] }}
        bolts.on = {{ component = "http.post", inputs = ["hooks"], config = {{ url = "{}", body = "body" }} }}"#,
        receiver.url
    );
    let host = sandbox.write("topology.toml", topology).start(RUN);
    let log = host.wait_for("listening on http://").stderr();
    let address = log.split("listening on http://").nth(1).unwrap().lines().next().unwrap().into();
    (sandbox, host, address)
}

fn status(address: &str, head: &str, body: &str) -> String {
    Message::read(&mut send(address, head, body)).unwrap().start[9..12].into()
}

#[test]
fn a_webhook_is_answered_once_its_tuple_is_acked_and_a_full_server_says_so() {
    let (receiver, opened) = gate();
    let (_sandbox, host, address) = listening(&receiver, "max_requests = 1, headers = ['x-id']");
    let mut waiting = send(&address, &format!("{POST}X-Id: 7\r\n"), "held");
    host.wait_until("a retry", || receiver.count("held") >= 2);

    let refusal = Message::read(&mut send(&address, POST, "more")).unwrap();
    assert_eq!((&refusal.start[9..12], &*refusal.headers["retry-after"]), ("503", "1"));
    waiting.get_ref().set_nonblocking(true).unwrap();
    assert!(waiting.get_ref().peek(&mut [0]).is_err(), "it was answered early");
    waiting.get_ref().set_nonblocking(false).unwrap();

    // A stop still answers what is in flight.
    host.signal(Signal::TERM);
    opened.store(true, SeqCst);
    assert_eq!(Message::read(&mut waiting).unwrap().start, "HTTP/1.1 200 OK");
    let printed = host.wait().exited(0).stdout;
    assert_eq!(
        printed,
        "{\"body\":\"held\",\"path\":\"/hook\",\"query\":\"a=1\",\"x-id\":\"7\"}\n"
    );
}

#[test]
fn a_webhook_needs_its_token_the_right_method_and_a_body_within_the_limit() {
    let receiver = Receiver::start(|_, _| "200 OK");
    let (_sandbox, host, address) = listening(&receiver, "token = 's3cret', max_body = 10");
    let signed = format!("{POST}Authorization: Bearer s3cret\r\n");
    assert_eq!(status(&address, POST, "a"), "401");
    assert_eq!(status(&address, &signed.replace("s3cret", "guess"), "a"), "401");
    assert_eq!(status(&address, &signed.replace("POST", "GET"), ""), "405");
    assert_eq!(status(&address, &signed, "eleven long"), "413");
    assert_eq!(status(&address, &format!("{signed}X: {}\r\n", "a".repeat(64 << 10)), ""), "431");
    let chunked = format!("{signed}Transfer-Encoding: chunked\r\n");
    assert_eq!(status(&address, &chunked, "b\r\neleven long\r\n0\r\n\r\n"), "413");
    assert_eq!(status(&address, &signed, "ten is ok."), "200");
    let run = host.stop(Signal::TERM).exited(0);
    assert_eq!(receiver.requests().len(), 1);
    assert!(!(run.stdout + &run.stderr).contains("s3cret"));
}
