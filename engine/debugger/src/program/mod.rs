//! The programs that are being debugged: their ELF objects, symbols and source files, and what their code says about
//! itself.
//!
//! A [`Program`] is one executable with the shared libraries that have been mapped into it. It only ever gains
//! libraries. This module knows no frame, value or breakpoint, and uses a target only to read code and to list objects.

pub(crate) mod code;
pub(crate) mod inlining;
mod libraries;
mod load;
mod places;
mod programs;
mod sources;

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, Image, MappedObject, ObjectRole};
use kscript_sdk::RUNTIME_SECTION;
use kscript_symbols::{ObjectId, Symbols};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::host::HostOptions;
pub(crate) use libraries::{Libraries, operators};
pub(crate) use load::{obtain_elf, read_file};
pub use places::Where;
pub(crate) use places::{Location, function_name};
pub(crate) use sources::Sources;

pub(crate) use programs::Programs;

/// Tells the programs of one run apart. They are numbered from 0, in the order in which they are first read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProgramId(pub u32);

impl ProgramId {
    pub const FIRST: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a program is to be read.
#[derive(Clone, Default)]
pub(crate) struct Reading {
    /// Each pair is a folder as the compiler knew it, and where its sources are now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
    pub host: HostOptions,
    /// The mounts of a program that is to run on the simulator, which then needs its dynamic loader.
    pub mounts: Option<Vec<(PathBuf, PathBuf)>>,
    /// Whether the debug information is left unread until it is needed. Damage to it is then no error.
    pub is_lazy: bool,
}

/// A shared library or a dynamic loader of one process.
pub struct SharedLibrary {
    /// The path by which the program knows it.
    pub path: String,
    pub addresses: Range<u64>,
    /// What is added to each address in the file to give its address in memory.
    pub bias: u64,
    /// This is `false` once the process has closed it.
    pub is_loaded: bool,
    pub has_debug_info: bool,
}

/// An object with its id in the symbols. One that cannot be read has none.
type KnownObject = (MappedObject, Option<ObjectId>);

pub(crate) struct Program {
    id: ProgramId,
    image: Rc<Image>,
    symbols: Rc<Symbols>,
    sources: Sources,
    host: HostOptions,
    /// The machine's record of the executable. A remote target may have none.
    executable: OnceCell<MappedObject>,
    /// The loader and the libraries that have been taken in, by their biases.
    objects: RefCell<FxHashMap<u64, Vec<KnownObject>>>,
    /// The objects whose sources have been compared with their checksums.
    compared: RefCell<Vec<ObjectId>>,
    /// The code of the header's runtime, which is never given as the place of a stop.
    runtime: Range<u64>,
    /// These are found when first needed, which a run with no checks and no profile never does.
    libraries: OnceCell<Libraries>,
    /// The results of [`Self::frames_at`] so far, and the generation of the symbols that they hold for.
    frames: RefCell<FxHashMap<u64, Rc<[kscript_symbols::Frame]>>>,
    frames_generation: Cell<u64>,
}

/// Says whether two objects are the same file at the same place, whatever its path is.
fn is_same_object(a: &MappedObject, b: &MappedObject) -> bool {
    a.bias == b.bias && a.file == b.file
}

/// Returns the symbols of an ELF that has nothing but its identification, for an executable that cannot be read.
fn no_symbols(path: &str, image: &Image) -> Symbols {
    const IDENTIFICATION: usize = 7;
    let mut header = [0; 64];
    header[..IDENTIFICATION].copy_from_slice(&image.bytes()[..IDENTIFICATION]);
    Symbols::open(path, &header.into_iter().collect(), 0, image.float_abi_bytes).expect("an empty ELF is well formed")
}

impl Program {
    /// Reads the ELF that is to be loaded. `path` is where it came from.
    pub fn parse(
        path: &Path,
        bytes: impl Into<Arc<[u8]>>,
        Reading { source_map, host, mounts, is_lazy }: Reading,
    ) -> Result<Self> {
        let bytes: Arc<[u8]> = bytes.into();
        let mut image = Image::parse(bytes.clone()).map_err(|cause| Error::Image { path: path.to_owned(), cause })?;
        if let Some(mounts) = &mounts {
            load::prepare_image(&mut image, path, &host, mounts)?;
        }
        let read = if is_lazy { Symbols::open } else { Symbols::read_at };
        let symbols = read(&path.to_string_lossy(), &bytes, image.bias(), image.float_abi_bytes)
            .map_err(|error| Error::from(error).within(format!("cannot load `{}`", path.display())))?;
        let symbols = Rc::new(symbols);
        let sources = Sources::new(symbols.clone(), path.parent().unwrap_or(path).to_owned(), source_map);
        Ok(Self::new(ProgramId::FIRST, image.into(), symbols, sources, host))
    }

    fn new(id: ProgramId, image: Rc<Image>, symbols: Rc<Symbols>, sources: Sources, host: HostOptions) -> Self {
        Self {
            id,
            image,
            sources,
            host,
            executable: OnceCell::new(),
            objects: RefCell::default(),
            compared: RefCell::default(),
            runtime: symbols.section(RUNTIME_SECTION).unwrap_or_default(),
            symbols,
            libraries: OnceCell::new(),
            frames: RefCell::default(),
            frames_generation: Cell::new(0),
        }
    }

    /// Reads an executable that a process has started by `execve`. It is running already, so what cannot be read of it
    /// only counts as absent.
    fn successor(&self, id: ProgramId, executable: &MappedObject) -> Self {
        let (path, bytes) = (executable.name(), executable.file.bytes());
        let image = Image::parse(bytes.clone()).map_or_else(|_| self.image.clone(), Rc::new);
        let symbols = Symbols::open(&path, &bytes, executable.bias, image.float_abi_bytes);
        let symbols = Rc::new(symbols.unwrap_or_else(|_| no_symbols(&path, &image)));
        let program = Self::new(id, image, symbols.clone(), self.sources.for_other(symbols), self.host.clone());
        program.identify(executable);
        program
    }

    /// Puts the executable at the bias where a remote target has it, before anything has been asked about it.
    pub fn move_to(&mut self, bias: u64) -> Result<()> {
        let executable = self.symbols.object(ObjectId::EXECUTABLE);
        if executable.bias() != bias {
            let symbols =
                Rc::new(Symbols::open(executable.path(), executable.bytes(), bias, self.image.float_abi_bytes)?);
            *self = Self::new(
                self.id,
                self.image.clone(),
                symbols.clone(),
                self.sources.for_other(symbols),
                self.host.clone(),
            );
        }
        Ok(())
    }

    /// Notes which of the machine's objects the executable is.
    fn identify(&self, executable: &MappedObject) {
        self.sources.look_beside(executable);
        self.executable.get_or_init(|| executable.clone());
    }

    fn is_of(&self, executable: &MappedObject) -> bool {
        self.executable.get().is_some_and(|own| is_same_object(own, executable))
    }

    /// Adds a library's symbols, and says whether the library is new.
    fn take_in(&self, object: &MappedObject) -> bool {
        let mut objects = self.objects.borrow_mut();
        let at_bias = objects.entry(object.bias).or_default();
        let is_new =
            object.role != ObjectRole::Executable && at_bias.iter().all(|(known, _)| known.file != object.file);
        if is_new {
            self.sources.look_beside(object);
            at_bias.push((object.clone(), self.symbols.add(&object.name(), &object.file.bytes(), object.bias).ok()));
        }
        is_new
    }

    /// Tells the symbols which libraries are mapped, since the names of those come first. `objects` are a process's.
    fn follow_mappings(&self, objects: &[MappedObject]) {
        let mapped: FxHashMap<_, _> = objects.iter().filter(|it| it.is_mapped).map(|it| (it.bias, &it.file)).collect();
        for (known, id) in self.objects.borrow().values().flatten().filter_map(|(known, id)| Some((known, (*id)?))) {
            self.symbols.set_mapped(id, mapped.get(&known.bias) == Some(&&known.file));
        }
    }

    /// Returns a warning for each source file of an object that has changed since the build. It does so only once.
    pub fn warnings_of_changes(&self, object: ObjectId) -> Vec<String> {
        if self.note_compared(object) { self.sources.warnings_of_changes(object) } else { Vec::new() }
    }

    /// Notes that an object's sources need not be compared again, and says whether that is news.
    pub fn note_compared(&self, object: ObjectId) -> bool {
        let mut compared = self.compared.borrow_mut();
        let is_news = !compared.contains(&object);
        compared.extend(is_news.then_some(object));
        is_news
    }

    #[inline]
    pub fn id(&self) -> ProgramId {
        self.id
    }

    /// Says whether the program has a dynamic loader, so that a name which it lacks may still come with a library.
    pub fn is_dynamic(&self) -> bool {
        self.symbols.object(ObjectId::EXECUTABLE).interpreter().is_some()
    }

    /// Describes the objects of one of the program's processes, all but the executable.
    pub fn shared_libraries(&self, objects: &[MappedObject]) -> Vec<SharedLibrary> {
        let known = self.objects.borrow();
        let describe = |object: &MappedObject| {
            let (_, id) = known.get(&object.bias)?.iter().find(|(known, _)| known.file == object.file)?;
            Some(SharedLibrary {
                path: object.name().into_owned(),
                addresses: object.span.clone(),
                bias: object.bias,
                is_loaded: object.is_mapped,
                has_debug_info: id.is_some_and(|id| self.symbols.object(id).has_debug_info()),
            })
        };
        objects.iter().filter_map(describe).collect()
    }

    pub fn host_options(&self) -> &HostOptions {
        &self.host
    }

    /// Returns the lines that warn of what cannot be read from the ELF.
    pub fn warnings(&self) -> &'static str {
        if self.symbols.has_split_debug_info() {
            "warning: the variables and types in .dwo files are not read: build without -gsplit-dwarf\n"
        } else {
            ""
        }
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    pub fn symbols(&self) -> &Rc<Symbols> {
        &self.symbols
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    pub fn libraries(&self) -> &Libraries {
        self.libraries.get_or_init(|| Libraries::new(self.symbols.clone(), self.host.sysroot.clone()))
    }

    /// Says whether an address is in the code of the runtime that comes with `kscript.h`.
    pub fn is_runtime(&self, pc: u64) -> bool {
        self.runtime.contains(&pc)
    }

    /// Returns the function at an address and the calls that were inlined there, innermost first. It is never empty.
    pub fn frames_at(&self, pc: u64) -> Rc<[kscript_symbols::Frame]> {
        let mut frames = self.frames.borrow_mut();
        if self.frames_generation.replace(self.symbols.generation()) != self.symbols.generation() {
            frames.clear();
        }
        frames.entry(pc).or_insert_with(|| self.symbols.frames_at(pc).into()).clone()
    }

    /// Returns the file name of the shared library that holds an address, if one does.
    #[inline]
    pub fn library_at(&self, address: u64) -> Option<Rc<str>> {
        self.symbols.object_at(address).filter(|object| !object.is_executable()).map(|object| object.name().into())
    }

    /// Says whether the program is only a kernel. The runtime's own `main` is there to let its C library start up.
    pub fn is_kernel(&self) -> bool {
        !self.runtime.is_empty() && self.address_of("main").is_some_and(|main| self.is_runtime(main.0))
    }

    pub fn address_of(&self, symbol: &str) -> Option<Address> {
        self.symbols.symbol(symbol).map(|symbol| Address(symbol.address))
    }

    /// Writes an address with the symbol that holds it, such as `0x11234 <main+12>`.
    pub fn code_name(&self, address: Address) -> String {
        let Some(symbol) = self.symbols.symbol_at(address.0) else { return address.to_string() };
        match address.0 - symbol.address {
            0 => format!("{address} <{}>", symbol.name()),
            offset => format!("{address} <{}+{offset}>", symbol.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::fake::{CODE, asm, elf};

    #[test]
    fn an_executable_that_cannot_be_read_is_a_program_with_no_symbols() {
        let first = Program::parse("test.elf".as_ref(), elf(&[asm::RET]), Reading::default()).unwrap();
        let executable = MappedObject {
            path: b"/damaged"[..].into(),
            file: b"\x7fELF and no more".to_vec().into(),
            bias: 0,
            span: 0..0,
            role: ObjectRole::Executable,
            is_mapped: true,
        };
        let program = first.successor(ProgramId(1), &executable);
        assert!(program.is_of(&executable) && program.symbols().symbol_at(CODE).is_none());
    }
}
