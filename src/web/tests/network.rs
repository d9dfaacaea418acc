//! What a page may reach, and what the browser keeps from it.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
};

use super::*;
use crate::web::proxy::PageProxy;

const PRIVATE_ADDRESS: &str = "it leads to this computer or a private network";

/// Gives a page with `tryAll(host)`, which asks that host for a path in every way that it has.
fn site(ip: std::net::Ipv4Addr) -> Server {
    Server::start(ip, |visit| {
        match visit.path.split_once('?') {
        Some(("/redirect", to)) => redirect(302, to),
        Some(("/service.js", to)) => ok(
            "content-type: text/javascript",
            &format!("oninstall = (event) => event.waitUntil(fetch('{to}').catch(() => 0))"),
        ),
        _ if visit.path == "/download" => ok("content-disposition: attachment; filename=a.bin", "a"),
        _ if visit.path == "/missing" => head(404, "content-length: 0"),
        _ => html(
            "<body><script>
            const loaded = (thing) => new Promise((done) => thing.onload = thing.onerror = thing.onmessage = done);
            const add = (tag, src) => loaded(document.body.appendChild(Object.assign(document.createElement(tag), { src })));
            const tryAll = (host) => Promise.allSettled([
                fetch(`http://${host}/fetch`, { method: 'POST', body: 'a' }),
                fetch(`/redirect?http://${host}/redirected`),
                add('img', `http://${host}/image`),
                add('iframe', `http://${host}/frame`),
                loaded(new WebSocket(`ws://${host}/socket`)),
                loaded(new Worker(URL.createObjectURL(new Blob([`fetch('http://${host}/worker').finally(() => postMessage(0))`])))),
                navigator.serviceWorker.register(`/service.js?http://${host}/service`, { scope: `/${host}/` })
                    .then(({ installing }) => new Promise((done) => installing ? installing.onstatechange = done : done())),
            ]).then(() => 'tried');
            </script>",
        ),
    }
    })
}

const EVERY_WAY: [&str; 7] = [
    "/fetch",
    "/frame",
    "/image",
    "/redirected",
    "/service",
    "/socket",
    "/worker",
];

fn paths_asked(server: &Server) -> Vec<String> {
    let mut paths = server.requests();
    paths.sort();
    paths.dedup();
    paths
}

/// Sockets that nothing should reach.
struct Unreached(TcpListener, UdpSocket);

impl Unreached {
    fn new() -> Self {
        let stream = TcpListener::bind((PRIVATE, 0)).unwrap();
        let datagram = UdpSocket::bind((PRIVATE, 0)).unwrap();
        stream.set_nonblocking(true).unwrap();
        datagram.set_nonblocking(true).unwrap();
        Self(stream, datagram)
    }

    fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    /// JavaScript that tries WebRTC and WebTransport.
    fn call(&self) -> String {
        let (stream, datagram) = (self.address(), self.1.local_addr().unwrap());
        format!(
            "(async () => {{
                const peer = new RTCPeerConnection({{ iceServers: [{{ username: 'a', credential: 'b',
                    urls: ['stun:{datagram}', 'turn:{datagram}', 'turn:{stream}?transport=tcp'] }}] }});
                peer.createDataChannel('');
                await peer.setLocalDescription();
                await new WebTransport('https://{datagram}/').ready.catch(() => 0);
                await new Promise((done) => setTimeout(done, 1500));
                return 'tried';
            }})()"
        )
    }

    #[track_caller]
    fn check(&self) {
        assert!(self.0.accept().is_err(), "a connection came");
        assert!(self.1.recv(&mut [0; 2048]).is_err(), "a datagram came");
    }
}

#[test]
fn a_public_world_reaches_what_is_public_in_every_way_and_what_is_private_in_none() {
    let Some(setup) = Setup::new(Trust::Public) else {
        return;
    };
    let (home, public, private) = (site(PUBLIC), site(PUBLIC), Unreached::new());
    let mut web = setup.start();
    web.open(1, request(home.url("/")));
    assert_eq!(
        web.run(1, &format!("tryAll('{}')", public.address)),
        "tried"
    );
    assert_eq!(paths_asked(&public), EVERY_WAY);

    for name in ["127.0.0.1", "localhost"] {
        let host = format!("{name}:{}", private.address().port());
        assert_eq!(web.run(1, &format!("tryAll('{host}')")), "tried");
        web.expect_warning(1, &format!("cannot reach {host}: {PRIVATE_ADDRESS}"));
    }
    assert_eq!(web.run(1, &private.call()), "tried");
    let secret = format!("http://{}/", private.address());
    web.refuses(&secret, PRIVATE_ADDRESS);
    web.refuses(home.url(&format!("/redirect?{secret}")), PRIVATE_ADDRESS);
    web.refuses(home.url("/missing"), "its server answered with an error");
    private.check();
}

#[test]
fn a_page_from_a_public_address_is_a_stranger_in_any_world_and_uses_the_users_proxy() {
    let Some(mut setup) = Setup::new(Trust::Disk) else {
        return;
    };
    let (home, private, unreached) = (site(PRIVATE), site(PRIVATE), Unreached::new());
    let proxy = Server::start(PRIVATE, |visit| html(&format!("<p id=head>{}", visit.head)));
    let address = format!("http://ada:secret@{}", proxy.address);
    setup.proxies = Matcher::builder()
        .http(address)
        .no("127.0.0.1")
        .build_lossy();
    let mut web = setup.start();
    web.open(1, request(home.url("/")));
    assert_eq!(
        web.run(1, &format!("tryAll('{}')", private.address)),
        "tried"
    );
    assert_eq!(paths_asked(&private), EVERY_WAY);
    assert_eq!(proxy.requests(), [""; 0]);

    let public = format!("http://{PUBLIC}:{}/far", home.address.port());
    web.begin(1, &format!("location = '{public}'"));
    web.expect(1, PageEvent::Navigated(public.parse().unwrap()));
    web.expect(1, PageEvent::WebEvent("ready".into()));
    assert_eq!(proxy.requests()[0], public);
    let passwords = web.run(1, "head.textContent.match(/proxy-authorization.*/g)");
    assert_eq!(
        passwords,
        json!(["proxy-authorization: basic ywrhonnly3jlda=="])
    );
    let ask = format!("fetch('http://{}/')", unreached.address());
    assert_eq!(web.run(1, &ask), "TypeError");
    web.expect_warning(1, PRIVATE_ADDRESS);
    unreached.check();
}

#[test]
fn offline_nothing_is_reached_and_the_browser_asks_for_nothing_of_its_own() {
    let Some(mut setup) = Setup::new(Trust::Disk) else {
        return;
    };
    let form = "<form><input name=email><input name=address><input type=password></form>";
    setup.write("site/index.html", form);
    setup.options.offline = true;
    setup.options.maps = vec![(
        "https://site.test/".into(),
        setup.folder.path().join("site"),
    )];
    let log = setup.folder.path().join("log.json");
    setup.prelude += &format!("\nset -- \"$@\" --log-net-log='{}'", log.display());
    let unreached = Unreached::new();
    let mut web = setup.start();
    web.open(1, request("https://site.test/"));
    web.run(1, "document.querySelector('input').focus()");
    web.input(1, PageInput::Text("ada@site.test".into()));
    web.run(1, "new Promise((done) => setTimeout(done, 4000))");
    let is_warning = |(_, event): &&(Uuid, PageEvent)| matches!(event, PageEvent::Warning(_));
    assert_eq!(web.events.iter().find(is_warning), None);

    let socket = format!("new WebSocket('ws://{}/').url", unreached.address());
    web.run(1, &socket);
    web.expect_warning(1, "run without --offline");
    assert_eq!(web.run(1, &unreached.call()), "tried");
    web.refuses(
        format!("http://{}/", unreached.address()),
        "run without --offline",
    );
    unreached.check();

    // By the browser's own record, all its connections were to loopback, and it looked up no name.
    let log = fs::read_to_string(log).unwrap();
    let mut lines = log.lines().map(|line| line.trim_end_matches(','));
    let header: Value = serde_json::from_str(&format!("{}}}", lines.next().unwrap())).unwrap();
    let events = Vec::from_iter(lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    let all_of = |name: &str| {
        let kind = &header["constants"]["logEventTypes"][name];
        assert!(kind.is_number(), "{name}");
        Vec::from_iter(events.iter().filter(|event| event["type"] == *kind))
    };
    let attempts = all_of("TCP_CONNECT_ATTEMPT").into_iter();
    let peers = Vec::from_iter(attempts.filter_map(|event| event["params"]["address"].as_str()));
    assert!(!peers.is_empty());
    assert!(
        peers.iter().all(|peer| peer.starts_with("127.0.0.1:")),
        "{peers:?}"
    );
    for name in [
        "UDP_BYTES_SENT",
        "HOST_RESOLVER_SYSTEM_TASK",
        "HOST_RESOLVER_DNS_TASK",
    ] {
        assert_eq!(all_of(name), [&Value::Null; 0]);
    }
}

#[test]
fn a_page_gets_no_device_window_dialog_download_or_other_program() {
    let Some(mut setup) = Setup::new(Trust::Public) else {
        return;
    };
    let opened = setup.folder.path().join("opened");
    for opener in ["bin/xdg-open", "bin/xdg-email"] {
        setup.write_program(opener, &format!("touch '{}'", opened.display()));
    }
    // These stand for the desktop's own, which come after the first folder of the browser's PATH.
    let desktop = setup.folder.path().join("bin");
    setup.prelude += &format!("\nPATH=${{PATH%%:*}}:'{}':$PATH", desktop.display());
    let (home, other) = (site(PUBLIC), site(PUBLIC));
    let mut web = setup.start();
    web.open(1, request(home.url("/")));
    web.expect_picture(1, |_| true);
    for kind in ["audio", "video"] {
        let ask = format!("navigator.mediaDevices.getUserMedia({{ {kind}: true }})");
        assert_eq!(web.run(1, &ask), "NotAllowedError");
    }
    let dialogs = web.run(
        1,
        "[alert('hello'), confirm(), prompt(), print(), open('/')]",
    );
    assert_eq!(dialogs, json!([null, false, null, null, null]));
    web.expect_warning(1, "its dialog was dismissed: hello");
    web.expect_warning(1, "it may not open another window, for /");

    // The first shares the page's process.
    let [named, apart] = ["", "rel=noopener"]
        .map(|more| format!("a href={} target=elsewhere {more}", other.url("/")));
    for (element, warning) in [
        (named.as_str(), "it may not open another window"),
        ("a href=/download", "it may not download files"),
        ("input type=file", "it may not ask for files"),
        ("a href=mailto:ada@site.test", "it may not open mailto:"),
    ] {
        let fill = format!("document.body.innerHTML = '<{element} style=position:fixed;inset:0>'");
        web.run(1, &fill);
        web.click(1, 0.1, 0.05);
        web.expect_warning(1, warning);
    }
    web.run(
        1,
        &format!("document.body.innerHTML = '<{apart} style=position:fixed;inset:0>'"),
    );
    web.click(1, 0.1, 0.05);
    web.run(
        1,
        "document.body.bgColor = 'black'; new Promise((done) => setTimeout(done, 1000))",
    );
    web.expect_picture(1, |picture| picture.get_pixel(99, 99)[0] < 8);
    web.run(1, "onclick = () => window.wasClicked = true");
    web.click(1, 0.1, 0.05);
    web.expect_value(1, "window.wasClicked", true);
    assert_eq!(other.requests(), [""; 0]);
    assert!(!opened.exists());
    let started = web.started();
    assert!(!started.home.join("Downloads/a.bin").exists());
    let is_unsafe = |argument: &&String| argument.contains("sandbox") || argument.contains("-port");
    assert_eq!(started.arguments.iter().find(is_unsafe), None);

    web.refuses(home.url("/download"), "it is a download");
    web.refuses("chrome://version", "chrome: pages cannot be shown");
}

#[test]
fn the_proxy_serves_nobody_without_its_password() {
    let Some(setup) = Setup::new(Trust::Disk) else {
        return;
    };
    let (web, unreached) = (setup.start(), Unreached::new());
    let start = PageProxy::start(web.browser.services.connector.clone(), Arc::default());
    let proxy = web.runtime.block_on(start).unwrap();
    let target = unreached.address();
    for request in [
        format!("CONNECT {target} HTTP/1.1\r\n\r\n"),
        format!("GET http://{target}/ HTTP/1.1\r\nProxy-Authorization: Basic YTpi\r\n\r\n"),
    ] {
        let mut stream = TcpStream::connect(proxy.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 407 "), "{answer}");
    }
    unreached.check();
}
