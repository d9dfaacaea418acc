//! The sounds that scripts load and play.

use serde_json::Value as Json;
use uuid::Uuid;

use super::{
    Effect,
    calls::Context,
    properties::Vector,
    quota::{MAX_KEPT, Rate},
};
use crate::{
    assets::sound::{Playing, Sound},
    base::load::Lookup,
};

/// What a sound's length is taken for when there is nothing to play it on.
const UNHEARD_SECONDS: f64 = 1.0;

impl Context {
    fn sound(&mut self, script: Uuid, address: String) -> Option<Lookup<Sound>> {
        let (url, assets) = self.asset_url(script, address)?;
        Some(assets.sound(&url))
    }

    pub fn sound_length(&mut self, script: Uuid, url: String) -> Json {
        match self.setup.has_audio.then(|| self.sound(script, url)) {
            None => UNHEARD_SECONDS.into(),
            Some(Some(Lookup::Ready(sound))) => sound.seconds().into(),
            Some(Some(Lookup::Pending(_))) => "pending".into(),
            Some(_) => Json::Null,
        }
    }

    /// False if the script plays too much.
    pub fn play(
        &mut self,
        script: Uuid,
        (id, url, position, [volume, pitch, start], loops): (
            Uuid,
            String,
            Option<Vector>,
            [f32; 3],
            bool,
        ),
    ) -> bool {
        let quota = self.quota(script);
        let is_allowed = quota.sounds.contains(&id)
            || quota.sounds.len() < MAX_KEPT
                && quota.spend(Rate::Sounds)
                && quota.sounds.insert(id);
        if is_allowed
            && self.setup.has_audio
            && let Some(Lookup::Ready(sound)) = self.sound(script, url)
        {
            let position = position.map(Vector::point);
            self.effects.push(Effect::Play(
                id,
                sound,
                Playing {
                    position,
                    volume,
                    pitch,
                    loops,
                    start,
                },
            ));
        }
        is_allowed
    }

    pub fn silence(&mut self, script: Uuid, id: Uuid) {
        if self.quota(script).sounds.remove(&id) {
            self.effects.push(Effect::Silence(id));
        }
    }
}
