use super::*;

const NODE: NodeKey = NodeKey::Region(0);

impl Rig {
    fn filtered(&self, name: &str, tag: &str) -> Option<Drawable> {
        Some(Drawable {
            filter: Some(blake3::hash(tag.as_bytes())),
            ..self.drawable(name)
        })
    }

    fn show_filtered(&mut self, key: NodeKey, name: &str, tag: &str) {
        let change = (key, self.filtered(name, tag));
        self.presenter.submit(Update::Swap(vec![change]));
    }

    fn send(&mut self, key: NodeKey, tag: &str, picture: Option<&str>) {
        let store = |name: &str| self.cache.store_short_lived(name.as_bytes(), "png");
        let picture = picture.map(|name| store(name).unwrap());
        let tag = blake3::hash(tag.as_bytes());
        self.presenter.submit(Update::Filter(key, tag, picture));
    }

    /// What the compositor was asked in twelve frames.
    async fn settle(&mut self, now: Micros) -> Vec<String> {
        let mut log = Vec::new();
        for _ in 0..12 {
            log.extend(self.frame(now).await);
        }
        assert!(self.presenter.is_tidy());
        log
    }
}

#[tokio::test]
async fn a_model_is_shown_only_with_its_picture_which_is_preloaded_for_four_frames() {
    with_rig(async |rig| {
        rig.show_filtered(NODE, "m", "tag");
        rig.send(NODE, "other", Some("x"));
        assert_eq!(rig.settle(0).await, ["load m"]);
        rig.send(NODE, "tag", Some("a"));
        assert_eq!(
            rig.frame(0).await,
            ["bind m/filter", "bind m/preload", "m/preload diffuse a"]
        );
        for _ in 0..3 {
            assert!(rig.frame(0).await.is_empty() && !rig.presenter.is_tidy());
        }
        assert_eq!(
            rig.frame(0).await,
            [
                "m/filter color [3.9975, 3.9975, 3.9975, 1]",
                "m/filter diffuse a emission a",
                "place m/filter at 0"
            ]
        );
        assert!(rig.answers.is_empty());
        assert_eq!(rig.settle(0).await, ["place m at 0.25"]);

        // A step of a fade takes the picture that came for the last.
        rig.show_filtered(NODE, "n", "tag");
        assert_eq!(
            rig.settle(0).await[5..],
            [
                "n/filter diffuse a emission a",
                "place n/filter at 0",
                "place n at 0.25",
                "hide m",
                "drop m"
            ]
        );
        rig.send(NODE, "tag", None);
        assert!(!rig.presenter.is_tidy());
        assert_eq!(rig.settle(0).await, ["hide n/filter"]);
    })
    .await;
}

#[tokio::test]
async fn a_filter_that_stays_off_binds_nothing() {
    with_rig(async |rig| {
        rig.send(NODE, "tag", None);
        rig.show_filtered(NODE, "m", "tag");
        assert_eq!(rig.settle(0).await, ["load m", "place m at 0.25"]);
    })
    .await;
}

#[tokio::test]
async fn a_stream_of_pictures_keeps_showing_on_many_nodes_and_holds_up_no_swap() {
    with_rig(async |rig| {
        let nodes = || (0..65).map(NodeKey::Region);
        for key in nodes() {
            rig.show_filtered(key, "m", "tag");
        }
        let mut log = Vec::new();
        for frame in 0..40 {
            for key in nodes() {
                rig.send(key, "tag", Some(&frame.to_string()));
            }
            let calls = rig.frame(0).await;
            if frame >= 32 {
                log.extend(calls.into_iter().map(|call| (frame, call)));
            }
        }
        assert_eq!(rig.answers.len(), 65);
        let is_applied =
            |(frame, call): &&(i32, String)| call.ends_with(&format!("emission {}", frame - 4));
        assert_eq!(
            (log.iter().filter(is_applied).count(), log.len()),
            (130, 260)
        );
        let rest = rig.settle(0).await;
        assert_eq!(rest.last().unwrap(), "m/filter diffuse 39 emission 39");
    })
    .await;
}

#[tokio::test]
async fn a_picture_is_kept_on_disk_while_it_is_on_show_and_no_longer() {
    with_rig(async |rig| {
        let file = rig.cache.store_short_lived(b"a", "png").unwrap();
        let path = file.path().to_owned();
        rig.show_filtered(NODE, "m", "tag");
        rig.presenter
            .submit(Update::Filter(NODE, blake3::hash(b"tag"), Some(file)));
        rig.settle(0).await;
        rig.send(NODE, "tag", Some("b"));
        rig.frame(0).await;
        assert!(path.exists());
        rig.settle(0).await;
        assert!(!path.exists());
    })
    .await;
}

#[tokio::test]
async fn a_picture_that_fails_or_never_comes_holds_a_swap_up_only_for_a_while() {
    for picture in [Some("refused"), Some("silent"), None] {
        with_rig(async |rig| {
            rig.show_filtered(NODE, "m", "tag");
            if picture.is_some() {
                rig.send(NODE, "tag", picture);
            }
            rig.frames(0).await;
            assert_eq!(rig.answers.is_empty(), picture != Some("refused"));
            rig.settle(LOAD_TIMEOUT + 1).await;
            assert_eq!(rig.answers, [(NODE, None)]);
            rig.send(NODE, "tag", Some("a"));
            let log = rig.settle(LOAD_TIMEOUT + 1).await;
            assert_eq!(log.last().unwrap(), "place m/filter at 0");
        })
        .await;
    }
}

#[tokio::test]
async fn a_model_passes_to_another_node_without_a_load_and_takes_that_nodes_pictures() {
    with_rig(async |rig| {
        let preview = NodeKey::Preview(0);
        rig.show_filtered(preview, "m", "old");
        rig.send(preview, "old", Some("a"));
        rig.settle(0).await;
        let swap = vec![(preview, None), (NODE, rig.filtered("m", "new"))];
        rig.presenter.submit(Update::Swap(swap));
        rig.send(NODE, "new", Some("b"));
        assert_eq!(
            rig.settle(0).await,
            [
                "place m at 0.25",
                "m/preload diffuse b",
                "m/filter diffuse b emission b"
            ]
        );
        assert_eq!(rig.answers[1..], [(preview, None), (NODE, None)]);
        assert_eq!(rig.presenter.usage().models, 1);
    })
    .await;
}
