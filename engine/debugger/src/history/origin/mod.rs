//! Follows a value back through every copy, to the instruction that computed it or the input that gave it.
//!
//! This file turns what the user names into a *cell*, which is some bits of a register or of memory. It knows nothing
//! of what an instruction does to a cell: the tracer in `kscript-analysis` says that.

mod follow;
mod kernel;
mod step;
mod writer;

use kscript_analysis::{Cell, Home, Operand};
use kscript_machine::Register;
use kscript_symbols::Kind;
use kscript_tensor::{DType, flat_index, index_of};

use super::timeline::Timeline;
use crate::error::{Result, refuse};
use crate::target::register_numbered;
use crate::values::{Buffer, Handle, Values};
pub(super) use follow::follow;
pub use step::{Step, StepKind};
pub(super) use writer::Query;

/// Returns the origin of the element of a buffer that has this flat index. Every origin lists its newest step first.
pub(crate) fn of_element(timeline: &mut Timeline, buffer: &Buffer, index: usize) -> Result<Vec<Step>> {
    if timeline.target_ref().check_mapped(buffer.core(), buffer.address, buffer.span).is_err() {
        return refuse!("`{}` had not been created yet at this time", buffer.name);
    }
    let home = Home::Memory(buffer.address_of(index).0);
    of_cell(timeline, Cell { core: buffer.core(), home, bits: 0..8 * buffer.dtype.size() }, buffer.dtype)
}

/// Returns the origin of an expression's value in the focused frame. Where the program has no such name, the text may
/// name an element of a buffer, as `z[2][5]` does.
pub(crate) fn of_expression(timeline: &mut Timeline, text: &str) -> Result<Vec<Step>> {
    let values = timeline.values();
    let scope = values.stacks().focused_scope()?;
    let compiled = values.compile_now(values.focus(), scope, text, None);
    if compiled.as_ref().is_ok_and(|expression| expression.assigns()) {
        return refuse!("`{text}` is an assignment: give only the value whose origin you want");
    }
    if compiled.is_err()
        && let Some((name, indices)) = parse_element(text)
        && let Some(buffer) = values.buffers().newest(|buffer| *buffer.name == *name).cloned()
    {
        let index = match indices[..] {
            [flat] => flat_index(&buffer.shape, flat)?,
            _ => index_of(&buffer.shape, &indices)?,
        };
        return of_element(timeline, &buffer, index);
    }
    let frame = values.stacks().focused_frame()?;
    let handle = values.value(frame.as_ref(), text)?;
    of_value(timeline, &handle)
}

/// Splits text such as `z[2][5]` into its name and its indices.
fn parse_element<T: std::str::FromStr>(text: &str) -> Option<(&str, Vec<T>)> {
    let (name, rest) = text.split_once('[')?;
    let indices = rest.trim().strip_suffix(']')?.split('[');
    let indices = indices.map(|index| index.trim().trim_end_matches(']').trim().parse().ok());
    Some((name.trim(), indices.collect::<Option<_>>()?))
}

pub(crate) fn of_value(timeline: &mut Timeline, handle: &Handle) -> Result<Vec<Step>> {
    // A value that cannot be read gives the same error here as it does elsewhere.
    timeline.values().data(handle)?;
    let dtype = dtype_of(timeline.values(), handle)?;
    let cell = cell_of(timeline.values(), handle, dtype)?;
    of_cell(timeline, cell, dtype)
}

fn dtype_of(values: &mut Values, handle: &Handle) -> Result<DType> {
    let value = handle.value();
    if matches!(value.ty.kind, Kind::FloatRegister) {
        let register = value.place.whereabouts().and_then(|(register, ..)| register_numbered(register?));
        let bits = register.map_or(Ok(0), |register| values.target().register(handle.core(), register))?;
        return Ok(DType::boxed(bits));
    }
    match value.ty.dtype() {
        Some(dtype) => Ok(dtype),
        None => refuse!("`{}` is a `{}`: name one of its numbers, such as an element", handle.name, handle.type_name()),
    }
}

fn cell_of(values: &mut Values, handle: &Handle, dtype: DType) -> Result<Cell> {
    let name = &handle.name;
    let Some((register, offset, bit_field)) = handle.value().place.whereabouts() else {
        return refuse!(
            "`{name}` is not in memory or in a register, so it has no origin: ask about the values that it is computed from"
        );
    };
    if register.is_some() && handle.frame().is_some_and(|frame| frame.level() > 0) {
        return refuse!(
            "`{name}` is in a register of an outer frame: go back to that frame with `reverse_finish` first"
        );
    }
    let vlenb = values.target().vectors(handle.core())?.len() / 32;
    let (home, first_byte) = match register.map(register_numbered) {
        None => (Home::Memory(offset), 0),
        Some(Some(Register::X(number))) => (Home::X(number), offset as usize),
        Some(Some(Register::F(number))) => (Home::F(number), offset as usize),
        Some(Some(Register::V(number))) => (Home::Vectors, usize::from(number) * vlenb + offset as usize),
        Some(_) => {
            return refuse!(
                "only memory and the integer, float and vector registers have origins, and `{name}` is in none of those"
            );
        }
    };
    let (first_bit, width) = bit_field.map_or((0, 8 * dtype.size()), |(first, width)| (first.into(), width.into()));
    let start = 8 * first_byte + first_bit;
    Ok(Cell { core: handle.core(), home, bits: start..start + width })
}

fn of_cell(timeline: &mut Timeline, cell: Cell, dtype: DType) -> Result<Vec<Step>> {
    let position = timeline.log()?.position();
    timeline.excursion(|timeline| follow(timeline, Query::new(cell, position), dtype))
}

/// Returns the origin of each operand of a step that computes.
pub(crate) fn of_operands(timeline: &mut Timeline, step: &Step) -> Result<Vec<Vec<Step>>> {
    let position = timeline.log()?.after_inputs(step.time);
    if timeline.changes().has_undone(step.revision(), step.time) {
        return refuse!("this step is no longer part of the run, since the past was changed before it");
    }
    timeline.excursion(|timeline| {
        let origin = |it: &Operand| follow(timeline, Query::new(it.cell.clone(), position), operand_dtype(it));
        step.operands().iter().map(origin).collect()
    })
}

/// Chooses how to show an operand. No instruction says whether an integer is signed, so one above a byte is taken to
/// be.
fn operand_dtype(Operand { cell, format }: &Operand) -> DType {
    const BF16_FRACTION_BITS: u32 = 7;
    let size = cell.bits.len().div_ceil(8).next_power_of_two() as u64;
    let float = match format {
        Some(format) if format.fraction_bits == BF16_FRACTION_BITS => Some(DType::Bf16),
        Some(_) => DType::float(size),
        None => None,
    };
    float.or(DType::integer(size, size > 1)).unwrap_or(DType::U64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::rig::Rig;
    use crate::target::fake::asm;

    #[test]
    fn an_element_is_a_name_with_nothing_but_numbers_in_brackets() {
        assert_eq!(parse_element(" z [2] [ 5 ]"), Some(("z", vec![2, 5])));
        assert_eq!(parse_element::<i64>("z[i]"), None);
        assert_eq!(parse_element::<i64>("z[2].x"), None);
    }

    #[test]
    fn a_value_is_followed_through_the_stack_to_the_addition_that_made_it() {
        let code = [asm::addi(14, 0, 40), asm::addi(15, 14, 2), asm::sd(15, 2, -8), asm::ld(10, 2, -8), asm::RET];
        let mut rig = Rig::launch(&code);
        rig.run(4);
        let steps = of_expression(&mut rig.timeline(), "$a0").unwrap();
        let kinds: Vec<_> = steps.iter().map(|step| (step.kind, step.time.0)).collect();
        assert_eq!(kinds, [(StepKind::Load, 3), (StepKind::Store, 2), (StepKind::Compute, 1)]);
        assert_eq!(steps[2].value, kscript_tensor::Number::Integer(42));
    }
}
