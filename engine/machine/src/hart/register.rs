//! The names of the registers, for those outside the machine. It knows no register's value.

use std::fmt;
use std::sync::LazyLock;

use kscript_isa::abi;
use rustc_hash::FxHashMap;

use super::csr;

/// One register of a core: the pc, an integer, float or vector register by its index, or a CSR by its number.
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
    pub const RA: Self = Self::X(abi::RA);
    pub const SP: Self = Self::X(abi::SP);
    pub const VLENB: Self = Self::Csr(csr::VLENB);

    /// Lists every name that a register goes by, such as both `x10` and `a0`.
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
        let others = [("pc", Self::Pc), ("fp", Self::X(abi::FP))];
        let csrs = csr::NAMES.map(|(name, number)| (name, Self::Csr(number)));
        banks.chain(others.into_iter().chain(csrs).map(|(name, register)| (name.to_owned(), register)))
    }

    pub fn named(name: &str) -> Option<Self> {
        static ALL: LazyLock<FxHashMap<String, Register>> = LazyLock::new(|| Register::names().collect());
        ALL.get(name).copied()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_register_has_several_names_and_is_shown_by_its_abi_name() {
        let shown = ["x8", "fp", "f10", "v31", "vlenb"].map(|name| Register::named(name).unwrap().to_string());
        assert_eq!(shown, ["s0", "s0", "fa0", "v31", "vlenb"]);
        assert_eq!(Register::named("x32"), None);
        assert_eq!(Register::Csr(0x7c0).to_string(), "CSR 0x7c0");
    }
}
