//! Follows a call through a stub of the procedure linkage table (PLT), and through the dynamic loader's resolver, to
//! the function that it means. It knows no lines.

use kscript_symbols::Symbols;

use crate::program::code::ControlTransfer;

/// Where a call is on its way to a function of another object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leg {
    Stub,
    /// The stub's slot had not been filled, and has led to the table's header.
    Header,
    /// The loader is looking the function up, and will then jump to it.
    Resolver,
}

impl Leg {
    /// Returns the leg that a core is on, once an instruction has taken it to `pc`. It is `None` at the function.
    pub fn after(self, symbols: &Symbols, transfer: ControlTransfer, pc: u64) -> Option<Self> {
        if transfer != (ControlTransfer::Jump { target: None }) {
            return Some(self);
        }
        match self {
            Self::Stub if symbols.is_plt(pc) => Some(Self::Header),
            Self::Header if symbols.object_at(pc).is_some_and(|object| object.is_loader()) => Some(Self::Resolver),
            Self::Stub | Self::Header | Self::Resolver => None,
        }
    }
}
