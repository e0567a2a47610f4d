//! The debug information of one ELF, such as an executable or a shared object. It knows of no other ELF.
//!
//! This module only builds the parts and hands them out. Each part holds the few others that it needs.

use std::rc::Rc;

use crate::base::error::Error;
use crate::dwarf::code::call_sites::CallSites;
use crate::dwarf::code::frames::Frames;
use crate::dwarf::code::function_sites::FunctionSites;
use crate::dwarf::code::line_sites::LineSites;
use crate::dwarf::code::prologues::Prologues;
use crate::dwarf::code::variables::Variables;
use crate::dwarf::entry::ObjectId;
use crate::dwarf::index::program::Index;
use crate::dwarf::lines::source_files::SourceFiles;
use crate::dwarf::lines::table::Lines;
use crate::dwarf::location::compiler::LocationCompiler;
use crate::dwarf::location::thread_locals::ThreadLocals;
use crate::dwarf::names::lookup::Lookup;
use crate::dwarf::names::qualified::Names;
use crate::dwarf::units::Units;
use crate::dwarf::unwind::Unwinder;
use crate::elf::file::Elf;
use crate::elf::frame_inference::InferredFrames;

pub(crate) struct ObjectFile {
    elf: Rc<Elf>,
    units: Rc<Units>,
    files: Rc<SourceFiles>,
    lines: Rc<Lines>,
    index: Rc<Index>,
    names: Rc<Names>,
    lookup: Lookup,
    variables: Rc<Variables>,
    frames: Frames,
    line_sites: LineSites,
    function_sites: FunctionSites,
    call_sites: Rc<CallSites>,
    locations: Rc<LocationCompiler>,
    thread_locals: ThreadLocals,
    unwinder: Unwinder,
    inferred_frames: InferredFrames,
    damage: Option<Error>,
}

impl ObjectFile {
    /// Reads the list of units. The rest is read when it is asked for. `float_abi_size` is the size in bytes of the
    /// widest float that the program passes in a float register.
    ///
    /// What is damaged counts as absent, and [`Self::damage`] then gives the cause.
    pub fn read(id: ObjectId, elf: &Rc<Elf>, float_abi_size: u64) -> Self {
        let elf = elf.clone();
        let (units, unwinder) = (Units::read(id, &elf), Unwinder::read(&elf, float_abi_size));
        let damage = units.as_ref().err().or(unwinder.as_ref().err()).cloned();
        let units = Rc::new(units.unwrap_or_else(|_| Units::none(id, &elf)));
        let files = Rc::new(SourceFiles::new(&units));
        let lines = Rc::new(Lines::new(&elf, &units, &files));
        let index = Rc::new(Index::new(&elf, &units));
        let names = Rc::new(Names::new(&units, &index));
        let variables = Rc::new(Variables::new(&units, &index));
        let prologues = Rc::new(Prologues::new(&units, &lines, &variables));
        let call_sites = Rc::new(CallSites::new(&elf, &units, &index));
        let locations = Rc::new(LocationCompiler::new(&elf, &units, &index, &prologues, &call_sites));
        Self {
            lookup: Lookup::new(&units, &index, &names),
            frames: Frames::new(&elf, &units, &files, &lines, &index, &names),
            line_sites: LineSites::new(&units, &files, &lines, &index, &prologues),
            function_sites: FunctionSites::new(&elf, &units, &index, &names, &prologues),
            thread_locals: ThreadLocals::new(&elf, &units, &index, &names),
            unwinder: unwinder.unwrap_or_else(|_| Unwinder::none(&elf)),
            elf,
            units,
            files,
            lines,
            index,
            names,
            variables,
            call_sites,
            locations,
            inferred_frames: InferredFrames::default(),
            damage,
        }
    }

    pub fn damage(&self) -> Option<&Error> {
        self.damage.as_ref()
    }

    pub fn elf(&self) -> &Elf {
        &self.elf
    }

    pub fn units(&self) -> &Units {
        &self.units
    }

    pub fn files(&self) -> &SourceFiles {
        &self.files
    }

    pub fn lines(&self) -> &Lines {
        &self.lines
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    pub fn line_sites(&self) -> &LineSites {
        &self.line_sites
    }

    pub fn function_sites(&self) -> &FunctionSites {
        &self.function_sites
    }

    pub fn call_sites(&self) -> &CallSites {
        &self.call_sites
    }

    pub fn locations(&self) -> &LocationCompiler {
        &self.locations
    }

    pub fn thread_locals(&self) -> &ThreadLocals {
        &self.thread_locals
    }

    pub fn inferred_frames(&self) -> &InferredFrames {
        &self.inferred_frames
    }

    pub fn unwinder(&self) -> &Unwinder {
        &self.unwinder
    }
}
