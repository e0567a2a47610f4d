//! The device's parameters, and their limits. Whether they suit a program is for the loader to say.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use kscript_isa::{Cpu, CpuError, Extensions, Identity, Isa, IsaError, Xlen};

use super::{Address, LinuxConfig};

const MAX_CORES: u64 = 1024;
const MAX_LOCAL_MEMORY: u64 = 256 << 20;

/// What the lanes that an instruction may leave agnostic hold afterwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Agnostic {
    #[default]
    /// The lanes keep their old values.
    Keep,
    /// Every bit of the lanes is set to 1.
    Ones,
    /// Tails are filled with ones, and masked-off lanes are kept.
    TailOnes,
    /// Masked-off lanes are filled with ones, and tails are kept.
    MaskedOnes,
}

impl Agnostic {
    /// Says whether ones are written to a run of agnostic lanes, which is either a tail or masked off.
    pub fn fills(self, is_tail: bool) -> bool {
        match self {
            Self::Keep => false,
            Self::Ones => true,
            Self::TailOnes => is_tail,
            Self::MaskedOnes => !is_tail,
        }
    }
}

/// Which code is translated to host code, where the host allows. The results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Translate {
    Never,
    #[default]
    Hot,
    Always,
    /// This is the same, except that the code does without the host's optional features, such as AVX-512.
    AlwaysForBaseline,
}

/// Records whether any core has made a request for which the largest and the smallest legal `vl` differ. If none
/// has, the run is the same with either. Clones share the record, so it outlasts launches and restarts.
#[derive(Clone, Debug, Default)]
pub struct VlChoice(Arc<AtomicBool>);

impl VlChoice {
    pub fn has_arisen(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn record(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Records which of the instructions that set `vl` and `vtype` have run, in any process. Clones share the record, so it
/// outlasts launches and restarts.
#[derive(Clone, Debug, Default)]
pub struct VectorUse(Arc<Mutex<BTreeSet<u64>>>);

impl VectorUse {
    /// Lists the addresses of those instructions, in order.
    pub fn addresses(&self) -> Vec<Address> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().copied().map(Address).collect()
    }

    pub(crate) fn has(&self, pc: u64) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).contains(&pc)
    }

    pub(crate) fn record(&self, pc: u64) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(pc);
    }
}

/// The part of the configuration that decides what a core's instructions may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Features {
    /// The extensions whose instructions are legal.
    pub extensions: Extensions,
    /// The most bits in a vector element. It is 0 without a vector unit.
    pub elen: u64,
    pub identity: Identity,
    /// The seed of the entropy source.
    pub seed: u64,
}

impl Features {
    pub fn of(config: &Config) -> Self {
        let extensions = config.extensions.with_subsets();
        Self { extensions, elen: config.elen.min(extensions.elen()), identity: config.identity, seed: config.seed }
    }
}

/// One range of a board's memory map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoardRegion {
    pub name: String,
    pub start: Address,
    pub size: u64,
    /// Whether each core has its own, like local memory.
    pub per_core: bool,
}

/// Everything about a device that is fixed when it is made.
#[derive(Clone, Debug)]
pub struct Config {
    /// How many cores each group has. Cores are numbered through the groups in order.
    pub groups: Vec<u64>,
    /// The extensions that the cores have. An instruction of any other is illegal.
    pub extensions: Extensions,
    /// The width that the user asked for, which the program must then have. Without one, the program decides.
    pub xlen: Option<Xlen>,
    pub identity: Identity,
    /// The number of bits in a vector register.
    pub vlen: u64,
    /// The least `vlen` that the ISA string promises, or 0.
    pub least_vlen: u64,
    /// The most bits in a vector element. The extensions may allow fewer.
    pub elen: u64,
    /// The number of bytes of local memory on each core.
    pub local_memory: u64,
    /// A transfer's addresses, strides and length are multiples of this.
    pub dma_alignment: u64,
    /// The seed decides how the cores take turns and when transfers land. Seed 0 is plain round-robin.
    pub seed: u64,
    pub agnostic: Agnostic,
    /// Whether `vl` is the smallest that the specification allows for the request, and not the largest.
    pub smallest_vl: bool,
    /// Where to record that a request left a choice of `vl`. Translated code is slower with such a record.
    pub vl_choice: Option<VlChoice>,
    /// Where to record the places at which the program has used the vector unit.
    pub vector_use: Option<VectorUse>,
    /// The board's memory map. It replaces the RAM that a bare-metal program otherwise finds beyond its last segment.
    pub memory: Vec<BoardRegion>,
    pub linux: LinuxConfig,
    /// Whether to use the host's SIMD and floating-point units. The results are the same either way.
    pub host_arithmetic: bool,
    pub translate: Translate,
    /// The bytes that checkpoints may hold. With none, every seek replays from the start.
    pub history_memory: u64,
    /// A fixed number of instructions between checkpoints. With `None`, their cost on the host decides the spacing.
    /// The results are the same either way.
    pub checkpoint_interval: Option<u64>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            groups: vec![1],
            extensions: Extensions::default(),
            xlen: None,
            identity: Identity::default(),
            vlen: 256,
            least_vlen: 0,
            elen: 64,
            local_memory: 256 << 10,
            dma_alignment: 1,
            seed: 0,
            agnostic: Agnostic::Keep,
            smallest_vl: false,
            vl_choice: None,
            vector_use: None,
            memory: Vec::new(),
            linux: LinuxConfig::default(),
            host_arithmetic: true,
            translate: Translate::Hot,
            history_memory: 192 << 20,
            checkpoint_interval: None,
        }
    }
}

/// The reason that a device cannot be made, or cannot hold a program.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("`cores` is {0}, but a device has 1 to {MAX_CORES} cores")]
    Cores(u64),
    #[error("a group in `cores` has a count of 0, but each needs at least one core")]
    EmptyGroup,
    #[error("`vlen` is {0}, but must be a power of two from 128 to 16384 bits")]
    Vlen(u64),
    #[error("`vlen` is {vlen}, but `isa` promises at least {least} bits")]
    VlenBelowIsa { vlen: u64, least: u64 },
    #[error("`elen` is {0}, but must be 8, 16, 32 or 64 bits")]
    Elen(u64),
    #[error("the program was built for RV{}, but the device is RV{}", .program.bits(), .device.bits())]
    Xlen { program: Xlen, device: Xlen },
    #[error("`local_memory` is {0} bytes, but the limit is {MAX_LOCAL_MEMORY}")]
    LocalMemory(u64),
    #[error("`dma_alignment` is {0}, but must be a power of two")]
    DmaAlignment(u64),
    #[error(
        "the KS_LOCAL variables take {needed} bytes, but a core has {available}: shrink them or raise `local_memory`"
    )]
    LocalsDoNotFit { needed: u64, available: u64 },
    #[error(
        "the cores would share the program's KS_LOCAL variables: link it with `kscript cc`, which gives each its own"
    )]
    SharedLocals,
    #[error("the program was built for a VLEN of at least {needed}, but the device has {available}: raise `vlen`")]
    VlenTooSmall { needed: u64, available: u64 },
    #[error("the region `{0}` of `memory` is empty, shares a page with another, or lies outside the address space")]
    Region(String),
    #[error("the entry point lies in a `per_core` region of `memory`, which cannot hold code")]
    CodePerCore,
    #[error("the program leaves no room in the address space for {0}")]
    NoRoom(&'static str),
}

impl Config {
    /// Gives the device just the extensions of an ISA string, as `-march` spells it. This raises `vlen` if the string
    /// promises more, so set an explicit `vlen` afterwards.
    pub fn set_isa(&mut self, march: &str) -> Result<(), IsaError> {
        let isa: Isa = march.parse()?;
        self.extensions = isa.extensions;
        self.xlen = Some(isa.xlen);
        self.least_vlen = isa.least_vlen;
        self.vlen = self.vlen.max(isa.least_vlen);
        Ok(())
    }

    /// Makes the device the one that QEMU's `-cpu` option describes. That decides the extensions, `vlen`, `elen`,
    /// `agnostic` and `smallest_vl`, whether or not the argument names them.
    pub fn set_cpu(&mut self, argument: &str) -> Result<(), CpuError> {
        let cpu: Cpu = argument.parse()?;
        self.extensions = cpu.extensions;
        self.xlen = cpu.xlen;
        self.identity = cpu.identity;
        self.vlen = cpu.vlen;
        self.least_vlen = 0;
        self.elen = cpu.elen;
        self.smallest_vl = cpu.halves_vl;
        self.agnostic = match (cpu.fills_tails, cpu.fills_masked_lanes) {
            (false, false) => Agnostic::Keep,
            (true, false) => Agnostic::TailOnes,
            (false, true) => Agnostic::MaskedOnes,
            (true, true) => Agnostic::Ones,
        };
        Ok(())
    }

    /// Lists the models that [`Self::set_cpu`] knows.
    pub fn cpu_models() -> impl Iterator<Item = &'static str> {
        Cpu::models()
    }

    /// Checks that the device can run a program of this width.
    pub fn check_xlen(&self, program: Xlen) -> Result<(), ConfigError> {
        match self.xlen {
            Some(device) if device != program => Err(ConfigError::Xlen { program, device }),
            _ => Ok(()),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let cores = self.groups.iter().fold(0u64, |sum, &count| sum.saturating_add(count));
        if !(1..=MAX_CORES).contains(&cores) {
            Err(ConfigError::Cores(cores))
        } else if self.groups.contains(&0) {
            Err(ConfigError::EmptyGroup)
        } else if !self.vlen.is_power_of_two() || !(128..=16384).contains(&self.vlen) {
            Err(ConfigError::Vlen(self.vlen))
        } else if self.vlen < self.least_vlen {
            Err(ConfigError::VlenBelowIsa { vlen: self.vlen, least: self.least_vlen })
        } else if !matches!(self.elen, 8 | 16 | 32 | 64) {
            Err(ConfigError::Elen(self.elen))
        } else if self.local_memory > MAX_LOCAL_MEMORY {
            Err(ConfigError::LocalMemory(self.local_memory))
        } else if !self.dma_alignment.is_power_of_two() {
            Err(ConfigError::DmaAlignment(self.dma_alignment))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_outside_their_limits_are_refused() {
        let with_groups = |groups: &[u64]| Config { groups: groups.into(), ..Config::default() }.validate();
        assert_eq!(with_groups(&[1000, 24]), Ok(()));
        assert_eq!(with_groups(&[1000, 25]), Err(ConfigError::Cores(1025)));
        assert_eq!(with_groups(&[u64::MAX, 2]), Err(ConfigError::Cores(u64::MAX)));
        assert_eq!(with_groups(&[1, 0]), Err(ConfigError::EmptyGroup));
        assert_eq!(Config { vlen: 384, ..Config::default() }.validate(), Err(ConfigError::Vlen(384)));
    }
}
