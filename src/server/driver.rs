//! Gives the built-in domain its loopback sockets and a clock.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    task::Poll,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{net::UdpSocket, sync::mpsc};

use super::{DomainAssets, DomainContent, LocalDomain, SERVERS};
use crate::{
    base::clock,
    entity::{Change, feed::Paths, tables::Generation},
    overte::driver::{RECEIVE_BUFFER_BYTES, bind},
};

const BUSY_TICK: Duration = Duration::from_millis(3);
const IDLE_TICK: Duration = Duration::from_secs(1);
const BURST: usize = 64;

/// The domain runs until this is dropped.
pub struct Hosted {
    pub address: SocketAddrV4,
    pub amend: mpsc::UnboundedSender<(Vec<Change>, Paths)>,
    /// What visitors change. Whoever has no use for it closes it.
    pub changes: mpsc::UnboundedReceiver<Change>,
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
    tokio::spawn(run(domain, sockets, amendments, journal));
    Ok(Hosted {
        address: SocketAddrV4::new(Ipv4Addr::LOCALHOST, ports[0]),
        amend,
        changes,
    })
}

async fn run(
    mut domain: LocalDomain,
    sockets: Vec<UdpSocket>,
    mut amendments: mpsc::UnboundedReceiver<(Vec<Change>, Paths)>,
    journal: mpsc::UnboundedSender<Change>,
) {
    let mut buffer = [0; RECEIVE_BUFFER_BYTES];
    loop {
        tokio::select! {
            () = std::future::poll_fn(|waker| match sockets.iter().any(|socket| socket.poll_recv_ready(waker).is_ready()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }) => {}
            () = tokio::time::sleep(if domain.has_visitors() { BUSY_TICK } else { IDLE_TICK }) => {}
            amendment = amendments.recv() => match amendment {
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
        for change in domain.take_lasting_changes() {
            // Nobody may want them.
            let _ = journal.send(change);
        }
        while let Some((server, (to, datagram))) = domain.next_transmit() {
            // A failed send is a lost packet, which the protocol repairs.
            let _ = sockets[server].send_to(&datagram, to).await;
        }
    }
}
