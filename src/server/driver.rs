//! Gives the built-in domain its loopback sockets and a clock.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    task::Poll,
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{net::UdpSocket, sync::mpsc};

use super::{DomainContent, LocalDomain, SERVERS};
use crate::{
    base::clock,
    entity::tables::Generation,
    overte::{
        atp::library::AssetLibrary,
        driver::{RECEIVE_BUFFER_BYTES, bind},
    },
};

const BUSY_TICK: Duration = Duration::from_millis(3);
const IDLE_TICK: Duration = Duration::from_secs(1);
const BURST: usize = 64;

/// The domain runs until this is dropped.
pub struct Hosted {
    pub address: SocketAddrV4,
    pub replace_content: mpsc::UnboundedSender<DomainContent>,
}

/// Port 0 picks a free one.
pub async fn host(
    generation: &'static Generation,
    port: u16,
    content: DomainContent,
    library: AssetLibrary,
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
    let mut domain = LocalDomain::new(generation, ports, library, fastrand::u64(..));
    domain.set_content(content, clock::now());
    let (replace_content, replacements) = mpsc::unbounded_channel();
    tokio::spawn(run(domain, sockets, replacements));
    Ok(Hosted {
        address: SocketAddrV4::new(Ipv4Addr::LOCALHOST, ports[0]),
        replace_content,
    })
}

async fn run(
    mut domain: LocalDomain,
    sockets: Vec<UdpSocket>,
    mut replacements: mpsc::UnboundedReceiver<DomainContent>,
) {
    let mut buffer = [0; RECEIVE_BUFFER_BYTES];
    loop {
        tokio::select! {
            () = std::future::poll_fn(|waker| match sockets.iter().any(|socket| socket.poll_recv_ready(waker).is_ready()) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }) => {}
            () = tokio::time::sleep(if domain.has_visitors() { BUSY_TICK } else { IDLE_TICK }) => {}
            content = replacements.recv() => match content {
                Some(content) => domain.set_content(content, clock::now()),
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
        while let Some((server, (to, datagram))) = domain.next_transmit() {
            // A failed send is a lost packet, which the protocol repairs.
            let _ = sockets[server].send_to(&datagram, to).await;
        }
    }
}
