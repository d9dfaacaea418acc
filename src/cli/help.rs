//! What each command's help shows. Every command accepts every option, as it always has, but lists only those it uses.

use clap::{Command, CommandFactory};

use super::Cli;

const DIRECTORY: &str = "directory offline timeout";
const DOWNLOADS: &str = "map cache_dir cache_size";
const RESULT: &str = "after report";

/// Each command, the options that it uses, and examples.
const COMMANDS: [(&str, &[&str], &[&str]); 14] = [
    (
        "edit",
        &[
            DIRECTORY,
            DOWNLOADS,
            RESULT,
            "no_scripts scripts web no_audio no_sky no_gloss raw_motion display_name avatar chat tabletop",
        ],
        &["world.json", "hifi://example.org --tabletop"],
    ),
    (
        "check",
        &[DIRECTORY, DOWNLOADS, RESULT, "no_scripts"],
        &["world.json", "my_place --json"],
    ),
    (
        "pack",
        &[DIRECTORY, DOWNLOADS],
        &["world.json -o world.zip"],
    ),
    (
        "snapshot",
        &[
            DIRECTORY,
            DOWNLOADS,
            RESULT,
            "no_scripts scripts web no_sky no_gloss raw_motion",
        ],
        &[
            "world.json -o view.png",
            "my_place -o view.jpg --size 1920x1080 --eye 0,2,10 --look-at 0,1,0",
        ],
    ),
    (
        "inspect",
        &[DIRECTORY, DOWNLOADS, RESULT],
        &["hifi://example.org > world.json"],
    ),
    (
        "export",
        &[DIRECTORY, DOWNLOADS, RESULT, "no_scripts scripts web"],
        &["world.json -o world.glb"],
    ),
    ("convert", &[], &["chair.fbx -o chair.glb"]),
    (
        "serve",
        &[DOWNLOADS, "offline no_scripts"],
        &[
            "world.json",
            "world.json --assets files --writable",
            "world.json --assets . --save",
        ],
    ),
    ("places", &[DIRECTORY], &["", "garden"]),
    ("login", &[DIRECTORY], &["ada"]),
    ("logout", &["offline"], &[""]),
    (
        "doctor",
        &[DIRECTORY, DOWNLOADS],
        &["", "hifi://example.org --save-packets packets.json"],
    ),
    ("install", &[], &["", "--prefix /usr --root package"]),
    ("completions", &[], &["bash"]),
];

const EXAMPLES: [&str; 4] = [
    "--demo",
    "my_place",
    "hifi://example.org/lobby --name Ada",
    "world.json --tabletop",
];

fn with_examples(command: Command, start: &str, examples: &[&str]) -> Command {
    let lines = examples
        .iter()
        .map(|example| format!("\n  {start} {example}").trim_end().to_owned());
    command.after_help(format!("Examples:{}", String::from_iter(lines)))
}

pub fn command() -> Command {
    let top = with_examples(Cli::command(), "planetfall", &EXAMPLES);
    let shared = Vec::from_iter(
        top.get_arguments()
            .filter(|option| option.is_global_set())
            .cloned(),
    );
    COMMANDS.iter().fold(top, |top, (name, groups, examples)| {
        let is_used = |id: &str| {
            groups
                .iter()
                .flat_map(|group| group.split(' '))
                .any(|used| used == id)
        };
        // A command's own copy of an option takes the place of the shared one.
        let options = shared
            .iter()
            .map(|option| option.clone().hide(!is_used(option.get_id().as_str())));
        top.mut_subcommand(name, |command| {
            with_examples(
                command.args(options),
                &format!("planetfall {name}"),
                examples,
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_its_entry_and_every_example_is_understood() {
        let mut listed = Vec::from_iter(
            command()
                .get_subcommands()
                .filter(|each| !each.is_hide_set())
                .map(|each| each.get_name().to_owned()),
        );
        listed.retain(|name| !COMMANDS.iter().any(|(own, ..)| own == name));
        assert_eq!(listed, [""; 0]);
        for (name, _, examples) in COMMANDS.into_iter().chain([("", &[][..], &EXAMPLES[..])]) {
            for example in examples {
                let words = ["planetfall", name]
                    .into_iter()
                    .chain(example.split(' ').take_while(|word| *word != ">"));
                command()
                    .try_get_matches_from(words.filter(|word| !word.is_empty()))
                    .unwrap();
            }
        }
    }
}
