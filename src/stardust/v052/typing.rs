//! Key events to keys, by the keymap that each event names.

use std::{fs::File, os::unix::fs::FileExt};

use gluon_ipc::{Context, Handler};
use stardust_xr_fusion::{
    keymap::{Keymap, KeymapStore, KeymapStoreExt},
    types::Timestamp,
};
use stardust_xr_molecules::keyboard_handler::protocol::{KeyEvent, KeyboardHandlerHandler};
use tokio::sync::mpsc;

use super::{SharedInbox, insist};
use crate::{
    base::lock,
    stardust::{
        input::{Region, Signal},
        keys::Keyboard,
    },
};

const MAX_KEYMAP_BYTES: u32 = 1 << 20;
const MAX_WAITING_EVENTS: usize = 4096;

/// Events wait their turn while a keymap is being fetched.
#[derive(Handler)]
pub struct Typist(mpsc::Sender<KeyEvent>);

impl Typist {
    pub fn new(region: Region, inbox: SharedInbox) -> Self {
        let (sender, events) = mpsc::channel(MAX_WAITING_EVENTS);
        tokio::task::spawn_local(translate(region, events, inbox));
        Self(sender)
    }

    pub fn send(&self, event: KeyEvent) {
        // The queue fills only if the compositor has stopped answering.
        let _ = self.0.try_send(event);
    }
}

impl KeyboardHandlerHandler for Typist {
    async fn key(&self, _: Context, event: KeyEvent, _: Option<Timestamp>) {
        self.send(event);
    }
}

async fn translate(region: Region, mut events: mpsc::Receiver<KeyEvent>, inbox: SharedInbox) {
    let mut keyboard = Keyboard::default();
    let mut keymap = None;
    while let Some(event) = events.recv().await {
        let is_new = keymap.replace(event.keymap.clone()).as_ref() != Some(&event.keymap);
        if is_new && let Some(text) = keymap_text(event.keymap).await {
            keyboard.set_layout(&text);
        }
        let held = event.modifiers;
        keyboard.set_modifiers(
            [held.depressed, held.latched, held.locked],
            held.layout_group,
        );
        lock(&inbox).signal(Signal::Key(
            region,
            keyboard.stroke(event.keycode, event.pressed),
        ));
    }
}

async fn keymap_text(keymap: Keymap) -> Option<String> {
    let store = insist(<KeymapStore as KeymapStoreExt>::connect)
        .await
        .ok()?;
    let shared = insist(|| store.get(keymap.clone())).await.ok()??;
    let mut text = vec![0; shared.size.min(MAX_KEYMAP_BYTES) as usize];
    File::from(shared.fd).read_exact_at(&mut text, 0).ok()?;
    String::from_utf8(text).ok()
}
