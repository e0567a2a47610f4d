//! A call of `expf`, `__addtf3` or their like counts as one float instruction.
//!
//! Such a function branches on its operands and may compute with integers. So its results are undefined if an operand
//! is, and a NaN or an infinity is born at the call if the operands were finite.

use std::ops::Range;

use kscript_machine::isa::{self, Flow, Immediate, Operand};
use kscript_machine::observe::{Format, View};

use crate::access::Strip;
use crate::numeric::cause_of;
use crate::registers::{A0, slot, value};
use crate::routine_names::{Number, Routine};
use crate::shade::{Birth, NON_FINITE, UNDEFINED};
use crate::shadow::span;
use crate::{Checker, Origin, Role};

/// How many instructions may lie between the parts of an inlined square root.
const NEARBY: u64 = 12;

/// A call that is under way.
#[derive(Clone)]
pub(crate) struct OpenRoutine {
    routine: Routine,
    called: Birth,
    /// For each plane, that of the first suspect operand.
    origins: [Option<Origin>; 2],
    were_finite: bool,
    pointers: [u64; 2],
}

/// The part of a float that the highest of its words holds, taken for a float of its own.
pub(crate) fn top_word(format: Format, word_bytes: usize) -> Format {
    let below = 8 * format.bytes().saturating_sub(word_bytes) as u32;
    Format { fraction_bits: format.fraction_bits - below, ..format }
}

/// Hands out the argument or result registers, as the calling convention does.
struct Registers {
    word_bytes: usize,
    float_abi_bytes: usize,
    integers: u8,
    floats: u8,
}

/// The registers that hold a number.
struct Held {
    slots: Range<usize>,
    /// The bits of each that belong to it.
    bits: u64,
    /// For a float, the format of what the last register holds.
    top: Option<Format>,
}

impl Registers {
    fn size(&self, number: Number) -> usize {
        match number {
            Number::Float(format) => format.bytes(),
            Number::Integer(bytes) => bytes.into(),
            Number::Word => self.word_bytes,
        }
    }

    fn take(&mut self, number: Number) -> Held {
        let format = if let Number::Float(format) = number { Some(format) } else { None };
        let size = self.size(number);
        let (file, used, width) = match format {
            Some(_) if size <= self.float_abi_bytes => (Operand::F, &mut self.floats, size),
            _ => (Operand::X, &mut self.integers, size.min(self.word_bytes)),
        };
        let first = slot(file, A0 + *used);
        *used += (size / width) as u8;
        let top = format.map(|format| top_word(format, width));
        Held { slots: first..first + size / width, bits: u64::MAX >> (64 - 8 * width), top }
    }
}

impl Checker {
    fn argument_registers(&self, view: &View) -> Registers {
        let float_abi_bytes = self.program.float_abi_bytes.min(8);
        Registers { word_bytes: view.xlen().bytes(), float_abi_bytes, integers: 0, floats: 0 }
    }

    /// Takes the shades off the operands until the call returns. `None` if it has numbers that are passed in memory.
    pub(crate) fn begin_routine(&mut self, view: &View, routine: Routine) -> Option<OpenRoutine> {
        let mut registers = self.argument_registers(view);
        let mut numbers = routine.operands.into_iter().chain([routine.result]).flatten();
        if numbers.any(|number| registers.size(number) > 2 * registers.word_bytes) {
            return None;
        }
        let (mut origins, mut were_finite) = ([None; 2], true);
        for number in routine.operands.into_iter().flatten() {
            let Held { slots, bits, top } = registers.take(number);
            were_finite &= top.is_none_or(|format| format.is_finite(value(view, slots.end - 1)));
            for slot in slots {
                let shade = self.thread.scalars[slot];
                for (plane, origin) in origins.iter_mut().enumerate() {
                    *origin = origin.or((shade.bits[plane] & bits != 0).then_some(shade.origins[plane]));
                }
                self.thread.scalars.clear(slot);
            }
        }
        let pointers = [0, 1].map(|index| view.xlen().unsigned(view.x(A0 + registers.integers + index)));
        Some(OpenRoutine { routine, called: self.birth(), origins, were_finite, pointers })
    }

    pub(crate) fn end_routine(&mut self, view: &View, open: &OpenRoutine) {
        let mut registers = self.argument_registers(view);
        if let Some(origin) = open.origins[UNDEFINED] {
            for (number, pointer) in open.routine.stored.into_iter().flatten().zip(open.pointers) {
                let strip = Strip { bits: [[0xff; _], [0; _]], origins: [Some(origin), None] };
                self.store_strip(span(pointer, registers.size(number) as u64), 0, &strip, &|_, _| None);
            }
        }
        let Some(Held { slots, bits, top }) = open.routine.result.map(|number| registers.take(number)) else { return };
        let highest = value(view, slots.end - 1);
        let non_finite = top.filter(|format| !format.is_finite(highest)).and_then(|format| {
            let born = Origin::new(cause_of(format, highest), open.called, self.pc);
            open.origins[NON_FINITE].or(open.were_finite.then_some(born))
        });
        let suspect = open.origins[UNDEFINED].map(|origin| (UNDEFINED, origin));
        let suspect = suspect.or(non_finite.map(|origin| (NON_FINITE, origin)));
        for slot in slots {
            self.thread.scalars.clear(slot);
            if let Some((plane, origin)) = suspect {
                self.thread.scalars.set_plane(slot, plane, if top.is_some() { bits } else { u64::MAX }, origin);
            }
        }
    }

    /// Whether a branch only chooses between `fsqrt` and the library's square root, which gives the same and sets
    /// `errno` too. GCC branches to one or the other, and clang runs `fsqrt` first.
    #[cold]
    pub(crate) fn guards_square_root(&self, view: &View) -> bool {
        let taken = view.xlen().unsigned(view.op.pc.wrapping_add(view.op.immediate()));
        let arms = [taken, view.op.next_pc()].map(|start| self.first_root(view, start));
        let has_run = self.thread.undefined_root.is_some_and(|retired| view.retired().wrapping_sub(retired) <= NEARBY);
        arms.contains(&Some(Root::Call)) && (has_run || arms.contains(&Some(Root::Instruction)))
    }

    /// The square root that the code at `pc` soon comes to, before any branch or other call.
    fn first_root(&self, view: &View, mut pc: u64) -> Option<Root> {
        let mut upper = None;
        for _ in 0..NEARBY {
            let next = isa::decode(view.xlen(), view.peek(pc, 4)? as u32)?;
            let from = |base: u64| view.xlen().unsigned(base.wrapping_add(i64::from(next.immediate) as u64));
            pc = match next.row.flow {
                _ if is_square_root(next.row) => return Some(Root::Instruction),
                Flow::Branch => return None,
                Flow::Jump => {
                    let target = from(if next.row.form.immediate == Immediate::J { pc } else { upper? });
                    match self.program.roles.get(&target) {
                        Some(Role::Arithmetic(routine)) if routine.is_square_root => return Some(Root::Call),
                        _ if next.rd != 0 => return None,
                        _ => target,
                    }
                }
                _ => {
                    // A far call is an `auipc` and a `jalr`.
                    upper = (next.row.name == "auipc").then(|| from(pc));
                    pc.wrapping_add(next.length.into())
                }
            };
        }
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Root {
    Instruction,
    Call,
}

pub(crate) fn is_square_root(row: &isa::Row) -> bool {
    const FSQRT: u32 = 0x0b;
    row.flow == Flow::Float && row.form.rs3 == Operand::None && !row.is_vector() && row.encoding.bits >> 27 == FSQRT
}
