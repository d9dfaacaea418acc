//! The people whom the user has muted, turned up or down, or ignored in this world.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use crate::{entity::feed::DomainCommand, stardust::panel::PersonRow, world::World};

#[derive(Default)]
pub struct MutedPeople {
    /// An ignored person is no longer in the world, so their row is kept here.
    adjusted: BTreeMap<Uuid, PersonRow>,
}

impl MutedPeople {
    fn row(&self, world: &World, id: Uuid) -> Option<PersonRow> {
        let present = || {
            Some(PersonRow {
                id,
                name: world.person(id)?.name.clone(),
                volume: 1.0,
                is_muted: false,
                is_ignored: false,
            })
        };
        self.adjusted.get(&id).cloned().or_else(present)
    }

    /// By name, so that a row does not move from under the finger.
    pub fn rows(&self, world: &World) -> Vec<PersonRow> {
        let ids = BTreeSet::from_iter(
            world
                .people()
                .map(|(id, _)| id)
                .chain(self.adjusted.keys().copied()),
        );
        let mut rows = Vec::from_iter(ids.into_iter().filter_map(|id| self.row(world, id)));
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        rows
    }

    pub fn switch_mute(&mut self, world: &World, id: Uuid) -> Option<DomainCommand> {
        let mut row = self.row(world, id)?;
        row.is_muted ^= true;
        let gain = if row.is_muted { 0.0 } else { row.volume };
        self.keep(row);
        Some(DomainCommand::SetGain(id, gain))
    }

    pub fn set_volume(&mut self, world: &World, id: Uuid, volume: f32) -> Option<DomainCommand> {
        let row = self.row(world, id)?;
        self.keep(PersonRow {
            volume,
            is_muted: false,
            ..row
        });
        Some(DomainCommand::SetGain(id, volume))
    }

    pub fn switch_ignore(&mut self, world: &World, id: Uuid) -> Option<DomainCommand> {
        let mut row = self.row(world, id)?;
        row.is_ignored ^= true;
        let command = DomainCommand::Ignore(id, row.is_ignored);
        self.keep(row);
        Some(command)
    }

    fn keep(&mut self, row: PersonRow) {
        if row.is_muted || row.is_ignored || row.volume != 1.0 {
            self.adjusted.insert(row.id, row);
        } else {
            self.adjusted.remove(&row.id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        entity::people::{AvatarPose, AvatarUpdate},
        testing::id,
    };

    #[test]
    fn an_ignored_person_keeps_a_row_after_they_have_vanished_so_that_it_can_be_undone() {
        let mut world = World::default();
        let mut muted = MutedPeople::default();
        world.update_person(id(5), AvatarUpdate::Moved(AvatarPose::default()));
        assert!(matches!(
            muted.switch_ignore(&world, id(5)),
            Some(DomainCommand::Ignore(_, true))
        ));
        world.update_person(id(5), AvatarUpdate::Left);
        assert!(muted.rows(&world)[0].is_ignored);
        assert!(matches!(
            muted.switch_ignore(&world, id(5)),
            Some(DomainCommand::Ignore(_, false))
        ));
        assert!(muted.rows(&world).is_empty());
    }
}
