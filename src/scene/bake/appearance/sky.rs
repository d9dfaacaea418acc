//! The sky, as a dome of our own: the compositor's sky is shared, cannot turn and cannot be given back.

use std::sync::Arc;

use glam::{Affine3A, Vec2, Vec3, vec2};

use super::{Absent, AppearanceBuilder, Primitive, surface::Surface};
use crate::{
    assets::{
        panorama::{SkyLayout, equirectangular_direction, face_direction},
        texture::Purpose,
    },
    base::color::to_linear,
    entity::prop,
    model::{
        Mesh, Sampler, TextureRef, TextureSource, Wrap,
        geometry::{add_face, add_sheet},
        texture::Texture,
    },
    scene::bake::light::environment::{as_tint, raw_color},
};

/// Beyond any domain, and beyond where haze takes things for sky.
const RADIUS: f32 = 60_000.0;
/// Overte's built-in sky: degrees of elevation, each with its sRGB colour.
const NIGHT: [(f32, [u8; 3]); 14] = [
    (90.0, [3, 2, 16]),
    (9.0, [3, 2, 16]),
    (6.0, [2, 7, 29]),
    (4.0, [4, 51, 119]),
    (3.0, [5, 67, 147]),
    (2.0, [8, 98, 186]),
    (1.0, [45, 151, 209]),
    (0.2, [106, 182, 208]),
    (0.0, [106, 182, 208]),
    (-0.1, [18, 21, 33]),
    (-3.0, [9, 12, 17]),
    (-7.0, [2, 2, 4]),
    (-12.0, [0; 3]),
    (-90.0, [0; 3]),
];
const STARS: usize = 500;

impl AppearanceBuilder<'_> {
    pub(super) fn sky(&mut self) {
        let zone = self.entity;
        let color = raw_color(self.entity, prop::SKYBOX_COLOR);
        let url = zone.text(prop::SKYBOX_URL);
        let picture = (!url.is_empty()).then(|| {
            let url = self.assets.url(url).map_err(Absent::Failed)?;
            let map = TextureRef::new(
                TextureSource::Files(vec![url]),
                Sampler::smooth([Wrap::Repeat, Wrap::Clamp]),
            );
            self.take(self.assets.texture(
                &map,
                Purpose::Sky,
                self.appearance.detail.texture_side,
                f32::MAX,
            ))
        });
        let (mesh, surface) = match picture {
            Some(Ok(texture)) => (
                pictured_dome(&texture),
                Surface::flat(as_tint(color), Some(texture)),
            ),
            Some(Err(_)) if color == Vec3::ZERO => (night(), Surface::flat(Vec3::ONE, None)),
            None if zone.choice(prop::SKYBOX_MODE) != "enabled" => {
                (night(), Surface::flat(Vec3::ONE, None))
            }
            _ => (dome([48, 24]), Surface::flat(color, None)),
        };
        self.appearance.primitives.push(Primitive {
            mesh: Arc::new(mesh),
            transform: Affine3A::from_scale(Vec3::splat(RADIUS)),
            surface,
        });
    }
}

/// Facing inward, with equirectangular texture coordinates.
fn dome(divisions: [u32; 2]) -> Mesh {
    let mut mesh = Mesh::default();
    add_sheet(&mut mesh, divisions, |uv| {
        (
            equirectangular_direction(uv),
            -equirectangular_direction(uv),
        )
    });
    mesh
}

fn pictured_dome(texture: &Texture) -> Mesh {
    let Ok(
        layout @ (SkyLayout::VerticalStrip | SkyLayout::HorizontalCross | SkyLayout::VerticalCross),
    ) = SkyLayout::of(texture.info.size)
    else {
        return dome([64, 32]);
    };
    // Inset by half a texel, so that the cells beside a face do not bleed in.
    let inset = 1.0 - layout.grid().x / texture.info.size[0].min(1024) as f32;
    let on_face = |uv: Vec2| (uv - 0.5) * vec2(2.0, -2.0);
    let mut mesh = Mesh::default();
    for face in 0..6 {
        let first = mesh.uvs.len();
        add_sheet(&mut mesh, [4, 4], |uv| {
            (
                face_direction(face, on_face(uv)),
                -face_direction(face, Vec2::ZERO),
            )
        });
        for uv in mesh.uvs[first..].iter_mut() {
            *uv = layout.uv(face, on_face(*uv) * inset);
        }
    }
    mesh
}

/// Stands in for the night sky that Overte shows where no zone gives one.
fn night() -> Mesh {
    const COLUMNS: u32 = 48;
    const ROWS_BETWEEN: usize = 4;
    let rows = (NIGHT.len() - 1) * ROWS_BETWEEN;
    // Colours are blended as sRGB here, since a compositor would blend them as linear light.
    let row = |row: usize| {
        let [above, below] = [row / ROWS_BETWEEN, row.div_ceil(ROWS_BETWEEN)].map(|index| {
            let (elevation, color) = NIGHT[index];
            (Vec3::from(color.map(f32::from)) / 255.0).extend(elevation)
        });
        above.lerp(below, (row % ROWS_BETWEEN) as f32 / ROWS_BETWEEN as f32)
    };
    let mut mesh = Mesh::default();
    add_sheet(&mut mesh, [COLUMNS, rows as u32], |uv| {
        let elevation = row((uv.y * rows as f32).round() as usize).w;
        let direction = equirectangular_direction(uv.with_y(0.5 - elevation / 180.0));
        (direction, -direction)
    });
    let colors = (0..=rows).map(|index| row(index).truncate().map(to_linear).extend(1.0));
    mesh.colors
        .extend(colors.flat_map(|color| [color; COLUMNS as usize + 1]));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..STARS {
        let toward = equirectangular_direction(vec2(
            random.f32(),
            random.f32().acos() / std::f32::consts::PI,
        ));
        let (right, up) = toward.any_orthonormal_pair();
        let size = 0.0008 + 0.0008 * random.f32();
        add_face(
            &mut mesh,
            &[up, right, -up, -right].map(|corner| (toward * 0.95 + corner * size, Vec2::ZERO)),
        );
        mesh.colors.resize(
            mesh.positions.len(),
            Vec3::splat(0.05 + 0.5 * random.f32().powi(3)).extend(1.0),
        );
    }
    mesh
}
