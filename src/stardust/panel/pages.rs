//! What each page of the panel says and offers.

use super::{
    Destination, Page, Panel, PanelRequest, Press, TextField,
    layout::{Cell, LINE_LENGTH},
    personal::stepper,
};
use crate::{
    base::{preferences::VOLUMES, text::printable},
    stardust::overlay::Shape,
};

const LIST_LENGTH: usize = 4;
const NOTICE_LINES: usize = 5;
const CHAT_LINES: usize = 5;

pub(super) type Row = Vec<Cell>;

pub(super) fn text(text: &str) -> Cell {
    Cell {
        text: printable(text).replace(['\n', '\t'], " "),
        press: None,
        shape: None,
        weight: 1.0,
    }
}

pub(super) fn button(label: &str, press: Press) -> Cell {
    Cell {
        press: Some(press),
        shape: Some(Shape::Button),
        ..text(label)
    }
}

pub(super) fn ask(label: &str, request: PanelRequest) -> Cell {
    button(label, Press::Ask(request))
}

fn destination(Destination { title, address }: &Destination) -> Row {
    vec![ask(title, PanelRequest::Go(address.clone()))]
}

/// Broken at spaces, and within words that fit no line.
fn lines(paragraph: &str) -> impl DoubleEndedIterator<Item = Row> + use<> {
    let mut lines = Vec::<String>::new();
    for word in paragraph.split_whitespace() {
        for piece in Vec::from_iter(word.chars()).chunks(LINE_LENGTH) {
            match lines
                .last_mut()
                .filter(|line| line.chars().count() + piece.len() < LINE_LENGTH)
            {
                Some(line) => line.extend([' '].iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines.into_iter().map(|line| vec![text(&line)])
}

pub(super) fn tab(name: &str, page: Page, is_shown: bool) -> Cell {
    Cell {
        shape: Some(if is_shown {
            Shape::Highlight
        } else {
            Shape::Button
        }),
        ..button(name, Press::Show(page))
    }
}

fn question(words: &str, [yes, no]: [&str; 2], answer: fn(bool) -> PanelRequest) -> Vec<Row> {
    let answers = vec![ask(yes, answer(true)), ask(no, answer(false))];
    lines(words).take(NOTICE_LINES).chain([answers]).collect()
}

/// A bar that is filled from the left. Neither part may vanish, or its scale would be 0.
fn meter(level: f32) -> Row {
    let part = |shape, share: f32| Cell {
        shape: Some(shape),
        weight: share.max(0.01),
        ..text("")
    };
    vec![
        part(Shape::Highlight, level),
        part(Shape::Field, 1.0 - level),
    ]
}

impl Page {
    /// The field that takes the keyboard at first.
    pub(super) fn field(self) -> Option<TextField> {
        match self {
            Self::Places => Some(TextField::Address),
            Self::People => Some(TextField::Chat),
            Self::Account => Some(TextField::Name),
            Self::Avatar => Some(TextField::DisplayName),
            _ => None,
        }
    }
}

impl Panel {
    pub(super) fn rows(&self) -> Vec<Row> {
        let state = &self.state;
        let microphone = match state.microphone {
            Some(true) if state.awaits_push => ask("Hold to talk", PanelRequest::Microphone),
            Some(true) => Cell {
                shape: Some(Shape::Warning),
                ..ask("Microphone on", PanelRequest::Microphone)
            },
            Some(false) => ask("Microphone off", PanelRequest::Microphone),
            None => text("No microphone"),
        };
        let mut bar = vec![
            button(
                if self.is_open { "Close" } else { "Planetfall" },
                Press::OpenOrClose,
            ),
            microphone,
        ];
        bar.extend(
            state
                .is_sitting
                .then(|| ask("Stand up", PanelRequest::StandUp)),
        );
        let meter = match state.microphone {
            Some(true) => meter(state.level),
            _ => Row::new(),
        };
        if !self.is_open {
            return vec![meter, bar];
        }
        let mut rows = vec![vec![text(&state.place)]];
        rows.extend(
            lines(&state.status)
                .take(2)
                .chain(lines(&state.notice).take(NOTICE_LINES)),
        );
        let travel = state.question.as_ref().map(|place| {
            question(
                &format!("A script wants to send you to {place}"),
                ["Go there", "Stay"],
                PanelRequest::Answer,
            )
        });
        let offer = || {
            let words = format!(
                "A script wants to change your avatar to {}",
                state.avatar_offer.as_ref()?
            );
            Some(question(
                &words,
                ["Yes, change it", "No, keep mine"],
                PanelRequest::AnswerOffer,
            ))
        };
        rows.extend(match (travel.or_else(offer), self.page) {
            (Some(question), _) => question,
            (_, Page::Moving | Page::Avatar | Page::Sound) => self.personal(),
            (_, Page::Places) => self.places(),
            (_, Page::Saved) => self.saved(),
            (_, Page::People) => self.people(),
            (_, Page::World) => self.world(),
            (_, Page::Failures) => self.failures(),
            (_, Page::Account) => {
                vec![
                    vec![self.field(TextField::Name, "User name")],
                    vec![
                        self.field(TextField::Password, "Password"),
                        button("Log in", Press::Submit),
                    ],
                ]
            }
        });
        let tabs = [
            ("Places", Page::Places),
            ("Saved", Page::Saved),
            ("People", Page::People),
            ("World", Page::World),
        ];
        let mut tabs = Row::from(tabs.map(|(name, page)| tab(name, page, page == self.page)));
        let is_personal = matches!(self.page, Page::Moving | Page::Avatar | Page::Sound);
        tabs.push(tab("Me", Page::Moving, is_personal));
        rows.extend([tabs, meter, bar]);
        rows
    }

    pub(super) fn field(&self, field: TextField, hint: &str) -> Cell {
        let typed = &self.typed[field as usize];
        let shown = match field {
            _ if typed.is_empty() => hint.into(),
            TextField::Password => "•".repeat(typed.chars().count()),
            _ => typed.clone(),
        };
        let cursor = if field == self.focus { "_" } else { "" };
        Cell {
            shape: Some(Shape::Field),
            weight: 4.0,
            ..button(&format!("{shown}{cursor}"), Press::Focus(field))
        }
    }

    /// As many of the items as fit, and a way to the next ones.
    pub(super) fn leaf_of(
        &self,
        items: impl ExactSizeIterator<Item = Vec<Row>>,
        length: usize,
    ) -> Vec<Row> {
        let leaves = items.len().div_ceil(length).max(1);
        let leaf = self.leaf % leaves;
        let more = (leaves > 1).then(|| {
            vec![button(
                &format!("More ({} of {leaves})", leaf + 1),
                Press::More,
            )]
        });
        items
            .skip(leaf * length)
            .take(length)
            .flatten()
            .chain(more)
            .collect()
    }

    fn places(&self) -> Vec<Row> {
        let mut rows = self.leaf_of(
            self.state
                .busy_places
                .iter()
                .map(|place| vec![destination(place)]),
            LIST_LENGTH,
        );
        let back = self
            .state
            .can_go_back
            .then(|| ask("Back", PanelRequest::Back));
        let bookmark = ask(
            if self.state.is_bookmarked {
                "Drop bookmark"
            } else {
                "Bookmark"
            },
            PanelRequest::Bookmark,
        );
        rows.push(vec![
            self.field(TextField::Address, "Type an address"),
            button("Go", Press::Submit),
        ]);
        rows.push(
            back.into_iter()
                .chain([bookmark, ask("Leave", PanelRequest::Leave)])
                .collect(),
        );
        rows
    }

    fn saved(&self) -> Vec<Row> {
        let section = |title, places: &[Destination]| {
            let heading = vec![text(if places.is_empty() { "" } else { title })];
            Vec::from_iter(
                [heading]
                    .into_iter()
                    .chain(self.leaf_of(places.iter().map(|place| vec![destination(place)]), 3)),
            )
        };
        [
            section("Bookmarks", &self.state.bookmarks),
            section("Recent places", &self.state.recent),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn people(&self) -> Vec<Row> {
        let people = self.state.people.iter().map(|person| {
            let volume = stepper(["-", "", "+"], &VOLUMES, person.volume, |volume| {
                PanelRequest::Volume(person.id, volume)
            });
            let mut row = vec![Cell {
                weight: 2.4,
                ..text(&person.name)
            }];
            row.extend(
                volume
                    .into_iter()
                    .zip([0.4, 0.7, 0.4])
                    .map(|(cell, weight)| Cell { weight, ..cell }),
            );
            row.extend([
                ask(
                    if person.is_muted { "Unmute" } else { "Mute" },
                    PanelRequest::Mute(person.id),
                ),
                ask(
                    if person.is_ignored {
                        "Notice"
                    } else {
                        "Ignore"
                    },
                    PanelRequest::Ignore(person.id),
                ),
            ]);
            vec![row]
        });
        let mut chat = Vec::from_iter(
            self.state
                .chat
                .iter()
                .flat_map(|line| lines(line))
                .rev()
                .take(CHAT_LINES),
        );
        chat.reverse();
        let entry = vec![
            self.field(TextField::Chat, "Type a message"),
            button(
                if self.is_chat_local {
                    "Nearby"
                } else {
                    "To all"
                },
                Press::LocalChat,
            ),
            button("Send", Press::Submit),
        ];
        self.leaf_of(people, LIST_LENGTH)
            .into_iter()
            .chain(chat)
            .chain([entry])
            .collect()
    }

    fn failures(&self) -> Vec<Row> {
        let failures = self.state.failures.iter();
        let mut rows = self.leaf_of(failures.map(|failure| lines(failure).take(3).collect()), 3);
        rows.push(vec![match rows.is_empty() {
            true => text("Nothing has failed"),
            false => ask("Try again", PanelRequest::TryAgain),
        }]);
        rows
    }

    fn world(&self) -> Vec<Row> {
        let state = &self.state;
        let account = match &state.account {
            Some(name) => ask(&format!("Log out {name}"), PanelRequest::LogOut),
            None => button("Account", Press::Show(Page::Account)),
        };
        let failures = (!state.failures.is_empty()).then(|| {
            button(
                &format!("What failed to load ({})", state.failures.len()),
                Press::Show(Page::Failures),
            )
        });
        vec![
            Vec::from_iter(failures),
            vec![
                ask("Turn left", PanelRequest::Turn(-1.0)),
                ask("Respawn", PanelRequest::Respawn),
                ask("Turn right", PanelRequest::Turn(1.0)),
            ],
            vec![
                ask(
                    if state.is_tabletop {
                        "Life size"
                    } else {
                        "Tabletop"
                    },
                    PanelRequest::Tabletop,
                ),
                ask(
                    if state.runs_scripts {
                        "Scripts here: on"
                    } else {
                        "Scripts here: off"
                    },
                    PanelRequest::Scripts,
                ),
            ],
            vec![ask("Clear cache", PanelRequest::ClearCache), account],
        ]
    }
}
