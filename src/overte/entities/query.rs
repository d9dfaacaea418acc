//! EntityQuery: what a client wants to be sent.

use bytes::{Buf, BufMut};
use glam::Vec3;

use crate::overte::wire::{Parsed, ReadFields, WriteFields};

const USUAL_SIZE_SCALE: f32 = 13_107_200.0;
const HALF_TURN: u16 = 33_339;
const WHOLE_DOMAIN: f32 = 65_536.0;
/// What Overte's own client asks for while it lands.
const NOTHING_TOO_SMALL: i32 = -20;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// A new value makes the server start over.
    pub connection_id: u16,
    /// With none, nothing is culled.
    pub cones: Vec<Cone>,
    pub packets_per_second: i32,
    pub size_scale: f32,
    pub lod_adjust: i32,
    pub report_completion: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cone {
    pub apex: Vec3,
    pub direction: Vec3,
    pub packed_half_angle: u16,
    pub packed_far: i16,
    /// A sphere round the apex that always counts as in view.
    pub radius: f32,
}

impl Query {
    pub fn iter(connection_id: u16, packets_per_second: i32, report_completion: bool) -> Self {
        Self {
            connection_id,
            cones: Vec::new(),
            packets_per_second,
            size_scale: USUAL_SIZE_SCALE,
            lod_adjust: 0,
            report_completion,
        }
    }

    /// Still everything, but a cone makes the server put it in order.
    pub fn nearest_first(
        connection_id: u16,
        viewer: Vec3,
        packets_per_second: i32,
        report_completion: bool,
    ) -> Self {
        let cone = Cone::all_round(viewer, WHOLE_DOMAIN);
        Self {
            cones: vec![cone],
            lod_adjust: NOTHING_TOO_SMALL,
            ..Self::iter(connection_id, packets_per_second, report_completion)
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u16_le(self.connection_id);
        body.extend(Cone::encode_all(&self.cones));
        body.put_i32_le(self.packets_per_second);
        body.put_f32_le(self.size_scale);
        body.put_i32_le(self.lod_adjust);
        body.put_u16_le(0); // no filter
        body.put_u16_le(self.report_completion.into());
        body
    }

    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        Ok(Self {
            connection_id: body.try_get_u16_le()?,
            cones: Cone::parse_all(&mut body)?,
            packets_per_second: body.try_get_i32_le()?,
            size_scale: body.try_get_f32_le()?,
            lod_adjust: body.try_get_i32_le()?,
            report_completion: {
                let filter_length = body.try_get_u16_le()?;
                body.slice(filter_length.into())?;
                body.try_get_u16_le()? & 1 != 0
            },
        })
    }
}

impl Cone {
    pub fn all_round(apex: Vec3, radius: f32) -> Self {
        Self {
            apex,
            direction: Vec3::NEG_Z,
            packed_half_angle: HALF_TURN,
            packed_far: i16::MIN + 1,
            radius,
        }
    }

    pub fn encode_all(cones: &[Self]) -> Vec<u8> {
        let mut body = vec![cones.len() as u8];
        for cone in cones {
            body.put_floats::<3>(cone.apex);
            body.put_floats::<3>(cone.direction);
            body.put_u16_le(cone.packed_half_angle);
            body.put_i16_le(cone.packed_far);
            body.put_f32_le(cone.radius);
        }
        body
    }

    pub fn parse_all(body: &mut &[u8]) -> Parsed<Vec<Self>> {
        let count = body.try_get_u8()?;
        let cone = |_| {
            Ok(Self {
                apex: body.vec3()?,
                direction: body.vec3()?,
                packed_half_angle: body.try_get_u16_le()?,
                packed_far: body.try_get_i16_le()?,
                radius: body.try_get_f32_le()?,
            })
        };
        (0..count).map(cone).collect()
    }

    /// Radians, although the packing was made for degrees.
    pub fn half_angle(&self) -> f32 {
        f32::from(self.packed_half_angle) / 65535.0 * 360.0 - 180.0
    }

    pub fn far(&self) -> f32 {
        let packed = f32::from(self.packed_far);
        if packed < 0.0 {
            -packed
        } else {
            packed / 3276.7
        }
    }
}
