//! `kscript gdbserver` readies a program and a socket, and then hands both to the GDB server.

use std::io::{Write, stderr};
use std::net::TcpListener;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use kscript_api::Session;
use kscript_console::{Console, Opening};
use kscript_debugger::{Motion, Reason};

use super::console;
use crate::failure::Failure;
use crate::flags::Program;
use crate::library;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Start {
    /// Before the first instruction
    Entry,
    /// At the first swbrk()
    Swbrk,
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    program: Program,
    /// Where to wait for a client; a port alone is on 127.0.0.1, and port 0 is any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:1234")]
    listen: String,
    /// Where the first client finds the program
    #[arg(long, value_enum, default_value = "entry")]
    start: Start,
}

fn bind(address: &str) -> std::io::Result<TcpListener> {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    }
}

/// Brings the program to where the first client is to find it.
fn run_to_start(session: &Session, start: Start) -> Result<(), Failure> {
    if session.debugger().launched().is_none() {
        session.debugger().restart()?;
    }
    if start == Start::Swbrk {
        let stop = session.perform(Motion::Resume)?;
        if stop.reason == Reason::Done {
            return Err(Failure::Guest(format!("{}, without reaching a `swbrk()`", stop.message)));
        }
        _ = writeln!(stderr(), "{}", stop.message);
    }
    Ok(())
}

/// Serves a program, or the one that a script loads, until a client ends it.
pub fn serve(Serve { program, listen, start }: Serve) -> Result<u8, Failure> {
    let cannot_listen = |cause| Failure::Usage(format!("cannot listen on `{listen}`: {cause}"));
    let listener = bind(&listen).map_err(cannot_listen)?;
    let (opening, dbg) = match program.script()? {
        Some(script) => (Opening::Script(script, program.arguments), None),
        None => console::load(program, None).map(|(opening, dbg)| (opening, Some(dbg)))?,
    };
    // The script runs in a console, which keeps its callbacks working and knows the debugger that it loaded last.
    let interrupt = Arc::default();
    let console = Console::new(library::CONSOLE, Arc::clone(&interrupt), opening, |_| None)?;
    if let Some(session) = dbg {
        console.adopt(&session)?;
    }
    console.run_opening()?;
    console.open();
    let session = console.session().ok_or_else(|| Failure::Usage("the script loads no program to serve".to_owned()))?;
    session.debugger().require_simulator("`kscript gdbserver`")?;
    run_to_start(&session, start)?;

    let address = listener.local_addr().map_err(cannot_listen)?;
    if !address.ip().is_loopback() {
        _ = writeln!(
            stderr(),
            "warning: anyone who can reach this port controls the program, and the folders that it has mounted"
        );
    }
    _ = writeln!(stderr(), "Listening on {address}");
    kscript_gdb::serve(&listener, &session, &interrupt).map_err(cannot_listen)
}
