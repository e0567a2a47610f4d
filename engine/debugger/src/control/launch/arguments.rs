//! Puts a script's arguments where a launched function expects them: in registers, on the stack, or in new memory.
//!
//! Which place each argument has is decided by the calling convention, and not here. Nothing is launched here either.

use std::rc::Rc;
use std::sync::Arc;

use kscript_isa::abi::A0;
use kscript_machine::{Launch, Register};
use kscript_symbols::abi::{Part, Passing, Slot};
use kscript_symbols::{Data, Kind, Signature, Symbols, Type};
use kscript_tensor::Number;
use kscript_text::counted;

use crate::control::inputs::Inputs;
use crate::error::{Error, Result, refuse};
use crate::program::code::convention;
use crate::stack::Stacks;
use crate::target::register_numbered;
use crate::values::memory::encode_all;

const ARGUMENT_REGISTERS: usize = 8;
/// What a pointer argument points at is aligned at least as a buffer is by default.
const POINTEE_ALIGN: u64 = 64;
/// The psABI's alignment of the stack.
const STACK_ALIGN: u64 = 16;

/// A launch with its arguments in place.
pub(super) struct Prepared {
    pub launch: Launch,
    /// The arguments that go in vector registers, each with the first of those. They are written after the launch.
    pub vectors: Vec<(u8, Arc<Vec<u8>>)>,
    /// Whether the function gives its result through a pointer in `a0`.
    pub returns_by_reference: bool,
}

impl Prepared {
    pub fn without_arguments(launch: Launch) -> Self {
        Self { launch, vectors: Vec::new(), returns_by_reference: false }
    }

    /// Passes arguments as a function's signature says.
    pub fn typed(inputs: &mut Inputs, launch: Launch, signature: &Signature, arguments: &[Data]) -> Result<Self> {
        if arguments.len() != signature.parameters.len() {
            return Err(wrong_count(signature, arguments.len()));
        }
        let stacks = inputs.timeline().stacks();
        let (symbols, core) = (stacks.symbols(), stacks.focus());
        let word_size = stacks.target().xlen().bytes();
        let layout = convention::launch_layout(stacks.target(), symbols, core, signature)?;
        let mut prepared = Self { returns_by_reference: layout.result.by_reference, ..Self::without_arguments(launch) };
        prepared.launch.stack.resize(layout.stack_size as usize, 0);
        if layout.result.by_reference {
            let zeros = symbols.encode(&signature.result, &Data::List(Vec::new()))?;
            prepared.place(symbols, word_size, &signature.result, &zeros, &layout.result)?;
        }
        for (index, ((name, ty), data)) in signature.parameters.iter().zip(arguments).enumerate() {
            let what = format!("argument {} of `{}`, `{name}`", index + 1, signature.name);
            let bytes = encode(inputs, name, ty, data).map_err(|error| error.within(what))?;
            prepared.place(symbols, word_size, ty, &bytes, &layout.arguments[index])?;
        }
        Ok(prepared)
    }

    /// Passes arguments to a function that has no debug information. Only integers and addresses can be placed then.
    pub fn untyped(stacks: &mut Stacks, mut launch: Launch, function: &str, arguments: &[Data]) -> Result<Self> {
        let core = stacks.focus();
        if convention::takes_a_float(stacks.target(), core, launch.entry.0, arguments.len()) {
            return refuse!(
                "`{function}` takes a float, but has no debug information to say which argument that is: build it with -g"
            );
        }
        for (index, argument) in arguments.iter().enumerate() {
            let value = match argument {
                Data::Number(Number::Integer(value)) if index < ARGUMENT_REGISTERS => *value as u64,
                Data::Address(address) if index < ARGUMENT_REGISTERS => *address,
                _ => {
                    return refuse!(
                        "`{function}` has no debug information, so it can be given only integers and buffers, and at most 8: build it with -g"
                    );
                }
            };
            launch.registers.push((Register::X(A0 + index as u8), value));
        }
        Ok(Self::without_arguments(launch))
    }

    /// Puts each part of one argument, whose value is `bytes`, in its register or its word of the stack.
    fn place(&mut self, symbols: &Symbols, word_size: usize, ty: &Type, bytes: &[u8], passing: &Passing) -> Result<()> {
        for &Part { offset, size, slot } in &passing.parts {
            let part: Vec<u8> = bytes.iter().skip(offset as usize).take(size as usize).copied().collect();
            if let Slot::Register(number) = slot
                && let Some(Register::V(first)) = register_numbered(number)
            {
                self.vectors.push((first, Arc::new(part)));
                continue;
            }
            let mut value =
                if passing.by_reference { self.copy_to_stack(bytes, symbols.align_of(ty)?) } else { word(&part) };
            if let Some(integer) = ty.dtype().filter(|dtype| !dtype.is_float() && dtype.size() as u64 == size) {
                value = symbols.widen(integer, value);
            }
            match slot {
                Slot::Stack(at) => {
                    self.launch.stack[at as usize..][..word_size].copy_from_slice(&value.to_le_bytes()[..word_size]);
                    self.launch.pointer_words.extend(passing.by_reference.then_some(at as usize));
                }
                Slot::Register(number) => {
                    let register = register_numbered(number).unwrap_or(Register::X(0));
                    if matches!(register, Register::F(_)) {
                        // A narrow float is NaN-boxed.
                        value |= u64::MAX.unbounded_shl(8 * size as u32);
                    }
                    self.launch.registers.push((register, value));
                    self.launch.pointer_registers.extend(passing.by_reference.then_some(register));
                }
            }
        }
        Ok(())
    }

    /// Adds an argument that is passed by reference to the stack, and returns its offset there. Each core so gets its
    /// own copy, which the callee may change.
    fn copy_to_stack(&mut self, bytes: &[u8], align: u64) -> u64 {
        let align = align.max(STACK_ALIGN);
        let offset = self.launch.stack.len().next_multiple_of(align as usize);
        self.launch.stack_align = self.launch.stack_align.max(align);
        self.launch.stack.resize(offset, 0);
        self.launch.stack.extend_from_slice(bytes);
        offset as u64
    }
}

/// Reads up to 8 little-endian bytes.
fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte))
}

fn wrong_count(signature: &Signature, given: usize) -> Error {
    let declaration = |(name, ty): &(Rc<str>, Rc<Type>)| {
        let space = if ty.name.ends_with('*') { "" } else { " " };
        format!("{}{space}{name}", ty.name)
    };
    Error::ArgumentCount {
        name: signature.name.to_string(),
        parameters: signature.parameters.iter().map(declaration).collect::<Vec<_>>().join(", "),
        wanted: counted(signature.parameters.len() as u64, "argument"),
        given,
    }
}

/// Returns an argument's bytes. If a pointer is given data in place of an address, that data is put in global memory.
fn encode(inputs: &mut Inputs, name: &str, ty: &Type, data: &Data) -> Result<Vec<u8>> {
    let symbols = inputs.timeline().stacks().symbols();
    let Kind::Pointer { target, is_reference, .. } = &ty.kind else {
        return Ok(symbols.encode_at(ty, data, inputs.timeline().target().vlenb().unwrap_or(0))?);
    };
    // A list is an array of the pointer's targets, unless it can only be the members or the elements of one target.
    let is_array = |items: &[Data]| match target.kind {
        _ if *is_reference => false,
        Kind::Record { .. } | Kind::Array { .. } => matches!(items.first(), Some(Data::List(_) | Data::Record(_))),
        _ => true,
    };
    let pointee = match data {
        Data::Text(text) if target.fixed_size() == Some(1) => [text.as_bytes(), b"\0"].concat(),
        Data::List(items) if is_array(items) => encode_all(symbols, target, items)?,
        Data::List(_) | Data::Record(_) => symbols.encode(target, data)?,
        Data::Number(_) | Data::Boolean(_) if *is_reference => symbols.encode(target, data)?,
        _ => return Ok(symbols.encode(ty, data)?),
    };
    let address = inputs.allocate_bytes(name, pointee, symbols.align_of(target)?.max(POINTEE_ALIGN))?;
    Ok(symbols.encode(ty, &Data::Address(address.0))?)
}
