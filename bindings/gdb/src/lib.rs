//! Serves the simulator over the GDB remote protocol, to one client at a time. Nothing that a client sends is run as a script.

mod connection;
mod monitor;
mod motion;
mod registers;
mod requests;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_script::Session;

use connection::Connection;
use requests::{Next, Server};

/// The device stays as it is between clients. It ends when one kills the program, or leaves after the program's end, and
/// gives the exit code. `interrupt` is what the session's runs stop on.
pub fn serve(listener: &TcpListener, session: &Session, interrupt: &Arc<AtomicBool>) -> io::Result<u8> {
    loop {
        let Ok(mut connection) = Connection::new(listener.accept()?.0, interrupt.clone()) else { continue };
        let (mut server, mut next) = (Server::new(session, &mut connection), Next::Packet);
        while next == Next::Packet {
            next = server.answer().unwrap_or(Next::Client);
        }
        server.remove_points();
        match (server.exit_code, next) {
            (Some(code), _) => return Ok(code),
            (_, Next::End) => return Ok(0),
            _ => {}
        }
    }
}
