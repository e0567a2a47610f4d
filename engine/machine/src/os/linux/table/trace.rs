//! Shows each system call and each signal on standard error, in the form of QEMU's `-strace`.
//!
//! It only peeks at memory, so that tracing never changes a run.

use std::collections::BTreeMap;

use syscalls::riscv64::Sysno;

use super::identify;
use crate::base::{CoreId, signal_name};
use crate::hart::{Core, Cores};
use crate::os::Context;
use crate::os::linux::tasks::Tasks;

/// A longer string is cut short.
const MAX_STRING: usize = 256;
/// No more than this many of a program's arguments are shown.
const MAX_LIST: u64 = 32;
/// The results from the negation of this up to -1 are error numbers.
const MAX_ERRNO: i64 = 4095;

/// The calls that have been begun, and whose results have not been shown yet.
#[derive(Clone, Default, PartialEq)]
pub struct Trace {
    unfinished: BTreeMap<CoreId, Call>,
}

/// A call as it was made, since its result replaces an argument.
#[derive(Clone, PartialEq)]
pub struct Call {
    text: String,
    gives_address: bool,
}

/// Gives a letter for each of a call's arguments: `d` for an `int`, `l` for a `long`, `x` for flags, `o` for a mode, `p`
/// for a pointer, `s` for a string, `v` for a list of strings, `f` for a folder's descriptor, and `k` for a signal.
#[rustfmt::skip]
fn form(call: Sysno) -> &'static str {
    use Sysno::*;
    match call {
        getpid | getppid | gettid | getuid | geteuid | getgid | getegid | setsid | sched_yield | rt_sigreturn | sync => "",
        exit | exit_group | close | dup | fsync | fdatasync | fchdir | getpgid | getsid | setuid | setgid | timer_delete
        | timer_getoverrun | sched_getscheduler | sched_get_priority_min | sched_get_priority_max => "d",
        brk | set_tid_address | uname | sysinfo | times => "p",
        chdir => "s",
        umask => "o",
        personality | epoll_create1 => "x",
        setpgid | getpriority | flock => "dd",
        ftruncate => "dl",
        fchmod => "do",
        eventfd2 => "dx",
        pipe2 => "px",
        memfd_create => "sx",
        truncate => "sl",
        statfs => "sp",
        kill | tkill => "dk",
        tgkill => "ddk",
        fstat | fstatfs | clock_gettime | clock_getres | getrlimit | setrlimit | getrusage | getitimer | timer_gettime
        | sched_getparam | sched_setparam => "dp",
        munmap | mlock | munlock | set_robust_list | getcwd | clone3 | rt_sigsuspend | rt_sigpending => "pl",
        nanosleep | sigaltstack | gettimeofday => "pp",
        read | write | readv | writev | getdents64 => "dpl",
        pread64 | pwrite64 | preadv | pwritev => "dpll",
        lseek => "dld",
        dup3 | close_range => "ddx",
        socket | setpriority => "ddd",
        fcntl | ioctl => "dxx",
        mprotect | madvise | msync | getrandom => "plx",
        mmap => "plxxdl",
        mremap => "pllxp",
        openat => "fsxo",
        mkdirat | fchmodat | faccessat => "fso",
        faccessat2 => "fsox",
        unlinkat => "fsx",
        readlinkat => "fspl",
        newfstatat | utimensat => "fspx",
        statx => "fsxxp",
        symlinkat => "sfs",
        renameat2 | linkat => "fsfsx",
        execve => "sv",
        execveat => "fsvpx",
        clone => "xpppp",
        wait4 => "dpxp",
        waitid => "ddpxp",
        futex => "pxdppx",
        rt_sigaction => "kpp",
        rt_sigprocmask => "dppl",
        rt_sigtimedwait => "pppl",
        rt_sigqueueinfo => "dkp",
        setitimer | timer_create => "dpp",
        clock_nanosleep | timer_settime => "dxpp",
        sched_getaffinity | sched_setaffinity => "dlp",
        prlimit64 => "ddpp",
        prctl => "dxxxx",
        ppoll => "plppl",
        pselect6 => "dppppp",
        riscv_hwprobe => "pllpx",
        rseq => "plxx",
        _ => "xxxxxx",
    }
}

fn pointer(address: u64) -> String {
    if address == 0 { "NULL".into() } else { format!("{address:#x}") }
}

fn string(cx: &Context, address: u64) -> String {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_STRING {
        match cx.peek(address.wrapping_add(bytes.len() as u64)) {
            Ok([0]) => return format!("\"{}\"", bytes.escape_ascii()),
            Ok([byte]) => bytes.push(byte),
            Err(_) => return pointer(address),
        }
    }
    format!("\"{}\"...", bytes.escape_ascii())
}

fn list(cx: &Context, address: u64) -> String {
    let mut items = Vec::new();
    for index in 0..MAX_LIST {
        let Ok([item]) = cx.peek_words(address.wrapping_add(index * cx.xlen().bytes() as u64)) else {
            return pointer(address);
        };
        items.push(string(cx, item));
        if item == 0 {
            return format!("{{{}}}", items.join(","));
        }
    }
    format!("{{{},...}}", items.join(","))
}

impl Call {
    /// Describes the call that a core is about to make.
    pub fn of(cx: &Context, number: u64) -> Self {
        const AT_FDCWD: i32 = -100;
        let Some(call) = identify(cx.xlen(), number) else {
            return Self { text: format!("Unknown syscall {number}"), gives_address: false };
        };
        let show = |(letter, value): (char, u64)| match letter {
            'f' if value as i32 == AT_FDCWD => "AT_FDCWD".into(),
            'd' | 'f' => (value as i32).to_string(),
            'l' => (cx.xlen().signed(value) as i64).to_string(),
            'o' => format!("0{:03o}", value as u32),
            'p' => pointer(value),
            's' => string(cx, value),
            'v' => list(cx, value),
            'k' if (1..=64).contains(&value) => signal_name(value as u8).into(),
            _ => format!("{value:#x}"),
        };
        let arguments: Vec<_> = form(call).chars().zip(cx.arguments::<6>()).map(show).collect();
        let gives_address = matches!(call, Sysno::brk | Sysno::mmap | Sysno::mremap);
        Self { text: format!("{}({})", call.name(), arguments.join(",")), gives_address }
    }

    /// Gives the line for a call that never returns.
    pub fn without_result(&self, core: &Core) -> String {
        format!("{} {}\n", core.owner.pid, self.text)
    }

    /// Gives the line for a call whose result the core now has.
    pub fn with_result(&self, core: &Core) -> String {
        let value = core.x(kscript_isa::abi::A0) as i64;
        let result = if (-MAX_ERRNO..0).contains(&value) {
            let description = syscalls::Errno::new(-value as i32).description().unwrap_or("Unknown error");
            format!("-1 errno={} ({description})", -value)
        } else if self.gives_address {
            format!("{:#018x}", core.xlen.unsigned(value as u64))
        } else {
            value.to_string()
        };
        format!("{} {} = {result}\n", core.owner.pid, self.text)
    }
}

impl Trace {
    /// Keeps a call that has blocked. The first time, it gives a line, so that a call that never ends is seen.
    pub fn block(&mut self, core: &Core, call: Call) -> Option<String> {
        let line = format!("{} {} <unfinished ...>\n", core.owner.pid, call.text);
        self.unfinished.insert(core.id, call).is_none().then_some(line)
    }

    pub fn forget(&mut self, core: CoreId) {
        self.unfinished.remove(&core);
    }

    /// Gives the lines of the calls that had blocked, and that another thread or an alarm has now ended.
    pub fn finished(&mut self, cores: &Cores, tasks: &Tasks) -> String {
        let over = self.unfinished.extract_if(.., |&core, _| tasks.sleepers.wait_of(core).is_none());
        over.filter(|&(core, _)| cores[core].status.is_live())
            .map(|(core, call)| call.with_result(&cores[core]))
            .collect()
    }
}

/// Gives the line for a signal that a thread takes.
pub fn signal_line(pid: u32, signal: u8) -> String {
    format!("{pid} --- {} ---\n", signal_name(signal))
}
