//! What a surface gains once the first light is on show: relief, metal, gloss, and a texture that does not shimmer.

use std::sync::Arc;

use anyhow::Result;
use glam::{Vec2, Vec3};

use super::{AppearanceBuilder, Primitive, surface::Surface, uv_layout::UvLayout};
use crate::{
    assets::{
        maps::{LoadedMap, Quantity},
        texture::{MAX_SIDE, Purpose},
    },
    model::{
        DataMap, Material, TextureRef,
        baked::Alpha,
        gloss::{self, Gloss},
        texture::Texture,
    },
    scene::bake::{filter::fading::Fading, finish::Reflections},
};

const SMALLEST_SIDE: u32 = 64;
/// Maps of metal and roughness change slowly, and nothing could keep finer ones from shimmering.
const GLOSS_SIDE: u32 = 512;
const RELIEF_SIDE: u32 = 1024;
/// Floors, and all that is not metal, mirror no finer bumps than show from this many metres. Those would sparkle.
const BUMPS_SEEN_FROM: f32 = 12.0;
const QUANTITY_STEPS: f32 = 20.0;
/// Glass has one colour all over, which only shows on much of it. This limits its width in metres times its opacity.
const MOST_GLASS: f32 = 12.0;
/// A fainter reflection is not worth a material.
const LEAST_SHARPNESS: f32 = 0.1;
/// A compositor may keep opacity in 8 bits, and a reflection is divided by it.
const CLEAREST_GLASS: f32 = 0.02;
/// Metal is darkened by up to this share, and its light is raised to match, so that a highlight can outshine its sky.
const METAL_DIMMING: f32 = 0.83;

struct LoadedMaps {
    metallic: Option<LoadedMap>,
    roughness: Option<LoadedMap>,
    normals: Option<LoadedMap>,
    occlusion: Option<LoadedMap>,
}

impl AppearanceBuilder<'_> {
    /// `primitive` has the material's colours and its albedo map.
    pub(super) fn apply_maps(&mut self, primitive: &mut Primitive, material: &Material) {
        let has_data = !material.unlit && material.data_maps().next().is_some();
        let is_textured = has_data || primitive.surface.texture.is_some();
        let may_mirror = !material.unlit && gloss::sharpness(material.roughness) >= LEAST_SHARPNESS;
        let may_await_albedo = material.albedo_map.is_some()
            && primitive.surface.texture.is_none()
            && !self.appearance.loads.is_empty();
        if !(is_textured || may_mirror) || may_await_albedo {
            return;
        }
        self.appearance.finish_used.toward_light |= has_data && material.normal_map.is_some();
        let layout = UvLayout::of(primitive, self.appearance.finish.toward_light);
        let side = self.fit_to_display(&mut primitive.surface, material, &layout);
        let mut load = |map: &Option<DataMap>, most: u32| {
            let map = map.as_ref().filter(|_| has_data)?;
            Some(LoadedMap {
                texture: self.later_texture(&map.image, side.min(most))?,
                reading: map.reading,
            })
        };
        let maps = LoadedMaps {
            metallic: load(&material.metallic_map, GLOSS_SIDE),
            roughness: load(&material.roughness_map, GLOSS_SIDE),
            normals: load(&material.normal_map, RELIEF_SIDE),
            occlusion: load(&material.occlusion_map, RELIEF_SIDE),
        };
        if self.appearance.loads.is_empty()
            && let Err(error) = self.finish_surface(primitive, material, &maps, &layout)
        {
            self.note_problem(format!("drawn without some of its maps: {error:#}"));
        }
    }

    /// Gives the surface a texture that is no larger than the display can show, and gives the longest side for any.
    fn fit_to_display(
        &mut self,
        surface: &mut Surface,
        material: &Material,
        layout: &UvLayout,
    ) -> u32 {
        let size = surface
            .texture
            .as_ref()
            .map_or([MAX_SIDE; 2], |texture| texture.info.size);
        let (longest, size) = (
            size[0].max(size[1]),
            Vec2::from(size.map(|side| side as f32)),
        );
        let wanted = self
            .map_finish()
            .texels_per_metre
            .map(|density| (layout.widest_tile * density / size).max_element() * longest as f32);
        if let Some(wanted) = wanted.filter(|wanted| *wanted < MAX_SIDE as f32) {
            surface.useful_side = (wanted as u32).next_power_of_two().max(SMALLEST_SIDE);
        }
        let allowed = self.appearance.detail.texture_side.unwrap_or(MAX_SIDE);
        if let Some(map) = material
            .albedo_map
            .as_ref()
            .filter(|_| surface.texture.is_some())
            && surface.useful_side < longest.min(allowed)
            && let Some(smaller) = self.later_texture(map, surface.useful_side)
        {
            surface.texture = Some(smaller);
        }
        surface.useful_side.min(allowed)
    }

    /// Before the first light it is only noted.
    pub(super) fn later_texture(
        &mut self,
        map: &TextureRef,
        longest_side: u32,
    ) -> Option<Arc<Texture>> {
        if self.map_finish().has_all {
            return self.texture_within(map, Purpose::Surface, Some(longest_side));
        }
        self.appearance.later_maps.push((map.clone(), longest_side));
        None
    }

    fn finish_surface(
        &mut self,
        primitive: &mut Primitive,
        material: &Material,
        maps: &LoadedMaps,
        layout: &UvLayout,
    ) -> Result<()> {
        let (finish, derived) = (self.map_finish(), &self.assets.derived);
        let surface = &mut primitive.surface;
        if maps.normals.is_some() || maps.occlusion.is_some() {
            let light = maps.normals.as_ref().map_or(Vec2::ZERO, |_| layout.light);
            surface.texture = Some(derived.with_relief(
                surface.texture.as_deref(),
                maps.normals.as_ref(),
                maps.occlusion.as_ref(),
                light,
            )?);
        }
        let quantities = [
            (material.metallic, &maps.metallic),
            (material.roughness, &maps.roughness),
        ]
        .map(|(number, map)| Quantity {
            // Each value may cost two large files, so a script that sweeps through them must meet few.
            number: (number * QUANTITY_STEPS).round() / QUANTITY_STEPS,
            map: map.as_ref(),
        });
        let ([metallic, _], [roughness, sharpness]) =
            (derived.means(quantities[0])?, derived.means(quantities[1])?);
        surface.set_metal(metallic, roughness);

        let is_glass = surface.alpha == Alpha::Blend
            && surface.texture.is_none()
            && primitive.mesh.colors.is_empty()
            && (CLEAREST_GLASS..1.0).contains(&surface.opacity)
            && surface.opacity * self.entity.dimensions().max_element() <= MOST_GLASS;
        let could_mirror = sharpness >= LEAST_SHARPNESS
            && (surface.is_solid() || is_glass)
            && !surface.unlit
            && surface.toon.is_none()
            && surface.emissive == Vec3::ZERO
            && self.appearance.skin.is_none();
        match finish.reflections {
            Reflections::Mirrored if could_mirror => {
                let bumps = finish
                    .fades_for
                    .filter(|_| metallic < 0.5 || layout.is_floor)
                    .map(|density| layout.mean_tile * density / BUMPS_SEEN_FROM);
                let side = bumps.map_or(MAX_SIDE, |side| {
                    (side.min(MAX_SIDE as f32) as u32).next_power_of_two()
                });
                let normals = maps
                    .normals
                    .as_ref()
                    .map(|map| derived.normal_map(map, side))
                    .transpose()?;
                self.add_gloss(
                    surface,
                    quantities,
                    normals,
                    [metallic, roughness, sharpness],
                )?
            }
            Reflections::Unavailable if could_mirror => self.has_painted_metal |= metallic > 0.5,
            _ => {}
        }

        if let Some((density, texture)) = finish
            .fades_for
            .zip(surface.finest_detail())
            .filter(|_| layout.shows_it_all && surface.is_solid())
        {
            let texel = layout.mean_tile / (texture.info.pixel_count as f32).sqrt();
            surface.fading = Fading::new(
                texel * density,
                layout.floor_width,
                *self.assets.derived.contrast(texture)?,
            );
        }
        Ok(())
    }

    /// The three numbers are means.
    fn add_gloss(
        &self,
        surface: &mut Surface,
        quantities: [Quantity<'_>; 2],
        normal_map: Option<Arc<Texture>>,
        [metallic, roughness, sharpness]: [f32; 3],
    ) -> Result<()> {
        let derived = &self.assets.derived;
        let polish = metallic * sharpness;
        let dimming = if surface.is_solid() {
            1.0 - METAL_DIMMING * polish
        } else {
            1.0
        };
        let [matt, mirror] = gloss::split(surface.albedo, metallic, roughness, dimming);
        let mut gloss = Gloss {
            matt,
            mirror,
            mirror_map: None,
            normal_map,
            roughness,
            opacity: if surface.is_solid() {
                1.0
            } else {
                surface.opacity
            },
        };
        if !surface.is_solid() {
            surface.gloss = Some(Arc::new(gloss));
            return Ok(());
        }
        if quantities.iter().any(|each| each.map.is_some())
            || surface.texture.is_some() && metallic > gloss::PLAIN_REFLECTANCE
        {
            let [matt, mirror] =
                derived.gloss_maps(surface.texture.as_deref(), quantities, dimming)?;
            (surface.texture, gloss.mirror_map) = (Some(matt), Some(mirror));
            (gloss.matt, gloss.mirror) = (surface.albedo, Vec3::ONE.lerp(surface.albedo, metallic));
        }
        (surface.albedo, surface.polish) = (Vec3::splat(dimming.recip()), polish);
        surface.gloss = Some(Arc::new(gloss));
        Ok(())
    }
}
