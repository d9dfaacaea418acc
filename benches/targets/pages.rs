//! What live web pages cost a frame, and how many of the browser's frames are shown.

use serde_json::{Value as Json, json};

use crate::{
    Target, medians, print_ratio,
    scale::{frame_cost, shapes},
    support::*,
};

const STILL: &str = "<h1>A page that never changes</h1>";
const BUSY: &str = "<body style='font-size: 40px'><script>(function draw(time) { document.body.textContent = (time + ' ').repeat(99); \
    document.body.style.color = `hsl(${time} 80 40)`; requestAnimationFrame(draw); })(0)</script>";

/// The report of a visit to 1,000 shapes and a page of 1280 by 720 pixels.
fn visit(page: &str, more: &[&str]) -> Json {
    let session = Session::start("0.52", false);
    let home = &session.home;
    home.write("page.html", page);
    let mut entities = shapes(1000);
    entities.push(json!({"type": "Web", "sourceUrl": "page.html", "dpi": 10, "maxFPS": 60, "position": [0, 1.6, -2], "dimensions": [3.2512, 1.8288, 0.01]}));
    let world = home.world(entities.into());
    let mut client = session.client(
        &[
            &[&world, "--after=10", "--no-audio", "--report=report.json"],
            more,
        ]
        .concat(),
    );
    Outcome::of(client.env("PLANETFALL_BROWSER", home.browser().unwrap())).succeeded();
    let report = home.json("report.json");
    assert_eq!(report["pages"]["live"], more.len());
    report
}

pub fn still_and_busy() {
    if !has_program("chromium") {
        return;
    }
    let [median, card_median, mean, card_mean, shown, delivered] = medians(|| {
        let [still, card, busy] = [(STILL, &["--web"][..]), (STILL, &[]), (BUSY, &["--web"])]
            .map(|(page, more)| visit(page, more));
        let cost = |report: &Json, measure| frame_cost(&report["frames"], measure);
        let count = |number: &Json| number.as_f64().unwrap();
        [
            cost(&still, "p50"),
            cost(&card, "p50"),
            cost(&still, "mean"),
            cost(&card, "mean"),
            count(&busy["compositor"]["pictures"]),
            count(&busy["pages"]["frames"]),
        ]
    });
    print_ratio(
        "Median frame at rest, a still page / its card",
        [median, card_median],
        "ms",
        Target::AtMost(1.1),
    );
    print_ratio("The same, the mean", [mean, card_mean], "ms", Target::None);
    print_ratio(
        "A page that always changes, frames shown / delivered",
        [shown, delivered],
        "frames in 10 s",
        Target::AtLeast(0.5),
    );
}
