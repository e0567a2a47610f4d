//! Words the files under `/proc/PID`, as `proc(5)` lays them out. Their text draws on every part of the kernel, so it
//! is made here, above them all. This module knows nothing of paths.

use std::ops::Range;

use crate::base::Clock;
use crate::hart::{Core, Status};
use crate::loader::CLOCK_TICKS_PER_SECOND;
use crate::memory::PAGE_SIZE;
use crate::os::context::Context;
use crate::os::host::errno::{EACCES, EINVAL, ESRCH};
use crate::os::limits::RLIM_INFINITY;
use crate::os::linux::Kernel;
use crate::os::linux::files::calls::transfer::{report_wanted, supply_report};
use crate::os::linux::files::{Buffer, Report, ReportKind};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::processes::Life;
use crate::os::linux::tasks::threads::MAX_NAME;
use crate::os::linux::tasks::timers::ClockKind;

const PAGE: u64 = PAGE_SIZE as u64;
const RLIMIT_RSS: usize = 5;
/// The name and the unit of each resource limit, in the order of their numbers.
const LIMITS: [(&str, &str); 16] = [
    ("cpu time", "seconds"),
    ("file size", "bytes"),
    ("data size", "bytes"),
    ("stack size", "bytes"),
    ("core file size", "bytes"),
    ("resident set", "bytes"),
    ("processes", "processes"),
    ("open files", "files"),
    ("locked memory", "bytes"),
    ("address space", "bytes"),
    ("file locks", "locks"),
    ("pending signals", "signals"),
    ("msgqueue size", "bytes"),
    ("nice priority", ""),
    ("realtime priority", ""),
    ("realtime timeout", "us"),
];

/// Gives a descriptor's file its text, if it is a report that is about to be read from its start.
pub(super) fn refresh(p: &mut Kernel, cx: &mut Context, fd: u64, offset: Option<u64>) -> SysResult<()> {
    if let Some(report) = report_wanted(&p.files, cx, fd, offset) {
        let text = text(p, cx, report)?;
        supply_report(&mut p.files, cx, fd, text);
    }
    Ok(())
}

/// Serves a write to `comm`, by which a thread names another of its process.
pub(super) fn rename_thread(p: &mut Kernel, cx: &mut Context, report: Report, buffer: Buffer) -> SysResult<u64> {
    let core = thread_of(cx, report)?.id;
    if report.pid != cx.pid() {
        return fail(EINVAL);
    }
    let name = cx.read_string(buffer.address, buffer.size.min(MAX_NAME as u64) as usize)?;
    p.tasks.threads.get_mut(core).traits.name = Some(name.into());
    Ok(buffer.size)
}

/// Finds the thread that a report is about. If the first thread has ended, another stands for the process.
fn thread_of<'a>(cx: &'a Context, Report { pid, tid, .. }: Report) -> Result<&'a Core, Errno> {
    let threads = cx.cores().live().filter(|core| core.owner.pid == pid && (tid == pid || core.thread_id() == tid));
    threads.min_by_key(|core| core.thread_id() != tid).ok_or(Errno(ESRCH))
}

fn text(p: &Kernel, cx: &mut Context, report: Report) -> SysResult<Vec<u8>> {
    let core = thread_of(cx, report)?;
    let stack = p.mappings.first_stack(core.owner.space);
    let strings = |bytes: &Range<u64>| {
        let mut text = vec![0; (bytes.end - bytes.start) as usize];
        cx.memory().peek(core.id, bytes.start, &mut text).map_or_else(|_| Vec::new(), |()| text)
    };
    Ok(match report.kind {
        ReportKind::AuxiliaryVector => stack.auxiliary_vector.to_vec(),
        ReportKind::CommandLine => strings(&stack.arguments),
        ReportKind::Environment => strings(&stack.environment),
        ReportKind::Limits => limits(p, core).into(),
        ReportKind::Maps if core.owner.space == cx.space() => maps(p, cx),
        ReportKind::Maps => {
            cx.unsupported("reading the `maps` of another process");
            return fail(EACCES);
        }
        ReportKind::Memory => {
            let (mapped, resident) = pages(cx, core);
            format!("{mapped} {resident} 0 0 0 {resident} 0\n").into()
        }
        ReportKind::Name => [p.tasks.name_of(core), b"\n"].concat(),
        ReportKind::Stat => stat(p, cx, core, report),
        ReportKind::Status => status(p, cx, core, report),
    })
}

/// Gives the number of pages that a core's process has mapped, and of those that take up memory. The second counts the
/// pages of all processes, up to the first, since they share many.
fn pages(cx: &Context, core: &Core) -> (u64, u64) {
    let mapped = cx.memory().regions_of(core.id).iter().map(|region| region.size.div_ceil(PAGE)).sum::<u64>();
    (mapped, cx.memory().space().resident_pages().min(mapped))
}

fn state(p: &Kernel, core: &Core) -> &'static str {
    match (p.tasks.processes[core.owner.pid].life(), core.status) {
        (Life::Stopped, _) => "T (stopped)",
        (_, Status::Ready) => "R (running)",
        _ => "S (sleeping)",
    }
}

fn maps(p: &Kernel, cx: &Context) -> Vec<u8> {
    let name_column = 25 + 6 * cx.xlen().bytes();
    let mut inodes = std::collections::BTreeMap::new();
    let mut text = Vec::new();
    for entry in p.mappings.list(cx) {
        let flags = [(entry.read, 'r'), (entry.write, 'w'), (entry.execute, 'x')];
        let flags: String = flags.into_iter().map(|(is_set, letter)| if is_set { letter } else { '-' }).collect();
        let sharing = if entry.is_shared { 's' } else { 'p' };
        // Programs tell a file's mapping by an inode that is not 0, and two files apart by their inodes.
        let next_inode = inodes.len() + 1;
        let inode =
            if entry.name.starts_with(b"/") { *inodes.entry(entry.name.clone()).or_insert(next_inode) } else { 0 };
        let (Range { start, end }, offset, device) = (entry.pages, entry.offset, u8::from(inode != 0));
        let line = format!("{start:08x}-{end:08x} {flags}{sharing} {offset:08x} 00:{device:02x} {inode} ");
        text.extend(format!("{line:<width$}", width = if entry.name.is_empty() { 0 } else { name_column }).bytes());
        text.extend(entry.name.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\\012"[..]));
        text.push(b'\n');
    }
    text
}

fn limits(p: &Kernel, core: &Core) -> String {
    let limits = &p.tasks.processes[core.owner.pid].limits;
    let line =
        |name: &str, soft: &str, hard: &str, unit: &str| format!("{name:<25} {soft:<20} {hard:<20} {unit:<10}\n");
    let spell = |limit: u64| if limit == RLIM_INFINITY { "unlimited".into() } else { limit.to_string() };
    let rows = LIMITS.iter().enumerate().map(|(resource, (name, unit))| {
        line(&format!("Max {name}"), &spell(limits.get(resource).soft), &spell(limits.get(resource).hard), unit)
    });
    line("Limit", "Soft Limit", "Hard Limit", "Units") + &rows.collect::<String>()
}

fn stat(p: &Kernel, cx: &Context, core: &Core, Report { pid, tid, .. }: Report) -> Vec<u8> {
    let (process, thread) = (&p.tasks.processes[pid], p.tasks.threads.get(core.id));
    let stack = p.mappings.first_stack(core.owner.space);
    let ticks = |nanoseconds: u64| nanoseconds / (Clock::NANOSECONDS_PER_SECOND / CLOCK_TICKS_PER_SECOND);
    let clock = if tid == pid { ClockKind::Process(pid) } else { ClockKind::Thread(core.id) };
    let (mapped, resident) = pages(cx, core);
    let nice = i128::from(thread.traits.nice);
    // The fields are numbered from 1, as the manual page numbers them. Those that are not set here are 0.
    let mut fields = [0; 53];
    for (number, value) in [
        (4, process.parent().into()),
        (5, process.group.into()),
        (6, process.session.into()),
        (14, ticks(p.tasks.read_clock(cx.cores(), cx.clock(), clock))),
        (16, ticks(process.children_work)),
        (20, cx.cores().threads_of(pid).len() as u64),
        (23, mapped * PAGE),
        (24, resident),
        (25, process.limits.get(RLIMIT_RSS).soft),
        (28, stack.stack_pointer),
        (31, thread.pending.set()),
        (32, thread.traits.mask),
        (33, process.actions.ignored()),
        (34, process.actions.handled()),
        (38, process.exit_signal.into()),
        (39, p.processors.processor_of(core.id) as u64),
        (48, stack.arguments.start),
        (49, stack.arguments.end),
        (50, stack.environment.start),
        (51, stack.environment.end),
    ] {
        fields[number] = i128::from(value);
    }
    // There is no controlling terminal, and so no group in its foreground.
    fields[8] = -1;
    fields[18] = 20 + nice;
    fields[19] = nice;
    let numbers: String = fields[4..].iter().map(|field| format!(" {field}")).collect();
    [format!("{tid} (").as_bytes(), p.tasks.name_of(core), format!(") {}{numbers}\n", &state(p, core)[..1]).as_bytes()]
        .concat()
}

fn status(p: &Kernel, cx: &Context, core: &Core, Report { pid, tid, .. }: Report) -> Vec<u8> {
    let (process, thread) = (&p.tasks.processes[pid], p.tasks.threads.get(core.id));
    let (umask, descriptors) = p.files.summary(core.owner.process);
    let (mapped, resident) = pages(cx, core);
    let size = |pages: u64| format!("{:>8} kB", pages * (PAGE / 1024));
    let ids = |id: u32| [id; 4].map(|id| id.to_string()).join("\t");
    let signals = |set: u64| format!("{set:016x}");
    let (mask, list) = p.processors.spell_affinity(core.id);
    let rows = [
        ("Umask", format!("{umask:04o}")),
        ("State", state(p, core).into()),
        ("Tgid", pid.to_string()),
        ("Pid", tid.to_string()),
        ("PPid", process.parent().to_string()),
        ("TracerPid", "0".into()),
        ("Uid", ids(p.tasks.user)),
        ("Gid", ids(p.tasks.group)),
        ("FDSize", descriptors.to_string()),
        ("VmPeak", size(mapped)),
        ("VmSize", size(mapped)),
        ("VmLck", size(0)),
        ("VmHWM", size(resident)),
        ("VmRSS", size(resident)),
        ("VmData", size(resident)),
        ("VmSwap", size(0)),
        ("Threads", cx.cores().threads_of(pid).len().to_string()),
        ("SigPnd", signals(thread.pending.set())),
        ("ShdPnd", signals(process.pending.set())),
        ("SigBlk", signals(thread.traits.mask)),
        ("SigIgn", signals(process.actions.ignored())),
        ("SigCgt", signals(process.actions.handled())),
        ("NoNewPrivs", u8::from(thread.traits.gains_no_privileges).to_string()),
        ("Seccomp", "0".into()),
        ("Cpus_allowed", mask),
        ("Cpus_allowed_list", list),
        ("Mems_allowed", "1".into()),
        ("Mems_allowed_list", "0".into()),
    ];
    let rest: String = rows.iter().map(|(name, value)| format!("{name}:\t{value}\n")).collect();
    [b"Name:\t", p.tasks.name_of(core), b"\n", rest.as_bytes()].concat()
}
