//! Emits transfers of control to a guest address, whether that is in this region, in another, or not translated.
//!
//! The guest's calls are the host's calls, so that the host predicts the returns. The code that a call returns to, its
//! *landing*, checks the guest's address, so nothing relies on calls and returns pairing up. A landing starts with a
//! `nop` that holds its layout's number, by which a return knows whether the registers can stay where they are.

use std::mem::offset_of;

use dynasmrt::DynamicLabel;
use rustc_hash::FxHashMap;

use super::assembler::Assembler;
use crate::jit::directory::{Directory, Entry, JUMP_CACHE_ENTRIES, Layout};
use crate::jit::plan::ir::{Block, Region};

/// The offsets of the fields of a directory's entry.
pub const LAYOUT: i32 = offset_of!(Entry, layout) as i32;
pub const OUTER: i32 = offset_of!(Entry, outer) as i32;
const INNER: i32 = offset_of!(Entry, inner) as i32;

/// The encoding of `nop [rax + number]`, up to the number.
const LANDING_NOP: [u8; 3] = [0x0f, 0x1f, 0x80];

/// Emits the `nop` with which a landing starts.
pub fn mark_landing(asm: &mut Assembler, layout: Layout) {
    emit!(asm; .bytes LANDING_NOP; .u32 layout.number());
}

/// The way to a block outside the region.
#[derive(Clone, Copy)]
struct Link {
    address: i64,
    own_layout: i32,
}

impl Link {
    /// Puts the link in `rcx`, and compares its layout with this region's.
    fn load(self, asm: &mut Assembler) {
        emit!(asm; mov rcx, QWORD self.address; cmp DWORD [rcx + LAYOUT], self.own_layout);
    }

    fn jump(self, asm: &mut Assembler) {
        self.load(asm);
        emit!(asm; jne ->follow_link; jmp QWORD [rcx + INNER]);
    }
}

/// Knows where the region's own blocks are, and how to reach others.
pub struct Linker<'a> {
    directory: &'a mut Directory,
    layout: Layout,
    blocks: FxHashMap<u64, DynamicLabel>,
}

impl<'a> Linker<'a> {
    pub fn new(asm: &mut Assembler, region: &Region, layout: Layout, directory: &'a mut Directory) -> Self {
        let blocks = region.blocks.iter().map(|block| (block.start, asm.label())).collect();
        Self { directory, layout, blocks }
    }

    /// The label at which one of the region's blocks is entered when its registers are already loaded.
    pub fn label_of(&self, block: &Block) -> DynamicLabel {
        self.blocks[&block.start]
    }

    fn layout_number(&self) -> i32 {
        self.layout.number() as i32
    }

    fn link(&mut self, pc: u64) -> Link {
        Link { address: self.directory.link_address(pc) as i64, own_layout: self.layout_number() }
    }

    /// Returns a label at which the guest goes on at `pc`.
    pub fn branch_target(&mut self, asm: &mut Assembler, pc: u64) -> DynamicLabel {
        if let Some(&label) = self.blocks.get(&pc) {
            return label;
        }
        let link = self.link(pc);
        asm.cold(move |asm| link.jump(asm))
    }

    /// Goes on at `pc`. That takes no jump if it is `next`, the block whose code follows.
    pub fn jump(&mut self, asm: &mut Assembler, pc: u64, next: Option<u64>) {
        match self.blocks.get(&pc) {
            Some(_) if next == Some(pc) => {}
            Some(&label) => emit!(asm; jmp =>label),
            None => self.link(pc).jump(asm),
        }
    }

    /// Calls the guest's function at `pc`. A landing must follow.
    pub fn call(&mut self, asm: &mut Assembler, pc: u64) {
        if let Some(&label) = self.blocks.get(&pc) {
            emit!(asm; call =>label);
        } else {
            self.link(pc).load(asm);
            emit!(asm; lea rdx, [->follow_link]; cmove rdx, [rcx + INNER]; call rdx);
        }
    }

    /// Puts the jump cache's entry for the address in `rax` in `rcx`, and compares the entry's address with `rax`.
    pub fn probe_jump_cache(&mut self, asm: &mut Assembler) {
        let cache = self.directory.jump_cache_address() as i64;
        // The index is the address without its lowest bit, so the shift is one less than an entry's size needs.
        let shift = size_of::<Entry>().ilog2() - 1;
        let mask = (2 * JUMP_CACHE_ENTRIES as i32 - 2) << shift;
        emit!(asm
            ; rorx ecx, eax, 32 - shift as i8
            ; and ecx, mask
            ; mov rdx, QWORD cache
            ; add rcx, rdx
            ; cmp rax, [rcx]
        );
    }

    /// Goes on at the address in `rax`. An odd address is in no entry, so only the stub needs to clear the lowest bit.
    pub fn jump_indirect(&mut self, asm: &mut Assembler) {
        self.probe_jump_cache(asm);
        emit!(asm
            ; jne ->dispatch
            ; cmp DWORD [rcx + LAYOUT], self.layout_number()
            ; jne ->dispatch
            ; jmp QWORD [rcx + INNER]
        );
    }

    /// Calls the guest's function at the address in `rax`. A landing must follow.
    pub fn call_indirect(&mut self, asm: &mut Assembler) {
        self.probe_jump_cache(asm);
        emit!(asm
            ; lea rdx, [->dispatch]
            ; jne >missed
            ; cmp DWORD [rcx + LAYOUT], self.layout_number()
            ; cmove rdx, [rcx + INNER]
            ; missed:
            ; call rdx
        );
    }

    /// Returns to the address in `rax`, by way of the latest call's landing. The host's flags say "equal" there only
    /// if the registers are still loaded.
    pub fn emit_return(&self, asm: &mut Assembler) {
        emit!(asm
            ; mov rcx, [rsp]
            ; cmp DWORD [rcx + LANDING_NOP.len() as i32], self.layout_number()
            ; jne ->return_to_other_layout
            ; ret
        );
    }

    /// Emits the landing of a call whose return address is `expected`. The real one arrives in `rax`.
    pub fn landing(&self, asm: &mut Assembler, expected: u64) {
        mark_landing(asm, self.layout);
        let loaded = asm.label();
        let from_other_layout = asm.cold(move |asm| emit!(asm; call ->reload; jmp =>loaded));
        emit!(asm; jne =>from_other_layout; =>loaded);
        match i32::try_from(expected) {
            Ok(expected) => emit!(asm; cmp rax, expected),
            Err(_) => emit!(asm; mov rcx, QWORD expected as i64; cmp rax, rcx),
        }
        emit!(asm; jne ->unexpected_return);
    }
}
