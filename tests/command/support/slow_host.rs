//! A web server whose downloads can be kept from ending.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use super::ball;

/// Ten of these a second are just enough that the client does not give up.
const STALLED_BYTES: usize = 200;
/// At that rate, a ball of this size takes longer than a test waits.
const TRIANGLES: u32 = 10_000;

/// Serves one `ball` on loopback, which must be asked for again on every visit.
pub struct SlowHost {
    pub url: String,
    is_stalled: Arc<AtomicBool>,
}

impl SlowHost {
    pub fn start() -> Self {
        let model = ball(TRIANGLES);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self {
            url: format!("http://{}/model.glb", listener.local_addr().unwrap()),
            is_stalled: Arc::default(),
        };
        let is_stalled = host.is_stalled.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A client may leave in the middle.
                let _ = answer(stream, &model, &is_stalled);
            }
        });
        host
    }

    pub fn set_stalled(&self, is_stalled: bool) {
        self.is_stalled.store(is_stalled, Relaxed);
    }
}

fn answer(mut stream: TcpStream, mut body: &[u8], is_stalled: &AtomicBool) -> io::Result<()> {
    for line in BufReader::new(&stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nCache-Control: no-cache\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    while is_stalled.load(Relaxed) && body.len() > STALLED_BYTES {
        stream.write_all(&body[..STALLED_BYTES])?;
        body = &body[STALLED_BYTES..];
        thread::sleep(Duration::from_millis(100));
    }
    stream.write_all(body)
}
