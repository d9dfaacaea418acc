//! The user's own scripts.

use serde_json::json;

use crate::{script_api::assert_clean, scripts::scripted, support::*};

const APP: &str = "var presses = Settings.getValue('presses', 0), tablet = Tablet.getTablet('com.highfidelity.interface.tablet.system'); \
    var button = tablet.addButton({text: 'Count ' + presses}); Script.include('library.js'); \
    button.clicked.connect(function () { Settings.setValue('presses', ++presses); button.editProperties({text: 'Count ' + presses}); }); \
    Entities.addEntity({type: 'Box', unlit: true, color: GREEN, position: [0, 1.6, -2], dimensions: [1, 1, 0]}, 'local'); \
    Messages.subscribe('news'); Messages.messageReceived.connect(function (_, text, sender) { if (sender === MyAvatar.sessionUUID) print('app heard ' + text + ' in ' + location.hostname); }); \
    Window.domainChanged.connect(function () { print('app moved'); }); Script.scriptEnding.connect(function () { print('app ends'); }); print('app starts as ' + Script.context);";

#[test]
fn an_app_keeps_its_state_button_and_entities_from_world_to_world_and_its_settings_for_good() {
    let mut session = Session::start("0.52", false);
    let elsewhere = Home::new();
    let app = elsewhere.write("app.js", APP);
    elsewhere.write("library.js", "var GREEN = [0, 255, 0];");
    let greeter = |call: &str| {
        json!([scripted(
            1,
            &format!(
                "var timer = Script.setInterval(function () {{ Messages.{call}('news', 'hello'); }}, 200);"
            )
        )])
    };
    let (_domain, address) = elsewhere.serve(&elsewhere.world(greeter("sendMessage")), &[]);
    let world = session.home.world(greeter("sendLocalMessage"));

    let mut client = session.visit(&[&world, "--script", &app, "--script", &app]);
    session.wait_to_see(GREEN);
    client.wait_for_print("app heard hello in world.json");
    session.press(&["Planetfall", "Apps", "Count 0", "Planetfall", "Places"]);
    session.ask(&format!("type {address}"));
    client.wait_for_print("app heard hello in 127.0.0.1");
    session.press(&["Apps", "Count 1", "Planetfall"]);
    session.wait_to_read("Count 2");
    session.wait_for("triangles", json!(12));
    let report = client.leave();
    assert_clean(&report);
    assert_eq!(report["scripts"]["running"], 2);
    let mut said = client.printed("app");
    said.retain(|line| !line.starts_with("heard"));
    assert_eq!(said, ["starts as client", "moved", "ends"]);

    session.home.write(
        ".config/planetfall/settings.json",
        json!({"scripts": [app]}).to_string(),
    );
    let _client = session.visit(&[&world, "--no-scripts"]);
    session.press(&["Planetfall", "Apps"]);
    session.wait_to_read("Count 2");
    // A picture does not depend on the settings' scripts.
    assert_color(
        session.home.snapshot(&world, &["--no-sky"]).at(0.0, 0.0),
        BLACK,
    );
    assert_color(
        session
            .home
            .snapshot(&world, &["--no-sky", "--script", &app])
            .at(0.0, 0.0),
        GREEN,
    );
}

#[test]
fn an_app_from_the_web_reads_no_local_file_nor_does_one_that_it_loads() {
    let session = Session::start("0.52", false);
    let own = session.home.write("own.js", "print('app has read it');");
    let site = Home::new();
    let attempt = format!("Script.include('file://{own}'); Script.load('file://{own}');");
    site.write("app.js", format!("{attempt} Script.load('second.js');"));
    site.write("second.js", format!("{attempt} Script.setTimeout(function () {{ print('app ' + ScriptDiscoveryService.getRunning().map(each => each.name).sort()); \
        ScriptDiscoveryService.stopScript(Script.resolvePath('app.js')); Script.setTimeout(() => print('app count ' + ScriptDiscoveryService.getRunning().length), 50); }}, 200);"));
    let web = WebServer::of(site.path(""));
    let client = session.visit(&[
        &session.home.world(json!([])),
        "--script",
        &format!("{}/app.js", web.url),
    ]);
    client.wait_for_log("app count");
    assert_eq!(client.printed("app"), ["app.js,second.js", "count 1"]);
    client.wait_for_log("only a script on this computer may read its files");
}

#[test]
fn a_script_that_is_not_there_is_named_and_the_visit_goes_on() {
    let home = Home::new();
    let world = home.world(json!([card(json!({"position": [0, 1.6, -2]}))]));
    home.run(&[&world, "--script", "absent.js"])
        .failed(2, "there is no file \"absent.js\"");
    let seen = home.snapshot(
        &world,
        &[
            "--no-sky",
            "--offline",
            "--script",
            "https://example.invalid/app.js",
        ],
    );
    assert_color(seen.at(0.0, 0.0), RED);
    assert_eq!(
        seen.report["scripts"]["failed"][0]["script"],
        "https://example.invalid/app.js"
    );
}

#[test]
fn menu_items_and_context_actions_are_buttons_that_leave_the_panel_open() {
    let mut session = Session::start("0.52", false);
    session.home.write(
        "my apps/part two.js",
        "print('app has ' + Script.resolvePath('a b.fbx').split('/').slice(-2));",
    );
    let app = session.home.write("my apps/app.js", "Script.include(['part two.js', '/~/system/libraries/controllers.js']); \
        Menu.addMenuItem({menuName: 'Tools', menuItemName: 'Grid', isCheckable: true}); \
        Menu.menuItemEvent.connect(function (name) { print('app has ' + name + ' ' + Menu.isOptionChecked(name)); }); \
        var context = Script.require('contextMenu'); context.registerActionSet('own', [{text: 'Aim', localClickFunc: 'aim'}], context.SELF_SET); \
        Messages.messageReceived.connect(function (channel, text) { if (channel !== context.CLICK_FUNC_CHANNEL) return; \
            var right = Controller.Standard.RightHand, poses = [getControllerWorldLocation(right), Controller.getPoseValue(right)]; \
            print('app has ' + JSON.parse(text).func + ' ' + poses.map(pose => Math.round(Quat.getUp(pose.rotation).x))); context.unregisterActionSet('own'); });");
    let mut client = session.visit(&[&session.home.world(json!([])), "--script", &app]);
    session.ask("right aim 0.3 0 0 5 0 0");
    session.press(&["Planetfall", "Apps", "Grid", "Aim"]);
    client.wait_for_print("app has aim 1,1");
    eventually("its button has gone", || {
        (!session.ask("")["labels"].to_string().contains("Aim")).then_some(())
    });
    assert_clean(&client.leave());
    assert_eq!(
        client.printed("app has")[..2],
        ["my apps,a b.fbx", "Grid true"]
    );
}

#[test]
fn from_a_domain_the_users_home_and_their_own_app_lead_to_a_world_on_this_computer() {
    let mut session = Session::start("0.52", false);
    let world = session
        .home
        .world(json!([card(json!({"position": [0, 1.6, -2]}))]));
    session.home.write(
        ".local/state/planetfall/places.json",
        json!({"home": format!("file://{world}")}).to_string(),
    );
    let elsewhere = Home::new();
    let sender = scripted(1, "location = LocationBookmarks.getHomeLocationAddress();");
    let (_domain, address) = elsewhere.serve(&elsewhere.world(json!([sender])), &[]);
    let mut client = session.visit(&[&address]);
    session.press(&["Go there"]);
    session.wait_to_see(RED);
    client.leave();

    let app = elsewhere.write("app.js", format!("location = 'file://{world}';"));
    session.wait_for("models", json!(0));
    let _client = session.visit(&[&address, "--no-scripts", "--script", &app]);
    session.wait_to_see(RED);
}

#[test]
fn an_app_that_a_world_offers_runs_after_a_yes_with_no_more_reach_than_the_world() {
    let mut session = Session::start("0.52", false);
    let own = session.home.write("own.js", "print('app has read it');");
    let site = Home::new();
    site.write(
        "app.js",
        format!("Script.include('file://{own}'); print('app runs');"),
    );
    let web = WebServer::of(site.path(""));
    let offer = scripted(1, &format!("Script.load('{}/app.js');", web.url));
    let (_domain, address) = site.serve(&site.world(json!([offer])), &[]);
    let client = session.visit(&[&address]);
    session.wait_to_read("Run it");
    assert_eq!(web.take_requests(), [""; 0]);
    session.press(&["Run it"]);
    client.wait_for_print("app runs");
    assert_eq!(client.printed("app"), ["runs"]);
}

#[test]
fn a_press_on_an_apps_button_and_keys_on_the_panel_do_not_reach_the_world_behind_it() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let script = "(function () { this.clickDownOnEntity = function () { print('wall is clicked'); }; \
            Controller.mousePressEvent.connect(function () { print('wall hears the mouse'); }); \
            Controller.keyPressEvent.connect(function () { print('wall hears a key'); }); })";
        let wall = json!({"type": "Box", "position": [0, 1.6, -3], "dimensions": [20, 20, 0.1], "script": script});
        session.home.write("app.js", "Tablet.getTablet('').addButton({text: 'Plain'}).clicked.connect(function () { Window.alert('Done\\nnow'); });");
        let mut client =
            session.visit(&[&session.home.world(json!([wall])), "--script", "~/app.js"]);
        session.press(&["Planetfall", "Apps"]);
        session.wait_to_read("Plain");
        session.ask("mouse find Plain");
        session.settle();
        if release == "0.52" {
            session.ask("key 34 1");
            session.ask("key 34 0");
        }
        session.ask("mouse select 1");
        session.wait_to_read("Done now");
        session.ask("wait 30");
        session.ask("mouse select 0");
        session.press(&["Planetfall", "Plain"]);
        session.ask("wait 30");
        client.leave();
        assert_eq!(client.printed("wall"), [""; 0]);
    }
}

#[test]
fn the_user_is_told_what_an_app_says_and_why_it_fails() {
    let mut session = Session::start("0.52", false);
    let broken = session.home.write("broken.js", "function (");
    let app = session.home.write("app.js", "var jobs = {Say: () => Window.alert('Hello'), Throw: () => { throw new Error('oops'); }, Add: () => Entities.addEntity({type: 'Box'})}; \
        Object.keys(jobs).forEach(name => Menu.addMenuItem('Tools', name)); Menu.menuItemEvent.connect(name => jobs[name]());");
    let elsewhere = Home::new();
    let (_domain, address) = elsewhere.serve(&elsewhere.world(json!([])), &[]);
    let _client = session.visit(&[&address, "--panel", "--script", &app, "--script", &broken]);
    session.wait_to_read("Your app broken.js failed: ");
    session.press(&["Apps", "Say"]);
    session.wait_to_read("A script says: Hello");
    session.press(&["Throw"]);
    session.wait_to_read("Your app app.js failed: Error: oops");
    session.press(&["Add"]);
    session.wait_to_read("Your app app.js was refused: this domain does not let you add");
}

#[test]
fn an_apps_pages_stay_apart_before_a_wall_and_come_along_and_a_fingertip_is_at_the_hand() {
    let mut session = Session::start("0.52", false);
    let app = session.home.write("app.js", "Tablet.getTablet('').addButton({text: 'Open'}).clicked.connect(function () { \
        [1, 2].forEach(() => new OverlayWebWindow({source: 'about:blank'})); var last; \
        Script.setInterval(function () { var places = Entities.findEntitiesByType('Web', Camera.position, 9).map(id => Entities.getEntityProperties(id).position); \
            var now = places.map(place => Vec3.distance(place, Camera.position).toFixed(1)).sort() + ' ' + (Vec3.distance(...places) > 0.2); \
            if (now !== last) print('pages ' + (last = now)); }, 50); \
        print('finger ' + Vec3.distance(MyAvatar.getJointPosition('RightHandIndex4'), MyAvatar.getJointPosition('RightHand')).toFixed(2)); });");
    let wall = json!({"type": "Box", "position": [0, 1.6, -0.55], "dimensions": [20, 20, 0.1]});
    let client = session.visit(&[&session.home.world(json!([wall])), "--script", &app]);
    session.ask("right aim 0.3 0 0 5 0 0");
    session.press(&["Planetfall", "Apps", "Open"]);
    client.wait_for_print("finger 0.12");
    client.wait_for_print("pages 0.4,0.5 true");
    session.ask("head 0 0 3 0");
    client.wait_for_print("pages 0.7,0.7 true");
}

#[test]
fn a_hand_that_an_app_has_taken_does_not_teleport_until_the_app_ends() {
    let mut session = Session::start("0.52", false);
    let app = session.home.write("app.js", "Messages.sendLocalMessage('Hifi-Hand-Disabler', 'right'); print('taken'); \
        Tablet.getTablet('').addButton({text: 'Quit'}).clicked.connect(() => { print('at ' + MyAvatar.position.x.toFixed()); Script.stop(); });");
    let watcher = "var last = '0'; Script.setInterval(function () { var x = MyAvatar.position.x.toFixed(); if (x !== last) print('moved to ' + (last = x)); }, 20);";
    let floor = json!({"type": "Box", "position": [0, -0.5, 0], "dimensions": [40, 1, 40]});
    let world = session
        .home
        .world(json!([floor, crate::scripts::scripted(1, watcher)]));
    let client = session.visit(&[&world, "--script", &app]);
    client.wait_for_print("taken");
    session.wait_for_arrival();
    session.hold_select("mouse", "2 0 0 2 -1 0");
    session.ask("wait 30");
    session.press(&["Planetfall", "Apps", "Quit"]);
    client.wait_for_print("at 0");
    session.teleport("mouse", "4 0 0 4 -1 0");
    client.wait_for_print("moved to 4");
    assert_eq!(client.printed("moved to"), ["4"]);
}

#[test]
fn a_notice_shows_before_an_apps_page() {
    let mut session = Session::start("0.52", false);
    let app = session.home.write("app.js", "Entities.addEntity({type: 'Box', color: [255, 0, 0], unlit: true, position: [0, 1.6, -0.7], dimensions: [9, 9, 0.01]}, 'local'); \
        Script.setInterval(() => Window.alert('Read me'), 500);");
    let _client = session.visit(&[&session.home.world(json!([])), "--script", &app]);
    eventually("the notice is before the red sheet", || {
        session.ask("window view.png");
        let view = image::open(session.home.path("view.png"))
            .unwrap()
            .into_rgb8();
        let is_red = |y| matches!(view[(820, y)].0, [100..=255, 0..30, 0..30]);
        (is_red(100) && !is_red(520)).then_some(())
    });
}
