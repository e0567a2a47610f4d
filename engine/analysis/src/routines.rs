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
use crate::shade::{Birth, NON_FINITE, PLANES, UNDEFINED};
use crate::shadow::{mark, span};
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
    /// Where it stores its result, if that is too large for registers.
    result_address: Option<u64>,
    pointers: [u64; 2],
}

impl OpenRoutine {
    /// The plane in which a result is suspect, and why. A float comes with the format and the bits of its highest word.
    fn suspicion(&self, float: Option<(Format, u64)>, pc: u64) -> Option<(usize, Origin)> {
        if let Some(origin) = self.origins[UNDEFINED] {
            return Some((UNDEFINED, origin));
        }
        let (format, bits) = float.filter(|&(format, bits)| !format.is_finite(bits))?;
        let born = self.were_finite.then(|| Origin::new(cause_of(format, bits), self.called, pc));
        Some((NON_FINITE, self.origins[NON_FINITE].or(born)?))
    }
}

/// For a float in memory, the format and the bits of its highest word.
fn top_in_memory(view: &View, number: Number, address: u64) -> Option<(Format, u64)> {
    let Number::Float(format) = number else { return None };
    let top = top_word(format, view.xlen().bytes());
    Some((top, view.peek(address.wrapping_add((format.bytes() - top.bytes()) as u64), top.bytes())?))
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

    /// The address of a number that is passed by reference, as a `long double` is on RV32.
    fn take_address(&mut self, view: &View, number: Number) -> Option<u64> {
        let is_by_reference = self.size(number) > 2 * self.word_bytes;
        is_by_reference.then(|| view.xlen().unsigned(value(view, self.take(Number::Word).slots.start)))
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

    /// Takes the shades off the operands until the call returns.
    pub(crate) fn begin_routine(&mut self, view: &View, routine: Routine) -> OpenRoutine {
        let mut registers = self.argument_registers(view);
        let result_address = routine.result.and_then(|number| registers.take_address(view, number));
        let (mut origins, mut were_finite) = ([None; 2], true);
        for number in routine.operands.into_iter().flatten() {
            if let Some(address) = registers.take_address(view, number) {
                // The caller has made this copy for the call.
                let bytes = span(address, registers.size(number) as u64);
                let found = self.load_strip(bytes.clone()).origins;
                origins = PLANES.map(|plane| origins[plane].or(found[plane]));
                were_finite &= top_in_memory(view, number, address).is_none_or(|(format, bits)| format.is_finite(bits));
                self.store_clean(bytes, mark::SUSPECT);
                continue;
            }
            let Held { slots, bits, top } = registers.take(number);
            were_finite &= top.is_none_or(|format| format.is_finite(value(view, slots.end - 1)));
            for slot in slots {
                let shade = self.thread.scalars[slot];
                let found = |plane: usize| (shade.bits[plane] & bits != 0).then_some(shade.origins[plane]);
                origins = PLANES.map(|plane| origins[plane].or(found(plane)));
                self.thread.scalars.clear(slot);
            }
        }
        let pointers = [0, 1].map(|index| view.xlen().unsigned(view.x(A0 + registers.integers + index)));
        OpenRoutine { routine, called: self.birth(), origins, were_finite, result_address, pointers }
    }

    pub(crate) fn end_routine(&mut self, view: &View, open: &OpenRoutine) {
        let (mut registers, Routine { result, stored, .. }) = (self.argument_registers(view), open.routine);
        let by_pointer = stored.into_iter().flatten().zip(open.pointers);
        for (number, address) in by_pointer.chain(result.zip(open.result_address)) {
            if let Some((plane, origin)) = open.suspicion(top_in_memory(view, number, address), self.pc) {
                let mut strip = Strip::CLEAN;
                (strip.bits[plane], strip.origins[plane]) = ([0xff; _], Some(origin));
                let data = |offset: u64, size| view.peek(address.wrapping_add(offset), size);
                self.store_strip(span(address, registers.size(number) as u64), 0, &strip, &data);
            }
        }
        let Some(number) = result.filter(|_| open.result_address.is_none()) else { return };
        let Held { slots, bits, top } = registers.take(number);
        let suspicion = open.suspicion(top.map(|format| (format, value(view, slots.end - 1))), self.pc);
        for slot in slots {
            self.thread.scalars.clear(slot);
            if let Some((plane, origin)) = suspicion {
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
