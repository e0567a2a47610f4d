//! The end of a thread and of a process, and what that does to its parent, its children and its resources.

use std::ops::Range;

use crate::base::signal::{SIGCHLD, SIGCONT, SIGHUP, SIGKILL};
use crate::base::{CoreId, FIRST_PID, Owner, ProcessId};
use crate::hart::Status;
use crate::os::host::{Ending, Happening, ProcessChange};
use crate::os::linux::tasks::actions::SA_NOCLDWAIT;
use crate::os::linux::tasks::processes::{INIT_PID, Life, Report};
use crate::os::linux::tasks::siginfo::Siginfo;
use crate::os::linux::tasks::{Receiver, Tasks};
use crate::os::linux::{Kernel, futex};
use crate::os::{Completion, Context, Served};

/// Serves `exit`, which ends the calling thread. The last thread takes its process with it.
pub fn exit_thread(p: &mut Kernel, cx: &mut Context, code: u8) -> Served<Completion> {
    let (core, pid) = (cx.caller(), cx.pid());
    let is_last = cx.cores().threads_of(pid) == [core];
    if is_last {
        p.mappings.write_back(cx)?;
    }
    end_thread(p, cx, core);
    if is_last {
        close_process(p, cx, Ending::Exited(code));
    } else {
        p.tasks.assign_signals(cx.cores_mut(), pid);
    }
    Ok(if pid == FIRST_PID { Completion::ExitThread(code) } else { Completion::Suspend(Status::Done) })
}

/// Ends the calling process with all its threads, by `exit_group` or by a signal.
pub fn end_process(p: &mut Kernel, cx: &mut Context, ending: Ending) -> Served<Completion> {
    p.mappings.write_back(cx)?;
    if let Ending::Exited(code) = ending {
        p.mappings.explain_exit(cx, code);
    }
    end_all_threads(p, cx);
    close_process(p, cx, ending);
    Ok(match ending {
        Ending::Exited(code) if cx.pid() == FIRST_PID => Completion::ExitFirstProcess(code),
        Ending::Exited(_) | Ending::Killed(_) => Completion::Suspend(Status::Done),
    })
}

fn end_thread(p: &mut Kernel, cx: &mut Context, core: CoreId) {
    p.tasks.leave_call(core);
    futex::release_all(&mut p.tasks, cx, core);
    p.processors.forget(core);
    p.tasks.end_thread(cx.cores_mut(), core);
}

/// Ends all the threads of the calling process.
pub(super) fn end_all_threads(p: &mut Kernel, cx: &mut Context) {
    let threads = cx.cores().threads_of(cx.pid());
    let is_space_shared =
        p.tasks.processes.live().any(|other| other.owner.space == cx.space() && other.pid() != cx.pid());
    for &core in &threads {
        // No lock may be handed to a thread that is about to end, and none of them is left to join another.
        p.tasks.leave_call(core);
        if !is_space_shared {
            p.tasks.threads.get_mut(core).cleared_at_exit = 0;
        }
    }
    for core in threads {
        end_thread(p, cx, core);
    }
}

/// Does the rest for the calling process, all of whose threads have ended.
fn close_process(p: &mut Kernel, cx: &mut Context, ending: Ending) {
    let Owner { process, space, pid, .. } = cx.core().owner;
    let tasks = &mut p.tasks;
    let stopped_groups = groups_to_hang_up(tasks);
    tasks.timers.remove_all(pid, |_| true);
    tasks.processes.end(pid, ending);
    tasks.watch_orphans(cx.clock());
    release_vfork_parent(tasks, cx, pid);
    give_up_children(tasks, cx, pid);
    report_end(tasks, cx, pid, ending);
    hang_up_orphaned(tasks, cx, &stopped_groups);

    // The first process's files outlive a launch, unless another process might wait for them to be closed.
    if pid != FIRST_PID || tasks.processes.live().len() > 0 {
        p.files.exit(cx, process);
    } else {
        p.files.unlock_all(cx, process);
    }
    let change = ProcessChange::Ended { process, ending };
    // The end of a run's only process is the end of the run, which needs no event of its own.
    if p.tasks.processes.records().len() == 1 {
        cx.tell(Happening::Process(change));
    } else {
        cx.announce(change);
    }
    if pid != FIRST_PID {
        free_space_if_unused(p, cx, space);
    }
}

/// Frees an address space that no process uses. The first one is kept, since every launch starts in it.
pub(super) fn free_space_if_unused(p: &mut Kernel, cx: &mut Context, space: ProcessId) {
    if space != ProcessId(0) && !p.tasks.processes.live().any(|process| process.owner.space == space) {
        cx.announce(ProcessChange::SpaceFreed(space));
        p.mappings.exit(cx, space);
    }
}

/// Lets the thread go on that made a process by `vfork`, if it still waits for that.
pub(super) fn release_vfork_parent(tasks: &mut Tasks, cx: &mut Context, pid: u32) {
    let Some(parent) = tasks.processes[pid].vfork_parent.take() else { return };
    if tasks.sleepers.is_in_call(parent) {
        tasks.finish(cx.cores_mut(), parent, pid.into());
        if tasks.processes[cx.cores()[parent].owner.pid].life() == Life::Stopped {
            cx.cores_mut()[parent].status = Status::Stopped;
        }
    }
}

/// Hands an ended process's children to the nearest ancestor that has asked for orphans, or else to `init`.
fn give_up_children(tasks: &mut Tasks, cx: &mut Context, pid: u32) {
    let children: Vec<_> = tasks.processes.children(pid).map(|child| child.pid()).collect();
    let parent_of = |pid| tasks.processes.find(tasks.processes[pid].parent());
    let mut ancestors = std::iter::successors(parent_of(pid), |ancestor| parent_of(ancestor.pid()));
    let adopter = ancestors.find(|ancestor| ancestor.is_subreaper).map_or(INIT_PID, |ancestor| ancestor.pid());
    for child in children {
        tasks.processes.set_parent(child, adopter);
        let orphan = &mut tasks.processes[child];
        orphan.exit_signal = SIGCHLD;
        match (orphan.life(), orphan.parent_death_signal) {
            (Life::Zombie(ending), _) => report_end(tasks, cx, child, ending),
            (Life::Running | Life::Stopped, 0) => {}
            (Life::Running | Life::Stopped, signal) => {
                tasks.send(cx.cores_mut(), Receiver::Process(child), Siginfo::from_kernel(signal));
            }
        }
    }
}

/// Tells a zombie's parent of it. The zombie goes at once if that parent will never wait for it.
fn report_end(tasks: &mut Tasks, cx: &mut Context, pid: u32, ending: Ending) {
    tasks.tell_parent(cx.cores_mut(), pid, Report::Ended(ending));
    let zombie = &tasks.processes[pid];
    let is_awaited = tasks.processes.find(zombie.parent()).is_some_and(|parent| {
        let action = parent.actions.get(SIGCHLD);
        zombie.exit_signal != SIGCHLD || !(action.is_ignore() || action.has(SA_NOCLDWAIT))
    });
    if !is_awaited {
        tasks.processes.reap(pid);
    }
}

/// Lists the groups that have a stopped member, and that are not orphaned yet.
fn groups_to_hang_up(tasks: &Tasks) -> Vec<u32> {
    let mut groups: Vec<_> =
        tasks.processes.live().filter(|it| it.life() == Life::Stopped).map(|it| it.group).collect();
    groups.sort_unstable();
    groups.dedup();
    groups.retain(|&group| !tasks.processes.is_orphaned(group));
    groups
}

/// Sends `SIGHUP` and `SIGCONT` to those of some groups that nobody could continue any more, as POSIX asks.
fn hang_up_orphaned(tasks: &mut Tasks, cx: &mut Context, groups: &[u32]) {
    let orphaned: Vec<_> = groups.iter().filter(|&&group| tasks.processes.is_orphaned(group)).collect();
    let members: Vec<_> =
        tasks.processes.live().filter(|it| orphaned.contains(&&it.group)).map(|it| it.pid()).collect();
    for pid in members {
        for signal in [SIGHUP, SIGCONT] {
            tasks.send(cx.cores_mut(), Receiver::Process(pid), Siginfo::from_kernel(signal));
        }
    }
}

/// Clears up for a new launch, in which only the threads on the `lasting` cores go on. The first process is its first
/// program again, and any other that has none of those threads is gone.
pub fn begin_launch(p: &mut Kernel, cx: &mut Context, lasting: &Range<u32>) {
    p.tasks.keep_threads(lasting);
    p.processors.keep(lasting);
    let first = p.tasks.processes[FIRST_PID].owner;
    if first.process != ProcessId(0) {
        p.files.fork(first.process, ProcessId(0));
        p.files.exit(cx, first.process);
    }
    p.tasks.processes.revive_first();
    let mut spaces = vec![first.space];

    let goes_on = |pid| pid == FIRST_PID || cx.cores().threads_of(pid).iter().any(|core| lasting.contains(&core.0));
    let gone: Vec<_> =
        p.tasks.processes.all().filter(|it| !goes_on(it.pid())).map(|it| (it.owner, it.is_live())).collect();
    for (Owner { process, space, pid, .. }, is_live) in gone {
        if is_live {
            p.tasks.timers.remove_all(pid, |_| true);
            p.tasks.processes.end(pid, Ending::Killed(SIGKILL));
            p.files.exit(cx, process);
            spaces.push(space);
        }
        let children: Vec<_> = p.tasks.processes.children(pid).map(|child| child.pid()).collect();
        children.into_iter().for_each(|child| p.tasks.processes.set_parent(child, INIT_PID));
        p.tasks.processes.reap(pid);
    }
    spaces.sort_unstable();
    spaces.dedup();
    for space in spaces {
        free_space_if_unused(p, cx, space);
    }
    p.pass_on_deferred(cx);
}
