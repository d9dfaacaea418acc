//! Web addresses as people type and paste them.

use url::{Host, Url};

/// What tells an address of a model from that of a world.
pub const MODEL_ENDINGS: [&str; 6] = [".glb", ".gltf", ".vrm", ".fbx", ".obj", ".fst"];

/// Without the quotes or angle brackets that mail and chat put round an address.
pub fn unwrapped(typed: &str) -> &str {
    let text = typed.trim();
    let pairs = [('"', '"'), ('\'', '\''), ('<', '>'), ('“', '”')];
    let inner = pairs
        .iter()
        .find_map(|(open, close)| text.strip_prefix(*open)?.strip_suffix(*close));
    inner.map_or(text, str::trim)
}

/// One with no scheme gets `https:`, or `http:` if its host is an IP address or `localhost`, which have no certificates.
pub fn parse(typed: &str) -> Option<Url> {
    let text = unwrapped(typed);
    // To a URL parser, the host in `example.org:80/a` is a scheme.
    let has_port = text.split_once(':').is_some_and(|(_, rest)| {
        let port = rest.split('/').next().unwrap_or_default();
        port.parse::<u16>().is_ok()
    });
    if let (Ok(url), false) = (Url::parse(text), has_port) {
        return Some(url);
    }
    let plain = Url::parse(&format!("http://{text}"))
        .ok()
        .filter(|_| !text.starts_with(['/', '.', '~']))?;
    match plain.host()? {
        Host::Domain("localhost") | Host::Ipv4(_) | Host::Ipv6(_) => Some(plain),
        Host::Domain(name) if name.contains('.') => Url::parse(&format!("https://{text}")).ok(),
        Host::Domain(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_is_added_only_to_what_starts_with_a_host() {
        for (typed, meant) in [
            (
                " <HTTPS://Example.org/a b.fst>\n",
                Some("https://example.org/a%20b.fst"),
            ),
            ("\"example.org/server\"", Some("https://example.org/server")),
            ("example.org:8443/a", Some("https://example.org:8443/a")),
            ("localhost:9400", Some("http://localhost:9400/")),
            ("192.0.2.1/a", Some("http://192.0.2.1/a")),
            ("atp:/me.fst", Some("atp:/me.fst")),
            ("avatars/me.fst", None),
            ("./a.b/me.fst", None),
        ] {
            assert_eq!(parse(typed).as_ref().map(Url::as_str), meant, "{typed}");
        }
    }
}
