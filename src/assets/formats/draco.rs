//! Draco-compressed meshes, as glTF and baked FBX files hold them.

use std::{borrow::Cow, ops::RangeInclusive};

use anyhow::{Result, bail};
use draco_core::{
    DataType, DecodeLimits, DecoderBuffer, ErrorKind, GeometryAttributeType, MeshDecoder,
    PointAttribute,
};
use glam::Vec4;

use super::parts::{MAX_TRIANGLES, TooManyTriangles};
use crate::base::compression::MAX_FILE_BYTES;

/// Overte's baker gives its three attributes the types 1000 to 1002, of which Draco stores the low byte.
const BAKERS_TYPES: RangeInclusive<u8> = 232..=234;

pub struct DracoMesh(draco_core::Mesh);

/// One value for each point.
pub struct Values {
    numbers: Vec<f32>,
    width: usize,
}

impl DracoMesh {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let limits = DecodeLimits::default()
            .with_max_faces(MAX_TRIANGLES as u64)
            .with_max_points(3 * MAX_TRIANGLES as u64)
            .with_max_decoded_bytes(MAX_FILE_BYTES);
        let mut bytes = Cow::from(bytes);
        let mut repairs = 0..BAKERS_TYPES.len();
        loop {
            let mut mesh = draco_core::Mesh::new();
            let mut buffer = DecoderBuffer::new(&bytes).with_limits(limits);
            let Err(error) = MeshDecoder::new().decode(&mut buffer, &mut mesh) else {
                return Ok(Self(mesh));
            };
            // The types follow the compressed faces, so only decoding finds them. The decoder stops just after one that it lacks.
            let last_read = buffer.position().saturating_sub(1);
            match bytes.get(last_read) {
                _ if error.kind() == ErrorKind::LimitExceeded => bail!(TooManyTriangles),
                Some(kind) if BAKERS_TYPES.contains(kind) && repairs.next().is_some() => {
                    bytes.to_mut()[last_read] = GeometryAttributeType::Generic as u8
                }
                _ => bail!("its Draco mesh is damaged: {error}"),
            }
        }
    }

    pub fn triangles(&self) -> impl ExactSizeIterator<Item = [u32; 3]> {
        self.0.faces().iter().map(|face| face.map(|point| point.0))
    }

    pub fn of_kind(&self, kind: GeometryAttributeType) -> Option<Values> {
        let attribute = self.0.named_attribute(kind)?;
        Some(self.values(
            attribute,
            attribute.normalized() || kind == GeometryAttributeType::Color,
        ))
    }

    /// With `normalized`, whole numbers are fractions of the largest that their type holds.
    pub fn with_id(&self, id: usize, normalized: bool) -> Option<Values> {
        Some(self.values(
            self.0.attribute_by_unique_id(id.try_into().ok()?)?,
            normalized,
        ))
    }

    fn values(&self, attribute: &PointAttribute, normalized: bool) -> Values {
        let width = usize::from(attribute.num_components()).clamp(1, 4);
        let mut numbers = attribute.read_f32s(self.0.num_points(), width);
        let largest = match attribute.data_type() {
            DataType::Int8 => 127.0,
            DataType::Uint8 => 255.0,
            DataType::Int16 => 32_767.0,
            DataType::Uint16 => 65_535.0,
            _ => 1.0,
        };
        if normalized {
            for number in numbers.iter_mut() {
                *number /= largest;
            }
        }
        Values { numbers, width }
    }
}

impl Values {
    /// Components that the attribute lacks are 0, except the fourth, which is 1.
    pub fn get(&self, point: u32) -> Option<Vec4> {
        let numbers = self.numbers.chunks_exact(self.width).nth(point as usize)?;
        let mut value = Vec4::W.to_array();
        value[..self.width].copy_from_slice(numbers);
        Some(value.into())
    }
}
