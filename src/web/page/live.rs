//! An open page: what the browser says of it, and what the frame thread asks of it.

use std::{convert::Infallible, time::Instant};

use anyhow::{Result, bail};
use glam::UVec2;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use url::Url;

use super::Page;
use crate::web::{
    PageCommand, PageEvent, PageInput, PageKey,
    bridge::{self, PageBridge},
    devtools::{
        BrowserEnded, DevToolsEvents, DevToolsMessage, DevToolsSession, WHOLE_BROWSER, text,
    },
    input::PageDevices,
    proxy::PageProxy,
    screencast::ScreencastInput,
};

const LONGEST_PAGE_SIDE: u32 = 4096;

pub struct LivePage<'a> {
    page: &'a Page,
    session: DevToolsSession,
    main_frame: String,
    proxy: &'a PageProxy,
    script: Option<String>,
    screencast: mpsc::UnboundedSender<ScreencastInput>,
    bridge: PageBridge,
    devices: PageDevices,
    size: [u32; 2],
    /// Until then the window shows an empty document.
    has_arrived: bool,
}

/// Scaled down to the limit, in the same shape.
pub fn fitted(size: [u32; 2]) -> [u32; 2] {
    let longest = u64::from(size[0].max(size[1]).max(LONGEST_PAGE_SIDE));
    size.map(|side| (u64::from(side) * u64::from(LONGEST_PAGE_SIDE) / longest).max(1) as u32)
}

impl<'a> LivePage<'a> {
    /// Makes the window ready for its first document.
    pub(super) fn new(
        page: &'a Page,
        session: DevToolsSession,
        main_frame: String,
        proxy: &'a PageProxy,
        script: Option<String>,
        screencast: mpsc::UnboundedSender<ScreencastInput>,
    ) -> Self {
        let documents = json!({
            "patterns": [{ "resourceType": "Document" }],
            "handleAuthRequests": true,
        });
        session.send("Fetch.enable", documents);
        let focus = json!({ "enabled": true });
        session.send("Emulation.setFocusEmulationEnabled", focus);
        if page.request.is_transparent {
            let clear = json!({ "color": { "r": 0, "g": 0, "b": 0, "a": 0 } });
            session.send("Emulation.setDefaultBackgroundColorOverride", clear);
        }
        if let Some(name) = &page.request.user_agent {
            session.send(
                "Emulation.setUserAgentOverride",
                json!({ "userAgent": name }),
            );
        }
        bridge::install(&session);
        let mut live = Self {
            bridge: PageBridge::new(session.clone(), main_frame.clone(), page.outbox.clone()),
            page,
            session,
            main_frame,
            proxy,
            script,
            screencast,
            devices: PageDevices::default(),
            size: [0; 2],
            has_arrived: false,
        };
        live.resize(page.request.size);
        live
    }

    pub async fn run(
        mut self,
        mut events: DevToolsEvents,
        mut commands: mpsc::UnboundedReceiver<PageCommand>,
    ) -> Result<Infallible> {
        loop {
            tokio::select! {
                biased;
                Some(command) = commands.recv() => self.obey(command),
                event = events.recv() => self.handle(event.ok_or(BrowserEnded)?)?,
            }
        }
    }

    fn obey(&mut self, command: PageCommand) {
        match command {
            PageCommand::Resize(size) => self.resize(size),
            PageCommand::SetInterval(interval) => self.cast(ScreencastInput::Interval(interval)),
            PageCommand::SetVolume(volume) => self.bridge.set_volume(volume),
            PageCommand::ScriptEvent(message) => self.bridge.emit_script_event(&message),
            PageCommand::Input(PageInput::Key(PageKey::ArrowLeft, held)) if held.alt => {
                let back = json!({ "expression": "history.back()" });
                self.session.send("Runtime.evaluate", back);
            }
            PageCommand::Input(input) => {
                let size = UVec2::from(self.size).as_vec2();
                self.devices
                    .send(&self.session, size, input, Instant::now());
            }
        }
    }

    fn resize(&mut self, size: [u32; 2]) {
        let [width, height] = fitted(size);
        if std::mem::replace(&mut self.size, [width, height]) == self.size {
            return;
        }
        let metrics =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.session
            .send("Emulation.setDeviceMetricsOverride", metrics);
        if self.has_arrived {
            self.cast(ScreencastInput::Start);
        }
    }

    fn cast(&self, input: ScreencastInput) {
        // The screencast ends only with the page.
        let _ = self.screencast.send(input);
    }

    fn handle(&mut self, event: DevToolsMessage) -> Result<()> {
        let (from, params) = (self.session.other(&event.session), event.params);
        let is_main = from.id() == self.session.id();
        let outbox = &self.page.outbox;
        match event.method.as_str() {
            "Page.screencastFrame" => self.cast(ScreencastInput::Frame(params)),
            "Runtime.bindingCalled" => self.bridge.receive(from.id(), &params),
            "Runtime.executionContextCreated" => {
                self.bridge.add_document(from.id(), &params["context"]);
            }
            "Runtime.executionContextDestroyed" | "Runtime.executionContextsCleared" => {
                let context = params["executionContextId"].as_i64();
                self.bridge.remove_documents(from.id(), context);
            }
            "Page.domContentEventFired" if is_main && self.has_arrived => {
                if let Some(script) = &self.script {
                    self.bridge.run_script(script);
                }
            }
            "Page.frameNavigated" if params["frame"]["id"] == self.main_frame => {
                let frame = &params["frame"];
                // The browser's own error page has no way back, and a card has.
                if let Ok(address) = Url::parse(text(&frame["unreachableUrl"]))
                    && self.has_arrived
                {
                    let url = self.page.services.files.url_of(&address);
                    bail!("it led to {url}, which did not load");
                }
                self.has_arrived = true;
                self.cast(ScreencastInput::Start);
                self.report_address(&[text(&frame["url"]), text(&frame["urlFragment"])].concat());
            }
            "Page.navigatedWithinDocument" if params["frameId"] == self.main_frame => {
                self.report_address(text(&params["url"]));
            }
            "Page.frameRequestedNavigation" => {
                let url = text(&params["url"]);
                let scheme = url.split(':').next().unwrap_or_default();
                if !["http", "https", "about", "blob", "data", "javascript"].contains(&scheme) {
                    outbox.warn(&format!("it may not open {url}"));
                }
            }
            "Page.downloadWillBegin" => outbox.warn("it may not download files"),
            "Page.fileChooserOpened" => outbox.warn("it may not ask for files"),
            "Page.javascriptDialogOpening" => {
                let answer = json!({ "accept": params["type"] == "beforeunload" });
                from.send("Page.handleJavaScriptDialog", answer);
                outbox.warn(&format!(
                    "its dialog was dismissed: {}",
                    text(&params["message"])
                ));
            }
            // That of another window, which is about to be closed.
            "Fetch.requestPaused" if !is_main => from.send(
                "Fetch.failRequest",
                json!({ "requestId": params["requestId"], "errorReason": "Aborted" }),
            ),
            "Fetch.requestPaused" => {
                if params["frameId"] == self.main_frame
                    && let Ok(url) = text(&params["request"]["url"]).parse()
                {
                    self.proxy.expect_document(&url);
                }
                from.send(
                    "Fetch.continueRequest",
                    json!({ "requestId": params["requestId"] }),
                );
            }
            "Fetch.authRequired" => {
                let answer = self.proxy.answer_challenge(&params["authChallenge"]);
                let answer =
                    json!({ "requestId": params["requestId"], "authChallengeResponse": answer });
                from.send("Fetch.continueWithAuth", answer);
            }
            "Target.attachedToTarget" => self.attach(&from, &params),
            "Target.detachedFromTarget" if params["sessionId"] == self.session.id() => {
                bail!("the page has closed itself")
            }
            "Target.detachedFromTarget" => {
                self.bridge
                    .remove_documents(text(&params["sessionId"]), None);
            }
            "Inspector.targetCrashed" if is_main => bail!("the page has crashed"),
            _ => {}
        }
        Ok(())
    }

    fn report_address(&self, address: &str) {
        if let Ok(address) = Url::parse(address)
            && address.scheme() != "chrome-error"
        {
            let url = self.page.services.files.url_of(&address);
            self.page.outbox.replace(PageEvent::Navigated(url));
        }
    }

    fn attach(&self, parent: &DevToolsSession, attached: &Value) {
        let target = &attached["targetInfo"];
        let session = parent.other(text(&attached["sessionId"]));
        if parent.id() == WHOLE_BROWSER {
            // A window that shares the page's process would leave that paused, so it runs first, with no network.
            session.send("Fetch.enable", json!({}));
            let resumed = session.call("Runtime.runIfWaitingForDebugger", json!({}));
            let (browser, window) = (parent.clone(), json!({ "targetId": target["targetId"] }));
            tokio::spawn(async move {
                let _ = resumed.await;
                browser.send("Target.closeTarget", window);
            });
            self.page.outbox.warn("it may not open another window");
        } else if target["type"] == "iframe" {
            bridge::install(&session);
        } else {
            session.send("Runtime.runIfWaitingForDebugger", json!({}));
        }
    }
}
