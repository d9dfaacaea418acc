//! An entity that should be seen, with the other entities that its appearance depends on, and what its last bake made.

use std::sync::Arc;

use glam::DVec3;
use uuid::Uuid;

use super::{
    appearance::Appearance,
    light::{Layer, LightInput, Lit, ShadingContext},
};
use crate::{
    base::pose::Pose,
    entity::{
        Entity,
        people::{AvatarJoint, NamedJoint},
    },
    model::picture::LivePicture,
};

#[derive(Clone)]
pub struct BakeInput {
    pub input: Arc<RenderInput>,
    pub pose: Pose,
    /// The appearance from the entity's last bake.
    pub appearance: Option<Arc<Appearance>>,
    /// Nothing that the appearance was made from has changed or come since.
    pub is_appearance_current: bool,
    /// The last shading of the entity's solid surfaces and of its others, if that was costly.
    pub lit: [Option<Arc<Lit>>; 2],
}

#[derive(Clone)]
pub struct RenderInput {
    pub entity: Arc<Entity>,
    /// The entity's Material children, lowest priority first.
    pub materials: Vec<Arc<Entity>>,
    /// The compositor moves the entity's joints, if it has no more bones than this. An effect has so many sprites.
    pub max_parts: Option<usize>,
    pub avatar: Option<AvatarInput>,
    /// Entities that the entity's materials name, whether or not they exist.
    pub named: Vec<(Uuid, Option<Arc<Entity>>)>,
    pub face: Face,
}

/// What a Web or Canvas entity shows.
#[derive(Clone, PartialEq)]
pub enum Face {
    /// A card, perhaps with the reason that there is no picture.
    Card(Option<Arc<str>>),
    /// Pictures that the compositor is given later.
    Changing,
    /// One picture, for an export.
    Still(LivePicture),
}

#[derive(Clone)]
pub struct AvatarInput {
    /// Empty if the person has not said what their joints are called.
    pub skeleton: Arc<[NamedJoint]>,
    /// How the person stands while the compositor does not move their joints.
    pub posture: Vec<AvatarJoint>,
}

impl RenderInput {
    pub fn alone(entity: Arc<Entity>) -> Self {
        Self {
            entity,
            materials: Vec::new(),
            max_parts: None,
            avatar: None,
            named: Vec::new(),
            face: Face::Card(None),
        }
    }

    pub fn dependency_ids(&self) -> impl Iterator<Item = Uuid> {
        self.materials
            .iter()
            .map(|material| material.id)
            .chain(self.named.iter().map(|(id, _)| *id))
    }

    /// Nothing if the entity does not exist, or has not been looked for yet.
    pub fn dependency(&self, id: Uuid) -> Option<&Entity> {
        self.named
            .iter()
            .find(|(named, _)| *named == id)?
            .1
            .as_deref()
    }

    /// Whether each of these entities has been looked for.
    pub fn has_all(&self, ids: &[Uuid]) -> bool {
        ids.iter()
            .all(|id| self.named.iter().any(|(named, _)| named == id))
    }
}

impl BakeInput {
    pub fn new(input: RenderInput, pose: Pose) -> Self {
        Self {
            input: Arc::new(input),
            pose,
            appearance: None,
            is_appearance_current: false,
            lit: [None, None],
        }
    }

    /// The entity's last appearance stays on show until the new one is ready.
    pub fn set_input(&mut self, input: RenderInput) {
        self.input = Arc::new(input);
        self.is_appearance_current = false;
    }

    /// Keeps the appearance and the shading from a bake of this entity, for the next one.
    pub fn keep_results(&mut self, baked: Self, has_new_appearance: bool) {
        self.lit = baked.lit;
        if has_new_appearance {
            self.appearance = baked.appearance;
            self.is_appearance_current =
                baked.is_appearance_current && Arc::ptr_eq(&self.input, &baked.input);
        }
    }

    pub fn id(&self) -> Uuid {
        self.input.entity.id
    }

    /// The entity's width over its distance.
    pub fn apparent_size(&self, from: DVec3) -> f32 {
        self.input.entity.dimensions().length()
            / (self.pose.position.distance(from) as f32).max(1.0)
    }

    pub fn context<'a>(
        &'a self,
        light: &'a LightInput,
        layer: Layer,
    ) -> Option<ShadingContext<'a>> {
        ShadingContext::new(
            self.id(),
            self.appearance.as_ref()?,
            self.pose,
            light,
            layer,
        )
    }
}
