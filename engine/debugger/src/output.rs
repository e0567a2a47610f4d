//! What the program prints, and the warnings about it.

use std::io::Write;

use kscript_machine::Dump;

use crate::{Debugger, Error, Result};

/// Where standard output and standard error go as they are printed.
pub(crate) struct Streams {
    writers: [Box<dyn Write>; 2],
    /// If the output is also kept, how much of each has been passed on.
    passed: Option<[usize; 2]>,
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
        self.streams = Some(Streams { writers: [stdout, stderr], passed: None });
    }

    /// The same, but it is kept as well.
    pub fn echo_output(&mut self, stdout: Box<dyn Write>, stderr: Box<dyn Write>) {
        let passed = [self.stdout(), self.stderr()].map(|printed| printed.map_or(0, <[u8]>::len));
        self.streams = Some(Streams { writers: [stdout, stderr], passed: Some(passed) });
    }

    /// Also to be called once a restart has taken output back.
    pub(crate) fn drain_output(&mut self) -> Result<()> {
        let Some((streams, machine)) = self.streams.as_mut().zip(self.target.simulator_mut()) else { return Ok(()) };
        let output = machine.output_mut();
        for (index, bytes) in [&mut output.stdout, &mut output.stderr].into_iter().enumerate() {
            let from = streams.passed.as_mut().map(|passed| std::mem::replace(&mut passed[index], bytes.len()));
            let writer = &mut streams.writers[index];
            let new = bytes.get(from.unwrap_or(0)..).unwrap_or_default();
            let written = writer.write_all(new).and_then(|()| writer.flush());
            bytes.truncate(if from.is_some() { usize::MAX } else { 0 });
            written.map_err(Error::Output)?;
        }
        Ok(())
    }

    pub fn stdout(&self) -> Result<&[u8]> {
        Ok(&self.machine("the program's output")?.output().stdout)
    }

    pub fn stderr(&self) -> Result<&[u8]> {
        Ok(&self.machine("the program's output")?.output().stderr)
    }

    pub fn dumps(&self) -> Result<&[Dump]> {
        Ok(self.machine("a dump")?.output().dumps())
    }
}
