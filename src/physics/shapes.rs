//! An entity's collision shape, relative to its registration point.

use std::sync::Arc;

use anyhow::Result;
use glam::{Affine3A, Quat, Vec3};
use rapier3d::{math::Pose, prelude::SharedShape};

use super::hull::StretchedHull;
use crate::{
    assets::Assets,
    base::load::{LoadHandle, Lookup},
    entity::{Entity, Host, Kind, prop},
    model::{
        Mesh, Model,
        geometry::{shapes, voxels::Volume},
    },
    world::shape::{fit, shape_of},
};

const MAX_TRIANGLES: usize = 500_000;
/// Thinner things are passed through.
const LEAST_THICKNESS: f32 = 0.002;
/// The bits of a collision mask.
const STATIC: u64 = 1;
const DYNAMIC: u64 = 2;
const VISITOR: u64 = 8;

pub fn is_solid(entity: &Entity) -> bool {
    let has_body = match entity.kind {
        Kind::Box | Kind::Sphere | Kind::Shape | Kind::PolyVox => true,
        Kind::Model => entity.choice(prop::SHAPE_TYPE) != "none",
        _ => false,
    };
    has_body && entity.host == Host::Domain && !entity.flag(prop::COLLISIONLESS)
}

fn meets(entity: &Entity, group: u64) -> bool {
    is_solid(entity) && entity.integer(prop::COLLISION_MASK) & group != 0
}

pub fn meets_static(entity: &Entity) -> bool {
    meets(entity, STATIC)
}

pub fn meets_dynamic(entity: &Entity) -> bool {
    meets(entity, DYNAMIC)
}

pub fn blocks_visitor(entity: &Entity) -> bool {
    meets(entity, VISITOR)
}

/// Of a cloneable entity it is a clone that is held, so no lock stops that.
pub fn is_grabbable(entity: &Entity) -> bool {
    let is_loose = || {
        !entity.flag(prop::LOCKED)
            && (entity.flag(prop::GRAB_EQUIPPABLE)
                || entity
                    .legacy_grabbable()
                    .unwrap_or(entity.flag(prop::GRAB_GRABBABLE)))
    };
    matches!(entity.host, Host::Domain | Host::Local)
        && (entity.flag(prop::CLONEABLE) || is_loose())
}

pub fn is_pointable(entity: &Entity) -> bool {
    let is_seen = matches!(
        entity.kind,
        Kind::Box
            | Kind::Sphere
            | Kind::Shape
            | Kind::Model
            | Kind::Text
            | Kind::Image
            | Kind::Web
            | Kind::Canvas
            | Kind::PolyVox
    );
    let answers = || {
        is_solid(entity)
            || is_grabbable(entity)
            || entity.parent().is_some()
            || entity.host == Host::Local
            || entity.kind == Kind::Web
            || !entity.text(prop::SCRIPT).is_empty()
    };
    is_seen
        && entity.flag(prop::VISIBLE)
        && !entity.flag(prop::IGNORE_PICK_INTERSECTION)
        && matches!(entity.host, Host::Domain | Host::Local)
        && answers()
}

/// The handle is for a model that has yet to load. `priority` is that of its download.
pub fn shape(
    entity: &Entity,
    assets: &Arc<Assets>,
    priority: f32,
) -> Result<Option<SharedShape>, LoadHandle> {
    let size = entity.dimensions().max(Vec3::splat(LEAST_THICKNESS));
    let offset = entity.centre_offset();
    let centred = |shape: SharedShape| match offset {
        Vec3::ZERO => shape,
        _ => SharedShape::compound(vec![(Pose::from_translation(offset * size), shape)]),
    };
    let stretched = |mesh: Option<Arc<Mesh>>, size: Vec3, turn: Quat| {
        let transform =
            Affine3A::from_scale(size) * Affine3A::from_rotation_translation(turn, offset);
        StretchedHull::new(mesh?, transform).map(SharedShape::new)
    };
    let model = |prop| match Some(entity.text(prop))
        .filter(|url| !url.trim().is_empty())
        .and_then(|url| assets.url(url).ok())
        .map(|url| assets.model(&url, priority))
    {
        Some(Lookup::Ready(model)) => Ok(Some(model)),
        Some(Lookup::Pending(load)) => Err(load),
        _ => Ok(None),
    };
    let name = match (entity.kind, entity.choice(prop::SHAPE)) {
        (Kind::Model, _) => entity.choice(prop::SHAPE_TYPE),
        (Kind::PolyVox, _) => return Ok(of_voxels(entity)),
        (Kind::Sphere, _) | (Kind::Shape, "Sphere") => "sphere",
        (Kind::Shape, shape) if shape != "Cube" => {
            let (mesh, size) = shape_of(entity);
            return Ok(stretched(
                mesh,
                size.max(Vec3::splat(LEAST_THICKNESS)),
                Quat::IDENTITY,
            ));
        }
        _ => "box",
    };
    let cylinder = |axis| {
        stretched(
            shapes::named("Octagon", 0.0),
            size,
            Quat::from_rotation_arc(Vec3::Y, axis),
        )
    };
    Ok(match name {
        "sphere" | "ellipsoid" if size.max_element() < 1.01 * size.min_element() => {
            Some(centred(SharedShape::ball(size.x / 2.0)))
        }
        "sphere" | "ellipsoid" => stretched(shapes::named("Sphere", 0.0), size, Quat::IDENTITY),
        "capsule-x" | "cylinder-x" => cylinder(Vec3::X),
        "capsule-y" | "cylinder-y" => cylinder(Vec3::Y),
        "capsule-z" | "cylinder-z" => cylinder(Vec3::Z),
        "none" | "hull" | "simple-hull" | "compound" | "simple-compound" | "static-mesh" => {
            let seen = model(prop::MODEL_URL)?;
            let compound = if name == "compound" {
                model(prop::COMPOUND_SHAPE_URL)?
            } else {
                None
            };
            seen.as_ref().or(compound.as_ref()).and_then(|fitted| {
                of_model(
                    entity,
                    name,
                    compound.as_ref().unwrap_or(fitted),
                    fit(entity, fitted),
                )
            })
        }
        _ => Some(centred(SharedShape::cuboid(
            size.x / 2.0,
            size.y / 2.0,
            size.z / 2.0,
        ))),
    })
}

fn of_model(entity: &Entity, name: &str, model: &Model, fit: Affine3A) -> Option<SharedShape> {
    let parts = model.parts.iter().map(|part| {
        let transform = fit * part.transform;
        (
            part.mesh
                .positions
                .iter()
                .map(move |point| transform.transform_point3(*point)),
            &part.mesh.indices[..],
        )
    });
    let triangles = model
        .parts
        .iter()
        .map(|part| part.mesh.indices.len() / 3)
        .sum::<usize>();
    match name {
        // A mesh has no inside, so it cannot be a body that moves.
        "none" | "static-mesh" if !entity.flag(prop::DYNAMIC) && triangles <= MAX_TRIANGLES => {
            triangle_mesh(parts)
        }
        "hull" | "simple-hull" => hull(parts.flat_map(|(points, _)| points)),
        _ => {
            let hulls = Vec::from_iter(
                parts.filter_map(|(points, _)| Some((Pose::IDENTITY, hull(points)?))),
            );
            (!hulls.is_empty()).then(|| SharedShape::compound(hulls))
        }
    }
}

/// As in Overte, the edges of the volume are solid even where they are not drawn.
fn of_voxels(entity: &Entity) -> Option<SharedShape> {
    let volume = Volume::decode(entity.voxel_data()?).ok()?;
    let style = Volume::closed(entity.integer(prop::VOXEL_SURFACE_STYLE));
    let sides = (0..3).map(|axis| volume.faces(axis, style).ok());
    let sides = Option::<Vec<Mesh>>::from_iter(sides)?;
    let place = |point: &Vec3| (*point - 0.5 + entity.centre_offset()) * entity.dimensions();
    triangle_mesh(
        sides
            .iter()
            .map(|side| (side.positions.iter().map(place), &side.indices[..])),
    )
}

/// Each part is its points, and three indices into those for each triangle.
fn triangle_mesh<'a>(
    parts: impl Iterator<Item = (impl Iterator<Item = Vec3>, &'a [u32])>,
) -> Option<SharedShape> {
    let mut points = Vec::new();
    let mut corners = Vec::new();
    for (own, indices) in parts {
        let triangles = indices.as_chunks::<3>().0.iter();
        corners.extend(triangles.map(|triangle| triangle.map(|index| index + points.len() as u32)));
        points.extend(own);
    }
    points
        .iter()
        .all(|point| point.is_finite())
        .then(|| SharedShape::trimesh(points, corners).ok())?
}

fn hull(points: impl Iterator<Item = Vec3>) -> Option<SharedShape> {
    let points = Vec::from_iter(points.filter(|point| point.is_finite()));
    (points.len() > 3).then(|| SharedShape::convex_hull(&points))?
}
