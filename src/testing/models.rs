//! Models that need no file.

use std::sync::Arc;

use glam::{Affine3A, Quat, Vec3};

use crate::{
    base::load::{LoadHandle, Lookup},
    model::{
        Material, Mesh, Model, ModelSource, Part,
        skeleton::{Clip, Joint, JointPose, Skeleton},
    },
};

/// Every model fills the unit box, and has a second joint 0.8 m along X. Its one part is the half
/// space below y = 0. Every clip lifts that joint by a metre a frame.
#[derive(Default)]
pub struct FakeModels {
    pub load: LoadHandle,
}

impl FakeModels {
    pub fn loaded() -> Self {
        let models = Self::default();
        models.load.finish();
        models
    }

    fn when_loaded<T>(&self, asset: T) -> Lookup<T> {
        match self.load.is_done() {
            true => Lookup::Ready(Arc::new(asset)),
            false => Lookup::Pending(self.load.clone()),
        }
    }
}

fn at(translation: Vec3) -> JointPose {
    JointPose::new(Vec3::ONE, Quat::IDENTITY, translation)
}

impl ModelSource for FakeModels {
    fn model_at(&self, _: &str) -> Lookup<Model> {
        let joint = |name: &str, parent, x| Joint {
            name: name.into(),
            parent,
            rest: at(Vec3::X * x),
        };
        let floor = Mesh {
            positions: vec![Vec3::ZERO, Vec3::Z, Vec3::X],
            normals: vec![Vec3::Y; 3],
            indices: vec![0, 1, 2],
            ..Mesh::default()
        };
        self.when_loaded(Model {
            omissions: Vec::new(),
            parts: vec![Part {
                mesh: floor.into(),
                transform: Affine3A::IDENTITY,
                bones: Vec::new(),
                material: Material::default(),
                layers: Vec::new(),
            }],
            skeleton: Arc::new(Skeleton {
                joints: vec![joint("body", None, 0.0), joint("hand", Some(0), 0.8)],
                root: Affine3A::IDENTITY,
            }),
            min: Vec3::splat(-0.5),
            max: Vec3::splat(0.5),
        })
    }

    fn clip_at(&self, _: &str) -> Lookup<Clip> {
        let frames = (0..10).map(|frame| at(Vec3::Y * frame as f32)).collect();
        self.when_loaded(Clip {
            tracks: vec![("hand".into(), frames)],
        })
    }
}
