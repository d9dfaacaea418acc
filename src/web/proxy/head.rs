//! The heads of the requests and responses that pass a page's proxy.
//!
//! A connection carries one plain request. If it stayed open, the browser would use it for other hosts.

use anyhow::{Context, Result, ensure};
use httparse::{EMPTY_HEADER, Header};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use url::{Position, Url};

use crate::assets::fetch::HostPeer;

const LONGEST_HEAD: u64 = 256 << 10;
const MOST_HEADERS: usize = 256;
const AUTHORIZATION: &str = "proxy-authorization";
/// These are about one connection, and are not passed on to the next.
const OF_CONNECTION: [&str; 5] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authenticate",
    AUTHORIZATION,
];
const CLOSING: &[u8] = b"Connection: close\r\n\r\n";

pub struct ProxyRequest<'a> {
    /// `https:` for a tunnel, whatever goes through it.
    pub url: Url,
    pub authorization: &'a [u8],
    method: &'a str,
    headers: Vec<Header<'a>>,
}

impl<'a> ProxyRequest<'a> {
    pub fn parse(head: &'a [u8]) -> Result<Self> {
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head)?;
        let (method, target) = request.method.zip(request.path).context("no request")?;
        let url = match method {
            "CONNECT" => Url::parse(&format!("https://{target}"))?,
            _ => Url::parse(target)?,
        };
        ensure!(method == "CONNECT" || url.scheme() == "http", "not http:");
        let headers = request.headers.to_vec();
        let authorization = headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(AUTHORIZATION));
        Ok(Self {
            url,
            authorization: authorization.map_or(&[], |header| header.value),
            method,
            headers,
        })
    }

    pub fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    pub fn head_for(&self, peer: &HostPeer) -> Vec<u8> {
        let target = match peer {
            HostPeer::Host => &self.url[Position::BeforePath..Position::AfterQuery],
            HostPeer::HttpProxy(_) => self.url.as_str(),
        };
        let mut head = format!("{} {target} HTTP/1.1\r\n", self.method).into_bytes();
        for header in &self.headers {
            if !is_of_connection(header.name.as_bytes()) {
                add_header(&mut head, header.name, header.value);
            }
        }
        if let HostPeer::HttpProxy(Some(password)) = peer {
            add_header(&mut head, "Proxy-Authorization", password.as_bytes());
        }
        head.extend(CLOSING);
        head
    }
}

fn add_header(head: &mut Vec<u8>, name: &str, value: &[u8]) {
    head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
}

fn is_of_connection(name: &[u8]) -> bool {
    let name = name.trim_ascii();
    let mut known = OF_CONNECTION.iter();
    known.any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

/// Up to and including the empty line.
pub async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>> {
    let mut stream = stream.take(LONGEST_HEAD);
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        let count = stream.read_until(b'\n', &mut head).await?;
        ensure!(count > 0, "the head is cut short or too long");
    }
    Ok(head)
}

/// The head is written anew, so that the browser cannot read anything into it that was not seen here.
pub async fn forward_response_head(
    host: &mut (impl AsyncBufRead + Unpin),
    browser: &mut (impl AsyncWrite + Unpin),
) -> Result<()> {
    loop {
        if let Some(head) = closing_response(&read_head(host).await?)? {
            return Ok(browser.write_all(&head).await?);
        }
    }
}

/// `None` for an interim response.
fn closing_response(head: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    httparse::ParserConfig::default()
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response(&mut response, head)?;
    let code = response.code.context("no response")?;
    if code < 200 {
        return Ok(None);
    }
    // The browser would take it for ours, and forget the password.
    ensure!(code != 407, "a host asks for a proxy's password");
    let reason = response.reason.unwrap_or_default();
    let mut head = format!("HTTP/1.1 {code} {reason}\r\n").into_bytes();
    for header in response.headers.iter() {
        if !is_of_connection(header.name.as_bytes()) {
            add_header(&mut head, header.name, header.value);
        }
    }
    head.extend(CLOSING);
    Ok(Some(head))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_host_can_neither_see_the_password_nor_keep_the_connection() {
        let head = b"GET http://a.test/b?c HTTP/1.1\r\nHost: a.test\r\n\
            Proxy-Connection: keep-alive\r\nProxy-Authorization: Basic secret\r\n\r\n";
        let request = ProxyRequest::parse(head).unwrap();
        assert_eq!(request.authorization, b"Basic secret");
        assert_eq!(
            request.head_for(&HostPeer::Host),
            b"GET /b?c HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"
        );

        let mut host = &b"HTTP/1.1 103 Early\r\n\r\n\
            HTTP/1.0 200 OK\nCONNECTION : keep-alive\nProxy-Connection: keep-alive\nA: b\n\nbody"[..];
        let mut browser = Vec::new();
        let forwarded = forward_response_head(&mut host, &mut browser).await;
        forwarded.unwrap();
        assert_eq!(
            browser,
            b"HTTP/1.1 200 OK\r\nA: b\r\nConnection: close\r\n\r\n"
        );
        assert_eq!(host, b"body");
    }
}
