//! An hour of edits, adds and erases on a simulated clock, through the world, the scene and the presenter.

use anyhow::{Context, Result};
use glam::DVec3;
use planetfall::internal::{
    Assets, Bus, Change, Config, FrameContext, Movement, Playback, Presenter, SECOND, Scene,
    SceneSettings, Trust, World,
};
use serde_json::json;
use uuid::Uuid;

use planetfall::internal;

use crate::{Target, print_ratio, scale::shapes, support::*};

const ENTITIES: usize = 1000;
const FRAMES_PER_SECOND: u64 = 2;
const QUARTER_HOUR: u64 = 900 * FRAMES_PER_SECOND;
const READING_INTERVAL: u64 = 10;

pub fn an_hour() {
    let session = Session::start("0.52", false);
    let mut command = session.program(std::env::current_exe().unwrap());
    let outcome =
        Outcome::of(command.args(["--role", "soak", &session.home.world(json!([]))])).succeeded();
    let quarters: Vec<[f64; 3]> = serde_json::from_str(&outcome.stdout).unwrap();
    println!("An hour of changes, mean MB, descriptors and files by quarter: {quarters:.0?}");
    for (index, (what, unit)) in [
        ("memory", "MB"),
        ("descriptors", "open"),
        ("baked files", "files"),
    ]
    .into_iter()
    .enumerate()
    {
        let what = format!("An hour of changes, mean {what} in the last quarter / the second");
        print_ratio(
            &what,
            [quarters[3][index], quarters[1][index]],
            unit,
            Target::AtMost(1.1),
        );
    }
}

fn entity(number: u128, mut json: serde_json::Value) -> internal::Entity {
    json["id"] = Uuid::from_u128(number).to_string().into();
    internal::entity_from_json(&json, &mut Vec::new()).unwrap()
}

/// In each simulated second, four entities are moved, two recoloured, and two replaced by new ones.
pub async fn run(empty_world: &str) -> Result<()> {
    let config = Config {
        cache_size: bytesize::ByteSize::mb(100),
        ..Config::default()
    };
    let cache = config.open_cache()?;
    let source = internal::open(
        &internal::Address::parse(empty_world)?,
        Trust::Disk,
        &config,
        &cache,
        Default::default(),
    )
    .await?;
    let settings = SceneSettings {
        threads: 1,
        write_files: true,
        sky: true,
        gloss: false,
        pixels_per_radian: Some(1000.0),
        is_watched: true,
        translucent_layers: None,
        moving_nodes: internal::moving_nodes(),
    };
    let mut scene = Scene::new(
        &World::default(),
        empty_world.into(),
        Assets::new(source.fetcher, cache),
        settings,
        FrameContext {
            eye: DVec3::Y,
            ..FrameContext::default()
        },
    )?;
    let mut presenter = Presenter::new(
        internal::connect(Bus::IfPresent)
            .await?
            .context("no session")?,
        0,
    );
    let mut world = World::default();
    let mut random = fastrand::Rng::with_seed(2);
    world.motion.playback = Playback::Buffered;
    let mut entities = Vec::from_iter((1..).zip(shapes(ENTITIES)));
    for (number, json) in entities.iter() {
        world.apply(Change::Add(entity(*number, json.clone())));
    }

    let began = internal::now();
    let mut quarters = [[0.0_f64; 3]; 4];
    for frame in 0..4 * QUARTER_HOUR {
        presenter.next_frame().await?;
        let now = began + frame * SECOND / FRAMES_PER_SECOND;
        world.advance(now);
        world.advance_motion(now);
        for kind in 0..4 {
            let (number, json) = &mut entities[random.usize(..ENTITIES)];
            match kind {
                0 => {
                    world.apply(Change::Erase(Uuid::from_u128(*number)));
                    *number = random.u128(1..);
                }
                1 => json["color"] = json!([random.u8(..), random.u8(..), random.u8(..)]),
                _ => {
                    json["position"][1] = json!(random.f64() * 3.0);
                    world.follow(&Movement {
                        state: entity(*number, json.clone()),
                        stamp: Some(now),
                        is_latest: true,
                    });
                }
            }
            world.apply(Change::Add(entity(*number, json.clone())));
        }
        let frame_context = FrameContext {
            now,
            eye: DVec3::Y,
            ..FrameContext::default()
        };
        let changes = world.take_changes();
        for update in scene.update(&world, &changes, frame_context) {
            presenter.submit(update);
        }
        for (node, failure) in presenter.advance(now) {
            if let Some(next_step) = scene.shown(node, failure) {
                presenter.submit(next_step);
            }
        }
        if frame % READING_INTERVAL == 0 {
            let files = files_under(&config.cache_dir);
            let readings = [
                megabytes(std::process::id(), "VmRSS").context("no /proc")?,
                std::fs::read_dir("/proc/self/fd")?.count() as f64,
                files
                    .iter()
                    .filter(|file| file.extension().is_some_and(|ending| ending == "glb"))
                    .count() as f64,
            ];
            let means = quarters[(frame / QUARTER_HOUR) as usize].iter_mut();
            for (mean, reading) in means.zip(readings) {
                *mean += reading / (QUARTER_HOUR / READING_INTERVAL) as f64;
            }
        }
    }
    println!("{}", json!(quarters));
    Ok(())
}
