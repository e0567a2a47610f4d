//! Reads an ISA string, as a compiler's `-march` option and an ELF's attributes spell it.

use std::str::FromStr;

use super::names::{self, Meaning};
use super::{Extension, Extensions};
use crate::Xlen;

/// What an ISA string such as `rv64gcv_zvl256b` or `rva23u64_zvkned` asks of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    pub xlen: Xlen,
    /// The extensions that the string names, with all that they imply.
    pub extensions: Extensions,
    /// The fewest bits that a vector register may have, by the string's `zvl` extensions. It is 0 if there is none.
    pub least_vlen: u64,
}

/// The reason that an ISA string cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsaError {
    #[error(
        "the ISA string `{0}` must start with `rv32` or `rv64` and then `i` or `g`, or with a profile \
         such as `rva23u64`"
    )]
    Base(String),
    #[error("the ISA string has an underscore with no extension after it")]
    Empty,
    #[error("the ISA string names `{0}`, which is not a known extension")]
    Unknown(String),
    #[error("the ISA string names the extension `{0}`, which kscript does not simulate")]
    Unsupported(String),
    #[error("the ISA string asks for version {version} of `{name}`, but kscript simulates the ratified extension")]
    Version { name: String, version: String },
    #[error("the ISA string names `{0}`, but a vector length must be a power of two from 32 to 65536 bits")]
    Length(String),
    #[error("the ISA string names a vector length, but no vector extension: add `v` or one such as `zve32x`")]
    LengthWithoutVectors,
    #[error("the ISA string names `zcf`, which only RV32 has")]
    ZcfOnRv64,
}

impl FromStr for Isa {
    type Err = IsaError;

    fn from_str(text: &str) -> Result<Self, IsaError> {
        let lower = text.to_ascii_lowercase();
        let mut parts = lower.split('_');
        let first = parts.next().unwrap_or_default();
        let mut isa = Self { xlen: Xlen::Rv64, extensions: Extensions::NONE, least_vlen: 0 };
        if let Some(extensions) = names::profile(first) {
            isa.xlen = if first.ends_with("32") { Xlen::Rv32 } else { Xlen::Rv64 };
            isa.extensions = extensions;
        } else {
            let (xlen, letters) = match first.split_at_checked(4) {
                Some(("rv32", letters)) if letters.starts_with(['i', 'g', 'e']) => (Xlen::Rv32, letters),
                Some(("rv64", letters)) if letters.starts_with(['i', 'g', 'e']) => (Xlen::Rv64, letters),
                _ => return Err(IsaError::Base(text.escape_debug().to_string())),
            };
            isa.xlen = xlen;
            isa.add_part(letters)?;
        }
        for part in parts {
            isa.add_part(part)?;
        }
        isa.extensions = isa.extensions.completed(Extensions::NONE);
        if isa.least_vlen != 0 && isa.extensions.elen() == 0 {
            return Err(IsaError::LengthWithoutVectors);
        }
        Ok(isa)
    }
}

impl Isa {
    /// Adds what stands between two underscores: any number of single letters, and then perhaps one long name.
    fn add_part(&mut self, part: &str) -> Result<(), IsaError> {
        if part.is_empty() {
            return Err(IsaError::Empty);
        }
        if !part.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(IsaError::Unknown(part.escape_debug().to_string()));
        }
        let mut rest = part;
        while !rest.is_empty() && !rest.starts_with(['z', 's', 'x']) {
            let (letter, after) = rest.split_at(1);
            let (version, after) = after.split_at(leading_version(after));
            self.add(letter, version)?;
            rest = after;
        }
        if rest.is_empty() {
            return Ok(());
        }
        // No name ends in a digit, so the version starts at the first digit from which all the rest is one.
        let is_version = |at: &usize| leading_version(&rest[*at..]) == rest.len() - at;
        let (name, version) = rest.split_at((1..rest.len()).find(is_version).unwrap_or(rest.len()));
        self.add(name, version)
    }

    fn add(&mut self, name: &str, version: &str) -> Result<(), IsaError> {
        if let Some(bits) = name.strip_prefix("zvl").and_then(|rest| rest.strip_suffix('b')) {
            let bits = bits.parse().ok().filter(|bits: &u64| bits.is_power_of_two() && (32..=65536).contains(bits));
            self.least_vlen = self.least_vlen.max(bits.ok_or_else(|| IsaError::Length(name.into()))?);
            return Ok(());
        }
        let added = match names::meaning(name) {
            Some(Meaning::Extension(Extension::Zcf)) if self.xlen == Xlen::Rv64 => return Err(IsaError::ZcfOnRv64),
            Some(Meaning::Extension(extension)) => Extensions::of(&[extension]),
            Some(Meaning::Shorthand(members)) => members,
            Some(Meaning::Dormant) => return Ok(()),
            Some(Meaning::Unsupported) => return Err(IsaError::Unsupported(name.into())),
            None if name.starts_with('x') && name.len() > 1 => return Err(IsaError::Unsupported(name.into())),
            None => return Err(IsaError::Unknown(name.into())),
        };
        // The ratified versions are 1.x and 2.x. A draft, such as V 0.7, has other instructions under the same name.
        if !matches!(version.split('p').next(), Some("" | "1" | "2")) {
            return Err(IsaError::Version { name: name.into(), version: version.replace('p', ".") });
        }
        self.extensions = self.extensions.union(added);
        Ok(())
    }
}

/// Gives the length of the version at the start of `text`, such as `2` or `2p1`. It is 0 if there is none.
fn leading_version(text: &str) -> usize {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let major = digits(text);
    match text[major..].strip_prefix('p').map(digits) {
        Some(minor @ 1..) if major > 0 => major + 1 + minor,
        _ => major,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> String {
        let isa: Isa = text.parse().unwrap();
        isa.extensions.isa_string(isa.xlen)
    }

    #[test]
    fn a_string_gains_what_its_extensions_imply() {
        assert_eq!(canonical("rv32i"), "rv32i");
        assert_eq!(canonical("RV64GC"), "rv64imafdc_zicsr_zifencei_zmmul_zaamo_zalrsc_zca_zcd");
        assert_eq!(canonical("rv32ifc"), "rv32ifc_zicsr_zca_zcf");
        assert_eq!(canonical("rv64i_zvfh"), "rv64if_zicsr_zfhmin_zve32f_zve32x_zvfh_zvfhmin");
        assert_eq!(canonical("rv64ib_zks"), "rv64i_zba_zbb_zbkb_zbkc_zbkx_zbs_zksed_zksh");
    }

    #[test]
    fn versions_and_underscores_change_nothing() {
        let from_an_elf = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0_v1p0_zicsr2p0_zifencei2p0_zve32f1p0_zvl128b1p0_zvl32b1p0";
        assert_eq!(canonical(from_an_elf), canonical("rv64gcv"));
        assert_eq!(canonical("rv64i2m2p0czba1_zic64b1p0_svinval"), canonical("rv64imc_zba_zic64b"));
        assert_eq!(from_an_elf.parse::<Isa>().unwrap().least_vlen, 128);
    }

    #[test]
    fn a_profile_can_be_extended() {
        let isa: Isa = "rva23u64_zvkng_zvl512b".parse().unwrap();
        let has = [Extension::Zvbb, Extension::Zvkg, Extension::Zvfh].map(|extension| isa.extensions.has(extension));
        assert_eq!((has, isa.least_vlen), ([true, true, false], 512));
    }

    #[test]
    fn the_canonical_string_reads_back() {
        let all = Extensions::ALL.isa_string(Xlen::Rv32);
        assert_eq!(all.parse::<Isa>().unwrap().extensions, Extensions::ALL.without(Extension::Supm));
    }

    #[test]
    fn an_error_names_its_cause() {
        for (text, error) in [
            ("", IsaError::Base(String::new())),
            ("rv64mc", IsaError::Base("rv64mc".into())),
            ("rv6é", IsaError::Base("rv6é".into())),
            ("rv64gc_", IsaError::Empty),
            ("rv64gcy", IsaError::Unknown("y".into())),
            ("rv64gc_zvbbb", IsaError::Unknown("zvbbb".into())),
            ("rv64gé", IsaError::Unknown("gé".into())),
            ("rv32e", IsaError::Unsupported("e".into())),
            ("rv64gc_xsfvcp", IsaError::Unsupported("xsfvcp".into())),
            ("rv64gcv0p7", IsaError::Version { name: "v".into(), version: "0.7".into() }),
            ("rv64gcv_zvl100b", IsaError::Length("zvl100b".into())),
            ("rv64gc_zvl128b", IsaError::LengthWithoutVectors),
            ("rv64gc_zcf", IsaError::ZcfOnRv64),
        ] {
            assert_eq!(text.parse::<Isa>(), Err(error), "{text}");
        }
    }
}
