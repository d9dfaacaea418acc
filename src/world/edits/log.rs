//! Tells the user of changes that were refused. A script that is refused may try again on every frame.

use uuid::Uuid;

use super::{pending::Rollback, rules::EditError};

/// Later refusals are logged at `debug`.
const MAX_INFO_LINES: usize = 20;

#[derive(Default)]
pub struct RefusalLog {
    has_warned: bool,
    lines: usize,
}

impl RefusalLog {
    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        !self.has_warned && self.lines == 0
    }

    pub fn not_made(&mut self, id: Uuid, error: &EditError) {
        self.write(&format!(
            "a change to {} was not made: {error}",
            id.braced()
        ));
    }

    /// The first is a warning.
    pub fn undone(&mut self, id: Uuid, rollback: &Rollback, outcome: &str) {
        let id = id.braced();
        let what = match rollback {
            Rollback::Add => format!("new entity {id}"),
            Rollback::Erase => format!("request to erase {id}"),
            Rollback::Values(props) => format!(
                "change to the {} of {id}",
                Vec::from_iter(props.iter().map(|prop| prop.name())).join(", ")
            ),
        };
        let message = format!("the domain {outcome} our {what}, so that is undone");
        if std::mem::replace(&mut self.has_warned, true) {
            self.write(&message);
        } else {
            tracing::warn!("{message}");
        }
    }

    fn write(&mut self, message: &str) {
        self.lines += 1;
        match self.lines {
            ..MAX_INFO_LINES => tracing::info!("{message}"),
            MAX_INFO_LINES => tracing::info!("{message}; further refusals are logged at debug"),
            _ => tracing::debug!("{message}"),
        }
    }
}
