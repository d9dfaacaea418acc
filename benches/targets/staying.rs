//! What being in a world costs, against arriving in it.

use std::{f32::consts::FRAC_1_SQRT_2, thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    Target,
    cost::{Cost, Visit, wait_for_quiet},
    print_ratio,
    support::*,
    worlds,
};

const STEP_METRES: f32 = 0.5;
const STEPS: u32 = 84;
const METRES_PER_SECOND: f32 = 1.4;
const IDLE: Duration = Duration::from_secs(60);

fn print_writes(what: &str, costs: [Cost; 2]) {
    assert!(
        costs[1].megabytes_written > 0.0,
        "no writes are counted: set TMPDIR to a folder on a disk"
    );
    print_ratio(
        what,
        costs.map(|cost| cost.megabytes_written),
        "MB written",
        Target::AtMost(0.1),
    );
}

/// From the middle of the floor to a corner. What the client still does after the last step counts too.
pub fn walking() {
    // The head is tracked only on a session bus.
    if !has_program("dbus-daemon") {
        return;
    }
    let mut session = Session::start("0.52", true);
    let world = session
        .home
        .world(worlds::balls(&session.home, 2000).into());
    let visit = Visit::arrive(&mut session, &world);
    let before = Cost::of(&visit.client);
    for step in 1..=STEPS {
        let along = step as f32 * STEP_METRES * FRAC_1_SQRT_2;
        session.ask(&format!("head {along} 0 -{along} -45"));
        sleep(Duration::from_secs_f32(STEP_METRES / METRES_PER_SECOND));
    }
    let costs = [
        wait_for_quiet(&mut session, &visit.client) - before,
        visit.arriving,
    ];
    visit.leave();
    let what = "Walking 42 m among 1,000 models / arriving";
    print_writes(what, costs);
    print_ratio(
        what,
        costs.map(|cost| cost.cpu),
        "CPU s",
        Target::AtMost(0.25),
    );
}

/// The script starts after the arrival, which would otherwise have no end.
pub fn day_cycle() {
    let mut session = Session::start("0.52", false);
    let mut world = worlds::balls(&session.home, 2000);
    let lamp = lamplight(json!({"position": [0, 2.5, -3], "color": [255, 180, 100]}));
    world.push(lamp.clone());
    let (_domain, address) = worlds::serve(&session.home, &world);
    let visit = Visit::arrive(&mut session, &address);
    let before = Cost::of(&visit.client);
    let (lamp, zone) = (&lamp["id"], &worlds::zone()["id"]);
    let [x, y, z] = worlds::SUN_DIRECTION;
    let code = format!(
        "var pulses = 0, turns = 0; \
         Script.setInterval(() => Entities.editEntity({lamp}, {{intensity: 10 + 8 * Math.sin(++pulses / 3)}}), 100); \
         Script.setInterval(() => Entities.editEntity({zone}, {{keyLight: {{direction: \
             Vec3.multiplyQbyV(Quat.angleAxis(0.1 * ++turns, Vec3.normalize({{x: 1, y: 0, z: -1}})), {{x: {x}, y: {y}, z: {z}}})}}}}), 5000); \
         print('started');"
    );
    worlds::start_script(&session.home, &world, &code);
    visit.client.wait_for_print("started");
    sleep(IDLE);
    let costs = [Cost::of(&visit.client) - before, visit.arriving];
    let what = "A minute under a day cycle and a pulsing lamp / arriving";
    print_writes(what, costs);
    print_ratio(what, costs.map(|cost| cost.cpu), "CPU s", Target::None);

    // A client that ignored the edits would write nothing at all.
    let first = session.view();
    session.wait_for_view("the lamp is seen to pulse", |view| {
        let levels = view.iter().zip(first.iter());
        levels
            .filter(|(now, then)| now.abs_diff(**then) > 10)
            .count()
            > 1000
    });
    assert_eq!(visit.client.warnings(), [""; 0]);
    visit.leave();
}
