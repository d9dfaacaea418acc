//! What scripts cost that do a little on every update.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use rquickjs::{Context, Function, Runtime};
use serde_json::json;

use crate::{Target, cost::Visit, print_ratio, support::*};

const SCRIPTS: usize = 100;
const UPDATE_INTERVAL: Duration = Duration::from_millis(16);
const STAY: Duration = Duration::from_secs(3);

/// Seconds on a processor, from the scheduler's count for one thread.
fn thread_cpu(folder: &std::path::Path) -> f64 {
    let counts = std::fs::read_to_string(folder.join("schedstat")).unwrap();
    counts.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

/// The per cent of a core that the thread takes during `work`.
fn share(thread: &std::path::Path, work: impl FnOnce()) -> f64 {
    let (before, began) = (thread_cpu(thread), Instant::now());
    work();
    100.0 * (thread_cpu(thread) - before) / began.elapsed().as_secs_f64()
}

fn in_planetfall(handler: &str) -> f64 {
    let script = format!(
        "(function () {{ this.preload = function (id) {{ Script.update.connect(function () {{ {handler} }}); }}; }})"
    );
    let mut session = Session::start("0.52", false);
    let entity = |index| json!({"type": "Box", "position": [index, 0, -5], "script": script});
    let world = session.home.world((0..SCRIPTS).map(entity).collect());
    let visit = Visit::arrive(&mut session, &world);
    let threads = std::fs::read_dir(format!("/proc/{}/task", visit.client.process_id())).unwrap();
    let mut threads = threads.map(|thread| thread.unwrap().path());
    let is_scripts = |thread: &std::path::PathBuf| {
        std::fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.trim() == "scripts")
    };
    share(&threads.find(is_scripts).unwrap(), || sleep(STAY))
}

/// Each handler has a runtime of its own, as in the sandbox, and they are called as often.
fn in_bare_quickjs(function: &str) -> f64 {
    let source = format!(
        "var id = 'a', Entities = {{getEntityProperties: {function}}}; \
         function handler() {{ Entities.getEntityProperties(id, 'position'); }}"
    );
    let contexts = Vec::from_iter((0..SCRIPTS).map(|_| {
        let context = Context::full(&Runtime::new().unwrap()).unwrap();
        context
            .with(|context| context.eval::<(), _>(source.as_str()))
            .unwrap();
        context
    }));
    share("/proc/thread-self".as_ref(), || {
        let began = Instant::now();
        for update in 1..=STAY.div_duration_f64(UPDATE_INTERVAL) as u32 {
            for context in &contexts {
                context
                    .with(|context| {
                        context
                            .globals()
                            .get::<_, Function<'_>>("handler")?
                            .call::<_, ()>((0.016,))
                    })
                    .unwrap();
            }
            sleep((UPDATE_INTERVAL * update).saturating_sub(began.elapsed()));
        }
    })
}

pub fn updates() {
    let made = "function () { return {id: id, type: 'Box', lastEdited: 0, position: {x: 1.5, y: 0, z: -5}}; }";
    let [reading, idle, bare, making] = crate::medians(|| {
        [
            in_planetfall("Entities.getEntityProperties(id, 'position');"),
            in_planetfall(""),
            in_bare_quickjs("function () {}"),
            in_bare_quickjs(made),
        ]
    });
    let unit = "% of a core";
    print_ratio(
        "100 handlers that read a property / that call an empty function in bare QuickJS",
        [reading, bare],
        unit,
        Target::AtMost(3.0),
    );
    print_ratio(
        "100 empty handlers / the same",
        [idle, bare],
        unit,
        Target::None,
    );
    print_ratio(
        "100 that only make the reply's objects in bare QuickJS / the same",
        [making, bare],
        unit,
        Target::None,
    );
}
