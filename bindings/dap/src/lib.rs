//! Serves an editor over the Debug Adapter Protocol (DAP). This crate knows neither Lua nor Rhai.
//!
//! A second thread reads the editor's requests. The main thread answers them, and runs the program in between.

mod adapter;
mod breakpoints;
mod console;
mod execution;
#[cfg(test)]
mod fixture;
mod launch;
mod protocol;
mod server;
mod views;

use std::io::{self, BufReader};

use kscript_api::io::Stream;
use kscript_console::Library;

use protocol::{Inbox, Outbox};
use server::Server;

/// Serves the editor on standard input and output until it disconnects. The error says how a message was damaged.
pub fn serve(library: Library) -> Result<(), String> {
    let outbox = Outbox::new(io::stdout());
    // Standard output carries the protocol, so whatever the program or a script prints must become an event.
    let printer = outbox.clone();
    kscript_api::io::redirect(move |stream, bytes| {
        let category = if stream == Stream::Output { "stdout" } else { "stderr" };
        printer.print(category, &String::from_utf8_lossy(bytes));
    });
    Server::new(library, Inbox::start(BufReader::new(io::stdin())), outbox).run()
}
