//! Compares the checks in translated code with the interpreting checker, on random programs with bugs. Both must pause
//! at the same times and in the same state, and make the same reports.

#[path = "../../../../tests/common/elf.rs"]
mod elf_file;
mod profiles;
mod programs;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use fastrand::Rng;
use kscript_analysis::{Buffer, Checker, Kind, Kinds, Note, Object, Owner, Program, Purpose, Variable};
use kscript_isa::{Format, Xlen};
use kscript_machine::{
    Address, Config, CoreId, Event, Image, Input, Launch, Machine, Register, Run, Snapshot, Time, Translate,
};

use programs::{FUNCTION_LENGTH, FUNCTIONS, LENGTH, NOP, POINTERS, STRIDE};

const CODE: u64 = 0x1_0000;
/// The input, the output and the plain memory each have a page of their own.
const PAGES: [u64; 3] = [0x1_1000, 0x1_2000, 0x1_3000];
const SEGMENT_SIZE: u64 = 0x5000;
const TRIALS: u64 = 1500;

/// A program and all that its runs share.
struct Trial {
    code: Vec<u32>,
    config: Config,
    cores: u32,
    registers: Vec<(Register, u64)>,
    data: Vec<u8>,
    /// The size of the input, of the output, and of a variable at the start of the plain memory.
    size: u64,
    kinds: Kinds,
    pauses_at_reports: bool,
    budgets: Vec<u64>,
}

/// All that a run shows.
struct Outcome {
    /// Why and when the run paused, with the flags of the first core.
    pauses: Vec<(Event, Time, [u64; 2])>,
    reports: Vec<String>,
    state: Snapshot,
}

impl Outcome {
    fn difference_from(&self, expected: &Self) -> Option<String> {
        fn first<T: PartialEq + Debug>(actual: &[T], expected: &[T]) -> Option<String> {
            let index =
                (0..actual.len().max(expected.len())).find(|&index| actual.get(index) != expected.get(index))?;
            Some(format!("\n  found    {:?}\n  expected {:?}", actual.get(index), expected.get(index)))
        }
        let of_states = || (self.state != expected.state).then(|| "the final states differ".to_owned());
        first(&self.reports, &expected.reports).or_else(|| first(&self.pauses, &expected.pauses)).or_else(of_states)
    }
}

fn float(rng: &mut Rng) -> f32 {
    if rng.u32(0..12) == 0 { rng.choice([0.0, 3e38, -3e38, 1e-40]).unwrap() } else { 8.0 * rng.f32() - 4.0 }
}

impl Trial {
    fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let cores = rng.choice([1, 1, 1, 2]).unwrap();
        let vlen = rng.choice([128, 256, 256, 1024]).unwrap();
        let mut registers: Vec<_> = (8..14).map(|number| (Register::X(number), rng.u64(0..40))).collect();
        registers.extend((8..14).map(|number| (Register::F(number), u64::from(float(rng).to_bits()) | u64::MAX << 32)));
        registers.extend(POINTERS.iter().zip(PAGES).map(|(&number, page)| (Register::X(number as u8), page + 16)));
        registers.extend([(Register::X(LENGTH as u8), rng.u64(1..40)), (Register::X(STRIDE as u8), 8 * rng.u64(1..3))]);
        let mut trial = Self {
            code: programs::program(rng.fork()),
            config: Config { groups: vec![cores.into()], vlen, seed, history_memory: 0, ..Config::default() },
            cores,
            registers,
            data: (0..3 * 1024).flat_map(|_| float(rng).to_le_bytes()).collect(),
            size: rng.choice([64, 300, 2000, 2000]).unwrap(),
            kinds: if rng.u32(0..4) == 0 {
                Kinds::ALL.with(Kind::Leak).iter().filter(|_| rng.bool()).collect()
            } else {
                Kinds::ALL
            },
            pauses_at_reports: rng.u32(0..4) == 0,
            budgets: (0..30).map(|_| rng.u64(1..300)).collect(),
        };
        trial.drop_faulting_instructions();
        trial
    }

    /// Replaces the instructions that fault early in a run, most of which are illegal under their `vtype`.
    fn drop_faulting_instructions(&mut self) {
        let mut machine = self.machine(Translate::Never);
        self.launch(&mut machine);
        while let Event::Fault(core, _) = machine.run(Run::until(Time(600))) {
            let Some(word) = self.code.get_mut(skip_instruction(&mut machine, core)) else { break };
            *word = NOP;
        }
    }

    fn machine(&self, translate: Translate) -> Machine {
        let image = Image::parse(elf_file::minimal_elf(CODE, &self.code, SEGMENT_SIZE).into()).unwrap();
        let mut machine = Machine::new(&image, Config { translate, ..self.config.clone() }).unwrap();
        let bytes = Arc::new(self.data.clone());
        machine.apply(Input::Write { core: CoreId(0), address: Address(PAGES[0]), bytes }).unwrap();
        machine
    }

    fn launch(&self, machine: &mut Machine) {
        let launch = Launch {
            cores: 0..self.cores,
            entry: Address(CODE),
            registers: self.registers.clone(),
            ..Launch::default()
        };
        machine.apply(Input::Launch(launch.into())).unwrap();
    }

    fn checker(&self, machine: &Machine) -> Checker {
        let library = CODE + (4 * (FUNCTIONS - 1) * FUNCTION_LENGTH) as u64;
        let mut object = Object {
            owners: [(library..PAGES[0], Owner::Library)].into_iter().collect(),
            span: CODE..CODE + SEGMENT_SIZE,
            ..Object::default()
        };
        object.variables.push(Variable {
            name: "global".into(),
            bytes: PAGES[2]..PAGES[2] + self.size,
            element_size: None,
        });
        let mut program = Program { objects: vec![object.into()], float_abi_bytes: 8, ..Program::default() };
        program.extents.push(CODE..CODE + SEGMENT_SIZE);
        let mut checker = Checker::new(machine, program, self.kinds);
        for (purpose, start) in [Purpose::Input, Purpose::Output].into_iter().zip(PAGES) {
            let (bytes, format) = (start..start + self.size, Some(Format::SINGLE));
            let buffer = Buffer {
                purpose,
                bytes,
                slack: 0,
                run: self.size,
                outer: Vec::new(),
                format,
                is_placed: true,
                core: CoreId(0),
            };
            checker.take_note(&Note::Buffer(buffer));
        }
        checker.pause_at_reports(self.pauses_at_reports);
        checker
    }

    /// Runs the program under the checks. Also returns the kinds of the reports, and the share of translated code.
    fn run(&self, translate: Translate) -> (Outcome, Vec<Kind>, f64) {
        let mut machine = self.machine(translate);
        machine.set_observer(Box::new(self.checker(&machine)));
        self.launch(&mut machine);
        let mut pauses = Vec::new();
        for &budget in &self.budgets {
            let event = machine.run(Run::until(machine.time().after(budget)));
            if let Event::Fault(core, _) = event {
                skip_instruction(&mut machine, core);
            }
            let flags =
                ["fcsr", "vcsr"].map(|name| machine.register(CoreId(0), Register::named(name).unwrap()).unwrap());
            pauses.push((event, machine.time(), flags));
        }
        let checker: &mut Checker = machine.observer_mut().unwrap();
        checker.settle_outputs();
        let reports = checker.reports().iter().map(|report| format!("{report:?}")).collect();
        let kinds = checker.reports().iter().map(|report| report.kind).collect();
        let share = machine.translated_instructions() as f64 / machine.time().0.max(1) as f64;
        (Outcome { pauses, reports, state: machine.snapshot() }, kinds, share)
    }

    fn listing(&self) -> String {
        let line = |(&word, pc): (&u32, u64)| {
            format!("{pc} {}\n", kscript_isa::disassemble(Xlen::Rv64, pc, word).unwrap_or_default())
        };
        self.code.iter().zip((CODE..).step_by(4)).filter(|(word, _)| **word != NOP).map(line).collect()
    }
}

/// Moves a core past the instruction at which it has faulted, and returns that one's index.
fn skip_instruction(machine: &mut Machine, core: CoreId) -> usize {
    let pc = machine.register(core, Register::Pc).unwrap();
    machine.apply(Input::Register { core, register: Register::Pc, value: pc.wrapping_add(4) }).unwrap();
    (pc.wrapping_sub(CODE) / 4) as usize
}

#[test]
fn the_checks_find_the_same_with_translation_on_and_off() {
    let first = std::env::var("FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut found, mut translated_share) = (BTreeSet::new(), 0.0);
    let (mut failures, mut first_listing) = (Vec::new(), None);
    for seed in first..first + TRIALS {
        let trial = Trial::new(seed);
        let (expected, kinds, _) = trial.run(Translate::Never);
        let (actual, _, share) =
            trial.run(if seed % 4 == 0 { Translate::AlwaysForBaseline } else { Translate::Always });
        if let Some(difference) = actual.difference_from(&expected) {
            failures
                .push(format!("seed {seed}, with {} cores and VLEN {}: {difference}", trial.cores, trial.config.vlen));
            first_listing.get_or_insert_with(|| trial.listing());
        }
        found.extend(kinds.into_iter().map(Kind::name));
        translated_share += share / TRIALS as f64;
    }
    assert!(
        failures.is_empty(),
        "{}\nThe first program is:\n{}",
        failures.join("\n"),
        first_listing.unwrap_or_default()
    );
    println!("{:.0}% ran in translated code, and the programs had {found:?}", 100.0 * translated_share);
    for kind in [Kind::Uninitialized, Kind::OutOfBounds, Kind::Numeric, Kind::Race, Kind::Misaligned, Kind::Abi] {
        assert!(found.contains(kind.name()), "no program had a finding of the kind {}", kind.name());
    }
    assert!(translated_share > 0.15 || cfg!(not(target_arch = "x86_64")), "little ran in translated code");
}
