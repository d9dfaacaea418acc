//! What text costs, how it looks from afar, and its fonts.

use image::imageops;
use serde_json::{Value as Json, json};

use crate::support::*;

const EYE: [&str; 3] = ["--eye", "0,0,0", "--no-sky"];

fn sign(text: &str, more: Json) -> Json {
    let sign = json!({"type": "Text", "text": text, "lineHeight": 0.5, "unlit": true, "position": [0, 0, -1], "dimensions": [1.8, 1.2, 0.01]});
    with(sign, more)
}

#[test]
fn many_signs_and_long_ones_take_few_triangles() {
    let row = |count: u32, text: &str, line_height: f32| {
        let signs = (0..count).map(|index| {
            let position = [
                (index % 30) as f32 * 2.0 - 30.0,
                (index / 30) as f32 * 1.5,
                -6.0,
            ];
            sign(
                text,
                json!({"position": position, "lineHeight": line_height}),
            )
        });
        draw(signs.collect()).triangles()
    };
    assert_eq!(
        row(700, "Welcome to the spaceport. Please mind the gap.", 0.1),
        700 * 6
    );
    assert_eq!(row(10, &"word ".repeat(3900), 0.012), 10 * 6);
}

#[test]
fn small_text_is_close_to_the_same_text_drawn_large_and_shrunk() {
    let home = Home::new();
    let text = "The quick brown fox jumps over the lazy dog. ".repeat(20);
    let world = home.world(json!([sign(&text, json!({"lineHeight": 0.08}))]));
    let [small, large] = ["200x200", "1600x1600"].map(|size| {
        home.snapshot(
            &world,
            &[&EYE[..], &["--size", size, "--fov", "90"]].concat(),
        )
        .picture
    });
    let shrunk = imageops::thumbnail(&large, 200, 200);
    let differences = small
        .iter()
        .zip(shrunk.iter())
        .map(|(a, b)| f64::from(a.abs_diff(*b)));
    let mean = differences.sum::<f64>() / shrunk.iter().map(|level| f64::from(*level)).sum::<f64>();
    // Of all the ink. Triangles that are sampled once for each pixel leave over 0.8.
    assert!(mean < 0.55, "{mean}");
}

#[test]
fn a_sign_gets_sharp_as_the_visitor_walks_up_to_it_and_the_wall_behind_it_is_not_loaded_again() {
    let mut session = Session::start("0.52", false);
    let letter = sign(
        "H",
        json!({"position": [0, 1.9, -30], "textColor": RED, "dimensions": [0.6, 0.6, 0.01]}),
    );
    let world = session.home.world(json!([
        letter,
        card(json!({"position": [0, 0, -31], "color": BLUE}))
    ]));
    let client = session.visit(&[&world]);
    client.wait_for_log("the whole world is on show");
    let far = session.settle();
    session.ask("head 0 0 -29 0");
    let near = eventually("the letter is made of triangles", || {
        Some(session.ask(""))
            .filter(|status| status["triangles"].as_u64() > far["triangles"].as_u64())
    });
    assert_eq!(near["loads"], far["loads"].as_u64().unwrap() + 1);
    session.wait_for_view("the letter is red", |view| extent(view, RED)[1] > 0);
}

#[test]
fn chinese_and_emoji_come_from_the_systems_fonts() {
    if !["Noto Sans CJK SC", "Noto Color Emoji"]
        .into_iter()
        .all(has_font)
    {
        return;
    }
    let drawn = ["一", "丨", "🟩"].map(|text| draw(json!([sign(text, json!({}))])));
    assert!(drawn.iter().all(|each| each.reasons().is_empty()));
    let [across, down] = [0, 1].map(|index| {
        let [left, right, top, bottom] = drawn[index].extent(WHITE);
        [right - left, bottom - top]
    });
    assert!(
        across[0] > 5 * across[1] && down[1] > 5 * down[0],
        "{across:?} {down:?}"
    );
    let [red, green, blue] = drawn[2].picture[(35, 68)].0;
    assert!(
        green > red + 30 && green > blue + 30,
        "{red} {green} {blue}"
    );
}

#[test]
fn a_character_that_no_font_has_is_reported() {
    assert_eq!(
        draw(json!([sign("a\u{10fffd}", json!({}))])).reasons(),
        ["some of its characters are in no font that it can use"]
    );
}

#[test]
fn a_font_that_overte_lacks_is_reported() {
    let home = Home::new();
    let snapshot = home.snapshot(
        &home.world(json!([sign("A", json!({"font": "Comic Sans"}))])),
        &[],
    );
    assert_eq!(
        snapshot.reasons(),
        ["Roboto stands in for its font: Overte has no font of that name"]
    );
}

#[test]
fn a_sign_is_written_in_the_font_at_its_url_or_says_why_not() {
    let home = Home::new();
    let draw = |font: &[u8]| {
        let url = format!("file://{}", home.write("own.arfont", font));
        home.snapshot(
            &home.world(json!([sign("AA", json!({"font": url, "textColor": RED}))])),
            &EYE,
        )
    };
    let own = draw(&square_font());
    assert_eq!(own.reasons(), [""; 0]);
    let extent = own.extent(RED);
    assert!(
        extent
            .iter()
            .zip([10, 84, 65, 89])
            .all(|(seen, exact)| seen.abs_diff(exact) <= 1),
        "{extent:?}"
    );

    for (font, words) in [
        (&square_font()[..200], "cut short"),
        (b"OTTO and so on", "not an .arfont file"),
    ] {
        let snapshot = draw(font);
        let reason = snapshot.reasons()[0];
        assert!(
            reason.starts_with("Roboto stands in") && reason.contains(words),
            "{reason}"
        );
        assert!(snapshot.extent(RED)[1] > 0);
    }
}

#[test]
fn far_text_fades_into_haze_with_its_sign_and_goes_through_the_tone_curve() {
    let block = |more: Json| {
        let far = json!({"position": [0, 0, -30], "dimensions": [30, 30, 0.01], "lineHeight": 5});
        sign(&"████████\n".repeat(5), with(far, more))
    };
    let haze = json!({"hazeMode": "enabled", "haze": {"hazeRange": 10, "hazeColor": [50, 50, 50]}});
    for (ink, background) in [(BLACK, WHITE), (WHITE, BLACK)] {
        let snapshot = draw(json!([
            darkness(haze.clone()),
            block(json!({"textColor": ink, "backgroundColor": background}))
        ]));
        assert_color(snapshot.at(-0.38, 0.1), snapshot.at(0.48, -0.48));
    }
    let curve = json!({"tonemappingMode": "enabled", "tonemapping": {"curve": "reinhard"}});
    let brightest = draw(json!([darkness(curve), block(json!({}))]))
        .picture
        .iter()
        .copied()
        .max();
    assert_eq!(brightest, Some(188));
}

#[test]
fn an_alpha_pulse_fades_the_letters() {
    let pulse = json!({"min": 0.5, "max": 0.5, "period": 1, "alphaMode": "in"});
    for line_height in [0.9, 0.2] {
        let more = json!({"pulse": pulse, "lineHeight": line_height, "backgroundAlpha": 0});
        let brightest = draw(json!([sign("█", more)])).picture.iter().copied().max();
        assert_eq!(brightest, Some(188), "{line_height}");
    }
}
