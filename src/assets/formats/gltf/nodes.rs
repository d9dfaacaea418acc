//! The node tree of a glTF file, at rest.

use anyhow::{Result, ensure};
use glam::{Affine3A, Mat4, Quat, Vec3, Vec4};
use serde_json::Value;

use super::{accessor::Accessor, document::Document};
use crate::{
    assets::formats::json::Lenient,
    model::skeleton::{Bone, Joint, JointPose, Skeleton},
};

const MOST_SWEEPS: usize = 512;

pub struct Nodes {
    /// Parents come before their children.
    pub order: Vec<usize>,
    pub to_model: Vec<Affine3A>,
    /// Each node's place in `order`.
    pub joint_of: Vec<usize>,
    parents: Vec<Option<usize>>,
}

impl Nodes {
    pub fn arrange(nodes: &[Value]) -> Result<Self> {
        let mut parents = vec![None; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for child in node["children"].items().iter().filter_map(Value::whole) {
                if let Some(parent) = parents.get_mut(child) {
                    *parent = Some(index);
                }
            }
        }
        // Each sweep swaps to the front the nodes whose parent is placed. Other orders would be
        // as valid, but this one gives parts the numbers that they have in Overte.
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        let mut to_model: Vec<Option<Affine3A>> = vec![None; nodes.len()];
        let mut placed = 0;
        let mut sweeps = 0;
        while placed < nodes.len() {
            let start = placed;
            for place in start..nodes.len() {
                let index = order[place];
                if let Some(above) =
                    parents[index].map_or(Some(Affine3A::IDENTITY), |parent| to_model[parent])
                {
                    to_model[index] = Some(above * local_transform(&nodes[index]));
                    order.swap(placed, place);
                    placed += 1;
                }
            }
            sweeps += 1;
            ensure!(placed > start, "its nodes are each other's parents");
            ensure!(
                sweeps <= MOST_SWEEPS,
                "its nodes nest more than {MOST_SWEEPS} deep"
            );
        }
        let mut joint_of = vec![0; nodes.len()];
        for (joint, node) in order.iter().enumerate() {
            joint_of[*node] = joint;
        }
        Ok(Self {
            joint_of,
            parents,
            order,
            to_model: to_model.into_iter().flatten().collect(),
        })
    }

    pub fn skeleton(&self, nodes: &[Value]) -> Skeleton {
        let joint = |index: &usize| Joint {
            name: nodes[*index]["name"].as_str().unwrap_or_default().into(),
            parent: self.parents[*index].map(|parent| self.joint_of[parent]),
            rest: JointPose::of(local_transform(&nodes[*index])),
        };
        Skeleton {
            joints: self.order.iter().map(joint).collect(),
            root: Affine3A::IDENTITY,
        }
    }

    pub fn rigid_bone(&self, node: usize) -> Bone {
        Bone {
            joint: self.joint_of[node],
            bind: Affine3A::IDENTITY,
        }
    }

    /// For a mesh that `joints` has put in its rest pose.
    pub fn bones(&self, skin: &Value) -> Vec<Bone> {
        let bone = |node: &Value| {
            let node = node.whole()?;
            Some(Bone {
                joint: *self.joint_of.get(node)?,
                bind: self.to_model[node].inverse(),
            })
        };
        skin["joints"].items().iter().map_while(bone).collect()
    }

    /// What each joint of a skin does to a vertex. `None` if the skin is absent or broken.
    pub fn joints(&self, document: &Document, skin: &Value) -> Option<Vec<Mat4>> {
        let skin = document.json["skins"].at(skin);
        let inverses = skin
            .get("inverseBindMatrices")
            .map(|index| Accessor::open(document, index));
        let inverses = inverses.transpose().ok()?;
        let joint = |(number, node): (usize, &Value)| {
            let inverse = match &inverses {
                Some(inverses) => Mat4::from_cols_array(&inverses.numbers(number, [0.0; 16])?),
                None => Mat4::IDENTITY,
            };
            Some(*self.to_model.get(node.whole()?)? * inverse)
        };
        skin["joints"]
            .as_array()
            .filter(|joints| !joints.is_empty())?
            .iter()
            .enumerate()
            .map(joint)
            .collect()
    }
}

fn local_transform(node: &Value) -> Affine3A {
    if let Some(matrix) = node["matrix"].numbers() {
        return Affine3A::from_mat4(Mat4::from_cols_array(&matrix));
    }
    let rotation = node["rotation"]
        .numbers()
        .and_then(|numbers| Vec4::from_array(numbers).try_normalize());
    Affine3A::from_scale_rotation_translation(
        node["scale"].numbers().map_or(Vec3::ONE, Vec3::from_array),
        rotation.map_or(Quat::IDENTITY, Quat::from_vec4),
        node["translation"]
            .numbers()
            .map_or(Vec3::ZERO, Vec3::from_array),
    )
}
