//! A page's only way to the network: an HTTP proxy on loopback, with a password that only the browser is told.

mod head;
mod reach;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tokio::{
    io::{self, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use url::Url;
use uuid::Uuid;

use self::{
    head::{ProxyRequest, forward_response_head, read_head},
    reach::{PageReach, host_and_port},
};
use super::outbox::Outbox;
use crate::{
    assets::fetch::{Connector, HostConnection},
    base::lock,
};

/// Opened before the page, and answered by the proxy itself. The browser asks for the password only on an ordinary
/// request, and must already have it for a WebSocket or a worker.
pub const SIGN_IN_URL: &str = "http://planetfall.invalid/";
const USER: &str = "planetfall";
/// Each takes two file descriptors.
const MOST_CONNECTIONS: usize = 64;
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

const ASK_FOR_PASSWORD: &[u8] = b"HTTP/1.1 407 Proxy Authentication Required\r\n\
    Proxy-Authenticate: Basic realm=\"planetfall\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
const NO_CONTENT: &[u8] = b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
const CONNECTED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";

/// Dropping it ends all its connections.
pub struct PageProxy {
    pub address: SocketAddr,
    password: String,
    relay: Arc<Relay>,
    listening: AbortHandle,
}

struct Relay {
    authorization: blake3::Hash,
    reach: PageReach,
    outbox: Arc<Outbox>,
    last_failure: Mutex<Option<String>>,
}

impl PageProxy {
    pub async fn start(connector: Connector, outbox: Arc<Outbox>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .context("cannot open a port on 127.0.0.1 for the browser")?;
        let password = Uuid::new_v4().simple().to_string();
        let authorization = format!("Basic {}", STANDARD.encode(format!("{USER}:{password}")));
        let relay = Arc::new(Relay {
            // Hashes are compared in constant time.
            authorization: blake3::hash(authorization.as_bytes()),
            reach: PageReach::new(connector),
            outbox,
            last_failure: Mutex::default(),
        });
        Ok(Self {
            address: listener.local_addr()?,
            password,
            listening: tokio::spawn(relay.clone().listen(listener)).abort_handle(),
            relay,
        })
    }

    /// The answer to a DevTools `AuthChallenge`. A site that wants a password gets none.
    pub fn answer_challenge(&self, challenge: &Value) -> Value {
        match challenge["source"] == "Proxy" {
            true => {
                json!({ "response": "ProvideCredentials", "username": USER, "password": self.password })
            }
            false => json!({ "response": "CancelAuth" }),
        }
    }

    /// Must come before the browser asks for a document that is to fill the page.
    pub fn expect_document(&self, url: &Url) {
        self.relay.reach.expect_document(url);
    }

    /// Why the latest connection that failed did so.
    pub fn last_failure(&self) -> Option<String> {
        lock(&self.relay.last_failure).clone()
    }
}

impl Drop for PageProxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

impl Relay {
    async fn listen(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MOST_CONNECTIONS {
                let limit = format!("it wants more than {MOST_CONNECTIONS} connections at once");
                self.outbox.warn(&limit);
                connections.join_next().await;
            }
            match listener.accept().await {
                Ok((browser, _)) => drop(connections.spawn(self.clone().serve(browser))),
                Err(_) => sleep(PAUSE_AFTER_ERROR).await,
            }
        }
    }

    /// A refusal closes the connection, so that the page sees a network error and not a response.
    async fn serve(self: Arc<Self>, browser: TcpStream) -> Result<()> {
        browser.set_nodelay(true)?;
        let mut browser = BufReader::new(browser);
        let head = timeout(HEAD_TIMEOUT, read_head(&mut browser)).await??;
        let request = ProxyRequest::parse(&head)?;
        if blake3::hash(request.authorization) != self.authorization {
            return Ok(browser.write_all(ASK_FOR_PASSWORD).await?);
        }
        if request.url.as_str() == SIGN_IN_URL {
            return Ok(browser.write_all(NO_CONTENT).await?);
        }
        let host = self
            .reach
            .connect(&request.url)
            .await
            .inspect_err(|error| {
                let name = host_and_port(&request.url);
                self.outbox.warn(&format!("cannot reach {name}: {error:#}"));
                *lock(&self.last_failure) = Some(format!("{error:#}"));
            })?;
        let is_private = host.is_private;
        tokio::select! {
            biased;
            () = self.reach.until_public_only(), if is_private => Ok(()),
            outcome = carry(&request, browser, host) => outcome,
        }
    }
}

async fn carry(
    request: &ProxyRequest<'_>,
    mut browser: BufReader<TcpStream>,
    mut host: HostConnection,
) -> Result<()> {
    match request.is_tunnel() {
        true => browser.write_all(CONNECTED).await?,
        false => host.stream.write_all(&request.head_for(&host.peer)).await?,
    }
    let (mut from_browser, mut to_browser) = io::split(browser);
    let (from_host, mut to_host) = io::split(host.stream);
    let mut from_host = BufReader::new(from_host);
    let download = async {
        if !request.is_tunnel() {
            forward_response_head(&mut from_host, &mut to_browser).await?;
        }
        io::copy_buf(&mut from_host, &mut to_browser).await?;
        Ok(())
    };
    // The browser never half closes. A host that stops reading may still have an answer on its way.
    tokio::select! {
        outcome = download => outcome,
        Ok(_) = io::copy(&mut from_browser, &mut to_host) => Ok(()),
    }
}
