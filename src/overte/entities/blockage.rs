//! Notices that the entity server's queue is stuck behind a value that fits no packet.
//!
//! The server sends what fits of that entity, and from then on a section with no records on every tick. A healthy
//! server sends such a section too, when nothing fits the end of a packet.

use uuid::Uuid;

use super::sync::PartialEntity;
use crate::base::clock::{MILLISECOND, Micros, SECOND};

/// A section's header, which ends in the number of its records.
const EMPTY_SECTION_SIZE: usize = 6;
const EMPTY_SECTIONS_PER_LOOK: u32 = 5;
const LOOK_INTERVAL: Micros = SECOND;
/// The rest of a split entity comes within a tick or two.
const SECOND_LOOK_DELAY: Micros = 200 * MILLISECOND;

#[derive(Default)]
pub struct BlockageWatch {
    empty_sections: u32,
    next_look: Micros,
    /// The entity that was partial at the last look.
    suspect: Option<Uuid>,
    reported: Option<Uuid>,
}

impl BlockageWatch {
    pub fn note_section(&mut self, section: &[u8], is_progress: bool) {
        self.empty_sections += u32::from(section.len() == EMPTY_SECTION_SIZE);
        if is_progress {
            (self.empty_sections, self.suspect) = (0, None);
        }
    }

    /// Gives a warning once for each entity that blocks. It must not be asked while a packet is missing.
    pub fn poll(
        &mut self,
        look: impl FnOnce() -> Option<PartialEntity>,
        now: Micros,
    ) -> Option<String> {
        if self.empty_sections < EMPTY_SECTIONS_PER_LOOK || now < self.next_look {
            return None;
        }
        (self.empty_sections, self.next_look) = (0, now + LOOK_INTERVAL);
        let suspect = self.suspect.take();
        let PartialEntity { id, name, missing } =
            look().filter(|partial| Some(partial.id) != self.reported)?;
        if suspect != Some(id) {
            (self.suspect, self.next_look) = (Some(id), now + SECOND_LOOK_DELAY);
            return None;
        }
        self.reported = Some(id);
        Some(format!(
            "the {} of the entity {} (\"{name}\") is too large for a packet, and the server sends nothing that waits behind it; \
             more may be missing until the domain's owner shortens it",
            missing.name(),
            id.braced()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{entity::prop, testing::id};

    #[test]
    fn empty_sections_and_a_split_entity_mean_a_blockage_only_once_nothing_new_comes() {
        let mut watch = BlockageWatch::default();
        let partial = || {
            Some(PartialEntity {
                id: id(1),
                name: String::new(),
                missing: prop::USER_DATA,
            })
        };
        let warned_at = (0..900).filter(|tick| {
            watch.note_section(&[0; EMPTY_SECTION_SIZE], false);
            watch.note_section(&[0; 99], *tick < 500 && tick % 10 == 0);
            watch.poll(partial, tick * SECOND / 90).is_some()
        });
        assert!(matches!(Vec::from_iter(warned_at)[..], [500..540]));
    }
}
