//! Converting models, and coming back to a world.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use glam::{DVec3, Vec3, Vec4};
use url::Url;

use crate::{
    Target,
    assets::{
        formats::decode_model,
        model::{File, Mesh, Part},
    },
    medians, print_ratio,
    scene::{
        bake::{Baked, Batch},
        glb::{self, Textures},
        look::Alpha,
        update::Parts,
    },
    seconds,
    support::*,
};

/// None if it failed.
fn time(command: &mut Command) -> Option<f64> {
    let began = Instant::now();
    let succeeded = command.output().unwrap().status.success();
    succeeded.then(|| began.elapsed().as_secs_f64())
}

/// What `assimp export` does: the geometry and colours in a GLB, with no image decoded and no light.
pub fn convert(file: &str) -> Result<()> {
    let source = File {
        url: Url::from_file_path(file).unwrap(),
        bytes: std::fs::read(file)?.into(),
    };
    let model = decode_model(&source, &|url| bail!("it needs {url}"))?;
    let batch = |part: &Part| {
        let mut mesh = Mesh::clone(&part.mesh);
        mesh.positions
            .iter_mut()
            .for_each(|position| *position = part.transform.transform_point3(*position));
        mesh.normals.iter_mut().for_each(|normal| {
            *normal = part
                .transform
                .transform_vector3(*normal)
                .normalize_or(Vec3::Y)
        });
        mesh.colors.resize(mesh.positions.len(), Vec4::ONE);
        mesh.colors
            .iter_mut()
            .for_each(|color| *color *= part.material.albedo.extend(part.material.opacity));
        Batch {
            texture: None,
            alpha: Alpha::Opaque,
            mesh,
            unoccluded: Vec::new(),
        }
    };
    let drawn = model
        .parts
        .iter()
        .filter(|part| !part.mesh.indices.is_empty());
    let baked = Baked {
        frame: Default::default(),
        batches: drawn.map(batch).collect(),
    };
    Ok(std::fs::write(
        "converted.glb",
        glb::write(&baked, Parts::Merged, Textures::Beside, DVec3::ZERO)?,
    )?)
}

/// One process for each file on every side, with an empty cache. Files that assimp cannot read are left out.
pub fn fbx_against_assimp() {
    let Some(shared) = shared().filter(|_| has_program("assimp")) else {
        return;
    };
    let mut files = files_under(&shared.join("corpus"));
    files.retain(|file| {
        file.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("fbx"))
    });
    let (mut count, this) = (0, std::env::current_exe().unwrap());
    let [theirs, converting, exporting] = medians(|| {
        let times = Vec::from_iter(files.iter().filter_map(|file| {
            let (home, file) = (Home::new(), file.to_str().unwrap());
            Some([
                time(
                    home.program("assimp")
                        .args(["export", file, "theirs.glb", "-fglb2"]),
                )?,
                time(home.program(&this).args(["--role", "convert", file])).expect(file),
                time(&mut home.command(&["export", file, "-o", "ours.glb", "--offline"]))
                    .expect(file),
            ])
        }));
        count = times.len();
        [0, 1, 2].map(|side| times.iter().map(|times| times[side]).sum())
    });
    print_ratio(
        &format!("{count} FBX files to GLB, assimp / our converter"),
        [theirs, converting],
        "s",
        Target::AtLeast(2.0),
    );
    print_ratio(
        "The same, assimp / planetfall export with textures and light",
        [theirs, exporting],
        "s",
        Target::None,
    );
}

pub fn second_visit() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let (host, assets) = (Home::new(), world.folder.join("assets"));
    let (_domain, address) = host.serve(&world.file, &["--assets", assets.to_str().unwrap()]);
    for (link, delay) in [
        ("loopback", Duration::ZERO),
        ("a 40 ms round trip", Duration::from_millis(20)),
    ] {
        let times = medians(|| {
            let (home, relay) = (
                Home::new(),
                Relay::before(address.parse().unwrap(), 0.0, delay),
            );
            let address = if delay.is_zero() {
                &address
            } else {
                &relay.address
            };
            let reports = [(); 2].map(|()| home.snapshot(address, &["--offline"]).report);
            assert_eq!(reports[1]["assets"]["downloaded_bytes"], 0);
            reports.map(|report| seconds(&report, "complete"))
        });
        print_ratio(
            &format!("tutorial-2018 over ATP and {link}, first visit / second"),
            times,
            "s",
            Target::AtLeast(5.0),
        );
    }
}
