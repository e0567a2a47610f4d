//! Chooses among the layouts that a function's signature allows, by the registers that its code uses.

use kscript_machine::isa::{self, Decoded, Flow, Immediate, Operand};
use kscript_machine::{Address, Register};
use kscript_symbols::Signature;
use kscript_symbols::abi::{CallLayout, Passing, Slot};
use rustc_hash::FxHashSet;

use crate::context::number_of;
use crate::error::refuse;
use crate::{Debugger, Result};

/// How many instructions of a function are looked at.
const MAX_INSTRUCTIONS: usize = 2000;
const A0: u8 = 10;

/// A bit for each register, by its DWARF number.
type Registers = u128;

fn bit(register: Register) -> Registers {
    1 << number_of(register)
}

/// `count` registers from this one on.
fn run(first: Register, count: u32) -> Registers {
    ((1 << count) - 1) << number_of(first)
}

/// The register in which each part starts.
fn registers_of(passing: &Passing) -> Registers {
    passing.parts.iter().fold(0, |all, part| match part.slot {
        Slot::Register(number) => all | 1 << number,
        Slot::Stack(_) => all,
    })
}

/// The registers that an instruction certainly reads, and those that it may write. A group of vector registers is read as its first, and
/// written as the largest that could start there.
fn operands(decoded: &Decoded) -> (Registers, Registers) {
    let (form, flow) = (&decoded.row.form, decoded.row.flow);
    let named = |operand, number| match operand {
        Operand::None => 0,
        Operand::X => bit(Register::X(number)),
        Operand::F => bit(Register::F(number)),
        _ => bit(Register::V(number)),
    };
    let is_masked = decoded.row.is_vector() && flow != Flow::Configure && decoded.word >> 25 & 1 == 0;
    let mask = if is_masked { bit(Register::V(0)) } else { 0 };
    let read = named(form.rs1, decoded.rs1)
        | named(form.rs2, decoded.rs2)
        | named(form.rs3, (decoded.word >> 27) as u8)
        | mask;
    match form.rd {
        _ if flow == Flow::Store => (read | named(form.rd, decoded.rd), 0),
        Operand::None | Operand::X | Operand::F => (read, named(form.rd, decoded.rd)),
        _ if form.fields > 1 => (read, run(Register::V(decoded.rd), 8)),
        Operand::Whole(count, _) => (read, run(Register::V(decoded.rd), count.into())),
        Operand::Lanes(_) => (read, run(Register::V(decoded.rd), 1 << (decoded.rd | 8).trailing_zeros())),
        _ => (read, bit(Register::V(decoded.rd))),
    }
}

/// What a function's own code does with the registers, up to its first call on each path.
#[derive(Default)]
struct Usage {
    /// Those that it reads before it writes them.
    read: Registers,
    written: Registers,
    /// Whether all of its paths were followed to a return.
    is_whole: bool,
}

impl Usage {
    fn allows(&self, layout: &CallLayout, vlenb: u64) -> bool {
        let result = registers_of(&layout.result);
        let hidden = if layout.result.by_reference { result } else { 0 };
        let mut given = layout.arguments.iter().map(registers_of).fold(hidden, |all, one| all | one);
        for part in layout.arguments.iter().flat_map(|passing| &passing.parts).filter(|part| part.size > vlenb) {
            if let Slot::Register(first) = part.slot {
                given |= ((1 << part.size.div_ceil(vlenb).min(8)) - 1) << first;
            }
        }
        let scalars = run(Register::X(A0), 8) | run(Register::F(A0), 8);
        let gives_result = if hidden != 0 { self.read & hidden != 0 } else { result & !(self.written | given) == 0 };
        self.read & (scalars | bit(Register::V(0)) | run(Register::V(8), 16)) & !given == 0
            && (gives_result || !self.is_whole)
    }
}

impl Debugger {
    fn usage(&mut self, entry: u64) -> Usage {
        let mut usage = Usage { is_whole: true, ..Usage::default() };
        // Each path has its next instruction, and the registers that it has written.
        let (mut paths, mut seen) = (vec![(entry, 0)], FxHashSet::default());
        while let Some((pc, written)) = paths.pop() {
            if !seen.insert(pc) {
                continue;
            }
            let decoded =
                isa::decode_from(self.target.xlen(), |bytes| self.target.read(self.focus, Address(pc), bytes));
            let Some(decoded) = decoded.filter(|_| seen.len() <= MAX_INSTRUCTIONS) else {
                usage.is_whole = false;
                continue;
            };
            let (reads, writes) = operands(&decoded);
            usage.read |= reads & !written;
            usage.written |= writes;
            let written = written | writes;
            let (next, target) =
                (pc.wrapping_add(decoded.length.into()), pc.wrapping_add_signed(decoded.immediate.into()));
            match decoded.row.flow {
                Flow::Branch => paths.extend([(target, written), (next, written)]),
                Flow::Jump if decoded.linkage().returns.is_some() => {}
                Flow::Jump if decoded.row.form.immediate == Immediate::J && decoded.rd == 0 => {
                    paths.push((target, written))
                }
                Flow::Jump => usage.is_whole = false,
                // A call of the device gives its result in `a0`.
                Flow::System => paths.push((next, written | bit(Register::X(A0)))),
                _ => paths.push((next, written)),
            }
        }
        usage
    }

    /// The layouts that the function's code does not rule out. If it rules out all, as an undefined variable may, all stay.
    fn possible_layouts(&mut self, signature: &Signature) -> Result<Vec<CallLayout>> {
        let vlenb = self.target.vlenb();
        let mut layouts = self.symbols.call_layouts(signature, vlenb)?;
        if layouts.len() > 1 {
            let usage = self.usage(signature.entry);
            let is_allowed = |layout: &CallLayout| usage.allows(layout, vlenb.unwrap_or(u64::MAX));
            prefer(&mut layouts, is_allowed);
            prefer(&mut layouts, |layout| self.symbols.misplaced_parameter(signature, layout).is_none());
            prefer(&mut layouts, |layout| layout.is_usual);
        }
        Ok(layouts)
    }

    /// Where a launch must put the arguments.
    pub(crate) fn launch_layout(&mut self, signature: &Signature) -> Result<CallLayout> {
        let (mut layouts, name) = (self.possible_layouts(signature)?, &signature.name);
        let layout = layouts.swap_remove(0);
        let agrees = |other: &CallLayout| {
            other.arguments == layout.arguments && other.result.by_reference == layout.result.by_reference
        };
        if !layouts.iter().all(agrees) {
            return refuse!(
                "neither the debug information nor the code of `{name}` says which registers it takes its vectors or structs in: launch a function that takes them by pointer"
            );
        }
        match self.symbols.misplaced_parameter(signature, &layout) {
            Some(parameter) => refuse!(
                "the optimiser has changed how `{name}` takes `{parameter}`, so it cannot be launched: mark it KS_KERNEL, or do not make it static"
            ),
            None => Ok(layout),
        }
    }

    /// Where a function leaves its result, if that can be known.
    pub(crate) fn result_passing(&mut self, signature: &Signature) -> Option<Passing> {
        self.symbols.result_passing(signature, self.target.vlenb()).ok()?.or_else(|| {
            let layouts = self.possible_layouts(signature).ok()?;
            layouts.iter().all(|layout| layout.result == layouts[0].result).then(|| layouts[0].result.clone())
        })
    }

    /// Whether code reads a float argument, and never the last of `count` integer arguments.
    pub(crate) fn takes_floats_in_place_of(&mut self, entry: u64, count: usize) -> bool {
        let Usage { read, is_whole, .. } = self.usage(entry);
        (1..=8).contains(&count)
            && is_whole
            && read & bit(Register::F(A0)) != 0
            && read & bit(Register::X(A0 + count as u8 - 1)) == 0
    }
}

/// Keeps only the layouts that pass a test, unless none does.
fn prefer(layouts: &mut Vec<CallLayout>, test: impl Fn(&CallLayout) -> bool) {
    if layouts.iter().any(&test) {
        layouts.retain(test);
    }
}
