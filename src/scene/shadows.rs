//! When the world is surveyed for what blocks light.

use std::sync::Arc;

use super::{
    FrameContext, Scene,
    bake::light::{self, occlusion::Occluders},
};
use crate::{
    base::clock::{Micros, SECOND},
    model::update::NodeKey,
};

const SURVEY_INTERVAL: Micros = SECOND;

impl Scene {
    /// Shadows and occlusion follow once everything that they depend on is on show. Only the load itself puts
    /// the first survey off, or a world that changes on every frame would never have one.
    pub(super) fn survey_if_due(&mut self, was_loading: bool) {
        let FrameContext { now, loading, .. } = self.moment;
        if !self.has_first_light() && (loading || was_loading || self.survey_due.is_none()) {
            self.survey_due = Some(now);
        }
        if self.survey_due.is_none() {
            return;
        }
        let backlog = self
            .chunks
            .backlog_since()
            .into_iter()
            .chain(self.surroundings.waiting_since())
            .min();
        let ready = |due: &Micros| {
            !loading
                && backlog.is_none_or(|since| since > *due)
                && now >= self.surveyed_at + SURVEY_INTERVAL
        };
        if let Some(due) = self.survey_due.filter(ready) {
            // A later change that is not compiled yet needs a survey of its own.
            self.survey_due = backlog
                .filter(|since| *since <= self.disturbed_at)
                .map(|_| self.disturbed_at);
            self.occluders(due);
        }
    }

    pub(super) fn occluders(&mut self, since: Micros) {
        let still = self
            .slots
            .iter()
            .filter(|(_, slot)| matches!(slot.node, NodeKey::Region(_)));
        let casters = still.filter_map(|(id, slot)| {
            Some((
                *id,
                slot.member.appearance.as_ref()?.clone(),
                slot.member.pose,
            ))
        });
        let lighting = &mut self.surroundings.lighting;
        lighting.occluders = Some(Arc::new(Occluders::new(lighting.focus, casters)));
        self.surveyed_at = self.moment.now;
        self.chunks.relight(
            lighting.focus,
            light::OCCLUSION_REACH,
            self.moment.visitor,
            since,
        );
    }

    pub(super) fn stop_holding_back(&mut self) {
        let FrameContext { now, visitor, .. } = self.moment;
        let until = self.settings.final_only_until;
        if until > 0 && (now >= until || self.has_first_light()) {
            self.settings.final_only_until = 0;
            let since = self.backlog_since().unwrap_or(now);
            self.chunks.relight(visitor, f64::INFINITY, visitor, since);
        }
    }
}
