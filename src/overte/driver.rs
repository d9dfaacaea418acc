//! Gives the client core a UDP socket and a clock.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    time::Duration,
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tokio::{
    net::UdpSocket,
    sync::{mpsc, oneshot},
};
use uuid::Uuid;

use super::{
    atp::packets::{Reply, Request},
    client::{Client, Config},
};
use crate::{basics::clock, entity::feed::Event};

const SOCKET_BUFFER_BYTES: usize = 1 << 20;
pub const RECEIVE_BUFFER_BYTES: usize = 2048;
/// Datagrams read in one go, so that a flood cannot starve the timers.
const BURST: usize = 64;

/// A request to the asset server, and where its reply goes. The sender is dropped if none comes.
pub type AssetCall = (Request, oneshot::Sender<Reply>);

pub struct Connection {
    socket: UdpSocket,
    client: Client,
}

pub async fn resolve(host: &str, port: u16) -> Result<SocketAddrV4> {
    let mut addresses = tokio::net::lookup_host((host, port))
        .await
        .with_context(|| {
            format!("cannot find the host \"{host}\"; check its spelling and the network")
        })?;
    addresses
        .find_map(ipv4)
        .with_context(|| format!("\"{host}\" has no IPv4 address, which Overte needs"))
}

pub fn ipv4(address: SocketAddr) -> Option<SocketAddrV4> {
    match address {
        SocketAddr::V4(address) => Some(address),
        SocketAddr::V6(_) => None,
    }
}

pub async fn bind(address: SocketAddrV4) -> std::io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address).await?;
    // The system may grant less, which only makes loss a little likelier.
    let _ = rustix::net::sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER_BYTES);
    Ok(socket)
}

impl Connection {
    pub async fn open(domain: SocketAddrV4, path: String, timeout: Duration) -> Result<Self> {
        let anywhere = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0);
        let socket = bind(anywhere).await.context("cannot open a UDP socket")?;
        // Connecting sends nothing; it only asks the system which of our addresses faces the domain.
        let probe = std::net::UdpSocket::bind(anywhere)?;
        probe
            .connect(domain)
            .with_context(|| format!("there is no route to {domain}; check the network"))?;
        let host = ipv4(probe.local_addr()?).unwrap_or(anywhere);
        let config = Config {
            domain,
            local: SocketAddrV4::new(*host.ip(), socket.local_addr()?.port()),
            path,
            fingerprint: fingerprint(),
            timeout: timeout.as_micros().try_into().unwrap_or(u64::MAX),
            seed: fastrand::u64(..),
        };
        Ok(Self {
            socket,
            client: Client::new(config, clock::now()),
        })
    }

    /// Runs until the receiver of `events` is dropped, then says goodbye.
    pub async fn run(
        mut self,
        events: mpsc::Sender<Event>,
        mut calls: mpsc::UnboundedReceiver<AssetCall>,
    ) {
        let mut callers = HashMap::new();
        loop {
            self.client.poll(clock::now());
            self.flush().await;
            while let Some((id, reply)) = self.client.assets.next_answer() {
                if let Some((caller, reply)) = callers.remove(&id).zip(reply) {
                    let _ = oneshot::Sender::send(caller, reply);
                }
            }
            while let Ok(room) = events.try_reserve()
                && let Some(event) = self.client.next_event()
            {
                room.send(event);
            }

            let now = clock::now();
            let wait = Duration::from_micros(self.client.deadline(now).saturating_sub(now));
            tokio::select! {
                _ = self.socket.readable() => self.receive(),
                Some((request, caller)) = calls.recv() => {
                    callers.insert(self.client.assets.begin(request, clock::now()), caller);
                }
                () = tokio::time::sleep(wait) => {}
                () = events.closed() => break,
            }
        }
        self.client.leave();
        self.flush().await;
    }

    fn receive(&mut self) {
        let mut buffer = [0; RECEIVE_BUFFER_BYTES];
        for _ in 0..BURST {
            let Ok((length, SocketAddr::V4(from))) = self.socket.try_recv_from(&mut buffer) else {
                return;
            };
            self.client
                .handle_datagram(from, &buffer[..length], clock::now());
        }
    }

    async fn flush(&mut self) {
        while let Some((to, datagram)) = self.client.next_transmit() {
            // A server's address on its own network is often unreachable; that is just loss.
            if let Err(error) = self.socket.send_to(&datagram, to).await {
                tracing::debug!("cannot send to {to}: {error}");
            }
        }
    }
}

/// Stable for an installation, since domains attach bans and permissions to it, and not reversible.
fn fingerprint() -> Uuid {
    let machine = ["/etc/machine-id", "/var/lib/dbus/machine-id"]
        .iter()
        .find_map(|path| std::fs::read(path).ok());
    let machine = machine
        .filter(|id| !id.is_empty())
        .unwrap_or_else(|| rustix::system::uname().nodename().to_bytes().to_vec());
    let digest = Sha256::new()
        .chain_update("planetfall")
        .chain_update(machine)
        .finalize();
    uuid::Builder::from_random_bytes(std::array::from_fn(|index| digest[index])).into_uuid()
}
