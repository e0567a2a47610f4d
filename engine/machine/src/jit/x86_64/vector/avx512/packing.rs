//! Emits the instructions that pack lanes together or spread them out: `vcompress`, and the accesses to segments.

use dynasmrt::DynamicLabel;

use super::chunk::{A, ACTIVE, B, Chunk, FOUND, T, XMM_BYTES, ZMM_BYTES};
use super::encoding::{Evex, LOAD, Operand, STORE, VINSERTI32X4, VINSERTI64X4, VPCOMPRESS};
use super::tables::{MAX_TABLE_BYTES, TABLE, permute};
use crate::jit::plan::ir::{Compress, Elements, Lanes};
use crate::jit::x86_64::access;
use crate::jit::x86_64::assembler::{Assembler, RDI, RSI};
use crate::jit::x86_64::vector::VL;

pub fn compress(asm: &mut Assembler, plan: Compress, vl: Option<usize>, vlenb: usize) {
    let width = plan.lanes.bytes;
    let (chunk, done) = (Chunk::new(plan.vlmax, width, width, vlenb), asm.label());
    // `rdi` points to the next lane of the result.
    let next = Operand::Memory { base: RDI, rcx_scale: None, displacement: 0 };
    emit!(asm; mov rax, [rbp + context!(vector_registers)]; lea rdi, [rax + plan.result_offset]);
    chunk.each(asm, vl, done, move |asm, chunk| {
        let chunk = chunk.activate(asm, Some(plan.mask_offset));
        chunk.load(asm, A, plan.lanes);
        if plan.vlmax <= chunk.lanes {
            chunk.copy(asm, T, next);
            chunk.op(VPCOMPRESS).merging(ACTIVE).unary(asm, A, T);
            return chunk.op(STORE).unary(asm, T, next);
        }
        chunk.op(VPCOMPRESS).merging(ACTIVE).unary(asm, A, A);
        emit!(asm; push rdx; popcnt rdx, rsi; mov rsi, -1; bzhi rsi, rsi, rdx);
        FOUND.set(asm, RSI);
        chunk.op(STORE).merging(FOUND).unary(asm, A, next);
        emit!(asm; shl edx, width.ilog2() as i8; add rdi, rdx; pop rdx);
    });
}

fn chunk_of(plan: &Elements, vlenb: usize) -> Chunk {
    let largest = if plan.fields * ZMM_BYTES > MAX_TABLE_BYTES { ZMM_BYTES / 2 } else { ZMM_BYTES };
    Chunk::new(plan.vlmax, plan.element_bytes, plan.element_bytes, vlenb.min(largest))
}

pub fn can_move_segments(plan: &Elements, vlenb: usize) -> bool {
    plan.fields * chunk_of(plan, vlenb).size() <= MAX_TABLE_BYTES
}

/// Emits an access to segments at the address in `rdi`, and the label `done` after it.
pub fn move_segments(
    asm: &mut Assembler,
    plan: Elements,
    vl: Option<usize>,
    vlenb: usize,
    missed: DynamicLabel,
    done: DynamicLabel,
) {
    let (chunk, segment_bytes) = (chunk_of(&plan, vlenb), (plan.fields * plan.element_bytes) as i32);
    // The last chunk is accessed whole, so all of it must lie in the page.
    let lanes = chunk.lanes as i32;
    emit!(asm; mov edx, [rbx + VL]; add edx, lanes - 1; and edx, -lanes; imul edx, edx, segment_bytes; lea rdx, [rdi + rdx - 1]);
    access::find_addend_of_range(asm, RDI, plan.is_store, missed);
    emit!(asm; add rdi, rdx; mov rax, [rbp + context!(vector_registers)]);
    chunk.each(asm, vl, done, move |asm, chunk| {
        if plan.is_store {
            store_segments(asm, &plan, chunk);
        } else {
            load_segments(asm, &plan, chunk);
        }
        emit!(asm; add rdi, lanes * segment_bytes);
    });
}

fn field(plan: &Elements, index: usize) -> Lanes {
    Lanes::in_registers(plan.offset + index as i32 * plan.field_distance, plan.element_bytes)
}

fn in_memory(offset: usize) -> Operand {
    Operand::Memory { base: RDI, rcx_scale: None, displacement: offset as i32 }
}

/// Fills a table from runs of bytes that are each as large as a chunk.
fn fill_table(asm: &mut Assembler, chunk: Chunk, runs: impl Iterator<Item = Operand>) {
    let (size, insert) = (chunk.size(), if chunk.size() == XMM_BYTES { VINSERTI32X4 } else { VINSERTI64X4 });
    for (index, run) in runs.enumerate() {
        let register = TABLE + (index * size / ZMM_BYTES) as u8;
        match index * size % ZMM_BYTES / size {
            0 => chunk.op(LOAD).unary(asm, register, run),
            place => Evex::new(insert, ZMM_BYTES).with(place as u8).binary(asm, register, register, run),
        }
    }
}

fn load_segments(asm: &mut Assembler, plan: &Elements, chunk: Chunk) {
    fill_table(asm, chunk, (0..plan.fields).map(|index| in_memory(index * chunk.size())));
    let chunk = chunk.activate_if_needed(asm, false);
    for index in 0..plan.fields {
        let picks = chunk.constant(asm, |lane| (lane * plan.fields + index) as u64);
        chunk.copy(asm, B, picks);
        permute(asm, chunk, plan.fields * chunk.size());
        chunk.store(asm, A, field(plan, index));
    }
}

fn store_segments(asm: &mut Assembler, plan: &Elements, chunk: Chunk) {
    let (fields, lanes) = (plan.fields, chunk.lanes);
    fill_table(asm, chunk, (0..fields).map(|index| chunk.address(field(plan, index))));
    for piece in 0..fields {
        let picks = chunk.constant(asm, |lane| {
            (piece * lanes + lane) as u64 % fields as u64 * lanes as u64 + ((piece * lanes + lane) / fields) as u64
        });
        chunk.copy(asm, B, picks);
        permute(asm, chunk, fields * chunk.size());
        let (store, to) = (chunk.op(STORE), in_memory(piece * chunk.size()));
        // These are the elements that are left to store, from this piece on.
        match chunk.place.map(|(_, left)| (left * fields).saturating_sub(piece * lanes)) {
            Some(0) => break,
            Some(left) if left >= lanes => {
                store.unary(asm, A, to);
                continue;
            }
            Some(left) => asm.load_immediate(RSI, (1 << left) - 1),
            None => emit!(asm
                ; push rdx
                ; xor esi, esi
                ; imul edx, edx, fields as i32
                ; sub edx, (piece * lanes) as i32
                ; jbe >counted
                ; not rsi
                ; cmp edx, 64
                ; jae >counted
                ; bzhi rsi, rsi, rdx
                ; counted:
                ; pop rdx
            ),
        }
        ACTIVE.set(asm, RSI);
        store.merging(ACTIVE).unary(asm, A, to);
    }
}
