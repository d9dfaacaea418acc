//! Damaged copies of good files must be refused or come out sound, and never cause a panic.

use fastrand::Rng;

use super::super::{Wrappers, decode_parts, fbx, gltf, images, parts};
use super::{assert_sound, file, reader};

const ROUNDS: usize = 400;
const AWKWARD_NUMBERS: [&str; 8] = [
    "0",
    "-1",
    "3",
    "1e38",
    "1e-44",
    "4294967296",
    "18446744073709551615",
    "null",
];
const OBJ: &str = "mtllib m.mtl\nv 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nvt 0 1\nvn 0 0 1\nusemtl a\nf 1/1/1 2/1/1 -1//1";
const FST: &str = "filename = m.obj\nscale = 2\nrx = 9\nmaterialMap = {\"0\": {\"materials\": {\"albedo\": [1, 0, 0]}}}";

fn mutate(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..bytes.len());
        match rng.u8(..10) {
            0 => bytes.truncate(at + 1),
            1..4 => bytes[at] = rng.u8(..),
            4 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            _ => {
                let Some(start) = (at..bytes.len()).find(|at| bytes[*at].is_ascii_digit()) else {
                    continue;
                };
                let digits = bytes[start..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_digit())
                    .count();
                bytes.splice(
                    start..start + digits,
                    rng.choice(AWKWARD_NUMBERS).unwrap().bytes(),
                );
            }
        }
    }
    bytes
}

// These call past the public functions, which would hide a panic.

#[test]
fn models() {
    let read = reader(&[("m.obj", OBJ), ("m.mtl", "newmtl a\nKd 1 0 0")]);
    let mut originals = vec![
        OBJ.into(),
        FST.into(),
        fbx::tests::text_file("", "", "").into(),
        fbx::tests::baked_file(true),
    ];
    originals.extend(gltf::tests::samples());
    let mut rng = Rng::with_seed(1);
    for (number, original) in originals.iter().enumerate() {
        let decode = |_| {
            decode_parts(
                &file("m", mutate(original, &mut rng)),
                &Wrappers::default(),
                &read,
            )
        };
        let survivors = (0..ROUNDS)
            .map(decode)
            .filter_map(|parts| parts.and_then(parts::into_model).ok());
        assert!(
            survivors.inspect(assert_sound).count() > 10,
            "sample {number} is too fragile to test much"
        );
    }
}

#[test]
fn pictures() {
    let read = reader(&[("other", "")]);
    let mut rng = Rng::with_seed(2);
    for original in images::tests::samples() {
        for _ in 0..ROUNDS / 4 {
            if let Ok(image) = images::decode(&file("i", mutate(&original, &mut rng)), &read) {
                assert!(image.width() > 0 && image.height() > 0);
            }
        }
    }
}
