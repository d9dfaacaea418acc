//! A place and a heading, in double precision: single precision is a millimetre coarse at 8 km.

use std::ops::Mul;

use glam::{Affine3A, DAffine3, DQuat, DVec3};

/// Overte's own worlds end at 16 km; past this, a position is garbage.
const MAX_COORDINATE: f64 = 1e6;
/// From the feet, in metres, when nothing measures it.
pub const EYE_HEIGHT: f64 = 1.6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pose {
    pub position: DVec3,
    pub rotation: DQuat,
}

impl Pose {
    pub fn at(position: DVec3) -> Self {
        Self {
            position,
            rotation: DQuat::IDENTITY,
        }
    }

    /// Leaves out the scale.
    pub fn of(transform: DAffine3) -> Self {
        let (_, rotation, position) = transform.to_scale_rotation_translation();
        Self {
            position,
            rotation: unit_rotation(rotation.to_array()),
        }
    }

    pub fn to_precise_affine(self) -> DAffine3 {
        DAffine3::from_rotation_translation(self.rotation, self.position)
    }

    pub fn inverse(self) -> Self {
        let rotation = self.rotation.inverse();
        Self {
            position: rotation * -self.position,
            rotation,
        }
    }

    pub fn transform(self, point: DVec3) -> DVec3 {
        self.position + self.rotation * point
    }

    /// This pose's place and compass heading, with the horizon level.
    pub fn upright(self) -> Self {
        let forward = self.rotation * DVec3::NEG_Z;
        // Looking straight up or down, the top of the head shows the heading.
        let ahead = if forward.y.abs() > 0.999 {
            self.rotation * DVec3::Y * -forward.y
        } else {
            forward
        };
        Self {
            rotation: DQuat::from_rotation_y(f64::atan2(-ahead.x, -ahead.z)),
            ..self
        }
    }

    /// Only for poses near their origin.
    pub fn to_affine(self) -> Affine3A {
        Affine3A::from_rotation_translation(self.rotation.as_quat(), self.position.as_vec3())
    }
}

impl Mul for Pose {
    type Output = Self;

    fn mul(self, child: Self) -> Self {
        Self {
            position: self.transform(child.position),
            rotation: self.rotation * child.rotation,
        }
    }
}

/// A unit rotation from whatever a file or a server calls one.
pub fn unit_rotation(xyzw: [f64; 4]) -> DQuat {
    let rotation = DQuat::from_array(xyzw);
    if rotation.is_finite() && rotation.length() > 1e-3 {
        rotation.normalize()
    } else {
        DQuat::IDENTITY
    }
}

pub fn is_in_range(position: DVec3) -> bool {
    position.abs().cmple(DVec3::splat(MAX_COORDINATE)).all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn upright_keeps_the_heading_at_any_pitch() {
        let heading = DQuat::from_rotation_y(1.0);
        for pitch in [-90.0_f64, -30.0, 0.0, 60.0, 90.0] {
            let rotation = heading * DQuat::from_rotation_x(pitch.to_radians());
            let level = Pose {
                position: DVec3::X,
                rotation,
            }
            .upright();
            assert!(
                level.rotation.angle_between(heading) < 1e-6,
                "pitch {pitch}"
            );
        }
    }
}
