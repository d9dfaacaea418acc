//! Bloom. No compositor has any, so each bright part of an entity gets sheets that show its blurred outline.

use std::{collections::BTreeMap, sync::Arc};

use glam::{Affine3A, IVec2, IVec3, Vec2, Vec3, ivec2};

use super::{AppearanceBuilder, Primitive, surface::Surface};
use crate::{model::Mesh, scene::bake::light::tone::Bloom};

/// The blur's standard deviation, and how far it reaches, in cells.
const SPREAD: f32 = 1.4;
const REACH: i32 = 4;
/// A halo ends where it is fainter than this, and there is none that is nowhere brighter than the second.
const FAINTEST: f32 = 0.002;
const FAINTEST_PEAK: f32 = 0.006;
/// A bright part that is thicker than this many metres is a room, and sheets through it would be mist.
const THICKEST: f32 = 3.0;
/// What is larger than this, in points half a cell apart, gets no halo.
const MOST_POINTS: f32 = 200_000.0;
const MOST_TRIANGLES: usize = 40_000;
/// How far in front of a flat part its sheet lies, in metres.
const LIFT: f32 = 0.01;

/// A bit of a bright surface.
struct Point {
    position: Vec3,
    /// Its normal times its area.
    area: Vec3,
    color: Vec3,
    spill: Vec3,
}

type Cells = BTreeMap<[i32; 3], Vec<Point>>;

fn own_light(surface: &Surface) -> Vec3 {
    (surface.emissive + surface.albedo * f32::from(surface.unlit)) * surface.opacity
}

fn mean_light(Primitive { mesh, surface, .. }: &Primitive) -> Vec3 {
    let tints = mesh
        .colors
        .iter()
        .map(|tint| tint.truncate())
        .reduce(|sum, tint| sum + tint);
    let tint = tints.map_or(Vec3::ONE, |sum| sum / mesh.colors.len() as f32);
    own_light(surface) * tint * surface.mean_texel().unwrap_or(Vec3::ONE)
}

/// Small strokes spill next to nothing, and each picture of them would leave a record in the cache.
fn is_drawn_text(surface: &Surface) -> bool {
    surface
        .texture
        .as_ref()
        .is_some_and(|texture| !texture.file.is_shared())
}

impl AppearanceBuilder<'_> {
    pub(super) fn add_halos(&mut self) {
        let appearance = &mut self.appearance;
        let emitters = Vec::from_iter(appearance.primitives.iter().filter(|each| {
            own_light(&each.surface) != Vec3::ZERO && !is_drawn_text(&each.surface)
        }));
        appearance.finish_used.bloom = !emitters.is_empty();
        let Some(bloom) = appearance
            .finish
            .bloom
            .filter(|_| appearance.skin.is_none())
        else {
            return;
        };
        let cell = bloom.spread / SPREAD;
        let is_bright = |color: Vec3| bloom.spill(color).max_element() > FAINTEST_PEAK;
        let mut cells = Cells::new();
        let mut room = MOST_POINTS;
        let mut is_whole = true;
        for primitive in emitters
            .into_iter()
            .filter(|each| is_bright(own_light(&each.surface)))
        {
            let count = triangles(primitive)
                .map(|corners| steps(corners.map(|(point, _)| point), cell).element_product())
                .sum::<f32>();
            is_whole &= count <= room || !is_bright(mean_light(primitive));
            if count <= room {
                room -= count;
                let texture = primitive.surface.texture.as_ref();
                let texels =
                    texture.and_then(|texture| self.assets.derived.thumbnail(texture).ok());
                let texel = |uv| {
                    texels.as_ref().map_or(Vec3::ONE, |texels| {
                        texels.at(uv).truncate() * texels.at(uv).w
                    })
                };
                scatter(primitive, &bloom, texel, cell, &mut cells);
            }
        }

        let most_triangles = appearance
            .detail
            .triangles
            .map_or(MOST_TRIANGLES, |allowed| allowed.min(MOST_TRIANGLES));
        let mut mesh = Mesh::default();
        while let Some(part) = take_connected(&mut cells) {
            let before = mesh.indices.len();
            is_whole &= add_sheets(&mut mesh, &part, cell);
            if mesh.indices.len() / 3 > most_triangles {
                (mesh, is_whole) = (mesh.with_only(&mesh.indices[..before]), false);
                break;
            }
        }
        if !mesh.indices.is_empty() {
            let surface = Surface::flat(Vec3::ONE, None).blended();
            appearance.primitives.push(Primitive {
                mesh: Arc::new(mesh),
                transform: Affine3A::IDENTITY,
                surface,
            });
        }
        if !is_whole {
            self.note_problem("its bright parts are too large or too many for each to have a halo");
        }
    }
}

/// Each corner with its vertex. The first side is the longest.
fn triangles(primitive: &Primitive) -> impl Iterator<Item = [(Vec3, usize); 3]> {
    primitive.mesh.indices.chunks_exact(3).map(|corners| {
        let place = |corner: usize| {
            primitive
                .transform
                .transform_point3(primitive.mesh.positions[corners[corner] as usize])
        };
        let mut corners = [0, 1, 2].map(|corner| (place(corner), corners[corner] as usize));
        let longest =
            Vec3::from([0, 1, 2].map(|side| corners[side].0.distance(corners[(side + 1) % 3].0)))
                .max_position();
        corners.rotate_left(longest);
        corners
    })
}

/// How many points a triangle needs along its first side, and toward its last corner.
fn steps([a, b, c]: [Vec3; 3], cell: f32) -> Vec2 {
    let base = a.distance(b);
    (Vec2::new(base, (b - a).cross(c - a).length() / base) * 2.0 / cell)
        .ceil()
        .max(Vec2::ONE)
}

fn scatter(
    primitive: &Primitive,
    bloom: &Bloom,
    texel: impl Fn(Vec2) -> Vec3,
    cell: f32,
    cells: &mut Cells,
) {
    for corners in triangles(primitive) {
        let points @ [a, b, c] = corners.map(|(point, _)| point);
        let uvs = corners.map(|(_, vertex)| primitive.surface.uv(primitive, vertex));
        let tints = corners.map(|(_, vertex)| {
            primitive
                .mesh
                .colors
                .get(vertex)
                .map_or(Vec3::ONE, |tint| tint.truncate() * tint.w)
        });
        let steps = steps(points, cell);
        for index in 0..steps.element_product() as u32 {
            let at =
                (Vec2::new(index as f32 % steps.x, (index as f32 / steps.x).floor()) + 0.5) / steps;
            let mixed = |[a, b, c]: [Vec3; 3]| a.lerp(b, at.x).lerp(c, at.y);
            let color = own_light(&primitive.surface)
                * mixed(tints)
                * texel(uvs[0].lerp(uvs[1], at.x).lerp(uvs[2], at.y));
            let point = Point {
                position: mixed(points),
                area: (b - a).cross(c - a) * (1.0 - at.y) / steps.element_product(),
                color,
                spill: bloom.spill(color),
            };
            // No entity is so large, and the bound keeps the numbers of cells in range.
            if point.spill.max_element() > 0.0 && point.position.length() < 1e5 {
                cells
                    .entry((point.position / cell).floor().as_ivec3().into())
                    .or_default()
                    .push(point);
            }
        }
    }
}

/// Takes the points of the first cell, and of all that a chain of near cells leads to.
fn take_connected(cells: &mut Cells) -> Option<Vec<Point>> {
    let (first, mut points) = cells.pop_first()?;
    let mut open = vec![IVec3::from(first)];
    while let Some(cell) = open.pop() {
        for near in (0..27).map(|index| cell + IVec3::new(index % 3, index / 3 % 3, index / 9) - 1)
        {
            if let Some(more) = cells.remove(&near.to_array()) {
                points.extend(more);
                open.push(near);
            }
        }
    }
    Some(points)
}

/// One sheet for a flat part, two along a long one, and three through a round one. False if it is too thick for any.
fn add_sheets(mesh: &mut Mesh, part: &[Point], cell: f32) -> bool {
    let [least, most] = part
        .iter()
        .fold([Vec3::MAX, Vec3::MIN], |[least, most], point| {
            [least.min(point.position), most.max(point.position)]
        });
    let size = most - least;
    if size.min_element() > THICKEST {
        return false;
    }
    let front = part
        .iter()
        .map(|point| point.area)
        .sum::<Vec3>()
        .normalize_or_zero();
    let shown = part
        .iter()
        .map(|point| point.color.min(Vec3::ONE))
        .sum::<Vec3>()
        / part.len() as f32;
    for axis in (0..3).filter(|axis| size[*axis] <= 2.0 * size.min_element() + cell) {
        let across = [Vec3::AXES[(axis + 1) % 3], Vec3::AXES[(axis + 2) % 3]];
        let origin = least.midpoint(most) + Vec3::AXES[axis] * front[axis] * LIFT;
        let flat =
            |point: &Point| Vec2::from(across.map(|way| way.dot(point.position - origin))) / cell;
        let glow = blurred(
            part.iter()
                .map(|point| (flat(point), point.spill * point.area[axis] / (cell * cell))),
        );
        if glow
            .values()
            .any(|light| light.max_element() > FAINTEST_PEAK)
        {
            add_grid(
                mesh,
                &glow,
                shown,
                |at| origin + (across[0] * at.x as f32 + across[1] * at.y as f32) * cell,
                Vec3::AXES[axis],
            );
        }
    }
    true
}

/// The light at the corners of cells. What faces away is negative: a closed shape has as much of that, and counts once.
fn blurred(points: impl Iterator<Item = (Vec2, Vec3)>) -> BTreeMap<[i32; 2], Vec3> {
    let mut sides = BTreeMap::<[i32; 2], [Vec3; 2]>::new();
    for (at, light) in points {
        for corner in [ivec2(0, 0), ivec2(1, 0), ivec2(0, 1), ivec2(1, 1)]
            .map(|step| at.floor().as_ivec2() + step)
        {
            let share = (1.0 - (at - corner.as_vec2()).abs()).element_product();
            sides.entry(corner.into()).or_default()[usize::from(light.element_sum() < 0.0)] +=
                light.abs() * share;
        }
    }
    let mut glow = BTreeMap::from_iter(
        sides
            .into_iter()
            .map(|(at, [front, back])| (at, front.max(back))),
    );
    let weight = |step: i32| (-0.5 * (step as f32 / SPREAD).powi(2)).exp();
    let total: f32 = (-REACH..=REACH).map(weight).sum();
    for way in [IVec2::X, IVec2::Y] {
        for (at, light) in std::mem::take(&mut glow) {
            for step in -REACH..=REACH {
                *glow
                    .entry((IVec2::from(at) + way * step).into())
                    .or_default() += light * weight(step) / total;
            }
        }
    }
    glow
}

/// Clear cells are left out, since they would still take a translucent layer. Where it is bright, a sheet has the
/// colour that its part is `shown` in, so that it cannot be seen against that.
fn add_grid(
    mesh: &mut Mesh,
    glow: &BTreeMap<[i32; 2], Vec3>,
    shown: Vec3,
    place: impl Fn(IVec2) -> Vec3,
    normal: Vec3,
) {
    let light = |at: IVec2| glow.get(&at.to_array()).copied().unwrap_or_default();
    let opacity = |at: IVec2| (light(at).max_element() - FAINTEST).clamp(0.0, 0.9);
    let hue = glow.values().sum::<Vec3>();
    let peak = glow
        .values()
        .map(|light| light.max_element())
        .fold(0.0, f32::max);
    let mut vertices = BTreeMap::new();
    for cell in glow.keys() {
        let corners = [ivec2(0, 0), ivec2(1, 0), ivec2(1, 1), ivec2(0, 1)]
            .map(|step| IVec2::from(*cell) + step);
        if corners.iter().all(|corner| opacity(*corner) == 0.0) {
            continue;
        }
        let [a, b, c, d] = corners.map(|corner| {
            *vertices.entry(corner.to_array()).or_insert_with(|| {
                let color = if opacity(corner) > 0.0 {
                    light(corner)
                } else {
                    hue
                };
                mesh.positions.push(place(corner));
                mesh.normals.push(normal);
                let core = (3.0 * light(corner).max_element() / peak).min(1.0);
                let color = (color / color.max_element()).lerp(shown / shown.max_element(), core);
                mesh.colors.push(color.extend(opacity(corner)));
                mesh.positions.len() as u32 - 1
            })
        });
        mesh.indices.extend([a, b, c, a, c, d]);
    }
}
