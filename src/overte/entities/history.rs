//! The edits that we have sent, for when the server asks for one again.
//!
//! A server applies whatever comes, however old, so a value that a later packet has replaced is not sent again.

use std::collections::VecDeque;

use super::outgoing::EditItem;
use crate::overte::packet::PacketType;

pub const LENGTH: usize = 256;

/// With their sequence numbers, newest first.
#[derive(Default)]
pub struct EditHistory(VecDeque<(u16, EditItem)>);

impl EditHistory {
    pub fn push(&mut self, number: u16, item: EditItem) {
        self.0.push_front((number, item));
        self.0.truncate(LENGTH);
    }

    /// What is still true of the packet with this number.
    pub fn remainder(&self, number: u16) -> Option<EditItem> {
        let age = self.0.iter().position(|(sent, _)| *sent == number)?;
        // An add is reliable, and comes by itself.
        let mut item =
            Some(self.0[age].1.clone()).filter(|item| item.kind != PacketType::ENTITY_ADD)?;
        let id = item.id;
        for (_, later) in self.0.range(..age).filter(|(_, later)| later.id == id) {
            if [PacketType::ENTITY_ADD, PacketType::ENTITY_ERASE].contains(&later.kind) {
                return None;
            }
            item.values
                .retain(|(flag, _)| later.values.iter().all(|(replaced, _)| replaced != flag));
            // Overte's clients would discard an edit that is older than the last.
            item.stamp = item.stamp.max(later.stamp.saturating_add(1));
        }
        Some(item).filter(|item| item.kind == PacketType::ENTITY_ERASE || !item.values.is_empty())
    }
}
