//! The files that Planetfall itself gives to pages: those of `--map`, of `atp:`, and of a world's folder.
//!
//! The browser takes only `http:` and `https:` for a page that may name others. So each further scheme has a made-up
//! host, which no stranger can guess.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::{Position, Url};
use uuid::Uuid;

use super::{
    BrowserSettings,
    devtools::{DevToolsSession, text},
    outbox::Outbox,
};
use crate::{
    assets::{Assets, file::File},
    base::{compression::over_limit, file::is_open_within, lock},
};

/// The browser takes no DevTools message over 100 MB.
const LARGEST_FILE: u64 = 64_000_000;
const OWN_SCHEMES: [&str; 3] = ["file", "atp", "qrc"];
const FILES_AT_ONCE: usize = 4;

pub struct PageFiles {
    assets: Arc<Assets>,
    folders: Vec<PathBuf>,
    private_folders: Vec<PathBuf>,
    /// What follows the scheme in a made-up host.
    host_end: String,
    /// Who is told of a failure, by the ID of the frame that asked.
    outboxes: Mutex<HashMap<String, Weak<Outbox>>>,
    turns: tokio::sync::Semaphore,
}

impl PageFiles {
    pub fn new(assets: Arc<Assets>, settings: &BrowserSettings) -> Self {
        Self {
            assets,
            folders: settings.folders.clone(),
            private_folders: settings.private_folders.clone(),
            host_end: format!("-{}.localhost", Uuid::new_v4().simple()),
            outboxes: Mutex::default(),
            turns: tokio::sync::Semaphore::new(FILES_AT_ONCE),
        }
    }

    pub fn report_to(&self, frame: &str, outbox: &Arc<Outbox>) {
        let mut outboxes = lock(&self.outboxes);
        outboxes.retain(|_, outbox| outbox.strong_count() > 0);
        outboxes.insert(frame.into(), Arc::downgrade(outbox));
    }

    /// What the browser is to open for a page. It is an error if the page is one of ours and cannot be read.
    pub async fn address_of(self: &Arc<Self>, url: &Url) -> Result<Url> {
        let is_own = OWN_SCHEMES.contains(&url.scheme());
        if is_own || self.assets.fetcher().is_mapped(url) {
            self.read(url).await?;
        }
        match url.scheme() {
            scheme if is_own => {
                let rest = url[Position::BeforePath..].trim_start_matches('/');
                Ok(format!("http://{scheme}{}/{rest}", self.host_end).parse()?)
            }
            "http" | "https" | "data" => Ok(url.clone()),
            "about" if url.path() == "blank" => Ok(url.clone()),
            scheme => {
                bail!("{scheme}: pages cannot be shown; use https:, http:, atp:, file: or data:")
            }
        }
    }

    /// The reverse of `address_of`.
    pub fn url_of(&self, address: &Url) -> Url {
        self.behind_made_up_host(address)
            .unwrap_or_else(|| address.clone())
    }

    fn behind_made_up_host(&self, address: &Url) -> Option<Url> {
        let scheme = address.host_str()?.strip_suffix(&self.host_end)?;
        let rest = address[Position::BeforePath..].trim_start_matches('/');
        let url = format!("{scheme}:/{rest}").parse().ok();
        url.filter(|_| OWN_SCHEMES.contains(&scheme))
    }

    /// Answers a request that the browser has paused, or lets it go on to the page's proxy.
    pub fn answer(self: &Arc<Self>, browser: &DevToolsSession, paused: &Value) {
        let id = paused["requestId"].clone();
        let refusal = json!({ "requestId": id, "errorReason": "AccessDenied" });
        let Ok(address) = Url::parse(text(&paused["request"]["url"])) else {
            return browser.send("Fetch.failRequest", refusal);
        };
        let url = self.url_of(&address);
        let is_web = matches!(url.scheme(), "http" | "https");
        // Nobody would see the icon, which the browser asks for of its own accord.
        let is_icon = address.path() == "/favicon.ico" && paused["resourceType"] == "Other";
        let is_denied = url.scheme() == "file" && !may_have_local_file(&address, paused);
        if is_icon || is_denied {
            return browser.send("Fetch.failRequest", refusal);
        }
        if !OWN_SCHEMES.contains(&url.scheme()) && !self.assets.fetcher().is_mapped(&url) {
            return browser.send("Fetch.continueRequest", json!({ "requestId": id }));
        }
        let outbox = lock(&self.outboxes).get(text(&paused["frameId"])).cloned();
        let (files, browser) = (self.clone(), browser.clone());
        tokio::spawn(async move {
            let _turn = files.turns.acquire().await;
            let mut response = match files.read(&url).await {
                Ok(file) => found(&file, is_web),
                Err(error) => {
                    if let Some(outbox) = outbox.and_then(|outbox| outbox.upgrade()) {
                        outbox.warn(&format!("cannot load {url}: {error:#}"));
                    }
                    json!({ "responseCode": 404, "body": "" })
                }
            };
            response["requestId"] = id;
            // It fails if the page has gone.
            let _ = browser.call("Fetch.fulfillRequest", response).await;
        });
    }

    pub async fn read(self: &Arc<Self>, url: &Url) -> Result<File> {
        let fetcher = self.assets.fetcher();
        let is_mapped = fetcher.is_mapped(url);
        let url = match url.path().ends_with('/') {
            true => url.join("index.html")?,
            false => url.clone(),
        };
        if is_mapped {
            let path = percent_decode_str(url.path()).decode_utf8_lossy();
            ensure!(!path.contains("/."), "a page may not read hidden files");
        } else if url.scheme() == "file" && !fetcher.is_part_of_overte(&url) {
            let (files, url) = (self.clone(), url.clone());
            tokio::task::spawn_blocking(move || files.check_local(&url)).await??;
        }
        let file = fetcher.get(&url, 0.0).await?;
        ensure!(
            file.bytes.len() as u64 <= LARGEST_FILE,
            over_limit(LARGEST_FILE)
        );
        Ok(file)
    }

    /// What a page reads it could send on, so of this computer's files it gets only its own world's.
    fn check_local(&self, url: &Url) -> Result<()> {
        ensure!(
            !self.folders.is_empty(),
            "only a world opened from disk may show this computer's files"
        );
        let path = url.to_file_path().ok();
        let path = path.and_then(|path| path.canonicalize().ok());
        let path = path.context("there is no such file")?;
        ensure!(
            self.folders
                .iter()
                .any(|folder| is_open_within(&path, folder, &self.private_folders)),
            "a page may read only the files in its world's folder that are not hidden"
        );
        Ok(())
    }
}

/// The browser keeps documents and fetched data from other origins, but lets any page embed a picture or a script.
fn may_have_local_file(address: &Url, paused: &Value) -> bool {
    let referrer = Url::parse(text(&paused["request"]["headers"]["Referer"]));
    address.scheme() != "file"
        && (matches!(text(&paused["resourceType"]), "Document" | "XHR" | "Fetch")
            || referrer.is_ok_and(|referrer| referrer.origin() == address.origin()))
}

/// A file that stands in for one on the web may be read by any page. Others cannot be read from another origin.
fn found(file: &File, is_web: bool) -> Value {
    let mut headers = vec![("Cache-Control", "no-store".to_owned())];
    if is_web {
        headers.push(("Access-Control-Allow-Origin", "*".into()));
    } else {
        headers.push(("Referrer-Policy", "same-origin".into()));
    }
    // With no type, the browser guesses from the content.
    if let Some(kind) = mime_guess::from_path(file.url.path()).first_raw() {
        let is_utf8 = kind.starts_with("text/") && str::from_utf8(&file.bytes).is_ok();
        let charset = if is_utf8 { "; charset=utf-8" } else { "" };
        headers.push(("Content-Type", format!("{kind}{charset}")));
    }
    let headers = headers.iter();
    let headers = headers.map(|(name, value)| json!({ "name": name, "value": value }));
    json!({
        "responseCode": 200,
        "responseHeaders": Vec::from_iter(headers),
        "body": STANDARD.encode(&*file.bytes),
    })
}
