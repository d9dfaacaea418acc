use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::PathBuf,
    sync::{Arc, Mutex},
};

/// Serves a folder on loopback, fresh for an hour. `/moved/X` redirects to `/X`.
pub struct WebServer {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

pub struct Request {
    pub path: String,
    pub head: Vec<String>,
    pub body: Vec<u8>,
}

impl WebServer {
    pub fn of(folder: PathBuf) -> Self {
        Self::answering(move |Request { path, .. }| {
            match (
                path.strip_prefix("/moved"),
                std::fs::read(folder.join(&path[1..])),
            ) {
                (Some(target), _) => (format!("302 Found\r\nLocation: {target}"), Vec::new()),
                (None, Ok(body)) => ("200 OK\r\nCache-Control: max-age=3600".into(), body),
                (None, Err(_)) => ("404 Not Found".into(), Vec::new()),
            }
        })
    }

    /// `answer` gives the status with any headers, and the body.
    pub fn answering(
        mut answer: impl FnMut(Request) -> (String, Vec<u8>) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head = Vec::from_iter(
                    (&mut reader)
                        .lines()
                        .map_while(Result::ok)
                        .take_while(|line| !line.is_empty()),
                );
                let Some(path) = head
                    .first()
                    .and_then(|line| line.split(' ').nth(1))
                    .map(String::from)
                else {
                    continue;
                };
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                reader.read_exact(&mut body).unwrap();
                requests.lock().unwrap().push(path.clone());
                let (status, body) = answer(Request { path, head, body });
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

/// A directory that lists one place, and the option that names the directory.
pub fn directory_of(place: &'static str, domain: &str) -> (WebServer, String) {
    let port = domain.rsplit(':').next().unwrap().parse::<u16>().unwrap();
    let server = WebServer::answering(move |Request { path, .. }| {
        let entry = serde_json::json!({"name": place, "current_attendance": 3, "domain": {"network_address": "127.0.0.1", "network_port": port}});
        let reply = match path.rsplit('/').next().unwrap() {
            name if name == place => {
                serde_json::json!({"status": "success", "data": {"place": entry}})
            }
            name if name.starts_with("places") => {
                serde_json::json!({"status": "success", "data": {"places": [entry]}})
            }
            _ => serde_json::json!({"status": "failure", "error": "No such place"}),
        };
        ("200 OK".into(), reply.to_string().into())
    });
    let option = format!("--directory={}", server.url);
    (server, option)
}
