//! What every page has round it: the bar, the tabs, the heading and the last notice.

use lucide_icons::Icon;

use super::{
    Page, Panel, PanelRequest, Press,
    cells::{Cell, Look, SMALL_SIZE, TITLE_SIZE},
    layout::{GAP, PageRows, PanelLayout, ROW_WIDTH, Row},
};
use crate::stardust::sheet::{ACCENT, ALERT, Caption, DIM_INK, INK, NOTE, Rect, SELECTED};

/// The panel's origin is the middle of the bar.
const BAR: Rect = Rect::new(-210.0, -28.0, 420.0, 56.0);
const MARGIN: f32 = 12.0;
const PAGE: Rect = Rect::new(
    -ROW_WIDTH / 2.0 - MARGIN,
    -654.0,
    ROW_WIDTH + 2.0 * MARGIN,
    620.0,
);
const HEADING_HEIGHT: f32 = 66.0;
const TABS_HEIGHT: f32 = 54.0;
const NOTICE_LINES: usize = 5;

impl Page {
    /// The page whose tab leads to this one.
    fn tab(self) -> Self {
        match self {
            Self::Failures | Self::Account => Self::World,
            Self::Avatar | Self::Sound => Self::Moving,
            Self::Find | Self::Add | Self::Properties | Self::Property(_) | Self::Paths => {
                Self::Tools
            }
            other => other,
        }
    }
}

impl Panel {
    pub(super) fn arranged(&self) -> PanelLayout {
        let mut layout = PanelLayout::default();
        self.add_bar(&mut layout);
        if self.is_open && self.is_only_a_keyboard() {
            self.add_page_keyboard(&mut layout);
        } else if self.is_open {
            layout.sheet.backings.push(PAGE);
            layout.bounds = BAR.union(PAGE);
            let mut area = PAGE.inset(MARGIN, MARGIN);
            layout.add_row(&self.tabs(), area.take_bottom(TABS_HEIGHT));
            area.take_bottom(MARGIN);
            let mut heading = area.take_top(HEADING_HEIGHT);
            area.take_top(GAP);
            self.add_heading_buttons(&mut layout, &mut heading);
            layout.add_rows(self.notice().as_slice(), &mut area);
            layout.add_page(&self.page_rows(), area, self.scroll);
            self.add_whereabouts(&mut layout, heading);
        }
        if self.has_card {
            let left = if self.is_open {
                PAGE.size.x / 2.0 + 70.0
            } else {
                BAR.corner.x
            };
            self.add_card(
                &mut layout,
                Rect::new(left, BAR.corner.y - GAP, BAR.size.x, 0.0),
            );
        }
        layout
    }

    /// It takes no more room than its keys, so that the web page stays in view.
    fn add_page_keyboard(&self, layout: &mut PanelLayout) {
        let rows = self.with_keyboard(PageRows::default()).below;
        let height: f32 = rows.iter().map(|row| row.height + GAP).sum();
        let mut page = PAGE;
        let backing = page.take_bottom(height + 2.0 * MARGIN);
        layout.sheet.backings.push(backing);
        layout.bounds = BAR.union(backing);
        layout.add_rows(&rows, &mut backing.inset(MARGIN, MARGIN));
    }

    fn add_bar(&self, layout: &mut PanelLayout) {
        let state = &self.state;
        let (icon, name) = if self.is_open {
            (Icon::ChevronDown, "Close")
        } else {
            (Icon::Orbit, "Planetfall")
        };
        let microphone = |icon, words| Cell::button(icon, words, PanelRequest::Microphone);
        let mut microphone = match state.microphone {
            Some(true) if state.awaits_push => microphone(Icon::Mic, "Hold to talk"),
            Some(true) => microphone(Icon::Mic, "Microphone on").on(ALERT),
            Some(false) => microphone(Icon::MicOff, "Microphone off"),
            None => Cell {
                press: None,
                plate: None,
                ..microphone(Icon::MicOff, "No microphone")
            },
        };
        let extra = match (state.is_sitting, self.has_card) {
            (true, _) => Some(Cell::button(None, "Stand up", PanelRequest::StandUp).on(ACCENT)),
            (_, true) => Some(Cell::button(None, "Got it", Press::CloseCard).on(ACCENT)),
            _ => None,
        };
        if let (Some(_), Look::Button(_, words)) = (&extra, &mut microphone.look) {
            words.clear();
            microphone.width = Some(64.0);
        }
        let cells = Vec::from_iter(
            [
                Cell::button(icon, name, Press::OpenOrClose).wide(201.0),
                microphone,
            ]
            .into_iter()
            .chain(extra),
        );
        let rects = layout.add_row(&cells, BAR.inset(GAP, GAP));
        layout.meter =
            (state.microphone == Some(true)).then(|| rects[1].inset(10.0, 2.0).take_bottom(4.0));
        layout.sheet.backings.push(BAR);
        layout.bounds = BAR;
    }

    fn tabs(&self) -> Vec<Cell> {
        [
            (Icon::Compass, "Places", Page::Places),
            (Icon::Bookmark, "Saved", Page::Saved),
            (Icon::Users, "People", Page::People),
            (Icon::Globe, "World", Page::World),
            (Icon::LayoutGrid, "Apps", Page::Apps),
            (Icon::Hammer, "Build", Page::Tools),
            (Icon::User, "Me", Page::Moving),
            (Icon::LifeBuoy, "Help", Page::Help),
        ]
        .into_iter()
        .filter(|(.., page)| *page != Page::Apps || self.has_apps() || self.page == Page::Apps)
        .map(|(icon, word, page)| {
            Cell::tab(icon, word, Press::Show(page))
                .on((page == self.page.tab()).then_some(SELECTED))
        })
        .collect()
    }

    fn add_heading_buttons(&self, layout: &mut PanelLayout, heading: &mut Rect) {
        let bookmark = match self.state.is_bookmarked {
            true => Cell {
                words: "Drop bookmark".into(),
                ..Cell::tab(Icon::BookmarkCheck, "Bookmark", PanelRequest::Bookmark).on(SELECTED)
            },
            false => Cell::tab(Icon::BookmarkPlus, "Bookmark", PanelRequest::Bookmark).on(None),
        };
        layout.add(&bookmark, heading.take_right(84.0).inset(0.0, GAP));
        let mut add = |icon, word, request| {
            heading.take_right(2.0);
            layout.add(
                &Cell::tab(icon, word, request).on(None),
                heading.take_right(52.0).inset(0.0, GAP),
            );
        };
        add(Icon::House, "Home", PanelRequest::GoHome);
        if self.state.can_go_back {
            add(Icon::ArrowLeft, "Back", PanelRequest::Back);
        }
    }

    fn add_whereabouts(&self, layout: &mut PanelLayout, mut heading: Rect) {
        let state = &self.state;
        layout.add(
            &Cell::text(Caption::new(&state.place, TITLE_SIZE, INK)),
            heading.take_top(26.0),
        );
        let status = Caption::new(&state.status, SMALL_SIZE, DIM_INK);
        // What the visit is waiting for matters more than the position, and needs its line.
        if status.width() <= heading.size.x {
            layout.add(
                &Cell::text(Caption::new(&state.position, SMALL_SIZE, DIM_INK)),
                heading.take_bottom(20.0),
            );
        }
        layout.add(&Cell::text(status), heading);
    }

    fn notice(&self) -> Option<Row> {
        let caption = Caption::new(&self.state.notice, SMALL_SIZE, INK);
        let height = caption.height(ROW_WIDTH - 2.0 * MARGIN, NOTICE_LINES) + 14.0;
        let cell = Cell {
            press: Some(PanelRequest::ClearNotice.into()),
            ..Cell::text(caption).on(NOTE)
        };
        (!self.state.notice.is_empty()).then(|| Row::of([cell]).high(height))
    }

    fn page_rows(&self) -> PageRows {
        if let Some(place) = &self.state.question {
            return self.yes_or_no(
                &format!("A script wants to send you to {place}"),
                ["Go there", "Stay"],
                PanelRequest::Answer,
            );
        }
        if let Some(avatar) = &self.state.avatar_offer {
            let words = format!("A script wants to change your avatar to {avatar}");
            return self.yes_or_no(
                &words,
                ["Yes, change it", "No, keep mine"],
                PanelRequest::AnswerOffer,
            );
        }
        if let Some(question) = self.script_question() {
            return self.question_rows(question);
        }
        let rows = match self.page {
            Page::Apps => self.apps(),
            Page::WebKeyboard => PageRows::default(),
            Page::Places => self.places(),
            Page::Saved => self.saved(),
            Page::People => self.people(),
            Page::World => self.world(),
            Page::Failures => self.failures(),
            Page::Account => self.account(),
            Page::Moving => self.moving(),
            Page::Avatar => self.avatar(),
            Page::Sound => self.sound(),
            Page::Help => self.help(),
            Page::Tools
            | Page::Find
            | Page::Add
            | Page::Properties
            | Page::Property(_)
            | Page::Paths => self.build_page(),
        };
        self.with_keyboard(rows)
    }
}
