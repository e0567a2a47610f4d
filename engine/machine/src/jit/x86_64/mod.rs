//! The back end for x86-64 with AVX2, FMA and BMI2, and AVX-512 if the host has it. It turns a plan into machine code, and never looks at an opcode.
//!
//! | Host register | Use |
//! |---|---|
//! | `rbx` | The middle of the core's integer registers, so that each is within a short displacement |
//! | `rbp` | The memory, with its TLB and the `Context` |
//! | `r12` | The budget: how many instructions may still retire |
//! | `rax`, `rcx`, `rdx`, `xmm0` to `xmm2` | Scratch |
//! | `rsi`, `rdi`, `ymm3` to `ymm6` | Scratch in a region with vector code, and otherwise guest registers |
//! | `zmm16` and up, and the mask registers | Scratch |
//! | The others | Guest registers |
//!
//! A translation is laid out as its stubs, its blocks, their cold paths, their outer entries and the constants. An
//! outer entry loads the guest's registers from the core, and jumps to its block.
// The assembler's macro converts each operand, even one that has the right type already.
#![allow(clippy::useless_conversion)]

#[macro_use]
mod assembler;
mod abi;
mod access;
mod block;
mod calls;
mod control;
mod conversions;
mod float;
mod integer;
mod journal;
mod links;
mod registers;
mod screening;
mod short;
mod stubs;
mod vector;

use super::code_memory::{EntryOffsets, MachineCode};
use super::context::Context;
use super::directory::{Directory, Layout};
use super::plan::ir::{Region, VectorOperation};
use super::plan::{Host, RegisterBudget};
use crate::arithmetic::simd::Simd;
use crate::hart::Core;
use crate::memory::Memory;
use crate::probe::{JournalReader, Screen};
use access::Addresses;
use assembler::Assembler;
use block::BlockEmitter;
use links::Linker;
use registers::Registers;

/// The back end. A value of this type proves that the host has the features which the code needs.
#[derive(Clone, Copy)]
pub struct Backend {
    has_avx512: bool,
}

impl Backend {
    /// With `is_baseline`, the code uses only the features that the back end cannot do without.
    pub fn detect(is_baseline: bool) -> Option<Self> {
        Simd::detect().map(|_| Self { has_avx512: !is_baseline && vector::detect_avx512() })
    }

    /// Emits a region. With `expects_mirror`, scalar accesses try the memory's mirror first.
    pub fn assemble(
        self,
        region: &Region,
        layout: Layout,
        expects_mirror: bool,
        directory: &mut Directory,
    ) -> Option<MachineCode> {
        let mut asm = Assembler::new();
        let registers = Registers::new(&region.registers, region.xlen);
        let mut linker = Linker::new(&mut asm, region, layout, directory);
        stubs::emit_stubs(&mut asm, &registers, &mut linker, region);

        let mut inner_entries = Vec::new();
        for (index, block) in region.blocks.iter().enumerate() {
            inner_entries.push(asm.offset());
            let next = region.blocks.get(index + 1).map(|next| next.start);
            let addresses = Addresses::new(expects_mirror, region.rules.is_some());
            let unit = vector::Unit { has_avx512: self.has_avx512, vlenb: region.vlenb };
            BlockEmitter::new(&mut asm, &registers, &mut linker, addresses, unit).block(block, next);
        }
        asm.emit_cold_paths();

        let mut entries = Vec::new();
        for (block, inner) in region.blocks.iter().zip(inner_entries) {
            entries.push(EntryOffsets { inner, outer: asm.offset() });
            let start = linker.label_of(block);
            emit!(asm; call ->reload; jmp =>start);
        }
        Some(MachineCode { bytes: asm.finish()?, entries })
    }

    #[inline(always)]
    pub fn set_trampolines<S: Screen>(self, context: &mut Context) {
        abi::set_trampolines::<S>(context);
    }

    #[inline(always)]
    pub fn set_preview<J: JournalReader>(self, context: &mut Context) {
        abi::set_preview::<J>(context);
    }

    /// Runs translated code until it stops.
    ///
    /// # Safety
    /// `prologue` is the start of code that `assemble` made, and `entry` is an outer entry of such code. All the
    /// assumptions that the `jit` module lists hold.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub unsafe fn enter(self, prologue: *const u8, entry: *const u8, core: &mut Core, memory: &mut Memory) {
        // SAFETY: `abi::enter` has the same requirements as this function, and the caller has met them.
        unsafe { abi::enter(prologue, entry, core, memory) }
    }
}

impl Host for Backend {
    fn register_budget(&self, has_vectors: bool) -> RegisterBudget {
        registers::budget(has_vectors)
    }

    fn can_emit(&self, operation: &VectorOperation, vlenb: usize) -> bool {
        vector::can_emit(operation, vector::Unit { has_avx512: self.has_avx512, vlenb })
    }
}
