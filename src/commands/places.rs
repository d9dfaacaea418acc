//! `planetfall places`.

use anyhow::Result;

use super::print_line;
use crate::{app::config::Config, base::text::printable, directory::places::Listing};

const DESCRIPTION_LENGTH: usize = 80;

/// One line for each: the people there, the name and the description, with tabs between.
pub async fn run(search: Option<&str>, config: &Config) -> Result<()> {
    let places = config.directory()?.places(search).await?;
    if places.is_empty() {
        tracing::warn!("the directory lists no such place as online");
    }
    let one_line = |text: &str| printable(&Vec::from_iter(text.split_whitespace()).join(" "));
    places.iter().try_for_each(
        |Listing {
             name,
             people,
             description,
         }| {
            let description =
                String::from_iter(one_line(description).chars().take(DESCRIPTION_LENGTH));
            print_line(format!("{people}\t{}\t{description}", one_line(name)))
        },
    )
}
