//! The building blocks for one chunk, and the loop over chunks. This module knows nothing of what is computed.
//!
//! `rax` points to the guest's vector registers, and `rdi` to the memory that an instruction accesses. In a loop that
//! is not unrolled, `ecx` is the chunk's first lane and `edx` counts the lanes that are left.

use dynasmrt::DynamicLabel;

use super::encoding::{
    Evex, Family, LOAD, Mask, Operand, STORE, VINSERTI32X4, VINSERTI64X4, VPADD, VPBROADCAST_GPR, VPCMP, VPCMPU,
    extension,
};
use crate::jit::plan::ir::{Lanes, Location};
use crate::jit::x86_64::assembler::{Assembler, RAX, RCX, RDI, RSI};
use crate::jit::x86_64::vector::VL;

/// The host's vector register for a formula's first operand, and for its result.
pub const A: u8 = 0;
/// The register for the second operand.
pub const B: u8 = 1;
/// The register for the old result.
pub const D: u8 = 2;
/// Two registers for temporaries.
pub const T: u8 = 3;
pub const U: u8 = 4;
/// A register for what a formula keeps from one chunk to the next.
pub const KEPT: u8 = 5;

/// The mask of the active lanes, and one for a formula's own use.
pub const ACTIVE: Mask = Mask(1);
pub const FOUND: Mask = Mask(2);

/// The sizes of the host's smallest and largest vector registers.
pub const XMM_BYTES: usize = 16;
pub const ZMM_BYTES: usize = 64;
/// A loop with more chunks than this is not unrolled.
const MAX_UNROLLED_CHUNKS: usize = 16;

/// The shape and the place of the lanes that the code is working on.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub lanes: usize,
    /// The bytes in one lane as it is computed.
    pub lane_bytes: usize,
    /// The most bytes of the guest's registers that one instruction loads or stores.
    piece: usize,
    /// The most lanes that the guest's instruction can have.
    pub capacity: usize,
    /// In an unrolled loop, these are the chunk's first lane and the number of lanes from there on.
    pub place: Option<(usize, usize)>,
    /// The lanes that count.
    pub active: Mask,
}

impl Chunk {
    /// Makes the chunk for at most `capacity` lanes, which take `stored_bytes` each in registers of `vlenb` bytes.
    pub fn new(capacity: usize, stored_bytes: usize, lane_bytes: usize, vlenb: usize) -> Self {
        let piece = vlenb.min(ZMM_BYTES);
        let lanes = ((capacity * stored_bytes).clamp(XMM_BYTES, piece) / stored_bytes).min(ZMM_BYTES / lane_bytes);
        Self { lanes, lane_bytes, piece, capacity, place: None, active: Mask::ALL }
    }

    /// Gives the same lanes at another width.
    pub fn at_width(self, lane_bytes: usize) -> Self {
        Self { lane_bytes, ..self }
    }

    /// The size of the host register that holds the chunk.
    pub fn size(self) -> usize {
        (self.lanes * self.lane_bytes).max(XMM_BYTES)
    }

    /// Gives an instruction on all the chunk's lanes.
    pub fn op(self, family: Family) -> Evex {
        Evex::new(family.of(self.lane_bytes), self.size())
    }

    /// Gives an instruction that works on the active lanes, and so raises flags for no others.
    pub fn active_op(self, family: Family) -> Evex {
        self.op(family).zeroing(self.active)
    }

    /// Sets `FOUND` to the active lanes in which two operands are in this relation.
    pub fn compare(self, asm: &mut Assembler, first: u8, relation: u8, second: impl Into<Operand>, is_signed: bool) {
        let family = if is_signed { VPCMP } else { VPCMPU };
        self.op(family).merging(self.active).with(relation).binary(asm, FOUND.0, first, second);
    }

    pub fn constant(self, asm: &mut Assembler, lane: impl Fn(usize) -> u64) -> DynamicLabel {
        asm.constant_of_size(self.size(), self.lane_bytes, lane)
    }

    pub fn splat(self, asm: &mut Assembler, value: u64) -> DynamicLabel {
        self.constant(asm, |_| value)
    }

    /// Copies a vector register or a constant.
    pub fn copy(self, asm: &mut Assembler, to: u8, from: impl Into<Operand>) {
        self.op(LOAD).unary(asm, to, from);
    }

    /// Puts each lane's number, plus a constant, in a register.
    pub fn number_lanes(self, asm: &mut Assembler, to: u8, added: i64) {
        let first = self.place.map_or(0, |(lane, _)| lane);
        let numbers = self.constant(asm, |lane| ((first + lane) as i64 + added) as u64);
        if self.place.is_some() {
            return self.copy(asm, to, numbers);
        }
        self.op(VPBROADCAST_GPR).unary(asm, to, RCX);
        self.op(VPADD).binary(asm, to, to, numbers);
    }

    /// The address of an operand's part of the chunk.
    pub fn address(self, lanes: Lanes) -> Operand {
        let (base, offset) = match lanes.location {
            Location::Registers(offset) => (RAX, offset),
            Location::Memory => (RDI, 0),
        };
        match self.place {
            Some((lane, _)) => {
                Operand::Memory { base, rcx_scale: None, displacement: offset + (lane * lanes.bytes) as i32 }
            }
            None => Operand::Memory { base, rcx_scale: Some(lanes.bytes), displacement: offset },
        }
    }

    /// Loads `size` bytes of the guest's registers, a piece at a time.
    pub fn load_pieces(self, asm: &mut Assembler, to: u8, from: Operand, size: usize) {
        Evex::new(LOAD.of(8), size.min(self.piece)).unary(asm, to, from);
        let insert = if self.piece == XMM_BYTES { VINSERTI32X4 } else { VINSERTI64X4 };
        for index in 1..size / self.piece {
            Evex::new(insert, size).with(index as u8).binary(asm, to, to, from.plus(index * self.piece));
        }
    }

    /// Loads an operand's part of the chunk, and extends its integers if they are narrower than the chunk's lanes.
    pub fn load(self, asm: &mut Assembler, to: u8, lanes: Lanes) {
        let from = self.address(lanes);
        match lanes.location {
            Location::Memory => self.active_op(LOAD).unary(asm, to, from),
            Location::Registers(_) if lanes.bytes == self.lane_bytes => self.load_pieces(asm, to, from, self.size()),
            Location::Registers(_) => {
                Evex::new(extension(lanes.bytes, self.lane_bytes, lanes.is_signed()), self.size()).unary(asm, to, from)
            }
        }
    }

    /// Stores the active lanes of a register. The chunk has the result's width. It may overwrite `T`.
    pub fn store(self, asm: &mut Assembler, from: u8, result: Lanes) {
        let to = self.address(result);
        if self.active == Mask::ALL || matches!(result.location, Location::Memory) {
            return self.op(STORE).merging(self.active).unary(asm, from, to);
        }
        // The host cannot forward a masked store, so the other lanes are written back as they were.
        self.copy(asm, T, to);
        self.op(LOAD).merging(self.active).unary(asm, T, from);
        self.op(STORE).unary(asm, T, to);
    }

    /// Loads into the lowest bits of `rsi` the chunk's bits of the mask at an offset in the vector registers.
    pub fn load_mask_bits(self, asm: &mut Assembler, offset: i32) {
        match self.place {
            Some((lane, _)) => {
                emit!(asm; mov rsi, [rax + offset + (lane / 64 * 8) as i32]);
                if lane % 64 != 0 {
                    emit!(asm; shr rsi, (lane % 64) as i8);
                }
            }
            None if self.capacity <= 64 => emit!(asm; shrx rsi, [rax + offset], rcx),
            None => emit!(asm; mov esi, ecx; shr esi, 6; shrx rsi, [rax + rsi * 8 + offset], rcx),
        }
    }

    /// Sets `ACTIVE`, and the same bits of `rsi`, for the lanes that are below the length and are set in a mask.
    pub fn activate(self, asm: &mut Assembler, mask: Option<i32>) -> Self {
        let most = self.place.map_or(self.lanes, |(_, left)| left.min(self.lanes));
        let bits = u64::MAX >> (64 - most);
        match mask {
            None => asm.load_immediate(RSI, bits),
            Some(offset) => {
                self.load_mask_bits(asm, offset);
                match most {
                    64 => {}
                    32 => emit!(asm; mov esi, esi),
                    0..32 => emit!(asm; and esi, bits as i32),
                    _ => emit!(asm; shl rsi, 64 - most as i8; shr rsi, 64 - most as i8),
                }
            }
        }
        match self.place {
            Some(_) => {}
            // The instruction reads only the lowest byte of its count.
            None if self.capacity < 256 => emit!(asm; bzhi rsi, rsi, rdx),
            None => emit!(asm; cmp edx, 64; jae >within_length; bzhi rsi, rsi, rdx; within_length:),
        }
        ACTIVE.set(asm, RSI);
        Self { active: ACTIVE, ..self }
    }

    /// Does the same, unless all the chunk's lanes are known to be active.
    pub fn activate_if_needed(self, asm: &mut Assembler, is_masked: bool) -> Self {
        let is_whole = self.place.is_some_and(|(_, left)| left >= self.lanes);
        if is_whole && !is_masked { self } else { self.activate(asm, is_masked.then_some(0)) }
    }

    /// Emits `body` for each chunk of `length` lanes, or else of `vl` lanes, and then the label `done`. The loop is
    /// unrolled for the length that it is expected to have.
    pub fn each(
        self,
        asm: &mut Assembler,
        length: Option<usize>,
        done: DynamicLabel,
        body: impl Fn(&mut Assembler, Self) + Copy + 'static,
    ) {
        let rolled = move |asm: &mut Assembler| {
            let again = asm.label();
            match length {
                Some(length) => emit!(asm; mov edx, length as i32),
                None => emit!(asm; mov edx, [rbx + VL]; test edx, edx; jz =>done),
            }
            emit!(asm; xor ecx, ecx; =>again);
            body(asm, self);
            if self.capacity > self.lanes {
                emit!(asm; add ecx, self.lanes as i32; sub edx, self.lanes as i32; ja =>again);
            }
        };
        let expected = length.unwrap_or(self.capacity);
        if expected > MAX_UNROLLED_CHUNKS * self.lanes {
            rolled(asm);
        } else {
            if length.is_none() {
                let shorter = asm.cold(move |asm| {
                    rolled(asm);
                    emit!(asm; jmp =>done);
                });
                emit!(asm; cmp DWORD [rbx + VL], expected as i32; jne =>shorter);
            }
            for lane in (0..expected).step_by(self.lanes) {
                body(asm, Self { place: Some((lane, expected - lane)), ..self });
            }
        }
        emit!(asm; =>done);
    }

    /// Gives a label that goes on to `target` with the chunk's first lane in `ecx`.
    pub fn with_lane_in_ecx(self, asm: &mut Assembler, target: DynamicLabel) -> DynamicLabel {
        match self.place {
            Some((lane, _)) => asm.cold(move |asm| emit!(asm; mov ecx, lane as i32; jmp =>target)),
            None => target,
        }
    }
}
