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

/// What becomes of a stored download that did not decode.
#[derive(Clone, Copy, PartialEq)]
pub enum Rejection {
    /// It is downloaded again next time.
    Mark,
    /// The copy that it replaced takes its place. With none, it is marked.
    Restore,
}

#[derive(Clone)]
pub struct CachedResponse {
    pub file: File,
    pub route: CachedRoute,
    policy: CachePolicy,
    headers: Vec<(String, String)>,
    /// The body did not decode, so it serves only `--offline`.
    pub is_suspect: bool,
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
    #[serde(default)]
    is_suspect: bool,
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
            is_suspect: false,
            policy: CachePolicy::new_options(&request(), &response, SystemTime::now(), options),
        }
    }

    pub fn get(cache: &Cache, url: &Url) -> Option<Self> {
        Self::with_head(cache, &cache.get(&head_key(url))?)
    }

    fn with_head(cache: &Cache, head: &[u8]) -> Option<Self> {
        let head: Head = serde_json::from_slice(head).ok()?;
        Some(Self {
            file: File {
                url: head.final_url.parse().ok()?,
                bytes: Arc::new(cache.get(&head.body_key)?),
            },
            route: head.route,
            policy: head.policy,
            headers: head.headers,
            is_suspect: head.is_suspect,
        })
    }

    /// Sets the stored response aside, until the one that replaces it has decoded.
    pub fn set_aside(cache: &Cache, url: &Url) {
        if let Some(head) = cache.get(&head_key(url)) {
            cache.put(
                &earlier_head_key(url),
                url.host_str().unwrap_or_default(),
                &head,
            );
        }
    }

    /// The response that was set aside for this one.
    pub fn before(cache: &Cache, file: &File) -> Option<Self> {
        Self::with_head(cache, &cache.get(&earlier_head_key(&file.url))?)
            .filter(|earlier| earlier.file.bytes != file.bytes)
    }

    pub fn reject(cache: &Cache, file: &File, rejection: Rejection) {
        let stored = Self::get(cache, &file.url);
        // Another process may have stored a third.
        if stored
            .as_ref()
            .is_some_and(|stored| stored.file.bytes != file.bytes)
        {
            return;
        }
        let earlier = Self::before(cache, file).filter(|_| rejection == Rejection::Restore);
        if let Some(response) = earlier.or(stored.map(|stored| Self {
            is_suspect: true,
            ..stored
        })) {
            response.put(cache, &file.url, false);
        }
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
            is_suspect: self.is_suspect,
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
        is_from_the_past
            && !self.is_suspect
            && !self.route.has_temporary_redirect
            && !self.policy.is_stale(now)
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

    /// As in Overte, the names in a file count from the URL that was asked for, wherever that led.
    pub fn into_file(self, asked: &Url) -> (File, Trust) {
        let trust = if self.route.ends_private {
            Trust::PrivateNetwork
        } else {
            Trust::Public
        };
        (
            File {
                url: asked.clone(),
                ..self.file
            },
            trust,
        )
    }
}

fn head_key(url: &Url) -> String {
    format!("http head {url}")
}

fn earlier_head_key(url: &Url) -> String {
    format!("http earlier head {url}")
}

/// Requests differ only in their URL, which is in the key, so a blank one stands for them all.
fn request() -> Request<()> {
    Request::new(())
}
