//! What is known about one address space: its program, its shadow memory, its heap and its cores.
//!
//! `fork` copies a space, which is cheap. This module must not know any other space, or any check.

use std::ops::Range;

use kscript_machine::{CoreId, ProcessId, Time};
use rangemap::{RangeMap, RangeSet};

use super::heap::Heap;
use super::pools::Pools;
use crate::program::{CodeMap, Program};
use crate::shadow::ShadowMemory;

/// Memory that other processes may have mapped too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SharedMemory {
    /// The number of the file, or of the anonymous memory.
    pub object: u64,
    /// The address that its first byte would have in this space.
    pub base: u64,
    pub is_writable: bool,
}

/// The parts of the context that each address space has for itself. Each part guards its own fields.
#[derive(Clone)]
pub struct Space {
    pub id: ProcessId,
    pub code: CodeMap,
    pub memory: ShadowMemory,
    pub heap: Heap,
    pub pools: Pools,
    /// The bytes that the machine itself refuses to write, so that a write there faults and may be handled.
    pub protected: RangeSet<u64>,
    pub shared: RangeMap<u64, SharedMemory>,
    /// The cores that have started here and have not ended.
    pub cores: Vec<CoreId>,
    /// When the space was made. The blocks from before then are the parent's.
    pub made_at: Time,
    /// Whether the order between cores matters: races are looked for, and several cores have reached this memory.
    pub is_concurrent: bool,
    pub phase: Phase,
}

/// How much of an address space's life the checks have seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Checked,
    /// Its cores run unseen until one of them calls the function that the checks start from.
    Waiting,
    /// They have done so, and the space may have heap blocks that are not known.
    CheckedLate,
}

impl Space {
    pub fn new(id: ProcessId, program: Program, memory: ShadowMemory, made_at: Time) -> Self {
        Self {
            id,
            phase: if program.check_from.is_some() { Phase::Waiting } else { Phase::Checked },
            code: CodeMap::new(program),
            memory,
            heap: Heap::default(),
            pools: Pools::default(),
            protected: RangeSet::new(),
            shared: RangeMap::new(),
            cores: Vec::new(),
            made_at,
            is_concurrent: false,
        }
    }

    /// Says whether this space can write memory that another may read.
    pub fn shares_writable_memory(&self) -> bool {
        self.shared.iter().any(|(_, shared)| shared.is_writable)
    }

    /// Forgets what lay behind bytes that are unmapped, or mapped anew.
    pub fn forget_mapping(&mut self, bytes: &Range<u64>) {
        if !bytes.is_empty() {
            self.pools.forget_blocks_in(bytes.clone());
            self.protected.remove(bytes.clone());
            self.shared.remove(bytes.clone());
        }
    }
}
