//! The pages of where to go: the places that are online, and those that are saved.

use lucide_icons::Icon;

use super::{
    Destination, Panel, PanelRequest, TextField,
    cells::{Cell, Look, PlaceLook},
    layout::{PageRows, Row},
};
use crate::base::text::folded;

const LISTED_HEIGHT: f32 = 76.0;
const SAVED_HEIGHT: f32 = 56.0;
/// A search finds the others.
const MOST_LISTED: usize = 500;

impl Panel {
    fn destination(&self, place: &Destination, icon: Icon) -> Cell {
        let look = PlaceLook {
            title: place.title.clone(),
            description: place.description.clone(),
            people: place.people,
            icon,
            picture: place
                .picture_url
                .as_ref()
                .and_then(|url| self.state.pictures.get(url).cloned()),
            picture_url: place.picture_url.clone(),
        };
        let words = match place.people {
            Some(people) => format!("{} ({people})", place.title),
            None => place.title.clone(),
        };
        Cell::new(
            &words,
            Look::Place(look),
            Some(PanelRequest::Go(place.address.clone()).into()),
        )
    }

    pub(super) fn places(&self) -> PageRows {
        let typed = &self.editors[TextField::Address as usize];
        let wanted = folded(if typed.is_selected() {
            ""
        } else {
            typed.text()
        });
        let is_match = |place: &&Destination| {
            [&place.title, &place.description]
                .iter()
                .any(|text| folded(text).contains(&wanted))
        };
        let mut found = self.state.busy_places.iter().filter(is_match);
        let row = |place| Row::of([self.destination(place, Icon::Image)]).high(LISTED_HEIGHT);
        let mut list = Vec::from_iter(found.by_ref().take(MOST_LISTED).map(row));
        list.extend(
            found
                .next()
                .map(|_| Row::note("There are more. Type to search them all.")),
        );
        if list.is_empty() {
            list.push(Row::note(match wanted.is_empty() {
                true => &self.state.places_note,
                false => "No listed place matches. Go takes it as an address, or as a spot here such as /lobby or /5,0,5.",
            }));
        }
        let [field, go] = self.entry(TextField::Address, "Type an address, or search", "Go");
        PageRows {
            above: vec![Row::of([field, self.keyboard_button(), go])],
            list,
            below: Vec::new(),
        }
    }

    pub(super) fn saved(&self) -> PageRows {
        let state = &self.state;
        let set_home = Cell::button(Icon::House, "Set home here", PanelRequest::SetHome);
        let mut list = vec![match &state.home {
            Some(home) => Row::of([self.destination(home, Icon::House), set_home.wide(180.0)])
                .high(SAVED_HEIGHT),
            None => Row::of([set_home]),
        }];
        list.push(Row::note(match state.bookmarks.is_empty() {
            true => "No bookmarks yet. One keeps where you stand, and the way you face.",
            false => "Bookmarks",
        }));
        list.extend(state.bookmarks.iter().map(|place| {
            let request = PanelRequest::DropBookmark(place.address.clone());
            let remove = Cell::icon(Icon::X, &format!("Remove {}", place.title), request).on(None);
            Row::of([self.destination(place, Icon::Bookmark), remove]).high(SAVED_HEIGHT)
        }));
        list.extend(state.recent.first().map(|_| Row::note("Recent places")));
        list.extend(
            state
                .recent
                .iter()
                .map(|place| Row::of([self.destination(place, Icon::Clock)]).high(SAVED_HEIGHT)),
        );
        PageRows::of(list)
    }
}
