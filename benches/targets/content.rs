//! Converting models, and coming back to a world.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use crate::{Target, medians, print_ratio, seconds, support::*};

/// None if it failed.
fn time(command: &mut Command) -> Option<f64> {
    let began = Instant::now();
    let succeeded = command.output().unwrap().status.success();
    succeeded.then(|| began.elapsed().as_secs_f64())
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
    // Installed, as assimp is: Linux maps the file that the linker wrote more slowly than a copy of it.
    let prefix = Home::new();
    prefix.run(&["install", "--prefix", "."]).succeeded();
    let installed = prefix.path("bin/planetfall");
    // Apart, since the disk is still busy with an export's cache while the next program runs.
    for (command, target) in [("convert", Target::AtLeast(2.0)), ("export", Target::None)] {
        let mut count = 0;
        let totals = medians(|| {
            let times = Vec::from_iter(files.iter().filter_map(|file| {
                let (home, file) = (Home::new(), file.to_str().unwrap());
                let (theirs, ours) = (
                    ["export", file, "theirs.glb", "-fglb2"],
                    [command, file, "-o", "ours.glb", "--offline"],
                );
                Some([
                    time(home.program("assimp").args(theirs))?,
                    time(home.program(&installed).args(ours)).expect(file),
                ])
            }));
            count = times.len();
            [0, 1].map(|side| times.iter().map(|times| times[side]).sum())
        });
        print_ratio(
            &format!("{count} FBX files to GLB, assimp / planetfall {command}"),
            totals,
            "s",
            target,
        );
    }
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
