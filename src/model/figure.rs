//! The skeleton of the simple figure that stands in for an avatar. It faces +Z with its arms out.
//!
//! Its joints have the order, axes and units of Overte's default avatar, so that one pose fits both.

use std::sync::{Arc, LazyLock};

use glam::{Affine3A, Mat3, Quat, Vec3, vec3};

use super::skeleton::{Joint, JointPose, Skeleton};

const CENTIMETRE: f32 = 0.01;
/// Each left finger's place on the hand, the direction of its first bone, and the length of each bone.
const FINGERS: [(&str, Vec3, Vec3, f32); 5] = [
    ("Pinky", vec3(9.7, 0.0, -3.5), Vec3::X, 2.7),
    ("Ring", vec3(9.5, 0.0, -1.3), Vec3::X, 3.2),
    ("Index", vec3(9.1, 0.0, 3.4), Vec3::X, 3.4),
    ("Thumb", vec3(3.3, -1.7, 2.3), vec3(0.8, 0.0, 0.6), 3.8),
    ("Middle", vec3(9.3, 0.0, 0.8), Vec3::X, 3.4),
];
/// In radians, at each joint of a relaxed finger.
const CURL: f32 = 0.25;

/// A joint's Y axis runs along its bone. With that goes a direction near its Z axis.
type Axes = [Vec3; 2];
const TRUNK: Axes = [Vec3::Y, Vec3::Z];
const LEG: Axes = [Vec3::NEG_Y, Vec3::Z];
const FOOT: Axes = [vec3(0.0, -0.75, 0.66), Vec3::Z];
const TOE: Axes = [Vec3::Z, Vec3::Y];
const ARM: Axes = [Vec3::X, Vec3::NEG_Y];

/// Joints are given as the left ones are, and in the model's frame.
struct Builder {
    skeleton: Skeleton,
    rotations: Vec<Quat>,
    side: &'static str,
}

impl Builder {
    /// Adds joints that each hang from the one before, with their offsets from it.
    fn chain(&mut self, parent: &str, joints: &[(&str, Vec3, Axes)]) {
        let mirror = vec3(if self.side == "Right" { -1.0 } else { 1.0 }, 1.0, 1.0);
        let own_side = self.skeleton.find(&format!("{}{parent}", self.side));
        let mut parent = own_side.or(self.skeleton.find(parent));
        for (name, offset, [along, facing]) in joints {
            let y = (along * mirror).normalize();
            let x = y.cross(*facing).normalize();
            let rotation = Quat::from_mat3(&Mat3::from_cols(x, y, x.cross(y)));
            let to_parent =
                parent.map_or(Quat::IDENTITY, |parent| self.rotations[parent].inverse());
            self.skeleton.joints.push(Joint {
                name: format!("{}{name}", self.side),
                parent: parent.replace(self.rotations.len()),
                rest: JointPose::new(
                    Vec3::ONE,
                    to_parent * rotation,
                    to_parent * (offset * mirror),
                ),
            });
            self.rotations.push(rotation);
        }
    }

    fn on(&mut self, side: &'static str) -> &mut Self {
        self.side = side;
        self
    }

    fn leg(&mut self) {
        self.chain(
            "Hips",
            &[
                ("UpLeg", vec3(8.4, -8.3, 0.0), LEG),
                ("Leg", Vec3::Y * -38.0, LEG),
                ("Foot", Vec3::Y * -43.5, FOOT),
                ("ToeBase", vec3(0.0, -10.7, 14.0), TOE),
                ("Toe_End", Vec3::Z * 13.0, TOE),
            ],
        );
    }

    fn arm(&mut self) {
        self.chain(
            "Spine2",
            &[
                ("Shoulder", vec3(5.3, 24.5, 0.0), ARM),
                ("Arm", Vec3::X * 7.8, ARM),
                ("ForeArm", Vec3::X * 29.3, ARM),
                ("Hand", Vec3::X * 28.5, ARM),
            ],
        );
        for (finger, mut offset, mut along, length) in FINGERS {
            let mut parent = String::from("Hand");
            for number in 1..=4 {
                let name = format!("Hand{finger}{number}");
                along = Quat::from_rotation_z(-CURL) * along;
                self.chain(&parent, &[(&name, offset, [along, Vec3::NEG_Y])]);
                (parent, offset) = (name, along * length);
            }
        }
    }
}

pub static SKELETON: LazyLock<Arc<Skeleton>> = LazyLock::new(|| {
    let mut figure = Builder {
        skeleton: Skeleton {
            joints: Vec::new(),
            root: Affine3A::from_scale(Vec3::splat(CENTIMETRE)),
        },
        rotations: Vec::new(),
        side: "",
    };
    // The nodes of the default avatar's two meshes count as joints.
    for (name, height) in [("body", 0.0), ("face", 0.0), ("Hips", 101.0)] {
        figure.chain("", &[(name, Vec3::Y * height, TRUNK)]);
    }
    figure.on("Left").leg();
    figure.on("Right").leg();
    figure.on("").chain(
        "Hips",
        &[
            ("Spine", Vec3::Y * 18.0, TRUNK),
            ("Spine1", Vec3::ZERO, TRUNK),
            ("Spine2", Vec3::ZERO, TRUNK),
        ],
    );
    figure.on("Right").arm();
    figure.on("Left").arm();
    figure.on("").chain(
        "Spine2",
        &[
            ("Neck", Vec3::Y * 32.0, TRUNK),
            ("Head", Vec3::Y * 4.0, TRUNK),
        ],
    );
    for side in ["Left", "Right"] {
        figure
            .on(side)
            .chain("Head", &[("Eye", vec3(4.7, 13.0, 12.0), TRUNK)]);
    }
    figure
        .on("")
        .chain("Head", &[("HeadTop_End", vec3(0.0, 31.0, 3.0), TRUNK)]);
    Arc::new(figure.skeleton)
});
