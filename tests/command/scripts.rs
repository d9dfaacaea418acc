//! Entity scripts: their API, their life and their limits.

use serde_json::{Value as Json, json};

use crate::support::*;

/// To a script, `id(1)` means the visitor.
pub fn entity_id(number: u32) -> String {
    id(100 + number)
}

pub fn scripted(number: u32, body: &str) -> Json {
    json!({"id": entity_id(number), "type": "Box", "visible": false, "collisionless": true, "position": [0, 50, 0], "script": format!("(function () {{ {body} }})")})
}

/// Makes a local card of this colour.
fn paint(color: &str) -> String {
    format!(
        "Entities.addEntity({{type: 'Box', unlit: true, color: {color}, position: [0, 1.6, -2], dimensions: [1, 1, 0]}}, 'local')"
    )
}

/// Runs `body` only in the client of the visitor who is named Editor.
fn editor_script(number: u32, body: &str) -> Json {
    scripted(
        number,
        &format!("if (MyAvatar.displayName === 'Editor') {{ {body} }}"),
    )
}

/// Prints the names of the entities near the origin, in every client.
fn name_watcher(number: u32) -> Json {
    with(
        scripted(number, ""),
        json!({"script": watch("names:", NAMES)}),
    )
}

fn run(home: &Home, entities: Json, more: &[&str]) -> Snapshot {
    home.snapshot(&home.world(entities), &[&["--no-sky"], more].concat())
}

#[test]
fn the_api_has_overtes_meanings() {
    let mut session = Session::start("0.52", false);
    let home = &session.home;
    home.write(
        "library/shared.js",
        "var included = Script.resolvePath('near.png');",
    );
    home.write(
        "library/module.js",
        "module.exports = {data: require('./data.json')};",
    );
    home.write("library/data.json", "[7]");
    home.write("api.js", include_str!("api.js"));
    let turned = json!({"id": entity_id(2), "type": "Box", "name": "Table", "position": [10, 0, 0], "rotation": [0, 1, 0, 1]});
    let child = json!({"id": entity_id(1), "type": "Box", "parentID": entity_id(2), "position": [1, 0, 0], "script": "api.js"});
    let mut client = session.visit(&[&home.world(json!([turned, child]))]);
    session.wait_to_see(GREEN);
    assert_eq!(
        client.leave()["scripts"],
        json!({"running": 1, "failed": [], "missing": {}, "ignored": {}, "errors": [], "warnings": [{"script": format!("file://{}", session.home.path("api.js").display()), "reason": "it cannot add an entity: its type \"Nonsense\" is unknown"}]})
    );
    assert_eq!(client.warnings(), [""; 0]);

    let home = &session.home;
    assert_color(
        run(home, json!([turned, child]), &["--no-scripts"]).at(0.0, 0.0),
        BLACK,
    );
    assert_eq!(home.inspect("world.json", &[]).len(), 2);
}

#[test]
fn a_script_reloads_on_a_change_and_takes_what_it_made_with_it() {
    let mut session = Session::start("0.52", false);
    let world = |session: &Session, body: &str| session.home.world(json!([scripted(1, body)]));
    let (_domain, address) = session.home.serve(
        &world(
            &session,
            &format!(
                "Script.setInterval(function () {{ {} }}, 500);",
                paint("[255, 0, 0]")
            ),
        ),
        &[],
    );
    let _client = Running(session.client(&[&address]).spawn().unwrap());
    session.wait_to_see(RED);
    world(&session, &paint("[0, 255, 0]"));
    session.wait_to_see(GREEN);
    session.wait_for("triangles", json!(12));
    session.press(&["Planetfall", "World", "Scripts here: on"]);
    session.wait_for("triangles", json!(0));
    session.press(&["Scripts here: off"]);
    session.wait_to_see(GREEN);
}

#[test]
fn each_runaway_script_is_stopped_with_one_message_and_the_world_goes_on() {
    let runaways = [
        (
            "while (true) { try { for (;;) {} } catch (error) {} }",
            "it ran for more than 1 s without yielding",
        ),
        (
            "(function again() { Promise.resolve().then(again); })();",
            "it ran for more than 1 s without yielding",
        ),
        (
            "var all = []; for (;;) { try { all.push(new ArrayBuffer(1e6)); } catch (error) {} }",
            "it needs more than 64 MB of memory",
        ),
        (
            "for (;;) { Entities.addEntity({type: 'Box'}, 'local'); }",
            "it makes more than 200 entities a second",
        ),
        (
            "Script.update.connect(function () { for (var n = 0; n < 300; n++) Entities.addEntity({type: 'Box'}); });",
            "it makes more than 200 entities a second",
        ),
        (
            "for (;;) { Script.setTimeout(print, 1e6); }",
            "it has more than 1000 timers",
        ),
    ];
    let mut entities = Vec::from_iter(
        (1..)
            .zip(runaways)
            .map(|(number, (body, _))| scripted(number, body)),
    );
    entities.push(scripted(9, &format!("function deep() {{ deep(); }} try {{ deep(); }} catch (error) {{ Script.setTimeout(function () {{ {} }}, 50); }}", paint("[0, 255, 0]"))));
    let mut session = Session::start("0.52", false);
    let mut client = session.visit(&[&session.home.world(json!(entities))]);
    for (number, (_, reason)) in (1..).zip(runaways) {
        let entity = entity_id(number);
        client.wait_for_log(&format!("the script of {entity} was stopped: {reason}"));
    }
    session.wait_to_see(GREEN);
    session.wait_for("triangles", json!(12));
    let report = client.leave();
    assert_eq!(report["scripts"]["running"], 1);
    assert_eq!(report["entities"], 7);
    assert_eq!(client.warnings().len(), 6);
}

#[test]
fn an_unknown_call_is_named_once_and_counted() {
    let entities = json!([
        scripted(1, "Entities.juggle();"),
        scripted(2, "Entities.juggle(); "),
        scripted(3, "Wallet.open();"),
        scripted(4, "nonsense("),
        scripted(
            5,
            &format!(
                "Controller.triggerHapticPulse(1, 1); {}",
                paint("[0, 255, 0]")
            )
        )
    ]);
    let seen = run(&Home::new(), entities, &[]);
    assert_eq!(
        seen.report["scripts"]["missing"],
        json!({"Entities.juggle": 2, "Wallet": 1})
    );
    assert_eq!(
        seen.report["scripts"]["ignored"],
        json!({"Controller.triggerHapticPulse": 1})
    );
    assert_eq!(
        (
            seen.stderr.matches("Entities.juggle").count(),
            seen.stderr.matches("SyntaxError").count(),
            seen.stderr.lines().count()
        ),
        (1, 1, 3),
        "{}",
        seen.stderr
    );
    assert_color(seen.at(0.0, 0.0), GREEN);
}

#[test]
fn a_script_reads_no_login_and_no_file_outside_its_world() {
    let session = Session::start("0.52", false);
    let home = &session.home;
    let login = home.write(
        ".local/state/planetfall/account.json",
        include_str!("account-1.json"),
    );
    let own = home.write("own.json", "1");
    let outside = Home::new();
    let reads = |file: &str| {
        format!(
            "try {{ Script.require('file://{file}'); print('read {file}'); }} catch (error) {{}}"
        )
    };
    let attempts = [&login, &outside.write("other.json", "1"), &own]
        .map(|file| reads(file))
        .concat()
        + "print('finished trying');";
    // The one from the web also tries through a script of its own making.
    let child = json!({"type": "Box", "script": format!("(function () {{ {attempts} }})")});
    outside.write(
        "remote.js",
        format!("(function () {{ {attempts} Entities.addEntity({child}, 'local'); }})"),
    );
    let web = WebServer::of(outside.path(""));
    let remote = with(
        scripted(2, ""),
        json!({"script": format!("{}/remote.js", web.url)}),
    );
    let client = session.visit(&[&home.world(json!([scripted(1, &attempts), remote]))]);
    eventually("all three scripts have tried", || {
        (client.printed("finished").len() == 3).then_some(())
    });
    assert_eq!(client.printed("read"), [own]);
}

#[test]
fn settings_last_and_are_kept_apart_for_each_place() {
    let home = Home::new();
    let body = format!(
        "var visits = Settings.getValue('visits', 0); Settings.setValue('visits', visits + 1); {}",
        paint("[255 * visits, 0, 255]")
    );
    let world = json!({"Entities": [scripted(1, &body)]}).to_string();
    let seen = ["a.json", "a.json", "b.json"].map(|name| {
        home.snapshot(&home.write(name, &world), &["--no-sky"])
            .at(0.0, 0.0)
    });
    assert_eq!(seen, [BLUE, [255, 0, 255], BLUE]);
}

#[test]
fn changes_reach_a_domain_only_as_far_as_it_allows() {
    let [unlocked, doomed, locked] = [2, 3, 4].map(entity_id);
    let body = format!(
        "this.preload = function () {{ Entities.addEntity({{type: 'Text', name: 'new', position: [1, 2, 3]}}); Entities.deleteEntity('{doomed}'); \
         Entities.editEntity('{locked}', {{name: 'edited'}}); Entities.editEntity('{unlocked}', {{name: 'edited'}}); \
         Script.setInterval(function () {{ print('the editor has ' + {NAMES}); }}, 100); }};"
    );
    let plain = |id: &str, is_locked: bool| json!({"id": id, "type": "Box", "name": "old", "locked": is_locked});
    for (protocol, more, expected) in [
        ("v154", &["--writable"][..], "edited new old"),
        ("v133", &["--writable"], "edited new old"),
        ("v154", &[], "old old old"),
    ] {
        let [editor, onlooker] = [(); 2].map(|()| Session::start("0.52", false));
        let world = editor.home.world(json!([
            editor_script(1, &body),
            plain(&unlocked, false),
            plain(&doomed, false),
            plain(&locked, true),
            name_watcher(5),
        ]));
        let (_domain, address) = editor
            .home
            .serve(&world, &[&["--protocol", protocol], more].concat());
        let client = editor.visit(&[&address, "--name", "Editor"]);
        // The editor ends with what the domain has, so a refused edit has been answered by then.
        client.wait_for_print(&format!("the editor has {expected}"));
        onlooker
            .visit(&[&address])
            .wait_for_print(&format!("names: {expected}"));
    }
}

#[test]
fn an_edit_and_an_add_that_a_read_only_domain_refuses_are_undone() {
    let mut session = Session::start("0.52", false);
    // The blue card comes last, so a view that has it is later than the edits.
    let script = "(function () { this.preload = function (id) { \
        var added = Entities.addEntity({type: 'Box', position: [0, 1.6, -1]}); \
        Entities.editEntity(id, {color: [0, 255, 0]}); \
        var timer = Script.setInterval(function () { \
            if (Entities.getEntityProperties(id).color.green > 0 || Entities.isAddedEntity(added)) return; \
            Script.clearInterval(timer); print('both are undone'); \
            Entities.addEntity({type: 'Box', unlit: true, color: [0, 0, 255], position: [1, 1.6, -2], dimensions: [0.5, 0.5, 0]}, 'local'); \
        }, 100); }; })";
    let red = card(json!({"id": entity_id(1), "position": [0, 1.6, -2], "script": script}));
    let (_domain, address) = session.home.serve(&session.home.world(json!([red])), &[]);
    let client = session.visit(&[&address]);
    client.wait_for_print("both are undone");
    session.wait_for_view("the card is red again", |view| {
        view[(150, 100)].0 == BLUE && view[(100, 100)].0 == RED
    });
}

#[test]
fn a_script_needs_a_yes_to_send_the_visitor_away_unless_they_walked_in() {
    let mut session = Session::start("0.52", false);
    let elsewhere = Home::new();
    let (_domain, address) = elsewhere.serve(
        &elsewhere.world(json!([card(
            json!({"position": [0, 1.6, -9], "color": GREEN})
        )])),
        &[],
    );
    let portal = |z: f32| {
        with(
            scripted(
                z as u32 + 1,
                &format!(
                    "this.enterEntity = function () {{ Window.location = 'hifi://{address}'; }};"
                ),
            ),
            json!({"position": [0, 1, z], "dimensions": [1, 2, 1]}),
        )
    };
    let world = session.home.world(json!([
        card(json!({"position": [0, 1.6, -9]})),
        portal(0.0),
        portal(3.0)
    ]));
    let _client = Running(session.client(&[&world]).spawn().unwrap());
    session.wait_to_read("A script wants to send you to");
    session.press(&["Stay"]);
    session.wait_to_see(RED);
    session.ask("head 0 0 3 0");
    session.wait_to_see(GREEN);
}

#[test]
fn a_new_timestamp_fetches_the_script_again() {
    let mut session = Session::start("0.52", false);
    let web = WebServer::of(session.home.path(""));
    let world = |session: &Session, color: &str, stamp: u32| {
        session
            .home
            .write("a.js", format!("(function () {{ {} }})", paint(color)));
        let more = json!({"script": format!("{}/a.js", web.url), "scriptTimestamp": stamp});
        session.home.world(json!([with(scripted(1, ""), more)]))
    };
    let (_domain, address) = session.home.serve(&world(&session, "[255, 0, 0]", 1), &[]);
    let _client = Running(session.client(&[&address]).spawn().unwrap());
    session.wait_to_see(RED);
    world(&session, "[0, 255, 0]", 2);
    session.wait_to_see(GREEN);
}

#[test]
fn a_domain_is_told_the_visitors_session_as_a_parent_and_no_private_data() {
    let [mut editor, onlooker] = [(); 2].map(|()| Session::start("0.52", false));
    let body = "Entities.addEntity({type: 'Box', name: 'worn', unlit: true, color: [0, 255, 0], parentID: MyAvatar.SELF_ID, \
                privateUserData: 'secret', position: [0, 1.6, -2], dimensions: [1, 1, 0]}); \
                Entities.addEntity({type: 'Empty', name: 'last'});";
    let world = editor
        .home
        .world(json!([editor_script(1, body), name_watcher(2)]));
    let (_domain, address) = editor.home.serve(&world, &["--writable"]);
    let _client = editor.visit(&[&address, "--name", "Editor"]);
    editor.wait_to_see(GREEN);
    // Adds arrive in order.
    onlooker.visit(&[&address]).wait_for_print("names: last");
    let entities = onlooker.home.inspect(&address, &[]);
    let worn = entities
        .iter()
        .find(|entity| entity["name"] == "worn")
        .unwrap();
    assert!(
        worn["parentID"].is_string() && worn["parentID"] != id(1),
        "{worn}"
    );
    assert_eq!(worn.get("privateUserData"), None);
}
