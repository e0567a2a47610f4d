//! Which of a core's sticky flags, `fflags` and `vxsat`, are undefined. It must not know how instructions raise them.

use super::origin::Origin;

/// A set of flags that instructions raise and never lower.
#[derive(Clone, Copy)]
pub enum StickyFlags {
    FloatExceptions,
    Saturation,
}

impl StickyFlags {
    const FFLAGS: u16 = 0x001;
    const FCSR: u16 = 0x003;
    const VXSAT: u16 = 0x009;
    const VCSR: u16 = 0x00f;

    /// Returns the set that lies in the low bits of a CSR. `fcsr` and `vcsr` hold one each, below a rounding mode.
    pub fn in_csr(number: u16) -> Option<Self> {
        match number {
            Self::FFLAGS | Self::FCSR => Some(Self::FloatExceptions),
            Self::VXSAT | Self::VCSR => Some(Self::Saturation),
            _ => None,
        }
    }

    /// Returns the number of the CSR that holds this set alone.
    pub fn csr(self) -> u16 {
        match self {
            Self::FloatExceptions => Self::FFLAGS,
            Self::Saturation => Self::VXSAT,
        }
    }

    /// Returns the bits of that CSR which are flags.
    pub fn mask(self) -> u64 {
        match self {
            Self::FloatExceptions => 0x1f,
            Self::Saturation => 1,
        }
    }
}

/// The undefined bits of each set of sticky flags, with their origin.
#[derive(Clone, Default)]
pub struct FlagTaints([(u64, Origin); 2]);

impl FlagTaints {
    pub fn get(&self, set: StickyFlags) -> (u64, Origin) {
        self.0[set as usize]
    }

    pub fn set(&mut self, set: StickyFlags, undefined_bits: u64, origin: Origin) {
        self.0[set as usize] = (undefined_bits & set.mask(), origin);
    }

    /// Notes that an undefined value decides whether the flags are raised. Those in `raised` already stay defined.
    pub fn may_raise(&mut self, set: StickyFlags, raised: u64, origin: Origin) {
        let (old_bits, old_origin) = self.get(set);
        self.set(set, old_bits | !raised, if old_bits == 0 { origin } else { old_origin });
    }

    /// Notes that the flags are raised, whatever any undefined value holds.
    pub fn raise(&mut self, set: StickyFlags) {
        self.0[set as usize].0 = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_that_is_already_raised_stays_defined() {
        let mut flags = FlagTaints::default();
        flags.may_raise(StickyFlags::FloatExceptions, 0b00101, Origin::default());
        assert_eq!(flags.get(StickyFlags::FloatExceptions).0, 0b11010);
        assert_eq!(flags.get(StickyFlags::Saturation).0, 0);
    }
}
