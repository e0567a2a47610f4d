//! Starts workers, gives them jobs, and says why one has died.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use kscript_script::testing::{Case, Outcome, Problem};

use super::{Job, OUT_OF_MEMORY, Reply, Request, WORKER_FLAG, send};

/// How often a wait for a reply looks at the interrupt.
const POLL: Duration = Duration::from_millis(20);
/// How long an interrupted job has to say where it was, before its worker is killed.
const GRACE: Duration = Duration::from_secs(5);
const SIGKILL: i32 = 9;

struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

impl Worker {
    fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        let process = Command::new(std::env::current_exe()?).arg(WORKER_FLAG).stdin(OwnedFd::from(theirs)).spawn()?;
        Ok(Self { process, socket: BufReader::new(ours) })
    }

    /// The error says why the worker can do no more.
    fn ask(&mut self, job: Job, interrupt: &AtomicBool) -> Result<Reply, String> {
        // If the worker has died, the read will tell.
        _ = send(self.socket.get_ref(), &Request::Start(job));
        let (mut line, mut interrupted) = (Vec::new(), None);
        loop {
            match self.socket.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => {
                    return serde_json::from_slice(&line)
                        .map_err(|cause| format!("its result cannot be read: {cause}"));
                }
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => return Err(self.cause_of_death()),
            }
            match interrupted {
                None if interrupt.load(Ordering::Relaxed) => {
                    _ = send(self.socket.get_ref(), &Request::Interrupt);
                    interrupted = Some(Instant::now());
                }
                Some(since) if since.elapsed() > GRACE => {
                    return Err("it was in a call that cannot be interrupted, so its process was killed".to_owned());
                }
                _ => {}
            }
        }
    }

    fn cause_of_death(&mut self) -> String {
        match self.process.wait() {
            Ok(status) if status.code() == Some(OUT_OF_MEMORY) => "it ran out of memory".to_owned(),
            Ok(status) if status.signal() == Some(SIGKILL) => {
                "its process was killed, as happens when the host runs out of memory".to_owned()
            }
            Ok(status) => format!("its process ended with {status}"),
            Err(cause) => format!("its process was lost: {cause}"),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The workers that have no job. A job that finds none starts one, so there are as many as run at once.
pub(crate) struct Workers {
    returned: Sender<Worker>,
    idle: Receiver<Worker>,
}

impl Workers {
    pub fn new() -> Self {
        let (returned, idle) = unbounded();
        Self { returned, idle }
    }

    /// As [`kscript_script::testing::list`].
    pub fn list(&self, file: &Path, interrupt: &AtomicBool, updates: bool) -> Reply {
        self.ask(Job::List { file: file.into(), updates }, interrupt)
    }

    /// As [`kscript_script::testing::run`].
    pub fn run(&self, case: &Case, interrupt: &AtomicBool, updates: bool, covers: bool) -> Outcome {
        self.ask(Job::Run { case: case.clone(), updates, covers }, interrupt).1
    }

    fn ask(&self, job: Job, interrupt: &AtomicBool) -> Reply {
        let worker = self.idle.try_recv().or_else(|_| Worker::start());
        let reply =
            worker.map_err(|cause| format!("no process could be started for it: {cause}")).and_then(|mut worker| {
                let reply = worker.ask(job, interrupt)?;
                _ = self.returned.send(worker);
                Ok(reply)
            });
        reply.unwrap_or_else(|cause| (Vec::new(), Outcome { problem: Some(Problem::new(cause)), ..Outcome::default() }))
    }
}
