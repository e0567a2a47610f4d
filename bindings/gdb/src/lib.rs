//! Serves the simulator to GDB and LLDB over the GDB remote protocol, one client at a time.
//!
//! This crate knows neither Lua nor Rhai: nothing that a client sends is run as a script.

mod connection;
#[cfg(test)]
mod fixture;
mod linux;
mod monitor;
mod motion;
mod points;
mod registers;
mod request;
mod server;
mod stop_reply;
mod threads;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_api::Session;

use connection::Connection;
pub use server::Parting;
use server::Server;

/// A shell reports a program that a signal killed as this number plus the signal's.
const KILLED_BY_SIGNAL: u8 = 128;

/// Serves clients until one kills the program or leaves after the program's end, and returns the exit code.
///
/// The device keeps its state from one client to the next. `interrupt` is the flag that stops the session's runs.
pub fn serve(listener: &TcpListener, session: &Session, interrupt: &Arc<AtomicBool>) -> io::Result<u8> {
    loop {
        match serve_one(listener, session, interrupt)? {
            Parting::Detached => {}
            Parting::Killed => return Ok(0),
            Parting::Ended(code) => return Ok(code),
            Parting::Died(signal) => return Ok(KILLED_BY_SIGNAL + signal),
        }
    }
}

/// Waits for one client and serves it, and returns how it has left.
pub fn serve_one(listener: &TcpListener, session: &Session, interrupt: &Arc<AtomicBool>) -> io::Result<Parting> {
    loop {
        let (stream, _) = listener.accept()?;
        if let Ok(connection) = Connection::new(stream, interrupt.clone()) {
            return Ok(Server::new(session, connection).serve());
        }
    }
}
