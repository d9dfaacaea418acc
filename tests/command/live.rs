//! `planetfall ADDRESS` against a compositor in another process, in both generations.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value as Json, json};

use crate::support::*;

const RED: [u8; 3] = [255, 0, 0];
const GREEN: [u8; 3] = [0, 255, 0];

struct Session {
    home: Home,
    compositor: Running,
    environment: Vec<(&'static str, String)>,
    _bus: Option<Running>,
}

impl Session {
    fn start(generation: &str, with_bus: bool) -> Self {
        let home = Home::new();
        let mut environment = vec![
            ("STARDUST_INSTANCE", "stardust-7".into()),
            ("STARDUST_STARTUP_TOKEN", "a token".into()),
        ];
        let bus = with_bus.then(|| {
            let listen = format!("--address=unix:path={}", home.path("test-bus").display());
            let (bus, address) = Running::announcing(home.program("dbus-daemon").args([
                "--session",
                "--print-address",
                &listen,
            ]));
            environment.push(("DBUS_SESSION_BUS_ADDRESS", address));
            bus
        });
        let mut command = home.command(&["compositor", generation]);
        let compositor = Running(
            command
                .envs(environment.clone())
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut session = Self {
            home,
            compositor,
            environment,
            _bus: bus,
        };
        session.ask("");
        session
    }

    fn ask(&mut self, line: &str) -> Json {
        writeln!(self.compositor.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        BufReader::new(self.compositor.0.stdout.as_mut().unwrap())
            .read_line(&mut answer)
            .unwrap();
        let status: Json = serde_json::from_str(&answer).unwrap();
        assert_eq!(status["faults"], json!([]));
        status
    }

    fn client(&self, arguments: &[&str]) -> Command {
        let mut command = self.home.command(arguments);
        command
            .envs(self.environment.clone())
            .stderr(Stdio::piped());
        command
    }

    /// Waits until the centre of the view has this colour. Gives the fewest triangles of any frame meanwhile.
    fn wait_to_see(&mut self, color: [u8; 3]) -> u64 {
        let mut fewest = u64::MAX;
        eventually(&format!("{color:?} is in view"), || {
            fewest = fewest.min(
                self.ask("draw view.png")["fewest_triangles"]
                    .as_u64()
                    .unwrap(),
            );
            close(
                image::open(self.home.path("view.png"))
                    .unwrap()
                    .into_rgb8()
                    .get_pixel(160, 90)
                    .0,
                color,
                2,
            )
            .then_some(fewest)
        })
    }

    fn wait_for(&mut self, key: &str, value: Json) -> Json {
        eventually(&format!("{key} is {value}"), || {
            Some(self.ask("")).filter(|status| status[key] == value)
        })
    }
}

fn cube(number: u32, position: [f32; 3], color: [u8; 3]) -> Json {
    json!({"id": id(number), "type": "Box", "unlit": true, "position": position, "color": color})
}

fn edits_show_without_a_flicker(generation: &str) {
    let mut session = Session::start(generation, false);
    let wall = cube(1, [0.0, 1.6, -4.0], [0, 0, 255]);
    let world = session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -2.0], RED)]));
    let (_domain, address) = session.home.serve(&world, &[]);
    let mut client = Running(session.client(&[&address]).spawn().unwrap());
    session.wait_to_see(RED);
    session.wait_for("labels", json!(["Welcome to 127.0.0.1"]));

    session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -2.0], GREEN)]));
    assert!(session.wait_to_see(GREEN) >= 24);

    // A move gives it a node of its own, further moves load nothing, and at rest it is merged again.
    session
        .home
        .world(json!([wall, cube(2, [1.0, 1.6, -2.0], GREEN)]));
    assert!(session.wait_to_see([0, 0, 255]) >= 24);
    let loads = session.wait_for("models", json!(2))["loads"].clone();
    session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -3.0], GREEN)]));
    assert!(session.wait_to_see(GREEN) >= 24);
    assert_eq!(session.ask("")["loads"], loads);
    eventually("it is merged", || {
        let status = session.ask("");
        assert!(status["fewest_triangles"].as_u64().unwrap() >= 24);
        (status["models"] == 1).then_some(())
    });

    session.home.world(json!([wall]));
    assert!(session.wait_to_see([0, 0, 255]) >= 12);
    session.wait_for("labels", json!([]));
    client.terminate().succeeded();
    session.wait_for("models", json!(0));
}

#[test]
fn edits_show_without_a_flicker_on_052() {
    edits_show_without_a_flicker("0.52");
}

#[test]
fn edits_show_without_a_flicker_on_051() {
    edits_show_without_a_flicker("0.51");
}

#[test]
fn with_a_session_bus_the_feet_are_at_the_spawn_point_wherever_the_head_is() {
    for generation in ["0.52", "0.51"]
        .into_iter()
        .filter(|_| has_program("dbus-daemon"))
    {
        let mut session = Session::start(generation, true);
        // Seated, a metre above the floor, away from the origin and turned aside.
        session.ask("head 3 -0.6 -2 70");
        let world = json!({"Version": 154, "Paths": {"/": "/100,20,0/0,1,0,0"}, "Entities": [cube(1, [100.0, 21.0, 2.0], RED)]});
        let world = session.home.write("far.json", world.to_string());
        let mut client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_see(RED);
        assert_eq!(
            session.wait_for("labels", json!(["Welcome to far.json"]))["startup_tokens"],
            json!(["a token"])
        );
        client.terminate().succeeded();
        session.wait_for("labels", json!([]));

        // With no address it goes back to the last one.
        Outcome::of(&mut session.client(&["--after", "0.2", "--report", "report.json"]))
            .succeeded();
        let report = session.home.json("report.json");
        assert!(
            report["entities"] == 1
                && report["compositor"]["models"] == 1
                && report["frames"]["count"].as_u64().unwrap() > 0,
            "{report}"
        );
    }
}

#[test]
fn a_compositor_that_goes_away_ends_the_visit_in_plain_words() {
    for (generation, with_bus) in [
        ("0.52", false),
        ("0.52", has_program("dbus-daemon")),
        ("0.51", false),
    ] {
        let mut session = Session::start(generation, with_bus);
        let mut client = Running(session.client(&["--demo"]).spawn().unwrap());
        eventually("something is drawn", || {
            (session.ask("")["models"] != 0).then_some(())
        });
        session.compositor.0.kill().unwrap();
        client
            .outcome()
            .failed(1, "error: the Stardust compositor has gone away");
        Outcome::of(&mut session.client(&["localhost"]))
            .failed(1, "no Stardust session is running");
    }
}

#[test]
fn the_last_address_of_format_1_is_read() {
    let session = Session::start("0.52", false);
    let world = session
        .home
        .world(json!([cube(1, [0.0; 3], RED), cube(2, [0.0; 3], RED)]));
    session.home.write(
        ".local/state/planetfall/last-address.json",
        format!(r#"{{"version":1,"address":"file://{world}"}}"#),
    );
    Outcome::of(&mut session.client(&["--after", "0", "--report", "report.json"])).succeeded();
    assert_eq!(session.home.json("report.json")["entities"], 2);
}
