//! The building tools in one world: what is selected, and what the user's requests do to it.

mod drag;
mod errands;
mod listing;
mod site;
mod steps;

use anyhow::{Context, Result, bail, ensure};
use glam::DVec3;
use tokio::task::JoinSet;
use uuid::Uuid;

use self::{
    drag::DraggedEntity,
    errands::{Errand, Finished},
    listing::BuildListing,
    site::Site,
    steps::Steps,
};
use super::{active_world::ActiveWorld, config::Config, replica::Replica};
use crate::{
    base::{clock::Micros, pose::Pose},
    entity::{Change, Entity, Host, Value, feed::named_path, prop},
    overte::address::{format_viewpoint, parse_viewpoint},
    player::Player,
    stardust::panel::{BuildRequest, Tool},
    ui::{
        ToolSettings,
        intent::{Reshape, WorldView},
    },
    world::{
        build::{
            fields, history::Direction, operations, picking::size_of, templates::template, title,
        },
        file::working_copy::WorldEdit,
    },
};

const USUAL_SNAP: f32 = 0.1;

pub struct Builder {
    is_out: bool,
    settings: ToolSettings,
    is_choosing_parent: bool,
    steps: Steps,
    drag: Option<DraggedEntity>,
    listing: BuildListing,
    errands: JoinSet<Result<Finished>>,
}

/// What a request leaves for the session to do.
pub enum BuildOutcome {
    Nothing,
    Tell(String),
    GoTo(Pose),
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            is_out: false,
            settings: ToolSettings {
                tool: Tool::Move,
                snap: USUAL_SNAP,
                selected: None,
            },
            is_choosing_parent: false,
            steps: Steps::default(),
            drag: None,
            listing: BuildListing::default(),
            errands: JoinSet::new(),
        }
    }
}

fn entity_edits(changes: impl IntoIterator<Item = Change>) -> Vec<WorldEdit> {
    changes.into_iter().map(WorldEdit::Entity).collect()
}

impl Builder {
    pub fn take_tools_out(&mut self) {
        self.is_out = true;
    }

    /// Nothing while the tools are away.
    pub fn tools(&self) -> Option<ToolSettings> {
        self.is_out.then_some(self.settings)
    }

    pub fn handle(
        &mut self,
        request: BuildRequest,
        world: &mut ActiveWorld,
        player: &Player,
        config: &Config,
    ) -> Result<BuildOutcome> {
        self.drag(None, world.replica_mut(), 0)?;
        let is_listing = matches!(request, BuildRequest::Search(_) | BuildRequest::ListFiles);
        let was_out = self.is_out;
        self.is_out |= !is_listing;
        let site = Site::of(world, player, config);
        let replica = world.replica_mut();
        match request {
            BuildRequest::SwitchTools if was_out => {
                (self.is_out, self.settings.selected, self.is_choosing_parent) =
                    (false, None, false)
            }
            BuildRequest::SwitchTools => {}
            BuildRequest::UseTool(tool) => self.settings.tool = tool,
            BuildRequest::Snap(step) => self.settings.snap = step,
            BuildRequest::Undo => return self.reverse(Direction::Undo, replica),
            BuildRequest::Redo => return self.reverse(Direction::Redo, replica),
            BuildRequest::Search(words) => {
                self.listing.search(replica.world(), &words, player.focus())
            }
            BuildRequest::Select(id) => return self.select(id, replica),
            BuildRequest::SelectNamed(words) => {
                self.listing.search(replica.world(), &words, player.focus());
                let best = self
                    .listing
                    .best()
                    .with_context(|| format!("No entity matches \"{words}\""))?;
                return self.select(Some(best), replica);
            }
            BuildRequest::ListFiles => self.begin(Errand::ListFiles, site),
            BuildRequest::Add(typed) => match template(&typed) {
                Some(entity) => self.add(
                    format!("add {}", title(&entity)),
                    vec![site.placed(entity)],
                    replica,
                )?,
                None => {
                    self.begin(Errand::Add(site.url_of(&typed)?), site);
                    return Ok(BuildOutcome::Tell(format!("Loading {}", typed.trim())));
                }
            },
            BuildRequest::SetPath(name) => {
                return self.set_path(&name, player.visitor().feet, replica);
            }
            BuildRequest::DropPath(name) => {
                ensure!(
                    !site.has_path_beside(&name),
                    "{name} is in paths.json beside this world, and would come back. Remove it there"
                );
                self.steps.make(
                    format!("remove {name}"),
                    vec![WorldEdit::Path(name, None)],
                    replica,
                )?
            }
            request => return self.handle_for_selected(request, world, site),
        }
        Ok(BuildOutcome::Nothing)
    }

    fn handle_for_selected(
        &mut self,
        request: BuildRequest,
        active: &mut ActiveWorld,
        site: Site,
    ) -> Result<BuildOutcome> {
        let selected = self.settings.selected.and_then(|id| active.world().get(id));
        let entity = Entity::clone(selected.context("Nothing is selected")?);
        let size = size_of(&entity, active.models());
        let replica = active.replica_mut();
        let (world, id, name) = (replica.world(), entity.id, title(&entity));
        let (verb, changes) = match request {
            BuildRequest::Duplicate => {
                let copies = operations::duplicate(world, id, site.beside(&entity, size));
                self.add(format!("duplicate {name}"), copies, replica)?;
                return Ok(BuildOutcome::Nothing);
            }
            BuildRequest::GoToSelected => {
                return Ok(BuildOutcome::GoTo(site.facing(
                    &entity,
                    world.pose(id)?.position,
                    size,
                )));
            }
            BuildRequest::ChooseParent => {
                self.is_choosing_parent ^= true;
                let hint = format!("Now click the parent for {name}, or pick it under Find");
                return Ok(BuildOutcome::Tell(if self.is_choosing_parent {
                    hint
                } else {
                    String::new()
                }));
            }
            BuildRequest::Delete => ("delete".into(), operations::delete(world, id)?),
            BuildRequest::Unparent => (
                "unparent".into(),
                vec![operations::reparent(world, id, None)?],
            ),
            BuildRequest::SwitchLock => {
                let is_locked = entity.flag(prop::LOCKED);
                let edit = entity.edit([(prop::LOCKED, Value::Bool(!is_locked))], 0);
                (
                    if is_locked { "unlock" } else { "lock" }.into(),
                    vec![Change::Edit(edit)],
                )
            }
            BuildRequest::Set(name, typed) => {
                let (prop, property) = fields::property_named(entity.kind, &name)?;
                let value = match typed {
                    Some(typed) => fields::parse(
                        &entity,
                        prop,
                        property,
                        &site.completed(&entity, prop, typed)?,
                    )?,
                    None => property.default.clone(),
                };
                let change = match value {
                    Value::Id(parent) if prop == prop::PARENT_ID => {
                        operations::reparent(world, id, Some(parent).filter(|id| !id.is_nil()))?
                    }
                    // In a file, a lifetime counts from now and not from a date long past.
                    value if prop == prop::LIFETIME && site.admission.is_none() => {
                        Change::Edit(entity.edit(
                            [
                                (prop, value),
                                (prop::CREATED, Value::Integer(world.server_time())),
                            ],
                            0,
                        ))
                    }
                    value => Change::Edit(entity.edit([(prop, value)], 0)),
                };
                if !site.local_files(&change).is_empty() {
                    self.begin(
                        Errand::Upload(
                            format!("set the {} of {}", prop.name(), title(&entity)),
                            change,
                        ),
                        site,
                    );
                    return Ok(BuildOutcome::Tell("Uploading".into()));
                }
                (format!("set the {} of", prop.name()), vec![change])
            }
            _ => return Ok(BuildOutcome::Nothing),
        };
        self.steps
            .make(format!("{verb} {name}"), entity_edits(changes), replica)?;
        Ok(BuildOutcome::Nothing)
    }

    fn select(&mut self, id: Option<Uuid>, replica: &mut Replica) -> Result<BuildOutcome> {
        let world = replica.world();
        let child = self
            .settings
            .selected
            .filter(|_| std::mem::take(&mut self.is_choosing_parent));
        let (Some(child), Some(parent)) = (
            child.and_then(|id| world.get(id)),
            id.and_then(|id| world.get(id)),
        ) else {
            self.settings.selected = id.filter(|id| {
                world
                    .get(*id)
                    .is_some_and(|entity| entity.host == Host::Domain)
            });
            return Ok(BuildOutcome::Nothing);
        };
        let told = format!("{} now hangs from {}", title(child), title(parent));
        let change = operations::reparent(world, child.id, id)?;
        self.steps.make(
            format!("parent {}", title(child)),
            entity_edits([change]),
            replica,
        )?;
        Ok(BuildOutcome::Tell(told))
    }

    /// Selects the first.
    fn add(&mut self, name: String, entities: Vec<Entity>, replica: &mut Replica) -> Result<()> {
        let first = entities.first().map(|entity| entity.id);
        self.steps.make(
            name,
            entity_edits(entities.into_iter().map(Change::Add)),
            replica,
        )?;
        self.settings.selected = first;
        Ok(())
    }

    fn reverse(&mut self, direction: Direction, replica: &mut Replica) -> Result<BuildOutcome> {
        let (name, touched) = self.steps.reverse(direction, replica)?;
        self.settings.selected = touched.or(self.settings.selected);
        let word = if direction == Direction::Undo {
            "Undone"
        } else {
            "Redone"
        };
        Ok(BuildOutcome::Tell(format!("{word}: {name}")))
    }

    fn set_path(&mut self, typed: &str, feet: Pose, replica: &mut Replica) -> Result<BuildOutcome> {
        let name = format!("/{}", typed.trim().trim_matches('/'));
        ensure!(
            parse_viewpoint(&name).is_none(),
            "\"{name}\" would be read as a position. Choose a word"
        );
        if name.contains(['?', '#', '%']) {
            bail!("A path's name cannot hold ?, # or %");
        }
        let name =
            named_path(replica.paths(), &name).map_or(name.clone(), |(written, _)| written.clone());
        let rounded = |number: f64| (number * 1e3).round() / 1e3 + 0.0;
        let viewpoint = format_viewpoint(Pose {
            position: DVec3::map(feet.position, rounded),
            rotation: glam::DQuat::from_array(feet.rotation.to_array().map(rounded)),
        });
        let what = if name == "/" {
            "the spawn point".into()
        } else {
            name.clone()
        };
        self.steps.make(
            format!("set {what}"),
            vec![WorldEdit::Path(name, Some(viewpoint))],
            replica,
        )?;
        Ok(BuildOutcome::Tell(format!("Done: {what} is now here")))
    }

    fn begin(&mut self, errand: Errand, site: Site) {
        self.errands.spawn(errand.run(site));
    }

    /// Nothing ends the drag.
    pub fn drag(&mut self, to: Option<Reshape>, replica: &mut Replica, now: Micros) -> Result<()> {
        match (to.zip(self.settings.selected), &mut self.drag) {
            (Some((to, _)), Some(drag)) => drag.follow(to, replica, now),
            (Some((to, id)), None) => {
                self.drag
                    .insert(DraggedEntity::new(id))
                    .begin(to, &mut self.steps, replica, now)
            }
            (None, _) => self
                .drag
                .take()
                .map_or(Ok(()), |drag| drag.end(replica, now)),
        }
    }

    /// One frame. Gives what the user is to be told, if anything has ended or was refused.
    pub fn advance(&mut self, world: &mut ActiveWorld, now: Micros) -> Option<Result<String>> {
        self.settings
            .selected
            .take_if(|id| world.world().get(*id).is_none());
        self.is_choosing_parent &= self.settings.selected.is_some();
        world.note_building(self.is_out, self.settings.selected);
        let replica = world.replica_mut();
        if let Some(refusal) = self.steps.next_refusal(replica, now) {
            return Some(Err(refusal));
        }
        let finished = self
            .errands
            .try_join_next()?
            .map_err(anyhow::Error::from)
            .flatten();
        let told = |name: &str, notes: Vec<String>| {
            [format!("Done: {name}")]
                .into_iter()
                .chain(notes)
                .collect::<Vec<_>>()
                .join(". ")
        };
        let outcome = finished.and_then(|finished| match finished {
            Finished::Files(files) => {
                self.listing.files = files;
                Ok(None)
            }
            Finished::Entities {
                name,
                entities,
                notes,
            } => self
                .add(name.clone(), entities, replica)
                .map(|()| Some(told(&name, notes))),
            Finished::Edit {
                name,
                change,
                notes,
            } => self
                .steps
                .make(name.clone(), entity_edits([change]), replica)
                .map(|()| Some(told(&name, notes))),
        });
        outcome.transpose()
    }
}
