//! Coming back to a world.

use std::time::Duration;

use crate::{Target, medians, print_ratio, seconds, support::*};

pub fn second_visit() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let host = Home::new();
    let assets = world.folder.join("assets");
    let (_domain, address) = host.serve(&world.file, &["--assets", assets.to_str().unwrap()]);
    for (link, delay) in [
        ("loopback", Duration::ZERO),
        ("a 40 ms round trip", Duration::from_millis(20)),
    ] {
        let times = medians(|| {
            let home = Home::new();
            let relay = Relay::before(address.parse().unwrap(), 0.0, delay);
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
