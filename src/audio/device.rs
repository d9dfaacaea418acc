//! The system's sound server: PulseAudio, or PipeWire in its place.

use std::{
    collections::VecDeque,
    env,
    ffi::CString,
    os::unix::net::UnixStream,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use pulseaudio::{
    AsPlaybackSource, Client, ClientError,
    protocol::{
        ChannelMap, PlaybackStreamParams, RecordStreamParams, SampleFormat, SampleSpec,
        stream::{BufferAttr, StreamFlags},
    },
};
use tokio::{task::JoinHandle, time::timeout};

use super::Mix;
use crate::{
    base::lock,
    overte::people::{
        audio::{FRAME_SAMPLES, SAMPLE_RATE},
        codec::to_integer,
    },
};

const TIMEOUT: Duration = Duration::from_secs(3);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const SILENT_SERVER: &str = "the sound server does not answer";
const MONO_FRAME_BYTES: u32 = 2 * FRAME_SAMPLES as u32;
const FRAMES_AHEAD: u32 = 5;
const COOKIE_BYTES: usize = 256;

/// Plays until dropped.
pub struct AudioDevice {
    client: Client,
    speakers: JoinHandle<()>,
}

impl Drop for AudioDevice {
    fn drop(&mut self) {
        self.speakers.abort();
    }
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

/// Where libpulse would look on this computer, in its order.
fn sockets(variable: impl Fn(&str) -> Option<String>) -> Vec<PathBuf> {
    if let Some(servers) = variable("PULSE_SERVER") {
        let path = |server: &str| {
            let address = server.rsplit('}').next()?;
            Some(PathBuf::from(address.trim_start_matches("unix:")))
                .filter(|path| path.is_absolute())
        };
        return servers.split_whitespace().filter_map(path).collect();
    }
    let own =
        variable("PULSE_RUNTIME_PATH").or_else(|| Some(variable("XDG_RUNTIME_DIR")? + "/pulse"));
    own.into_iter()
        .chain(["/var/run/pulse".into()])
        .map(|folder| PathBuf::from(folder + "/native"))
        .collect()
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn device_named_by(name: &str) -> Option<CString> {
    CString::new(variable(name)?).ok()
}

/// Runs until the server no longer knows a stream, which it may kill without a word that reaches us.
async fn watch<T, F: Future<Output = Result<T, ClientError>>>(ask: impl Fn() -> F) {
    while ask().await.is_ok() {
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

fn connect() -> Result<Client> {
    let socket = sockets(variable)
        .iter()
        .find_map(|path| UnixStream::connect(path).ok())
        .context("it has no socket")?;
    // A server that asks for no cookie still refuses one of the wrong length.
    let cookie = pulseaudio::cookie_path_from_env().and_then(|path| std::fs::read(path).ok());
    let cookie = cookie
        .filter(|cookie| cookie.len() == COOKIE_BYTES)
        .unwrap_or(vec![0; COOKIE_BYTES]);
    Ok(Client::new_unix(c"Planetfall", socket, Some(cookie))?)
}

impl AudioDevice {
    pub async fn open(mix: Arc<Mutex<Mix>>) -> Result<Self> {
        let connecting = tokio::task::spawn_blocking(connect);
        let client = timeout(TIMEOUT, connecting)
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
            sink_name: device_named_by("PULSE_SINK"),
            ..PlaybackStreamParams::default()
        };
        let speakers = timeout(
            TIMEOUT,
            client.create_playback_stream(parameters, fill.as_playback_source()),
        )
        .await;
        let speakers = speakers
            .context(SILENT_SERVER)?
            .context("the sound server has no output")?;
        Ok(Self {
            speakers: tokio::spawn(async move { watch(|| speakers.timing_info()).await }),
            client,
        })
    }

    pub fn is_lost(&self) -> bool {
        self.speakers.is_finished()
    }

    /// Gives `take` each 10 ms of the microphone, until it fails or the future is dropped.
    pub fn record(
        &self,
        mut take: impl FnMut(Vec<i16>) + Send + 'static,
    ) -> impl Future<Output = Result<()>> + 'static {
        let client = self.client.clone();
        let mut bytes = Vec::new();
        let sink = move |data: &[u8]| {
            bytes.extend_from_slice(data);
            let frames = bytes.chunks_exact(MONO_FRAME_BYTES as usize);
            let left_over = frames.remainder().to_vec();
            for frame in frames {
                take(
                    frame
                        .as_chunks()
                        .0
                        .iter()
                        .copied()
                        .map(i16::from_le_bytes)
                        .collect(),
                );
            }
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
            source_name: device_named_by("PULSE_SOURCE"),
            ..RecordStreamParams::default()
        };
        async move {
            // In a task of its own, so that a stream that opens after we have stopped waiting is closed too.
            let opening =
                tokio::spawn(async move { client.create_record_stream(parameters, sink).await });
            let stream = timeout(TIMEOUT, opening).await.context(SILENT_SERVER)??;
            let stream = stream.context("the sound server has no microphone")?;
            watch(|| stream.timing_info()).await;
            bail!("the sound server has closed the microphone")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_socket_is_sought_where_libpulse_seeks_it() {
        for (name, value, first) in [
            ("PULSE_SERVER", "tcp:host {machine}unix:/a /b", ["/a", "/b"]),
            (
                "PULSE_RUNTIME_PATH",
                "/c",
                ["/c/native", "/var/run/pulse/native"],
            ),
            (
                "XDG_RUNTIME_DIR",
                "/d",
                ["/d/pulse/native", "/var/run/pulse/native"],
            ),
        ] {
            assert_eq!(
                sockets(|asked| (asked == name).then(|| value.into())),
                first.map(PathBuf::from)
            );
        }
    }
}
