//! One model as a GLB with its own materials, for tools that have lights.

use std::io::Cursor;

use anyhow::{Context, Result, bail};
use glam::{Mat3A, Vec2, Vec3};
use gltf::json::{
    self,
    material::{
        AlphaCutoff, AlphaMode, EmissiveFactor, PbrBaseColorFactor, PbrMetallicRoughness,
        StrengthFactor,
    },
    texture::Info,
    validation::Checked::Valid,
};
use image::ImageFormat;
use url::Url;

use super::{
    file::{File, ReadFile},
    formats::{ModelFeature, ModelFeatures, decode_image},
};
use crate::{
    base::text::printable,
    model::{
        Cull, MapAlpha, Material, Mesh, Model, Part, TextureRef, TextureSource,
        glb::writer::{GlbWriter, ImageSource, VertexLayout},
    },
};

/// An image that is a PNG or JPEG file already is named by its path from `destination`.
pub fn write(model: &Model, destination: &Url, read: ReadFile<'_>) -> Result<Vec<u8>> {
    let mut writer = GlbWriter::default();
    let mut nodes = Vec::new();
    for part in model
        .parts
        .iter()
        .filter(|part| !part.mesh.indices.is_empty())
    {
        let material = layered_material(part);
        let mut texture = |map: &Option<TextureRef>| {
            texture(&mut writer, map.as_ref()?, destination, read)
                .inspect_err(|error| {
                    tracing::warn!(
                        "{}",
                        printable(&format!("a texture is left out: {error:#}"))
                    )
                })
                .ok()
        };
        let maps = [
            texture(&material.albedo_map),
            texture(&material.emissive_map),
        ];
        let layout = VertexLayout {
            has_uvs: maps.iter().any(Option::is_some),
            has_weights: false,
        };
        let mesh = placed(part, &material);
        let material = writer.material(describe(&material, maps));
        let primitive = writer.primitive(&mesh, layout, material);
        let mesh = writer.mesh(vec![primitive]);
        nodes.push(writer.node(json::Node {
            mesh: Some(mesh),
            ..json::Node::default()
        }));
    }
    writer.finish(nodes)
}

/// Adds what the decoders keep of a material but [`write`] does not.
pub fn note_dropped_shading(model: &Model, dropped: &mut ModelFeatures) {
    for material in model.parts.iter().map(layered_material) {
        dropped.note(ModelFeature::Unlit, material.unlit);
        dropped.note(
            ModelFeature::StrongEmission,
            material.emissive.max_element() > 1.0,
        );
    }
}

fn layered_material(part: &Part) -> Material {
    part.layers
        .iter()
        .fold(part.material.clone(), |below, layer| layer.over(below))
}

fn placed(
    Part {
        mesh, transform, ..
    }: &Part,
    material: &Material,
) -> Mesh {
    let turn: Mat3A = transform.matrix3.inverse().transpose();
    let mut placed = Mesh {
        mouth: Vec::new(),
        second_uvs: Vec::new(),
        blend_shapes: Default::default(),
        positions: Vec::from_iter(
            mesh.positions
                .iter()
                .map(|position| transform.transform_point3(*position)),
        ),
        normals: Vec::from_iter(
            mesh.normals
                .iter()
                .map(|normal| (turn * *normal).normalize_or(Vec3::Y)),
        ),
        uvs: Vec::from_iter(
            mesh.uvs
                .iter()
                .map(|uv| material.uv_transform.transform_point2(*uv)),
        ),
        colors: mesh.colors.clone(),
        weights: Vec::new(),
        indices: mesh.indices.clone(),
    };
    placed.uvs.resize(mesh.positions.len(), Vec2::ZERO);
    if (transform.matrix3.determinant() < 0.0) != (material.cull == Cull::Front) {
        for corners in placed.indices.chunks_exact_mut(3) {
            corners.swap(1, 2);
        }
    }
    placed
}

fn describe(material: &Material, [albedo_map, emissive_map]: [Option<Info>; 2]) -> json::Material {
    let (alpha_mode, cutoff) = match material.map_alpha {
        _ if material.opacity < 1.0 => (AlphaMode::Blend, None),
        MapAlpha::Blend => (AlphaMode::Blend, None),
        MapAlpha::Mask(cutoff) => (AlphaMode::Mask, Some(AlphaCutoff(cutoff.max(0.0)))),
        MapAlpha::Automatic if albedo_map.is_some() => {
            (AlphaMode::Mask, Some(AlphaCutoff::default()))
        }
        MapAlpha::Automatic | MapAlpha::Ignored => (AlphaMode::Opaque, None),
    };
    let color = material.albedo.extend(material.opacity).saturate();
    json::Material {
        name: Some(material.name.clone()),
        pbr_metallic_roughness: PbrMetallicRoughness {
            base_color_factor: PbrBaseColorFactor(color.to_array()),
            base_color_texture: albedo_map,
            metallic_factor: StrengthFactor(material.metallic.clamp(0.0, 1.0)),
            ..PbrMetallicRoughness::default()
        },
        emissive_factor: EmissiveFactor(material.emissive.saturate().to_array()),
        emissive_texture: emissive_map,
        alpha_mode: Valid(alpha_mode),
        alpha_cutoff: cutoff,
        double_sided: material.cull == Cull::None,
        ..json::Material::default()
    }
}

fn texture(
    writer: &mut GlbWriter,
    map: &TextureRef,
    destination: &Url,
    read: ReadFile<'_>,
) -> Result<Info> {
    let exists = |url: &&Url| url.to_file_path().is_ok_and(|path| path.is_file());
    let (url, content) = match &map.source {
        TextureSource::Embedded(url, content) => (url, Some(content)),
        TextureSource::Files(urls) => (
            urls.iter()
                .find(exists)
                .or(urls.first())
                .context("it has no name")?,
            None,
        ),
        TextureSource::Entity(_) => bail!("it is an entity's picture"),
    };
    writer.texture(url.as_str(), map.sampler, || {
        let is_plain = |format| matches!(format, Some(ImageFormat::Png | ImageFormat::Jpeg));
        let source = match content {
            Some(bytes) => File {
                url: url.clone(),
                bytes: bytes.clone(),
            },
            None if is_plain(ImageFormat::from_path(url.path()).ok())
                && (url.scheme() != "file" || exists(&url)) =>
            {
                let path = destination.make_relative(url);
                return Ok(ImageSource::Uri(path.unwrap_or_else(|| url.to_string())));
            }
            None => read(url).with_context(|| url.to_string())?,
        };
        if is_plain(image::guess_format(&source.bytes).ok()) {
            return Ok(ImageSource::Embedded(source.bytes.to_vec()));
        }
        let mut png = Cursor::new(Vec::new());
        decode_image(&source, read)?
            .into_rgba8()
            .write_to(&mut png, ImageFormat::Png)?;
        Ok(ImageSource::Embedded(png.into_inner()))
    })
}
