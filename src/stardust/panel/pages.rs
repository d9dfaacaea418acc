//! What each page of the panel says and offers.

use super::{
    Destination, Field, Page, Panel, Press, Request,
    layout::{Cell, LINE_LENGTH},
};
use crate::{basics::text::printable, stardust::overlay::Shape};

const LIST_LENGTH: usize = 4;
const NOTICE_LINES: usize = 5;
const CHAT_LINES: usize = 5;

type Row = Vec<Cell>;

fn text(text: &str) -> Cell {
    Cell {
        text: printable(text).replace(['\n', '\t'], " "),
        press: None,
        shape: None,
        weight: 1.0,
    }
}

fn button(label: &str, press: Press) -> Cell {
    Cell {
        press: Some(press),
        shape: Some(Shape::Button),
        ..text(label)
    }
}

fn ask(label: &str, request: Request) -> Cell {
    button(label, Press::Ask(request))
}

fn destination(Destination { title, address }: &Destination) -> Row {
    vec![ask(title, Request::Go(address.clone()))]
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

impl Page {
    /// The one that takes the keyboard at first.
    pub(super) fn field(self) -> Option<Field> {
        match self {
            Self::Places => Some(Field::Address),
            Self::People => Some(Field::Chat),
            Self::Account => Some(Field::Name),
            _ => None,
        }
    }
}

impl Panel {
    pub(super) fn rows(&self) -> Vec<Row> {
        let facts = &self.facts;
        let microphone = match facts.microphone {
            Some(true) => Cell {
                shape: Some(Shape::Warning),
                ..ask("Microphone on", Request::Microphone)
            },
            Some(false) => ask("Microphone off", Request::Microphone),
            None => text("No microphone"),
        };
        let bar = vec![
            button(
                if self.is_open { "Close" } else { "Planetfall" },
                Press::OpenOrClose,
            ),
            microphone,
        ];
        if !self.is_open {
            return vec![bar];
        }
        let mut rows = vec![vec![text(&facts.place)]];
        rows.extend(
            lines(&facts.state)
                .take(2)
                .chain(lines(&facts.notice).take(NOTICE_LINES)),
        );
        rows.extend(match (&facts.question, self.page) {
            (Some(place), _) => {
                let answers = vec![
                    ask("Go there", Request::Answer(true)),
                    ask("Stay", Request::Answer(false)),
                ];
                lines(&format!("A script wants to send you to {place}"))
                    .take(NOTICE_LINES)
                    .chain([answers])
                    .collect()
            }
            (_, Page::Places) => self.places(),
            (_, Page::Saved) => self.saved(),
            (_, Page::People) => self.people(),
            (_, Page::World) => self.world(),
            (_, Page::Failures) => self.leaf_of(
                facts
                    .failures
                    .iter()
                    .map(|failure| lines(failure).take(3).collect()),
                3,
            ),
            (_, Page::Account) => {
                vec![
                    vec![self.field(Field::Name, "User name")],
                    vec![
                        self.field(Field::Password, "Password"),
                        button("Log in", Press::Submit),
                    ],
                ]
            }
        });
        let tab = |(name, page)| Cell {
            shape: Some(if page == self.page {
                Shape::Highlight
            } else {
                Shape::Button
            }),
            ..button(name, Press::Show(page))
        };
        rows.extend([
            [
                ("Places", Page::Places),
                ("Saved", Page::Saved),
                ("People", Page::People),
                ("World", Page::World),
            ]
            .map(tab)
            .into(),
            bar,
        ]);
        rows
    }

    fn field(&self, field: Field, hint: &str) -> Cell {
        let typed = &self.typed[field as usize];
        let shown = match field {
            _ if typed.is_empty() => hint.into(),
            Field::Password => "•".repeat(typed.chars().count()),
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
    fn leaf_of(&self, items: impl ExactSizeIterator<Item = Vec<Row>>, length: usize) -> Vec<Row> {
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
            self.facts
                .busy_places
                .iter()
                .map(|place| vec![destination(place)]),
            LIST_LENGTH,
        );
        let back = self.facts.can_go_back.then(|| ask("Back", Request::Back));
        let bookmark = ask(
            if self.facts.is_bookmarked {
                "Drop bookmark"
            } else {
                "Bookmark"
            },
            Request::Bookmark,
        );
        rows.push(vec![
            self.field(Field::Address, "Type an address"),
            button("Go", Press::Submit),
        ]);
        rows.push(
            back.into_iter()
                .chain([bookmark, ask("Leave", Request::Leave)])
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
            section("Bookmarks", &self.facts.bookmarks),
            section("Recent places", &self.facts.recent),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn people(&self) -> Vec<Row> {
        let people = self.facts.people.iter().map(|person| {
            vec![vec![
                Cell {
                    weight: 2.0,
                    ..text(&person.name)
                },
                ask(
                    if person.is_muted { "Unmute" } else { "Mute" },
                    Request::Mute(person.id),
                ),
                ask(
                    if person.is_ignored {
                        "Notice"
                    } else {
                        "Ignore"
                    },
                    Request::Ignore(person.id),
                ),
            ]]
        });
        let mut chat = Vec::from_iter(
            self.facts
                .chat
                .iter()
                .flat_map(|line| lines(line))
                .rev()
                .take(CHAT_LINES),
        );
        chat.reverse();
        let entry = vec![
            self.field(Field::Chat, "Type a message"),
            button("Send", Press::Submit),
        ];
        self.leaf_of(people, LIST_LENGTH)
            .into_iter()
            .chain(chat)
            .chain([entry])
            .collect()
    }

    fn world(&self) -> Vec<Row> {
        let facts = &self.facts;
        let account = match &facts.account {
            Some(name) => ask(&format!("Log out {name}"), Request::LogOut),
            None => button("Account", Press::Show(Page::Account)),
        };
        let failures = (!facts.failures.is_empty()).then(|| {
            button(
                &format!("What failed to load ({})", facts.failures.len()),
                Press::Show(Page::Failures),
            )
        });
        vec![
            Vec::from_iter(failures),
            vec![
                ask("Turn left", Request::Turn(-1.0)),
                ask("Respawn", Request::Respawn),
                ask("Turn right", Request::Turn(1.0)),
            ],
            vec![
                ask(
                    if facts.is_tabletop {
                        "Life size"
                    } else {
                        "Tabletop"
                    },
                    Request::Tabletop,
                ),
                ask(
                    if facts.runs_scripts {
                        "Scripts here: on"
                    } else {
                        "Scripts here: off"
                    },
                    Request::Scripts,
                ),
            ],
            vec![ask("Clear cache", Request::ClearCache), account],
        ]
    }
}
