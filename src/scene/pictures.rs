//! Pictures for Web and Canvas entities. An entity that has one has a node of its own, whose texture is swapped.

use uuid::Uuid;

use super::{
    Scene,
    bake::{
        appearance::Appearance,
        finish::Finish,
        input::{BakeInput, Face, RenderInput},
    },
};
use crate::{entity::Aspects, model::picture::LivePicture};

impl Scene {
    /// Gives a Web or Canvas entity its next picture, or its card again. A picture that comes before the last has
    /// been sent replaces it. Each entity with a picture takes a node outside the budget, so they must be few.
    pub fn show_picture(&mut self, id: Uuid, picture: Option<LivePicture>) {
        if self.placer.instances_mut().faces.set_picture(id, picture) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
    }

    /// Says on a Web entity's card, and in `skipped`, why it has no picture.
    pub fn explain_card(&mut self, id: Uuid, reason: Option<&str>) {
        if self.placer.instances_mut().faces.set_reason(id, reason) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
    }

    /// For an export, which must hold the picture itself.
    pub(super) fn with_still_picture(&self, mut member: BakeInput) -> BakeInput {
        let faces = &self.placer.instances().faces;
        if let Some(picture) = faces.picture(&member.input.entity) {
            let input = RenderInput {
                face: Face::Still(picture.clone()),
                ..RenderInput::clone(&member.input)
            };
            let (detail, finish) = (Default::default(), Finish::default());
            member.appearance =
                Some(Appearance::of(&input, None, &self.assets, 0.0, detail, finish).into());
        }
        member
    }
}
