//! The command line: it turns arguments into calls of the other crates, and their results into an exit code.
//!
//! It also embeds the Lua and the templates of the folder `scripts`, and passes them down.

mod allocator;
mod commands;
mod embedded;
mod failure;
mod files;
mod flags;
mod library;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use kscript_api::STACK_SIZE;
use kscript_lua::LuaHunts;

use commands::{Arguments, Invocation};
use failure::Failure;

/// Prints a failure, and gives its exit code.
fn report(failure: Failure) -> u8 {
    if let Some(text) = failure.text() {
        _ = writeln!(std::io::stderr(), "{text}");
    }
    failure.exit_code()
}

/// Runs `work` on a stack that is large enough for a script, and gives its exit code.
fn on_large_stack(work: impl FnOnce() -> u8 + Send + 'static) -> ExitCode {
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work);
    match thread.map(std::thread::JoinHandle::join) {
        Ok(Ok(code)) => code.into(),
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(cause) => report(Failure::Usage(format!(
            "the host refused to start a thread, or to give memory for its stack: {cause}"
        )))
        .into(),
    }
}

fn serve_as_worker() -> u8 {
    let Err(cause) = kscript_runner::serve() else { return 0 };
    _ = writeln!(std::io::stderr(), "error: a worker of `kscript test` has failed: {cause}");
    1
}

/// Runs a command. If some of its output was lost, that is reported in place of whatever the command made of it.
fn run_command(arguments: Arguments) -> u8 {
    let result = arguments.run();
    match kscript_api::io::lost_output() {
        Some(cause) => report(Failure::lost_output(cause)),
        None => result.unwrap_or_else(report),
    }
}

fn main() -> ExitCode {
    kscript_api::provide_hunts(LuaHunts::new(library::HUNTS));
    if let Some(exec) = Invocation::of(std::env::args_os()) {
        return on_large_stack(move || exec.run());
    }
    if std::env::args_os().skip(1).eq([kscript_runner::WORKER_FLAG]) {
        return on_large_stack(serve_as_worker);
    }
    match Arguments::try_parse() {
        Ok(arguments) => on_large_stack(move || run_command(arguments)),
        Err(help) if !help.use_stderr() => match help.print() {
            Ok(()) => ExitCode::SUCCESS,
            Err(cause) => report(Failure::lost_output(&cause)).into(),
        },
        Err(mistake) => mistake.exit(),
    }
}
