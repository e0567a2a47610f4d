//! The table of system calls. To add a call, add its row to one of this folder's files.
//!
//! A row names the call's arguments and hands them to the part of the process that does the work. It also says how
//! many of them decide what the call does, which the check for undefined values needs.

mod files;
mod memory;
mod processes;
mod reports;
mod serving;
pub(super) mod trace;

use syscalls::riscv64::Sysno;

use super::Kernel;
use super::result::SysResult;
use crate::base::Xlen;
use crate::os::context::{Completion, Context};
use crate::os::host::Arguments;

/// The work of a call, which is given the registers `a0` to `a5`.
type Handler<T> = fn(&mut Kernel, &mut Context, [u64; 6]) -> SysResult<T>;

/// One row of the table.
pub(super) struct Syscall {
    deciding: Arguments,
    action: Action,
}

enum Action {
    /// The handler gives the call's result, and the thread goes on.
    Returns(Handler<u64>),
    /// The handler says what becomes of the thread, and sets any result itself.
    Controls(Handler<Completion>),
}

impl Syscall {
    pub fn run(&self, process: &mut Kernel, cx: &mut Context) -> SysResult<Completion> {
        let arguments = cx.arguments();
        match self.action {
            Action::Controls(handler) => handler(process, cx, arguments),
            Action::Returns(handler) => {
                let result = handler(process, cx, arguments)?;
                cx.set_result(result);
                Ok(Completion::Next)
            }
        }
    }
}

/// Makes the row of a call that returns a result. Its first `deciding` arguments must be defined. An argument that only
/// some uses of the call read must not be counted, since a C library passes whatever its registers hold.
fn returns(deciding: u8, handler: Handler<u64>) -> Syscall {
    Syscall { deciding: Arguments::System(deciding), action: Action::Returns(handler) }
}

/// Makes the row of a call that may block its thread or end its turn. `deciding` is as for [`returns`].
fn blocks(deciding: u8, handler: Handler<Completion>) -> Syscall {
    Syscall { deciding: Arguments::System(deciding), action: Action::Controls(handler) }
}

/// Makes the row of a call whose first argument is an exit code.
fn exits(handler: Handler<Completion>) -> Syscall {
    Syscall { deciding: Arguments::ExitCode { register: 0 }, action: Action::Controls(handler) }
}

/// Makes the row of a call that succeeds and does nothing.
fn ignored(deciding: u8) -> Syscall {
    returns(deciding, |_, _, _| Ok(0))
}

/// Gives a call's row, or `None` if the call is not supported.
fn syscall(call: Sysno) -> Option<Syscall> {
    files::row(call).or_else(|| memory::row(call)).or_else(|| processes::row(call))
}

/// Gives a 64-bit argument, which RV32 passes in two registers and RV64 in the first alone.
fn wide(xlen: Xlen, low: u64, high: u64) -> u64 {
    if xlen == Xlen::Rv32 { low | high << 32 } else { low }
}

/// Finds the call that a number in `a7` asks for. RV32 has its own numbers for the calls that take a 64-bit time, with
/// the same layouts as RV64's.
fn identify(xlen: Xlen, number: u64) -> Option<Sysno> {
    match (xlen, number) {
        (Xlen::Rv32, 403) => Some(Sysno::clock_gettime),
        (Xlen::Rv32, 406) => Some(Sysno::clock_getres),
        (Xlen::Rv32, 407) => Some(Sysno::clock_nanosleep),
        (Xlen::Rv32, 404) => Some(Sysno::clock_settime),
        (Xlen::Rv32, 408) => Some(Sysno::timer_gettime),
        (Xlen::Rv32, 409) => Some(Sysno::timer_settime),
        (Xlen::Rv32, 410) => Some(Sysno::timerfd_gettime),
        (Xlen::Rv32, 411) => Some(Sysno::timerfd_settime),
        (Xlen::Rv32, 412) => Some(Sysno::utimensat),
        (Xlen::Rv32, 413) => Some(Sysno::pselect6),
        (Xlen::Rv32, 414) => Some(Sysno::ppoll),
        (Xlen::Rv32, 421) => Some(Sysno::rt_sigtimedwait),
        (Xlen::Rv32, 423) => Some(Sysno::sched_rr_get_interval),
        (Xlen::Rv32, 422) => Some(Sysno::futex),
        _ => Sysno::new(number.try_into().ok()?),
    }
}

/// Finds the row for a number, if that call is supported.
pub(super) fn find(xlen: Xlen, number: u64) -> Option<Syscall> {
    syscall(identify(xlen, number)?)
}

/// Gives Linux's name for a number, whether or not that call is supported.
pub(super) fn name(xlen: Xlen, number: u64) -> Option<&'static str> {
    identify(xlen, number).map(|call| call.name())
}

/// Says which arguments decide what the call with this number does.
pub(crate) fn deciding_arguments(xlen: Xlen, number: u64) -> Arguments {
    find(xlen, number).map_or(Arguments::System(0), |syscall| syscall.deciding)
}

/// Says whether the call with this number only gives up the thread's turn.
pub(crate) fn is_yield(number: u64) -> bool {
    number == Sysno::sched_yield as u64
}
