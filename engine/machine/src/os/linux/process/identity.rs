//! The calls on a process's group, session, user and groups of users.
//!
//! All processes have one user, who has no privileges. So a call can only set an id to what it is already.

use crate::os::Context;
use crate::os::host::errno::{EACCES, EINVAL, EPERM, ESRCH};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::processes::Process;

/// Finds the process that a call names by its id, or by 0 for the caller's.
pub fn named<'a>(tasks: &'a Tasks, cx: &Context, pid: u64) -> Result<&'a Process, Errno> {
    let pid = cx.named_thread(pid).map_or(pid as u32, |core| cx.cores()[core].owner.pid);
    tasks.processes.find(pid).ok_or(Errno(ESRCH))
}

/// Serves `setpgid`.
pub fn set_group(tasks: &mut Tasks, cx: &Context, pid: u64, group: i32) -> SysResult<u64> {
    if group < 0 {
        return fail(EINVAL);
    }
    let (own, target) = (&tasks.processes[cx.pid()], named(tasks, cx, pid)?);
    let (pid, is_child) = (target.pid(), target.parent() == own.pid());
    let group = if group == 0 { pid } else { group as u32 };
    let exists = || tasks.processes.all().any(|other| other.group == group && other.session == own.session);
    if !is_child && pid != own.pid() {
        fail(ESRCH)
    } else if is_child && target.has_executed && target.session == own.session {
        fail(EACCES)
    } else if target.session != own.session || target.session == pid || group != pid && !exists() {
        fail(EPERM)
    } else {
        tasks.processes[pid].group = group;
        Ok(0)
    }
}

/// Serves `setsid`.
pub fn start_session(tasks: &mut Tasks, cx: &Context) -> SysResult<u64> {
    let pid = cx.pid();
    if tasks.processes.all().any(|process| process.group == pid) {
        return fail(EPERM);
    }
    let process = &mut tasks.processes[pid];
    process.group = pid;
    process.session = pid;
    Ok(pid.into())
}

/// Serves `setuid` and its relatives. Each of the `wanted` ids must be the `present` one, or -1 for no change.
pub fn set_ids(tasks: &Tasks, cx: &mut Context, present: u32, wanted: &[u64]) -> SysResult<u64> {
    if wanted.iter().all(|&id| id as u32 == present || id as i32 == -1) {
        return Ok(0);
    }
    // Linux would let the superuser do it.
    if tasks.user == 0 {
        cx.unsupported("changing a process's user or group");
    }
    fail(EPERM)
}

/// Serves `getresuid` and `getresgid`.
pub fn write_ids(cx: &mut Context, id: u32, addresses: &[u64]) -> SysResult<u64> {
    for &address in addresses {
        cx.memory_mut().store(address, id)?;
    }
    Ok(0)
}
