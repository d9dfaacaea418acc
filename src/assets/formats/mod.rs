//! Decoders for the model, image and material files that worlds name.
//!
//! A file is judged by its content, never by its name, and may hold anything. Other files are
//! reached only through the `read` function that the caller passes in.

mod arfont;
mod content;
mod draco;
mod fbx;
mod features;
mod fst;
mod fst_joints;
mod gltf;
mod images;
mod json;
mod materials;
mod mesh;
mod mouth;
mod obj;
mod overrides;
mod parts;
mod references;
pub mod relink;
pub mod script_urls;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, bail, ensure};
use image::DynamicImage;
use url::Url;

pub use self::{
    arfont::decode_font,
    content::is_web_page,
    features::{ModelFeature, ModelFeatures},
    materials::{MaterialEntry, parse_materials},
    overrides::{parse_texture_overrides, selects_part},
    references::inside_fbx,
};
use self::{content::ModelFormat, mouth::MouthShapes, parts::PartList};
use super::file::{File, ReadFile};
use crate::{
    base::text::printable,
    model::{Model, skeleton::Clip},
};

/// A file that is in order lacks what it was asked for.
#[derive(Debug, thiserror::Error)]
#[error("it holds no {0}")]
pub struct NotInFile(String);

/// Decodes FBX, OBJ, glTF or FST. Textures are named, not read.
///
/// A part with nothing to draw stays, with an empty mesh, so that the others keep their numbers.
pub fn decode_model(file: &File, read: ReadFile<'_>) -> Result<Model> {
    Ok(decode_model_with_features(file, read)?.0)
}

/// Also tells what else the file holds.
pub fn decode_model_with_features(
    file: &File,
    read: ReadFile<'_>,
) -> Result<(Model, ModelFeatures)> {
    contain_panic(|| {
        let mut parts = decode_parts(file, &Wrappers::default(), read)?;
        let features = std::mem::take(&mut parts.features);
        Ok((parts::into_model(parts)?, features))
    })
}

pub fn warn_of_omissions(url: &Url, model: &Model) {
    let name = printable(references::file_name(url.path()));
    for omission in &model.omissions {
        tracing::warn!("in {name}, {}", printable(omission));
    }
}

/// Decodes the animation in an FBX or glTF file.
pub fn decode_clip(file: &File, read: ReadFile<'_>) -> Result<Clip> {
    contain_panic(|| {
        let file = &content::unpack(file)?;
        match content::model_format(&file.bytes)? {
            ModelFormat::Fbx => fbx::decode_clip(file),
            ModelFormat::Gltf => gltf::decode_clip(file, read),
            ModelFormat::Obj | ModelFormat::Fst => bail!("only FBX and glTF files hold animations"),
        }
    })
}

fn check_clip_size(frames: usize, joints: usize) -> Result<()> {
    ensure!(frames > 0 && joints > 0, NotInFile("animation".into()));
    ensure!(
        frames.saturating_mul(joints) <= Clip::MAX_POSES,
        "its animation is too large: {frames} frames of {joints} joints"
    );
    Ok(())
}

/// HDR, EXR and high-range KTX images come out as linear `f32`. All others are sRGB.
pub fn decode_image(file: &File, read: ReadFile<'_>) -> Result<DynamicImage> {
    contain_panic(|| images::decode(file, read))
}

/// The image file that an FBX model holds under `name`, for URLs such as `x.fbx/name.png`.
pub fn embedded_texture(model_file: &File, name: &str) -> Result<Vec<u8>> {
    contain_panic(|| fbx::embedded_texture(&content::unpack(model_file)?, name))
}

/// What the FST files around a model say about it.
#[derive(Default)]
struct Wrappers {
    /// Outermost first.
    urls: Vec<Url>,
    texture_folder: Option<Url>,
    mouth: MouthShapes,
}

fn decode_parts(file: &File, wrappers: &Wrappers, read: ReadFile<'_>) -> Result<PartList> {
    let file = &content::unpack(file)?;
    let texture_folder = wrappers.texture_folder.as_ref();
    match content::model_format(&file.bytes)? {
        ModelFormat::Fbx => fbx::decode(file, texture_folder, &wrappers.mouth),
        ModelFormat::Gltf => gltf::decode(file, &wrappers.mouth, read),
        ModelFormat::Obj => obj::decode(file, texture_folder, read),
        ModelFormat::Fst => fst::decode(file, wrappers, read),
    }
}

/// A bug that a file sets off in a decoding library should cost that file, not the world.
fn contain_panic<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(anyhow!("its decoder crashed on it")))
}
