//! Overte's directory service: where places are, and who the visitor is.

pub mod account;
pub mod places;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value as Json;
use url::Url;

use crate::{
    assets::fetch,
    base::{compression::gunzip_if_packed, text::printable},
};

pub const DEFAULT_URL: &str = "https://mv.overte.org/server";
const MAX_REPLY_BYTES: usize = 32 << 20;

/// The directory's words for a token that is missing or dead.
const NOT_LOGGED_IN: &str = "Not logged in";

#[derive(Debug, thiserror::Error)]
#[error(
    "you are not logged in, or the login has lapsed; log in again with `planetfall login`, or on the panel"
)]
pub struct NotLoggedIn;

pub struct Directory {
    pub url: Url,
    client: Client,
    timeout: Duration,
}

impl Directory {
    pub fn new(url: Url, timeout: Duration) -> Result<Self> {
        Ok(Self {
            url,
            client: fetch::plain_client()?,
            timeout,
        })
    }

    /// Each of `route` is one segment of the path, whatever it holds.
    fn request(&self, method: Method, route: &[&str], query: &[(&str, &str)]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(route);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.client.request(method, url).timeout(self.timeout)
    }

    /// A failure usually comes with HTTP 200, and says so in its body.
    async fn send(&self, request: RequestBuilder) -> Result<Json> {
        let unreachable = || {
            let proxy = fetch::proxy_for(&self.url);
            let route = proxy.map_or_else(String::new, |proxy| {
                format!(" through the proxy {}", proxy.authority())
            });
            format!(
                "cannot reach the directory at {}{route}; check the network, or name another with --directory",
                self.url
            )
        };
        let mut response =
            request
                .send()
                .await
                .map_err(|error| match fetch::tls_failure(&error) {
                    Some(cause) => anyhow!(
                        "cannot connect safely to the directory at {}: {cause}",
                        self.url
                    ),
                    None => anyhow!(error.without_url()).context(unreachable()),
                })?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.with_context(unreachable)? {
            body.extend(chunk);
            ensure!(
                body.len() <= MAX_REPLY_BYTES,
                "the directory's reply has no end"
            );
        }
        let reply: Json = serde_json::from_slice(&gunzip_if_packed(body)?).unwrap_or_default();
        match reply["error"].as_str() {
            Some(NOT_LOGGED_IN) => bail!(NotLoggedIn),
            Some(error) => bail!("the directory said: \"{}\"", printable(error)),
            None if !response.status().is_success() => {
                bail!("the directory answered {}", response.status())
            }
            None if reply["status"] == "failure" => {
                bail!("the directory refused, and gave no reason")
            }
            None if !reply.is_object() => {
                bail!("{} does not answer as an Overte directory does", self.url)
            }
            None => Ok(reply),
        }
    }
}
