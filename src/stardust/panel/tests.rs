//! The pages, pressed by their words.

use super::*;

fn open(state: PanelState) -> Panel {
    let mut panel = Panel::default();
    panel.set_state(state);
    panel.open();
    panel.take_requests();
    panel
}

fn words(panel: &Panel) -> Vec<&str> {
    panel
        .layout
        .sheet
        .words
        .iter()
        .map(|(words, _)| words.as_str())
        .collect()
}

fn press(panel: &mut Panel, wanted: &str) {
    let found = panel
        .layout
        .sheet
        .words
        .iter()
        .find(|(words, _)| words == wanted);
    let (_, centre) = found.unwrap_or_else(|| panic!("no {wanted} in {:?}", words(panel)));
    panel.press(panel.layout.button_at(*centre).unwrap().1.clone());
}

fn places(count: u64) -> PanelState {
    let place = |number: u64| Destination {
        title: format!("Place-{number}"),
        description: if number == 7 { "A quiet harbour" } else { "" }.into(),
        people: Some(0),
        picture_url: Some(number.to_string()),
        ..Destination::default()
    };
    PanelState {
        busy_places: (0..count).map(place).collect(),
        ..PanelState::default()
    }
}

#[test]
fn a_list_scrolls_to_its_end_and_no_further_and_wants_only_the_pictures_in_view() {
    let mut panel = open(places(30));
    assert_eq!(panel.wanted_pictures(), ["0", "1", "2", "3", "4"]);
    (0..20).for_each(|_| press(&mut panel, "Scroll down"));
    assert_eq!(panel.wanted_pictures(), ["25", "26", "27", "28", "29"]);
    panel.key(Key::Up);
    assert_eq!(panel.wanted_pictures()[0], "24");
}

#[test]
fn typing_searches_names_and_descriptions_beyond_what_is_listed() {
    for (typed, found) in [("HARBOUR", "7"), ("place 777", "777")] {
        let mut panel = open(places(1000));
        typed
            .chars()
            .for_each(|character| panel.key(Key::Character(character)));
        assert_eq!(panel.wanted_pictures(), [found]);
    }
}

#[test]
fn hands_alone_can_type_any_ascii_character() {
    let mut panel = open(PanelState::default());
    panel.set_device(Device::Hand);
    for key in [
        "Type an address, or search",
        "Shift",
        "A",
        "b",
        "123",
        "/",
        "5",
        "5",
        "Backspace",
        "Enter",
    ] {
        press(&mut panel, key);
    }
    assert!(panel.take_requests() == [PanelRequest::Go("Ab/5".into())]);
    let mut keys = String::from(" ");
    for level in ["Keyboard", "Shift", "123"] {
        press(&mut panel, level);
        keys.extend(words(&panel).into_iter().filter(|words| words.len() == 1));
    }
    assert_eq!(
        String::from_iter((' '..='~').filter(|key| !keys.contains(*key))),
        ""
    );
}

#[test]
fn a_paste_becomes_one_line_and_one_that_is_too_long_changes_nothing() {
    let mut panel = open(PanelState::default());
    panel.paste(" hifi://a\r\n\u{1b}b\n").unwrap();
    assert!(
        panel
            .paste(&"x".repeat(1000))
            .unwrap_err()
            .to_string()
            .contains("too long")
    );
    assert!(words(&panel).contains(&"hifi://a b"));
}

#[test]
fn every_field_stays_in_view_with_the_keyboard_out_and_a_long_notice() {
    for page in [Page::Places, Page::People, Page::Account, Page::Avatar] {
        let mut panel = open(PanelState {
            notice: "word ".repeat(60),
            chat: vec!["Hello".into(); 16],
            ..places(9)
        });
        panel.press(Press::Show(page));
        panel.press(Press::Keyboard(Some(KeyboardLevel::Letters)));
        let words = &panel.layout.sheet.words;
        let presses = Vec::from_iter(
            words
                .iter()
                .filter_map(|(_, centre)| Some(panel.layout.button_at(*centre)?.1.clone())),
        );
        assert!(
            presses.contains(&Press::Focus(panel.focus))
                && presses.contains(&Press::Key(Key::Character('q')))
        );
    }
}

#[test]
fn a_panel_that_has_just_opened_asks_for_its_state() {
    let mut panel = open(PanelState::default());
    assert!(panel.lacks_its_state());
    panel.set_state(PanelState {
        place: "Nowhere".into(),
        ..PanelState::default()
    });
    assert!(!panel.lacks_its_state());
}
