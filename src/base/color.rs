//! The sRGB curve. Colours are linear everywhere except in files and on the wire.

use std::sync::LazyLock;

use glam::Vec3;

pub fn to_linear(srgb: f32) -> f32 {
    if srgb <= 0.04045 {
        srgb / 12.92
    } else {
        ((srgb + 0.055) / 1.055).powf(2.4)
    }
}

pub fn byte_to_linear(byte: u8) -> f32 {
    static TABLE: LazyLock<[f32; 256]> =
        LazyLock::new(|| std::array::from_fn(|byte| to_linear(byte as f32 / 255.0)));
    TABLE[usize::from(byte)]
}

pub fn bytes_to_linear(bytes: [u8; 3]) -> Vec3 {
    Vec3::from(bytes.map(byte_to_linear))
}

pub fn to_srgb_byte(linear: f32) -> u8 {
    let linear = linear.clamp(0.0, 1.0);
    let srgb = if linear <= 0.003_130_8 {
        linear * 12.92
    } else {
        1.055 * linear.powf(1.0 / 2.4) - 0.055
    };
    (srgb * 255.0).round() as u8
}

/// As `to_srgb_byte`, for loops over pixels. It may be off by one.
pub fn to_srgb_byte_quickly(linear: f32) -> u8 {
    const STEPS: usize = 1 << 14;
    static TABLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
        Vec::from_iter((0..=STEPS).map(|step| to_srgb_byte(step as f32 / STEPS as f32)))
    });
    TABLE[((linear * STEPS as f32 + 0.5) as usize).min(STEPS)]
}

/// How different two linear colours look, as a share of the sRGB range. Square roots are near enough to its curve.
pub fn visible_difference(a: Vec3, b: Vec3) -> f32 {
    (a.map(f32::sqrt) - b.map(f32::sqrt)).abs().max_element()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_the_round_trip_and_half_is_188() {
        assert!((0..=255).all(|byte| to_srgb_byte(byte_to_linear(byte)) == byte));
        assert!((0..=255).all(|byte| to_srgb_byte_quickly(byte_to_linear(byte)) == byte));
        assert_eq!(to_srgb_byte(0.5), 188);
    }
}
