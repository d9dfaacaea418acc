//! An FBX file's nodes as joints, its skins and its animation.

use anyhow::Result;
use glam::{Affine3A, Quat};
use ufbx::{Node, Scene};

use super::{affine, vector};
use crate::{
    assets::formats::check_clip_size,
    model::skeleton::{Bone, Clip, Joint, JointPose, Skeleton, Weights, plain_name},
};

pub struct FbxJoints<'a> {
    nodes: Vec<&'a Node>,
    /// The joint's number, by the node's.
    numbers: Vec<Option<usize>>,
}

fn pose(transform: &ufbx::Transform) -> JointPose {
    let ufbx::Quat { x, y, z, w } = transform.rotation;
    let rotation = Quat::from_array([x, y, z, w].map(|number| number as f32));
    JointPose::new(
        vector(&transform.scale),
        rotation,
        vector(&transform.translation),
    )
}

impl<'a> FbxJoints<'a> {
    /// Overte numbers them depth first, last child first.
    pub fn of(scene: &'a Scene) -> Self {
        let mut joints = Self {
            nodes: Vec::new(),
            numbers: vec![None; scene.nodes.len()],
        };
        let mut unvisited: Vec<&Node> = (&scene.root_node.children).into_iter().collect();
        while let Some(node) = unvisited.pop() {
            joints.numbers[node.element.typed_id as usize] = Some(joints.nodes.len());
            joints.nodes.push(node);
            unvisited.extend(&node.children);
        }
        joints
    }

    fn number(&self, node: &Node) -> Option<usize> {
        self.numbers[node.element.typed_id as usize]
    }

    pub fn skeleton(&self, root: Affine3A) -> Skeleton {
        let joint = |node: &&Node| Joint {
            name: name(node),
            parent: node.parent.as_ref().and_then(|parent| self.number(parent)),
            rest: pose(&node.local_transform),
        };
        Skeleton {
            joints: self.nodes.iter().map(joint).collect(),
            root,
        }
    }

    /// The joints that are only the nodes of meshes.
    pub fn of_meshes(&self) -> Vec<usize> {
        let is_mesh =
            |joint: &usize| self.nodes[*joint].mesh.is_some() && self.nodes[*joint].bone.is_none();
        (0..self.nodes.len()).filter(is_mesh).collect()
    }

    /// The mesh's own node, then one for each cluster of its skin.
    pub fn bones(&self, mesh: &ufbx::Mesh, node: &Node) -> Vec<Bone> {
        let Some(joint) = self.number(node) else {
            return Vec::new();
        };
        let own = Bone {
            joint,
            bind: affine(&node.geometry_to_node),
        };
        let clusters = mesh
            .skin_deformers
            .first()
            .into_iter()
            .flat_map(|skin| skin.clusters.iter());
        let bone = |cluster: &ufbx::SkinCluster| {
            let joint = self.number(cluster.bone_node.as_ref()?)?;
            Some(Bone {
                joint,
                bind: affine(&cluster.geometry_to_bone),
            })
        };
        [own]
            .into_iter()
            .chain(clusters.map(|cluster| bone(cluster).unwrap_or(own)))
            .collect()
    }

    /// The curve with the most keys gives the frames.
    pub fn clip(&self, scene: &Scene) -> Result<Clip> {
        let curves = scene.anim_curves.iter().map(|curve| &*curve.keyframes);
        let keys = curves.max_by_key(|keys| keys.len()).unwrap_or_default();
        check_clip_size(keys.len(), self.nodes.len())?;
        let track = |node: &&Node| {
            let poses = keys
                .iter()
                .map(|key| pose(&node.evaluate_transform(&scene.anim, key.time)));
            (name(node), poses.collect())
        };
        Ok(Clip {
            tracks: self.nodes.iter().map(track).collect(),
        })
    }
}

/// Overte drops a namespace, as in `mixamorig:Hips`.
fn name(node: &Node) -> String {
    plain_name(&node.element.name).into()
}

/// By the file's number for a position. Empty if the mesh has no skin.
pub fn weights(mesh: &ufbx::Mesh, points: usize) -> Vec<Option<Weights>> {
    let Some(skin) = mesh.skin_deformers.first() else {
        return Vec::new();
    };
    let mut pairs = vec![smallvec::SmallVec::<[(usize, f32); 4]>::new(); points];
    for (index, cluster) in skin.clusters.iter().enumerate() {
        for (point, weight) in cluster.vertices.iter().zip(cluster.weights.iter()) {
            if let Some(held) = pairs.get_mut(*point as usize) {
                held.push((index + 1, *weight as f32));
            }
        }
    }
    let strongest = |mut pairs: smallvec::SmallVec<[(usize, f32); 4]>| {
        pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
        Weights::of(pairs)
    };
    pairs.into_iter().map(strongest).collect()
}
