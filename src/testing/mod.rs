//! Helpers for the unit tests.

mod fuzz;
#[cfg(fuzzing)]
mod guided;

use uuid::Uuid;

use crate::entity::{Entity, entity_from_json};

#[path = "../../tests/command/support/font.rs"]
pub mod font;
#[path = "../../tests/command/support/shared.rs"]
mod shared;
pub use fuzz::fuzz;
pub use shared::{shared, skip};

pub fn id(number: u128) -> Uuid {
    Uuid::from_u128(number)
}

pub fn entity(number: u128, mut json: serde_json::Value) -> Entity {
    json["id"] = id(number).to_string().into();
    let mut complaints = Vec::new();
    let entity = entity_from_json(&json, &mut complaints).unwrap();
    assert_eq!(complaints, [""; 0]);
    entity
}

mod models;
pub use models::FakeModels;
mod assets;
pub use assets::OfflineAssets;
