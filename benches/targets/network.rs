//! Decoding, joining and pacing.

use std::{
    hint::black_box,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use flate2::{Decompress, FlushDecompress};
use planetfall::internal::{EntityStream, Generation, LINKS, PacketType};
use serde_json::Value as Json;

use crate::{Target, medians, print_ratio, scale::shapes, seconds, support::*};

const STREAMS: usize = 300;
const HEADER_BYTES: usize = 11;
const SERVER_PACKETS_PER_SECOND: f64 = 900.0;

fn inflate_all(inflater: &mut Decompress, payload: &[u8], section: &mut Vec<u8>) {
    let mut rest = &payload[HEADER_BYTES..];
    while let [low, high, after @ ..] = rest {
        let packed;
        (packed, rest) = after.split_at(u16::from_le_bytes([*low, *high]).into());
        section.clear();
        inflater.reset(true);
        inflater
            .decompress_vec(&packed[4..], section, FlushDecompress::Finish)
            .unwrap();
        black_box(&section);
    }
}

/// Each stream takes the recorded packets twice: as new entities, and again with nothing changed.
pub fn decoding() {
    let Some(shared) = shared() else { return };
    let captures: Json = serde_json::from_slice(
        &std::fs::read(shared.join("overte/captures/entities.json")).unwrap(),
    )
    .unwrap();
    let recorded = captures["captures"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|capture| capture["starts_at"] == "entity_data_payload");
    let mut payloads = Vec::from_iter(
        recorded.map(|capture| hex::decode(capture["hex"].as_str().unwrap()).unwrap()),
    );
    let [new, repeated, inflating] = medians(|| {
        let mut streams = Vec::from_iter(
            (0..STREAMS).map(|_| EntityStream::new(Generation::named("v133").unwrap(), 0)),
        );
        let mut times = [0.0; 3];
        let mut inflater = Decompress::new(true);
        let mut section = Vec::with_capacity(1 << 16);
        for stream in &mut streams {
            for (pass, time) in times[..2].iter_mut().enumerate() {
                for (index, payload) in payloads.iter_mut().enumerate() {
                    payload[1..3].copy_from_slice(&((pass * 13 + index) as u16).to_le_bytes());
                }
                let began = Instant::now();
                for payload in payloads.iter() {
                    stream.handle(PacketType::ENTITY_DATA, payload, 0).unwrap();
                }
                let changes = stream.take_changes();
                *time += began.elapsed().as_secs_f64();
                assert_eq!(changes.is_empty(), pass == 1);
            }
            let began = Instant::now();
            for payload in payloads.iter() {
                inflate_all(&mut inflater, payload, &mut section);
            }
            times[2] += began.elapsed().as_secs_f64();
        }
        times.map(|time| time * 1e6 / (STREAMS * payloads.len()) as f64)
    });
    for (what, time) in [("new entities", new), ("repeated entities", repeated)] {
        print_ratio(
            &format!("Recorded packets, {what} / inflating alone"),
            [time, inflating],
            "µs",
            Target::AtMost(3.0),
        );
    }
}

/// A relay counts the packets that the entity server sends.
pub fn joining() {
    let home = Home::new();
    let (_domain, address) = home.serve(&home.world(shapes(10_000).into()), &[]);
    let times = medians(|| {
        let relay = Relay::before(address.parse().unwrap(), 0.0, Duration::ZERO);
        assert_eq!(
            home.inspect(&relay.address, &["--report", "report.json"])
                .len(),
            10_000
        );
        let allowed =
            relay.large_datagrams.load(Ordering::Relaxed) as f64 / SERVER_PACKETS_PER_SECOND;
        [seconds(&home.json("report.json"), "complete"), allowed]
    });
    print_ratio(
        "Joining 10,000 entities / what the packet rate allows",
        times,
        "s",
        Target::AtMost(1.2),
    );
}

pub fn links() {
    for link in LINKS {
        let [paced, fixed] = [true, false].map(|is_paced| link.play(1, is_paced));
        let is_met =
            paced.path_error <= fixed.path_error && paced.frozen_frames <= fixed.frozen_frames;
        println!(
            "{}, paced / fixed: path error {} / {} mm, frozen frames {} / {}, delay {:.0} / {:.0} ms (no worse: {})",
            link.name,
            paced.path_error,
            fixed.path_error,
            paced.frozen_frames,
            fixed.frozen_frames,
            paced.delay * 1e3,
            fixed.delay * 1e3,
            crate::verdict(is_met),
        );
        if link.name == "LAN" {
            print_ratio(
                "LAN delay, paced / fixed",
                [paced.delay, fixed.delay],
                "s",
                Target::AtMost(0.5),
            );
        }
    }
}
