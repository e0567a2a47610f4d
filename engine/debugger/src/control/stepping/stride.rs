//! How far a step goes. It does not say in which direction.

use kscript_symbols::Symbols;

use crate::error::{Result, refuse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// The step goes to the start of another line, in a called function if there is one.
    Into,
    /// The step goes to the start of another line, over any calls.
    Over,
    /// The step goes out of the function.
    Out,
}

impl Stride {
    /// Refuses a step by lines in a program that has none.
    pub(crate) fn check_possible(self, symbols: &Symbols) -> Result<()> {
        if matches!(self, Self::Into | Self::Over) && !symbols.has_debug_info() {
            return refuse!("the program has no line information: build it with -g, or step by instruction");
        }
        Ok(())
    }
}
