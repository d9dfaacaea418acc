use super::{
    server::{Server, ok, redirect},
    *,
};
use crate::assets::fetch::trust::PrivateAddress;

fn server_of(ip: Ipv4Addr, body: &'static str) -> Server {
    Server::start(ip, move |_| ok("cache-control: max-age=3600", body))
}

fn redirecting(ip: Ipv4Addr, to: Url) -> Server {
    Server::start(ip, move |_| redirect(301, &to))
}

#[tokio::test]
async fn a_public_world_reaches_nothing_private_by_literal_name_or_redirect() {
    let setup = Setup::new();
    let private = server_of(PRIVATE, "secret");
    let fetcher = setup.fetcher(Trust::Public);
    for host in ["127.0.0.1", "2130706433", "[::ffff:127.0.0.1]", "localhost"] {
        let url = Url::parse(&format!("http://{host}:{}/", private.address.port())).unwrap();
        let detour = redirecting(PUBLIC, url.clone()).url("/");
        assert_eq!(outcome(&fetcher, url).await, PrivateAddress.to_string());
        assert_eq!(outcome(&fetcher, &detour).await, PrivateAddress.to_string());
        let error = setup
            .fetcher(Trust::Disk)
            .get_latest(&detour)
            .await
            .unwrap_err();
        assert_eq!(error.to_string(), PrivateAddress.to_string());
    }
    assert_eq!(private.requests().len(), 0);
}

#[tokio::test]
async fn a_scripts_request_keeps_to_the_same_rules_and_to_its_limit() {
    let setup = Setup::new();
    let send = async |trust, url: &Url, max_bytes| {
        let exchange = Exchange {
            method: ::http::Method::POST,
            url: url.clone(),
            headers: Vec::new(),
            body: Vec::new(),
            max_bytes,
        };
        let reply = setup.fetcher(trust).exchange(exchange).await;
        reply.map_or_else(
            |error| error.to_string(),
            |reply| String::from_utf8_lossy(&reply.body).into(),
        )
    };
    let private = server_of(PRIVATE, "secret");
    for host in ["127.0.0.1", "localhost"] {
        let url = Url::parse(&format!("http://{host}:{}/", private.address.port())).unwrap();
        let detour = redirecting(PUBLIC, url.clone()).url("/");
        for (trust, url) in [
            (Trust::Public, &url),
            (Trust::Public, &detour),
            (Trust::Disk, &detour),
        ] {
            assert_eq!(send(trust, url, 9).await, PrivateAddress.to_string());
        }
    }
    assert_eq!(private.requests().len(), 0);
    let url = private.url("/");
    assert_eq!(send(Trust::PrivateNetwork, &url, 6).await, "secret");
    assert_eq!(
        send(Trust::PrivateNetwork, &url, 5).await,
        crate::base::compression::over_limit(5).to_string()
    );
}

#[tokio::test]
async fn a_public_world_gets_nothing_private_from_the_cache() {
    let mut setup = Setup::new();
    let private = server_of(PRIVATE, "secret");
    let url = format!("http://localhost:{}/", private.address.port());
    assert_eq!(
        outcome(&setup.fetcher(Trust::PrivateNetwork), &url).await,
        "secret"
    );
    let error = outcome(&setup.fetcher(Trust::Public), &url).await;
    assert_eq!(error, PrivateAddress.to_string());

    setup.options.offline = true;
    let error = outcome(&setup.fetcher(Trust::Public), &url).await;
    assert!(error.starts_with("it is not in the cache"), "{error}");
    assert_eq!(outcome(&setup.fetcher(Trust::Disk), &url).await, "secret");
}

#[tokio::test]
async fn a_world_earns_the_trust_of_where_it_really_came_from() {
    let mut setup = Setup::new();
    let public = server_of(PUBLIC, "{}");
    let private = server_of(PRIVATE, "{}");
    let outward = redirecting(PRIVATE, public.url("/"));
    for offline in [false, true] {
        setup.options.offline = offline;
        let fetcher = setup.fetcher(Trust::Disk);
        for (server, earned) in [
            (&public, Trust::Public),
            (&private, Trust::PrivateNetwork),
            (&outward, Trust::Public),
        ] {
            assert_eq!(
                fetcher.get_latest(&server.url("/")).await.unwrap().1,
                earned
            );
        }
    }
}
