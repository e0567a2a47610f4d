//! The command line: arguments in, exit code out.

mod arguments;
mod cc;
mod check;
mod console;
mod failure;
mod gdbserver;
mod heap;
mod library;
mod profile;
mod report;
mod run;
mod test;
mod unpack;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use kscript_script::{Opening, STACK_SIZE, Script};

use arguments::{Arguments, Command};
use failure::Failure;

fn show(text: &str) -> u8 {
    kscript_script::print(text);
    0
}

fn execute(Arguments { command, interactive }: Arguments) -> Result<u8, Failure> {
    let Some(command) = command else {
        let script = interactive.map(arguments::script).transpose()?;
        return console::open(
            script.map_or(Opening::Nothing, |(script, arguments)| Opening::Script(script, arguments)),
            None,
        );
    };
    match command {
        Command::Run(program) => run::run(*program),
        Command::Debug { program, stdin, attach } => console::debug(*program, stdin, attach),
        Command::Dap => kscript_dap::serve(library::CONSOLE).map(|()| 0).map_err(Failure::Usage),
        Command::Gdbserver(serve) => gdbserver::serve(*serve),
        Command::Check(check) => check::check(*check),
        Command::Test(tests) => test::test(tests),
        Command::Profile(profile) => profile::profile(*profile),
        Command::Templates { folder } => unpack::templates(&folder).map(|()| 0),
        Command::Cc(build) => cc::cc(build),
        Command::Init { folder } => unpack::init(&folder).map(|()| 0),
        Command::Header => Ok(show(kscript_sdk::HEADER_TEXT)),
        Command::Stubs => Ok(show(&kscript_script::stubs())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "kscript", &mut script);
            Ok(show(&String::from_utf8_lossy(&script)))
        }
        Command::Script(words) => {
            let (script, arguments) = arguments::script(words)?;
            Script::run(&script, arguments, None)?.conclude()?;
            Ok(0)
        }
    }
}

/// Gives the exit code.
fn report(failure: Failure) -> u8 {
    failure.text().into_iter().for_each(|text| _ = writeln!(std::io::stderr(), "{text}"));
    failure.code()
}

/// Runs `work` on a stack that is large enough for a script, and gives its exit code.
fn on_large_stack(work: impl FnOnce() -> u8 + Send + 'static) -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work);
    match thread.map(std::thread::JoinHandle::join) {
        Ok(Ok(code)) => code.into(),
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(cause) => {
            report(Failure::Usage(format!("there is no memory for a stack, or no thread to be had: {cause}"))).into()
        }
    }
}

fn serve_as_worker() -> u8 {
    let Err(cause) = kscript_runner::serve() else { return 0 };
    _ = writeln!(std::io::stderr(), "error: a worker of `kscript test` has failed: {cause}");
    1
}

fn main() -> ExitCode {
    kscript_script::provide_hunts(library::HUNTS);
    if std::env::args_os().skip(1).eq([kscript_runner::WORKER_FLAG]) {
        return on_large_stack(serve_as_worker);
    }
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => match help.print() {
            Ok(()) => return ExitCode::SUCCESS,
            Err(cause) => return report(Failure::lost_output(&cause)).into(),
        },
        Err(mistake) => mistake.exit(),
    };
    on_large_stack(move || match (execute(arguments), kscript_script::lost_output()) {
        (_, Some(cause)) => report(Failure::lost_output(cause)),
        (ended, None) => ended.unwrap_or_else(report),
    })
}
