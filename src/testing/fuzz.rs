//! Feeds a parser damaged copies of good input.

#[path = "../../tests/command/support/mutation.rs"]
mod mutation;

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::clock::thread_cpu_time;

const MAX_KEPT: usize = 500;
const MAX_KEPT_BYTES: usize = 1 << 16;

/// `parse` says whether it accepted the input. What it accepts is damaged further.
/// With `PLANETFALL_FUZZ_SECONDS` set, it runs for that much processor time, from a new seed.
pub fn fuzz(rounds: usize, samples: &[Vec<u8>], mut parse: impl FnMut(&[u8]) -> bool) {
    let seconds = std::env::var("PLANETFALL_FUZZ_SECONDS")
        .ok()
        .map(|seconds| seconds.parse::<u64>().unwrap());
    #[cfg(fuzzing)]
    if let Some(seconds) = seconds {
        super::guided::run(seconds, samples, &mut parse);
    }
    let mut random = seconds.map_or(fastrand::Rng::with_seed(1), |_| fastrand::Rng::new());
    let mut kept = samples.to_vec();
    let mut tried = 0;
    let mut accepted = 0;
    while seconds.map_or(tried < rounds, |seconds| {
        thread_cpu_time().as_secs() < seconds
    }) {
        let pool = if random.bool() { samples } else { &kept };
        let input = mutation::mutate(&pool[random.usize(..pool.len())], &mut random);
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        tried += 1;
        if outcome.unwrap_or_else(|_| panic!("it failed on {}", hex::encode(&input)))
            && input.len() < MAX_KEPT_BYTES
        {
            accepted += 1;
            kept.push(input);
            if kept.len() > MAX_KEPT {
                kept.swap_remove(random.usize(..MAX_KEPT));
            }
        }
    }
    println!("{tried} inputs, of which {accepted} were accepted");
    assert!(
        accepted > tried / 100,
        "only {accepted} of {tried} were accepted, so little was tested"
    );
}
