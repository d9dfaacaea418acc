use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{server::Server, *};
use crate::assets::fetch::trust::PrivateAddress;

/// What the far end says in answer to a line, or the error.
async fn answer_through(proxy: String, url: &str) -> String {
    let connector = Connector {
        proxies: Matcher::builder().all(proxy).build_lossy().into(),
        ..Setup::new().fetcher(Trust::Public).connector()
    };
    let mut host = match connector.connect(&url.parse().unwrap(), false).await {
        Ok(host) => host,
        Err(error) => return format!("{error:#}"),
    };
    host.stream.write_all(b"\n").await.unwrap();
    let mut answer = String::new();
    host.stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn a_bare_connection_tunnels_through_an_http_proxy_but_to_nothing_private() {
    let proxy = Server::start(PRIVATE, |mut visit| {
        visit.stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        visit.stream.read_exact(&mut [0]).unwrap();
        visit.head.to_owned()
    });
    let address = format!("http://ada:secret@{}", proxy.address);
    let head = answer_through(address.clone(), "https://127.0.0.2:8443").await;
    assert!(head.starts_with("connect 127.0.0.2:8443 "), "{head}");
    assert!(head.contains("proxy-authorization: basic "), "{head}");
    assert_eq!(
        answer_through(address, "https://localhost:8443").await,
        PrivateAddress.to_string()
    );
    assert_eq!(proxy.requests().len(), 1);

    let dead = "http://ada:secret@127.0.0.1:0".to_owned();
    assert_eq!(
        answer_through(dead, "https://127.0.0.2:8443").await,
        "cannot reach it through the proxy 127.0.0.1:0: connection refused"
    );
}

#[tokio::test]
async fn a_bare_connection_goes_through_a_socks_proxy() {
    let listener = TcpListener::bind((PRIVATE, 0)).unwrap();
    let address = format!("socks5h://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0; 3]).unwrap();
        stream.write_all(&[5, 0]).unwrap();
        let mut request = [0; 10];
        stream.read_exact(&mut request).unwrap();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        stream.read_exact(&mut [0]).unwrap();
        write!(stream, "{:?}", &request[4..]).unwrap();
    });
    let asked = answer_through(address, "http://127.0.0.2:81").await;
    assert_eq!(asked, "[127, 0, 0, 2, 0, 81]");
}
