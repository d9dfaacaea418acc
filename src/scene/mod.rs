//! Compiles a world into a few plain GLB files.
//!
//! Still entities are merged into regions. One that moves or keeps changing gets a node of its own
//! until it has settled. The frame thread only keeps the books; looks, light and files are made on
//! worker threads.

mod bake;
mod chunks;
mod compile;
mod geometry;
pub mod glb;
mod item;
mod light;
mod look;
mod partition;
pub mod update;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, mpsc},
};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use self::{
    bake::Baked,
    chunks::Chunks,
    compile::{Compiled, Job, Member, Workshop},
    item::Item,
    look::Look,
    partition::Partition,
    update::{NodeKey, Swap, Update},
};
use crate::{
    assets::Assets,
    basics::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    entity::{Kind, braced, feed::Skipped},
    world::{Unplaced, World},
};

const ENTITIES_PER_FRAME: usize = 2000;
/// Each node costs the compositor descriptors, and time on every frame.
const MAX_OWN_NODES: usize = 48;
const SETTLE_TIME: Micros = 5 * SECOND;
/// This many triangles weigh as much as one more entity when regions are sized.
const TRIANGLES_PER_WEIGHT: usize = 1000;

pub struct Settings {
    pub threads: usize,
    /// Without files the scene only gathers looks, for `bake_whole`.
    pub write_files: bool,
    /// Where the visitor arrives. Regions are most precise near it.
    pub arrival: DVec3,
}

pub struct Scene {
    workshop: Arc<Workshop>,
    workers: rayon::ThreadPool,
    finished: (mpsc::Sender<Vec<Compiled>>, mpsc::Receiver<Vec<Compiled>>),
    jobs_running: usize,
    slots: HashMap<Uuid, Slot>,
    chunks: Chunks,
    partition: Partition,
    /// Entities with a node of their own, and when each last changed.
    restless: BTreeMap<Uuid, Micros>,
    /// (lender, borrower): the borrower's look uses the lender's material or picture.
    loans: BTreeSet<(Uuid, Uuid)>,
    visitor: DVec3,
    loading: bool,
    updates: Vec<Update>,
}

struct Slot {
    item: Arc<Item>,
    pose: Pose,
    node: NodeKey,
    /// The latest look made, and whether it is of this item and waits for nothing.
    look: Option<(Arc<Look>, bool)>,
    changed_at: Option<Micros>,
}

impl Scene {
    pub fn new(assets: Arc<Assets>, settings: Settings) -> Result<Self> {
        let workers = rayon::ThreadPoolBuilder::new()
            .num_threads(settings.threads)
            .thread_name(|_| "compile".into());
        Ok(Self {
            workshop: Arc::new(Workshop {
                assets,
                arrival: settings.arrival,
                write_files: settings.write_files,
            }),
            workers: workers.build()?,
            finished: mpsc::channel(),
            jobs_running: 0,
            slots: HashMap::new(),
            chunks: Chunks::default(),
            partition: Partition::default(),
            restless: BTreeMap::new(),
            loans: BTreeSet::new(),
            visitor: settings.arrival,
            loading: true,
            updates: Vec::new(),
        })
    }

    /// One frame's work. While the world is still `loading`, regions are compiled less eagerly.
    pub fn advance(
        &mut self,
        world: &mut World,
        visitor: DVec3,
        loading: bool,
        now: Micros,
    ) -> Vec<Update> {
        (self.visitor, self.loading) = (visitor, loading);
        for _ in 0..ENTITIES_PER_FRAME {
            let Some(id) = world.next_touched() else {
                break;
            };
            let styled = world
                .get(id)
                .filter(|entity| entity.kind == Kind::Material)
                .and_then(|entity| entity.parent());
            let borrowers = self
                .loans
                .range((id, Uuid::nil())..=(id, Uuid::max()))
                .map(|(_, borrower)| *borrower);
            for id in Vec::from_iter([id].into_iter().chain(styled).chain(borrowers)) {
                self.refresh(world, id, now);
            }
        }
        self.loading |= world.has_touched();
        while let Ok(job) = self.finished.1.try_recv() {
            self.collect(world, job, now);
        }
        self.merge_settled(now);
        self.start_jobs(now);
        std::mem::take(&mut self.updates)
    }

    /// Brings the books up to date with one entity.
    fn refresh(&mut self, world: &World, id: Uuid, now: Micros) {
        let old = self.slots.remove(&id);
        let borrowed = old
            .as_ref()
            .and_then(|slot| slot.look.as_ref())
            .map_or(&[][..], |(look, _)| &look.borrowed);
        let placed = Item::of(world, id, borrowed).zip(world.pose(id).ok());
        for lender in old.iter().flat_map(|slot| slot.item.lenders()) {
            self.loans.remove(&(lender, id));
        }
        let Some((item, pose)) = placed else {
            if let Some(old) = old {
                self.restless.remove(&id);
                self.chunks.remove(old.node, id, now);
            }
            return;
        };
        self.loans.extend(item.lenders().map(|lender| (lender, id)));
        let slot = match old {
            Some(old) => self.change(id, old, item, pose, now),
            None => {
                let node = self.partition.region_at(pose.position);
                self.chunks
                    .insert(node, id, pose.position.distance(self.visitor), now);
                Slot {
                    item: Arc::new(item),
                    pose,
                    node,
                    look: None,
                    changed_at: None,
                }
            }
        };
        self.slots.insert(id, slot);
    }

    fn change(&mut self, id: Uuid, mut slot: Slot, item: Item, pose: Pose, now: Micros) -> Slot {
        let (restyled, moved) = (!item.looks_like(&slot.item), pose != slot.pose);
        if !restyled && !moved {
            return slot;
        }
        // Fetching a lender that its look asked for is no sign of restlessness.
        let edited = !self.loading
            && slot
                .look
                .as_ref()
                .is_some_and(|(look, _)| slot.item.has_all(&look.borrowed));
        if restyled {
            slot.item = Arc::new(item);
            slot.look = slot.look.map(|(look, _)| (look, false));
        }
        slot.pose = pose;
        let again = slot
            .changed_at
            .is_some_and(|changed_at| now < changed_at + SETTLE_TIME);
        slot.changed_at = edited.then_some(now).or(slot.changed_at);

        let had_own_node = slot.node == NodeKey::Entity(id);
        let mut node = self.partition.region_at(pose.position);
        if had_own_node || edited && (moved || again) && self.restless.len() < MAX_OWN_NODES {
            node = NodeKey::Entity(id);
            self.restless.insert(id, now);
        }
        if had_own_node && moved {
            self.updates.push(Update::Move(node, pose));
        }
        if restyled || !had_own_node {
            self.chunks.transfer(
                id,
                slot.node,
                node,
                pose.position.distance(self.visitor),
                now,
            );
        }
        Slot { node, ..slot }
    }

    fn merge_settled(&mut self, now: Micros) {
        for (id, _) in self
            .restless
            .extract_if(.., |_, changed_at| now >= *changed_at + SETTLE_TIME)
        {
            if let Some(slot) = self.slots.get_mut(&id) {
                let region = self.partition.region_at(slot.pose.position);
                self.chunks.transfer(
                    id,
                    std::mem::replace(&mut slot.node, region),
                    region,
                    f64::MAX,
                    now,
                );
            }
        }
    }

    fn start_jobs(&mut self, now: Micros) {
        while self.jobs_running <= self.workers.current_num_threads()
            && let Some(group) = self.chunks.next_due(self.loading, now)
        {
            if group.iter().any(|node| self.split_if_heavy(*node, now)) {
                continue;
            }
            let jobs = Vec::from_iter(group.into_iter().map(|node| self.job(node, now)));
            let (workshop, finished) = (self.workshop.clone(), self.finished.0.clone());
            self.jobs_running += 1;
            self.workers.spawn(move || {
                // The scene may be gone by now, and then nobody needs the result.
                let _ = finished.send(workshop.compile(jobs));
            });
        }
    }

    fn split_if_heavy(&mut self, region: NodeKey, now: Micros) -> bool {
        let members = Vec::from_iter(self.chunks.members(region).map(|id| (id, &self.slots[&id])));
        let triangles = |slot: &Slot| slot.look.as_ref().map_or(0, |(look, _)| look.triangles());
        let weight = members.len()
            + members
                .iter()
                .map(|(_, slot)| triangles(slot))
                .sum::<usize>()
                / TRIANGLES_PER_WEIGHT;
        let positions = Vec::from_iter(members.iter().map(|(_, slot)| slot.pose.position));
        if weight <= self.partition.weight_limit() || !self.partition.split(region, &positions) {
            return false;
        }
        for id in Vec::from_iter(self.chunks.members(region)) {
            if let Some(slot) = self.slots.get_mut(&id) {
                slot.node = self.partition.region_at(slot.pose.position);
                self.chunks.transfer(
                    id,
                    region,
                    slot.node,
                    slot.pose.position.distance(self.visitor),
                    now,
                );
            }
        }
        true
    }

    fn job(&mut self, node: NodeKey, now: Micros) -> Job {
        self.chunks.begin(node, now);
        let member = |id| {
            let slot: &Slot = &self.slots[&id];
            Member {
                item: slot.item.clone(),
                pose: slot.pose,
                look: slot.look.clone(),
            }
        };
        Job {
            node,
            members: self.chunks.members(node).map(member).collect(),
            visitor: self.visitor,
        }
    }

    fn collect(&mut self, world: &World, job: Vec<Compiled>, now: Micros) {
        self.jobs_running -= 1;
        let mut swap = Swap::default();
        for Compiled {
            node,
            new_looks,
            drawable,
        } in job
        {
            self.chunks.compiled(
                node,
                new_looks
                    .iter()
                    .flat_map(|(_, look)| look.tickets.clone())
                    .collect(),
                now,
            );
            for (item, look) in new_looks {
                let id = item.entity.id;
                let Some(slot) = self.slots.get_mut(&id) else {
                    continue;
                };
                let wants_more = !item.has_all(&look.borrowed);
                let current = Arc::ptr_eq(&slot.item, &item) && look.tickets.is_empty();
                slot.look = Some((look, current));
                if wants_more {
                    self.refresh(world, id, self.chunks.backlog_since().unwrap_or(now));
                }
            }
            match drawable {
                Ok(mut drawable) => {
                    if let (NodeKey::Entity(id), Some(drawable)) = (node, &mut drawable) {
                        drawable.pose = self
                            .slots
                            .get(&id)
                            .filter(|slot| slot.node == node)
                            .map_or(drawable.pose, |slot| slot.pose);
                    }
                    swap.push((node, drawable));
                }
                Err(error) => {
                    self.shown(node, Some(format!("its file could not be made: {error:#}")))
                }
            }
        }
        self.updates.push(Update::Swap(swap));
    }

    /// The answer to a swap, for each of its nodes.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) {
        self.chunks.shown(node, failure);
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self) -> Option<Micros> {
        self.chunks.backlog_since()
    }

    pub fn skipped(&self, world: &World) -> Vec<Skipped> {
        let reason = |id: Uuid| match (self.slots.get(&id), world.pose(id)) {
            (Some(slot), _) => self
                .chunks
                .failure(slot.node)
                .or_else(|| slot.look.as_ref()?.0.problem.clone()),
            (None, Ok(_) | Err(Unplaced::Gone)) => None,
            (None, Err(unplaced)) => Item::of(world, id, &[]).map(|_| unplaced.to_string()),
        };
        let mut skipped = Vec::from_iter(world.entities().filter_map(|entity| {
            Some(Skipped {
                reason: reason(entity.id)?,
                id: braced(entity.id),
                kind: format!("{:?}", entity.kind),
            })
        }));
        skipped.sort_by(|a, b| a.id.cmp(&b.id));
        skipped
    }

    /// Everything in one piece, as it looks now.
    pub fn bake_whole(&self) -> Baked {
        let slots = BTreeMap::from_iter(&self.slots);
        let looks = slots
            .values()
            .filter_map(|slot| Some((&*slot.look.as_ref()?.0, slot.pose)))
            .collect();
        let workshop = &self.workshop;
        self.workers.install(|| workshop.bake_region(looks))
    }
}
