//! Which numbers of the entity stream have arrived. They are 16 bits wide and wrap.

use std::collections::BTreeSet;

/// How many packets a server keeps for resending.
pub const HISTORY: usize = 1000;
/// Beyond half the circle, an old number cannot be told from a new one.
const HALF_CIRCLE: i64 = 1 << 15;

/// Numbers are held unwrapped.
#[derive(Default)]
pub struct SequenceTracker {
    /// The lowest and highest numbers known to have been sent.
    span: Option<(i64, i64)>,
    missing: BTreeSet<i64>,
}

impl SequenceTracker {
    /// False for a duplicate.
    pub fn receive(&mut self, number: u16) -> bool {
        let number = self.note_sent(number);
        self.missing.remove(&number)
    }

    /// Whether everything from the first number received up to `end`, exclusive, is here.
    pub fn has_all_before(&mut self, end: u16) -> bool {
        let last = end.wrapping_sub(1);
        if self.span.is_none() {
            self.span = Some((last.into(), last.into()));
        }
        let last = self.note_sent(last);
        self.missing.first().is_none_or(|first| *first > last)
    }

    pub fn has_gaps(&self) -> bool {
        !self.missing.is_empty()
    }

    /// The missing numbers that a server can still resend. Older ones are given up.
    pub fn recoverable(&mut self) -> Vec<u16> {
        self.forget_older_than(HISTORY as i64);
        self.missing.iter().map(|number| *number as u16).collect()
    }

    fn note_sent(&mut self, number: u16) -> i64 {
        let (lowest, highest) = self.span.unwrap_or((number.into(), i64::from(number) - 1));
        let number = highest + i64::from(number.wrapping_sub(highest as u16) as i16);
        self.missing
            .extend((number..lowest).chain(highest + 1..=number));
        self.span = Some((lowest.min(number), highest.max(number)));
        self.forget_older_than(HALF_CIRCLE);
        number
    }

    fn forget_older_than(&mut self, age: i64) {
        let highest = self.span.map_or(0, |(_, highest)| highest);
        while self
            .missing
            .first()
            .is_some_and(|first| *first < highest - age)
        {
            self.missing.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_found_across_the_wrap_and_before_the_first_arrival() {
        let mut tracker = SequenceTracker::default();
        assert!(tracker.receive(65535) && tracker.receive(2) && tracker.receive(65533));
        assert!(!tracker.receive(2));
        assert!(!tracker.has_all_before(4));
        assert_eq!(tracker.recoverable(), [65534, 0, 1, 3]);
        assert!(
            [65534, 0, 1, 3]
                .into_iter()
                .all(|number| tracker.receive(number))
        );
        assert!(tracker.has_all_before(4));
    }

    #[test]
    fn an_empty_world_is_complete_and_its_first_edit_can_still_be_missed() {
        let mut tracker = SequenceTracker::default();
        assert!(tracker.has_all_before(0));
        assert!(tracker.receive(1));
        assert_eq!(tracker.recoverable(), [0]);
    }

    #[test]
    fn gaps_older_than_the_servers_history_are_given_up() {
        let mut tracker = SequenceTracker::default();
        for number in (0..1500).filter(|n| ![10, 1400].contains(n)) {
            assert!(tracker.receive(number));
        }
        assert_eq!(tracker.recoverable(), [1400]);
    }
}
