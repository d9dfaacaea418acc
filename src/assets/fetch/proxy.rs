//! The proxy that the environment names, and what can still be known of a host that is reached through it.

use std::{net::IpAddr, time::Duration};

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::trust::literal_address;

/// A network that has a proxy may drop this computer's own lookups.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// By the rules that the HTTP client itself follows. The result holds no password.
pub fn proxy_for(url: &Url) -> Option<Url> {
    let target = url.origin().ascii_serialization().parse().ok()?;
    let proxy = Matcher::from_env().intercept(&target)?;
    proxy.uri().to_string().parse().ok()
}

/// A proxy hides which address answered, so this computer looks the name up too. Where only the proxy can, a name with
/// no dot counts as private and any other as public.
pub async fn seems_private(url: &Url, is_private: impl Fn(IpAddr) -> bool) -> bool {
    if let Some(address) = literal_address(url) {
        return is_private(address);
    }
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    if !name.contains('.') || name.ends_with(".localhost") {
        return true;
    }
    let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
    found
        .into_iter()
        .flatten()
        .flatten()
        .any(|address| is_private(address.ip()))
}
