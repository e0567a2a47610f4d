//! Tells the checks about the program, the buffers and the launch.

use std::ops::Range;
use std::sync::Arc;

use kscript_analysis::{Note, Program, Purpose, Role};
use kscript_machine::observe::Format;
use kscript_machine::{Image, Input, Register};
use kscript_symbols::{Kind, Signature, Symbols};

use crate::{Buffer, DType, Data, Debugger, Result};

/// Folders that mean a library's source, where it has debug information.
const LIBRARIES: [&str; 14] = [
    "musl",
    "glibc",
    "libc",
    "picolibc",
    "newlib",
    "libcxx",
    "libcxxabi",
    "libstdc++-v3",
    "libunwind",
    "libgcc",
    "libgomp",
    "compiler_rt",
    "zig",
    "ziglang",
];
/// How the names of libraries' functions start.
const PREFIXES: [&str; 13] = [
    "_ZSt",
    "_ZNSt",
    "_ZNKSt",
    "_ZNSo",
    "_ZNSi",
    "_ZNSs",
    "_ZN9__gnu_cxx",
    "_Znw",
    "_Zdl",
    "__",
    "gomp_",
    "GOMP_",
    "libat_",
];
/// A larger struct is not searched for padding.
const MAX_RECORD: u64 = 1 << 14;

fn without(code: Range<u64>, hole: &Range<u64>) -> [Range<u64>; 2] {
    [code.start..code.end.min(hole.start), code.start.max(hole.end)..code.end]
}

fn own_and_runtime(symbols: &Symbols, image: &Image) -> Vec<Range<u64>> {
    let main = symbols.symbol("main").map(|main| main.address);
    let has_main = |code: &Range<u64>| main.is_some_and(|main| code.contains(&main));
    let is_library = |path: &str| {
        path.split('/')
            .any(|folder| LIBRARIES.iter().any(|name| folder.split(['-', '.']).next() == Some(name) || folder == *name))
    };
    let described: Vec<_> = symbols.described_code().collect();
    // The user's own folder may have any name.
    let home = described.iter().find(|(code, _)| has_main(code)).and_then(|(_, path)| Some(path.rsplit_once('/')?.0));
    let is_own = |path: &str| !is_library(path) || home.is_some_and(|home| path.starts_with(home));
    let own: Vec<_> = described.iter().filter(|(_, path)| is_own(path)).map(|(code, _)| code.clone()).collect();
    let has_library = image.has_c_library() || described.len() > own.len();
    if has_library && !own.is_empty() {
        return own;
    }
    // The linker puts the user's objects before the C library, whose start-up code comes first. The libraries in between
    // are known by their names.
    let starts = symbols.entries().filter(|(name, _)| name.starts_with("__libc_start_"));
    let end = starts.map(|(_, code)| code.start).min();
    let is_library = |name: &str| end.is_some() && PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let (mut own, mut start) = (Vec::new(), 0);
    for (_, code) in symbols.entries().filter(|(name, code)| is_library(name) && Some(code.start) < end) {
        own.push(start..code.start);
        start = start.max(code.end);
    }
    own.push(start..end.unwrap_or(u64::MAX));
    own
}

/// The user's own code, in order.
pub(crate) fn own_code(image: &Image, symbols: &Symbols, runtime: &Range<u64>) -> Vec<Range<u64>> {
    let own = own_and_runtime(symbols, image).into_iter().flat_map(|code| without(code, runtime));
    let mut own: Vec<_> = own.filter(|code| !code.is_empty()).collect();
    own.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
    own
}

pub(crate) fn describe(image: &Image, symbols: &Symbols, runtime: &Range<u64>) -> Program {
    Program {
        own: own_code(image, symbols, runtime),
        has_library: image.has_c_library(),
        roles: symbols.entries().filter_map(|(name, code)| Some((code.start, Role::of(name)?))).collect(),
        extents: image.extents().collect(),
        gaps: kscript_sdk::gaps(image.bytes()),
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
