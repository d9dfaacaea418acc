//! The built-in compositor in a process of its own, as a user's Stardust session would be.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use image::RgbImage;
use serde_json::{Value as Json, json};

use super::{Client, Home, PLANETFALL, Running, close, eventually, has_program};

/// The labels of the closed panel, sorted as `Session::ask` gives them.
pub const CLOSED_PANEL: [&str; 2] = ["No microphone", "Planetfall"];

/// The panel is at rest once it has not changed for this many of the compositor's frames.
const FRAMES_AT_REST: u64 = 18;
/// The same for a world, whose bakes can be a second apart.
const FRAMES_WITHOUT_LOADS: u64 = 180;

pub struct Session {
    pub home: Home,
    pub compositor: Running,
    environment: Vec<(&'static str, String)>,
    _bus: Option<Running>,
}

impl Session {
    /// 0.52 with and without a bus, which is to say with and without asteroids.
    pub fn both_of_052() -> impl Iterator<Item = Self> {
        [false, true]
            .into_iter()
            .filter(|with_bus| !with_bus || has_program("dbus-daemon"))
            .map(|with_bus| Self::start("0.52", with_bus))
    }

    /// Its user has seen the cards of controls already.
    pub fn start(release: &str, with_bus: bool) -> Self {
        let session = Self::of_a_new_user(release, with_bus);
        let seen = json!({"controls_seen": ["controllers", "hands", "mouse"]});
        session
            .home
            .write(".local/state/planetfall/preferences.json", seen.to_string());
        session
    }

    pub fn of_a_new_user(release: &str, with_bus: bool) -> Self {
        let home = Home::new();
        let mut environment = vec![
            ("STARDUST_INSTANCE", "stardust-7".into()),
            ("STARDUST_STARTUP_TOKEN", "a token".into()),
        ];
        let bus = with_bus.then(|| {
            let listen = format!("--address=unix:path={}", home.path("test-bus").display());
            let (bus, address) = Running::announcing(
                home.program("dbus-daemon")
                    .args(["--session", "--print-address", &listen])
                    .stderr(Stdio::null()),
            );
            environment.push(("DBUS_SESSION_BUS_ADDRESS", address));
            bus
        });
        let mut command = home.command(&["compositor", release]);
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

    pub fn ask(&mut self, line: &str) -> Json {
        writeln!(self.compositor.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        BufReader::new(self.compositor.0.stdout.as_mut().unwrap())
            .read_line(&mut answer)
            .unwrap();
        let mut status: Json = serde_json::from_str(&answer).unwrap();
        status["labels"]
            .as_array_mut()
            .unwrap()
            .sort_by_key(Json::to_string);
        assert_eq!(status["faults"], json!([]));
        status
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.home.program(program);
        command.envs(self.environment.clone());
        command
    }

    /// With no sky, so that only the world's own models are counted.
    pub fn client(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(PLANETFALL);
        command
            .args(arguments)
            .arg("--no-sky")
            .stderr(Stdio::piped());
        command
    }

    /// A `client` whose log and report the test reads.
    pub fn visit(&self, arguments: &[&str]) -> Client {
        Client::start(&self.home, &mut self.client(arguments))
    }

    /// `planetfall edit`, once its world has loaded. It takes typed commands.
    pub fn build(&self, address: &str, more: &[&str]) -> Client {
        let mut command = self.client(&[&["edit", address, "--chat"], more].concat());
        let client = Client::start(
            &self.home,
            command.stdin(Stdio::piped()).stdout(Stdio::null()),
        );
        client.wait_for_log("the whole world is on show");
        client
    }

    /// As `visit`, but with the sky, and so with the sky light.
    pub fn visit_with_sky(&self, arguments: &[&str]) -> Client {
        Client::start(&self.home, self.program(PLANETFALL).args(arguments))
    }

    /// What the head sees, with the lens of `Home::snapshot`. The panel and its notices are below row 115.
    pub fn view(&mut self) -> RgbImage {
        self.ask("square view.png");
        image::open(self.home.path("view.png")).unwrap().into_rgb8()
    }

    #[track_caller]
    pub fn wait_for_view(&mut self, what: &str, is_so: impl Fn(&RgbImage) -> bool) {
        eventually(what, || is_so(&self.view()).then_some(()));
    }

    /// The colour at the centre of the view, and the fewest triangles of any frame since the last question.
    pub fn centre(&mut self) -> ([u8; 3], u64) {
        let fewest = self.ask("draw view.png")["fewest_triangles"]
            .as_u64()
            .unwrap();
        let view = image::open(self.home.path("view.png")).unwrap().into_rgb8();
        (view.get_pixel(160, 90).0, fewest)
    }

    /// Waits until the centre of the view has this colour. Gives the fewest triangles of any frame meanwhile.
    #[track_caller]
    pub fn wait_to_see(&mut self, color: [u8; 3]) -> u64 {
        let mut fewest = u64::MAX;
        eventually(&format!("{color:?} is in view"), || {
            let (seen, triangles) = self.centre();
            fewest = fewest.min(triangles);
            close(seen, color, 2).then_some(fewest)
        })
    }

    pub fn wait_for(&mut self, key: &str, value: Json) -> Json {
        self.wait_until(&format!("{key} is {value}"), |status| status[key] == value)
    }

    /// Waits for a text that starts with these words.
    pub fn wait_to_read(&mut self, start: &str) -> Json {
        self.wait_until(&format!("\"{start}\" is on show"), |status| {
            shows(status, start)
        })
    }

    fn wait_until(&mut self, what: &str, is_so: impl Fn(&Json) -> bool) -> Json {
        let mut last = Json::Null;
        let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            eventually(what, || {
                last = self.ask("");
                is_so(&last).then(|| last.clone())
            })
        }));
        found.unwrap_or_else(|_| panic!("{last}"))
    }

    /// Until what is drawn besides the world has stopped changing.
    pub fn settle(&mut self) -> Json {
        let mut changed = self.ask("");
        eventually("the panel is at rest", || {
            let status = self.ask("");
            if status["fittings"] != changed["fittings"] || status["labels"] != changed["labels"] {
                changed = status.clone();
            }
            (frames_between(&changed, &status) >= FRAMES_AT_REST).then_some(status)
        })
    }

    /// After a move of the head. Nothing in the status says where the panel is.
    pub fn wait_for_the_panel_to_follow(&mut self) {
        self.ask("wait 120");
    }

    /// Waits until the world has loaded and no more models come. Gives the number of loads so far.
    #[track_caller]
    pub fn wait_for_arrival(&mut self) -> Json {
        let mut changed = self.wait_to_read("Welcome");
        eventually("no more models are loaded", || {
            let status = self.ask("");
            if status["loads"] != changed["loads"] {
                changed = status.clone();
            }
            (frames_between(&changed, &status) >= FRAMES_WITHOUT_LOADS).then_some(())
        });
        changed["loads"].take()
    }

    /// Leaves time for a bake that has begun to be loaded.
    #[track_caller]
    pub fn assert_no_loads_since(&mut self, loads: &Json) {
        let status = self.ask(&format!("wait {FRAMES_WITHOUT_LOADS}"));
        assert_eq!(&status["loads"], loads, "models were loaded");
    }

    /// Points a device at a button and clicks it.
    pub fn press_with(&mut self, device: &str, button: &str) {
        self.wait_to_read(button);
        self.settle();
        self.ask(&format!("{device} find {button}"));
        self.settle();
        self.click(device);
    }

    pub fn press(&mut self, buttons: &[&str]) {
        for button in buttons.iter() {
            self.press_with("mouse", button);
        }
    }

    pub fn click(&mut self, device: &str) {
        self.ask(&format!("{device} select 1"));
        self.ask(&format!("{device} select 0"));
    }

    /// A press that is long enough to teleport, where no marker is expected.
    pub fn hold_select(&mut self, device: &str, ray: &str) {
        self.ask(&format!("{device} aim {ray}"));
        self.ask("wait 30");
        self.ask(&format!("{device} select 1"));
        self.ask("wait 60");
        self.ask(&format!("{device} select 0"));
    }

    /// Holds the device's button until the marker shows, and lets go. `ray` is two points of the room.
    pub fn teleport(&mut self, device: &str, ray: &str) {
        self.ask(&format!("{device} aim {ray}"));
        // The floating notice, which may come or go meanwhile, is one text and one model.
        let aids = |status: &Json| {
            status["fittings"].as_i64().unwrap() - status["labels"].as_array().unwrap().len() as i64
        };
        let aiming = aids(&self.settle()) + if device == "mouse" { 1 } else { 2 };
        self.ask(&format!("{device} select 1"));
        eventually("the marker shows", || {
            (aids(&self.settle()) == aiming).then_some(())
        });
        self.ask(&format!("{device} select 0"));
    }
}

fn frames_between(earlier: &Json, later: &Json) -> u64 {
    later["frames"].as_u64().unwrap() - earlier["frames"].as_u64().unwrap()
}

fn shows(status: &Json, start: &str) -> bool {
    status["labels"]
        .as_array()
        .unwrap()
        .iter()
        .any(|label| label.as_str().unwrap().starts_with(start))
}
