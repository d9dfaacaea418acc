//! Model entities: a file stretched to fill the entity's box.

use std::sync::Arc;

use glam::Affine3A;
use rustc_hash::FxHashMap;

use super::{
    Absent, AppearanceBuilder,
    materials::{Restyle, restyle},
};
use crate::{
    assets::formats::parse_texture_overrides,
    entity::prop,
    model::{
        MapAlpha, Material, Mesh, Model, Part, TextureRef, TextureSource,
        blend_shape::{morphed, shape_name},
        skeleton::Clip,
    },
    scene::bake::skin::{Skin, posed},
    world::joints::rig::{self, Rig},
};

impl AppearanceBuilder<'_> {
    pub(super) fn model(&mut self) {
        let url = self.entity.text(prop::MODEL_URL);
        if url.trim().is_empty() {
            return;
        }
        let restyles = self.restyles();
        let model = self
            .assets
            .url(url)
            .map_err(Absent::Failed)
            .and_then(|url| self.take(self.assets.model(&url, self.priority)));
        let model = match model {
            Ok(model) => morphed(model, &self.blend_shape_weights()),
            Err(absent) => return self.stand_in(absent, "model", self.entity.dimensions()),
        };
        let rig = Rig::of_model(self.entity, &model, self.clip());
        let is_posed = rig.has_clip() || rig::is_overridden(self.entity);
        let skinned = match self.input.max_parts {
            Some(max_bones) if is_posed => self.skinned_meshes(&model, &rig, max_bones),
            _ => None,
        };
        let meshes = skinned.unwrap_or_else(|| {
            let joints = is_posed.then(|| rig.joints(self.entity, 0.0, &[]));
            model
                .parts
                .iter()
                .map(|part| still_mesh(part, joints.as_deref()))
                .collect()
        });
        self.add_parts(&model, meshes, rig.fit, &restyles);
        self.appearance.rig = Some(Arc::new(rig));
    }

    fn blend_shape_weights(&mut self) -> FxHashMap<String, f32> {
        let text = self.entity.text(prop::BLENDSHAPE_COEFFICIENTS).trim();
        if text.is_empty() {
            return FxHashMap::default();
        }
        let named: FxHashMap<String, f32> = serde_json::from_str(text).unwrap_or_else(|error| {
            self.appearance.problem =
                Some(format!("drawn without its blendshapeCoefficients: {error}"));
            FxHashMap::default()
        });
        named
            .into_iter()
            .map(|(name, weight)| (shape_name(&name), weight))
            .collect()
    }

    /// Nothing if the compositor could not move the meshes.
    fn skinned_meshes(
        &mut self,
        model: &Model,
        rig: &Rig,
        max_bones: usize,
    ) -> Option<Vec<PlacedMesh>> {
        let mut skin = Skin::new(rig);
        let adopt = |part: &Part| {
            (
                Arc::new(skin.adopt(&part.mesh, part.transform, &part.bones)),
                part.transform,
            )
        };
        let meshes = Vec::from_iter(model.parts.iter().map(adopt));
        if skin.bones.len() > max_bones {
            self.appearance.problem = Some(format!(
                "it is drawn still, since it has more than {max_bones} bones"
            ));
            return None;
        }
        if skin.bones.is_empty() {
            return None;
        }
        self.appearance.skin = Some(Arc::new(skin));
        Some(meshes)
    }

    pub(super) fn add_parts(
        &mut self,
        model: &Model,
        meshes: Vec<PlacedMesh>,
        fit: Affine3A,
        restyles: &[Restyle<'_>],
    ) {
        if let Some(omission) = model.omissions.first() {
            self.note_problem(omission);
        }
        let overrides = parse_texture_overrides(self.entity.text(prop::TEXTURES));
        let tint = self.entity.color(prop::COLOR);
        for (index, (part, (mesh, transform))) in model.parts.iter().zip(meshes).enumerate() {
            let own = self.with_overrides(part.material.clone(), &overrides);
            let (mut material, mapping) = restyle(own, &part.layers, index, restyles);
            material.albedo *= tint;
            material.emissive *= tint;
            self.add(&mesh, fit * transform, &material, mapping);
        }
    }

    /// An animation that cannot be had leaves the model at rest.
    fn clip(&mut self) -> Option<Arc<Clip>> {
        let url =
            Some(self.entity.text(prop::ANIMATION_URL)).filter(|url| !url.trim().is_empty())?;
        let url = self.assets.url(url).ok()?;
        self.take(self.assets.clip(&url, self.priority)).ok()
    }

    fn with_overrides(&self, mut material: Material, overrides: &[(String, String)]) -> Material {
        let replacement = |map: &TextureRef| {
            let is_its = |(name, url): &&(String, String)| {
                *name == map.name && !name.is_empty() && !url.is_empty()
            };
            self.assets.url(&overrides.iter().find(is_its)?.1).ok()
        };
        if material.albedo_map.as_ref().and_then(replacement).is_some() {
            material.map_alpha = MapAlpha::Automatic;
        }
        for map in material.maps_mut() {
            if let Some(url) = replacement(map) {
                map.source = TextureSource::Files(vec![url]);
            }
        }
        material
    }
}

/// A part's mesh, and the transform from that to the model.
pub type PlacedMesh = (Arc<Mesh>, Affine3A);

pub fn still_mesh(part: &Part, joints: Option<&[Affine3A]>) -> PlacedMesh {
    match joints {
        Some(joints) if !part.bones.is_empty() => (
            Arc::new(posed(&part.mesh, &part.bones, joints)),
            Affine3A::IDENTITY,
        ),
        _ => (part.mesh.clone(), part.transform),
    }
}
