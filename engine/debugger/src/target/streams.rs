//! Where the program's output and the debugger's warnings go. It knows no terminal, only writers that it is given.

use std::io::Write;

use kscript_machine::Output;

use crate::error::{Error, Result};
use crate::text::printable;

/// The index of standard output among a target's streams.
const STDOUT: usize = 0;
const STDERR: usize = 1;

/// Until it is given writers, output stays in the target and warnings are collected here.
pub(crate) struct Streams {
    /// The writers for standard output and standard error, in that order.
    writers: Option<[Box<dyn Write>; 2]>,
    /// Whether output that has been written also stays in the target.
    keeps_output: bool,
    warnings: String,
}

impl Streams {
    /// `warnings` holds the lines that loading the program gave.
    pub fn new(warnings: String) -> Self {
        Self { writers: None, keeps_output: true, warnings }
    }

    pub fn stdout(output: &Output) -> &[u8] {
        output.printed(STDOUT)
    }

    pub fn stderr(output: &Output) -> &[u8] {
        output.printed(STDERR)
    }

    /// Sends all output to these writers from now on, and keeps none of it.
    pub fn redirect(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        self.writers = Some([stdout, stderr]);
        self.keeps_output = false;
    }

    /// Copies to these writers what the program prints from now on, and keeps it as well.
    pub fn echo(&mut self, output: &mut Output, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        for stream in [STDOUT, STDERR] {
            output.pass_on(stream, true, |_| ());
        }
        self.writers = Some([stdout, stderr]);
        self.keeps_output = true;
    }

    /// Writes what the program has printed since the last call.
    pub fn drain(&mut self, output: &mut Output) -> Result<()> {
        for (stream, writer) in self.writers.iter_mut().flatten().enumerate() {
            let write = |new: &[u8]| writer.write_all(new).and_then(|()| writer.flush());
            output.pass_on(stream, self.keeps_output, write).map_err(Error::Output)?;
        }
        Ok(())
    }

    pub fn warn(&mut self, text: &str) -> Result<()> {
        let line = format!("warning: {}\n", printable(text));
        match &mut self.writers {
            Some(writers) => writers[STDERR].write_all(line.as_bytes()).map_err(Error::Output)?,
            None => self.warnings += &line,
        }
        Ok(())
    }

    pub fn take_warnings(&mut self) -> String {
        std::mem::take(&mut self.warnings)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;

    #[derive(Clone, Default)]
    struct Shared(Rc<RefCell<Vec<u8>>>);

    impl Write for Shared {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.borrow_mut().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn an_echo_copies_only_new_output_and_keeps_all_of_it() {
        let mut output = Output::default();
        let mut streams = Streams::new(String::new());
        let written = Shared::default();
        output.print(false, b"old ").unwrap();
        streams.echo(&mut output, Box::new(written.clone()), Box::new(std::io::sink()));
        output.print(false, b"new").unwrap();
        streams.drain(&mut output).unwrap();
        assert_eq!(*written.0.borrow(), b"new");
        assert_eq!(Streams::stdout(&output), b"old new");
    }

    #[test]
    fn warnings_are_collected_until_there_is_a_writer() {
        let mut streams = Streams::new(String::new());
        let written = Shared::default();
        streams.warn("first").unwrap();
        streams.redirect(Box::new(std::io::sink()), Box::new(written.clone()));
        streams.warn("second").unwrap();
        assert_eq!(streams.take_warnings(), "warning: first\n");
        assert_eq!(*written.0.borrow(), b"warning: second\n");
    }
}
