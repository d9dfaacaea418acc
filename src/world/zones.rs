//! Whether a zone holds a point.

use glam::{DVec3, Vec3};

use crate::{
    base::pose::Pose,
    entity::{Entity, prop},
};

/// `in_compound` answers for a compound shape, given a point of the unit box round the origin.
pub fn contains(
    zone: &Entity,
    pose: Pose,
    point: DVec3,
    in_compound: impl FnOnce(Vec3) -> bool,
) -> bool {
    let unit = pose.inverse().transform(point).as_vec3() / zone.dimensions() - zone.centre_offset();
    let round = |offset: Vec3| offset.length() <= 0.5;
    unit.abs().cmple(Vec3::splat(0.5)).all()
        && match zone.choice(prop::SHAPE_TYPE) {
            "sphere" | "ellipsoid" => round(unit),
            "cylinder-x" => round(unit.with_x(0.0)),
            "cylinder-y" => round(unit.with_y(0.0)),
            "cylinder-z" => round(unit.with_z(0.0)),
            "compound" => in_compound(unit),
            _ => true,
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::entity;

    #[test]
    fn each_shape_cuts_its_own_corners() {
        // Near the edges of the box that run along X, along Y and along Z.
        let points = [
            [0.0, 1.9, 2.9],
            [0.9, 0.0, 2.9],
            [0.9, 1.9, 0.0],
            [1.1, 0.0, 0.0],
        ]
        .map(DVec3::from);
        for (shape, expected) in [
            ("box", [true, true, true, false]),
            ("hull", [true, true, true, false]),
            ("sphere", [false; 4]),
            ("cylinder-x", [false, true, true, false]),
            ("cylinder-y", [true, false, true, false]),
            ("cylinder-z", [true, true, false, false]),
        ] {
            let zone = entity(
                1,
                json!({"type": "Zone", "shapeType": shape, "dimensions": [2, 4, 6]}),
            );
            assert_eq!(
                points.map(|point| contains(&zone, Pose::default(), point, |_| false)),
                expected,
                "{shape}"
            );
        }
    }
}
