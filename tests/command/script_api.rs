//! The wider script API: rays, joints, controls, requests and questions.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::{scripts::scripted, support::*};

/// A triangle 1 m wide, and two joints. Its animation turns the upper one half round.
fn arm() -> String {
    let numbers: [f32; 19] = [
        0., 0., 0., 1., 0., 0., 0., 1., 1., 0., 1., 0., 0., 0., 1., 0., 1., 0., 0.,
    ];
    let data = BASE64_STANDARD.encode(bytemuck::cast_slice::<_, u8>(&numbers));
    let accessor = |offset: u32, kind: &str, count: u32| json!({"bufferView": 0, "byteOffset": 4 * offset, "componentType": 5126, "type": kind, "count": count});
    json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "base", "mesh": 0, "children": [1]}, {"name": "hand", "translation": [0, 1, 0]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "animations": [{"channels": [{"sampler": 0, "target": {"node": 1, "path": "rotation"}}], "samplers": [{"input": 1, "output": 2}]}],
        "buffers": [{"byteLength": 76, "uri": format!("data:application/octet-stream;base64,{data}")}], "bufferViews": [{"buffer": 0, "byteLength": 76}],
        "accessors": [accessor(0, "VEC3", 3), accessor(9, "SCALAR", 2), accessor(11, "VEC4", 2)],
    })
    .to_string()
}

pub fn assert_clean(report: &Json) {
    let scripts = &report["scripts"];
    assert_eq!(
        json!([
            scripts["failed"],
            scripts["errors"],
            scripts["missing"],
            scripts["ignored"]
        ]),
        json!([[], [], {}, {}])
    );
}

#[test]
fn rays_joints_tags_caches_and_actions_have_overtes_meanings() {
    let session = Session::start("0.52", false);
    let home = &session.home;
    home.write("arm.gltf", arm());
    home.write("geometry.js", include_str!("geometry.js"));
    let world = home.world(json!([
        {"type": "Empty", "script": "geometry.js"},
        {"type": "Sphere", "name": "ball", "tags": ["round", "red"], "collisionless": true, "position": [10, 0, 0], "dimensions": [2, 2, 2]},
        {"type": "Model", "name": "arm", "modelURL": "arm.gltf", "position": [0, 0, -5], "dimensions": [1, 1, 1]},
        {"type": "Box", "name": "puck", "dynamic": true, "position": [0, 20, 0]},
    ]));
    let mut client = session.visit(&[&world]);
    eventually("every part has passed", || {
        assert_eq!(client.warnings(), [""; 0]);
        (client.printed("passed").len() == 4).then_some(())
    });
    assert_clean(&client.leave());
}

#[test]
fn an_assignment_that_does_nothing_is_reported_and_a_scripts_own_helper_is_not() {
    let body = "Camera.mode = 'first person'; Camera.position = Camera.position; MyAvatar.angularVelocity = Vec3.ZERO; Vec3.twice = function () {}; Vec3.twice(); \
        MyAvatar.headYaw = 90; MyAvatar.motorVelocity = Vec3.ONE; HMD.active = false; if (HMD.active) Camera.mode = 'third person';";
    let home = Home::new();
    let report = home
        .snapshot(&home.world(json!([scripted(1, body)])), &[])
        .report;
    assert_eq!(
        report["scripts"]["missing"],
        json!({"MyAvatar.motorVelocity": 1})
    );
    assert_eq!(
        report["scripts"]["ignored"],
        json!({"Camera.mode": 1, "HMD.active": 1, "MyAvatar.headYaw": 1})
    );
}

#[test]
fn a_script_that_stops_itself_unloads_and_is_no_failure() {
    let session = Session::start("0.52", false);
    let body =
        "this.unload = function () { print('has unloaded'); }; Script.setTimeout(Script.stop, 10);";
    let mut client = session.visit(&[&session
        .home
        .world(json!([scripted(1, body), scripted(2, "")]))]);
    client.wait_for_print("has unloaded");
    let report = client.leave();
    assert_clean(&report);
    assert_eq!(
        (&report["scripts"]["running"], client.printed("has").len()),
        (&json!(1), 1)
    );
}

#[test]
fn mappings_keys_and_the_mouse_reach_scripts_but_keys_for_the_panel_do_not() {
    let body = "var map = Controller.newMapping('own'); \
        map.from(Controller.Standard.RT).peek().scale(2).to(function (value) { print('heard trigger ' + value); }); \
        map.from(Controller.Hardware.Keyboard.B).to(function (value) { print('heard B ' + value); if (!value) Controller.disableMapping('own'); }); map.enable(); \
        Controller.keyPressEvent.connect(function (event) { print('heard key ' + event.text + ' ' + event.key); }); \
        Controller.mousePressEvent.connect(function (event) { \
            print('heard ' + event.button + ' toward ' + Camera.computePickRay(event.x, event.y).direction.x.toFixed(2)); });";
    for (release, with_bus) in [("0.52", false), ("0.52", true)] {
        let mut session = Session::start(release, with_bus);
        let mut client = session.visit(&[&session.home.world(json!([scripted(1, body)]))]);
        session.wait_to_read("Welcome");
        session.ask("right aim 0.2 0 0 0.2 5 0");
        session.settle();
        session.click("right");
        client.wait_for_print("heard trigger 0");
        session.ask("mouse aim 0 0 0 0.6 0 -0.8");
        session.settle();
        session.click("mouse");
        client.wait_for_print("heard LEFT toward 0.60");
        for line in [
            "key 48 1",
            "key 48 0",
            "key 48 1",
            "key 48 0",
            "key 103 1",
            "key 103 0",
        ] {
            session.ask(line);
        }
        client.wait_for_print("heard key UP 16777235");
        session.press(&["Planetfall"]);
        session.wait_to_read("Places");
        session.ask("type secret");
        session.wait_to_read("secret");
        assert_clean(&client.leave());
        let mut heard = client.printed("heard");
        heard.retain(|line| !line.starts_with("LEFT"));
        assert_eq!(
            heard,
            [
                "trigger 2",
                "trigger 0",
                "key b 66",
                "B 1",
                "B 0",
                "key b 66",
                "key UP 16777235"
            ]
        );
    }
}

const REQUEST: &str = "function send(method, url, isAsync, body) { var request = new XMLHttpRequest(); \
    request.onreadystatechange = function () { if (request.readyState === request.DONE) print('got ' + [method, request.status, request.errorCode, request.responseText, request.getResponseHeader('X-Seen')].join('|')); }; \
    request.open(method, url, isAsync); request.setRequestHeader('X-Own', 'yes'); request.send(body); return request; }";

#[test]
fn a_script_makes_requests_but_not_offline_and_not_for_files_outside_its_world() {
    let web = WebServer::answering(|request| match request.path.as_str() {
        "/echo" => {
            let has_header = request.head.contains(&"x-own: yes".into());
            (format!("201 Created\r\nX-Seen: {has_header}"), request.body)
        }
        "/moved" => ("307 Moved\r\nLocation: /echo".into(), Vec::new()),
        _ => ("404 Not Found".into(), "none".into()),
    });
    let session = Session::start("0.52", false);
    let outside = Home::new();
    let (url, secret) = (&web.url, outside.write("secret.txt", "secret"));
    session.home.write("own.txt", "own");
    let body = format!(
        "{REQUEST} send('POST', '{url}/moved', false, 'é'); send('PUT', '{url}/absent', false); send('GET', 'file://{secret}', false); \
         send('GET', Script.resolvePath('own.txt'), true);"
    );
    let world = session.home.world(json!([scripted(1, &body)]));
    for (more, [posted, put]) in [
        (&[][..], ["POST|201|0|é|true", "PUT|404|203|none|"]),
        (&["--offline"], ["POST|0|99||", "PUT|0|99||"]),
    ] {
        let mut client = session.visit(&[&[&*world], more].concat());
        client.wait_for_print("got GET|200|0|own|");
        assert_eq!(client.printed("got")[..3], [posted, put, "GET|0|99||"]);
        let report = client.leave();
        assert_clean(&report);
        let warnings = report["scripts"]["warnings"].to_string();
        let is_reported = |url: &str| warnings.contains(&format!("it cannot ask {url}: "));
        assert!(is_reported(&format!("file://{secret}")), "{warnings}");
        assert_eq!(is_reported(&format!("{url}/moved")), !more.is_empty());
    }
    assert_eq!(web.take_requests(), ["/absent", "/echo", "/moved"]);
}

#[test]
fn what_a_script_is_refused_or_sends_too_fast_is_in_the_report() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let body = "Entities.addEntity({type: 'Nope'}); Entities.addEntity({type: 'Box'}); for (var n = 0; n < 500; n++) Messages.sendMessage('news', 'hello');";
    let (_domain, address) = elsewhere.serve(&elsewhere.world(json!([scripted(1, body)])), &[]);
    let report = home.snapshot(&address, &[]).report;
    let warnings = report["scripts"]["warnings"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(warnings.iter().map(|warning| &warning["reason"])),
        [
            "it cannot add an entity: its type \"Nope\" is unknown",
            "this domain does not let you add entities",
            "it makes more than 200 packets a second; the rest are dropped"
        ]
    );
}

#[test]
fn a_prompt_waits_on_the_panel_while_other_scripts_run() {
    let asker = "Messages.messageReceived.connect(function (_, text) { print('then ' + text); }); \
        Script.setTimeout(function () { Messages.sendLocalMessage('news', 'asking'); \
        print('then name ' + Window.prompt('Your pet?', 'Rex')); print('then sure ' + Window.confirm('Really?')); }, 100);";
    let other = "Messages.messageReceived.connect(function () { Script.setTimeout(function () { print('still running'); }, 50); });";
    let mut session = Session::start("0.52", false);
    let world = session
        .home
        .world(json!([scripted(1, asker), scripted(2, other)]));
    let mut client = session.visit(&[&world]);
    session.wait_to_read("A script asks: Your pet?");
    session.wait_to_read("Rex");
    client.wait_for_print("still running");
    session.ask("type Fido");
    session.wait_to_read("A script asks: Really?");
    session.press(&["No"]);
    client.wait_for_print("then asking");
    assert_eq!(
        client.printed("then"),
        ["name Fido", "sure false", "asking"]
    );
    assert_clean(&client.leave());

    // With nobody to ask, and with a question still open at the end, nothing hangs.
    assert_clean(&session.home.snapshot(&world, &["--after", "0.3"]).report);
    let mut client = session.visit(&[&world]);
    session.wait_to_read("A script asks: Your pet?");
    client.leave();
    assert_eq!(client.printed("then name"), ["null"]);
}

#[test]
fn an_answer_leaves_open_a_panel_that_something_else_opened_and_local_entities_are_not_counted() {
    let body = "Entities.addEntity({type: 'Box'}, 'local'); \
        Script.setTimeout(function () { location = 'hifi://127.0.0.1:1'; print('got ' + Window.confirm('Really?')); }, 100);";
    let mut session = Session::start("0.52", false);
    let client = session.visit(&[&session.home.world(json!([scripted(1, body)])), "--offline"]);
    session.wait_to_read("A script wants to send you to");
    session.press(&["Stay"]);
    session.wait_to_read("A script asks: Really?");
    session.press(&["Yes"]);
    client.wait_for_print("got true");
    session.settle();
    session.wait_to_read("A world file of 1 entity");
    session.press(&["Close"]);
}

#[test]
fn a_link_opens_in_the_desktops_browser_only_after_a_yes() {
    let mut session = Session::start("0.52", false);
    let opened = session.home.path("opened");
    session.home.write_program(
        "bin/xdg-open",
        &format!("#!/bin/sh\necho \"$#$1\" >> {}\n", opened.display()),
    );
    let body = "var count = 0; Tablet.getTablet('').addButton({text: 'Link'}).clicked.connect(function () { Window.openUrl('https://example.invalid/' + ++count + ' $(a)'); });";
    let mut command = session.client(&[&session.home.world(json!([scripted(1, body)]))]);
    let _client = Client::start(&session.home, command.env("PATH", session.home.path("bin")));
    session.press(&["Planetfall", "Apps", "Link"]);
    session.wait_to_read("A script wants to open https://example.invalid/1");
    // The question has opened the panel, so its answer closes it.
    session.press(&["No", "Planetfall", "Link", "Open it"]);
    eventually("the second link is opened", || {
        (std::fs::read_to_string(&opened).ok()? == "1https://example.invalid/2%20$(a)\n")
            .then_some(())
    });
}

#[test]
fn in_a_crowded_world_a_far_thing_falls_once_a_script_has_switched_off_regulation() {
    let body = "var [far, near] = ['far', 'near'].map(name => Entities.findEntitiesByName(name, Vec3.ZERO, 2000)[0]); \
        function whenFallen(id, then) { var timer = Script.setInterval(function () { \
            if (Entities.getEntityProperties(id, 'position').position.y < 0) { Script.clearInterval(timer); then(); } }, 50); } \
        whenFallen(near, function () { print('far is at ' + Entities.getEntityProperties(far, 'position').position.y); \
            Workload.getConfig('controlViews').regulateViewRanges = false; whenFallen(far, () => print('far has fallen')); });";
    let ball = |name, x| json!({"type": "Sphere", "name": name, "position": [x, 3, 0], "dynamic": true, "gravity": [0, -9.8, 0]});
    let crowd = (0..20_100).map(|number| json!({"type": "Box", "visible": false, "position": [number % 150, 9, number / 150]}));
    let world = crowd.chain([ball("near", 5), ball("far", 1000), scripted(1, body)]);
    let session = Session::start("0.52", false);
    let mut client = session.visit(&[&session.home.world(world.collect())]);
    client.wait_for_print("far has fallen");
    assert_eq!(client.printed("far is at"), ["3"]);
    assert_clean(&client.leave());
}
