//! `clone` and `clone3`, which start a thread or a process.

use std::rc::Rc;

use kscript_isa::abi;

use super::{MAX_CORES, limits, next_core};
use crate::base::signal::LAST_SIGNAL;
use crate::base::{Access, CoreId, FIRST_PID, Fault, Owner};
use crate::hart::Core;
use crate::memory::PAGE_SIZE;
use crate::os::host::errno::{E2BIG, EAGAIN, EINVAL};
use crate::os::host::{Happening, Origin, ProcessChange, ProcessRecord};
use crate::os::limits::RLIMIT_NPROC;
use crate::os::linux::Kernel;
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::{Channel, Context, ECALL_LENGTH, Wait};

/// The most threads that one process may have at one time.
const MAX_THREADS: usize = 1024;
/// The most threads that all processes together may have at one time.
const MAX_ALL_THREADS: usize = 4096;
/// The most processes that may live at one time. One more stops the run, since a fork bomb would only try again.
const MAX_PROCESSES: usize = 1024;

/// These bits of `clone`'s flags hold the signal for the child's end.
const CSIGNAL: u64 = 0xff;
const CLONE_VM: u64 = 0x100;
const CLONE_FS: u64 = 0x200;
const CLONE_FILES: u64 = 0x400;
const CLONE_SIGHAND: u64 = 0x800;
const CLONE_PTRACE: u64 = 0x2000;
const CLONE_VFORK: u64 = 0x4000;
const CLONE_PARENT: u64 = 0x8000;
const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_SYSVSEM: u64 = 0x4_0000;
const CLONE_SETTLS: u64 = 0x8_0000;
const CLONE_PARENT_SETTID: u64 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u64 = 0x20_0000;
const CLONE_DETACHED: u64 = 0x40_0000;
const CLONE_UNTRACED: u64 = 0x80_0000;
const CLONE_CHILD_SETTID: u64 = 0x100_0000;
const CLONE_IO: u64 = 0x8000_0000;
const CLONE_CLEAR_SIGHAND: u64 = 1 << 32;

/// These concern things that the machine does not have, such as a tracer, so they have nothing to do.
const MOOT_FLAGS: u64 = CLONE_PTRACE | CLONE_UNTRACED | CLONE_SYSVSEM | CLONE_DETACHED | CLONE_IO;
const COMMON_FLAGS: u64 = MOOT_FLAGS
    | CLONE_VM
    | CLONE_PARENT
    | CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID;
const THREAD_FLAGS: u64 = COMMON_FLAGS | CLONE_THREAD | CLONE_FS | CLONE_FILES | CLONE_SIGHAND;
const PROCESS_FLAGS: u64 = COMMON_FLAGS | CLONE_VFORK | CLONE_CLEAR_SIGHAND;

/// What either call asks for.
pub struct CloneRequest {
    flags: u64,
    exit_signal: u64,
    /// The child's stack pointer, or 0 for the caller's.
    stack: u64,
    thread_pointer: u64,
    parent_tid: u64,
    child_tid: u64,
}

impl CloneRequest {
    pub fn of_clone([flags, stack, parent_tid, thread_pointer, child_tid, _]: [u64; 6]) -> Self {
        let flags = u64::from(flags as u32);
        Self { flags: flags & !CSIGNAL, exit_signal: flags & CSIGNAL, stack, thread_pointer, parent_tid, child_tid }
    }

    /// Reads a `struct clone_args`. All that follows its first version must be zeros.
    pub fn of_clone3(cx: &mut Context, address: u64, size: u64) -> SysResult<Self> {
        const FIRST_SIZE: u64 = 64;
        if !(FIRST_SIZE..=PAGE_SIZE as u64).contains(&size) {
            return fail(if size < FIRST_SIZE { EINVAL } else { E2BIG });
        }
        let [flags, _, child_tid, parent_tid, exit_signal, stack, stack_size, thread_pointer] =
            cx.read_fields(address, 8)?;
        if cx.read_bytes(address + FIRST_SIZE, size - FIRST_SIZE)?.iter().any(|&byte| byte != 0) {
            cx.unsupported("choosing a child's id or control group in `clone3`");
            return fail(EINVAL);
        }
        let has_stray_signal = flags & CSIGNAL != 0 || flags & (CLONE_THREAD | CLONE_PARENT) != 0 && exit_signal != 0;
        if has_stray_signal || (stack == 0) != (stack_size == 0) {
            return fail(EINVAL);
        }
        Ok(Self { flags, exit_signal, stack: stack.wrapping_add(stack_size), thread_pointer, parent_tid, child_tid })
    }

    fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// Makes the child's core, which goes on after the call.
    fn core(&self, parent: &Core, id: CoreId, owner: Owner) -> Core {
        let mut child = parent.clone_as(id);
        child.owner = owner;
        child.pc += ECALL_LENGTH;
        child.set_x(abi::A0, 0);
        if self.stack != 0 {
            child.set_x(abi::SP, self.stack);
        }
        if self.has(CLONE_SETTLS) {
            child.set_x(abi::TP, self.thread_pointer);
        }
        child
    }
}

/// Starts a thread or a process, and gives its id.
pub fn start(p: &mut Kernel, cx: &mut Context, request: &CloneRequest) -> SysResult<u64> {
    // Only a signal that kills wakes the parent of a `vfork`, and a debugger may have taken that back.
    if let Some(wait) = cx.resumed().cloned() {
        return match wait.channels[..] {
            [Channel::Vfork(pid)] if p.tasks.processes.find(pid).is_none_or(|it| it.vfork_parent.is_none()) => {
                Ok(pid.into())
            }
            _ => Err(wait.into()),
        };
    }
    let is_thread = request.has(CLONE_THREAD);
    if request.has(CLONE_THREAD | CLONE_SIGHAND) && !request.has(CLONE_VM) || request.exit_signal > LAST_SIGNAL.into() {
        return fail(EINVAL);
    }
    let unknown = request.flags & !if is_thread { THREAD_FLAGS } else { PROCESS_FLAGS };
    if unknown != 0 {
        cx.unsupported(format!(
            "`clone` of a {} with the flags {unknown:#x}",
            if is_thread { "thread" } else { "process" }
        ));
        return fail(EINVAL);
    }
    if cx.cores().live().count() as u64 >= cx.limit(RLIMIT_NPROC) {
        return fail(EAGAIN);
    }
    // Both words are checked first, so that a bad address starts nothing.
    for (flag, address) in [(CLONE_PARENT_SETTID, request.parent_tid), (CLONE_CHILD_SETTID, request.child_tid)] {
        if request.has(flag) {
            cx.memory().check(Access::Write, address, 4)?;
        }
    }

    let (parent, child) =
        (cx.caller(), if is_thread { add_thread(cx, request)? } else { add_process(p, cx, request)? });
    let id = cx.cores()[child].thread_id();
    p.processors.inherit(parent, child);
    let keeps_stack = request.has(CLONE_VFORK) || !request.has(CLONE_VM);
    let alternate_stack = p.tasks.threads.get(parent).alternate_stack.filter(|_| keeps_stack);
    let thread = p.tasks.threads.inherit(parent, child);
    thread.alternate_stack = alternate_stack;
    thread.cleared_at_exit = if request.has(CLONE_CHILD_CLEARTID) { request.child_tid } else { 0 };
    if request.has(CLONE_PARENT_SETTID) {
        cx.memory_mut().store(request.parent_tid, id)?;
    }
    if request.has(CLONE_CHILD_SETTID) && request.has(CLONE_VM) {
        cx.memory_mut().store(request.child_tid, id)?;
    } else if request.has(CLONE_CHILD_SETTID) {
        cx.memory_mut().poke(child, request.child_tid, &id.to_le_bytes())?;
    }
    if request.has(CLONE_VFORK) {
        p.tasks.processes[id].vfork_parent = Some(parent);
        return Err(Wait::on([Channel::Vfork(id)]).always_restarted().into());
    }
    Ok(id.into())
}

fn add_thread(cx: &mut Context, request: &CloneRequest) -> SysResult<CoreId> {
    let id = cx.cores().next_thread().ok_or(Errno(EAGAIN))?;
    let counts = [
        (cx.cores().threads_of(cx.pid()).len(), MAX_THREADS, "in one process"),
        (cx.cores().live().count(), MAX_ALL_THREADS, "at one time"),
        (id.index(), MAX_CORES as usize, "in one run"),
    ];
    if let Some((_, limit, scope)) = counts.into_iter().find(|(count, limit, _)| count >= limit) {
        cx.unsupported(format!("having more than {limit} threads {scope}"));
        return fail(EAGAIN);
    }
    let (child, space) = (request.core(cx.core(), id, cx.core().owner), cx.space());
    cx.cores_mut().add_thread(child);
    cx.memory_mut().assign(id, space);
    cx.tell(Happening::Spawned(id));
    Ok(id)
}

fn add_process(p: &mut Kernel, cx: &mut Context, request: &CloneRequest) -> SysResult<CoreId> {
    let processes = &mut p.tasks.processes;
    if processes.live().len() >= MAX_PROCESSES {
        return Err(Fault::Limit { what: "processes at one time", limit: MAX_PROCESSES as u64 }.into());
    }
    let id = next_core(cx, &processes[cx.pid()])?.ok_or(Errno(EAGAIN))?;
    let process = processes.next_id();
    let space = if request.has(CLONE_VM) { cx.space() } else { process };
    if request.has(CLONE_VM) {
        cx.memory_mut().assign(id, space);
    } else {
        p.mappings.fork(cx, process, id)?;
    }
    p.files.fork(cx.process(), process);

    let owner = Owner { process, space, program: cx.core().owner.program, pid: FIRST_PID + id.0, leader: id };
    let parent = &processes[cx.pid()];
    let (mut child, grandparent) = (parent.child(owner), parent.parent());
    if !request.has(CLONE_PARENT) {
        child.exit_signal = request.exit_signal as u8;
    }
    if request.has(CLONE_CLEAR_SIGHAND) {
        Rc::make_mut(&mut child.actions).drop_handlers();
    }
    processes.add(child);
    if request.has(CLONE_PARENT) {
        processes.set_parent(owner.pid, grandparent);
    }
    let path = processes.records()[cx.process().0 as usize].path.clone();
    processes.add_record(ProcessRecord {
        id: process,
        pid: owner.pid,
        parent: Some(cx.process()),
        origin: Origin::Fork,
        started: cx.clock().time().after(1),
        maker: Some(cx.caller()),
        first_core: id,
        path,
        fate: None,
    });
    let core = request.core(cx.core(), id, owner);
    cx.cores_mut().add_thread(core);
    limits::watch_processor_time(&mut p.tasks, cx, owner.pid);
    cx.announce(ProcessChange::Forked { child: id });
    Ok(id)
}
