//! A worker that runs its script once, and then makes a copy of itself for each case.
//!
//! A script's declarations take time in proportion to its cases, so running it for each would be quadratic. A copy is
//! as good as a fresh run if the script has done nothing outside its interpreter.
#![allow(unsafe_code)]

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_api::testing::Case;

use super::protocol::{Job, Reply, Request, receive_or_exit, send};
use crate::case::{self, Collect};

type Requests = BufReader<UnixStream>;

/// Runs this case, and then each one that the parent sends. The process must have started no other busy thread.
pub(super) fn serve(mut case: Case, collect: Collect, mut requests: Requests, socket: &UnixStream) -> io::Result<()> {
    loop {
        let (file, interrupt, mut to_original) = (case.file.clone(), Arc::<AtomicBool>::default(), None);
        let outcome = case::run_chosen(&file, interrupt.clone(), collect, || {
            let copy = copy_for_each(case, &mut requests, socket, interrupt).unwrap_or_else(|cause| {
                eprintln!("error: a worker could not start a case: {cause}");
                std::process::exit(1)
            });
            to_original = Some(copy.1);
            copy.0
        });
        let reply: Reply = (Vec::new(), outcome);
        if let Some(to_original) = to_original {
            std::process::exit(send(&to_original, &reply).is_err().into());
        }
        // The script itself has failed.
        send(socket, &reply)?;
        case = next_case(&mut requests);
    }
}

fn next_case(requests: &mut Requests) -> Case {
    loop {
        if let Request::Start(Job::RunInCopy { case, .. }) = receive_or_exit(requests) {
            return case;
        }
    }
}

/// Returns only in the copies, each with its case and the socket for its reply.
///
/// While a copy lives, it alone listens to the parent. So its reply is passed on only once it has ended.
fn copy_for_each(
    mut case: Case,
    requests: &mut Requests,
    mut socket: &UnixStream,
    interrupt: Arc<AtomicBool>,
) -> io::Result<(Case, UnixStream)> {
    loop {
        let (from_copy, to_original) = UnixStream::pair()?;
        // SAFETY: the only other thread waits for this one to end, so it holds no lock that the copy could need.
        let copy = unsafe { libc::fork() };
        if copy < 0 {
            return Err(io::Error::last_os_error());
        }
        if copy == 0 {
            let mut requests = std::mem::replace(requests, BufReader::new(socket.try_clone()?));
            // This thread also ends a copy that is stuck, since the parent then closes the socket.
            std::thread::Builder::new().spawn(move || {
                while let Request::Interrupt = receive_or_exit(&mut requests) {
                    interrupt.store(true, Ordering::Relaxed);
                }
            })?;
            return Ok((case, to_original));
        }
        drop(to_original);
        let mut reply = Vec::new();
        BufReader::new(from_copy).read_until(b'\n', &mut reply)?;
        let mut status = 0;
        // SAFETY: the call writes only `status`.
        if unsafe { libc::waitpid(copy, &mut status, 0) } < 0 {
            return Err(io::Error::last_os_error());
        }
        if !reply.ends_with(b"\n") {
            end_with(status);
        }
        socket.write_all(&reply)?;
        case = next_case(requests);
    }
}

/// Ends this process in the way that a copy has ended, so that the parent can tell why.
fn end_with(status: i32) -> ! {
    if libc::WIFSIGNALED(status) {
        // SAFETY: the signal's default action ends the process, and runs none of its code.
        unsafe {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::raise(libc::WTERMSIG(status));
        }
    }
    std::process::exit(libc::WEXITSTATUS(status))
}
