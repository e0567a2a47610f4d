//! Serves the simulator to GDB and LLDB over the GDB remote protocol, one client at a time.
//!
//! This crate knows neither Lua nor Rhai: nothing that a client sends is run as a script.

mod connection;
#[cfg(test)]
mod fixture;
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
use server::Server;

/// Serves clients until one kills the program or leaves after the program's end, and returns the exit code.
///
/// The device keeps its state from one client to the next. `interrupt` is the flag that stops the session's runs.
pub fn serve(listener: &TcpListener, session: &Session, interrupt: &Arc<AtomicBool>) -> io::Result<u8> {
    loop {
        let (stream, _) = listener.accept()?;
        let Ok(connection) = Connection::new(stream, interrupt.clone()) else { continue };
        if let Some(exit_code) = Server::new(session, connection).serve() {
            return Ok(exit_code);
        }
    }
}
