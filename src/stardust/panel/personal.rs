//! The pages about the user: how they move, how they look and what they hear.

use super::{
    Page, Panel, PanelRequest, Press, TextField,
    layout::Cell,
    pages::{Row, ask, button, tab, text},
};
use crate::base::preferences::{Comfort, SIZES, SPEEDS, SoundPreferences, VOLUMES, neighbours};

const WORN_PER_LEAF: usize = 2;

fn percent(share: f32) -> String {
    format!("{:.0}%", share * 100.0)
}

/// A value between the buttons that take it a step down and up.
pub(super) fn stepper(
    labels: [&str; 3],
    steps: &[f32],
    value: f32,
    request: impl Fn(f32) -> PanelRequest,
) -> Row {
    let [less, name, more] = labels;
    let [below, above] = neighbours(steps, value);
    vec![
        ask(less, request(below)),
        text(format!("{name} {}", percent(value)).trim()),
        ask(more, request(above)),
    ]
}

fn switch(name: &str, states: [&str; 2], is_on: bool, request: PanelRequest) -> Cell {
    ask(&format!("{name}: {}", states[usize::from(is_on)]), request)
}

impl Panel {
    pub(super) fn personal(&self) -> Vec<Row> {
        let mut rows = match self.page {
            Page::Avatar => self.avatar(),
            Page::Sound => self.sound(),
            _ => self.moving(),
        };
        let pages = [
            ("Moving", Page::Moving),
            ("Avatar", Page::Avatar),
            ("Sound", Page::Sound),
        ];
        rows.push(
            pages
                .map(|(name, page)| tab(name, page, page == self.page))
                .into(),
        );
        rows
    }

    fn moving(&self) -> Vec<Row> {
        let state = &self.state;
        let comfort = state.preferences.comfort;
        let choose = PanelRequest::Comfort;
        let teleport_only = !comfort.teleport_only;
        let smooth_turning = !comfort.smooth_turning;
        vec![
            vec![
                ask(
                    if state.is_flying { "Land" } else { "Fly" },
                    PanelRequest::Fly,
                ),
                switch(
                    "Walls",
                    ["solid", "pass through"],
                    state.passes_walls,
                    PanelRequest::Walls,
                ),
            ],
            vec![
                switch(
                    "Teleport only",
                    ["off", "on"],
                    comfort.teleport_only,
                    choose(Comfort {
                        teleport_only,
                        ..comfort
                    }),
                ),
                switch(
                    "Turning",
                    ["snap", "smooth"],
                    comfort.smooth_turning,
                    choose(Comfort {
                        smooth_turning,
                        ..comfort
                    }),
                ),
            ],
            stepper(
                ["Slower", "Speed", "Faster"],
                &SPEEDS,
                comfort.speed,
                |speed| choose(Comfort { speed, ..comfort }),
            ),
            vec![switch(
                "Seated height",
                ["off", "on"],
                comfort.seated_lift.is_some(),
                PanelRequest::Seated,
            )],
        ]
    }

    fn avatar(&self) -> Vec<Row> {
        let state = &self.state;
        let entry = |field, hint: &str, label| {
            vec![self.field(field, hint), button(label, Press::Enter(field))]
        };
        let worn = state.preferences.worn.iter().map(|model| {
            let file = model.url.rsplit('/').next().unwrap_or_default();
            let name = text(&format!("{}: {file}", model.on.word()));
            let take_off = ask("Take off", PanelRequest::TakeOff(Some(model.clone())));
            vec![vec![
                Cell {
                    weight: 4.0,
                    ..name
                },
                take_off,
            ]]
        });
        let mut rows = vec![
            entry(
                TextField::DisplayName,
                &format!("Name: {}", state.name),
                "Rename",
            ),
            entry(
                TextField::Avatar,
                state.avatar.as_deref().unwrap_or("An avatar's URL"),
                "Change",
            ),
            Vec::from_iter(state.avatar.as_ref().map(|_| {
                ask(
                    "Use the plain figure",
                    PanelRequest::ChangeAvatar(String::new()),
                )
            })),
            stepper(
                ["Smaller", "Size", "Larger"],
                &SIZES,
                state.size,
                PanelRequest::Resize,
            ),
            entry(TextField::Worn, "A model's URL", "Wear"),
            vec![button(
                &format!("Goes on: {}", self.body_part.word()),
                Press::NextBodyPart,
            )],
        ];
        rows.extend(self.leaf_of(worn, WORN_PER_LEAF));
        rows
    }

    fn sound(&self) -> Vec<Row> {
        let sound = self.state.preferences.sound;
        let choose = PanelRequest::Sound;
        let push_to_talk = !sound.push_to_talk;
        let filter_microphone = !sound.filter_microphone;
        vec![
            stepper(
                ["Quieter world", "World sounds", "Louder world"],
                &VOLUMES,
                sound.world_volume,
                |world_volume| {
                    choose(SoundPreferences {
                        world_volume,
                        ..sound
                    })
                },
            ),
            stepper(
                ["Quieter voices", "Voices", "Louder voices"],
                &VOLUMES,
                sound.voice_volume,
                |voice_volume| {
                    choose(SoundPreferences {
                        voice_volume,
                        ..sound
                    })
                },
            ),
            vec![switch(
                "Push to talk",
                ["off", "on"],
                sound.push_to_talk,
                choose(SoundPreferences {
                    push_to_talk,
                    ..sound
                }),
            )],
            vec![switch(
                "Echo and noise filter",
                ["off", "on"],
                sound.filter_microphone,
                choose(SoundPreferences {
                    filter_microphone,
                    ..sound
                }),
            )],
        ]
    }
}
