//! What a new user meets: the card of controls, the panel in view, the demo, and notices.

use serde_json::json;

use crate::support::*;

const PANEL_BACKING: [u8; 3] = [22, 24, 33];

fn red_wall(session: &Session) -> String {
    session.home.world(json!([card(
        json!({"position": [0, 1.6, -3], "dimensions": [99, 99, 0], "locked": true})
    )]))
}

/// The least and the most column and row of the panel, in Stardust 0.51's flat window.
fn panel_bounds(session: &mut Session) -> Option<[u32; 4]> {
    session.ask("window view.png");
    let view = image::open(session.home.path("view.png"))
        .unwrap()
        .into_rgb8();
    let pixels = view
        .enumerate_pixels()
        .filter(|(.., pixel)| pixel.0 == PANEL_BACKING);
    pixels.map(|(x, y, _)| [x, x, y, y]).reduce(|a, b| {
        [
            a[0].min(b[0]),
            a[1].max(b[1]),
            a[2].min(b[2]),
            a[3].max(b[3]),
        ]
    })
}

fn wait_for_the_open_panel_in_view(session: &mut Session) {
    eventually("all of the open panel is in view", || {
        panel_bounds(session).filter(|[left, right, top, bottom]| {
            *left > 0 && *right < 640 && *top > 0 && *bottom < 719 && bottom - top > 650
        })
    });
}

#[test]
fn each_devices_card_shows_once_and_help_has_it_again() {
    let mut session = Session::of_a_new_user("0.52", false);
    let world = red_wall(&session);
    let mut client = session.visit(&[&world]);
    session.ask("mouse aim 0 0 0 0 1 -1");
    session.wait_to_read("With a mouse");
    session.press(&["Got it"]);
    session.wait_for("labels", json!(CLOSED_PANEL));
    client.leave();

    let _client = session.visit(&[&world]);
    assert!(
        !session.wait_to_read("Welcome")["labels"]
            .to_string()
            .contains("With a")
    );
    session.press(&["Planetfall", "Help"]);
    session.wait_to_read("With a mouse");
    session.press(&["Close"]);
    session.ask("right aim 0 0 0 0 1 -1");
    session.ask("right select 1");
    session.wait_to_read("With controllers");
}

#[test]
fn the_panel_starts_in_view_comes_along_and_is_called_back_by_two_grabs() {
    for mut session in Session::both_of_052() {
        let _client = session.visit(&[&red_wall(&session), "--panel", "--offline"]);
        wait_for_the_open_panel_in_view(&mut session);
        session.ask("head 5 0 3 90");
        wait_for_the_open_panel_in_view(&mut session);
        session.ask("head 5 0 3 -90 30");
        assert_eq!(panel_bounds(&mut session), None);
        for line in [
            "mouse aim 5 0 3 6 1 3",
            "wait 9",
            "mouse grab 1",
            "mouse grab 0",
            "mouse grab 1",
            "mouse grab 0",
        ] {
            session.ask(line);
        }
        wait_for_the_open_panel_in_view(&mut session);
    }
}

#[test]
fn a_click_that_ends_while_the_client_is_stopped_still_presses() {
    use rustix::process::{Pid, Signal, kill_process};
    for mut session in Session::both_of_052().chain([Session::start("0.51", false)]) {
        let client = Running(session.client(&[&red_wall(&session)]).spawn().unwrap());
        session.wait_to_read("Welcome");
        session.ask("mouse find Planetfall");
        session.settle();
        kill_process(Pid::from_child(&client.0), Signal::STOP).unwrap();
        session.click("mouse");
        kill_process(Pid::from_child(&client.0), Signal::CONT).unwrap();
        session.wait_to_read("Close");
    }
}

#[test]
fn the_fullest_page_takes_few_descriptors() {
    for mut session in Session::both_of_052() {
        let client = Running(
            session
                .client(&[&red_wall(&session), "--offline"])
                .spawn()
                .unwrap(),
        );
        let open = |session: &mut Session| {
            session.settle();
            std::fs::read_dir(format!("/proc/{}/fd", client.0.id()))
                .unwrap()
                .count()
        };
        session.wait_to_read("Welcome");
        let closed = open(&mut session);
        session.press(&["Planetfall", "Keyboard", "123"]);
        session.wait_to_read("abc");
        let fullest = open(&mut session);
        assert!(fullest < closed + 160, "{fullest} and {closed}");
    }
}

#[test]
fn a_script_that_fails_on_a_click_gives_a_notice_and_one_that_fails_by_itself_does_not() {
    for (script, notice) in [
        (
            "(function () { this.clickDownOnEntity = function () { Desktop.show(); }; })",
            "ReferenceError: Desktop is not defined",
        ),
        ("gone.js", "it is not running"),
    ] {
        let mut session = Session::start("0.52", false);
        let button = card(json!({"name": "Bell", "position": [0, 1.6, -3], "script": script}));
        let timer = json!({"type": "Box", "visible": false, "script": "(function () { Script.setInterval(function () { throw 1; }, 50); })"});
        let _client = session.visit(&[&session.home.world(json!([button, timer]))]);
        session.wait_to_read("Welcome");
        session.ask("mouse aim 0 0 0 0 0 -1");
        session.wait_for("labels", json!(CLOSED_PANEL));
        session.click("mouse");
        session.wait_to_read(&format!("The script of Bell failed: {notice}"));
        session.press(&["Planetfall", "World"]);
        session.wait_to_read("Scripts here: on");
        session.wait_to_read("The script of Bell");
    }
}

#[test]
fn a_miniature_loses_its_roof_and_gets_it_back_at_life_size() {
    let mut session = Session::start("0.52", false);
    let slab = |y: f32, color| json!({"type": "Box", "unlit": true, "color": color, "position": [0, y, 0], "dimensions": [10, 0.2, 10]});
    let world = session
        .home
        .world(json!([slab(-0.1, GREEN), slab(3.0, RED)]));
    let _client = session.visit(&[&world, "--tabletop"]);
    session.wait_to_read("Welcome to world.json. Look down");
    session.ask("head 0 0 -0.9 0 -90");
    session.wait_for("triangles", json!(12));
    session.wait_to_see(GREEN);
    session.ask("head 0 0 0 0 90");
    session.press(&["Planetfall", "World", "Life size"]);
    session.wait_to_see(RED);
}

#[test]
fn the_demo_seats_the_visitor_and_its_gate_leads_to_the_lookout() {
    let mut session = Session::start("0.52", false);
    let client = session.visit(&["--demo", "--offline"]);
    session.wait_to_read("Welcome to the demo");
    session.ask("mouse aim 0 0 0 2.3 -0.9 -4.85");
    session.ask("wait 30");
    session.click("mouse");
    session.press(&["Stand up", "Planetfall"]);
    session.wait_to_read("At /0,0,10");
    session.ask("type /0,0.6,-3.6");
    session.wait_to_read("At /0,1,-4");
    session.ask("head 0 0 -1.4 0");
    session.wait_to_read("At /-31,17,-46");
    assert_eq!(client.warnings(), [""; 0]);
}
