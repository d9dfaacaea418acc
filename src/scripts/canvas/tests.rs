use std::time::Duration;

use super::*;
use crate::{
    base::clock::SECOND,
    entity::Change,
    testing::{entity, id},
};

const RED: [u8; 4] = [255, 0, 0, 255];
const CLEAR: [u8; 4] = [0; 4];

#[derive(Default)]
struct Studio {
    world: World,
    canvases: Canvases,
}

impl Studio {
    fn with(sides: &[u32]) -> Self {
        let mut studio = Self::default();
        for (number, side) in (1..).zip(sides) {
            studio.add(number, json!({"width": side, "height": side}));
        }
        studio
    }

    fn add(&mut self, number: u128, mut properties: Json) {
        properties["type"] = "Canvas".into();
        self.world.apply(Change::Add(entity(number, properties)));
    }

    fn call(&mut self, number: u128, call: &str, argument: Json) -> Result<Json, String> {
        let arguments = json!([call, braced(id(number)), argument]);
        self.canvases
            .answer(&self.world, &arguments)
            .map_err(|error| format!("{error:#}"))
    }

    fn send_image(&mut self, side: u32, bytes: &[u8]) {
        self.call(1, "beginImage", json!([side, side, bytes.len()]))
            .unwrap();
        self.call(1, "strip", BASE64_STANDARD.encode(bytes).into())
            .unwrap();
    }

    fn paint(&mut self, commands: Json) -> RgbaImage {
        self.call(1, "commands", commands).unwrap();
        self.call(1, "commit", Json::Null).unwrap();
        RgbaImage::clone(&self.canvases.by_entity[&id(1)].pixels)
    }

    fn pictures(&mut self, now: Micros) -> Vec<(Uuid, LivePicture)> {
        self.canvases.take_pictures(&self.world, now)
    }
}

/// The first and last column, then row, that are mostly covered.
fn inked(image: &RgbaImage) -> [u32; 4] {
    let covered = image
        .enumerate_pixels()
        .filter(|(.., pixel)| pixel[3] > 127);
    covered.fold(
        [u32::MAX, 0, u32::MAX, 0],
        |[left, right, top, bottom], (x, y, _)| {
            [left.min(x), right.max(x), top.min(y), bottom.max(y)]
        },
    )
}

#[test]
fn each_shape_covers_what_it_does_in_qt() {
    let corner = |kind, x, y| json!([kind, x, y, 0, 0, 0, 0]);
    let triangle = json!([corner(0, 10, 10), corner(1, 30, 10), corner(1, 10, 40)]);
    for (command, extent, inside, outside) in [
        (
            json!({"fillRect": [30, 10, -20, 5]}),
            [10, 29, 10, 14],
            (10, 10),
            (9, 10),
        ),
        (
            json!({"fillEllipse": [10, 10, 40, 20]}),
            [10, 49, 10, 29],
            (30, 20),
            (11, 11),
        ),
        (
            json!({"fillPath": triangle}),
            [10, 29, 10, 38],
            (12, 12),
            (28, 38),
        ),
        (
            json!({"strokeRect": [10, 10, 20, 20]}),
            [8, 31, 8, 31],
            (8, 8),
            (20, 20),
        ),
        (
            json!({"strokeEllipse": [10, 10, 20, 20]}),
            [8, 31, 8, 31],
            (20, 9),
            (20, 20),
        ),
        (
            json!({"strokeArc": [10, 10, 40, 40, 0, 90]}),
            [28, 51, 8, 31],
            (44, 16),
            (16, 16),
        ),
        (
            json!({"line": [10, 20, 30, 20]}),
            [8, 31, 18, 21],
            (8, 18),
            (7, 18),
        ),
        (
            json!({"point": [10, 20]}),
            [8, 11, 18, 21],
            (8, 18),
            (12, 18),
        ),
    ] {
        let image = Studio::with(&[64]).paint(json!([{"color": RED}, {"strokeWidth": 4}, command]));
        assert_eq!(
            (inked(&image), image[inside].0, image[outside].0),
            (extent, RED, CLEAR),
            "{command}"
        );
    }
}

#[test]
fn painting_blends_clears_and_leaves_other_pixels_exactly_as_they_were() {
    let mut studio = Studio::with(&[2]);
    let faint = [200, 100, 7, 3];
    studio.send_image(2, &[RED, RED, RED, faint].concat());
    studio.call(1, "pixels", Json::Null).unwrap();
    let image = studio.paint(json!([
        {"clearRect": [0, 0, 1, 1]},
        {"color": [0, 0, 255, 255]}, {"blendMode": 12}, {"fillRect": [1, 0, 1, 1]},
    ]));
    assert_eq!(
        *image.as_raw(),
        [CLEAR, [255, 0, 255, 255], RED, faint].concat()
    );
    // The next commit starts with black that covers.
    assert_eq!(
        studio.paint(json!([{"fillRect": [0, 1, 1, 1]}]))[(0, 1)].0,
        [0, 0, 0, 255]
    );
}

#[test]
fn part_of_an_image_is_copied_and_scaled() {
    let mut studio = Studio::with(&[16]);
    let blue = [0, 0, 255, 255];
    studio.send_image(2, &[CLEAR, RED, CLEAR, blue].concat());
    let image = studio.paint(json!([{"hints": 4}, {"imageCopy": [[1, 0, 1, 2], [4, 4, 4, 8]]}]));
    assert_eq!(
        (inked(&image), image[(4, 7)].0, image[(7, 8)].0),
        ([4, 7, 4, 11], RED, blue)
    );
}

#[test]
fn text_is_aligned_in_its_area_or_stands_on_its_baseline() {
    let write = |weight, area: [u32; 4], flags| {
        let commands =
            json!([{"font": ["sans-serif", 15, weight, false]}, {"fillText": ["H", area, flags]}]);
        Studio::with(&[100]).paint(commands)
    };
    // Roboto's capitals are 0.71 em high.
    let [left, _, top, bottom] = inked(&write(400, [10, 50, 0, 0], 0));
    assert_eq!([left, top, bottom], [12, 36, 49]);
    let [left, right, top, bottom] = inked(&write(400, [0, 0, 100, 100], 132));
    assert!((left + right).abs_diff(99) <= 2 && (top + bottom).abs_diff(99) <= 2);
    let [_, right, _, bottom] = inked(&write(400, [0, 0, 100, 100], 66));
    assert!(right > 95 && bottom > 92);
    assert_eq!(inked(&write(400, [0, 0, 100, 10], 0))[3], 9);
    let ink = |weight| {
        write(weight, [10, 50, 0, 0], 0)
            .pixels()
            .map(|pixel| u32::from(pixel[3]))
            .sum::<u32>()
    };
    assert!(ink(700) > ink(400) * 5 / 4);
}

#[test]
fn only_commits_are_written_at_a_bounded_rate_and_no_file_outlasts_its_use() {
    let mut studio = Studio::with(&[2]);
    studio.paint(json!([{"color": RED}, {"fillRect": [0, 0, 2, 2]}]));
    studio.send_image(2, &[9; 16]);
    studio.call(1, "pixels", Json::Null).unwrap();
    let (_, first) = studio.pictures(SECOND).remove(0);
    assert_eq!(
        image::open(first.path()).unwrap().into_rgba8()[(1, 1)].0,
        RED
    );
    assert_eq!(studio.canvases.next_due(), None);

    studio.paint(json!([]));
    studio.paint(json!([]));
    let due = studio.canvases.next_due().unwrap();
    assert_eq!(
        (due, studio.pictures(due - 1).len()),
        (SECOND + SHORTEST_INTERVAL, 0)
    );
    let second = studio.pictures(due);
    assert!(second.len() == 1 && second[0].1.path() != first.path());

    let path = first.path().to_owned();
    drop((first, studio));
    assert!(!path.exists() && second[0].1.path().exists());
    let last = second[0].1.path().to_owned();
    drop(second);
    assert!(!last.exists());
}

#[test]
fn a_pixelated_canvas_is_enlarged_and_large_pictures_come_less_often() {
    let mut studio = Studio::default();
    studio.add(
        1,
        json!({"width": 2, "height": 2, "sampler": {"filter": "point"}}),
    );
    studio.paint(json!([{"color": RED}, {"fillRect": [1, 0, 1, 1]}]));
    let image = image::open(studio.pictures(SECOND)[0].1.path())
        .unwrap()
        .into_rgba8();
    assert_eq!(inked(&image), [512, 1023, 0, 511]);

    let mut files = PictureFiles::default();
    for _ in 0..20 {
        assert!(files.free_at() <= SECOND);
        files.write(&image, false, SECOND).unwrap();
    }
    assert!(files.free_at() > SECOND);
}

#[test]
fn what_is_past_a_limit_is_refused_by_name_and_the_rest_is_painted() {
    let mut studio = Studio::with(&[8, 4097, 4096, 0]);
    studio
        .world
        .apply(Change::Add(entity(5, json!({"type": "Box"}))));
    let long_path = vec![[1; 7]; 2001];
    for (number, call, argument, words) in [
        (2, "commit", Json::Null, "from 1 to 4096"),
        (3, "commit", Json::Null, ""),
        (1, "commit", Json::Null, "together may have only"),
        (4, "commit", Json::Null, "0 by 0"),
        (5, "commit", Json::Null, "not a Canvas"),
        (6, "commit", Json::Null, ""),
        (3, "beginImage", json!([2, 2, 15]), "15 bytes, not 16"),
        (3, "pixels", Json::Null, "incomplete"),
        (
            3,
            "commands",
            json!([{"fillPath": long_path}]),
            "2000 elements",
        ),
    ] {
        let error = studio
            .call(number, call, argument)
            .err()
            .unwrap_or_default();
        assert!(
            error.contains(words) && error.is_empty() == words.is_empty(),
            "{error}"
        );
    }
    studio.world.apply(Change::Erase(id(3)));
    let error = studio.call(
        1,
        "commands",
        json!([{"spin": []}, {"fillRect": [0, 0, 1, 1]}]),
    );
    assert!(error.unwrap_err().contains("spin is no type"));
    assert_eq!(inked(&studio.paint(json!([]))), [0; 4]);
    studio
        .call(
            1,
            "commands",
            json!([{"font": ["", 1e6, 0, false]}, {"fillText": ["a", [0, 0, 0, 0], 0]}]),
        )
        .unwrap();
    assert!(
        studio
            .call(1, "commit", Json::Null)
            .unwrap_err()
            .contains("too long for its size")
    );

    let mut crowded = Studio::with(&[1; MAX_CANVASES + 1]);
    let refused = (1..=17).filter(|number| crowded.call(*number, "commit", Json::Null).is_err());
    assert_eq!(Vec::from_iter(refused), [17]);
}

#[test]
fn a_commit_ends_at_its_time_limit_and_a_queue_at_its_room() {
    let dots = [0, 1].map(|x| json!({"fillRect": [x, 0, 1, 1]}));
    let mut canvas = Canvas::new(RgbaImage::new(2, 1).into());
    assert!(
        canvas
            .push(&dots, &mut None, size_of::<CanvasCommand>())
            .is_err()
    );
    canvas
        .push(&dots[1..], &mut None, size_of::<CanvasCommand>())
        .unwrap();
    let mut image = RgbaImage::new(2, 1);
    let error = painter::paint(&mut image, &canvas.queue, Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("last 1 commands"));
    assert_eq!(inked(&image), [0; 4]);
}

#[test]
fn wild_numbers_paint_without_failing() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut studio = Studio::with(&[32]);
    for _ in 0..60 {
        let mut numbers = |count| {
            let choices = [0.0, 1e-9, 0.5, -3.0, 17.0, 32.0, 4e4, -1e6, 1e6];
            Vec::from_iter((0..count).map(|_| random.choice(choices).unwrap()))
        };
        let curve = [vec![2.0], numbers(6)].concat();
        studio.send_image(1, &RED);
        studio.paint(json!([
            {"strokeWidth": numbers(1)[0]}, {"hints": numbers(1)[0]}, {"clearRect": numbers(4)}, {"fillEllipse": numbers(4)},
            {"strokeArc": numbers(6)}, {"strokeRect": numbers(4)}, {"line": numbers(4)}, {"strokePath": [curve]},
            {"fillText": ["a\nb", numbers(4), 132]}, {"imageCopy": [[0, 0, 1, 1], numbers(4)]},
        ]));
    }
}
