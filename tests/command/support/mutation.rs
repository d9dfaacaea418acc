use fastrand::Rng;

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

/// A few bytes changed, cut, repeated or left out, and numbers swapped for awkward ones.
pub fn mutate(original: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        if bytes.is_empty() {
            break;
        }
        let at = rng.usize(..bytes.len());
        let stretch = at..(at + rng.usize(1..9)).min(bytes.len());
        match rng.u8(..14) {
            0 => bytes.truncate(at + 1),
            1..4 => bytes[at] = rng.u8(..),
            4 => bytes[at] ^= 1 << rng.u8(..8),
            5 | 6 => bytes[stretch].fill(*rng.choice(&[0, 0x7f, 0x80, 0xff]).unwrap()),
            7 => drop(bytes.drain(stretch)),
            8 => drop(bytes.splice(at..at, bytes[stretch].repeat(rng.usize(1..20)))),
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
