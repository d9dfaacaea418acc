//! What the user chooses on the panel, and finds as they left it the next time.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The steps that the panel offers. A stored value is kept within the first and the last.
pub const SPEEDS: [f32; 6] = [0.25, 0.5, 1.0, 1.5, 2.0, 4.0];
pub const SIZES: [f32; 11] = [0.1, 0.25, 0.5, 0.75, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 10.0];
pub const VOLUMES: [f32; 8] = [0.0, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0];
pub const MAX_WORN: usize = 8;
/// In metres.
const HIGHEST_LIFT: f32 = 1.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub comfort: Comfort,
    pub sound: SoundPreferences,
    pub name: Option<String>,
    /// Empty for the plain figure.
    pub avatar: Option<String>,
    pub size: f32,
    pub worn: Vec<WornModel>,
    /// The devices whose card of controls has been shown.
    pub controls_seen: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comfort {
    pub teleport_only: bool,
    pub smooth_turning: bool,
    pub speed: f32,
    /// The metres by which a seated user's eyes are raised to a standing height.
    pub seated_lift: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SoundPreferences {
    pub world_volume: f32,
    pub voice_volume: f32,
    pub push_to_talk: bool,
    /// Echo and noise are taken out of the microphone's sound.
    pub filter_microphone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WornModel {
    pub url: String,
    pub on: BodyPart,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyPart {
    Hips,
    #[default]
    Head,
    LeftHand,
    RightHand,
}

impl BodyPart {
    /// In the order of the joints that scripts know the visitor by.
    pub const ALL: [Self; 4] = [Self::Hips, Self::Head, Self::LeftHand, Self::RightHand];

    pub fn word(self) -> &'static str {
        ["hips", "head", "left hand", "right hand"][self as usize]
    }
}

impl Default for Preferences {
    fn default() -> Self {
        Self {
            comfort: Comfort::default(),
            sound: SoundPreferences::default(),
            name: None,
            avatar: None,
            size: 1.0,
            worn: Vec::new(),
            controls_seen: BTreeSet::new(),
        }
    }
}

impl Default for Comfort {
    fn default() -> Self {
        Self {
            teleport_only: false,
            smooth_turning: false,
            speed: 1.0,
            seated_lift: None,
        }
    }
}

impl Default for SoundPreferences {
    fn default() -> Self {
        Self {
            world_volume: 1.0,
            voice_volume: 1.0,
            push_to_talk: false,
            filter_microphone: true,
        }
    }
}

impl Preferences {
    pub fn within_limits(mut self) -> Self {
        for (value, steps) in [
            (&mut self.comfort.speed, &SPEEDS[..]),
            (&mut self.size, &SIZES),
            (&mut self.sound.world_volume, &VOLUMES),
            (&mut self.sound.voice_volume, &VOLUMES),
        ] {
            *value = value.clamp(steps[0], steps[steps.len() - 1]);
        }
        let lift = &mut self.comfort.seated_lift;
        *lift = lift.map(|lift| lift.clamp(0.0, HIGHEST_LIFT));
        self.worn.truncate(MAX_WORN);
        self
    }
}

/// The steps below and above a value, or the value itself where there is none.
pub fn neighbours(steps: &[f32], value: f32) -> [f32; 2] {
    let below = steps.iter().rfind(|step| **step < value);
    let above = steps.iter().find(|step| **step > value);
    [below, above].map(|step| step.copied().unwrap_or(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_values_are_kept_within_the_panels_steps_and_missing_ones_are_the_usual() {
        let text = r#"{"size": 0, "comfort": {"speed": 1e9, "seated_lift": -3}, "sound": {"voice_volume": 0.3}}"#;
        let read = serde_json::from_str::<Preferences>(text).unwrap();
        let Preferences {
            comfort,
            sound,
            size,
            ..
        } = read.within_limits();
        assert_eq!(
            (size, comfort.speed, comfort.seated_lift),
            (0.1, 4.0, Some(0.0))
        );
        assert_eq!((sound.world_volume, sound.voice_volume), (1.0, 0.3));
        assert_eq!(neighbours(&VOLUMES, 0.3), [0.25, 0.5]);
        assert_eq!(neighbours(&SPEEDS, 4.0), [2.0, 4.0]);
    }
}
