//! What other people and scripts cost a frame.

use std::time::Duration;

use anyhow::Result;
use glam::{DQuat, DVec3};
use planetfall::internal::{
    Address, AvatarBody, AvatarProfile, Config, DomainCommand, NodeType, Pose, SKELETON, Trust,
    Visitor, WantedServers,
};
use serde_json::{Value as Json, json};

use planetfall::internal;

use crate::{
    Target, print_ratio,
    scale::{frame_cost, shapes},
    support::*,
};

const PEOPLE: usize = 50;
/// The presenter's own limits: for joints, and for whole objects.
const CALL_BUDGET: f64 = 512.0 + 512.0;

fn report(session: &Session, address: &str, stay: u32) -> Json {
    let command = format!(
        "ulimit -n 8192 && exec {PLANETFALL} {address} --no-audio --after {stay} --report report.json"
    );
    Outcome::of(session.program("sh").args(["-c", &command])).succeeded();
    session.home.json("report.json")
}

pub fn fifty_avatars() {
    let session = Session::start("0.52", false);
    let (_domain, address) = session.home.serve(&session.home.world(json!([])), &[]);
    let mut command = session.program(std::env::current_exe().unwrap());
    let _crowd = Running(command.args(["--role", "crowd", &address]).spawn().unwrap());
    let report = report(&session, &address, 12);
    assert_eq!(report["people"].as_array().unwrap().len(), PEOPLE);
    let [most, all] =
        ["most_calls_in_a_frame", "calls"].map(|key| report["compositor"][key].as_f64().unwrap());
    print_ratio(
        "50 moving avatars, calls in the busiest frame / the budget",
        [most, CALL_BUDGET],
        "calls",
        Target::AtMost(1.0),
    );
    let frames = &report["frames"];
    println!(
        "The same: {:.0} calls in a mean frame, {:.2} ms in the median one and {:.2} ms at p99",
        all / frames["count"].as_f64().unwrap(),
        frame_cost(frames, "p50"),
        frame_cost(frames, "p99")
    );
}

/// Each joins on its own, then circles the origin, 2 to 14 m from it, and waves both hands.
pub async fn dance(address: &str) -> Result<()> {
    let config = Config {
        offline: true,
        ..Config::default()
    };
    let address = Address::parse(address)?;
    let cache = config.open_cache()?;
    let mut dancers = Vec::new();
    for number in 0..PEOPLE {
        let wanted = WantedServers {
            servers: vec![NodeType::AVATAR_MIXER],
            audio_sink: None,
        };
        let source = internal::open(&address, Trust::Disk, &config, &cache, wanted).await?;
        let body = AvatarBody::new(SKELETON.clone());
        let appearance = AvatarProfile {
            name: format!("Dancer {number}"),
            url: String::new(),
            skeleton: body.named_joints(),
        };
        source
            .commands
            .as_ref()
            .unwrap()
            .try_send(DomainCommand::Appear(appearance))
            .unwrap_or_else(|_| panic!("no room"));
        dancers.push((source, body));
    }
    let began = internal::now();
    loop {
        for (number, (source, body)) in (0..).map(f64::from).zip(&mut dancers) {
            let phase = number + internal::seconds(internal::now() - began);
            let rotation = DQuat::from_rotation_y(0.2 * phase + number);
            let mut visitor = Visitor::standing_at(Pose {
                position: rotation * DVec3::X * (2.0 + number / 4.0),
                rotation,
            });
            visitor.hands = [-0.4, 0.4].map(|side| {
                Some(
                    visitor.head
                        * Pose {
                            position: DVec3::new(side, 0.3 * (3.0 * phase).sin(), -0.2),
                            rotation,
                        },
                )
            });
            let _ = source
                .commands
                .as_ref()
                .unwrap()
                .try_send(DomainCommand::Stand(
                    body.pose(&visitor, internal::now()),
                    visitor.head,
                ));
            while source.events.try_recv().is_ok() {}
        }
        tokio::time::sleep(Duration::from_millis(22)).await;
    }
}

/// The scripts wait until loading is over, so that they run while frames are counted.
pub fn runaway_scripts() {
    let run = |bodies: [&str; 3]| {
        let scripted = |body| {
            let script =
                format!("(function () {{ Script.setTimeout(function () {{ {body} }}, 1500); }})");
            json!({"type": "Box", "script": script})
        };
        let session = Session::start("0.52", false);
        let world = session.home.world(
            shapes(300)
                .into_iter()
                .zip(2..)
                .map(|(shape, number)| with(shape, json!({"id": id(number)})))
                .chain(bodies.map(scripted))
                .collect(),
        );
        report(&session, &world, 4)
    };
    let [p50, calm_p50, p99, calm_p99] = crate::medians(|| {
        let wild = run([
            "for (;;) {}",
            "for (var all = []; ; ) all.push(new ArrayBuffer(1e5));",
            "for (;;) Entities.addEntity({type: 'Box'}, 'local');",
        ]);
        let calm = run([""; 3]);
        assert_eq!(
            [&wild, &calm].map(|report| &report["scripts"]["running"]),
            [0, 3]
        );
        [
            (&wild, "p50"),
            (&calm, "p50"),
            (&wild, "p99"),
            (&calm, "p99"),
        ]
        .map(|(report, percentile)| frame_cost(&report["frames"], percentile))
    });
    print_ratio(
        "Median frame, three runaway scripts / three idle ones",
        [p50, calm_p50],
        "ms",
        Target::AtMost(1.2),
    );
    print_ratio("The same at p99", [p99, calm_p99], "ms", Target::None);
}
