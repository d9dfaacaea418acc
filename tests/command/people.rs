//! Two clients in one domain.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::json;

use crate::support::*;

fn join(session: &mut Session, address: &str, more: &[&str]) -> Running {
    let mut command = session.client(&[&[address, "--chat"], more].concat());
    let client = Running::piped(&mut command);
    session.wait_to_read("Welcome");
    client
}

fn sees_something(session: &mut Session, wanted: bool) {
    eventually(&format!("something is ahead: {wanted}"), || {
        ((session.centre().0 != BLACK) == wanted).then_some(())
    });
}

#[test]
fn two_clients_see_each_other_move_and_chat_and_one_can_ignore_the_other() {
    for protocol in ["v154", "v133"] {
        let [mut ada, mut bo] = [(); 2].map(|()| Session::start("0.52", false));
        let (_domain, address) = ada
            .home
            .serve(&ada.home.world(json!([])), &["--protocol", protocol]);
        let mut adas = join(&mut ada, &address, &["--name", "Ada"]);
        let mut bos = join(
            &mut bo,
            &format!("{address}/0,0,-3/0,1,0,0"),
            &["--name", "Bo"],
        );
        sees_something(&mut ada, true);
        sees_something(&mut bo, true);
        bo.ask("head 0.7 0 0 0");
        sees_something(&mut ada, false);
        sees_something(&mut bo, false);

        // Bo holds a hand where his head was.
        bo.ask("head 0.5 0 0 0");
        bo.ask("left-hand aim 0 0 0 0 1 0");
        sees_something(&mut ada, true);
        bo.ask("left-hand taken 1");
        sees_something(&mut ada, false);

        writeln!(bos.0.stdin.as_mut().unwrap(), "Hello there").unwrap();
        let mut printed = BufReader::new(adas.0.stdout.take().unwrap()).lines();
        assert_eq!(printed.next().unwrap().unwrap(), "Bo: Hello there");
        ada.press(&["Planetfall", "People"]);
        ada.wait_to_read("Bo: Hello there");
        ada.ask("type Hello, Bo!");
        bo.wait_to_read("Ada: Hello, Bo!");
        ada.wait_to_read("Ada: Hello, Bo!");

        ada.press(&["Ignore"]);
        ada.wait_for("models", json!(0));
        ada.press(&["Notice"]);
        ada.wait_for("models", json!(2));
        bos.terminate().succeeded();
        ada.wait_for("models", json!(0));
    }
}

#[test]
fn each_corpus_avatar_is_seen_in_the_pose_that_was_sent() {
    let Some(shared) = shared() else { return };
    let home = Home::new();
    let models = shared.join("corpus/models");
    let (_domain, address) = home.serve(&home.world(json!([])), &[]);
    let map = format!("--map=https://avatars.invalid/={}", models.display());
    for avatar in [
        "avatar-glb/default_avatar.glb",
        "avatar-fst/stickMilad_whiskers_rigged.fst",
        "gone.fst",
    ] {
        let mut session = Session::start("0.52", false);
        // The right hand is raised to the side, and the left hangs.
        session.ask("right-hand aim 0.55 0.15 0 1 1 0");
        let url = format!("https://avatars.invalid/{avatar}");
        // The notice of a missing avatar may take the welcome's place, so that is not waited for.
        let spot = format!("{address}/0,0,-2/0,1,0,0");
        let mut wearer = session.visit(&[&spot, "--avatar", &url, &map, "--offline"]);
        wearer.wait_for_log("the whole world is on show");
        let mut onlooker = Session::start("0.52", false);
        let mut client = onlooker.visit(&[&format!("{address}/0,0,2"), &map, "--offline"]);
        onlooker.wait_to_read("Welcome");
        // The onlooker crouches at the origin, which leaves their panel behind them.
        onlooker.ask("head 0 -0.6 -2 0");
        let is_missing = avatar == "gone.fst";
        if is_missing {
            client.wait_for_log(&format!("cannot load {url}"));
        }
        onlooker.wait_for_view(&format!("{avatar} is posed"), |view| {
            let holds = |left: u32, right: u32, top: u32, bottom: u32| {
                (left..right).any(|x| (top..bottom).any(|y| view[(x, y)].0 != BLACK))
            };
            if is_missing {
                return holds(95, 105, 80, 100);
            }
            // Two metres away, 50 pixels are a metre. The arms of a default pose would reach both ways.
            holds(70, 80, 58, 72)
                && !holds(122, 200, 0, 200)
                && holds(90, 110, 140, 152)
                && !holds(0, 200, 162, 200)
        });
        let report = client.leave();
        assert_eq!(report["people"], json!(["Visitor"]));
        assert_eq!(report["entities"], 0);
        let failed = report["assets"]["failed"].as_array().unwrap();
        assert_eq!(
            failed.iter().any(|failure| failure["url"] == url),
            is_missing
        );
        wearer.leave();
    }
}

#[test]
fn chat_has_the_name_that_the_domain_gave_and_survives_bad_bytes() {
    let [mut first, second] = [(); 2].map(|()| Session::start("0.52", false));
    let listen = "(function () { Messages.subscribe('chat'); Messages.messageReceived.connect((_, text) => print('from ' + JSON.parse(text).displayName)); print('ready'); })";
    let (_domain, address) = first.home.serve(
        &first.home.world(json!([{"type": "Box", "script": listen}])),
        &[],
    );
    let listener = first.visit(&[&address]);
    listener.wait_for_print("ready");
    first.wait_to_read("Welcome");
    // The lines are written before the speaker has joined.
    let mut speaker = Running(
        second
            .client(&[&address, "--chat"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    speaker
        .0
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\xff\xfe\ncaf\xe9\n")
        .unwrap();
    first.wait_to_read("Visitor_1: café");
    listener.wait_for_print("from Visitor_1");
}
