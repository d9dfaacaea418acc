//! Damaged copies of good files must be refused or come out sound, and never cause a panic.

use super::super::{
    Wrappers, decode_font, decode_parts, fbx, gltf, images, parse_materials, parts,
};
use super::{assert_sound, file, reader};
use crate::{
    model::text::{Font, Paragraph, Raster},
    testing::{font::square_font, fuzz},
};

const OBJ: &str = "mtllib m.mtl\nv 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nvt 0 1\nvn 0 0 1\nusemtl a\nf 1/1/1 2/1/1 -1//1";
const FST: &str = "filename = m.obj\nscale = 2\nrx = 9\nmaterialMap = {\"0\": {\"materials\": {\"albedo\": [1, 0, 0]}}}";

const MATERIALS: &str = r#"{"materials": [{"name": "a", "albedo": {"red": 9, "green": 0, "blue": 1}, "opacity": 0.5, "emissive": [1, 2, 3],
    "albedoMap": "a.png", "opacityMapMode": "OPACITY_MAP_MASK", "opacityCutoff": 0.2, "texCoordTransform0": {"r0c0": 2, "r1c3": 1}}]}"#;

// These call past the public functions, which would hide a panic.

fn decodes_soundly(bytes: &[u8]) -> bool {
    let read = reader(&[
        ("m.obj", OBJ),
        ("m.mtl", "newmtl a\nKd 1 0 0"),
        ("m.json", MATERIALS),
    ]);
    let parts = decode_parts(&file("m", bytes), &Wrappers::default(), &read);
    parts
        .and_then(parts::into_model)
        .inspect(assert_sound)
        .is_ok()
}

fn is_a_picture(bytes: &[u8]) -> bool {
    let image = images::decode(&file("i", bytes), &reader(&[("other", "")]));
    image
        .inspect(|image| assert!(image.width() > 0 && image.height() > 0))
        .is_ok()
}

#[test]
fn fuzz_models() {
    let others = [OBJ.into(), fbx::tests::text_file("", "", "").into()];
    fuzz(
        3000,
        &Vec::from_iter(others.into_iter().chain(gltf::tests::samples())),
        decodes_soundly,
    );
}

#[test]
fn fuzz_baked_fbx() {
    fuzz(2000, &fbx::baked_tests::samples(), decodes_soundly);
}

#[test]
fn fuzz_fst() {
    let listed = "filename = m.obj\ntexdir = t\ntx = 1\nmaterialMap = [{\"mat::a\": \"m.json#a\"}, {\"[0,1]\": \"m.json\"}]";
    fuzz(1000, &[FST.into(), listed.into()], decodes_soundly);
}

#[test]
fn fuzz_materials() {
    let base = "https://example.invalid/m.json".parse().unwrap();
    fuzz(2000, &[MATERIALS.into()], |bytes| {
        parse_materials(&String::from_utf8_lossy(bytes), Some(&base)).is_ok()
    });
}

#[test]
fn fuzz_ktx() {
    fuzz(
        1000,
        &Vec::from_iter(
            images::tests::samples()
                .into_iter()
                .filter(|sample| sample[1..].starts_with(b"KTX")),
        ),
        is_a_picture,
    );
}

#[test]
fn fuzz_pictures() {
    fuzz(1500, &images::tests::samples(), is_a_picture);
}

#[test]
fn fuzz_fonts() {
    fuzz(1500, &[square_font()], |bytes| {
        let Ok(font) = decode_font(&file("f", bytes), &reader(&[("other", "")])) else {
            return false;
        };
        let paragraph = Paragraph {
            text: "AA A",
            font: Font::Atlas(&font),
            line_height: 0.5,
            area: glam::Vec2::ONE,
            alignment: glam::Vec2::ZERO,
        };
        paragraph.layout().coverage(Raster {
            top_left: glam::Vec2::ZERO,
            pixels_per_metre: 16.0,
            size: [16; 2].into(),
        });
        true
    });
}
