//! Notices that the entity server's queue is stuck behind a value that fits no packet.
//!
//! The server sends what fits of that entity, and from then on a section with no records on every tick.

use super::sync::{PartialEntity, SceneSync};
use crate::base::clock::{Micros, SECOND};

/// A section's header, which ends in the number of its records.
const EMPTY_SECTION_SIZE: usize = 6;
const EMPTY_SECTIONS_UNTIL_BLOCKED: u32 = 5;
const LOOK_INTERVAL: Micros = SECOND;

#[derive(Default)]
pub struct BlockageWatch {
    empty_sections: u32,
    next_look: Micros,
    reported: Option<uuid::Uuid>,
}

impl BlockageWatch {
    pub fn note_section(&mut self, section: &[u8]) {
        self.empty_sections += u32::from(section.len() == EMPTY_SECTION_SIZE);
    }

    /// Gives a warning once for each entity that blocks. It must not be asked while a packet is missing.
    pub fn poll(&mut self, sync: &SceneSync, now: Micros) -> Option<String> {
        if self.empty_sections < EMPTY_SECTIONS_UNTIL_BLOCKED || now < self.next_look {
            return None;
        }
        (self.empty_sections, self.next_look) = (0, now + LOOK_INTERVAL);
        let PartialEntity { id, name, missing } = sync.last_shortfall()?;
        (self.reported.replace(id) != Some(id)).then(|| {
            format!(
                "the {} of the entity {} (\"{name}\") is too large for a packet, and the server sends nothing that waits behind it; \
                 more may be missing until the domain's owner shortens it",
                missing.name(),
                id.braced()
            )
        })
    }
}
