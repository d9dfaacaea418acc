//! The system's sound server: PulseAudio, or PipeWire in its place.

use std::{
    collections::VecDeque,
    os::unix::net::UnixStream,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use pulseaudio::{
    AsPlaybackSource, Client, PlaybackStream, RecordStream,
    protocol::{
        ChannelMap, PlaybackStreamParams, RecordStreamParams, SampleFormat, SampleSpec,
        stream::{BufferAttr, StreamFlags},
    },
};
use tokio::time::timeout;

use super::Mix;
use crate::{
    basics::lock,
    overte::people::{
        audio::{FRAME_SAMPLES, SAMPLE_RATE},
        codec::to_integer,
    },
};

const PATIENCE: Duration = Duration::from_secs(3);
const SILENT_SERVER: &str = "the sound server does not answer";
const MONO_FRAME_BYTES: u32 = 2 * FRAME_SAMPLES as u32;
const FRAMES_AHEAD: u32 = 5;
const COOKIE_BYTES: usize = 256;

/// Plays until dropped.
pub struct Device {
    client: Client,
    speakers: PlaybackStream,
}

fn spec(channels: u8) -> SampleSpec {
    SampleSpec {
        format: SampleFormat::S16Le,
        channels,
        sample_rate: SAMPLE_RATE,
    }
}

fn low_latency() -> StreamFlags {
    StreamFlags {
        adjust_latency: true,
        ..StreamFlags::default()
    }
}

fn connect() -> Result<Client> {
    let socket =
        UnixStream::connect(pulseaudio::socket_path_from_env().context("it has no socket")?)?;
    // A server that asks for no cookie still refuses one of the wrong length.
    let cookie = pulseaudio::cookie_path_from_env().and_then(|path| std::fs::read(path).ok());
    let cookie = cookie
        .filter(|cookie| cookie.len() == COOKIE_BYTES)
        .unwrap_or(vec![0; COOKIE_BYTES]);
    Ok(Client::new_unix(c"Planetfall", socket, Some(cookie))?)
}

impl Device {
    pub async fn open(mix: Arc<Mutex<Mix>>) -> Result<Self> {
        let connecting = tokio::task::spawn_blocking(connect);
        let client = timeout(PATIENCE, connecting)
            .await
            .context(SILENT_SERVER)??
            .context("no PulseAudio or PipeWire server was found")?;
        let mut unplayed = VecDeque::<u8>::new();
        let fill = move |buffer: &mut [u8]| {
            while unplayed.len() < buffer.len() {
                unplayed.extend(
                    lock(&mix)
                        .next_frame()
                        .into_iter()
                        .flat_map(|sample| to_integer(sample).to_le_bytes()),
                );
            }
            buffer.fill_with(|| unplayed.pop_front().unwrap_or_default());
            buffer.len()
        };
        let parameters = PlaybackStreamParams {
            sample_spec: spec(2),
            channel_map: ChannelMap::stereo(),
            buffer_attr: BufferAttr {
                target_length: FRAMES_AHEAD * 2 * MONO_FRAME_BYTES,
                minimum_request_length: 2 * MONO_FRAME_BYTES,
                ..BufferAttr::default()
            },
            flags: low_latency(),
            ..PlaybackStreamParams::default()
        };
        let speakers = timeout(
            PATIENCE,
            client.create_playback_stream(parameters, fill.as_playback_source()),
        )
        .await;
        Ok(Self {
            speakers: speakers
                .context(SILENT_SERVER)?
                .context("the sound server has no output")?,
            client,
        })
    }

    /// Our sound has no end, so the stream ends only with the server.
    pub fn is_lost(&self) -> bool {
        self.speakers.source_eof().now_or_never().is_some()
    }

    /// Gives `take` each 10 ms of the microphone, until the stream is dropped.
    pub fn record(
        &self,
        take: impl Fn(Vec<i16>) + Send + 'static,
    ) -> impl Future<Output = Result<RecordStream>> + 'static {
        let (client, mut bytes) = (self.client.clone(), Vec::new());
        let sink = move |data: &[u8]| {
            bytes.extend_from_slice(data);
            let frames = bytes.chunks_exact(MONO_FRAME_BYTES as usize);
            let left_over = frames.remainder().to_vec();
            frames.for_each(|frame| {
                take(
                    frame
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(i16::from_le_bytes)
                        .collect(),
                )
            });
            bytes = left_over;
        };
        let parameters = RecordStreamParams {
            sample_spec: spec(1),
            channel_map: ChannelMap::mono(),
            buffer_attr: BufferAttr {
                fragment_size: MONO_FRAME_BYTES,
                ..BufferAttr::default()
            },
            flags: low_latency(),
            ..RecordStreamParams::default()
        };
        async move {
            let stream = timeout(PATIENCE, client.create_record_stream(parameters, sink)).await;
            stream
                .context(SILENT_SERVER)?
                .context("the sound server has no microphone")
        }
    }
}
