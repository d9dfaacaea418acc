//! How the keys of a glTF animation become frames.

use glam::Vec3;
use serde_json::json;

use super::{file, reader};
use crate::{
    assets::formats::{
        decode_clip,
        gltf::tests::sample::{F32, Sample},
    },
    model::skeleton::Clip,
};

/// The height in each frame of a node whose keys are these times and heights.
fn heights(keys: &[(f32, f32)], interpolation: &str) -> Vec<f32> {
    let mut sample = Sample::square();
    let (times, places): (Vec<_>, Vec<_>) =
        keys.iter().map(|(time, y)| (*time, Vec3::Y * y)).unzip();
    let sampler = json!({"input": sample.accessor("SCALAR", F32, &times),
        "output": sample.accessor("VEC3", F32, &places), "interpolation": interpolation});
    let channel = json!({"sampler": 0, "target": {"node": 0, "path": "translation"}});
    let glb = sample
        .with(
            "/animations",
            json!([{"channels": [channel], "samplers": [sampler]}]),
        )
        .glb();
    let clip = decode_clip(&file("m.glb", &glb), &reader(&[("m.glb", &glb)])).unwrap();
    let poses = clip.tracks[0].1.iter();
    poses
        .map(|pose| (pose.translation.y * 100.0).round() / 100.0)
        .collect()
}

#[test]
fn keys_that_are_far_apart_are_played_by_their_times_at_30_frames_a_second() {
    let heights = heights(&[(0.0, 0.0), (0.5, 3.0), (2.0, 0.0)], "LINEAR");
    assert_eq!(heights.len(), 61);
    assert_eq!(
        [5, 15, 45, 60].map(|frame| heights[frame]),
        [1.0, 3.0, 1.0, 0.0]
    );
}

#[test]
fn an_editors_frames_keep_their_numbers_though_some_have_no_key() {
    let keys = [1.0, 2.0, 3.0, 7.0].map(|frame| (frame / 24.0, frame));
    assert_eq!(heights(&keys, "STEP"), [1.0, 2.0, 3.0, 3.0, 3.0, 3.0, 7.0]);
    assert_eq!(heights(&keys[..1], "LINEAR"), [1.0]);
}

#[test]
fn a_very_long_animation_gets_fewer_frames() {
    let heights = heights(&[(0.0, 0.0), (1e9, 1.0)], "LINEAR");
    assert_eq!(
        (heights.len(), heights.last()),
        (Clip::MAX_POSES, Some(&1.0))
    );
}
