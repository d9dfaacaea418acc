//! Draco-compressed meshes, as glTF and baked FBX files hold them.

use anyhow::{Result, anyhow};
use draco_core::{
    DataType, DecodeLimits, DecoderBuffer, ErrorKind, GeometryAttributeType, MeshDecoder,
    PointAttribute,
};
use glam::Vec4;

use super::parts::{MAX_TRIANGLES, too_many_triangles};
use crate::base::compression::MAX_FILE_BYTES;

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
        let mut mesh = draco_core::Mesh::new();
        match MeshDecoder::new().decode(
            &mut DecoderBuffer::new(bytes).with_limits(limits),
            &mut mesh,
        ) {
            Ok(()) => Ok(Self(mesh)),
            Err(error) if error.kind() == ErrorKind::LimitExceeded => {
                Err(anyhow!(too_many_triangles()))
            }
            Err(error) => Err(anyhow!("its Draco mesh is damaged: {error}")),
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
