//! Avatars: a model at its own size with its hips at the origin, or else a simple figure.

use std::{
    f32::consts::PI,
    sync::{Arc, LazyLock},
};

use glam::{Affine3A, Vec2, Vec3, vec3};

use super::{
    AppearanceBuilder,
    model::{PlacedMesh, still_mesh},
};
use crate::{
    entity::prop,
    model::{
        Material, Mesh, Model, Part,
        blend_shape::morphed,
        figure,
        geometry::add_sheet,
        skeleton::{Bone, Weights},
    },
    scene::bake::{
        input::AvatarInput,
        mouth::mouth_bones,
        skin::{Skin, main_joints, posed},
    },
    world::joints::rig::Rig,
};

const BODY: Vec3 = vec3(0.35, 0.5, 0.75);
const VISOR: Vec3 = vec3(0.02, 0.03, 0.05);
/// Each egg's joint, centre, radii and colour, along the model's axes. Those of limbs are the left ones.
const EGGS: [(&str, Vec3, Vec3, Vec3); 10] = [
    ("Hips", Vec3::ZERO, vec3(0.17, 0.13, 0.11), BODY),
    ("Spine", vec3(0.0, 0.1, 0.0), vec3(0.17, 0.25, 0.12), BODY),
    ("Head", vec3(0.0, 0.11, 0.0), vec3(0.1, 0.13, 0.11), BODY),
    (
        "Head",
        vec3(0.0, 0.13, 0.07),
        vec3(0.08, 0.035, 0.055),
        VISOR,
    ),
    ("Arm", vec3(0.13, 0.0, 0.0), vec3(0.17, 0.05, 0.05), BODY),
    (
        "ForeArm",
        vec3(0.13, 0.0, 0.0),
        vec3(0.15, 0.04, 0.04),
        BODY,
    ),
    ("Hand", vec3(0.07, 0.0, 0.0), vec3(0.08, 0.025, 0.05), BODY),
    (
        "UpLeg",
        vec3(0.0, -0.2, 0.0),
        vec3(0.075, 0.25, 0.075),
        BODY,
    ),
    ("Leg", vec3(0.0, -0.23, 0.0), vec3(0.055, 0.27, 0.055), BODY),
    ("Foot", vec3(0.0, -0.07, 0.06), vec3(0.05, 0.04, 0.12), BODY),
];

static FIGURE: LazyLock<Arc<Model>> = LazyLock::new(|| {
    let skeleton = figure::SKELETON.clone();
    let mut ball = Mesh::default();
    add_sheet(&mut ball, [10, 6], |uv| {
        let round = Vec2::from_angle(2.0 * PI * uv.x);
        let down = Vec2::from_angle(PI * uv.y);
        let point = vec3(round.y * down.y, down.x, round.x * down.y);
        (point, point)
    });
    let rest = skeleton.at_rest();
    let ball = Arc::new(ball);
    let eggs = [("", 1.0), ("Left", 1.0), ("Right", -1.0)]
        .into_iter()
        .flat_map(|side| EGGS.map(|egg| (side, egg)));
    let parts = eggs.filter_map(|((side, mirror), (name, centre, radii, albedo))| {
        let joint = skeleton.find(&format!("{side}{name}"))?;
        let centre = centre.with_x(centre.x * mirror) + Vec3::from(rest[joint].translation);
        let transform = Affine3A::from_translation(centre) * Affine3A::from_scale(radii);
        let bind = rest[joint].inverse() * transform;
        Some(Part {
            mesh: ball.clone(),
            transform,
            bones: vec![Bone { joint, bind }],
            material: Material {
                albedo,
                ..Material::default()
            },
            layers: Vec::new(),
        })
    });
    Arc::new(Model {
        parts: parts.collect(),
        skeleton,
        ..Model::default()
    })
});

impl AppearanceBuilder<'_> {
    pub(super) fn person(&mut self, avatar: &AvatarInput) {
        let url = Some(self.entity.text(prop::MODEL_URL)).filter(|url| !url.is_empty());
        let url = url.and_then(|url| self.assets.url(url).ok());
        let own = url.and_then(|url| self.take(self.assets.model(&url, self.priority)).ok());
        let own = own.map(|model| morphed(model, &Default::default()));
        let model = own.as_ref().unwrap_or(&FIGURE);
        let rig = Rig::of_avatar(self.entity, own.as_deref(), &avatar.skeleton);
        let meshes = match self.input.max_parts {
            Some(max_bones) if model.parts.iter().all(|part| !part.bones.is_empty()) => {
                let mut skin = Skin::new(&rig);
                let meshes = skinned(model, &mut skin, max_bones);
                if !skin.bones.is_empty() {
                    self.appearance.skin = Some(Arc::new(skin));
                }
                meshes
            }
            _ => {
                let joints = rig.joints(self.entity, 0.0, &avatar.posture);
                model
                    .parts
                    .iter()
                    .map(|part| still_mesh(part, Some(&joints)))
                    .collect()
            }
        };
        self.add_parts(model, meshes, rig.fit, &[]);
        self.appearance.rig = Some(Arc::new(rig));
    }
}

/// The meshes at rest, with the joints that matter least giving their vertices to those above them.
fn skinned(model: &Model, skin: &mut Skin, max_bones: usize) -> Vec<PlacedMesh> {
    let rest = &model.skeleton.at_rest();
    let meshes = Vec::from_iter(model.parts.iter().map(|part| Mesh {
        weights: Vec::from_iter((0..part.mesh.positions.len()).map(|vertex| {
            let pairs = part.mesh.weights_of(vertex).pairs();
            Weights::of(
                pairs.filter_map(|(bone, share)| Some((part.bones.get(bone)?.joint, share))),
            )
            .unwrap_or(Weights::only(0))
        })),
        ..posed(&part.mesh, &part.bones, rest)
    }));
    let mouth = mouth_bones(&model.skeleton, rest, &meshes);
    let bone = |joint: usize| Bone {
        joint,
        bind: rest[joint].inverse(),
    };
    let most = max_bones.saturating_sub(mouth.len()).max(1);
    let bones = main_joints(&model.skeleton, rest, &meshes, most).map(bone);
    let bones = Vec::from_iter(bones);
    let mut meshes = Vec::from_iter(
        meshes
            .iter()
            .map(|mesh| skin.adopt(mesh, Affine3A::IDENTITY, &bones)),
    );
    for moving in mouth {
        let number = skin.add_mouth_bone(bone(moving.joint), moving.motion);
        for (index, mesh) in meshes.iter_mut().enumerate() {
            moving.take_hold(number, index, mesh);
        }
    }
    Vec::from_iter(
        meshes
            .into_iter()
            .map(|mesh| (Arc::new(mesh), Affine3A::IDENTITY)),
    )
}
