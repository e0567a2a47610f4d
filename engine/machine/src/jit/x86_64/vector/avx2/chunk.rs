//! The building blocks of vector code, which works on a *chunk* at a time: the lanes that fit one host register.
//!
//! `rax` points to the guest's vector registers, and `rdi` to the memory that an instruction accesses. In a loop,
//! `ecx` is the chunk's first lane. This module knows nothing of what an instruction computes.

use dynasmrt::{DynamicLabel, DynasmApi};

use crate::jit::plan::ir::{Lanes, Location};
use crate::jit::x86_64::assembler::{Assembler, RAX, RDI};
use crate::jit::x86_64::float::predicate;

/// The host's vector register for a formula's first operand, and for its result.
pub const A: u8 = 0;
/// The register for the second operand.
pub const B: u8 = 1;
/// The register for the old result.
pub const D: u8 = 2;
/// Two registers for temporaries.
pub const T: u8 = 3;
pub const U: u8 = 4;
/// The register with all ones in each active lane.
pub const ACTIVE: u8 = 5;
/// The register with the scalar operand in every lane.
pub const SCALAR: u8 = 6;

/// The bytes in one of the host's `ymm` registers, and in an `xmm` register.
pub const YMM_BYTES: usize = 32;
pub const XMM_BYTES: usize = 16;

/// Emits an instruction on vector registers that are as wide as the chunk. A constant operand follows a `;`.
macro_rules! emit_wide {
    ($asm:ident, $chunk:expr, $name:ident $($register:expr),+ $(; $($constant:tt)*)?) => {
        if $chunk.is_ymm() {
            emit!($asm; $name $(Ry($register)),+ $(, $($constant)*)?)
        } else {
            emit!($asm; $name $(Rx($register)),+ $(, $($constant)*)?)
        }
    };
}

/// Emits the one of several instructions that is listed for the bytes in the chunk's lanes, as `emit_wide!` does.
macro_rules! emit_by_width {
    ($asm:ident, $chunk:expr, [$($bytes:literal $name:ident),+] $operands:tt) => {
        match $chunk.lane_bytes {
            $($bytes => emit_by_width!(@one $asm, $chunk, $name $operands),)+
            _ => unreachable!("`can_compute` allows only the widths that the host has"),
        }
    };
    (@one $asm:ident, $chunk:expr, $name:ident ($($operands:tt)*)) => { emit_wide!($asm, $chunk, $name $($operands)*) };
}

/// Emits an instruction with the address of an operand's part of the chunk between two groups of tokens.
macro_rules! emit_at_lanes {
    ($asm:ident, $chunk:expr, ($($before:tt)*) $lanes:ident ($($after:tt)*)) => {{
        let (base, offset) = address_of($lanes.location);
        match ($chunk.first_lane, $lanes.bytes) {
            (Some(lane), bytes) => emit!($asm; $($before)* [Rq(base) + offset + lane * bytes as i32] $($after)*),
            (None, 1) => emit!($asm; $($before)* [Rq(base) + rcx + offset] $($after)*),
            (None, 2) => emit!($asm; $($before)* [Rq(base) + rcx * 2 + offset] $($after)*),
            (None, 4) => emit!($asm; $($before)* [Rq(base) + rcx * 4 + offset] $($after)*),
            (None, _) => emit!($asm; $($before)* [Rq(base) + rcx * 8 + offset] $($after)*),
        }
    }};
}

/// The host register and the offset from it at which an operand starts.
fn address_of(location: Location) -> (u8, i32) {
    match location {
        Location::Registers(offset) => (RAX, offset),
        Location::Memory => (RDI, 0),
    }
}

/// Copies the lowest lane of a host register to all its lanes.
pub fn broadcast(asm: &mut Assembler, register: u8, lane_bytes: usize) {
    match lane_bytes {
        1 => emit!(asm; vpbroadcastb Ry(register), Rx(register)),
        2 => emit!(asm; vpbroadcastw Ry(register), Rx(register)),
        4 => emit!(asm; vpbroadcastd Ry(register), Rx(register)),
        _ => emit!(asm; vpbroadcastq Ry(register), Rx(register)),
    }
}

/// The opcode of an instruction with a VEX prefix, in the parts that Intel's manual gives.
pub struct VexOpcode {
    /// The opcode map is 1 for `0F`, and 2 for `0F38`.
    pub map: u8,
    pub code: u8,
    pub has_prefix_66: bool,
    pub is_w1: bool,
}

/// The shape and the place of the lanes that the code is working on.
#[derive(Clone, Copy)]
pub struct Chunk {
    /// The bytes in one lane as it is computed.
    pub lane_bytes: usize,
    /// The bytes in the whole chunk, which are [`XMM_BYTES`] or [`YMM_BYTES`].
    pub bytes: usize,
    /// The chunk's first lane in an unrolled loop. In any other loop, that is in `ecx`.
    pub first_lane: Option<i32>,
}

impl Chunk {
    /// The chunk for an instruction that has at most `capacity` lanes.
    pub fn new(lane_bytes: usize, capacity: usize) -> Self {
        let bytes = if lane_bytes * capacity > XMM_BYTES { YMM_BYTES } else { XMM_BYTES };
        Self { lane_bytes, bytes, first_lane: None }
    }

    pub fn at_lane(self, lane: i32) -> Self {
        Self { first_lane: Some(lane), ..self }
    }

    pub fn is_ymm(self) -> bool {
        self.bytes == YMM_BYTES
    }

    /// How many lanes the chunk has.
    pub fn lanes(self) -> i32 {
        (self.bytes / self.lane_bytes) as i32
    }

    /// Loads an operand's part of the chunk, and extends its lanes if they are narrower than the chunk's.
    pub fn load(self, asm: &mut Assembler, to: u8, lanes: Lanes) {
        match self.lanes() as usize * lanes.bytes {
            32 => emit_at_lanes!(asm, self, (vmovdqu Ry(to), YWORD) lanes ()),
            16 => emit_at_lanes!(asm, self, (vmovdqu Rx(to), OWORD) lanes ()),
            8 => emit_at_lanes!(asm, self, (vmovsd Rx(to),) lanes ()),
            _ => emit_at_lanes!(asm, self, (vmovss Rx(to),) lanes ()),
        }
        if lanes.bytes == self.lane_bytes {
            return;
        }
        macro_rules! extend {
            ($signed:ident, $unsigned:ident) => {
                match (lanes.is_signed(), self.is_ymm()) {
                    (true, true) => emit!(asm; $signed Ry(to), Rx(to)),
                    (true, false) => emit!(asm; $signed Rx(to), Rx(to)),
                    (false, true) => emit!(asm; $unsigned Ry(to), Rx(to)),
                    (false, false) => emit!(asm; $unsigned Rx(to), Rx(to)),
                }
            };
        }
        match (lanes.bytes, self.lane_bytes) {
            (1, 2) => extend!(vpmovsxbw, vpmovzxbw),
            (1, 4) => extend!(vpmovsxbd, vpmovzxbd),
            (1, _) => extend!(vpmovsxbq, vpmovzxbq),
            (2, 4) => extend!(vpmovsxwd, vpmovzxwd),
            (2, _) => extend!(vpmovsxwq, vpmovzxwq),
            _ => extend!(vpmovsxdq, vpmovzxdq),
        }
    }

    /// Stores an operand's part of the chunk from a host register, whose lanes already have the operand's width.
    pub fn store(self, asm: &mut Assembler, from: u8, lanes: Lanes) {
        match self.lanes() as usize * lanes.bytes {
            32 => emit_at_lanes!(asm, self, (vmovdqu) lanes (, Ry(from))),
            16 => emit_at_lanes!(asm, self, (vmovdqu) lanes (, Rx(from))),
            _ => emit_at_lanes!(asm, self, (vmovsd) lanes (, Rx(from))),
        }
    }

    /// Packs the low halves of the lanes of `A` into the lowest bytes of that register.
    pub fn narrow(self, asm: &mut Assembler) {
        // The shuffle packs each 16 bytes into their lowest 8, and the permutation then joins the two parts.
        let half = self.lane_bytes / 2;
        let picks = asm.constant(1, |byte| (byte % 8 / half * self.lane_bytes + byte % half) as u64);
        emit_wide!(asm, self, vpshufb A, A; [=>picks]);
        if self.is_ymm() {
            emit!(asm; vpermq Ry(A), Ry(A), 8);
        }
    }

    /// Loads the chunk's bits of `v0` into the lowest bits of `esi`.
    pub fn load_mask_bits(self, asm: &mut Assembler) {
        if let Some(lane) = self.first_lane {
            emit!(asm; mov ecx, lane);
        }
        emit!(asm; mov esi, ecx; shr esi, 5; mov esi, [rax + rsi * 4]; shrx esi, esi, ecx);
    }

    /// Fills each lane of a host register with its bit of `esi`.
    pub fn expand_mask_bits(self, asm: &mut Assembler, to: u8) {
        emit!(asm; vmovd Rx(to), esi);
        if self.lane_bytes == 1 {
            // A byte cannot hold all the bits, so each lane takes the byte of the mask that has its own.
            broadcast(asm, to, 4);
            let mask_bytes = asm.constant(1, |lane| lane as u64 / 8);
            emit_wide!(asm, self, vpshufb to, to; [=>mask_bytes]);
        } else {
            broadcast(asm, to, self.lane_bytes);
        }
        let own_bits = asm.constant(self.lane_bytes, |lane| 1 << (lane % (8 * self.lane_bytes)));
        emit_wide!(asm, self, vpand to, to; [=>own_bits]);
        emit_by_width!(asm, self, [1 vpcmpeqb, 2 vpcmpeqw, 4 vpcmpeqd, 8 vpcmpeqq] (to, to; [=>own_bits]));
    }

    /// Sets the chunk's bits of a mask from the signs of the lanes of `A`, but only those that are set in `esi`.
    pub fn store_mask_bits(self, asm: &mut Assembler, mask: Lanes) {
        const VPMOVMSKB: u8 = 0xd7;
        const VMOVMSKPS: u8 = 0x50;
        if self.lane_bytes == 2 {
            self.narrow(asm);
        }
        let code = if self.lane_bytes < 4 { VPMOVMSKB } else { VMOVMSKPS };
        self.encode(asm, VexOpcode { map: 1, code, has_prefix_66: self.lane_bytes != 4, is_w1: false }, [RDI, 0, A]);
        let (_, offset) = address_of(mask.location);
        emit!(asm
            ; and edi, esi
            ; shlx edi, edi, ecx
            ; shlx esi, esi, ecx
            ; push rcx
            ; shr ecx, 5
            ; andn esi, esi, [rax + rcx * 4 + offset]
            ; or esi, edi
            ; mov [rax + rcx * 4 + offset], esi
            ; pop rcx
        );
    }

    /// Compares the floats in two host registers, and fills each lane of `to` with the answer.
    pub fn compare_floats(self, asm: &mut Assembler, to: u8, [first, second]: [u8; 2], predicate: u8) {
        const VCMPPS: u8 = 0xc2;
        let opcode = VexOpcode { map: 1, code: VCMPPS, has_prefix_66: self.lane_bytes == 8, is_w1: false };
        self.encode(asm, opcode, [to, first, second]);
        asm.buffer().push(predicate);
    }

    /// Jumps if any of up to four host registers has a NaN. It overwrites `B` and `D`, which must not be among them.
    pub fn jump_if_nan(self, asm: &mut Assembler, registers: &[u8], target: DynamicLabel) {
        for (pair, to) in registers.chunks(2).zip([B, D]) {
            self.compare_floats(asm, to, [pair[0], pair[pair.len() - 1]], predicate::UNORDERED);
        }
        if registers.len() > 2 {
            emit_wide!(asm, self, vorps B, B, D);
        }
        self.jump_if_any(asm, B, target);
    }

    /// Jumps if any of some host registers has a NaN or an infinity. It overwrites `B` and `D`, and raises no flag.
    pub fn jump_unless_finite(self, asm: &mut Assembler, registers: &[u8], target: DynamicLabel) {
        let exponents = asm.splat(self.lane_bytes, if self.lane_bytes == 4 { 0x7f80_0000 } else { 0x7ff << 52 });
        for (index, &register) in registers.iter().enumerate() {
            let to = if index == 0 { B } else { D };
            emit_wide!(asm, self, vpand to, register; [=>exponents]);
            emit_by_width!(asm, self, [4 vpcmpeqd, 8 vpcmpeqq] (to, to; [=>exponents]));
            if index > 0 {
                emit_wide!(asm, self, vorps B, B, D);
            }
        }
        self.jump_if_any(asm, B, target);
    }

    /// Jumps if any lane of a comparison's result is true. The lanes are at least four bytes wide.
    pub fn jump_if_any(self, asm: &mut Assembler, register: u8, target: DynamicLabel) {
        emit_wide!(asm, self, vtestps register, register);
        emit!(asm; jnz =>target);
    }

    /// Encodes by hand an instruction on three registers below 8, for those that dynasm 5 gets wrong. It has no
    /// 256-bit `vmovmskps`, swaps the operands of `vcmpps`, and encodes fused multiply-adds on doubles as on singles.
    pub fn encode(self, asm: &mut Assembler, opcode: VexOpcode, [to, first, second]: [u8; 3]) {
        const THREE_BYTE_VEX: u8 = 0xc4;
        // The prefix holds its register numbers and their extension bits inverted.
        let map = 0xe0 | opcode.map;
        let form = u8::from(opcode.is_w1) << 7 | (15 - first) << 3 | u8::from(self.is_ymm()) << 2;
        let modrm = 0xc0 | to << 3 | second;
        asm.buffer().extend([THREE_BYTE_VEX, map, form | u8::from(opcode.has_prefix_66), opcode.code, modrm]);
    }
}
