//! Going somewhere from the panel or through a portal: addresses, spots, bookmarks and people.

use serde_json::{Value as Json, json};

use crate::support::*;

/// A card of this colour ahead of the origin, and a blue one to the left of `/lobby`, which faces it.
fn place(home: &Home, color: [u8; 3], more: &[Json]) -> String {
    let cards = [
        card(json!({"position": [0, 1.6, -8], "color": color})),
        card(json!({"position": [42, 1.6, 0], "rotation": [0, 0.707, 0, 0.707], "color": BLUE})),
    ];
    let world = json!({"Paths": {"/lobby": "/50,0,0/0,0.707,0,0.707"}, "Entities": ([&cards, more].concat())});
    home.write("world.json", world.to_string())
}

fn portal(link: &str) -> Json {
    json!({"type": "Box", "visible": false, "position": [0, 1.5, 2], "dimensions": [2, 3, 0.01], "href": link})
}

#[test]
fn a_spot_is_reached_by_its_name_or_numbers_without_rejoining_and_a_bookmark_and_a_home_keep_it() {
    for is_served in [false, true] {
        let mut session = Session::start("0.52", false);
        let file = place(&session.home, RED, &[]);
        let served = is_served.then(|| session.home.serve(&file, &[]));
        let address = served.as_ref().map_or(&file, |(_, address)| address);
        let mut client = session.visit(&[address, "--panel", "--offline"]);
        client.wait_for_log("the whole world is on show");
        session.ask("type /lobby");
        session.wait_to_see(BLUE);
        session.wait_to_read("At /50,0,0");
        session.press(&["Bookmark", "Saved", "Set home here", "Back"]);
        session.wait_to_see(RED);
        session.press(&["Home"]);
        session.wait_to_see(BLUE);
        session.press(&["Places"]);
        session.ask("type /0,0,1");
        session.wait_to_see(RED);
        session.ask("type /cellar");
        if is_served {
            session.wait_to_read("Looking for /cellar");
        }
        session.wait_to_read("This place has no spot called \"/cellar\"");
        assert_eq!(client.log().matches("the arrival point is").count(), 1);
        client.leave();

        let saved = session.home.json(".local/state/planetfall/places.json");
        let _client = session.visit(&[
            saved["bookmarks"][0].as_str().unwrap(),
            "--panel",
            "--offline",
        ]);
        session.wait_to_see(BLUE);
        session.wait_to_read("Drop bookmark");
    }
}

#[test]
fn the_old_world_and_the_typed_text_stay_while_an_address_fails_and_the_advice_names_no_flag() {
    let mut session = Session::start("0.52", false);
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let client = session.visit(&[&place(&session.home, RED, &[]), "--panel", "--timeout", "2"]);
    client.wait_for_log("the whole world is on show");
    session.wait_to_see(RED);
    session.ask(&format!("type {address}"));
    let labels = eventually("the failure is told", || {
        let status = session.ask("");
        assert_ne!(status["fewest_triangles"], 0);
        Some(status["labels"].to_string()).filter(|labels| labels.contains("no answer"))
    });
    assert!(
        labels.contains(&format!("\"{address}\"")) && !labels.contains("--"),
        "{labels}"
    );
    client.wait_for_log("--timeout");
}

#[test]
fn a_portal_to_another_name_of_the_same_domain_does_not_rejoin() {
    let mut session = Session::start("0.52", false);
    let (_domain, address) = session.home.serve(
        &place(&session.home, RED, &[portal("hifi://garden/lobby")]),
        &[],
    );
    let (_directory, option) = directory_of("garden", &address);
    let client = session.visit(&[&address, &option]);
    session.wait_to_read("Welcome");
    session.ask("head 0 0 2 0");
    session.wait_to_see(BLUE);
    assert_eq!(client.log().matches("admitted as").count(), 1);
}

#[test]
fn a_place_behind_a_portal_sends_the_visitor_on_with_no_question_and_back_skips_it() {
    let mut session = Session::start("0.52", false);
    let [middle, last] = [Home::new(), Home::new()];
    let script = format!(
        "(function () {{ Window.location = 'file://{}'; }})",
        place(&last, GREEN, &[])
    );
    let middle = place(
        &middle,
        WHITE,
        &[json!({"type": "Box", "visible": false, "script": script})],
    );
    let _client = session.visit(&[&place(
        &session.home,
        RED,
        &[portal(&format!("file://{middle}"))],
    )]);
    session.wait_to_read("Welcome");
    session.ask("head 0 0 2 0");
    session.wait_to_see(GREEN);
    session.wait_for_the_panel_to_follow();
    session.press(&["Planetfall", "Back"]);
    session.wait_to_see(RED);
    session.wait_to_read("At /0,0,0");
}

#[test]
fn go_to_stands_the_visitor_before_a_person() {
    let [mut ada, mut bo] = [(); 2].map(|()| Session::start("0.52", false));
    let (_domain, address) = ada.home.serve(&place(&ada.home, RED, &[]), &[]);
    let _bo = bo.visit(&[&format!("{address}/lobby"), "--name", "Bo", "--chat"]);
    bo.wait_to_see(BLUE);
    let _ada = ada.visit(&[&address]);
    ada.press(&["Planetfall", "People"]);
    ada.wait_to_see(RED);
    ada.press(&["Go to"]);
    ada.wait_to_read("At /49,0,0");
}

#[test]
fn places_have_their_pictures_and_the_wheel_scrolls_them_the_same_way_in_both_releases() {
    for release in ["0.51", "0.52"] {
        let mut session = Session::start(release, false);
        session.home.picture(
            "green.png",
            image::RgbImage::from_pixel(64, 9, GREEN.into()),
        );
        let pictures = WebServer::of(session.home.path(""));
        let listed = Vec::from_iter((10..40).map(|number| {
            json!({"name": format!("place{number}"), "description": "Tea and cake", "thumbnail": format!("{}/green.png?{number}", pictures.url), "domain": {}})
        }));
        let listed = json!({"status": "success", "data": {"places": listed}})
            .to_string()
            .replace("png?1", "png#1");
        let directory = WebServer::answering(move |_| ("200 OK".into(), listed.clone().into()));
        let _client = session.visit(&[
            &place(&session.home, RED, &[]),
            "--panel",
            "--directory",
            &directory.url,
        ]);
        session.wait_to_read("Tea and cake");
        session.wait_for_view("a picture is seen", |view| {
            view.pixels().any(|pixel| pixel.0 == GREEN)
        });
        for line in [
            "mouse find place10",
            "wait 9",
            "mouse stick 0 -1",
            "mouse stick 0 0",
        ] {
            session.ask(line);
        }
        let labels = session.wait_to_read("place15")["labels"].to_string();
        assert!(!labels.contains("place10"), "{release}: {labels}");
        assert!(
            !pictures
                .take_requests()
                .iter()
                .any(|path| path.contains('?'))
        );
    }
}

#[test]
fn a_held_key_repeats_and_a_paste_with_no_clipboard_says_so() {
    let mut session = Session::start("0.52", false);
    let _client = session.visit(&[&place(&session.home, RED, &[]), "--panel", "--offline"]);
    session.wait_to_read("Type an address");
    session.ask("key 45 1");
    session.wait_to_read("xxxxx");
    for line in ["key 45 0", "key 102 1", "key 102 0", "key 30 1", "key 30 0"] {
        session.ask(line);
    }
    session.wait_to_read("axxxx");
    session.ask("key 42 1");
    session.ask("key 110 1");
    session.wait_to_read("No clipboard can be reached");
}
