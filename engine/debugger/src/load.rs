//! From files to a debugger on a fresh device.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Config, CoreId, Image, Machine};
use kscript_sdk::{Build, RUNTIME_SECTION, is_source};
use kscript_symbols::Symbols;

use crate::checks::Checks;
use crate::debugger::{Group, Program};
use crate::error::refuse;
use crate::host::Host;
use crate::libraries::Libraries;
use crate::profile::Timing;
use crate::sources::Sources;
use crate::target::Target;
use crate::{Debugger, Error, Kinds, Result, Stdin};

const MAX_FILE_SIZE: u64 = 2 << 30;

#[derive(Clone, Default)]
pub struct Options {
    pub device: Config,
    /// A name for each of the device's groups, or none at all.
    pub group_names: Vec<String>,
    /// The instructions that a launch may run before it stops.
    pub budget: Option<u64>,
    pub checks: Kinds,
    pub stop_on_finding: bool,
    /// Whether the race check takes each core's accesses to happen in their order.
    pub in_order: bool,
    pub timing: Timing,
    /// For the compiler.
    pub flags: Vec<OsString>,
    /// For a program: what follows its name, and its variables as `NAME=value`.
    pub arguments: Vec<String>,
    pub environment: Vec<String>,
    /// Each is a path in the guest, and the host's folder that appears there.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// Whether the program's changes to its mounts stay out of the host's folders.
    pub copy_on_write: bool,
    pub stdin: Stdin,
    /// Each is a folder as the compiler knew it, and where its sources are now.
    pub source_map: Vec<(PathBuf, PathBuf)>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause| Error::Read { path: path.to_owned(), cause };
    let metadata = std::fs::metadata(path).map_err(failed)?;
    let why = match () {
        () if metadata.is_dir() => "it is a folder",
        () if !metadata.is_file() => "it is not a regular file",
        () if metadata.len() > MAX_FILE_SIZE => "it is larger than the limit of 2 GiB",
        () => return std::fs::read(path).map_err(failed),
    };
    Err(Error::Files { path: path.to_owned(), why })
}

/// The ELF's bytes, and the compiler's warnings.
fn obtain(files: &[PathBuf], flags: &[OsString]) -> Result<(Vec<u8>, String)> {
    match (files, files.iter().find(|file| !is_source(file))) {
        ([], _) => refuse!("there is no file to load"),
        (_, None) => {
            let built = kscript_sdk::compile_cached(&Build { sources: files.to_vec(), flags: flags.to_vec() })?;
            Ok((built.elf, built.warnings))
        }
        ([elf], _) if flags.is_empty() => Ok((read(elf)?, String::new())),
        ([elf], _) => {
            Err(Error::Files { path: elf.clone(), why: "`flags` are for the compiler, and this is not source" })
        }
        (_, Some(other)) => {
            Err(Error::Files { path: other.clone(), why: "several files must all be C, C++ or assembly source" })
        }
    }
}

/// A program, with what there is to say about it.
pub(crate) struct Opened {
    path: PathBuf,
    pub image: Image,
    pub symbols: Symbols,
    pub warnings: String,
}

impl Opened {
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let bytes: Arc<[u8]> = bytes.into();
        let image = Image::parse(bytes.clone()).map_err(|cause| Error::Image { path: path.to_owned(), cause })?;
        let symbols = Symbols::read(&bytes, image.float_abi_bytes)
            .map_err(|error| Error::from(error).within(format!("cannot load `{}`", path.display())))?;
        let mut warnings = String::new();
        if symbols.has_split_debug_info() {
            warnings += "warning: the variables and types in .dwo files are not read: build without -gsplit-dwarf\n";
        }
        Ok(Self { path: path.to_owned(), image, symbols, warnings })
    }
}

impl Debugger {
    /// `files` is one ELF, or sources to build.
    pub fn load(files: &[PathBuf], options: Options) -> Result<Self> {
        let names = &options.group_names;
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return refuse!("two groups in `cores` have the type `{name}`");
        }
        let (bytes, warnings) = obtain(files, &options.flags)?;
        let mut opened = Opened::parse(&files[0], bytes)?;
        opened.warnings.insert_str(0, &warnings);
        Self::new(Box::new(Machine::new(&opened.image, options.device.clone())?), opened, options)
    }

    pub(crate) fn new(mut target: Box<dyn Target>, opened: Opened, options: Options) -> Result<Self> {
        let (Opened { path, image, symbols, warnings }, names) = (opened, &options.group_names);
        let mut groups: Vec<Group> = Vec::new();
        for (index, &count) in options.device.groups.iter().enumerate() {
            let first = groups.last().map_or(0, |group| group.cores.end);
            groups.push(Group {
                name: names.get(index).map_or("default", String::as_str).into(),
                cores: first..first + count as u32,
            });
        }
        let libraries = OnceCell::new();
        let checks = (!options.checks.is_empty()).then(|| {
            Checks::new(&image, &symbols, libraries.get_or_init(|| Rc::new(Libraries::find(&symbols))), &options)
        });
        let arguments = [vec![path.to_string_lossy().into_owned()], options.arguments].concat();
        let folder = path.parent().unwrap_or(&path).to_owned();
        let runtime = symbols.section(RUNTIME_SECTION).unwrap_or_default();
        if let Some((checks, machine)) = checks.as_ref().zip(target.simulator_mut()) {
            machine.set_observer(checks.checker(machine));
        }
        let mut debugger = Self {
            target,
            symbols: Rc::new(symbols),
            program: Program { image, arguments, environment: options.environment, library: None, runtime, libraries },
            host: Host::new(&options.mounts, options.stdin)?,
            warnings,
            groups,
            budget: options.budget,
            focus: CoreId(0),
            breakpoints: Default::default(),
            start_up: crate::start_up::StartUp::Due,
            launches: Vec::new(),
            changes: Vec::new(),
            running: None,
            unweighed: None,
            streams: None,
            interrupt: None,
            buffers: Vec::new(),
            checks,
            timing: options.timing,
            profiled: None,
            restarted: None,
            exceptions: Default::default(),
            sources: Sources::new(folder, options.source_map),
            printers: Vec::new(),
            frames: Default::default(),
            expressions: Default::default(),
        };
        if options.copy_on_write {
            debugger.copy_on_write();
        }
        if !is_source(&path) {
            debugger.warn_of_changed_sources()?;
        }
        Ok(debugger)
    }
}
