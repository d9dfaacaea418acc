//! The page of who is here, and the chat.

use lucide_icons::Icon;

use super::{
    Panel, PanelRequest, PersonRow, Press, TextField,
    cells::{Cell, SMALL_SIZE, TEXT_SIZE, stepper},
    layout::{PageRows, Row, fitting},
};
use crate::{
    base::preferences::VOLUMES,
    stardust::sheet::{Caption, INK, PLATE, SELECTED},
};

/// The newest lines get this many points under the people, and this many if nobody else is here.
const CHAT_HEIGHTS: [f32; 2] = [170.0, 280.0];

fn person(person: &PersonRow) -> Row {
    let toggle = |icon, words: [&str; 2], is_on: bool, request: PanelRequest| {
        Cell::tab(icon, words[usize::from(is_on)], request)
            .wide(62.0)
            .on(if is_on { SELECTED } else { PLATE })
    };
    let [less, volume, more] = stepper(["-", "", "+"], &VOLUMES, person.volume, |volume| {
        PanelRequest::Volume(person.id, volume)
    });
    let mut cells = vec![Cell::text(Caption::new(&person.name, TEXT_SIZE, INK))];
    cells.extend(
        (!person.is_ignored)
            .then(|| Cell::tab(Icon::MapPin, "Go to", PanelRequest::GoTo(person.id)).wide(54.0)),
    );
    cells.extend([
        less.wide(32.0).on(None),
        volume.wide(52.0),
        more.wide(32.0).on(None),
        toggle(
            Icon::VolumeX,
            ["Mute", "Unmute"],
            person.is_muted,
            PanelRequest::Mute(person.id),
        ),
        toggle(
            Icon::EyeOff,
            ["Ignore", "Notice"],
            person.is_ignored,
            PanelRequest::Ignore(person.id),
        ),
    ]);
    Row::of(cells).high(52.0)
}

impl Panel {
    pub(super) fn people(&self) -> PageRows {
        let state = &self.state;
        let mut list = Vec::from_iter(state.people.iter().map(person));
        let room = CHAT_HEIGHTS[usize::from(list.is_empty())];
        if list.is_empty() {
            list.push(Row::note("Nobody else is here."));
        }
        let mut below = Vec::from_iter(
            state
                .chat
                .iter()
                .map(|line| Row::paragraph(Caption::new(line, SMALL_SIZE, INK), 5)),
        );
        below.drain(..below.len() - fitting(below.iter().rev(), room));
        let [field, send] = self.entry(TextField::Chat, "Type a message", "Send");
        let reach = Cell::button(
            None,
            if self.is_chat_local {
                "Nearby"
            } else {
                "To all"
            },
            Press::LocalChat,
        );
        below.push(Row::of([
            field,
            self.keyboard_button(),
            reach.wide(78.0),
            send,
        ]));
        PageRows {
            above: Vec::new(),
            list,
            below,
        }
    }
}
