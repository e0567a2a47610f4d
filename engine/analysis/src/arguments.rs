//! Undefined values that leave the program: its exit code, and the arguments of its calls of the machine.

use std::ops::Range;

use kscript_machine::Time;
use kscript_machine::observe::{Arguments, View};

use crate::registers::A0;
use crate::shade::UNDEFINED;
use crate::{Checker, Use};

impl Checker {
    /// For an `ecall` or an `ebreak`.
    pub(crate) fn check_arguments(&mut self, view: &View) {
        let first = |count: u8| (A0..A0 + count).map(usize::from);
        match view.deciding_arguments() {
            Arguments::Device(count) => self.need(first(count), Use::Argument),
            Arguments::System(count) => self.need(first(count), Use::SystemCall),
            Arguments::ExitCode { register } => {
                let slot = usize::from(A0 + register);
                if self.thread.scalars[slot].bits[UNDEFINED] & 0xff != 0 {
                    self.need([slot], Use::ExitCode);
                }
            }
        }
    }

    /// For an exit code that the machine has read from these few bytes.
    pub(crate) fn check_exit_code(&mut self, bytes: Range<u64>, asked: Option<Time>) {
        self.now.time = asked.unwrap_or(self.now.time);
        if let Some(origin) = self.load_strip(bytes).origins[UNDEFINED] {
            self.report_use(UNDEFINED, Use::ExitCode, origin);
        }
    }
}
