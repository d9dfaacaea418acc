//! What became of each URL, for the report and for one warning each.

use std::{collections::BTreeMap, sync::Arc};

use super::fetch::FetchFailure;
use crate::base::text::printable;

/// By URL: nothing if it was usable, else why not.
#[derive(Default)]
pub struct Outcomes(BTreeMap<String, Option<FetchFailure>>);

impl Outcomes {
    /// The first failure stays, unless it is transient and a permanent one follows.
    pub fn note(&mut self, url: &str, failure: Option<FetchFailure>) {
        let outcome = self.0.entry(url.to_owned()).or_default();
        let Some(failure) = failure else { return };
        let is_new = outcome
            .as_ref()
            .is_none_or(|known| known.is_transient() && !failure.is_transient());
        if is_new {
            tracing::warn!(
                "cannot load {}: {}",
                printable(url),
                printable(&failure.reason)
            );
            *outcome = Some(failure);
        }
    }

    /// A permanent failure stays, because it belongs to another use of the same URL.
    pub fn note_recovery(&mut self, url: &str) {
        if let Some(outcome) = self.0.get_mut(url) {
            outcome.take_if(|failure| failure.is_transient());
        }
    }

    pub fn forget(&mut self, url: &str) {
        self.0.remove(url);
    }

    /// Gives their URLs.
    pub fn forget_permanent_failures(&mut self) -> Vec<String> {
        let is_permanent = |failure: &FetchFailure| !failure.is_transient();
        let forgotten = self
            .0
            .extract_if(.., |_, outcome| outcome.as_ref().is_some_and(is_permanent));
        forgotten.map(|(url, _)| url).collect()
    }

    pub fn usable(&self) -> usize {
        self.0.values().filter(|outcome| outcome.is_none()).count()
    }

    /// Each URL with its reason.
    pub fn failed(&self) -> Vec<(String, Arc<str>)> {
        let failures = self
            .0
            .iter()
            .filter_map(|(url, failure)| Some((url.clone(), failure.as_ref()?.reason.clone())));
        failures.collect()
    }
}
