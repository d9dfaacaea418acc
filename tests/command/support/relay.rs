//! Stands before a domain, on all three of its ports.

use std::{
    collections::HashMap,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// More than a ping or an acknowledgement.
const LARGE: usize = 200;

pub struct Relay {
    pub address: String,
    /// From the entity and asset servers.
    pub large_datagrams: Arc<AtomicUsize>,
}

impl Relay {
    /// It drops this share of the datagrams, both ways.
    pub fn before(domain: SocketAddr, loss: f64) -> Self {
        let large_datagrams = Arc::default();
        Self {
            address: relay(domain, true, loss, Arc::clone(&large_datagrams)).to_string(),
            large_datagrams,
        }
    }
}

fn relay(server: SocketAddr, is_front: bool, loss: f64, large: Arc<AtomicUsize>) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 1 << 20).unwrap();
    std::thread::spawn(move || {
        let (mut random, mut client, mut relays, mut buffer) = (
            fastrand::Rng::with_seed(5),
            server,
            HashMap::new(),
            [0; 2048],
        );
        while let Ok((length, from)) = socket.recv_from(&mut buffer) {
            client = if from == server { client } else { from };
            if is_front && from == server && buffer[3] == 0 && buffer[4] == 2 {
                // A list: 72 bytes, then entries of 52 with a port at 19 and at 27.
                for at in (72..length)
                    .step_by(52)
                    .flat_map(|entry| [entry + 19, entry + 27])
                {
                    let node = SocketAddr::new(
                        server.ip(),
                        u16::from_be_bytes([buffer[at], buffer[at + 1]]),
                    );
                    let relayed = relays
                        .entry(node)
                        .or_insert_with(|| relay(node, false, loss, large.clone()));
                    buffer[at..at + 2].copy_from_slice(&relayed.port().to_be_bytes());
                }
            }
            large.fetch_add(
                usize::from(!is_front && from == server && length > LARGE),
                Ordering::Relaxed,
            );
            if random.f64() >= loss {
                let _ = socket.send_to(
                    &buffer[..length],
                    if from == server { client } else { server },
                );
            }
        }
    });
    address
}
