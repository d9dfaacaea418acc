//! Live web pages, in the real Chromium.

use serde_json::{Value as Json, json};

use crate::{script_api::assert_clean, scripts::entity_id, support::*};

/// Its top half is a red button that turns green, and under that is a field. It tells scripts what happens.
const PAGE: &str = "<!doctype html><body style='margin: 0; height: 5000px'>\
    <div id=top style='height: 60vh; background: red' onclick='this.style.background = `lime`; tell(`click ${Math.round(10 * event.clientX / innerWidth)}`)'></div>\
    <input style='width: 90vw; height: 35vh; background: blue' onkeydown='if (event.key === `Enter`) tell(`typed ${value}`)'>\
    <script>const tell = (text) => EventBridge.emitWebEvent(text); onscrollend = () => tell(`scrolled ${scrollY > 0}`);\
    EventBridge.scriptEventReceived.connect((message) => tell(`echo ${message}`)); tell(`size ${innerWidth}x${innerHeight}`);</script>";
const LISTENER: &str = "(function () { Entities.webEventReceived.connect(function (id, text) { \
    print('page says ' + text); if (text.startsWith('size')) Entities.emitScriptEvent(id, 'hello'); }); })";

/// It fills the middle half of the view, and is 400 px wide.
fn page(url: &str, more: Json) -> Json {
    let plain = json!({"id": entity_id(1), "type": "Web", "sourceUrl": url, "dpi": 5, "position": [0, 1.6, -2], "dimensions": [2.032, 2.032, 0.01]});
    with(plain, more)
}

fn visit(session: &Session, browser: &str, arguments: &[&str]) -> Client {
    Client::start(
        &session.home,
        session.client(arguments).env("PLANETFALL_BROWSER", browser),
    )
}

fn wait_for_color(session: &mut Session, color: [u8; 3]) {
    session.wait_for_view(&format!("the page is {color:?}"), |view| {
        close(view[(100, 80)].0, color, 12)
    });
}

#[test]
fn a_page_is_shown_clicked_typed_into_and_scrolled_by_texture_swaps_and_talks_to_scripts() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let Some(browser) = session.home.browser() else {
            return;
        };
        session.home.write("page.html", PAGE);
        let keys = "(function () { Controller.keyPressEvent.connect(function () { print('script has a key'); }); Controller.keyReleaseEvent.connect(function () { print('script has a key'); }); })";
        let world = session.home.world(json!([page("page.html", json!({"script": LISTENER})), {"type": "Empty", "script": keys}]));
        let mut client = visit(&session, &browser, &[&world, "--web"]);
        wait_for_color(&mut session, RED);
        client.wait_for_print("page says size 400x400");
        client.wait_for_print("page says echo hello");
        let loads = session.wait_for_arrival();

        session.ask("mouse aim 0 0 0 0.4 0.5 -2");
        session.settle();
        session.click("mouse");
        client.wait_for_print("page says click 7");
        wait_for_color(&mut session, GREEN);
        // The built-in 0.51 has no keyboard.
        if release == "0.52" {
            session.ask("mouse aim 0 0 0 0 -0.3 -2");
            session.settle();
            session.click("mouse");
            session.settle();
            session.ask("type Hi there");
            client.wait_for_print("page says typed Hi there");
        }
        session.ask("mouse stick 0 -1");
        client.wait_for_print("page says scrolled true");
        let status = session.ask("mouse stick 0 0");
        assert_eq!([&status["loads"], &status["blinks"]], [&loads, &json!(0)]);

        let report = client.leave();
        assert_clean(&report);
        assert_eq!(
            json!([
                report["skipped"],
                report["pages"]["live"],
                client.printed("script has"),
                client.warnings()
            ]),
            json!([[], 1, [], []])
        );
        let is_frame =
            |file: &std::path::PathBuf| file.extension().is_some_and(|ending| ending == "jpg");
        assert!(
            !files_under(&session.home.path(".cache"))
                .iter()
                .any(is_frame)
        );
    }
}

#[test]
fn a_page_is_not_fetched_until_a_yes_which_is_remembered_and_a_hand_types_on_the_panel() {
    let mut session = Session::start("0.52", false);
    let Some(browser) = session.home.browser() else {
        return;
    };
    let web = WebServer::answering(|_| ("200 OK\r\nContent-Type: text/html".into(), PAGE.into()));
    let world = session
        .home
        .world(json!([page(&web.url, json!({"script": LISTENER}))]));
    let mut client = visit(&session, &browser, &[&world]);
    session.wait_to_read("Welcome");
    session.ask("mouse aim 0 0 0 0 0.5 -2");
    session.settle();
    session.click("mouse");
    session.wait_to_read("Show web pages in this place?");
    assert_eq!(web.take_requests(), [""; 0]);
    session.press(&["Show them"]);
    wait_for_color(&mut session, RED);
    client.leave();

    let client = visit(&session, &browser, &[&world]);
    wait_for_color(&mut session, RED);
    session.ask("right aim 0 0 0 0 -0.3 -2");
    session.settle();
    session.click("right");
    for key in ["Shift", "O", "k", "Enter"] {
        session.press_with("right", key);
    }
    client.wait_for_print("page says typed Ok");
    session.press(&[
        "Hide the keyboard",
        "Planetfall",
        "World",
        "Web pages here: on",
        "Close",
    ]);
    session.wait_for_view("the card is back", |view| {
        !close(view[(100, 80)].0, RED, 100)
    });
}

#[test]
fn a_snapshot_has_the_page_with_its_transparency_and_script_or_else_a_card_that_says_why() {
    let home = Home::new();
    let Some(browser) = home.browser() else {
        return;
    };
    home.write(
        "page.html",
        "<body style='margin: 0'><div style='width: 50vw; height: 100vh; background: red'></div>",
    );
    home.write(
        "more.js",
        "document.querySelector('div').style.background = 'lime';",
    );
    let behind = card(json!({"color": BLUE, "position": [0, 1.6, -3], "dimensions": [9, 9, 0]}));
    let world = home.world(json!([
        page(
            "page.html",
            json!({"useBackground": false, "scriptURL": "more.js"})
        ),
        behind
    ]));
    let draw = |browser: &str, more: &[&str]| {
        let arguments = [
            &[
                "snapshot",
                &world,
                "-o",
                "view.png",
                "--size=200x200",
                "--fov=90",
                "--no-sky",
                "--report=report.json",
            ],
            more,
        ]
        .concat();
        Outcome::of(home.command(&arguments).env("PLANETFALL_BROWSER", browser)).succeeded();
        let view = image::open(home.path("view.png")).unwrap().to_rgb8();
        (
            [view[(75, 70)].0, view[(125, 70)].0],
            home.json("report.json")["skipped"][0]["reason"].to_string(),
        )
    };
    assert_eq!(draw(&browser, &["--web"]), ([GREEN, BLUE], "null".into()));
    assert_eq!(
        draw(&browser, &[]).1,
        "\"a card with its address stands in for the page\""
    );
    let (colors, reason) = draw("absent-browser", &["--web"]);
    assert!(
        colors[0] == colors[1] && reason.contains("name Chromium or Chrome"),
        "{reason}"
    );
}

#[test]
fn an_apps_page_opens_from_its_own_folder_and_the_worlds_scripts_can_neither_hear_nor_change_it() {
    let mut session = Session::start("0.52", false);
    let Some(browser) = session.home.browser() else {
        return;
    };
    let apps = Home::new();
    apps.write("page.html", "<body style='background: lime'><script>EventBridge.scriptEventReceived.connect((text) => EventBridge.emitWebEvent(text)); EventBridge.emitWebEvent('1');</script>");
    let app = apps.write("app.js", "var ui = new (Script.require('appUi'))({buttonName: 'Notes', home: Script.resolvePath('page.html'), \
        onMessage: function (count) { print('app has ' + count); if (count < 2) ui.sendMessage(count + 1); else Messages.sendLocalMessage('open', HMD.tabletID); }, \
        onClosed: function () { print('app is closed'); }});");
    let stranger = "(function () { Entities.webEventReceived.connect(function () { print('stranger has heard'); }); \
        Messages.messageReceived.connect(function (channel, id) { if (channel === 'open') Script.setTimeout(function () { \
            Entities.emitScriptEvent(id, '9'); Entities.deleteEntity(id); \
            print('world gets ' + [Entities.getEntityType(id), Entities.editEntity(id, {scriptURL: 'data:,EventBridge.emitWebEvent(9)'})]); }, 200); }); })";
    let world = session
        .home
        .world(json!([{"type": "Empty", "script": stranger}]));
    let mut client = visit(&session, &browser, &[&world, "--web", "--script", &app]);
    session.press(&["Planetfall", "Apps", "Notes"]);
    client.wait_for_print("app has 2");
    client.wait_for_print("world gets Web,");
    // The bar is above the page.
    session.ask("mouse aim 0 0 0 0 0.247 -0.7");
    session.settle();
    session.click("mouse");
    client.wait_for_print("app is closed");
    session.wait_for("triangles", json!(0));
    assert_clean(&client.leave());
    assert_eq!(client.printed("app has"), ["1", "2"]);
    assert_eq!(client.printed("stranger"), [""; 0]);
}

#[test]
fn a_saved_page_reloads_a_refused_link_says_so_and_a_dead_one_leads_to_the_card() {
    let mut session = Session::start("0.52", false);
    let Some(browser) = session.home.browser() else {
        return;
    };
    let link = |color: &str, more: &str| {
        format!(
            "<a href=absent.html {more} style='position: fixed; inset: 0; background: {color}'></a>"
        )
    };
    session
        .home
        .write("page.html", link("red", "target=elsewhere"));
    let world = session.home.world(json!([page("page.html", json!({}))]));
    let client = visit(&session, &browser, &[&world, "--web"]);
    wait_for_color(&mut session, RED);
    session.ask("mouse aim 0 0 0 0 0.5 -2");
    session.settle();
    session.click("mouse");
    session.wait_to_read("That page: it may not open another window");

    session.home.write("page.html", link("lime", ""));
    wait_for_color(&mut session, GREEN);
    session.click("mouse");
    client.wait_for_log("absent.html, which did not load");
    session.wait_for_view("the card is back", |view| {
        !close(view[(100, 80)].0, GREEN, 100)
    });
    session.click("mouse");
    wait_for_color(&mut session, GREEN);
}

#[test]
fn a_billboard_page_is_pressed_where_it_is_seen() {
    let mut session = Session::start("0.52", false);
    let Some(browser) = session.home.browser() else {
        return;
    };
    session.home.write(
        "page.html",
        "<body bgcolor=red onclick=\"this.bgColor = event.x > innerWidth / 2 ? 'lime' : 'blue'\" style='margin: 0; height: 100vh'>",
    );
    // A billboard takes none of its parent's turn, so unturned it would be seen from behind.
    let post = json!({"id": id(7), "type": "Box", "visible": false, "collisionless": true, "rotation": [0, 1, 0, 0]});
    let sign = page(
        "page.html",
        json!({"parentID": id(7), "billboardMode": "yaw", "position": [0, 1.6, 2]}),
    );
    let _client = visit(
        &session,
        &browser,
        &[&session.home.world(json!([post, sign])), "--web"],
    );
    wait_for_color(&mut session, RED);
    session.ask("mouse aim 0 0 0 0.3 0 -2");
    session.settle();
    session.click("mouse");
    wait_for_color(&mut session, GREEN);
}
