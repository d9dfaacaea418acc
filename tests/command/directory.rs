//! Place names, ICE, accounts, redirects and portals, against stand-ins written from Overte's wire formats.

use std::{
    net::UdpSocket,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use rsa::{Pkcs1v15Sign, PublicKey, pkcs1::DecodeRsaPublicKey};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const DOMAIN_ID: [u8; 16] = [0xd0; 16];

fn directory(mut answer: impl FnMut(Request) -> Json + Send + 'static) -> (WebServer, String) {
    let server = WebServer::answering(move |request| {
        ("200 OK".into(), answer(request).to_string().into_bytes())
    });
    let option = format!("--directory={}/server", server.url);
    (server, option)
}

fn success(data: Json) -> Json {
    json!({"status": "success", "data": data})
}

fn port_of(address: &str) -> u16 {
    address.rsplit(':').next().unwrap().parse().unwrap()
}

/// A UDP server. `answer` gets each datagram and the port that it came from.
fn udp(mut answer: impl FnMut(&[u8], u16) -> Option<Vec<u8>> + Send + 'static) -> u16 {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    let mut buffer = [0; 2048];
    std::thread::spawn(move || {
        while let Ok((length, from)) = socket.recv_from(&mut buffer) {
            answer(&buffer[..length], from.port()).map(|reply| socket.send_to(&reply, from));
        }
    });
    port
}

fn packet(kind: u8, body: &[&[u8]]) -> Vec<u8> {
    let tables: Json = serde_json::from_str(include_str!("../../assets/protocols.json")).unwrap();
    let generation = tables["generations"]
        .as_array()
        .unwrap()
        .iter()
        .find(|generation| generation["id"] == "v154");
    let version = generation.unwrap()["packet_versions"][usize::from(kind)]
        .as_u64()
        .unwrap() as u8;
    [&[0, 0, 0, 0, kind, version][..], &body.concat()].concat()
}

fn denial(code: u8, extra: &str) -> Vec<u8> {
    packet(
        16,
        &[
            &[code, 2, 0],
            b"No",
            &(extra.len() as u16).to_le_bytes(),
            extra.as_bytes(),
        ],
    )
}

#[test]
fn a_place_a_domain_id_and_a_user_are_found_and_failures_are_told() {
    let home = Home::new();
    let (_domain, address) = home.serve(
        &home.world(json!([card(json!({"position": [50, 1.6, -1]}))])),
        &[],
    );
    let domain =
        json!({"network_address": "127.0.0.1", "network_port": port_of(&address).to_string()});
    let (_server, option) =
        directory(
            move |request| match request.path.strip_prefix("/server/api/v1/").unwrap() {
                "places/My%20Place" => {
                    success(json!({"place": {"path": "/50,0,0/0,0,0,1", "domain": domain}}))
                }
                "places/st.%20anne" => success(json!({"place": {"domain": domain}})),
                "places/orphan" => success(json!({"place": {"name": "orphan"}})),
                "places/asleep" => success(json!({"place": {"domain": {"active": false}}})),
                "places/odd" => json!([1]),
                "domains/00000000-0000-0000-0000-000000000007" => {
                    success(json!({"domain": domain}))
                }
                "users/ann/location" => {
                    success(json!({"location": {"online": true, "root": {"domain": domain}}}))
                }
                _ => json!({"status": "failure", "error": "No such place\u{1b}[2J"}),
            },
        );
    assert_color(
        home.snapshot("hifi://My Place", &[&option]).at(0.0, 0.0),
        RED,
    );
    assert_eq!(
        home.snapshot("My Place/0,0,0", &[&option]).extent(RED)[1],
        0
    );
    // No resolver is asked for a name with a space.
    for name in [&id(7), "@ann", "St. Anne"] {
        assert_eq!(home.inspect(name, &[&option]).len(), 1);
    }
    for (name, words) in [
        ("nowhere", "No such place"),
        ("orphan", "no domain"),
        ("asleep", "not running"),
        ("odd", "does not answer as"),
    ] {
        let outcome = home.run(&["inspect", name, &option]);
        outcome.failed(1, words);
        assert!(!outcome.stderr.contains('\u{1b}'));
    }
    home.run(&["inspect", "nowhere"])
        .failed(1, "cannot reach the directory");
    home.run(&["inspect", "My Place", &option, "--offline"])
        .failed(1, "--offline");
}

#[test]
fn places_are_listed_busiest_first_from_the_directory_in_the_settings() {
    let (server, _) = directory(|_| {
        success(
            json!({"places": [{"name": "Quiet", "description": "Two\nlines"}, {"name": "Busy", "current_attendance": 4}, {}]}),
        )
    });
    let home = Home::new();
    home.write(
        ".config/planetfall/settings.json",
        json!({"version": 1, "directory": server.url}).to_string(),
    );
    let listed =
        Outcome::of(home.command(&["places"]).env_remove("HIFI_METAVERSE_URL")).succeeded();
    assert_eq!(listed.stdout, "4\tBusy\t\n0\tQuiet\tTwo lines\n");
    assert_eq!(
        server.take_requests(),
        ["/api/v1/places?status=online&page=1"]
    );
    for (settings, words) in [
        ("{\n\"no_sky\": 3}", "line 2"),
        (r#"{"version": 2}"#, "later Planetfall"),
        (r#"{"cache_size": "big"}"#, "cache_size"),
    ] {
        home.write(".config/planetfall/settings.json", settings);
        home.run(&["places"]).failed(1, words);
    }
}

#[test]
fn a_domain_without_an_address_is_met_through_stun_and_ice() {
    let home = Home::new();
    let (_domain, onward) = home.serve(&home.world(json!([card(json!({}))])), &[]);
    let introduced = Arc::new(Mutex::new(Vec::new()));
    let known = introduced.clone();
    // It answers only the client that it was told about, and then sends it on.
    let gate =
        udp(
            move |datagram, _| match (datagram[4], datagram[6..22] == known.lock().unwrap()[..]) {
                (39, true) => Some(packet(40, &[&DOMAIN_ID, &datagram[22..]])),
                (31, true) => Some(denial(4, &format!("hifi://{onward}"))),
                _ => None,
            },
        );
    let stun = udp(|request, port| {
        let mapped = [
            &[0, 0x20, 0, 8, 0, 1],
            &(port ^ 0x2112).to_be_bytes()[..],
            &(0x7f00_0002_u32 ^ 0x2112_a442).to_be_bytes(),
        ]
        .concat();
        Some(
            [
                &[1, 1, 0, 20],
                &request[4..20],
                &[0x80, 0x22, 0, 1, b'x', 0, 0, 0],
                &mapped,
            ]
            .concat(),
        )
    });
    let ice = udp(move |query, port| {
        let public = [&[0, 127, 0, 0, 2], &port.to_be_bytes()[..]].concat();
        (query[4] == 23 && query[22..29] == public && query[36..] == DOMAIN_ID).then(|| {
            *introduced.lock().unwrap() = query[6..22].to_vec();
            packet(
                22,
                &[
                    &DOMAIN_ID,
                    &[0, 127, 0, 0, 1],
                    &gate.to_be_bytes(),
                    &[0xff, 0, 0],
                ],
            )
        })
    });
    home.write(
        ".config/planetfall/settings.json",
        json!({"stun_server": format!("127.0.0.1:{stun}")}).to_string(),
    );
    let (_server, option) = directory(move |request| {
        let id = uuid::Uuid::from_bytes(if request.path.ends_with("hidden") {
            DOMAIN_ID
        } else {
            [1; 16]
        });
        success(
            json!({"place": {"domain": {"id": id, "ice_server_address": format!("127.0.0.1:{ice}")}}}),
        )
    });
    assert_eq!(home.inspect("hidden", &[&option]).len(), 1);
    home.run(&["inspect", "gone", &option, "--timeout", "1"])
        .failed(1, "probably not running");
}

#[test]
fn a_full_domain_cannot_send_its_visitors_to_a_local_file_or_round_in_circles() {
    let home = Home::new();
    let file = format!("file://{}", home.world(json!([card(json!({}))])));
    let to_file = udp(move |_, _| Some(denial(4, &file)));
    home.run(&["inspect", &format!("127.0.0.1:{to_file}")])
        .failed(1, "cannot open the world");
    let to_itself = udp(|_, _| Some(denial(4, "/again")));
    home.run(&["inspect", &format!("127.0.0.1:{to_itself}")])
        .failed(1, "the domain is full");
}

#[test]
fn a_login_keeps_no_password_signs_the_token_and_survives_another_client_and_an_expiry() {
    let home = Home::new();
    let uploaded = Arc::new(Mutex::new(Vec::new()));
    let valid_token = Arc::new(Mutex::new("first"));
    let key = uploaded.clone();
    let token = valid_token.clone();
    let (_server, option) = directory(move |Request { path, head, body }| {
        let token = *token.lock().unwrap();
        let is_known = head.contains(&format!("authorization: Bearer {token}"));
        match (path.as_str(), &*String::from_utf8_lossy(&body)) {
            (
                "/server/oauth/token",
                "grant_type=password&username=ann%40example.org&password=p%26+word&scope=owner"
                | "grant_type=refresh_token&refresh_token=again&scope=owner",
            ) => json!({"access_token": token, "refresh_token": "again", "expires_in": 0.5}),
            ("/server/api/v1/user/profile", _) if is_known => {
                success(json!({"user": {"username": "Ann"}}))
            }
            ("/server/api/v1/user/public_key", form)
                if is_known && form.contains("name=\"public_key\"; filename=\"public_key\"") =>
            {
                let start = body
                    .windows(4)
                    .position(|bytes| bytes == b"\r\n\r\n")
                    .unwrap()
                    + 4;
                *key.lock().unwrap() = body[start..start + 270].to_vec();
                success(json!({}))
            }
            _ => json!({"error": "Invalid password"}),
        }
    });
    let (_domain, onward) = home.serve(&home.world(json!([card(json!({}))])), &[]);
    let key = uploaded.clone();
    let gate = udp(move |request, _| {
        let name = b"\0\0\0\x06\0A\0n\0n";
        let Some(at) = request.windows(name.len()).position(|bytes| bytes == name) else {
            return Some(denial(3, ""));
        };
        let signature = &request[at + name.len() + 4..];
        let digest = Sha256::new()
            .chain_update("ann")
            .chain_update([7; 16])
            .finalize();
        let key = PublicKey::from_pkcs1_der(&key.lock().unwrap());
        Some(
            match key.is_ok_and(|key| {
                key.verify(Pkcs1v15Sign::new::<Sha256>(), &digest, signature)
                    .is_ok()
            }) {
                _ if signature.is_empty() => packet(46, &[&[7; 16]]),
                true => denial(4, &onward),
                false => denial(2, ""),
            },
        )
    });
    let gate = format!("127.0.0.1:{gate}");
    let log_in = |typed: &str| {
        let input = std::fs::File::open(home.write("typed", typed)).unwrap();
        Outcome::of(home.command(&["login", &option]).stdin(input))
    };
    home.run(&["inspect", &gate, &option])
        .failed(1, "planetfall login");
    log_in("ann@example.org\nwrong\n").failed(1, "Invalid password");
    assert_eq!(
        log_in("ann@example.org\np& word\n").succeeded().stdout,
        "Logged in as Ann\n"
    );
    let stored = home.path(".local/state/planetfall/account.json");
    assert_eq!(
        stored.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        !std::fs::read_to_string(&stored)
            .unwrap()
            .contains("p& word")
    );
    assert_eq!(home.inspect(&gate, &[&option]).len(), 1);
    // The account is not offered under another directory.
    home.run(&["inspect", &gate]).failed(1, "planetfall login");

    uploaded.lock().unwrap().clear();
    *valid_token.lock().unwrap() = "second";
    assert_eq!(home.inspect(&gate, &[&option]).len(), 1);
    assert_eq!(
        home.json(".local/state/planetfall/account.json")["access_token"],
        "second"
    );

    home.run(&["logout"]).succeeded();
    assert!(!stored.exists());
    home.run(&[
        "login",
        "ann",
        "--directory",
        "http://directory.invalid",
        "--offline",
    ])
    .failed(1, "in the clear");
}

#[test]
fn walking_into_a_portal_travels_by_place_name_and_a_dead_one_comes_back() {
    if !has_program("dbus-daemon") {
        return;
    }
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, true);
        let room = |color: [u8; 3], link: &str| {
            json!([
                card(json!({"position": [0, 1.6, -5], "color": color})),
                {"type": "Box", "visible": false, "position": [0, 1.5, 2], "dimensions": [2, 3, 0.01], "href": link},
                {"type": "Box", "visible": false, "position": [0, 1.5, 6], "dimensions": [2, 3, 0.01], "href": "f\u{202e}tp://x"},
            ])
        };
        let elsewhere = Home::new();
        let (_second, address) = elsewhere.serve(&elsewhere.world(room(GREEN, "hifi://gone")), &[]);
        let (_server, option) = directory_of("garden", &address);
        let world = session.home.world(room(RED, "hifi://garden"));
        let _client = Running(session.client(&[&world, &option]).spawn().unwrap());
        session.wait_to_read("Welcome to world.json");
        session.ask("head 0 0 2 0");
        assert_eq!(session.wait_to_read("Welcome to garden")["models"], 1);
        session.wait_to_see(GREEN);
        session.ask("head 0 0 4 0");
        let error = "The portal to gone failed: cannot find \"gone\": the directory said: \"No such place\"";
        session.wait_to_read(error);
        session.wait_to_see(GREEN);
        session.ask("head 0 0 8 0");
        session.wait_to_read("The portal leads nowhere: \"f\u{fffd}tp");
    }
}
