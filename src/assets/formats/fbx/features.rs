//! What an FBX file holds besides still triangles with colours.

use super::material::has_other_maps;
use crate::assets::formats::{ModelFeature, ModelFeatures};

pub fn of(scene: &ufbx::Scene) -> ModelFeatures {
    let mut features = ModelFeatures::default();
    features.note(ModelFeature::Skin, !scene.skin_clusters.is_empty());
    // Exporters write an empty take into still models too, so only curves count.
    features.note(ModelFeature::Animation, !scene.anim_curves.is_empty());
    features.note(ModelFeature::BlendShapes, !scene.blend_shapes.is_empty());
    features.note(ModelFeature::Cameras, !scene.cameras.is_empty());
    features.note(ModelFeature::Lights, !scene.lights.is_empty());
    features.note(ModelFeature::PointsAndLines, !scene.line_curves.is_empty());
    for mesh in &scene.meshes {
        features.note(
            ModelFeature::PointsAndLines,
            mesh.num_point_faces + mesh.num_line_faces > 0,
        );
        features.note(ModelFeature::ExtraUvSets, mesh.uv_sets.len() > 1);
    }
    for material in &scene.materials {
        let roughness = &material.pbr.roughness;
        features.note(
            ModelFeature::Roughness,
            roughness.has_value && roughness.value_vec4.x < 1.0,
        );
        features.note(ModelFeature::OtherMaps, has_other_maps(material));
    }
    features
}
