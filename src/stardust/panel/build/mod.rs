//! The pages of the Build tab, but for those about properties.

mod properties;
pub mod state;

use lucide_icons::Icon;

use self::state::{BuildRequest, EntityRow, SelectedEntity, Tool};
use super::{
    Page, Panel, PanelRequest, Press, TextField,
    cells::{Cell, Look, PlaceLook},
    layout::{PageRows, Row},
};
use crate::stardust::sheet::{ACCENT, ALERT, NOTE, PLATE, SELECTED};

const SNAPS: [f32; 5] = [0.0, 0.01, 0.1, 0.5, 1.0];
const TAB_HEIGHT: f32 = 54.0;

impl From<BuildRequest> for PanelRequest {
    fn from(request: BuildRequest) -> Self {
        Self::Build(request)
    }
}

impl From<BuildRequest> for Press {
    fn from(request: BuildRequest) -> Self {
        Self::Ask(request.into())
    }
}

fn chosen(cell: Cell, is_chosen: bool) -> Cell {
    cell.on(if is_chosen { SELECTED } else { PLATE })
}

fn enabled(cell: Cell, is_enabled: bool) -> Cell {
    match is_enabled {
        true => cell,
        false => Cell {
            press: None,
            plate: None,
            ..cell
        },
    }
}

fn entity_cell(row: &EntityRow, press: Press) -> Cell {
    let look = PlaceLook {
        title: row.title.clone(),
        description: row.description.clone(),
        people: None,
        icon: Icon::Box,
        picture: None,
        picture_url: None,
    };
    Cell::new(&row.title, Look::Place(look), Some(press))
}

impl Panel {
    /// Turns to the tools.
    pub fn show_tools(&mut self) {
        self.press(Press::Show(Page::Tools));
    }

    pub(super) fn build_page(&self) -> PageRows {
        let build = &self.state.build;
        if !build.are_tools_out {
            return PageRows::of(vec![
                Row::of([Cell::button(
                    Icon::Hammer,
                    "Take the tools out",
                    BuildRequest::SwitchTools,
                )
                .on(ACCENT)]),
                Row::note(
                    "With the tools out, a click selects an entity instead of using it, and nothing falls.",
                ),
                Row::note(&build.save_status),
            ]);
        }
        let mut rows = match (self.page, &build.selected) {
            (Page::Find, _) => self.find(),
            (Page::Add, _) => self.add(),
            (Page::Paths, _) => self.paths(),
            (Page::Properties, Some(selected)) => self.properties(selected),
            (Page::Property(name), Some(selected)) => self.property(selected, name),
            (Page::Tools, _) => self.tools(),
            _ => PageRows::of(vec![Row::note(
                "Nothing is selected. Click an entity, or find it by name.",
            )]),
        };
        let pages = [
            ("Tools", Page::Tools),
            ("Find", Page::Find),
            ("Add", Page::Add),
            ("Properties", Page::Properties),
            ("Paths", Page::Paths),
        ];
        let is_shown = |page| {
            page == self.page || page == Page::Properties && matches!(self.page, Page::Property(_))
        };
        let tabs = pages.map(|(word, page)| Cell {
            width: (page == Page::Properties).then_some(120.0),
            ..Cell::button(None, word, Press::Show(page)).on(is_shown(page).then_some(SELECTED))
        });
        rows.above.insert(0, Row::of(tabs).high(38.0));
        rows
    }

    fn tools(&self) -> PageRows {
        let build = &self.state.build;
        let tools = [
            (Icon::Move3d, "Move", Tool::Move),
            (Icon::Rotate3d, "Turn", Tool::Turn),
            (Icon::Scaling, "Scale", Tool::Scale),
        ]
        .map(|(icon, word, tool)| {
            chosen(
                Cell::tab(icon, word, BuildRequest::UseTool(tool)),
                tool == build.tool,
            )
        });
        let history = [
            enabled(
                Cell::tab(Icon::Undo2, "Undo", BuildRequest::Undo),
                build.can_undo,
            ),
            enabled(
                Cell::tab(Icon::Redo2, "Redo", BuildRequest::Redo),
                build.can_redo,
            ),
        ];
        let snaps = SNAPS.map(|step| {
            let words = match step {
                0.0 => "No snap".into(),
                1.0 => "1 m".into(),
                _ => format!("{:.0} cm", step * 100.0),
            };
            chosen(
                Cell::button(None, &words, BuildRequest::Snap(step)),
                step == build.snap,
            )
        });
        let mut list = vec![
            Row::of(tools.into_iter().chain(history)).high(TAB_HEIGHT),
            Row::of(snaps),
        ];
        match &build.selected {
            Some(selected) => list.extend(self.selection_rows(selected)),
            None => list.push(Row::note("Click an entity to select it. Diamonds mark the lights, zones and whatever else cannot be seen.")),
        }
        list.push(Row::note(&build.save_status));
        PageRows {
            below: vec![Row::of([Cell::button(
                Icon::Hammer,
                "Put the tools away",
                BuildRequest::SwitchTools,
            )])],
            ..PageRows::of(list)
        }
    }

    fn selection_rows(&self, selected: &SelectedEntity) -> [Row; 2] {
        let is_free = !selected.is_locked;
        let lock = match selected.is_locked {
            true => Cell::tab(Icon::Lock, "Unlock", BuildRequest::SwitchLock).on(NOTE),
            false => Cell::tab(Icon::LockOpen, "Lock", BuildRequest::SwitchLock),
        };
        let parent = match selected.has_parent {
            true => Cell::tab(Icon::Unlink, "Unparent", BuildRequest::Unparent),
            false => chosen(
                Cell::tab(Icon::Link, "Parent", BuildRequest::ChooseParent),
                self.state.build.is_choosing_parent,
            ),
        };
        [
            Row::of([
                entity_cell(&selected.row, Press::Show(Page::Properties)),
                Cell::icon(Icon::X, "Select nothing", BuildRequest::Select(None)).on(None),
            ])
            .high(58.0),
            Row::of([
                Cell::tab(Icon::Copy, "Duplicate", BuildRequest::Duplicate),
                enabled(parent, is_free),
                lock,
                Cell::tab(Icon::MapPin, "Go to it", BuildRequest::GoToSelected),
                enabled(
                    Cell::tab(Icon::Trash2, "Delete", BuildRequest::Delete).on(ALERT),
                    is_free,
                ),
            ])
            .high(TAB_HEIGHT),
        ]
    }

    fn find(&self) -> PageRows {
        let build = &self.state.build;
        let selected = build.selected.as_ref().map(|selected| selected.row.id);
        let row = |row: &EntityRow| {
            let cell = entity_cell(row, BuildRequest::Select(Some(row.id)).into());
            Row::of([chosen(cell, selected == Some(row.id))]).high(58.0)
        };
        let mut list = Vec::from_iter(build.found.iter().map(row));
        match (list.is_empty(), build.more_found) {
            (true, _) => list.push(Row::note("No entity matches.")),
            (_, 0) => {}
            (_, more) => list.push(Row::note(&format!(
                "{more} more are farther off. Type to search them all."
            ))),
        }
        PageRows {
            above: vec![Row::of([
                self.field(TextField::EntitySearch, "Search by name, type, URL or ID"),
                self.keyboard_button(),
            ])],
            ..PageRows::of(list)
        }
    }

    fn add(&self) -> PageRows {
        let build = &self.state.build;
        let button = |name: &str| Cell::button(None, name, BuildRequest::Add(name.into()));
        let mut list = Vec::from_iter(
            build
                .templates
                .chunks(3)
                .map(|names| Row::of(names.iter().map(|name| button(name)))),
        );
        list.push(Row::note(match build.files.is_empty() {
            true => "A JSON file of entities is imported. In a domain, files on this computer are uploaded.",
            false => "In the world's folder",
        }));
        list.extend(build.files.iter().map(|name| Row::of([button(name)])));
        let [field, add] = self.entry(
            TextField::NewEntity,
            "A model, image or JSON file",
            "Add it",
        );
        PageRows {
            above: vec![Row::of([field, self.keyboard_button(), add])],
            ..PageRows::of(list)
        }
    }

    fn paths(&self) -> PageRows {
        let Some(paths) = &self.state.build.paths else {
            return PageRows::of(vec![
                Row::note(
                    "A domain's spawn point and paths are set on its settings page. The viewpoint to enter there for this spot:",
                ),
                Row::note(&self.state.position),
            ]);
        };
        let mut list = vec![Row::of([Cell::button(
            Icon::Flag,
            "Set the spawn point here",
            BuildRequest::SetPath("/".into()),
        )])];
        list.extend(paths.iter().filter(|name| *name != "/").map(|name| {
            Row::of([
                Cell::button(Icon::MapPin, name, PanelRequest::Go(name.clone())),
                Cell::icon(
                    Icon::X,
                    &format!("Remove {name}"),
                    BuildRequest::DropPath(name.clone()),
                )
                .on(None),
            ])
        }));
        let [field, set] = self.entry(TextField::PathName, "A name for this spot", "Set here");
        PageRows {
            above: vec![Row::of([field, self.keyboard_button(), set])],
            ..PageRows::of(list)
        }
    }

    /// What the list of entities asks for as it is turned to, and after each key.
    pub(super) fn search_request(&self) -> Option<PanelRequest> {
        let typed = self.editors[TextField::EntitySearch as usize].text();
        (self.page == Page::Find).then(|| BuildRequest::Search(typed.into()).into())
    }
}
