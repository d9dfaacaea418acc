//! What a session tells its panel.

use uuid::Uuid;

use super::{
    LiveSession,
    saved_places::{Spot, position_text},
    summary,
};
use crate::{
    scripts::AppButton,
    stardust::panel::{AppRow, PanelState},
};

fn app_rows(buttons: Vec<(Uuid, AppButton)>) -> Vec<AppRow> {
    let row = |(id, button): (Uuid, AppButton)| AppRow {
        id,
        text: button.text,
        is_active: button.is_active,
        closes_panel: button.closes_panel,
    };
    buttons.into_iter().map(row).collect()
}

impl LiveSession {
    pub(super) fn panel_state(&self) -> PanelState {
        let meter = self.audio.meter();
        let add_bar = |state: PanelState| PanelState {
            microphone: self.audio.is_recording(),

            awaits_push: meter.awaits_push,
            is_sitting: self.player.is_sitting(),
            ..state
        };
        if !self.ui.is_panel_open() {
            return add_bar(PanelState::default());
        }
        let world = self.location.world();
        let here = world.map(|world| Spot {
            address: world.request().address.clone(),
            feet: self.visitor.feet,
        });
        add_bar(PanelState {
            position: here
                .as_ref()
                .map(|here| position_text(here.feet))
                .unwrap_or_default(),
            account: self.tasks.account(),
            place: self.location.name().into(),
            status: world.map_or("Choose a place to go to".into(), summary::state),
            question: self.navigator.question(),
            script_question: self.questions.shown(),
            apps: world
                .map(|world| world.scripting().buttons().map(app_rows))
                .unwrap_or_default(),
            avatar_offer: self.profile.offer(),
            is_flying: self.walking.walker.wants_flight(),
            passes_walls: self.walking.walker.wants_no_walls(),
            preferences: self.profile.preferences().clone(),
            name: self.profile.outfit().name.clone(),
            avatar: self
                .profile
                .outfit()
                .avatar
                .as_ref()
                .map(ToString::to_string),
            size: self.visitor.scale,
            build: world
                .map(|world| self.builder.panel_state(world))
                .unwrap_or_default(),
            can_go_back: self.navigator.back().is_some(),
            is_tabletop: self.player.wants_tabletop(),
            runs_scripts: !self.config.no_scripts
                && world.is_none_or(|world| world.scripting().is_allowed()),
            shows_pages: world.is_some_and(|world| world.pages.is_on()),
            failures: world.map(summary::failures).unwrap_or_default(),
            people: world
                .map(|world| self.muted.rows(world.replica().world()))
                .unwrap_or_default(),
            ..self
                .saved
                .describe(self.listed.describe(PanelState::default()), here.as_ref())
        })
    }
}
