//! What the tests of all formats share, and the tests that span formats.

mod blend_shapes;
mod corpus;
mod key_times;
mod light_maps;
mod mutation;

use std::io::Write;

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use url::Url;

use super::decode_model;
use crate::{
    assets::file::File,
    model::{Model, TextureRef, TextureSource},
};

pub fn file(path: &str, bytes: impl AsRef<[u8]>) -> File {
    File {
        url: format!("atp:/{path}").parse().unwrap(),
        bytes: bytes.as_ref().to_vec().into(),
    }
}

/// Serves these files and no others.
pub fn reader(
    files: &[(impl AsRef<str>, impl AsRef<[u8]>)],
) -> impl Fn(&Url) -> Result<File> + Sync {
    let files: Vec<File> = files
        .iter()
        .map(|(path, bytes)| file(path.as_ref(), bytes))
        .collect();
    move |url| {
        files
            .iter()
            .find(|file| file.url.path() == url.path())
            .cloned()
            .context("not found")
    }
}

/// Decodes the first file as a model, which may name the others.
pub fn decode_first(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Model> {
    decode_model(&file(files[0].0.as_ref(), &files[0].1), &reader(files)).inspect(assert_sound)
}

pub fn message<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().expect("it should have been refused"))
}

pub fn candidates(texture: &Option<TextureRef>) -> Vec<&str> {
    match &texture.as_ref().unwrap().source {
        TextureSource::Files(urls) => urls.iter().map(Url::as_str).collect(),
        other => panic!("{other:?}"),
    }
}

pub fn triangles(model: &Model) -> usize {
    model
        .parts
        .iter()
        .map(|part| part.mesh.indices.len() / 3)
        .sum()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An uncompressed Draco mesh of two triangles, with attribute IDs 0 (position), 1 (UV) and
/// 1000 (material slot), typed as Overte's baker types it.
/// The first triangle, at z = 0, has the first of `slots`.
pub fn draco_triangles(slots: [u16; 2]) -> Vec<u8> {
    let corners = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
    let positions = [0.0_f32, 1.0].map(|z| corners.map(|[x, y]| [x, y, z]));
    [
        b"DRACO\x02\x02\x01\0\0\0".as_slice(),
        &[2, 6, 1, 0, 1, 2, 3, 4, 5],
        &[
            1, 3, 0, 9, 3, 0, 0, 3, 9, 2, 0, 1, 0xe8, 4, 1, 0, 0xe8, 0x07, 0, 0, 0,
        ],
        bytemuck::bytes_of(&positions),
        bytemuck::bytes_of(&[[0.25_f32, -0.25]; 6]),
        bytemuck::bytes_of(&slots.map(|slot| [slot; 3])),
    ]
    .concat()
}

/// Checks all that the types of a model promise.
pub fn assert_sound(model: &Model) {
    assert!(model.min.is_finite() && model.max.is_finite() && model.min.cmple(model.max).all());
    for part in &model.parts {
        let mesh = &part.mesh;
        let material = &part.material;
        let count = mesh.positions.len();
        assert!(part.transform.is_finite());
        assert!(mesh.indices.len().is_multiple_of(3));
        assert!(mesh.indices.iter().all(|index| (*index as usize) < count));
        assert!(mesh.positions.iter().all(|position| position.is_finite()));
        assert!(
            mesh.normals.len() == count && mesh.normals.iter().all(|normal| normal.is_normalized())
        );
        assert!([0, count].contains(&mesh.uvs.len()) && mesh.uvs.iter().all(|uv| uv.is_finite()));
        assert!([0, count].contains(&mesh.colors.len()));
        let colors = mesh.colors.iter().flat_map(|color| color.to_array());
        let mut fractions = colors
            .chain(material.albedo.to_array())
            .chain([material.opacity, material.metallic]);
        assert!(fractions.all(|number| (0.0..=1.0).contains(&number)));
        assert!(material.emissive.is_finite() && material.uv_transform.is_finite());
    }
}

#[test]
fn any_file_may_be_gzipped() {
    let files = [
        ("a", gzip(b"filename = b")),
        ("b", gzip(b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")),
    ];
    assert_eq!(triangles(&decode_first(&files).unwrap()), 1);
    assert!(message(decode_first(&[("a", &files[1].1[..12])])).starts_with("cannot unpack"));
}
