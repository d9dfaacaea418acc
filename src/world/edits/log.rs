//! Tells the user of changes that were refused. A script that is refused may try again on every frame.

use uuid::Uuid;

use super::{pending::Rollback, rules::EditError};

/// Later refusals are logged at `debug`.
const MAX_INFO_LINES: usize = 20;
const MAX_UNTAKEN: usize = 4096;

#[derive(Default)]
pub struct RefusalLog {
    has_warned: bool,
    lines: usize,
    /// Each entity with what the domain did about which of our changes.
    pub undone: Vec<(Uuid, String)>,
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
        if self.undone.len() < MAX_UNTAKEN {
            let what = match rollback {
                Rollback::Add => "adding it".into(),
                Rollback::Erase => "deleting it".into(),
                Rollback::Values(props) => format!(
                    "the change of its {}",
                    props.first().map_or("values", |prop| prop.name())
                ),
            };
            self.undone
                .push((id, format!("the domain {outcome} {what}")));
        }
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
