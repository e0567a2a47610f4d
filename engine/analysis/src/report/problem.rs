//! The details that each kind of report carries to the debugger. These are plain data, and must not know any check.

use kscript_machine::{Access, CoreId, Fault, Register, Time};

use crate::guest::Moment;
use crate::program::Family;
use crate::shadow::Origin;

/// What went wrong.
#[derive(Clone, Debug)]
pub enum Problem {
    /// An access of `size` bytes reaches memory that it may not touch, first at `address`.
    Forbidden { access: Access, address: u64, size: u64, style: Style },
    /// A block that has been freed is freed or reallocated.
    FreedAgain,
    /// A pointer that is not the start of a heap block is freed or reallocated.
    NeverAllocated { address: u64, freed_by: Family },
    /// A block is freed by another family of functions than the one that allocated it.
    WrongFamily { allocated_by: Family, freed_by: Family },
    /// The byte at `address` is in both the source and the destination of a copy, or of a transfer.
    Overlap { address: u64, is_transfer: bool },
    /// A vector access to elements of `size` bytes starts at an address that is no multiple of that.
    Misaligned { access: Access, address: u64, size: u64 },
    /// Two lanes of one store, in no defined order, write different values to the byte at `address`.
    LaneCollision { address: u64, lanes: [usize; 2], is_strided: bool },
    /// The machine has refused an access.
    Fault(Fault),
    /// A system call has failed with `EFAULT`, because of this access.
    BadPointer(Fault),
    /// An undefined value is used.
    Undefined { usage: Use, origin: Origin },
    /// A NaN or an infinity that was made from finite values leaves the program.
    NonFinite { usage: Use, origin: Origin },
    /// Nothing orders the present access, `this`, after the earlier one, `other`.
    Race {
        address: u64,
        this: Side,
        other: Side,
        /// Whether the other access is over. A transfer is not over until it has been waited for.
        has_landed: bool,
        /// The hand-overs that may have been meant to order the two accesses, the latest first.
        hand_overs: Vec<HandOver>,
    },
    /// A core ends without having waited for its transfer to the address `to`.
    Pending { started: Moment, to: u64, tag: u8 },
    /// A trace range lacks its stop, or with no `started` it lacks its start.
    Unpaired { id: i64, started: Option<Moment> },
    /// A function returns without having restored a register.
    Breach(Breach),
    /// A vector instruction depends on the `vl` and `vtype` from before a call or a system call.
    StaleConfiguration { called_at: Time },
    /// Nothing points at blocks that were allocated at one place. Only other lost blocks point at the `indirect` ones.
    Leak { direct: Lost, indirect: Lost },
}

/// A callee-saved register, or `sp`, that a function has changed.
#[derive(Clone, Copy, Debug)]
pub struct Breach {
    pub register: Register,
    pub before: u64,
    pub after: u64,
    pub called_at: Time,
}

/// An amount of leaked memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lost {
    pub bytes: u64,
    pub blocks: u64,
}

/// What a tainted value was needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Branch,
    Address,
    /// The value is the length or the type that a `vsetvl` asks for.
    Length,
    /// The value is the mask of a vector access.
    Mask,
    /// The value decides where a string function stops, or what it returns.
    StringFunction,
    /// The value is an argument of one of the device's calls.
    Argument,
    SystemCall,
    ExitCode,
    Printed,
    /// The value is stored to a peripheral.
    Peripheral,
    /// The program has asked whether the value is defined, by one of Valgrind's client requests.
    Checked,
    /// The value is the result of the launched function.
    Result,
    /// The value is stored in an output, at this address.
    Output(u64),
}

/// The manner in which memory is accessed, which decides what the access can race with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Style {
    /// The access cannot be atomic: it is a vector's, a misaligned one, or part of a copy by the library.
    Bulk,
    /// The access is to an aligned scalar. A relaxed atomic load or store is the same instruction.
    Word,
    /// The access is to an aligned scalar that an atomic has accessed before.
    Flag,
    /// The access is an atomic instruction's, or a load or store that is known to be atomic.
    Atomic,
    /// The access is to the bytes that an atomic instruction leaves unchanged. An atomic of a byte or two is done on
    /// their whole word, so these may belong to another variable.
    Enclosing,
    /// The access is the library's own business, which is taken to be right.
    Hidden,
    /// The access stands for a `free` of the bytes.
    Free,
    /// The access is a DMA transfer's.
    Transfer { tag: u8 },
}

impl Style {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::Enclosing)
    }

    /// Says whether the access is to an aligned scalar in the user's code, or is an atomic.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Word | Self::Flag) || self.is_atomic()
    }

    pub fn is_transfer(self) -> bool {
        matches!(self, Self::Transfer { .. })
    }
}

/// One of the two accesses of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub core: CoreId,
    pub pc: u64,
    /// The low half of a hash of the instruction and of the user's calls that led to it.
    pub(crate) place: u32,
    pub access: Access,
    pub style: Style,
    /// Whether the access is to a scalar of less than four bytes.
    pub is_narrow: bool,
    /// Whether the access is a store to what the core has just loaded, as in `n++`.
    pub is_update: bool,
    /// The time of a transfer or a `free`. Any other access is the last that `pc` made to the address.
    pub time: Option<Time>,
}

/// A store by the core of a race's first access, and the load by which the core of its second read that store.
#[derive(Clone, Copy, Debug)]
pub struct HandOver {
    pub address: u64,
    pub store: Side,
    pub load: Side,
    pub loaded_at: Time,
    /// Whether the race's first access is ordered before the store.
    pub has_release: bool,
    /// Whether the load is ordered before the race's second access.
    pub has_acquire: bool,
}
