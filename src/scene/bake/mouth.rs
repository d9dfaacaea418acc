//! Bones that open an avatar's mouth. A compositor drives no blend shapes, so bones stand in for one.

use glam::{Affine3A, Quat, Vec3};

use crate::model::{
    Mesh,
    skeleton::{Skeleton, Weights, plain_name},
};

/// In radians.
const WIDEST_JAW: f32 = 0.3;
/// A lip that moves less than this share of what the other does is not worth a bone.
const LEAST_LIP: f32 = 0.15;

/// What a bone does to the model at rest, with the mouth wide open.
#[derive(Clone, Copy)]
pub enum MouthMotion {
    /// Turns down about this point.
    Jaw(Vec3),
    Lip(Vec3),
}

impl MouthMotion {
    /// From 0, shut, to 1.
    pub fn at(self, opening: f32) -> Affine3A {
        match self {
            Self::Lip(shift) => Affine3A::from_translation(shift * opening),
            Self::Jaw(hinge) => {
                let turn = Quat::from_rotation_x(WIDEST_JAW * opening);
                Affine3A::from_rotation_translation(turn, hinge - turn * hinge)
            }
        }
    }
}

pub struct MouthBone {
    /// The joint that carries it.
    pub joint: usize,
    pub motion: MouthMotion,
    /// For each mesh, its hold on each vertex. Past a list's end it has none.
    shares: Vec<Vec<f32>>,
}

impl MouthBone {
    /// Gives this bone its share of a mesh's vertices, as the skin's bone `number`.
    pub fn take_hold(&self, number: usize, mesh_index: usize, mesh: &mut Mesh) {
        for (weights, share) in mesh.weights.iter_mut().zip(&self.shares[mesh_index]) {
            if *share > 0.0 {
                let others = weights
                    .pairs()
                    .map(|(bone, own)| (bone, own * (1.0 - share)));
                let mut pairs = Vec::from_iter(others.chain([(number, *share)]));
                pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
                *weights = Weights::of(pairs).unwrap_or(*weights);
            }
        }
    }
}

/// The meshes are at rest in the model's frame, and their weights name joints.
pub fn mouth_bones(skeleton: &Skeleton, rest: &[Affine3A], meshes: &[Mesh]) -> Vec<MouthBone> {
    lips(skeleton, meshes).unwrap_or_else(|| Vec::from_iter(jaw(skeleton, rest, meshes)))
}

/// Keeps the part of a blend shape that lies along its main direction, with a bone for each way.
fn lips(skeleton: &Skeleton, meshes: &[Mesh]) -> Option<Vec<MouthBone>> {
    let joint = skeleton.find("Head")?;
    let offsets = || meshes.iter().flat_map(|mesh| mesh.mouth.iter().copied());
    let mut direction = offsets()
        .max_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))?
        .try_normalize()?;
    for _ in 0..4 {
        direction = offsets()
            .map(|offset| offset * offset.dot(direction))
            .sum::<Vec3>()
            .try_normalize()?;
    }
    let reach = |way: Vec3| offsets().map(|offset| offset.dot(way)).fold(0.0, f32::max);
    let ways = [direction, -direction].map(|way| (way, reach(way)));
    let least = LEAST_LIP * ways[0].1.max(ways[1].1);
    let bones = ways
        .into_iter()
        .filter(|(_, reach)| *reach > least)
        .map(|(way, reach)| {
            let shares = |mesh: &Mesh| {
                mesh.mouth
                    .iter()
                    .map(|offset| offset.dot(way) / reach)
                    .collect()
            };
            MouthBone {
                joint,
                motion: MouthMotion::Lip(way * reach),
                shares: meshes.iter().map(shares).collect(),
            }
        });
    Some(bones.collect())
}

fn jaw(skeleton: &Skeleton, rest: &[Affine3A], meshes: &[Mesh]) -> Option<MouthBone> {
    // Parents come first, so this is not a bone that hangs from the jaw.
    let jaw = skeleton.joints.iter().position(|joint| {
        let name = plain_name(&joint.name).to_lowercase();
        ["jaw", "jawroot", "jawbone"]
            .iter()
            .any(|end| name.ends_with(end))
            && !name.contains("upper")
    })?;
    let mut is_in_jaw = Vec::new();
    for (index, joint) in skeleton.joints.iter().enumerate() {
        is_in_jaw.push(
            index == jaw || joint.parent.and_then(|parent| is_in_jaw.get(parent)) == Some(&true),
        );
    }
    let share = |weights: &Weights| {
        let pairs = weights
            .pairs()
            .filter(|(joint, _)| is_in_jaw.get(*joint) == Some(&true));
        pairs.map(|(_, share)| share).sum()
    };
    let shares: Vec<Vec<f32>> = meshes
        .iter()
        .map(|mesh| mesh.weights.iter().map(share).collect())
        .collect();
    shares.iter().flatten().find(|share| **share > 0.0)?;
    Some(MouthBone {
        joint: skeleton.joints[jaw].parent?,
        motion: MouthMotion::Jaw(rest[jaw].translation.into()),
        shares,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::skeleton::{Joint, JointPose};

    /// How far three vertices at z = 1, which the second joint holds half of the last of, move as the mouth opens.
    fn moves(second_joint: &str, shape: &[Vec3]) -> Vec<Vec3> {
        let joint = |name: &str, parent| Joint {
            name: name.into(),
            parent,
            rest: JointPose::of(Affine3A::IDENTITY),
        };
        let skeleton = Skeleton {
            joints: vec![joint("Head", None), joint(second_joint, Some(0))],
            root: Affine3A::IDENTITY,
        };
        let mut meshes = [Mesh {
            weights: vec![
                Weights::only(0),
                Weights::only(0),
                Weights::of([(0, 0.5), (1, 0.5)]).unwrap(),
            ],
            mouth: shape.into(),
            ..Mesh::default()
        }];
        let mut bones = vec![Affine3A::IDENTITY; 2];
        for bone in mouth_bones(&skeleton, &skeleton.at_rest(), &meshes) {
            bone.take_hold(bones.len(), 0, &mut meshes[0]);
            bones.push(bone.motion.at(1.0));
        }
        let moved = |weights: &Weights| weights.blend(&bones).transform_point3(Vec3::Z) - Vec3::Z;
        meshes[0].weights.iter().map(moved).collect()
    }

    #[test]
    fn a_blend_shape_moves_both_lips_and_is_preferred_to_a_jaw() {
        let shape = [0.01, -0.04, -0.02].map(|up| Vec3::new(0.0, up, 0.2 * up));
        let moves = moves("Jaw", &shape);
        assert!(
            moves
                .iter()
                .zip(shape)
                .all(|(seen, wanted)| seen.abs_diff_eq(wanted, 1e-6)),
            "{moves:?}"
        );
    }

    #[test]
    fn a_jaw_drops_what_it_holds_and_no_other_bone_does() {
        let moved = moves("CC_Base_JawRoot", &[]);
        assert!(
            moved[0] == Vec3::ZERO && (-0.16..-0.14).contains(&moved[2].y),
            "{moved:?}"
        );
        assert_eq!(moves("LeftEye", &[]), [Vec3::ZERO; 3]);
    }
}
