//! What the building tools do to a world, as edits that someone else makes.

pub mod fields;
pub mod history;
pub mod operations;
pub mod picking;
pub mod templates;
#[cfg(test)]
mod tests;

use crate::entity::{Entity, prop};

/// What the user knows an entity by.
pub fn title(entity: &Entity) -> String {
    let file = entity
        .text(prop::MODEL_URL)
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let names = [entity.text(prop::NAME), file, entity.text(prop::TEXT)];
    let name = names
        .into_iter()
        .map(str::trim)
        .find(|name| !name.is_empty());
    name.map_or_else(
        || format!("{:?}", entity.kind),
        |name| name.chars().take(80).collect(),
    )
}
