//! The small encodings that avatars and audio use.

use std::f32::consts::SQRT_2;

use bytes::{Buf, BufMut};
use glam::{Quat, Vec3, Vec4};

use crate::overte::wire::{Parsed, ReadFields};

const QUAT_STEPS: f32 = 32767.0;
/// Values are rounded down, and a rounding error must not take a step off one that was read from the wire.
const NUDGE: f32 = 0.01;
const FIXED_ONE: f32 = 16384.0;
const UNITY_GAIN: f32 = 195.0;
const STEPS_PER_DOUBLING: f32 = 12.0412;

/// Three components, and in two top bits which one is left out. That one is the largest, and negative.
pub fn quat(body: &mut &[u8]) -> Parsed<Quat> {
    let words = [
        body.try_get_u16()?,
        body.try_get_u16()?,
        body.try_get_u16()?,
    ];
    let kept =
        Vec3::from(words.map(|word| (f32::from(word & 0x7fff) / QUAT_STEPS * 2.0 - 1.0) / SQRT_2));
    let mut components = kept
        .extend(-(1.0 - kept.length_squared()).max(0.0).sqrt())
        .to_array();
    components[usize::from(words[0] >> 15 | words[1] >> 15 << 1)..].rotate_right(1);
    Ok(Quat::from_array(components).normalize())
}

pub fn put_quat(out: &mut Vec<u8>, rotation: Quat) {
    let rotation = Vec4::from(rotation);
    let largest = rotation.abs().max_position();
    let mut components = (rotation * -rotation[largest].signum()).to_array();
    components[largest..].rotate_left(1);
    for (index, component) in components[..3].iter().enumerate() {
        let steps = ((component * SQRT_2 + 1.0) / 2.0 * QUAT_STEPS + NUDGE).min(QUAT_STEPS) as u16;
        out.put_u16(steps | ((largest >> index & 1) as u16) << 15);
    }
}

/// Three shares of `whole`.
pub fn fixed(body: &mut &[u8], whole: f32) -> Parsed<Vec3> {
    let shares = [
        body.try_get_i16_le()?,
        body.try_get_i16_le()?,
        body.try_get_i16_le()?,
    ];
    Ok(Vec3::from(shares.map(f32::from)) / FIXED_ONE * whole)
}

pub fn put_fixed(out: &mut Vec<u8>, vector: Vec3, whole: f32) {
    for share in (vector / whole * FIXED_ONE).to_array() {
        out.put_i16_le(share.round() as i16);
    }
}

/// Fine below 10, and coarse from there to 1,000.
pub fn ratio(body: &mut &[u8]) -> Parsed<f32> {
    Ok(match f32::from(body.try_get_i16_le()?) {
        fine if fine > 0.0 => fine / 3276.7,
        coarse => 10.0 - coarse / 32.768,
    })
}

pub fn put_ratio(out: &mut Vec<u8>, ratio: f32) {
    out.put_i16_le(match ratio {
        ..10.0 => (ratio * 3276.7 + NUDGE).max(1.0) as i16,
        _ => ((10.0 - ratio.min(1000.0)) * 32.768) as i16,
    });
}

pub fn gain(byte: u8) -> f32 {
    match byte {
        0 => 0.0,
        _ => ((f32::from(byte) - UNITY_GAIN) / STEPS_PER_DOUBLING).exp2(),
    }
}

pub fn gain_byte(gain: f32) -> u8 {
    (UNITY_GAIN + STEPS_PER_DOUBLING * gain.log2()).round() as u8
}

pub fn bits(body: &mut &[u8], count: usize) -> Parsed<Vec<bool>> {
    let bytes = body.slice(count.div_ceil(8))?;
    Ok(Vec::from_iter(
        (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1 != 0),
    ))
}

pub fn put_bits(out: &mut Vec<u8>, bits: impl Iterator<Item = bool>) {
    let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, bit| byte << 1 | u8::from(*bit));
    out.extend(Vec::from_iter(bits).chunks(8).map(byte));
}
