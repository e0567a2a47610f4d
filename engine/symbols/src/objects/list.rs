//! The list of a program's objects, which only grows. It finds them by address, and puts them in order for a search.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::object::Object;
use super::object_file::ObjectFile;
use crate::base::error::{Error, Result};
use crate::base::spelling::file_name;
use crate::dwarf::entry::{ObjectId, UnitId};
use crate::elf::file::Elf;
use crate::elf::xlen::Xlen;

/// A program may have this many objects, counting its executable and those that it has unloaded.
pub const MAX_OBJECTS: usize = 4096;

pub(crate) struct Objects {
    executable: Object,
    /// A filled cell never moves, so what was lent out of one object stays valid while others are added.
    libraries: OnceCell<Box<[OnceCell<Box<Object>>]>>,
    count: Cell<usize>,
    /// This finds the libraries by their first addresses. One that a later library overlaps is left out.
    by_address: RefCell<BTreeMap<u64, ObjectId>>,
    generation: Cell<u64>,
    float_abi_size: u64,
}

impl Objects {
    /// Starts a list with its executable, of which it reads only the headers.
    pub fn new(path: &str, bytes: &Arc<[u8]>, bias: u64, float_abi_size: u64) -> Result<Self> {
        let executable = Object::new(ObjectId::EXECUTABLE, path, Elf::read(bytes, bias)?, false, float_abi_size);
        Ok(Self {
            executable,
            libraries: OnceCell::new(),
            count: Cell::new(1),
            by_address: RefCell::default(),
            generation: Cell::new(0),
            float_abi_size,
        })
    }

    /// Adds an object, unless the list has the same file at the same place. Either way it then counts as mapped.
    pub fn add(&self, path: &str, bytes: &Arc<[u8]>, bias: u64) -> Result<ObjectId> {
        let is_same =
            |known: &&Object| known.bias() == bias && (Arc::ptr_eq(known.bytes(), bytes) || known.bytes() == bytes);
        if let Some(known) = self.all().find(is_same) {
            self.set_mapped(known.id(), true);
            return Ok(known.id());
        }
        let index = self.count.get();
        if index == MAX_OBJECTS {
            return Err(Error::Value(format!("the program has more than the limit of {MAX_OBJECTS} objects")));
        }
        let elf = Elf::read(bytes, bias)?;
        let loader = self.executable.interpreter().map(file_name);
        let is_loader = loader.is_some_and(|loader| loader == file_name(path) || Some(loader) == elf.soname());
        let id = ObjectId::new(index);
        let cells = self.libraries.get_or_init(|| (0..MAX_OBJECTS).map(|_| OnceCell::new()).collect());
        let object = cells[index].get_or_init(|| Box::new(Object::new(id, path, elf, is_loader, self.float_abi_size)));
        self.count.set(index + 1);
        self.claim_addresses(object);
        self.generation.update(|generation| generation + 1);
        Ok(id)
    }

    /// Says whether the program has an object at present. One that it has not keeps its addresses until another takes
    /// them.
    pub fn set_mapped(&self, id: ObjectId, is_mapped: bool) {
        let object = self.get(id);
        if object.is_mapped() == is_mapped || object.is_executable() {
            return;
        }
        object.set_mapped(is_mapped);
        if is_mapped {
            self.claim_addresses(object);
        }
        self.generation.update(|generation| generation + 1);
    }

    fn claim_addresses(&self, object: &Object) {
        let range = object.range();
        let mut by_address = self.by_address.borrow_mut();
        while let Some((&start, &other)) = by_address.range(..range.end).next_back()
            && self.get(other).range().end > range.start
        {
            by_address.remove(&start);
            self.get(other).set_mapped(other == object.id());
        }
        by_address.insert(range.start, object.id());
    }

    /// Returns a number that changes whenever an answer about the program might.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.get()
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.executable.elf().xlen()
    }

    pub fn executable(&self) -> &Object {
        &self.executable
    }

    /// Returns an object of this list. An id from another program's list may give the executable.
    #[inline]
    pub fn get(&self, id: ObjectId) -> &Object {
        let library = self.libraries.get().and_then(|cells| cells[id.index()].get());
        library.map_or(&self.executable, |object| object)
    }

    /// Returns the debug information that a unit is part of.
    #[inline]
    pub fn owner(&self, unit: UnitId) -> &ObjectFile {
        self.get(unit.object).file()
    }

    /// Yields the objects in the order in which they were added.
    pub fn all(&self) -> impl Iterator<Item = &Object> + Clone {
        (0..self.count.get()).map(|index| self.get(ObjectId::new(index)))
    }

    pub fn containing(&self, address: u64) -> Option<&Object> {
        let library = self.by_address.borrow().range(..=address).next_back().map(|(_, &id)| self.get(id));
        library.into_iter().chain([&self.executable]).find(|object| object.range().contains(&address))
    }

    /// Returns the object to ask about an address. The executable answers for those that lie in none.
    #[inline]
    pub fn at(&self, address: u64) -> &Object {
        if self.count.get() == 1 { &self.executable } else { self.containing(address).unwrap_or(&self.executable) }
    }

    /// Lists the objects that hold their addresses, in order of address.
    pub fn in_address_order(&self) -> Vec<&Object> {
        let mut objects: Vec<_> = self.by_address.borrow().values().map(|&id| self.get(id)).collect();
        let start = self.executable.range().start;
        objects.insert(objects.partition_point(|object| object.range().start < start), &self.executable);
        objects
    }

    /// Lists the objects as the dynamic linker searches them: the executable, the libraries as they were loaded, and
    /// then the linker itself. Those that are not mapped come last, and `own` comes before all.
    pub fn in_search_order(&self, own: ObjectId) -> Vec<&Object> {
        let holds_its_addresses = |object: &&Object| self.at(object.range().start).id() == object.id();
        let mut objects: Vec<_> = self.all().filter(|it| it.is_mapped() || holds_its_addresses(it)).collect();
        objects.sort_by_key(|object| (object.id() != own, !object.is_mapped(), object.is_loader()));
        objects
    }
}
