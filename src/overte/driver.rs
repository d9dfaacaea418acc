//! Gives the client core a UDP socket and a clock.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tokio::{
    net::UdpSocket,
    sync::{mpsc, oneshot},
};
use uuid::Uuid;

use super::{
    address::Route,
    atp::packets::{AssetReply, AssetRequest},
    client::{Client, ClientConfig},
    credentials::Credentials,
    domain::{Identity, packets::NodeType},
    ice::{self, Rendezvous},
    people::audio::Heard,
    stun,
};
use crate::{
    base::clock,
    entity::feed::{DomainCommand, Event},
};

const SOCKET_BUFFER_BYTES: usize = 1 << 20;
pub const RECEIVE_BUFFER_BYTES: usize = 2048;
/// Datagrams read in one go, so that a flood cannot starve the timers.
const BURST: usize = 64;
const STUN_TIMEOUT: Duration = Duration::from_secs(2);

/// A request to the asset server, and where its reply goes. The sender is dropped if none comes.
pub type AssetCall = (AssetRequest, oneshot::Sender<AssetReply>);

pub struct Plan<'a> {
    pub path: String,
    pub timeout: Duration,
    pub credentials: Option<Credentials>,
    pub stun_server: &'a str,
    pub may_reach: fn(SocketAddrV4) -> bool,
    pub is_public: fn(SocketAddrV4) -> bool,
    pub packets_to_record: usize,
    pub interests: Vec<NodeType>,
}

/// Takes the audio mixer's packets the moment they come.
pub type AudioSink = Box<dyn Fn(Heard) + Send + Sync>;

/// How a connection and the rest of the client reach each other.
pub struct Channels {
    pub events: mpsc::Sender<Event>,
    pub calls: mpsc::UnboundedReceiver<AssetCall>,
    pub commands: mpsc::Receiver<DomainCommand>,
    pub audio_sink: Option<AudioSink>,
}

pub struct Connection {
    pub domain: SocketAddrV4,
    socket: UdpSocket,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot find the host \"{0}\"; check its spelling and the network")]
pub struct UnknownHost(String);

async fn resolve(host: &str, port: u16) -> Result<SocketAddrV4> {
    let mut addresses = tokio::net::lookup_host((host, port))
        .await
        .with_context(|| UnknownHost(host.into()))?;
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
    pub async fn open(route: &Route, plan: Plan<'_>) -> Result<Self> {
        let anywhere = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0);
        let socket = bind(anywhere).await.context("cannot open a UDP socket")?;
        let find = async |host: &str, port| {
            let found = tokio::time::timeout(plan.timeout, resolve(host, port)).await;
            found.with_context(|| format!("cannot find the host \"{host}\"; check the network"))?
        };
        let find_server = async |server: &str, usual_port| match server.rsplit_once(':') {
            Some((host, port)) => find(host, port.parse().unwrap_or(usual_port)).await,
            None => find(server, usual_port).await,
        };
        let peer = match route {
            Route::Direct { host, port } => find(host, *port).await?,
            Route::Ice { server, .. } => find_server(server, ice::PORT).await?,
        };
        tracing::info!(%peer, through_ice = matches!(route, Route::Ice { .. }), "found the host");
        ensure!(
            (plan.may_reach)(peer),
            "{peer} is on this computer or a private network, where a public world may not lead"
        );
        // Connecting sends nothing; it only asks the system which of our addresses faces the peer.
        let probe = std::net::UdpSocket::bind(anywhere)?;
        probe
            .connect(peer)
            .with_context(|| format!("there is no route to {peer}; check the network"))?;
        let host = ipv4(probe.local_addr()?).unwrap_or(anywhere);
        let local = SocketAddrV4::new(*host.ip(), socket.local_addr()?.port());
        let mut identity = Identity {
            fingerprint: fingerprint(),
            credentials: plan.credentials.clone(),
            interests: plan.interests.clone(),
            ..Identity::default()
        };
        // A domain's servers open their way to us by the port that our router gives us.
        if matches!(route, Route::Ice { .. }) || (plan.is_public)(peer) {
            let ask = async {
                let server = find_server(plan.stun_server, stun::PORT).await.ok()?;
                Some(ask_stun(&socket, server).await)
            };
            identity.public = tokio::time::timeout(STUN_TIMEOUT, ask).await.ok().flatten();
            tracing::info!(public = ?identity.public, "asked the STUN server for our address");
        }
        let domain = match route {
            Route::Direct { .. } => peer,
            Route::Ice { domain, .. } => {
                let mut rendezvous = Rendezvous::new(
                    *domain,
                    peer,
                    identity.public,
                    local,
                    plan.may_reach,
                    clock::now(),
                );
                let found =
                    tokio::time::timeout(plan.timeout, meet(&socket, &mut rendezvous)).await;
                identity.ice_id = rendezvous.id;
                found.ok().with_context(|| match rendezvous.has_candidates() {
                    true => "the domain cannot be reached through its router or yours. Its owner can give it a public address".into(),
                    false => format!("the ICE server at {peer} does not know the domain, which is probably not running"),
                })?
            }
        };
        tracing::info!(%domain, %local, "connecting");
        let config = ClientConfig {
            domain,
            local,
            path: plan.path,
            identity,
            packets_to_record: plan.packets_to_record,
            timeout: plan.timeout.as_micros().try_into().unwrap_or(u64::MAX),
            seed: fastrand::u64(..),
        };
        Ok(Self {
            socket,
            client: Client::new(config, clock::now()),
            domain,
        })
    }

    /// For a server that belongs to a domain on this computer, which knows it by `key`.
    pub async fn open_as_server(
        domain: SocketAddrV4,
        key: Uuid,
        interests: Vec<NodeType>,
    ) -> Result<Self> {
        let socket = bind(SocketAddrV4::new(*domain.ip(), 0))
            .await
            .context("cannot open a UDP socket")?;
        let config = ClientConfig {
            domain,
            local: SocketAddrV4::new(*domain.ip(), socket.local_addr()?.port()),
            path: "/0,0,0".into(),
            identity: Identity {
                ice_id: key,
                interests,
                ..Identity::default()
            },
            packets_to_record: 0,
            timeout: u64::MAX,
            seed: fastrand::u64(..),
        };
        Ok(Self {
            socket,
            client: Client::new(config, clock::now()),
            domain,
        })
    }

    /// Where the visitor is to arrive.
    pub fn path(&self) -> &str {
        self.client.path()
    }

    /// Runs until the receiver of `events` is dropped, then says goodbye.
    pub async fn run(mut self, channels: Channels) {
        let Channels {
            events,
            mut calls,
            mut commands,
            audio_sink,
        } = channels;
        let mut callers = HashMap::new();
        loop {
            self.client.poll(clock::now());
            self.flush().await;
            while let Some((id, reply)) = self.client.assets.next_answer() {
                if let Some((caller, reply)) = callers.remove(&id).zip(reply) {
                    let _ = oneshot::Sender::send(caller, reply);
                }
            }
            while let Some((heard, audio_sink)) =
                self.client.people.next_heard().zip(audio_sink.as_ref())
            {
                audio_sink(heard);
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
                Some(command) = commands.recv() => self.client.command(command, clock::now()),
                () = tokio::time::sleep(wait) => {}
                () = events.closed() => break,
            }
        }
        while let Ok(command) = commands.try_recv() {
            self.client.command(command, clock::now());
        }
        self.client.poll(clock::now());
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

/// Runs until the server answers.
async fn ask_stun(socket: &UdpSocket, server: SocketAddrV4) -> SocketAddrV4 {
    let request = stun::request();
    let mut buffer = [0; RECEIVE_BUFFER_BYTES];
    let mut ticks = tokio::time::interval(Duration::from_micros(ice::TICK));
    loop {
        tokio::select! {
            _ = ticks.tick() => drop(socket.send_to(&request, server).await),
            Ok((length, from)) = socket.recv_from(&mut buffer) => {
                if from == server.into()
                    && let Ok(public) = stun::mapped_address(&request, &buffer[..length])
                {
                    return public;
                }
            }
        }
    }
}

/// Runs until the domain answers.
async fn meet(socket: &UdpSocket, rendezvous: &mut Rendezvous) -> SocketAddrV4 {
    let mut ticks = tokio::time::interval(Duration::from_micros(ice::TICK));
    let mut buffer = [0; RECEIVE_BUFFER_BYTES];
    loop {
        let datagrams = tokio::select! {
            _ = ticks.tick() => rendezvous.poll(clock::now()),
            Ok((length, SocketAddr::V4(from))) = socket.recv_from(&mut buffer) => {
                Vec::from_iter(rendezvous.handle(from, &buffer[..length]).ok().flatten())
            }
        };
        for (to, datagram) in datagrams {
            // One of a domain's two addresses is usually out of reach.
            let _ = socket.send_to(&datagram, to).await;
        }
        if let Some(found) = rendezvous.found {
            return found;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_public_domain_is_told_the_port_that_stun_sees_and_a_private_one_is_not() {
        let server = bind(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0))
            .await
            .unwrap();
        let stun_server = server.local_addr().unwrap().to_string();
        tokio::spawn(async move {
            let mut request = [0; 20];
            while let Ok((_, from)) = server.recv_from(&mut request).await {
                // 192.0.2.1:32853, as RFC 5769 spells it.
                let mapped = [0, 0x20, 0, 8, 0, 1, 0xa1, 0x47, 0xe1, 0x12, 0xa6, 0x43];
                server
                    .send_to(&[&[1, 1, 0, 12], &request[4..], &mapped].concat(), from)
                    .await
                    .unwrap();
            }
        });
        for is_public in [true, false] {
            let plan = Plan {
                path: "/".into(),
                timeout: Duration::from_secs(15),
                credentials: None,
                stun_server: &stun_server,
                may_reach: |_| true,
                is_public: if is_public { |_| true } else { |_| false },
                packets_to_record: 0,
                interests: Vec::new(),
            };
            let route = Route::Direct {
                host: "127.0.0.1".into(),
                port: 9,
            };
            // It is never run, so nothing is sent.
            let mut client = Connection::open(&route, plan).await.unwrap().client;
            client.poll(clock::now());
            let (_, request) = client.next_transmit().unwrap();
            assert_eq!(
                request
                    .windows(6)
                    .any(|bytes| bytes == [192, 0, 2, 1, 0x80, 0x55]),
                is_public
            );
        }
    }
}
