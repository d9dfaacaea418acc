//! Stands before a domain, on all three of its ports.

use std::{
    collections::HashMap,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

/// More than a ping or an acknowledgement.
const LARGE: usize = 200;

pub struct Relay {
    pub address: String,
    /// From the entity and asset servers.
    pub large_datagrams: Arc<AtomicUsize>,
}

impl Relay {
    /// Both ways, it drops this share of the datagrams and holds the rest for this long.
    pub fn before(domain: SocketAddr, loss: f64, delay: Duration) -> Self {
        let link = Link {
            loss,
            delay,
            large_datagrams: Arc::default(),
        };
        Self {
            large_datagrams: link.large_datagrams.clone(),
            address: link.relay(domain, true).to_string(),
        }
    }
}

#[derive(Clone)]
struct Link {
    loss: f64,
    delay: Duration,
    large_datagrams: Arc<AtomicUsize>,
}

impl Link {
    fn relay(self, server: SocketAddr, is_front: bool) -> SocketAddr {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 1 << 20).unwrap();
        let address = socket.local_addr().unwrap();
        let outlet = socket.try_clone().unwrap();
        let (held, due) = mpsc::channel::<(Instant, SocketAddr, Vec<u8>)>();
        thread::spawn(move || {
            for (time, to, datagram) in due {
                thread::sleep(time.saturating_duration_since(Instant::now()));
                let _ = outlet.send_to(&datagram, to);
            }
        });
        thread::spawn(move || {
            let mut random = fastrand::Rng::with_seed(5);
            let mut client = server;
            let mut relays = HashMap::new();
            let mut buffer = [0; 2048];
            while let Ok((length, from)) = socket.recv_from(&mut buffer) {
                let datagram = &mut buffer[..length];
                if from != server {
                    client = from;
                } else if is_front {
                    self.redirect_list(datagram, &mut relays);
                } else if length > LARGE {
                    self.large_datagrams.fetch_add(1, Ordering::Relaxed);
                }
                if random.f64() >= self.loss {
                    let to = if from == server { client } else { server };
                    held.send((Instant::now() + self.delay, to, datagram.to_vec()))
                        .unwrap();
                }
            }
        });
        address
    }

    /// A list of servers is 72 bytes, then entries of 52 with a port at 19 and at 27.
    fn redirect_list(&self, datagram: &mut [u8], relays: &mut HashMap<u16, u16>) {
        if datagram.get(3..5) != Some(&[0, 2]) {
            return;
        }
        for at in (72..datagram.len())
            .step_by(52)
            .flat_map(|entry| [entry + 19, entry + 27])
        {
            let port = u16::from_be_bytes([datagram[at], datagram[at + 1]]);
            let relayed = relays.entry(port).or_insert_with(|| {
                self.clone()
                    .relay(([127, 0, 0, 1], port).into(), false)
                    .port()
            });
            datagram[at..at + 2].copy_from_slice(&relayed.to_be_bytes());
        }
    }
}
