//! Hostile content, under a cap on memory and on processor time.

use std::{
    io::{Read, Write},
    net::TcpListener,
};

use serde_json::{Value as Json, json};

use crate::support::*;

/// In 3 GB of address space and a minute of processor time.
fn capped(home: &Home, arguments: &[&str]) -> Outcome {
    Outcome::of(
        home.program("sh")
            .args([
                "-c",
                "ulimit -v 3000000; ulimit -t 60; exec \"$@\"",
                "sh",
                PLANETFALL,
            ])
            .args(arguments),
    )
}

fn snapshot(home: &Home, entities: Json) -> (Outcome, Json) {
    let outcome = capped(
        home,
        &[
            "snapshot",
            &home.world(entities),
            "-o",
            "out.png",
            "--size",
            "32x32",
            "--report",
            "report.json",
        ],
    )
    .succeeded();
    (outcome, home.json("report.json"))
}

/// A file that would inflate to 600 MB of spaces.
fn bomb() -> Vec<u8> {
    let mut packer = flate2::Compress::new(flate2::Compression::best(), false);
    let mut block = Vec::with_capacity(1 << 16);
    packer
        .compress_vec(
            &vec![b' '; 1 << 20],
            &mut block,
            flate2::FlushCompress::Full,
        )
        .unwrap();
    [&b"\x1f\x8b\x08\0\0\0\0\0\0\x03"[..], &block.repeat(600)].concat()
}

#[test]
fn a_world_file_past_a_limit_is_refused_or_cut_with_one_message() {
    let home = Home::new();
    capped(&home, &["inspect", &home.write("bomb.json.gz", bomb())]).failed(1, "512 MB");
    let boxes = format!(
        r#"{{"Entities": [{}{{"type": "Empty"}}]}}"#,
        r#"{"type": "Empty"},"#.repeat(500_000)
    );
    let outcome = capped(
        &home,
        &[
            "export",
            &home.write("many.json", boxes),
            "-o",
            "out.glb",
            "--report",
            "report.json",
        ],
    )
    .succeeded();
    assert_eq!(
        (
            outcome.stderr.matches("500000").count(),
            &home.json("report.json")["entities"]
        ),
        (1, &json!(500_000)),
        "{}",
        outcome.stderr
    );
}

#[test]
fn each_asset_past_a_limit_costs_only_itself() {
    let home = Home::new();
    let endless = TcpListener::bind("127.0.0.1:0").unwrap();
    let endless_url = format!("http://{}/endless.glb", endless.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in endless.incoming().flatten() {
            let _ = stream
                .read(&mut [0; 4096])
                .and_then(|_| stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n"));
            while stream.write_all(&[0; 1 << 16]).is_ok() {}
        }
    });
    home.write("bomb.obj.gz", bomb());
    home.write("a.fst", "filename = b.fst");
    home.write("b.fst", "filename = a.fst");
    for depth in 0..10 {
        _ = home.write(
            &format!("deep{depth}.fst"),
            format!("filename = deep{}.fst", depth + 1),
        );
    }
    image::GrayImage::new(16_385, 1)
        .save(home.path("wide.png"))
        .unwrap();
    let huge = json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}], "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"componentType": 5126, "type": "VEC3", "count": 3_000_000_000_u32, "min": [0, 0, 0], "max": [1, 1, 1]}],
    });
    home.write("huge.gltf", huge.to_string());
    let models = [
        (&*endless_url, "512 MB"),
        ("bomb.obj.gz", "512 MB"),
        ("a.fst", "in a circle"),
        ("deep0.fst", "more than 8 deep"),
        ("huge.gltf", "million"),
    ];
    let mut entities =
        Vec::from_iter(models.map(|(url, _)| json!({"type": "Model", "modelURL": url})));
    entities.extend([
        json!({"type": "Image", "imageURL": "wide.png"}),
        card(json!({})),
    ]);
    entities.extend(
        [1, 2].map(|number| json!({"id": id(number), "type": "Box", "parentID": id(3 - number)})),
    );
    entities.extend((10..80).map(|number| json!({"id": id(number), "type": "Box", "parentID": (number > 10).then(|| id(number - 1))})));

    let (outcome, report) = snapshot(&home, json!(entities));
    for (url, words) in models.into_iter().chain([("wide.png", "16384")]) {
        let said = Vec::from_iter(
            outcome
                .stderr
                .lines()
                .filter(|line| line.contains(&format!("{url}: "))),
        );
        assert!(
            said.len() == 1 && said[0].replace(',', "").contains(words),
            "{url}: {}",
            outcome.stderr
        );
    }
    let in_loops = report["skipped"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|skipped| {
            skipped["reason"]
                .as_str()
                .unwrap()
                .contains("a loop, or a chain")
        });
    assert_eq!(in_loops.count(), 2 + 5);
}

/// `snapshot` fails if the built-in compositor is given anything that could harm a real one.
#[test]
fn whatever_goes_in_every_file_passes_the_strict_checks() {
    let tables: Json = serde_json::from_str(include_str!("../../assets/protocols.json")).unwrap();
    let newest = tables["generations"].as_array().unwrap().last().unwrap();
    let rounds = std::env::var("PLANETFALL_FUZZ_SECONDS")
        .map_or(2, |seconds| seconds.parse::<u64>().unwrap() / 2);
    for seed in 0..rounds {
        let home = Home::new();
        let mut random = fastrand::Rng::with_seed(seed);
        let obj = "v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 1\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1\nf 1 3 4\nf 1 4 2";
        let mut png = std::io::Cursor::new(Vec::new());
        image::RgbaImage::from_fn(4, 2, |x, y| [x as u8 * 60, y as u8 * 200, 9, 200].into())
            .write_to(&mut png, image::ImageFormat::Bmp)
            .unwrap();
        for number in 0..12 {
            home.write(
                &format!("{number}.obj"),
                mutate(obj.as_bytes(), &mut random),
            );
            home.write(&format!("{number}.bmp"), mutate(png.get_ref(), &mut random));
        }
        let types = newest["entity_types"].as_array().unwrap();
        let entities = (1..=6 * types.len()).map(|number| {
            let kind = &types[number % types.len()];
            let own = newest["type_properties"][kind["table"].as_str().unwrap()].as_array().unwrap();
            let mut entity = json!({"id": id(number as u32), "type": kind["name"], "position": [random.f32() * 4.0, 1, -3], "dimensions": [1, 1, 1]});
            for property in newest["base_properties"].as_array().unwrap().iter().chain(own) {
                let name = property["name"].as_str().unwrap();
                if random.u8(..) < if own.contains(property) { 128 } else { 24 } && !["script", "lifetime", "visible"].contains(&name) {
                    *name.split('.').fold(&mut entity, |group, key| &mut group[key]) = awkward(name, property["type"].as_str().unwrap(), &mut random);
                }
            }
            entity
        });
        let (outcome, report) = snapshot(&home, entities.collect());
        assert!(
            report["compositor"]["triangles"].as_u64().unwrap() > 100
                && !format!("{report}{}", outcome.stderr).contains("please report"),
            "seed {seed}: {}",
            report["skipped"]
        );
    }
}

fn awkward(name: &str, wire: &str, random: &mut fastrand::Rng) -> Json {
    let count = random.usize(..7);
    let choice = random.u32(..12);
    let mut numbers = |count| {
        Vec::from_iter((0..count).map(|_| {
            *random
                .choice(&[0.0, 1.0, 1.0, 0.3, 2.0, -1.0, 1e-30, 1e5, 3e38, -3e38])
                .unwrap()
        }))
    };
    match wire {
        "f32" => json!(numbers(1)[0]),
        "vec2" => json!(numbers(2)),
        "vec3" | "rgb" => json!(numbers(3)),
        "quat" | "rect" => json!(numbers(4)),
        "f32_list" => json!(numbers(count)),
        "vec3_list" => (0..count).map(|_| numbers(3)).collect(),
        "quat_list" => (0..count).map(|_| numbers(4)).collect(),
        "bool" => json!(choice.is_multiple_of(2)),
        "u8" | "u16" | "u32" => json!(choice),
        "uuid" => json!(id(choice * 9)),
        "string" if name == "modelURL" => json!(format!("{choice}.obj")),
        "string" if name.ends_with("URL") || name.ends_with("url") || name == "textures" => {
            json!(format!("{choice}.bmp"))
        }
        "string" => json!("Wide 漢\u{0}\n\n text"),
        _ => Json::Null,
    }
}
