//! The speed and memory targets, each as a ratio within one run. `cargo bench -- WORD` runs those with WORD in their name.

mod baselines;
mod content;
mod cost;
mod editing;
mod following;
mod growth;
mod life;
mod light;
mod network;
mod pages;
mod scale;
mod scripts;
mod soak;
mod staying;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/command/support/mod.rs"]
mod support;
mod walking;
mod worlds;

use planetfall::internal;

/// As in the command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;

const BENCHMARKS: &[(&str, fn())] = &[
    ("revisit", content::second_visit),
    ("return", content::returning),
    ("textures", content::textures),
    ("first-light", light::first_light),
    ("rebake", light::one_moved_light),
    ("walk", staying::walking),
    ("day", staying::day_cycle),
    ("follow", following::edited_colors),
    ("edit", editing::in_the_tutorial),
    ("growth-shapes", growth::of_shapes),
    ("growth-lamps", growth::of_lamps),
    ("growth-materials", growth::of_materials),
    ("decode", network::decoding),
    ("join", network::joining),
    ("links", network::links),
    ("rest-frame", scale::frame_at_rest),
    ("rest-scale", scale::at_rest),
    ("moving", scale::moving),
    ("stroll-tutorial", walking::in_the_tutorial),
    ("stroll-scale", walking::among_many),
    ("crowd", life::fifty_avatars),
    ("runaway", life::runaway_scripts),
    ("script-update", scripts::updates),
    ("pages", pages::still_and_busy),
    ("soak", soak::an_hour),
];

enum Target {
    AtLeast(f64),
    AtMost(f64),
    /// For comparison only.
    None,
}

fn main() {
    if let [flag, role, file] = &Vec::from_iter(std::env::args().skip(1))[..]
        && flag == "--role"
    {
        let client = async {
            match role.as_str() {
                "transforms" => baselines::transforms(file.as_ref(), 500).await,
                "idle" => baselines::transforms(file.as_ref(), 0).await,
                "asteroids" => baselines::asteroids().await,
                "crowd" => life::dance(file).await,
                _ => soak::run(file).await,
            }
        };
        return internal::block_on(client).unwrap();
    }
    let words = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    for (name, run) in BENCHMARKS {
        if words.is_empty() || words.iter().any(|word| name.contains(word.as_str())) {
            run();
        }
    }
}

/// Measures both sides in each round, so that a busy machine slows them alike.
fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| round()));
    std::array::from_fn(|side| {
        let mut values = Vec::from_iter(rounds.iter().map(|round| round[side]));
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    })
}

fn print_ratio(what: &str, [over, under]: [f64; 2], unit: &str, target: Target) {
    let ratio = over / under;
    let judgement = match target {
        Target::AtLeast(least) => format!(" (at least {least}: {})", verdict(ratio >= least)),
        Target::AtMost(most) => format!(" (at most {most}: {})", verdict(ratio <= most)),
        Target::None => String::new(),
    };
    println!("{what}: {over:.4} / {under:.4} {unit} = {ratio:.3}{judgement}");
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "NOT MET" }
}

fn seconds(report: &serde_json::Value, milestone: &str) -> f64 {
    report["seconds"][milestone].as_f64().unwrap()
}
