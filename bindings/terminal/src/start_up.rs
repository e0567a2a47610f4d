//! The user's start-up file: inputs that every console gets first. Nothing is sought in the working directory.

use std::io::{self, ErrorKind, Write};

use kscript_script::{Console, Ending};

use crate::Terminal;

impl Terminal {
    /// A mistake is reported with its line, and the rest still runs. If the console is to end, gives the exit code.
    pub fn start_up(&mut self, console: &Console) -> Option<u8> {
        let path = dirs::config_dir()?.join("kscript/startup");
        let text = match std::fs::read_to_string(&path) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return None,
            Err(cause) => return self.report(Err(Ending::Unreadable { path, cause })),
            Ok(text) => text,
        };
        let (mut lines, mut input, mut first) =
            (text.trim_start_matches('\u{feff}').lines().zip(1..).peekable(), String::new(), 1);
        while let Some((line, number)) = lines.next() {
            if input.is_empty() {
                first = number;
            }
            // People write GDB's comments too.
            input += &format!("{}\n", if input.is_empty() && line.trim_start().starts_with('#') { "" } else { line });
            if lines.peek().is_none() || !console.is_unfinished(&input) {
                let ran = console.execute(&std::mem::take(&mut input));
                if ran.as_ref().is_err_and(|ending| !matches!(ending, Ending::Exit(_))) {
                    _ = writeln!(io::stderr(), "In {}:{first}:", path.display());
                }
                if let Some(code) = self.report(ran) {
                    return Some(code);
                }
            }
        }
        None
    }
}
