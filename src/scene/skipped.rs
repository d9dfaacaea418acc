//! The entities that should be visible and are not drawn as their builders meant, each with the reason.

use super::{
    animation,
    track::{
        budget::{Grant, NodeBudget},
        instances::Instances,
        queue::BakeQueue,
    },
};
use crate::{
    entity::{Entity, Kind, Received, braced, feed::Skipped},
    world::{Unplaced, World},
};

pub fn list(
    world: &World,
    instances: &Instances,
    budget: &NodeBudget,
    queue: &BakeQueue,
) -> Vec<Skipped> {
    let reason = |entity: &Entity| match (instances.get(entity.id), world.pose(entity.id)) {
        (Some(instance), _) => {
            let problem = || instance.appearance()?.problem.clone();
            queue
                .failure(instance.node())
                .or_else(problem)
                .or_else(|| {
                    (entity.received != Received::Whole)
                        .then(|| "the server sent only part of it".into())
                })
                .or_else(|| {
                    let is_in_budget = instances.faces.picture(entity).is_none();
                    is_in_budget
                        .then(|| lack_of_room(entity, budget))?
                        .map(String::from)
                })
        }
        (None, Err(Unplaced::Gone)) => None,
        (None, _) if !instances.is_wanted(world, entity) => None,
        (None, Err(unplaced)) => Some(unplaced.to_string()),
        (None, Ok(_)) => Some("it had not been drawn yet".into()),
    };
    let mut skipped = Vec::from_iter(world.domain_entities().filter_map(|entity| {
        Some(Skipped {
            reason: reason(entity)?,
            id: braced(entity.id),
            kind: format!("{:?}", entity.kind),
        })
    }));
    skipped.sort_by(|a, b| a.id.cmp(&b.id));
    skipped
}

fn lack_of_room(entity: &Entity, budget: &NodeBudget) -> Option<&'static str> {
    if entity.kind == Kind::ParticleEffect {
        return (budget.grant(entity.id) == Grant::Merged).then_some(
            "one still sprite stands in for it, since too many effects that look larger run",
        );
    }
    if budget.denied_parts(entity.id).is_some() {
        return Some("its joints do not move, since too many models that look larger are animated");
    }
    let is_frozen = budget.grant(entity.id) == Grant::Merged && animation::turns_or_pulses(entity);
    is_frozen.then_some("it does not turn or pulse, since too many things that look larger move")
}
