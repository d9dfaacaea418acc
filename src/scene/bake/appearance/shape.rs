//! Shape, Box and Sphere entities.

use super::{AppearanceBuilder, materials::restyle};
use crate::{
    entity::prop,
    model::{Material, geometry::shapes},
    world::shape::shape_of,
};

impl AppearanceBuilder<'_> {
    pub(super) fn shape(&mut self) {
        let entity = self.entity;
        let (mesh, size) = shape_of(entity);
        let mesh = mesh.unwrap_or_else(|| {
            self.appearance.problem = Some(format!(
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
