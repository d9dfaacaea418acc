//! Repeats a key that is held. Stardust 0.51 does that itself, and later releases do not.

use crate::{
    base::clock::{MILLISECOND, Micros},
    stardust::keys::Key,
};

const DELAY: Micros = 500 * MILLISECOND;
const INTERVAL: Micros = 40 * MILLISECOND;

/// The key, and the time until it is typed again.
#[derive(Default)]
pub struct KeyRepeat(Option<(Key, Micros)>);

impl KeyRepeat {
    /// With no key, the one that was held has come up.
    pub fn note(&mut self, key: Option<Key>) {
        // A key that goes down twice is being repeated by its sender.
        let is_repeated = self.0.is_some_and(|(held, _)| Some(held) == key);
        let delay = if is_repeated { Micros::MAX } else { DELAY };
        self.0 = key
            .filter(|key| !matches!(key, Key::Enter | Key::Paste | Key::Tab))
            .map(|key| (key, delay));
    }

    pub fn advance(&mut self, elapsed: Micros) -> Option<Key> {
        let (key, wait) = self.0.as_mut()?;
        // A stall counts for little, since the key may have come up meanwhile.
        *wait = wait.saturating_sub(elapsed.min(INTERVAL));
        (*wait == 0).then(|| {
            *wait = INTERVAL;
            *key
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_key_repeats_after_a_delay_unless_it_is_let_go_or_its_sender_repeats_it() {
        let left = Some(Key::Left);
        for (events, repeats) in [
            (&[left][..], 13),
            (&[left, None], 0),
            (&[left, left], 0),
            (&[Some(Key::Enter)], 0),
        ] {
            let mut repeat = KeyRepeat::default();
            events.iter().for_each(|key| repeat.note(*key));
            assert_eq!(
                (0..100)
                    .filter_map(|_| repeat.advance(10 * MILLISECOND))
                    .count(),
                repeats
            );
        }
    }
}
