//! `wait4` and `waitid`, by which a process learns what has become of its children.

use crate::base::signal::SIGCHLD;
use crate::os::host::errno::{ECHILD, EINVAL};
use crate::os::host::{Ending, Happening, Medium, Message};
use crate::os::linux::result::{SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::processes::{Process, Report};
use crate::os::linux::tasks::siginfo::Siginfo;
use crate::os::linux::tasks::timers::ClockKind;
use crate::os::linux::time;
use crate::os::{Channel, Context, Wait};

const WNOHANG: u32 = 1;
const WSTOPPED: u32 = 2;
const WEXITED: u32 = 4;
const WCONTINUED: u32 = 8;
const WNOWAIT: u32 = 0x100_0000;
const WNOTHREAD: u32 = 0x2000_0000;
const WALL: u32 = 0x4000_0000;
/// This flag picks the children whose end sends any other signal than `SIGCHLD`.
const WCLONE: u32 = 0x8000_0000;
const COMMON_OPTIONS: u32 = WNOHANG | WSTOPPED | WCONTINUED | WNOTHREAD | WALL | WCLONE;

/// The children that a call asks about.
#[derive(Clone, Copy)]
enum Wanted {
    Any,
    Process(u32),
    Group(u32),
}

/// Serves `wait4`.
pub fn wait4(tasks: &mut Tasks, cx: &mut Context, [pid, status, options, usage, ..]: [u64; 6]) -> SysResult<u64> {
    let wanted = match pid as i32 {
        -1 => Wanted::Any,
        0 => Wanted::Group(tasks.processes[cx.pid()].group),
        group @ ..0 => Wanted::Group(group.unsigned_abs()),
        pid => Wanted::Process(pid as u32),
    };
    if options as u32 & !COMMON_OPTIONS != 0 {
        return fail(EINVAL);
    }
    let Some((pid, report, _)) = take_report(tasks, cx, wanted, options as u32 | WEXITED, usage)? else { return Ok(0) };
    if status != 0 {
        cx.memory_mut().store(status, status_word(report))?;
    }
    Ok(pid.into())
}

/// Gives the word that `WIFEXITED` and its relatives take apart.
fn status_word(report: Report) -> u32 {
    match report {
        Report::Ended(Ending::Exited(code)) => u32::from(code) << 8,
        Report::Ended(Ending::Killed(signal)) => signal.into(),
        Report::Stopped(signal) => u32::from(signal) << 8 | 0x7f,
        Report::Continued => 0xffff,
    }
}

/// Serves `waitid`.
pub fn waitid(tasks: &mut Tasks, cx: &mut Context, [kind, id, address, options, usage, _]: [u64; 6]) -> SysResult<u64> {
    const P_ALL: u32 = 0;
    const P_PID: u32 = 1;
    const P_PGID: u32 = 2;
    let wanted = match (kind as u32, id as i32) {
        (P_ALL, _) => Wanted::Any,
        (P_PID, pid @ 1..) => Wanted::Process(pid as u32),
        (P_PGID, 0) => Wanted::Group(tasks.processes[cx.pid()].group),
        (P_PGID, group @ 1..) => Wanted::Group(group as u32),
        _ => return fail(EINVAL),
    };
    let options = options as u32;
    if options & !(COMMON_OPTIONS | WEXITED | WNOWAIT) != 0 || options & (WEXITED | WSTOPPED | WCONTINUED) == 0 {
        return fail(EINVAL);
    }
    let info = take_report(tasks, cx, wanted, options, usage)?.map(|(_, _, info)| info.bytes(cx.xlen()));
    if address != 0 {
        // Linux writes the fields up to `si_status`, and zeros if no child has anything to report.
        let size = 12usize.next_multiple_of(cx.xlen().bytes()) + 12;
        cx.write_bytes(address, &info.unwrap_or([0; _])[..size])?;
    }
    Ok(0)
}

/// Finds the oldest child with something to report, or else blocks. With `WNOHANG` it gives `None` instead.
fn take_report(
    tasks: &mut Tasks,
    cx: &mut Context,
    wanted: Wanted,
    options: u32,
    usage: u64,
) -> SysResult<Option<(u32, Report, Siginfo)>> {
    let (parent, has) = (cx.pid(), |option: u32| options & option != 0);
    let children: Box<dyn Iterator<Item = &Process>> = match wanted {
        Wanted::Any => Box::new(tasks.processes.children(parent)),
        Wanted::Process(pid) => Box::new(tasks.processes.find(pid).into_iter().filter(|it| it.parent() == parent)),
        Wanted::Group(group) => Box::new(tasks.processes.children(parent).filter(move |it| it.group == group)),
    };
    let is_eligible = |child: &&Process| {
        (has(WALL) || has(WCLONE) == (child.exit_signal != SIGCHLD)) && (child.is_live() || has(WEXITED))
    };
    let mut children = children.filter(is_eligible).peekable();
    if children.peek().is_none() {
        return fail(ECHILD);
    }
    let found = children.filter_map(|child| Some((child.pid(), child.report?))).find(|(_, report)| match report {
        Report::Ended(_) => true,
        Report::Stopped(_) => has(WSTOPPED),
        Report::Continued => has(WCONTINUED),
    });
    let Some((pid, report)) = found else {
        return if has(WNOHANG) { Ok(None) } else { Err(Wait::on([Channel::Children(parent)]).into()) };
    };

    cx.tell(Happening::Received(Message::last(Medium::Exit(pid))));
    let info = tasks.child_info(pid, report);
    let work = tasks.read_clock(cx.cores(), cx.clock(), ClockKind::Process(pid)) + tasks.processes[pid].children_work;
    if !has(WNOWAIT) {
        tasks.processes[pid].report = None;
        if let Report::Ended(_) = report {
            tasks.processes[parent].children_work += work;
            tasks.processes.reap(pid);
        }
    }
    if usage != 0 {
        time::write_usage(cx, usage, work)?;
    }
    Ok(Some((pid, report, info)))
}
