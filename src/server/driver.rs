//! Gives the built-in domain its loopback sockets and a clock.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    sync::{Arc, Mutex},
    task::Poll,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    net::UdpSocket,
    sync::{mpsc, oneshot},
};
use uuid::Uuid;

use super::{DomainAssets, DomainContent, LocalDomain, SERVERS};
use crate::{
    audio::Mix,
    base::clock,
    entity::{
        Change,
        feed::{MethodCall, Paths},
        tables::Generation,
    },
    overte::driver::{RECEIVE_BUFFER_BYTES, bind},
};

const BUSY_TICK: Duration = Duration::from_millis(3);
/// With only the script server there. The audio mixer can catch up on this much.
const QUIET_TICK: Duration = Duration::from_millis(50);
const IDLE_TICK: Duration = Duration::from_secs(1);
const BURST: usize = 64;
const CALLS_WAITING: usize = 1000;

/// The domain runs until this is dropped.
pub struct Hosted {
    pub address: SocketAddrV4,
    pub amend: mpsc::UnboundedSender<(Vec<Change>, Paths)>,
    /// What visitors change. Whoever has no use for it closes it.
    pub changes: mpsc::UnboundedReceiver<Change>,
    pub script_server: ScriptServerLink,
}

/// For whoever runs the domain's server scripts and plays its sounds.
pub struct ScriptServerLink {
    /// Is told once the world has any of those.
    pub is_needed: oneshot::Receiver<()>,
    /// A client that joins with this has a script server's rights.
    pub key: Uuid,
    /// Visitors hear what is played in this.
    pub sounds: Arc<Mutex<Mix>>,
    pub calls_from_visitors: mpsc::Receiver<MethodCall>,
    pub calls_to_visitors: mpsc::UnboundedSender<MethodCall>,
}

/// The domain's ends of the channels of `Hosted`.
struct Channels {
    amendments: mpsc::UnboundedReceiver<(Vec<Change>, Paths)>,
    journal: mpsc::UnboundedSender<Change>,
    need: Option<oneshot::Sender<()>>,
    calls_from_visitors: mpsc::Sender<MethodCall>,
    calls_to_visitors: mpsc::UnboundedReceiver<MethodCall>,
    has_dropped_call: bool,
}

impl Channels {
    /// Nobody may want any of it.
    fn report(&mut self, domain: &mut LocalDomain) {
        for change in domain.take_lasting_changes() {
            let _ = self.journal.send(change);
        }
        if let Some(need) = self.need.take_if(|_| domain.needs_script_server()) {
            let _ = need.send(());
        }
        for call in domain.calls.take_incoming() {
            if self.calls_from_visitors.try_send(call).is_err()
                && !std::mem::replace(&mut self.has_dropped_call, true)
            {
                tracing::warn!(
                    "{CALLS_WAITING} calls wait for the server scripts; the rest are dropped"
                );
            }
        }
    }
}

/// Port 0 picks a free one.
pub async fn host(
    generation: &'static Generation,
    port: u16,
    content: DomainContent,
    assets: DomainAssets,
) -> Result<Hosted> {
    let loopback = |port| bind(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port));
    let front = loopback(port)
        .await
        .with_context(|| format!("cannot listen on UDP port {port}; choose another with --port"))?;
    let mut sockets = vec![front];
    while sockets.len() < SERVERS {
        sockets.push(loopback(0).await?);
    }
    let mut ports = [0; SERVERS];
    for (port, socket) in ports.iter_mut().zip(&sockets) {
        *port = socket.local_addr()?.port();
    }
    let mut domain = LocalDomain::new(generation, ports, assets, fastrand::u64(..));
    domain.set_content(content, clock::now());
    let (amend, amendments) = mpsc::unbounded_channel();
    let (journal, changes) = mpsc::unbounded_channel();
    let (need, is_needed) = oneshot::channel();
    let (from_visitors, calls_from_visitors) = mpsc::channel(CALLS_WAITING);
    let (calls_to_visitors, to_visitors) = mpsc::unbounded_channel();
    let script_server = ScriptServerLink {
        is_needed,
        key: domain.script_server_key,
        sounds: domain.audio.sounds.clone(),
        calls_from_visitors,
        calls_to_visitors,
    };
    let mut channels = Channels {
        amendments,
        journal,
        need: Some(need),
        calls_from_visitors: from_visitors,
        calls_to_visitors: to_visitors,
        has_dropped_call: false,
    };
    channels.report(&mut domain);
    tokio::spawn(run(domain, sockets, channels));
    Ok(Hosted {
        address: SocketAddrV4::new(Ipv4Addr::LOCALHOST, ports[0]),
        amend,
        changes,
        script_server,
    })
}

async fn run(mut domain: LocalDomain, sockets: Vec<UdpSocket>, mut channels: Channels) {
    let mut buffer = [0; RECEIVE_BUFFER_BYTES];
    loop {
        let tick = match domain.has_visitors() {
            true => BUSY_TICK,
            false if domain.visitors.is_empty() => IDLE_TICK,
            false => QUIET_TICK,
        };
        tokio::select! {
            () = std::future::poll_fn(|waker| match sockets.iter().any(|socket| socket.poll_recv_ready(waker).is_ready()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }) => {}
            () = tokio::time::sleep(tick) => {}
            Some(call) = channels.calls_to_visitors.recv() => domain.calls.call_client(&call),
            amendment = channels.amendments.recv() => match amendment {
                Some((changes, paths)) => domain.amend(changes, paths, clock::now()),
                None => return,
            },
        }
        for (server, socket) in sockets.iter().enumerate() {
            for _ in 0..BURST {
                let Ok((length, SocketAddr::V4(from))) = socket.try_recv_from(&mut buffer) else {
                    break;
                };
                domain.handle_datagram(server, from, &buffer[..length], clock::now());
            }
        }
        domain.poll(clock::now());
        channels.report(&mut domain);
        while let Some((server, (to, datagram))) = domain.next_transmit() {
            // A failed send is a lost packet, which the protocol repairs.
            let _ = sockets[server].send_to(&datagram, to).await;
        }
    }
}
