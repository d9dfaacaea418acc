//! What a script asks for and gets later: a file, an HTTP reply, or the user's answer. Each has a ticket.

use std::time::Duration;

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::task::JoinHandle;
use url::Url;
use uuid::Uuid;

use super::{ScriptOrigin, calls::Context, quota::Rate};
use crate::{
    assets::fetch::Exchange,
    base::text::{excerpt, printable},
};

const MOST_OPEN_FOR_EACH: usize = 256;
/// Of all scripts together, since each may hold a reply of the largest size.
const MOST_REQUESTS: usize = 32;
const LONGEST_ADDRESS: usize = 160;
const MAX_REPLY_BYTES: u64 = 8 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Ticket {
    pub script: Uuid,
    kind: TicketKind,
}

enum TicketKind {
    Prefetch(JoinHandle<Json>),
    Request(JoinHandle<Json>),
    Question,
}

impl Ticket {
    pub fn for_question(script: Uuid) -> Self {
        Self {
            script,
            kind: TicketKind::Question,
        }
    }

    /// The reply comes from the network's threads, and has to be looked for.
    pub fn is_polled(&self) -> bool {
        !matches!(self.kind, TicketKind::Question)
    }

    fn task(&mut self) -> Option<&mut JoinHandle<Json>> {
        match &mut self.kind {
            TicketKind::Prefetch(task) | TicketKind::Request(task) => Some(task),
            TicketKind::Question => None,
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(task) = self.task() {
            task.abort();
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum RequestBody {
    Text(String),
    Base64(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScriptRequest {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: RequestBody,
    wants_bytes: bool,
    /// In milliseconds, or 0.
    timeout: f64,
}

async fn exchange(origin: ScriptOrigin, url: Url, request: ScriptRequest) -> Result<Json> {
    let exchange = Exchange {
        method: request
            .method
            .parse()
            .ok()
            .context("its method is not valid")?,
        url,
        headers: request.headers,
        body: match request.body {
            RequestBody::Text(text) => text.into(),
            RequestBody::Base64(text) => BASE64_STANDARD.decode(text)?,
        },
        max_bytes: MAX_REPLY_BYTES,
    };
    let reply = origin.assets.fetcher().exchange(exchange).await?;
    let headers = reply
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
    let (form, body) = match request.wants_bytes {
        true => ("base64", BASE64_STANDARD.encode(&*reply.body)),
        false => ("text", String::from_utf8_lossy(&reply.body).into_owned()),
    };
    Ok(json!({
        "status": reply.status.as_u16(), "statusText": reply.status.canonical_reason().unwrap_or_default(),
        "headers": Vec::from_iter(headers), form: body,
    }))
}

impl Context {
    /// Gives its number, or nothing if the script waits for too much.
    pub fn open_ticket(&mut self, ticket: Ticket) -> Option<Uuid> {
        let open = self
            .tickets
            .values()
            .filter(|other| other.script == ticket.script);
        let number = (open.count() < MOST_OPEN_FOR_EACH).then(Uuid::new_v4)?;
        self.tickets.insert(number, ticket);
        Some(number)
    }

    /// The reply says whether the file has come.
    pub fn prefetch(&mut self, script: Uuid, address: String) -> Option<String> {
        let (url, assets) = self.asset_url(script, address)?;
        let task = self
            .runtime
            .spawn(async move { assets.file(&url, 0.0).await.is_ok().into() });
        let number = self.open_ticket(Ticket {
            script,
            kind: TicketKind::Prefetch(task),
        })?;
        Some(number.to_string())
    }

    pub fn send_request(&mut self, script: Uuid, request: ScriptRequest) -> Option<String> {
        let is_request = |ticket: &&Ticket| matches!(ticket.kind, TicketKind::Request(_));
        let has_room = self.tickets.values().filter(is_request).count() < MOST_REQUESTS;
        let origin = self.quota(script).origin.clone()?;
        let name = self.quota(script).name.clone();
        let warnings = self.quota(script).warnings.clone();
        let url = (|| {
            anyhow::ensure!(has_room, "{MOST_REQUESTS} others are under way");
            let url = Url::parse(&request.url).context("it is not a complete URL")?;
            self.setup.check_local(&url, &origin).map(|()| url)
        })();
        if !self.spend(script, Rate::Requests) {
            return None;
        }
        let asked = Duration::try_from_secs_f64(request.timeout / 1000.0).ok();
        let timeout = asked
            .filter(|asked| !asked.is_zero())
            .map_or(REQUEST_TIMEOUT, |asked| asked.min(REQUEST_TIMEOUT));
        let task = self.runtime.spawn(async move {
            // A query may hold a key, and differs from one request to the next.
            let address = excerpt(
                request.url.split(['?', '#']).next().unwrap_or_default(),
                LONGEST_ADDRESS,
            );
            let exchange = async { exchange(origin, url?, request).await };
            let (reason, is_late) = match tokio::time::timeout(timeout, exchange).await {
                Ok(Ok(reply)) => return reply,
                Ok(Err(error)) => (printable(&format!("{error:#}")), false),
                Err(_) => ("no reply came in time".into(), true),
            };
            if warnings.add(&format!("it cannot ask {address}: {reason}")) {
                tracing::info!("the script {name} cannot ask {address}: {reason}");
            }
            match is_late {
                true => json!({"isLate": true}),
                false => json!({"failure": reason}),
            }
        });
        let number = self.open_ticket(Ticket {
            script,
            kind: TicketKind::Request(task),
        })?;
        Some(number.to_string())
    }

    fn holds(&self, script: Uuid, ticket: Uuid) -> bool {
        self.tickets
            .get(&ticket)
            .is_some_and(|ticket| ticket.script == script)
    }

    pub fn cancel(&mut self, script: Uuid, ticket: Uuid) {
        if self.holds(script, ticket) {
            self.tickets.remove(&ticket);
        }
    }

    /// True if the script may pause for this reply.
    pub fn await_reply(&mut self, script: Uuid, ticket: Uuid) -> bool {
        let is_open = self.holds(script, ticket);
        self.quota(script).awaited = is_open.then_some(ticket);
        is_open
    }

    /// The tickets whose replies have come from the network. A paused script's other replies stay where they are.
    pub fn take_replies(&mut self) -> Vec<(Uuid, Json)> {
        let awaited = |script| self.quotas.get(&script).and_then(|quota| quota.awaited);
        let tickets = self.tickets.iter_mut().filter(|(number, ticket)| {
            awaited(ticket.script).is_none_or(|awaited| awaited == **number)
        });
        let replies = tickets.filter_map(|(number, ticket)| {
            Some((*number, ticket.task()?.now_or_never()?.unwrap_or_default()))
        });
        replies.collect()
    }
}
