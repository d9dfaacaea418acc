//! How an entity's mesh is fitted to its dimensions.

use std::sync::Arc;

use glam::{Affine3A, Vec3};

use crate::{
    entity::{Entity, Kind, prop},
    model::geometry::shapes,
    model::{Mesh, Model},
};

const FLAT_HEIGHT: f32 = 0.001;

/// An entity's mesh in the unit box, if its shape is known, and the size to stretch that to.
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

/// From a model to its entity.
pub fn fit(entity: &Entity, model: &Model) -> Affine3A {
    let natural = model.max - model.min;
    let size = if entity.natural_size {
        natural
    } else {
        entity.dimensions()
    };
    let centre = if entity.flag(prop::USE_ORIGINAL_PIVOT) {
        Vec3::ZERO
    } else {
        model.min.midpoint(model.max)
    };
    // A flat model stays flat, rather than having its rounding errors stretched.
    let scale = Vec3::select(natural.cmplt(Vec3::splat(1e-6)), Vec3::ONE, size / natural);
    Affine3A::from_scale(scale)
        * Affine3A::from_translation(natural * entity.centre_offset() - centre)
}
