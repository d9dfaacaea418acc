//! A page's sound, through a real PulseAudio server whose speakers are a null sink.

use std::{
    io::Read,
    process::{Child, Command, Stdio},
};

use super::*;
use crate::web::program::find_program;

/// Each plays a tone at half of full strength.
const OSCILLATOR: &str =
    "window.context = new AudioContext(); window.tone = context.createOscillator();
    tone.connect(new GainNode(context, { gain: 0.5 })).connect(context.destination); tone.start();";
const ELEMENT: &str = "window.element = new Audio('tone.wav'); element.loop = true; element.play()";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

struct Speakers {
    folder: TempDir,
    _server: Running,
}

impl Speakers {
    fn start() -> Option<Self> {
        for program in ["pulseaudio", "pacat"] {
            if find_program(program.as_ref(), &std::env::var_os("PATH")?).is_none() {
                skip(program);
                return None;
            }
        }
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let listen = format!(
            "module-native-protocol-unix auth-anonymous=1 socket={}",
            socket.display()
        );
        let server = command("pulseaudio", folder.path())
            .args([
                "-n",
                "--exit-idle-time=-1",
                "--disable-shm",
                "--use-pid-file=no",
            ])
            .args([
                "-L",
                "module-null-sink sink_name=speakers norewinds=1",
                "-L",
                &listen,
            ])
            .spawn();
        let _server = Running(server.unwrap());
        eventually("the sound server runs", || socket.exists().then_some(()));
        Some(Self { folder, _server })
    }

    fn browser(&self, no_audio: bool) -> Option<Fixture> {
        let mut setup = Setup::new(Trust::Public)?;
        let socket = self.folder.path().join("socket");
        setup.prelude = format!("export PULSE_SERVER='unix:{}'", socket.display());
        setup.settings.no_audio = no_audio;
        setup.write("site/index.html", "<body>");
        setup.write("site/tone.wav", tone());
        setup.options.maps = vec![("atp:/".into(), setup.folder.path().join("site"))];
        Some(setup.start())
    }

    /// The highest sample of a quarter of a second.
    fn peak(&self) -> f32 {
        let recorder = command("pacat", self.folder.path())
            .args([
                "--record",
                "--raw",
                "--format=s16le",
                "--rate=24000",
                "--channels=1",
            ])
            .args(["--latency-msec=50", "--device=speakers.monitor"])
            .stdout(Stdio::piped())
            .spawn();
        let mut recorder = Running(recorder.unwrap());
        let mut bytes = [0; 12_000];
        let output = recorder.0.stdout.as_mut().unwrap();
        output.read_exact(&mut bytes).unwrap();
        let samples = bytes
            .chunks(2)
            .map(|pair| i16::from_le_bytes([pair[0], pair[1]]));
        f32::from(samples.max().unwrap()) / 32768.0
    }

    #[track_caller]
    fn expect_peak(&self, wanted: f32) {
        eventually("the loudness", || {
            ((self.peak() - wanted).abs() < 0.04).then_some(())
        });
    }
}

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .envs(["HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"].map(|name| (name, folder)))
        .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
        .env("PULSE_SERVER", format!("unix:{}/socket", folder.display()))
        .stderr(Stdio::null());
    command
}

/// Two seconds of 8-bit samples, at 8 kHz.
fn tone() -> Vec<u8> {
    let header = b"RIFF\xa4\x3e\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\x80\x3e\0\0";
    let samples = (0..16_000u16).map(|index| (128.0 + 64.0 * (f32::from(index) * 0.3).sin()) as u8);
    header.iter().copied().chain(samples).collect()
}

#[test]
fn a_page_is_heard_at_its_volume_until_it_closes() {
    let Some(speakers) = Speakers::start() else {
        return;
    };
    let Some(mut web) = speakers.browser(false) else {
        return;
    };
    for source in [OSCILLATOR, ELEMENT] {
        web.open(1, request("atp:/"));
        web.run(1, source);
        speakers.expect_peak(0.5);
        for volume in [0.0, 0.5] {
            web.browser.send(id(1), PageCommand::SetVolume(volume));
            speakers.expect_peak(0.5 * volume);
        }
        web.browser.close(id(1));
        speakers.expect_peak(0.0);
    }
    web.open(1, request("atp:/"));
    web.run(1, OSCILLATOR);
    speakers.expect_peak(0.5);
    drop(web);
    speakers.expect_peak(0.0);

    let mut web = speakers.browser(true).unwrap();
    web.open(1, request("atp:/"));
    web.run(1, OSCILLATOR);
    web.expect_value(1, "context.currentTime > 1", true);
    assert_eq!(speakers.peak(), 0.0);
}
