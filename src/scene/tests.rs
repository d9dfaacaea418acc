//! The whole scene on a made-up clock, with bakes done on the spot and a compositor that takes everything.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{
    bake::{
        baker::{BakeJob, BakeOutput, Drawn},
        node_file::{FileFacts, NodeFile},
    },
    track::movers::SETTLE_TIME,
    *,
};
use crate::{
    base::{
        clock::{MILLISECOND, SECOND},
        file::CachedFile,
        pose::Pose,
    },
    entity::{Change, Prop, Value, braced, prop},
    model::{picture::LivePicture, update::Drawable},
    testing::{FakeModels, OfflineAssets, entity, id},
};

pub const SETTINGS: SceneSettings = SceneSettings {
    threads: 1,
    write_files: true,
    sky: false,
    gloss: false,
    pixels_per_radian: Some(1000.0),
    is_watched: false,
    translucent_layers: None,
    moving_nodes: 4,
};
const FRAME: Micros = 100 * MILLISECOND;

pub fn file(name: &str) -> CachedFile {
    CachedFile::new(name, name.into(), ())
}

/// A file that exists only by name. Each texture comes with its pixels.
pub fn drawn(triangles: usize, textures: &[(String, u64)]) -> Drawn {
    let facts = FileFacts {
        triangles,
        parts: 0,
        bytes: 0,
        map: Arc::default(),
    };
    Drawn {
        drawable: Drawable {
            file: file("model"),
            textures: textures
                .iter()
                .map(|(name, pixels)| (file(name), *pixels))
                .collect(),
            triangles,
            parts: Vec::new(),
            pose: Pose::default(),
            scale: glam::Vec3::ONE,
            radius: 1.0,
            filter: None,
            takes_pictures: false,
        },
        source: NodeFile {
            key: blake3::hash(b""),
            file: file("model"),
            facts: Arc::new(facts),
        },
        fade: Vec::new(),
    }
}

/// Workers that never have room for a job.
pub struct IdleWorkers;

impl Workers for IdleWorkers {
    fn has_room(&self) -> bool {
        false
    }

    fn start(&mut self, _: Vec<BakeJob>) {}

    fn next_finished(&mut self) -> Option<Vec<BakeOutput>> {
        None
    }
}

struct InlineWorkers(Baker, Vec<Vec<BakeOutput>>);

impl Workers for InlineWorkers {
    fn has_room(&self) -> bool {
        true
    }

    fn start(&mut self, group: Vec<BakeJob>) {
        self.1
            .push(group.into_iter().map(|job| self.0.run(job)).collect());
    }

    fn next_finished(&mut self) -> Option<Vec<BakeOutput>> {
        self.1.pop()
    }
}

struct Fixture {
    world: World,
    scene: Scene,
    frame: FrameContext,
    shown: BTreeMap<NodeKey, Drawable>,
    swaps: usize,
    pictures: Vec<LivePicture>,
    _assets: OfflineAssets,
}

impl Fixture {
    fn new(entities: impl IntoIterator<Item = Json>) -> Self {
        let mut world = World::default();
        let assets = OfflineAssets::new();
        for (number, json) in (1..).zip(entities) {
            world.apply(Change::Add(entity(number, json)));
        }
        let workers = Box::new(InlineWorkers(Baker::new(assets.get()), Vec::new()));
        let frame = FrameContext {
            now: SECOND,
            ..FrameContext::default()
        };
        let scene = Scene::with_workers(
            &world,
            "here".into(),
            assets.get(),
            (workers, Box::new(|task| task())),
            SETTINGS,
            frame,
        );
        let mut fixture = Self {
            world,
            scene,
            frame,
            shown: BTreeMap::new(),
            swaps: 0,
            pictures: Vec::new(),
            _assets: assets,
        };
        fixture.run(3 * SECOND);
        assert_eq!(fixture.scene.backlog_since(), None);
        fixture.swaps = 0;
        fixture
    }

    fn run(&mut self, time: Micros) {
        for _ in 0..time / FRAME {
            self.frame.now += FRAME;
            self.world
                .advance_zones(self.frame.eye, &FakeModels::loaded());
            let changes = self.world.take_changes();
            for update in self.scene.update(&self.world, &changes, self.frame) {
                match update {
                    Update::Swap(swap) => {
                        for (node, drawable) in swap {
                            self.swaps += 1;
                            self.shown.remove(&node);
                            self.shown.extend(drawable.map(|drawable| (node, drawable)));
                            self.scene.shown(node, None);
                        }
                    }
                    Update::Move(node, pose) => {
                        _ = self
                            .shown
                            .entry(node)
                            .and_modify(|drawable| drawable.pose = pose)
                    }
                    Update::Picture(_, picture) => self.pictures.push(picture),
                    Update::Parts(..) | Update::Filter(..) | Update::SkyLight(_) => {}
                }
            }
        }
    }

    fn set(&mut self, number: u128, prop: Prop, value: Value) {
        self.world.apply(Change::Edit(
            self.world.get(id(number)).unwrap().edit([(prop, value)], 0),
        ));
    }

    fn own_nodes(&self) -> Vec<u128> {
        let ids = self.shown.keys().filter_map(|node| match node {
            NodeKey::Entity(id) => Some(id.as_u128()),
            _ => None,
        });
        ids.collect()
    }

    fn skipped(&self) -> Vec<(String, String)> {
        self.scene
            .skipped(&self.world)
            .into_iter()
            .map(|skipped| (skipped.id, skipped.reason))
            .collect()
    }
}

fn cube(x: f64) -> Json {
    json!({"type": "Box", "position": [x, 0, -2]})
}

#[test]
fn edits_that_cannot_be_seen_cost_no_bake_and_no_node() {
    let mut fixture = Fixture::new([cube(0.0)]);
    for second in 0..8 {
        for prop in [prop::DESCRIPTION, prop::NAME, prop::USER_DATA, prop::HREF] {
            fixture.set(1, prop, Value::Text(format!("{second}").into()));
        }
        fixture.set(1, prop::FRICTION, Value::numbers(&[second as f32]));
        fixture.run(SECOND);
    }
    assert_eq!((fixture.swaps, fixture.own_nodes()), (0, vec![]));
}

#[test]
fn a_shader_that_is_set_after_loading_is_reported() {
    let mut fixture = Fixture::new([cube(0.0)]);
    fixture.set(
        1,
        prop::USER_DATA,
        Value::Text(r#"{"ProceduralEntity": {}}"#.into()),
    );
    fixture.run(SECOND);
    assert_eq!(
        fixture.skipped(),
        [(
            braced(id(1)),
            "a plain colour stands in for its custom shader".into()
        )]
    );
}

#[test]
fn a_mover_gets_a_node_that_follows_it_without_bakes_and_is_merged_again_at_rest() {
    let mut fixture = Fixture::new([cube(0.0), cube(1.0)]);
    let mut move_to = |x: f32, time| {
        fixture.set(1, prop::POSITION, Value::numbers(&[x, 0.0, -2.0]));
        fixture.swaps = 0;
        fixture.run(time);
        (
            fixture.swaps,
            fixture
                .shown
                .get(&NodeKey::Entity(id(1)))
                .map(|drawable| drawable.pose.position.x),
        )
    };
    assert_eq!(move_to(0.25, 2 * SECOND).1, Some(0.25));
    assert_eq!(move_to(0.5, SECOND), (0, Some(0.5)));
    assert_eq!(move_to(0.5, SETTLE_TIME).1, None);
}

#[test]
fn a_mover_that_turns_is_shaded_again_when_it_pauses_and_not_while_it_spins() {
    let mut fixture = Fixture::new([cube(0.0)]);
    let mut bakes_in_turning_to = |angle: f32, time| {
        let rotation = glam::Quat::from_rotation_y(angle).to_array();
        fixture.set(1, prop::ROTATION, Value::numbers(&rotation));
        fixture.swaps = 0;
        fixture.run(time);
        fixture.swaps
    };
    bakes_in_turning_to(0.1, 2 * SECOND);
    assert_eq!(bakes_in_turning_to(0.3, 2 * SECOND), 0);
    assert_eq!(bakes_in_turning_to(1.5, 2 * SECOND), 1);
    for step in 16..60 {
        assert_eq!(bakes_in_turning_to(step as f32 / 10.0, FRAME), 0);
    }
    assert_eq!(bakes_in_turning_to(6.0, 2 * SECOND), 1);
}

#[test]
fn one_new_colour_is_baked_in_place_and_a_stream_of_them_gets_a_node() {
    let mut fixture = Fixture::new([cube(0.0)]);
    let nodes = [1, 2].map(|shade| {
        fixture.set(1, prop::COLOR, Value::Color([shade; 3]));
        fixture.run(SECOND);
        fixture.own_nodes()
    });
    assert_eq!(nodes, [vec![], vec![1]]);
}

#[test]
fn the_billboards_that_look_largest_turn_and_the_rest_are_reported() {
    let billboard = |z: f64| json!({"type": "Box", "position": [0, 0, z], "billboardMode": "yaw"});
    let mut fixture = Fixture::new([500.0, 501.0, 502.0, 503.0, -3.0].map(billboard));
    assert_eq!(fixture.own_nodes(), [1, 2, 3, 5]);
    assert_eq!(fixture.skipped()[0].0, braced(id(4)));

    fixture.frame.eye = DVec3::new(3.0, 0.0, -3.0);
    fixture.run(SECOND);
    assert!(
        (fixture.shown[&NodeKey::Entity(id(5))].pose.rotation * DVec3::Z).distance(DVec3::X) < 1e-6
    );
}

#[test]
fn a_miniature_hides_a_backdrop_until_it_is_left() {
    let mut fixture = Fixture::new([
        cube(0.0),
        json!({"type": "Box", "dimensions": [99, 99, 99]}),
    ]);
    let drawn = [Some(9.0), None].map(|limit| {
        fixture
            .scene
            .limit_size(&fixture.world, limit, fixture.frame.now);
        fixture.run(SECOND);
        fixture.scene.placer.instances().iter().count()
    });
    assert_eq!(drawn, [1, 2]);
}

#[test]
fn a_crowded_world_gives_shadows_fewer_triangles_with_each_step() {
    let sun = json!({"direction": [-1, -1, -0.3], "castShadows": true});
    let zone = json!({"type": "Zone", "dimensions": [99, 99, 99], "keyLightMode": "enabled", "keyLight": sun});
    let stairs = (0..8).map(|step| json!({"type": "Box", "position": [0.7 * f64::from(step), 0.5 * f64::from(step), -3], "dimensions": [1, 0.2, 1]}));
    let fixture = Fixture::new(stairs.chain([zone]));
    let instances = fixture.scene.placer.instances();
    let mut members = Vec::from_iter(instances.iter().map(|(_, instance)| instance.bake_input()));
    let added = [2, 3, 4].map(|thinning| {
        let mut light = fixture.scene.lighting.input().clone();
        light.focus.thinning = thinning;
        baker::bake(&mut members, &light, &[Layer::Solid], Pose::default())
            .0
            .triangles()
            - 8 * 12
    });
    assert!(
        added[2] > 0 && added.windows(2).all(|pair| 2 * pair[1] < pair[0]),
        "{added:?}"
    );
}

fn picture(name: &str, guard: &Arc<()>) -> Option<LivePicture> {
    Some(LivePicture::new(name.into(), [8, 8], guard.clone()))
}

#[test]
fn a_page_has_a_node_while_it_has_pictures_and_only_the_first_costs_a_bake() {
    let mut fixture = Fixture::new([json!({"type": "Web"}), cube(3.0)]);
    let guard = Arc::new(());
    fixture.scene.explain_card(id(1), Some("no browser\u{1b}"));
    fixture.run(SECOND);
    let card = fixture.skipped();
    assert!(card[0].1.contains("the page: no browser") && !card[0].1.contains('\u{1b}'));

    fixture.scene.show_picture(id(1), picture("a", &guard));
    fixture.run(2 * SETTLE_TIME);
    assert_eq!((fixture.own_nodes(), fixture.skipped()), (vec![1], vec![]));
    assert!(fixture.shown[&NodeKey::Entity(id(1))].takes_pictures);

    (fixture.swaps, fixture.pictures) = (0, Vec::new());
    let baked = fixture.scene.bake_time();
    for name in ["b", "c"] {
        fixture.scene.show_picture(id(1), picture(name, &guard));
    }
    fixture.run(SECOND);
    assert_eq!((fixture.swaps, fixture.scene.bake_time()), (0, baked));
    assert_eq!(
        std::mem::take(&mut fixture.pictures),
        Vec::from_iter(picture("c", &guard))
    );

    fixture.set(1, prop::ALPHA, Value::numbers(&[0.5]));
    fixture.run(SECOND);
    assert_eq!(
        std::mem::take(&mut fixture.pictures),
        Vec::from_iter(picture("c", &guard))
    );

    fixture.scene.show_picture(id(1), None);
    fixture.run(2 * SETTLE_TIME);
    assert_eq!((fixture.own_nodes(), fixture.skipped()), (vec![], card));
    assert_eq!(Arc::strong_count(&guard), 1);
}

#[test]
fn pictures_need_no_room_in_the_budget_and_go_with_their_entities() {
    let sign = json!({"type": "Canvas", "billboardMode": "yaw", "position": [0, 0, -2]});
    let mut fixture = Fixture::new(vec![sign; 6]);
    let guard = Arc::new(());
    assert_eq!(fixture.skipped().len(), 2);
    for number in 1..=7 {
        fixture.scene.show_picture(id(number), picture("a", &guard));
    }
    fixture.run(5 * SECOND);
    assert_eq!((fixture.own_nodes().len(), fixture.skipped()), (6, vec![]));
    for number in 1..=6 {
        fixture.world.apply(Change::Erase(id(number)));
    }
    fixture.run(SECOND);
    fixture.pictures.clear();
    assert_eq!((fixture.shown.len(), Arc::strong_count(&guard)), (0, 1));
}
