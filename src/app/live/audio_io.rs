//! The speakers with their volumes, and the microphone with its switch and its meter.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::{sync::mpsc::Sender, task::JoinHandle};

use crate::{
    app::config::Config,
    audio::{AudioDevice, Microphone, MicrophoneState, Mix, Volumes},
    base::{lock, preferences::SoundPreferences},
    entity::feed::DomainCommand,
};

const REOPENING_PAUSE: Duration = Duration::from_secs(2);
/// The panel is laid out again for each step.
const METER_STEPS: f32 = 10.0;

/// What the panel shows of the microphone.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Meter {
    pub level: f32,
    pub awaits_push: bool,
}

pub struct AudioIo {
    output: Option<(AudioDevice, Arc<Mutex<Mix>>)>,
    /// Records until it is aborted. It ends by itself only if it fails.
    microphone: Option<JoinHandle<Result<()>>>,
    microphone_state: Arc<Mutex<MicrophoneState>>,
    /// What the mix and the microphone were last set to, and whether push to talk was held.
    chosen: Option<(SoundPreferences, bool)>,
    meter: Meter,
    /// Waits for a sound server that has gone to come back.
    reopening: Option<JoinHandle<AudioDevice>>,
}

impl AudioIo {
    pub async fn open(config: &Config) -> Self {
        let mix = Arc::<Mutex<Mix>>::default();
        let mut output = None;
        if !config.no_audio {
            match AudioDevice::open(mix.clone()).await {
                Ok(device) => output = Some((device, mix)),
                Err(error) => tracing::warn!("there will be no sound: {error}"),
            }
        }
        Self {
            output,
            microphone: None,
            microphone_state: Arc::default(),
            chosen: None,
            meter: Meter::default(),
            reopening: None,
        }
    }

    pub fn mix(&self) -> Option<&Arc<Mutex<Mix>>> {
        self.output.as_ref().map(|(_, mix)| mix)
    }

    /// `None` if there is no sound at all.
    pub fn is_recording(&self) -> Option<bool> {
        self.output.as_ref().map(|_| self.microphone.is_some())
    }

    pub fn choose(&mut self, sound: SoundPreferences, is_talk_held: bool) {
        if self.chosen.replace((sound, is_talk_held)) == Some((sound, is_talk_held)) {
            return;
        }
        if let Some(mix) = self.mix() {
            lock(mix).volumes = Volumes {
                world: sound.world_volume,
                voices: sound.voice_volume,
            };
        }
        let mut state = lock(&self.microphone_state);
        state.is_gate_shut = sound.push_to_talk && !is_talk_held;
        state.is_raw = !sound.filter_microphone;
    }

    pub fn meter(&self) -> Meter {
        self.meter
    }

    /// True if the meter has changed.
    pub fn update_meter(&mut self) -> bool {
        let meter = self.microphone.as_ref().map_or_else(Meter::default, |_| {
            let state = lock(&self.microphone_state);
            Meter {
                level: (state.level * METER_STEPS).round() / METER_STEPS,
                awaits_push: state.is_gate_shut,
            }
        });
        std::mem::replace(&mut self.meter, meter) != meter
    }

    pub fn switch(&mut self, commands: Option<Sender<DomainCommand>>) -> Result<()> {
        if self.microphone.is_some() {
            self.mute();
            return Ok(());
        }
        let (device, mix) = self
            .output
            .as_ref()
            .context("There is no microphone, since there is no sound")?;
        let commands = commands.context("Nobody can hear you in a world file")?;
        let mut microphone = Microphone::new(&self.microphone_state, mix);
        let recording = device.record(move |frame| {
            if let Some(frame) = microphone.hear(frame) {
                _ = commands.try_send(DomainCommand::Speak(frame));
            }
        });
        self.microphone = Some(tokio::task::spawn_local(recording));
        Ok(())
    }

    pub fn mute(&mut self) {
        self.microphone.take().inspect(JoinHandle::abort);
    }

    /// Why the sound or the microphone has just gone off by itself.
    pub fn failure(&mut self) -> Option<anyhow::Error> {
        let (device, mix) = self.output.as_mut()?;
        if let Some(Ok(reopened)) = self
            .reopening
            .take_if(|task| task.is_finished())
            .and_then(FutureExt::now_or_never)
        {
            *device = reopened;
        }
        if self.reopening.is_none() && device.is_lost() {
            self.reopening = Some(tokio::task::spawn_local(reopen(mix.clone())));
            self.mute();
            return Some(anyhow::anyhow!(
                "The sound server has stopped; sound will return when it does"
            ));
        }
        self.microphone
            .take_if(|task| task.is_finished())?
            .now_or_never()?
            .ok()?
            .err()
    }

    /// The microphone was turned on for the people of one place only.
    pub fn forget_world(&mut self) {
        self.mute();
        if let Some((_, mix)) = &self.output {
            lock(mix).forget_world();
        }
    }
}

async fn reopen(mix: Arc<Mutex<Mix>>) -> AudioDevice {
    loop {
        tokio::time::sleep(REOPENING_PAUSE).await;
        if let Ok(device) = AudioDevice::open(mix.clone()).await {
            return device;
        }
    }
}

impl Drop for AudioIo {
    fn drop(&mut self) {
        if let Some(task) = &self.reopening {
            task.abort();
        }
        self.mute();
    }
}
