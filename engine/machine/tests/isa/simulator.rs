//! Runs cases on the machine, through its public interface alone.

use std::sync::Arc;

use kscript_isa::Xlen;
use kscript_machine::{Address, Config, CoreId, Event, Fault, Image, Input, Launch, Machine, Register, Run, Translate};

use crate::case::{CSRS, Case, DATA, DATA_SIZE, Device, End, Outcome, PAGE, PC, State};

const CORE: CoreId = CoreId(0);
/// `vsetvl zero, x1, x2` and `lr.w zero, (x3)`, which set the state that no input can.
pub const PRELUDE: [u32; 2] = [0x8020_f057, 0x1001_a02f];
/// `amoor.w zero, zero, (x4)` and the same for `x5`. Translated code touches only pages that are cached.
pub const WARM_UP: [u32; 2] = [0x4002_202f, 0x4002_a02f];
const ENTRY: u64 = PC - 0x100;
/// The CSR and the opcode of an instruction that reads `time`.
const READS_TIME: u32 = 0xc010_0073;

/// How an instruction is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Plain,
    HostArithmetic,
    Translated,
    TranslatedForBaseline,
}

pub struct Simulator {
    machine: Machine,
    path: Path,
    /// The word at [`PC`]. A repeat is not written again, so that it runs with what was cached for it.
    word: u32,
}

/// An executable of one segment, from the prelude at `entry` to just past [`PC`].
pub fn elf(xlen: Xlen, entry: u64, writable: bool) -> Vec<u8> {
    let wide = |values: &[u64]| values.iter().flat_map(|value| value.to_le_bytes()[..xlen.bytes()].to_vec()).collect();
    let halves = |values: &[u16]| values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let (class, header, segment) = if xlen == Xlen::Rv32 { (1, 52, 32) } else { (2, 64, 56) };
    let (load, permissions): (Vec<u8>, Vec<u8>) = (halves(&[1, 0]), halves(&[if writable { 7 } else { 5 }, 0]));
    let extent = wide(&[
        u64::from(header + segment),
        entry,
        entry,
        (size_of_val(&WARM_UP) + size_of_val(&PRELUDE)) as u64,
        PC + 8 - entry,
    ]);
    let [second, third] = if xlen == Xlen::Rv32 { [extent, permissions] } else { [permissions, extent] };
    [
        vec![0x7f, b'E', b'L', b'F', class, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        halves(&[2, 243, 1, 0]),
        wide(&[entry, header.into(), 0]),
        halves(&[0, 0, header, segment, 1, 0, 0, 0]),
        load,
        second,
        third,
        wide(&[1]),
        WARM_UP.map(u32::to_le_bytes).concat(),
        PRELUDE.map(u32::to_le_bytes).concat(),
    ]
    .concat()
}

fn csr(name: &str) -> Register {
    Register::named(name).unwrap()
}

impl Simulator {
    pub fn new(device: Device, path: Path) -> Self {
        Self::with_cpu(device, path, None)
    }

    /// Makes a simulator for QEMU's `-cpu` argument, if one is given, and otherwise with the default extensions.
    pub fn with_cpu(device: Device, path: Path, cpu: Option<&str>) -> Self {
        let mut config = Config {
            vlen: device.vlen,
            agnostic: device.agnostic,
            host_arithmetic: path != Path::Plain,
            translate: match path {
                Path::Plain | Path::HostArithmetic => Translate::Never,
                Path::Translated => Translate::Always,
                Path::TranslatedForBaseline => Translate::AlwaysForBaseline,
            },
            history_memory: 0,
            ..Config::default()
        };
        if let Some(cpu) = cpu {
            config.set_cpu(cpu).unwrap();
        }
        let mut machine = Machine::new(&Image::parse(elf(device.xlen, ENTRY, false).into()).unwrap(), config).unwrap();
        machine.apply(Input::Buffer { name: "data".into(), start: Address(DATA), size: DATA_SIZE }).unwrap();
        // A block is translated whole, so these end it after the one instruction.
        [2, 4].into_iter().for_each(|length| machine.set_breakpoint(Address(PC + length), true));
        Self { machine, path, word: 0 }
    }

    pub fn run(&mut self, case: &Case) -> Outcome {
        // `time` runs on through launches, so only on a new machine is it known beforehand.
        if case.word & 0xfff0_007f == READS_TIME {
            *self = Self::new(case.device, self.path);
        }
        self.prepare(case);
        let end = match self.advance(1) {
            Event::TimeReached | Event::Done => End::Retired { next_pc: self.get(Register::Pc) },
            Event::Fault(_, Fault::Illegal { .. } | Fault::Unsupported { .. }) => End::Illegal,
            Event::Fault(_, Fault::Unmapped { .. }) => End::BadAddress,
            Event::Fault(_, Fault::MisalignedAtomic { .. }) => End::Misaligned,
            other => panic!("{:#x} ended with {other:?}", case.word),
        };
        assert!(
            matches!(end, End::Retired { .. }) || self.get(Register::Pc) == PC,
            "{:#x} faulted but moved on",
            case.word
        );
        let mut memory = vec![0; case.before.memory.len()];
        self.machine.read(CORE, Address(DATA), &mut memory).unwrap();
        let [x, f] = [Register::X, Register::F].map(|bank| std::array::from_fn(|n| self.get(bank(n as u8))));
        let [fcsr, vcsr, vstart, vl, vtype] = CSRS.map(|name| self.get(csr(name)));
        let v = self.machine.vector_registers(CORE).to_vec();
        Outcome { end, after: State { x, f, fcsr, vcsr, vstart, vl, vtype, v, memory } }
    }

    fn prepare(&mut self, case: &Case) {
        let state = &case.before;
        if std::mem::replace(&mut self.word, case.word) != case.word {
            self.write(PC, &case.word.to_le_bytes());
        }
        self.write(DATA, &state.memory);
        let registers = (1..).map(Register::X).zip([state.vl, state.vtype, case.reserved, DATA, DATA + PAGE]).collect();
        let launch = Launch { cores: 0..1, entry: Address(ENTRY), registers, ..Launch::default() };
        self.machine.apply(Input::Launch(launch.into())).unwrap();
        assert_eq!(self.advance((WARM_UP.len() + PRELUDE.len()) as u64), Event::TimeReached);

        let x = (0..).map(Register::X).zip(state.x).skip(1);
        let f = (0..).map(Register::F).zip(state.f);
        let others = [("fcsr", state.fcsr), ("vcsr", state.vcsr), ("vstart", state.vstart), ("pc", PC)];
        for (register, value) in x.chain(f).chain(others.map(|(name, value)| (csr(name), value))) {
            self.machine.apply(Input::Register { core: CORE, register, value }).unwrap();
        }
        self.machine.apply(Input::Vector { core: CORE, register: 0, bytes: Arc::new(state.v.clone()) }).unwrap();
    }

    fn advance(&mut self, instructions: u64) -> Event {
        self.machine.run(Run::until(self.machine.time().after(instructions)))
    }

    fn get(&self, register: Register) -> u64 {
        self.machine.register(CORE, register).unwrap()
    }

    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.machine
            .apply(Input::Write { core: CORE, address: Address(address), bytes: Arc::new(bytes.to_vec()) })
            .unwrap();
    }
}
