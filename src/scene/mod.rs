//! Bakes a world into a few plain GLB files.
//!
//! Still entities are merged into regions. One that moves or keeps changing gets a node of its own
//! until it has settled. The frame thread only keeps the books, in `track`; appearances, light and files are
//! made on worker threads, in `bake`.

mod animation;
mod bake;
mod keep;
mod pictures;
mod results;
mod roof;
mod skipped;
#[cfg(test)]
mod tests;
mod track;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use self::{
    bake::{
        baker::{self, Baker},
        finish::Display,
        light::{Layer, OCCLUSION_REACH},
    },
    keep::KeepSchedule,
    track::{
        chunks::Downloads,
        detail::DetailBudget,
        filters::Filters,
        last_bake::{LastBake, Preview},
        later_maps::LaterMaps,
        lighting::{Choice, Lighting},
        occluders::OccluderSchedule,
        pace::Urgency,
        placer::{Pass, Placer},
        queue::{BakeQueue, BakeSources},
        sky::Sky,
        sky_light::SkyLighting,
        workers::{TaskRunner, WorkerPool, Workers, painting_thread},
    },
};
use crate::{
    assets::{Assets, SharedAsset},
    base::clock::Micros,
    entity::{Aspects, Kind, feed::Skipped, prop},
    model::{
        baked::Baked,
        update::{NodeKey, SkyLightState, Update},
    },
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
    },
};

const ENTITIES_PER_FRAME: usize = 2000;
const INTEREST: Aspects = Aspects::EXISTENCE
    .union(Aspects::POSE)
    .union(Aspects::APPEARANCE)
    .union(Aspects::JOINTS)
    .union(Aspects::LIGHT)
    .union(Aspects::ZONE);

#[derive(Clone, Copy)]
pub struct SceneSettings {
    pub threads: usize,
    /// Without files the scene only gathers appearances, for `bake_whole`.
    pub write_files: bool,
    pub sky: bool,
    /// The compositor's sky light may be set, for reflections.
    pub gloss: bool,
    /// In the middle of the display, if there is one.
    pub pixels_per_radian: Option<f32>,
    /// Someone is watching, so shadows fade in and do not wait for slow downloads, the last visit's bake is shown at
    /// once, and moving light is paced.
    pub is_watched: bool,
    /// How many entities may have a node of their own, and how many bones may be moved.
    pub moving_nodes: usize,
    /// How many a pixel of the compositor keeps, if there is a limit.
    pub translucent_layers: Option<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct FrameContext {
    pub now: Micros,
    /// Seconds that particles have been running.
    pub running: f64,
    pub eye: DVec3,
    /// While more entities are known to be coming, regions are baked less eagerly.
    pub is_loading: bool,
}

pub struct Scene {
    settings: SceneSettings,
    assets: Arc<Assets>,
    changes: ChangeQueue,
    placer: Placer,
    lighting: Lighting,
    sky: Sky,
    sky_light: SkyLighting,
    display: Display,
    roof: roof::RoofCut,
    later_maps: LaterMaps,
    occluders: OccluderSchedule,
    detail: DetailBudget,
    queue: BakeQueue,
    filters: Filters,
    painting: TaskRunner,
    preview: Option<Preview>,
    keeping: KeepSchedule,
}

impl Scene {
    /// The world's last complete bake is kept under its `address`.
    pub fn new(
        world: &World,
        address: String,
        assets: Arc<Assets>,
        settings: SceneSettings,
        frame: FrameContext,
    ) -> Result<Self> {
        let workers = Box::new(WorkerPool::new(
            Baker::new(assets.clone()),
            settings.threads,
        )?);
        Ok(Self::with_workers(
            world,
            address,
            assets,
            (workers, painting_thread()?),
            settings,
            frame,
        ))
    }

    fn with_workers(
        world: &World,
        address: String,
        assets: Arc<Assets>,
        (workers, painting): (Box<dyn Workers>, TaskRunner),
        settings: SceneSettings,
        frame: FrameContext,
    ) -> Self {
        let last = LastBake::find(&address, settings.gloss, &assets.cache)
            .filter(|_| settings.write_files);
        let mut queue = BakeQueue::new(workers, settings);
        if let Some(last) = &last {
            queue.resume(&last.plan.regions);
        }
        Self {
            settings,
            changes: ChangeQueue::new(world, INTEREST),
            placer: Placer::new(settings),
            lighting: Lighting::new(assets.clone()),
            sky: Sky::new(frame.eye.round()),
            sky_light: SkyLighting::default(),
            roof: roof::RoofCut::default(),
            display: Display {
                cut_at: None,
                pixels_per_radian: settings.pixels_per_radian,
                has_sky_light: false,
            },
            later_maps: LaterMaps::default(),
            occluders: OccluderSchedule::default(),
            detail: DetailBudget::new(
                last.as_ref()
                    .map(|last| last.plan.detail)
                    .unwrap_or_default(),
            ),
            queue,
            filters: Filters::new(assets.cache.clone(), settings.is_watched),
            preview: last.map(|last| match settings.is_watched {
                true => Preview::open(
                    last,
                    settings.sky,
                    assets.cache.clone(),
                    &painting,
                    frame.now,
                ),
                false => Preview::unseen(),
            }),
            painting,
            keeping: KeepSchedule::new(address),
            assets,
        }
    }

    /// One frame. Everything that can make a node stale comes before the bakes start, so that none waits a frame.
    pub fn update(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        mut frame: FrameContext,
    ) -> Vec<Update> {
        let mut updates = Vec::new();
        self.take_changes(world, changes, frame, &mut updates);
        frame.is_loading |= self.has_changes_waiting();
        self.collect_bakes(world, frame, &mut updates);
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates: &mut updates,
        };
        self.placer.follow_movers(pass);
        self.placer.follow_eye(pass);
        self.placer.hand_out_nodes(pass);
        self.follow_light(world, frame);
        updates.extend(self.follow_sky_light(world, frame));
        self.follow_occluders(world, frame);
        updates.extend(self.sky.turn(world));
        self.paint(frame, &mut updates);
        self.follow_preview(frame, &mut updates);
        self.start_bakes(frame);
        updates.extend(self.placer.animate(world, frame));
        updates.extend(self.placer.instances_mut().faces.take_updates());
        updates
    }

    /// Every move is shown on its own frame. Other changes wait their turn.
    fn take_changes(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        let has_first_light = self.has_first_light();
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates,
        };
        for &(id, aspects) in changes {
            if aspects & INTEREST == Aspects::POSE {
                self.lighting.note(world, id);
                self.placer.follow_move(id, pass);
            } else {
                self.changes.push(id, aspects);
            }
        }
        // Until the first light, entities that wait their turn count as part of the load.
        pass.frame.is_loading |= !has_first_light;
        let taken = self.changes.take(ENTITIES_PER_FRAME);
        for (id, _) in &taken {
            self.lighting.note(world, *id);
        }
        self.placer.take_changes(&taken, pass);
    }

    fn follow_light(&mut self, world: &World, mut frame: FrameContext) {
        let FrameContext { now, eye, .. } = frame;
        frame.is_loading |= !self.has_first_light();
        self.review_detail(world, frame);
        // Light that waited for its image is as overdue as the wait.
        let since = self.lighting.waiting_since().unwrap_or(now);
        let change = self.lighting.update(world, self.detail.bias(), frame);
        if change.sky {
            self.choose_sky(world, now);
        }
        if let Some(urgency) = change.everything {
            self.queue.relight_all(urgency, eye, since);
            if urgency == Urgency::Urgent {
                self.keeping.note_lasting_change(now);
            }
        }
        let urgency = if frame.is_loading {
            Urgency::Urgent
        } else {
            Urgency::Paced
        };
        for lamp in change.lamps {
            self.queue
                .relight(lamp.position, lamp.reach.into(), urgency, eye, now);
        }
    }

    pub fn note_sky_light(&mut self, state: SkyLightState) {
        self.sky_light.set_state(state);
    }

    fn follow_sky_light(&mut self, world: &World, frame: FrameContext) -> Option<Update> {
        let is_full_size = self.placer.instances().size_limit().is_none();
        let is_in_use = self.settings.gloss && is_full_size && self.sky_light.is_available();
        if std::mem::replace(&mut self.display.has_sky_light, is_in_use) != is_in_use
            && self.has_shadows()
        {
            self.queue.relight_all(Urgency::Urgent, frame.eye, 0);
        }
        let environment = &self.lighting.input().environment;
        is_in_use.then(|| {
            self.sky_light
                .update(world, environment, &self.assets, &self.painting)
        })?
    }

    fn review_detail(&mut self, world: &World, frame: FrameContext) {
        let (finished, begun) = self.assets.progress();
        if self.detail.review(
            world.len(),
            !frame.is_loading && self.has_first_light() && finished == begun,
        ) {
            self.queue.relight_all(
                Urgency::Urgent,
                frame.eye,
                self.backlog_since().unwrap_or(frame.now),
            );
            self.keeping.note_lasting_change(frame.now);
        }
    }

    fn follow_occluders(&mut self, world: &World, frame: FrameContext) {
        let FrameContext { now, eye, .. } = frame;
        let downloads = match self.settings.is_watched {
            true => self.occluders.patience(self.assets.progress().0, now),
            false => Downloads::Counted,
        };
        let for_maps = self
            .later_maps
            .waiting_since()
            .filter(|_| downloads == Downloads::Counted && !self.has_shadows());
        let backlog = || {
            earliest([
                for_maps,
                bake_backlog(&self.queue, &self.lighting, &self.placer, downloads),
            ])
        };
        let due = self.occluders.poll(backlog, frame.is_loading, now);
        if let Some(since) = due
            && self
                .later_maps
                .begin(self.placer.instances(), &self.assets, since)
        {
            return self.occluders.put_off(since);
        }
        // All maps come with the first shadows, even where there are none.
        let reach = if self.has_shadows() {
            OCCLUSION_REACH
        } else {
            f64::INFINITY
        };
        let light = self.lighting.input();
        let centre = light.focus.centre;
        // Whatever moves the focus or turns the sun has every node baked again.
        let is_misplaced = light.occluders.as_ref().is_some_and(|occluders| {
            (occluders.origin, occluders.shadows_from) != (centre, light.environment.shadows_from())
        });
        if due.is_some() || is_misplaced {
            tracing::debug!(%centre, "gathering what blocks light");
            self.lighting.set_occluders(self.occluders.gather(
                world,
                self.placer.instances(),
                light,
            ));
        }
        if let Some(since) = due {
            self.queue
                .relight(centre, reach, Urgency::Urgent, eye, since);
        }
    }

    fn choose_sky(&mut self, world: &World, now: Micros) {
        let is_shown = self.settings.sky && self.placer.instances().size_limit().is_none();
        let choice = if is_shown {
            Choice::of(world, prop::SKYBOX_MODE)
        } else {
            Choice::Disabled
        };
        if self.sky.choose(world, choice) {
            self.queue
                .mark_stale(NodeKey::Sky, Urgency::Urgent, f64::MAX, now);
        }
    }

    fn paint(&mut self, frame: FrameContext, updates: &mut Vec<Update>) {
        for update in &*updates {
            if let Update::Move(node, pose) = update {
                self.filters.note_move(*node, *pose, frame.now);
            }
        }
        updates.extend(self.filters.update(
            self.lighting.input(),
            &self.painting,
            &mut self.queue,
            frame.now,
        ));
    }

    fn start_bakes(&mut self, frame: FrameContext) {
        let mut sources = BakeSources {
            instances: self.placer.instances_mut(),
            sky: &self.sky,
            light: self.lighting.input(),
            bias: self.detail.bias(),
            display: self.display,
        };
        self.queue.start_due(&mut sources, frame);
    }

    /// Takes the compositor's answer to a swap, for one of its nodes. Gives the next step of a fade.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) -> Option<Update> {
        if let (NodeKey::Preview(_), Some(preview)) = (node, &mut self.preview) {
            preview.note_answer();
        }
        self.queue.shown(node, failure)
    }

    /// A miniature has no sky, nor any backdrop that would fill the room. `None` brings them back.
    pub fn limit_size(&mut self, world: &World, largest: Option<f32>, now: Micros) {
        if self.placer.instances().size_limit() == largest {
            return;
        }
        for id in self.placer.instances_mut().limit_size(world, largest) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
        self.choose_sky(world, now);
    }

    /// Gives an entity a node of its own before it is edited, so that no edit waits for a whole region's bake.
    pub fn pin(&mut self, id: Option<Uuid>) {
        let before = self.placer.pin(id);
        for id in [before, id].into_iter().flatten().filter(|_| before != id) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
    }

    /// Bakes again whatever lacked an asset, since one that had failed has loaded, and whatever uses an outdated one.
    pub fn retry_assets(&mut self, outdated: &[SharedAsset], now: Micros) {
        for (id, instance) in self.placer.instances().iter() {
            if instance.may_use(outdated) {
                self.changes
                    .push(id, Aspects::EXISTENCE | Aspects::APPEARANCE);
            }
        }
        self.lighting.retry_images();
        if self.sky.retry_image(outdated) {
            self.queue
                .mark_stale(NodeKey::Sky, Urgency::Urgent, f64::MAX, now);
        }
    }

    /// Whether changes wait for their turn. They are not in the backlog until they have had it.
    pub fn has_changes_waiting(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self) -> Option<Micros> {
        self.backlog(Downloads::Counted)
    }

    fn backlog(&self, downloads: Downloads) -> Option<Micros> {
        earliest([
            bake_backlog(&self.queue, &self.lighting, &self.placer, downloads),
            self.occluders.due_since(),
            self.filters.backlog_since(),
            self.preview.as_ref().map(|_| 0),
            (self.display.has_sky_light && self.sky_light.is_awaited()).then_some(0),
        ])
    }

    /// Whether the whole world has been shown in its lights, though perhaps not yet with shadows.
    pub fn has_first_light(&self) -> bool {
        self.later_maps.has_begun()
    }

    /// Whether bakes now get their shadows, and all their maps.
    fn has_shadows(&self) -> bool {
        self.lighting.input().occluders.is_some()
    }

    pub fn bake_time(&self) -> Duration {
        self.queue.bake_time()
    }

    pub fn skipped(&self, world: &World) -> Vec<Skipped> {
        skipped::list(
            world,
            self.placer.instances(),
            self.placer.budget(),
            &self.queue,
        )
    }

    /// Why, if there are entities to draw and none of their files could be shown.
    pub fn total_failure(&self) -> Option<String> {
        let instances = self.placer.instances().iter().map(|(_, instance)| instance);
        let drawn = instances.filter(|instance| {
            instance
                .appearance()
                .is_some_and(|appearance| appearance.triangles() > 0)
        });
        let failures: Option<Vec<_>> = drawn
            .map(|instance| self.queue.failure(instance.node()))
            .collect();
        failures?.pop()
    }

    /// Everything but the sky and the particles in one piece, as it looks now.
    pub fn bake_whole(&self) -> Baked {
        let mut members = Vec::from_iter(
            self.placer
                .instances()
                .iter()
                .map(|(_, instance)| self.with_still_picture(instance.bake_input())),
        );
        members.retain(|member| member.input.entity.kind != Kind::ParticleEffect);
        members.sort_by_key(|member| member.id());
        let frame = baker::region_frame(&members);
        baker::bake(&mut members, self.lighting.input(), &[Layer::Whole], frame).0
    }
}

fn bake_backlog(
    queue: &BakeQueue,
    lighting: &Lighting,
    placer: &Placer,
    downloads: Downloads,
) -> Option<Micros> {
    earliest([
        queue.backlog_since(downloads),
        lighting
            .waiting_since()
            .filter(|_| downloads == Downloads::Counted),
        placer.budget().stale_since(),
    ])
}

fn earliest(times: impl IntoIterator<Item = Option<Micros>>) -> Option<Micros> {
    times.into_iter().flatten().min()
}
