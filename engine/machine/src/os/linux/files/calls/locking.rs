//! `flock`, and `fcntl`'s locks on ranges. A lock is settled among the guest's processes first. If the file is the
//! host's own, it is then taken there too, so that it excludes other programs.

use super::extent;
use crate::os::context::Context;
use crate::os::host::errno::{EAGAIN, EBADF, EDEADLK, EINVAL, ENOLCK, EOVERFLOW};
use crate::os::host::file::LockKind;
use crate::os::host::{FileRequest, Happening, Message};
use crate::os::linux::files::host::{ask_host, notify};
use crate::os::linux::files::readiness::wait_for_host;
use crate::os::linux::files::state::{Holder, Key, Locks, RangeLock};
use crate::os::linux::files::{Files, announce};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::{Channel, Unserved, Wait};

const LOCK_SH: u32 = 1;
const LOCK_EX: u32 = 2;
const LOCK_NB: u32 = 4;
const LOCK_UN: u32 = 8;
const F_RDLCK: u64 = 0;
const F_WRLCK: u64 = 1;
const F_UNLCK: u64 = 2;
/// In `struct flock`, the type and `whence` take two bytes each. The start, the length and a process id lie here.
const START_OFFSET: u64 = 8;
const PID_OFFSET: u64 = 24;
/// This is the process id of a lock that belongs to an open file, or to one of the host's programs.
const NO_PID: u64 = u32::MAX as u64;

/// Gives the handle by which a lock must be taken on the host too, if it must.
fn shared_handle(files: &Files, key: Key) -> Option<u64> {
    files.open[key].kind.host().filter(|file| file.is_hosts).map(|file| file.handle)
}

/// Takes a lock on the host, and fails or waits if another program is in the way.
fn lock_on_host(cx: &mut Context, request: FileRequest, waits: bool) -> SysResult<()> {
    match ask_host(cx, request)? {
        Err(Errno(EAGAIN)) if waits => Err(wait_for_host(cx)?.into()),
        reply => Ok(reply.map(drop)?),
    }
}

/// Serves `flock`.
pub(in crate::os) fn lock_file(files: &mut Files, cx: &mut Context, fd: u64, operation: u32) -> SysResult<u64> {
    let wanted = match operation & !LOCK_NB {
        LOCK_SH => Some(LockKind::Shared),
        LOCK_EX => Some(LockKind::Exclusive),
        LOCK_UN => None,
        _ => return fail(EINVAL),
    };
    let key = files.key(cx, fd)?;
    let (id, handle, waits) = (files.open.identity(key), shared_handle(files, key), operation & LOCK_NB == 0);
    let outcome = match (wanted, handle) {
        (Some(kind), _) if files.locks.is_whole_held(id, key, kind) => {
            if waits {
                Err(Wait::on([Channel::File(Locks::channel(id))]).into())
            } else {
                fail(EAGAIN)
            }
        }
        (Some(kind), Some(handle)) => lock_on_host(cx, FileRequest::LockFile { handle, kind }, waits),
        _ => Ok(()),
    };
    if let Err(unanswered @ Failure::Unserved(Unserved::Request(_))) = outcome {
        return Err(unanswered);
    }
    // As in Linux, the old lock is lost even if the new one cannot be had.
    let held = wanted.filter(|_| outcome.is_ok());
    let was_held = files.locks.set_whole(id, key, held);
    if was_held {
        announce(cx, Locks::channel(id));
    }
    match (held, handle) {
        (Some(_), _) => cx.tell(Happening::Received(Message::of_file(Locks::channel(id)))),
        // An inherited file may have a lock that the program did not take itself.
        (None, Some(handle)) if was_held || wanted.is_none() => notify(cx, FileRequest::UnlockFile(handle)),
        (None, _) => {}
    }
    outcome.map(|()| 0)
}

/// One of `fcntl`'s commands on a range.
#[derive(Clone, Copy)]
pub(super) struct RangeCommand {
    only_tests: bool,
    waits: bool,
    /// Whether the lock belongs to the open file, and not to the process.
    is_openings: bool,
}

impl RangeCommand {
    /// Takes the command's place in the order `F_GETLK`, `F_SETLK`, `F_SETLKW`.
    pub fn new(index: u32, is_openings: bool) -> Self {
        Self { only_tests: index == 0, waits: index == 2, is_openings }
    }
}

/// Reads the bytes that the `struct flock` at an address is about.
fn read_range(files: &Files, cx: &mut Context, key: Key, address: u64, whence: u64) -> SysResult<std::ops::Range<u64>> {
    let [start, length] = cx.read_fields(address.wrapping_add(START_OFFSET), 8)?.map(|field| field as i64);
    let start = (extent::origin(files, cx, key, whence as u32)? as i64).checked_add(start).ok_or(Errno(EOVERFLOW))?;
    let other = match length {
        0 => Locks::ALL_BYTES.end as i64,
        _ => start.checked_add(length).ok_or(Errno(if length < 0 { EINVAL } else { EOVERFLOW }))?,
    };
    if start.min(other) < 0 || start == other {
        fail(EINVAL)
    } else {
        Ok(start.min(other) as u64..start.max(other) as u64)
    }
}

/// Serves a command whose argument is the address of a `struct flock`.
pub(super) fn lock_range(
    files: &mut Files,
    cx: &mut Context,
    key: Key,
    command: RangeCommand,
    address: u64,
) -> SysResult<u64> {
    let [lock_type, whence] = cx.read_fields(address, 2)?;
    if command.is_openings && cx.read_fields(address.wrapping_add(PID_OFFSET), 4)? != [0] {
        return fail(EINVAL);
    }
    let bytes = read_range(files, cx, key, address, whence)?;
    let holder = if command.is_openings { Holder::Opening(key) } else { Holder::Process(cx.pid()) };
    let file = files.open.identity(key);
    let (kind, is_allowed) = match lock_type {
        F_RDLCK => (LockKind::Shared, files.open[key].is_readable()),
        F_WRLCK => (LockKind::Exclusive, files.open[key].is_writable()),
        F_UNLCK if !command.only_tests => {
            if !files.locks.has_room() && bytes != Locks::ALL_BYTES {
                return fail(ENOLCK);
            }
            files.unlock_bytes(cx, file, holder, bytes);
            return Ok(0);
        }
        _ => return fail(EINVAL),
    };
    let wanted = RangeLock { file, holder, kind, bytes };
    if command.only_tests {
        return describe_obstacle(files, cx, key, &wanted, address);
    }
    if !is_allowed {
        return fail(EBADF);
    }
    files.locks.set_wanted(cx.caller(), None);
    if files.locks.obstacle(&wanted).is_some() {
        if !command.waits {
            return fail(EAGAIN);
        }
        if files.locks.would_deadlock(&wanted, |core| cx.cores()[core].status.is_waiting()) {
            return fail(EDEADLK);
        }
        files.locks.set_wanted(cx.caller(), (!cx.is_interrupted()).then_some(wanted));
        return Err(Wait::on([Channel::File(Locks::channel(file))]).into());
    }
    if !files.locks.has_room() {
        return fail(ENOLCK);
    }
    if let Some(handle) = shared_handle(files, key) {
        lock_on_host(
            cx,
            FileRequest::LockRange { handle, kind, bytes: wanted.bytes.clone(), tests: false },
            command.waits,
        )?;
    }
    files.locks.set_range(wanted);
    files.process_mut(cx).locking_pid = Some(cx.pid());
    cx.tell(Happening::Received(Message::of_file(Locks::channel(file))));
    // A shared lock may have taken the place of an exclusive one.
    announce(cx, Locks::channel(file));
    Ok(0)
}

/// Serves `F_GETLK`, which describes a lock that is in the way, or only sets the type to `F_UNLCK`.
fn describe_obstacle(files: &Files, cx: &mut Context, key: Key, wanted: &RangeLock, address: u64) -> SysResult<u64> {
    let found = match (files.locks.obstacle(wanted), shared_handle(files, key)) {
        (Some(RangeLock { holder, kind, bytes, .. }), _) => {
            let length = if bytes.end == Locks::ALL_BYTES.end { 0 } else { bytes.end - bytes.start };
            let pid = if let Holder::Process(pid) = *holder { pid.into() } else { NO_PID };
            vec![if *kind == LockKind::Shared { F_RDLCK } else { F_WRLCK }, bytes.start, length, pid]
        }
        (None, Some(handle)) => {
            let request =
                FileRequest::LockRange { handle, kind: wanted.kind, bytes: wanted.bytes.clone(), tests: true };
            ask_host(cx, request)??
                .bytes
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| u64::from_le_bytes(bytes))
                .chain([NO_PID])
                .collect()
        }
        (None, None) => Vec::new(),
    };
    match found[..] {
        [lock_type, start, length, pid] => {
            cx.write_fields(address, 2, &[lock_type, extent::SEEK_SET.into()])?;
            cx.write_fields(address + START_OFFSET, 8, &[start, length])?;
            cx.write_fields(address.wrapping_add(PID_OFFSET), 4, &[pid])?;
        }
        _ => cx.write_fields(address, 2, &[F_UNLCK])?,
    }
    Ok(0)
}
