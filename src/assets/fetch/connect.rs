//! Bare connections for a program that speaks HTTP itself, under the same rules as a download.

use std::{
    future::{Ready, ready},
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    task::{self, Poll},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::select_ok;
use http::{HeaderValue, Uri};
use hyper_util::{
    client::{
        legacy::connect::proxy::{SocksV4, SocksV5, Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{sleep, timeout},
};
use tower_service::Service;
use url::Url;

use super::{
    proxy::seems_private,
    transfer::crypto_provider,
    trust::{PrivateAddress, Trust, literal_address},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one of a host's addresses is tried alone, before the next is tried too.
const HEAD_START: Duration = Duration::from_millis(250);

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

#[derive(Clone)]
pub struct Connector {
    pub offline: bool,
    pub trust: Trust,
    pub trust_of_address: fn(IpAddr) -> Trust,
    pub proxies: Arc<Matcher>,
}

pub struct HostConnection {
    pub stream: Box<dyn ByteStream>,
    pub is_private: bool,
    pub peer: HostPeer,
}

pub enum HostPeer {
    Host,
    /// It wants the whole URL in the request, and this `Proxy-Authorization`.
    HttpProxy(Option<HeaderValue>),
}

impl Connector {
    /// Only for an `http:` URL can the peer be a proxy. No TLS is spoken to the host.
    pub async fn connect(&self, url: &Url, public_only: bool) -> Result<HostConnection> {
        ensure!(!self.offline, "it needs the network; run without --offline");
        let public_only = public_only || self.trust == Trust::Public;
        let target: Uri = url.origin().ascii_serialization().parse()?;
        let connect = async {
            match self.proxies.intercept(&target) {
                Some(proxy) => self.by_proxy(url, target, proxy, public_only).await,
                None => self.directly(url, public_only).await,
            }
        };
        timeout(CONNECT_TIMEOUT, connect)
            .await
            .map_err(|_| anyhow!("it does not answer"))?
    }

    fn is_private(&self, ip: IpAddr) -> bool {
        (self.trust_of_address)(ip) != Trust::Public
    }

    async fn directly(&self, url: &Url, public_only: bool) -> Result<HostConnection> {
        let mut addresses = look_up(url).await?;
        addresses.retain(|address| !public_only || !self.is_private(address.ip()));
        ensure!(!addresses.is_empty(), PrivateAddress);
        let stream = first_to_answer(addresses).await?;
        Ok(HostConnection {
            is_private: self.is_private(stream.peer_addr()?.ip()),
            stream: Box::new(stream),
            peer: HostPeer::Host,
        })
    }

    async fn by_proxy(
        &self,
        url: &Url,
        target: Uri,
        proxy: Intercept,
        public_only: bool,
    ) -> Result<HostConnection> {
        let is_private = seems_private(url, |ip| self.is_private(ip)).await;
        ensure!(!(public_only && is_private), PrivateAddress);
        let (stream, peer) = pass_proxy(target, &proxy).await.with_context(|| {
            let name = proxy.uri().authority().map_or("", |name| name.as_str());
            format!("cannot reach it through the proxy {name}")
        })?;
        Ok(HostConnection {
            stream,
            is_private,
            peer,
        })
    }
}

async fn look_up(url: &Url) -> Result<Vec<SocketAddr>> {
    // Of the schemes that come here, only those of SOCKS have no port that `Url` knows.
    let port = url.port_or_known_default().unwrap_or(1080);
    if let Some(ip) = literal_address(url) {
        return Ok(vec![(ip, port).into()]);
    }
    let found = tokio::net::lookup_host((url.host_str().unwrap_or_default(), port)).await;
    let addresses = Vec::from_iter(found.into_iter().flatten());
    ensure!(!addresses.is_empty(), "its host's name is not known");
    Ok(addresses)
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> Result<TcpStream> {
    let attempts = addresses.into_iter().zip(0..).map(|(address, place)| {
        Box::pin(async move {
            sleep(HEAD_START * place).await;
            TcpStream::connect(address).await
        })
    });
    let (stream, _) = select_ok(attempts)
        .await
        .map_err(|error| anyhow!("{}", error.kind()))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn pass_proxy(target: Uri, proxy: &Intercept) -> Result<(Box<dyn ByteStream>, HostPeer)> {
    let uri = proxy.uri().clone();
    let url = Url::parse(&uri.to_string())?;
    let stream = first_to_answer(look_up(&url).await?).await?;
    let stream: Box<dyn ByteStream> = match url.scheme() {
        "https" => Box::new(secure(stream, &url).await?),
        _ => Box::new(stream),
    };
    let tunnel = match url.scheme() {
        "http" | "https" if target.scheme_str() == Some("http") => {
            return Ok((stream, HostPeer::HttpProxy(proxy.basic_auth().cloned())));
        }
        "http" | "https" => {
            let mut tunnel = Tunnel::new(uri, Connected(Some(stream)));
            if let Some(password) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(password.clone());
            }
            tunnel.call(target).await?
        }
        scheme @ ("socks5" | "socks5h") => {
            let mut socks =
                SocksV5::new(uri, Connected(Some(stream))).local_dns(scheme == "socks5");
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.call(target).await?
        }
        scheme @ ("socks4" | "socks4a") => {
            let socks = SocksV4::new(uri, Connected(Some(stream)));
            socks.local_dns(scheme == "socks4").call(target).await?
        }
        scheme => bail!("{scheme}: is no kind of proxy"),
    };
    Ok((tunnel.into_inner(), HostPeer::Host))
}

async fn secure(stream: TcpStream, proxy: &Url) -> Result<impl ByteStream + use<>> {
    // This reads the system's certificates from disk.
    let config = tokio::task::spawn_blocking(|| {
        rustls::ClientConfig::builder_with_provider(crypto_provider().into())
            .with_safe_default_protocol_versions()?
            .with_platform_verifier()
    });
    let config = Arc::new(config.await??.with_no_client_auth());
    let name = proxy.host_str().unwrap_or_default();
    let name = name.trim_matches(['[', ']']).to_owned().try_into()?;
    let connector = tokio_rustls::TlsConnector::from(config);
    Ok(connector.connect(name, stream).await?)
}

/// Gives hyper's proxy handshakes a connection that is already open.
struct Connected(Option<Box<dyn ByteStream>>);

impl Service<Uri> for Connected {
    type Response = TokioIo<Box<dyn ByteStream>>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let stream = self.0.take().map(TokioIo::new);
        ready(stream.ok_or(io::ErrorKind::NotConnected.into()))
    }
}
