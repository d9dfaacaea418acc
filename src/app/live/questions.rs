//! What scripts ask of the user. One question is on show at a time, so that an answer cannot be to another.

use anyhow::{Context, Result};
use serde_json::Value as Json;
use url::Url;
use uuid::Uuid;

use crate::{
    base::text::{excerpt, printable},
    scripts::{ScriptKind, ScriptQuestion},
    stardust::panel::PanelQuestion,
};

/// After so many noes, a world's later questions get a no unasked.
const MOST_REFUSALS: usize = 3;
const LONGEST_QUOTE: usize = 200;

#[derive(Default)]
pub struct Questions {
    open: Option<(Uuid, PanelQuestion, Option<AgreedAction>)>,
    /// One of the world's scripts has asked it.
    is_worlds: bool,
    refusals: usize,
}

/// What Planetfall is to do after a yes.
#[derive(Debug, PartialEq)]
pub enum AgreedAction {
    Open(Url),
    Copy(String),
    Run(Url),
    ShowPages,
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("A script has named something that is not a web address")
}

/// With no name or password, which could pass for the host.
fn quote_url(url: &Url) -> String {
    excerpt(
        &format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..]),
        LONGEST_QUOTE,
    )
}

impl Questions {
    /// False if the question is not asked.
    pub fn ask(
        &mut self,
        ticket: Uuid,
        question: ScriptQuestion,
        kind: ScriptKind,
    ) -> Result<bool> {
        let is_worlds = kind != ScriptKind::Interface;
        if self.open.is_some() || is_worlds && self.refusals >= MOST_REFUSALS {
            return Ok(false);
        }
        let plain = |words: String, choices| PanelQuestion {
            words,
            choices,
            text: None,
        };
        let (shown, action) = match question {
            ScriptQuestion::Prompt(words, text) => {
                let question = plain(
                    format!("A script asks: {}", printable(&words)),
                    ["Answer", "Cancel"],
                );
                (
                    PanelQuestion {
                        text: Some(printable(&text)),
                        ..question
                    },
                    None,
                )
            }
            ScriptQuestion::Confirm(words) => (
                plain(
                    format!("A script asks: {}", printable(&words)),
                    ["Yes", "No"],
                ),
                None,
            ),
            ScriptQuestion::OpenUrl(text) => {
                let url = web_url(&text)?;
                let words = format!("A script wants to open {} in your browser", quote_url(&url));
                (
                    plain(words, ["Open it", "No"]),
                    Some(AgreedAction::Open(url)),
                )
            }
            ScriptQuestion::Copy(text) => {
                let words = format!(
                    "A script wants to put this on your clipboard: {}",
                    excerpt(&text, LONGEST_QUOTE)
                );
                (
                    plain(words, ["Copy it", "No"]),
                    Some(AgreedAction::Copy(printable(&text))),
                )
            }
            ScriptQuestion::RunScript(text) => {
                let url = web_url(&text)?;
                let words = format!(
                    "A script wants to run {} as your own app, in every place, until you quit",
                    quote_url(&url)
                );
                (plain(words, ["Run it", "No"]), Some(AgreedAction::Run(url)))
            }
        };
        (self.open, self.is_worlds) = (Some((ticket, shown, action)), is_worlds);
        Ok(true)
    }

    /// The user's own click has led to this, so it is asked whatever they have refused before.
    pub fn ask_about_pages(&mut self) {
        let question = PanelQuestion {
            words: "Show web pages in this place? Their sites will learn your network address, and can play sound. A yes is remembered".into(),
            choices: ["Show them", "Not now"],
            text: None,
        };
        self.open
            .get_or_insert((Uuid::nil(), question, Some(AgreedAction::ShowPages)));
    }

    pub fn shown(&self) -> Option<PanelQuestion> {
        self.open.as_ref().map(|(_, shown, _)| shown.clone())
    }

    /// `typed` is `None` for a no. Gives the ticket, the script's answer and what is to be done.
    pub fn answer(&mut self, typed: Option<String>) -> Option<(Uuid, Json, Option<AgreedAction>)> {
        let (ticket, shown, action) = self.open.take()?;
        if std::mem::take(&mut self.is_worlds) {
            self.refusals = if typed.is_some() {
                0
            } else {
                self.refusals + 1
            };
        }
        Some(match typed {
            None => (ticket, Json::Null, None),
            Some(text) if shown.text.is_some() => (ticket, text.into(), action),
            Some(_) => (ticket, true.into(), action),
        })
    }

    /// Gives the ticket of the question that now goes unanswered.
    pub fn forget_world(&mut self) -> Option<Uuid> {
        std::mem::take(self).open.map(|(ticket, ..)| ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    #[test]
    fn a_question_on_show_is_not_replaced_and_three_noes_end_the_worlds_asking() {
        let mut questions = Questions::default();
        let confirm = || ScriptQuestion::Confirm("Sure?".into());
        for _ in 0..MOST_REFUSALS {
            assert!(questions.ask(id(1), confirm(), ScriptKind::Client).unwrap());
            assert!(!questions.ask(id(2), confirm(), ScriptKind::Client).unwrap());
            assert_eq!(questions.answer(None), Some((id(1), Json::Null, None)));
        }
        assert!(!questions.ask(id(3), confirm(), ScriptKind::Client).unwrap());
        assert!(
            questions
                .ask(id(3), confirm(), ScriptKind::Interface)
                .unwrap()
        );
        assert_eq!(questions.forget_world(), Some(id(3)));
        assert!(questions.ask(id(4), confirm(), ScriptKind::Client).unwrap());
    }

    #[test]
    fn only_a_web_address_is_offered_and_its_real_host_is_shown() {
        for text in [
            "file:///etc/passwd",
            "--help",
            "javascript:1",
            "mailto:a@example.org",
        ] {
            for question in [ScriptQuestion::OpenUrl, ScriptQuestion::RunScript] {
                assert!(
                    Questions::default()
                        .ask(id(1), question(text.into()), ScriptKind::Client)
                        .is_err(),
                    "{text}"
                );
            }
        }
        let mut questions = Questions::default();
        let question = ScriptQuestion::OpenUrl("https://overte.org@example.org/a".into());
        questions.ask(id(1), question, ScriptKind::Client).unwrap();
        assert_eq!(
            questions.shown().unwrap().words,
            "A script wants to open https://example.org/a in your browser"
        );
    }
}
