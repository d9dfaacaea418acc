//! Fetches scripts and starts them.

use std::{collections::BTreeSet, rc::Rc};

use anyhow::{Context, Result, anyhow, bail};
use futures_util::FutureExt;
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::{Script, ScriptHost, State};
use crate::{
    assets::fetch::FetchFailure,
    base::{lock, text::printable},
    entity::braced,
    scripts::{
        ScriptKind, ScriptOrigin,
        interface::ScriptChange,
        notes::note_failure,
        quota::{Quota, Rate},
        sandbox::{Readiness, Sandbox},
        source::{self, ScriptSource},
    },
};

pub const MAX_SCRIPTS: usize = 1000;
const MAX_USER_SCRIPTS: usize = 100;
/// Each can cost a second, and can leave another like it behind. After these, no more are loaded.
const MAX_STOPS: usize = 30;

impl Script {
    fn new(version: (String, u64), state: State) -> Self {
        Self {
            version,
            state,
            holds_visitor: false,
            approach: Default::default(),
            early_events: Vec::new(),
            held: Default::default(),
        }
    }
}

impl ScriptHost {
    pub(super) fn load(&mut self, id: Uuid, version: (String, u64), is_reload: bool) {
        let context = &mut *self.context.borrow_mut();
        let world = context.setup.world_url.as_ref();
        let assets = context.setup.assets.clone();
        let source = match ScriptSource::of(&version.0, world) {
            _ if self.scripts.len() >= MAX_SCRIPTS => {
                if note_failure(
                    &mut lock(&context.stats).failed,
                    "others",
                    &format!("only {MAX_SCRIPTS} scripts run"),
                ) {
                    tracing::warn!(
                        "the world has more than {MAX_SCRIPTS} scripts; the rest do not run"
                    );
                }
                return;
            }
            _ if self.stops >= MAX_STOPS => Err(anyhow!(
                "{MAX_STOPS} of this world's scripts have had to be stopped"
            )),
            _ if !context.together.spend(Rate::Loads) => {
                Err(anyhow!("this world's scripts are changing too fast"))
            }
            source => source,
        };
        // Code that a script from elsewhere has put in an entity is from elsewhere too.
        let is_trusted = !lock(&context.foreign).contains(&id);
        let (name, base) = match &source {
            Ok(ScriptSource::At(url)) => (printable(url.as_str()), url.to_string()),
            _ => (
                format!("of {}", braced(id)),
                world.map(ToString::to_string).unwrap_or_default(),
            ),
        };
        context
            .files
            .insert(id, BTreeSet::from_iter(Url::parse(&base)));
        let is_from_disk = is_trusted && base.starts_with("file:");
        let folder = world
            .filter(|_| is_from_disk)
            .and_then(|world| world.join(".").ok());
        let text = context.runtime.spawn(async move {
            let text = match source? {
                ScriptSource::At(url) if url.scheme() == "file" && !is_trusted => {
                    bail!("only a script on this computer may name its files")
                }
                ScriptSource::At(url) => source::fetch(&assets, &url, is_reload).await?,
                ScriptSource::Inline(code) => code,
            };
            Ok((text, ScriptOrigin { assets, folder }))
        });
        context.quotas.insert(id, Quota::new(name, &context.stats));
        self.scripts
            .insert(id, Script::new(version, State::Loading(base, text)));
    }

    /// Loads one of the user's own scripts, unless it is running.
    pub(super) fn load_user_script(
        &mut self,
        url: &Url,
        text: impl Future<Output = Result<(String, ScriptOrigin)>> + Send + 'static,
    ) {
        let context = &mut *self.context.borrow_mut();
        let name = printable(url.as_str());
        if context.quotas.values().any(|quota| quota.name == name) {
            return;
        }
        self.scripts
            .retain(|_, script| !matches!(script.state, State::Stopped | State::Ended));
        let refusal = (self.scripts.len() >= MAX_USER_SCRIPTS)
            .then(|| anyhow!("only {MAX_USER_SCRIPTS} of your own scripts run"));
        let text = context.runtime.spawn(async move {
            refusal.map_or(Ok(()), Err)?;
            text.await
        });
        let id = Uuid::new_v4();
        context.quotas.insert(id, Quota::new(name, &context.stats));
        self.scripts.insert(
            id,
            Script::new((url.to_string(), 0), State::Loading(url.to_string(), text)),
        );
    }

    /// Starts and ends scripts as others have asked.
    pub(super) fn change_scripts(&mut self) {
        let changes = std::mem::take(&mut self.context.borrow_mut().script_changes);
        for change in changes {
            match change {
                ScriptChange::End(id) => {
                    if let Some(version) =
                        self.scripts.get(&id).map(|script| script.version.clone())
                    {
                        self.unload(id);
                        self.scripts.insert(id, Script::new(version, State::Ended));
                    }
                }
                ScriptChange::Start(url, origin) => {
                    let is_allowed = self.context.borrow().setup.check_local(&url, &origin);
                    let assets = self.user_assets.clone();
                    self.load_user_script(&url.clone(), async move {
                        is_allowed?;
                        let assets = assets.context("only your own scripts start others")?;
                        let (text, earned) = assets.fetch_script(&url, &origin.assets).await?;
                        let folder = origin.folder.filter(|_| earned.folder.is_some());
                        Ok((text, ScriptOrigin { folder, ..earned }))
                    });
                }
            }
        }
    }

    /// True if any download has ended.
    pub(super) fn start_downloaded(&mut self) -> bool {
        let come = self
            .scripts
            .iter_mut()
            .filter_map(|(id, script)| match &mut script.state {
                State::Loading(base, text) => {
                    Some((*id, text.now_or_never()?, std::mem::take(base)))
                }
                _ => None,
            });
        let come = Vec::from_iter(come);
        let has_any = !come.is_empty();
        for (id, text, base) in come {
            // Weak, since a sandbox whose turn is abandoned is never freed.
            let context = Rc::downgrade(&self.context);
            let sandbox = || {
                Sandbox::new(move |name, arguments| {
                    let context = context.upgrade().ok_or("its world has been left")?;
                    context.borrow_mut().answer(id, name, arguments)
                })
            };
            match text
                .map_err(anyhow::Error::from)
                .flatten()
                .and_then(|text| Ok((text, sandbox()?)))
            {
                Ok(((text, origin), sandbox)) => {
                    self.context.borrow_mut().quota(id).origin = Some(origin);
                    self.scripts.entry(id).and_modify(|script| {
                        script.state = State::Running(sandbox, Readiness::Idle(None))
                    });
                    let kind = self.context.borrow().setup.kind;
                    self.dispatch(id, "load", &json!([kind, braced(id), base, text]));
                    let early_events = self
                        .scripts
                        .get_mut(&id)
                        .map(|script| std::mem::take(&mut script.early_events));
                    for event in early_events.into_iter().flatten() {
                        self.event(event);
                    }
                }
                Err(error) => {
                    self.stop(id, "cannot be loaded", &format!("{error:#}"));
                    if error.is::<FetchFailure>()
                        && self.context.borrow().setup.kind != ScriptKind::Interface
                    {
                        self.wait_for_download(id);
                    }
                }
            }
        }
        has_any
    }

    fn wait_for_download(&mut self, id: Uuid) {
        let context = self.context.borrow();
        let assets = context.setup.assets.clone();
        if let Some(script) = self.scripts.get_mut(&id)
            && let Ok(ScriptSource::At(url)) =
                ScriptSource::of(&script.version.0, context.setup.world_url.as_ref())
        {
            script.state = State::Waiting(
                context
                    .runtime
                    .spawn(async move { assets.wait_for_file(&url).await }),
            );
        }
    }

    pub(super) fn load_recovered(&mut self) {
        let ended = self.scripts.iter_mut().filter_map(|(id, script)| {
            let State::Waiting(download) = &mut script.state else {
                return None;
            };
            let has_come = download.now_or_never()?.is_ok();
            script.state = State::Stopped;
            has_come.then(|| (*id, script.version.clone()))
        });
        for (id, version) in Vec::from_iter(ended) {
            self.load_afresh(id, version);
        }
    }

    pub(super) fn reload_readers_of(&mut self, file: &Url) {
        let has_read = |id: &Uuid| {
            self.context
                .borrow()
                .files
                .get(id)
                .is_some_and(|files| files.contains(file))
        };
        let readers = self.scripts.iter().filter(|(id, _)| has_read(id));
        for (id, version) in
            Vec::from_iter(readers.map(|(id, script)| (*id, script.version.clone())))
        {
            self.unload(id);
            self.load_afresh(id, version);
        }
    }

    /// Forgets how the script has failed before.
    fn load_afresh(&mut self, id: Uuid, version: (String, u64)) {
        self.load(id, version, false);
        let mut context = self.context.borrow_mut();
        let name = context.quota(id).name.clone();
        let stats = &mut *lock(&context.stats);
        for failures in [&mut stats.failed, &mut stats.errors] {
            failures.retain(|failure| failure.script != name);
        }
    }
}
