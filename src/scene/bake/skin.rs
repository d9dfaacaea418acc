//! Meshes bound to bones that the compositor moves, and meshes posed once for the file.

use glam::{Affine3A, Mat3A, Vec3};

use super::mouth::MouthMotion;
use crate::{
    model::{
        Mesh,
        skeleton::{Bone, Skeleton, Weights},
    },
    world::joints::rig::Rig,
};

/// What one skin may have in a Stardust compositor.
pub const MAX_BONES: usize = 256;
/// A compositor hides a node that is smaller than this, and leaves it where it was.
const SMALLEST_BONE: f32 = 0.004;

pub struct Skin {
    /// From the model to the entity.
    fit: Affine3A,
    /// What the meshes' weights refer to, each bound to the model.
    pub bones: Vec<Bone>,
    /// For the last of the bones.
    mouth: Vec<MouthMotion>,
}

impl Skin {
    pub fn new(rig: &Rig) -> Self {
        Self {
            fit: rig.fit,
            bones: Vec::new(),
            mouth: Vec::new(),
        }
    }

    /// The uneven part of the fit, which the model's node takes. The whole could be small enough to hide it.
    pub fn scale(&self) -> Vec3 {
        let scale = (self.fit.matrix3 * Vec3::ONE).abs();
        scale / scale.max_element()
    }

    /// What each bone does in the entity's frame, before that is scaled. A compositor's joints cannot shear.
    pub fn bone_placements(
        &self,
        joints: &[Affine3A],
        mouth_opening: f32,
    ) -> impl Iterator<Item = Affine3A> {
        let even_fit = Affine3A::from_scale(self.scale().recip()) * self.fit;
        let unfit = even_fit.inverse();
        let shut = std::iter::repeat_n(Affine3A::IDENTITY, self.bones.len() - self.mouth.len());
        let motions = shut.chain(
            self.mouth
                .iter()
                .map(move |motion| motion.at(mouth_opening)),
        );
        self.bones.iter().zip(motions).map(move |(bone, motion)| {
            let placement = even_fit * joints[bone.joint] * bone.bind * motion * unfit;
            match placement.matrix3.determinant() > SMALLEST_BONE.powi(3) {
                true => placement,
                false => Affine3A {
                    matrix3: Mat3A::IDENTITY * SMALLEST_BONE,
                    ..placement
                },
            }
        })
    }

    /// Gives the bone's number. No mesh may be adopted after this.
    pub fn add_mouth_bone(&mut self, bone: Bone, motion: MouthMotion) -> usize {
        self.bones.push(bone);
        self.mouth.push(motion);
        self.bones.len() - 1
    }

    /// A part's mesh with its weights referring to the skin's own bones, which it adds to.
    pub fn adopt(&mut self, mesh: &Mesh, transform: Affine3A, bones: &[Bone]) -> Mesh {
        let from_model = transform.inverse();
        let mut numbers = vec![None; bones.len()];
        let mut number = |bone: usize| {
            let Bone { joint, bind } = *bones.get(bone)?;
            Some(*numbers[bone].get_or_insert_with(|| {
                let bind = bind * from_model;
                let is_same =
                    |known: &Bone| known.joint == joint && known.bind.abs_diff_eq(bind, 1e-3);
                self.bones
                    .iter()
                    .take(MAX_BONES)
                    .position(is_same)
                    .unwrap_or_else(|| {
                        self.bones.push(Bone { joint, bind });
                        self.bones.len() - 1
                    })
            }))
        };
        let weights = (0..mesh.positions.len()).map(|vertex| {
            let pairs = mesh.weights_of(vertex).pairs();
            Weights::of(pairs.filter_map(|(bone, share)| Some((number(bone)?, share))))
                .unwrap_or(Weights::only(0))
        });
        Mesh {
            weights: weights.collect(),
            ..mesh.clone()
        }
    }
}

/// A part's mesh in the model's frame, as the joints hold it.
pub fn posed(mesh: &Mesh, bones: &[Bone], joints: &[Affine3A]) -> Mesh {
    let bones = Vec::from_iter(bones.iter().map(|bone| joints[bone.joint] * bone.bind));
    let mut posed = Mesh {
        weights: Vec::new(),
        ..mesh.clone()
    };
    for (vertex, (position, normal)) in posed
        .positions
        .iter_mut()
        .zip(&mut posed.normals)
        .enumerate()
    {
        let blend = mesh.weights_of(vertex).blend(&bones);
        *position = Some(blend.transform_point3(*position))
            .filter(|moved| moved.is_finite())
            .unwrap_or_default();
        if let Some(offset) = posed.mouth.get_mut(vertex) {
            *offset = blend.transform_vector3(*offset);
        }
        *normal = blend.transform_vector3(*normal).normalize_or(Vec3::Y);
    }
    if mesh.weights_of(0).blend(&bones).matrix3.determinant() < 0.0 {
        for corners in posed.indices.chunks_exact_mut(3) {
            corners.swap(1, 2);
        }
    }
    posed
}

/// For each joint, itself or the nearest above it among the `most` whose turning moves the skin furthest.
/// The meshes' weights name joints.
pub fn main_joints(
    skeleton: &Skeleton,
    rest: &[Affine3A],
    meshes: &[Mesh],
    most: usize,
) -> impl Iterator<Item = usize> {
    let mut reach = vec![0.0_f32; rest.len()];
    let mut is_used = vec![false; rest.len()];
    for (position, weights) in meshes
        .iter()
        .flat_map(|mesh| mesh.positions.iter().zip(&mesh.weights))
    {
        for (joint, share) in weights.pairs().filter(|(joint, _)| *joint < rest.len()) {
            is_used[joint] = true;
            reach[joint] =
                reach[joint].max(share * position.distance(rest[joint].translation.into()));
        }
    }
    let parent = |joint: usize| {
        skeleton.joints[joint]
            .parent
            .filter(|parent| *parent < joint)
    };
    for (joint, parent) in (0..rest.len())
        .rev()
        .filter_map(|joint| Some((joint, parent(joint)?)))
    {
        if reach[joint] > 0.0 {
            reach[parent] = reach[parent]
                .max(reach[joint] + rest[joint].translation.distance(rest[parent].translation));
        }
    }
    let mut kept = Vec::from_iter((0..rest.len()).filter(|joint| is_used[*joint]));
    kept.sort_by(|a, b| reach[*b].total_cmp(&reach[*a]));
    kept.truncate(most);
    let main_joint = move |joint: usize| {
        let mut lineage = std::iter::successors(Some(joint), |joint| parent(*joint));
        lineage
            .find(|joint| kept.contains(joint))
            .or(kept.first().copied())
            .unwrap_or(joint)
    };
    (0..rest.len()).map(main_joint)
}
