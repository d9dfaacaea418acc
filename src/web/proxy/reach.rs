//! Which hosts a page may reach. A page from a public address is a stranger, whichever world shows it.

use std::{collections::HashSet, sync::Mutex};

use anyhow::Result;
use tokio::sync::watch;
use url::Url;

use crate::{
    assets::fetch::{Connector, HostConnection},
    base::lock,
};

/// A page that names more hosts than this is taken for a stranger.
const MOST_HOSTS: usize = 10_000;

pub struct PageReach {
    connector: Connector,
    hosts: Mutex<Hosts>,
    public_only: watch::Sender<bool>,
}

/// Either may be learnt first, since a document can come over a connection that is already open.
#[derive(Default)]
struct Hosts {
    of_documents: HashSet<String>,
    public: HashSet<String>,
}

impl PageReach {
    pub fn new(connector: Connector) -> Self {
        Self {
            connector,
            hosts: Mutex::default(),
            public_only: watch::Sender::new(false),
        }
    }

    pub fn expect_document(&self, url: &Url) {
        self.note(url, |hosts| &mut hosts.of_documents);
    }

    pub async fn connect(&self, url: &Url) -> Result<HostConnection> {
        let public_only = *self.public_only.borrow();
        let host = self.connector.connect(url, public_only).await?;
        if !host.is_private {
            self.note(url, |hosts| &mut hosts.public);
        }
        Ok(host)
    }

    pub async fn until_public_only(&self) {
        // The sender is in `self`, so the wait cannot fail.
        let _ = self.public_only.subscribe().wait_for(|&only| only).await;
    }

    fn note(&self, url: &Url, set: fn(&mut Hosts) -> &mut HashSet<String>) {
        if *self.public_only.borrow() {
            return;
        }
        let (name, mut hosts) = (host_and_port(url), lock(&self.hosts));
        set(&mut hosts).insert(name.clone());
        if (hosts.of_documents.contains(&name) && hosts.public.contains(&name))
            || set(&mut hosts).len() > MOST_HOSTS
        {
            self.public_only.send_replace(true);
        }
    }
}

pub fn host_and_port(url: &Url) -> String {
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}:{port}", url.host_str().unwrap_or_default())
}
