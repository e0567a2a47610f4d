//! Runs a few hand-assembled instructions on a real machine, for the unit tests of the observers.
//!
//! A program is a list of RV64 instruction words. It is launched at [`CODE`] with the address [`DATA`] in `a0`.

#[path = "../../../../tests/common/elf.rs"]
mod elf_file;

use kscript_machine::observe::Observer;
use kscript_machine::{Address, Config, CoreId, Event, Image, Input, Launch, Machine, Register, Run, Time};

use crate::{Checker, Kind, Kinds, Note, Object, Owner, Program, Report, Role};

/// The address of the first instruction.
pub const CODE: u64 = 0x1_0000;
/// The address of a page of zeros that the program may read and write.
pub const DATA: u64 = CODE + 0x1000;
const SEGMENT_SIZE: u64 = 0x2000;

/// Returns the address of the instruction with this index.
pub fn address_of(index: usize) -> u64 {
    CODE + 4 * index as u64
}

/// Launches a program on `cores` cores under an observer, and runs it until it stops. Returns the event that stopped
/// it.
pub fn run<T: Observer>(code: &[u32], cores: u32, observer: impl FnOnce(&Machine) -> T) -> (Machine, Event) {
    let config = Config { groups: vec![cores.into()], ..Config::default() };
    let mut machine =
        Machine::new(&Image::parse(elf_file::minimal_elf(CODE, code, SEGMENT_SIZE).into()).unwrap(), config).unwrap();
    machine.set_observer(Box::new(observer(&machine)));
    let registers = vec![(Register::X(10), DATA)];
    let launch = Launch { cores: 0..cores, entry: Address(CODE), registers, ..Launch::default() };
    machine.apply(Input::Launch(launch.into())).unwrap();
    let event = machine.run(Run::until(Time(1_000_000)));
    (machine, event)
}

/// A program to run with every check on.
pub struct Checked<'a> {
    code: &'a [u32],
    cores: u32,
    executable: Object,
    notes: Vec<Note>,
}

impl<'a> Checked<'a> {
    /// Describes a program for one core, all of which is the user's code.
    pub fn new(code: &'a [u32]) -> Self {
        let owners = [(address_of(code.len())..u64::MAX, Owner::Library)].into_iter().collect();
        Self { code, cores: 1, executable: Object { owners, ..Object::default() }, notes: Vec::new() }
    }

    pub fn on_cores(self, cores: u32) -> Self {
        Self { cores, ..self }
    }

    /// Makes the instruction with an index the entry of a library's function. The user's code ends before it.
    pub fn with_function(mut self, index: usize, name: &str) -> Self {
        self.executable.owners.insert(address_of(index)..u64::MAX, Owner::Library);
        self.executable.roles.insert(address_of(index), Role::of(name).unwrap());
        self
    }

    pub fn with_note(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }

    /// Runs the program, and hands `inspect` the checker and the event that stopped the run.
    pub fn inspect<R>(self, inspect: impl FnOnce(&mut Checker, Event) -> R) -> R {
        let (mut machine, event) = run(self.code, self.cores, |machine| {
            let mut program =
                Program { objects: vec![self.executable.into()], float_abi_bytes: 8, ..Program::default() };
            program.extents.push(CODE..CODE + SEGMENT_SIZE);
            let mut checker = Checker::new(machine, program, Kinds::ALL);
            self.notes.iter().for_each(|note| checker.take_note(note));
            checker
        });
        inspect(machine.observer_mut().unwrap(), event)
    }

    /// Runs the program, and returns its reports, including those about its outputs.
    pub fn reports(self) -> Vec<Report> {
        self.inspect(|checker, _| {
            checker.settle_outputs();
            checker.reports().to_vec()
        })
    }

    /// Runs the program, and returns the kind of each report with the number of instructions that ran before it.
    pub fn findings(self) -> Vec<(Kind, u64)> {
        self.reports().iter().map(|report| (report.kind, report.at.time.0)).collect()
    }
}

/// Returns the note for an array of `size` bytes at [`DATA`].
pub fn buffer(purpose: crate::Purpose, size: u64, format: Option<kscript_isa::Format>) -> Note {
    let (bytes, outer) = (DATA..DATA + size, Vec::new());
    Note::Buffer(crate::Buffer { purpose, bytes, slack: 0, run: size, outer, format, is_placed: true, core: CoreId(0) })
}
