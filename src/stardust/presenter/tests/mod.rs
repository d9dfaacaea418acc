mod filters;
mod pictures;

use glam::DVec3;

use super::{swap::MAX_LOADS_IN_FLIGHT, *};
use crate::{assets::cache::Cache, stardust::recorder::Recorder};

struct Rig {
    presenter: Presenter,
    recorder: Rc<Recorder>,
    cache: std::sync::Arc<Cache>,
    answers: Vec<SwapResult>,
    now: Micros,
}

impl Rig {
    fn drawable(&self, name: &str) -> Drawable {
        Drawable {
            file: self.cache.store(name.as_bytes(), "glb", "").unwrap(),
            textures: Vec::new(),
            triangles: 1,
            parts: Vec::new(),
            scale: glam::Vec3::ONE,
            radius: 1.0,
            filter: None,
            takes_pictures: false,
            pose: Pose::at(DVec3::X * 8000.25),
        }
    }

    fn show(&mut self, region: u32, name: &str) {
        let change = (NodeKey::Region(region), Some(self.drawable(name)));
        self.presenter.submit(Update::Swap(vec![change]));
    }

    /// Runs frames until just before this time.
    fn approach(&mut self, now: Micros) {
        while self.now + frame_clock::LONGEST_FRAME < now {
            self.now += frame_clock::LONGEST_FRAME;
            self.answers.extend(self.presenter.advance(self.now));
        }
    }

    /// Runs one frame, and gives what the compositor was asked.
    async fn frame(&mut self, now: Micros) -> Vec<String> {
        self.approach(now);
        self.answers.extend(self.presenter.advance(now));
        // Tokio runs only so many tasks before it comes back here.
        for _ in 0..4 {
            tokio::task::yield_now().await;
        }
        self.recorder.log.take()
    }

    /// Runs a few frames at this time, and gives what the compositor was asked.
    async fn frames(&mut self, now: Micros) -> Vec<String> {
        self.approach(now);
        for _ in 0..4 {
            self.answers.extend(self.presenter.advance(now));
            tokio::task::yield_now().await;
        }
        self.recorder.log.take()
    }
}

async fn with_rig(test: impl AsyncFnOnce(&mut Rig)) {
    let folder = tempfile::tempdir().unwrap();
    let run = async {
        let recorder = Rc::new(Recorder::default());
        let cache = Cache::open(folder.path(), 1 << 20).unwrap();
        let mut rig = Rig {
            presenter: Presenter::new(recorder.clone(), 0),
            recorder,
            cache,
            answers: Vec::new(),
            now: 0,
        };
        rig.presenter.set_view(
            DAffine3::from_translation(DVec3::NEG_X * 8000.0),
            DVec3::X * 8000.0,
        );
        rig.frames(0).await;
        test(&mut rig).await;
    };
    tokio::task::LocalSet::new().run_until(run).await;
}

#[tokio::test]
async fn the_old_model_stays_until_the_new_one_is_placed_however_long_the_compositor_is_busy() {
    with_rig(async |rig| {
        rig.show(0, "old");
        assert_eq!(rig.frames(0).await, ["load old", "place old at 0.25"]);
        rig.recorder.busy.set(true);
        rig.show(0, "new");
        assert_eq!(rig.frames(0).await, ["load new"]);
        rig.recorder.busy.set(false);
        assert_eq!(
            rig.frame(0).await,
            ["place new at 0.25", "hide old", "drop old"]
        );
        rig.show(0, "new");
        assert_eq!(rig.frames(0).await, [""; 0]);
    })
    .await;
}

#[tokio::test]
async fn loads_are_limited_and_one_that_never_answers_times_out() {
    with_rig(async |rig| {
        for region in 0..6 {
            rig.show(region, &format!("broken {region}"));
        }
        rig.show(6, "good");
        assert_eq!(rig.frames(0).await.len(), MAX_LOADS_IN_FLIGHT);
        assert_eq!(
            rig.frames(LOAD_TIMEOUT + 1).await,
            ["load good", "place good at 0.25"]
        );
        assert_eq!(
            rig.answers[0].1.as_deref(),
            Some("the compositor did not load it within 30 s")
        );
        assert_eq!(rig.answers[6], (NodeKey::Region(6), None));
    })
    .await;
}

#[tokio::test]
async fn a_burst_of_moves_is_spread_over_frames_nearest_first_and_none_is_lost() {
    with_rig(async |rig| {
        let count = 2 * PLACEMENTS_PER_FRAME as u32;
        for region in 0..count {
            rig.show(region, "model");
        }
        while rig.answers.len() < count as usize {
            rig.frames(0).await;
        }
        rig.frames(0).await;
        for region in (0..count).rev() {
            let pose = Pose::at(DVec3::X * (8001.0 + f64::from(region) / 16.0));
            rig.presenter
                .submit(Update::Move(NodeKey::Region(region), pose));
        }
        rig.presenter.advance(0);
        let first = rig.recorder.log.take();
        assert_eq!(
            (first.len(), &*first[0], &*first[511]),
            (512, "place model at 1", "place model at 32.9375")
        );
        assert_eq!(rig.frames(0).await.len(), 512);
    })
    .await;
}

#[tokio::test]
async fn where_calls_can_overtake_the_old_model_is_hidden_once_the_new_one_is_confirmed() {
    with_rig(async |rig| {
        let confirmation = Rc::new(tokio::sync::Notify::new());
        rig.recorder
            .confirmation
            .replace(Some(confirmation.clone()));
        rig.show(0, "old");
        rig.frames(0).await;
        rig.show(0, "new");
        assert_eq!(rig.frames(0).await, ["load new", "place new at 0.25"]);
        assert!(!rig.presenter.is_tidy());
        confirmation.notify_one();
        tokio::task::yield_now().await;
        assert_eq!(rig.recorder.log.take(), ["hide old", "drop old"]);

        rig.show(0, "unconfirmed");
        rig.frames(0).await;
        assert_eq!(rig.frames(LOAD_TIMEOUT).await, ["drop new"]);
        assert!(rig.presenter.is_tidy());
    })
    .await;
}

#[tokio::test]
async fn no_load_times_out_while_the_compositor_is_paused() {
    with_rig(async |rig| {
        rig.show(0, "model");
        rig.presenter.advance(0);
        rig.now = 100 * LOAD_TIMEOUT;
        assert_eq!(
            rig.frames(rig.now).await,
            ["load model", "place model at 0.25"]
        );
        assert_eq!(rig.answers, [(NodeKey::Region(0), None)]);
    })
    .await;
}

#[tokio::test]
async fn a_model_whose_texture_has_been_deleted_is_not_handed_over() {
    with_rig(async |rig| {
        let texture = rig.cache.store(b"texture", "png", "").unwrap();
        std::fs::remove_file(texture.path()).unwrap();
        let drawable = Drawable {
            textures: vec![(texture, 1)],
            ..rig.drawable("model")
        };
        rig.presenter
            .submit(Update::Swap(vec![(NodeKey::Sky, Some(drawable))]));
        assert_eq!(rig.frames(0).await, [""; 0]);
        assert_eq!(
            rig.answers[0].1.as_deref(),
            Some(crate::model::update::FILE_LOST)
        );
    })
    .await;
}

#[tokio::test]
async fn the_files_of_a_load_that_is_given_up_stay_for_the_compositor_to_read() {
    with_rig(async |rig| {
        let mut paths = Vec::new();
        for name in ["broken", "good"] {
            let [file, texture] = ["glb", "png"]
                .map(|kind| rig.cache.store_short_lived(name.as_bytes(), kind).unwrap());
            paths.extend([&file, &texture].map(|file| file.path().to_owned()));
            let drawable = Drawable {
                file,
                textures: vec![(texture, 1)],
                ..rig.drawable(name)
            };
            rig.presenter.submit(Update::Swap(vec![(
                NodeKey::Region(paths.len() as u32),
                Some(drawable),
            )]));
        }
        rig.frames(0).await;
        rig.presenter = Presenter::new(rig.recorder.clone(), 0);
        rig.frames(0).await;
        assert_eq!(
            Vec::from_iter(paths.iter().map(|path| path.exists())),
            [true, true, false, false]
        );
    })
    .await;
}
