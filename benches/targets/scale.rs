//! What a frame and a load cost as a world grows, with the built-in 0.52 compositor in another process.

use std::{thread::sleep, time::Duration};

use serde_json::{Value as Json, json};

use crate::{Target, medians, print_ratio, seconds, support::*};

const SHAPES: [&str; 8] = [
    "Cube",
    "Sphere",
    "Cylinder",
    "Cone",
    "Hexagon",
    "Tetrahedron",
    "Icosahedron",
    "Torus",
];

struct Visit {
    report: Json,
    peak_megabytes: f64,
}

/// Seeded, and spread over the ground at one to every 4 m².
pub fn shapes(count: usize) -> Vec<Json> {
    let mut random = fastrand::Rng::with_seed(7);
    let width = 2.0 * (count as f64).sqrt();
    let shape = |number: usize| {
        json!({
            "id": id(number as u32 + 1), "type": "Shape", "shape": SHAPES[number % SHAPES.len()], "innerRadius": 0.15,
            "position": [(random.f64() - 0.5) * width, random.f64() * 3.0, (random.f64() - 0.5) * width],
            "dimensions": ([(); 3].map(|()| 0.2 + random.f64())), "color": ([(); 3].map(|()| random.u8(..))),
        })
    };
    (0..count).map(shape).collect()
}

fn visit(entities: Vec<Json>, descriptors: u32, stay: u32, with_bus: bool) -> Visit {
    let session = Session::start("0.52", with_bus);
    let count = entities.len();
    let world = session.home.world(entities.into());
    let (_domain, address) = session.home.serve(&world, &[]);
    let command = format!(
        "ulimit -n {descriptors} && exec {PLANETFALL} {address} --after {stay} --report report.json"
    );
    let mut client = Running(
        session
            .program("sh")
            .args(["-c", &command])
            .spawn()
            .unwrap(),
    );
    let mut peak_megabytes = 0.0;
    while client.0.try_wait().unwrap().is_none() {
        peak_megabytes = megabytes(client.0.id(), "VmHWM").unwrap_or(peak_megabytes);
        sleep(Duration::from_millis(100));
    }
    let report = session.home.json("report.json");
    assert_eq!(
        (&report["entities"], &report["skipped"]),
        (&json!(count), &json!([]))
    );
    Visit {
        report,
        peak_megabytes,
    }
}

pub fn frame_cost(frames: &Json, measure: &str) -> f64 {
    frames[format!("cpu_ms_{measure}")].as_f64().unwrap()
}

/// Runs this program again as one of `baselines`, in a session of its own.
fn baseline(role: &str, with_bus: bool) -> Json {
    let session = Session::start("0.52", with_bus);
    session
        .home
        .snapshot(&session.home.world(json!([card(json!({}))])), &["--no-sky"]);
    let mut command = session.program(std::env::current_exe().unwrap());
    command
        .args(["--role", role])
        .arg(&session.home.baked_files()[0]);
    serde_json::from_str(&Outcome::of(&mut command).succeeded().stdout).unwrap()
}

fn resting(visit: &Visit) -> f64 {
    frame_cost(&visit.report["frames"], "p50")
}

/// A world of 1,000 entities with the panel closed, against plain clients.
///
/// Every third frame asks for the head and runs all stages, which the mean shows and the median does not.
pub fn frame_at_rest() {
    let costs = |frames: &Json| ["p50", "mean"].map(|measure| frame_cost(frames, measure));
    let ours = |with_bus| costs(&visit(shapes(1000), 1024, 10, with_bus).report["frames"]);
    let against_idle = |what: &str, with_bus| {
        let [median, mean, idle_median, idle_mean] = medians(|| {
            let ([median, mean], [idle_median, idle_mean]) =
                (ours(with_bus), costs(&baseline("idle", false)));
            [median, mean, idle_median, idle_mean]
        });
        let what = format!("frame at rest, {what} / a client that only waits for frames");
        print_ratio(
            &format!("Median {what}"),
            [median, idle_median],
            "ms",
            Target::AtMost(2.0),
        );
        print_ratio(
            &format!("Mean {what}"),
            [mean, idle_mean],
            "ms",
            Target::None,
        );
        median
    };
    against_idle("with no session bus", false);
    if has_program("dbus-daemon") {
        let toolkit = against_idle("with the panel in asteroids", true);
        print_ratio(
            "Median frame at rest, 1,000 asteroids models / 1,000 entities",
            [frame_cost(&baseline("asteroids", true), "p50"), toolkit],
            "ms",
            Target::None,
        );
    }
}

pub fn at_rest() {
    let [small, medium, large] =
        [1000, 10_000, 100_000].map(|count| visit(shapes(count), 1024, 5, false));
    print_ratio(
        "Frame at rest, 100,000 / 1,000 entities",
        [resting(&large), resting(&small)],
        "ms",
        Target::AtMost(2.0),
    );
    let Visit {
        report,
        peak_megabytes,
    } = &large;
    let models = report["compositor"]["models"].as_u64().unwrap();
    let triangles = &report["compositor"]["triangles"];
    println!(
        "100,000 shapes under ulimit -n 1024: {models} models, {triangles} triangles, {peak_megabytes:.0} MB (at most 200 models and 500 MB: {})",
        crate::verdict(models <= 200 && *peak_megabytes < 500.0)
    );
    let times = [&large, &medium].map(|visit| seconds(&visit.report, "complete"));
    print_ratio(
        "Load time, 100,000 / 10,000 entities",
        times,
        "s",
        Target::AtMost(12.0),
    );
    print_ratio(
        "Peak memory, 100,000 / 10,000 entities",
        [*peak_megabytes, medium.peak_megabytes],
        "MB",
        Target::AtMost(12.0),
    );
}

pub fn moving() {
    let mut entities = shapes(100_000);
    for entity in entities.iter_mut().step_by(200) {
        let rates = json!({"velocity": [0.3, 0, 0.1], "damping": 0, "angularVelocity": [0, 1, 0], "angularDamping": 0});
        *entity = with(entity.take(), rates);
    }
    let report = visit(entities, 8192, 20, false).report;
    assert!(report["compositor"]["models"].as_u64().unwrap() > 500);
    let costs =
        [&report["frames"], &baseline("transforms", false)].map(|frames| frame_cost(frames, "p99"));
    print_ratio(
        "p99 frame, 500 moving among 100,000 / sending 500 transforms",
        costs,
        "ms",
        Target::AtMost(2.0),
    );
}
