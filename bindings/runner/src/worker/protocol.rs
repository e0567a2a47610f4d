//! What a worker and its parent say to each other.
//!
//! A worker's standard input is a socket. It gets each [`Request`] there, and sends each [`Reply`], as a line of JSON.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;

use kscript_api::testing::Case;
use serde::{Deserialize, Serialize};

use crate::case::{Collect, Outcome};

/// kscript is a worker if this is its only argument.
pub const WORKER_FLAG: &str = "--test-worker";
/// kscript ends with this exit code when the host refuses it memory.
pub const OUT_OF_MEMORY: i32 = 2;

/// Is one piece of work for a worker.
#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    /// The worker runs a script, to list its cases.
    List { file: OsString, collect: Collect },
    /// The worker runs one case.
    Run { case: Case, collect: Collect },
    /// The worker runs one case in a copy of itself, and runs the script only for the first such job. It gets no other
    /// kind of job, and none for another script.
    RunInCopy { case: Case, collect: Collect },
}

/// Is what the parent sends.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Start(Job),
    /// This ends the latest job, if it is still running.
    Interrupt,
}

/// Is what a worker sends for each job: the cases that it listed, if any, and how the job ended.
pub(super) type Reply = (Vec<Case>, Outcome);

/// Reads the next request. It ends the process when the parent has gone.
pub(super) fn receive_or_exit(socket: &mut impl BufRead) -> Request {
    let Some(Ok(line)) = socket.lines().next() else { std::process::exit(0) };
    serde_json::from_str(&line).unwrap_or_else(|_| std::process::exit(1))
}

/// Sends a request or a reply.
pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
