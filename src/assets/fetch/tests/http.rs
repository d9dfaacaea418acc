use std::{
    io::{Read, Write},
    sync::atomic::AtomicUsize,
    thread,
    time::Instant,
};

use futures_util::future::join_all;

use super::{
    server::{Server, head, ok, redirect},
    *,
};
use crate::assets::fetch::transfer::REQUESTS_PER_HOST;

const FRESH: &str = "cache-control: max-age=3600";

#[tokio::test]
async fn many_callers_share_one_download() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |_| ok("cache-control: no-store", "model"));
    let fetcher = setup.fetcher(Trust::Public);
    let callers = (0..50).map(|part| outcome(&fetcher, server.url(&format!("/a#{part}"))));
    assert_eq!(join_all(callers).await, ["model"; 50]);
    assert_eq!(
        (server.requests().len(), fetcher.downloaded_bytes()),
        (1, 5)
    );

    assert_eq!(outcome(&fetcher, server.url("/a")).await, "model");
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_host_gets_only_so_many_requests_at_once() {
    static OPEN: AtomicUsize = AtomicUsize::new(0);
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |_| {
        let open = OPEN.fetch_add(1, Ordering::SeqCst) + 1;
        thread::sleep(Duration::from_millis(30));
        OPEN.fetch_sub(1, Ordering::SeqCst);
        ok("", &open.to_string())
    });
    let fetcher = setup.fetcher(Trust::Public);
    let callers = (0..30).map(|file| outcome(&fetcher, server.url(&format!("/{file}"))));
    let open = join_all(callers).await.into_iter();
    let most = open.map(|open| open.parse().unwrap()).max().unwrap();
    assert!((2..=REQUESTS_PER_HOST).contains(&most), "{most}");
}

#[tokio::test]
async fn a_fresh_copy_needs_no_request_and_keeps_the_url_that_was_asked_for() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.path {
        "/moved" => redirect(301, "here/a#part"),
        "/latest" => redirect(302, "/here/a"),
        _ => ok(FRESH, "model"),
    });
    for path in ["/moved", "/moved", "/latest", "/latest"] {
        let fetcher = setup.fetcher(Trust::Public);
        let file = fetcher.get(&server.url(path), 0.0).await.unwrap();
        assert_eq!(
            (file.url, &file.bytes[..]),
            (server.url(path), &b"model"[..])
        );
    }
    let asked = [
        "/moved", "/here/a", "/latest", "/here/a", "/latest", "/here/a",
    ];
    assert_eq!(server.requests(), asked);
}

#[tokio::test]
async fn a_stale_copy_is_revalidated() {
    for (validator, condition) in [
        ("etag: \"1\"", "if-none-match: \"1\""),
        (
            "last-modified: Sun, 06 Nov 1994 08:49:37 GMT",
            "if-modified-since: sun, 06 nov 1994",
        ),
    ] {
        let setup = Setup::new();
        let server = Server::start(PUBLIC, move |visit| match visit.number {
            0 => ok(&format!("{validator}\ncache-control: max-age=0"), "first"),
            1 if visit.head.contains(condition) => head(304, &format!("{validator}\n{FRESH}")),
            _ => ok("", "second"),
        });
        let fetcher = setup.fetcher(Trust::Disk);
        let url = server.url("/a");
        for _ in 0..3 {
            assert_eq!(outcome(&fetcher, &url).await, "first");
        }
        assert_eq!(
            (server.requests().len(), fetcher.downloaded_bytes()),
            (2, 5)
        );
        assert_eq!(*fetcher.get_latest(&url).await.unwrap().0.bytes, b"second");
    }
}

#[tokio::test]
async fn a_stale_copy_serves_offline_and_in_an_outage_but_not_after_a_404() {
    let mut setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.number {
        0 => ok("cache-control: no-cache", "model"),
        1..=5 => String::new(),
        _ => head(404, ""),
    });
    let online = setup.fetcher(Trust::Public);
    let url = server.url("/a");
    assert_eq!(outcome(&online, &url).await, "model");

    setup.options.offline = true;
    let offline = setup.fetcher(Trust::Public);
    assert_eq!(outcome(&offline, &url).await, "model");
    let uncached = outcome(&offline, server.url("/b")).await;
    assert_eq!(
        uncached,
        "it is not in the cache; run once without --offline"
    );
    assert_eq!(server.requests().len(), 1);

    assert_eq!(outcome(&online, &url).await, "model");
    assert_eq!(
        outcome(&online, &url).await,
        "the server answered 404 (not found)"
    );
    assert_eq!(server.requests().len(), 7);
}

#[tokio::test]
async fn passing_failures_are_retried_and_others_are_not() {
    let setup = Setup::new();
    let fetcher = setup.fetcher(Trust::Public);
    let flaky = Server::start(PUBLIC, |visit| match visit.number {
        0 => head(408, ""),
        1 => head(429, ""),
        2 => head(502, ""),
        3 => head(200, "content-length: 5") + "mo",
        _ => ok("", "model"),
    });
    assert_eq!(outcome(&fetcher, flaky.url("/")).await, "model");

    for (response, requests, error) in [
        (head(403, ""), 1, "the server answered 403 (forbidden)"),
        (
            head(503, ""),
            5,
            "the server answered 503 (service unavailable)",
        ),
        (head(304, ""), 1, "the server sent no content"),
        (head(302, ""), 1, "it redirects without saying where to"),
        (redirect(302, "/"), 11, "it redirects more than 10 times"),
        (
            redirect(302, "file:///a"),
            1,
            "it redirects to something that is not a web address",
        ),
    ] {
        let server = Server::start(PUBLIC, move |_| response.clone());
        assert_eq!(outcome(&fetcher, server.url("/")).await, error);
        assert_eq!(server.requests().len(), requests, "{error}");
    }
}

#[tokio::test]
async fn retry_after_is_honoured_up_to_a_cap() {
    let mut setup = Setup::new();
    setup.rules.longest_retry_after = Duration::from_millis(200);
    let server = Server::start(PUBLIC, |visit| match visit.number {
        0 => head(429, "retry-after: 86400"),
        _ => ok("", "model"),
    });
    let fetcher = setup.fetcher(Trust::Public);
    let start = Instant::now();
    assert_eq!(outcome(&fetcher, server.url("/")).await, "model");
    assert!(start.elapsed() >= setup.rules.longest_retry_after);
}

#[tokio::test]
async fn waiting_to_retry_holds_no_slot() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.path {
        "/ready" => ok("", "model"),
        _ => head(503, "retry-after: 20"),
    });
    let fetcher = setup.fetcher(Trust::Public);
    let busy =
        (0..REQUESTS_PER_HOST).map(|file| outcome(&fetcher, server.url(&format!("/{file}"))));
    let ready = async {
        while server.requests().len() < REQUESTS_PER_HOST {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        outcome(&fetcher, server.url("/ready")).await
    };
    tokio::select! {
        _ = join_all(busy) => panic!("the retries ended first"),
        text = ready => assert_eq!(text, "model"),
    }
    assert_eq!(server.requests().len(), REQUESTS_PER_HOST + 1);
}

#[tokio::test]
async fn a_silent_host_fails_its_whole_queue() {
    let mut setup = Setup::new();
    setup.rules.stall_timeout = Duration::from_millis(200);
    setup.rules.down_after = Duration::from_millis(100);
    let server = Server::start(PUBLIC, |mut visit| {
        let _ = visit.stream.read(&mut [0]);
        String::new()
    });
    let fetcher = setup.fetcher(Trust::Public);
    let callers = (0..100).map(|file| outcome(&fetcher, server.url(&format!("/{file}"))));
    let error = "cannot reach 127.0.0.2: it does not answer; check the address and the network";
    assert_eq!(join_all(callers).await, [error; 100]);
    assert!(server.requests().len() <= REQUESTS_PER_HOST);
}

#[tokio::test]
async fn a_refused_connection_is_named() {
    let setup = Setup::new();
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind((PUBLIC, 0).into()).unwrap();
    let url = format!("http://{}/", not_listening.local_addr().unwrap());
    assert_eq!(
        outcome(&setup.fetcher(Trust::Public), url).await,
        "cannot reach 127.0.0.2: connection refused; check the address and the network"
    );
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_by_header_and_by_count() {
    let mut setup = Setup::new();
    setup.rules.max_bytes = 1_000_000;
    let server = Server::start(PUBLIC, |visit| match visit.path {
        "/declared" => head(200, "content-length: 1000001"),
        "/undeclared" => head(200, "") + &"x".repeat(1_000_001),
        _ => ok("", &"x".repeat(1_000_000)),
    });
    let fetcher = setup.fetcher(Trust::Public);
    for path in ["/declared", "/undeclared"] {
        let error = outcome(&fetcher, server.url(path)).await;
        assert_eq!(error, "it is larger than the limit of 1 MB");
    }
    assert_eq!(
        outcome(&fetcher, server.url("/fits")).await.len(),
        1_000_000
    );
}

#[tokio::test]
async fn a_dripping_body_is_given_up() {
    let mut setup = Setup::new();
    setup.rules.stall_timeout = Duration::from_millis(500);
    let server = Server::start(PUBLIC, |mut visit| {
        let _ = visit.stream.write_all(head(200, "").as_bytes());
        while visit.stream.write_all(b"x").is_ok() {
            thread::sleep(Duration::from_millis(10));
        }
        String::new()
    });
    let error = outcome(&setup.fetcher(Trust::Public), server.url("/")).await;
    assert_eq!(error, "the download stalled; try again later");
}

#[tokio::test]
async fn a_304_adds_its_headers_and_keeps_the_rest() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.number {
        0 => ok("etag: \"1\"\nage: 9999", "first"),
        1 => head(304, ""),
        2 if visit.head.contains("if-none-match") => head(304, FRESH),
        _ => ok("", "second"),
    });
    for _ in 0..4 {
        assert_eq!(
            outcome(&setup.fetcher(Trust::Public), server.url("/a")).await,
            "first"
        );
    }
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_redirect_that_may_not_be_stored_is_asked_for_again() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.path {
        "/a" => head(
            301,
            &format!(
                "location: /{}\ncache-control: private, No-Store",
                visit.number
            ),
        ),
        path => ok(FRESH, path),
    });
    for content in ["/0", "/2"] {
        assert_eq!(
            outcome(&setup.fetcher(Trust::Public), server.url("/a")).await,
            content
        );
    }
}

#[tokio::test]
async fn a_body_is_asked_for_gzipped_and_unpacked() {
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |mut visit| {
        assert!(visit.head.contains("accept-encoding: gzip"));
        visit
            .stream
            .write_all(head(200, "content-encoding: gzip").as_bytes())
            .unwrap();
        let mut packed = flate2::write::GzEncoder::new(visit.stream, Default::default());
        packed.write_all(b"script").unwrap();
        String::new()
    });
    assert_eq!(
        outcome(&setup.fetcher(Trust::Public), server.url("/a")).await,
        "script"
    );
}

#[tokio::test]
async fn a_host_that_turns_most_requests_away_loses_none() {
    for status in [429, 503] {
        let setup = Setup::new();
        let server = Server::start(PUBLIC, move |visit| match visit.number % 4 {
            0 => ok("", "model"),
            _ => head(status, ""),
        });
        let fetcher = setup.fetcher(Trust::Public);
        let callers = (0..60).map(|file| outcome(&fetcher, server.url(&format!("/{file}"))));
        assert_eq!(join_all(callers).await, ["model"; 60]);
    }
}

#[tokio::test]
async fn a_host_that_turns_every_request_away_fails_its_whole_queue() {
    let mut setup = Setup::new();
    setup.rules.down_after = Duration::ZERO;
    let server = Server::start(PUBLIC, |_| head(503, ""));
    let fetcher = setup.fetcher(Trust::Public);
    let callers = (0..100).map(|file| outcome(&fetcher, server.url(&format!("/{file}"))));
    assert_eq!(
        join_all(callers).await,
        ["the server answered 503 (service unavailable)"; 100]
    );
    assert!(server.requests().len() < 100);
}

#[tokio::test]
async fn a_web_page_replaces_no_copy_and_is_never_fresh() {
    const PAGE: &str = "<!DOCTYPE html><p>Sign in";
    let setup = Setup::new();
    let server = Server::start(PUBLIC, |visit| match visit.number {
        1 => ok("cache-control: no-cache", "script"),
        _ => ok(FRESH, PAGE),
    });
    for expected in [PAGE, "script", "script", "script"] {
        assert_eq!(
            outcome(&setup.fetcher(Trust::Public), server.url("/a")).await,
            expected
        );
    }
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn https_to_a_plain_server_is_explained() {
    let listener = std::net::TcpListener::bind((PUBLIC, 0)).unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(head(400, "").as_bytes()).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    assert_eq!(
        outcome(&Setup::new().fetcher(Trust::Public), url).await,
        "cannot connect safely to 127.0.0.2: it does not speak https on that port; try http: in its address"
    );
}
