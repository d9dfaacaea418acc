//! HTTP responses in the disk cache, and when they may be used without asking again.

use std::{sync::Arc, time::SystemTime};

use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response,
    header::{AGE, CACHE_CONTROL, SET_COOKIE},
};
use http_cache_semantics::{BeforeRequest, CacheOptions, CachePolicy};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Trust;
use crate::assets::{cache::Cache, file::File};

/// How a response was reached.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CachedRoute {
    /// No redirect leads from a public address to a private one, so this covers every step.
    pub starts_private: bool,
    pub ends_private: bool,
    pub has_temporary_redirect: bool,
}

#[derive(Clone)]
pub struct CachedResponse {
    pub file: File,
    pub route: CachedRoute,
    policy: CachePolicy,
    headers: Vec<(String, String)>,
}

/// A record apart from the body, so that revalidating does not write the body again.
#[derive(Serialize, Deserialize)]
struct Head {
    final_url: String,
    route: CachedRoute,
    policy: CachePolicy,
    #[serde(default)]
    headers: Vec<(String, String)>,
    body_key: String,
}

impl CachedResponse {
    pub fn new(file: File, route: CachedRoute, headers: HeaderMap) -> Self {
        let options = CacheOptions {
            shared: false,
            ..CacheOptions::default()
        };
        let mut response = Response::new(());
        *response.headers_mut() = headers;
        response.headers_mut().remove(SET_COOKIE);
        let as_text = |(name, value): (&HeaderName, &HeaderValue)| {
            Some((name.to_string(), value.to_str().ok()?.into()))
        };
        Self {
            headers: response.headers().iter().filter_map(as_text).collect(),
            file,
            route,
            policy: CachePolicy::new_options(&request(), &response, SystemTime::now(), options),
        }
    }

    pub fn get(cache: &Cache, url: &Url) -> Option<Self> {
        let head: Head = serde_json::from_slice(&cache.get(&head_key(url))?).ok()?;
        Some(Self {
            file: File {
                url: head.final_url.parse().ok()?,
                bytes: Arc::new(cache.get(&head.body_key)?),
            },
            route: head.route,
            policy: head.policy,
            headers: head.headers,
        })
    }

    pub fn put(&self, cache: &Cache, url: &Url, has_new_body: bool) {
        let host = url.host_str().unwrap_or_default();
        if !self.policy.is_storable() {
            // An empty head takes the place of any earlier one.
            return cache.put(&head_key(url), host, &[]);
        }
        let head = Head {
            final_url: self.file.url.to_string(),
            route: self.route,
            policy: self.policy.clone(),
            headers: self.headers.clone(),
            body_key: format!("http body {}", blake3::hash(&self.file.bytes)),
        };
        if has_new_body {
            cache.put(&head.body_key, host, &self.file.bytes);
        }
        let head = serde_json::to_vec(&head).unwrap_or_default();
        cache.put(&head_key(url), host, &head);
    }

    pub fn is_fresh(&self) -> bool {
        let now = SystemTime::now();
        // One that was stored while the clock was ahead would not age.
        let is_from_the_past = self.policy.age(now) > self.policy.age(SystemTime::UNIX_EPOCH);
        is_from_the_past && !self.route.has_temporary_redirect && !self.policy.is_stale(now)
    }

    /// The headers that ask for the content only if it has changed.
    pub fn conditions(&self) -> HeaderMap {
        let mut request = request();
        let no_cache = HeaderValue::from_static("no-cache");
        request.headers_mut().insert(CACHE_CONTROL, no_cache);
        let mut headers = match self.policy.before_request(&request, SystemTime::now()) {
            BeforeRequest::Stale { request, .. } => request.headers,
            BeforeRequest::Fresh(_) => HeaderMap::new(),
        };
        headers.remove(CACHE_CONTROL);
        headers
    }

    /// This response, after the server has said that its content has not changed.
    pub fn confirmed(&self, route: CachedRoute, headers: HeaderMap) -> Self {
        let stored = self.headers.iter().filter_map(|(name, value)| {
            Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
        });
        let mut merged = HeaderMap::from_iter(stored);
        merged.remove(AGE);
        merged.extend(headers);
        Self::new(self.file.clone(), route, merged)
    }

    pub fn with_earned_trust(self) -> (File, Trust) {
        let trust = if self.route.ends_private {
            Trust::PrivateNetwork
        } else {
            Trust::Public
        };
        (self.file, trust)
    }
}

fn head_key(url: &Url) -> String {
    format!("http head {url}")
}

/// Requests differ only in their URL, which is in the key, so a blank one stands for them all.
fn request() -> Request<()> {
    Request::new(())
}
