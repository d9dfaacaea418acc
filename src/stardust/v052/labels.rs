//! The compositor's own texts, placed one by one.

use std::time::Duration;

use stardust_xr_fusion::{
    drawable::{Text, TextBounds, TextExt, TextFit, TextStyle, XAlign, YAlign},
    spatial::{Spatial, SpatialExt},
    types::rgba_linear,
};
use tokio::sync::watch;

use super::{Connection, call, insist, transform};
use crate::stardust::{CallError, LABEL_BOUNDS, LABEL_CHARACTER_HEIGHT, Label};

const RETRY_PAUSE: Duration = Duration::from_millis(20);

fn bounds() -> TextBounds {
    TextBounds {
        bounds: LABEL_BOUNDS.into(),
        fit: TextFit::Wrap,
        anchor_align_x: XAlign::Center,
        anchor_align_y: YAlign::Center,
    }
}

pub async fn show(client: Connection, mut labels: watch::Receiver<Vec<Label>>) {
    let mut shown = Vec::new();
    while labels.changed().await.is_ok() {
        let wanted = labels.borrow_and_update().clone();
        shown.truncate(wanted.len());
        if update(&client, &mut shown, wanted).await == Err(CallError::Busy) {
            labels.mark_changed();
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn update(
    client: &Connection,
    shown: &mut Vec<(Label, Spatial, Text)>,
    wanted: Vec<Label>,
) -> Result<(), CallError> {
    for (index, label) in wanted.into_iter().enumerate() {
        let Some((before, spatial, text)) = shown.get_mut(index) else {
            let style = TextStyle {
                character_height: LABEL_CHARACTER_HEIGHT,
                color: rgba_linear!(1.0, 1.0, 1.0, 1.0),
                text_align_x: XAlign::Center,
                text_align_y: YAlign::Center,
                font: None,
                bounds: Some(bounds()),
            };
            let (spatial, _) =
                insist(|| Spatial::new(client, client.root(), transform(label.placement))).await?;
            let text =
                insist(|| Text::new(client, &spatial, label.text.clone(), style.clone())).await?;
            shown.push((label, spatial, text));
            continue;
        };
        if before.placement != label.placement {
            call(async { spatial.set_local_transform(transform(label.placement)) }).await?;
        }
        if before.text != label.text {
            call(async { text.set_text(label.text.clone()) }).await?;
        }
        *before = label;
    }
    Ok(())
}
