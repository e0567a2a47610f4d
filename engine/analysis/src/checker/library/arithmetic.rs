//! Treats a call of `expf`, `__addtf3` or their like as one float instruction.
//!
//! Such a function branches on its operands, and may compute with integers. So its operands are made clean while it
//! runs. Its results are then undefined if an operand was, and a NaN or an infinity has its origin at the call if the
//! operands were finite. This module must not know any one function.

use std::ops::Range;

use kscript_isa::abi::A0;
use kscript_isa::{Format, Operand};
use kscript_machine::observe::View;

use crate::checker::monitor::Monitor;
use crate::guest::bytes::{low_bytes, span};
use crate::guest::registers::{Slot, arguments, unsigned};
use crate::program::{Number, Routine, top_word};
use crate::shadow::{Cause, ChunkTaint, ExecutionPoint, Marks, Origin, Plane, ScalarTaints};

/// The word of a float that has its sign and its exponent.
#[derive(Clone, Copy)]
struct TopWord {
    format: Format,
    bits: u64,
}

impl TopWord {
    /// Reads the top word of a number in memory, if that is a float.
    fn in_memory(view: &View, number: Number, address: u64) -> Option<Self> {
        let whole = number.format()?;
        let format = top_word(whole, view.xlen().bytes());
        let bits = view.peek(address.wrapping_add((whole.bytes() - format.bytes()) as u64), format.bytes())?;
        Some(Self { format, bits })
    }

    fn is_finite(self) -> bool {
        self.format.is_finite(self.bits)
    }
}

/// The registers that hold one number.
struct InRegisters {
    file: Operand,
    registers: Range<u8>,
    /// The number of bytes that each register has of it.
    bytes_each: usize,
    format: Option<Format>,
}

impl InRegisters {
    fn slots(&self) -> impl Iterator<Item = Slot> {
        self.registers.clone().map(|register| Slot::of(self.file, register))
    }

    /// Reads the top word of the number, if that is a float.
    fn top_word(&self, view: &View) -> Option<TopWord> {
        Some(TopWord { format: top_word(self.format?, self.bytes_each), bits: self.slots().last()?.value(view) })
    }
}

/// Hands out the registers for arguments or for a result, as the calling convention does.
struct RegisterAssigner {
    word_bytes: usize,
    float_abi_bytes: usize,
    next_integer: u8,
    next_float: u8,
}

impl RegisterAssigner {
    fn new(view: &View, monitor: &Monitor) -> Self {
        // The device has no register for a wider float, whatever the ELF says.
        let float_abi_bytes = monitor.context().program().float_abi_bytes.min(8);
        Self { word_bytes: view.xlen().bytes(), float_abi_bytes, next_integer: A0, next_float: A0 }
    }

    /// Takes the address of a number if it is passed by reference, as a `long double` is on RV32.
    fn take_address(&mut self, view: &View, number: Number) -> Option<u64> {
        let is_by_reference = number.bytes(self.word_bytes) > 2 * self.word_bytes;
        is_by_reference.then(|| unsigned(view, self.take(Number::Word).registers.start))
    }

    fn take(&mut self, number: Number) -> InRegisters {
        let size = number.bytes(self.word_bytes);
        let (file, next, bytes_each) = if number.format().is_some() && size <= self.float_abi_bytes {
            (Operand::F, &mut self.next_float, size)
        } else {
            (Operand::X, &mut self.next_integer, size.min(self.word_bytes))
        };
        let first = *next;
        *next += (size / bytes_each) as u8;
        InRegisters { file, registers: first..*next, bytes_each, format: number.format() }
    }
}

/// A call of an arithmetic function that has not returned.
#[derive(Clone)]
pub(super) struct ArithmeticCall {
    routine: Routine,
    point: ExecutionPoint,
    /// The origin of the first tainted operand in each plane.
    origins: [Option<Origin>; 2],
    were_operands_finite: bool,
    /// Where the function stores its result, if that is too large for registers.
    result_address: Option<u64>,
    /// The arguments that follow the operands, through which the function may store further results.
    pointers: [u64; 2],
}

impl ArithmeticCall {
    /// Notes the entry of a function, and takes the taint off its operands.
    pub fn begin(view: &View, routine: Routine, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Self {
        let mut assigner = RegisterAssigner::new(view, monitor);
        let result_address = routine.result.and_then(|number| assigner.take_address(view, number));
        let mut origins = [None; 2];
        let mut inherit =
            |found: [Option<Origin>; 2]| origins = Plane::BOTH.map(|plane| origins[plane].or(found[plane]));
        let mut were_operands_finite = true;
        for number in routine.operands.into_iter().flatten() {
            if let Some(address) = assigner.take_address(view, number) {
                // The caller has made this copy for the call, so it may be cleaned like a register.
                let bytes = span(address, number.bytes(view.xlen().bytes()) as u64);
                inherit(monitor.context().read_taint(bytes.clone()).origins);
                monitor.store_clean(bytes, Marks::TAINTED);
                were_operands_finite &= TopWord::in_memory(view, number, address).is_none_or(TopWord::is_finite);
            } else {
                let operand = assigner.take(number);
                for slot in operand.slots() {
                    inherit(Plane::BOTH.map(|plane| scalars[slot].origin_within(plane, low_bytes(operand.bytes_each))));
                    scalars.clear(slot);
                }
                were_operands_finite &= operand.top_word(view).is_none_or(TopWord::is_finite);
            }
        }
        let pointers = arguments(view, assigner.next_integer);
        Self { routine, point: monitor.context().point(), origins, were_operands_finite, result_address, pointers }
    }

    /// Notes the return of the function, and taints its results.
    pub fn end(self, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
        let through_pointers = self.routine.stored.into_iter().flatten().zip(self.pointers);
        for (number, address) in through_pointers.chain(self.routine.result.zip(self.result_address)) {
            if let Some((plane, origin)) = self.taint_of_result(view, TopWord::in_memory(view, number, address)) {
                let bytes = span(address, number.bytes(view.xlen().bytes()) as u64);
                let data = |offset: u64, size| view.peek(address.wrapping_add(offset), size);
                monitor.store_tainted(bytes, Marks::NONE, &ChunkTaint::all_tainted(plane, origin), &data);
            }
        }
        let Some(number) = self.routine.result.filter(|_| self.result_address.is_none()) else { return };
        let result = RegisterAssigner::new(view, monitor).take(number);
        let taint = self.taint_of_result(view, result.top_word(view));
        // A narrow integer is extended to its whole register.
        let bits = if number.format().is_some() { low_bytes(result.bytes_each) } else { u64::MAX };
        for slot in result.slots() {
            scalars.clear(slot);
            if let Some((plane, origin)) = taint {
                scalars.set_plane(slot, plane, bits, origin);
            }
        }
    }

    /// Returns the plane in which a result is tainted, with its origin. A result that is a float comes with its top
    /// word.
    fn taint_of_result(&self, view: &View, float: Option<TopWord>) -> Option<(Plane, Origin)> {
        if let Some(origin) = self.origins[Plane::Undefined] {
            return Some((Plane::Undefined, origin));
        }
        let TopWord { format, bits } = float.filter(|float| !float.is_finite())?;
        let new_origin =
            self.were_operands_finite.then(|| Origin::new(Cause::of_non_finite(format, bits), self.point, view.op.pc));
        Some((Plane::NonFinite, self.origins[Plane::NonFinite].or(new_origin)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_takes_two_integer_registers_where_only_floats_have_their_own() {
        let mut ilp32f = RegisterAssigner { word_bytes: 4, float_abi_bytes: 4, next_integer: A0, next_float: A0 };
        let numbers = [Number::Float(Format::DOUBLE), Number::Float(Format::SINGLE), Number::Word];
        let assigned = numbers.map(|number| ilp32f.take(number)).map(|it| (it.file, it.registers));
        assert_eq!(assigned, [(Operand::X, 10..12), (Operand::F, 10..11), (Operand::X, 12..13)]);
    }
}
