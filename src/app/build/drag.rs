//! An entity that is being dragged: shown on every frame, sent now and then, and undone in one step.

use anyhow::{Context, Result};
use uuid::Uuid;

use super::steps::Steps;
use crate::{
    app::replica::Replica,
    base::clock::{MILLISECOND, Micros},
    entity::{Change, Edit, prop},
    ui::intent::Reshape,
    world::{
        build::{
            operations::{position_value, rounded_value},
            title,
        },
        file::working_copy::WorldEdit,
    },
};

const SEND_INTERVAL: Micros = 50 * MILLISECOND;

pub struct DraggedEntity {
    id: Uuid,
    /// Nothing if the drag was refused.
    last: Option<Reshape>,
    unsent: Option<Edit>,
    next_send: Micros,
}

impl DraggedEntity {
    pub fn new(id: Uuid) -> Self {
        Self {
            id,
            last: None,
            unsent: None,
            next_send: 0,
        }
    }

    fn edit(&self, to: Reshape, replica: &Replica) -> Result<(String, Edit)> {
        let entity = replica
            .world()
            .get(self.id)
            .context("It no longer exists")?;
        let to_parent = replica.world().parent_pose(entity).inverse();
        let values = [
            to.position
                .map(|position| position_value(to_parent.transform(position))),
            to.rotation.map(|rotation| {
                (
                    prop::ROTATION,
                    rounded_value(&(to_parent.rotation * rotation).normalize().to_array()),
                )
            }),
            to.dimensions
                .map(|size| (prop::DIMENSIONS, rounded_value(&size.as_dvec3().to_array()))),
        ];
        Ok((title(entity), entity.edit(values.into_iter().flatten(), 0)))
    }

    pub fn begin(
        &mut self,
        to: Reshape,
        steps: &mut Steps,
        replica: &mut Replica,
        now: Micros,
    ) -> Result<()> {
        let verb = match to {
            Reshape {
                position: Some(_), ..
            } => "move",
            Reshape {
                rotation: Some(_), ..
            } => "turn",
            _ => "scale",
        };
        let (title, edit) = self.edit(to, replica)?;
        steps.make(
            format!("{verb} {title}"),
            vec![WorldEdit::Entity(Change::Edit(edit))],
            replica,
        )?;
        // The server's echoes of earlier places must not pull it back.
        let editor = replica.editor(now);
        editor.edits.carry(editor.world, self.id)?;
        (self.last, self.next_send) = (Some(to), now + SEND_INTERVAL);
        Ok(())
    }

    pub fn follow(&mut self, to: Reshape, replica: &mut Replica, now: Micros) -> Result<()> {
        if self.last.is_some_and(|last| last != to) {
            let (_, edit) = self.edit(to, replica)?;
            let editor = replica.editor(now);
            editor
                .edits
                .preview(editor.world, self.id, edit.values.clone())?;
            (self.last, self.unsent) = (Some(to), Some(edit));
        }
        if now < self.next_send {
            return Ok(());
        }
        self.next_send = now + SEND_INTERVAL;
        self.send(replica)
    }

    fn send(&mut self, replica: &mut Replica) -> Result<()> {
        let edit = self
            .unsent
            .take()
            .map(|edit| WorldEdit::Entity(Change::Edit(edit)));
        edit.map_or(Ok(()), |edit| replica.build(edit))
            .context("Cannot change it")
    }

    pub fn end(mut self, replica: &mut Replica, now: Micros) -> Result<()> {
        let sent = self.send(replica);
        let editor = replica.editor(now);
        editor.edits.release(editor.world, self.id);
        sent
    }
}
