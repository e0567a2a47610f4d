//! Emits the formulas that take lanes from other places: gathers, slides and `viota`.
//!
//! A *table* is a run of lanes that waits in up to four host registers, from which one permutation picks a chunk.

use super::chunk::{A, ACTIVE, B, Chunk, D, FOUND, KEPT, T, U, ZMM_BYTES};
use super::encoding::{
    Evex, LOAD, Mask, Operand, VPADD, VPBLENDM, VPBROADCAST_GPR, VPCMPU, VPERM, VPERMI2, VPSUB, VPTESTM, VPXOR,
    relation,
};
use crate::jit::plan::ir::{Lanewise, Pick, Table};
use crate::jit::x86_64::assembler::{Assembler, RAX, RDI, RSI};
use crate::jit::x86_64::vector::VL;

/// The first of the host registers that hold a table.
pub const TABLE: u8 = 16;
pub const MAX_TABLE_BYTES: usize = 4 * ZMM_BYTES;

pub fn can_pick(table: Table, lane: Pick, plan: &Lanewise) -> bool {
    // A slide's lane plus its distance must fit in a lane.
    let has_room = lane == Pick::Indexed || plan.lane_bytes > 1 || table.lanes <= 128;
    has_room
        && table.lanes * plan.lane_bytes <= MAX_TABLE_BYTES
        && plan.second.is_none_or(|it| it.bytes <= plan.lane_bytes)
}

/// Sets `A` to the lanes of a table of `bytes` bytes whose numbers are in `B`. It ignores their upper bits, and may
/// overwrite `T` and `FOUND`.
pub fn permute(asm: &mut Assembler, chunk: Chunk, bytes: usize) {
    let width = chunk.lane_bytes;
    if bytes <= ZMM_BYTES {
        // The host has this instruction for wide lanes only in wide registers.
        return Evex::new(VPERM.of(width), bytes.next_power_of_two().max(chunk.size()).max(32))
            .binary(asm, A, B, TABLE);
    }
    let from_pair = |asm: &mut Assembler, to, first| {
        chunk.copy(asm, to, B);
        Evex::new(VPERMI2.of(width), ZMM_BYTES).binary(asm, to, first, first + 1);
    };
    from_pair(asm, A, TABLE);
    if bytes > 2 * ZMM_BYTES {
        from_pair(asm, T, TABLE + 2);
        let upper_pair = chunk.splat(asm, (2 * ZMM_BYTES / width) as u64);
        chunk.op(VPTESTM).binary(asm, FOUND.0, B, upper_pair);
        chunk.op(VPBLENDM).merging(FOUND).binary(asm, A, A, T);
    }
}

/// Loads the table, before the loop can overwrite any of it.
pub fn prepare_pick(asm: &mut Assembler, chunk: Chunk, table: Table, lane: Pick) {
    let bytes = (table.lanes * chunk.lane_bytes).max(chunk.size());
    let start = Operand::Memory { base: RAX, rcx_scale: None, displacement: table.offset };
    for (register, offset) in (TABLE..).zip((0..bytes).step_by(ZMM_BYTES)) {
        chunk.load_pieces(asm, register, start.plus(offset), bytes.min(ZMM_BYTES));
    }
    if lane == Pick::SlideOneDown {
        emit!(asm; mov esi, [rbx + VL]);
        chunk.op(VPBROADCAST_GPR).unary(asm, KEPT, RSI);
    }
}

/// Computes one chunk. For a slide up, it also sets `ACTIVE` anew.
pub fn pick(asm: &mut Assembler, chunk: Chunk, table: Table, lane: Pick) {
    let bytes = table.lanes * chunk.lane_bytes;
    let compare = |relation| chunk.op(VPCMPU).with(relation);
    match lane {
        Pick::Indexed | Pick::SlideDown => {
            if lane == Pick::SlideDown {
                chunk.number_lanes(asm, U, 0);
                chunk.op(VPADD).binary(asm, B, U, B);
            }
            permute(asm, chunk, bytes);
            let last = chunk.splat(asm, table.lanes as u64 - 1);
            compare(relation::LESS_OR_EQUAL).binary(asm, FOUND.0, B, last);
            chunk.op(LOAD).zeroing(FOUND).unary(asm, A, A);
        }
        Pick::SlideUp => {
            chunk.number_lanes(asm, U, 0);
            compare(relation::GREATER_OR_EQUAL).merging(chunk.active).binary(asm, ACTIVE.0, U, B);
            chunk.op(VPSUB).binary(asm, B, U, B);
            permute(asm, chunk, bytes);
        }
        Pick::SlideOneUp | Pick::SlideOneDown => {
            chunk.copy(asm, D, B);
            chunk.number_lanes(asm, B, if lane == Pick::SlideOneUp { -1 } else { 1 });
            permute(asm, chunk, bytes);
            let beyond =
                if lane == Pick::SlideOneUp { chunk.splat(asm, u64::MAX).into() } else { Operand::Register(KEPT) };
            compare(relation::EQUAL).binary(asm, FOUND.0, B, beyond);
            chunk.op(VPBLENDM).merging(FOUND).binary(asm, A, A, D);
        }
    }
}

/// Computes one chunk of `viota`, as a running sum by doubling steps. `rsi` has the active lanes, and `edi` counts those
/// of earlier chunks that were set.
pub fn count_earlier(asm: &mut Assembler, chunk: Chunk, mask: i32) {
    debug_assert!(chunk.active != Mask::ALL);
    chunk.op(VPBROADCAST_GPR).unary(asm, D, RDI);
    emit!(asm; push rsi);
    chunk.load_mask_bits(asm, mask);
    emit!(asm; and rsi, [rsp]; add rsp, 8);
    FOUND.set(asm, RSI);
    emit!(asm; popcnt rsi, rsi; add edi, esi);

    let ones = chunk.splat(asm, 1);
    chunk.op(LOAD).zeroing(FOUND).unary(asm, A, ones);
    chunk.op(VPSUB).binary(asm, D, D, A);
    chunk.op(VPXOR).binary(asm, U, U, U);
    for step in (0..chunk.lanes.ilog2()).map(|bits| 1 << bits) {
        // A lane with none that far before it takes one of the zeros, which follow the chunk's own lanes.
        let earlier = chunk.constant(asm, |lane| lane.checked_sub(step).unwrap_or(chunk.lanes) as u64);
        chunk.copy(asm, T, earlier);
        chunk.op(VPERMI2).binary(asm, T, A, U);
        chunk.op(VPADD).binary(asm, A, A, T);
    }
    chunk.op(VPADD).binary(asm, A, A, D);
}
