//! Reads the command line of `exec`, in which QEMU's flags and kscript's own are mixed.
//!
//! QEMU's variables come first, then `KSCRIPT_FLAGS` and then the command's words, and the last of a flag counts. QEMU
//! takes one dash or two before any flag, and its flags end at the program's name. Clap can do neither, so it gets only
//! kscript's own flags, once they have been picked out.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use kscript_debugger::Xlen;
use kscript_text::suggestion;

use super::qemu::{self, Meaning, Settings};
use crate::flags::Device;

const ABOUT: &str = "Run a Linux program as qemu-riscv64 does, with the host's files and variables";
const FLAGS_VARIABLE: &str = "KSCRIPT_FLAGS";

// A program sees a fixed number of processors, so that its run does not depend on the host. With one, a library would
// start no threads, and its races would stay hidden.
#[derive(Args)]
#[command(
    override_usage = "kscript exec [FLAG]... <PROGRAM> [ARG]...",
    after_help = qemu::help(),
    mut_arg("cores", |cores| cores.default_value("4").help("The number of processors that the program sees")),
    mut_arg("vlen", |vlen| vlen.help("Bits in a vector register, in place of those of -cpu [default: 128]")),
)]
pub struct Flags {
    #[command(flatten)]
    pub device: Device,
    /// A script that first gets the debugger as `dbg`, for example to accept known findings with dbg:allow
    #[arg(long, value_name = "SCRIPT")]
    pub setup: Option<PathBuf>,
    /// Add this run to a folder of results, for `kscript report`
    #[arg(long, value_name = "FOLDER")]
    pub results: Option<PathBuf>,
    /// Go to this folder first
    #[arg(long, value_name = "FOLDER")]
    pub directory: Option<PathBuf>,
    /// Open the console on the run, which then stops at each finding
    #[arg(long)]
    pub debug: bool,
    /// With --debug, stop only at the finding that has this key
    #[arg(long, value_name = "KEY", requires = "debug")]
    pub finding: Option<String>,
    /// With --debug, a file for the program to read as its standard input
    #[arg(long, value_name = "FILE", requires = "debug")]
    pub stdin: Option<PathBuf>,
}

/// Holds one of kscript's own flags.
pub struct OwnFlag {
    /// This is the flag's main name, without its dashes.
    pub name: String,
    pub value: Option<OsString>,
}

impl OwnFlag {
    /// Writes the flag as one word.
    pub fn word(&self) -> OsString {
        let mut word = OsString::from(format!("--{}", self.name));
        word.extend(self.value.iter().flat_map(|value| [OsStr::new("="), value]));
        word
    }
}

/// Holds all that was asked of one run.
pub struct CommandLine {
    pub qemu: Settings,
    pub flags: Flags,
    /// These are the flags that `flags` was made from.
    pub own: Vec<OwnFlag>,
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

/// Says why no program is to be run.
#[derive(Debug, PartialEq)]
pub enum NoRun {
    /// A flag such as `-version` has asked for this text.
    Text(String),
    Mistake(String),
}

/// Collects flags from the three places that they come from.
struct Reader {
    xlen: Option<Xlen>,
    /// This describes kscript's own flags.
    command: Command,
    qemu: Settings,
    own: Vec<OwnFlag>,
}

fn is_called(flag: &Arg, name: &str) -> bool {
    flag.get_long() == Some(name) || flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
}

impl Reader {
    /// Takes one of QEMU's flags. `spelling` is how the user wrote it.
    fn take_qemus(&mut self, meaning: Meaning, spelling: &str, value: OsString) -> Result<(), NoRun> {
        match meaning {
            Meaning::Help => return Err(NoRun::Text(self.command.render_help().to_string())),
            Meaning::Version => return Err(NoRun::Text(qemu::version(self.xlen))),
            Meaning::Seed => self.take_own("seed", Some(value), false),
            _ => self.qemu.take(meaning, &value).map_err(|why| NoRun::Mistake(format!("in `{spelling}`: {why}")))?,
        }
        self.qemu.cpu_help().map_or(Ok(()), |list| Err(NoRun::Text(list)))
    }

    fn take_own(&mut self, name: &str, value: Option<OsString>, is_repeatable: bool) {
        self.own.retain(|earlier| is_repeatable || earlier.name != name);
        self.own.push(OwnFlag { name: name.to_owned(), value });
    }

    /// Takes the flag in `word`, with its value if that is the next of the `words`.
    fn take_flag(&mut self, word: &OsStr, words: &mut impl Iterator<Item = OsString>) -> Result<(), NoRun> {
        let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
        let spelling = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let name = spelling.strip_prefix("--").unwrap_or(&spelling[1..]);
        let attached = parts.next().map(|value| OsStr::from_bytes(value).to_owned());
        let missing = || NoRun::Mistake(format!("`{spelling}` needs a value"));

        if let Some(flag) = qemu::FLAGS.iter().find(|flag| flag.name == name) {
            let value = match (flag.value.is_empty(), attached) {
                (false, attached) => attached.or_else(|| words.next()).ok_or_else(missing)?,
                (true, None) => OsString::new(),
                (true, Some(_)) => return Err(NoRun::Mistake(format!("`{spelling}` takes no value"))),
            };
            return self.take_qemus(flag.meaning, &spelling, value);
        }
        let Some(flag) = self.command.get_arguments().find(|flag| is_called(flag, name)) else {
            let own = self.command.get_arguments().filter_map(Arg::get_long).map(|name| format!("--{name}"));
            let hint = suggestion(&spelling, own.chain(qemu::FLAGS.iter().map(|flag| format!("-{}", flag.name))));
            return Err(NoRun::Mistake(format!("there is no flag `{spelling}`{hint}")));
        };
        let value = if flag.get_action().takes_values() && !flag.is_require_equals_set() {
            Some(attached.or_else(|| words.next()).ok_or_else(missing)?)
        } else {
            attached
        };
        let is_repeatable = matches!(flag.get_action(), ArgAction::Append) && flag.get_value_delimiter().is_none();
        let name = flag.get_long().unwrap_or_default().to_owned();
        self.take_own(&name, value, is_repeatable);
        Ok(())
    }

    /// Takes the words up to the first that is no flag, or up to and with `--`.
    fn take_flags(&mut self, words: &mut Peekable<impl Iterator<Item = OsString>>) -> Result<(), NoRun> {
        while let Some(word) = words.next_if(|word| word.as_bytes().starts_with(b"-")).filter(|word| word != "--") {
            self.take_flag(&word, words)?;
        }
        Ok(())
    }

    fn take_variable_of_flags(&mut self, text: &OsStr) -> Result<(), NoRun> {
        let within = |why: &str| NoRun::Mistake(format!("in {FLAGS_VARIABLE}: {why}"));
        let words = shlex::bytes::split(text.as_bytes()).ok_or_else(|| within("a quotation has no end"))?;
        let mut words = words.into_iter().map(OsString::from_vec).peekable();
        match (self.take_flags(&mut words), words.next()) {
            (Err(NoRun::Mistake(why)), _) => Err(within(&why)),
            (Ok(()), Some(word)) => Err(within(&format!("`{}` is not a flag", word.display()))),
            (taken, _) => taken,
        }
    }
}

impl CommandLine {
    /// Reads the words after `kscript exec`. `xlen` is the width that a link's name asks for, and `variable` looks up
    /// one of the host's variables.
    pub fn read(
        xlen: Option<Xlen>,
        words: Vec<OsString>,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self, NoRun> {
        let command = Flags::augment_args(Command::new("kscript exec").no_binary_name(true)).about(ABOUT);
        let mut reader = Reader { xlen, command, qemu: Settings::default(), own: Vec::new() };
        for flag in qemu::FLAGS.iter().filter(|flag| !flag.variable.is_empty() && flag.meaning != Meaning::Version) {
            if let Some(value) = variable(flag.variable) {
                reader.take_qemus(flag.meaning, flag.variable, value)?;
            }
        }
        reader.take_variable_of_flags(&variable(FLAGS_VARIABLE).unwrap_or_default())?;
        let mut words = words.into_iter().peekable();
        reader.take_flags(&mut words)?;

        let Reader { command, qemu, own, .. } = reader;
        let matches = command.try_get_matches_from(own.iter().map(OwnFlag::word));
        let flags = matches.and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|mistake| {
            let text = mistake.to_string();
            NoRun::Mistake(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
        })?;
        // CI jobs set `QEMU_VERSION` for other reasons. If it kept a program from running, every test would pass.
        let program = words.next().ok_or_else(|| match variable(qemu::VERSION_VARIABLE) {
            Some(_) => NoRun::Text(qemu::version(xlen)),
            None => NoRun::Mistake("name a program to run, or give `-help`".to_owned()),
        })?;
        Ok(Self { qemu, flags, own, program: program.into(), arguments: words.collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::super::qemu::Change;
    use super::*;

    fn read(variables: &[(&str, &str)], line: &str) -> Result<CommandLine, NoRun> {
        let variable = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.into());
        CommandLine::read(None, line.split(' ').map(Into::into).collect(), variable)
    }

    #[test]
    fn all_that_follows_the_program_is_its_own() {
        for line in ["--0 name --checks tests -L -- --help", "-0=name -checks -- tests -L -- --help"] {
            let read = read(&[], line).unwrap();
            assert_eq!((read.program, read.qemu.program_name), ("tests".into(), Some("name".into())));
            assert_eq!(read.arguments, ["-L", "--", "--help"]);
        }
    }

    #[test]
    fn a_word_overrides_kscript_flags_and_those_override_qemus_variables() {
        let variables = [
            ("QEMU_LD_PREFIX", "/first"),
            ("QEMU_SET_ENV", "A=1,B=2"),
            ("QEMU_RAND_SEED", "3"),
            (FLAGS_VARIABLE, r#"-L /second --vlen 256 --results "my results" --env 'C=x y' --seed 4"#),
        ];
        let read = read(&variables, "--vlen 512 -U A --env D=1 tests").unwrap();
        assert_eq!(read.qemu.sysroot, Some("/second".into()));
        assert_eq!(
            read.qemu.changes,
            [Change::Set("A=1".into()), Change::Set("B=2".into()), Change::Unset("A".into())]
        );
        let words: Vec<_> = read.own.iter().map(OwnFlag::word).collect();
        assert_eq!(
            words,
            ["--results=my results", "--environment=C=x y", "--seed=4", "--vlen=512", "--environment=D=1"]
        );
    }

    #[test]
    fn the_variable_for_the_version_never_keeps_a_program_from_running() {
        assert!(read(&[("QEMU_VERSION", "9.2")], "tests").is_ok());
        assert!(matches!(read(&[("QEMU_VERSION", "9.2")], "--"), Err(NoRun::Text(text)) if text.contains("version")));
    }

    #[test]
    fn a_mistake_is_named_with_where_it_was_made() {
        let mistake = |flags, line| match read(&[(FLAGS_VARIABLE, flags)], line) {
            Err(NoRun::Mistake(text)) => text,
            _ => panic!("`{flags}` and `{line}` were accepted"),
        };
        assert_eq!(mistake("", "-cpu"), "`-cpu` needs a value");
        assert_eq!(mistake("--results 'a", "tests"), "in KSCRIPT_FLAGS: a quotation has no end");
        assert_eq!(mistake("--checks race", "tests"), "in KSCRIPT_FLAGS: `race` is not a flag");
        assert!(mistake("--chekcs", "tests").starts_with("in KSCRIPT_FLAGS: there is no flag `--chekcs`"));
        assert!(mistake("", "-d in_asm tests").contains("not `in_asm`"));
        assert!(mistake("", "-plugin count.so tests").starts_with("in `-plugin`"));
    }
}
