//! One HTTP request and its response, within the limits on connections, size and time.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result, anyhow, ensure};
use http::{
    HeaderMap, StatusCode,
    header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, HeaderName, LOCATION, RETRY_AFTER},
};
use reqwest::{Client, Response, redirect};
use tokio::{
    sync::OnceCell,
    time::{timeout, timeout_at},
};
use url::{Origin, Url};

use super::{
    Rules, Trust,
    cause::{describe, root_cause, tls_failure},
    gate::Gate,
    host::HostLimiter,
    proxy::{proxy_for, seems_private},
    trust::{self, PrivateAddress, PublicResolver},
};
use crate::base::{
    compression::{gunzip_if_packed, over_limit},
    lock,
    text::printable,
};

pub const REQUESTS_PER_HOST: usize = 6;
const REQUESTS_IN_ALL: usize = 24;
const REFUSALS_THAT_SLOW_A_HOST: u32 = 2;
/// A body that brings less than this within the stall timeout is given up.
const LEAST_PROGRESS_BYTES: usize = 16 * 1024;
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(20);
const USER_AGENT: &str = concat!("Planetfall/", env!("CARGO_PKG_VERSION"));

pub struct HttpRequest<'a> {
    pub url: &'a Url,
    pub conditions: HeaderMap,
    pub public_only: bool,
    pub priority: f32,
}

pub struct HttpReply {
    pub is_from_private: bool,
    pub headers: HeaderMap,
    pub content: ResponseBody,
}

pub enum ResponseBody {
    Body(Vec<u8>),
    Unchanged,
    Redirect {
        location: String,
        is_permanent: bool,
    },
}

pub enum TransferError {
    /// Worth another try, after as long as the server asked for if it did.
    Passing(anyhow::Error, Option<Duration>),
    /// The same, and the host has only been asked too fast.
    Busy(anyhow::Error, Option<Duration>),
    /// Not worth another try at once, but an earlier copy would do.
    Unavailable(anyhow::Error),
    Final(anyhow::Error),
}

impl From<anyhow::Error> for TransferError {
    fn from(error: anyhow::Error) -> Self {
        Self::Final(error)
    }
}

/// Each has its own pool, so that a connection to a private address is never reused for a stranger.
#[derive(Clone, Copy)]
enum Reach {
    Anywhere,
    PublicOnly,
    /// Through the proxy that the environment names for a URL, if any.
    Proxy,
}

/// How a URL is to be reached.
pub struct HttpRoute<'a> {
    pub client: &'a Client,
    proxy: Option<Url>,
    names_private: bool,
}

pub struct Transfers {
    /// By `Reach`.
    clients: [OnceCell<Client>; 3],
    hosts: Mutex<HashMap<Origin, Arc<HostLimiter>>>,
    gate: Gate,
    downloaded: Arc<AtomicU64>,
    rules: Rules,
}

impl Transfers {
    pub fn new(downloaded: Arc<AtomicU64>, rules: Rules) -> Self {
        Self {
            clients: Default::default(),
            hosts: Mutex::default(),
            gate: Gate::new(REQUESTS_IN_ALL),
            downloaded,
            rules,
        }
    }

    fn is_private(&self, ip: IpAddr) -> bool {
        (self.rules.trust_of_address)(ip) != Trust::Public
    }

    pub async fn route(&self, url: &Url, public_only: bool) -> Result<HttpRoute<'_>> {
        let is_private = |ip| self.is_private(ip);
        let proxy = proxy_for(url);
        // Our resolver sees neither an address in the URL nor a name that goes to a proxy.
        let (reach, names_private) = match &proxy {
            Some(_) => (
                Reach::Proxy,
                *self
                    .host(url)
                    .seems_private
                    .get_or_init(|| seems_private(url, is_private))
                    .await,
            ),
            None if public_only => (
                Reach::PublicOnly,
                trust::literal_address(url).is_some_and(is_private),
            ),
            None => (Reach::Anywhere, false),
        };
        ensure!(!(public_only && names_private), PrivateAddress);
        Ok(HttpRoute {
            client: self.client(reach).await?,
            proxy,
            names_private,
        })
    }

    pub fn is_from_private(&self, route: &HttpRoute<'_>, response: &Response) -> Result<bool> {
        let peer = response
            .remote_addr()
            .context("cannot tell which address answered")?;
        Ok(match route.proxy {
            Some(_) => route.names_private,
            None => self.is_private(peer.ip()),
        })
    }

    /// `refusals` counts the times that the host has been too busy for this request.
    pub async fn ask(
        &self,
        request: &HttpRequest<'_>,
        refusals: u32,
    ) -> Result<HttpReply, TransferError> {
        let route = self.route(request.url, request.public_only).await?;
        let host = self.host(request.url);
        let _host_slot = host
            .enter(request.priority)
            .await
            .map_err(TransferError::Unavailable)?;
        let _slot = self.gate.enter(request.priority).await;

        let asked = Instant::now();
        let response = self
            .send(route.client, request, route.proxy.as_ref(), &host)
            .await?;
        let mut response = admit(response, asked, refusals, &host)?;
        let content = match response.status().as_u16() {
            200 | 203 => {
                let mut body = self.read_body(&mut response, &host).await?;
                if lists_any(response.headers(), CONTENT_ENCODING, &["gzip", "x-gzip"]) {
                    let unpacking = tokio::task::spawn_blocking(|| gunzip_if_packed(body));
                    body = unpacking
                        .await
                        .map_err(anyhow::Error::from)?
                        .map_err(TransferError::Unavailable)?;
                }
                ResponseBody::Body(body)
            }
            304 => ResponseBody::Unchanged,
            status @ (301..=303 | 307 | 308) => {
                let location = response.headers().get(LOCATION);
                let location = location.context("it redirects without saying where to")?;
                ResponseBody::Redirect {
                    location: String::from_utf8_lossy(location.as_bytes()).into_owned(),
                    is_permanent: matches!(status, 301 | 308)
                        && !lists_any(
                            response.headers(),
                            CACHE_CONTROL,
                            &["no-store", "no-cache", "max-age=0"],
                        ),
                }
            }
            408 | 500..=599 => {
                let wait = retry_after(response.headers(), SystemTime::now());
                return Err(TransferError::Passing(refusal(response.status()), wait));
            }
            _ => return Err(refusal(response.status()).into()),
        };
        Ok(HttpReply {
            is_from_private: self.is_from_private(&route, &response)?,
            headers: std::mem::take(response.headers_mut()),
            content,
        })
    }

    async fn send(
        &self,
        client: &Client,
        request: &HttpRequest<'_>,
        proxy: Option<&Url>,
        host: &HostLimiter,
    ) -> Result<Response, TransferError> {
        tracing::debug!(
            conditional = !request.conditions.is_empty(),
            "GET {}",
            printable(request.url.as_str())
        );
        let asked = Instant::now();
        let sending = client
            .get(request.url.clone())
            .headers(request.conditions.clone())
            .send();
        let name = request.url.host_str().unwrap_or_default();
        let route = proxy.map_or_else(String::new, |proxy| {
            format!(" through the proxy {}", proxy.authority())
        });
        let cause = match timeout(self.rules.stall_timeout, sending).await {
            Ok(Ok(response)) => {
                let status = response.status().as_u16();
                tracing::debug!(status, elapsed = ?asked.elapsed(), "answered");
                return Ok(response);
            }
            Ok(Err(error)) if root_cause(&error).is::<PrivateAddress>() => {
                return Err(anyhow!(PrivateAddress).into());
            }
            Ok(Err(error)) if error.is_builder() => {
                return Err(anyhow!("it is not a valid web address").into());
            }
            Ok(Err(error)) => match tls_failure(&error) {
                Some(cause) => {
                    return Err(TransferError::Unavailable(anyhow!(
                        "cannot connect safely to {name}: {cause}"
                    )));
                }
                None => describe(&error),
            },
            Err(_) => "it does not answer".to_owned(),
        };
        let reason =
            format!("cannot reach {name}{route}: {cause}; check the address and the network");
        host.note_silence(asked, &reason);
        Err(TransferError::Passing(anyhow!(reason), None))
    }

    async fn read_body(
        &self,
        response: &mut Response,
        host: &HostLimiter,
    ) -> Result<Vec<u8>, TransferError> {
        let limit = self.rules.max_bytes;
        if response
            .content_length()
            .is_some_and(|length| length > limit)
        {
            return Err(anyhow!(over_limit(limit)).into());
        }
        let next_deadline = || tokio::time::Instant::now() + self.rules.stall_timeout;
        let mut deadline = next_deadline();
        let mut bytes_due = LEAST_PROGRESS_BYTES;
        let mut body = Vec::new();
        loop {
            let chunk = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => return Ok(body),
                Ok(Err(error)) => {
                    let error = anyhow!("the download was cut short: {}", describe(&error));
                    return Err(TransferError::Passing(error, None));
                }
                Err(_) => {
                    let error = anyhow!("the download stalled; try again later");
                    return Err(TransferError::Unavailable(error));
                }
            };
            host.note_answer();
            self.downloaded
                .fetch_add(chunk.len() as u64, Ordering::Relaxed);
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(anyhow!(over_limit(limit)).into());
            }
            body.extend_from_slice(&chunk);
            if body.len() >= bytes_due {
                deadline = next_deadline();
                bytes_due = body.len() + LEAST_PROGRESS_BYTES;
            }
        }
    }

    pub fn forget_failures(&self) {
        for host in lock(&self.hosts).values() {
            host.forget_failures();
        }
    }

    pub fn host(&self, url: &Url) -> Arc<HostLimiter> {
        let mut hosts = lock(&self.hosts);
        let new_host = || Arc::new(HostLimiter::new(REQUESTS_PER_HOST, self.rules));
        hosts.entry(url.origin()).or_insert_with(new_host).clone()
    }

    async fn client(&self, reach: Reach) -> Result<&Client> {
        let rules = self.rules;
        // Building one reads the system's certificates from disk.
        let build = || async move {
            tokio::task::spawn_blocking(move || build_client(reach, rules)).await?
        };
        self.clients[reach as usize].get_or_try_init(build).await
    }
}

/// Slows the whole host down if it says that it is being asked too fast. nginx says so with 503 unless told otherwise.
fn admit(
    response: Response,
    asked: Instant,
    refusals: u32,
    host: &HostLimiter,
) -> Result<Response, TransferError> {
    let wait = retry_after(response.headers(), SystemTime::now());
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => wait.unwrap_or_default(),
        // Its wait may be about this one file, and so may the status if it keeps coming.
        StatusCode::SERVICE_UNAVAILABLE if refusals >= REFUSALS_THAT_SLOW_A_HOST => {
            return Err(TransferError::Busy(refusal(response.status()), wait));
        }
        StatusCode::SERVICE_UNAVAILABLE => Duration::ZERO,
        _ => {
            host.note_served();
            return Ok(response);
        }
    };
    let error = refusal(response.status());
    host.note_busy(asked, pause, &error.to_string());
    Err(TransferError::Busy(error, wait))
}

fn lists_any(headers: &HeaderMap, name: HeaderName, wanted: &[&str]) -> bool {
    let values = headers
        .get_all(name)
        .into_iter()
        .flat_map(|value| value.to_str());
    values.flat_map(|value| value.split(',')).any(|item| {
        wanted
            .iter()
            .any(|wanted| item.trim().eq_ignore_ascii_case(wanted))
    })
}

/// For a server that the user has chosen. It follows no redirect, and a reply may come gzipped.
pub fn plain_client() -> Result<Client> {
    build_client(Reach::Proxy, super::RULES)
}

pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is a far shorter build"
    )]
    rustls::crypto::ring::default_provider()
}

fn build_client(reach: Reach, rules: Rules) -> Result<Client> {
    // This fails only if a provider is installed already.
    let _ = crypto_provider().install_default();
    let builder = || {
        let builder = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .default_headers(HeaderMap::from_iter([(
                ACCEPT_ENCODING,
                http::HeaderValue::from_static("gzip"),
            )]))
            .connect_timeout(rules.connect_timeout)
            .pool_max_idle_per_host(REQUESTS_PER_HOST)
            .pool_idle_timeout(IDLE_CONNECTION_LIFE);
        match reach {
            Reach::Anywhere => builder.no_proxy(),
            Reach::PublicOnly => builder
                .no_proxy()
                .dns_resolver(PublicResolver(rules.trust_of_address)),
            Reach::Proxy => builder,
        }
    };
    let without_certificates = |error: reqwest::Error| {
        let cause = describe(&error);
        tracing::warn!(
            "https will not work: {cause}; install the system's CA certificates, or check SSL_CERT_FILE"
        );
        builder().tls_certs_only([]).build()
    };
    builder()
        .build()
        .or_else(without_certificates)
        .context("cannot set up downloads")
}

fn refusal(status: StatusCode) -> anyhow::Error {
    let code = status.as_u16();
    let meaning = status.canonical_reason().unwrap_or("unknown");
    anyhow!("the server answered {code} ({})", meaning.to_lowercase())
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(value)
            .ok()?
            .duration_since(now)
            .ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:30 GMT").unwrap();
        for (value, seconds) in [
            ("12", Some(12)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", Some(7)),
            ("Sun, 06 Nov 1994 08:49:00 GMT", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now), seconds.map(Duration::from_secs));
        }
    }
}
