//! Registers by name, for those outside the machine.

use std::fmt;

use crate::hart::Core;
use crate::hart::csr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    Pc,
    X(u8),
    F(u8),
    V(u8),
    Csr(u16),
}

const X_NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "s2",
    "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
];
const F_NAMES: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
    "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

impl Register {
    pub const RA: Self = Self::X(1);
    pub const SP: Self = Self::X(2);
    pub const VLENB: Self = Self::Csr(csr::VLENB);

    /// Every name that a register goes by.
    pub fn names() -> impl Iterator<Item = (String, Self)> {
        let banks = (0..32).flat_map(|n| {
            [
                (X_NAMES[usize::from(n)].to_owned(), Self::X(n)),
                (F_NAMES[usize::from(n)].to_owned(), Self::F(n)),
                (format!("x{n}"), Self::X(n)),
                (format!("f{n}"), Self::F(n)),
                (format!("v{n}"), Self::V(n)),
            ]
        });
        let others = [("pc", Self::Pc), ("fp", Self::X(8))];
        let csrs = csr::NAMES.map(|(name, number)| (name, Self::Csr(number)));
        banks.chain(others.into_iter().chain(csrs).map(|(name, register)| (name.to_owned(), register)))
    }

    pub fn named(name: &str) -> Option<Self> {
        static ALL: std::sync::LazyLock<rustc_hash::FxHashMap<String, Register>> =
            std::sync::LazyLock::new(|| Register::names().collect());
        ALL.get(name).copied()
    }
}

impl Core {
    #[inline]
    pub(crate) fn register(&self, register: Register) -> Option<u64> {
        match register {
            Register::Pc => Some(self.pc),
            Register::X(n) => Some(self.x_unsigned(n)),
            Register::F(n) => self.f.get(usize::from(n)).copied(),
            Register::Csr(number) => self.csr(number, self.retired),
            Register::V(_) => None,
        }
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Pc => f.write_str("pc"),
            Self::X(n) => f.write_str(X_NAMES[usize::from(n) % 32]),
            Self::F(n) => f.write_str(F_NAMES[usize::from(n) % 32]),
            Self::V(n) => write!(f, "v{n}"),
            Self::Csr(number) => match csr::NAMES.iter().find(|(_, known)| *known == number) {
                Some((name, _)) => f.write_str(name),
                None => write!(f, "CSR {number:#x}"),
            },
        }
    }
}
