//! What the program prints, and the warnings about it.

use std::io::Write;

use kscript_machine::Dump;

use crate::{Debugger, Error, Result};

/// Where standard output and standard error go as they are printed.
pub(crate) struct Streams {
    writers: [Box<dyn Write>; 2],
    keeps: bool,
}

impl Debugger {
    /// What the compiler and the device have had to say since this was last called, ready to print.
    pub fn take_warnings(&mut self) -> String {
        std::mem::take(&mut self.warnings)
    }

    pub(crate) fn warn(&mut self, text: &str) -> Result<()> {
        let line = format!("warning: {}\n", crate::printable(text));
        match &mut self.streams {
            Some(Streams { writers: [_, stderr], .. }) => stderr.write_all(line.as_bytes()).map_err(Error::Output)?,
            None => self.warnings += &line,
        }
        Ok(())
    }

    /// From now on, the program's output goes to these as it is printed, and is not kept.
    pub fn pass_output(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        self.streams = Some(Streams { writers: [stdout, stderr], keeps: false });
    }

    /// The same, but it is kept as well.
    pub fn echo_output(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        (0..2).for_each(|stream| self.target.output().pass_on(stream, true, |_| ()));
        self.streams = Some(Streams { writers: [stdout, stderr], keeps: true });
    }

    pub(crate) fn drain_output(&mut self) -> Result<()> {
        let Some(streams) = &mut self.streams else { return Ok(()) };
        streams.writers.iter_mut().enumerate().try_for_each(|(stream, writer)| {
            let pass = |new: &[u8]| writer.write_all(new).and_then(|()| writer.flush());
            self.target.output().pass_on(stream, streams.keeps, pass).map_err(Error::Output)
        })
    }

    pub fn stdout(&mut self) -> Result<&[u8]> {
        Ok(self.target.output().printed(0))
    }

    pub fn stderr(&mut self) -> Result<&[u8]> {
        Ok(self.target.output().printed(1))
    }

    pub fn dumps(&self) -> Result<&[Dump]> {
        Ok(self.machine("a dump")?.output().dumps())
    }
}
