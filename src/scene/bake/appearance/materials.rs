//! Material entities: which of them restyle a part, and in what order.

use std::sync::Arc;

use anyhow::Result;
use glam::{Affine2, Affine3A, Vec3};
use percent_encoding::percent_decode_str;
use uuid::Uuid;

use super::{Absent, AppearanceBuilder, surface::Mapping};
use crate::{
    assets::formats::{MaterialEntry, parse_materials, selects_part},
    entity::{Entity, Kind, prop},
    model::{Material, MaterialLayer, geometry::shapes},
};

const MAX_INDIRECTION: usize = 8;
const INLINE: &str = "materialData";
const SAMPLE_SIZE: f32 = 0.1;

/// One Material entity's effect on its parent.
pub(super) struct Restyle<'a> {
    selector: &'a str,
    priority: u64,
    layer: MaterialLayer,
    mapping: Mapping,
}

/// The material of one part: its own, under its model's layers and the Material entities that pick it.
pub(super) fn restyle(
    own: Material,
    layers: &[MaterialLayer],
    part: usize,
    restyles: &[Restyle<'_>],
) -> (Material, Mapping) {
    let picked = restyles
        .iter()
        .filter(|restyle| selects_part(restyle.selector, part, &own.name));
    let picked = picked.map(|restyle| (restyle.priority, &restyle.layer, restyle.mapping.clone()));
    let mut stack = Vec::from_iter(
        (1..)
            .zip(layers)
            .map(|(priority, layer)| (priority, layer, Mapping::Mesh))
            .chain(picked),
    );
    stack.sort_by_key(|(priority, ..)| *priority);
    stack
        .into_iter()
        .fold((own, Mapping::Mesh), |(below, _), (_, layer, mapping)| {
            (layer.over(below), mapping)
        })
}

impl<'a> AppearanceBuilder<'a> {
    pub(super) fn restyles(&mut self) -> Vec<Restyle<'a>> {
        let has_parts = self.entity.kind == Kind::Model;
        let applicable = self
            .input
            .materials
            .iter()
            .filter(|material| has_parts || material.text(prop::PARENT_MATERIAL_NAME) == "0");
        applicable
            .filter_map(|material| self.restyle_by(material))
            .collect()
    }

    /// With no parent to restyle, a Material entity shows itself on a small sphere.
    pub(super) fn material_sample(&mut self) {
        let layer = self
            .restyle_by(self.entity)
            .map(|restyle| restyle.layer)
            .unwrap_or_default();
        let transform = self.unit_box(Vec3::splat(SAMPLE_SIZE));
        self.add(
            &shapes::SPHERE,
            transform,
            &layer.over(Material::default()),
            Mapping::Mesh,
        );
    }

    fn restyle_by(&mut self, material: &'a Entity) -> Option<Restyle<'a>> {
        let mut layer = match self.layer(material, 0) {
            Ok(layer) => layer,
            Err(Absent::Pending) => return None,
            Err(Absent::Failed(reason)) => {
                self.appearance.problem = Some(format!(
                    "drawn without the material {}: {reason}",
                    material.id.braced()
                ));
                return None;
            }
        };
        let tiling = Affine2::from_scale_angle_translation(
            material.vec2(prop::MATERIAL_MAPPING_SCALE),
            material.number(prop::MATERIAL_MAPPING_ROT).to_radians(),
            material.vec2(prop::MATERIAL_MAPPING_POS),
        );
        if tiling != Affine2::IDENTITY {
            layer.uv_transform = Some(tiling);
        }
        layer.repeats = Some(material.flag(prop::MATERIAL_REPEAT));
        let own_box = material.local_pose().to_affine()
            * Affine3A::from_scale(material.dimensions())
            * Affine3A::from_translation(material.centre_offset());
        let mapping = match material.choice(prop::MATERIAL_MAPPING_MODE) {
            "projected" => Mapping::Projected(Arc::new(own_box.inverse())),
            "triplanar" => Mapping::Triplanar(Arc::new(Affine3A::IDENTITY)),
            _ => Mapping::Mesh,
        };
        Some(Restyle {
            selector: material.text(prop::PARENT_MATERIAL_NAME),
            priority: material.integer(prop::PRIORITY),
            layer,
            mapping,
        })
    }

    fn layer(&mut self, material: &Entity, depth: usize) -> Result<MaterialLayer, Absent> {
        let failed = |reason: String| Absent::Failed(reason.into());
        let url = material.text(prop::MATERIAL_URL).trim();
        let (address, name) = url.split_once('#').unwrap_or((url, ""));
        // Before `#`, a name came after `?`; on a real URL that may as well be a query.
        let old_name = address.split_once('?').map_or("", |(_, name)| name);
        let entries = if let Ok(id) = Uuid::parse_str(address) {
            Arc::new(vec![MaterialEntry::Entity(id)])
        } else if address.starts_with(INLINE) || address.is_empty() {
            Arc::new(
                parse_materials(material.text(prop::MATERIAL_DATA), None)
                    .map_err(|error| failed(format!("{error:#}")))?,
            )
        } else {
            let url = self.assets.url(address).map_err(Absent::Failed)?;
            self.take(self.assets.materials(&url, self.priority))?
        };
        let name =
            percent_decode_str(if name.is_empty() { old_name } else { name }).decode_utf8_lossy();
        let named = entries.iter().find(|entry| matches!(entry, MaterialEntry::Layer(layer) if !name.is_empty() && layer.name == name));
        match named.or(entries.first()) {
            None => Err(failed("it defines no material".into())),
            Some(MaterialEntry::Layer(layer)) => Ok(layer.clone()),
            Some(MaterialEntry::Entity(_)) if depth == MAX_INDIRECTION => Err(failed(format!(
                "materials name each other more than {MAX_INDIRECTION} deep"
            ))),
            Some(MaterialEntry::Entity(id)) => match self.dependency(*id) {
                Some(dependency) if dependency.kind == Kind::Material => {
                    self.layer(dependency, depth + 1)
                }
                Some(dependency) => Ok(MaterialLayer {
                    albedo: Some(dependency.color(prop::COLOR)),
                    albedo_map: Some(None),
                    ..MaterialLayer::default()
                }),
                None => Err(failed(format!(
                    "the entity {} that it names is not in the world",
                    id.braced()
                ))),
            },
        }
    }

    /// Another entity, once the scene has been told that this appearance needs it.
    pub(super) fn dependency(&mut self, id: Uuid) -> Option<&'a Entity> {
        if !self.appearance.dependencies.contains(&id) {
            self.appearance.dependencies.push(id);
        }
        self.input.dependency(id)
    }
}
