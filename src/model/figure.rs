//! The skeleton of the simple figure that stands in for an avatar. It faces +Z with its arms out.

use std::sync::{Arc, LazyLock};

use glam::{Affine3A, Quat, Vec3};

use super::skeleton::{Joint, JointPose, Skeleton};

/// Each joint's parent, and its offset from that in metres.
const TRUNK: [(&str, &str, [f32; 3]); 4] = [
    ("Hips", "", [0.0, 0.95, 0.0]),
    ("Spine", "Hips", [0.0, 0.12, 0.0]),
    ("Neck", "Spine", [0.0, 0.36, 0.0]),
    ("Head", "Neck", [0.0, 0.08, 0.0]),
];
/// The left ones. The right ones mirror them.
const LIMBS: [(&str, &str, [f32; 3]); 6] = [
    ("Arm", "Spine", [0.19, 0.3, 0.0]),
    ("ForeArm", "Arm", [0.28, 0.0, 0.0]),
    ("Hand", "ForeArm", [0.26, 0.0, 0.0]),
    ("UpLeg", "Hips", [0.09, -0.05, 0.0]),
    ("Leg", "UpLeg", [0.0, -0.42, 0.0]),
    ("Foot", "Leg", [0.0, -0.41, 0.0]),
];

pub static SKELETON: LazyLock<Arc<Skeleton>> = LazyLock::new(|| {
    let mut skeleton = Skeleton {
        joints: Vec::new(),
        root: Affine3A::IDENTITY,
    };
    for (side, mirror, joints) in [
        ("", 1.0, &TRUNK[..]),
        ("Left", 1.0, &LIMBS),
        ("Right", -1.0, &LIMBS),
    ] {
        for (name, parent, [x, y, z]) in joints {
            skeleton.joints.push(Joint {
                name: format!("{side}{name}"),
                parent: skeleton
                    .find(&format!("{side}{parent}"))
                    .or(skeleton.find(parent)),
                rest: JointPose::new(Vec3::ONE, Quat::IDENTITY, Vec3::new(x * mirror, *y, *z)),
            });
        }
    }
    Arc::new(skeleton)
});
