//! Runs the console's inputs from the start-up file and then from standard input, and reports their errors.

use std::io::{self, BufRead, ErrorKind, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_api::Ending;
use kscript_console::Console;
use signal_hook::consts::SIGINT;

use crate::editor::LineEditor;
use crate::inputs::Inputs;

/// Connects a console to the process's standard streams and to Ctrl-C.
pub struct Terminal {
    interrupt: Arc<AtomicBool>,
    /// This is set while a pipe is being waited for. There is then nothing to interrupt, so Ctrl-C ends kscript.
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

    /// Gives the flag that Ctrl-C sets.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    /// Prints the error of an input, if it had one. If the console is to end, this gives the exit code.
    pub fn report(&mut self, result: Result<(), Ending>) -> Option<u8> {
        _ = io::stdout().flush();
        let text = match result.err()? {
            Ending::Exit(0) => return Some(self.exit_code()),
            Ending::Exit(code) => return Some(code),
            Ending::Failed(failure) => failure.to_string(),
            other => format!("error: {other}"),
        };
        self.has_failed = true;
        _ = writeln!(io::stderr(), "{text}");
        None
    }

    /// Gives the exit code for an ordinary end. A person has seen their errors, but nobody may be watching a pipe, so
    /// there an error makes it 1.
    fn exit_code(&self) -> u8 {
        (self.has_failed && !io::stdin().is_terminal()).into()
    }

    /// Runs the user's start-up file. A mistake is reported with its line, and the rest still runs. If the console is
    /// to end, this gives the exit code. No such file is sought in the working directory, where anyone could have put
    /// one.
    pub fn start_up(&mut self, console: &Console) -> Option<u8> {
        let path = dirs::config_dir()?.join("kscript/startup");
        let text = match std::fs::read_to_string(&path) {
            Ok(text) => text,
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return None,
            Err(cause) => return self.report(Err(Ending::Unreadable { path, cause })),
        };
        let mut inputs = Inputs::of_file(&text);
        while let Some((line, input)) = inputs.next_input(|input| console.is_unfinished(input)) {
            let result = console.execute(&input);
            if result.as_ref().is_err_and(|ending| !matches!(ending, Ending::Exit(_))) {
                _ = writeln!(io::stderr(), "In {}:{line}:", path.display());
            }
            if let Some(code) = self.report(result) {
                return Some(code);
            }
        }
        None
    }

    /// Takes inputs until they end or the user leaves, and gives the exit code.
    pub fn interact(&mut self, console: &Console) -> io::Result<u8> {
        console.open();
        if let Some(code) = self.report(console.refresh()) {
            return Ok(code);
        }
        if io::stdin().is_terminal() { self.read_terminal(console) } else { self.read_pipe(console) }
    }

    /// Runs an input, and then draws the dashboard. If the console is to end, this gives the exit code.
    fn execute(&mut self, console: &Console, input: &str) -> Option<u8> {
        self.report(console.execute(input)).or_else(|| self.report(console.refresh()))
    }

    fn read_terminal(&mut self, console: &Console) -> io::Result<u8> {
        let mut editor = LineEditor::new(console)?;
        while let Some(text) = editor.read()? {
            // A paste arrives as one text, but its commands are one to a line.
            let mut inputs = Inputs::of_paste(&text);
            while let Some((_, input)) = inputs.next_input(|input| console.is_unfinished(input)) {
                if let Some(code) = self.execute(console, &input) {
                    return Ok(code);
                }
            }
        }
        Ok(0)
    }

    fn read_pipe(&mut self, console: &Console) -> io::Result<u8> {
        let mut input = String::new();
        loop {
            let mut line = String::new();
            self.is_waiting.store(true, Ordering::Relaxed);
            let has_ended = io::stdin().lock().read_line(&mut line)? == 0;
            self.is_waiting.store(false, Ordering::Relaxed);
            input += line.trim_start_matches('\u{feff}');
            if !has_ended && console.is_unfinished(&input) {
                continue;
            }
            if let Some(code) = self.execute(console, &std::mem::take(&mut input)) {
                return Ok(code);
            }
            if has_ended {
                return Ok(self.exit_code());
            }
        }
    }
}
