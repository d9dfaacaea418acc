//! `planetfall pack`: a world with all its files, as a zip file.

use std::path::Path;

use anyhow::{Context, Result};
use bytesize::ByteSize;

use super::{print_line, to_the_end};
use crate::{
    app::{config::Config, inspection::Inspection, output, pack::pack, survey::Survey},
    base::text::printable,
    overte::address::Address,
};

pub async fn run(address: &Address, file: &Path, config: &Config) -> Result<()> {
    output::check_for(address, file)?;
    let mut visit = Inspection::new(config);
    let outcome = to_the_end(async {
        let survey = Survey::of(address, &mut visit, config).await?;
        let packed = pack(&survey).context("cannot pack the world")?;
        output::write(file, &packed.zip)?;
        print_line(format!(
            "Packed {} entities and {} files into {} ({})",
            survey.entities.len(),
            packed.files,
            file.display(),
            ByteSize(packed.zip.len() as u64).display().si()
        ))?;
        if !packed.omissions.is_empty() {
            print_line("Not packed:")?;
        }
        packed
            .omissions
            .iter()
            .try_for_each(|line| print_line(format!("  {}", printable(line))))
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}
