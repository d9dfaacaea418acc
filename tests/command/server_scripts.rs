//! `serve` runs `serverScripts`.

use std::{fs, process::Stdio};

use serde_json::{Value as Json, json};

use crate::support::*;

/// `serve`, in a home of its own, with its log.
fn serve(home: &Home, world: &str, more: &[&str]) -> (Client, String) {
    let mut command = home.command(&[&["serve", world, "--port", "0"], more].concat());
    let output = home.path("address");
    let server = Client::start(home, command.stdout(fs::File::create(&output).unwrap()));
    let address = eventually("the domain has an address", || {
        let line = fs::read_to_string(&output).unwrap();
        line.strip_suffix('\n').map(String::from)
    });
    (server, address)
}

fn on_preload(code: &str) -> String {
    format!("(function () {{ this.preload = function (id) {{ {code} }}; }})")
}

fn named(home: &Home, address: &str, name: &str) -> Option<Json> {
    let mut entities = home.inspect(address, &[]).into_iter();
    entities.find(|entity| entity["name"] == name)
}

#[test]
fn a_click_calls_the_server_which_edits_a_locked_entity_and_answers_only_the_caller() {
    let home = Home::new();
    home.write(
        "lamp.js",
        "(function () {
            this.remotelyCallable = ['press'];
            this.secret = function () { print('secret reached'); };
            this.press = function (id, words) {
                Entities.editEntity(id, {color: [0, 0, 255]});
                var whileLocked = Entities.getEntityProperties(id).color.blue;
                Entities.editEntity(id, {locked: false});
                Entities.editEntity(id, {color: [0, 255, 0]});
                Entities.editEntity(id, {locked: true});
                Entities.callEntityClientMethod(Script.remoteCallerID, id, 'answer',
                    [words[0], Script.remoteCallerID === words[1], Script.context, whileLocked]);
            };
        })",
    );
    let script = "(function () { this.remotelyCallable = ['answer']; \
        this.preload = function () { print('lamp ready'); }; \
        this.answer = function (id, words) { print('answer ' + words); }; \
        this.clickDownOnEntity = function (id) { Entities.callEntityServerMethod(id, 'secret'); \
        Entities.callEntityServerMethod(id, 'press', ['größe', MyAvatar.sessionUUID]); }; })";
    let world = home.world(json!([card(json!({
        "position": [0, 1.6, -2], "locked": true, "script": script, "serverScripts": "./lamp.js",
    }))]));
    let (server, address) = serve(&home, &world, &[]);
    let [mut session, elsewhere] = [(); 2].map(|()| Session::start("0.52", false));
    let client = session.visit(&[&address]);
    let mut onlooker = elsewhere.visit(&[&format!("{address}/0,0,10")]);
    client.wait_for_print("lamp ready");
    onlooker.wait_for_print("lamp ready");
    session.wait_to_see(RED);
    session.wait_for("labels", json!(CLOSED_PANEL));
    let resting = session.settle()["fittings"].as_u64().unwrap();
    session.ask("right aim 0.2 0 0 0.2 0 -1");
    session.wait_for("fittings", json!(resting + 1));
    session.click("right");
    client.wait_for_print("answer größe,true,entity_server,0");
    session.wait_to_see(GREEN);

    // Nobody sees the script server as a person.
    assert_eq!(onlooker.leave()["people"].as_array().unwrap().len(), 1);
    assert_eq!(onlooker.printed("answer"), [""; 0]);
    assert_eq!(server.printed("secret"), [""; 0]);
    assert_eq!(server.warnings(), [""; 0]);
}

#[test]
fn a_server_script_sees_people_come_and_go_and_trades_messages_with_them() {
    let home = Home::new();
    let server_script = on_preload(
        "Messages.subscribe('door'); Messages.messageReceived.connect(function (channel, text, sender) { \
         var person = AvatarList.getAvatar(sender); \
         if (person.displayName) Messages.sendMessage('hall', person.displayName + ' at ' + Math.round(person.position.x)); }); \
         AvatarList.avatarRemovedEvent.connect(function () { print('people ' + AvatarList.getAvatarIdentifiers().length); });",
    );
    let script = on_preload(
        "Messages.subscribe('hall'); Messages.messageReceived.connect(function (channel, text) { print('heard ' + text); }); \
         Script.setInterval(function () { Messages.sendMessage('door', 'knock'); }, 100);",
    );
    let world = home.world(json!([
        ground(),
        card(json!({"script": script})),
        card(json!({"serverScripts": server_script}))
    ]));
    let (server, address) = serve(&home, &world, &[]);
    let session = Session::start("0.52", false);
    let mut client = session.visit(&[&format!("{address}/7,0,0"), "--name", "Ada"]);
    client.wait_for_print("heard Ada at 7");
    client.leave();
    server.wait_for_print("people 0");
}

#[test]
fn a_call_waits_for_a_server_script_that_is_still_downloading() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let site = WebServer::answering(move |_| {
        let _ = released.recv();
        let script = "(function () { this.remotelyCallable = ['hello']; this.hello = function () { print('hello there'); }; })";
        ("200 OK".into(), script.into())
    });
    let home = Home::new();
    let script = on_preload(
        "Entities.callEntityServerMethod(id, 'hello'); Script.setTimeout(function () { print('has called'); }, 500);",
    );
    let world = home.world(json!([card(
        json!({"script": script, "serverScripts": format!("{}/a.js", site.url)})
    )]));
    let session = Session::start("0.52", false);
    let (server, address) = serve(&home, &world, &[]);
    let client = session.visit(&[&address]);
    client.wait_for_print("has called");
    drop(release);
    server.wait_for_print("hello there");
}

#[test]
fn what_server_scripts_change_is_served_and_not_saved() {
    let home = Home::new();
    let script = on_preload(&format!(
        "Entities.editEntity(id, {{name: 'edited'}}); Entities.deleteEntity('{}'); \
         Entities.addEntity({{type: 'Box', name: 'made'}}); this.unload = function () {{ print('has unloaded'); }};",
        id(2)
    ));
    let world = home.world(json!([
        card(json!({"serverScripts": script})),
        card(json!({"id": id(2)}))
    ]));
    let before = fs::read(&world).unwrap();
    let mut command = home.command(&["serve", &world, "--port", "0", "--save"]);
    command
        .env("RUST_LOG", "planetfall=info")
        .stderr(Stdio::piped());
    let (mut server, address) = Running::announcing(&mut command);
    eventually("the script's changes are served", || {
        let entities = home.inspect(&address, &[]);
        let mut names = Vec::from_iter(entities.iter().map(|entity| entity["name"].as_str()));
        names.sort();
        (names == [Some("edited"), Some("made")]).then_some(())
    });
    assert!(
        server
            .terminate()
            .succeeded()
            .stderr
            .contains(": has unloaded")
    );
    assert_eq!(fs::read(&world).unwrap(), before);
}

#[test]
fn scripts_start_and_reload_as_files_are_saved_and_a_failure_is_said_and_stops_no_other() {
    let home = Home::new();
    let world = home.world(json!([card(json!({}))]));
    let version = |name: &str| {
        let code = format!("Entities.editEntity(id, {{name: '{name}'}});");
        home.write("files/good.js", on_preload(&code))
    };
    version("one");
    let (server, address) = serve(&home, &world, &["--assets", "files", "--writable"]);
    home.inspect(&address, &[]);
    assert!(!server.log().contains("script server"));

    let scripts = [
        "./files/good.js",
        "atp:/absent.js",
        &on_preload("MyAvatar.position;"),
        &on_preload("for (;;) {}"),
    ];
    home.world(
        scripts
            .iter()
            .map(|script| card(json!({"serverScripts": script})))
            .collect(),
    );
    eventually("the script runs", || named(&home, &address, "one"));
    for words in ["atp:/absent.js cannot be loaded", "MyAvatar", "was stopped"] {
        eventually(words, || {
            server
                .warnings()
                .iter()
                .any(|line| line.contains(words))
                .then_some(())
        });
    }
    version("two");
    eventually("it is loaded again", || named(&home, &address, "two"));
}

#[test]
fn no_scripts_runs_none() {
    let home = Home::new();
    let site = WebServer::of(home.path(""));
    // The sound shows when the script server has seen the world.
    let world = home.world(json!([{
        "type": "Sound", "soundURL": format!("{}/absent.wav", site.url), "serverScripts": format!("{}/a.js", site.url),
    }]));
    let (server, address) = serve(&home, &world, &["--no-scripts"]);
    server.wait_for_log("cannot load");
    home.inspect(&address, &[]);
    assert_eq!(site.take_requests(), ["/absent.wav"]);
}

#[test]
fn a_domain_that_takes_edits_reads_neither_the_disk_nor_private_addresses() {
    for is_writable in [false, true] {
        let home = Home::new();
        let site = WebServer::of(home.path(""));
        for name in ["disk", "web", "mapped/mapped"] {
            let code = format!("print('ran {}');", name.rsplit('/').next().unwrap());
            home.write(&format!("{name}.js"), on_preload(&code));
        }
        let data = home.write("data.json", "{\"word\": \"private\"}");
        home.write("sound.raw", [0; 100]);
        let reader = on_preload(&format!(
            "try {{ print('read ' + Script.require('file://{data}').word); }} catch (error) {{ print('read nothing'); }}"
        ));
        let scripts = [
            "./disk.js",
            &format!("{}/web.js", site.url),
            "https://site.invalid/mapped.js",
            &reader,
        ];
        let sounds = ["./sound.raw".into(), format!("{}/sound.raw", site.url)];
        let entities = scripts
            .iter()
            .map(|script| card(json!({"serverScripts": script})))
            .chain(
                sounds
                    .iter()
                    .map(|url| json!({"type": "Sound", "soundURL": url})),
            );
        let mut options = vec!["--map", "https://site.invalid/=mapped"];
        options.extend(is_writable.then_some("--writable"));
        let (server, _) = serve(&home, &home.world(entities.collect()), &options);
        server.wait_for_print("ran mapped");
        if is_writable {
            for words in [
                ": read nothing",
                "a domain that takes edits does not read",
                "disk.js cannot be loaded: only a world opened from disk",
                "sound.raw: only a world opened from disk",
                "web.js cannot be loaded: it leads to this computer",
                "sound.raw: it leads to this computer",
            ] {
                server.wait_for_log(words);
            }
            assert_eq!(site.take_requests(), [""; 0]);
        } else {
            for words in ["ran disk", "ran web", "read private"] {
                server.wait_for_print(words);
            }
            assert_eq!(server.warnings(), [""; 0]);
        }
    }
}

#[test]
fn offline_asks_no_host_for_a_server_script() {
    let home = Home::new();
    let site = WebServer::of(home.path(""));
    let world = home.world(json!([card(
        json!({"serverScripts": format!("{}/a.js", site.url)})
    )]));
    let (server, _) = serve(&home, &world, &["--offline"]);
    server.wait_for_log("a.js cannot be loaded: it is not in the cache");
    assert_eq!(site.take_requests(), [""; 0]);
}
