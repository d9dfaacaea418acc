//! The asset store's background retries, on a made-up clock.

use std::{
    collections::HashMap,
    sync::{Mutex, atomic::AtomicBool},
};

use glam::Vec3;
use tokio::sync::{mpsc, oneshot};

use super::{
    server::{Server, head, ok},
    *,
};
use crate::{
    assets::{Assets, retry::RetryTimer},
    base::load::Lookup,
    model::Model,
};

const TRIANGLE: &str = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3";
const GLTF: &str = r#"{"asset": {}, "nodes": [{"mesh": 0}], "buffers": [{"uri": "m.bin"}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}], "bufferViews": [{"buffer": 0, "byteLength": 9}],
    "accessors": [{"bufferView": 0, "componentType": 5121, "type": "VEC3", "count": 3}]}"#;
const GLTF_BUFFER: &str = "\0\0\0\x01\0\0\0\x01\0";

/// A web server whose answers a test changes.
struct Site {
    server: Server,
    answers: Arc<Mutex<HashMap<String, String>>>,
}

impl Site {
    fn start() -> Self {
        let answers = Arc::<Mutex<HashMap<String, String>>>::default();
        let known = answers.clone();
        let server = Server::start(PRIVATE, move |visit| {
            let answer = known.lock().unwrap().get(visit.path).cloned();
            answer.unwrap_or(head(404, ""))
        });
        Self { server, answers }
    }

    fn set(&self, path: &str, answer: String) -> Url {
        self.answers.lock().unwrap().insert(path.into(), answer);
        self.server.url(path)
    }
}

/// A store whose timers end only when the test says so.
struct Store {
    assets: Arc<Assets>,
    timers: mpsc::UnboundedReceiver<(Duration, oneshot::Sender<()>)>,
}

impl Store {
    fn new(setup: &Setup, fetcher: Fetcher) -> Self {
        let (started, timers) = mpsc::unbounded_channel();
        let timer: RetryTimer = Box::new(move |delay| {
            let (end, ended) = oneshot::channel();
            started.send((delay, end)).unwrap();
            Box::pin(async { _ = ended.await })
        });
        Self {
            assets: Assets::with_timer(fetcher, setup.cache.clone(), timer),
            timers,
        }
    }

    /// Waits until each job has ended or is at its timer. A job holds the store while it lives.
    async fn settle(&self) {
        let settled = async {
            while Arc::strong_count(&self.assets) - 1 > self.timers.len() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), settled)
            .await
            .unwrap();
    }

    /// Ends the next timer, and gives its length in seconds.
    async fn advance(&mut self) -> u64 {
        let (delay, end) = self.timers.try_recv().expect("a retry is waiting");
        end.send(()).unwrap();
        self.settle().await;
        delay.as_secs()
    }

    async fn load(&self, url: &Url) -> Result<Arc<Model>, Arc<str>> {
        self.assets.model(url, 0.0);
        self.settle().await;
        self.known(url)
    }

    fn known(&self, url: &Url) -> Result<Arc<Model>, Arc<str>> {
        match self.assets.model(url, 0.0) {
            Lookup::Ready(model) => Ok(model),
            Lookup::Failed(reason) => Err(reason),
            Lookup::Pending(_) => panic!("{url} is pending"),
        }
    }

    #[track_caller]
    fn assert_recovered(&self, url: &Url) {
        assert!(self.known(url).is_ok());
        assert_eq!(self.assets.stats().failed, []);
        assert_eq!(self.assets.take_recovered(), std::slice::from_ref(url));
        assert_eq!(self.assets.take_recovered(), []);
        assert_eq!(self.assets.progress(), (1, 1));
        assert!(self.timers.is_empty());
    }
}

fn start(setup: &Setup) -> (Site, Store) {
    (Site::start(), Store::new(setup, setup.fetcher(Trust::Disk)))
}

#[tokio::test]
async fn retries_back_off_and_nothing_waits_for_them() {
    let setup = Setup::new();
    let (site, mut store) = start(&setup);
    let url = site.set("/m.obj", head(503, ""));
    assert!(store.load(&url).await.unwrap_err().contains("503"));
    for seconds in [10, 20, 40, 80, 160, 300, 300] {
        let asked = site.server.requests().len();
        assert!(store.known(&url).is_err());
        assert_eq!(store.assets.progress(), (1, 1));
        assert_eq!(store.assets.stats().failed.len(), 1);
        assert_eq!(store.advance().await, seconds);
        assert!(site.server.requests().len() > asked);
        assert_eq!(store.assets.take_recovered(), []);
    }
    site.set("/m.obj", ok("", TRIANGLE));
    store.advance().await;
    store.assert_recovered(&url);
}

#[tokio::test]
async fn every_transient_failure_is_retried_no_sooner_than_the_server_asks() {
    for (answer, seconds) in [
        (String::new(), 10),
        (head(200, "content-length: 99") + "cut", 10),
        (head(429, "retry-after: 600"), 600),
        (head(503, "retry-after: 999999999"), 3600),
    ] {
        let mut setup = Setup::new();
        setup.rules.longest_retry_after = Duration::ZERO;
        setup.rules.down_for = Duration::ZERO;
        let (site, mut store) = start(&setup);
        let url = site.set("/m.obj", answer);
        assert!(store.load(&url).await.is_err());
        site.set("/m.obj", ok("", TRIANGLE));
        assert_eq!(store.advance().await, seconds);
        store.assert_recovered(&url);
    }
}

#[tokio::test]
async fn a_silent_asset_server_is_asked_again() {
    let mut setup = Setup::new();
    setup.rules.down_for = Duration::ZERO;
    let is_up = Arc::new(AtomicBool::new(false));
    let answers = is_up.clone();
    let (fetcher, _) = atp::connect(&setup, move |request| {
        if answers.load(Ordering::Relaxed) {
            atp::serve(request, &[TRIANGLE], TRIANGLE, None)
        } else {
            None
        }
    });
    let mut store = Store::new(&setup, fetcher);
    let url = "atp:/m.obj".parse().unwrap();
    assert!(store.load(&url).await.is_err());
    is_up.store(true, Ordering::Relaxed);
    store.advance().await;
    store.assert_recovered(&url);
}

#[tokio::test]
async fn a_host_that_is_taken_to_be_down_is_not_given_up() {
    let mut setup = Setup::new();
    setup.rules.down_after = Duration::ZERO;
    setup.rules.down_for = Duration::from_secs(3600);
    let (site, store) = start(&setup);
    for path in ["/a.obj", "/b.obj"] {
        assert!(store.load(&site.set(path, String::new())).await.is_err());
    }
    assert_eq!(site.server.requests(), ["/a.obj"]);
    assert_eq!(store.timers.len(), 2);
}

#[tokio::test]
async fn files_that_a_decoder_reads_are_retried() {
    for (outer, path, inner) in [
        ("filename = m.obj", "/m.obj", TRIANGLE),
        (GLTF, "/m.bin", GLTF_BUFFER),
    ] {
        let setup = Setup::new();
        let (site, mut store) = start(&setup);
        let url = site.set("/outer", ok("", outer));
        site.set(path, head(500, ""));
        assert!(store.load(&url).await.is_err());
        assert_eq!(store.assets.stats().failed.len(), 2);
        site.set(path, ok("", inner));
        store.advance().await;
        store.assert_recovered(&url);
    }
}

#[tokio::test]
async fn a_model_that_lacked_its_materials_is_replaced() {
    let setup = Setup::new();
    let (site, mut store) = start(&setup);
    let url = site.set("/m.obj", ok("", &format!("usemtl red\n{TRIANGLE}")));
    site.set("/m.mtl", head(502, ""));
    let plain = store.load(&url).await.unwrap();
    store.advance().await;
    assert!(Arc::ptr_eq(&plain, &store.known(&url).unwrap()));

    site.set("/m.mtl", ok("", "newmtl red\nKd 1 0 0"));
    store.advance().await;
    store.assert_recovered(&url);
    assert_eq!(store.known(&url).unwrap().parts[0].material.albedo, Vec3::X);
}

#[tokio::test]
async fn permanent_failures_are_not_retried() {
    let site = Site::start();
    let busy = site.set("/busy", head(503, ""));
    for (url, trust, offline, words) in [
        (site.server.url("/absent"), Trust::Disk, false, "404"),
        (
            site.set("/junk", ok("", "junk")),
            Trust::Disk,
            false,
            "not an FBX",
        ),
        (busy.clone(), Trust::Public, false, "private network"),
        (busy, Trust::Disk, true, "--offline"),
    ] {
        let mut setup = Setup::new();
        setup.options.offline = offline;
        let store = Store::new(&setup, setup.fetcher(trust));
        assert!(store.load(&url).await.unwrap_err().contains(words));
        assert!(store.timers.is_empty(), "{words}");
    }
}

#[tokio::test]
async fn a_failure_that_turns_permanent_ends_the_retries_and_gives_its_new_reason() {
    for (answer, words) in [(head(404, ""), "404"), (ok("", "junk"), "not an FBX")] {
        let setup = Setup::new();
        let (site, mut store) = start(&setup);
        let url = site.set("/m.obj", head(503, ""));
        assert!(store.load(&url).await.is_err());
        site.set("/m.obj", answer);
        store.advance().await;
        assert!(store.known(&url).unwrap_err().contains(words));
        assert!(store.assets.stats().failed[0].1.contains(words));
        assert!(store.timers.is_empty() && store.assets.take_recovered().is_empty());
    }
}

#[tokio::test]
async fn leaving_the_world_ends_the_retries() {
    let setup = Setup::new();
    let (site, mut store) = start(&setup);
    assert!(
        store
            .load(&site.set("/m.obj", head(503, "")))
            .await
            .is_err()
    );
    let (_, timer) = store.timers.try_recv().unwrap();
    store.assets.close();
    store.settle().await;
    assert!(timer.is_closed());
}

#[tokio::test]
async fn a_download_that_does_not_decode_replaces_no_copy_and_is_not_kept_as_fresh() {
    let mut setup = Setup::new();
    let site = Site::start();
    let visit = async |setup: &Setup, answer: String| {
        let store = Store::new(setup, setup.fetcher(Trust::Disk));
        site.set("/m.bin", ok("", GLTF_BUFFER));
        store.load(&site.set("/m.gltf", answer)).await.is_ok()
    };
    let cut = ok("cache-control: max-age=3600\netag: \"1\"", &GLTF[..50]);
    assert!(!visit(&setup, cut.clone()).await);
    assert!(visit(&setup, ok("", GLTF)).await);
    for _ in 0..2 {
        assert!(visit(&setup, cut.clone()).await);
    }
    setup.options.offline = true;
    assert!(visit(&setup, cut).await);
}

#[tokio::test]
async fn a_good_update_stays_though_it_lacks_what_one_entity_wants_of_it() {
    let setup = Setup::new();
    let site = Site::start();
    site.set("/m.bin", ok("", GLTF_BUFFER));
    for answer in [
        ok("", GLTF),
        ok("cache-control: max-age=3600", &format!("{GLTF} ")),
        head(404, ""),
    ] {
        let store = Store::new(&setup, setup.fetcher(Trust::Disk));
        let url = site.set("/m.gltf", answer);
        store.assets.clip(&url, 0.0);
        store.settle().await;
        assert!(store.load(&url).await.is_ok());
    }
}

#[tokio::test]
async fn trying_again_brings_the_materials_that_a_model_lacked() {
    let setup = Setup::new();
    let (site, store) = start(&setup);
    let url = site.set("/m.obj", ok("", &format!("usemtl red\n{TRIANGLE}")));
    store.load(&url).await.unwrap();
    site.set("/m.mtl", ok("", "newmtl red\nKd 1 0 0"));
    store.assets.try_again();
    assert!(store.assets.take_recovered().contains(&url));
    assert_eq!(
        store.load(&url).await.unwrap().parts[0].material.albedo,
        Vec3::X
    );
}

#[tokio::test]
async fn a_cached_web_page_does_not_stand_in_during_an_outage() {
    let setup = Setup::new();
    let site = Site::start();
    for (answer, retries) in [(ok("", "<html>"), 0), (head(502, ""), 1)] {
        let store = Store::new(&setup, setup.fetcher(Trust::Disk));
        assert!(store.load(&site.set("/m.obj", answer)).await.is_err());
        assert_eq!(store.timers.len(), retries);
    }
}

#[tokio::test]
async fn trying_again_waits_for_no_timer_and_covers_permanent_failures() {
    for answer in [
        head(503, ""),
        head(404, ""),
        ok("cache-control: max-age=3600", "junk"),
    ] {
        let setup = Setup::new();
        let (site, mut store) = start(&setup);
        let url = site.set("/m.obj", answer);
        assert!(store.load(&url).await.is_err());
        let _timer = store.timers.try_recv();
        site.set("/m.obj", ok("", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3"));
        store.assets.try_again();
        store.settle().await;
        assert_eq!(store.assets.take_recovered(), std::slice::from_ref(&url));
        assert!(store.load(&url).await.is_ok());
        assert_eq!(store.assets.stats().failed, []);
    }
}
