//! One page's life, from its request to its end. Each has a browser context of its own, which nothing else shares.

mod live;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use url::Url;

use self::live::{LivePage, fitted};
use super::{
    PageCommand, PageEvent, PageRequest, Services,
    devtools::{BrowserEnded, DevToolsEvents, DevToolsSession, text},
    launch::{RunningBrowser, START_TIMEOUT},
    outbox::Outbox,
    proxy::{PageProxy, SIGN_IN_URL},
    screencast::Screencast,
};
use crate::base::text::{decode, printable};

/// The browser outlasts its last page by this much, since another often follows.
const BROWSER_KEPT_FOR: Duration = Duration::from_secs(10);
const ASK_EVERY: Duration = Duration::from_secs(2);

struct Page {
    services: Arc<Services>,
    request: PageRequest,
    outbox: Arc<Outbox>,
    browser: Option<Arc<RunningBrowser>>,
    context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the browser has stopped answering")]
struct BrowserHung;

pub async fn run(
    services: Arc<Services>,
    request: PageRequest,
    mut commands: mpsc::UnboundedReceiver<PageCommand>,
    outbox: Arc<Outbox>,
) {
    let mut page = Page {
        services,
        request,
        outbox,
        browser: None,
        context: None,
    };
    // Commands wait here while the page opens, so that its closing is noticed at any time.
    let (waiting, taken) = mpsc::unbounded_channel();
    let until_closed = async {
        while let Some(command) = commands.recv().await {
            let _ = waiting.send(command);
        }
    };
    let outcome = tokio::select! {
        () = until_closed => Ok(()),
        Err(error) = page.show(taken) => Err(error),
    };
    if let Err(error) = page.dispose().await.and(outcome) {
        let cause = printable(&format!("{error:#}"));
        page.outbox.replace(PageEvent::Failed(cause));
    }
    let browser = page.browser.take();
    drop(page);
    sleep(BROWSER_KEPT_FOR).await;
    drop(browser);
}

impl Page {
    async fn show(&mut self, commands: mpsc::UnboundedReceiver<PageCommand>) -> Result<Infallible> {
        let services = self.services.clone();
        let address = services.files.address_of(&self.request.url).await?;
        let script = self.read_script().await;
        let proxy = PageProxy::start(services.connector.clone(), self.outbox.clone()).await?;
        let browser = self.browser.insert(services.launcher.browser().await?);
        let browser = browser.devtools.clone();
        let window = timeout(START_TIMEOUT, self.open_window(&browser, &proxy)).await;
        let (session, frame, events) = window.map_err(|_| BrowserHung)??;
        services.files.report_to(&frame, &self.outbox);

        let (to_screencast, inputs) = mpsc::unbounded_channel();
        let is_transparent = self.request.is_transparent;
        let screencast = Screencast::new(
            session.clone(),
            services,
            self.outbox.clone(),
            is_transparent,
        );
        let live = LivePage::new(self, session.clone(), frame, &proxy, script, to_screencast);
        let load_and_watch = async {
            let loading = timeout(START_TIMEOUT, load(&session, &proxy, &address)).await;
            loading.context("it does not answer")??;
            watch(&session, self.services.patience).await
        };
        tokio::select! {
            outcome = live.run(events, commands) => outcome,
            outcome = load_and_watch => outcome,
            Err(error) = screencast.run(inputs) => Err(error),
        }
    }

    /// The page is shown without a script that cannot be had.
    async fn read_script(&self) -> Option<String> {
        let url = self.request.script_url.as_ref()?;
        let file = self.services.files.read(url).await;
        let script = file.and_then(|file| decode(&file.bytes));
        let warn = |error: &_| self.outbox.warn(&format!("cannot load {url}: {error:#}"));
        script.inspect_err(warn).ok()
    }

    /// Gives the window's session, the ID of its main frame, and all its events.
    async fn open_window(
        &mut self,
        browser: &DevToolsSession,
        proxy: &PageProxy,
    ) -> Result<(DevToolsSession, String, DevToolsEvents)> {
        let network = json!({
            "proxyServer": format!("http://{}", proxy.address),
            "proxyBypassList": "<-loopback>",
        });
        let made = browser.call("Target.createBrowserContext", network).await?;
        let context = &*self.context.insert(text(&made["browserContextId"]).into());
        let mut events = browser.listen(context);
        let downloads = json!({ "behavior": "deny", "browserContextId": context });
        browser
            .call("Browser.setDownloadBehavior", downloads)
            .await?;
        let [width, height] = fitted(self.request.size);
        let window = json!({
            "url": "about:blank",
            "browserContextId": context,
            "newWindow": true,
            "width": width,
            "height": height,
        });
        let made = browser.call("Target.createTarget", window).await?;
        loop {
            let event = events.recv().await.ok_or(BrowserEnded)?;
            if event.params["targetInfo"]["targetId"] == made["targetId"] {
                let session = browser.other(text(&event.params["sessionId"]));
                return Ok((session, text(&made["targetId"]).into(), events));
            }
        }
    }

    /// A browser that cannot even close a page has hung, and is killed.
    async fn dispose(&self) -> Result<()> {
        let Some(browser) = &self.browser else {
            return Ok(());
        };
        let answer = match &self.context {
            Some(context) => {
                let context = json!({ "browserContextId": context });
                browser
                    .devtools
                    .call("Target.disposeBrowserContext", context)
            }
            None => browser.devtools.call("Browser.getVersion", json!({})),
        };
        if timeout(self.services.patience, answer).await.is_err() {
            browser.kill();
            bail!(BrowserHung);
        }
        Ok(())
    }
}

/// Returns when the first document has begun to arrive.
async fn load(page: &DevToolsSession, proxy: &PageProxy, address: &Url) -> Result<()> {
    // A window that is sent elsewhere before it has taken its settings can crash.
    ask(page).await?;
    page.call("Page.navigate", json!({ "url": SIGN_IN_URL }))
        .await?;
    let outcome = page
        .call("Page.navigate", json!({ "url": address.as_str() }))
        .await?;
    let code = text(&outcome["errorText"]).trim_start_matches("net::ERR_");
    let cause = match (code, proxy.last_failure()) {
        ("", _) => return Ok(()),
        (_, Some(cause)) => cause,
        ("ABORTED", _) => "it is a download or is empty, and no page".into(),
        ("HTTP_RESPONSE_CODE_FAILURE", _) => "its server answered with an error".into(),
        ("INVALID_AUTH_CREDENTIALS", _) => "its server wants a password".into(),
        _ if code.starts_with("CERT_") => format!("its certificate cannot be trusted ({code})"),
        _ => format!("it did not load: {}", code.to_lowercase().replace('_', " ")),
    };
    Err(anyhow!(cause))
}

async fn watch(page: &DevToolsSession, patience: Duration) -> Result<Infallible> {
    loop {
        sleep(ASK_EVERY).await;
        // A refusal, as between two documents, is an answer too.
        if timeout(patience, ask(page)).await.is_err() {
            bail!("the page has not answered for {} s", patience.as_secs());
        }
    }
}

/// A question that the page's own process must answer.
async fn ask(page: &DevToolsSession) -> Result<()> {
    let question = json!({ "expression": "0" });
    page.call("Runtime.evaluate", question).await.map(drop)
}
