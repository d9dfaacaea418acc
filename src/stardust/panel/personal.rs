//! The pages about the user: how they move, how they look and what they hear.

use lucide_icons::Icon;

use super::{
    Page, Panel, PanelRequest, Press, TextField,
    cells::{Cell, SMALL_SIZE, stepper},
    layout::{PageRows, Row},
};
use crate::{
    base::preferences::{Comfort, SIZES, SPEEDS, SoundPreferences, VOLUMES},
    stardust::sheet::{Caption, INK},
};

fn switch(name: &str, is_on: bool, request: PanelRequest) -> Row {
    Row::of([Cell::switch(name, is_on, request)])
}

impl Panel {
    pub(super) fn moving(&self) -> PageRows {
        let state = &self.state;
        let comfort = state.preferences.comfort;
        let choose = PanelRequest::Comfort;
        let (teleport_only, smooth_turning) = (!comfort.teleport_only, !comfort.smooth_turning);
        let (icon, flight) = if state.is_flying {
            (Icon::Footprints, "Land")
        } else {
            (Icon::Bird, "Fly")
        };
        PageRows::of(vec![
            Row::of([
                Cell::tab(Icon::Shirt, "Avatar", Press::Show(Page::Avatar)),
                Cell::tab(Icon::Volume2, "Sound", Press::Show(Page::Sound)),
                Cell::tab(icon, flight, PanelRequest::Fly),
            ])
            .high(72.0),
            Row::of(stepper(
                ["Slower", "Speed", "Faster"],
                &SPEEDS,
                comfort.speed,
                |speed| choose(Comfort { speed, ..comfort }),
            )),
            switch(
                "Teleport only",
                comfort.teleport_only,
                choose(Comfort {
                    teleport_only,
                    ..comfort
                }),
            ),
            switch(
                "Smooth turning",
                comfort.smooth_turning,
                choose(Comfort {
                    smooth_turning,
                    ..comfort
                }),
            ),
            switch(
                "Seated height",
                comfort.seated_lift.is_some(),
                PanelRequest::Seated,
            ),
            switch(
                "Pass through walls",
                state.passes_walls,
                PanelRequest::Walls,
            ),
        ])
    }

    pub(super) fn avatar(&self) -> PageRows {
        let state = &self.state;
        let [name, rename] = self.entry(
            TextField::DisplayName,
            &format!("Name: {}", state.name),
            "Rename",
        );
        let avatar = state.avatar.as_deref().unwrap_or("An avatar's URL");
        let [model, wear] = self.entry(TextField::Worn, "A model's URL", "Wear");
        let body_part = Cell::button(
            None,
            &format!("On: {}", self.body_part.word()),
            Press::NextBodyPart,
        );
        let above = vec![
            Row::note("How others see you"),
            Row::of([name, self.keyboard_button(), rename]),
            Row::of(self.entry(TextField::Avatar, avatar, "Change")),
            Row::of([model, body_part.wide(140.0), wear]),
        ];
        let mut list = vec![Row::of(stepper(
            ["Smaller", "Size", "Larger"],
            &SIZES,
            state.size,
            PanelRequest::Resize,
        ))];
        let plain = || {
            Cell::button(
                None,
                "Use the plain figure",
                PanelRequest::ChangeAvatar(String::new()),
            )
        };
        list.extend(state.avatar.as_ref().map(|_| Row::of([plain()])));
        list.extend(state.preferences.worn.iter().map(|model| {
            let file = model.url.rsplit('/').next().unwrap_or_default();
            Row::of([
                Cell::text(Caption::new(
                    &format!("{}: {file}", model.on.word()),
                    SMALL_SIZE,
                    INK,
                )),
                Cell::button(None, "Take off", PanelRequest::TakeOff(Some(model.clone())))
                    .wide(100.0),
            ])
        }));
        PageRows {
            above,
            list,
            below: Vec::new(),
        }
    }

    pub(super) fn sound(&self) -> PageRows {
        let sound = self.state.preferences.sound;
        let choose = PanelRequest::Sound;
        let (push_to_talk, filter_microphone) = (!sound.push_to_talk, !sound.filter_microphone);
        let world = |world_volume| {
            choose(SoundPreferences {
                world_volume,
                ..sound
            })
        };
        let voices = |voice_volume| {
            choose(SoundPreferences {
                voice_volume,
                ..sound
            })
        };
        PageRows::of(vec![
            Row::note("What you hear"),
            Row::of(stepper(
                ["Quieter world", "World sounds", "Louder world"],
                &VOLUMES,
                sound.world_volume,
                world,
            )),
            Row::of(stepper(
                ["Quieter voices", "Voices", "Louder voices"],
                &VOLUMES,
                sound.voice_volume,
                voices,
            )),
            Row::note("Your microphone"),
            switch(
                "Push to talk",
                sound.push_to_talk,
                choose(SoundPreferences {
                    push_to_talk,
                    ..sound
                }),
            ),
            switch(
                "Echo and noise filter",
                sound.filter_microphone,
                choose(SoundPreferences {
                    filter_microphone,
                    ..sound
                }),
            ),
        ])
    }
}
