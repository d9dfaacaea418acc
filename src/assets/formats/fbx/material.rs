//! FBX materials as Overte understands them, which is not always as their exporter meant.

use std::sync::Arc;

use glam::{Affine2, Vec2, Vec3, Vec3Swizzles};
use rustc_hash::FxHashMap;
use url::Url;

use crate::{
    assets::formats::{
        parts::{glow_of_map, linear_color},
        references::{external_texture, file_name, inside},
    },
    model::{
        MapAlpha, Material, Reading, TextureRef, TextureSource, roughness_of_shininess,
        skeleton::plain_name,
    },
};

const DEFAULT_SPECULAR: Vec3 = Vec3::splat(0.02);
const DEFAULT_SHININESS: f32 = 23.0;
/// Any of these marks a material from Maya's Stingray shader.
const STINGRAY_PROPERTIES: [&str; 4] = [
    "Maya|base_color",
    "Maya|use_color_map",
    "Maya|metallic",
    "Maya|roughness",
];

pub struct FbxMaterials<'a> {
    model: &'a Url,
    texture_folder: Option<&'a Url>,
    from_old_blender: bool,
    /// Embedded files by their path, which is how Overte finds them. The baker does not link them to their textures.
    contents: FxHashMap<String, &'a [u8]>,
    /// By the address of the content, which textures of one image share.
    embedded: FxHashMap<*const u8, TextureSource>,
}

impl<'a> FbxMaterials<'a> {
    pub fn new(scene: &'a ufbx::Scene, model: &'a Url, texture_folder: Option<&'a Url>) -> Self {
        let from_old_blender = is_blender_before_2_80(&scene.metadata.creator);
        let videos = scene
            .videos
            .iter()
            .filter(|video| !video.content.is_empty() && !video.relative_filename.is_empty());
        Self {
            model,
            texture_folder,
            from_old_blender,
            contents: videos
                .map(|video| {
                    (
                        video.relative_filename.replace('\\', "/"),
                        &video.content[..],
                    )
                })
                .collect(),
            embedded: FxHashMap::default(),
        }
    }

    pub fn convert(&mut self, material: &ufbx::Material) -> Material {
        let vector = |name| property(&material.element, name);
        let number = |name| vector(name).map(|value| value.x);
        // Old Blender writes a reflection factor that its users could not set.
        let reflection = if self.from_old_blender {
            None
        } else {
            number("ReflectionFactor")
        };
        let is_physical = reflection.is_some()
            || STINGRAY_PROPERTIES
                .into_iter()
                .any(|name| vector(name).is_some());
        let is_lambert = material.shading_model_name.eq_ignore_ascii_case("lambert");

        let albedo_texture = texture(material, &["tex_color_map", "diffusecolor", "diffuse"]);
        let alpha_texture = texture(material, &["transparentcolor", "transparencyfactor"]);
        let uses_alpha = albedo_texture.is_some_and(|albedo| {
            is_physical
                || alpha_texture
                    .is_some_and(|alpha| file_name(path(alpha)) == file_name(path(albedo)))
        });
        let diffuse = vector("Maya|base_color")
            .or(vector("DiffuseColor"))
            .unwrap_or(Vec3::ONE);

        let emissive_map =
            texture(material, &["emissive"]).and_then(|texture| self.reference(texture));
        let emissive_factor = if is_lambert {
            1.0
        } else {
            number("EmissiveFactor").unwrap_or(0.0)
        };
        let emissive = vector("Maya|emissive")
            .or(vector("EmissiveColor"))
            .unwrap_or_default();
        let emissive = linear_color(emissive * emissive_factor);

        // Blender has no slot for a light map, so Overte takes an ambient map of no strength for one.
        let light_map = texture(material, &["ambientcolor"]).or_else(|| {
            texture(material, &["ambientfactor"]).filter(|_| number("AmbientFactor") == Some(0.0))
        });

        let mut data = |words: &[&str], reading| {
            Some(self.reference(texture(material, words)?)?.read_as(reading))
        };
        let normal_map =
            data(&["normal"], Reading::Normal).or_else(|| data(&["bump"], Reading::Height));
        let roughness_map = data(&["tex_roughness_map"], Reading::Red)
            .or_else(|| data(&["shininess"], Reading::Gloss));
        let metallic_map = data(
            &["tex_metallic_map", "reflection", "specular"],
            Reading::Red,
        );
        let mut occlusion_map = data(&["tex_ao_map"], Reading::Red)
            .or_else(|| data(&["ambientfactor"], Reading::Red).filter(|_| light_map.is_none()));
        if let Some(map) = &mut occlusion_map {
            map.image.is_on_second_uvs = true;
        }
        let shininess = number("Shininess").or(number("ShininessExponent"));
        let roughness = number("Maya|roughness").filter(|roughness| *roughness > 0.0);

        Material {
            // Overte drops a namespace.
            name: plain_name(&material.element.name).into(),
            albedo: linear_color(diffuse * number("DiffuseFactor").unwrap_or(1.0)),
            opacity: number("Opacity")
                .filter(|opacity| *opacity > 0.0)
                .unwrap_or(1.0),
            emissive: match emissive_map {
                Some(_) if is_lambert => Vec3::ONE,
                Some(_) => glow_of_map(emissive),
                None => emissive,
            },
            roughness: roughness.unwrap_or(roughness_of_shininess(
                shininess.unwrap_or(DEFAULT_SHININESS),
            )),
            metallic: if is_physical {
                number("Maya|metallic").or(reflection).unwrap_or(0.0)
            } else {
                vector("SpecularColor")
                    .unwrap_or(DEFAULT_SPECULAR)
                    .max_element()
            },
            albedo_map: albedo_texture.and_then(|texture| self.reference(texture)),
            emissive_map,
            roughness_map,
            metallic_map,
            normal_map,
            occlusion_map,
            light_map: light_map.and_then(|texture| self.reference(texture)),
            map_alpha: if uses_alpha {
                MapAlpha::Automatic
            } else {
                MapAlpha::Ignored
            },
            uv_transform: albedo_texture
                .map_or(Affine2::IDENTITY, |texture| uv_transform(material, texture)),
            ..Material::default()
        }
    }

    fn reference(&mut self, texture: &ufbx::Texture) -> Option<TextureRef> {
        // Some exporters add a time stamp in brackets, which Overte drops.
        let name = texture.element.name.split('[').next().unwrap_or_default();
        let path = path(texture);
        let content = Some(&texture.content[..]).filter(|content| !content.is_empty());
        let Some(content) =
            content.or_else(|| self.contents.get(&path.replace('\\', "/")).copied())
        else {
            return external_texture(
                name,
                &[file_name(path), path],
                self.model,
                self.texture_folder,
            );
        };
        let source = self.embedded.entry(content.as_ptr()).or_insert_with(|| {
            let label = format!("{}-{}", texture.element.typed_id, file_name(path));
            let mut url = inside(self.model, &label);
            // The names in a texmeta file count from `MODEL/NAME`.
            if content.trim_ascii_start().starts_with(b"{")
                && let Ok(mut segments) = url.path_segments_mut()
            {
                segments.push(file_name(path));
            }
            TextureSource::Embedded(url, Arc::new(content.to_vec()))
        });
        Some(TextureRef {
            name: name.into(),
            ..TextureRef::new(source.clone(), Default::default())
        })
    }
}

/// Whether the material has a map besides those of colour and emission.
pub fn has_other_maps(material: &ufbx::Material) -> bool {
    let words = [
        "normal",
        "bump",
        "displacement",
        "rough",
        "shininess",
        "metal",
        "specular",
        "reflection",
        "ambient",
        "ao_map",
    ];
    texture(material, &words).is_some()
}

/// The object's own value. Overte ignores the file's templates of defaults.
fn property(element: &ufbx::Element, name: &str) -> Option<Vec3> {
    let value = element
        .props
        .props
        .iter()
        .find(|property| property.name == name)?
        .value_vec4;
    Some(Vec3::new(value.x as f32, value.y as f32, value.z as f32))
}

/// The image bound to a property whose name holds one of `words`, trying them in order.
fn texture<'a>(material: &'a ufbx::Material, words: &[&str]) -> Option<&'a ufbx::Texture> {
    words.iter().find_map(|word| {
        material.textures.iter().rev().find_map(|binding| {
            let property = binding.material_prop.to_ascii_lowercase();
            // Stingray binds its environment maps as "TEX_global_diffuse_cube" and the like.
            if !property.contains(word) || property.contains("tex_global") {
                return None;
            }
            let layers = binding.texture.file_textures.iter().map(|layer| &**layer);
            layers
                .chain([&*binding.texture])
                .find(|image| !image.content.is_empty() || !path(image).is_empty())
        })
    })
}

fn path(texture: &ufbx::Texture) -> &str {
    if texture.relative_filename.is_empty() {
        &texture.absolute_filename
    } else {
        &texture.relative_filename
    }
}

fn uv_transform(material: &ufbx::Material, texture: &ufbx::Texture) -> Affine2 {
    let step = |element, scale, degrees: f32, offset| {
        let scale = property(element, scale).map_or(Vec2::ONE, Vec3::xy);
        let scale = scale.map(|factor| if factor == 0.0 { 1.0 } else { factor });
        let offset = property(element, offset).unwrap_or_default().xy();
        Affine2::from_scale_angle_translation(scale, degrees.to_radians(), offset)
    };
    let degrees = property(&texture.element, "Rotation").unwrap_or_default().z;
    let transform = step(&texture.element, "Scaling", degrees, "Translation")
        * step(&material.element, "Maya|uv_scale", 0.0, "Maya|uv_offset");
    // Overte applies this to (u, -v), where meshes here hold (u, 1 - v).
    Affine2::from_translation(Vec2::Y) * transform * Affine2::from_translation(Vec2::NEG_Y)
}

/// From a creator such as "Blender (stable FBX IO) - 2.78 (sub 0) - 3.7.7".
fn is_blender_before_2_80(creator: &str) -> bool {
    let version = creator.split(" - ").nth(1).unwrap_or_default();
    let mut numbers = version
        .split(['.', ' '])
        .map(|number| number.parse::<u32>().ok());
    let version = numbers.next().flatten().zip(numbers.next().flatten());
    creator.contains("Blender") && version.is_some_and(|version| version < (2, 80))
}
