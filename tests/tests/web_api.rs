//! The HTTP server of `--ui`: what it serves, and to whom.

use std::io::{BufReader, Write};
use std::net::TcpStream;

use gale_tests::web::Message;
use gale_tests::{Probe, Running};
use serde_json::{Value, json};

struct Site {
    probe: Probe,
    run: Running,
    address: String,
    token: String,
}

impl Site {
    fn start() -> Self {
        let probe = Probe::with("").spout("source", "count = 4, then = 'idle'").bolt(
            "judge",
            "'source'",
            "stateless = true, rules = [{ n = [1], does = 'reject' }]",
        );
        let run = probe.start(&["--ui", "0", "--ui-host", "gale.example"]);
        probe.await_count(&run, "source", "ack", 4);
        let link = probe.host(&["ui", "probe"]).exited(0).stdout;
        let (address, token) = link.trim()["http://".len()..].split_once("/#token=").unwrap();
        Self { address: address.into(), token: token.into(), probe, run }
    }

    /// `headers` each end their line. Returns the status code too.
    fn send(&self, start: &str, headers: &str, body: &str) -> (u16, Message) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let host = format!("Host: {}\r\n", self.address);
        let host = if headers.contains("Host:") { "" } else { &host };
        let length = format!("Content-Length: {}\r\n", body.len());
        let request = format!("{start} HTTP/1.1\r\n{host}{headers}{length}\r\n{body}");
        _ = stream.write_all(request.as_bytes());
        let response = Message::read(&mut BufReader::new(stream)).unwrap();
        (response.start[9..12].parse().unwrap(), response)
    }

    fn bearer(&self) -> String {
        format!("Authorization: Bearer {}\r\n", self.token)
    }

    fn call(&self, command: &str, body: &str) -> (u16, Value) {
        let (code, response) = self.send(&format!("POST /api/{command}"), &self.bearer(), body);
        (code, serde_json::from_str(&response.body).unwrap())
    }
}

#[test]
fn figures_are_open_but_changes_and_tuples_need_the_token() {
    let site = Site::start();
    assert!(site.address.starts_with("127.0.0.1:") && !site.run.stderr().contains(&site.token));
    assert_eq!(site.send("GET /healthz", "", "").1.body, "active\n");
    let status = |headers: &str| site.send("GET /api/status", headers, "").1.body;
    let (open, full) = (status(""), status(&site.bearer()));
    assert!(open.contains(r#""executed":4"#) && !open.contains("told to reject"), "{open}");
    assert!(full.contains("told to reject") && !full.contains(&site.token), "{full}");
    for command in ["kill", "deactivate", "reload", "tap", "dead-letters", "link", "status"] {
        for headers in ["", "Authorization: Bearer wrong\r\n", "Authorization: Bearer \r\n"] {
            assert_eq!(site.send(&format!("POST /api/{command}"), headers, "").0, 401);
        }
    }
    assert_eq!(site.send("GET /api/kill", &site.bearer(), "").0, 405);
    assert_eq!(site.probe.status("probe").0["phase"], "active");
}

#[test]
fn the_api_does_what_the_commands_do() {
    let site = Site::start();
    assert_eq!(site.call("dead-letters", "").1[0]["tuple"]["n"], 1);
    assert_eq!(
        site.call("rebalance", r#"{"parallelism":{"judge":3}}"#).1["opened"],
        json!(["judge"])
    );
    assert_eq!(site.call("rebalance", r#"{"parallelism":{"nobody":3}}"#).0, 409);
    for (command, body) in [("rebalance", "{}"), ("reload", "{"), ("kill", r#"{"a":1}"#), ("x", "")]
    {
        assert_eq!(site.call(command, body).0, 400);
    }
    assert_eq!(site.call("reload", &" ".repeat((1 << 20) + 1)).0, 413);
    assert_eq!(site.send("GET /", &format!("X: {}\r\n", "a".repeat(64 << 10)), "").0, 431);
    assert_eq!(site.call("deactivate", "").0, 200);
    assert_eq!(site.send("GET /healthz", "", "").1.body, "inactive\n");
    assert_eq!(site.call("kill", ""), (200, json!({})));
    site.run.wait().exited(0);
}

#[test]
fn other_web_pages_are_kept_out() {
    let site = Site::start();
    for headers in [
        "Origin: http://other.example\r\n",
        "Origin: http://127.0.0.1:1\r\n",
        "Origin: null\r\n",
        "Sec-Fetch-Site: cross-site\r\n",
        "Sec-Fetch-Site: same-site\r\n",
    ] {
        for start in ["GET /api/status", "GET /metrics", "OPTIONS /api/kill", "POST /api/kill"] {
            let (code, response) = site.send(start, &(site.bearer() + headers), "");
            assert_eq!(code, 403, "{start} with {headers}");
            assert!(!response.headers.contains_key("access-control-allow-origin"));
        }
    }
    for (host, code) in [
        ("other.example:80", 403),
        ("127.0.0.1.other.example", 403),
        ("localhost:9", 200),
        ("[::1]:9", 200),
        ("Gale.Example", 200),
    ] {
        let headers = format!("Host: {host}\r\nOrigin: http://{host}\r\n");
        assert_eq!(site.send("GET /api/status", &headers, "").0, code, "{host}");
    }
    let (code, page) = site.send("GET /", "Sec-Fetch-Site: cross-site\r\n", "");
    assert_eq!(code, 200, "a link to the page works");
    assert!(page.headers["content-security-policy"].contains("frame-ancestors 'none'"));
}

#[test]
fn metrics_are_in_the_prometheus_format() {
    let site = Site::start();
    let metrics = site.send("GET /metrics", "", "").1.body;
    for line in [
        "# TYPE gale_emitted_total counter",
        r#"gale_emitted_total{topology="probe",component="source",task="0"} 4"#,
        r#"gale_dead_total{topology="probe",component="judge",task="0"} 1"#,
        r#"gale_component_total{topology="probe",component="judge",task="0",name="seen"} 4"#,
        r#"gale_execute_seconds_bucket{topology="probe",component="judge",le="+Inf"} 4"#,
        r#"gale_complete_seconds_count{topology="probe",component="source"} 4"#,
    ] {
        assert_eq!(metrics.lines().filter(|it| *it == line).count(), 1, "{line} in {metrics}");
    }
}

#[test]
fn a_taken_port_or_a_weak_token_is_refused_before_anything_runs() {
    let probe = Probe::with("").spout("source", "count = 1");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    probe.start(&["--ui", &port]).wait().exited(2).said("cannot listen on");
    let mut weak = probe.command(&["run", "topology.toml", "--ui", "0"]);
    weak.env("GALE_UI_TOKEN", "secret");
    Running::start(weak).wait().exited(2).said("at least 16 characters");
    assert!(probe.journal().0.is_empty());
}
