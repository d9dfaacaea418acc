//! One script's QuickJS runtime. It has no files, processes or network: only the one function that we give it.

use std::{
    cell::{Cell, RefCell},
    ptr::null_mut,
    rc::Rc,
    time::Duration,
};

use anyhow::{Result, anyhow};
use rquickjs::{
    Context, Ctx, Exception, Function, Runtime, Value,
    allocator::{Allocator, RustAllocator},
    context::EvalOptions,
    qjs,
};
use serde_json::Value as Json;

use super::{
    api,
    watchdog::{self, Turn, TurnOutcome, shielded},
};
use crate::base::clock::{self, MILLISECOND, Micros};

const MEMORY_EACH: usize = 64 << 20;
const MEMORY_IN_ALL: usize = 512 << 20;
const STACK_BYTES: usize = 1 << 20;
/// Of the processor's time, so that waiting for a download or a busy machine does not count.
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// A turn that has not heeded its limit by then is abandoned, with its memory.
const ABANDONED_AFTER: Duration = Duration::from_millis(1300);
const MAX_CALL_BYTES: usize = 512 << 10;

thread_local! {
    static MEMORY_IN_USE: Cell<usize> = const { Cell::new(0) };
}

/// What a call from a script gives: its result, or why the script must stop.
pub type CallResult = Result<Json, String>;

pub struct Sandbox {
    context: Context,
    guard: Rc<Guard>,
    /// A turn that waits for a reply.
    paused: Option<Turn<Option<f64>>>,
}

/// What a script is at when it hands the thread back.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    /// With the time at which it has more to do.
    Idle(Option<Micros>),
    /// In the middle of a call, which needs a reply. It can be told nothing else meanwhile.
    Paused,
}

#[derive(Default)]
struct Guard {
    memory: Cell<usize>,
    /// For the paused turn: the time and the reply, as JSON.
    reply: RefCell<String>,
    /// Once set, the script is interrupted in a way that it cannot catch.
    verdict: std::cell::OnceCell<String>,
}

impl Guard {
    fn must_stop(&self) -> bool {
        if watchdog::spent() > LONGEST_TURN {
            shielded(|| self.verdict.get_or_init(ran_too_long));
        }
        self.verdict.get().is_some()
    }

    fn admits(&self, bytes: usize) -> bool {
        let verdict = match bytes {
            _ if self.memory.get().saturating_add(bytes) > MEMORY_EACH => {
                format!("it needs more than {} MB of memory", MEMORY_EACH >> 20)
            }
            _ if MEMORY_IN_USE.get() + bytes > MEMORY_IN_ALL => format!(
                "the scripts together need more than {} MB of memory",
                MEMORY_IN_ALL >> 20
            ),
            _ => return true,
        };
        self.verdict.get_or_init(|| verdict);
        false
    }

    fn count(&self, freed: usize, taken: usize) {
        self.memory.set(self.memory.get() - freed + taken);
        MEMORY_IN_USE.set(MEMORY_IN_USE.get() - freed + taken);
    }
}

fn ran_too_long() -> String {
    format!(
        "it ran for more than {} s without yielding",
        LONGEST_TURN.as_secs()
    )
}

struct Metered(Rc<Guard>);

impl Metered {
    /// Counts the block that `allocate` gives in place of one of `freed` bytes.
    fn grant(&self, freed: usize, wanted: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        shielded(|| {
            let block = if self.0.admits(wanted.saturating_sub(freed)) {
                allocate()
            } else {
                null_mut()
            };
            if !block.is_null() {
                // SAFETY: the inner allocator has just made it.
                self.0
                    .count(freed, unsafe { RustAllocator::usable_size(block) });
            }
            block
        })
    }
}

// SAFETY: every block is the inner allocator's, and is passed to it unchanged.
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grant(0, size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.grant(0, count.saturating_mul(size), || {
            RustAllocator.calloc(count, size)
        })
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller's promise is the inner allocator's need.
        shielded(|| unsafe {
            self.0.count(RustAllocator::usable_size(block), 0);
            RustAllocator.dealloc(block);
        });
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: as above.
        unsafe {
            self.grant(RustAllocator::usable_size(block), size, || {
                RustAllocator.realloc(block, size)
            })
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: as above.
        unsafe { RustAllocator::usable_size(block) }
    }
}

fn evaluate<'js>(context: Ctx<'js>, source: String, name: String) -> rquickjs::Result<Value<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name);
    context.eval_with_options(source, options)
}

/// Refuses a script that is overdue, so that none is abandoned while its text is being copied.
fn evaluator<'js>(
    guard: Rc<Guard>,
) -> impl Fn(Ctx<'js>, rquickjs::String<'js>, rquickjs::String<'js>) -> rquickjs::Result<Value<'js>>
{
    move |context, source, name| match guard.must_stop() {
        true => Err(context.throw(Value::new_null(context.clone()))),
        false => evaluate(context, source.to_string()?, name.to_string()?),
    }
}

/// What a script calls to reach the world. Its strings become Rust's only under the shield.
fn native<'js>(
    guard: Rc<Guard>,
    answer: impl Fn(&str, Json) -> CallResult,
) -> impl Fn(
    Ctx<'js>,
    rquickjs::String<'js>,
    rquickjs::String<'js>,
) -> rquickjs::Result<rquickjs::String<'js>> {
    move |context, name, arguments| {
        let answered = shielded(|| {
            let arguments = arguments.to_string()?;
            let answered = match serde_json::from_str(&arguments) {
                _ if guard.must_stop() => Err(String::new()),
                _ if arguments.len() > MAX_CALL_BYTES => Err(format!(
                    "it made a call of more than {MAX_CALL_BYTES} bytes"
                )),
                arguments => answer(&name.to_string()?, arguments.unwrap_or_default()),
            };
            match answered {
                Ok(json) => rquickjs::String::from_str(context.clone(), &json.to_string()).map(Ok),
                Err(verdict) => Ok(Err(guard.verdict.get_or_init(|| verdict))),
            }
        })?;
        // Making an error runs the script's own hooks, so it must not be shielded.
        answered.map_err(|verdict| Exception::throw_message(&context, verdict))
    }
}

/// What a script calls to wait for a reply.
fn pauser<'js>(guard: Rc<Guard>) -> impl Fn(Ctx<'js>) -> rquickjs::Result<rquickjs::String<'js>> {
    move |context| {
        if !guard.must_stop() {
            watchdog::pause();
        }
        shielded(|| rquickjs::String::from_str(context, &guard.reply.take()))
    }
}

fn milliseconds_now() -> f64 {
    clock::now() as f64 / MILLISECOND as f64
}

/// Gives when the script has more to do, in milliseconds. Nothing if it could not be called.
fn take_turn(
    context: &Context,
    guard: &Guard,
    command: Option<(&str, &str)>,
    now: f64,
) -> Option<f64> {
    let mut due = context.with(|context| {
        // SAFETY: the context is alive. QuickJS measures its depth from here, and this is not the thread's own stack.
        unsafe { qjs::JS_UpdateStackTop(qjs::JS_GetRuntime(context.as_raw().as_ptr())) };
        let dispatch: Function<'_> = context.globals().get("__dispatch").ok()?;
        let due = match command {
            Some((name, arguments)) => dispatch.call::<_, f64>((now, name, arguments)),
            None => dispatch.call((now,)),
        };
        due.inspect_err(|_| _ = context.catch()).ok()
    });
    while context.runtime().is_job_pending() && !guard.must_stop() {
        // A promise that fails is the script's own affair. One that runs may set a timer.
        context.with(|context| {
            _ = context
                .drain_jobs()
                .map_err(|error| error.into_value(&context))
        });
        due = Some(now);
    }
    due
}

impl Sandbox {
    pub fn new(answer: impl Fn(&str, Json) -> CallResult + 'static) -> Result<Self> {
        let guard = Rc::new(Guard::default());
        let build = || {
            let runtime = Runtime::new_with_alloc(Metered(guard.clone()))?;
            let watcher = guard.clone();

            runtime.set_max_stack_size(STACK_BYTES);
            runtime.set_interrupt_handler(Some(Box::new(move || watcher.must_stop())));
            let context = Context::full(&runtime)?;
            context.with(|context| {
                api::installer(context.clone())?.call::<_, ()>((
                    Function::new(context.clone(), native(guard.clone(), answer))?,
                    Function::new(context.clone(), evaluator(guard.clone()))?,
                    Function::new(context, pauser(guard.clone()))?,
                ))
            })?;
            rquickjs::Result::Ok(context)
        };
        let context = build().map_err(|error| {
            anyhow!(
                guard
                    .verdict
                    .get()
                    .cloned()
                    .unwrap_or_else(|| error.to_string())
            )
        })?;
        Ok(Self {
            context,
            guard,
            paused: None,
        })
    }

    /// With no command, the script runs its timers. The error says why it must stop.
    pub fn dispatch(
        &mut self,
        command: Option<(&'static str, String)>,
    ) -> Result<Readiness, String> {
        let now = milliseconds_now();
        let (context, guard) = (self.context.clone(), self.guard.clone());
        // SAFETY: a turn changes only its own runtime, which has no use after a verdict. The allocator and `native` are shielded.
        // The C library holds its time-zone lock for microseconds at a time, so a stuck turn is all but never inside it.
        let turn = unsafe {
            Turn::new(move || {
                let command = command
                    .as_ref()
                    .map(|(name, arguments)| (*name, arguments.as_str()));
                take_turn(&context, &guard, command, now)
            })
        };
        self.run(turn.map_err(|error| format!("it cannot be timed: {error}"))?)
    }

    /// Goes on with the paused turn.
    pub fn resume(&mut self, reply: &Json) -> Result<Readiness, String> {
        let turn = self
            .paused
            .take()
            .ok_or("it got a reply that it has not waited for")?;
        self.guard
            .reply
            .replace(format!("[{},{reply}]", milliseconds_now()));
        self.run(turn)
    }

    fn run(&mut self, turn: Turn<Option<f64>>) -> Result<Readiness, String> {
        let due = match turn.run(ABANDONED_AFTER) {
            TurnOutcome::Done(due) => due,
            TurnOutcome::Paused(turn) => {
                self.paused = Some(turn);
                return Ok(Readiness::Paused);
            }
            TurnOutcome::Abandoned => {
                return Err(self.guard.verdict.get_or_init(ran_too_long).clone());
            }
        };
        match (self.guard.verdict.get(), due) {
            (Some(verdict), _) => Err(verdict.clone()),
            (None, Some(due)) => Ok(Readiness::Idle(
                due.is_finite()
                    .then_some((due * MILLISECOND as f64).ceil() as Micros),
            )),
            (None, None) => Err("it has broken the objects that it runs on".into()),
        }
    }
}

impl Drop for Sandbox {
    /// A paused turn holds the runtime, so it is run to its end. It can call nothing on the way.
    fn drop(&mut self) {
        if let Some(turn) = self.paused.take() {
            self.guard
                .verdict
                .get_or_init(|| "it has been unloaded".into());
            turn.run(ABANDONED_AFTER);
        }
    }
}
