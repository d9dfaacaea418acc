//! The user's name, avatar, size and worn things, and typed commands.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::json;

use crate::support::*;

const NAMES_OF_OTHERS: &str = "AvatarList.getAvatarIdentifiers().filter(Boolean).map(id => AvatarList.getAvatar(id).displayName)";

#[test]
fn name_size_and_a_worn_model_change_during_a_visit_and_are_remembered() {
    let [ada, mut bo] = [(); 2].map(|()| Session::start("0.52", false));
    let world = ada
        .home
        .world(json!([{"type": "Empty", "script": watch("here:", NAMES_OF_OTHERS)}]));
    let (_domain, address) = ada.home.serve(&world, &[]);
    ada.home.write("worn/ball.glb", ball(200));
    let map = format!(
        "--map=https://worn.invalid/={}",
        ada.home.path("worn").display()
    );
    let onlooker = bo.visit(&[
        &format!("{address}/0,0,4"),
        "--name",
        "Bo",
        &map,
        "--offline",
    ]);
    let join = || {
        let mut command = ada.client(&[&address, "--chat", &map, "--offline"]);
        Running::piped(&mut command)
    };
    let top = |view: &image::RgbImage| {
        view.enumerate_pixels()
            .find(|(.., color)| color.0 != BLACK)
            .map(|(_, y, _)| y)
    };

    bo.wait_to_read("Welcome");
    let mut client = join();
    onlooker.wait_for_print("here: Visitor");
    bo.wait_for("models", json!(2));
    let mut typed = client.0.stdin.take().unwrap();
    writeln!(
        typed,
        "/nmae Ada\n/name Ada\n/size 2\n/wear https://worn.invalid/ball.glb"
    )
    .unwrap();
    onlooker.wait_for_print("here: Ada");
    writeln!(typed, "Hello").unwrap();
    let mut printed = BufReader::new(client.0.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(
        printed
            .next()
            .unwrap()
            .starts_with("/nmae is an unknown command")
    );
    bo.wait_to_read("Ada: Hello");
    assert!(printed.next().unwrap().ends_with(": Hello"));
    bo.wait_for("models", json!(3));
    bo.wait_for_view("Ada is tall", |view| top(view).is_some_and(|top| top < 60));
    client.terminate().succeeded();
    bo.wait_for("models", json!(0));

    let mut client = join();
    bo.wait_for("models", json!(3));
    bo.wait_for_view("Ada is tall again", |view| {
        top(view).is_some_and(|top| top < 60)
    });
    eventually("Ada is back", || {
        (onlooker.printed("here:").pop()? == "Ada").then_some(())
    });
    writeln!(client.0.stdin.as_mut().unwrap(), "/takeoff").unwrap();
    bo.wait_for("models", json!(2));
}

#[test]
fn others_see_a_scripts_avatar_entity_and_its_change_of_avatar_needs_a_yes() {
    let script = "(function () { if (MyAvatar.displayName !== 'Ada') return; \
        var id = Entities.addEntity({type: 'Box', unlit: true, color: [0, 255, 0], dimensions: [0.6, 0.6, 0.6], parentID: MyAvatar.sessionUUID, \
            parentJointIndex: MyAvatar.getJointIndex('Head'), localPosition: [0, 0, 0]}, 'avatar'); \
        print('hat ' + Entities.getEntityProperties(id).entityHostType); \
        MyAvatar.skeletonModelURL = 'https://avatars.invalid/a.fst'; })";
    let [mut ada, mut bo] = [(); 2].map(|()| Session::start("0.52", false));
    let worn = watch("avatar", "MyAvatar.skeletonModelURL || 'none'");
    let world = ada
        .home
        .world(json!([{"type": "Empty", "script": script}, {"type": "Empty", "script": worn}]));
    let (_domain, address) = ada.home.serve(&world, &[]);
    let _onlooker = bo.visit(&[&format!("{address}/0,0,3"), "--offline"]);
    for (answer, avatar) in [
        ("No, keep", "none"),
        ("Yes, change", "https://avatars.invalid/a.fst"),
    ] {
        let mut client = ada.visit(&[&address, "--name", "Ada", "--offline"]);
        client.wait_for_print("hat avatar");
        bo.wait_to_see(GREEN);
        ada.wait_to_read("A script wants to change your avatar");
        client.wait_for_print("avatar none");
        ada.press(&[answer]);
        ada.wait_to_read("Type an address");
        eventually("the answer has counted", || {
            (client.printed("avatar").pop()? == avatar).then_some(())
        });
        client.leave();
        bo.wait_to_see(BLACK);
    }
}

#[test]
fn a_command_is_answered_and_an_avatar_or_preferences_that_fail_are_told_of() {
    let mut session = Session::start("0.52", false);
    let (_domain, address) = session.home.serve(&session.home.world(json!([])), &[]);
    let mut command = session.client(&[&address, "--chat", "--offline"]);
    let mut client = Running(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let mut typed = client.0.stdin.take().unwrap();
    session.wait_to_read("Welcome");
    writeln!(typed, "/size 2").unwrap();
    session.wait_to_read("Done: /size 2");
    writeln!(typed, "/avatar https://gone.invalid/a.fst").unwrap();
    session.wait_to_read("Your avatar cannot be loaded");

    let stored = eventually("the avatar is stored", || {
        let mut files = files_under(&session.home.path("")).into_iter();
        files.find(|file| {
            file.ends_with("preferences.json")
                && std::fs::read_to_string(file).unwrap().contains("a.fst")
        })
    });
    std::fs::write(&stored, "{\"vers").unwrap();
    writeln!(typed, "/size 1").unwrap();
    session.wait_to_read("Cannot save your preferences");
    assert_eq!(std::fs::read(stored).unwrap(), b"{\"vers");
}
