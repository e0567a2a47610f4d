//! The calls that send a signal. Every process has the same user, so any may signal any other.

use crate::base::signal::{FIRST_REAL_TIME, LAST_SIGNAL, bit};
use crate::base::{FIRST_PID, Fault};
use crate::os::Context;
use crate::os::host::errno::{EAGAIN, EINVAL, EPERM, ESRCH};
use crate::os::host::{Happening, Medium, Message};
use crate::os::limits::RLIMIT_SIGPENDING;
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::processes::{INIT_PID, Process};
use crate::os::linux::tasks::siginfo::{KEPT_SIZE, SI_TKILL, SI_USER, Siginfo, Source};
use crate::os::linux::tasks::{Receiver, Tasks};

/// Gives the description of a signal that the calling process sends.
pub fn from_caller(tasks: &Tasks, cx: &Context, signal: u8, code: i32) -> Siginfo {
    Siginfo::new(signal, code, Source::Sender { pid: cx.pid(), user: tasks.user })
}

/// Checks the number of a signal to send. 0 sends none, and only tests that the receiver exists.
fn sendable(number: u64) -> Result<u8, Errno> {
    u8::try_from(number as u32).ok().filter(|&signal| signal <= LAST_SIGNAL).ok_or(Errno(EINVAL))
}

/// Serves `kill`.
pub fn kill(tasks: &mut Tasks, cx: &mut Context, pid: i32, signal: u64) -> SysResult<u64> {
    let own = &tasks.processes[cx.pid()];
    let those = |is_meant: &dyn Fn(&Process) -> bool| {
        tasks
            .processes
            .all()
            .filter(|process| is_meant(process))
            .map(|process| Receiver::Process(process.pid()))
            .collect()
    };
    let receivers: Vec<_> = match pid {
        0 => those(&|process| process.group == own.group),
        -1 => those(&|process| process.pid() != own.pid()),
        ..0 => those(&|process| process.group == pid.unsigned_abs()),
        1.. => vec![find_process(tasks, cx, pid)?],
    };
    if receivers.is_empty() {
        return fail(ESRCH);
    }
    let info = from_caller(tasks, cx, sendable(signal)?, SI_USER);
    for &receiver in &receivers {
        stop_if_fatal(tasks, cx, receiver, info.signal)?;
    }
    for receiver in receivers {
        send(tasks, cx, receiver, info.clone())?;
    }
    Ok(0)
}

/// Serves `tgkill` or, with no `pid`, `tkill`.
pub fn kill_thread(tasks: &mut Tasks, cx: &mut Context, pid: Option<i32>, tid: i32, signal: u64) -> SysResult<u64> {
    let receiver = find_thread(cx, pid, tid)?;
    let info = from_caller(tasks, cx, sendable(signal)?, SI_TKILL);
    stop_if_fatal(tasks, cx, receiver, info.signal)?;
    send(tasks, cx, receiver, info)
}

/// Serves `rt_sigqueueinfo` or, with a `tid`, `rt_tgsigqueueinfo`. The caller's `siginfo_t` lies at `address`.
pub fn queue(
    tasks: &mut Tasks,
    cx: &mut Context,
    pid: i32,
    tid: Option<i32>,
    signal: u64,
    address: u64,
) -> SysResult<u64> {
    let mut given = [0; KEPT_SIZE];
    given.copy_from_slice(&cx.read_bytes(address, KEPT_SIZE as u64)?);
    let code = i32::from_le_bytes([given[8], given[9], given[10], given[11]]);
    // A thread may pass for the kernel or for `kill` only to itself.
    if (code >= 0 || code == SI_TKILL) && tid.unwrap_or(pid) as u32 != cx.core().thread_id() {
        return fail(EPERM);
    }
    let receiver = match tid {
        Some(tid) => find_thread(cx, Some(pid), tid)?,
        None => find_process(tasks, cx, pid)?,
    };
    let info = Siginfo::new(sendable(signal)?, code, Source::Queued(given));
    stop_if_fatal(tasks, cx, receiver, info.signal)?;
    send(tasks, cx, receiver, info)
}

/// Finds a process by its id, or by that of one of its threads.
fn find_process(tasks: &Tasks, cx: &Context, pid: i32) -> Result<Receiver, Errno> {
    let pid = pid as u32;
    let of_thread = || cx.cores().find_thread(pid).map(|core| cx.cores()[core].owner.pid);
    match tasks.processes.find(pid).map(Process::pid).or_else(of_thread) {
        Some(pid) => Ok(Receiver::Process(pid)),
        None if pid == INIT_PID => Err(Errno(EPERM)),
        None => Err(Errno(ESRCH)),
    }
}

fn find_thread(cx: &Context, pid: Option<i32>, tid: i32) -> Result<Receiver, Errno> {
    if tid <= 0 || pid.is_some_and(|pid| pid <= 0) {
        return Err(Errno(EINVAL));
    }
    let core = cx.cores().find_thread(tid as u32);
    let in_process = core.filter(|&core| pid.is_none_or(|pid| cx.cores()[core].owner.pid == pid as u32));
    in_process.map(Receiver::Thread).ok_or(Errno(ESRCH))
}

/// Stops the run at the call itself if the first process is killing itself, so that the stop shows the sender.
fn stop_if_fatal(tasks: &Tasks, cx: &Context, receiver: Receiver, signal: u8) -> Result<(), Fault> {
    let taker = match receiver {
        Receiver::Process(_) => cx.caller(),
        Receiver::Thread(core) => core,
    };
    let is_own = cx.pid() == FIRST_PID && receiver.pid(cx.cores()) == FIRST_PID;
    let fatal = tasks.processes[FIRST_PID].actions.fatal() & !tasks.threads.get(taker).traits.mask;
    if is_own && signal != 0 && fatal & bit(signal) != 0 { Err(Fault::Signal(signal.into())) } else { Ok(()) }
}

fn send(tasks: &mut Tasks, cx: &mut Context, receiver: Receiver, info: Siginfo) -> SysResult<u64> {
    if info.signal == 0 {
        return Ok(0);
    }
    let process = &tasks.processes[receiver.pid(cx.cores())];
    if info.signal >= FIRST_REAL_TIME {
        let threads = cx.cores().threads_of(process.pid());
        let queued = threads.iter().map(|&core| tasks.threads.get(core).pending.count()).sum::<usize>();
        if (queued + process.pending.count()) as u64 >= process.limits.get(RLIMIT_SIGPENDING).soft {
            // `kill` cannot fail for want of room. Its signal is then not counted, like one that is not real-time.
            if !matches!(info.source, Source::Sender { .. }) || info.code != SI_USER {
                return fail(EAGAIN);
            }
            if process.pending.set() & bit(info.signal) != 0 {
                return Ok(0);
            }
        }
    }
    let medium = match receiver {
        Receiver::Process(pid) => Medium::ProcessSignal(pid, info.signal),
        Receiver::Thread(core) => Medium::ThreadSignal(core, info.signal),
    };
    // A signal that is not real-time merges with one that waits, so its taker comes after all its senders so far.
    let message = Message { medium, position: if info.signal < FIRST_REAL_TIME { 0 } else { cx.clock().time().0 } };
    cx.tell(Happening::Sent(message));
    tasks.send(cx.cores_mut(), receiver, Siginfo { message: Some(message), ..info });
    Ok(0)
}
