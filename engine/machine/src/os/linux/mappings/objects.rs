//! The list of the ELF objects in one address space, which the debugger and the checks follow.
//!
//! The guest's own loader maps libraries, so an object is known by the mapping of its code. This module maps nothing.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::loader::{Executable, MappedObject, Needs, ObjectRole};

/// Loaders exit with this code if a library is missing.
const NOT_FOUND: u8 = 127;
/// A library's name is cut to this many characters in a message.
const MAX_SHOWN_NAME: usize = 256;
/// musl's loader is also its C library, and answers for these names, whatever their versions.
const PARTS_OF_MUSL: [&[u8]; 7] = [b"libc", b"libpthread", b"librt", b"libm", b"libdl", b"libutil", b"libxnet"];

/// The objects in the order in which they were first mapped. None is ever removed.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Objects(Arc<[MappedObject]>);

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn is_musl(loader: &MappedObject) -> bool {
    file_name(&loader.path).starts_with(b"ld-musl")
}

impl Objects {
    pub fn new(executable: &Executable) -> Self {
        Self(executable.objects().collect())
    }

    pub fn list(&self) -> &Arc<[MappedObject]> {
        &self.0
    }

    /// Notes that some of an object's code has been mapped. Unless it was mapped there already, this gives its index.
    pub fn add(&mut self, object: MappedObject) -> Option<usize> {
        let index = self.0.iter().position(|known| known.bias == object.bias && known.file == object.file);
        if index.is_some_and(|index| self.0[index].is_mapped) {
            return None;
        }
        let mut list = self.0.to_vec();
        match index {
            Some(index) => list[index].is_mapped = true,
            None => list.push(object),
        }
        self.0 = list.into();
        index.or(Some(self.0.len() - 1))
    }

    /// Notes that these pages have been unmapped.
    pub fn remove_within(&mut self, pages: &Range<u64>) {
        if !self.0.iter().any(|object| is_within(object, pages)) {
            return;
        }
        let updated =
            |object| MappedObject { is_mapped: !is_within(object, pages) && object.is_mapped, ..object.clone() };
        self.0 = self.0.iter().map(updated).collect();
    }

    fn loader_at(&self, pc: u64) -> Option<&MappedObject> {
        self.0.iter().find(|object| object.role == ObjectRole::Loader && object.span.contains(&pc))
    }

    /// Says whether the code at `pc` is a dynamic loader that opens this path for itself. musl's is also the C library,
    /// so it does that only for a library that is still missing.
    pub fn is_loading(&self, pc: u64, path: &[u8]) -> bool {
        let is_missing = || self.missing_libraries(true).iter().any(|name| file_name(name) == file_name(path));
        self.loader_at(pc).is_some_and(|loader| !is_musl(loader) || is_missing())
    }

    /// Says why the dynamic loader has given up, if the program exits with this code at `pc` for that reason.
    pub fn loader_failure(&self, pc: u64, code: u8) -> Option<String> {
        let loader = self.loader_at(pc)?;
        let is_musl = is_musl(loader);
        if code == 0 || is_musl && code != NOT_FOUND {
            return None;
        }
        let program = self.0[0].name();
        let shown = |name: &Vec<u8>| String::from_utf8_lossy(name).chars().take(MAX_SHOWN_NAME).collect::<String>();
        match self.missing_libraries(is_musl).first().map(shown) {
            Some(library) => Some(format!("the loader found no usable `{library}`, which `{program}` needs")),
            // Any program that uses musl exits from within its loader.
            None if is_musl => None,
            None => Some(format!("the loader `{}` could not link `{program}` with its libraries", loader.name())),
        }
    }

    /// Lists the libraries that a mapped object needs and that are not mapped.
    fn missing_libraries(&self, is_musl: bool) -> Vec<Vec<u8>> {
        let mapped = || self.0.iter().filter(|object| object.is_mapped);
        let files: Vec<_> = mapped().map(|object| object.file.bytes()).collect();
        let needs: Vec<_> = files.iter().map(|bytes| Needs::read(bytes)).collect();
        let own_names = needs.iter().filter_map(|needs| needs.own_name);
        let present: FxHashSet<_> = mapped().map(|object| &*object.path).chain(own_names).map(file_name).collect();
        let is_part_of_musl =
            |name: &[u8]| name.split(|&byte| byte == b'.').next().is_some_and(|stem| PARTS_OF_MUSL.contains(&stem));
        let is_present = |name: &[u8]| present.contains(file_name(name)) || is_musl && is_part_of_musl(name);
        needs
            .iter()
            .flat_map(|needs| &needs.libraries)
            .filter(|name| !is_present(name))
            .map(|name| name.to_vec())
            .collect()
    }
}

fn is_within(object: &MappedObject, pages: &Range<u64>) -> bool {
    object.is_mapped && pages.start <= object.span.start && object.span.end <= pages.end
}
