//! A page's events, until the frame thread takes them. No page can make them pile up.

use std::{collections::HashSet, sync::Mutex};

use serde_json::Value;

use super::PageEvent;
use crate::base::{lock, text::printable};

const MOST_WEB_EVENTS: usize = 1000;
const MOST_WEB_EVENT_BYTES: usize = 4 << 20;
const MOST_WARNINGS: usize = 20;

#[derive(Default)]
pub struct Outbox(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    events: Vec<PageEvent>,
    web_event_bytes: usize,
    warned: HashSet<String>,
}

impl Outbox {
    /// For an event that makes any earlier one of its kind pointless.
    pub fn replace(&self, event: PageEvent) {
        let kind = std::mem::discriminant(&event);
        let mut waiting = lock(&self.0);
        let mut events = waiting.events.iter();
        let place = events.position(|earlier| std::mem::discriminant(earlier) == kind);
        let replaced = place.map(|place| waiting.events.remove(place));
        waiting.push(event);
        // Dropping a frame deletes its file, which the frame thread must not wait for.
        drop(waiting);
        drop(replaced);
    }

    pub fn web_event(&self, message: Value, bytes: usize) {
        let mut waiting = lock(&self.0);
        if waiting.events.len() >= MOST_WEB_EVENTS
            || waiting.web_event_bytes + bytes > MOST_WEB_EVENT_BYTES
        {
            return waiting.warn(format!(
                "some of its events were dropped; the limit is {MOST_WEB_EVENTS} or {} MB a frame",
                MOST_WEB_EVENT_BYTES >> 20
            ));
        }
        waiting.web_event_bytes += bytes;
        waiting.push(PageEvent::WebEvent(message));
    }

    /// Each warning is given once.
    pub fn warn(&self, warning: &str) {
        lock(&self.0).warn(printable(warning));
    }

    pub fn take(&self) -> Vec<PageEvent> {
        let mut waiting = lock(&self.0);
        waiting.web_event_bytes = 0;
        std::mem::take(&mut waiting.events)
    }
}

impl Waiting {
    fn push(&mut self, event: PageEvent) {
        if !matches!(self.events.last(), Some(PageEvent::Failed(_))) {
            self.events.push(event);
        }
    }

    fn warn(&mut self, warning: String) {
        if self.warned.len() > MOST_WARNINGS || !self.warned.insert(warning.clone()) {
            return;
        }
        self.push(PageEvent::Warning(match self.warned.len() {
            ..=MOST_WARNINGS => warning,
            _ => format!("it has more problems than the {MOST_WARNINGS} that are listed"),
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_short_with_one_warning() {
        let outbox = Outbox::default();
        for number in 0..5000 {
            outbox.replace(PageEvent::TextFocus(number % 2 == 1));
            outbox.web_event(number.into(), 4);
        }
        let events = outbox.take();
        assert_eq!(events.len(), MOST_WEB_EVENTS + 1);
        assert_eq!(events[0], PageEvent::WebEvent(0.into()));
        assert!(matches!(
            &events[MOST_WEB_EVENTS - 1..],
            [PageEvent::Warning(_), PageEvent::TextFocus(true)]
        ));

        outbox.web_event(Value::Null, MOST_WEB_EVENT_BYTES + 1);
        assert_eq!(outbox.take(), []);
        (0..100).for_each(|number| outbox.warn(&number.to_string()));
        assert_eq!(outbox.take().len(), MOST_WARNINGS);
    }
}
