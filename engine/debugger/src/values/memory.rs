//! Reads and writes memory as tensors or as bytes, and lays a script's data out as the program's types.
//!
//! It allocates nothing in the target.

use std::sync::Arc;

use kscript_machine::{Address, CoreId};
use kscript_symbols::{Absence, Data, Expression, Symbols, Type};
use kscript_tensor::{DType, Tensor};

use super::evaluator::Values;
use crate::error::{Error, Result, refuse};
use crate::stack::Stacks;
use crate::target::State;

/// Memory is mapped in pieces of this size.
const PAGE: u64 = 4096;

/// An address, or an expression that names one.
#[derive(Clone, Debug)]
pub enum At {
    Address(Address),
    Expression(String),
    /// This is a buffer's start and its size, which an access must keep within.
    Buffer(Address, u64),
}

/// Returns the address that an expression gives in the focused frame.
pub(crate) fn evaluate_address(values: &mut Values, text: &str) -> Result<Address> {
    let frame = values.stacks().focused_frame()?;
    let address = values.with_expression(frame.as_ref(), text, Expression::address)?;
    Ok(Address(values.target().xlen().unsigned(address)))
}

pub(crate) fn address(values: &mut Values, at: &At) -> Result<Address> {
    match at {
        At::Address(address) | At::Buffer(address, _) => Ok(*address),
        At::Expression(text) => evaluate_address(values, text),
    }
}

/// Returns the address, once it is known that `size` bytes are there.
fn checked_address(values: &mut Values, at: &At, size: u64) -> Result<Address> {
    let address = address(values, at)?;
    if let At::Buffer(_, span) = at
        && size > *span
    {
        return refuse!("{size} bytes do not fit the buffer, which has {span}");
    }
    if values.target_ref().check_mapped(values.focus(), address, size).is_ok() {
        return Ok(address);
    }
    // A variable's name gives the address that it holds, where the user may have meant the variable itself.
    if let At::Expression(text) = at
        && evaluate_address(values, &format!("&({text})")).is_ok_and(|own| own != address)
    {
        return refuse!("`{text}` holds {address}, where {size} bytes are not mapped; its own address is `&{text}`");
    }
    refuse!("{size} bytes at {address} are not all in mapped memory")
}

/// Returns where a buffer of `span` bytes lies in memory that the program already has. A symbol's name means that
/// symbol.
pub(crate) fn existing_memory(values: &mut Values, at: &At, span: u64) -> Result<Address> {
    let symbol = match at {
        At::Expression(name) => values.symbols().symbol(name).filter(|symbol| !symbol.is_thread_local),
        At::Address(_) | At::Buffer(..) => None,
    };
    let start = match symbol {
        Some(symbol) if symbol.size != 0 && symbol.size < span => {
            return refuse!("the buffer needs {span} bytes, but `{}` has {}", symbol.name(), symbol.size);
        }
        Some(symbol) => Address(symbol.address),
        None => address(values, at)?,
    };
    values.target_ref().check_mapped(values.focus(), start, span)?;
    Ok(start)
}

pub(crate) fn read(values: &mut Values, at: &At, dtype: DType, shape: Vec<usize>) -> Result<Tensor> {
    let address = checked_address(values, at, kscript_tensor::size(dtype, &shape)? as u64)?;
    let mut tensor = Tensor::zeros(dtype, shape)?;
    let core = values.focus();
    values.target().read(core, address, tensor.bytes_mut())?;
    Ok(tensor)
}

pub(crate) fn write(values: &mut Values, at: &At, tensor: &Tensor) -> Result<()> {
    let address = checked_address(values, at, tensor.bytes().len() as u64)?;
    let core = values.focus();
    write_bytes(values.stacks(), core, address, tensor.bytes().clone())
}

pub(crate) fn write_bytes(stacks: &mut Stacks, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
    stacks.state().invalidate_unwinding();
    stacks.target().write(core, address, bytes)
}

/// Finds the byte at `offset` in a core's block of the thread-local variables of the object that holds `object`.
pub(crate) fn thread_local(values: &mut Values, core: CoreId, object: Address, offset: u64) -> Result<Address> {
    let Some(object) = values.stacks().program_of(core).symbols().object_at(object.0) else {
        return refuse!("no executable or library lies at {object}");
    };
    let activation = values.stacks().innermost(core)?;
    let place = values.inspect(core, &activation, |inspector| inspector.thread_local(object.id(), offset))?;
    let why = place.absence().unwrap_or(Absence::NotSaved);
    Ok(Address(place.address().ok_or(kscript_symbols::Error::Unavailable { name: object.name().to_owned(), why })?))
}

/// Reads up to `count` bytes, and ends early at the first page that is not mapped.
pub(crate) fn read_mapped(target: &mut dyn State, core: CoreId, address: Address, count: u64) -> Vec<u8> {
    let end = address.0.saturating_add(count);
    let mut next = address.0;
    let mut bytes = Vec::new();
    while next < end {
        let size = (PAGE - next % PAGE).min(end - next);
        let mut piece = vec![0; size as usize];
        if target.read(core, Address(next), &mut piece).is_err() {
            break;
        }
        bytes.extend(piece);
        next += size;
    }
    bytes
}

/// Lays out values of one of the program's types, one after another.
pub(crate) fn encode_all(symbols: &Symbols, ty: &Type, items: &[Data]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (index, item) in items.iter().enumerate() {
        bytes.extend(symbols.encode(ty, item).map_err(|error| Error::from(error).within(format!("element {index}")))?);
    }
    Ok(bytes)
}

/// Makes a tensor of bytes from values of the type with this name in the focused frame.
pub(crate) fn pack(stacks: &mut Stacks, type_name: &str, items: &[Data]) -> Result<Tensor> {
    let symbols = stacks.symbols();
    let ty = symbols.parse_type(stacks.focused_scope()?, type_name)?;
    Ok(Tensor::from_bytes(DType::U8, encode_all(symbols, &ty, items)?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::FakeState;

    #[test]
    fn a_read_across_the_end_of_memory_gives_the_bytes_before_it() {
        let mut state = FakeState::default();
        state.write(CoreId(0), Address(0x1ffe), vec![7, 8].into()).unwrap();
        assert_eq!(read_mapped(&mut state, CoreId(0), Address(0x1ffe), 100), [7, 8]);
    }
}
