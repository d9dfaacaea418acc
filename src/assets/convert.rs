//! One model as a GLB with its own materials, for tools that have lights.

use std::io::Cursor;

use anyhow::{Context, Result, bail};
use glam::{Mat3A, Vec2, Vec3};
use image::ImageFormat;
use serde_json::{Value as Json, json};
use url::Url;

use super::{
    file::{File, ReadFile},
    formats::decode_image,
};
use crate::{
    base::text::printable,
    model::{
        Cull, MapAlpha, Material, Mesh, Model, Part, TextureRef, TextureSource, glb::file::GlbFile,
    },
};

/// An image that is a PNG or JPEG file already is named by its path from `destination`.
pub fn write(model: &Model, destination: &Url, read: ReadFile<'_>) -> Result<Vec<u8>> {
    let mut file = GlbFile::new();
    let mut nodes = Vec::new();
    for part in model
        .parts
        .iter()
        .filter(|part| !part.mesh.indices.is_empty())
    {
        let material = part
            .layers
            .iter()
            .fold(part.material.clone(), |below, layer| layer.over(below));
        let mut texture = |map: &Option<TextureRef>| {
            texture(&mut file, map.as_ref()?, destination, read)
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
        let mesh = placed(part, &material);
        let primitive = json!({
            "attributes": file.attributes(&mesh, maps.iter().any(Option::is_some)),
            "indices": file.indices(&mesh.indices),
            "material": file.push("materials", describe(&material, maps)),
        });
        let mesh = file.push("meshes", json!({"primitives": [primitive]}));
        nodes.push(file.push("nodes", json!({"mesh": mesh})));
    }
    if !nodes.is_empty() {
        file.json["scenes"][0]["nodes"] = json!(nodes);
    }
    file.finish()
}

fn placed(
    Part {
        mesh, transform, ..
    }: &Part,
    material: &Material,
) -> Mesh {
    let turn: Mat3A = transform.matrix3.inverse().transpose();
    let mut placed = Mesh {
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
        placed
            .indices
            .chunks_exact_mut(3)
            .for_each(|corners| corners.swap(1, 2));
    }
    placed
}

fn describe(material: &Material, [albedo_map, emissive_map]: [Option<Json>; 2]) -> Json {
    let mut json = json!({
        "name": material.name,
        "pbrMetallicRoughness": {
            "baseColorFactor": material.albedo.extend(material.opacity).saturate().to_array(),
            "metallicFactor": material.metallic.clamp(0.0, 1.0),
        },
        "emissiveFactor": material.emissive.saturate().to_array(),
        "doubleSided": material.cull == Cull::None,
    });
    let cutoff = match material.map_alpha {
        MapAlpha::Mask(cutoff) => Some(cutoff.max(0.0)),
        MapAlpha::Automatic if albedo_map.is_some() => Some(0.5),
        _ => None,
    };
    if material.opacity < 1.0 || material.map_alpha == MapAlpha::Blend {
        json["alphaMode"] = json!("BLEND");
    } else if let Some(cutoff) = cutoff {
        (json["alphaMode"], json["alphaCutoff"]) = (json!("MASK"), json!(cutoff));
    }
    if let Some(map) = albedo_map {
        json["pbrMetallicRoughness"]["baseColorTexture"] = map;
    }
    if let Some(map) = emissive_map {
        json["emissiveTexture"] = map;
    }
    json
}

fn texture(
    file: &mut GlbFile,
    map: &TextureRef,
    destination: &Url,
    read: ReadFile<'_>,
) -> Result<Json> {
    let (url, content) = match &map.source {
        TextureSource::Embedded(url, content) => (url, Some(content)),
        TextureSource::Files(urls) => {
            let exists = |url: &&Url| url.to_file_path().is_ok_and(|path| path.is_file());
            (
                urls.iter()
                    .find(exists)
                    .or(urls.first())
                    .context("it has no name")?,
                None,
            )
        }
        TextureSource::Entity(_) => bail!("it is an entity's picture"),
    };
    file.texture(url.as_str(), map.wrap, |file| {
        let is_plain = |format| matches!(format, Some(ImageFormat::Png | ImageFormat::Jpeg));
        let source = match content {
            Some(bytes) => File { url: url.clone(), bytes: bytes.clone() },
            None if is_plain(ImageFormat::from_path(url.path()).ok()) => {
                return Ok(json!({"uri": destination.make_relative(url).unwrap_or_else(|| url.to_string())}));
            }
            None => read(url).with_context(|| url.to_string())?,
        };
        if is_plain(image::guess_format(&source.bytes).ok()) {
            return Ok(file.embed(&source.bytes));
        }
        let mut png = Cursor::new(Vec::new());
        decode_image(&source, read)?.into_rgba8().write_to(&mut png, ImageFormat::Png)?;
        Ok(file.embed(png.get_ref()))
    })
}
