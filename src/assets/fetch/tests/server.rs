//! An HTTP server that sends exactly the bytes that a test tells it to.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use url::Url;

pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

pub struct Visit<'a> {
    /// How many requests came before this one.
    pub number: usize,
    pub path: &'a str,
    /// In lower case.
    pub head: &'a str,
    pub stream: &'a TcpStream,
}

impl Server {
    /// Sends what `respond` returns, and closes the connection.
    pub fn start(ip: Ipv4Addr, respond: impl Fn(Visit) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let head = &lines.join("\n").to_lowercase();
            let Some(path) = head.split(' ').nth(1) else {
                return;
            };
            let number = {
                let mut requests = requests.lock().unwrap();
                requests.push(path.to_owned());
                requests.len() - 1
            };
            let response = respond(Visit {
                number,
                path,
                head,
                stream: &stream,
            });
            let _ = (&stream).write_all(response.as_bytes());
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> Url {
        format!("http://{}{path}", self.address).parse().unwrap()
    }

    /// The paths asked for so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// A head that says nothing of the body's length. `headers` has one on each line.
pub fn head(status: u16, headers: &str) -> String {
    let headers: String = headers.lines().flat_map(|line| [line, "\r\n"]).collect();
    format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n")
}

pub fn ok(headers: &str, body: &str) -> String {
    head(200, &format!("content-length: {}\n{headers}", body.len())) + body
}

pub fn redirect(status: u16, to: impl AsRef<str>) -> String {
    head(status, &format!("location: {}", to.as_ref()))
}
