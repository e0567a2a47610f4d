//! `kscript gdbserver`.

use std::io::{Write, stderr};
use std::net::TcpListener;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use kscript_debugger::{Motion, Reason};
use kscript_script::{Console, Opening, Session};

use crate::arguments::Program;
use crate::{Failure, console, library};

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

fn listen(address: &str) -> std::io::Result<TcpListener> {
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind(("127.0.0.1", port)),
        Err(_) => TcpListener::bind(address),
    }
}

fn start(session: &Session, start: Start) -> Result<(), Failure> {
    if session.debugger().launched().is_none() {
        session.debugger().restart()?;
    }
    match (start == Start::Swbrk).then(|| session.perform(Motion::Resume)).transpose()? {
        Some(stop) if stop.reason == Reason::Done => Err(Failure::Guest(format!("{}, with no swbrk()", stop.message))),
        Some(stop) => Ok(_ = writeln!(stderr(), "{}", stop.message)),
        None => Ok(()),
    }
}

pub fn serve(Serve { program, listen: address, start: at }: Serve) -> Result<u8, Failure> {
    let failed = |cause| Failure::Usage(format!("cannot listen on `{address}`: {cause}"));
    let (listener, interrupt) = (listen(&address).map_err(failed)?, Arc::default());
    let (opening, dbg) = match program.script()? {
        Some(script) => (Opening::Script(script, program.arguments), None),
        None => console::load(program, None).map(|(opening, dbg)| (opening, Some(dbg)))?,
    };
    let console = Console::new(library::CONSOLE, Arc::clone(&interrupt), opening, |_| None)?;
    dbg.map(|session| console.adopt(&session)).transpose()?;
    console.run_opening()?;
    console.open();
    let session = console.session().ok_or_else(|| Failure::Usage("the script loads no program to serve".to_owned()))?;
    session.debugger().machine("`kscript gdbserver`")?;
    start(&session, at)?;
    let local = listener.local_addr().map_err(failed)?;
    if !local.ip().is_loopback() {
        _ = writeln!(
            stderr(),
            "warning: whoever can reach this port controls the program, and the folders that it has mounted"
        );
    }
    _ = writeln!(stderr(), "Listening on {local}");
    kscript_gdb::serve(&listener, &session, &interrupt).map_err(failed)
}
