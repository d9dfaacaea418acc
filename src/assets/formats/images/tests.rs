use std::io::Cursor;

use anyhow::Result;
use image::{DynamicImage, GenericImageView, ImageFormat, Rgb, Rgb32FImage, RgbImage};

use super::super::decode_image;
use super::super::tests::{file, gzip, message, reader};

const RED: [u8; 4] = [255, 0, 0, 255];
const RED_BC1_BLOCK: [u8; 8] = [0, 0xf8, 0, 0, 0, 0, 0, 0];
const RASTER_FORMATS: [ImageFormat; 6] = [
    ImageFormat::Png,
    ImageFormat::Jpeg,
    ImageFormat::WebP,
    ImageFormat::Tga,
    ImageFormat::Bmp,
    ImageFormat::Gif,
];

fn decode(bytes: impl AsRef<[u8]>) -> Result<DynamicImage> {
    decode_image(&file("misnamed.png", bytes), &reader(&[("other", "")]))
}

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn red(format: ImageFormat) -> Vec<u8> {
    encode(RgbImage::from_pixel(3, 2, Rgb([255, 0, 0])), format)
}

/// `format` is OpenGL's type, layout and internal format.
fn ktx(format: [u32; 3], [width, height, faces]: [u32; 3], pixels: &[u8]) -> Vec<u8> {
    let [kind, layout, internal] = format;
    let header = [
        0x0403_0201,
        kind,
        1,
        layout,
        internal,
        0,
        width,
        height,
        0,
        0,
        faces,
        1,
        4,
        0,
        pixels.len() as u32 / faces,
    ];
    [
        super::ktx::MAGIC,
        header.map(u32::to_le_bytes).as_flattened(),
        pixels,
    ]
    .concat()
}

fn svg(content: &str) -> String {
    format!(
        r#"<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 10">{content}</svg>"#
    )
}

pub fn samples() -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(3);
    let noise: Vec<u8> = (0..256).map(|_| rng.u8(..)).collect();
    let compressed = [
        0x83f1, 0x83f3, 0x8dbd, 0x8e8f, 0x8e8c, 0x9272, 0x9276, 0x9278,
    ];
    let textures = compressed.map(|format| ktx([0, 0, format], [7, 7, 1], &noise));
    let cube = ktx([0x8c3e, 0x1907, 0], [2, 2, 6], &noise);
    RASTER_FORMATS
        .map(red)
        .into_iter()
        .chain(textures)
        .chain([
            cube,
            ktx2(37, [2, 2], 0, &noise[..16]),
            ktx2(0, [7, 7], 0, &noise[..64]),
        ])
        .collect()
}

/// `format` is Vulkan's, or 0 for UASTC. `packing` is the supercompression scheme.
fn ktx2(format: u32, [width, height]: [u32; 2], packing: u32, level: &[u8]) -> Vec<u8> {
    const UASTC: u32 = 166;
    let length = level.len() as u32;
    let header = [
        format, 1, width, height, 0, 0, 1, 1, packing, 104, 44, 0, 0, 0, 0, 0, 0,
    ];
    let levels = [160, 0, length, 0, length, 0];
    let description = [
        44,
        0,
        2 | 40 << 16,
        UASTC | 1 << 8 | 2 << 16,
        3 | 3 << 8,
        16,
        0,
        127 << 16,
        0,
        0,
        u32::MAX,
        0,
        0,
        0,
    ];
    let words = [&header[..], &levels, &description].concat();
    [super::ktx2::MAGIC, bytemuck::cast_slice(&words), level].concat()
}

#[test]
fn ktx_2_is_read_plain_packed_and_as_basis() {
    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packed, &RED.repeat(6)).unwrap();
    // UASTC's mode for a block of one colour, and then that colour.
    let block = (0x17 | u128::from(u32::from_le_bytes(RED)) << 5).to_le_bytes();
    for bytes in [
        ktx2(29, [3, 2], 0, &RED[..3].repeat(6)),
        ktx2(43, [3, 2], 3, &packed.finish().unwrap()),
        ktx2(132, [3, 2], 0, &RED_BC1_BLOCK),
        ktx2(0, [3, 2], 0, &block),
    ] {
        let image = decode(bytes).unwrap();
        assert_eq!((image.dimensions(), image.get_pixel(2, 1).0), ((3, 2), RED));
    }
    let mut boastful = ktx2(0, [3, 2], 2, &block);
    boastful[103] = 1;
    let wide_window = [0x28, 0xb5, 0x2f, 0xfd, 0, 0xa0, 1, 0, 0];
    for (bytes, words) in [
        (boastful, "larger than its pixels need"),
        (
            ktx2(43, [3, 2], 2, &wide_window),
            "its Zstandard data is damaged",
        ),
        (ktx2(43, [3, 2], 0, &RED), "cut short"),
        (ktx2(43, [3, 2], 2, &RED), "Zstandard"),
        (ktx2(43, [99_999, 2], 0, &RED), "limit"),
        (ktx2(0, [16_385, 4], 0, &block.repeat(4097)), "limit"),
        (ktx2(1, [3, 2], 0, &RED), "format (1)"),
    ] {
        let error = message(decode(bytes));
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn raster_formats_are_known_by_content() {
    for bytes in RASTER_FORMATS
        .map(red)
        .into_iter()
        .chain([gzip(&red(ImageFormat::Png))])
    {
        let image = decode(bytes).unwrap();
        assert_eq!(image.dimensions(), (3, 2));
        assert!(
            image
                .get_pixel(2, 1)
                .0
                .iter()
                .zip(RED)
                .all(|(got, wanted)| got.abs_diff(wanted) < 4)
        );
    }
    for format in [ImageFormat::Hdr, ImageFormat::OpenExr] {
        let bytes = encode(Rgb32FImage::from_pixel(2, 2, Rgb([8.0, 0.5, 0.0])), format);
        assert_eq!(
            decode(bytes).unwrap().as_rgb32f().unwrap()[(1, 1)].0,
            [8.0, 0.5, 0.0]
        );
    }
}

#[test]
fn mistakes_are_named() {
    let mut wide = red(ImageFormat::Tga);
    wide[12..14].copy_from_slice(&20_000_u16.to_le_bytes());
    for (bytes, words) in [
        (wide, "20000 x 2 pixels"),
        (ktx([0, 0, 0x83f0], [16_385, 4, 1], &[]), "16385 x 4 pixels"),
        (
            ktx([0, 0, 0x83f0], [16_384, 16_384, 1], &RED_BC1_BLOCK),
            "cut short",
        ),
        (ktx([0, 0, 0x93b0], [4, 4, 1], &[0; 16]), "0x93b0"),
        (red(ImageFormat::Png)[..40].to_vec(), "its PNG data"),
        (
            b"<!DOCTYPE html><svg/>".to_vec(),
            "it is an HTML page, not an image",
        ),
        (
            b"version https://git-lfs.github.com/spec/v1".to_vec(),
            "Git LFS",
        ),
        (b"{}".to_vec(), "names no image"),
        (Vec::new(), "it is empty"),
    ] {
        let message = message(decode(bytes));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn ktx_pixels() {
    for (format, size, pixels, last) in [
        ([0, 0, 0x8c4c], [3, 3, 1], &RED_BC1_BLOCK[..], RED),
        (
            [0, 0, 0x8dbb],
            [4, 4, 1],
            &[77, 0, 0, 0, 0, 0, 0, 0],
            [77, 77, 77, 255],
        ),
        (
            [0, 0, 0x9274],
            [4, 4, 1],
            &[0xf0, 0, 0, 0, 0, 0, 0, 0],
            [2, 2, 2, 255],
        ),
        ([0x1401, 0x80e1, 0], [1, 1, 1], &[1, 2, 3, 4], [3, 2, 1, 4]),
        (
            [0x1401, 0x1907, 0],
            [1, 2, 1],
            &[1, 2, 3, 0, 4, 5, 6, 0],
            [4, 5, 6, 255],
        ),
    ] {
        let image = decode(ktx(format, size, pixels)).unwrap();
        assert_eq!(
            image.get_pixel(size[0] - 1, size[1] - 1).0,
            last,
            "{format:x?}"
        );
    }
    for (kind, pixel) in [
        (0x8c3e, &u32::to_le_bytes(17 << 27 | 64 << 9 | 256)[..]),
        (0x8c3b, &u32::to_le_bytes(14 << 17 | 16 << 6)),
        (0x140b, &[0, 0x40, 0, 0x38, 0, 0xbc, 0, 0]),
    ] {
        let image = decode(ktx([kind, 0x1907, 0], [1, 1, 1], pixel)).unwrap();
        assert_eq!(
            image.as_rgb32f().unwrap()[(0, 0)].0,
            [2.0, 0.5, 0.0],
            "{kind:#x}"
        );
    }
}

#[test]
fn a_cube_map_becomes_a_strip_of_mirrored_faces() {
    let faces = [0, 1, 2, 3, 4, 5].map(|face| {
        [
            face * 10 + 1,
            face * 10 + 2,
            0,
            0,
            face * 10 + 3,
            face * 10 + 4,
            0,
            0,
        ]
    });
    let strip = decode(ktx([0x1401, 0x1903, 0], [2, 2, 6], faces.as_flattened())).unwrap();
    assert_eq!(strip.dimensions(), (2, 12));
    assert_eq!(
        [0, 2, 4, 6, 8, 10].map(|row| strip.get_pixel(0, row).0[0]),
        [2, 12, 23, 33, 42, 52]
    );
}

#[test]
fn a_baked_texture_prefers_its_original() {
    let meta = file(
        "t/a.texmeta.json",
        r#"{"original": "a.png", "uncompressed": "", "compressed": {"DXT1": "a.ktx"}}"#,
    );
    let files = [
        ("t/a.ktx", ktx([0, 0, 0x83f0], [4, 4, 1], &RED_BC1_BLOCK)),
        ("t/a.png", red(ImageFormat::Png)),
    ];
    assert_eq!(decode_image(&meta, &reader(&files)).unwrap().width(), 3);
    assert_eq!(
        decode_image(&meta, &reader(&files[..1])).unwrap().width(),
        4
    );
    assert_eq!(
        message(decode_image(&meta, &reader(&files[..0]))),
        "cannot use its image a.png: not found"
    );
}

#[test]
fn svg_has_straight_alpha_and_text_but_no_local_files() {
    let image = decode(svg(
        r#"<rect width="40" height="10" fill="red" opacity="0.5"/>"#,
    ))
    .unwrap();
    assert_eq!(
        (image.dimensions(), image.get_pixel(9, 9).0),
        ((1024, 256), [255, 0, 0, 128])
    );

    let is_blank = |content: &str| {
        decode(svg(content))
            .unwrap()
            .as_bytes()
            .iter()
            .all(|byte| *byte == 0)
    };
    assert!(!is_blank(
        r#"<text y="9" font-family="No Such Font">Hi</text>"#
    ));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("red.png");
    std::fs::write(&path, red(ImageFormat::Png)).unwrap();
    assert!(is_blank(&format!(
        r#"<image href="{}" width="40" height="10"/>"#,
        path.display()
    )));
}

#[test]
fn bc6h_keeps_light_brighter_than_white_in_its_finest_mode() {
    // Mode 01111 holds the low 10 bits of each channel in order, then its high 6 in reverse.
    let level = (0x4000_u128 * 64).div_ceil(31);
    let high = u128::from(((level >> 10) as u8).reverse_bits() >> 2);
    let block = 0b01111 | (level & 0x3ff) << 5 | high << 39;
    let bytes = ktx([0, 0, 0x8e8f], [3, 3, 1], &block.to_le_bytes());
    let image = super::ktx::decode(&bytes).unwrap().into_rgb32f();
    assert_eq!(image.get_pixel(2, 2).0, [2.0, 0.0, 0.0]);
}

#[test]
fn half_floats_that_are_not_finite_become_usable() {
    let infinity_nan_and_one = [0, 0x7c, 0, 0x7e, 0, 0x3c, 0, 0];
    let image = decode(ktx([0x140b, 0x1907, 0], [1, 1, 1], &infinity_nan_and_one)).unwrap();
    assert_eq!(image.as_rgb32f().unwrap()[(0, 0)].0, [65504.0, 0.0, 1.0]);
}

#[test]
fn an_svg_that_would_take_too_long_or_too_much_memory_is_refused_before_it_is_drawn() {
    let whole = r#"width="40" height="10""#;
    let tenfold = |level: usize| {
        format!(
            r#"<g id="a{}">{}</g>"#,
            level + 1,
            format!(r##"<use href="#a{level}"/>"##).repeat(10)
        )
    };
    let repeated = format!(
        r#"<rect id="a0" {whole}/>{}"#,
        String::from_iter((0..4).map(tenfold))
    );
    let long_path = format!(r#"d="M0 0{}""#, " 1 1".repeat(10_000));
    let repeated_path = format!(
        r#"<path id="a0" {long_path}/>{}"#,
        String::from_iter((0..4).map(tenfold))
    );
    let marked = format!(
        r#"<marker id="m"><path {long_path}/></marker><path {long_path} marker-mid="url(#m)"/>"#
    );
    let styled =
        marked.replace("marker-mid", "class") + "<style>path { marker: url('#m') }</style>";
    let nested = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, svg(&repeated_path));
    let nested = format!(r#"<image {whole} href="data:image/svg+xml;base64,{nested}"/>"#);
    let filtered = |step: &str| {
        format!(
            r#"<filter id="f" width="4" height="4">{step}</filter><rect {whole} filter="url(#f)"/>"#
        )
    };
    for (content, words) in [
        (repeated, "too long"),
        (repeated_path + r#"<g id="a0"/>"#, "expands to more"),
        (styled, "expands to more"),
        (nested, "expands to more"),
        (marked, "expands to more"),
        (
            filtered(r#"<feTurbulence baseFrequency="1" numOctaves="99999"/>"#),
            "too long",
        ),
        (
            r#"<path d="M0 0L40 10" stroke="red" stroke-dasharray="0.00001"/>"#.into(),
            "too long",
        ),
        (filtered(&"<feOffset/>".repeat(30)), "more than 400 MB"),
        (
            format!(
                r#"<pattern id="p" width="99" height="99"><rect {whole}/></pattern><rect {whole} fill="url(#p)"/>"#
            ),
            "more than 400 MB",
        ),
    ] {
        let error = message(decode(svg(&content)));
        assert!(error.contains(words), "{error}: {content}");
    }
    assert!(decode(svg(&filtered(r#"<feGaussianBlur stdDeviation="1"/>"#))).is_ok());
}

#[test]
fn a_cut_jpeg_is_refused_even_with_a_thumbnail_and_a_padded_one_is_not() {
    let jpeg = red(ImageFormat::Jpeg);
    let length = (jpeg.len() as u16 + 2).to_be_bytes();
    let whole = [&jpeg[..2], &[0xff, 0xe5], &length, &jpeg, &jpeg[2..]].concat();
    assert!(decode([&whole, &b"\xff\xda padding"[..]].concat()).is_ok());
    assert_eq!(
        message(decode(&whole[..whole.len() - 4])),
        "its JPEG data is cut short"
    );
}
