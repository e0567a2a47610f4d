//! The worker's own side: one thread listens to the parent, and another does the jobs.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossbeam_channel::{Sender, unbounded};

use super::forking;
use super::protocol::{Job, Reply, Request, receive_or_exit, send};
use crate::case;

/// Passes on each job with the flag that ends it. It ends the process when the parent has gone, whatever a script is
/// doing.
fn listen(mut request: Request, mut requests: BufReader<UnixStream>, jobs: Sender<(Job, Arc<AtomicBool>)>) -> ! {
    let mut interrupt = Arc::<AtomicBool>::default();
    loop {
        match request {
            Request::Start(job) => {
                interrupt = Arc::default();
                _ = jobs.send((job, interrupt.clone()));
            }
            Request::Interrupt => interrupt.store(true, Ordering::Relaxed),
        }
        request = receive_or_exit(&mut requests);
    }
}

/// Does the parent's jobs on this thread, which must have a stack of [`kscript_api::STACK_SIZE`].
pub fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Neither a script nor a program that it starts may read the socket, or keep it open.
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut requests = BufReader::new(socket.try_clone()?);
    let first = receive_or_exit(&mut requests);
    if let Request::Start(Job::RunInCopy { case, collect }) = first {
        return forking::serve(case, collect, requests, &socket);
    }
    let (enqueue, jobs) = unbounded();
    std::thread::Builder::new().spawn(move || listen(first, requests, enqueue))?;
    for (job, interrupt) in jobs {
        let reply: Reply = match job {
            Job::List { file, collect } => case::list(file.as_ref(), interrupt, collect),
            Job::Run { case, collect } | Job::RunInCopy { case, collect } => {
                (Vec::new(), case::run(&case, interrupt, collect))
            }
        };
        send(&socket, &reply)?;
    }
    Ok(())
}
