//! Turns a number that the user names into a *cell*, which is some bits of a register or of memory.
//!
//! It does not know what will be asked about that cell.

use kscript_analysis::{Cell, Home};
use kscript_machine::Register;
use kscript_symbols::Kind;
use kscript_tensor::{DType, flat_index, index_of};

use super::timeline::Timeline;
use crate::error::{Result, refuse};
use crate::target::register_numbered;
use crate::values::{Buffer, Handle, Values};

/// A number whose past is asked about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// The element of a buffer that has this flat index.
    Element(&'a Buffer, usize),
    /// An expression's value in the focused frame. Where the program has no such name, the text may name an element of
    /// a buffer, as `z[2][5]` does.
    Expression(&'a str),
    Value(&'a Handle),
}

/// Where a subject is at present.
pub(super) struct Located {
    pub cell: Cell,
    pub dtype: DType,
    /// The buffer that it is an element of, with its flat index.
    pub buffer: Option<(Buffer, usize)>,
}

pub(super) fn locate(timeline: &mut Timeline, subject: Subject) -> Result<Located> {
    match subject {
        Subject::Element(buffer, index) => of_element(timeline, buffer, index),
        Subject::Expression(text) => of_expression(timeline, text),
        Subject::Value(handle) => of_value(timeline, handle),
    }
}

pub(super) fn element_cell(buffer: &Buffer, index: usize) -> Cell {
    Cell { core: buffer.core(), home: Home::Memory(buffer.address_of(index).0), bits: 0..8 * buffer.dtype.size() }
}

fn of_element(timeline: &mut Timeline, buffer: &Buffer, index: usize) -> Result<Located> {
    if timeline.target_ref().check_mapped(buffer.core(), buffer.address, buffer.span).is_err() {
        return refuse!("`{}` had not been created yet at this time", buffer.name);
    }
    Ok(Located { cell: element_cell(buffer, index), dtype: buffer.dtype, buffer: Some((buffer.clone(), index)) })
}

fn of_expression(timeline: &mut Timeline, text: &str) -> Result<Located> {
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

fn of_value(timeline: &mut Timeline, handle: &Handle) -> Result<Located> {
    // A value that cannot be read gives the same error here as it does elsewhere.
    timeline.values().data(handle)?;
    let dtype = dtype_of(timeline.values(), handle)?;
    let cell = cell_of(timeline.values(), handle, dtype)?;
    Ok(Located { cell, dtype, buffer: None })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_element_is_a_name_with_nothing_but_numbers_in_brackets() {
        assert_eq!(parse_element(" z [2] [ 5 ]"), Some(("z", vec![2, 5])));
        assert_eq!(parse_element::<i64>("z[i]"), None);
        assert_eq!(parse_element::<i64>("z[2].x"), None);
    }
}
