//! What is to be drawn, in which node, and which other entities each appearance depends on.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use uuid::Uuid;

use super::{faces::Faces, turns::RESHADE_ANGLE};
use crate::{
    assets::SharedAsset,
    base::pose::Pose,
    entity::{Aspects, Entity, Kind, prop},
    model::update::NodeKey,
    scene::{
        animation::particles::sprite_count,
        bake::{
            appearance::Appearance,
            input::{AvatarInput, BakeInput, Face, RenderInput},
        },
    },
    world::{World, billboard, joints::rig},
};

#[derive(Default)]
pub struct Instances {
    instances: HashMap<Uuid, Instance>,
    /// (dependency, dependent): the dependent's appearance uses the dependency's material or picture.
    dependencies: BTreeSet<(Uuid, Uuid)>,
    /// While the world is a miniature: the largest entity that is shown, in metres.
    size_limit: Option<f32>,
    pub faces: Faces,
}

pub struct Instance {
    bake: BakeInput,
    node: NodeKey,
    /// The entity's pose when it last asked for a bake.
    shaded_at: Pose,
    /// How many bones the entity's skin has, once a bake has tried to make one.
    bones: Option<usize>,
    /// The entity's joints have been edited since it loaded. Joints that were set only once are posed in the file.
    is_posed_live: bool,
}

/// How an entity is to be drawn from now on.
pub struct Placement {
    pub pose: Pose,
    pub node: NodeKey,
    pub max_parts: Option<usize>,
}

/// What it takes to show a new placement.
#[derive(Debug, Default, PartialEq)]
pub struct InstanceChange {
    /// The entity's own node is to be moved.
    pub moves_node: bool,
    /// The entity is to be baked again, and has been in this node.
    pub rebake_from: Option<NodeKey>,
}

impl Instance {
    pub fn node(&self) -> NodeKey {
        self.node
    }

    pub fn pose(&self) -> Pose {
        self.bake.pose
    }

    pub fn appearance(&self) -> Option<&Arc<Appearance>> {
        self.bake.appearance.as_ref()
    }

    /// A bake that is under way may have any of them.
    pub fn may_use(&self, outdated: &[SharedAsset]) -> bool {
        !outdated.is_empty() && !self.bake.is_appearance_current
            || self
                .appearance()
                .is_some_and(|appearance| appearance.is_outdated(outdated))
    }

    /// Whether a change with these aspects needs a new appearance. The joints of a skin move without one.
    pub fn is_restyled_by(&self, aspects: Aspects) -> bool {
        let is_skinned = self
            .appearance()
            .is_some_and(|appearance| appearance.skin.is_some());
        aspects.intersects(Aspects::APPEARANCE) || aspects.contains(Aspects::JOINTS) && !is_skinned
    }

    /// How many bones the compositor would have to move, if its joints move. Known only once it has loaded.
    pub fn moving_bones(&self, entity: &Entity, max_bones: usize) -> Option<usize> {
        let rig = self.appearance()?.rig.as_ref()?;
        let is_played = self.is_posed_live || self.bake.input.max_parts.is_some();
        let moves =
            rig.has_clip() && rig::is_running(entity) || rig::is_overridden(entity) && is_played;
        moves.then(|| self.bones.unwrap_or(rig.joint_count().min(max_bones)))
    }

    /// How many an effect has.
    pub fn sprites(&self) -> usize {
        self.bake.input.max_parts.unwrap_or_default()
    }

    /// The entity as a bake is to get it.
    pub fn bake_input(&self) -> BakeInput {
        self.bake.clone()
    }
}

fn has_body(entity: &Entity) -> bool {
    match entity.kind {
        Kind::ParticleEffect => sprite_count(entity) > 0,
        Kind::Zone | Kind::Light | Kind::Sound | Kind::Empty | Kind::Script => false,
        Kind::Material => entity.parent().is_none(),
        _ => true,
    }
}

fn render_input(
    world: &World,
    entity: &Arc<Entity>,
    named: &[Uuid],
    max_parts: Option<usize>,
    face: Face,
) -> RenderInput {
    let children = world
        .children(entity.id)
        .filter_map(|child| world.get(child));
    let mut materials = Vec::from_iter(
        children
            .filter(|child| child.kind == Kind::Material)
            .cloned(),
    );
    materials.sort_by_key(|material| {
        (
            material.integer(prop::PRIORITY),
            material.integer(prop::CREATED),
        )
    });
    RenderInput {
        entity: entity.clone(),
        materials,
        max_parts,
        face,
        avatar: world.person(entity.id).map(|person| AvatarInput {
            skeleton: person.skeleton.clone(),
            posture: world.posture(entity.id),
        }),
        named: named
            .iter()
            .map(|id| (*id, world.get(*id).cloned()))
            .collect(),
    }
}

impl Instances {
    pub fn get(&self, id: Uuid) -> Option<&Instance> {
        self.instances.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Uuid, &Instance)> {
        self.instances.iter().map(|(id, instance)| (*id, instance))
    }

    /// Whether an entity is meant to be seen from where the visitor is.
    pub fn is_wanted(&self, world: &World, entity: &Entity) -> bool {
        entity.flag(prop::VISIBLE)
            && has_body(entity)
            && world.is_shown_here(entity)
            && self
                .size_limit
                .is_none_or(|limit| entity.dimensions().max_element() <= limit)
    }

    pub fn size_limit(&self) -> Option<f32> {
        self.size_limit
    }

    /// Gives the entities that this may show or hide.
    pub fn limit_size(&mut self, world: &World, limit: Option<f32>) -> Vec<Uuid> {
        let before = std::mem::replace(&mut self.size_limit, limit);

        let least = before.into_iter().chain(limit).fold(f32::MAX, f32::min);
        let large = world
            .iter()
            .filter(|entity| entity.dimensions().max_element() > least);
        large.map(|entity| entity.id).collect()
    }

    /// The entities whose appearance uses this one, or should from now on.
    pub fn dependents(&self, world: &World, id: Uuid) -> BTreeSet<Uuid> {
        let material = world.get(id).filter(|entity| entity.kind == Kind::Material);
        let known = self
            .dependencies
            .range((id, Uuid::nil())..=(id, Uuid::max()));
        known
            .map(|(_, dependent)| *dependent)
            .chain(material.and_then(|material| material.parent()))
            .collect()
    }

    pub fn insert(
        &mut self,
        world: &World,
        entity: &Arc<Entity>,
        Placement {
            pose,
            node,
            max_parts,
        }: Placement,
    ) {
        let input = render_input(world, entity, &[], max_parts, self.faces.of(entity));
        self.dependencies.extend(
            input
                .dependency_ids()
                .map(|dependency| (dependency, entity.id)),
        );
        self.instances.insert(
            entity.id,
            Instance {
                bake: BakeInput::new(input, pose),
                node,
                shaded_at: pose,
                bones: None,
                is_posed_live: false,
            },
        );
    }

    /// Gives the node that the entity was in.
    pub fn remove(&mut self, id: Uuid) -> Option<NodeKey> {
        let instance = self.instances.remove(&id)?;
        for dependency in instance.bake.input.dependency_ids() {
            self.dependencies.remove(&(dependency, id));
        }
        Some(instance.node)
    }

    pub fn note_posed_live(&mut self, id: Uuid) {
        if let Some(instance) = self.instances.get_mut(&id) {
            instance.is_posed_live = true;
        }
    }

    pub fn update(
        &mut self,
        world: &World,
        entity: &Arc<Entity>,
        aspects: Aspects,
        Placement {
            pose,
            node,
            max_parts,
        }: Placement,
    ) -> InstanceChange {
        let Some(instance) = self.instances.get_mut(&entity.id) else {
            return InstanceChange::default();
        };
        if aspects.contains(Aspects::GEOMETRY) {
            instance.bones = None;
        }
        let face = self.faces.of(entity);
        let is_restyled = instance.is_restyled_by(aspects)
            || face != instance.bake.input.face
            || max_parts != instance.bake.input.max_parts;
        if is_restyled {
            let named = instance
                .appearance()
                .map_or(&[][..], |appearance| &appearance.dependencies);
            let input = render_input(world, entity, named, max_parts, face);
            for dependency in instance.bake.input.dependency_ids() {
                self.dependencies.remove(&(dependency, entity.id));
            }
            self.dependencies.extend(
                input
                    .dependency_ids()
                    .map(|dependency| (dependency, entity.id)),
            );
            instance.bake.set_input(input);
        }
        let has_moved = std::mem::replace(&mut instance.bake.pose, pose) != pose;
        let from = std::mem::replace(&mut instance.node, node);
        let keeps_own_node = from == node && node == NodeKey::Entity(entity.id);
        let has_turned = || {
            billboard::follows_visitor(entity)
                && pose.rotation.angle_between(instance.shaded_at.rotation) > RESHADE_ANGLE
        };
        let needs_bake =
            is_restyled || from != node || has_moved && (!keeps_own_node || has_turned());
        if needs_bake {
            instance.shaded_at = pose;
        }
        InstanceChange {
            moves_node: keeps_own_node && has_moved,
            rebake_from: needs_bake.then_some(from),
        }
    }

    /// Moves an entity that has a node of its own.
    pub fn move_node(&mut self, id: Uuid, pose: Pose) {
        if let Some(instance) = self.instances.get_mut(&id) {
            instance.bake.pose = pose;
        }
    }

    pub fn set_node(&mut self, id: Uuid, node: NodeKey) {
        if let Some(instance) = self.instances.get_mut(&id) {
            instance.node = node;
        }
    }

    /// Keeps what a bake made of one entity. If a new appearance calls for more, gives the aspects to refresh it with.
    pub fn keep_results(&mut self, baked: BakeInput, has_new_appearance: bool) -> Option<Aspects> {
        let instance = self.instances.get_mut(&baked.id())?;
        let input = baked.input.clone();
        instance.bake.keep_results(baked, has_new_appearance);
        if !has_new_appearance {
            return None;
        }
        let appearance = instance.bake.appearance.as_ref()?;
        if input.max_parts.is_some() && instance.bake.is_appearance_current {
            instance.bones = Some(appearance.skin.as_ref().map_or(0, |skin| skin.bones.len()));
        }
        if !input.has_all(&appearance.dependencies) {
            return Some(Aspects::MATERIAL);
        }
        let may_move =
            appearance.rig.as_ref().is_some_and(|rig| rig.has_clip()) || instance.is_posed_live;
        may_move.then_some(Aspects::empty())
    }
}

#[cfg(test)]
mod tests {
    use glam::DVec3;
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{entity, id},
    };

    fn at(x: f64, node: NodeKey) -> Placement {
        Placement {
            pose: Pose::at(DVec3::X * x),
            node,
            max_parts: None,
        }
    }

    #[test]
    fn a_change_costs_nothing_a_move_or_a_bake_as_it_must() {
        let mut world = World::default();
        let mut instances = Instances::default();
        world.apply(Change::Add(entity(1, json!({"type": "Box"}))));
        let cube = world.get(id(1)).unwrap();
        let region = NodeKey::Region(0);
        let own = NodeKey::Entity(id(1));
        instances.insert(&world, cube, at(0.0, region));
        for (aspects, placement, moves_node, rebake_from) in [
            (Aspects::DATA, at(0.0, region), false, None),
            (Aspects::MATERIAL, at(0.0, region), false, Some(region)),
            (Aspects::POSE, at(0.1, region), false, Some(region)),
            (Aspects::POSE, at(0.2, own), false, Some(region)),
            (Aspects::POSE, at(0.9, own), true, None),
            (Aspects::MATERIAL, at(1.5, own), true, Some(own)),
        ] {
            assert_eq!(
                instances.update(&world, cube, aspects, placement),
                InstanceChange {
                    moves_node,
                    rebake_from
                }
            );
        }
    }

    #[test]
    fn a_material_that_changes_its_parent_restyles_both() {
        let mut world = World::default();
        let mut instances = Instances::default();
        let material = |parent| {
            Change::Add(entity(
                3,
                json!({"type": "Material", "parentID": id(parent)}),
            ))
        };
        world.apply(Change::Add(entity(1, json!({"type": "Box"}))));
        world.apply(material(1));
        instances.insert(
            &world,
            world.get(id(1)).unwrap(),
            at(0.0, NodeKey::Region(0)),
        );
        world.apply(material(2));
        assert_eq!(instances.dependents(&world, id(3)), [id(1), id(2)].into());
    }
}
