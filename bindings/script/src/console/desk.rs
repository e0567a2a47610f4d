//! What the console shares with the scripts that run in it or before it.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;

use kscript_debugger::printable;

use crate::Session;
use crate::printed::{self, Stream};
use crate::value::Callback;

pub(crate) struct Command {
    pub names: Vec<String>,
    pub usage: String,
    pub help: String,
    pub run: Rc<dyn Callback>,
    pub complete: Option<Rc<dyn Callback>>,
    pub repeats: bool,
}

#[derive(Default)]
pub(crate) struct Desk {
    commands: RefCell<Vec<Rc<Command>>>,
    /// The debugger that was loaded last, until it becomes `dbg`.
    loaded: RefCell<Option<Session>>,
    /// False while the script before the console runs, which prints what it would print alone.
    is_open: Cell<bool>,
}

/// Passes on a guest's text with its control characters spelled out, so that it cannot drive the terminal.
struct Tame {
    stream: Stream,
    /// The start of a character whose rest has yet to come.
    held: Vec<u8>,
}

impl Write for Tame {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let last = self.held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished =
            if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) { last.len() } else { 0 };
        let whole: Vec<_> = self.held.drain(..self.held.len() - unfinished).collect();
        for piece in String::from_utf8_lossy(&whole).replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
            let text = piece.trim_end_matches(['\n', '\t']);
            printed::write(self.stream, (printable(text) + &piece[text.len()..]).as_bytes());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

fn echo(session: &Session) {
    let [stdout, stderr] = [Stream::Output, Stream::Error].map(|stream| Tame { stream, held: Vec::new() });
    session.debugger().echo_output(Box::new(stdout), Box::new(stderr));
}

impl Desk {
    pub fn add(&self, command: Command) {
        [Some(&command.run), command.complete.as_ref()].into_iter().flatten().for_each(|callback| callback.keep());
        self.commands.borrow_mut().push(Rc::new(command));
    }

    /// Oldest first, without those whose names have all been taken since.
    pub fn commands(&self) -> Vec<Rc<Command>> {
        let is_reachable = |command: &&Rc<Command>| {
            command.names.iter().any(|name| self.command(name).is_some_and(|found| Rc::ptr_eq(&found, command)))
        };
        self.commands.borrow().iter().filter(is_reachable).cloned().collect()
    }

    pub fn command(&self, name: &str) -> Option<Rc<Command>> {
        self.commands.borrow().iter().rfind(|command| command.names.iter().any(|known| known == name)).cloned()
    }

    pub fn loaded(&self, session: &Session) {
        if self.is_open.get() {
            echo(session);
        }
        self.loaded.replace(Some(session.clone()));
    }

    /// The debugger that was loaded since the last call, if one was.
    pub fn take_loaded(&self) -> Option<Session> {
        self.loaded.take()
    }

    /// From now on, programs' output is shown as they print it.
    pub fn open(&self, dbg: Option<Session>) {
        self.is_open.set(true);
        dbg.iter().for_each(echo);
    }
}
