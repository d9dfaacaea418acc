//! The DevTools protocol over the browser's pipes: JSON messages, each ended by a zero byte.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    sync::{mpsc, oneshot},
};

use crate::base::lock;

/// A page decides how long some messages are. A longer one is passed over.
const LONGEST_MESSAGE: u64 = 64 << 20;
const READ_BYTES: usize = 64 << 10;
/// The route of the events that belong to no page.
pub const WHOLE_BROWSER: &str = "";

#[derive(Debug, thiserror::Error)]
#[error("the browser has ended")]
pub struct BrowserEnded;

/// An event, or the answer to a call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DevToolsMessage {
    id: Option<u64>,
    result: Value,
    error: Value,
    pub method: String,
    pub params: Value,
    #[serde(rename = "sessionId")]
    pub session: String,
}

pub type DevToolsEvents = mpsc::UnboundedReceiver<DevToolsMessage>;

/// The browser as a whole, or one page or frame of it.
#[derive(Clone)]
pub struct DevToolsSession {
    /// `None` once the browser has ended.
    link: Arc<Mutex<Option<Link>>>,
    id: String,
}

struct Link {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    last_id: u64,
    calls: HashMap<u64, oneshot::Sender<DevToolsMessage>>,
    /// By the ID of a session or of a browser context.
    routes: HashMap<String, mpsc::UnboundedSender<DevToolsMessage>>,
}

impl DevToolsSession {
    pub fn connect(mut input: pipe::Sender, output: pipe::Receiver) -> Self {
        let (outgoing, mut unsent) = mpsc::unbounded_channel::<Vec<u8>>();
        let link = Link {
            outgoing,
            last_id: 0,
            calls: HashMap::new(),
            routes: HashMap::new(),
        };
        let browser = Self {
            link: Arc::new(Mutex::new(Some(link))),
            id: WHOLE_BROWSER.into(),
        };
        tokio::spawn(async move {
            while let Some(message) = unsent.recv().await
                && input.write_all(&message).await.is_ok()
            {}
        });
        tokio::spawn(browser.clone().read(output));
        browser
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn other(&self, id: &str) -> Self {
        Self {
            link: self.link.clone(),
            id: id.into(),
        }
    }

    /// The events of a browser context, and of all the sessions in it. They end when the browser does.
    pub fn listen(&self, context: &str) -> DevToolsEvents {
        let (route, events) = mpsc::unbounded_channel();
        if let Some(link) = &mut *lock(&self.link) {
            link.routes.retain(|_, route| !route.is_closed());
            link.routes.insert(context.into(), route);
        }
        events
    }

    /// A call whose outcome does not matter.
    pub fn send(&self, method: &str, params: Value) {
        self.write(method, params, None);
    }

    /// The call is sent at once, whenever its answer is awaited.
    pub fn call(&self, method: &str, params: Value) -> impl Future<Output = Result<Value>> + use<> {
        let (caller, answer) = oneshot::channel();
        self.write(method, params, Some(caller));
        let method = method.to_owned();
        async move {
            let answer = answer.await.map_err(|_| BrowserEnded)?;
            match answer.error["message"].as_str() {
                Some(error) => Err(anyhow!("the browser refused {method}: {error}")),
                None => Ok(answer.result),
            }
        }
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.link).is_none()
    }

    /// Fails every call, and ends all events.
    pub fn end(&self) {
        lock(&self.link).take();
    }

    fn write(&self, method: &str, params: Value, caller: Option<oneshot::Sender<DevToolsMessage>>) {
        let mut message = json!({ "method": method });
        message["params"] = params;
        if self.id != WHOLE_BROWSER {
            message["sessionId"] = self.id.as_str().into();
        }
        let Some(link) = &mut *lock(&self.link) else {
            return;
        };
        link.last_id += 1;
        message["id"] = link.last_id.into();
        if let Some(caller) = caller {
            link.calls.retain(|_, caller| !caller.is_closed());
            link.calls.insert(link.last_id, caller);
        }
        let mut bytes = message.to_string().into_bytes();
        bytes.push(0);
        // The reader notices when the browser has gone.
        let _ = link.outgoing.send(bytes);
    }

    async fn read(self, output: pipe::Receiver) {
        let mut output = BufReader::with_capacity(READ_BYTES, output);
        let mut is_in_long_message = false;
        loop {
            let mut bytes = Vec::new();
            let mut limited = (&mut output).take(LONGEST_MESSAGE);
            if !matches!(limited.read_until(0, &mut bytes).await, Ok(1..)) {
                return self.end();
            }
            let is_ended = bytes.pop() == Some(0);
            if std::mem::replace(&mut is_in_long_message, !is_ended) || !is_ended {
                continue;
            }
            match (serde_json::from_slice(&bytes), &mut *lock(&self.link)) {
                (Ok(message), Some(link)) => link.deliver(message),
                (Err(error), Some(_)) => tracing::debug!("unreadable DevTools message: {error}"),
                (_, None) => return,
            }
        }
    }
}

impl Link {
    fn deliver(&mut self, message: DevToolsMessage) {
        if let Some(id) = message.id {
            if let Some(caller) = self.calls.remove(&id) {
                let _ = caller.send(message);
            }
            return;
        }
        let subject = text(&message.params["sessionId"]);
        let route = match message.method.as_str() {
            "Target.attachedToTarget" => {
                let context = text(&message.params["targetInfo"]["browserContextId"]);
                let route = self.routes.get(context);
                let route = route.or(self.routes.get(&message.session)).cloned();
                self.routes
                    .extend(route.clone().map(|route| (subject.into(), route)));
                route
            }
            "Target.detachedFromTarget" => self.routes.remove(subject),
            _ => self.routes.get(&message.session).cloned(),
        };
        if let Some(route) = route {
            let _ = route.send(message);
        }
    }
}

/// Empty if the value is no string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
