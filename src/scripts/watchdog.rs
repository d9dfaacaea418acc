//! Gets the scripts' thread out of a built-in call that goes on too long.
//!
//! QuickJS asks whether to stop only between instructions, and one `indexOf` can take hours. So each turn runs on a
//! stack of its own. A timer's signal suspends a turn that is overdue, and that turn is then never resumed or freed.

use std::{
    cell::{Cell, OnceCell},
    io,
    mem::{forget, zeroed},
    ptr::{null, null_mut},
    sync::atomic::{Ordering::SeqCst, compiler_fence},
    time::Duration,
};

use corosensei::{Coroutine, CoroutineResult, Yielder, stack::DefaultStack};

use crate::base::clock::thread_cpu_time;

const STACK_BYTES: usize = 16 << 20;
/// Of the thread's processor time, so that an idle thread is never woken.
const TICK: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

thread_local! {
    static TIMER: OnceCell<Timer> = const { OnceCell::new() };
    static SPARE_STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    static DEADLINE: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// The turn that may be suspended at this instant, or null.
    static EXPOSED: Cell<*const Yielder<(), ()>> = const { Cell::new(null()) };
}

/// Gives nothing if `work` was abandoned after `limit` of processor time.
///
/// # Safety
/// `work` may stop at any instruction, except within [`shielded`]. Whatever it was changing must never be used again, so
/// outside that it must not allocate or take a lock.
pub unsafe fn run<T: 'static>(
    limit: Duration,
    work: impl Fn() -> T + 'static,
) -> io::Result<Option<T>> {
    TIMER.with(|timer| match timer.get() {
        Some(_) => Ok(()),
        None => Timer::start().map(|started| _ = timer.set(started)),
    })?;
    let stack = SPARE_STACK
        .take()
        .map_or_else(|| DefaultStack::new(STACK_BYTES), Ok)?;
    DEADLINE.set(thread_cpu_time() + limit);
    let mut turn = Coroutine::with_stack(stack, move |yielder, ()| exposing(yielder, &work));
    Ok(match turn.resume(()) {
        CoroutineResult::Return(result) => {
            SPARE_STACK.set(Some(turn.into_stack()));
            Some(result)
        }
        CoroutineResult::Yield(()) => {
            forget(turn);
            None
        }
    })
}

/// `work` is never abandoned half done.
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    exposing(null(), work)
}

fn exposing<T>(turn: *const Yielder<(), ()>, work: impl FnOnce() -> T) -> T {
    struct Restore(*const Yielder<(), ()>);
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
    // SAFETY: the pointer is set only while its turn runs, and then this handler runs on that turn's stack.
    if let Some(turn) = unsafe { EXPOSED.get().as_ref() }
        && thread_cpu_time() > DEADLINE.get()
    {
        EXPOSED.set(null());
        turn.suspend(());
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
            let period = libc::itimerspec {
                it_interval: TICK,
                it_value: TICK,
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
            let outcome: Option<()> = unsafe { run(Duration::ZERO, work) }.unwrap();
            assert_eq!((outcome, has_left_the_shield.get()), (None, true));
        }
        // SAFETY: the work changes nothing.
        assert_eq!(
            unsafe { run(Duration::from_secs(9), || 7) }.unwrap(),
            Some(7)
        );
    }
}
