//! Just enough HTTP to stand at the other end of a connector, on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A request or a response.
#[derive(Debug, Clone)]
pub struct Message {
    /// Its first line.
    pub start: String,
    /// Its headers, by their names in lower case.
    pub headers: HashMap<String, String>,
    /// Its body.
    pub body: String,
    /// When it arrived.
    pub at: Instant,
}

impl Message {
    /// Reads one, unless the connection ends first.
    pub fn read(from: &mut impl BufRead) -> Option<Self> {
        let mut lines = from.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let start = lines.next()?;
        let header =
            |line: String| line.split_once(':').map(|(a, b)| (a.to_lowercase(), b.trim().into()));
        let headers: HashMap<_, String> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        from.read_exact(&mut body).ok()?;
        Some(Self { start, headers, body: String::from_utf8(body).unwrap(), at: Instant::now() })
    }
}

/// A server that keeps the requests that it gets.
pub struct Receiver {
    /// Its address.
    pub url: String,
    requests: Arc<Mutex<Vec<Message>>>,
}

impl Receiver {
    /// `answer` gives a status and any header lines, or nothing to hang up. It is told how many
    /// requests with the same body came before.
    pub fn start(answer: impl Fn(&Message, usize) -> &'static str + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::<Message>::new()));
        let log = requests.clone();
        let serve = Arc::new(move |mut stream: &TcpStream| {
            let mut reader = BufReader::new(stream);
            while let Some(request) = Message::read(&mut reader) {
                let mut log = log.lock().unwrap();
                let repeats = log.iter().filter(|earlier| earlier.body == request.body).count();
                log.push(request.clone());
                drop(log);
                let head = answer(&request, repeats);
                let response = format!("HTTP/1.1 {head}\r\nContent-Length: 0\r\n\r\n");
                if head.is_empty() || stream.write_all(response.as_bytes()).is_err() {
                    return;
                }
            }
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let serve = serve.clone();
                std::thread::spawn(move || serve(&stream));
            }
        });
        Self { url, requests }
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }

    /// How many of them have this body.
    pub fn count(&self, body: &str) -> usize {
        self.requests().iter().filter(|request| request.body == body).count()
    }
}

/// Sends a request. `head` is its first line and any headers, each with its line end.
pub fn send(address: &str, head: &str, body: &str) -> BufReader<TcpStream> {
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!("{head}Host: test\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(stream)
}
