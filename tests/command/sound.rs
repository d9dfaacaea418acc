//! Sound through a real PulseAudio server, whose devices are null sinks.

use std::{
    f32::consts::TAU,
    io::{Read, Write},
    process::{Command, Stdio},
};

use serde_json::json;

use crate::support::*;

struct SoundServer {
    home: Home,
    _server: Running,
}

impl SoundServer {
    /// Starts a sound server whose microphone hears what is played to the sink `mouth`.
    fn start() -> Option<Self> {
        if !has_program("pulseaudio") || !has_program("pacat") {
            return None;
        }
        let home = Home::new();
        let script = format!(
            "load-module module-native-protocol-unix auth-anonymous=1 socket={}\n\
             load-module module-null-sink sink_name=speakers norewinds=1\nload-module module-null-sink sink_name=mouth norewinds=1\n\
             set-default-sink speakers\nset-default-source mouth.monitor\n",
            home.path("socket").display()
        );
        let mut command = home.program("pulseaudio");
        command.args([
            "-n",
            "--exit-idle-time=-1",
            "--disable-shm",
            "--use-pid-file=no",
            "-F",
            &home.write("script.pa", script),
        ]);
        let server = Self {
            _server: Running(command.stderr(Stdio::null()).spawn().unwrap()),
            home,
        };
        eventually("the sound server runs", || {
            server
                .pactl(&["get-default-source"])
                .contains("mouth")
                .then_some(())
        });
        Some(server)
    }

    fn serving<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(
            "PULSE_SERVER",
            format!("unix:{}", self.home.path("socket").display()),
        )
    }

    fn pacat(&self, arguments: &[&str]) -> Running {
        let mut command = self.home.program("pacat");
        self.serving(&mut command)
            .args([
                "--raw",
                "--format=s16le",
                "--rate=24000",
                "--latency-msec=50",
            ])
            .args(arguments);
        Running::piped(&mut command)
    }

    /// How strong a pitch is in each ear, over a quarter of a second.
    fn hears(&self, pitch: f32) -> [f32; 2] {
        let mut recorder = self.pacat(&["--record", "--channels=2", "--device=speakers.monitor"]);
        let mut bytes = [0; 24_000];
        recorder
            .0
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut bytes)
            .unwrap();
        let samples = Vec::from_iter(
            bytes
                .chunks(2)
                .map(|pair| f32::from(i16::from_le_bytes([pair[0], pair[1]])) / 32768.0),
        );
        // In short pieces, so that a frame left out does not cancel the rest.
        [0, 1].map(|ear| {
            let strength = |piece: &[f32]| {
                let part = |wave: fn(f32) -> f32| {
                    piece[ear..]
                        .iter()
                        .step_by(2)
                        .zip(0..)
                        .map(|(sample, index)| sample * wave(TAU * pitch * index as f32 / 24_000.0))
                        .sum::<f32>()
                };
                part(f32::sin).hypot(part(f32::cos)) / 300.0
            };
            samples.chunks(1200).map(strength).sum::<f32>() / 10.0
        })
    }

    fn pactl(&self, arguments: &[&str]) -> String {
        Outcome::of(
            self.serving(&mut self.home.program("pactl"))
                .args(arguments),
        )
        .stdout
    }

    fn recordings(&self) -> usize {
        self.pactl(&["list", "short", "source-outputs"])
            .lines()
            .count()
    }
}

/// One second.
fn tone(pitch: f32) -> Vec<u8> {
    (0..24_000)
        .flat_map(|index| {
            (((TAU * pitch * index as f32 / 24_000.0).sin() * 16_384.0) as i16).to_le_bytes()
        })
        .collect()
}

fn wav(pitch: f32) -> Vec<u8> {
    let head = [
        &b"RIFF"[..],
        &48_036_u32.to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0\x01\0",
        &24_000_u32.to_le_bytes(),
        &48_000_u32.to_le_bytes(),
        b"\x02\0\x10\0data",
        &48_000_u32.to_le_bytes(),
    ];
    [head.concat(), tone(pitch)].concat()
}

#[test]
fn a_tone_at_one_microphone_comes_from_the_others_speakers_as_the_switches_and_volumes_say() {
    let Some((adas, bos)) = SoundServer::start().zip(SoundServer::start()) else {
        return;
    };
    let [mut ada, mut bo] = [(); 2].map(|()| Session::start("0.52", false));
    let (_domain, address) = ada.home.serve(&ada.home.world(json!([])), &[]);
    let _ada = Running(
        adas.serving(&mut ada.client(&[&format!("{address}/2,0,0")]))
            .spawn()
            .unwrap(),
    );
    let _bo = Running(bos.serving(&mut bo.client(&[&address])).spawn().unwrap());
    let mut player = adas.pacat(&["--playback", "--channels=1", "--device=mouth"]);
    let mut mouth = player.0.stdin.take().unwrap();
    // A tone that never paused would be taken for noise.
    let mut word = tone(440.0);
    word[24_000..].fill(0);
    std::thread::spawn(move || while mouth.write_all(&word).is_ok() {});

    bo.wait_for("models", json!(2));
    assert_eq!((adas.recordings(), bos.hears(440.0)), (0, [0.0; 2]));
    ada.press(&["Microphone off"]);
    ada.wait_to_read("Microphone on");
    // She stands to his right.
    let [left, right] = eventually("Bo hears the tone", || {
        Some(bos.hears(440.0)).filter(|[_, right]| *right > 0.35)
    });
    assert!(
        (0.2..0.4).contains(&(left / right)) && bos.hears(880.0)[1] < 0.1,
        "{left} {right}"
    );

    // Half a second of each second is the word.
    let loudest = || (0..8).map(|_| bos.hears(440.0)[1]).fold(0.0, f32::max);
    bo.press(&["Planetfall", "People", "-", "-"]);
    eventually("Ada is half as loud", || {
        (0.15..0.3).contains(&loudest()).then_some(())
    });
    bo.press(&["Me", "Sound", "Quieter voices", "Quieter voices"]);
    eventually("voices are half as loud", || {
        (0.07..0.15).contains(&loudest()).then_some(())
    });

    ada.press(&["Planetfall", "Me", "Sound", "Push to talk: off"]);
    ada.wait_to_read("Hold to talk");
    eventually("Ada is silent", || (loudest() == 0.0).then_some(()));
    ada.ask("left aim -0.2 -0.4 0 -0.2 5 0");
    ada.ask("left context 1");
    eventually("Ada is heard again", || (loudest() > 0.07).then_some(()));

    ada.press(&["Microphone on"]);
    eventually("the microphone is closed", || {
        (adas.recordings() == 0 && bos.hears(440.0) == [0.0; 2]).then_some(())
    });
}

#[test]
fn sound_entities_and_scripts_play_and_with_no_device_that_is_said_once() {
    let mut session = Session::start("0.52", false);
    session.home.write("tone.wav", wav(400.0));
    let script = "(function () { Audio.playSound(SoundCache.getSound(Script.resolvePath('tone.wav')), {loop: true, pitch: 3, volume: 0.2}); })";
    let world = session.home.world(json!([{"type": "Sound", "soundURL": "tone.wav", "pitch": 2, "volume": 0.5, "position": [-1, 1.6, 0], "script": script}]));

    let said = |session: &Session, more: &[&str]| {
        Outcome::of(session.client(&[&world, "--after", "0"]).args(more))
            .succeeded()
            .stderr
            .matches("no sound")
            .count()
    };
    assert_eq!(
        (said(&session, &[]), said(&session, &["--no-audio"])),
        (1, 0)
    );

    let Some(server) = SoundServer::start() else {
        return;
    };
    let _client = Running(
        server
            .serving(&mut session.client(&[&world]))
            .spawn()
            .unwrap(),
    );
    session.wait_to_read("Microphone off");
    let near = |heard: [f32; 2], expected: [f32; 2]| {
        heard
            .iter()
            .zip(expected)
            .all(|(heard, expected)| (heard - expected).abs() < 0.02)
    };
    let both_play = || {
        eventually("both play", || {
            (near(server.hears(800.0), [0.25, 0.075]) && near(server.hears(1200.0), [0.1, 0.1]))
                .then_some(())
        })
    };
    both_play();

    // The last device is unplugged, which kills the stream, and comes back.
    server.pactl(&["unload-module", "module-null-sink"]);
    session.wait_to_read("The sound server has stopped");
    server.pactl(&[
        "load-module",
        "module-null-sink",
        "sink_name=speakers",
        "norewinds=1",
    ]);
    both_play();
}

#[test]
fn a_served_worlds_sounds_and_its_server_scripts_are_heard_once_and_in_their_places() {
    let Some(server) = SoundServer::start() else {
        return;
    };
    let session = Session::start("0.52", false);
    let home = &session.home;
    home.write("files/tone.wav", wav(400.0));
    let script = "(function () { Audio.playSound(SoundCache.getSound('atp:/tone.wav'), \
        {loop: true, pitch: 3, volume: 0.4, position: [0, 1.6, -4]}); })";
    let write = |is_playing: bool| {
        let sound = json!({"type": "Sound", "soundURL": "atp:/tone.wav", "volume": 0.4});
        home.world(json!([
            with(sound.clone(), json!({"id": id(1), "pitch": 2, "position": [-1, 1.6, 0], "playing": is_playing})),
            with(sound, json!({"id": id(2), "positional": false, "localOnly": true, "serverScripts": script})),
        ]))
    };
    let (_domain, address) = home.serve(&write(true), &["--assets", "files"]);
    let _client = Running(
        server
            .serving(&mut session.client(&[&address]))
            .spawn()
            .unwrap(),
    );
    let hears = |pitch: f32, expected: [f32; 2]| {
        let mut ears = server.hears(pitch).into_iter().zip(expected);
        ears.all(|(heard, expected)| (heard - expected).abs() < 0.025)
    };
    for (what, entity) in [
        ("all three play", [0.2, 0.06]),
        ("one has stopped", [0.0; 2]),
    ] {
        eventually(what, || {
            (hears(800.0, entity) && hears(400.0, [0.2; 2]) && hears(1200.0, [0.1; 2]))
                .then_some(())
        });
        write(false);
    }
}

#[test]
fn a_ball_that_bounces_makes_its_collision_sound() {
    let Some(server) = SoundServer::start() else {
        return;
    };
    let session = Session::start("0.52", false);
    session.home.write("tone.wav", wav(400.0));
    let kick = "(function () { this.preload = function (id) { Script.setInterval(function () { \
        Entities.editEntity(id, {velocity: [0, 5, 0]}); }, 2000); }; })";
    let ball = json!({
        "type": "Sphere", "position": [0, 0.1, -1], "dimensions": [0.2, 0.2, 0.2], "dynamic": true, "gravity": [0, -9.8, 0],
        "collisionSoundURL": "tone.wav", "script": kick,
    });
    let world = session.home.world(json!([ground(), ball]));
    let _client = Running(
        server
            .serving(&mut session.client(&[&world]))
            .spawn()
            .unwrap(),
    );
    eventually("the ball is heard", || {
        (server.hears(400.0)[0] > 0.1).then_some(())
    });
}
