//! Telling what a file is from its bytes.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::{
    assets::file::File,
    base::{compression::gunzip_if_packed, text},
};

pub const BINARY_FBX_MAGIC: &[u8] = b"Kaydara FBX Binary";
pub const GLB_MAGIC: &[u8] = b"glTF";
/// Enough to get past the comments that text formats start with.
const OPENING_BYTES: usize = 4096;

/// A captive portal's page may be one tag and nothing else.
const HTML_TAGS: [&str; 10] = [
    "<!doctype html",
    "<html",
    "<head",
    "<body",
    "<meta",
    "<script",
    "<title",
    "<h1",
    "<form",
    "<iframe",
];

#[derive(Debug, PartialEq)]
pub enum ModelFormat {
    Fbx,
    Gltf,
    Obj,
    Fst,
}

pub fn unpack(file: &File) -> Result<File> {
    if !file.bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(file.clone());
    }
    Ok(File {
        url: file.url.clone(),
        bytes: Arc::new(gunzip_if_packed(file.bytes.to_vec())?),
    })
}

pub fn model_format(bytes: &[u8]) -> Result<ModelFormat> {
    if bytes.starts_with(BINARY_FBX_MAGIC) {
        return Ok(ModelFormat::Fbx);
    }
    if bytes.starts_with(GLB_MAGIC) {
        return Ok(ModelFormat::Gltf);
    }
    let opening = opening(bytes);
    if opening.starts_with('{') {
        return Ok(ModelFormat::Gltf);
    }
    if opening.starts_with("; fbx") || opening.contains("fbxheaderextension:") {
        return Ok(ModelFormat::Fbx);
    }
    let is_text = !opening.starts_with('<') && !opening.contains('\0');
    let whole = if is_text {
        text::decode(bytes).unwrap_or_default()
    } else {
        String::new()
    };
    let mut has_settings = false;
    for line in whole.split(['\n', '\r']).map(str::trim_start) {
        if line.starts_with("v ") || line.starts_with("v\t") {
            return Ok(ModelFormat::Obj);
        }
        match line.split_once('=').map(|(key, _)| key.trim_end()) {
            Some("filename") => return Ok(ModelFormat::Fst),
            Some("name" | "texdir" | "materialMap") => has_settings = true,
            _ => {}
        }
    }
    if has_settings {
        return Ok(ModelFormat::Fst);
    }
    if image::guess_format(bytes).is_ok() {
        bail!("it is an image, not a model");
    }
    Err(mistaken(bytes, "a model").unwrap_or(anyhow!("it is not an FBX, glTF, OBJ or FST model")))
}

/// Names the things that servers commonly send in place of the `wanted` kind of file.
pub fn mistaken(bytes: &[u8], wanted: &str) -> Option<anyhow::Error> {
    let opening = opening(bytes);
    if opening.is_empty() && bytes.len() <= OPENING_BYTES {
        Some(anyhow!("it is empty"))
    } else if opening.starts_with("version https://git-lfs") {
        Some(anyhow!("it is a Git LFS pointer, not {wanted}"))
    } else if is_html(&opening) {
        Some(anyhow!("it is an HTML page, not {wanted}"))
    } else {
        None
    }
}

pub fn is_web_page(bytes: &[u8]) -> bool {
    is_html(&opening(bytes))
}

fn is_html(opening: &str) -> bool {
    let before_drawing = opening.split("<svg").next().unwrap_or_default();
    opening.starts_with('<') && HTML_TAGS.iter().any(|tag| before_drawing.contains(tag))
}

/// The start of a file as lower-case text, without leading space.
pub fn opening(bytes: &[u8]) -> String {
    let start = &bytes[..bytes.len().min(OPENING_BYTES)];
    let text = text::decode(start).unwrap_or_else(|_| String::from_utf8_lossy(start).into_owned());
    text.trim_start_matches('\u{feff}')
        .trim_start()
        .to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_are_known_by_content() {
        for (bytes, format) in [
            (&b"Kaydara FBX Binary  \0"[..], ModelFormat::Fbx),
            (b"; FBX 7.5.0 project file", ModelFormat::Fbx),
            (b"\xef\xbb\xbf\n{\"asset\":{}}", ModelFormat::Gltf),
            (b"# caf\xe9\rv 0 0 0", ModelFormat::Obj),
            (b"name = a\r\nfilename=a.fbx", ModelFormat::Fst),
        ] {
            assert_eq!(model_format(bytes).unwrap(), format);
        }
    }

    #[test]
    fn other_files_are_named() {
        for (bytes, message) in [
            (&b" \n"[..], "it is empty"),
            (
                b"\n<!DOCTYPE html><html>",
                "it is an HTML page, not a model",
            ),
            (
                b"version https://git-lfs.github.com/spec/v1\n",
                "it is a Git LFS pointer, not a model",
            ),
            (b"\x89PNG\r\n\x1a\n\0\0", "it is an image, not a model"),
            (b"404", "it is not an FBX, glTF, OBJ or FST model"),
        ] {
            assert_eq!(model_format(bytes).unwrap_err().to_string(), message);
        }
    }
}
