//! Feeds the console from a terminal or a pipe. What an input means is the console's business.

mod editor;
mod highlight;
mod start_up;

use std::io::{self, BufRead, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_script::{Console, Ending};
use signal_hook::consts::SIGINT;

/// A [`kscript_script::Measure`].
pub fn columns(path: &Path) -> Option<u16> {
    fn of(file: impl IsTerminal + AsFd) -> Option<u16> {
        file.is_terminal().then(|| terminal_size::terminal_size_of(file).map_or(0, |(width, _)| width.0))
    }
    if path.as_os_str().is_empty() {
        of(io::stdout())
    } else {
        of(std::fs::File::options().append(true).open(path).ok()?)
    }
}

pub struct Terminal {
    interrupt: Arc<AtomicBool>,
    /// Set while a pipe is being waited for, when there is nothing to interrupt and Ctrl-C ends kscript.
    is_waiting: Arc<AtomicBool>,
    has_failed: bool,
}

impl Terminal {
    /// Takes over Ctrl-C.
    pub fn new() -> io::Result<Self> {
        let terminal = Self { interrupt: Arc::default(), is_waiting: Arc::default(), has_failed: false };
        signal_hook::flag::register_conditional_default(SIGINT, terminal.is_waiting.clone())?;
        signal_hook::flag::register(SIGINT, terminal.interrupt.clone())?;
        Ok(terminal)
    }

    /// What Ctrl-C sets.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    /// Prints an error. If the console is to end, gives the exit code.
    pub fn report(&mut self, ran: Result<(), Ending>) -> Option<u8> {
        _ = io::stdout().flush();
        let text = match ran.err()? {
            Ending::Exit(0) => return Some(self.code()),
            Ending::Exit(code) => return Some(code),
            Ending::Failed(failure) => failure.to_string(),
            other => format!("error: {other}"),
        };
        self.has_failed = true;
        _ = writeln!(io::stderr(), "{text}");
        None
    }

    /// Runs an input, and then draws the dashboard.
    fn execute(&mut self, console: &Console, input: &str) -> Option<u8> {
        self.report(console.execute(input)).or_else(|| self.report(console.refresh()))
    }

    /// A person has seen their errors, but nobody may be watching a pipe.
    fn code(&self) -> u8 {
        (self.has_failed && !io::stdin().is_terminal()).into()
    }

    /// Takes input until it ends or the user leaves, and gives the exit code.
    pub fn converse(&mut self, console: &Console) -> io::Result<u8> {
        console.open();
        if let Some(code) = self.report(console.refresh()) {
            return Ok(code);
        }
        if io::stdin().is_terminal() { editor::converse(self, console) } else { self.read_pipe(console) }
    }

    fn read_pipe(&mut self, console: &Console) -> io::Result<u8> {
        let mut input = String::new();
        loop {
            let mut line = String::new();
            self.is_waiting.store(true, Ordering::Relaxed);
            let is_last = io::stdin().lock().read_line(&mut line)? == 0;
            self.is_waiting.store(false, Ordering::Relaxed);
            input += line.trim_start_matches('\u{feff}');
            if is_last || !console.is_unfinished(&input) {
                let code = self.execute(console, &std::mem::take(&mut input));
                if code.is_some() || is_last {
                    return Ok(code.unwrap_or(self.code()));
                }
            }
        }
    }
}
