use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    sync::{Arc, Mutex},
};

/// Serves a folder on loopback, fresh for an hour. `/moved/X` redirects to `/X`.
pub struct WebServer {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    pub fn of(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = Vec::from_iter(
                    BufReader::new(&stream)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty()),
                );
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                    continue;
                };
                requests.lock().unwrap().push(path.into());
                let (status, body) = match (
                    path.strip_prefix("/moved"),
                    std::fs::read(folder.join(&path[1..])),
                ) {
                    (Some(target), _) => (format!("302 Found\r\nLocation: {target}"), Vec::new()),
                    (None, Ok(body)) => ("200 OK\r\nCache-Control: max-age=3600".into(), body),
                    (None, Err(_)) => ("404 Not Found".into(), Vec::new()),
                };
                let head = format!(
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(&[head.as_bytes(), &body].concat());
            }
        });
        server
    }

    /// The paths asked for since the last call, sorted.
    pub fn take_requests(&self) -> Vec<String> {
        let mut requests = std::mem::take(&mut *self.requests.lock().unwrap());
        requests.sort();
        requests
    }
}
