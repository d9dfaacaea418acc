//! Buffer views packed with meshoptimizer.

use anyhow::{Result, bail, ensure};
use meshopt::ffi;
use serde_json::Value;

use crate::assets::formats::json::Lenient;

const DAMAGED: &str = "its meshopt data is damaged";

/// `allow` is asked about the unpacked size before that much is allocated.
pub fn unpack(
    packing: &Value,
    packed: &[u8],
    allow: impl FnOnce(usize) -> Result<()>,
) -> Result<Vec<u8>> {
    let [count, stride] = ["count", "byteStride"].map(|key| packing[key].whole().unwrap_or(0));
    let is_index = matches!(stride, 2 | 4);
    // The library asserts these conditions instead of reporting them.
    let decode = match packing["mode"].text() {
        "ATTRIBUTES" if matches!(stride, 4..=256) && stride.is_multiple_of(4) => {
            ffi::meshopt_decodeVertexBuffer
        }
        "TRIANGLES" if is_index && count.is_multiple_of(3) => ffi::meshopt_decodeIndexBuffer,
        "INDICES" if is_index => ffi::meshopt_decodeIndexSequence,
        _ => bail!(DAMAGED),
    };
    let filter: Option<unsafe extern "C" fn(_, _, _)> = match (packing["filter"].text(), stride) {
        ("" | "NONE", _) => None,
        ("OCTAHEDRAL", 4 | 8) => Some(ffi::meshopt_decodeFilterOct),
        ("QUATERNION", 8) => Some(ffi::meshopt_decodeFilterQuat),
        ("EXPONENTIAL", 4..) => Some(ffi::meshopt_decodeFilterExp),
        ("COLOR", 4 | 8) => Some(ffi::meshopt_decodeFilterColor),
        _ => bail!(DAMAGED),
    };
    let length = count.saturating_mul(stride);
    allow(length)?;
    // Words, because the library writes whole indices and floats.
    let mut words = vec![0_u32; length.div_ceil(4)];
    let output = words.as_mut_ptr().cast();
    // SAFETY: `output` is aligned and holds `count` items of `stride` bytes, the stride suits the
    // mode, and the decoders check their input against the length given.
    let status = unsafe { decode(output, count, stride, packed.as_ptr(), packed.len()) };
    ensure!(status == 0, DAMAGED);
    if let Some(filter) = filter {
        // SAFETY: the same buffer, with a stride that suits the filter.
        unsafe { filter(output, count, stride) };
    }
    Ok(bytemuck::cast_slice(&words)[..length].to_vec())
}
