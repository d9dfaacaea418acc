//! How soon a builder's edit is drawn in tutorial-2018. The method is that of `following`.

use std::{fs, thread::sleep, time::Duration};

use crate::{Target, cost::wait_for_quiet, print_ratio, support::*};

const DELAYS_MS: [u64; 10] = [20, 35, 50, 65, 80, 100, 150, 200, 400, 1600];
const WANTED_MS: f64 = 100.0;
/// A delay is enough if it is for this many edits in a row, each there and back.
const TRIALS: usize = 2;
/// On the box that `/add` puts ahead of the visitor.
const PIXEL: [u32; 2] = [104, 108];

pub fn in_the_tutorial() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let mut session = Session::start("0.52", false);
    session.home.write(
        "paths.json",
        fs::read(world.folder.join("paths.json")).unwrap(),
    );
    let file = session
        .home
        .write("world.json", fs::read(&world.file).unwrap());
    let map = format!("--map=atp:/={}", world.folder.join("assets").display());
    let mut client = session.build(&file, &["--offline", &map]);
    client.type_lines(&[
        "/add box",
        "/set color #ff0000",
        "/set unlit true",
        "/set name probe",
    ]);
    let position = eventually("the box is saved", || {
        let world = session.home.json("world.json");
        let last = world["Entities"].as_array()?.last()?;
        (last["name"] == "probe")
            .then(|| ["x", "y", "z"].map(|axis| last["position"][axis].as_f64().unwrap()))
    });
    let [x, y, z] = position;
    wait_for_quiet(&mut session, &client);
    for (what, edit) in [
        ("move", format!("/set position {x} {} {z}", y + 1.0)),
        ("new colour", "/set color #0000ff".into()),
        ("new size", "/set dimensions 0.05".into()),
    ] {
        let enough = DELAYS_MS.into_iter().find(|delay| {
            let mut shows = |line: &str, is_red: bool| {
                client.type_lines(&[line]);
                sleep(Duration::from_millis(*delay));
                let seen = session.view().get_pixel(PIXEL[0], PIXEL[1]).0;
                wait_for_quiet(&mut session, &client);
                close(seen, RED, 60) == is_red
            };
            (0..TRIALS).all(|_| shows(&edit, false) & shows("/undo", true))
        });
        print_ratio(
            &format!("In tutorial-2018, a {what} of the selected entity is drawn within / wanted"),
            [
                enough.map_or(f64::INFINITY, |delay| delay as f64),
                WANTED_MS,
            ],
            "ms",
            Target::AtMost(1.0),
        );
    }
    client.leave();
}
