//! A frame as the user sees it: one call or inlined call, at one stop. It holds no registers, and reads no target.

use std::fmt;
use std::rc::Rc;

use kscript_machine::{Access, Address, CoreId};
use kscript_symbols::Scope;

use super::activation::Activation;
use super::state::Generation;
use crate::program::Program;
use crate::program::inlining::signal_frames;

/// The access that a watchpoint saw.
#[derive(Clone, Debug)]
pub struct Touch {
    pub access: Access,
    pub address: Address,
    pub size: u64,
    pub by_transfer: bool,
    /// The file and the line are those of the instruction, or of the call that started the transfer.
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone)]
pub struct Frame {
    pub core: CoreId,
    pub pc: Address,
    /// In a watchpoint's callback, this is the access that was seen.
    pub touch: Option<Rc<Touch>>,
    /// The frame's place in the core's backtrace, where the innermost is 0.
    pub index: usize,
    /// Whether the function has already left by a tail call, so that nothing returns to it.
    pub has_left: bool,
    /// Whether this is no function, but stands between a signal's handler and the code that the signal interrupted.
    pub is_signal: bool,
    /// The file name of the shared library that has the code. It is `None` in the executable.
    pub library: Option<Rc<str>>,
    scope: Scope,
    level: usize,
    /// The function and all the inlined calls at this address, of which `scope.inlined` is this frame.
    inlined_calls: Rc<[kscript_symbols::Frame]>,
    generation: Generation,
}

impl Frame {
    /// Makes the innermost frame of an activation, which is shown at `source_pc`.
    pub(super) fn new(
        core: CoreId,
        level: usize,
        activation: &Activation,
        source_pc: u64,
        program: &Program,
        generation: Generation,
    ) -> Self {
        let is_signal = activation.is_signal_trampoline();
        let inlined_calls = if is_signal { signal_frames() } else { program.frames_at(source_pc) };
        Self {
            core,
            pc: Address(activation.pc()),
            touch: None,
            index: 0,
            has_left: activation.caller_after_tail_call().is_some(),
            is_signal,
            library: program.library_at(source_pc),
            scope: Scope { source_pc, ..Scope::at(activation.lookup_pc()) },
            level,
            inlined_calls,
            generation,
        }
    }

    /// Counts the frames that this frame's activation has.
    pub(super) fn frames_in_activation(&self) -> usize {
        self.inlined_calls.len()
    }

    /// Makes this another frame of the same activation, where 0 is the innermost.
    pub(super) fn move_to_inlined(&mut self, inlined: usize) {
        self.scope.inlined = inlined;
    }

    pub(super) fn generation(&self) -> Generation {
        self.generation
    }

    /// Returns the scope in which the frame's names are looked up.
    pub(crate) fn scope(&self) -> Scope {
        self.scope
    }

    /// Returns which of the core's activations the frame is in, where the innermost is 0.
    pub(crate) fn level(&self) -> usize {
        self.level
    }

    /// Returns what the debug information says about this frame.
    pub(crate) fn described(&self) -> &kscript_symbols::Frame {
        &self.inlined_calls[self.scope.inlined]
    }

    /// Returns what the debug information says about this frame and those that it is inlined into, innermost first.
    pub(crate) fn described_outwards(&self) -> &[kscript_symbols::Frame] {
        &self.inlined_calls[self.scope.inlined..]
    }

    pub fn function(&self) -> Option<&str> {
        self.described().function.as_deref()
    }

    pub fn file(&self) -> Option<&str> {
        self.described().file.as_ref().map(|file| file.name.as_str())
    }

    pub fn line(&self) -> Option<u32> {
        self.described().line
    }

    pub fn column(&self) -> Option<u32> {
        self.described().column
    }

    /// Says whether two frames differ in nothing but the stop that they are from.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |frame: &Self| (frame.core, frame.pc, frame.scope, frame.level, frame.index);
        key(self) == key(other) && self.touch.is_none() && other.touch.is_none()
    }

    /// Says whether the frame's code was inlined into the next frame's.
    pub fn is_inlined(&self) -> bool {
        self.scope.inlined + 1 < self.inlined_calls.len()
    }

    /// Writes where the frame is as `file:line`. With no line, it gives the address, and any function and library.
    pub fn location(&self) -> String {
        match (self.file().zip(self.line()), self.function(), &self.library) {
            (Some((file, line)), ..) => format!("{file}:{line}"),
            (None, Some(function), _) if self.is_signal => function.to_owned(),
            (None, Some(function), Some(library)) => format!("{} in {function} from {library}", self.pc),
            (None, Some(function), None) => format!("{} in {function}", self.pc),
            (None, None, Some(library)) => format!("{} in {library}", self.pc),
            (None, None, None) => self.pc.to_string(),
        }
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.function().filter(|_| self.line().is_some()) {
            Some(function) => write!(f, "{function} at {}", self.location()),
            None => f.write_str(&self.location()),
        }
    }
}
