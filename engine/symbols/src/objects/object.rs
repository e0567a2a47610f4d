//! One ELF at the address where a program has it. Its debug information is read on first use.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::object_file::ObjectFile;
use crate::base::error::Error;
use crate::base::spelling::file_name;
use crate::dwarf::entry::ObjectId;
use crate::elf::file::Elf;

/// An executable, a loader or a shared library.
pub struct Object {
    id: ObjectId,
    path: String,
    elf: Rc<Elf>,
    is_loader: bool,
    is_mapped: Cell<bool>,
    float_abi_size: u64,
    file: OnceCell<ObjectFile>,
}

impl Object {
    pub(super) fn new(id: ObjectId, path: &str, elf: Elf, is_loader: bool, float_abi_size: u64) -> Self {
        let (path, elf) = (path.to_owned(), Rc::new(elf));
        Self { id, path, elf, is_loader, is_mapped: Cell::new(true), float_abi_size, file: OnceCell::new() }
    }

    pub fn id(&self) -> ObjectId {
        self.id
    }

    /// Returns the path by which the program knows the file.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns the file's name, without its folder.
    pub fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Returns the name by which other objects ask for this one, if it has one.
    pub fn soname(&self) -> Option<&str> {
        self.elf.soname()
    }

    /// Returns the path of the loader that the object asks for, if it is a dynamically linked executable.
    pub fn interpreter(&self) -> Option<&str> {
        self.elf.interpreter()
    }

    /// Returns what is added to each address in the file to give the address at run time.
    pub fn bias(&self) -> u64 {
        self.elf.bias()
    }

    /// Returns the addresses from the start of the first segment to the end of the last.
    pub fn range(&self) -> Range<u64> {
        self.elf.range()
    }

    /// Returns the address of the entry point.
    pub fn entry(&self) -> u64 {
        self.elf.entry()
    }

    pub fn is_position_independent(&self) -> bool {
        self.elf.is_position_independent()
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        self.elf.bytes()
    }

    pub fn is_executable(&self) -> bool {
        self.id == ObjectId::EXECUTABLE
    }

    /// Tells whether this is the dynamic linker that the executable asks for.
    pub fn is_loader(&self) -> bool {
        self.is_loader
    }

    /// Tells whether the program has the object at present, as far as is known.
    pub fn is_mapped(&self) -> bool {
        self.is_mapped.get()
    }

    pub(super) fn set_mapped(&self, is_mapped: bool) {
        self.is_mapped.set(is_mapped);
    }

    /// Tells whether the file has DWARF, without reading any.
    pub fn has_debug_info(&self) -> bool {
        self.elf.has_dwarf()
    }

    /// Says why the debug information could not be read, if that has been tried and has failed.
    pub fn damage(&self) -> Option<&Error> {
        self.file.get()?.damage()
    }

    #[inline]
    pub(crate) fn elf(&self) -> &Elf {
        &self.elf
    }

    #[inline]
    pub(crate) fn file(&self) -> &ObjectFile {
        self.file.get_or_init(|| ObjectFile::read(self.id, &self.elf, self.float_abi_size))
    }

    /// Returns the debug information, unless there is none. A search by name then costs a stripped library nothing.
    pub(crate) fn described(&self) -> Option<&ObjectFile> {
        self.has_debug_info().then(|| self.file())
    }
}
