//! The hands that a script has taken for itself, by the message that Overte's own scripts obey.

use std::sync::{Arc, Mutex};

use uuid::Uuid;

use crate::{base::lock, entity::people::Message};

const CHANNEL: &str = "Hifi-Hand-Disabler";

/// Who has sent the last such message, and whether it named the left and the right.
#[derive(Clone, Default)]
pub struct TakenHands(Arc<Mutex<(Uuid, [bool; 2])>>);

impl TakenHands {
    pub fn is_taken(&self, is_left: bool) -> bool {
        lock(&self.0).1[usize::from(!is_left)]
    }

    pub(super) fn note_sent(&self, script: Uuid, message: &Message) {
        let hands = match &message.payload[..] {
            _ if message.channel != CHANNEL => return,
            b"none" => [false, false],
            b"left" => [true, false],
            b"right" => [false, true],
            b"both" => [true, true],
            _ => return,
        };
        *lock(&self.0) = (script, hands);
    }

    /// A script that ends cannot give them back.
    pub(super) fn release(&self, script: Uuid) {
        let mut taken = lock(&self.0);
        if taken.0 == script {
            *taken = Default::default();
        }
    }

    /// For an app that comes from another world.
    pub(super) fn carry_over(&self, before: &Self, is_app: impl Fn(&Uuid) -> bool) {
        let taken = *lock(&before.0);
        if is_app(&taken.0) {
            *lock(&self.0) = taken;
        }
    }
}
