//! Gestures in, intents out, on a made-up clock.

use glam::{DAffine3, DVec3, Vec2};
use serde_json::json;
use uuid::Uuid;

use super::*;
use crate::{
    base::clock::MILLISECOND,
    entity::Change,
    physics::{Hit, RayHits},
    stardust::{gestures::Button, input::Input, tracking::Tracking},
    testing::entity,
    world::{World, edits::Edits},
};

const FLOOR: Hit = Hit {
    id: Uuid::from_u128(5),
    point: DVec3::new(0.0, 0.0, -3.0),
    normal: Vec3::Y,
};

/// A world with one small box, which every device points at.
struct FakeView(World, crate::testing::FakeModels);

impl FakeView {
    fn new() -> Self {
        let mut world = World::default();
        world.apply(Change::Add(entity(
            5,
            json!({"type": "Box", "position": [0, 0, -3]}),
        )));
        Self(world, Default::default())
    }
}

impl WorldView for FakeView {
    fn world(&self) -> &World {
        &self.0
    }

    fn models(&self) -> &dyn crate::world::ModelSource {
        &self.1
    }

    fn cutaway(&self) -> crate::world::build::picking::Cutaway {
        Default::default()
    }

    fn has_loaded(&self) -> bool {
        true
    }

    fn eye(&self) -> DVec3 {
        DVec3::ZERO
    }

    fn hits(&self, _: u64) -> RayHits {
        RayHits {
            obstacle: Some(FLOOR),
            target: Some(FLOOR),
        }
    }

    fn may_grab(&self, _: Uuid) -> bool {
        true
    }

    fn takes_presses(&self, _: Uuid) -> bool {
        false
    }

    fn takes_hand(&self, _: bool) -> bool {
        false
    }

    fn script_session(&self) -> Option<Uuid> {
        Some(Uuid::nil())
    }
}

fn controller(id: u64, position: Vec3, select: Button, grab: Button) -> Gesture {
    let pose = Affine3A::from_translation(position);
    let input = Input {
        id,
        device: Device::Controller,
        is_left: None,
        pose,
        tip: position,
        buttons: Default::default(),
        tilt: Vec2::ZERO,
    };
    Gesture {
        input,
        is_left: false,
        is_click: false,
        ray: pose,
        select,
        grab,
        middle: Button::Up,
        face: Button::Up,
        push: Button::Up,
        step: Vec2::ZERO,
        last_tip: position,
        swept: 0.0,
    }
}

#[test]
fn only_a_long_press_teleports() {
    let player = Player::default();
    let view = FakeView::new();
    let places = [100, 400].map(|milliseconds| {
        let gesture = controller(
            1,
            Vec3::Y,
            Button::Released(milliseconds * MILLISECOND),
            Button::Up,
        );
        let mut intents = Vec::new();
        locomotion::steer(
            &gesture,
            &player,
            &view,
            &mut intents,
            &mut Drawing::default(),
        );
        intents.iter().find_map(|intent| match intent {
            Intent::Teleport(feet) => Some(feet.position),
            _ => None,
        })
    });
    assert_eq!(places, [None, Some(FLOOR.point)]);
}

#[test]
fn a_grabbed_entity_keeps_its_grip_has_the_hands_speed_and_is_let_go_when_it_is_taken() {
    let mut view = FakeView::new();
    let mut touch = Touch::default();
    let mut edits = Edits::default();
    let mut step = |view: &FakeView, frame: u64, grab| {
        let gesture = controller(1, Vec3::X * frame as f32 / 50.0, Button::Up, grab);
        let intents = touch.follow(
            &[gesture],
            DAffine3::IDENTITY,
            view,
            frame * 10 * MILLISECOND,
        );
        intents
            .into_iter()
            .find(|intent| !matches!(intent, WorldIntent::Script(_)))
    };
    assert!(
        matches!(step(&view, 0, Button::Pressed), Some(WorldIntent::Grab(id, _)) if id == FLOOR.id)
    );
    edits.carry(&mut view.0, FLOOR.id).unwrap();
    for frame in 1..=50 {
        assert!(matches!(
            step(&view, frame, Button::Held(1)),
            Some(WorldIntent::Hold(..))
        ));
    }
    edits.release(&mut view.0, FLOOR.id);
    let Some(WorldIntent::Throw(_, state)) = step(&view, 51, Button::Held(1)) else {
        panic!()
    };
    assert!(state.pose.position.distance(FLOOR.point + DVec3::X) < 1e-6);
    assert!(state.velocity.distance(Vec3::X * 2.0) < 0.01, "{state:?}");
}

#[test]
fn two_grips_that_move_apart_scale_a_miniature() {
    let mut player = Player::new(true);
    let mut grips = TableGrips::default();
    player.track(Some(Tracking::of_head(Affine3A::IDENTITY)));
    player.update_mode(&World::default(), true);
    let middle = player.tabletop().unwrap().middle().as_vec3();
    for (spread, grab) in [(0.1, Button::Pressed), (0.2, Button::Held(1))] {
        let hands = [(1, -spread), (2, spread)]
            .map(|(id, x)| controller(id, middle + Vec3::X * x, Button::Up, grab));
        for shift in grips.follow(&hands, &player) {
            player.shift_tabletop(shift);
        }
    }
    assert!((player.tabletop().unwrap().radius_in_room() - 1.0).abs() < 1e-5);
}

#[test]
fn two_grabs_call_the_panel_even_in_three_frames_unless_they_are_slow_or_take_hold() {
    for (frame_time, holders, calls) in [(1, &[][..], true), (600, &[], false), (1, &[1], false)] {
        let mut double_grab = DoubleGrab::default();
        let mut input = controller(1, Vec3::ZERO, Button::Up, Button::Up).input;
        let called = [0, 1, 2].map(|frame| {
            input.buttons.grab = frame != 1;
            double_grab.follow(
                [input].into_iter(),
                holders,
                frame * frame_time * MILLISECOND,
            )
        });
        assert_eq!(called, [false, false, calls]);
    }
}
