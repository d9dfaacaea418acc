//! `planetfall places`.

use anyhow::Result;
use clap::CommandFactory;

use super::print_line;
use crate::{
    app::{account, config::Config},
    base::text::printable,
    cli::Cli,
    overte::address::escaped_name,
};

const DESCRIPTION_LENGTH: usize = 80;

/// One line for each: the people there, the name and the description, with tabs between.
pub async fn run(search: Option<&str>, config: &Config) -> Result<()> {
    let places = config.directory()?.places(search).await?;
    account::renewed(config).await;
    for (count, cause) in [
        (places.stopped, "whose domain has stopped"),
        (
            places.of_other_protocols,
            "whose protocol this Planetfall lacks",
        ),
    ] {
        if count > 0 {
            tracing::warn!("places {cause} are left out: {count}");
        }
    }
    if places.open.is_empty() {
        tracing::warn!("the directory lists no such place as online");
    }
    let commands = Cli::command();
    let one_line = |text: &str| printable(&Vec::from_iter(text.split_whitespace()).join(" "));
    places.open.iter().try_for_each(|place| {
        let name = escaped_name(&one_line(&place.name));
        let is_command = name == "help" || commands.find_subcommand(&name).is_some();
        let scheme = if is_command { "hifi://" } else { "" };
        let description = String::from_iter(
            one_line(&place.description)
                .chars()
                .take(DESCRIPTION_LENGTH),
        );
        print_line(format!("{}\t{scheme}{name}\t{description}", place.people))
    })
}
