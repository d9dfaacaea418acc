//! What a source of entities, a domain or a file, tells the rest of the client, and is told.

use std::collections::BTreeMap;

use serde::Serialize;
use uuid::Uuid;

use super::{
    Change, Entity, Movement,
    people::{AvatarPose, AvatarProfile, AvatarUpdate, Grab, Message},
};
use crate::base::{clock::Micros, pose::Pose};

/// Viewpoints by name, both as they were written. `/` is the arrival point.
pub type Paths = BTreeMap<String, String>;

/// As in Overte, capitals do not matter. Gives the name as it was written, and the viewpoint.
pub fn named_path<'a>(paths: &'a Paths, name: &str) -> Option<(&'a String, &'a String)> {
    let lower = name.to_lowercase();
    let alike = || paths.iter().find(|(own, _)| own.to_lowercase() == lower);
    paths.get_key_value(name).or_else(alike)
}

#[derive(Debug)]
pub enum Event {
    /// Admitted to a domain that speaks this protocol generation.
    Connected(&'static str),
    Admitted(Admission),
    /// The least and the most height that the domain allows an avatar, in metres.
    Heights([f32; 2]),
    People(Vec<(Uuid, AvatarUpdate)>),
    /// The unique name that the avatar mixer has given us.
    Named(String),
    Message(Message),
    /// From a script on the server.
    Called(MethodCall),
    /// The audio mixer asks for the microphone to be turned off.
    Muted,
    /// The domain fell silent. The world stays as it is meanwhile.
    Reconnecting,
    /// Where the visitor's feet go.
    Spawn(Pose),
    /// A world file's.
    Paths(Paths),
    /// The answer to `FindPath`. Nothing if the domain has no such path.
    PathFound(String, Option<Pose>),
    /// The server's clock minus ours, in microseconds.
    ClockSkew(i64),
    RoundTrip(Micros),
    /// Every entity is about to be sent, perhaps not for the first time.
    Loading,
    /// Movements come before the changes that they are part of.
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

/// What a domain is to be told. A world file takes no notice.
#[derive(Debug)]
pub enum DomainCommand {
    /// Makes the visitor visible.
    Appear(AvatarProfile),
    /// With the pose of the head.
    Stand(AvatarPose, Pose),
    /// Begins or changes a grab, by an ID of its own. `None` ends it.
    Grab(Uuid, Option<Grab>),
    /// Puts on or changes an avatar entity, by its ID. `None` takes it off.
    Wear(Uuid, Option<Entity>),
    /// 10 ms from the microphone.
    Speak(Vec<i16>),
    Ignore(Uuid, bool),
    SetGain(Uuid, f32),
    Subscribe(String, bool),
    Send(Message),
    Change(Change),
    /// For a script on the server.
    Call(MethodCall),
    /// Asks where a named path is.
    FindPath(String),
}

/// Who we are in a domain, and what it allows us.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Admission {
    pub id: Uuid,
    pub permissions: u32,
}

impl Admission {
    pub const CONNECT: u32 = 1;
    pub const ADJUST_LOCKS: u32 = 2;
    pub const ADD: u32 = 4;
    pub const ADD_TEMPORARY: u32 = 8;
    pub const UPLOAD: u32 = 16;
    /// Without it the avatar mixer passes on neither what we wear nor our grabs.
    /// The earliest v133 domains never set it, and pass on both.
    pub const WEAR: u32 = 2048;

    pub fn allows_any(self, permissions: u32) -> bool {
        self.permissions & permissions != 0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MethodCall {
    pub entity: Uuid,
    pub method: String,
    pub arguments: Vec<String>,
    /// On a script server, the session that has made the call or is to get it. Nil in a client.
    pub client: Uuid,
}

/// Something that should be visible and is not drawn as its author meant.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
}
