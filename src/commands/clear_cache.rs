//! `planetfall --clear-cache`.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use super::print_line;
use crate::{
    app::chosen::cache_dir,
    assets::cache::{self, Freed},
    cli::Options,
};

pub fn run(options: &Options, older_than: Option<Duration>, host: Option<&str>) -> Result<()> {
    let folder = cache_dir(options);
    let Freed {
        files,
        bytes,
        in_use,
    } = cache::clear(&folder, older_than, host)?;
    print_line(format!(
        "Freed {} in {files} files from {}",
        ByteSize(bytes).display().si(),
        folder.display()
    ))?;
    if in_use > 0 {
        print_line(format!(
            "Kept {in_use} files that a running Planetfall is showing"
        ))?;
    }
    Ok(())
}
