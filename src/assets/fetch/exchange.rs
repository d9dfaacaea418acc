//! A script's own HTTP request: any method, sent once, and never cached.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, COOKIE, LOCATION},
};
use reqwest::Response;
use url::Url;

use super::{
    Fetcher, Trust,
    cause::{describe, root_cause},
    http::{MAX_REDIRECTS, redirect_target},
    trust::PrivateAddress,
};
use crate::base::compression::over_limit;

/// They say where a request goes or where it ends, which is not for a script to say.
const OWN_HEADERS: [&str; 8] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "upgrade",
    "te",
    "expect",
    "proxy-authorization",
];

pub struct Exchange {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// Of the reply's body.
    pub max_bytes: u64,
}

pub struct ExchangeReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Arc<Vec<u8>>,
}

fn header_map(headers: Vec<(String, String)>) -> Result<HeaderMap> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let name = HeaderName::try_from(name).context("a header's name is not valid")?;
        if !OWN_HEADERS.contains(&name.as_str()) {
            let value = HeaderValue::try_from(value).context("a header's value is not valid")?;
            map.try_append(name, value)?;
        }
    }
    map.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(map)
}

async fn read_reply(mut response: Response, max_bytes: u64) -> Result<ExchangeReply> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| anyhow!(describe(&error)))?
    {
        ensure!(
            (body.len() + chunk.len()) as u64 <= max_bytes,
            over_limit(max_bytes)
        );
        body.extend_from_slice(&chunk);
    }
    Ok(ExchangeReply {
        status: response.status(),
        headers: std::mem::take(response.headers_mut()),
        body: body.into(),
    })
}

impl Fetcher {
    /// What is not on the web, or is mapped to a folder, can only be read.
    pub async fn exchange(&self, exchange: Exchange) -> Result<ExchangeReply> {
        let is_web = matches!(exchange.url.scheme(), "http" | "https");
        if is_web && self.maps.path_of(&exchange.url)?.is_none() {
            return self.exchange_on_web(exchange).await;
        }
        ensure!(
            exchange.method == Method::GET,
            "a file can only be read, with GET"
        );
        let body = self.get(&exchange.url, 0.0).await?.bytes;
        ensure!(
            body.len() as u64 <= exchange.max_bytes,
            over_limit(exchange.max_bytes)
        );
        Ok(ExchangeReply {
            status: StatusCode::OK,
            headers: HeaderMap::new(),
            body,
        })
    }

    async fn exchange_on_web(&self, exchange: Exchange) -> Result<ExchangeReply> {
        ensure!(
            !self.http.offline,
            "it needs the network; run without --offline"
        );
        let Exchange {
            mut method,
            mut url,
            headers,
            mut body,
            max_bytes,
        } = exchange;
        let mut headers = header_map(headers)?;
        let mut public_only = self.trust == Trust::Public;
        for _ in 0..=MAX_REDIRECTS {
            let route = self.http.transfers.route(&url, public_only).await?;
            let request = route.client.request(method.clone(), url.clone());
            let sent = request
                .headers(headers.clone())
                .body(body.clone())
                .send()
                .await;
            let response =
                sent.map_err(|error| match root_cause(&error).is::<PrivateAddress>() {
                    true => anyhow!(PrivateAddress),
                    false => anyhow!(describe(&error)),
                })?;
            let status = response.status().as_u16();
            let location = response.headers().get(LOCATION);
            let (Some(location), 301..=303 | 307 | 308) = (location, status) else {
                return read_reply(response, max_bytes).await;
            };
            let target = redirect_target(&url, &String::from_utf8_lossy(location.as_bytes()))?;
            // A public host is a stranger, whoever asked it.
            public_only |= !self.http.transfers.is_from_private(&route, &response)?;
            if status <= 303 && method != Method::HEAD {
                (method, body) = (Method::GET, Vec::new());
                headers.remove(CONTENT_TYPE);
            }
            if target.origin() != url.origin() {
                headers.remove(AUTHORIZATION);
                headers.remove(COOKIE);
            }
            url = target;
        }
        bail!("it redirects more than {MAX_REDIRECTS} times")
    }
}
