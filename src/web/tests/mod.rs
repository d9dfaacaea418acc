//! The real Chromium, against servers that the tests start on loopback.

mod files;
mod lifetime;
mod network;
mod pages;
mod sound;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Mutex, MutexGuard},
    thread::sleep,
    time::Instant,
};

use glam::Vec2;
use hyper_util::client::proxy::matcher::Matcher;
use image::RgbaImage;
use serde_json::json;
use tempfile::TempDir;

use super::{program::find_browser, *};
use crate::{
    assets::{
        cache::Cache,
        fetch::{
            FetchOptions, Fetcher, Trust,
            tests::{
                PRIVATE, PUBLIC, made_up_trust,
                server::{Server, head, ok, redirect},
            },
        },
    },
    base::lock,
    testing::{id, skip},
};

const TEST_TIMEOUT: Duration = Duration::from_secs(90);
/// Every page's `scriptURL`. It runs what `Fixture::run` sends.
const RUNNER: &str = "data:,EventBridge.scriptEventReceived.connect(async (message) => { \
    if (!message.run) return; \
    let result; try { result = await (0, eval)(message.run); } catch (error) { result = error.name; } \
    if (message.answer) EventBridge.emitWebEvent({ result }); }); EventBridge.emitWebEvent('ready');";

/// Several browsers at once would starve each other on a small machine.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// What a test may choose before it has a browser.
struct Setup {
    folder: TempDir,
    settings: BrowserSettings,
    options: FetchOptions,
    trust: Trust,
    proxies: Matcher,
    patience: Duration,
    /// Shell commands, run before the browser.
    prelude: String,
}

struct Fixture {
    browser: Browser,
    /// Those that no test has taken, but for frames.
    events: Vec<(Uuid, PageEvent)>,
    frames: BTreeMap<Uuid, PageFrame>,
    folder: TempDir,
    runtime: tokio::runtime::Runtime,
    _turn: MutexGuard<'static, ()>,
}

impl Setup {
    fn new(trust: Trust) -> Option<Self> {
        if find_browser(None).is_err() {
            skip("chromium");
            return None;
        }
        Some(Self {
            folder: tempfile::tempdir().unwrap(),
            settings: BrowserSettings::default(),
            options: FetchOptions::default(),
            trust,
            proxies: Matcher::builder().build_lossy(),
            patience: TEST_TIMEOUT,
            prelude: "export PULSE_SERVER=unix:/dev/null".into(),
        })
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn write_program(&self, name: &str, commands: &str) -> PathBuf {
        let path = self.write(name, format!("#!/bin/sh\n{commands}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The browser is named by a wrapper, which notes how it was started. It also gives the browser a camera, a
    /// microphone and a network for WebRTC, so that a refusal is not for lack of those.
    fn start(mut self) -> Fixture {
        let wrapper = format!(
            "{prelude}\nprintf '%s\\n' $$ \"$HOME\" \"$@\" > '{folder}/started'\n\
             [ $(id -u) != 0 ] || set -- --no-sandbox \"$@\"\n\
             exec '{real}' --use-fake-device-for-media-stream --allow-loopback-in-peer-connection \"$@\"",
            prelude = self.prelude,
            folder = self.folder.path().display(),
            real = find_browser(None).unwrap().display(),
        );
        let wrapper = self.write_program("wrapper", &wrapper);
        self.settings.program.get_or_insert(wrapper);
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let cache = Cache::open(&self.folder.path().join("cache"), 1 << 30).unwrap();
        let fetcher = Fetcher::new(self.options, cache.clone(), self.trust, None);
        let connector = Connector {
            trust_of_address: made_up_trust,
            proxies: self.proxies.into(),
            ..fetcher.connector()
        };
        let assets = runtime.block_on(async { Assets::new(fetcher, cache) });
        let handle = runtime.handle().clone();
        Fixture {
            browser: Browser::with_rules(handle, assets, self.settings, connector, self.patience),
            events: Vec::new(),
            frames: BTreeMap::new(),
            folder: self.folder,
            runtime,
            _turn: lock(&ONE_AT_A_TIME),
        }
    }
}

fn request(url: impl AsRef<str>) -> PageRequest {
    PageRequest {
        url: url.as_ref().parse().unwrap(),
        size: [320, 200],
        is_transparent: false,
        script_url: Some(RUNNER.parse().unwrap()),
        user_agent: None,
    }
}

fn html(body: &str) -> String {
    ok("content-type: text/html", &format!("<!doctype html>{body}"))
}

#[track_caller]
fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < TEST_TIMEOUT, "waited in vain: {what}");
        sleep(Duration::from_millis(10));
    }
}

impl Fixture {
    fn poll(&mut self) {
        for (page, event) in self.browser.take_events() {
            match event {
                PageEvent::Frame(frame) => drop(self.frames.insert(page, frame)),
                event => self.events.push((page, event)),
            }
        }
    }

    /// Waits for the first event that `pick` wants. Any other failure of the page fails the test.
    #[track_caller]
    fn take<T>(&mut self, page: u128, pick: impl Fn(&PageEvent) -> Option<T>) -> T {
        eventually("an event", || {
            self.poll();
            let events = self.events.iter().enumerate();
            let (place, picked) =
                events
                    .filter(|(_, (of, _))| *of == id(page))
                    .find_map(|(place, (_, event))| {
                        let picked = pick(event);
                        let has_failed = matches!(event, PageEvent::Failed(_));
                        assert!(picked.is_some() || !has_failed, "{event:?}");
                        Some((place, picked?))
                    })?;
            self.events.remove(place);
            Some(picked)
        })
    }

    #[track_caller]
    fn expect(&mut self, page: u128, wanted: PageEvent) {
        self.take(page, |event| (*event == wanted).then_some(()));
    }

    #[track_caller]
    fn expect_warning(&mut self, page: u128, part: &str) {
        self.take(page, |event| {
            matches!(event, PageEvent::Warning(warning) if warning.contains(part)).then_some(())
        });
    }

    #[track_caller]
    fn expect_failure(&mut self, page: u128, part: &str) {
        let cause = self.take(page, |event| match event {
            PageEvent::Failed(cause) => Some(cause.clone()),
            _ => None,
        });
        assert!(cause.contains(part), "{cause}");
    }

    #[track_caller]
    fn open(&mut self, page: u128, request: PageRequest) {
        self.browser.open(id(page), request);
        self.expect(page, PageEvent::WebEvent("ready".into()));
    }

    #[track_caller]
    fn refuses(&mut self, url: impl AsRef<str>, cause: &str) {
        self.browser.open(id(99), request(url));
        self.expect_failure(99, cause);
    }

    fn begin(&self, page: u128, source: &str) {
        let message = PageCommand::ScriptEvent(json!({ "run": source }));
        self.browser.send(id(page), message);
    }

    /// The value of some JavaScript, or the name of its error.
    #[track_caller]
    fn run(&mut self, page: u128, source: &str) -> Value {
        let message = PageCommand::ScriptEvent(json!({ "run": source, "answer": true }));
        self.browser.send(id(page), message);
        self.take(page, |event| match event {
            PageEvent::WebEvent(message) if message.is_object() => Some(message["result"].clone()),
            _ => None,
        })
    }

    #[track_caller]
    fn expect_value(&mut self, page: u128, source: &str, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        eventually(source, || (self.run(page, source) == wanted).then_some(()));
    }

    fn input(&self, page: u128, input: PageInput) {
        self.browser.send(id(page), PageCommand::Input(input));
    }

    fn click(&self, page: u128, x: f32, y: f32) {
        let at = Vec2::new(x, y);
        self.input(page, PageInput::Move(at));
        self.input(page, PageInput::Press(at));
        self.input(page, PageInput::Release(at));
    }

    #[track_caller]
    fn expect_picture(&mut self, page: u128, is_wanted: impl Fn(&RgbaImage) -> bool) -> PageFrame {
        eventually("a picture", || {
            self.poll();
            let frame = self.frames.get(&id(page))?;
            let picture = image::open(frame.file.path()).unwrap().into_rgba8();
            assert_eq!(frame.size, [picture.width(), picture.height()]);
            is_wanted(&picture).then(|| frame.clone())
        })
    }

    fn started(&self) -> Started {
        Started::read(self.folder.path())
    }
}

/// What the wrapper noted of the latest browser.
struct Started {
    process: i32,
    home: PathBuf,
    arguments: Vec<String>,
}

impl Started {
    fn read(folder: &Path) -> Self {
        let notes = fs::read_to_string(folder.join("started")).unwrap();
        let mut lines = notes.lines();
        Self {
            process: lines.next().unwrap().parse().unwrap(),
            home: lines.next().unwrap().into(),
            arguments: lines.map(String::from).collect(),
        }
    }
}
