//! The extensions that a device may have, and sets of them.
//!
//! [`Isa`] reads a set from a compiler's `-march` string, and [`Cpu`] reads one from QEMU's `-cpu` argument. The
//! methods in `detection` give the forms in which a program asks for it. Those in `providers` say which extension an
//! instruction needs.

mod detection;
mod march;
mod names;
mod providers;
mod qemu;

use std::fmt;

pub use march::{Isa, IsaError};
pub use qemu::{Cpu, CpuError, Identity};

/// Declares [`Extension`] from a list of its variants, each with the extensions that it cannot exist without, and then
/// the smaller ones whose instructions it includes.
macro_rules! extensions {
    ($($name:ident $(needs [$($needed:ident),*])? $(includes [$($included:ident),*])?;)*) => {
        /// An extension that kscript simulates. The variants are in the order of a canonical ISA string.
        ///
        /// A shorthand such as G, B or Zkn is no variant, because it only stands for others.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Extension {
            $($name,)*
        }

        impl Extension {
            const ALL: &[Self] = &[$(Self::$name,)*];

            /// The name as the specification capitalises it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// Says why an instruction of this extension is illegal on a device that lacks it.
            pub const fn absence(self) -> &'static str {
                match self {
                    $(Self::$name => {
                        concat!("it needs the extension ", stringify!($name), ", which the device lacks")
                    })*
                }
            }

            const fn needs(self) -> Extensions {
                match self {
                    $(Self::$name => Extensions::of(&[$($(Self::$needed),*)?]),)*
                }
            }

            const fn includes(self) -> Extensions {
                match self {
                    $(Self::$name => Extensions::of(&[$($(Self::$included),*)?]),)*
                }
            }
        }
    };
}

extensions! {
    I;
    M includes [Zmmul];
    A includes [Zaamo, Zalrsc];
    F needs [Zicsr];
    D needs [F];
    C includes [Zca];
    V needs [Zve64d];
    Zic64b;
    Zicbom;
    Zicbop;
    Zicboz;
    Ziccamoa;
    Ziccamoc;
    Ziccif;
    Zicclsm;
    Ziccrse;
    Zicntr needs [Zicsr];
    Zicond;
    Zicsr;
    Zifencei;
    Zihintntl;
    Zihintpause;
    Zihpm needs [Zicsr];
    Zimop;
    Zmmul;
    Za64rs;
    Zaamo;
    Zabha needs [Zaamo];
    Zacas needs [Zaamo];
    Zalrsc;
    Zama16b;
    Zawrs;
    Zfa needs [F];
    Zfbfmin needs [F];
    Zfh needs [F] includes [Zfhmin];
    Zfhmin needs [F];
    Zca;
    Zcb needs [Zca];
    Zcd needs [Zca, D];
    Zcf needs [Zca, F];
    Zcmop needs [Zca];
    Zba;
    Zbb;
    Zbc;
    Zbkb;
    Zbkc;
    Zbkx;
    Zbs;
    Zknd;
    Zkne;
    Zknh;
    Zkr;
    Zksed;
    Zksh;
    Zkt;
    Ztso;
    Zvbb needs [Zve32x] includes [Zvkb];
    Zvbc needs [Zve64x];
    Zve32f needs [Zve32x, F];
    Zve32x needs [Zicsr];
    Zve64d needs [Zve64f, D];
    Zve64f needs [Zve64x, Zve32f];
    Zve64x needs [Zve32x];
    Zvfbfmin needs [Zve32f];
    Zvfbfwma needs [Zvfbfmin, Zfbfmin];
    Zvfh needs [Zve32f, Zfhmin] includes [Zvfhmin];
    Zvfhmin needs [Zve32f];
    Zvkb needs [Zve32x];
    Zvkg needs [Zve32x];
    Zvkned needs [Zve32x];
    Zvknha needs [Zve32x];
    Zvknhb needs [Zve64x];
    Zvksed needs [Zve32x];
    Zvksh needs [Zve32x];
    Zvkt;
    Supm;
}

impl fmt::Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of extensions. It suits either XLEN, since RV64 just ignores Zcf, and RV32 ignores Supm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extensions(u128);

impl Extensions {
    pub const NONE: Self = Self(0);
    /// Every extension that kscript simulates.
    pub const ALL: Self = Self::of(Extension::ALL);

    /// Makes the set of just these extensions, without those that they imply.
    pub const fn of(extensions: &[Extension]) -> Self {
        let mut set = Self::NONE;
        let mut index = 0;
        while index < extensions.len() {
            set = set.with(extensions[index]);
            index += 1;
        }
        set
    }

    #[inline(always)]
    pub const fn has(self, extension: Extension) -> bool {
        self.0 >> extension as u32 & 1 != 0
    }

    pub const fn with(self, extension: Extension) -> Self {
        Self(self.0 | 1 << extension as u32)
    }

    pub const fn without(self, extension: Extension) -> Self {
        Self(self.0 & !(1 << extension as u32))
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Lists the members in canonical order.
    pub fn iter(self) -> impl Iterator<Item = Extension> {
        Extension::ALL.iter().copied().filter(move |&extension| self.has(extension))
    }

    /// The bits in the widest vector element that these extensions allow. It is 0 if they have no vector unit.
    pub const fn elen(self) -> u64 {
        match (self.has(Extension::Zve64x), self.has(Extension::Zve32x)) {
            (true, _) => 64,
            (false, true) => 32,
            (false, false) => 0,
        }
    }

    /// Adds the smaller extensions whose instructions the members include, as Zvbb includes those of Zvkb.
    pub fn with_subsets(self) -> Self {
        self.iter().fold(self, |sum, member| sum.union(member.includes()))
    }

    /// Adds all that the members imply, directly or not, apart from the extensions in `barred`.
    fn completed(self, barred: Self) -> Self {
        use Extension::{C, D, F, Zcd, Zcf};
        let mut implied =
            self.iter().fold(Self::NONE, |sum, member| sum.union(member.needs()).union(member.includes()));
        // C has the compressed loads and stores of whichever floats the device has.
        for (float, compressed) in [(F, Zcf), (D, Zcd)] {
            if self.has(C) && self.has(float) {
                implied = implied.with(compressed);
            }
        }
        let grown = self.union(implied.difference(barred));
        if grown == self { self } else { grown.completed(barred) }
    }
}

/// The default device has every extension that adds an instruction. It does not promise total store ordering or
/// misaligned atomics, because a program that relied on those would fail on most hardware.
impl Default for Extensions {
    fn default() -> Self {
        Self::ALL.without(Extension::Ztso).without(Extension::Zama16b)
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
