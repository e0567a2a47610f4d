//! The program that is being debugged: its ELF, its symbols, its source files, and what its code says about itself.
//!
//! Nothing here changes as the program runs. It knows no frame, value or breakpoint, and uses a target only to read
//! code.

pub(crate) mod code;
pub(crate) mod inlining;
mod libraries;
mod load;
mod places;
mod sources;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, Image};
use kscript_sdk::RUNTIME_SECTION;
use kscript_symbols::Symbols;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
pub(crate) use libraries::{Libraries, operators};
pub(crate) use load::{obtain_elf, read_file};
pub use places::Where;
pub(crate) use places::{Location, function_name};
pub(crate) use sources::Sources;

pub(crate) struct Program {
    image: Image,
    symbols: Rc<Symbols>,
    sources: Sources,
    /// The code of the header's runtime, which is never given as the place of a stop.
    runtime: Range<u64>,
    /// These are found when first needed, which a run with no checks and no profile never does.
    libraries: OnceCell<Libraries>,
    /// The results of [`Self::frames_at`] so far.
    frames: RefCell<FxHashMap<u64, Rc<[kscript_symbols::Frame]>>>,
}

impl Program {
    /// Reads an ELF. `path` is where it came from, and `source_map` says where its sources have moved to.
    pub fn parse(path: &Path, bytes: Vec<u8>, source_map: Vec<(PathBuf, PathBuf)>) -> Result<Self> {
        let bytes: Arc<[u8]> = bytes.into();
        let image = Image::parse(bytes.clone()).map_err(|cause| Error::Image { path: path.to_owned(), cause })?;
        let symbols = Symbols::read(&bytes, image.float_abi_bytes)
            .map_err(|error| Error::from(error).within(format!("cannot load `{}`", path.display())))?;
        let symbols = Rc::new(symbols);
        Ok(Self {
            image,
            sources: Sources::new(symbols.clone(), path.parent().unwrap_or(path).to_owned(), source_map),
            runtime: symbols.section(RUNTIME_SECTION).unwrap_or_default(),
            symbols,
            libraries: OnceCell::new(),
            frames: RefCell::default(),
        })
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

    pub fn sources_mut(&mut self) -> &mut Sources {
        &mut self.sources
    }

    pub fn libraries(&self) -> &Libraries {
        self.libraries.get_or_init(|| Libraries::find(&self.symbols))
    }

    /// Says whether an address is in the code of the runtime that comes with `kscript.h`.
    pub fn is_runtime(&self, pc: u64) -> bool {
        self.runtime.contains(&pc)
    }

    /// Returns the function at an address and the calls that were inlined there, innermost first. It is never empty.
    pub fn frames_at(&self, pc: u64) -> Rc<[kscript_symbols::Frame]> {
        self.frames.borrow_mut().entry(pc).or_insert_with(|| self.symbols.frames_at(pc).into()).clone()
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
