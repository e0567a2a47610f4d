//! The ELF objects of a remote Linux program: where its executable lies, and which libraries it has loaded.
//!
//! As GDB does, this follows the dynamic linker's own list, and reads each library from a copy on this host. It knows
//! nothing of running the target.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kscript_machine::{Address, FileContents, MappedObject, ObjectRole};
use kscript_remote::svr4::{self, AT_BASE, AT_ENTRY, Library, Memory, auxiliary_value};
use kscript_symbols::{MAX_OBJECTS, ObjectId, Symbols};
use rustc_hash::FxHashSet;

use super::cores::Cores;
use crate::error::Result;
use crate::target::State;
use crate::text::printable;

const PAGE: u64 = 4096;
const MAX_LIBRARY_SIZE: u64 = 2 << 30;
/// The linkers of glibc and musl call this function at each change, and export it so that it is known from the start.
const HOOK: &str = "_dl_debug_state";

pub(super) struct Objects {
    /// The executable is first. An object keeps its index when it is unloaded.
    all: Arc<[MappedObject]>,
    sysroot: Option<PathBuf>,
    /// This is the executable's folder on this host.
    folder: PathBuf,
    debug_slot: Option<u64>,
    hook: Option<u64>,
    /// Each library that has no copy here has its name and its bias in this set, so that it is reported once.
    missing: FxHashSet<(Vec<u8>, u64)>,
    warnings: Vec<String>,
}

fn pages_of(range: Range<u64>) -> Range<u64> {
    range.start - range.start % PAGE..range.end.checked_next_multiple_of(PAGE).unwrap_or(u64::MAX)
}

/// Describes a file of this host, which the target has as `name`.
fn describe(name: &[u8], path: &Path, symbols: &Symbols, role: ObjectRole) -> MappedObject {
    let object = symbols.object(ObjectId::EXECUTABLE);
    let file = FileContents::in_memory(object.bytes().clone(), Some(path.to_owned()));
    MappedObject { path: name.into(), file, bias: object.bias(), span: pages_of(object.range()), role, is_mapped: true }
}

fn with_memory<T>(cores: &mut Cores, work: impl FnOnce(&mut Memory) -> T) -> T {
    let (word, core) = (cores.xlen().bytes(), cores.current());
    work(&mut Memory { word, read: &mut |address, bytes| cores.read(core, Address(address), bytes).is_ok() })
}

impl Objects {
    /// Finds out where the target has the executable that is at `path` on this host, and what else it has loaded.
    pub fn find(cores: &mut Cores, path: &Path, bytes: &Arc<[u8]>, sysroot: Option<PathBuf>) -> Result<Self> {
        let word = cores.xlen().bytes();
        let unplaced = Symbols::open("", bytes, 0, 0)?;
        let file = unplaced.object(ObjectId::EXECUTABLE);
        let is_dynamic = file.is_position_independent() || file.interpreter().is_some();
        let vector = if is_dynamic { cores.auxiliary_vector()? } else { Vec::new() };
        let entry = auxiliary_value(&vector, word, AT_ENTRY);
        let bias = entry.filter(|_| file.is_position_independent()).map_or(0, |entry| entry.wrapping_sub(file.entry()));
        let name = path.as_os_str().as_encoded_bytes();
        let mut objects = Self {
            all: [describe(name, path, &Symbols::open("", bytes, bias, 0)?, ObjectRole::Executable)].into(),
            sysroot,
            folder: path.parent().unwrap_or(path).to_owned(),
            debug_slot: None,
            hook: None,
            missing: FxHashSet::default(),
            warnings: Vec::new(),
        };
        if is_dynamic && entry.is_none() {
            let why = "the stub gives no auxiliary vector, so the program is taken to lie at its own addresses";
            objects.warnings.push(format!("{why}, and its libraries are not known"));
        }
        if let (Some(loader), Some(base)) = (file.interpreter(), auxiliary_value(&vector, word, AT_BASE)) {
            objects.debug_slot = with_memory(cores, |memory| memory.debug_slot(&vector, bias));
            objects.add_loader(cores, loader.as_bytes(), base);
            objects.refresh(cores);
            // Without a copy of the loader, its hook is known only once it has run, which is before the entry point.
            objects.hook = objects.hook.or(entry);
        }
        Ok(objects)
    }

    /// Adds the dynamic linker, which is in no list until it has begun to run.
    fn add_loader(&mut self, cores: &mut Cores, name: &[u8], base: u64) {
        let has_same_code = |symbols: &Symbols| {
            let entry = symbols.object(ObjectId::EXECUTABLE).entry();
            let mut actual = [0; 32];
            cores.read(cores.current(), Address(entry), &mut actual).is_ok()
                && symbols.code_at(entry).is_some_and(|code| code.starts_with(&actual))
        };
        if let Some((path, symbols)) = self.open(name, base, has_same_code) {
            self.hook = symbols.symbol(HOOK).map(|hook| hook.address);
            self.all = [self.all[0].clone(), describe(name, &path, &symbols, ObjectRole::Loader)].into();
        }
    }

    /// Finds the copy of a library that `is_same` accepts: under the sysroot, at its own path, or beside the executable.
    fn open(
        &mut self,
        name: &[u8],
        bias: u64,
        mut is_same: impl FnMut(&Symbols) -> bool,
    ) -> Option<(PathBuf, Symbols)> {
        if self.missing.len() >= MAX_OBJECTS || self.missing.contains(&(name.to_vec(), bias)) {
            return None;
        }
        let text = String::from_utf8_lossy(name);
        let path = Path::new(&*text);
        let in_sysroot = self.sysroot.as_ref().zip(path.strip_prefix("/").ok()).map(|(root, rest)| root.join(rest));
        let beside = [self.folder.join(path), self.folder.join(path.file_name().unwrap_or_default())];
        let found = in_sysroot.into_iter().chain([path.to_owned()]).chain(beside).find_map(|candidate| {
            let size = std::fs::metadata(&candidate).ok().filter(std::fs::Metadata::is_file)?.len();
            // A file that claims to be empty may be one of the kernel's, which a read could wait on for ever.
            let bytes = (1..=MAX_LIBRARY_SIZE).contains(&size).then(|| std::fs::read(&candidate).ok())??;
            let symbols = Symbols::open("", &bytes.into(), bias, 0).ok().filter(&mut is_same)?;
            Some((candidate, symbols))
        });
        if found.is_none() {
            self.missing.insert((name.to_vec(), bias));
            let sysroot =
                self.sysroot.as_ref().map_or("a `sysroot`".to_owned(), |root| format!("`{}`", root.display()));
            self.warnings.push(format!(
                "the target's `{}` has no symbols: there is no copy of it in {sysroot}, at that path or beside the ELF",
                printable(&text)
            ));
        }
        found
    }

    /// Reads the linker's list again, and returns the indices of the objects that have come since the last time.
    pub fn refresh(&mut self, cores: &mut Cores) -> Vec<usize> {
        let read = |memory: &mut Memory| memory.rendezvous(self.debug_slot?);
        let Some(svr4::Rendezvous { hook, is_consistent, libraries }) = with_memory(cores, read) else {
            return Vec::new();
        };
        self.hook = Some(hook).filter(|&hook| hook != 0).or(self.hook);
        if !is_consistent {
            return Vec::new();
        }
        let is_entry_of = |library: &Library, object: &MappedObject| {
            library.bias == object.bias && (object.role != ObjectRole::Library || *library.name == *object.path)
        };
        let mut all = self.all.to_vec();
        let mut loaded = Vec::new();
        for (index, object) in all.iter_mut().enumerate().filter(|(_, object)| object.role == ObjectRole::Library) {
            let is_listed = libraries.iter().any(|library| is_entry_of(library, object));
            loaded.extend((is_listed && !object.is_mapped).then_some(index));
            object.is_mapped = is_listed;
        }
        // The executable has no path, and nor has the vDSO, which is no file.
        for library in libraries.iter().skip(1).filter(|library| library.name.contains(&b'/')) {
            let is_same = |symbols: &Symbols| symbols.section(".dynamic").is_some_and(|it| it.start == library.dynamic);
            if all.len() < MAX_OBJECTS
                && !all.iter().any(|object| is_entry_of(library, object))
                && let Some((path, symbols)) = self.open(&library.name, library.bias, is_same)
            {
                loaded.push(all.len());
                all.push(describe(&library.name, &path, &symbols, ObjectRole::Library));
            }
        }
        if *all != *self.all {
            self.all = all.into();
        }
        loaded
    }

    pub fn all(&self) -> &Arc<[MappedObject]> {
        &self.all
    }

    /// Returns the address at which the target has to stop, so that [`Self::refresh`] sees each change in time.
    pub fn hook(&self) -> Option<u64> {
        self.hook
    }

    /// Returns the index of the object that holds an address, or else of the last one that did.
    pub fn holder(&self, address: u64) -> Option<usize> {
        let holders = self.all.iter().enumerate().filter(|(_, object)| object.span.contains(&address));
        holders.max_by_key(|(_, object)| object.is_mapped).map(|(index, _)| index)
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
