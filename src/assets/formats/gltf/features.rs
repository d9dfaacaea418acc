//! What a glTF file holds besides still triangles with colours.

use serde_json::Value;

use super::primitive::{has_weights, is_triangles};
use crate::assets::formats::{ModelFeature, ModelFeatures, json::Lenient};

pub fn of(json: &Value) -> ModelFeatures {
    let mut features = ModelFeatures::default();
    let has_items = |list: &Value| !list.items().is_empty();
    features.note(ModelFeature::Animation, has_items(&json["animations"]));
    features.note(ModelFeature::Cameras, has_items(&json["cameras"]));
    features.note(
        ModelFeature::Lights,
        has_items(&json["extensions"]["KHR_lights_punctual"]["lights"]),
    );
    for mesh in json["meshes"].items() {
        for primitive in mesh["primitives"].items() {
            features.note(ModelFeature::Skin, has_weights(primitive));
            features.note(ModelFeature::BlendShapes, has_items(&primitive["targets"]));
            features.note(ModelFeature::PointsAndLines, !is_triangles(primitive));
            features.note(
                ModelFeature::ExtraUvSets,
                !primitive["attributes"]["TEXCOORD_1"].is_null(),
            );
        }
    }
    for material in json["materials"].items() {
        let physical = &material["pbrMetallicRoughness"];
        let glossy = &material["extensions"]["KHR_materials_pbrSpecularGlossiness"];
        let roughness = physical["roughnessFactor"].number().unwrap_or(1.0);
        features.note(
            ModelFeature::Roughness,
            roughness != 1.0 || glossy.is_object(),
        );
        let maps = [
            &material["normalTexture"],
            &material["occlusionTexture"],
            &physical["metallicRoughnessTexture"],
            &glossy["specularGlossinessTexture"],
        ];
        features.note(
            ModelFeature::OtherMaps,
            maps.into_iter().any(Value::is_object),
        );
        let strength =
            &material["extensions"]["KHR_materials_emissive_strength"]["emissiveStrength"];
        features.note(
            ModelFeature::StrongEmission,
            strength.number().unwrap_or(1.0) > 1.0,
        );
    }
    features
}
