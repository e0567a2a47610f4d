//! Says which kind of storage an address or a value is in. It knows nothing of what is stored there.

use kscript_machine::{Address, CoreId, RegionKind};
use kscript_symbols::ObjectId;

use super::handle::Handle;
use crate::program::Program;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    /// Each core has its own copy of this memory.
    Local,
    Stack,
    Register,
    Code,
    /// This is memory outside the ELF, on a target that cannot say what it is.
    Remote,
}

impl Space {
    /// Returns the word by which scripts know the space.
    pub fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Local => "local",
            Self::Stack => "stack",
            Self::Register => "register",
            Self::Code => "code",
            Self::Remote => "remote",
        }
    }

    /// Returns the space of the data at an address, or `None` where nothing is mapped.
    pub fn at(target: &dyn Target, program: &Program, core: CoreId, address: Address) -> Option<Self> {
        if target.introspection().is_none() {
            // An executable that has not been moved may have wide gaps between its segments, as firmware does.
            let is_in_elf = match program.symbols().object_at(address.0) {
                Some(object) if object.bias() != 0 => true,
                _ => {
                    program.symbols().object(ObjectId::EXECUTABLE).bias() == 0
                        && program.image().extents().any(|extent| extent.contains(&address.0))
                }
            };
            return Some(if is_in_elf { Self::Global } else { Self::Remote });
        }
        Some(match target.region_at(core, address)? {
            RegionKind::Local => Self::Local,
            RegionKind::Stack(_) => Self::Stack,
            RegionKind::Segment { .. } | RegionKind::Mapping { .. } | RegionKind::Buffer(_) => Self::Global,
        })
    }

    /// Returns the space of a value. A computed result is in none, and nor is a value at a wild address.
    pub fn of(target: &dyn Target, program: &Program, handle: &Handle) -> Option<Self> {
        match handle.address() {
            Some(address) => Self::at(target, program, handle.core(), address),
            None => handle.value().place.is_in_register().then_some(Self::Register),
        }
    }
}
