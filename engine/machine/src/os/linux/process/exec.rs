//! `execve` and `execveat`, which replace a process's program with another RISC-V program. No host program ever starts.

use std::rc::Rc;

use kscript_isa::abi;

use super::control::VECTOR_INHERIT;
use super::exit::{end_all_threads, free_space_if_unused, release_vfork_parent};
use super::next_core;
use crate::base::signal::SIGCHLD;
use crate::base::{CoreId, Owner};
use crate::hart::Status;
use crate::memory::FileContents;
use crate::os::host::errno::{E2BIG, EAGAIN, ELOOP, ENOENT, ENOEXEC};
use crate::os::host::{Fate, Origin, ProcessChange, ProcessRecord};
use crate::os::limits::RLIMIT_STACK;
use crate::os::linux::Kernel;
use crate::os::linux::files::PathAt;
use crate::os::linux::mappings::{LoadedProgram, ProgramRequest};
use crate::os::linux::result::{Errno, Failure, SysResult, fail};
use crate::os::linux::tasks::threads::name_for;
use crate::os::linux::tasks::timers::{ClockKind, TimerId};
use crate::os::{Completion, Context};

/// Linux's limit on one argument or variable, with its terminator.
const MAX_STRING: usize = 128 << 10;
/// Linux's limit on all of them with their pointers, however large the stack is.
const MAX_STRINGS: usize = 6 << 20;
const PATH_MAX: usize = 4096;
/// Linux reads this much of a script to find its interpreter.
const SCRIPT_HEAD: u64 = 256;
/// An interpreter may be a script itself, to this depth.
const MAX_SCRIPTS: usize = 5;
/// A new program's stack has the size of its limit, within these two.
const STACK_SIZES: [u64; 2] = [128 << 10, 256 << 20];

/// Serves both calls. `lists` has the addresses of the arguments and of the environment.
pub fn execute(p: &mut Kernel, cx: &mut Context, at: PathAt, lists: [u64; 2], flags: u64) -> SysResult<Completion> {
    let mut room = MAX_STRINGS;
    let (mut arguments, environment) = (read_list(cx, lists[0], &mut room)?, read_list(cx, lists[1], &mut room)?);
    if arguments.is_empty() {
        arguments.push(Vec::new());
    }
    let (mut path, mut file) = p.files.read_executable(cx, at, flags)?;
    let given_path = Some(cx.read_string(at.path, PATH_MAX)?).filter(|it| !it.is_empty()).unwrap_or(path.clone());

    let mut script = given_path.clone();
    for depth in 0.. {
        let Some(line) = interpreter_line(&file)? else { break };
        if depth == MAX_SCRIPTS {
            return fail(ELOOP);
        }
        let interpreter = line[0].clone();
        (path, file) = p.files.load(cx, &interpreter).inspect_err(|failure| {
            if *failure == Failure::Errno(Errno(ENOENT)) {
                let [script, interpreter] = [&script, &interpreter].map(|path| path.escape_ascii());
                cx.warn(format!("`execve` cannot run the script `{script}`: there is no `{interpreter}`"));
            }
        })?;
        arguments.splice(..1, line.into_iter().chain([std::mem::replace(&mut script, interpreter)]));
    }

    let core = next_core(cx, &p.tasks.processes[cx.pid()])?.ok_or(Errno(EAGAIN))?;
    let stack_size = cx.limit(RLIMIT_STACK).clamp(STACK_SIZES[0], STACK_SIZES[1].max(p.stack_size));
    let request = ProgramRequest {
        given_path: &given_path,
        path: &path,
        file,
        arguments: &arguments,
        environment: &environment,
        stack_size,
    };
    let program = p.mappings.load(cx, &mut p.files, request)?;
    p.mappings.write_back(cx)?;
    replace(p, cx, program, core, &path, name_for(&given_path));
    Ok(Completion::Suspend(Status::Done))
}

/// Reads a list of strings that ends with a null pointer, and takes their size off `room`.
fn read_list(cx: &mut Context, address: u64, room: &mut usize) -> SysResult<Vec<Vec<u8>>> {
    let (mut strings, word) = (Vec::new(), cx.xlen().bytes());
    while address != 0
        && let [string @ (1..)] = cx.read_words(address.wrapping_add((strings.len() * word) as u64))?
    {
        let string = cx.read_string(string, MAX_STRING)?;
        *room = room.checked_sub(string.len() + 1 + word).filter(|_| string.len() < MAX_STRING).ok_or(Errno(E2BIG))?;
        strings.push(string);
    }
    Ok(strings)
}

/// Gives the interpreter that a script names after `#!`, and the one argument that may follow it.
fn interpreter_line(file: &FileContents) -> Result<Option<Vec<Vec<u8>>>, Errno> {
    let mut head = vec![0; file.size().min(SCRIPT_HEAD) as usize];
    let is_read = file.read(0, &mut head);
    let Some(rest) = head.strip_prefix(b"#!").filter(|_| is_read) else { return Ok(None) };
    let line = rest.split(|&byte| byte == b'\n' || byte == 0).next().unwrap_or(rest);
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let trim = |text: &[u8]| {
        let start = text.iter().position(|byte| !is_blank(byte))?;
        Some(text[start..=text.iter().rposition(|byte| !is_blank(byte))?].to_vec())
    };
    let line = trim(line).ok_or(Errno(ENOEXEC))?;
    Ok(Some(line.splitn(2, is_blank).filter_map(trim).collect()))
}

/// Ends the calling process's threads, and starts a program in their place. Nothing here can fail.
fn replace(p: &mut Kernel, cx: &mut Context, program: LoadedProgram, core: CoreId, path: &[u8], name: &[u8]) {
    let (caller, old) = (cx.caller(), cx.core().owner);
    let (pid, process) = (old.pid, p.tasks.processes.next_id());
    let owner = Owner { process, space: process, program: process, pid, leader: core };

    let work = p.tasks.read_clock(cx.cores(), cx.clock(), ClockKind::Thread(caller));
    let pending = p.tasks.threads.get(caller).pending.clone();
    let thread = p.tasks.threads.inherit(caller, core);
    thread.earlier_work = work;
    thread.pending = pending;
    thread.pending.discard_timers(|_| true);
    thread.traits.name = Some(name.into());
    if thread.traits.vector_control & VECTOR_INHERIT == 0 {
        thread.traits.vector_control = 0;
    }
    p.processors.inherit(caller, core);
    end_all_threads(p, cx);

    let tasks = &mut p.tasks;
    tasks.timers.remove_all(pid, |id| matches!(id, TimerId::Posix(_)));
    let record = &mut tasks.processes[pid];
    record.owner = owner;
    record.generation += 1;
    record.has_executed = true;
    record.is_dumpable = true;
    record.exit_signal = SIGCHLD;
    record.pending.discard_timers(|_| true);
    Rc::make_mut(&mut record.actions).drop_handlers();
    tasks.processes.set_fate(old.process, Some(Fate::Replaced));
    tasks.processes.add_record(ProcessRecord {
        id: process,
        pid,
        parent: Some(old.process),
        origin: Origin::Exec,
        started: cx.clock().time().after(1),
        maker: Some(caller),
        first_core: core,
        path: path.into(),
        fate: None,
    });

    p.files.exec(cx, old.process, process, path);
    let start = p.mappings.exec(cx, program, process, core);
    let mut successor = cx.cores().blank(core, caller);
    successor.owner = owner;
    successor.pc = start.pc;
    successor.set_x(abi::SP, start.sp);
    cx.cores_mut().add_thread(successor);
    tasks.assign_signals(cx.cores_mut(), pid);
    release_vfork_parent(tasks, cx, pid);
    cx.announce(ProcessChange::Executed { successor: core });
    free_space_if_unused(p, cx, old.space);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_follows_a_scripts_interpreter_is_one_argument() {
        let line = |text: &str| interpreter_line(&text.as_bytes().to_vec().into());
        assert_eq!(line("#! /bin/x \t-a -b \nrest"), Ok(Some(vec![b"/bin/x".to_vec(), b"-a -b".to_vec()])));
        assert_eq!(line("#!/bin/x"), Ok(Some(vec![b"/bin/x".to_vec()])));
        assert_eq!((line("#!  \n"), line("\x7fELF")), (Err(Errno(ENOEXEC)), Ok(None)));
    }
}
