//! A world kept in step with its source.

use anyhow::{Result, bail};
use tokio::{
    sync::mpsc::{Receiver, Sender, error::TryRecvError},
    task::JoinHandle,
};

use crate::{
    base::{clock::Micros, pose::Pose, text::printable},
    entity::{
        Change, SELF_ID,
        feed::{Admission, DomainCommand, Event, Skipped},
    },
    world::World,
};

const CHANGES_PER_FRAME: usize = 2000;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ConnectionState {
    #[default]
    Nowhere,
    Connecting,
    Loading,
    Loaded,
    Reconnecting,
}

#[derive(Default)]
pub struct Replica {
    pub world: World,
    pub link: ConnectionState,
    pub spawn: Option<Pose>,
    pub generation: Option<&'static str>,
    pub unreadable: Vec<Skipped>,
    /// `None` in a world file.
    pub admission: Option<Admission>,
    pub commands: Option<Sender<DomainCommand>>,
    /// Events that are not about the world, for whoever takes them.
    pub mail: Vec<Event>,
    clock_skew: i64,
    source: Option<(Receiver<Event>, JoinHandle<()>)>,
}

impl Replica {
    pub fn attach(
        &mut self,
        events: Receiver<Event>,
        commands: Option<Sender<DomainCommand>>,
        task: JoinHandle<()>,
    ) {
        (self.source, self.commands, self.link) =
            (Some((events, task)), commands, ConnectionState::Connecting);
    }

    /// While the connection is overwhelmed, orders are lost as packets would be.
    pub fn order(&self, mut order: DomainCommand) {
        if let DomainCommand::Change(change) = &mut order
            && let Some(own) = self.admission
        {
            if let Change::Edit(edit) = change {
                edit.values.extend(self.world.query_cube_after(edit));
            }
            change.rename_parent(SELF_ID, own.id);
        }
        self.commands
            .iter()
            .zip([order])
            .for_each(|(commands, order)| _ = commands.try_send(order));
    }

    pub fn server_time(&self, now: Micros) -> Micros {
        now.saturating_add_signed(self.clock_skew)
    }

    /// Takes in one frame's worth of events.
    pub fn advance(&mut self, now: Micros) -> Result<()> {
        self.world.advance(self.server_time(now));
        self.world.advance_motion(now);
        let mut changes = 0;
        while changes < CHANGES_PER_FRAME
            && let Some((events, _)) = &mut self.source
        {
            match events.try_recv() {
                Ok(event) => changes += self.apply(event, now)?,
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => bail!(
                    "the connection stopped by a fault in Planetfall; RUST_LOG=debug shows where"
                ),
            }
        }
        Ok(())
    }

    /// Gives the number of changes in the event.
    fn apply(&mut self, event: Event, now: Micros) -> Result<usize> {
        match event {
            Event::Changes(mut changes) => {
                if let Some(own) = self.admission {
                    changes
                        .iter_mut()
                        .for_each(|change| change.rename_parent(own.id, SELF_ID));
                }
                return Ok(changes
                    .into_iter()
                    .map(|change| self.world.apply_from_server(change))
                    .count());
            }
            Event::Movements(movements) => {
                movements
                    .iter()
                    .for_each(|movement| self.world.follow(movement));
                return Ok(movements.len() / 2);
            }
            Event::People(news) => {
                return Ok(news
                    .into_iter()
                    .map(|(id, news)| self.world.hear(id, news))
                    .count());
            }
            Event::Admitted(admission) => self.admission = Some(admission),
            mail @ (Event::Message(_) | Event::Called(_) | Event::Muted) => {
                self.mail.push(mail);
                return Ok(1);
            }
            Event::RoundTrip(time) => self.world.motion.round_trip = time,
            Event::Connected(generation) => {
                tracing::info!("joined a {generation} domain");
                self.generation = Some(generation);
            }
            Event::Reconnecting => {
                tracing::warn!("the domain has stopped answering; trying to join it again");
                self.link = ConnectionState::Reconnecting;
            }
            Event::Spawn(pose) => self.spawn = Some(pose),
            Event::ClockSkew(skew) => {
                self.clock_skew = skew;
                self.world.advance(self.server_time(now));
            }
            Event::Loading => {
                self.world.begin_load();
                self.link = ConnectionState::Loading;
            }
            Event::Loaded { confirmed } => {
                match confirmed {
                    true => self.world.finish_load(),
                    false => tracing::warn!(
                        "the domain never confirmed that it had sent everything; entities may be missing"
                    ),
                }
                self.link = ConnectionState::Loaded;
            }
            Event::Recorded(..) => {}
            Event::Unreadable(entry) => self.unreadable.push(entry),
            Event::Warning(warning) => tracing::warn!("{}", printable(&warning)),
            Event::Failed(error) => return Err(error),
        }
        Ok(0)
    }

    /// Lets a domain know that we have gone.
    pub async fn leave(&mut self) {
        if let Some((events, task)) = self.source.take() {
            drop(events);
            // If the task failed, that has been reported already.
            let _ = task.await;
        }
    }
}
