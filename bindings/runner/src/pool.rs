//! Does jobs on several threads, each under a time limit, and gives their results in the jobs' order.
//!
//! This module must not know what a job is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, unbounded};
use indicatif::{ProgressBar, ProgressStyle};
use kscript_api::STACK_SIZE;

use crate::error::Error;

/// Says how jobs are run.
#[derive(Clone, Copy)]
pub struct Pool {
    /// The number of jobs that run at once.
    pub workers: usize,
    /// A job is interrupted when it has run for this long.
    pub limit: Duration,
}

/// Says how long one job took.
pub(crate) struct Timing {
    pub time: Duration,
    /// If the job ran into the time limit, this is that limit.
    pub exceeded: Option<Duration>,
}

/// Is what a thread tells the pool about the job at an index.
enum Event<T> {
    Started { index: usize, interrupt: Arc<AtomicBool> },
    Finished { index: usize, result: T, timing: Timing },
}

/// Interrupts the jobs that have run for too long.
struct Watchdog {
    limit: Duration,
    /// Each job that is running and has not been interrupted is here by its index, with its start and its flag.
    running: BTreeMap<usize, (Instant, Arc<AtomicBool>)>,
}

impl Watchdog {
    /// Interrupts the jobs that are overdue, and gives the time until the next one will be.
    fn interrupt_overdue(&mut self) -> Duration {
        let limit = self.limit;
        for (_, (_, interrupt)) in self.running.extract_if(.., |_, (start, _)| start.elapsed() >= limit) {
            interrupt.store(true, Ordering::Relaxed);
        }
        self.running.values().map(|(start, _)| limit.saturating_sub(start.elapsed())).min().unwrap_or(limit)
    }
}

/// Makes a bar for this many jobs. It is drawn only on a terminal.
pub(crate) fn progress_bar(count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}").unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(count as u64).with_style(style)
}

impl Pool {
    /// Calls `work` for each job on one of the threads, with the flag that is set at its time limit.
    ///
    /// The other two closures are called on this thread: `on_finished` as soon as any job ends, and `deliver` once all
    /// the jobs before it have been delivered.
    pub(crate) fn run<J: Sync, T: Send>(
        self,
        jobs: &[J],
        work: impl Fn(&J, Arc<AtomicBool>) -> T + Sync,
        on_finished: impl Fn(),
        mut deliver: impl FnMut(&J, T, Timing),
    ) -> Result<(), Error> {
        let (enqueue, queue) = unbounded();
        for index in 0..jobs.len() {
            _ = enqueue.send(index);
        }
        let (report, events) = unbounded();
        std::thread::scope(|scope| {
            for _ in 0..self.workers.min(jobs.len()) {
                let (report, queue, work) = (report.clone(), &queue, &work);
                let worker = move || {
                    for index in queue.try_iter() {
                        let start = Instant::now();
                        let interrupt = Arc::<AtomicBool>::default();
                        _ = report.send(Event::Started { index, interrupt: interrupt.clone() });
                        let result = work(&jobs[index], interrupt.clone());
                        let exceeded = interrupt.load(Ordering::Relaxed).then_some(self.limit);
                        _ = report.send(Event::Finished {
                            index,
                            result,
                            timing: Timing { time: start.elapsed(), exceeded },
                        });
                    }
                };
                if let Err(cause) = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, worker) {
                    // The threads that did start must not go on with no one to time them.
                    queue.try_iter().for_each(drop);
                    return Err(Error::Workers(cause));
                }
            }
            // The channel now closes when the last thread has ended.
            drop(report);

            let mut watchdog = Watchdog { limit: self.limit, running: BTreeMap::new() };
            let mut undelivered = BTreeMap::new();
            let mut next = 0;
            loop {
                match events.recv_timeout(watchdog.interrupt_overdue()) {
                    Ok(Event::Started { index, interrupt }) => {
                        watchdog.running.insert(index, (Instant::now(), interrupt));
                    }
                    Ok(Event::Finished { index, result, timing }) => {
                        watchdog.running.remove(&index);
                        undelivered.insert(index, (result, timing));
                        on_finished();
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                }
                while let Some((result, timing)) = undelivered.remove(&next) {
                    deliver(&jobs[next], result, timing);
                    next += 1;
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_never_ends_is_interrupted_and_still_delivered_first() {
        let pool = Pool { workers: 2, limit: Duration::from_millis(50) };
        let work = |&job: &u32, interrupt: Arc<AtomicBool>| {
            while job == 0 && !interrupt.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(1));
            }
            10 * job
        };
        let mut delivered = Vec::new();
        pool.run(&[0, 1, 2], work, || (), |_, result, timing| delivered.push((result, timing.exceeded))).unwrap();
        assert_eq!(delivered[0].1, Some(pool.limit));
        assert!(delivered.iter().map(|&(result, _)| result).eq([0, 10, 20]));
    }
}
