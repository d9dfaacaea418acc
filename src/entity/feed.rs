//! What a source of entities, a domain or a file, tells the rest of the client.

use serde::Serialize;

use super::{Change, Movement};
use crate::basics::{clock::Micros, pose::Pose};

#[derive(Debug)]
pub enum Event {
    /// Admitted to a domain that speaks this protocol generation.
    Connected(&'static str),
    /// The domain fell silent. The world stays as it is meanwhile.
    Reconnecting,
    /// Where the visitor's feet go.
    Spawn(Pose),
    /// The server's clock minus ours, in microseconds.
    ClockSkew(i64),
    RoundTrip(Micros),
    /// Every entity is about to be sent, perhaps not for the first time.
    Loading,
    /// They come before the changes that they are part of.
    Movements(Vec<Movement>),
    Changes(Vec<Change>),
    /// If `confirmed`, any entity not sent since `Loading` no longer exists.
    Loaded {
        confirmed: bool,
    },
    /// An entry of a world file that is not an entity we know.
    Unreadable(Skipped),
    /// The type and body of a packet from the entity server.
    Recorded(u8, Vec<u8>),
    Warning(String),
    Failed(anyhow::Error),
}

/// Something that should be visible and is not drawn as its author meant.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
}
