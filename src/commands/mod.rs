//! Lists kscript's commands, and passes each to its module. The doc comment of a command is its text in `--help`.
//!
//! Each command gives its exit code. To add one, give it a variant of [`Command`] and an arm of [`Command::run`].

mod cc;
mod check;
mod console;
mod exec;
mod gdbserver;
mod init;
mod profile;
mod report;
mod run;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use kscript_api::io::print;
use kscript_console::Opening;
use kscript_script::Script;
use kscript_text::suggestion;

use crate::failure::Failure;
use crate::flags::Program;
use crate::{embedded, library};
pub use exec::Invocation;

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
    command: Option<Command>,
    /// Open the console after running a script
    #[arg(short, long, value_name = "SCRIPT", num_args = 1.., allow_hyphen_values = true)]
    interactive: Option<Vec<OsString>>,
}

#[derive(Subcommand)]
enum Command {
    /// Write an example project into a folder, without overwriting any file
    Init { folder: PathBuf },
    /// Run a program, passing on its output and exit code
    Run(Box<Program>),
    /// Run a Linux program as qemu-riscv64 does, with the host's files and variables
    Exec(Box<exec::Flags>),
    /// Merge the results of many runs of `exec` into one report
    Report(Box<report::Report>),
    /// Open the console on a program
    Debug(Box<console::Debug>),
    /// Serve an editor, with the Debug Adapter Protocol on standard input and output
    Dap,
    /// Serve a program, or the one that a script loads, to GDB and LLDB
    Gdbserver(Box<gdbserver::Serve>),
    /// Run a program with every check on, over lists of devices and seeds
    Check(Box<check::Check>),
    /// Run scripts' test cases
    Test(Box<test::Tests>),
    /// Profile a program, or the launches of a script
    Profile(Box<profile::Profile>),
    /// Build C, C++ or assembly for the device
    #[command(override_usage = "kscript cc <SOURCE>... -o <ELF> [CLANG_FLAG]...")]
    Cc(cc::Cc),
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

impl Arguments {
    /// Does what the arguments ask for, and gives the exit code.
    pub fn run(self) -> Result<u8, Failure> {
        match (self.command, self.interactive) {
            (Some(command), _) => command.run(),
            (None, None) => console::open(Opening::Nothing, None),
            (None, Some(words)) => {
                let (script, arguments) = script_and_arguments(words)?;
                console::open(Opening::Script(script, arguments), None)
            }
        }
    }
}

impl Command {
    fn run(self) -> Result<u8, Failure> {
        // The commands that do not return here have no exit code of their own.
        match self {
            Self::Run(program) => return run::run(*program),
            Self::Exec(_) => unreachable!("`exec` reads its own command line, and is listed only for the help"),
            Self::Report(report) => return report::report(*report),
            Self::Debug(debug) => return console::debug(*debug),
            Self::Gdbserver(serve) => return gdbserver::serve(*serve),
            Self::Check(check) => return check::check(*check),
            Self::Test(tests) => return test::test(*tests),
            Self::Profile(profile) => return profile::profile(*profile),
            Self::Cc(cc) => return cc::cc(cc),
            Self::Dap => kscript_dap::serve(library::CONSOLE).map_err(Failure::Usage)?,
            Self::Init { folder } => init::init(&folder)?,
            Self::Templates { folder } => embedded::unpack(&folder, embedded::TEMPLATES)?,
            Self::Header => print(kscript_sdk::HEADER_TEXT),
            Self::Stubs => print(&kscript_lua::stubs()),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "kscript", &mut script);
                print(&String::from_utf8_lossy(&script));
            }
            Self::Script(words) => {
                let (script, arguments) = script_and_arguments(words)?;
                Script::run(&script, arguments, None)?.conclude()?;
            }
        }
        Ok(0)
    }
}

/// Splits a command line that names no command. It catches a first word that was meant as a command or is a program.
fn script_and_arguments(words: Vec<OsString>) -> Result<(PathBuf, Vec<String>), Failure> {
    let mut words = words.into_iter();
    let script = PathBuf::from(words.next().unwrap_or_default());
    let name = script.to_string_lossy();
    if script.extension().is_none() && !script.exists() {
        let hint = suggestion(&name, Arguments::command().get_subcommands().map(clap::Command::get_name));
        return Err(Failure::Usage(format!("there is no command or script `{name}`{hint}")));
    }
    if kscript_sdk::is_source(&script) || script.extension().is_some_and(|extension| extension == "elf") {
        return Err(Failure::Usage(format!(
            "`{name}` is a program, not a script: use `kscript run {name}` or `kscript debug {name}`"
        )));
    }
    let arguments = words.map(OsString::into_string).collect::<Result<_, _>>();
    Ok((script, arguments.map_err(|word| Failure::Usage(format!("the argument {word:?} is not UTF-8")))?))
}
