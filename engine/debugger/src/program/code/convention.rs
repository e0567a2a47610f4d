//! Works out which registers a function takes its arguments in, and leaves its result in.
//!
//! A signature may allow several layouts, since the debug information does not say which calling convention was used
//! for vectors. The registers that the function's code uses then decide. This knows nothing of the arguments' values.

use kscript_isa::abi::A0;
use kscript_isa::{Decoded, Flow, Operand};
use kscript_machine::{CoreId, Register};
use kscript_symbols::abi::{CallLayout, Passing, Slot};
use kscript_symbols::{Signature, Symbols};

use super::graph::{Addresses, FlowGraph};
use super::transfer::ControlTransfer;
use crate::error::{Result, refuse};
use crate::target::number_of;
use crate::target::{State, Target};

/// The number of integer registers that hold arguments, and also of float registers.
const ARGUMENT_REGISTERS: u32 = 8;
/// The most vector registers that one operand can take.
const MAX_GROUP: u32 = 8;

/// A set of registers, with a bit for each DWARF number.
type Registers = u128;

fn one(register: Register) -> Registers {
    1 << number_of(register)
}

fn consecutive(first: Register, count: u32) -> Registers {
    ((1 << count) - 1) << number_of(first)
}

/// Returns every register in which an argument may come: `a0` to `a7`, `fa0` to `fa7`, `v0`, and `v8` to `v23`.
fn argument_registers() -> Registers {
    consecutive(Register::X(A0), ARGUMENT_REGISTERS)
        | consecutive(Register::F(A0), ARGUMENT_REGISTERS)
        | one(Register::V(0))
        | consecutive(Register::V(8), 16)
}

/// Returns the register in which each part of a value starts.
fn first_registers(passing: &Passing) -> Registers {
    passing.parts.iter().fold(0, |all, part| match part.slot {
        Slot::Register(number) => all | 1 << number,
        Slot::Stack(_) => all,
    })
}

fn operand(kind: Operand, number: u8) -> Registers {
    match kind {
        Operand::None => 0,
        Operand::X => one(Register::X(number)),
        Operand::F => one(Register::F(number)),
        _ => one(Register::V(number)),
    }
}

/// Returns the registers that an instruction certainly reads. Of a group of vector registers, that is only the first.
fn certainly_read(instruction: &Decoded) -> Registers {
    let row = instruction.row;
    let mut read = operand(row.form.rs1, instruction.rs1)
        | operand(row.form.rs2, instruction.rs2)
        | operand(row.form.rs3, instruction.rs3());
    if row.is_vector() && instruction.reads_v0() {
        read |= one(Register::V(0));
    }
    // A vector store has its data in the field that is otherwise the destination.
    if row.flow == Flow::Store {
        read |= operand(row.form.rd, instruction.rd);
    }
    read
}

/// Returns the registers that an instruction may write. A group of vector registers counts as the largest that could
/// start at its first.
fn possibly_written(instruction: &Decoded) -> Registers {
    let (form, rd) = (&instruction.row.form, instruction.rd);
    let group = match form.rd {
        _ if instruction.row.flow == Flow::Store => return 0,
        Operand::None | Operand::X | Operand::F => return operand(form.rd, rd),
        _ if form.fields > 1 => MAX_GROUP,
        Operand::Whole(count, _) => count.into(),
        // A group is aligned to its size.
        Operand::Lanes(_) => 1 << (u32::from(rd) | MAX_GROUP).trailing_zeros(),
        _ => 1,
    };
    consecutive(Register::V(rd), group)
}

/// What a function's own code does with the registers, up to its first call on each path.
struct Usage {
    /// The registers that it reads before it writes them.
    read: Registers,
    written: Registers,
    /// Whether every path was followed to a return.
    is_complete: bool,
}

impl Usage {
    fn of(target: &mut dyn State, core: CoreId, entry: u64) -> Self {
        let graph = FlowGraph::up_to_calls(target, core, entry);
        let mut usage = Self { read: 0, written: 0, is_complete: true };
        let mut seen = Addresses::default();
        // Each path has its next instruction, and the registers that it has written so far.
        let mut paths = vec![(entry, 0)];
        while let Some((pc, mut written)) = paths.pop() {
            if !seen.insert(pc) {
                continue;
            }
            let Some(instruction) = graph.instruction(pc) else {
                usage.is_complete = false;
                continue;
            };
            usage.read |= certainly_read(instruction) & !written;
            usage.written |= possibly_written(instruction);
            written |= possibly_written(instruction);
            // A call of the device gives its result in `a0`.
            if instruction.row.flow == Flow::System {
                written |= one(Register::X(A0));
            }
            let transfer = ControlTransfer::of(pc, instruction);
            if matches!(transfer, ControlTransfer::Call { .. } | ControlTransfer::Jump { target: None }) {
                usage.is_complete = false;
            }
            paths.extend(graph.successors(pc).rev().map(|next| (next, written)));
        }
        usage
    }

    /// Says whether the code could have this layout: it reads no argument that the layout does not give, and it does
    /// produce a result where the layout has one.
    fn allows(&self, layout: &CallLayout, vlenb: u64) -> bool {
        let result = first_registers(&layout.result);
        let result_pointer = if layout.result.by_reference { result } else { 0 };
        let mut given = layout.arguments.iter().map(first_registers).fold(result_pointer, |all, one| all | one);
        for group in layout.arguments.iter().flat_map(|passing| &passing.parts).filter(|part| part.size > vlenb) {
            if let Slot::Register(first) = group.slot {
                given |= ((1 << group.size.div_ceil(vlenb).min(MAX_GROUP.into())) - 1) << first;
            }
        }
        let reads_only_given = self.read & argument_registers() & !given == 0;
        let produces_result =
            if result_pointer != 0 { self.read & result_pointer != 0 } else { result & !(self.written | given) == 0 };
        reads_only_given && (produces_result || !self.is_complete)
    }
}

/// Keeps only the layouts that pass a test, unless none does.
fn prefer(layouts: &mut Vec<CallLayout>, test: impl Fn(&CallLayout) -> bool) {
    if layouts.iter().any(&test) {
        layouts.retain(test);
    }
}

/// Returns the layouts that a function's code does not rule out. If it rules out all, as the use of an undefined
/// variable may, all stay.
fn possible_layouts(
    target: &mut dyn Target,
    symbols: &Symbols,
    core: CoreId,
    signature: &Signature,
) -> Result<Vec<CallLayout>> {
    let vlenb = target.vlenb();
    let mut layouts = symbols.call_layouts(signature, vlenb)?;
    if layouts.len() > 1 {
        let usage = Usage::of(target, core, signature.entry);
        prefer(&mut layouts, |layout| usage.allows(layout, vlenb.unwrap_or(u64::MAX)));
        prefer(&mut layouts, |layout| symbols.misplaced_parameter(signature, layout).is_none());
        prefer(&mut layouts, |layout| layout.is_usual);
    }
    Ok(layouts)
}

/// Returns where a launch must put a function's arguments, or an error if that cannot be known.
pub(crate) fn launch_layout(
    target: &mut dyn Target,
    symbols: &Symbols,
    core: CoreId,
    signature: &Signature,
) -> Result<CallLayout> {
    let name = &signature.name;
    let mut layouts = possible_layouts(target, symbols, core, signature)?;
    let layout = layouts.swap_remove(0);
    let agrees = |other: &CallLayout| {
        other.arguments == layout.arguments && other.result.by_reference == layout.result.by_reference
    };
    if !layouts.iter().all(agrees) {
        return refuse!(
            "neither the debug information nor the code of `{name}` says which registers it takes its vectors or structs in: launch a function that takes them by pointer"
        );
    }
    match symbols.misplaced_parameter(signature, &layout) {
        Some(parameter) => refuse!(
            "the optimiser has changed how `{name}` takes `{parameter}`, so it cannot be launched: mark it KS_KERNEL, or do not make it static"
        ),
        None => Ok(layout),
    }
}

/// Returns where a function leaves its result, if that can be known.
pub(crate) fn result_passing(
    target: &mut dyn Target,
    symbols: &Symbols,
    core: CoreId,
    signature: &Signature,
) -> Option<Passing> {
    symbols.result_passing(signature, target.vlenb()).ok()?.or_else(|| {
        let layouts = possible_layouts(target, symbols, core, signature).ok()?;
        layouts.iter().all(|layout| layout.result == layouts[0].result).then(|| layouts[0].result.clone())
    })
}

/// Says whether one of a function's `count` arguments must be a float, for a function that has no signature. That is so
/// if its code reads `fa0`, and never the integer register that the last argument would be in.
pub(crate) fn takes_a_float(target: &mut dyn State, core: CoreId, entry: u64, count: usize) -> bool {
    if !(1..=ARGUMENT_REGISTERS as usize).contains(&count) {
        return false;
    }
    let usage = Usage::of(target, core, entry);
    let last_integer = Register::X(A0 + count as u8 - 1);
    usage.is_complete && usage.read & one(Register::F(A0)) != 0 && usage.read & one(last_integer) == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, FakeState, asm};

    fn usage(code: &[u32]) -> Usage {
        Usage::of(&mut FakeState::with_code(code), CoreId(0), CODE)
    }

    #[test]
    fn a_register_that_is_written_first_is_no_argument() {
        let usage = usage(&[asm::addi(11, 10, 1), asm::addi(12, 11, 1), asm::RET]);
        assert_eq!(usage.read & argument_registers(), one(Register::X(10)));
        assert!(usage.is_complete);
    }

    #[test]
    fn a_tail_call_is_followed_and_a_call_is_not() {
        let through = |link| usage(&[asm::jal(link, 8), asm::RET, asm::addi(10, 13, 0), asm::RET]);
        assert_eq!((through(0).read & argument_registers(), through(0).is_complete), (one(Register::X(13)), true));
        assert_eq!((through(1).read & argument_registers(), through(1).is_complete), (0, false));
    }

    #[test]
    fn a_float_argument_is_noticed_in_place_of_the_last_integer() {
        const FMV_X_W_A1_FA0: u32 = 0xe005_05d3;
        let state = &mut FakeState::with_code(&[FMV_X_W_A1_FA0, asm::sd(11, 10, 0), asm::RET]);
        assert!(takes_a_float(state, CoreId(0), CODE, 2));
        assert!(!takes_a_float(state, CoreId(0), CODE, 1));
    }
}
