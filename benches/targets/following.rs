//! How soon an edit of a light's colour is drawn.
//!
//! Drawing so large a world takes longer than what is measured, and takes the client's cores. So each edit gets one
//! picture, which shows the room as it was when asked for, and the delay before asking grows until it is enough.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value as Json, json};

use crate::{
    Target,
    cost::{Visit, wait_for_quiet},
    print_ratio,
    support::*,
    worlds,
};

const DELAYS_MS: [u64; 10] = [25, 50, 75, 100, 150, 200, 300, 400, 800, 1600];
/// What a visitor should not have to wait longer than.
const WANTED_MS: f64 = 200.0;
const EDIT_INTERVAL_MS: u64 = 2000;
/// A delay is enough if it is for this many edits in a row.
const TRIALS: usize = 3;
/// On the wall, and out of the lamps' reach.
const SUNLIT_PIXEL: [u32; 2] = [198, 60];

pub fn edited_colors() {
    let mut session = Session::start("0.52", false);
    let (lamps, pixels): (Vec<_>, Vec<_>) = sixteen_lamps().into_iter().unzip();
    let mut world = worlds::balls(&session.home, 2000);
    world.push(with(
        plain_wall(),
        json!({"position": [0, 3, -3.05], "dimensions": [8, 3.4, 0.1]}),
    ));
    world.extend(lamps.clone());
    let (_domain, address) = worlds::serve(&session.home, &world);
    let visit = Visit::arrive(&mut session, &address);
    for (what, entities, properties, pixels) in [
        ("a lamp", &lamps[..1], "{color}", &pixels[..1]),
        ("the last of 16 lamps", &lamps[..], "{color}", &pixels[..]),
        (
            "the sun",
            &[worlds::zone()][..],
            "{keyLight: {color}}",
            &[SUNLIT_PIXEL][..],
        ),
    ] {
        let ids = Json::from_iter(entities.iter().map(|entity| entity["id"].clone()));
        let color = color_cycle("++n");
        let code = format!(
            "var n = 0; Script.setInterval(function () {{ var color = {color}; \
             {ids}.forEach(id => Entities.editEntity(id, {properties})); \
             print('edited ' + JSON.stringify(color)); }}, {EDIT_INTERVAL_MS});"
        );
        worlds::start_script(&session.home, &world, &code);
        let enough = DELAYS_MS.into_iter().find(|delay| {
            (0..TRIALS).all(|_| {
                let color = next_edit(&visit.client);
                sleep(Duration::from_millis(*delay));
                let view = session.view();
                pixels
                    .iter()
                    .all(|pixel| main_color(&view, *pixel) == Some(color))
            })
        });
        print_ratio(
            &format!("Among 1,000 models, a new colour of {what} is drawn within / wanted"),
            [
                enough.map_or(f64::INFINITY, |delay| delay as f64),
                WANTED_MS,
            ],
            "ms",
            Target::None,
        );
        session.home.world(world.clone().into());
        wait_for_quiet(&mut session, &visit.client);
    }
    visit.leave();
}

/// Gives the edit's colour as soon as the script has printed it. `eventually` polls too slowly for that.
fn next_edit(client: &Client) -> [u8; 3] {
    let began = Instant::now();
    let count = client.printed("edited").len();
    loop {
        if let Some(color) = client.printed("edited").get(count) {
            return serde_json::from_str(color).unwrap();
        }
        assert!(began.elapsed().as_secs() < 60, "the script does not run");
        sleep(Duration::from_millis(2));
    }
}
