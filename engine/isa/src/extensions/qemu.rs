//! Reads the argument of QEMU's `-cpu` option: a model, and then properties, as in `rv64,v=true,vlen=256`.
//!
//! The models and the rules are those of QEMU 10. Spellings that only older versions had are accepted too.

use std::str::FromStr;

use super::Extension::{self, *};
use super::Extensions;
use super::names::{self, MAIN_MEMORY, Meaning};
use crate::{Isa, Xlen};

/// The numbers by which a core says who made it, in the CSRs of the same names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub mvendorid: u64,
    pub marchid: u64,
    pub mimpid: u64,
}

/// The device that a `-cpu` argument describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    /// The model's width. `max` has none, since it suits either.
    pub xlen: Option<Xlen>,
    pub extensions: Extensions,
    pub vlen: u64,
    pub elen: u64,
    /// Whether agnostic tails are filled with ones, by `rvv_ta_all_1s`.
    pub fills_tails: bool,
    /// Whether agnostic masked-off lanes are filled with ones, by `rvv_ma_all_1s`.
    pub fills_masked_lanes: bool,
    /// Whether `vl` is the smallest that is allowed, by `rvv_vl_half_avl`.
    pub halves_vl: bool,
    pub identity: Identity,
}

/// The reason that a `-cpu` argument cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CpuError {
    #[error(
        "there is no CPU model `{0}`: the models are {models}",
        models = Cpu::models().collect::<Vec<_>>().join(", ")
    )]
    Model(String),
    #[error("kscript does not simulate the CPU model `{0}`, whose base is not RV32I or RV64I")]
    UnsupportedModel(String),
    #[error("there is no CPU property `{0}`")]
    Property(String),
    #[error("the CPU property `{0}` has no value: write it as `{0}=VALUE`")]
    NoValue(String),
    #[error("the CPU property `{property}` is `{value}`, but must be {expected}")]
    Value { property: String, value: String, expected: &'static str },
    #[error("the CPU property `{0}` turns on an extension that kscript does not simulate")]
    Unsupported(String),
    #[error("the CPU has the extension {extension}, which needs {needed}, but that is turned off")]
    Needs { extension: Extension, needed: Extension },
    #[error("the CPU needs the base instruction set, but `i` is turned off")]
    NoBase,
}

/// QEMU's generic models have these beyond their letters.
const GENERIC: &str = "_zicbom_zicbop_zicboz_zihintntl_zihintpause_zawrs_zfa_zba_zbb_zbc_zbs";
const ASCALON: &str = "_zicbom_zicbop_zicboz_zicond_zihintntl_zihintpause_zimop_zawrs_zfa_zfbfmin_zfh_zcb_zcmop_zba_\
    zbb_zbs_zkt_zvbb_zvbc_zvfbfmin_zvfbfwma_zvfh_zvkng";

/// Each model but `max`, with the two halves of its ISA string. A vendor's own extensions are left out, so their
/// instructions fault as unsupported.
const MODELS: [(&str, &str, &str); 19] = [
    ("rv64", "rv64gc", GENERIC),
    ("rv32", "rv32gc", GENERIC),
    ("rv64i", "rv64i", ""),
    ("rv32i", "rv32i", ""),
    ("rva22u64", "rva22u64", ""),
    ("rva22s64", "rva22s64", ""),
    ("rva23u64", "rva23u64", ""),
    ("rva23s64", "rva23s64", ""),
    ("shakti-c", "rv64gc", ""),
    ("sifive-e31", "rv32imac", "_zicsr_zifencei"),
    ("sifive-e34", "rv32imafc", "_zicsr_zifencei"),
    ("sifive-e51", "rv64imac", "_zicsr_zifencei"),
    ("sifive-u34", "rv32gc", ""),
    ("sifive-u54", "rv64gc", ""),
    ("lowrisc-ibex", "rv32imc", "_zicsr_zifencei_zba_zbb_zbc_zbs"),
    ("thead-c906", "rv64gc", "_zfh"),
    ("tt-ascalon", "rv64gcv", ASCALON),
    ("veyron-v1", "rv64gc", "_zicbom_zicboz_zba_zbb_zbc_zbs"),
    ("xiangshan-nanhu", "rv64gcb", "_zbc_zkn_zks"),
];

/// The properties that concern only a supervisor or QEMU itself, and take a truth value.
const IDLE_SWITCHES: [&str; 6] = ["debug", "mmu", "pmp", "short-isa-string", "x-misa-w", "x-epmp"];

impl Cpu {
    /// Lists the names of the models.
    pub fn models() -> impl Iterator<Item = &'static str> {
        ["max"].into_iter().chain(MODELS.iter().map(|&(name, ..)| name))
    }

    fn model(name: &str) -> Result<Self, CpuError> {
        let mut cpu = Self {
            xlen: None,
            extensions: Extensions::ALL,
            vlen: 128,
            elen: 64,
            fills_tails: false,
            fills_masked_lanes: false,
            halves_vl: false,
            identity: Identity::default(),
        };
        match name {
            // `any` was the default model until QEMU 9.
            "max" | "any" => return Ok(cpu),
            "rv32e" | "rv64e" | "x-rv128" => return Err(CpuError::UnsupportedModel(name.into())),
            "tt-ascalon" => cpu = Self { vlen: 256, fills_tails: true, fills_masked_lanes: true, ..cpu },
            "thead-c906" => cpu.identity.mvendorid = 0x5b7,
            "veyron-v1" => cpu.identity = Identity { mvendorid: 0x61f, marchid: 0x8000_0000_0001_0000, mimpid: 0x111 },
            _ => {}
        }
        let unknown = || CpuError::Model(name.escape_debug().to_string());
        let &(_, base, more) = MODELS.iter().find(|&&(model, ..)| model == name).ok_or_else(unknown)?;
        let isa: Isa = format!("{base}{more}").parse().expect("each model has a valid ISA string");
        cpu.xlen = Some(isa.xlen);
        cpu.extensions = isa.extensions;
        // What another extension only implies goes when that one is turned off, and otherwise comes back at the end.
        let implied = [Zmmul, Zaamo, Zalrsc, Zca, Zcd, Zcf, Zve32x, Zve32f, Zve64x, Zve64f, Zve64d, Zvkb];
        cpu.extensions = cpu.extensions.difference(Extensions::of(&implied));
        if cpu.extensions.has(Zicsr) {
            cpu.extensions = cpu.extensions.union(MAIN_MEMORY).with(Zic64b).with(Zicntr).with(Zihpm);
        }
        Ok(cpu)
    }
}

impl FromStr for Cpu {
    type Err = CpuError;

    fn from_str(text: &str) -> Result<Self, CpuError> {
        let (model, properties) = text.split_once(',').unwrap_or((text, ""));
        let mut settings = Settings { cpu: Self::model(model)?, barred: Extensions::NONE, shorthands: Vec::new() };
        for property in properties.split(',').filter(|property| !property.is_empty()) {
            let (name, value) = property.split_once('=').map_or((property, None), |(name, value)| (name, Some(value)));
            settings.set(Property { name, value })?;
        }
        settings.finish()
    }
}

/// One `name=value` of the argument.
#[derive(Clone, Copy)]
struct Property<'a> {
    name: &'a str,
    value: Option<&'a str>,
}

impl Property<'_> {
    /// Reads the value with `read`, which gives `None` for one that is not as `expected` says.
    fn read<T>(self, expected: &'static str, read: impl FnOnce(&str) -> Option<T>) -> Result<T, CpuError> {
        let value = self.value.ok_or_else(|| CpuError::NoValue(self.name.into()))?;
        let wrong =
            || CpuError::Value { property: self.name.into(), value: value.escape_debug().to_string(), expected };
        read(value).ok_or_else(wrong)
    }

    fn switch(self) -> Result<bool, CpuError> {
        self.read("`true` or `false`", |value| match value {
            "true" | "on" | "yes" | "y" => Some(true),
            "false" | "off" | "no" | "n" => Some(false),
            _ => None,
        })
    }

    /// Reads a number as C's `strtoull` does, so in decimal, in hexadecimal after `0x`, or in octal after `0`.
    fn number(self, expected: &'static str, is_allowed: fn(u64) -> bool) -> Result<u64, CpuError> {
        self.read(expected, |value| {
            let number = match value.strip_prefix("0x").or_else(|| value.strip_prefix("0X")) {
                Some(digits) => u64::from_str_radix(digits, 16),
                None => u64::from_str_radix(value, if value.starts_with('0') { 8 } else { 10 }),
            };
            number.ok().filter(|&number| is_allowed(number))
        })
    }

    fn one_of(self, expected: &'static str, values: &[&str]) -> Result<(), CpuError> {
        self.read(expected, |value| values.contains(&value).then_some(()))
    }
}

/// A CPU whose properties are still being read. Implications wait for the end, so that their order does not matter.
struct Settings {
    cpu: Cpu,
    /// The extensions that a property has turned off. No implication turns them on again.
    barred: Extensions,
    /// The members of each shorthand that is turned on.
    shorthands: Vec<Extensions>,
}

impl Settings {
    fn set(&mut self, property: Property) -> Result<(), CpuError> {
        let cpu = &mut self.cpu;
        let any_number = || property.number("a number", |_| true);
        match property.name {
            "vlen" => {
                let is_allowed = |bits: u64| bits.is_power_of_two() && (128..=16384).contains(&bits);
                cpu.vlen = property.number("a power of two from 128 to 16384", is_allowed)?;
            }
            "elen" => cpu.elen = property.number("8, 16, 32 or 64", |bits| matches!(bits, 8 | 16 | 32 | 64))?,
            "rvv_ta_all_1s" => cpu.fills_tails = property.switch()?,
            "rvv_ma_all_1s" => cpu.fills_masked_lanes = property.switch()?,
            "rvv_vl_half_avl" => cpu.halves_vl = property.switch()?,
            "mvendorid" => cpu.identity.mvendorid = property.number("a number of 32 bits", |id| id >> 32 == 0)?,
            "marchid" => cpu.identity.marchid = any_number()?,
            "mimpid" => cpu.identity.mimpid = any_number()?,
            "vext_spec" => property.one_of("`v1.0`", &["v1.0"])?,
            "priv_spec" => {
                property.one_of("from `v1.10.0` to `v1.13.0`", &["v1.10.0", "v1.11.0", "v1.12.0", "v1.13.0"])?;
            }
            "cbom_blocksize" | "cbop_blocksize" | "cboz_blocksize" => {
                property.number("64, the only size of a cache block that kscript simulates", |bytes| bytes == 64)?;
            }
            "pmu-mask" | "pmu-num" | "resetvec" => _ = any_number()?,
            name if IDLE_SWITCHES.contains(&name) => _ = property.switch()?,
            _ => self.set_extension(property)?,
        }
        Ok(())
    }

    fn set_extension(&mut self, property: Property) -> Result<(), CpuError> {
        // An extension had `x-` before its name while it was experimental, and some once had a capital letter.
        let name = property.name.strip_prefix("x-").unwrap_or(property.name).to_ascii_lowercase();
        if let Some(profile) = names::profile(&name) {
            let is_on = property.switch()?;
            profile.without(I).iter().for_each(|extension| self.turn(extension, is_on));
            return Ok(());
        }
        let unknown = || CpuError::Property(property.name.escape_debug().to_string());
        match (names::meaning(&name).ok_or_else(unknown)?, property.switch()?) {
            (Meaning::Extension(extension), is_on) => self.turn(extension, is_on),
            (Meaning::Shorthand(members), true) => self.shorthands.push(members),
            // As in QEMU, the members that the model has in their own right stay.
            (Meaning::Shorthand(members), false) => self.shorthands.retain(|&other| other != members),
            (Meaning::Unsupported, true) => return Err(CpuError::Unsupported(property.name.into())),
            (Meaning::Unsupported, false) | (Meaning::Dormant, _) => {}
        }
        Ok(())
    }

    fn turn(&mut self, extension: Extension, is_on: bool) {
        let (gains, loses) = match is_on {
            true => (&mut self.cpu.extensions, &mut self.barred),
            false => (&mut self.barred, &mut self.cpu.extensions),
        };
        *gains = gains.with(extension);
        *loses = loses.without(extension);
    }

    fn finish(self) -> Result<Cpu, CpuError> {
        let named = self.shorthands.iter().fold(self.cpu.extensions, |sum, &members| sum.union(members));
        let extensions = named.difference(self.barred).completed(self.barred);
        if !extensions.has(I) {
            return Err(CpuError::NoBase);
        }
        for extension in extensions.iter() {
            if let Some(needed) = extension.needs().difference(extensions.with_subsets()).iter().next() {
                return Err(CpuError::Needs { extension, needed });
            }
        }
        Ok(Cpu { extensions, ..self.cpu })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has<const N: usize>(text: &str, extensions: [Extension; N]) -> [bool; N] {
        let cpu: Cpu = text.parse().unwrap();
        extensions.map(|extension| cpu.extensions.has(extension))
    }

    #[test]
    fn every_model_can_be_made() {
        for model in Cpu::models() {
            assert_eq!(has(model, [I]), [true], "{model}");
        }
    }

    #[test]
    fn a_typical_argument_sets_the_vector_unit() {
        let cpu: Cpu = "rv64,v=true,vlen=0x200,elen=32,vext_spec=v1.0,rvv_ta_all_1s=on,pmp=n".parse().unwrap();
        assert_eq!((cpu.xlen, cpu.vlen, cpu.elen), (Some(Xlen::Rv64), 512, 32));
        assert_eq!((cpu.fills_tails, cpu.fills_masked_lanes, cpu.halves_vl), (true, false, false));
        assert_eq!(has("rv64,v=true", [Zve32x, Zba, Zvbb, Zvfhmin]), [true, true, false, false]);
    }

    #[test]
    fn older_spellings_name_the_same_extensions() {
        assert_eq!("rv64,x-v=true,Zfh=true,x-zvfh=true".parse::<Cpu>(), "rv64,v=y,zfh=yes,zvfh=on".parse());
    }

    #[test]
    fn what_is_turned_off_stays_off_in_any_order() {
        assert_eq!(has("rv64,zkne=false,zkn=true", [Zkne, Zknd]), [false, true]);
        assert_eq!(has("rv64,c=false", [Zca, Zcd]), [false, false]);
        assert_eq!(has("max,zvbb=false", [Zvbb, Zvkb]), [false, true]);
        assert_eq!(has("rva23u64,zvbb=false", [Zvbb, Zvkb]), [false, false]);
        assert_eq!(has("rv64,v=true,v=false", [V, Zve32x]), [false, false]);
    }

    #[test]
    fn an_error_names_its_cause() {
        let error = |text: &str| text.parse::<Cpu>().unwrap_err();
        assert_eq!(error("rv65"), CpuError::Model("rv65".into()));
        assert_eq!(error("rv64,zvbbb=true"), CpuError::Property("zvbbb".into()));
        assert_eq!(error("rv64,v"), CpuError::NoValue("v".into()));
        assert_eq!(error("rv64,zfinx=true"), CpuError::Unsupported("zfinx".into()));
        assert_eq!(error("rv64,f=false"), CpuError::Needs { extension: D, needed: F });
        assert_eq!(error("rv64,i=false"), CpuError::NoBase);
        assert_eq!(error("max,v=1").to_string(), "the CPU property `v` is `1`, but must be `true` or `false`");
        assert!(matches!(error("max,vlen=384"), CpuError::Value { property, .. } if property == "vlen"));
    }
}
