//! Compiles a world into a few plain GLB files.
//!
//! Still entities are merged into regions. One that moves or keeps changing gets a node of its own
//! until it has settled. The frame thread only keeps the books; looks, light and files are made on
//! worker threads.

mod animation;
pub mod bake;
mod chunks;

mod detail;

mod jobs;

mod moving;
mod partition;
mod people;
mod shadows;
mod slots;
mod surroundings;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use self::{
    animation::{particles::Emitter, rig::Playhead},
    bake::{baker::Baker, input::RenderInput},
    chunks::Chunks,
    detail::DetailBudget,
    jobs::Workers,
    partition::Partition,
    people::Cast,
    slots::Instance,
    surroundings::{Lighting, SKY, limiting_zones},
};
use crate::{
    assets::Assets,
    base::clock::Micros,
    entity::{Kind, braced, feed::Skipped},
    model::{
        baked::Baked,
        update::{Drawable, NodeKey, PartPose, Update},
    },
    world::{Unplaced, World},
};

const ENTITIES_PER_FRAME: usize = 2000;
const NOTICED_STEP: f64 = 0.05;
/// Only the nearest particle effects run: each sprite costs two calls a frame.
const MAX_EMITTERS: usize = 3;

#[derive(Clone, Copy)]
pub struct SceneSettings {
    pub threads: usize,
    /// Without files the scene only gathers looks, for `bake_whole`.
    pub write_files: bool,
    pub sky: bool,
    /// Someone is watching, so shadows come in by steps.
    pub fades: bool,
    /// How many entities may have a node because they move, and about how many bones may be moved.
    pub moving_nodes: usize,
    /// Nothing is shown before this time unless it is final, since the final files are likely to be cached.
    pub final_only_until: Micros,
}

/// What a frame knows.
#[derive(Clone, Copy, Default)]
pub struct FrameContext {
    pub now: Micros,
    pub server_time: Micros,
    /// Seconds that particles and animations have been running.
    pub running: f64,
    pub visitor: DVec3,
    /// While more entities are known to be coming, regions are compiled less eagerly.
    pub loading: bool,
}

pub struct Scene {
    settings: SceneSettings,
    workers: Workers,
    moment: FrameContext,
    slots: HashMap<Uuid, Instance>,
    chunks: Chunks,
    partition: Partition,
    surroundings: Lighting,
    ledger: DetailBudget,
    pressed_at: Micros,
    /// Entities with a node of their own until they settle.
    restless: BTreeSet<Uuid>,
    settling_due: Micros,
    /// Entities that have moved and for which there was no node.
    stragglers: BTreeSet<Uuid>,
    stragglers_due: Micros,
    reshaded_at: Micros,
    /// Models whose joints the compositor moves.
    players: BTreeMap<Uuid, Playhead>,
    /// Models that would play if there were room.
    understudies: BTreeSet<Uuid>,
    cast: Cast,
    /// While the world is a miniature: the largest entity that is shown, in metres.
    largest_shown: Option<f32>,
    /// Billboards and pulses, which keep their nodes.
    lively: BTreeSet<Uuid>,
    effects: BTreeSet<Uuid>,
    emitters: BTreeMap<Uuid, Emitter>,
    /// Where the visitor was when billboards were last turned and emitters chosen.
    faced_from: Option<DVec3>,
    /// (lender, borrower): the borrower's look uses the lender's material or picture.
    loans: BTreeSet<(Uuid, Uuid)>,
    /// Entities that are drawn only while the visitor is in certain zones.
    limited: BTreeSet<Uuid>,
    /// The oldest change to what blocks light that the last survey does not know of.
    survey_due: Option<Micros>,
    disturbed_at: Micros,
    surveyed_at: Micros,
    /// The steps of a fade that are still to be shown, last first.
    fades: HashMap<NodeKey, Vec<Drawable>>,
    updates: Vec<Update>,
    /// The time that the workers have spent compiling.
    pub compile_time: Duration,
}

impl Scene {
    pub fn new(assets: Arc<Assets>, settings: SceneSettings, visitor: DVec3) -> Result<Self> {
        Ok(Self {
            settings,
            workers: Workers::new(
                Baker {
                    assets: assets.clone(),
                },
                settings.threads,
            )?,
            moment: FrameContext::default(),
            slots: HashMap::new(),
            chunks: Chunks::default(),
            partition: Partition::default(),
            surroundings: Lighting::new(assets, visitor),
            ledger: DetailBudget::default(),
            pressed_at: 0,
            restless: BTreeSet::new(),
            settling_due: 0,
            stragglers: BTreeSet::new(),
            stragglers_due: 0,
            reshaded_at: 0,
            players: BTreeMap::new(),
            understudies: BTreeSet::new(),
            cast: Cast::default(),
            largest_shown: None,
            lively: BTreeSet::new(),
            effects: BTreeSet::new(),
            emitters: BTreeMap::new(),
            faced_from: None,
            loans: BTreeSet::new(),
            limited: BTreeSet::new(),
            survey_due: None,
            disturbed_at: 0,
            surveyed_at: 0,
            fades: HashMap::new(),
            updates: Vec::new(),
            compile_time: Duration::ZERO,
        })
    }

    /// One frame's work.
    pub fn advance(&mut self, world: &mut World, moment: FrameContext) -> Vec<Update> {
        let was_loading = self.moment.loading;
        // Until the first survey, entities that wait their turn count as part of the load.
        let is_first_fill = self.surroundings.lighting.occluders.is_none() && world.has_touched();
        self.moment = FrameContext {
            loading: moment.loading || is_first_fill,
            ..moment
        };
        for _ in 0..ENTITIES_PER_FRAME {
            let Some(id) = world.next_touched() else {
                break;
            };
            self.touch(world, id);
        }
        self.moment.loading = moment.loading || world.has_touched();
        self.play_rigs(world);
        self.pose_people(world);
        self.follow_motion(world);
        self.follow_surroundings(world);
        self.follow_visitor(world);
        self.collect_jobs(world);
        self.merge_settled(world);
        self.keep_within_budget(world);
        self.survey_if_due(was_loading);
        self.stop_holding_back();
        self.start_jobs();
        self.animate();
        std::mem::take(&mut self.updates)
    }

    fn touch(&mut self, world: &mut World, id: Uuid) {
        let on_joint = world
            .get(id)
            .filter(|entity| entity.parent_joint().is_some());
        if let Some(parent) = on_joint.and_then(|entity| entity.parent()) {
            self.hang_children(world, parent);
        }
        let entity = world.get(id);
        self.surroundings
            .note(world, id, self.moment.loading, self.moment.now);
        set_membership(
            &mut self.limited,
            id,
            entity.is_some_and(|entity| !limiting_zones(entity).is_empty()),
        );
        let is_effect = entity.is_some_and(|entity| entity.kind == Kind::ParticleEffect);
        if set_membership(&mut self.effects, id, is_effect) || is_effect {
            self.faced_from = None;
        }
        let styled = entity
            .filter(|entity| entity.kind == Kind::Material)
            .and_then(|entity| entity.parent());
        let borrowers = self
            .loans
            .range((id, Uuid::nil())..=(id, Uuid::max()))
            .map(|(_, borrower)| *borrower);
        for id in Vec::from_iter([id].into_iter().chain(styled).chain(borrowers)) {
            self.refresh(world, id);
        }
    }

    fn keep_within_budget(&mut self, world: &World) {
        let FrameContext { now, visitor, .. } = self.moment;
        let has_taken_effect = || {
            self.chunks
                .backlog_since()
                .is_none_or(|since| since > self.pressed_at)
        };
        if self.ledger.review(world.len(), has_taken_effect) {
            let backlog = self.chunks.backlog_since();
            self.pressed_at = now;
            self.chunks
                .relight(visitor, f64::INFINITY, visitor, backlog.unwrap_or(now));
        }
    }

    fn follow_surroundings(&mut self, world: &World) {
        let FrameContext { now, visitor, .. } = self.moment;
        // Light that waited for its image is as overdue as the wait.
        let since = self.surroundings.waiting_since().unwrap_or(now);
        let shift = self.surroundings.update(world, visitor, now);
        if !shift.entered_or_left.is_empty() {
            let affected = |id: &Uuid| {
                world.get(*id).is_some_and(|entity| {
                    limiting_zones(entity)
                        .iter()
                        .any(|zone| shift.entered_or_left.contains(zone))
                })
            };
            Vec::from_iter(self.limited.iter().copied().filter(affected))
                .into_iter()
                .for_each(|id| self.refresh(world, id));
            self.faced_from = None;
        }
        if shift.sky {
            self.refresh(world, SKY);
        }
        if shift.everything {
            self.chunks.relight(visitor, f64::INFINITY, visitor, since);
        }
        let lighting = &self.surroundings.lighting;
        if lighting
            .occluders
            .as_ref()
            .is_some_and(|occluders| occluders.origin != lighting.focus)
        {
            self.occluders(since);
        }
        shift.lamps.iter().for_each(|lamp| {
            self.chunks
                .relight(lamp.position, lamp.reach.into(), visitor, now)
        });
    }

    /// Turns the billboards, and lets the nearest particle effects run.
    fn follow_visitor(&mut self, world: &World) {
        let visitor = self.moment.visitor;
        if self
            .faced_from
            .is_some_and(|from| from.distance(visitor) < NOTICED_STEP)
        {
            return;
        }
        self.faced_from = Some(visitor);
        let showing = self
            .effects
            .iter()
            .filter(|id| self.wanted(world, **id, &[]).is_some());
        let mut effects = Vec::from_iter(
            showing.filter_map(|id| Some((world.pose(*id).ok()?.position.distance(visitor), *id))),
        );
        effects.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut before = std::mem::take(&mut self.emitters);
        self.emitters.extend(
            effects
                .into_iter()
                .take(MAX_EMITTERS)
                .map(|(_, id)| (id, before.remove(&id).unwrap_or_default())),
        );
        for id in Vec::from_iter(
            before
                .keys()
                .chain(self.emitters.keys())
                .chain(&self.lively)
                .copied(),
        ) {
            self.refresh(world, id);
        }
    }

    fn animate(&mut self) {
        let FrameContext {
            server_time,
            running,
            visitor,
            ..
        } = self.moment;
        for (id, slot) in self
            .lively
            .iter()
            .filter_map(|id| self.slots.get_key_value(id))
        {
            let tint = animation::pulse(&slot.member.input.entity, server_time);
            self.updates.extend(tint.map(|tint| {
                Update::Parts(
                    NodeKey::Entity(*id),
                    vec![PartPose {
                        placement: None,
                        tint,
                    }],
                )
            }));
        }
        for (id, emitter) in &mut self.emitters {
            if let Some(Instance { member, .. }) = self.slots.get(id) {
                let mut sprites =
                    emitter.sprites(&member.input.entity, member.pose, visitor, running);
                let pulse =
                    animation::pulse(&member.input.entity, server_time).unwrap_or(glam::Vec4::ONE);
                sprites.iter_mut().for_each(|sprite| sprite.tint *= pulse);
                self.updates
                    .push(Update::Parts(NodeKey::Entity(*id), sprites));
            }
        }
    }

    /// The answer to a swap, for each of its nodes.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) {
        match self
            .fades
            .get_mut(&node)
            .filter(|_| failure.is_none())
            .and_then(Vec::pop)
        {
            Some(step) => self.updates.push(Update::Swap(vec![(node, Some(step))])),
            None => {
                self.fades.remove(&node);
                self.chunks.shown(node, failure);
            }
        }
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self) -> Option<Micros> {
        [
            self.chunks.backlog_since(),
            self.surroundings.waiting_since(),
            self.survey_due,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Whether the whole world has been shown in its lights, though perhaps not yet with shadows.
    pub fn has_first_light(&self) -> bool {
        self.surroundings.lighting.occluders.is_some()
    }

    pub fn skipped(&self, world: &World) -> Vec<Skipped> {
        let reason = |id: Uuid| match (self.slots.get(&id), world.pose(id)) {
            (Some(slot), _) => self
                .chunks
                .failure(slot.node)
                .or_else(|| slot.member.appearance.as_ref()?.problem.clone()),
            (None, Err(Unplaced::Gone)) => None,
            (None, Err(unplaced)) => self.wanted(world, id, &[]).map(|_| unplaced.to_string()),
            (None, Ok(_)) => self
                .wanted(world, id, &[])
                .map(|_| format!("only the nearest {MAX_EMITTERS} particle effects run")),
        };
        let mut skipped = Vec::from_iter(world.domain_entities().filter_map(|entity| {
            Some(Skipped {
                reason: reason(entity.id)?,
                id: braced(entity.id),
                kind: format!("{:?}", entity.kind),
            })
        }));
        skipped.sort_by(|a, b| a.id.cmp(&b.id));
        skipped
    }

    /// An entity that is meant to be seen from where the visitor is.
    fn wanted(&self, world: &World, id: Uuid, dependencies: &[Uuid]) -> Option<RenderInput> {
        let fits = |input: &RenderInput| {
            self.largest_shown
                .is_none_or(|largest| input.entity.dimensions().max_element() <= largest)
        };
        RenderInput::of(world, id, dependencies)
            .filter(|input| self.surroundings.admits(&input.entity) && fits(input))
    }

    /// A miniature has no sky, nor any backdrop that would fill the room. `None` brings them back.
    pub fn limit_size(&mut self, world: &World, largest: Option<f32>) {
        let before = std::mem::replace(&mut self.largest_shown, largest);
        if let Some(limit) = before
            .into_iter()
            .chain(largest)
            .reduce(f32::min)
            .filter(|_| before != largest)
        {
            let large = world
                .iter()
                .filter(|entity| entity.dimensions().max_element() > limit);
            large
                .map(|entity| entity.id)
                .chain([SKY])
                .for_each(|id| self.refresh(world, id));
        }
    }

    /// Everything but the particles in one piece, as it looks now.
    pub fn bake_whole(&self) -> Baked {
        let solid = BTreeMap::from_iter(
            self.slots
                .iter()
                .filter(|(id, _)| !self.emitters.contains_key(id)),
        );
        self.workers.bake(
            solid
                .into_values()
                .map(|slot| slot.member.clone())
                .collect(),
            &self.surroundings.lighting,
        )
    }
}

/// True if that changed the set.
fn set_membership(set: &mut BTreeSet<Uuid>, id: Uuid, member: bool) -> bool {
    if member {
        set.insert(id)
    } else {
        set.remove(&id)
    }
}
