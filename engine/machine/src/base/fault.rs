//! What a guest can do wrong. A fault is a value: its instruction does not retire, and can be retried.

use std::fmt;

use super::Address;
use super::signal::{SIGABRT, SIGBUS, SIGILL, SIGSEGV, SIGTRAP, signal_name};

/// A way of using memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Read,
    Write,
    Execute,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "fetch",
        })
    }
}

/// The reason that an instruction or a transfer could not complete.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{}, where no memory is mapped", describe(*.access, *.address, *.size))]
    Unmapped { access: Access, address: Address, size: u64 },
    #[error("{}, which is {}", describe(*.access, *.address, *.size), refusal(*.access))]
    Protected { access: Access, address: Address, size: u64 },
    #[error("{}, which lies past the end of the mapped file", describe(*.access, *.address, *.size))]
    PastEndOfFile { access: Access, address: Address, size: u64 },
    #[error("atomic access of {size} bytes at {address}, which is not aligned to its size")]
    MisalignedAtomic { address: Address, size: u64 },
    #[error("the instruction `{text}` is not supported")]
    Unsupported { text: String },
    #[error("illegal instruction `{text}`: {reason}")]
    Illegal { text: String, reason: &'static str },
    #[error("trap: the program ran `ebreak`, as `__builtin_trap()` does (for a breakpoint, call `swbrk()`)")]
    Trap,
    #[error("{interface} {number:#x} is not supported")]
    UnknownCall { interface: &'static str, number: u64 },
    #[error("the peripheral at {0} takes only scalar loads and stores")]
    Peripheral(Address),
    #[error("the program received signal {0}{name}", name = signal_hint(*.0))]
    Signal(u64),
    #[error("the stack has no room for the handler of {name}: {fault}", name = signal_name(*.signal))]
    SignalFrame { signal: u8, fault: Box<Fault> },
    #[error("a signal's handler has returned, but the registers that were saved on the stack are damaged")]
    DamagedSignalFrame,
    /// A remote target has stopped, and says no more than the signal's name.
    #[error("the target stopped with {0}")]
    Reported(&'static str),
    #[error("call of `{0}`, which was undefined when the program was linked")]
    UndefinedFunction(String),
    #[error("{what} {value} is out of range: it must be 0 to {last}")]
    OutOfRange { what: &'static str, value: i64, last: u64 },
    #[error("DMA {what} {value:#x} is not a multiple of `dma_alignment`, {alignment} bytes")]
    MisalignedTransfer { what: &'static str, value: u64, alignment: u64 },
    #[error("DMA {0}")]
    Transfer(Box<Fault>),
    #[error("ks_dump_tensor got the type {0}, which is not one of KS_I8 to KS_F64")]
    DumpType(i64),
    #[error("printf cannot format `{0}`")]
    Format(String),
    #[error("the limit of {limit} {what} is exceeded")]
    Limit { what: &'static str, limit: u64 },
}

impl Fault {
    /// Gives the signal that Linux sends for the fault, or `None` if Linux has no such fault.
    pub fn signal(&self) -> Option<u8> {
        match *self {
            Self::Unmapped { .. } | Self::Protected { .. } => Some(SIGSEGV),
            Self::PastEndOfFile { .. } | Self::MisalignedAtomic { .. } => Some(SIGBUS),
            Self::Unsupported { .. } | Self::Illegal { .. } => Some(SIGILL),
            Self::SignalFrame { .. } | Self::DamagedSignalFrame => Some(SIGSEGV),
            Self::Trap => Some(SIGTRAP),
            Self::Signal(signal) => Some(signal as u8),
            _ => None,
        }
    }

    /// Gives the address that could not be reached, if that is what went wrong.
    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Unmapped { address, .. } | Self::Protected { address, .. } | Self::PastEndOfFile { address, .. } => {
                Some(*address)
            }
            Self::Transfer(fault) => fault.address(),
            _ => None,
        }
    }
}

fn describe(access: Access, address: Address, size: u64) -> String {
    match (access, size) {
        (Access::Execute, _) => format!("jump to {address}"),
        (_, 1) => format!("{access} of 1 byte at {address}"),
        _ => format!("{access} of {size} bytes at {address}"),
    }
}

/// Gives the end of the message about a signal, which names its usual cause or else the signal.
fn signal_hint(signal: u64) -> String {
    match signal as u8 {
        SIGABRT => ", as `abort` does".into(),
        signal => format!(" ({}), which kills it", signal_name(signal)),
    }
}

/// Says what memory must be if it is mapped and yet refuses this access.
fn refusal(access: Access) -> &'static str {
    match access {
        Access::Read => "protected",
        Access::Write => "read-only",
        Access::Execute => "not code",
    }
}
