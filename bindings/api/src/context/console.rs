//! What the console shares with the scripts that run in it or before it: its commands, and the latest debugger.
//!
//! This module must not know how an input is read, or what it means.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;

use kscript_debugger::printable;

use crate::io::{self, Stream};
use crate::session::Session;
use crate::value::Callback;

/// Says whether a character may be part of the name of a command or a variable.
pub fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Holds a command that `ks.command` has added. The reference describes the fields, under "command options".
pub struct Command {
    pub names: Vec<String>,
    pub usage: String,
    pub help: String,
    pub run: Rc<dyn Callback>,
    pub complete: Option<Rc<dyn Callback>>,
    pub repeats: bool,
}

/// Holds the part of a console that scripts change.
#[derive(Default)]
pub struct ConsoleState {
    /// The commands are here oldest first. A name means the newest one that has it.
    commands: RefCell<Vec<Rc<Command>>>,
    /// This is the debugger that was loaded last, until the console makes it `dbg`.
    loaded: RefCell<Option<Session>>,
    /// This is false while the script before the console runs, which prints only what it would print alone.
    is_open: Cell<bool>,
}

impl ConsoleState {
    pub(crate) fn add_command(&self, command: Command) {
        command.run.keep_alive();
        if let Some(complete) = &command.complete {
            complete.keep_alive();
        }
        self.commands.borrow_mut().push(Rc::new(command));
    }

    /// Lists the commands, oldest first, without those whose names have all been taken by newer ones.
    pub fn commands(&self) -> Vec<Rc<Command>> {
        let is_reachable = |command: &&Rc<Command>| {
            command.names.iter().any(|name| self.command(name).is_some_and(|found| Rc::ptr_eq(&found, command)))
        };
        self.commands.borrow().iter().filter(is_reachable).cloned().collect()
    }

    /// Finds the command that a name means.
    pub fn command(&self, name: &str) -> Option<Rc<Command>> {
        self.commands.borrow().iter().rfind(|command| command.names.iter().any(|known| known == name)).cloned()
    }

    pub(super) fn note_loaded(&self, session: &Session) {
        if self.is_open.get() {
            echo_output(session);
        }
        self.loaded.replace(Some(session.clone()));
    }

    /// Gives the latest debugger, if one has been loaded since the last call.
    pub fn take_loaded(&self) -> Option<Session> {
        self.loaded.take()
    }

    /// From now on, shows what `dbg` and every later debugger's program prints, as it prints it.
    pub fn open(&self, dbg: Option<Session>) {
        self.is_open.set(true);
        if let Some(session) = dbg {
            echo_output(&session);
        }
    }
}

fn echo_output(session: &Session) {
    let [stdout, stderr] = [Stream::Output, Stream::Error].map(EscapedOutput::new);
    session.debugger().echo_output(Box::new(stdout), Box::new(stderr));
}

/// Prints a guest's text with its control characters escaped, so that the guest cannot drive the terminal.
struct EscapedOutput {
    stream: Stream,
    /// These bytes start a character whose rest has yet to come.
    unfinished: Vec<u8>,
}

impl EscapedOutput {
    fn new(stream: Stream) -> Self {
        Self { stream, unfinished: Vec::new() }
    }
}

/// Counts the bytes at the end that are a valid but incomplete character of UTF-8.
fn unfinished_length(bytes: &[u8]) -> usize {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut_short = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    if is_cut_short { tail.len() } else { 0 }
}

impl Write for EscapedOutput {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut whole = [&self.unfinished[..], bytes].concat();
        self.unfinished = whole.split_off(whole.len() - unfinished_length(&whole));
        // Line breaks and tabs are the only control characters that pass.
        for piece in String::from_utf8_lossy(&whole).replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
            let (text, separator) = piece.split_at(piece.trim_end_matches(['\n', '\t']).len());
            io::write(self.stream, (printable(text) + separator).as_bytes());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stdout().flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guests_controls_are_escaped_and_a_split_character_is_joined() {
        let ((), text) = io::capture(|| {
            let mut output = EscapedOutput::new(Stream::Output);
            output.write_all(b"\x1b[2J\tcaf\xc3").unwrap();
            output.write_all(b"\xa9\r\n").unwrap();
        });
        assert_eq!(text, "\\u{1b}[2J\tcafé\n");
    }
}
