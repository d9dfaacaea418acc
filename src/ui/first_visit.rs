//! Shows the card of each device's controls, once.

use crate::{
    base::{
        clock::{Micros, SECOND},
        preferences::Preferences,
    },
    stardust::{
        input::{Device, Input},
        panel::{Panel, PanelRequest},
    },
};

const CARD_TIME: Micros = 30 * SECOND;

#[derive(Default)]
pub struct FirstVisit {
    /// What the user has last used, or else the first that was seen.
    device: Option<Device>,
    card_until: Option<Micros>,
}

impl FirstVisit {
    /// The card waits until there is a world to try the controls in.
    pub fn follow(
        &mut self,
        inputs: &[Input],
        panel: &mut Panel,
        preferences: &Preferences,
        has_world: bool,
        now: Micros,
    ) -> Option<PanelRequest> {
        let in_use = inputs
            .iter()
            .find(|input| input.is_in_use())
            .map(|input| input.device);
        self.device = in_use
            .or(self.device)
            .or(inputs.first().map(|input| input.device));
        let device = self.device?;
        panel.set_device(device);
        if self.card_until.take_if(|until| now >= *until).is_some() {
            panel.set_card(false);
        }
        (has_world && !preferences.controls_seen.contains(device.word())).then(|| {
            self.card_until = Some(now + CARD_TIME);
            panel.set_card(true);
            PanelRequest::NoteControlsSeen(device)
        })
    }
}
