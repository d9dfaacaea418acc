//! A line that the user has typed into the chat: something to say, or a command.

use crate::{
    base::{
        preferences::{BodyPart, SIZES},
        text::printable,
    },
    stardust::panel::{BuildRequest, PanelRequest},
};

const COMMANDS: &str = "/local TEXT, /microphone, /name NAME, /avatar URL, /size NUMBER, /wear URL, /takeoff, /fly, /walls, /stand and /panel. For building: /build, /add WHAT, /select NAME, /set PROPERTY VALUE, /delete, /undo and /redo";

pub enum TypedLine<'a> {
    Say {
        text: &'a str,
        is_local: bool,
    },
    Request(PanelRequest),
    /// For the user alone.
    Answer(String),
}

/// Nothing that starts with one slash is said. Two stand for one that is.
pub fn parse(line: &str) -> TypedLine<'_> {
    let say = |text, is_local| TypedLine::Say { text, is_local };
    let command = match line.trim().strip_prefix('/') {
        None => return say(line, false),
        Some(text) if text.starts_with('/') => return say(text, false),
        Some(command) => command,
    };
    let (word, rest) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    let [least, .., most] = SIZES;
    TypedLine::Request(match (word.to_lowercase().as_str(), rest.trim()) {
        ("local" | "name" | "wear" | "add" | "select" | "set", "") => {
            return TypedLine::Answer(format!("/{word} needs more. The commands are {COMMANDS}"));
        }
        ("local", text) => return say(text, true),
        ("microphone", _) => PanelRequest::Microphone,
        ("name", name) => PanelRequest::Rename(name.into()),
        ("avatar", url) => PanelRequest::ChangeAvatar(url.into()),
        ("size", size) => match size.parse() {
            Ok(size) if (least..=most).contains(&size) => PanelRequest::Resize(size),
            _ => {
                return TypedLine::Answer(format!(
                    "A size is a number from {least} to {most}, and 1 is life size"
                ));
            }
        },
        ("wear", url) => PanelRequest::Wear(url.into(), BodyPart::Head),
        ("takeoff", _) => PanelRequest::TakeOff(None),
        ("fly", _) => PanelRequest::Fly,
        ("walls", _) => PanelRequest::Walls,
        ("stand", _) => PanelRequest::StandUp,
        ("panel", _) => PanelRequest::CallPanel,
        ("build", _) => BuildRequest::SwitchTools.into(),
        ("add", what) => BuildRequest::Add(what.into()).into(),
        ("select", name) => BuildRequest::SelectNamed(name.into()).into(),
        ("set", rest) => {
            let (name, value) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            BuildRequest::Set(name.into(), Some(value.trim().into())).into()
        }
        ("delete", _) => BuildRequest::Delete.into(),
        ("undo", _) => BuildRequest::Undo.into(),
        ("redo", _) => BuildRequest::Redo.into(),
        ("help", _) => return TypedLine::Answer(format!("The commands are {COMMANDS}")),
        _ => {
            let word = printable(word);
            return TypedLine::Answer(format!(
                "/{word} is an unknown command, and was not sent. The commands are {COMMANDS}"
            ));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_text_and_local_lines_are_said() {
        let said = |line| match parse(line) {
            TypedLine::Say { text, is_local } => Some((text, is_local)),
            _ => None,
        };
        assert_eq!(said("and/or"), Some(("and/or", false)));
        assert_eq!(said(" /Local\thi there "), Some(("hi there", true)));
        assert_eq!(said("//shrug"), Some(("/shrug", false)));
        for line in [
            "/",
            " /login secret",
            "/local",
            "/localhi",
            "/size NaN",
            "/size 0",
            "/help",
        ] {
            assert!(
                matches!(parse(line), TypedLine::Answer(answer) if !answer.contains("secret")),
                "{line}"
            );
        }
        assert!(matches!(
            parse("/size 2"),
            TypedLine::Request(PanelRequest::Resize(2.0))
        ));
    }
}
