//! What the user's input asks for, and what the interface may know of the world.

use glam::{Affine3A, DQuat, DVec3, Vec2, Vec3};
use uuid::Uuid;

use crate::{
    base::pose::Pose,
    entity::people::PseudoJoint,
    physics::{BodyState, RayHits, walker::Drive},
    player::tabletop::TableShift,
    scripts::{Controls, ScriptEvent},
    stardust::{keys::KeyStroke, panel::PanelRequest},
    world::{ModelSource, World, build::picking::Cutaway},
};

pub enum Intent {
    Panel(PanelRequest),
    /// Left and right, relative to the client's root.
    MoveHands([Option<Affine3A>; 2]),
    Drive(Drive),
    Teleport(Pose),
    /// To the right by this many steps.
    Turn(f32),
    ShiftTabletop(TableShift),
    /// Whether a control for push to talk is held.
    Talk(bool),
    World(WorldIntent),
    /// Where a drag of the selected entity has got to. Nothing ends the drag.
    Drag(Option<Reshape>),
}

/// In the world.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reshape {
    pub position: Option<DVec3>,
    pub rotation: Option<DQuat>,
    pub dimensions: Option<Vec3>,
}

/// What a device does to the world's entities and scripts.
pub enum WorldIntent {
    /// Asks what a device points at, from a point along a direction.
    Probe(u64, DVec3, DVec3),
    /// Lists every device that is still there.
    KeepDevices(Vec<u64>),
    /// Makes a clone with this ID.
    Clone {
        source: Uuid,
        id: Uuid,
    },
    Grab(Uuid, PseudoJoint),
    Hold(Uuid, BodyState),
    Throw(Uuid, BodyState),
    Script(ScriptEvent),
    Controls(Controls),
    /// With nothing, a press on something that is no page.
    Page(Option<PageTouch>),
    Key(KeyStroke),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PageTouch {
    pub id: Uuid,
    /// From (0, 0) at the top left to (1, 1).
    pub at: Vec2,
    pub gesture: PageGesture,
    pub is_mouse: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageGesture {
    Move,
    Press,
    Release,
    Leave,
    /// In shares of the page. Positive ones bring in what lies to the right and below.
    Scroll(Vec2),
}

pub trait WorldView {
    fn world(&self) -> &World;

    fn models(&self) -> &dyn ModelSource;

    fn cutaway(&self) -> Cutaway;

    /// All of it has been shown.
    fn has_loaded(&self) -> bool;

    /// What a device's last probe has met.
    fn hits(&self, device: u64) -> RayHits;

    /// Where billboards faced for that probe.
    fn eye(&self) -> DVec3;

    fn may_grab(&self, id: Uuid) -> bool;

    /// Whether this entity is a page, or a script has a method for a press on it.
    fn takes_presses(&self, id: Uuid) -> bool;

    /// Whether a script uses the trigger or the pinch of this hand, which then moves nobody.
    fn takes_hand(&self, is_left: bool) -> bool;

    /// The ID that scripts know the visitor by, if any are running.
    fn script_session(&self) -> Option<Uuid>;
}
