//! The web page in headless Chromium, driven through WebDriver. `scripts/test-page` runs it.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use gale_tests::web::Message;
use gale_tests::{Running, Sandbox, wait_until};
use serde_json::{Value, json};

const MARKUP: &str = "<img src=x onerror=alert(1)><b id=injected>";

/// Lines flow for ever. Each is a tuple to tap, and no number, so also an error and a dead letter.
const TOPOLOGY: &str = r#"
name = "page"

[spouts.numbers]
component = "std.sequence"
config = { rate = 5 }

[bolts.lines]
component = "std.map"
inputs = ["numbers"]
config = { set = { line = '"n=\"${MARKUP}\""' }, keep = [] }

[bolts.parse]
component = "std.parse"
inputs = ["lines"]
config = { field = "line", format = "logfmt", fields = { n = "int" } }
"#;

struct Browser {
    address: String,
    session: String,
    _driver: Running,
}

impl Browser {
    fn start() -> Self {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0");
        let (driver, ready) = (Running::start(command), "successfully on port ");
        let said = driver.wait_for(ready).stdout();
        let port = said.split(ready).nth(1).and_then(|rest| rest.split('.').next()).unwrap();
        let address = format!("127.0.0.1:{port}");
        let mut browser = Self { address, session: "/session".into(), _driver: driver };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
            --disable-background-networking --disable-component-update --window-size=1400,1200";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let options = json!({
            "goog:chromeOptions": { "args": Vec::from_iter(flags.split(' ').chain(as_root)) },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Option<Value> {
        let (Self { address, session, .. }, length) = (self, body.len());
        let mut stream = TcpStream::connect(address).ok()?;
        let headers = format!("Host: {address}\r\nContent-Length: {length}");
        let request = format!("{method} {session}{path} HTTP/1.1\r\n{headers}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).ok()?;
        serde_json::from_str(&Message::read(&mut BufReader::new(stream))?.body).ok()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let value = self.send("POST", path, &body.to_string()).unwrap()["value"].take();
        assert!(value.get("error").is_none(), "{value}");
        value
    }

    #[track_caller]
    fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Waits until an element's text holds this.
    #[track_caller]
    fn sees(&self, selector: &str, wanted: &str) -> &Self {
        let text =
            || self.run(&format!("return document.querySelector({selector:?})?.textContent"));
        let is_there = || text().as_str().is_some_and(|text| text.contains(wanted));
        wait_until(is_there, || format!("{wanted} in {selector}, which has {}", text()));
        self
    }

    /// Clicks as a mouse does, once the element is there and enabled.
    #[track_caller]
    fn click(&self, selector: &str) -> &Self {
        self.sees(&format!("{selector}:not(:disabled)"), "");
        let middle = self.run(&format!(
            "const it = document.querySelector({selector:?}); it.scrollIntoView({{ block: 'center' }});
             const box = it.getBoundingClientRect();
             return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round)"
        ));
        let steps = json!([
            { "type": "pointerMove", "x": middle[0], "y": middle[1] },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }),
        );
        self
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.send("DELETE", "", "");
    }
}

/// Returns the link to its page too.
fn start(sandbox: &Sandbox) -> (Running, String) {
    let markup = format!("MARKUP={MARKUP}");
    let run =
        sandbox.write("t.toml", TOPOLOGY).start(&["run", "t.toml", "--ui", "0", "--set", &markup]);
    sandbox.await_start(&run);
    (run, sandbox.host(&["ui", "page"]).exited(0).stdout.trim().into())
}

#[test]
#[ignore = "needs Chromium; run scripts/test-page"]
fn the_page_shows_markup_as_text_and_its_controls_work() {
    let (sandbox, browser) = (Sandbox::with_plugins(&[]), Browser::start());
    let (run, link) = start(&sandbox);
    browser.post("/url", json!({ "url": link.split('#').next() }));
    browser.sees("#graph", "std.parse").sees("#unlock:not([hidden])", "host ui page");
    assert_eq!(browser.run("return document.querySelector('#reload').matches(':disabled')"), true);

    browser.post("/url", json!({ "url": link }));
    browser.sees("#letters", MARKUP).sees("#errors", "<img src=x");
    assert_eq!(browser.run("return location.hash"), "");
    browser.click("[data-name=lines]").sees("#selected", "lines").sees("#rates", "received");
    browser.click("#tap").sees("#samples", MARKUP);

    browser.run("document.querySelector('#threads').value = 3");
    browser.click("#rebalance button").sees("#tasks", "lines[2]");
    browser.click("#toggle").sees("#phase", "inactive");
    assert_eq!(sandbox.status("page").0["phase"], "inactive");
    assert_eq!(browser.post("/se/log", json!({ "type": "browser" })), json!([]));

    sandbox.write("t.toml", MARKUP);
    browser.click("#reload").sees("#notice", MARKUP);
    assert_eq!(browser.run("return document.querySelector('main img, #injected')"), Value::Null);
    browser.run("window.confirm = () => true");
    browser.click("#kill").sees("#phase", "offline");
    run.wait().exited(0);
}

#[test]
#[ignore = "needs Chromium; run scripts/test-page"]
fn a_page_from_another_port_can_neither_read_nor_change_the_run() {
    let (sandbox, browser) = (Sandbox::with_plugins(&[]), Browser::start());
    let (_run, link) = start(&sandbox);
    let (site, token) = link.split_once("#token=").unwrap();
    let other = gale_tests::web::Receiver::start(|_, _| "200 OK\r\nContent-Type: text/html");
    browser.post("/url", json!({ "url": other.url }));
    let outcomes = browser.run(&format!(
        "const headers = {{ Authorization: 'Bearer {token}' }};
         return Promise.allSettled([
             fetch('/'),
             fetch('{site}api/status'),
             fetch('{site}api/deactivate', {{ method: 'POST', headers }}),
             fetch('{site}api/deactivate', {{ method: 'POST', mode: 'no-cors' }}),
         ]).then((all) => all.map((it) => it.status))"
    ));
    assert_eq!(outcomes, json!(["fulfilled", "rejected", "rejected", "rejected"]));
    assert_eq!(sandbox.status("page").0["phase"], "active");
}
