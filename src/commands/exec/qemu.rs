//! QEMU's own flags and variables, and what they say about a run. This module must not know kscript's flags.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use kscript_debugger::{Config, Xlen};
use rustix::process::{Resource, getrlimit};

/// This is the release of QEMU that kscript is tested against, and that `-version` names for scripts that parse it.
const QEMU_RELEASE: &str = "10.0.0";
/// QEMU's user mode has this processor unless `-cpu` names another.
const DEFAULT_CPU: &str = "max";
pub const VERSION_VARIABLE: &str = "QEMU_VERSION";
const DEFAULT_STACK_SIZE: u64 = 8 << 20;
/// QEMU raises a smaller `-s` to this.
const MIN_STACK_SIZE: u64 = 128 << 10;

/// Says what one of QEMU's flags does.
#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Cpu,
    Sysroot,
    Set,
    Unset,
    ProgramName,
    StackSize,
    Release,
    Gdb,
    Strace,
    Log,
    LogFile,
    Seed,
    Version,
    Help,
    /// The flag only tunes QEMU's translator or its use of the host, so a run is the same without it.
    Tuning,
    /// The flag asks for output that only QEMU can give.
    Unsupported,
}

/// Describes one of QEMU's flags.
pub struct Flag {
    pub name: &'static str,
    /// This names the flag's value in the help. It is empty if the flag takes none.
    pub value: &'static str,
    /// This variable stands for the flag. It is empty if there is none.
    pub variable: &'static str,
    pub meaning: Meaning,
    /// A flag with no help is left out of the list.
    help: &'static str,
}

macro_rules! flags {
    ($($name:literal $value:literal $variable:tt $meaning:ident $help:literal,)*) => {
        &[$(Flag { name: $name, value: $value, variable: $variable, meaning: Meaning::$meaning, help: $help },)*]
    };
}

/// The variables take effect in this order, as they do in QEMU.
pub const FLAGS: &[Flag] = flags! {
    "cpu" "MODEL" "QEMU_CPU" Cpu "The processor, such as rv64,v=true,vlen=256; `help` lists the models",
    "L" "FOLDER" "QEMU_LD_PREFIX" Sysroot "Where the loader and the shared libraries are",
    "E" "NAME=VALUE" "QEMU_SET_ENV" Set "Set variables for the program; commas separate them",
    "U" "NAME" "QEMU_UNSET_ENV" Unset "Keep variables from the program; commas separate them",
    "0" "NAME" "QEMU_ARGV0" ProgramName "The program's argv[0]",
    "s" "BYTES" "QEMU_STACK_SIZE" StackSize "The size of the stack, which may end in K, M or G",
    "r" "RELEASE" "QEMU_UNAME" Release "The kernel's release, as uname gives it",
    "g" "PORT" "QEMU_GDB" Gdb "Wait for GDB on this port of 127.0.0.1",
    "strace" "" "QEMU_STRACE" Strace "Log the system calls",
    "d" "ITEMS" "QEMU_LOG" Log "What to log: strace, unimp or guest_errors",
    "D" "FILE" "QEMU_LOG_FILENAME" LogFile "Write the log here, and not to standard error",
    "seed" "N" "QEMU_RAND_SEED" Seed "The same as --seed",
    "version" "" VERSION_VARIABLE Version "Print the version",
    "h" "" "" Help "",
    "help" "" "" Help "",
    "B" "ADDRESS" "QEMU_GUEST_BASE" Tuning "",
    "R" "BYTES" "QEMU_RESERVED_VA" Tuning "",
    "p" "BYTES" "QEMU_PAGESIZE" Tuning "",
    "t" "MAP" "QEMU_RTSIG_MAP" Tuning "",
    "tb-size" "SIZE" "QEMU_TB_SIZE" Tuning "",
    "one-insn-per-tb" "" "QEMU_ONE_INSN_PER_TB" Tuning "",
    "singlestep" "" "QEMU_SINGLESTEP" Tuning "",
    "plugin" "FILE" "QEMU_PLUGIN" Unsupported "",
    "trace" "PATTERN" "QEMU_TRACE" Unsupported "",
    "dfilter" "RANGES" "QEMU_DFILTER" Unsupported "",
    "perfmap" "" "QEMU_PERFMAP" Unsupported "",
    "jitdump" "" "QEMU_JITDUMP" Unsupported "",
};

/// Gives the part of the help that lists QEMU's flags.
pub fn help() -> String {
    let mut text = "QEMU's flags, with the variables that stand for them:\n".to_owned();
    for Flag { name, value, variable, help, .. } in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        _ = writeln!(text, "  {:15}{variable:19}{help}", format!("-{name} {value}"));
    }
    text + "\nThe variable KSCRIPT_FLAGS holds more flags, quoted as in a shell."
}

/// Gives what `-version` prints.
pub fn version(xlen: Option<Xlen>) -> String {
    let bits = xlen.unwrap_or(Xlen::Rv64).bits();
    format!("qemu-riscv{bits} version {QEMU_RELEASE} (kscript {})\n", env!("CARGO_PKG_VERSION"))
}

/// Gives the width of the programs that a link with this file name runs, if the name is one of QEMU's.
pub fn width_of_link(name: &str) -> Option<Xlen> {
    match name.strip_suffix("-static").unwrap_or(name) {
        "qemu-riscv64" => Some(Xlen::Rv64),
        "qemu-riscv32" => Some(Xlen::Rv32),
        _ => None,
    }
}

/// Is one change that `-E` or `-U` makes to the program's variables.
#[derive(Debug, PartialEq)]
pub enum Change {
    /// This holds `NAME=value`.
    Set(OsString),
    Unset(OsString),
}

/// Holds what QEMU's flags have said. A later flag replaces an earlier one, but for `-E` and `-U`.
#[derive(Default)]
pub struct Settings {
    cpu: Option<String>,
    pub sysroot: Option<PathBuf>,
    pub changes: Vec<Change>,
    pub program_name: Option<OsString>,
    stack_size: Option<u64>,
    release: Option<String>,
    pub gdb_port: Option<u16>,
    traces_calls: bool,
    pub log_file: Option<PathBuf>,
}

/// Parses a size as C's `strtoul` does, in any of its three bases, and then a unit.
fn parse_size(text: &str) -> Option<u64> {
    let (number, shift) = match text.split_at_checked(text.len().checked_sub(1)?)? {
        (number, "k" | "K") => (number, 10),
        (number, "m" | "M") => (number, 20),
        (number, "g" | "G") => (number, 30),
        _ => (text, 0),
    };
    let size = match number.strip_prefix("0x").or(number.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(number, if number.starts_with('0') { 8 } else { 10 }),
    };
    size.ok()?.checked_mul(1 << shift).filter(|&size| size > 0)
}

/// Splits the value of `-E` or `-U` at its commas.
fn items(list: &OsStr) -> impl Iterator<Item = &OsStr> {
    list.as_bytes().split(|&byte| byte == b',').map(OsStr::from_bytes)
}

impl Settings {
    /// Takes one flag's value. The error says what is wrong with it, and does not name the flag.
    pub fn take(&mut self, meaning: Meaning, value: &OsStr) -> Result<(), String> {
        let text = value.to_string_lossy();
        match meaning {
            Meaning::Cpu => self.cpu = Some(text.into_owned()),
            Meaning::Sysroot => self.sysroot = Some(if value.is_empty() { "/".into() } else { value.into() }),
            Meaning::Set | Meaning::Unset => {
                for item in items(value) {
                    self.changes.push(match (meaning == Meaning::Set, item.as_bytes().contains(&b'=')) {
                        (true, true) => Change::Set(item.to_owned()),
                        (false, false) => Change::Unset(item.to_owned()),
                        (true, false) => Err("write NAME=VALUE; a value with a comma needs `--env` instead")?,
                        (false, true) => Err("write a name with no value")?,
                    });
                }
            }
            Meaning::ProgramName => self.program_name = Some(value.to_owned()),
            Meaning::StackSize => {
                let size = parse_size(&text).ok_or_else(|| format!("`{text}` is not a size, such as 64M"))?;
                self.stack_size = Some(size.max(MIN_STACK_SIZE));
            }
            Meaning::Release => self.release = Some(text.into_owned()),
            Meaning::Gdb => self.gdb_port = Some(text.parse().map_err(|_| format!("`{text}` is not a TCP port"))?),
            Meaning::Strace => self.traces_calls = true,
            Meaning::Log => {
                for item in text.split(',') {
                    match item {
                        "strace" => self.traces_calls = true,
                        // kscript always warns of the first two, and the third only tunes QEMU.
                        "unimp" | "guest_errors" | "nochain" => {}
                        _ => {
                            return Err(format!("kscript logs `strace`, `unimp` and `guest_errors`, but not `{item}`"));
                        }
                    }
                }
            }
            Meaning::LogFile => self.log_file = Some(value.into()),
            Meaning::Unsupported => return Err("only QEMU itself can do this".to_owned()),
            Meaning::Seed | Meaning::Version | Meaning::Help | Meaning::Tuning => {}
        }
        Ok(())
    }

    fn cpu(&self) -> &str {
        self.cpu.as_deref().unwrap_or(DEFAULT_CPU)
    }

    /// Gives the list of processors, if `-cpu` has asked for it.
    pub fn cpu_help(&self) -> Option<String> {
        let models = Config::cpu_models().map(|model| format!("  {model}\n"));
        matches!(self.cpu(), "help" | "?").then(|| format!("Available CPUs:\n{}", models.collect::<String>()))
    }

    /// Gives the size of the stack, unless that is the default. Without `-s`, a higher `ulimit -s` raises it.
    fn stack_size(&self) -> Option<u64> {
        self.stack_size.or_else(|| getrlimit(Resource::Stack).current.filter(|&limit| limit > DEFAULT_STACK_SIZE))
    }

    /// Makes the device that QEMU would be. `xlen` is the width that kscript's own name asks for, if any.
    pub fn device(&self, xlen: Option<Xlen>) -> Result<Config, String> {
        let mut device = Config::default();
        device.set_cpu(self.cpu()).map_err(|cause| format!("in `-cpu`: {cause}"))?;
        if let Some(xlen) = xlen
            && device.xlen.replace(xlen).is_some_and(|own| own != xlen)
        {
            return Err(format!("in `-cpu`: `{}` is not a {}-bit processor", self.cpu(), xlen.bits()));
        }
        device.linux.release = self.release.clone();
        device.linux.stack_size = self.stack_size();
        device.linux.traces_calls = self.traces_calls;
        device.linux.allows_any_vlen = true;
        Ok(device)
    }

    /// Gives the flags that make the same device and the same process again, whatever the variables then are.
    pub fn words(&self) -> Vec<OsString> {
        let unset = self.changes.iter().filter_map(|change| match change {
            Change::Set(_) => None,
            Change::Unset(name) => Some(("-U", Some(name.clone()))),
        });
        let flags = [
            ("-cpu", Some(self.cpu().into())),
            ("-L", self.sysroot.clone().map(Into::into)),
            ("-0", self.program_name.clone()),
            ("-s", self.stack_size().map(|size| size.to_string().into())),
            ("-r", self.release.clone().map(Into::into)),
        ];
        flags.into_iter().chain(unset).filter_map(|(flag, value)| Some([flag.into(), value?])).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_has_a_base_and_a_unit() {
        let sizes = ["4096", "0x10000", "010", "64k", "16M", "1G"].map(parse_size);
        assert_eq!(sizes, [4096, 65536, 8, 65536, 16_777_216, 1_073_741_824].map(Some));
        assert_eq!(["", "0", "M", "big", "é", "99999999999G"].map(parse_size), [None; 6]);
    }
}
