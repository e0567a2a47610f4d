//! The flags that describe a device, which are the command line's form of the options of `ks.load`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, FromArgMatches, ValueEnum};
use kscript_api::kinds_named;
use kscript_debugger::{Address, Agnostic, BoardRegion, Config, HostOptions, Kinds, Options, Stdin, Translate};

use crate::failure::Failure;

/// Describes a device, and how source is built for it.
#[derive(Args, Clone, PartialEq)]
pub struct Device {
    /// The number of cores; `check` takes a list, such as 1,4
    #[arg(long, value_name = "N", default_value = "1", value_delimiter = ',')]
    cores: Vec<u64>,
    /// The device's extensions, as -march spells them; any other instruction is illegal [default: all]
    #[arg(long, value_name = "STRING")]
    isa: Option<String>,
    /// Bits in a vector register [default: 256]; `check` takes a list
    #[arg(long, value_name = "BITS", value_delimiter = ',')]
    vlen: Vec<u64>,
    /// The seed that decides the schedule; 0 is round robin
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_number)]
    seed: u64,
    /// Stop after this many instructions
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// The most memory that the checkpoints for going back may use
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().history_memory)]
    history_memory: u64,
    /// Turn the JIT off, and only interpret; the results are the same
    #[arg(long)]
    interpret: bool,
    /// Turn on all the checks but `leak`, or only the listed kinds, such as all,leak
    #[arg(long, value_name = "KINDS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = parse_kinds)]
    checks: Option<Kinds>,
    /// Stop at each new finding; it turns the checks on
    #[arg(long)]
    stop_on_finding: bool,
    /// Run unchecked until this function is first called, and take all earlier memory as defined; it turns the checks on
    #[arg(long, value_name = "FUNCTION")]
    check_from: Option<String>,
    /// Assume that cores never reorder accesses, so a relaxed or volatile flag orders the data that it guards
    #[arg(long)]
    in_order: bool,
    /// Each core's local memory
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().local_memory)]
    local_memory: u64,
    /// What a transfer's addresses, strides and length must be multiples of
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().dma_alignment)]
    dma_alignment: u64,
    /// What agnostic vector lanes hold [default: keep]
    #[arg(long, value_enum)]
    agnostic: Option<AgnosticLanes>,
    /// A compiler flag, when FILE is source; may be repeated
    #[arg(long = "flag", value_name = "CLANG_FLAG", allow_hyphen_values = true)]
    flags: Vec<OsString>,
    /// Which legal vl to grant for a request below twice VLMAX [default: largest]; `check` takes a list, and by default
    /// tries both where they differ
    #[arg(long, value_enum, value_delimiter = ',')]
    vl: Vec<GrantedVl>,
    /// An environment variable for the program, which without a value has the host's; may be repeated
    #[arg(long, alias = "env", value_name = "NAME[=VALUE]")]
    environment: Vec<OsString>,
    /// Where a program finds its loader and shared libraries, read-only [default: the cross toolchain's]
    #[arg(long, value_name = "FOLDER")]
    sysroot: Option<PathBuf>,
    /// A folder that the program may read and write; may be repeated
    #[arg(long = "mount", alias = "mounts", value_name = "FOLDER")]
    mounts: Vec<PathBuf>,
    /// Keep the program's changes to its mounts out of the host's folders; `check` always does
    #[arg(long)]
    copy_on_write: bool,
    /// A region of a board's memory; may be repeated
    #[arg(long, value_name = "NAME=ADDRESS,SIZE[,per-core]", value_parser = parse_region)]
    memory: Vec<BoardRegion>,
    /// A folder as the compiler knew it, and where its sources are now; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = parse_moved_folder)]
    source_map: Vec<(PathBuf, PathBuf)>,
}

/// Says what agnostic vector lanes hold.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum AgnosticLanes {
    Keep,
    Ones,
}

/// Says which of the legal values of `vl` a request gets.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum GrantedVl {
    Largest,
    Smallest,
}

/// Holds the flags that `kscript check` takes as lists, with each value once.
pub struct Lists {
    pub cores: Vec<u64>,
    /// This is empty if `--vlen` was not given.
    pub vlens: Vec<u64>,
    /// This is empty if `--vl` was not given.
    pub vls: Vec<GrantedVl>,
}

/// Parses a number that is decimal, or hexadecimal after `0x`.
fn parse_number(text: &str) -> Result<u64, String> {
    let number = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.map_err(|cause| format!("`{text}`: {cause}"))
}

/// Parses `NAME=ADDRESS,SIZE[,per-core]`.
fn parse_region(text: &str) -> Result<BoardRegion, String> {
    let (name, values) = text.split_once('=').unwrap_or_default();
    let (start, size, per_core) = match values.split(',').collect::<Vec<_>>()[..] {
        [start, size] => (start, size, false),
        [start, size, "per-core"] => (start, size, true),
        _ => return Err("write NAME=ADDRESS,SIZE or NAME=ADDRESS,SIZE,per-core".to_owned()),
    };
    Ok(BoardRegion { name: name.to_owned(), start: Address(parse_number(start)?), size: parse_number(size)?, per_core })
}

/// Parses `FROM=TO`.
fn parse_moved_folder(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    text.split_once('=').map(|(from, to)| (from.into(), to.into())).ok_or("write FROM=TO")
}

/// Parses a list of kinds of finding. `--checks` with no list gives `true`, which means all of them.
fn parse_kinds(text: &str) -> Result<Kinds, String> {
    if text == "true" {
        return Ok(Kinds::ALL);
    }
    kinds_named(text.split(',').map(str::trim)).map_err(|error| error.to_string())
}

/// Completes a variable that has only its name. If the host does not have it, then neither does the program.
fn with_hosts_value(mut variable: OsString) -> Option<OsString> {
    if !variable.as_encoded_bytes().contains(&b'=') {
        let value = std::env::var_os(&variable)?;
        variable.extend(["=".into(), value]);
    }
    Some(variable)
}

/// Keeps the first of each value, in order.
fn distinct<T: Copy + PartialEq>(values: &[T]) -> Vec<T> {
    let mut kept = Vec::new();
    for &value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

impl Device {
    /// Says whether no flag was given, other than those that say where files are: `--source-map` and `--sysroot`.
    pub fn is_default(&self) -> bool {
        let no_flags = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&no_flags).is_ok_and(|default| {
            *self == Self { source_map: self.source_map.clone(), sysroot: self.sysroot.clone(), ..default }
        })
    }

    pub fn has_sysroot(&self) -> bool {
        self.sysroot.is_some()
    }

    pub fn lists(&self) -> Lists {
        Lists { cores: distinct(&self.cores), vlens: distinct(&self.vlen), vls: distinct(&self.vl) }
    }

    /// Gives the checks that are on.
    pub fn checks(&self) -> Kinds {
        self.checks.or((self.stop_on_finding || self.check_from.is_some()).then_some(Kinds::ALL)).unwrap_or_default()
    }

    /// Lists the variables of `--environment`, each as `NAME=value`.
    pub fn environment(&self) -> impl Iterator<Item = OsString> {
        self.environment.iter().cloned().filter_map(with_hosts_value)
    }

    /// Gives the options for a command that makes one run, and so takes no list.
    pub fn options(self) -> Result<Options, Failure> {
        self.options_over(Config::default())
    }

    /// Gives the options for one run, on a device that is `base` wherever the flags say nothing.
    pub fn options_over(self, base: Config) -> Result<Options, Failure> {
        if self.cores.len() > 1 || self.vlen.len() > 1 || self.vl.len() > 1 {
            return Err(Failure::Usage(
                "only `kscript check` takes a list for `--cores`, `--vlen` or `--vl`".to_owned(),
            ));
        }
        self.first_options(base)
    }

    /// Gives the options with the first value of each list.
    pub fn first_options(self, mut base: Config) -> Result<Options, Failure> {
        if let Some(isa) = &self.isa {
            base.set_isa(isa).map_err(|cause| Failure::Usage(format!("in `--isa`: {cause}")))?;
        }
        let checks = self.checks();
        let environment = self.environment().collect();
        let device = Config {
            groups: vec![self.cores[0]],
            vlen: self.vlen.first().copied().unwrap_or(base.vlen),
            local_memory: self.local_memory,
            dma_alignment: self.dma_alignment,
            seed: self.seed,
            agnostic: match self.agnostic {
                Some(AgnosticLanes::Keep) => Agnostic::Keep,
                Some(AgnosticLanes::Ones) => Agnostic::Ones,
                None => base.agnostic,
            },
            smallest_vl: self.vl.first().map_or(base.smallest_vl, |&vl| vl == GrantedVl::Smallest),
            memory: self.memory,
            history_memory: self.history_memory,
            translate: if self.interpret { Translate::Never } else { Translate::Hot },
            ..base
        };
        Ok(Options {
            device,
            budget: self.budget,
            checks,
            stop_on_finding: self.stop_on_finding,
            in_order: self.in_order,
            check_from: self.check_from,
            flags: self.flags,
            environment,
            host: HostOptions { sysroot: self.sysroot, ..HostOptions::default() },
            mounts: self.mounts.into_iter().map(|folder| (folder.clone(), folder)).collect(),
            copy_on_write: self.copy_on_write,
            source_map: self.source_map,
            stdin: Stdin::Inherited,
            ..Options::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_takes_both_bases_and_nothing_but_per_core_after_its_size() {
        let region = parse_region("sram=0x100,64,per-core").unwrap();
        assert_eq!((&*region.name, region.start, region.size, region.per_core), ("sram", Address(256), 64, true));
        for wrong in ["0x100,64", "sram=0x100", "sram=0x100,64,shared", "sram=0x100,big"] {
            assert!(parse_region(wrong).is_err(), "{wrong}");
        }
    }
}
