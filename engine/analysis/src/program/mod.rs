//! What the checks are told about a process's program: which code is the user's, and what its library functions do.
//!
//! The debugger works this out from each ELF object, as the process maps it. Nothing here may know DWARF.

mod arithmetic;
mod code_map;
mod object;
mod roles;
mod strings;

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::{CoreId, System};

pub(crate) use arithmetic::{Number, QUAD, Routine, top_word};
pub(crate) use code_map::{CodeMap, Destination};
pub use object::{Object, Operators, Owner, Variable};
pub(crate) use roles::AllocatorFunction;
pub use roles::{Family, Role};
pub(crate) use strings::StringFunction;

/// The source of a [`Program`] for each process, which the checker asks whenever a process's objects change.
pub trait Describer {
    /// Describes the program of a core's process, with the objects that it has mapped now.
    fn describe(&self, system: &System, core: CoreId) -> Program;
}

/// The questions about the user's code that are too costly to answer in advance.
pub trait DebugInfo {
    /// Describes the function whose own code holds an address.
    fn function_at(&self, pc: u64) -> Function;
    /// Lists the arrays and records in the frame of the function at `pc`. They do not overlap.
    fn stack_variables(&self, pc: u64, vlenb: u64) -> Rc<[StackVariable]>;
}

/// How a function was made, which says how far it is bound by the calling convention.
#[derive(Clone, Copy, Default)]
pub struct Function {
    /// A number for its compilation unit, if a compiler is known to have made it. Assembly has none.
    pub unit: Option<u64>,
    /// Whether other object files can call it.
    pub is_global: bool,
}

/// An array or a record in a function's frame.
pub struct StackVariable {
    pub name: Rc<str>,
    /// Whether `offset` counts from the function's present `sp`, as against the one that it was entered with.
    pub is_from_sp: bool,
    pub offset: i64,
    pub size: u64,
    pub element_size: Option<u64>,
}

/// The facts about one process's program that its instructions do not show.
#[derive(Clone, Default)]
pub struct Program {
    /// The executable, and then the other objects that are mapped.
    pub objects: Vec<Rc<Object>>,
    /// Whether the program is linked with a C library.
    pub has_library: bool,
    /// The size of the widest float that is passed in a float register.
    pub float_abi_bytes: usize,
    /// The memory that the executable gives a value to.
    pub extents: Vec<Range<u64>>,
    /// The unused bytes between variables.
    pub gaps: Vec<Range<u64>>,
    /// Whether a core's accesses take effect in program order, so that every load acquires and every store releases.
    pub is_in_order: bool,
    /// If the checks wait for a call of some function, these are its entries in the objects that are mapped.
    pub check_from: Option<Vec<u64>>,
    /// A number that differs between executables, whose addresses may be the same.
    pub id: u64,
    pub debug_info: Option<Rc<dyn DebugInfo>>,
    pub describer: Option<Rc<dyn Describer>>,
}

impl Program {
    /// Returns the object that holds an address. All that lies in no other object counts as the executable's.
    pub(crate) fn object_at(&self, address: u64) -> Option<&Object> {
        let (executable, libraries) = self.objects.split_first()?;
        Some(libraries.iter().find(|library| library.span.contains(&address)).unwrap_or(executable))
    }

    pub(crate) fn owner_of(&self, pc: u64) -> Owner {
        self.object_at(pc).map_or(Owner::User, |object| object.owner_of(pc))
    }

    /// Returns the role of the function that starts at an address.
    pub(crate) fn role_at(&self, entry: u64) -> Option<Role> {
        self.object_at(entry)?.roles.get(&entry).copied()
    }

    /// Says whether the compiler has listed the load or store at `pc` as atomic.
    #[inline]
    pub(crate) fn is_atomic(&self, pc: u64) -> bool {
        self.objects.iter().any(|object| !object.atomics.is_empty() && object.atomics.contains(&pc))
    }

    pub(crate) fn operators(&self) -> Operators {
        self.objects.iter().map(|object| object.operators).max().unwrap_or_default()
    }

    pub(crate) fn may_inline_allocator(&self) -> bool {
        self.objects.iter().any(|object| object.may_inline_allocator)
    }

    pub(crate) fn function_at(&self, pc: u64) -> Function {
        self.debug_info.as_ref().map(|info| info.function_at(pc)).unwrap_or_default()
    }

    /// Returns the global variable that holds an address, or else the bytes around the address that none holds.
    pub(crate) fn global_at(&self, address: u64) -> Result<&Variable, Range<u64>> {
        let mut gap = 0..u64::MAX;
        for variables in self.objects.iter().map(|object| &object.variables) {
            let (before, rest) = variables.split_at(variables.partition_point(|it| it.bytes.end <= address));
            match rest.first() {
                Some(variable) if variable.bytes.start <= address => return Ok(variable),
                Some(next) => gap.end = gap.end.min(next.bytes.start),
                None => {}
            }
            gap.start = gap.start.max(before.last().map_or(0, |previous| previous.bytes.end));
        }
        Err(gap)
    }
}
