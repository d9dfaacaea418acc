//! The sky: a dome round the arrival point, which turns with the zone that gives it.

use glam::DVec3;
use uuid::Uuid;

use super::lighting::Choice;
use crate::{
    assets::SharedAsset,
    base::pose::Pose,
    entity::{Entity, Kind, Prop, prop},
    model::update::{NodeKey, Update},
    scene::bake::input::{BakeInput, RenderInput},
    world::World,
};

const SKY_PROPERTIES: [Prop; 3] = [prop::SKYBOX_MODE, prop::SKYBOX_COLOR, prop::SKYBOX_URL];

pub struct Sky {
    /// The dome. Its entity is a zone that holds only the sky's properties. Its pose is the one that it is shaded for.
    bake: Option<BakeInput>,
    zone: Option<Uuid>,
    pose: Pose,
}

impl Sky {
    pub fn new(centre: DVec3) -> Self {
        Self {
            bake: None,
            zone: None,
            pose: Pose::at(centre),
        }
    }

    /// True if the sky is to be baked again.
    pub fn choose(&mut self, world: &World, choice: Choice<'_>) -> bool {
        let mut sky = Entity::new(Uuid::nil(), Kind::Zone);
        self.zone = None;
        match choice {
            Choice::Disabled => return self.bake.take().is_some(),
            Choice::Default => {}
            Choice::Zone(zone, _) => {
                self.zone = Some(zone.id);
                sky = sky.with(
                    zone.values()
                        .iter()
                        .filter(|(prop, _)| SKY_PROPERTIES.contains(prop))
                        .cloned(),
                );
            }
        }
        let pose = self.pose_in(world);
        match &mut self.bake {
            Some(bake) if *bake.input.entity == sky => return false,
            Some(bake) => {
                bake.set_input(RenderInput::alone(sky.into()));
                bake.pose = pose;
            }
            None => self.bake = Some(BakeInput::new(RenderInput::alone(sky.into()), pose)),
        }
        true
    }

    fn pose_in(&self, world: &World) -> Pose {
        let zone = self.zone.and_then(|zone| world.pose(zone).ok());
        Pose {
            rotation: zone.unwrap_or_default().rotation,
            ..self.pose
        }
    }

    /// The move of the sky's node, if its zone has turned.
    pub fn turn(&mut self, world: &World) -> Option<Update> {
        let pose = self.pose_in(world);
        (std::mem::replace(&mut self.pose, pose) != pose)
            .then_some(Update::Move(NodeKey::Sky, pose))
    }

    pub fn pose(&self) -> Pose {
        self.pose
    }

    pub fn bake_input(&self) -> Option<BakeInput> {
        self.bake.clone()
    }

    pub fn keep_results(&mut self, baked: BakeInput, has_new_appearance: bool) {
        if let Some(bake) = &mut self.bake {
            bake.keep_results(baked, has_new_appearance);
        }
    }

    /// True if the sky lacked its image, and is to be baked again in case that has loaded.
    pub fn retry_image(&mut self, outdated: &[SharedAsset]) -> bool {
        match &mut self.bake {
            Some(bake)
                if bake
                    .appearance
                    .as_ref()
                    .is_some_and(|appearance| appearance.is_outdated(outdated)) =>
            {
                bake.set_input(RenderInput::alone(bake.input.entity.clone()));
                true
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::{entity::Change, testing::entity};

    #[test]
    fn it_turns_with_its_zone_and_is_baked_again_only_for_its_own_properties() {
        let mut world = World::default();
        let mut sky = Sky::new(DVec3::X);
        let mut show = |mut zone: Json| {
            zone["type"] = json!("Zone");
            let zone = entity(1, zone);
            world.apply(Change::Add(zone.clone()));
            (
                sky.choose(&world, Choice::Zone(&zone, Pose::default())),
                sky.turn(&world).is_some(),
            )
        };
        assert_eq!(show(json!({})), (true, false));
        assert_eq!(
            show(json!({"keyLight": {"intensity": 3}, "rotation": [0, 1, 0, 0]})),
            (false, true)
        );
        assert_eq!(
            show(json!({"skybox": {"color": [1, 2, 3]}, "rotation": [0, 1, 0, 0]})),
            (true, false)
        );
    }
}
