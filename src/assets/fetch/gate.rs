//! A limit on how many may work at once, which lets the highest priority in first.

use std::{
    cmp::Ordering,
    collections::BinaryHeap,
    sync::{Arc, Mutex, MutexGuard},
};

use tokio::sync::oneshot;

use crate::base::lock;

#[derive(Clone)]
pub struct Gate(Arc<Mutex<Queue>>);

struct Queue {
    free: usize,
    waiting: BinaryHeap<Waiter>,
    arrivals: u64,
}

struct Waiter {
    priority: f32,
    arrival: u64,
    /// The slot itself is sent, so that it is passed on even if the waiter has just been cancelled.
    admit: oneshot::Sender<Slot>,
}

/// Passes to the next waiter when dropped.
pub struct Slot(Option<Gate>);

impl Gate {
    pub fn new(slots: usize) -> Self {
        Self(Arc::new(Mutex::new(Queue {
            free: slots,
            waiting: BinaryHeap::new(),
            arrivals: 0,
        })))
    }

    pub async fn enter(&self, priority: f32) -> Slot {
        let (admit, admitted) = oneshot::channel();
        {
            let mut queue = self.queue();
            if queue.free > 0 {
                queue.free -= 1;
                return Slot(Some(self.clone()));
            }
            queue.arrivals += 1;
            let arrival = queue.arrivals;
            queue.waiting.push(Waiter {
                // Puts NaN last.
                priority: priority.max(f32::NEG_INFINITY),
                arrival,
                admit,
            });
        }
        admitted
            .await
            .expect("a waiter leaves the queue only by being sent a slot")
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(gate) = self.0.take() else { return };
        loop {
            let mut queue = gate.queue();
            let Some(waiter) = queue.waiting.pop() else {
                queue.free += 1;
                return;
            };
            drop(queue);
            match waiter.admit.send(Slot(Some(gate.clone()))) {
                Ok(()) => return,
                // Emptied, so that a long run of cancelled waiters does not recurse.
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

impl Ord for Waiter {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_priority = self.priority.total_cmp(&other.priority);
        by_priority.then(other.arrival.cmp(&self.arrival))
    }
}

impl PartialOrd for Waiter {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiter {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Waiter {}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn the_highest_priority_enters_first_and_cancelled_waiters_lose_no_slot() {
        let gate = &Gate::new(1);
        let order = &Mutex::new(Vec::new());
        let held = gate.enter(0.0).await;
        assert!(gate.enter(9.0).now_or_never().is_none());
        let waiters = [(1.0, 'a'), (f32::NAN, 'b'), (5.0, 'c'), (1.0, 'd')];
        let waiters = waiters.map(|(priority, name)| async move {
            let _slot = gate.enter(priority).await;
            order.lock().unwrap().push(name);
        });
        tokio::join!(biased; join_all(waiters), async { drop(held) });
        assert_eq!(*order.lock().unwrap(), ['c', 'a', 'd', 'b']);
        assert_eq!(gate.queue().free, 1);
    }
}
