//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use kscript_debugger::{Address, Agnostic, BoardRegion, Config, Kind, Kinds, Options, Stdin, Translate, suggestion};

use crate::Failure;

/// A scriptable debugger for RISC-V vector kernels.
///
/// Give it a .lua or .rhai script to run, or one of the commands. With neither, it opens the Lua console.
#[derive(Parser)]
#[command(
    version,
    override_usage = "kscript <SCRIPT> [ARG]...\n       kscript [-i <SCRIPT> [ARG]...]\n       kscript <COMMAND> ...",
    args_conflicts_with_subcommands = true
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Open the console after running a script
    #[arg(short, long, value_name = "SCRIPT", num_args = 1.., allow_hyphen_values = true)]
    pub interactive: Option<Vec<OsString>>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a working example project into a folder, replacing nothing
    Init { folder: PathBuf },
    /// Run a program, passing on its output and exit code
    Run(Box<Program>),
    /// Open the console on a program
    Debug {
        #[command(flatten)]
        program: Box<Program>,
        /// A file for the program to read as its standard input
        #[arg(long, value_name = "FILE")]
        stdin: Option<PathBuf>,
        /// Debug the target behind this GDB stub, which runs FILE, in place of the simulator
        #[arg(long, value_name = "HOST:PORT", conflicts_with = "stdin")]
        attach: Option<String>,
    },
    /// Serve an editor, with the Debug Adapter Protocol on standard input and output
    Dap,
    /// Serve a program, or the one that a script loads, to GDB and LLDB
    Gdbserver(Box<crate::gdbserver::Serve>),
    /// Run a program with every check on, over lists of devices and seeds
    Check(Box<crate::check::Check>),
    /// Run scripts' test cases
    Test(crate::test::Tests),
    /// Profile a program, or the launches of a script
    Profile(Box<crate::profile::Profile>),
    /// Build C, C++ or assembly for the device
    #[command(override_usage = "kscript cc <SOURCE>... -o <ELF> [CLANG_FLAG]...")]
    Cc(Build),
    /// Print kscript.h, for an editor or for the CPU twin
    Header,
    /// Print the script API as annotations for the Lua language server
    Stubs,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Copy the scripts and templates of the reports and the HTML profile into a folder, to change them
    Templates { folder: PathBuf },
    #[command(external_subcommand)]
    Script(Vec<OsString>),
}

#[derive(Args)]
pub struct Program {
    /// An ELF, or sources to build first
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub device: Device,
    /// A script that first gets the debugger as `dbg`, to add buffers, breakpoints or a launch
    #[arg(long, value_name = "SCRIPT")]
    pub setup: Option<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    pub arguments: Vec<String>,
}

impl Program {
    /// For a command that takes a script in place of a program.
    pub fn script(&self) -> Result<Option<PathBuf>, Failure> {
        match &self.files[..] {
            [script] if kscript_script::is_script(script) => match self.setup.is_none() && self.device.is_default() {
                true => Ok(Some(script.clone())),
                false => {
                    Err(Failure::Usage("a script chooses its own device: give the options to its `ks.load`".to_owned()))
                }
            },
            _ => Ok(None),
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Lanes {
    Keep,
    Ones,
}

/// Which of the legal values of `vl` a request gets.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Granted {
    Largest,
    Smallest,
}

/// `NAME=ADDRESS,SIZE[,per-core]`.
fn region(text: &str) -> Result<BoardRegion, String> {
    let number = |text: &str| {
        text.strip_prefix("0x")
            .map_or(text.parse(), |digits| u64::from_str_radix(digits, 16))
            .map_err(|cause| format!("`{text}`: {cause}"))
    };
    match text.split_once('=').map(|(name, rest)| (name, rest.split(',').collect::<Vec<_>>())) {
        Some((name, parts)) if let [start, size] | [start, size, "per-core"] = parts[..] => Ok(BoardRegion {
            name: name.to_owned(),
            start: Address(number(start)?),
            size: number(size)?,
            per_core: parts.len() == 3,
        }),
        _ => Err("write NAME=ADDRESS,SIZE or NAME=ADDRESS,SIZE,per-core".to_owned()),
    }
}

fn moved(text: &str) -> Result<(PathBuf, PathBuf), &'static str> {
    text.split_once('=').map(|(from, to)| (from.into(), to.into())).ok_or("write FROM=TO")
}

fn kinds(text: &str) -> Result<Kinds, String> {
    let names = Kind::NAMED.map(|(_, name)| name);
    let kind = |name| {
        Kind::named(name).ok_or_else(|| format!("`{name}` is none of {}{}", names.join(", "), suggestion(name, names)))
    };
    if text == "true" { Ok(Kinds::ALL) } else { text.split(',').map(str::trim).map(kind).collect() }
}

/// The options of `ks.load`.
#[derive(Args, PartialEq)]
pub struct Device {
    /// The number of cores; `check` takes a list, such as 1,4
    #[arg(long, value_name = "N", default_value = "1", value_delimiter = ',')]
    cores: Vec<u64>,
    /// Bits in a vector register; `check` takes a list
    #[arg(long, value_name = "BITS", default_values_t = [Config::default().vlen], value_delimiter = ',')]
    vlen: Vec<u64>,
    /// The schedule; 0 is round robin
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop after this many instructions
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// What the checkpoints for going back may take
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().history_memory)]
    history_memory: u64,
    /// Never translate hot code to the host's; the results are the same
    #[arg(long)]
    interpret: bool,
    /// Turn the checks on, or with a list only those
    #[arg(long, value_name = "KINDS", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = kinds)]
    checks: Option<Kinds>,
    /// Stop at each new finding; it turns the checks on
    #[arg(long)]
    stop_on_finding: bool,
    /// The cores keep their accesses in order, so a relaxed or volatile hand-over is no race
    #[arg(long)]
    in_order: bool,
    /// Each core's local memory
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().local_memory)]
    local_memory: u64,
    /// What a transfer's addresses, strides and length must be multiples of
    #[arg(long, value_name = "BYTES", default_value_t = Config::default().dma_alignment)]
    dma_alignment: u64,
    /// What agnostic vector lanes hold
    #[arg(long, value_enum, default_value = "keep")]
    agnostic: Lanes,
    /// A compiler flag, when FILE is source; may be repeated
    #[arg(long = "flag", value_name = "CLANG_FLAG", allow_hyphen_values = true)]
    flags: Vec<OsString>,
    /// Which vl a request of less than twice VLMAX gets [default: largest]; `check` takes a list, and by default
    /// tries both where they differ
    #[arg(long, value_enum, value_delimiter = ',')]
    vl: Vec<Granted>,
    /// One of the program's variables; may be repeated
    #[arg(long, alias = "env", value_name = "NAME=VALUE")]
    environment: Vec<String>,
    /// A folder that the program may read and write; may be repeated
    #[arg(long = "mount", alias = "mounts", value_name = "FOLDER")]
    mounts: Vec<PathBuf>,
    /// Keep the program's changes to its mounts out of the host's folders; `check` always does
    #[arg(long)]
    copy_on_write: bool,
    /// A region of a board's memory; may be repeated
    #[arg(long, value_name = "NAME=ADDRESS,SIZE[,per-core]", value_parser = region)]
    memory: Vec<BoardRegion>,
    /// A folder as the compiler knew it, and where its sources are now; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = moved)]
    source_map: Vec<(PathBuf, PathBuf)>,
}

/// The flags that `check` takes as lists, with each value once.
pub struct Lists {
    pub cores: Vec<u64>,
    pub vlens: Vec<u64>,
    /// It is empty if the flag was not given.
    pub vls: Vec<Granted>,
}

fn distinct<T: Copy + PartialEq>(values: &[T]) -> Vec<T> {
    values
        .iter()
        .enumerate()
        .filter(|(index, value)| !values[..*index].contains(value))
        .map(|(_, value)| *value)
        .collect()
}

impl Device {
    /// Whether no flag was given, other than a map of the sources.
    pub fn is_default(&self) -> bool {
        let none = Self::augment_args(clap::Command::new("")).get_matches_from([""]);
        Self::from_arg_matches(&none)
            .is_ok_and(|default| *self == Self { source_map: self.source_map.clone(), ..default })
    }

    pub fn lists(&self) -> Lists {
        Lists { cores: distinct(&self.cores), vlens: distinct(&self.vlen), vls: distinct(&self.vl) }
    }

    /// For a command that makes one run.
    pub fn single(self) -> Result<Options, Failure> {
        match self.cores.len() * self.vlen.len() * self.vl.len().max(1) {
            1 => Ok(self.options()),
            _ => Err(Failure::Usage("only `kscript check` takes a list for `--cores`, `--vlen` or `--vl`".to_owned())),
        }
    }

    /// With the first of each list.
    pub fn options(self) -> Options {
        let device = Config {
            groups: vec![self.cores[0]],
            vlen: self.vlen[0],
            local_memory: self.local_memory,
            dma_alignment: self.dma_alignment,
            seed: self.seed,
            agnostic: if matches!(self.agnostic, Lanes::Ones) { Agnostic::Ones } else { Agnostic::Keep },
            smallest_vl: self.vl.first() == Some(&Granted::Smallest),
            memory: self.memory,
            history_memory: self.history_memory,
            translate: if self.interpret { Translate::Never } else { Translate::Hot },
            ..Config::default()
        };
        Options {
            device,
            budget: self.budget,
            checks: self.checks.or(self.stop_on_finding.then_some(Kinds::ALL)).unwrap_or_default(),
            stop_on_finding: self.stop_on_finding,
            in_order: self.in_order,
            flags: self.flags,
            environment: self.environment,
            mounts: self.mounts.into_iter().map(|folder| (folder.clone(), folder)).collect(),
            copy_on_write: self.copy_on_write,
            source_map: self.source_map,
            stdin: Stdin::Inherited,
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub struct Build {
    /// The sources, `-o ELF`, and flags for clang, which follow the defaults: -g -O0 -march=rv64gcv_zfh_zvfh
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARG")]
    pub words: Vec<OsString>,
}

/// The script and its arguments, from a command line that names no command.
pub fn script(words: Vec<OsString>) -> Result<(PathBuf, Vec<String>), Failure> {
    let mut words = words.into_iter();
    let script = PathBuf::from(words.next().unwrap_or_default());
    let name = script.to_string_lossy();
    if script.extension().is_none() && !script.exists() {
        let command = Arguments::command();
        let hint = suggestion(&name, command.get_subcommands().map(clap::Command::get_name));
        return Err(Failure::Usage(format!("there is no command or script `{name}`{hint}")));
    }
    if kscript_sdk::is_source(&script) || script.extension().is_some_and(|extension| extension == "elf") {
        return Err(Failure::Usage(format!(
            "`{name}` is a program, not a script: use `kscript run {name}` or `kscript debug {name}`"
        )));
    }
    let text = |word: OsString| {
        word.into_string().map_err(|word| Failure::Usage(format!("the argument {word:?} is not UTF-8")))
    };
    words.map(text).collect::<Result<_, _>>().map(|arguments| (script.clone(), arguments))
}
