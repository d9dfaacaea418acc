use glam::Quat;

use super::*;

fn with_head_at(player: &mut Player, x: f32) {
    player.track(Some(Tracking::of_head(Affine3A::from_translation(
        Vec3::new(x, 1.5, 0.0),
    ))));
}

#[track_caller]
fn assert_near(point: DVec3, expected: [f64; 3]) {
    assert!(
        point.distance(expected.into()) < 1e-5,
        "{point} is not {expected:?}"
    );
}

#[test]
fn a_teleport_and_a_turn_are_about_the_head_wherever_that_is_in_the_room() {
    let mut player = Player::default();
    with_head_at(&mut player, 2.0);
    player.teleport(Pose::at(DVec3::new(100.0, 7.0, 0.0)));
    player.turn(3.0);
    assert_near(player.visitor().head.position, [100.0, 8.5, 0.0]);
    assert_near(player.heading() * DVec3::NEG_Z, [1.0, 0.0, 0.0]);
    assert_near(
        player.view().transform_point3(DVec3::new(101.0, 7.0, 0.0)),
        [2.0, 0.0, -1.0],
    );

    with_head_at(&mut player, 3.0);
    assert_near(player.visitor().head.position, [100.0, 8.5, 1.0]);
}

#[test]
fn over_a_miniature_the_visitor_stays_put_unless_carried_and_comes_back_to_that_spot() {
    let mut player = Player::new(true);
    let world = World::default();
    with_head_at(&mut player, 0.0);
    player.arrive(Pose::at(DVec3::X * 50.0));
    player.update_mode(&world, true);
    assert_near(
        player.view().transform_point3(DVec3::X * 50.0),
        [0.0, 0.95, -0.9],
    );

    with_head_at(&mut player, 1.0);
    assert_near(player.visitor().feet.position, [50.0, 0.0, 0.0]);
    player.carry(Pose::at(DVec3::X * 60.0));
    player.switch_tabletop();
    player.update_mode(&world, true);
    assert!(player.tabletop().is_none());
    assert_near(player.visitor().head.position, [60.0, 1.5, 0.0]);
}

#[test]
fn size_and_a_seated_height_raise_the_eyes_and_a_seat_puts_them_above_the_hips() {
    let mut player = Player::default();
    with_head_at(&mut player, 0.0);
    player.set_lift(player.lift_to_standing() as f32);
    player.set_scale(2.0);
    with_head_at(&mut player, 0.1);
    assert_near(player.visitor().head.position, [0.2, 3.2, 0.0]);

    player.set_lift(0.0);
    player.sit(Pose::at(DVec3::new(5.0, 0.5, 0.0)));
    for (scale, eye) in [(2.0, 1.8), (1.0, 1.15)] {
        player.set_scale(scale);
        assert_near(player.visitor().hips(), [5.0, 0.5, 0.0]);
        assert_near(player.visitor().head.position, [5.0, eye, 0.0]);
    }
    player.sit(Pose::at(DVec3::X * 9.0));
    assert_near(player.stand_up().unwrap().position, [0.0; 3]);
}

#[test]
fn a_flat_windows_keys_keep_the_eye_level_at_any_pitch_and_crouch_before_they_take_off() {
    let mut player = Player::default();
    let mut keyed = Vec3::ZERO;
    let mut press = |pitch: f32, key: Vec3| {
        let rotation = Quat::from_rotation_x(pitch);
        keyed += rotation * key * 0.5;
        let head = Affine3A::from_rotation_translation(rotation, keyed + Vec3::Y * 1.6);
        player.track(Some(Tracking {
            keyed,
            ..Tracking::of_head(head)
        }));
        let is_upward = player.take_keyed().is_upward;
        let eye = player.visitor().head.position.y;
        ((eye * 100.0).round() / 100.0, is_upward)
    };
    assert_eq!(press(-0.8, Vec3::NEG_Z), (1.6, false));
    assert_eq!(press(0.8, Vec3::NEG_Z), (1.6, false));
    assert_eq!(press(0.0, Vec3::NEG_Y), (1.1, false));
    assert_eq!(press(0.0, Vec3::Y), (1.6, false));
    assert_eq!(press(0.0, Vec3::Y), (1.6, true));
}
