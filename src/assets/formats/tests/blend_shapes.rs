//! Blend shapes, from a file to the vertices that they move.

use std::sync::Arc;

use glam::Vec3;
use serde_json::json;

use super::decode_first;
use crate::{
    assets::formats::{
        fbx::tests::text_file,
        gltf::tests::sample::{F32, Sample},
    },
    model::{Model, blend_shape::morphed},
};

fn with_weights(model: &Model, weights: &[(&str, f32)]) -> Arc<Model> {
    let named = weights
        .iter()
        .map(|(name, weight)| (name.to_string(), *weight));
    morphed(Arc::new(model.clone()), &named.collect())
}

#[test]
fn an_entitys_weights_replace_a_nodes_and_those_the_meshs_and_the_bounds_stay() {
    let mut sample = Sample::square();
    let targets = [Vec3::X, Vec3::Z]
        .map(|axis| json!({"POSITION": sample.accessor("VEC3", F32, &[axis; 4])}));
    let model = sample
        .primitive("targets", json!(targets))
        .with(
            "/meshes/0/extras",
            json!({"targetNames": ["Jaw_Open", "Smile"]}),
        )
        .with("/meshes/0/weights", json!([0.5, 1]))
        .with(
            "/nodes",
            json!([{"mesh": 0}, {"mesh": 0, "weights": [0, 0.25]}]),
        )
        .decode()
        .unwrap();
    let corners = |weights| {
        let morphed = with_weights(&model, weights);
        assert_eq!(
            (morphed.min, morphed.max),
            (Vec3::ZERO, Vec3::new(1.0, 1.0, 0.0))
        );
        [0, 1].map(|part| morphed.parts[part].mesh.positions[0].to_array())
    };
    assert_eq!(corners(&[]), [[0.5, 0.0, 1.0], [0.0, 0.0, 0.25]]);
    assert_eq!(
        corners(&[("jawopen", 1.0), ("smile", 0.0)]),
        [[1.0, 0.0, 0.0]; 2]
    );
    assert_eq!(
        corners(&[("jawopen", f32::NAN), ("smile", f32::INFINITY)]),
        [[0.0, 0.0, 100.0]; 2]
    );
}

#[test]
fn an_fbx_shape_takes_its_own_weight_or_the_entitys() {
    let shape = r#"Objects: {
  Deformer: 50, "Deformer::", "BlendShape" { }
  Deformer: 51, "SubDeformer::shapes.Smile", "BlendShapeChannel" {
    DeformPercent: 50
    FullWeights: *1 { a: 100 }
  }
  Geometry: 52, "Geometry::Smile", "Shape" {
    Indexes: *1 { a: 1 }
    Vertices: *3 { a: 0,-8,0 }
  }"#;
    let file = text_file("", "", "C: \"OO\",50,9\nC: \"OO\",51,50\nC: \"OO\",52,51")
        .replace("Objects: {", shape);
    let model = decode_first(&[("m.fbx", file)]).unwrap();
    let height = |weights| with_weights(&model, weights).parts[2].mesh.positions[1].y;
    assert_eq!([height(&[]), height(&[("smile", 1.0)])], [-4.0, -8.0]);
}

#[test]
fn shapes_past_the_limit_are_left_out_with_a_word() {
    let mut parts = crate::assets::formats::parts::PartList::default();
    let admitted = (0..25).filter(|_| parts.admits_blend_shape(1_000_000));
    assert_eq!(admitted.count(), 20);
    assert_eq!(parts.omissions.len(), 1);
}
