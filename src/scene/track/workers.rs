//! The threads that bake and paint.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use rayon::prelude::*;

use crate::scene::bake::baker::{BakeJob, BakeOutput, Baker};

pub trait Workers {
    fn has_room(&self) -> bool;

    /// The jobs' nodes are to be swapped together, so their results come together.
    fn start(&mut self, group: Vec<BakeJob>);

    fn next_finished(&mut self) -> Option<Vec<BakeOutput>>;
}

/// Runs short tasks in turn, where no bake can hold them up.
pub type TaskRunner = Box<dyn Fn(Box<dyn FnOnce() + Send>)>;

pub fn painting_thread() -> Result<TaskRunner> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .thread_name(|_| "paint".into())
        .build()?;
    Ok(Box::new(move |task| pool.spawn_fifo(task)))
}

pub struct WorkerPool {
    baker: Arc<Baker>,
    pool: rayon::ThreadPool,
    sender: mpsc::Sender<Vec<BakeOutput>>,
    finished: mpsc::Receiver<Vec<BakeOutput>>,
    running: usize,
}

impl WorkerPool {
    pub fn new(baker: Baker, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|_| "bake".into())
            .build()?;
        let (sender, finished) = mpsc::channel();
        Ok(Self {
            baker: Arc::new(baker),
            pool,
            sender,
            finished,
            running: 0,
        })
    }
}

impl Workers for WorkerPool {
    /// One more than there are threads, so that none waits for the next frame.
    fn has_room(&self) -> bool {
        self.running <= self.pool.current_num_threads()
    }

    fn start(&mut self, group: Vec<BakeJob>) {
        let baker = self.baker.clone();
        let sender = self.sender.clone();
        self.running += 1;
        // The scene may be gone by the end, and then nobody needs the result.
        self.pool.spawn(move || {
            _ = sender.send(group.into_par_iter().map(|job| baker.run(job)).collect())
        });
    }

    fn next_finished(&mut self) -> Option<Vec<BakeOutput>> {
        let group = self.finished.try_recv().ok()?;
        self.running -= 1;
        Some(group)
    }
}
