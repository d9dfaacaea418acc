//! Line, PolyLine, Grid and Gizmo entities, and wireframes.

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3, Vec4, vec2, vec3};

use super::{AppearanceBuilder, materials::restyle, surface::Mapping};
use crate::{
    assets::texture::Purpose,
    entity::{Prop, prop},
    model::{
        Cull, MapAlpha, Material, Mesh,
        geometry::{
            add_sheet,
            wires::{add_wire, wireframe},
        },
    },
};

const MAX_GRID_LINES: f32 = 400.0;
const MAX_TICKS: f32 = 720.0;
const TICK_LIFT: f32 = 0.002;

fn unlit(albedo: Vec3, opacity: f32) -> Material {
    Material {
        albedo,
        opacity,
        unlit: true,
        cull: Cull::None,
        ..Material::default()
    }
}

impl AppearanceBuilder<'_> {
    fn points(&self, prop: Prop) -> Vec<Vec3> {
        self.entity
            .numbers(prop)
            .chunks_exact(3)
            .map(Vec3::from_slice)
            .collect()
    }

    /// Moves a mesh in metres to the centre of the entity's box.
    fn centred(&self) -> Affine3A {
        Affine3A::from_translation(self.entity.centre_offset() * self.entity.dimensions())
    }

    pub(super) fn line(&mut self) {
        let mut mesh = Mesh::default();
        for ends in self.points(prop::LINE_POINTS).windows(2) {
            add_wire(&mut mesh, ends[0], ends[1]);
        }
        let material = Material {
            cull: Cull::Back,
            ..unlit(self.entity.color(prop::COLOR), 1.0)
        };
        self.add(&Arc::new(mesh), self.centred(), &material, Mapping::Mesh);
    }

    pub(super) fn poly_line(&mut self) {
        let entity = self.entity;
        let normals = self.points(prop::NORMALS);
        let colors = self.points(prop::STROKE_COLORS);
        let mut points = self.points(prop::LINE_POINTS);
        points.truncate(normals.len());
        if points.len() < 2 {
            return;
        }
        let map = self.picture_at(prop::TEXTURES);
        let aspect = self
            .texture(map.as_ref(), Purpose::Surface)
            .map_or(1.0, |texture| {
                texture.info.size[0] as f32 / texture.info.size[1] as f32
            });
        let width = |index: usize| {
            entity
                .numbers(prop::STROKE_WIDTHS)
                .get(index)
                .copied()
                .unwrap_or(0.1)
        };
        let mut repeats = vec![0.0];
        for (index, ends) in points.windows(2).enumerate() {
            repeats.push(repeats[index] + ends[0].distance(ends[1]) / (width(index) * aspect));
        }

        let last = points.len() - 1;
        let glows = entity.flag(prop::GLOW);
        let index_at = |uv: Vec2| (uv.x * last as f32).round() as usize;
        let mut mesh = Mesh::default();
        // A ribbon that should face the viewer is two crossed ones, which look much the same from any side.
        for crossed in [false, true]
            .into_iter()
            .take(1 + usize::from(entity.flag(prop::FACE_CAMERA)))
        {
            add_sheet(&mut mesh, [last as u32, if glows { 12 } else { 1 }], |uv| {
                let index = index_at(uv);
                let along = points[(index + 1).min(last)] - points[index.min(last - 1)];
                let across = along.cross(normals[index]).normalize_or_zero();
                let across = if crossed {
                    along.cross(across).normalize_or_zero()
                } else {
                    across
                };
                (
                    points[index] + across * width(index) * (uv.y - 0.5),
                    normals[index].normalize_or(Vec3::Y),
                )
            });
        }
        for uv in &mut mesh.uvs {
            let color = colors
                .get(index_at(*uv))
                .map_or(entity.color(prop::COLOR), |color| {
                    color.map(crate::base::color::to_linear)
                });
            mesh.colors.push(color.extend(if glows {
                (1.0 - (2.0 * uv.y - 1.0).abs()).powi(10)
            } else {
                1.0
            }));
            uv.x = if entity.flag(prop::IS_UVMODE_STRETCH) {
                uv.x
            } else {
                repeats[index_at(*uv)]
            };
        }
        let material = Material {
            albedo_map: map,
            map_alpha: MapAlpha::Blend,
            ..unlit(Vec3::ONE, 1.0)
        };
        self.add(
            &Arc::new(mesh),
            Affine3A::IDENTITY,
            &material,
            Mapping::Mesh,
        );
    }

    pub(super) fn grid(&mut self) {
        let entity = self.entity;
        let half = self.entity.dimensions().truncate() / 2.0;
        let minor = entity.number(prop::MINOR_GRID_EVERY).max(0.01);
        let mut mesh = Mesh::default();
        for (spacing, width) in [
            (minor, 0.015 * minor),
            (
                entity.integer(prop::MAJOR_GRID_EVERY).max(1) as f32,
                0.04 * minor,
            ),
        ] {
            for (across, along) in [(Vec2::X, Vec2::Y), (Vec2::Y, Vec2::X)] {
                let count = (half.dot(across) / spacing).min(MAX_GRID_LINES / 2.0) as i32;
                for line in -count..=count {
                    let at = |uv: Vec2| {
                        across * (line as f32 * spacing + (uv.x - 0.5) * width)
                            + along * half * (1.0 - 2.0 * uv.y)
                    };
                    add_sheet(&mut mesh, [1, 1], |uv| (at(uv).extend(0.0), Vec3::Z));
                }
            }
        }
        self.add(
            &Arc::new(mesh),
            self.centred(),
            &unlit(entity.color(prop::COLOR), entity.number(prop::ALPHA)),
            Mapping::Mesh,
        );
    }

    /// A flat ring, which is the only kind of gizmo.
    pub(super) fn gizmo(&mut self) {
        let entity = self.entity;
        let start = entity.number(prop::RING_START_ANGLE);
        let inner = entity.number(prop::RING_INNER_RADIUS).clamp(0.0, 1.0) / 2.0;
        let sweep = (entity.number(prop::RING_END_ANGLE) - start).clamp(-360.0, 360.0);
        let at = |degrees: f32, radius: f32| {
            vec3(degrees.to_radians().cos(), 0.0, degrees.to_radians().sin()) * radius
        };
        let corner = |color, alpha| entity.color(color).extend(entity.number(alpha));
        let inside = [
            corner(prop::RING_INNER_START_COLOR, prop::RING_INNER_START_ALPHA),
            corner(prop::RING_INNER_END_COLOR, prop::RING_INNER_END_ALPHA),
        ];
        let outside = [
            corner(prop::RING_OUTER_START_COLOR, prop::RING_OUTER_START_ALPHA),
            corner(prop::RING_OUTER_END_COLOR, prop::RING_OUTER_END_ALPHA),
        ];
        let mut ring = Mesh::default();
        add_sheet(&mut ring, [72, 1], |uv| {
            (
                at(start + sweep * uv.x, inner + (0.5 - inner) * uv.y),
                Vec3::Y,
            )
        });
        ring.colors = ring
            .uvs
            .iter()
            .map(|uv| {
                Vec4::lerp(
                    inside[0].lerp(inside[1], uv.x),
                    outside[0].lerp(outside[1], uv.x),
                    uv.y,
                )
            })
            .collect();
        let transform = self.unit_box(entity.dimensions());
        let (material, mapping) = restyle(
            Material {
                map_alpha: MapAlpha::Blend,
                ..unlit(Vec3::ONE, 1.0)
            },
            &[],
            0,
            &self.restyles(),
        );
        self.add(&Arc::new(ring), transform, &material, mapping);

        let ticks = [
            (
                prop::RING_MAJOR_TICK_MARKS_ANGLE,
                prop::RING_MAJOR_TICK_MARKS_LENGTH,
                prop::RING_MAJOR_TICK_MARKS_COLOR,
                2.0,
            ),
            (
                prop::RING_MINOR_TICK_MARKS_ANGLE,
                prop::RING_MINOR_TICK_MARKS_LENGTH,
                prop::RING_MINOR_TICK_MARKS_COLOR,
                1.0,
            ),
        ];
        for (angle, length, color, layer) in ticks.into_iter().filter(|(angle, ..)| {
            entity.flag(prop::RING_HAS_TICK_MARKS) && entity.number(*angle) > 0.0
        }) {
            let step = entity.number(angle);
            let length = entity.number(length);
            let radii = if length > 0.0 {
                vec2(inner, inner + length)
            } else {
                vec2(0.5, 0.5 + length)
            };
            let mut mesh = Mesh::default();
            for degrees in
                (0..=(sweep / step).min(MAX_TICKS) as u32).map(|tick| start + tick as f32 * step)
            {
                let [from, to] = radii.to_array().map(|radius| {
                    transform.transform_point3(at(degrees, radius)) + Vec3::Y * TICK_LIFT * layer
                });
                add_wire(&mut mesh, from, to);
            }
            self.add(
                &Arc::new(mesh),
                Affine3A::IDENTITY,
                &Material {
                    cull: Cull::Back,
                    ..unlit(entity.color(color), 1.0)
                },
                Mapping::Mesh,
            );
        }
    }

    /// Replaces every primitive by its edges. A shape shows its polygons; anything else its triangles.
    pub(super) fn keep_only_edges(&mut self) {
        let is_shape = self.entity.get(prop::SHAPE).is_some();
        for primitive in std::mem::take(&mut self.appearance.primitives) {
            let mean = primitive.surface.mean_texel().unwrap_or(Vec3::ONE);
            let material = Material {
                cull: Cull::Back,
                ..unlit(
                    (primitive.surface.albedo + primitive.surface.emissive) * mean,
                    primitive.surface.opacity,
                )
            };
            self.add(
                &Arc::new(wireframe(&primitive.mesh, primitive.transform, is_shape)),
                Affine3A::IDENTITY,
                &material,
                Mapping::Mesh,
            );
        }
    }
}
