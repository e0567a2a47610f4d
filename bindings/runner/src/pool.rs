//! Does jobs on worker threads, each under a time limit, and gives their results in the jobs' order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, unbounded};
use kscript_script::STACK_SIZE;

use crate::Error;

#[derive(Clone, Copy)]
pub struct Pool {
    pub workers: usize,
    pub limit: Duration,
}

pub(crate) struct Timing {
    pub time: Duration,
    /// The limit, if the job ran into it.
    pub exceeded: Option<Duration>,
}

enum Event<T> {
    /// With the flag that ends it.
    Started(usize, Arc<AtomicBool>),
    Finished(usize, T, Timing),
}

impl Pool {
    /// `finished` is called as each job ends, and `deliver` once all the jobs before it have too.
    pub(crate) fn run<J: Sync, T: Send>(
        self,
        jobs: &[J],
        work: impl Fn(&J, Arc<AtomicBool>) -> T + Sync,
        finished: impl Fn(),
        mut deliver: impl FnMut(&J, T, Timing),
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
                        let exceeded = flag.load(Ordering::Relaxed).then_some(self.limit);
                        _ = tell.send(Event::Finished(index, result, Timing { time: start.elapsed(), exceeded }));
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
                    Ok(Event::Finished(index, result, timing)) => {
                        running.remove(&index);
                        early.insert(index, (result, timing));
                        finished();
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                while let Some((result, timing)) = early.remove(&next) {
                    deliver(&jobs[next], result, timing);
                    next += 1;
                }
            }
        })
    }
}
