//! The back end for x86-64 with AVX2, FMA and BMI2.
//!
//! `rbx` is the core and `rbp` the memory. `r12` counts the instructions left: each stretch of a block, up to a branch,
//! takes its whole length on entry, and gives back what it did not run. `rax`, `rcx`, `rdx` and the lowest vector registers are scratch.
// The assembler's macro converts each operand, also where it has the right type already.
#![allow(clippy::useless_conversion)]

macro_rules! emit {
    ($emitter:ident $($code:tt)*) => { dynasmrt::dynasm!($emitter.code ; .arch x64 $($code)*) };
}

/// The offset of a field of the context from `rbp`.
macro_rules! context {
    ($field:ident) => {
        (std::mem::offset_of!(crate::memory::Memory, context) + std::mem::offset_of!(crate::jit::Context, $field))
            as i32
    };
}

/// The offset of a field of the core from `rbx`.
macro_rules! field {
    ($($field:tt)*) => { std::mem::offset_of!(crate::hart::Core, $($field)*) as i32 };
}

mod access;
mod control;
mod flags;
mod float;
mod integer;
mod loops;
#[macro_use]
mod lanes;
mod formulas;
mod reduce;
mod registers;
mod vector;

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};
use rustc_hash::FxHashMap;

use super::directory::{COMMON_LAYOUT, Layout, NO_LAYOUT};
use super::{Assembled, Directory, Part};
use crate::Xlen;
use crate::hart::Core;
use crate::interpreter::simd::Simd;
use crate::interpreter::vector::Vtype;
use crate::interpreter::{Flow, Op};
use crate::memory::Memory;
use access::Place;
use registers::Registers;

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RDI: u8 = 7;

/// `csrwi vxrm, 0`.
const SET_VXRM: u32 = 0x00a0_5073;

pub fn is_available() -> bool {
    Simd::detect().is_some()
}

/// # Safety
/// `code` is the start of what [`assemble`] made, and `entry` an outer entry of that or of another translation.
#[inline]
pub(super) unsafe fn enter(code: *const u8, entry: *const u8, core: &mut Core, memory: &mut Memory) {
    type Way = unsafe extern "sysv64" fn(&mut Core, &mut Memory, *const u8);
    flags::lend(core);
    // SAFETY: the caller says so.
    unsafe { std::mem::transmute::<*const u8, Way>(code)(core, memory, entry) };
    flags::collect(core);
}

/// Runs `count` instructions by their handlers. `left` is as it was at the start of their block. `true` if one exits.
///
/// # Safety
/// `first` points to that many instructions of one block.
unsafe extern "sysv64" fn delegate<const FLAGS: bool>(
    core: &mut Core,
    memory: &mut Memory,
    count: usize,
    first: *const Op,
    left: u64,
) -> bool {
    // SAFETY: the caller says so.
    let ops = unsafe { std::slice::from_raw_parts(first, count) };
    core.retired = memory.context.end.wrapping_sub(left);
    FLAGS.then(|| flags::collect(core));
    let step = (ops[0].run)(core, memory, &ops[0], &ops[1..]);
    FLAGS.then(|| flags::lend(core));
    let Err(exit) = step else { return false };
    memory.context.exit = Some((exit, &ops[usize::from(core.exited_at.0 - ops[0].index)]));
    true
}

/// What the code of the block so far has made sure of.
#[derive(Default)]
struct Facts {
    places: Vec<Place>,
    /// For an instruction's index, the stream that it accesses.
    streams: FxHashMap<u8, i32>,
    /// Where in the context the value of `rdx` belongs, and whether it is the newest place's and not there yet.
    in_rdx: Option<i32>,
    is_unsaved: bool,
    /// A bit for each float register that holds a boxed single.
    boxed: u32,
    rounds_to_nearest: bool,
    starts_at_zero: bool,
    vtype: Option<Vtype>,
    vl: Option<usize>,
}

type Cold<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

struct Emitter<'a> {
    code: VecAssembler<X64Relocation>,
    core: &'a Core,
    is_rv32: bool,
    expects_mirror: bool,
    layout: Layout,
    directory: &'a mut Directory,
    registers: Registers,
    starts: FxHashMap<u64, DynamicLabel>,
    /// The ways out, which are emitted after all the blocks.
    cold: Vec<Cold<'a>>,
    constants: FxHashMap<[u8; 32], DynamicLabel>,
    /// The block, and the one that will follow it in the code.
    ops: &'a [Op],
    next: Option<u64>,
    shares_looks: bool,
    /// Where its last branch goes, if that closes a plain loop.
    again: Option<DynamicLabel>,
    facts: Facts,
    /// The first lane of the chunk, where that is not in `ecx`.
    lane: Option<i32>,
}

pub(super) fn assemble(
    parts: &[Part],
    core: &Core,
    expects_mirror: bool,
    directory: &mut Directory,
) -> Option<Assembled> {
    let mut code = VecAssembler::new(0);
    let starts = parts.iter().map(|part| (part.ops[0].pc, code.new_dynamic_label())).collect();
    let own = Registers::choose(parts);
    let mut e = Emitter {
        code,
        core,
        expects_mirror,
        is_rv32: core.xlen == Xlen::Rv32,
        layout: if own.is_some() { directory.new_layout() } else { COMMON_LAYOUT },
        directory,
        registers: own.unwrap_or_else(Registers::common),
        starts,
        cold: Vec::new(),
        constants: FxHashMap::default(),
        ops: &[],
        next: None,
        shares_looks: true,
        again: None,
        facts: Facts::default(),
        lane: None,
    };
    e.frame();
    let mut offsets = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        (e.ops, e.next) = (&part.ops, parts.get(index + 1).map(|next| next.ops[0].pc));
        e.shares_looks = part.shares_looks;
        offsets.push([e.block(), 0]);
    }
    e.next = None;
    while let Some(cold) = e.cold.pop() {
        cold(&mut e);
    }
    for (part, [_, outer]) in parts.iter().zip(&mut offsets) {
        *outer = e.code.offset().0;
        emit!(e; call ->reload; jmp =>e.starts[&part.ops[0].pc]);
    }
    for (bytes, label) in std::mem::take(&mut e.constants) {
        emit!(e; .align 32; =>label; .bytes bytes);
    }
    Some(Assembled(e.code.finalize().ok()?, e.layout, offsets))
}

impl<'a> Emitter<'a> {
    fn label(&mut self) -> DynamicLabel {
        self.code.new_dynamic_label()
    }

    /// A label for code that is emitted out of the way.
    fn detour(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let (label, ops) = (self.label(), self.ops);
        self.cold.push(Box::new(move |e| {
            e.ops = ops;
            emit!(e; =>label);
            emit(e);
        }));
        label
    }

    /// The instructions that follow one in its stretch.
    fn later(&self, op: &Op) -> &'a [Op] {
        let rest = &self.ops[usize::from(op.index)..];
        let ends = |op: &Op| op.row.flow == Flow::Branch && !op.is_opaque() && self.choice(op).is_none();
        &rest[1..rest.iter().position(ends).map_or(rest.len(), |last| last + 1)]
    }

    fn begin_stretch(&mut self, first: &'a Op) {
        let (length, spent) = (self.later(first).len() as i32 + 1, self.declined(first));
        emit!(self; sub r12, BYTE length as i8; jb =>spent);
    }

    /// Leaves an instruction to the interpreter.
    fn declined(&mut self, op: &'a Op) -> DynamicLabel {
        self.detour(move |e| {
            let refund = e.later(op).len() as i32 + 1;
            emit!(e; add r12, refund);
            e.load_constant(RAX, op.pc);
            emit!(e; jmp ->decline);
        })
    }

    /// Lanes of so many bytes, by their index.
    fn constant(&mut self, bytes: usize, lane: impl Fn(usize) -> u64) -> DynamicLabel {
        let all = std::array::from_fn(|at| lane(at / bytes).to_le_bytes()[at % bytes]);
        *self.constants.entry(all).or_insert_with(|| self.code.new_dynamic_label())
    }

    /// The way in, and what all the blocks share. An address that is passed on is in `rax`.
    fn frame(&mut self) {
        emit!(self; push rbx; push rbp; push r12; push r13; push r14; push r15
                  ; mov rbx, rdi; mov rbp, rsi; mov r12, [rbp + context!(left)]; mov [rbp + context!(stacks)], rsp
                  ; lea rcx, [rsp - control::CALL_BYTES]; mov [rbp + context!(deepest)], rcx; mov rcx, rdx);
        self.forget_frame();
        emit!(self; again:; call rcx);
        self.mark_landing(NO_LAYOUT);
        emit!(self; and rax, -2);
        self.look_up();
        emit!(self; jne ->leave; mov rcx, [rcx + control::OUTER]; jmp <again);

        emit!(self; ->exit:; and rax, -2);
        self.spill();
        self.look_up();
        emit!(self; jne ->leave; jmp QWORD [rcx + control::OUTER]);
        self.cross();
        emit!(self; ->decline:; mov BYTE [rbp + context!(declined)], 1; ->stop:);
        self.spill();
        emit!(self; ->leave:; mov [rbp + context!(pc)], rax; mov [rbp + context!(left)], r12; mov rsp, [rbp + context!(stacks)]
                  ; vzeroupper; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret);
        emit!(self; ->foreign_return:);
        self.spill();
        emit!(self; ret; ->astray:);
        self.jump_to_rax();

        // With the first instruction in `rcx`, their count in `edx` and what the block has taken in `eax`.
        for uses_flags in [false, true] {
            let function = if uses_flags { delegate::<true> } else { delegate::<false> } as *const () as i64;
            if uses_flags {
                emit!(self; ->delegate_floats:)
            } else {
                emit!(self; ->delegate:)
            }
            self.spill();
            emit!(self; lea r8, [r12 + rax]; mov rdi, rbx; mov rsi, rbp; mov [rbp + context!(stacks) + 8], rsp; and rsp, -16
                      ; vzeroupper; mov rax, QWORD function; call rax; mov rsp, [rbp + context!(stacks) + 8]; test al, al);
            self.forget_frame();
            self.reload();
            emit!(self; ret);
        }
        emit!(self; ->reload:);
        self.reload();
        emit!(self; ret);
    }

    /// Gives the offset of its inner entry.
    fn block(&mut self) -> usize {
        let (start, offset) = (self.starts[&self.ops[0].pc], self.code.offset().0);
        self.facts = Facts::default();
        emit!(self; =>start);
        if self.is_plain_loop() {
            self.plain_loop(start);
        } else {
            self.begin_stretch(&self.ops[0]);
            self.instructions();
        }
        offset
    }

    fn instructions(&mut self) {
        let (ops, mut at, mut waiting) = (self.ops, 0, 0);
        while let Some(op) = ops.get(at) {
            let Some(inline) = self.inliner(op) else {
                at += 1;
                // What an instruction after these assumes may depend on them.
                if matches!(op.row.flow, Flow::Csr | Flow::Configure) {
                    self.call_handlers(&ops[waiting..at]);
                    (self.facts, waiting) = (Facts::default(), at);
                }
                continue;
            };
            self.call_handlers(&ops[waiting..at]);
            at += if self.select(op) { 2 } else { (inline(self, op), 1).1 };
            waiting = at;
        }
        self.call_handlers(&ops[waiting..]);
        if let Some(last) = ops.last().filter(|last| last.row.flow != Flow::Jump || !last.ends_block) {
            self.go_to(last.next_pc());
        }
    }

    /// `None` for an instruction that is left to its handler.
    fn inliner(&self, op: &'a Op) -> Option<Inliner<'a>> {
        Some(match op.row.flow {
            _ if op.is_opaque() => return None,
            _ if op.row.is_vector() => return self.vector(op),
            Flow::Branch => Box::new(Self::branch),
            Flow::Jump if op.ends_block => Box::new(Self::jump),
            Flow::Jump | Flow::Fence => Box::new(|_, _| ()),
            Flow::Load | Flow::Store => Box::new(Self::access),
            Flow::Configure => return self.configuration(op),
            _ if op.word & !(31 << 15) == SET_VXRM => {
                Box::new(|e, op| emit!(e; mov BYTE [rbx + field!(v.vxrm)], (op.word >> 15 & 3) as i8))
            }
            _ if let Some(compute) = self.integer(op) => Box::new(move |e, op| {
                let result = compute(e, op, e.registers.home(op.rd));
                e.write_x(op.rd, result);
            }),
            _ => return self.float(op),
        })
    }

    fn call_handlers(&mut self, ops: &'a [Op]) {
        let Some(last) = ops.last() else { return };
        let (start, length) = (self.ops[0].pc, i32::from(last.index) + 1 + self.later(last).len() as i32);
        let exited = self.detour(move |e| {
            emit!(e; add r12, length);
            e.load_constant(RAX, start);
            emit!(e; jmp ->stop);
        });
        emit!(self; mov rcx, QWORD ops.as_ptr() as i64; mov edx, ops.len() as i32; mov eax, length);
        if ops.iter().any(|op| op.row.floats != Default::default() || op.row.flow == Flow::Csr) {
            emit!(self; call ->delegate_floats);
        } else {
            emit!(self; call ->delegate);
        }
        emit!(self; jnz =>exited);
        self.forget_places();
        (self.facts.boxed, self.facts.vl) = (0, None);
    }
}

/// Emits one instruction.
type Inliner<'a> = Box<dyn FnOnce(&mut Emitter<'a>, &'a Op) + 'a>;
