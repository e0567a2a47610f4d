//! Fixtures for this crate's unit tests: the repository's committed ELFs, and a frame that a test fills in.
//!
//! The ELFs are read when a test runs, so the packaged crate builds without them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use object::{Object, ObjectSegment};

use crate::base::context::{Context, register};
use crate::base::error::{Error, Result};
use crate::dwarf::entry::Die;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::Category;
use crate::objects::object_file::ObjectFile;
use crate::program::Program;
use crate::types::model::Type;

/// A fake frame's vector registers have this many bytes.
pub(crate) const VLENB: u64 = 16;

fn kernel_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/kernels/source").join(name)
}

pub(crate) fn elf_bytes(name: &str) -> Arc<[u8]> {
    std::fs::read(kernel_path(name)).unwrap().into()
}

/// Reads one of the ELFs that pass doubles in float registers.
pub(crate) fn object(name: &str) -> Rc<Program> {
    Rc::new(Program::new(name, &elf_bytes(name), 0, 8).unwrap())
}

/// Most tests have a program of one object, and ask the program for that object's parts.
impl std::ops::Deref for Program {
    type Target = ObjectFile;

    fn deref(&self) -> &ObjectFile {
        self.objects().executable().file()
    }
}

pub(crate) fn entry_of(object: &Program, function: &str) -> u64 {
    object.search(Scope::GLOBAL.pc).entry_of(function).unwrap()
}

/// Returns the number of the first line of a source file that holds `text`.
pub(crate) fn line_of(file: &str, text: &str) -> u32 {
    let source = std::fs::read_to_string(kernel_path(file)).unwrap();
    source.lines().position(|line| line.contains(text)).unwrap() as u32 + 1
}

/// Returns the scope at the start of the first line of a source file that holds `text`.
pub(crate) fn scope_of(object: &Program, file: &str, text: &str) -> Scope {
    object.search(Scope::GLOBAL.pc).line_sites(file, line_of(file, text)).unwrap()[0]
}

pub(crate) fn global(object: &Program, name: &str) -> Die {
    object.lookup().anywhere(Category::Global, name, &Scope::GLOBAL).unwrap().unwrap()
}

pub(crate) fn named_type(object: &Program, name: &str) -> Rc<Type> {
    let die = object.lookup().anywhere(Category::Type, name, &Scope::GLOBAL).unwrap().unwrap();
    object.types().defined_by(die).unwrap()
}

/// A frame that has only the registers and the bytes of memory that a test gives it. Its vector registers start as
/// zeros.
pub(crate) struct FakeFrame {
    pc: u64,
    registers: BTreeMap<u16, u64>,
    vectors: Vec<u8>,
    memory: BTreeMap<u64, u8>,
    caller: Option<Box<FakeFrame>>,
}

impl FakeFrame {
    pub fn at(pc: u64) -> Self {
        let registers = [(register::VLENB, VLENB)].into();
        Self { pc, registers, vectors: vec![0; 32 * VLENB as usize], memory: BTreeMap::new(), caller: None }
    }

    /// Makes a frame outside every function, whose memory holds the initial values of an ELF's variables.
    pub fn loaded_with(elf: &str) -> Self {
        let bytes = elf_bytes(elf);
        let file = object::File::parse(&*bytes).unwrap();
        let load =
            |frame: Self, segment: object::Segment| frame.with_memory(segment.address(), segment.data().unwrap());
        file.segments().fold(Self::at(Scope::GLOBAL.pc), load)
    }

    pub fn with_register(mut self, number: u16, value: u64) -> Self {
        self.registers.insert(number, value);
        self
    }

    pub fn with_memory(mut self, address: u64, bytes: &[u8]) -> Self {
        self.write(address, bytes).unwrap();
        self
    }

    pub fn called_by(self, caller: Self) -> Self {
        Self { caller: Some(Box::new(caller)), ..self }
    }

    fn vector_bytes(&mut self, first: u16, offset: u64, length: usize) -> &mut [u8] {
        let start = u64::from(first - register::V0) * VLENB + offset;
        &mut self.vectors[start as usize..][..length]
    }
}

impl Context for FakeFrame {
    fn register(&mut self, number: u16) -> Result<Option<u64>> {
        Ok(self.registers.get(&number).copied())
    }

    fn set_register(&mut self, number: u16, value: u64) -> Result<()> {
        self.registers.insert(number, value);
        Ok(())
    }

    fn read_vectors(&mut self, first: u16, offset: u64, bytes: &mut [u8]) -> Result<bool> {
        bytes.copy_from_slice(self.vector_bytes(first, offset, bytes.len()));
        Ok(true)
    }

    fn write_vectors(&mut self, first: u16, offset: u64, bytes: &[u8]) -> Result<()> {
        self.vector_bytes(first, offset, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        for (byte, address) in bytes.iter_mut().zip(address..) {
            *byte = *self.memory.get(&address).ok_or_else(|| Error::Access(format!("{address:#x} is not mapped")))?;
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.extend((address..).zip(bytes.iter().copied()));
        Ok(())
    }

    fn cfa(&mut self) -> Result<u64> {
        Err(Error::unavailable("the frame has no CFA"))
    }

    fn pc(&self) -> u64 {
        self.pc
    }

    fn in_caller(&mut self, work: &mut dyn FnMut(&mut dyn Context) -> Option<u64>) -> Option<u64> {
        work(self.caller.as_deref_mut()?)
    }
}
