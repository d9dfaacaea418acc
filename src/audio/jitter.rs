//! The mixer's stream, played as far behind as the link needs, with what is lost filled in.

use std::collections::BTreeMap;

use crate::{
    base::playout::Playout,
    overte::people::{
        audio::{FRAME_SAMPLES, Heard},
        codec::Decoder,
    },
};

const FRAME_TIME: f64 = 0.01;
const FIRST_DELAY: f64 = 0.06;
/// The sound server takes several frames at once.
const BURST_MARGIN: i64 = 1;
/// A packet further than this from the one being played starts the stream anew.
const MAX_FRAMES_AWAY: i64 = 50;

#[derive(Default)]
pub struct JitterBuffer(Option<Stream>);

struct Stream {
    codec: String,
    decoder: Decoder,
    clock: Playout,
    /// By sequence number, counted on past its wrapping. `None` is silence.
    waiting: BTreeMap<i64, Option<Vec<u8>>>,
    newest: i64,
    next: i64,
    is_silent: bool,
}

impl JitterBuffer {
    /// `arrival` is in seconds.
    pub fn receive(
        &mut self,
        Heard {
            sequence,
            codec,
            frame,
        }: Heard,
        arrival: f64,
    ) {
        let number_in = |stream: &Stream| {
            stream.newest + i64::from(sequence.wrapping_sub(stream.newest as u16) as i16)
        };
        self.0.take_if(|stream| {
            stream.codec != codec || (number_in(stream) - stream.next).abs() > MAX_FRAMES_AWAY
        });
        let stream = self.0.get_or_insert_with(|| {
            let clock = Playout::at(f64::from(sequence) * FRAME_TIME - FIRST_DELAY);
            Stream {
                decoder: Decoder::new(&codec, 2),
                codec,
                waiting: BTreeMap::new(),
                newest: sequence.into(),
                next: (clock.time / FRAME_TIME) as i64 - BURST_MARGIN,
                clock,
                is_silent: true,
            }
        });
        let number = number_in(stream);
        stream.clock.read(
            number as f64 * FRAME_TIME,
            stream.newest as f64 * FRAME_TIME,
            arrival,
        );
        stream.newest = stream.newest.max(number);
        if number >= stream.next {
            stream.waiting.insert(number, frame);
        }
    }

    pub fn next_frame(&mut self) -> Vec<f32> {
        self.0
            .take_if(|stream| stream.next > stream.newest + MAX_FRAMES_AWAY);
        self.0
            .as_mut()
            .map_or_else(|| vec![0.0; 2 * FRAME_SAMPLES], Stream::play)
    }
}

impl Stream {
    /// Whole frames are added or left out to follow the clock, since playing faster would change the pitch.
    fn play(&mut self) -> Vec<f32> {
        self.clock.advance(FRAME_TIME, 0.0);
        let lag = self.clock.time / FRAME_TIME - (self.next + BURST_MARGIN) as f64;
        if lag < -0.25 {
            return self.decode(None);
        }
        let mut frame = self.take();
        if lag > 1.75 {
            let later = self.take();
            let length = frame.len() as f32;
            for (index, (sample, later)) in frame.iter_mut().zip(later).enumerate() {
                *sample += (later - *sample) * index as f32 / length;
            }
        }
        frame
    }

    fn take(&mut self) -> Vec<f32> {
        let packet = self.waiting.remove(&self.next);
        self.next += 1;
        self.is_silent = packet.as_ref().map_or(self.is_silent, Option::is_none);
        self.decode(packet.flatten())
    }

    fn decode(&mut self, packet: Option<Vec<u8>>) -> Vec<f32> {
        match self.is_silent {
            true => vec![0.0; 2 * FRAME_SAMPLES],
            false => self.decoder.decode(packet.as_deref()),
        }
    }
}
