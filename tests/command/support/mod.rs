mod client;
mod corpus;
mod directory;
mod entities;
mod font;
mod http;
mod lighting;
mod models;
mod mutation;
mod relay;
mod session;
mod shared;
mod slow_host;

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use image::RgbImage;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub use self::{
    client::Client,
    corpus::World,
    directory::RecordedDirectory,
    entities::*,
    font::square_font,
    http::{Request, WebServer, directory_of},
    lighting::*,
    models::{ball, sheet},
    mutation::mutate,
    relay::Relay,
    session::{CLOSED_PANEL, Session},
    shared::shared,
    slow_host::SlowHost,
};

pub const PLANETFALL: &str = env!("CARGO_BIN_EXE_planetfall");
/// The part of a home's cache that the compositor reads.
const COMPOSITOR_FILES: &str = ".cache/planetfall/planetfall-v1/files";

/// A home of its own, with no Stardust session and no session bus.
pub struct Home(TempDir);

/// Killed when dropped.
pub struct Running(pub Child);

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Snapshot {
    pub picture: RgbImage,
    pub report: Json,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves a picture, and gives its URL.
    pub fn picture(&self, name: &str, picture: impl Into<image::DynamicImage>) -> String {
        picture.into().save(self.path(name)).unwrap();
        format!("file://{}", self.path(name).display())
    }

    /// Replaces the file in one step, as a watcher needs.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("unfinished"), content).unwrap();
        fs::rename(self.path("unfinished"), self.path(name)).unwrap();
        self.path(name).to_str().unwrap().into()
    }

    pub fn world(&self, entities: Json) -> String {
        self.write(
            "world.json",
            json!({"Version": 154, "Entities": entities}).to_string(),
        )
    }

    /// For `PLANETFALL_BROWSER`. The sandbox cannot run as root, and only there does the wrapper turn it off.
    pub fn browser(&self) -> Option<String> {
        has_program("chromium").then_some(())?;
        let wrapper =
            "#!/bin/sh\n[ $(id -u) != 0 ] || set -- --no-sandbox \"$@\"\nexec chromium \"$@\"\n";
        Some(self.write_program("browser", wrapper))
    }

    pub fn write_program(&self, name: &str, script: &str) -> String {
        let path = self.write(name, script);
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        path
    }

    pub fn json(&self, name: &str) -> Json {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(self.0.path())
            .stdin(Stdio::null());
        command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command
            .env("HOME", self.0.path())
            .env("XDG_RUNTIME_DIR", self.0.path())
            .env("PULSE_SERVER", self.path("no-sound"))
            // No test may reach the real directory. Nothing can listen on port 0.
            .env("HIFI_METAVERSE_URL", "http://127.0.0.1:0/");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(PLANETFALL);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn inspect(&self, address: &str, more: &[&str]) -> Vec<Json> {
        let outcome = self
            .run(&[&["inspect", address], more].concat())
            .succeeded();
        serde_json::from_str::<Json>(&outcome.stdout).unwrap()["Entities"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// 200 pixels square with a right angle of view, unless `more` gives a size.
    pub fn snapshot(&self, address: &str, more: &[&str]) -> Snapshot {
        let lens: &[&str] = if more.contains(&"--size") {
            &[]
        } else {
            &["--size", "200x200", "--fov", "90"]
        };
        let outcome = self
            .run(
                &[
                    &[
                        "snapshot",
                        address,
                        "-o",
                        "out.png",
                        "--report",
                        "report.json",
                    ],
                    lens,
                    more,
                ]
                .concat(),
            )
            .succeeded();
        Snapshot {
            picture: image::open(self.path("out.png")).unwrap().into_rgb8(),
            report: self.json("report.json"),
            stderr: outcome.stderr,
        }
    }

    /// Gives the domain's address too. It is offline, since the server scripts and sounds of a corpus world name real hosts.
    pub fn serve(&self, world: &str, more: &[&str]) -> (Running, String) {
        Running::announcing(
            &mut self.command(&[&["serve", world, "--port", "0", "--offline"], more].concat()),
        )
    }

    /// The models and textures that the cache holds for the compositor.
    pub fn compositor_files(&self) -> Vec<PathBuf> {
        files_under(&self.path(COMPOSITOR_FILES))
    }

    /// Those named `<32 hex digits>-<serial>-<hash>.<extension>`.
    pub fn short_lived_files(&self) -> Vec<PathBuf> {
        let mut files = self.compositor_files();
        files.retain(|file| file.file_name().unwrap().to_str().unwrap().find('-') == Some(32));
        files
    }

    pub fn baked_files(&self) -> Vec<PathBuf> {
        files_under(&self.path(".cache"))
            .into_iter()
            .filter(|file| file.extension().is_some_and(|ending| ending == "glb"))
            .collect()
    }
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(&self, status: i32, words: &str) {
        assert!(
            self.status == Some(status)
                && self.stderr.contains(words)
                && !self.stderr.contains("panicked"),
            "{:?}: {}",
            self.status,
            self.stderr
        );
    }
}

impl Running {
    /// With its input and output open to the test.
    pub fn piped(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Starts a server whose first line of output is its address.
    pub fn announcing(command: &mut Command) -> (Self, String) {
        let mut server = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut address = String::new();
        BufReader::new(server.0.stdout.as_mut().unwrap())
            .read_line(&mut address)
            .unwrap();
        assert!(!address.is_empty(), "{command:?} gave no address");
        (server, address.trim().into())
    }

    /// Gives its exit status.
    fn wait(&mut self) -> Option<i32> {
        eventually("the process ends", || self.0.try_wait().unwrap()).code()
    }

    fn ask_to_end(&self) {
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        )
        .unwrap();
    }

    /// Waits for its end. Its standard error must be piped.
    pub fn outcome(&mut self) -> Outcome {
        Outcome {
            status: self.wait(),
            stdout: String::new(),
            stderr: std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap(),
        }
    }

    pub fn terminate(&mut self) -> Outcome {
        self.ask_to_end();
        self.outcome()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Snapshot {
    /// The pixel that shows the point `right` and `up` metres off the line of sight, one metre ahead.
    pub fn at(&self, right: f32, up: f32) -> [u8; 3] {
        self.picture
            .get_pixel((100.0 + right * 100.0) as u32, (100.0 - up * 100.0) as u32)
            .0
    }

    pub fn extent(&self, color: [u8; 3]) -> [u32; 4] {
        extent(&self.picture, color)
    }

    /// The reasons in the report's `skipped`.
    pub fn reasons(&self) -> Vec<&str> {
        let skipped = self.report["skipped"].as_array().unwrap();
        Vec::from_iter(skipped.iter().map(|each| each["reason"].as_str().unwrap()))
    }

    pub fn triangles(&self) -> u64 {
        self.report["compositor"]["triangles"].as_u64().unwrap()
    }

    pub fn failed_assets(&self) -> Vec<&str> {
        self.report["assets"]["failed"]
            .as_array()
            .unwrap()
            .iter()
            .map(|failure| failure["url"].as_str().unwrap())
            .collect()
    }

    pub fn mean_difference(&self, other: &Self) -> f64 {
        let differences = self
            .picture
            .iter()
            .zip(other.picture.iter())
            .map(|(a, b)| f64::from(a.abs_diff(*b)));
        differences.sum::<f64>() / self.picture.len() as f64
    }
}

/// The first and last column, then row, that hold a colour.
pub fn extent(picture: &RgbImage, color: [u8; 3]) -> [u32; 4] {
    let found = picture
        .enumerate_pixels()
        .filter(|(.., pixel)| close(pixel.0, color, 3));
    found.fold(
        [u32::MAX, 0, u32::MAX, 0],
        |[left, right, top, bottom], (x, y, _)| {
            [left.min(x), right.max(x), top.min(y), bottom.max(y)]
        },
    )
}

pub fn close(a: [u8; 3], b: [u8; 3], tolerance: u8) -> bool {
    a.iter().zip(b).all(|(a, b)| a.abs_diff(b) <= tolerance)
}

#[track_caller]
pub fn assert_color(seen: [u8; 3], expected: [u8; 3]) {
    assert!(close(seen, expected, 2), "{seen:?}, not {expected:?}");
}

/// Polls until there is an answer. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn id(number: u32) -> String {
    format!("{{00000000-0000-0000-0000-{number:012}}}")
}

/// Says that a test was skipped for want of a program, unless CI requires it to run.
pub fn has_program(name: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(name).is_file());
    if !found {
        shared::skip(name);
    }
    found
}

/// Checks GLB files with the Khronos validator, if `PLANETFALL_VALIDATOR` names its npm package's folder.
/// As `has_program`, for a family of fonts.
pub fn has_font(family: &str) -> bool {
    let mut fonts = cosmic_text::fontdb::Database::new();
    fonts.load_system_fonts();
    let found = fonts
        .faces()
        .flat_map(|face| &face.families)
        .any(|(name, _)| name == family);
    if !found {
        shared::skip(format!("the font {family}"));
    }
    found
}

/// Those in the cache may have vertex colours above 1, which the compositor takes. An export may not.
pub fn validate(files: &[PathBuf]) {
    let Some(package) = std::env::var_os("PLANETFALL_VALIDATOR") else {
        return shared::skip("the glTF validator");
    };
    assert!(!files.is_empty());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/validate_gltf.js");
    let mut command = Command::new("node");
    command.arg(script).arg(package);
    if files
        .iter()
        .all(|file| file.parent().unwrap().ends_with(COMPOSITOR_FILES))
    {
        command.arg("--allow-bright-colors");
    }
    Outcome::of(command.args(files)).succeeded();
}

/// A field of `/proc/PID/status`. Nothing if the process has ended.
pub fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find(|line| line.starts_with(field))?
        .split_whitespace()
        .nth(1)?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}
