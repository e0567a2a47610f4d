//! Reads and writes registers: the focused core's by name, and any core's as raw bytes. It knows nothing of frames.

use kscript_machine::{CoreId, Register};
use kscript_symbols::Data;
use kscript_tensor::{DType, Number, Tensor};

use super::evaluator::Values;
use super::register_names::{lane_dtype, register_named, shape_of};
use crate::error::{Error, Result, refuse};
use crate::stack::Stacks;
use crate::target::{State, Target};

/// Finds a register by its name, which may start with `$`.
fn named(name: &str) -> Result<Register> {
    let name = name.strip_prefix('$').unwrap_or(name);
    let unknown = |hint| kscript_symbols::Error::Unknown { what: "register", name: name.to_owned(), hint };
    Ok(register_named(name).map_err(unknown)?)
}

fn scalar_named(name: &str) -> Result<Register> {
    match named(name)? {
        Register::V(_) => refuse!("`{name}` is a vector register: use `vector` or `set_vector`"),
        register => Ok(register),
    }
}

fn vector_named(name: &str) -> Result<u8> {
    match named(name)? {
        Register::V(number) => Ok(number),
        _ => refuse!("`{name}` is not a vector register: those are v0 to v31"),
    }
}

/// Reads a scalar register. A float register gives the float that it holds, at whichever width.
pub(crate) fn scalar(values: &mut Values, name: &str) -> Result<Data> {
    values.evaluate(None, &format!("${}", scalar_named(name)?))
}

/// Writes a scalar register. A float register keeps the width of the float that it holds, unless a dtype is given.
pub(crate) fn set_scalar(stacks: &mut Stacks, name: &str, value: Number, dtype: Option<DType>) -> Result<()> {
    let register = scalar_named(name)?;
    let core = stacks.focus();
    let dtype = match dtype {
        Some(dtype) => dtype,
        None if matches!(register, Register::F(_)) => DType::boxed(stacks.target().register(core, register)?),
        None if stacks.target().xlen().bits() == 64 => DType::I64,
        None if DType::I64.to_f64(value) < 0.0 => DType::I32,
        None => DType::U32,
    };
    let bits = dtype.encode(value).map_err(|error| Error::from(error).within(format!("`{name}`")))?;
    let widened = stacks.symbols().widen(dtype, bits);
    stacks.state().invalidate_unwinding();
    stacks.target().set_register(core, register, widened)
}

/// Reads the group that starts at a vector register. With no dtype, its lanes are as they were last written, and a mask
/// has a 0 or a 1 for each lane.
pub(crate) fn vector(target: &mut dyn Target, core: CoreId, name: &str, dtype: Option<DType>) -> Result<Tensor> {
    let first = vector_named(name)?;
    let vlenb = target.vectors(core)?.len() / 32;
    let shape = shape_of(target, core, first, vlenb as u64);
    let lanes = usize::from(shape.lanes);
    let group = &target.vectors(core)?[usize::from(first) * vlenb..][..usize::from(shape.registers) * vlenb];
    let (dtype, bytes) = match (dtype, lane_dtype(shape)) {
        (Some(dtype), _) => (dtype, group.to_vec()),
        (None, Some(dtype)) => (dtype, group[..lanes * dtype.size()].to_vec()),
        (None, None) => (DType::U8, (0..lanes).map(|lane| (group[lane / 8] >> (lane % 8)) & 1).collect()),
    };
    Ok(Tensor::from_bytes(dtype, bytes.into()))
}

/// Writes a tensor's bytes from the start of a vector register on.
pub(crate) fn set_vector(target: &mut dyn State, core: CoreId, name: &str, tensor: &Tensor) -> Result<()> {
    target.set_vectors(core, vector_named(name)?, tensor.bytes().clone())
}

/// Reads a register as little-endian bytes, for a client that has its own idea of its type.
pub(crate) fn raw(target: &mut dyn State, core: CoreId, register: Register) -> Result<Vec<u8>> {
    if let Register::V(number) = register {
        let all = target.vectors(core)?;
        return Ok(all.chunks(all.len() / 32).nth(number.into()).unwrap_or_default().to_vec());
    }
    let size = if matches!(register, Register::F(_)) { 8 } else { target.xlen().bytes() };
    Ok(target.register(core, register)?.to_le_bytes()[..size].to_vec())
}

/// Writes a register from little-endian bytes. The value that it has already is not written, and so drops no future.
pub(crate) fn set_raw(stacks: &mut Stacks, core: CoreId, register: Register, bytes: &[u8]) -> Result<()> {
    let old = raw(stacks.target(), core, register)?;
    if old.len() != bytes.len() {
        return refuse!("`{register}` has {} bytes, not {}", old.len(), bytes.len());
    }
    if old == bytes {
        return Ok(());
    }
    stacks.state().invalidate_unwinding();
    if let Register::V(number) = register {
        return stacks.target().set_vectors(core, number, bytes.to_vec().into());
    }
    let mut value = [0; 8];
    value[..bytes.len()].copy_from_slice(bytes);
    stacks.target().set_register(core, register, u64::from_le_bytes(value))
}
