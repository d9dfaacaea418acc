//! Where model files keep light maps and their coordinates.

use glam::{Vec2, vec2};

use super::decode_first;
use crate::assets::formats::{
    fbx::tests::text_file,
    gltf::tests::sample::{F32, Sample},
};

#[test]
fn a_gltf_mesh_keeps_its_second_coordinates() {
    let second = [0.1, 0.2, 0.3, 0.4].map(Vec2::splat);
    let sample = Sample::square().attribute("TEXCOORD_1", "VEC2", F32, &second);
    assert_eq!(sample.decode().unwrap().parts[0].mesh.second_uvs, second);
}

#[test]
fn an_fbx_light_map_is_the_ambient_colour_map_or_an_ambient_map_of_no_strength() {
    let part = |slot: &str, strength: f32| {
        let properties = format!(r#"P: "AmbientFactor", "Number", "", "A",{strength}"#);
        let second_set = r#"LayerElementUV: 1 {
      MappingInformationType: "ByVertice"
      ReferenceInformationType: "Direct"
      UV: *8 { a: 0.5,0.75,0,0,0,0,0,0 }
    }
    LayerElementMaterial: 0"#;
        let file = text_file("", &properties, &format!(r#"C: "OP",30,21,"{slot}""#))
            .replace("LayerElementMaterial: 0", second_set);
        decode_first(&[("m.fbx", file)]).unwrap().parts.remove(0)
    };
    let has_light_map = |slot, strength| part(slot, strength).material.light_map.is_some();
    assert!(has_light_map("AmbientColor", 1.0) && has_light_map("AmbientFactor", 0.0));
    assert!(!has_light_map("AmbientFactor", 1.0));
    assert_eq!(
        part("AmbientColor", 1.0).mesh.second_uvs[0],
        vec2(0.5, 0.25)
    );
}
