//! The texts of the panel and the status. They are an asteroids app where there is a session bus, which asteroids cannot
//! run without, and plain fusion elsewhere.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use stardust_xr_asteroids::{
    ClientState, Context, CustomElement, Element, Migrate, Reify, Tasker, client, elements,
};
use stardust_xr_fusion::{
    client::Client,
    drawable::{Text, TextBounds, TextExt, TextFit, TextStyle, XAlign, YAlign},
    spatial::{Spatial, SpatialExt},
    types::rgba_linear,
};
use tokio::{
    sync::{mpsc, watch},
    task::spawn_local,
};

use super::{Connection, call, transform};
use crate::stardust::{Bus, CallError, LABEL_BOUNDS, LABEL_CHARACTER_HEIGHT, Label};

const BUS_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

type Labels = watch::Receiver<Vec<Label>>;

tokio::task_local! {
    /// asteroids makes the app's state itself, so this is how the two sides meet.
    static HANDOVER: (Labels, mpsc::UnboundedSender<Connection>);
}

/// Gives the connection that the world is to share with the labels.
pub async fn connect_and_show(labels: Labels, bus: Bus) -> Result<Connection> {
    let bus_answers = async {
        matches!(
            tokio::time::timeout(BUS_TIMEOUT, zbus::Connection::session()).await,
            Ok(Ok(_))
        )
    };
    if bus == Bus::IfPresent && bus_answers.await {
        let (sender, mut connected) = mpsc::unbounded_channel();
        spawn_local(HANDOVER.scope((labels.clone(), sender), client::run::<App>(&[])));
        if let Some(client) = connected.recv().await {
            return Ok(client);
        }
    }
    let client = Arc::new(call(Client::connect(&[])).await?.0);
    spawn_local(show_with_fusion(client.clone(), labels));
    Ok(client)
}

fn bounds() -> TextBounds {
    TextBounds {
        bounds: LABEL_BOUNDS.into(),
        fit: TextFit::Wrap,
        anchor_align_x: XAlign::Center,
        anchor_align_y: YAlign::Center,
    }
}

#[derive(Default, Serialize, Deserialize)]
struct App {
    #[serde(skip)]
    labels: Option<Labels>,
}

impl Migrate for App {
    type Old = Self;
}

impl ClientState for App {
    const APP_ID: &'static str = crate::stardust::APP_ID;

    fn on_start(&mut self, context: &Context, _: impl Tasker<Self>) {
        let (labels, connected) = HANDOVER.get();
        self.labels = Some(labels);
        // Nobody is waiting if the connection attempt has timed out.
        let _ = connected.send(context.stardust_client.clone());
    }
}

impl Reify for App {
    fn reify(&self, _: &Context, _: impl Tasker<Self>) -> impl Element<Self> {
        let labels = self
            .labels
            .iter()
            .flat_map(|labels| labels.borrow().clone());
        elements::Spatial::default()
            .build()
            .children(labels.map(|label| {
                elements::Text::new(label.text)
                    .transform(transform(label.placement))
                    .character_height(LABEL_CHARACTER_HEIGHT)
                    .align_x(XAlign::Center)
                    .align_y(YAlign::Center)
                    .bounds(bounds())
                    .build()
            }))
    }
}

async fn show_with_fusion(client: Connection, mut labels: Labels) {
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
            let (spatial, _) = call(Spatial::new(
                client,
                client.root(),
                transform(label.placement),
            ))
            .await?;
            let text = call(Text::new(client, &spatial, label.text.clone(), style)).await?;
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
