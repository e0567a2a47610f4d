//! The loop that runs a lane-wise vector instruction a chunk at a time.
//!
//! `rax` points at the guest's vector registers, `ecx` is the chunk's first lane, and `edx` counts the lanes left. Whole chunks
//! with no mask take a short body. Any other takes one that keeps the inactive lanes, whose bits it has in `esi`.
//! For the length that an instruction is expected to have, the loop is written out.

use std::rc::Rc;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::{Emitter, RDI, formulas};
use crate::interpreter::Op;

/// The host's vector registers: the lanes of `vs2` and the result, those of the second operand, and the old result.
pub(super) const A: u8 = 0;
pub(super) const B: u8 = 1;
pub(super) const D: u8 = 2;
pub(super) const T: u8 = 3;
pub(super) const U: u8 = 4;
/// All ones in each active lane.
const ACTIVE: u8 = 5;
/// A scalar operand in every lane.
pub(super) const SCALAR: u8 = 6;
/// Where the results of several chunks wait for one look for NaNs.
const HELD: [u8; 4] = [T, U, ACTIVE, A];
/// The most chunks of a loop that is written out.
const MAX_UNROLLED: i32 = 8;

/// An instruction on the host's vector registers, as wide as the chunk is. A constant's label follows a `;`.
macro_rules! v {
    ($e:ident, $chunk:expr, $name:ident $($register:expr),+ $(; $($last:tt)*)?) => {
        if $chunk.span == 32 {
            emit!($e; $name $(Ry($register)),+ $(, $($last)*)?)
        } else {
            emit!($e; $name $(Rx($register)),+ $(, $($last)*)?)
        }
    };
}

/// The same, with one instruction for each width of lane from a byte up.
macro_rules! by_width {
    ($e:ident, $chunk:expr, $bytes:expr, [$($width:literal $name:ident)*] $operands:tt) => {
        match $bytes {
            $($width => by_width!(@ $e, $chunk, $name $operands),)*
            _ => unreachable!("the formula was chosen by its width"),
        }
    };
    (@ $e:ident, $chunk:expr, $name:ident ($($operands:tt)*)) => { v!($e, $chunk, $name $($operands)*) };
}

/// An instruction whose `@` is the chunk's place among the lanes of an operand.
macro_rules! at {
    ($e:ident, $lanes:expr, ($($before:tt)*) ($($after:tt)*)) => {{
        let Lanes { base, offset, bytes, .. } = $lanes;
        match bytes {
            _ if let Some(lane) = $e.lane => emit!($e; $($before)* [Rq(base) + offset + lane * bytes as i32] $($after)*),
            1 => emit!($e; $($before)* [Rq(base) + rcx + offset] $($after)*),
            2 => emit!($e; $($before)* [Rq(base) + rcx * 2 + offset] $($after)*),
            4 => emit!($e; $($before)* [Rq(base) + rcx * 4 + offset] $($after)*),
            _ => emit!($e; $($before)* [Rq(base) + rcx * 8 + offset] $($after)*),
        }
    }};
}

/// An operand in the guest's registers or, from `rdi`, in its memory.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub base: u8,
    pub offset: i32,
    /// Of one lane. It is 0 for a mask.
    pub bytes: usize,
    pub is_signed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    /// The bytes of a lane as it is computed, and of the whole chunk.
    pub bytes: usize,
    pub span: usize,
}

impl Chunk {
    pub fn lanes(self) -> i32 {
        (self.span / self.bytes) as i32
    }
}

/// Makes the result in `A`. Where it jumps to the label, the instruction's handler does the rest.
pub(super) type Formula = Rc<dyn Fn(&mut Emitter, Chunk, DynamicLabel)>;

#[derive(Clone)]
pub(super) struct Work {
    pub chunk: Chunk,
    pub length: Length,
    /// What goes into `A`, `B` and `D`.
    pub sources: [Option<Lanes>; 3],
    pub has_scalar: bool,
    pub result: Lanes,
    /// Whether inactive lanes could raise flags.
    pub is_float: bool,
    /// Whether the handler must make any result that is a NaN. The formula then uses only `A`, `B` and `D`.
    pub doubts_nans: bool,
    pub formula: Formula,
}

/// How many lanes an instruction has.
#[derive(Clone, Copy)]
pub(super) enum Length {
    Known(i32),
    /// `vl`, which is at most this and usually no less.
    UpTo(i32),
}

impl Work {
    /// The length for which its loop is written out.
    pub fn unrolled(&self, op: &Op) -> Option<i32> {
        let (Length::Known(count) | Length::UpTo(count), lanes) = (self.length, self.chunk.lanes());
        (!op.masked && self.result.bytes > 0 && count % lanes == 0 && count <= MAX_UNROLLED * lanes).then_some(count)
    }
}

/// An instruction with a VEX prefix, as Intel's manual gives it.
pub(super) struct Opcode {
    pub map: u8,
    pub code: u8,
    /// `66`.
    pub has_prefix: bool,
    /// `W1`.
    pub is_wide: bool,
}

impl<'a> Emitter<'a> {
    /// For those that dynasm 5 gets wrong: it has no 256-bit `vmovmskps`, swaps the operands of `vcmpps`, and gives the
    /// fused multiply-adds on doubles as those on singles. The registers are below 8.
    pub(super) fn encode(&mut self, chunk: Chunk, opcode: Opcode, [to, first, second]: [u8; 3]) {
        let sizes = u8::from(opcode.is_wide) << 7 | u8::from(chunk.span == 32) << 2 | u8::from(opcode.has_prefix);
        self.code.extend([0xc4, 0xe0 | opcode.map, sizes | (15 - first) << 3, opcode.code, 0xc0 | to << 3 | second]);
    }

    fn load_lanes(&mut self, to: u8, lanes: Lanes, chunk: Chunk) {
        macro_rules! load {
            ($name:ident, $wide:ident, $narrow:ident) => {
                if chunk.span == 32 { at!(self, lanes, ($name Ry(to), $wide) ()) } else { at!(self, lanes, ($name Rx(to), $narrow) ()) }
            };
        }
        if lanes.bytes == chunk.bytes {
            return load!(vmovdqu, YWORD, OWORD);
        }
        match chunk.lanes() as usize * lanes.bytes {
            16 => at!(self, lanes, (vmovdqu Rx(to),) ()),
            8 => at!(self, lanes, (vmovsd Rx(to),) ()),
            _ => at!(self, lanes, (vmovss Rx(to),) ()),
        }
        macro_rules! extend {
            ($signed:ident, $unsigned:ident) => {
                match (lanes.is_signed, chunk.span) {
                    (true, 32) => emit!(self; $signed Ry(to), Rx(to)),
                    (true, _) => emit!(self; $signed Rx(to), Rx(to)),
                    (false, 32) => emit!(self; $unsigned Ry(to), Rx(to)),
                    (false, _) => emit!(self; $unsigned Rx(to), Rx(to)),
                }
            };
        }
        match (lanes.bytes, chunk.bytes) {
            (1, 2) => extend!(vpmovsxbw, vpmovzxbw),
            (1, 4) => extend!(vpmovsxbd, vpmovzxbd),
            (1, _) => extend!(vpmovsxbq, vpmovzxbq),
            (2, 4) => extend!(vpmovsxwd, vpmovzxwd),
            (2, _) => extend!(vpmovsxwq, vpmovzxwq),
            _ => extend!(vpmovsxdq, vpmovzxdq),
        }
    }

    fn store_lanes(&mut self, from: u8, lanes: Lanes, chunk: Chunk) {
        match chunk.lanes() as usize * lanes.bytes {
            32 => at!(self, lanes, (vmovdqu) (, Ry(from))),
            16 => at!(self, lanes, (vmovdqu) (, Rx(from))),
            _ => at!(self, lanes, (vmovsd) (, Rx(from))),
        }
    }

    /// The lowest lane of a register, into all of them.
    pub(super) fn spread(&mut self, register: u8, bytes: usize) {
        match bytes {
            1 => emit!(self; vpbroadcastb Ry(register), Rx(register)),
            2 => emit!(self; vpbroadcastw Ry(register), Rx(register)),
            4 => emit!(self; vpbroadcastd Ry(register), Rx(register)),
            _ => emit!(self; vpbroadcastq Ry(register), Rx(register)),
        }
    }

    /// The chunk's bits of `v0`, into `esi`.
    pub(super) fn mask_bits(&mut self) {
        self.lane.into_iter().for_each(|lane| emit!(self; mov ecx, lane));
        emit!(self; mov esi, ecx; shr esi, 5; mov esi, [rax + rsi * 4]; shrx esi, esi, ecx);
    }

    /// Those of `esi`, each as a whole lane.
    pub(super) fn expand_bits(&mut self, to: u8, chunk: Chunk) {
        emit!(self; vmovd Rx(to), esi);
        self.spread(to, if chunk.bytes == 1 { 4 } else { chunk.bytes });
        if chunk.bytes == 1 {
            let owners = self.constant(1, |lane| lane as u64 / 8);
            v!(self, chunk, vpshufb to, to; [=>owners]);
        }
        let bits = self.constant(chunk.bytes, |lane| 1 << (lane % (8 * chunk.bytes)));
        v!(self, chunk, vpand to, to; [=>bits]);
        by_width!(self, chunk, chunk.bytes, [1 vpcmpeqb 2 vpcmpeqw 4 vpcmpeqd 8 vpcmpeqq] (to, to; [=>bits]));
    }

    fn active_bits(&mut self, op: &Op, chunk: Chunk) {
        if op.masked {
            self.mask_bits()
        } else {
            emit!(self; mov esi, -1)
        }
        emit!(self; cmp edx, chunk.lanes(); jae >whole; bzhi esi, esi, edx; whole:);
        if chunk.lanes() < 32 {
            emit!(self; and esi, (1 << chunk.lanes()) - 1);
        }
    }

    /// Keeps the low half of each lane of `A`.
    fn narrow(&mut self, chunk: Chunk) {
        let half = chunk.bytes / 2;
        let picks = self.constant(1, |at| (at % 8 / half * chunk.bytes + at % half) as u64);
        v!(self, chunk, vpshufb A, A; [=>picks]);
        if chunk.span == 32 {
            emit!(self; vpermq Ry(A), Ry(A), 8);
        }
    }

    /// Sets the active bits of a mask from the lanes of `A`.
    fn store_bits(&mut self, offset: i32, chunk: Chunk) {
        if chunk.bytes == 2 {
            self.narrow(chunk);
        }
        let (opcode, is_double) = if chunk.bytes < 4 { (0xd7, true) } else { (0x50, chunk.bytes == 8) };
        self.encode(chunk, Opcode { map: 1, code: opcode, has_prefix: is_double, is_wide: false }, [RDI, 0, A]);
        emit!(self; and edi, esi; shlx edi, edi, ecx; shlx esi, esi, ecx; push rcx; shr ecx, 5
                  ; andn esi, esi, [rax + rcx * 4 + offset]; or esi, edi; mov [rax + rcx * 4 + offset], esi; pop rcx);
    }

    fn load_sources(&mut self, work: &Work) {
        for (to, lanes) in [A, B, D].into_iter().zip(work.sources) {
            lanes.into_iter().for_each(|lanes| self.load_lanes(to, lanes, work.chunk));
        }
        if work.has_scalar {
            v!(self, work.chunk, vmovdqa B, SCALAR);
        }
    }

    /// Of up to four chunks, none of which is in `B` or `D`.
    pub(super) fn doubt_nans(&mut self, chunk: Chunk, chunks: &[u8], doubt: DynamicLabel) {
        for (pair, to) in chunks.chunks(2).zip([B, D]) {
            formulas::compare(self, chunk, [to, pair[0], pair[pair.len() - 1]], formulas::UNORDERED);
        }
        if chunks.len() > 2 {
            v!(self, chunk, vorps B, B, D);
        }
        v!(self, chunk, vtestps B, B);
        emit!(self; jnz =>doubt);
    }

    fn body(&mut self, op: &Op, work: &Work, is_partial: bool, doubt: DynamicLabel) {
        let (chunk, result) = (work.chunk, work.result);
        self.load_sources(work);
        if is_partial && work.is_float {
            self.active_bits(op, chunk);
            self.expand_bits(ACTIVE, chunk);
            let ones =
                self.constant(chunk.bytes, |_| if chunk.bytes == 4 { 1f32.to_bits().into() } else { 1f64.to_bits() });
            v!(self, chunk, vmovdqu T; [=>ones]);
            for (index, source) in [A, B, D].into_iter().enumerate() {
                if work.sources[index].is_some() || source == B && work.has_scalar {
                    v!(self, chunk, vpblendvb source, T, source, ACTIVE);
                }
            }
        }
        (work.formula)(self, chunk, doubt);
        if work.doubts_nans {
            self.doubt_nans(chunk, &[A], doubt);
        }
        if is_partial && !work.is_float || result.bytes == 0 {
            self.active_bits(op, chunk);
        }
        if result.bytes == 0 {
            return self.store_bits(result.offset, chunk);
        }
        let mut kept = chunk;
        if result.bytes < chunk.bytes {
            self.narrow(chunk);
            kept = Chunk { bytes: result.bytes, span: 16 };
        }
        if is_partial {
            if !work.is_float {
                self.expand_bits(ACTIVE, kept);
            }
            self.load_lanes(D, result, kept);
            v!(self, kept, vpblendvb A, D, A, ACTIVE);
        }
        self.store_lanes(A, result, chunk);
    }

    fn unroll(&mut self, work: &Work, count: i32, doubt: DynamicLabel) {
        let (chunk, lanes) = (work.chunk, (0..count).step_by(work.chunk.lanes() as usize).collect::<Vec<_>>());
        for group in lanes.chunks(if work.doubts_nans { HELD.len() } else { 1 }) {
            let (first, held) = (group[0], &HELD[HELD.len() - group.len()..]);
            let doubt = self.detour(move |e| emit!(e; mov ecx, first; jmp =>doubt));
            for (&lane, &to) in group.iter().zip(held) {
                self.lane = Some(lane);
                self.load_sources(work);
                (work.formula)(self, chunk, doubt);
                if to != A {
                    v!(self, chunk, vmovdqa to, A);
                }
            }
            if work.doubts_nans {
                self.doubt_nans(chunk, held, doubt);
            }
            if work.result.bytes < chunk.bytes {
                self.narrow(chunk);
            }
            for (&lane, &from) in group.iter().zip(held) {
                self.lane = Some(lane);
                self.store_lanes(from, work.result, chunk);
            }
        }
        self.lane = None;
    }

    /// The label follows it, and is where `doubt` must come back to.
    pub(super) fn each_chunk(&mut self, op: &'a Op, work: Work, doubt: DynamicLabel, done: DynamicLabel) {
        emit!(self; mov rax, [rbp + context!(vectors)]);
        match work.unrolled(op) {
            None => self.loop_over_chunks(op, work, doubt, done),
            Some(count) => {
                if let (Length::UpTo(_), work) = (work.length, work.clone()) {
                    let shorter = self.detour(move |e| {
                        e.loop_over_chunks(op, work, doubt, done);
                        emit!(e; jmp =>done);
                    });
                    emit!(self; cmp DWORD [rbx + field!(v.vl)], count; jne =>shorter);
                }
                self.unroll(&work, count, doubt);
            }
        }
        emit!(self; =>done);
    }

    pub(super) fn count_lanes(&mut self, length: Length) {
        match length {
            Length::Known(count) => emit!(self; mov edx, count),
            Length::UpTo(_) => emit!(self; mov edx, [rbx + field!(v.vl)]),
        }
    }

    fn loop_over_chunks(&mut self, op: &'a Op, work: Work, doubt: DynamicLabel, done: DynamicLabel) {
        let (lanes, again) = (work.chunk.lanes(), self.label());
        self.count_lanes(work.length);
        emit!(self; xor ecx, ecx);
        if op.masked || work.result.bytes == 0 {
            emit!(self; test edx, edx; jz =>done; =>again);
            self.body(op, &work, true, doubt);
            return emit!(self; add ecx, lanes; sub edx, lanes; ja =>again);
        }
        let rest = self.label();
        emit!(self; sub edx, lanes; jb =>rest; =>again);
        self.body(op, &work, false, doubt);
        let tail = self.detour(move |e| {
            e.body(op, &work, true, doubt);
            emit!(e; jmp =>done);
        });
        emit!(self; add ecx, lanes; sub edx, lanes; jae =>again; =>rest; add edx, lanes; jnz =>tail);
    }
}
