//! In Stardust's flat window, keys move the head along its gaze. Left alone, a user who looks down
//! would sink through the floor, so the head's rise and fall is turned into crouching and flying.

use glam::Vec3;

use crate::stardust::tracking::Tracking;

/// A step counts as up or down, and not ahead, if this share of it is along the head's own up.
const UPWARD_SHARE: f32 = 0.3;
/// In metres.
const DEEPEST_CROUCH: f32 = 1.3;

#[derive(Default)]
pub struct FlatKeys {
    seen: Vec3,
    crouch: f32,
}

/// In the room.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KeyedMove {
    /// Its height is the part that the eye does not take as a crouch.
    pub shift: Vec3,
    /// The key for up was held, with no crouch left to rise from.
    pub is_upward: bool,
}

impl FlatKeys {
    pub fn follow(&mut self, tracking: Tracking, is_standing: bool) -> KeyedMove {
        let mut shift = tracking.keyed - std::mem::replace(&mut self.seen, tracking.keyed);
        let is_vertical =
            shift.dot(tracking.head.y_axis.into()).abs() > UPWARD_SHARE * shift.length();
        if is_vertical && (is_standing || shift.y > 0.0) {
            let crouch = (self.crouch - shift.y).clamp(0.0, DEEPEST_CROUCH);
            shift.y += crouch - std::mem::replace(&mut self.crouch, crouch);
        }
        KeyedMove {
            shift,
            is_upward: is_vertical && shift.y > 1e-3,
        }
    }
}
