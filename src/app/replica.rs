//! A world kept in step with its source.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use tokio::{
    sync::mpsc::{Receiver, Sender, error::TryRecvError},
    task::JoinHandle,
};

use super::{
    followed_file::{FileEvent, FileLink, SaveState},
    report::Report,
};
use crate::{
    base::{clock::Micros, pose::Pose, text::printable},
    entity::{
        feed::{Admission, DomainCommand, Event, MethodCall, Paths, Skipped, named_path},
        people::Message,
    },
    overte::address::{format_viewpoint, parse_viewpoint},
    physics::ownership::Editor,
    world::{
        World,
        edits::{Edits, rules::EditError},
        file::working_copy::WorldEdit,
    },
};

const CHANGES_PER_FRAME: usize = 2000;
const MAX_WAITING_COMMANDS: usize = 1024;
/// In bytes. A longer one would not fit a packet.
const LONGEST_PATH: usize = 1000;
/// The height of an avatar at scale 1, in metres, as Overte takes it.
const AVATAR_HEIGHT: f32 = 1.755;
/// No domain and no script takes the visitor beyond these.
const SCALES: [f32; 2] = [0.01, 100.0];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ConnectionState {
    #[default]
    Connecting,
    Loading,
    Loaded,
    Reconnecting,
}

/// What a domain says that is not about the world.
pub enum Incoming {
    Message(Message),
    Call(MethodCall),
    /// The answer to `find_path`.
    Path(String, Option<Pose>),
    Muted,
    /// About the world's file, in words for the user.
    Warning(String),
}

/// The default has no source, and stays empty.
#[derive(Default)]
pub struct Replica {
    world: World,
    edits: Edits,
    state: ConnectionState,
    spawn: Option<Pose>,
    /// A world file's. A domain has to be asked for each.
    paths: Paths,
    file: Option<FileLink>,
    answers: Vec<Incoming>,
    generation: Option<&'static str>,
    given_name: Option<String>,
    heights: Option<[f32; 2]>,
    unreadable: Vec<Skipped>,
    clock_skew: i64,
    events: Option<(Receiver<Event>, JoinHandle<()>)>,
    /// A world file takes no commands.
    commands: Option<Sender<DomainCommand>>,
    /// Commands that the connection has had no room for.
    waiting: VecDeque<DomainCommand>,
}

impl Replica {
    /// `task` ends, having said goodbye, once `events` is closed.
    pub fn new(
        events: Receiver<Event>,
        commands: Option<Sender<DomainCommand>>,
        task: JoinHandle<()>,
    ) -> Self {
        Self {
            events: Some((events, task)),
            commands,
            ..Self::default()
        }
    }

    /// The world changes with this file from now on.
    pub fn follow(&mut self, file: Option<FileLink>) {
        self.file = file;
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// For what the world simulates by itself. Entities are changed through `editor`.
    pub fn world_mut(&mut self) -> &mut World {
        &mut self.world
    }

    pub fn edits(&self) -> &Edits {
        &self.edits
    }

    pub fn editor(&mut self, now: Micros) -> Editor<'_> {
        Editor {
            world: &mut self.world,
            edits: &mut self.edits,
            now,
        }
    }

    pub fn state(&self) -> ConnectionState {
        self.state
    }

    /// What others see the visitor called, once the domain has said so.
    pub fn given_name(&self) -> Option<&str> {
        self.given_name.as_deref()
    }

    /// The least and the most that the visitor's scale may be.
    pub fn scales(&self) -> [f32; 2] {
        let scale = |height: f32| (height / AVATAR_HEIGHT).clamp(SCALES[0], SCALES[1]);
        self.heights.map_or(SCALES, |heights| heights.map(scale))
    }

    pub fn spawn(&self) -> Option<Pose> {
        self.spawn
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    /// With the arrival point of this visit as `/`.
    pub fn paths_from_here(&self) -> Paths {
        let mut paths = self.paths.clone();
        paths.insert("/".into(), format_viewpoint(self.spawn.unwrap_or_default()));
        paths
    }

    /// Makes a builder's edit, which is saved if the world's file is. What scripts and physics do is not.
    pub fn build(&mut self, edit: WorldEdit) -> Result<(), EditError> {
        match edit.clone() {
            WorldEdit::Entity(change) => self.edits.submit(&mut self.world, change)?,
            WorldEdit::Path(..) if self.commands.is_some() => return Err(EditError::NoPaths),
            WorldEdit::Path(name, viewpoint) => {
                let mut paths = self.paths.clone();
                paths.remove(&name);
                paths.extend(viewpoint.map(|viewpoint| (name, viewpoint)));
                self.change_paths(paths);
            }
        }
        if let Some(file) = &mut self.file {
            file.send(edit);
        }
        self.send_edits();
        Ok(())
    }

    fn change_paths(&mut self, paths: Paths) {
        if paths.get("/") != self.paths.get("/") {
            let spawn = paths
                .get("/")
                .and_then(|viewpoint| parse_viewpoint(viewpoint));
            self.spawn = Some(spawn.unwrap_or_default());
        }
        self.paths = paths;
    }

    /// Nothing unless edits are saved in the world's file.
    pub fn save_state(&self) -> Option<SaveState> {
        self.file.as_ref()?.state()
    }

    pub async fn close_file(&mut self) -> Result<()> {
        match self.file.take() {
            Some(file) => file.close().await,
            None => Ok(()),
        }
    }

    /// Looks for a viewpoint, or the name of one. A later `receive` gives the answer.
    pub fn find_path(&mut self, path: &str) {
        let known =
            parse_viewpoint(path).or_else(|| parse_viewpoint(named_path(&self.paths, path)?.1));
        match known {
            None if self.commands.is_some() && path.len() <= LONGEST_PATH => {
                self.send(DomainCommand::FindPath(path.into()))
            }
            _ => self.answers.push(Incoming::Path(
                path.into(),
                known.or((path == "/").then(Pose::default)),
            )),
        }
    }

    /// `None` in a world file.
    pub fn admission(&self) -> Option<Admission> {
        self.edits.admission()
    }

    /// `None` in a world file.
    pub fn commands(&self) -> Option<&Sender<DomainCommand>> {
        self.commands.as_ref()
    }

    /// The command goes after the edits that came before it.
    /// While the connection stays overwhelmed, it is lost as a packet would be.
    pub fn send(&mut self, command: DomainCommand) {
        if self.waiting.len() >= MAX_WAITING_COMMANDS {
            tracing::debug!(
                "a command for the domain was lost, since the connection is not taking any"
            );
        } else if self.commands.is_some() {
            self.waiting.push_back(command);
        }
        self.send_edits();
    }

    /// Edits and commands that the connection has no room for wait.
    pub fn send_edits(&mut self) {
        while let Some(commands) = &self.commands
            && let Ok(room) = commands.try_reserve()
            && let Some(command) = self
                .edits
                .take_unsent()
                .map(DomainCommand::Change)
                .or_else(|| self.waiting.pop_front())
        {
            room.send(command);
        }
    }

    /// Whether changes wait to be taken, or edits to be sent.
    pub fn has_news(&self) -> bool {
        self.world.has_changes() || self.edits.has_unsent() || !self.waiting.is_empty()
    }

    pub fn server_time(&self, now: Micros) -> Micros {
        now.saturating_add_signed(self.clock_skew)
    }

    /// Moves the world's clock and its motion on, since samples are timed against those, and takes in one frame's events.
    pub fn receive(&mut self, now: Micros) -> Result<Vec<Incoming>> {
        self.world.advance(self.server_time(now));
        self.world.advance_motion(now);
        let mut incoming = std::mem::take(&mut self.answers);
        let mut changes = 0;
        while changes + incoming.len() < CHANGES_PER_FRAME
            && let Some((events, _)) = &mut self.events
        {
            match events.try_recv() {
                Ok(event) => {
                    changes += change_count(&event);
                    incoming.extend(self.apply(event, now)?);
                }
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => bail!(
                    "the connection stopped by a fault in Planetfall; RUST_LOG=debug shows where"
                ),
            }
        }
        // A save is compared with the whole file, so all of that must have come first.
        let file = self
            .file
            .as_mut()
            .filter(|_| self.state == ConnectionState::Loaded);
        for event in file.map(FileLink::take_events).unwrap_or_default() {
            match event {
                FileEvent::Changed(changes, paths) => {
                    tracing::info!(changes = changes.len(), "the world's file was saved");
                    self.apply(Event::Changes(changes), now)?;
                    self.change_paths(paths);
                }
                FileEvent::Warning(warning) => incoming.push(Incoming::Warning(warning)),
            }
        }
        self.edits.advance(&mut self.world, now);
        Ok(incoming)
    }

    fn apply(&mut self, event: Event, now: Micros) -> Result<Option<Incoming>> {
        match event {
            Event::Changes(changes) => {
                for change in changes {
                    self.edits.receive(&mut self.world, change);
                }
            }
            Event::Movements(movements) => {
                for movement in &movements {
                    self.edits.receive_movement(&mut self.world, movement);
                }
            }
            Event::People(updates) => {
                for (id, update) in updates {
                    self.world.update_person(id, update);
                }
            }
            Event::Message(message) => return Ok(Some(Incoming::Message(message))),
            Event::Called(call) => return Ok(Some(Incoming::Call(call))),
            Event::Named(name) => self.given_name = Some(name),
            Event::Heights(heights) => self.heights = Some(heights),
            Event::Muted => return Ok(Some(Incoming::Muted)),
            Event::Admitted(admission) => {
                tracing::info!(
                    "admitted as {}, with the permissions {:#x}",
                    admission.id.braced(),
                    admission.permissions
                );
                self.edits.admit(admission);
            }
            Event::RoundTrip(time) => self.world.motion.round_trip = time,
            Event::Connected(generation) => {
                tracing::info!("joined a {generation} domain");
                self.generation = Some(generation);
            }
            Event::Reconnecting => {
                tracing::warn!("the domain has stopped answering; trying to join it again");
                self.state = ConnectionState::Reconnecting;
            }
            Event::Spawn(pose) => {
                tracing::info!("the arrival point is {}", pose.position);
                self.spawn = Some(pose);
            }
            Event::Paths(paths) => self.paths = paths,
            Event::PathFound(path, pose) => return Ok(Some(Incoming::Path(path, pose))),
            Event::ClockSkew(skew) => {
                self.clock_skew = skew;
                self.world.advance(self.server_time(now));
            }
            Event::Loading => {
                self.world.begin_load();
                self.state = ConnectionState::Loading;
            }
            Event::Loaded { confirmed } => {
                if confirmed {
                    self.world.finish_load();
                } else {
                    tracing::warn!(
                        "the domain never confirmed that it had sent everything; entities may be missing"
                    );
                }
                tracing::info!(
                    clock_skew_ms = self.clock_skew / 1000,
                    "received {} entities",
                    self.world.len()
                );
                self.state = ConnectionState::Loaded;
            }
            Event::Recorded(..) => {}
            Event::Unreadable(entry) => self.unreadable.push(entry),
            Event::Warning(warning) => tracing::warn!("{}", printable(&warning)),
            Event::Failed(error) => return Err(error),
        }
        Ok(None)
    }

    pub fn report(&self) -> Report {
        Report {
            entities: self.world.domain_entities().count(),
            skipped: self.unreadable.clone(),
            people: self
                .world
                .people()
                .map(|(_, person)| person.name.clone())
                .collect(),
            protocol: self.generation,
            ..Report::default()
        }
    }

    /// Lets a domain know that we have gone.
    pub async fn leave(&mut self) {
        self.send_edits();
        if let Some((events, task)) = self.events.take() {
            drop(events);
            // If the task failed, that has been reported already.
            let _ = task.await;
        }
    }
}

/// A movement costs about half of what a change does.
fn change_count(event: &Event) -> usize {
    match event {
        Event::Changes(changes) => changes.len(),
        Event::Movements(movements) => movements.len() / 2,
        Event::People(updates) => updates.len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use serde_json::json;
    use tokio::sync::mpsc;

    use super::*;
    use crate::{
        entity::Change,
        testing::{entity, id},
    };

    fn boxes(numbers: std::ops::Range<u128>) -> Event {
        Event::Changes(
            numbers
                .map(|number| Change::Add(entity(number, json!({"type": "Box"}))))
                .collect(),
        )
    }

    #[tokio::test]
    async fn a_frame_takes_a_bounded_number_of_changes_and_a_failure_ends_it() {
        let (sender, events) = mpsc::channel(9);
        let mut replica = Replica::new(events, None, tokio::spawn(async {}));
        for event in [
            Event::Loading,
            boxes(10..2010),
            boxes(2010..2020),
            Event::Loaded { confirmed: true },
        ] {
            sender.try_send(event).unwrap();
        }
        let frames = [1, 2].map(|now| {
            replica.receive(now).unwrap();
            (replica.world().len(), replica.state())
        });
        assert_eq!(
            frames,
            [
                (2000, ConnectionState::Loading),
                (2010, ConnectionState::Loaded)
            ]
        );
        sender.try_send(Event::Failed(anyhow!("refused"))).unwrap();
        assert_eq!(replica.receive(3).err().unwrap().to_string(), "refused");
    }

    #[tokio::test]
    async fn edits_and_commands_wait_for_room_in_the_connection_and_none_is_lost() {
        let (sender, events) = mpsc::channel(9);
        let (commands, mut sent) = mpsc::channel(1);
        let mut replica = Replica::new(events, Some(commands), tokio::spawn(async {}));
        sender
            .try_send(Event::Admitted(Admission::default()))
            .unwrap();
        sender.try_send(boxes(10..13)).unwrap();
        replica.receive(1).unwrap();
        for number in 10..13 {
            replica
                .edits
                .submit(&mut replica.world, Change::Erase(id(number)))
                .unwrap();
        }
        replica.send(DomainCommand::Grab(id(9), None));
        for number in 10..13 {
            assert!(replica.has_news());
            replica.world.take_changes();
            replica.send_edits();
            assert!(
                matches!(sent.try_recv(), Ok(DomainCommand::Change(change)) if change == Change::Erase(id(number)))
            );
        }
        replica.send_edits();
        assert!(matches!(sent.try_recv(), Ok(DomainCommand::Grab(_, None))));
        assert!(!replica.has_news());
    }
}
