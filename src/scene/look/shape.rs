//! Shape, Box and Sphere entities.

use super::{Draft, materials::restyle};
use crate::{
    assets::model::Material,
    entity::{Kind, prop},
    scene::geometry::shapes,
};

const FLAT_HEIGHT: f32 = 0.001;

impl Draft<'_> {
    pub(super) fn shape(&mut self) {
        let entity = self.entity;
        let name = match entity.kind {
            Kind::Box => "Cube",
            Kind::Sphere => "Sphere",
            _ => entity.choice(prop::SHAPE),
        };
        let mesh = shapes::named(name, entity.number(prop::INNER_RADIUS)).unwrap_or_else(|| {
            self.look.problem = Some(format!(
                "its shape, number {}, is unknown; a sphere stands in",
                entity.integer(prop::SHAPE)
            ));
            shapes::SPHERE.clone()
        });
        let size = if matches!(name, "Quad" | "Circle") {
            entity.dimensions().with_y(FLAT_HEIGHT)
        } else {
            entity.dimensions()
        };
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
