//! Shape, Box and Sphere entities.

use std::sync::Arc;

use glam::Vec3;

use super::{Draft, materials::restyle};
use crate::{
    assets::model::{Material, Mesh},
    entity::{Entity, Kind, prop},
    scene::geometry::shapes,
};

const FLAT_HEIGHT: f32 = 0.001;

/// Its mesh in the unit box, if its shape is known, and the size to stretch that to.
pub fn shape_of(entity: &Entity) -> (Option<Arc<Mesh>>, Vec3) {
    let name = match entity.kind {
        Kind::Box => "Cube",
        Kind::Sphere => "Sphere",
        _ => entity.choice(prop::SHAPE),
    };
    let size = match name {
        "Quad" | "Circle" => entity.dimensions().with_y(FLAT_HEIGHT),
        _ => entity.dimensions(),
    };
    (shapes::named(name, entity.number(prop::INNER_RADIUS)), size)
}

impl Draft<'_> {
    pub(super) fn shape(&mut self) {
        let entity = self.entity;
        let (mesh, size) = shape_of(entity);
        let mesh = mesh.unwrap_or_else(|| {
            self.look.problem = Some(format!(
                "its shape, number {}, is unknown; a sphere stands in",
                entity.integer(prop::SHAPE)
            ));
            shapes::SPHERE.clone()
        });
        let own = Material {
            albedo: entity.color(prop::COLOR),
            opacity: entity.number(prop::ALPHA),
            unlit: entity.flag(prop::UNLIT),
            ..Material::default()
        };
        let (material, mapping) = restyle(own, &[], 0, &self.restyles());
        self.add(&mesh, self.unit_box(size), &material, mapping);
    }
}
