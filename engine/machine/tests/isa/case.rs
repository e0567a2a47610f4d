//! One instruction with the whole state before and after it, and how to say where two outcomes differ.

use std::fmt::Write;

use kscript_isa::{Decoded, Xlen, decode, disassemble};
use kscript_machine::Agnostic;

/// Where every instruction runs. There are only zeros around it, so QEMU traps wherever it goes next.
pub const PC: u64 = 0x2345_6800;
/// Two pages of data, with nothing mapped near them. On RV32 their address is a negative number.
pub const DATA: u64 = 0x9876_4000;
pub const DATA_SIZE: u64 = 2 * PAGE;
pub const PAGE: u64 = 0x1000;

#[derive(Clone, Copy, Debug)]
pub struct Device {
    pub xlen: Xlen,
    pub vlen: u64,
    pub agnostic: Agnostic,
}

impl Device {
    pub fn vlenb(self) -> usize {
        self.vlen as usize / 8
    }

    /// The value of `vtype` when it is not set.
    pub fn vill(self) -> u64 {
        1 << (self.xlen.bits() - 1)
    }
}

pub const CSRS: [&str; 5] = ["fcsr", "vcsr", "vstart", "vl", "vtype"];

#[derive(Clone, Default, PartialEq)]
pub struct State {
    pub x: [u64; 32],
    pub f: [u64; 32],
    pub fcsr: u64,
    pub vcsr: u64,
    pub vstart: u64,
    pub vl: u64,
    pub vtype: u64,
    pub v: Vec<u8>,
    /// The bytes at [`DATA`], or none if the instruction has no use for them.
    pub memory: Vec<u8>,
}

impl State {
    /// Gives the CSRs in the order of [`CSRS`].
    pub fn csrs(&self) -> [u64; 5] {
        [self.fcsr, self.vcsr, self.vstart, self.vl, self.vtype]
    }
}

#[derive(Clone)]
pub struct Case {
    pub device: Device,
    pub word: u32,
    /// The address of an `lr.w` that runs first.
    pub reserved: u64,
    pub before: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Retired { next_pc: u64 },
    Illegal,
    BadAddress,
    Misaligned,
}

#[derive(Clone, PartialEq)]
pub struct Outcome {
    pub end: End,
    pub after: State,
}

impl Outcome {
    pub fn retired(&self) -> bool {
        matches!(self.end, End::Retired { .. })
    }
}

impl Case {
    pub fn decoded(&self) -> Option<Decoded> {
        decode(self.device.xlen, self.word)
    }

    pub fn name(&self) -> String {
        self.decoded().map_or("(no row)".into(), |decoded| decoded.row.to_string())
    }

    /// Describes the first difference between two outcomes, with the instruction and its inputs.
    pub fn mismatch(&self, actual: &Outcome, expected: &Outcome) -> Option<String> {
        if actual == expected {
            return None;
        }
        let (place, [before, actual, expected]) = self.first_difference(actual, expected);
        let text = disassemble(self.device.xlen, PC, self.word).unwrap_or_default();
        let mut report = format!("`{text}` ({:#x}) on {:?}: {place} differs\n", self.word, self.device);
        writeln!(report, "  before   {before}\n  actual   {actual}\n  expected {expected}").unwrap();
        let state = &self.before;
        CSRS.iter().zip(state.csrs()).for_each(|(name, value)| write!(report, "  {name} {value:#x}").unwrap());
        let word = self.decoded().map_or(self.word, |decoded| decoded.word);
        for (field, low) in [("rd", 7), ("rs1", 15), ("rs2", 20), ("rs3", 27)] {
            let n = (word >> low & 31) as usize;
            write!(
                report,
                "\n  {field}: x{n} {:#x}, f{n} {:#x}, v{n} {}",
                state.x[n],
                state.f[n],
                self.vector(state, n)
            )
            .unwrap();
        }
        Some(format!("{report}\n  mask: v0 {}\n", self.vector(state, 0)))
    }

    /// Shows a vector register as one number, so lane 0 is at the right.
    fn vector(&self, state: &State, n: usize) -> String {
        hex(&state.v[n * self.device.vlenb()..][..self.device.vlenb()])
    }

    fn first_difference(&self, actual: &Outcome, expected: &Outcome) -> (String, [String; 3]) {
        if actual.end != expected.end {
            return (
                "the end".into(),
                [format!("pc {PC:x}"), format!("{:x?}", actual.end), format!("{:x?}", expected.end)],
            );
        }
        let [before, actual, expected] = [&self.before, &actual.after, &expected.after].map(|state| self.places(state));
        let at = actual.iter().zip(&expected).position(|(a, b)| a != b).expect("the states differ");
        (before[at].0.clone(), [before, actual, expected].map(|places| places[at].1.clone()))
    }

    fn places(&self, state: &State) -> Vec<(String, String)> {
        let x = (0..32).map(|n| (format!("x{n}"), format!("{:#x}", state.x[n])));
        let f = (0..32).map(|n| (format!("f{n}"), format!("{:#x}", state.f[n])));
        let v = (0..32).map(|n| (format!("v{n}"), self.vector(state, n)));
        let csrs = CSRS.iter().zip(state.csrs()).map(|(name, value)| (name.to_string(), format!("{value:#x}")));
        let memory = state.memory.chunks(16).zip((DATA..).step_by(16));
        x.chain(f)
            .chain(v)
            .chain(csrs)
            .chain(memory.map(|(bytes, at)| (format!("memory at {at:#x}"), hex(bytes))))
            .collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    let words = bytes.as_chunks().0.iter().rev().map(|word| format!("{:016x}", u64::from_le_bytes(*word)));
    words.collect::<Vec<_>>().join("_")
}
