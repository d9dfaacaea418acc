//! Starts the script server once the world needs it, and carries its calls to and from the domain.

use std::{net::SocketAddrV4, time::Duration};

use anyhow::Result;

use crate::{
    app::{
        config::Config,
        script_server::{ScriptServer, ServedWorld},
    },
    assets::fetch::Trust,
    base::{clock, text::printable},
    overte::address::Address,
    server::driver::ScriptServerLink,
};

const TURN_INTERVAL: Duration = Duration::from_millis(15);
const UNLOADING_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct ScriptRunner {
    link: ScriptServerLink,
    server: Option<ScriptServer>,
}

impl ScriptRunner {
    pub fn new(link: ScriptServerLink) -> Self {
        Self { link, server: None }
    }

    /// Never ends. After a failure the domain carries on without scripts and sounds.
    pub async fn run(
        &mut self,
        domain: SocketAddrV4,
        address: &Address,
        trust: Trust,
        config: &Config,
    ) -> Result<()> {
        let served = ServedWorld {
            domain,
            key: self.link.key,
            mix: self.link.sounds.clone(),
            address,
            trust,
        };
        let run = async {
            (&mut self.link.is_needed).await?;
            self.server = Some(ScriptServer::join(served, config).await?);
            self.turn_while(|_| true).await
        };
        if let Err(error) = run.await {
            tracing::warn!(
                "server scripts and sounds have stopped: {}",
                printable(&format!("{error:#}"))
            );
        }
        self.server = None;
        std::future::pending().await
    }

    async fn turn_while(&mut self, goes_on: impl Fn(&ScriptServer) -> bool) -> Result<()> {
        while let Some(server) = self.server.as_mut().filter(|server| goes_on(server)) {
            let calls = std::iter::from_fn(|| self.link.calls_from_visitors.try_recv().ok());
            for call in server.turn(calls, clock::now())? {
                self.link.calls_to_visitors.send(call)?;
            }
            tokio::time::sleep(TURN_INTERVAL).await;
        }
        Ok(())
    }

    /// Lets every script unload. One that takes too long is left to its thread.
    pub async fn stop(mut self) {
        self.server.iter_mut().for_each(ScriptServer::stop);
        let unload = self.turn_while(ScriptServer::is_running_scripts);
        let _ = tokio::time::timeout(UNLOADING_TIMEOUT, unload).await;
        if let Some(server) = self.server {
            server.leave().await;
        }
    }
}
