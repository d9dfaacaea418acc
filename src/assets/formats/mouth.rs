//! Which of a mesh's blend shapes open its mouth.

use crate::model::blend_shape::shape_name;

const MOST_SHAPES: usize = 8;
/// Overte's, ARKit's, Mixamo's, and the viseme "aa" as several editors spell it. The best come first.
const USUAL_NAMES: [&str; 8] = [
    "jawopen",
    "mouthopen",
    "visemeaa",
    "vaa",
    "fclmtha",
    "aa",
    "ah",
    "a",
];

/// The shapes that an FST gives for `JawOpen`, with their weights.
#[derive(Clone, Default)]
pub struct MouthShapes(Vec<(String, f32)>);

impl MouthShapes {
    /// An outer FST has the last word.
    pub fn or_named(&self, named: impl Iterator<Item = (String, f32)>) -> Self {
        if !self.0.is_empty() {
            return self.clone();
        }
        let usable = named.filter(|(_, weight)| weight.is_finite());
        Self(
            usable
                .take(MOST_SHAPES)
                .map(|(name, weight)| (shape_name(&name), weight))
                .collect(),
        )
    }

    /// The places of the chosen shapes among a mesh's, with their weights.
    pub fn choose<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<(usize, f32)> {
        let names = Vec::from_iter(names.map(shape_name));
        let place = |wanted: &str| names.iter().position(|name| name == wanted);
        let mut chosen = Vec::from_iter(
            self.0
                .iter()
                .filter_map(|(name, weight)| Some((place(name)?, *weight))),
        );
        if chosen.is_empty() {
            chosen.extend(
                USUAL_NAMES
                    .into_iter()
                    .find_map(place)
                    .map(|place| (place, 1.0)),
            );
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;
    use serde_json::json;

    use crate::assets::formats::{
        fbx::tests::text_file,
        gltf::tests::sample::{F32, Sample},
        tests::decode_first,
    };

    #[test]
    fn a_gltf_shape_is_chosen_by_the_fst_or_else_by_its_name() {
        let moved = |names: [&str; 3], lines: &str| {
            let mut sample = Sample::square();
            let targets = Vec3::AXES
                .map(|axis| json!({"POSITION": sample.accessor("VEC3", F32, &[axis; 4])}));
            let glb = sample
                .primitive("targets", json!(targets))
                .with("/meshes/0/extras", json!({"targetNames": names}))
                .glb();
            let fst = format!("filename = m.glb\n{lines}").into_bytes();
            let model = decode_first(&[("a.fst", fst), ("m.glb", glb)]).unwrap();
            model.parts[0].mesh.mouth.first().map(Vec3::to_array)
        };
        assert_eq!(
            moved(["blink", "vrc.v_aa", "smile"], ""),
            Some([0.0, 1.0, 0.0])
        );
        assert_eq!(moved(["blink", "A", "Jaw_Open"], ""), Some([0.0, 0.0, 1.0]));
        assert_eq!(moved(["blink", "smile", "frown"], ""), None);
        let lines =
            "bs = JawOpen = big yawn = 0.5\nbs = EyeBlink_L = A = 1\nbs = JawOpen = teeth = 1";
        assert_eq!(
            moved(["big yawn", "A", "teeth"], lines),
            Some([0.5, 0.0, 1.0])
        );
    }

    #[test]
    fn an_fbx_shape_moves_the_points_that_it_names() {
        let shape = r#"Objects: {
  Deformer: 50, "Deformer::", "BlendShape" { }
  Deformer: 51, "SubDeformer::mouth_Open", "BlendShapeChannel" { FullWeights: *1 { a: 100 } }
  Geometry: 52, "Geometry::mouth_Open", "Shape" {
    Indexes: *2 { a: 1,99 }
    Vertices: *6 { a: 0,-5,0,1,1,1 }
  }"#;
        let file = text_file("", "", "C: \"OO\",50,9\nC: \"OO\",51,50\nC: \"OO\",52,51")
            .replace("Objects: {", shape);
        let model = decode_first(&[("m.fbx", file)]).unwrap();
        assert_eq!(
            model.parts[2].mesh.mouth,
            [Vec3::ZERO, Vec3::Y * -5.0, Vec3::ZERO]
        );
        assert!(model.parts[0].mesh.mouth.is_empty());
    }
}
