//! Overte's directory service: where places are, and who the visitor is.

pub mod account;
pub mod places;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value as Json;
use url::Url;

use crate::{assets::fetch, base::text::printable};

pub const DEFAULT_URL: &str = "https://mv.overte.org/server";
const MAX_REPLY_BYTES: usize = 32 << 20;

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
            format!(
                "cannot reach the directory at {}; check the network, or name another with --directory",
                self.url
            )
        };
        let mut response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .with_context(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.with_context(unreachable)? {
            body.extend(chunk);
            ensure!(
                body.len() <= MAX_REPLY_BYTES,
                "the directory's reply has no end"
            );
        }
        let reply: Json = serde_json::from_slice(&body).unwrap_or_default();
        match reply["error"].as_str() {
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
