//! Does jobs on worker threads, each under a time limit, and gives their results in the jobs' order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, unbounded};

use crate::{Error, STACK_SIZE};

#[derive(Clone, Copy)]
pub struct Pool {
    pub workers: usize,
    pub limit: Duration,
}

pub(crate) struct Done<T> {
    pub result: T,
    pub time: Duration,
    pub is_overdue: bool,
}

enum Event<T> {
    /// With the flag that ends it.
    Started(usize, Arc<AtomicBool>),
    Finished(usize, Done<T>),
}

impl Pool {
    /// `finished` is called as each job ends, and `deliver` once all the jobs before it have too.
    pub(crate) fn run<J: Sync, T: Send>(
        self,
        jobs: &[J],
        work: impl Fn(&J, Arc<AtomicBool>) -> T + Sync,
        finished: impl Fn(),
        mut deliver: impl FnMut(&J, Done<T>),
    ) -> Result<(), Error> {
        let ((offer, waiting), (tell, events)) = (unbounded(), unbounded());
        (0..jobs.len()).for_each(|index| _ = offer.send(index));
        std::thread::scope(|scope| {
            for _ in 0..self.workers.min(jobs.len()) {
                let (tell, waiting, work) = (tell.clone(), &waiting, &work);
                let worker = move || {
                    for index in waiting.try_iter() {
                        let (start, flag) = (Instant::now(), Arc::<AtomicBool>::default());
                        _ = tell.send(Event::Started(index, flag.clone()));
                        let result = work(&jobs[index], flag.clone());
                        let done = Done { result, time: start.elapsed(), is_overdue: flag.load(Ordering::Relaxed) };
                        _ = tell.send(Event::Finished(index, done));
                    }
                };
                if let Err(cause) = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, worker) {
                    // The workers that did start must not go on with no one to time them.
                    waiting.try_iter().for_each(drop);
                    return Err(Error::Workers(cause));
                }
            }
            drop(tell);
            let (mut running, mut early, mut next) =
                (BTreeMap::<_, (Instant, Arc<AtomicBool>)>::new(), BTreeMap::new(), 0);
            loop {
                for (_, (_, flag)) in running.extract_if(.., |_, (start, _)| start.elapsed() >= self.limit) {
                    flag.store(true, Ordering::Relaxed);
                }
                let left = running.values().map(|(start, _)| self.limit.saturating_sub(start.elapsed())).min();
                match events.recv_timeout(left.unwrap_or(self.limit)) {
                    Ok(Event::Started(index, flag)) => _ = running.insert(index, (Instant::now(), flag)),
                    Ok(Event::Finished(index, done)) => {
                        running.remove(&index);
                        early.insert(index, done);
                        finished();
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                while let Some(done) = early.remove(&next) {
                    deliver(&jobs[next], done);
                    next += 1;
                }
            }
        })
    }
}
