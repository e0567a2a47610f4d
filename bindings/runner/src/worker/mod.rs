//! Runs scripts in child processes, so that a case that runs out of memory, crashes or hangs fails alone.
//!
//! A worker is kscript itself, started with [`WORKER_FLAG`]. Its standard input is a socket, on which it gets each
//! [`Request`] and sends each [`Reply`] as a line of JSON. It serves one job after another until it dies.

mod child;
mod parent;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;

pub use child::serve;
use kscript_script::testing::{Case, Outcome};
pub(crate) use parent::Workers;
use serde::{Deserialize, Serialize};

/// The only argument of a worker.
pub const WORKER_FLAG: &str = "--test-worker";
/// The exit code with which kscript ends when the host refuses it memory.
const OUT_OF_MEMORY: i32 = 2;

#[derive(Serialize, Deserialize)]
enum Job {
    List { file: OsString, updates: bool },
    Run { case: Case, updates: bool, covers: bool },
}

#[derive(Serialize, Deserialize)]
enum Request {
    Start(Job),
    /// Ends the latest job, if it is still running.
    Interrupt,
}

/// The cases that were listed, if any, and how the job ended.
type Reply = (Vec<Case>, Outcome);

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}
