//! What keys do to the fields, and what each field asks for once it is submitted.

use super::{
    BuildRequest, Page, Panel, PanelRequest, Press, TextField, editor::MAX_TYPED,
    keyboard::KeyboardLevel,
};
use crate::stardust::{input::Device, keys::Key};

impl Page {
    /// In the order of the Tab key. The first has the keyboard at first.
    pub(super) fn fields(self) -> &'static [TextField] {
        match self {
            Self::Places => &[TextField::Address],
            Self::People => &[TextField::Chat],
            Self::Account => &[TextField::Name, TextField::Password],
            Self::Avatar => &[TextField::DisplayName, TextField::Avatar, TextField::Worn],
            Self::Find => &[TextField::EntitySearch],
            Self::Add => &[TextField::NewEntity],
            Self::Properties => &[TextField::PropertySearch],
            Self::Property(_) => &[TextField::PropertyValue],
            Self::Paths => &[TextField::PathName],
            _ => &[],
        }
    }
}

impl Panel {
    pub(super) fn fields(&self) -> &'static [TextField] {
        match self
            .script_question()
            .map(|question| question.text.is_some())
        {
            Some(true) => &[TextField::Answer],
            Some(false) => &[],
            None => self.page.fields(),
        }
    }

    pub(super) fn key(&mut self, key: Key) {
        if self.is_open {
            self.press(Press::Key(key));
        }
    }

    /// Puts a clipboard's text at the cursor, as one line.
    pub fn paste(&mut self, text: &str) -> anyhow::Result<()> {
        let line = Vec::from_iter(
            text.split(char::is_control)
                .map(str::trim)
                .filter(|part| !part.is_empty()),
        )
        .join(" ");
        anyhow::ensure!(
            self.editors[self.focus as usize].insert(&line),
            "That is too long to paste. A field takes {MAX_TYPED} bytes"
        );
        self.requests.extend(self.search_request());
        self.lay_out();
        Ok(())
    }

    /// The address that was typed has led somewhere.
    pub fn forget_address(&mut self) {
        let address = &mut self.editors[TextField::Address as usize];
        if address.is_selected() {
            address.take();
            self.lay_out();
        }
    }

    pub(super) fn focus_on(&mut self, field: TextField) {
        self.focus = field;
        self.editors[field as usize].set_selected(false);
        if self.device != Some(Device::Pointer) {
            self.keyboard.get_or_insert_default();
        }
    }

    pub(super) fn type_key(&mut self, key: Key) {
        let fields = self.fields();
        self.keys_typed += u64::from(self.focus != TextField::Answer);
        match key {
            _ if self.is_only_a_keyboard() => {
                self.requests.push(PanelRequest::TypeIntoPage(key));
                self.end_capital();
            }
            Key::Up => self.scroll = self.scroll.saturating_sub(1),
            Key::Down => self.scroll += 1,
            _ if fields.is_empty() => {}
            Key::Tab => {
                let index = fields
                    .iter()
                    .position(|field| *field == self.focus)
                    .unwrap_or(0);
                self.focus = fields[(index + 1) % fields.len()];
            }
            Key::Enter => self.submit(),
            Key::Paste => self.requests.push(PanelRequest::Paste),
            _ => {
                self.editors[self.focus as usize].edit(key);
                self.requests.extend(self.search_request());
                if matches!(self.page, Page::Places | Page::Find | Page::Properties) {
                    self.scroll = 0;
                }
                self.end_capital();
            }
        }
    }

    fn end_capital(&mut self) {
        if self.keyboard == Some(KeyboardLevel::Capitals) {
            self.keyboard = Some(KeyboardLevel::Letters);
        }
    }

    /// A question comes before the keyboard for a web page.
    pub(super) fn is_only_a_keyboard(&self) -> bool {
        let state = &self.state;
        self.page == Page::WebKeyboard
            && state.question.is_none()
            && state.avatar_offer.is_none()
            && state.script_question.is_none()
    }

    pub(super) fn submit(&mut self) {
        let [
            address,
            chat,
            name,
            password,
            display_name,
            avatar,
            worn,
            search,
            new_entity,
            _,
            value,
            path,
            answer,
        ] = &mut self.editors;
        let filled = |text: String| Some(text).filter(|text| !text.trim().is_empty());
        let request = match self.focus {
            // It stays until it has led somewhere, so that a mistake can be mended.
            TextField::Address => filled(address.text().into()).map(|text| {
                address.set_selected(true);
                PanelRequest::Go(text)
            }),
            TextField::Chat => filled(chat.take()).map(|line| {
                let is_plain = self.is_chat_local && !line.trim_start().starts_with('/');
                PanelRequest::Say(format!("{}{line}", if is_plain { "/local " } else { "" }))
            }),
            TextField::DisplayName => filled(display_name.take()).map(PanelRequest::Rename),
            TextField::Avatar => filled(avatar.take()).map(PanelRequest::ChangeAvatar),
            TextField::Worn => {
                filled(worn.take()).map(|url| PanelRequest::Wear(url, self.body_part))
            }
            TextField::EntitySearch => {
                filled(search.text().into()).map(|name| BuildRequest::SelectNamed(name).into())
            }
            TextField::NewEntity => filled(new_entity.text().into()).map(|text| {
                new_entity.set_selected(true);
                BuildRequest::Add(text).into()
            }),
            TextField::Answer => Some(PanelRequest::AnswerScript(Some(answer.text().into()))),
            TextField::PropertySearch => None,
            TextField::PropertyValue => match self.page {
                Page::Property(name) => {
                    value.set_selected(true);
                    Some(BuildRequest::Set(name.into(), Some(value.text().into())).into())
                }
                _ => None,
            },
            TextField::PathName => {
                filled(path.take()).map(|name| BuildRequest::SetPath(name).into())
            }
            _ if password.text().is_empty() => return self.focus = TextField::Password,
            _ => Some(PanelRequest::LogIn {
                name: name.text().into(),
                password: password.take(),
            }),
        };
        self.keyboard = None;
        self.requests.extend(request);
    }
}
