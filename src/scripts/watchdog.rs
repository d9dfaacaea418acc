//! Gets the scripts' thread out of a built-in call that goes on too long.
//!
//! QuickJS asks whether to stop only between instructions, and one `indexOf` can take hours. So each turn runs on a
//! stack of its own. A timer's signal suspends a turn that is overdue, and that turn is then never resumed or freed.
//! The same stack lets a turn pause for an answer while the other scripts run.

use std::{
    cell::{Cell, OnceCell},
    io,
    mem::{ManuallyDrop, zeroed},
    ptr::{null, null_mut},
    sync::atomic::{Ordering::SeqCst, compiler_fence},
    time::Duration,
};

use corosensei::{Coroutine, CoroutineResult, Yielder, stack::DefaultStack};

const STACK_BYTES: usize = 16 << 20;
/// Of the thread's processor time, so that an idle thread is never woken.
const TICK: Duration = Duration::from_millis(100);

thread_local! {
    static TIMER: OnceCell<Timer> = const { OnceCell::new() };
    static SPARE_STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    /// Since the turn began or went on. Counting them spares each turn the system calls of reading a clock.
    static TICKS: Cell<u32> = const { Cell::new(0) };
    static LIMIT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// The turn that is running, or null.
    static RUNNING: Cell<*const Yielder<(), Suspension>> = const { Cell::new(null()) };
    /// The turn that may be suspended at this instant, or null.
    static EXPOSED: Cell<*const Yielder<(), Suspension>> = const { Cell::new(null()) };
}

enum Suspension {
    Overdue,
    Paused,
}

/// Never dropped while it is under way, since that would unwind through QuickJS.
pub struct Turn<T>(ManuallyDrop<Coroutine<(), Suspension, T>>);

pub enum TurnOutcome<T> {
    Done(T),
    Paused(Turn<T>),
    Abandoned,
}

impl<T: 'static> Turn<T> {
    /// # Safety
    /// `work` may stop at any instruction, except within [`shielded`]. Whatever it was changing must never be used again, so
    /// outside that it must not allocate or take a lock.
    pub unsafe fn new(work: impl Fn() -> T + 'static) -> io::Result<Self> {
        TIMER.with(|timer| match timer.get() {
            Some(_) => Ok(()),
            None => Timer::start().map(|started| _ = timer.set(started)),
        })?;
        let stack = SPARE_STACK
            .take()
            .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
        let turn = Coroutine::with_stack(stack, move |yielder, ()| {
            RUNNING.set(yielder);
            exposing(yielder, &work)
        });
        Ok(Self(ManuallyDrop::new(turn)))
    }

    /// Starts the turn or goes on with it, and abandons it after `limit` of processor time.
    pub fn run(mut self, limit: Duration) -> TurnOutcome<T> {
        TICKS.set(0);
        LIMIT.set(limit);
        let result = self.0.resume(());
        RUNNING.set(null());
        TICKS.set(0);
        match result {
            CoroutineResult::Return(result) => {
                SPARE_STACK.set(Some(ManuallyDrop::into_inner(self.0).into_stack()));
                TurnOutcome::Done(result)
            }
            CoroutineResult::Yield(Suspension::Paused) => TurnOutcome::Paused(self),
            CoroutineResult::Yield(Suspension::Overdue) => TurnOutcome::Abandoned,
        }
    }
}

/// The processor time of the running turn, rounded up by at most a tick.
pub fn spent() -> Duration {
    TICK * TICKS.get()
}

/// Returns when the running turn is run again.
pub fn pause() {
    let running = RUNNING.get();
    // SAFETY: the pointer is set only while its turn runs, so this is on that turn's stack.
    if let Some(turn) = unsafe { running.as_ref() } {
        shielded(|| turn.suspend(Suspension::Paused));
        RUNNING.set(running);
    }
}

/// `work` is never abandoned half done.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    exposing(null(), work)
}

fn exposing<T>(turn: *const Yielder<(), Suspension>, work: impl FnOnce() -> T) -> T {
    struct Restore(*const Yielder<(), Suspension>);
    impl Drop for Restore {
        fn drop(&mut self) {
            compiler_fence(SeqCst);
            EXPOSED.set(self.0);
            compiler_fence(SeqCst);
        }
    }
    compiler_fence(SeqCst);
    let _restore = Restore(EXPOSED.replace(turn));
    compiler_fence(SeqCst);
    work()
}

extern "C" fn on_tick(_: libc::c_int) {
    if !RUNNING.get().is_null() {
        TICKS.set(TICKS.get().saturating_add(1));
    }
    // SAFETY: the pointer is set only while its turn runs, and then this handler runs on that turn's stack.
    if let Some(turn) = unsafe { EXPOSED.get().as_ref() }
        && spent() > LIMIT.get()
    {
        EXPOSED.set(null());
        turn.suspend(Suspension::Overdue);
    }
}

/// Signals the thread that started it.
struct Timer(libc::timer_t);

impl Timer {
    fn start() -> io::Result<Self> {
        let check = |status: libc::c_int| {
            if status == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        };
        // SAFETY: zeros are valid for both structures, and each pointer is to a local that outlives its call.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            action.sa_sigaction = on_tick as *const () as usize;
            // A handler that never returns would leave its signal blocked.
            action.sa_flags = libc::SA_NODEFER | libc::SA_RESTART;
            check(libc::sigaction(libc::SIGVTALRM, &action, null_mut()))?;

            let mut event: libc::sigevent = zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGVTALRM;
            event.sigev_notify_thread_id = libc::gettid();
            let mut id = null_mut();
            check(libc::timer_create(
                libc::CLOCK_THREAD_CPUTIME_ID,
                &mut event,
                &mut id,
            ))?;
            let timer = Self(id);
            let tick = libc::timespec {
                tv_sec: 0,
                tv_nsec: TICK.subsec_nanos().into(),
            };
            let period = libc::itimerspec {
                it_interval: tick,
                it_value: tick,
            };
            check(libc::timer_settime(id, 0, &period, null_mut())).map(|()| timer)
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is deleted once.
        unsafe { libc::timer_delete(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::base::clock::thread_cpu_time;

    #[test]
    fn endless_work_is_abandoned_each_time_but_never_while_it_is_shielded() {
        for _ in 0..2 {
            let has_left_the_shield = Rc::new(Cell::new(false));
            let flag = has_left_the_shield.clone();
            let work = move || {
                let until = thread_cpu_time() + Duration::from_millis(250);
                shielded(|| {
                    while thread_cpu_time() < until {}
                    flag.set(true);
                });
                loop {
                    std::hint::spin_loop();
                }
            };
            // SAFETY: the work changes only a flag.
            let outcome: TurnOutcome<()> = unsafe { Turn::new(work) }.unwrap().run(Duration::ZERO);
            assert!(matches!(outcome, TurnOutcome::Abandoned));
            assert!(has_left_the_shield.get());
        }
    }

    #[test]
    fn a_paused_turn_lets_another_run_and_can_still_be_abandoned_afterwards() {
        let limit = Duration::from_millis(200);
        let endless = || {
            pause();
            loop {
                std::hint::spin_loop();
            }
        };
        // SAFETY: neither work changes anything.
        let (endless, short) = unsafe { (Turn::<()>::new(endless), Turn::new(|| 7)) };
        let TurnOutcome::Paused(paused) = endless.unwrap().run(limit) else {
            panic!("it has not paused");
        };
        assert!(matches!(short.unwrap().run(limit), TurnOutcome::Done(7)));
        assert!(matches!(paused.run(limit), TurnOutcome::Abandoned));
    }
}
