//! A font made for the tests.

use image::RgbImage;

/// An atlas font whose one glyph, `A`, is a square half an em wide, standing on the start of the baseline.
pub fn square_font() -> Vec<u8> {
    let field = RgbImage::from_fn(32, 32, |x, y| {
        let outside = (x as f32 - 15.5).abs().max((y as f32 - 15.5).abs()) - 8.0;
        [(127.5 - outside * 32.0) as u8; 3].into()
    });
    let mut png = std::io::Cursor::new(Vec::new());
    field.write_to(&mut png, image::ImageFormat::Png).unwrap();
    let mut png = png.into_inner();
    let words = |count: usize, set: &[(usize, u32)]| {
        let word = |index| {
            set.iter()
                .find(|(at, _)| *at == index)
                .map_or(0, |(_, word)| *word)
        };
        Vec::from_iter((0..count).flat_map(|index| word(index).to_le_bytes()))
    };
    let numbers =
        |numbers: &[f32]| Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
    let variant = [
        words(12, &[]),
        numbers(&[32.0, 8.0, 1.0, 0.8, -0.2]),
        words(27, &[]),
        words(4, &[(2, 1)]),
        words(2, &[(0, 'A'.into())]),
        numbers(&[-0.25, -0.25, 0.75, 0.75, 0.0, 0.0, 32.0, 32.0, 1.0, 0.0]),
    ]
    .concat();
    let image = words(16, &[(1, 8), (15, png.len() as u32)]);
    png.resize(png.len().next_multiple_of(4), 0);
    [
        b"ARTERY/FONT\0\0\0\0\0".into(),
        words(24, &[(3, 0x14), (11, variant.len() as u32)]),
        variant,
        image,
        png,
    ]
    .concat()
}
