//! Laid-out text as triangles where it looks large, and elsewhere as a picture that has about a texel for each pixel.

use std::sync::Arc;

use anyhow::Result;
use glam::{Affine3A, Vec2, Vec3, Vec4};
use image::{GrayImage, Rgba, RgbaImage, imageops::interpolate_bilinear};

use super::{AppearanceBuilder, Primitive, surface::Surface};
use crate::{
    assets::texture::{self, MAX_SIDE},
    base::{
        color::{bytes_to_linear, to_srgb_byte_quickly},
        fingerprint::Fingerprint,
    },
    model::{
        Sampler,
        baked::Alpha,
        geometry::shapes,
        text::{Layout, Raster},
    },
};

/// From this many texels to an em, triangles are sharper than a picture and do not shimmer.
const LARGE_EM: f32 = 48.0;
const MOST_TRIANGLES: usize = 40_000;
/// Ink never counts as solid, so that a change of its detail leaves its region's large file as it is.
const INK_ALPHA: Alpha = Alpha::Mask(4);

/// One colour of a text. They are listed from back to front.
pub(super) struct Ink {
    pub color: Vec3,
    pub shape: InkShape,
}

/// Widths and offsets are in ems.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InkShape {
    Faces,
    Edges(f32),
    Shadow(Vec2),
}

pub(super) struct Inscription<'a> {
    pub layout: Layout<'a>,
    pub inks: Vec<Ink>,
    pub opacity: f32,
    pub unlit: bool,
    /// The colour behind the text, if that is plain and opaque. Mixing it in spares a translucent layer.
    pub background: Option<Vec3>,
    /// From the layout to the entity.
    pub transform: Affine3A,
    /// How far each ink lies behind the next, in metres.
    pub spacing: f32,
}

impl AppearanceBuilder<'_> {
    pub(super) fn add_lettering(&mut self, lettering: &Inscription<'_>) {
        let layout = &lettering.layout;
        let Some(bounds) = layout.bounds.filter(|_| lettering.opacity > 0.0) else {
            return;
        };
        let finish = self.appearance.finish.text;
        let large = LARGE_EM / layout.em;
        let density = finish.map_or(large, |finish| finish.texels_per_metre);
        let triangles = (density >= large).then(|| layout.triangles()).flatten();
        let triangles = triangles
            .map(|count| count * lettering.inks.len())
            .filter(|count| *count <= MOST_TRIANGLES);
        self.appearance.reducible_triangles = triangles;
        let is_mesh = triangles
            .is_some_and(|count| count <= self.appearance.detail.triangles.unwrap_or(count));
        let dimensions = self.entity.dimensions();
        self.appearance.sharp_between = finish.map(|finish| match is_mesh {
            true => [0.0, finish.sharp_between(large, dimensions)[1]],
            false => finish.sharp_between(density, dimensions),
        });
        if is_mesh {
            self.add_ink_meshes(lettering);
        } else if let Err(error) = self.add_ink_picture(lettering, bounds, density.min(4.0 * large))
        {
            self.appearance.lacks_an_asset = true;
            self.note_problem(format!("drawn without its text: {error:#}"));
        }
    }

    fn add_ink_meshes(&mut self, lettering: &Inscription<'_>) {
        let Inscription { layout, inks, .. } = lettering;
        for (depth, ink) in inks.iter().rev().enumerate() {
            let (outline, offset) = match ink.shape {
                InkShape::Faces => (None, Vec2::ZERO),
                InkShape::Edges(width) => (Some(width), Vec2::ZERO),
                InkShape::Shadow(offset) => (None, offset * layout.em),
            };
            let mut surface = Surface::flat(ink.color, None);
            surface.alpha = if lettering.opacity < 1.0 || self.has_alpha_pulse() {
                Alpha::Blend
            } else {
                INK_ALPHA
            };
            (surface.opacity, surface.unlit) = (lettering.opacity, lettering.unlit);
            self.appearance.primitives.push(Primitive {
                mesh: Arc::new(layout.mesh(outline)),
                transform: lettering.transform
                    * Affine3A::from_translation(offset.extend(-lettering.spacing * depth as f32)),
                surface,
            });
        }
    }

    fn add_ink_picture(
        &mut self,
        lettering: &Inscription<'_>,
        [least, most]: [Vec2; 2],
        density: f32,
    ) -> Result<()> {
        let size = most - least;
        let allowed = self.appearance.detail.texture_side.unwrap_or(MAX_SIDE);
        let pixels_per_metre = density.min(allowed as f32 / size.max_element());
        let pixels = |density: f32| (size * density).ceil().max(Vec2::ONE).as_uvec2();
        let raster = Raster {
            top_left: Vec2::new(least.x, most.y),
            pixels_per_metre,
            size: pixels(pixels_per_metre),
        };
        let store =
            |bytes: &[u8], extension: &str| self.assets.cache.store_short_lived(bytes, extension);
        let (pixels_drawn, tint) = draw(lettering, raster);
        let mut picture = texture::of_pixels(
            pixels_drawn,
            Sampler::CLAMPED,
            self.entity.id.fingerprint(),
            store,
        )?;
        // The budget must know what it would take at full detail.
        picture.info.size = pixels(density).into();

        let mut surface = Surface::flat(tint, Some(Arc::new(picture)));
        surface.alpha = lettering.background.map_or(Alpha::Blend, |_| INK_ALPHA);
        surface.unlit = lettering.unlit;
        let mut card = (**shapes::CARD).clone();
        for uv in &mut card.uvs {
            *uv *= size * pixels_per_metre / raster.size.as_vec2();
        }
        let placement = Affine3A::from_translation(least.midpoint(most).extend(0.0))
            * Affine3A::from_scale(size.extend(1.0));
        self.appearance.primitives.push(Primitive {
            mesh: Arc::new(card),
            transform: lettering.transform * placement,
            surface,
        });
        Ok(())
    }
}

/// Gives what the picture is to be multiplied by, too. One colour by itself is left to that.
fn draw(lettering: &Inscription<'_>, raster: Raster) -> (RgbaImage, Vec3) {
    let coverage = lettering.layout.coverage(raster);
    let pixels_per_em = lettering.layout.em * raster.pixels_per_metre;
    let clear = lettering
        .background
        .or(lettering.inks.first().map(|ink| ink.color))
        .unwrap_or_default();
    let is_white =
        lettering.background.is_none() && lettering.inks.len() == 1 && coverage.colors.is_none();
    let pixel = |color: Vec3, alpha: f32| {
        let color = if is_white { Vec3::ONE } else { color };
        let [red, green, blue] = color.to_array().map(to_srgb_byte_quickly);
        Rgba([red, green, blue, (alpha * 255.0).round() as u8])
    };
    let blank = pixel(clear, 0.0);
    let picture = RgbaImage::from_fn(raster.size.x, raster.size.y, |x, y| {
        let inks = lettering.inks.iter().map(|ink| {
            (
                ink.color,
                ink.shape.share(&coverage.ink, [x, y], pixels_per_em),
            )
        });
        let colored = coverage.colors.as_ref().map(|colors| {
            let [red, green, blue, alpha] = colors.get_pixel(x, y).0;
            (
                bytes_to_linear([red, green, blue]),
                f32::from(alpha) / 255.0,
            )
        });
        let layers = inks.chain(colored);
        let light = layers.fold(Vec4::ZERO, |below, (color, share)| {
            below.lerp(color.extend(1.0), share)
        });
        let color = light.truncate() / light.w;
        match lettering.background {
            _ if light.w == 0.0 => blank,
            // Mixed as light, thin dark strokes would look far too pale.
            Some(background) => pixel(
                background
                    .map(f32::sqrt)
                    .lerp(
                        background.lerp(color, lettering.opacity).map(f32::sqrt),
                        light.w,
                    )
                    .powf(2.0),
                1.0,
            ),
            None => pixel(
                color,
                lettering.opacity * (1.0 - (1.0 - light.w).powf(2.0 - color.max_element())),
            ),
        }
    });
    (picture, if is_white { clear } else { Vec3::ONE })
}

impl InkShape {
    /// How much of a pixel it covers, given how much the glyphs' faces do.
    fn share(self, faces: &GrayImage, [x, y]: [u32; 2], pixels_per_em: f32) -> f32 {
        let beside = |ems: Vec2| {
            let [right, up] = (ems * pixels_per_em).to_array();
            interpolate_bilinear(faces, x as f32 + right, y as f32 - up)
                .map_or(0, |share| share.0[0])
        };
        let byte = match self {
            Self::Faces => faces.get_pixel(x, y).0[0],
            Self::Shadow(offset) => beside(-offset),
            Self::Edges(width) => {
                let ring = [Vec2::X, Vec2::Y, Vec2::ONE, Vec2::new(1.0, -1.0)]
                    .map(|way| way.normalize() * width / 2.0);
                let shares = ring.into_iter().flat_map(|way| [way, -way]).map(beside);
                let (least, most) = shares.fold((u8::MAX, 0), |(least, most), share| {
                    (least.min(share), most.max(share))
                });
                most - least
            }
        };
        f32::from(byte) / 255.0
    }
}
