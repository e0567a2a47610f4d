//! Takes what the simulator itself has to say during a run of `exec`: its warnings, and the trace of system calls.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write, stderr};
use std::rc::Rc;

/// The results keep at most this many of a run's warnings.
const MAX_KEPT_WARNINGS: usize = 100;

/// Holds a run's warnings for its results, since a test runner hides the output of a test that passes.
pub type Warnings = Rc<RefCell<Vec<String>>>;

/// Sends warnings to standard error, under kscript's name. All else goes to the file of `-D`, if there is one.
pub struct Log {
    pub file: Option<File>,
    pub warnings: Warnings,
}

impl Write for Log {
    /// The debugger writes each warning whole, and by itself.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match (bytes.strip_prefix(b"warning: "), &mut self.file) {
            (Some(warning), _) => {
                let mut kept = self.warnings.borrow_mut();
                if kept.len() < MAX_KEPT_WARNINGS {
                    kept.push(String::from_utf8_lossy(warning).trim_end().to_owned());
                }
                _ = stderr().write_all(&[b"kscript: ", bytes].concat());
            }
            (None, Some(file)) => file.write_all(bytes)?,
            // A program runs on under QEMU although nobody reads the log.
            (None, None) => _ = stderr().write_all(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
