//! Seeded walks of ten simulated minutes through each corpus world that has its models.

use std::{collections::BTreeMap, fs, time::Duration};

use url::Url;

use super::*;
use crate::{physics::Hit, testing::shared, world::file::WorldFile};

const FRAMES: usize = 10 * 60 * 90;
const SEEDS: u64 = 2;
/// The walk starts again this often, near some solid, so that it sees the whole world.
const FRAMES_IN_ONE_PLACE: usize = 30 * 90;

fn load(file: &str) -> Option<Course> {
    let path = shared()?.join("corpus/worlds").join(file);
    let urls = fs::read(path.with_file_name("urls.json")).unwrap();
    let urls: BTreeMap<String, String> = serde_json::from_slice(&urls).unwrap();
    let maps = urls
        .into_iter()
        .map(|(prefix, folder)| (prefix, path.with_file_name(folder)));
    let url = Url::from_file_path(&path).unwrap();
    let file = WorldFile::parse(fs::read(&path).unwrap(), &url, 0).unwrap();
    let mut course = Course {
        assets: OfflineAssets::with_maps(maps.collect()),
        ..Course::of([])
    };
    for entity in file.entities {
        if shapes::is_solid(&entity) {
            let shape = loop {
                match shapes::shape(&entity, &course.assets.get(), 1.0) {
                    Ok(shape) => break shape,
                    Err(_) => std::thread::sleep(Duration::from_millis(2)),
                }
            };
            course.solids.insert(entity.id, shape);
        }
        course.world.apply(Change::Add(entity));
    }
    course.world.update_index();
    Some(course)
}

impl Course {
    /// The first surface on the way, or the solid that the way starts in.
    fn solid_between(&self, from: DVec3, to: DVec3) -> Option<Hit> {
        let region = Bounds {
            centre: from.midpoint(to),
            half_size: (to - from).abs() / 2.0,
        };
        let around = Surroundings {
            world: &self.world,
            solids: &self.solids,
            held: &[],
            has_changed: false,
            is_loading: false,
        };
        let (direction, length) = (to - from).as_vec3().normalize_and_length();
        around
            .near(region, DVec3::splat(1e6))
            .cast_ray(from, direction, length)
    }

    /// Teleports to a floor near some solid, where there is room to stand.
    fn start_anywhere(&mut self, random: &mut fastrand::Rng) {
        let solids = self
            .world
            .iter()
            .filter(|entity| self.solids.shape(entity.id).is_some());
        let mut solids = Vec::from_iter(solids.filter_map(|entity| self.world.placed(entity.id)));
        solids.sort_by_key(|(entity, _)| entity.id);
        let floors = (0..1000).filter_map(|_| {
            let (entity, pose) = random.choice(&solids)?;
            let bounds = Bounds::of(entity, *pose);
            let share = DVec3::from([(); 3].map(|()| 2.0 * random.f64() - 1.0));
            let above = bounds.centre + share * (bounds.half_size + 2.0);
            let floor = self.solid_between(above, above - DVec3::Y * 30.0)?;
            let has_room = [DVec3::X, DVec3::Z, DVec3::NEG_X, DVec3::NEG_Z]
                .into_iter()
                .all(|side| {
                    let at = |height| floor.point + side * 0.3 + DVec3::Y * height;
                    self.solid_between(at(0.3), at(2.0))
                        .or(self.solid_between(floor.point + DVec3::Y * 0.01, at(2.0)))
                        .is_none()
                });
            (floor.normal.y > 0.9 && has_room).then_some(floor.point)
        });
        let feet = { floors }.next().unwrap();
        self.feet = feet;
        self.walker.restart();
        self.go(IDLE, 0.5);
    }
}

/// The chest never passes through a surface, and no surface lies between it and the knees.
fn walk_through(file: &str) {
    let Some(mut course) = load(file) else { return };
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut drive, mut distance, mut standing) = (IDLE, 0.0, 0);
        for frame in 0..FRAMES {
            if frame % FRAMES_IN_ONE_PLACE == 0 {
                course.start_anywhere(&mut random);
            }
            if random.u32(..120) == 0 {
                let heading = glam::Quat::from_rotation_y(random.f32() * std::f32::consts::TAU);
                let walk = heading * Vec3::NEG_Z;
                drive = Drive {
                    walk,
                    fly: (walk + Vec3::Y * (random.f32() - 0.8)).normalize(),
                    ..IDLE
                };
            }
            let before = course.feet;
            course.frame(Drive {
                jumps: random.u32(..400) == 0,
                ..drive
            });
            let [was, chest, knees] = [
                before + DVec3::Y,
                course.feet + DVec3::Y,
                course.feet + DVec3::Y * 0.4,
            ];
            let crossed = (was != chest)
                .then(|| course.solid_between(was, chest))
                .flatten();
            if let Some(hit) = crossed.or_else(|| course.solid_between(chest, knees)) {
                panic!(
                    "seed {seed}, frame {frame}: from {before} to {} meets {hit:?}",
                    course.feet
                );
            }
            distance += before.distance(course.feet);
            standing += usize::from(course.walker.stance() == Stance::Standing);
        }
        println!(
            "{file}, seed {seed}: {distance:.0} m, {}% on foot",
            100 * standing / FRAMES
        );
        assert!(distance > 300.0 && standing > FRAMES / 10);
    }
}

#[test]
fn game_room() {
    walk_through("game-room/world.json");
}

#[test]
fn tutorial_2018() {
    walk_through("tutorial-2018/models.json");
}

#[test]
fn spaceport() {
    walk_through("spaceport/inertia.json");
}

#[test]
fn wothal() {
    walk_through("wothal/inertia.json");
}

#[test]
fn infinite_white() {
    walk_through("infinite-white/infiniteWhite.json");
}
