use std::sync::Arc;

use super::*;
use crate::base::clock::MILLISECOND;

const NODE: NodeKey = NodeKey::Region(0);

impl Rig {
    fn show_with_pictures(&mut self, name: &str) {
        let drawable = Drawable {
            takes_pictures: true,
            ..self.drawable(name)
        };
        self.presenter
            .submit(Update::Swap(vec![(NODE, Some(drawable))]));
    }

    /// The count of what this gives is above 1 while the picture's file is held.
    fn send_picture(&mut self, name: &str, side: u32) -> Arc<()> {
        let file = self.cache.store(name.as_bytes(), "png", "").unwrap();
        let guard = Arc::new(());
        let picture = LivePicture::new(file.path().into(), [side; 2], (file, guard.clone()));
        self.presenter.submit(Update::Picture(NODE, picture));
        guard
    }

    /// What the compositor was asked in twelve frames, but for binding parts.
    async fn run(&mut self, now: Micros) -> Vec<String> {
        let mut log = Vec::new();
        for _ in 0..12 {
            log.extend(self.frame(now).await);
        }
        log.retain(|line| !line.starts_with("bind"));
        log
    }

    async fn begin(&mut self) {
        self.show_with_pictures("m");
        self.send_picture("first", 1);
        assert_eq!(
            self.run(0).await,
            [
                "load m",
                "m/preload 0 diffuse first",
                "m/part 0 diffuse first",
                "place m at 0.25"
            ]
        );
    }
}

#[tokio::test]
async fn every_frame_can_have_a_picture_that_has_loaded_for_four_and_none_is_kept_afterwards() {
    with_rig(async |rig| {
        rig.begin().await;
        let mut guards = Vec::new();
        for number in 0..10_usize {
            guards.push(rig.send_picture(&number.to_string(), 1));
            let shown = number
                .checked_sub(4)
                .map(|old| format!("m/part 0 diffuse {old}"));
            let preloaded = format!("m/preload {} diffuse {number}", number % 4);
            assert_eq!(
                rig.frame(0).await,
                Vec::from_iter(shown.into_iter().chain([preloaded]))
            );
        }
        assert!(!rig.presenter.is_tidy());
        assert_eq!(
            rig.run(0).await[3..],
            ["part 0", "preload 1", "preload 2", "preload 3"]
                .map(|part| format!("m/{part} diffuse 9"))
        );
        assert!(rig.presenter.is_tidy());
        assert_eq!(rig.presenter.usage().pictures, 11);

        let held = || {
            guards
                .iter()
                .filter(|guard| Arc::strong_count(guard) > 1)
                .count()
        };
        assert_eq!(held(), 10);
        assert!(rig.run(SECOND).await.is_empty());
        assert_eq!(held(), 1);
        rig.presenter.clear();
        assert_eq!(held(), 0);
    })
    .await;
}

#[tokio::test]
async fn large_pictures_get_time_to_load_and_those_that_come_meanwhile_are_dropped() {
    with_rig(async |rig| {
        rig.begin().await;
        let mut log = Vec::new();
        let mut guards = Vec::new();
        for number in 0..20 {
            guards.push(rig.send_picture(&number.to_string(), 1000));
            log.extend(rig.frame(0).await);
        }
        assert_eq!(
            log,
            [0, 1, 2, 3].map(|slot| format!("m/preload {slot} diffuse {slot}"))
        );
        assert!(
            guards[4..19]
                .iter()
                .all(|guard| Arc::strong_count(guard) == 1)
        );
        assert_eq!(
            rig.run(40 * MILLISECOND).await,
            ["m/part 0 diffuse 3", "m/preload 0 diffuse 19"]
        );
    })
    .await;
}

#[tokio::test]
async fn a_new_model_has_the_picture_before_it_replaces_the_old_one() {
    with_rig(async |rig| {
        rig.begin().await;
        rig.show_with_pictures("n");
        rig.send_picture("first", 1);
        assert_eq!(
            rig.run(0).await,
            [
                "load n",
                "n/preload 0 diffuse first",
                "n/part 0 diffuse first",
                "place n at 0.25",
                "hide m",
                "drop m"
            ]
        );
        assert_eq!(rig.presenter.usage().pictures, 1);
    })
    .await;
}

#[tokio::test]
async fn a_picture_that_is_refused_or_never_answered_costs_only_itself() {
    with_rig(async |rig| {
        rig.begin().await;
        for (name, now) in [("refused", 0), ("silent", LOAD_TIMEOUT + SECOND)] {
            rig.send_picture(name, 1);
            assert_eq!(
                rig.run(rig.now).await,
                [format!("m/preload 0 diffuse {name}")]
            );
            assert!(rig.run(now).await.is_empty() && rig.presenter.is_tidy());
        }
        rig.send_picture("next", 1);
        assert_eq!(
            rig.run(LOAD_TIMEOUT + SECOND).await,
            ["m/preload 0 diffuse next", "m/part 0 diffuse next"]
        );
    })
    .await;
}
