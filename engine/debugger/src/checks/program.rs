//! Tells the checks about the program, the buffers and the launch.

use std::sync::Arc;

use kscript_analysis::{Note, Program, Purpose, Role};
use kscript_machine::observe::Format;
use kscript_machine::{Image, Input, Register};
use kscript_symbols::{Binding, Kind, Signature, Symbol, Symbols};

use crate::libraries::Libraries;
use crate::{Buffer, DType, Data, Debugger, Result};

/// A larger struct is not searched for padding.
const MAX_RECORD: u64 = 1 << 14;

/// It has nothing yet on atomics and their order.
pub(super) fn describe(image: &Image, symbols: &Symbols, libraries: &Libraries) -> Program {
    // Newlib may be linked with no debug information to tell it by, but its inner functions are still its own.
    let has_newlib = symbols.symbol("_impure_ptr").is_some();
    let described: rangemap::RangeSet<u64> = symbols.described_code().filter(|code| !code.is_empty()).collect();
    let role = |function: &Symbol| match function.linker_name() {
        name if !libraries.is_own(function.address) => Role::of(name),
        // The linker makes libgcc's functions local.
        name if let Some(role) = Role::of_arithmetic(name)
            && !described.contains(&function.address)
            && (function.binding != Binding::Local || name.starts_with("__")) =>
        {
            Some(role)
        }
        _ if function.binding == Binding::Local => None,
        name if has_newlib && name.starts_with('_') && name.ends_with("_r") => Role::of(name),
        name => Role::of_replacement(name),
    };
    let functions: Vec<_> = symbols.functions().collect();
    let role_of_aliases = |aliases: &[&Symbol]| {
        let (address, shared) = (aliases[0].address, aliases.iter().filter(|it| it.binding != Binding::Local));
        let by_default = || Role::by_default(shared.map(|it| it.linker_name())).filter(|_| !libraries.is_own(address));
        Some((address, aliases.iter().rev().find_map(|function| role(function)).or_else(by_default)?))
    };
    Program {
        own: libraries.own_code(),
        has_library: image.has_c_library(),
        roles: functions.chunk_by(|a, b| a.address == b.address).filter_map(role_of_aliases).collect(),
        float_abi_bytes: image.float_abi_bytes as usize,
        extents: image.extents().collect(),
        gaps: kscript_sdk::gaps(image.bytes()),
        variables: symbols.data().map(|variable| variable.address).collect(),
        vector_functions: symbols.functions().filter(|it| it.passes_vectors).map(|it| it.address).collect(),
        ..Program::default()
    }
}

fn format(dtype: DType) -> Option<Format> {
    match dtype {
        DType::F16 => Some(Format::HALF),
        DType::Bf16 => Some(Format::BRAIN),
        DType::F32 => Some(Format::SINGLE),
        DType::F64 => Some(Format::DOUBLE),
        _ => None,
    }
}

impl Debugger {
    fn note(&mut self, note: Note) -> Result<()> {
        if self.is_checking() {
            self.machine_mut("a check")?.apply(Input::Note(kscript_machine::Note(Arc::new(note))))?;
        }
        Ok(())
    }

    pub(crate) fn note_buffer(&mut self, buffer: &Buffer, purpose: Purpose, slack: u64, is_placed: bool) -> Result<()> {
        let (mut run, mut outer) = (buffer.dtype.size() as u64, buffer.dimensions());
        while let Some(&(count, _)) = outer.first().filter(|(_, stride)| *stride == run) {
            run *= count;
            outer.remove(0);
        }
        let (bytes, format) = (buffer.bytes(), format(buffer.dtype));
        self.note(Note::Buffer(kscript_analysis::Buffer {
            purpose,
            bytes,
            slack,
            run,
            outer,
            format,
            is_placed,
            core: buffer.core,
        }))
    }

    /// Once the launch is ready. Its signature says where a buffer of structs has padding, and where its result will be.
    pub(crate) fn note_launch(&mut self, signature: &Signature, arguments: &[Data]) -> Result<()> {
        if !self.is_checking() {
            return Ok(());
        }
        for ((_, ty), argument) in signature.parameters.iter().zip(arguments) {
            let (Kind::Pointer { target, .. }, &Data::Address(address)) = (&ty.kind, argument) else { continue };
            let size = target.fixed_size().filter(|&size| size <= MAX_RECORD).unwrap_or(0);
            let is_padding: Vec<_> = (0..size).map(|offset| self.symbols.may_be_padding(target, offset)).collect();
            let buffer =
                self.buffers.iter().rfind(|buffer| buffer.address.0 == address).filter(|_| is_padding.contains(&true));
            buffer.map(Buffer::bytes).map(|bytes| self.note(Note::Padding { bytes, is_padding })).transpose()?;
        }
        let Some(dtype) = signature.result.dtype() else { return Ok(()) };
        let is_float = dtype.is_float() && dtype.size() as u64 <= self.program.image.float_abi_bytes;
        let size = dtype.size().min(if is_float { 8 } else { self.target.xlen().bytes() });
        let register = if is_float { Register::F(10) } else { Register::X(10) };
        self.note(Note::Result { register, size, format: format(dtype).filter(|_| size == dtype.size()) })
    }
}
