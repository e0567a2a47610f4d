//! The parent's side: it starts workers, gives them jobs, and says why one has died.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use kscript_api::testing::{Case, Problem};

use super::protocol::{Job, OUT_OF_MEMORY, Reply, Request, WORKER_FLAG, send};
use crate::case::{Collect, Outcome};

/// A wait for a reply tests the interrupt this often.
const POLL: Duration = Duration::from_millis(20);
/// An interrupted job has this long to say where it was, before its worker is killed.
const GRACE: Duration = Duration::from_secs(5);
const SIGKILL: i32 = 9;

/// Says why a job has no reply. In each message, "it" is the case.
#[derive(Debug, thiserror::Error)]
enum Lost {
    #[error("no process could be started for it: {0}")]
    NotStarted(io::Error),
    #[error("its result cannot be read: {0}")]
    Garbled(serde_json::Error),
    #[error("it was in a call that cannot be interrupted, so its process was killed")]
    Unresponsive,
    #[error("it ran out of memory")]
    OutOfMemory,
    #[error("its process was killed, as happens when the host runs out of memory")]
    Killed,
    #[error("its process ended with {0}")]
    Ended(ExitStatus),
    #[error("its process was lost: {0}")]
    Unknown(io::Error),
}

/// Holds one child process. Dropping it kills the process.
struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
    /// The script that the worker runs only once, if it makes a copy of itself for each case.
    own_script: Option<PathBuf>,
}

impl Worker {
    fn start(own_script: Option<PathBuf>) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        let process = Command::new(std::env::current_exe()?).arg(WORKER_FLAG).stdin(OwnedFd::from(theirs)).spawn()?;
        Ok(Self { process, socket: BufReader::new(ours), own_script })
    }

    /// Gives the worker a job, and waits for its reply. If `interrupt` is set meanwhile, that is passed on.
    fn ask(&mut self, job: Job, interrupt: &AtomicBool) -> Result<Reply, Lost> {
        // If the worker has died, the read will tell.
        _ = send(self.socket.get_ref(), &Request::Start(job));
        let mut line = Vec::new();
        let mut interrupted_at = None;
        loop {
            match self.socket.read_until(b'\n', &mut line) {
                Ok(_) if line.ends_with(b"\n") => return serde_json::from_slice(&line).map_err(Lost::Garbled),
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => return Err(self.cause_of_death()),
            }
            match interrupted_at {
                None if interrupt.load(Ordering::Relaxed) => {
                    _ = send(self.socket.get_ref(), &Request::Interrupt);
                    interrupted_at = Some(Instant::now());
                }
                Some(since) if since.elapsed() > GRACE => return Err(Lost::Unresponsive),
                _ => {}
            }
        }
    }

    fn cause_of_death(&mut self) -> Lost {
        match self.process.wait() {
            Ok(status) if status.code() == Some(OUT_OF_MEMORY) => Lost::OutOfMemory,
            Ok(status) if status.signal() == Some(SIGKILL) => Lost::Killed,
            Ok(status) => Lost::Ended(status),
            Err(cause) => Lost::Unknown(cause),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Holds the workers that have no job. A job that finds none starts one, so there are as many as run at once.
pub(crate) struct Workers {
    returned: Sender<Worker>,
    idle: Receiver<Worker>,
}

impl Workers {
    pub fn new() -> Self {
        let (returned, idle) = unbounded();
        Self { returned, idle }
    }

    /// Has a worker list a script's cases. There are none if the script or the worker has failed.
    pub fn list(&self, file: &Path, interrupt: &AtomicBool, collect: Collect) -> (Vec<Case>, Outcome) {
        self.ask(Job::List { file: file.into(), collect }, interrupt)
    }

    /// Has a worker run one case. If the worker dies, the case has failed.
    pub fn run(&self, case: &Case, interrupt: &AtomicBool, collect: Collect) -> Outcome {
        let case = case.clone();
        self.ask(
            if case.shares_set_up { Job::RunInCopy { case, collect } } else { Job::Run { case, collect } },
            interrupt,
        )
        .1
    }

    fn ask(&self, job: Job, interrupt: &AtomicBool) -> Reply {
        self.try_ask(job, interrupt).unwrap_or_else(|lost| {
            (Vec::new(), Outcome { problem: Some(Problem::new(lost.to_string())), ..Outcome::default() })
        })
    }

    /// Gives a job to an idle worker that suits it, or to a new one. A worker that is lost is killed, and not used again.
    fn try_ask(&self, job: Job, interrupt: &AtomicBool) -> Result<Reply, Lost> {
        let own_script = if let Job::RunInCopy { case, .. } = &job { Some(case.file.clone()) } else { None };
        let idle = self.idle.try_recv().ok().filter(|worker| worker.own_script == own_script);
        let mut worker = idle.map_or_else(|| Worker::start(own_script), Ok).map_err(Lost::NotStarted)?;
        let reply = worker.ask(job, interrupt)?;
        _ = self.returned.send(worker);
        Ok(reply)
    }
}
