//! How far a person's mouth is open, from the loudness that comes with each of their poses.

/// The mean size of 16-bit samples, above the background, at which the mouth is wide open.
const WIDE_OPEN: f32 = 1500.0;
const LOUDEST: f32 = 32_768.0;
/// Shares for each pose, of which about 45 come in a second.
const BACKGROUND_RISE: f32 = 0.002;
const BACKGROUND_FALL: f32 = 0.1;
const CLOSING: f32 = 0.4;
const SHUT: f32 = 0.02;

#[derive(Default)]
pub struct Speech {
    /// A steady noise is not speech.
    background: f32,
    opening: f32,
}

impl Speech {
    /// Gives the opening, from 0 to 1.
    pub fn hear(&mut self, loudness: f32) -> f32 {
        let excess = loudness.clamp(0.0, LOUDEST) - self.background;
        self.background += excess
            * if excess > 0.0 {
                BACKGROUND_RISE
            } else {
                BACKGROUND_FALL
            };
        let wanted = (excess / WIDE_OPEN).clamp(0.0, 1.0).sqrt();
        self.opening = wanted.max(self.opening * (1.0 - CLOSING));
        if self.opening < SHUT {
            0.0
        } else {
            self.opening
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mouth_opens_with_each_syllable_and_shuts_in_silence_and_in_steady_noise() {
        let mut speech = Speech::default();
        let mut after = |poses, loudness| {
            (0..poses)
                .map(|_| speech.hear(loudness))
                .fold(0.0, |_, last| last)
        };
        for _ in 0..100 {
            assert!(after(8, 1500.0) > 0.9);
            assert!(after(4, 0.0) < 0.15);
        }
        assert_eq!(after(10, 0.0), 0.0);
        assert!(after(45 * 60, 300.0) < 0.05);
        assert!(after(1, 1500.0) > 0.8);
    }
}
