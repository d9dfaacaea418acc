use glam::Vec3;
use serde_json::json;

use super::*;
use crate::{
    base::clock::SECOND,
    entity::{Change, Prop, Value, prop},
    testing::{FakeModels, OfflineAssets, entity, id},
};

const ZONE: u128 = 1;
const LAMP: u128 = 2;

struct Fixture {
    world: World,
    lighting: Lighting,
    frame: FrameContext,
    _assets: OfflineAssets,
}

impl Fixture {
    fn new() -> Self {
        let mut world = World::default();
        let zone = json!({
            "type": "Zone", "dimensions": [999, 999, 999], "keyLightMode": "enabled", "hazeMode": "enabled",
            "keyLight": {"intensity": 1, "direction": [0, -1, 0]},
        });
        let lamp =
            json!({"type": "Light", "dimensions": [4, 4, 4], "intensity": 1, "falloffRadius": 1});
        world.apply(Change::Add(entity(ZONE, zone)));
        world.apply(Change::Add(entity(LAMP, lamp)));
        let assets = OfflineAssets::new();
        let mut fixture = Self {
            world,
            lighting: Lighting::new(assets.get()),
            frame: FrameContext::default(),
            _assets: assets,
        };
        assert!(fixture.bakes_after(0));
        fixture
    }

    /// Whether the next frame asks for a bake.
    fn bakes_after(&mut self, time: Micros) -> bool {
        self.frame.now += time;
        self.world
            .advance_zones(self.frame.eye, &FakeModels::loaded());
        for (id, _) in self.world.take_changes() {
            self.lighting.note(&self.world, id);
        }
        let change = self
            .lighting
            .update(&self.world, LodBias::default(), self.frame);
        change.everything.is_some() || !change.lamps.is_empty()
    }

    fn bakes_for(&mut self, number: u128, prop: Prop, numbers: &[f32]) -> bool {
        let edit = self
            .world
            .get(id(number))
            .unwrap()
            .edit([(prop, Value::numbers(numbers))], 0);
        self.world.apply(Change::Edit(edit));
        self.bakes_after(SECOND / 10)
    }

    fn level(&self, source: LightSource) -> f32 {
        self.lighting.input().current.of(source).x
    }
}

#[test]
fn a_flicker_is_followed_without_a_bake_for_as_long_as_it_lasts_and_baked_once_it_rests() {
    let sources = [
        (LightSource::Key, ZONE, prop::KEY_LIGHT_INTENSITY),
        (LightSource::Lamp(id(LAMP)), LAMP, prop::INTENSITY),
    ];
    for (source, number, prop) in sources {
        let mut fixture = Fixture::new();
        for intensity in [0.0, 2.0, 0.5].repeat(300) {
            assert!(!fixture.bakes_for(number, prop, &[intensity]));
            assert_eq!(fixture.level(source), intensity);
        }
        assert!(fixture.bakes_after(SETTLE_TIME));
        assert_eq!(fixture.lighting.input().baked.of(source), Vec3::splat(0.5));
    }
}

#[test]
fn a_light_that_outgrows_its_filter_is_baked_once_at_its_brightest() {
    let mut fixture = Fixture::new();
    let bakes =
        [9.0, 1.0, 9.0].map(|intensity| fixture.bakes_for(LAMP, prop::INTENSITY, &[intensity]));
    assert_eq!(bakes, [true, false, false]);
}

#[test]
fn changes_that_are_too_small_to_see_wait_until_they_add_up() {
    let mut fixture = Fixture::new();
    let has_changed = [0.995, 0.99, 0.98].map(|intensity| {
        fixture.bakes_for(ZONE, prop::KEY_LIGHT_INTENSITY, &[intensity]);
        fixture.level(LightSource::Key) != 1.0
    });
    assert_eq!(has_changed, [false, false, true]);

    let turns = (1..=10).filter(|step| {
        let (x, y) = (0.7 * *step as f32).to_radians().sin_cos();
        fixture.bakes_for(ZONE, prop::KEY_LIGHT_DIRECTION, &[x, -y, 0.0])
    });
    assert_eq!(Vec::from_iter(turns), [5, 10]);

    let moves = (1..=6)
        .filter(|step| fixture.bakes_for(LAMP, prop::POSITION, &[0.02 * *step as f32, 0.0, 0.0]));
    assert_eq!(Vec::from_iter(moves), [3, 6]);
}

#[test]
fn a_far_lamp_that_keeps_moving_is_followed_less_often_and_ends_where_it_rests() {
    let mut fixture = Fixture::new();
    let moves = (0..450).filter(|step| {
        fixture.bakes_for(
            LAMP,
            prop::POSITION,
            &[990.0, 0.0, 20.0 * (step % 3) as f32],
        )
    });
    assert_eq!(Vec::from_iter(moves), [0, 199, 398]);
    fixture.bakes_for(LAMP, prop::POSITION, &[990.0, 0.0, 90.0]);
    assert!(fixture.bakes_after(20 * SECOND));
    assert_eq!(
        fixture.lighting.lamps.get(id(LAMP)).unwrap().position.z,
        90.0
    );
}

#[test]
fn walking_through_haze_bakes_nothing_until_the_focus_must_move() {
    let mut fixture = Fixture::new();
    let bakes = (1..100).filter(|metres| {
        fixture.frame.eye.x = f64::from(*metres);
        fixture.bakes_after(SECOND)
    });
    assert_eq!(Vec::from_iter(bakes), [49, 98]);
}

#[test]
fn a_coloured_pulse_comes_round_to_few_levels_and_is_exact_once_it_pauses() {
    let mut fixture = Fixture::new();
    fixture.bakes_for(LAMP, prop::COLOR, &[255.0, 180.0, 100.0]);
    let levels = (0..600).map(|step| {
        fixture.bakes_for(
            LAMP,
            prop::INTENSITY,
            &[1.0 + 0.8 * (step as f32 / 3.0).sin()],
        );
        let level = fixture
            .lighting
            .input()
            .current
            .of(LightSource::Lamp(id(LAMP)));
        level.to_array().map(f32::to_bits)
    });
    assert!((20..64).contains(&std::collections::HashSet::<_>::from_iter(levels).len()));
    fixture.bakes_for(LAMP, prop::INTENSITY, &[3.1]);
    fixture.bakes_after(SECOND);
    assert_eq!(fixture.level(LightSource::Lamp(id(LAMP))), 3.1);
}
