//! `planetfall --clear-cache`.

use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;

use super::print_line;
use crate::{
    app::config::Config,
    assets::cache::{self, Freed},
};

pub fn run(config: &Config, older_than: Option<Duration>, host: Option<&str>) -> Result<()> {
    let folder = config.cache_dir.clone();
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
