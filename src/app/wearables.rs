//! The visitor's avatar entities, which others see them wear: those that scripts make, and the user's own models.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use uuid::Uuid;

use crate::{
    assets::Assets,
    base::{
        clock::{MILLISECOND, Micros},
        preferences::WornModel,
    },
    entity::{Entity, Kind, SELF_ID, Value, feed::DomainCommand, prop},
    world::{World, changes::EntityChange},
};

const SEND_INTERVAL: Micros = 100 * MILLISECOND;
const NO_JOINT: usize = u16::MAX as usize;

/// For each `BodyPart`, its joint in the skeleton that others see.
pub type BodyJoints = [Option<usize>; 4];

#[derive(Default)]
pub struct Wearables {
    /// These are in the world too. The user's own are not, since a hat would be in their eyes.
    scripted: BTreeSet<Uuid>,
    chosen: BTreeMap<Uuid, WornModel>,
    unsent: BTreeSet<Uuid>,
    joints: Option<BodyJoints>,
    next_send: Micros,
}

impl Wearables {
    pub fn add_scripted(&mut self, id: Uuid) {
        self.scripted.insert(id);
        self.unsent.insert(id);
    }

    pub fn choose(&mut self, models: &[WornModel]) {
        let removed = self
            .chosen
            .extract_if(.., |_, model| !models.contains(model));
        self.unsent.extend(removed.map(|(id, _)| id));
        for model in models {
            if !self.chosen.values().any(|chosen| chosen == model) {
                let id = Uuid::new_v4();
                self.chosen.insert(id, model.clone());
                self.unsent.insert(id);
            }
        }
    }

    /// Nothing is sent until there are `joints`.
    pub fn update(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        assets: &Arc<Assets>,
        joints: Option<BodyJoints>,
        now: Micros,
    ) -> Vec<DomainCommand> {
        let changed = changes.iter().map(|(id, _)| id);
        self.unsent
            .extend(changed.filter(|id| self.scripted.contains(id)));
        if std::mem::replace(&mut self.joints, joints) != joints {
            self.unsent
                .extend(self.scripted.iter().chain(self.chosen.keys()));
        }
        let Some(joints) = joints.filter(|_| !self.unsent.is_empty() && now >= self.next_send)
        else {
            return Vec::new();
        };
        self.next_send = now + SEND_INTERVAL;
        let mut commands = Vec::new();
        self.unsent.retain(|id| {
            let entity = match self.chosen.get(id) {
                None => world.get(*id).map(|entity| Entity::clone(entity)),
                Some(worn) => match assets
                    .url(&worn.url)
                    .map_or(Ok(None), |url| assets.model(&url, f32::MAX).finished())
                {
                    Err(_loading) => return true,
                    Ok(model) => model.map(|model| entity_of(*id, worn, [model.min, model.max])),
                },
            };
            if entity.is_none() {
                self.scripted.remove(id);
            }
            commands.push(DomainCommand::Wear(
                *id,
                entity.map(|entity| on_skeleton(entity, joints)),
            ));
            false
        });
        commands
    }
}

/// At its own size, with its origin at the joint.
fn entity_of(id: Uuid, worn: &WornModel, [min, max]: [glam::Vec3; 2]) -> Entity {
    Entity::new(id, Kind::Model).with([
        (prop::MODEL_URL, Value::Text(worn.url.as_str().into())),
        (prop::PARENT_ID, Value::Id(SELF_ID)),
        (prop::PARENT_JOINT_INDEX, Value::Integer(worn.on as u64)),
        (
            prop::POSITION,
            Value::numbers(&min.midpoint(max).to_array()),
        ),
        (prop::DIMENSIONS, Value::numbers(&(max - min).to_array())),
        (prop::COLLISIONLESS, Value::Bool(true)),
        (prop::GRAB_GRABBABLE, Value::Bool(false)),
    ])
}

/// Here the visitor's joints are the body parts. Others need the numbers of the real skeleton.
fn on_skeleton(mut entity: Entity, joints: BodyJoints) -> Entity {
    if entity.parent() == Some(SELF_ID)
        && let Some(joint) = entity.parent_joint().and_then(|part| joints.get(part))
    {
        entity.set(
            prop::PARENT_JOINT_INDEX,
            Value::Integer(joint.unwrap_or(NO_JOINT) as u64),
        );
    }
    entity
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{OfflineAssets, entity, id},
    };

    #[test]
    fn a_scripts_hat_goes_on_the_real_head_joint_moves_to_a_new_avatars_and_comes_off_with_its_entity()
     {
        let assets = OfflineAssets::new();
        let mut world = World::default();
        let mut wearables = Wearables::default();
        let hat = entity(
            5,
            json!({"type": "Box", "parentID": SELF_ID, "parentJointIndex": 1}),
        );
        wearables.add_scripted(id(5));
        let mut now = 0;
        let mut frame = |change: Option<Change>, head: Option<usize>| {
            change.into_iter().for_each(|change| world.apply(change));
            let changes = world.take_changes();
            let joints = head.map(|head| [Some(0), Some(head), None, None]);
            now += SEND_INTERVAL;
            match &wearables.update(&world, &changes, &assets.get(), joints, now)[..] {
                [DomainCommand::Wear(_, worn)] => {
                    Some(worn.as_ref().and_then(Entity::parent_joint))
                }
                _ => None,
            }
        };
        assert_eq!(frame(Some(Change::Add(hat)), None), None);
        assert_eq!(frame(None, Some(40)), Some(Some(40)));
        assert_eq!(frame(None, Some(40)), None);
        assert_eq!(frame(None, Some(7)), Some(Some(7)));
        assert_eq!(frame(Some(Change::Erase(id(5))), Some(7)), Some(None));
        assert_eq!(frame(None, Some(40)), None);
    }
}
