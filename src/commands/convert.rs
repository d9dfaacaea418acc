//! `planetfall convert`: one model as a GLB, with no light baked in.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use url::Url;

use crate::{
    app::output,
    assets::{
        convert,
        fetch::read_local_file,
        formats::{decode_model_with_features, warn_of_omissions},
    },
    base::text::printable,
};

pub fn run(model: &Path, file: &Path) -> Result<()> {
    output::check(file)?;
    let url = |path: &Path| {
        Url::from_file_path(std::path::absolute(path)?)
            .map_err(|()| anyhow!("its path cannot be a URL"))
    };
    let bytes = || {
        let source = read_local_file(&url(model)?)?;
        let read = |url: &Url| {
            read_local_file(url).inspect_err(|error| {
                tracing::warn!("cannot read {}: {error:#}", printable(url.as_str()))
            })
        };
        let (model, mut dropped) = decode_model_with_features(&source, &read)?;
        warn_of_omissions(&source.url, &model);
        convert::note_dropped_shading(&model, &mut dropped);
        if !dropped.is_empty() {
            tracing::warn!("the GLB leaves out this model's {dropped}");
        }
        convert::write(&model, &url(file)?, &read_local_file)
    };
    output::write(
        file,
        &bytes().with_context(|| format!("cannot convert {}", model.display()))?,
    )
}
