//! Walks the cores' stacks, unwinding only as far as is asked, and picks the frame that a user would look at.
//!
//! It reads a target, and never runs one.

use kscript_analysis::Role;
use kscript_machine::{Address, CoreId, RegionKind};
use kscript_symbols::register::{RA, SP};
use kscript_symbols::{Context, Scope, Symbols, is_signal_trampoline};

use super::activation::{self, Activation};
use super::context::FrameContext;
use super::epilogue;
use super::frame::Frame;
use super::state::StackState;
use crate::error::{Error, Result, refuse};
use crate::program::inlining::is_in_header;
use crate::program::{Program, Programs};
use crate::target::Target;

/// A backtrace ends after this many calls, however deep the recursion went.
const MAX_DEPTH: usize = 10_000;
/// The most callers that are searched for a source line, when the innermost frame of the user's code has none.
const MAX_FRAMES_TO_A_LINE: usize = 64;

/// The stacks of a halted target.
pub(crate) struct Stacks<'a> {
    target: &'a mut dyn Target,
    programs: &'a Programs,
    state: &'a mut StackState,
}

/// Says whether a frame is a function from a standard library's headers, which are compiled into the user's own
/// objects.
fn is_from_standard_header(frame: &kscript_symbols::Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    let is_rust = frame.file.as_ref().is_some_and(|file| file.name.ends_with(".rs"));
    match name.split_once("::") {
        Some((scope, _)) => matches!(scope, "std" | "__gnu_cxx") || (is_rust && matches!(scope, "core" | "alloc")),
        None => name.starts_with("__gthread_") || (frame.is_artificial && Role::of(name).is_some()),
    }
}

impl<'a> Stacks<'a> {
    pub fn new(target: &'a mut dyn Target, programs: &'a Programs, state: &'a mut StackState) -> Self {
        Self { target, programs, state }
    }

    #[inline]
    pub fn target(&mut self) -> &mut dyn Target {
        self.target
    }

    #[inline]
    pub fn target_ref(&self) -> &dyn Target {
        self.target
    }

    pub fn programs(&self) -> &'a Programs {
        self.programs
    }

    /// Returns the program that a core runs, with the libraries that its process has now.
    #[inline]
    pub fn program_of(&self, core: CoreId) -> &'a Program {
        self.programs.of(self.target, core)
    }

    /// Returns the focused core's program.
    #[inline]
    pub fn program(&self) -> &'a Program {
        self.program_of(self.focus())
    }

    /// Returns the symbols of the focused core's program.
    #[inline]
    pub fn symbols(&self) -> &'a Symbols {
        self.program().symbols()
    }

    #[inline]
    pub fn state(&mut self) -> &mut StackState {
        self.state
    }

    pub fn focus(&self) -> CoreId {
        self.state.focus()
    }

    #[inline]
    pub fn context<'b>(&'b mut self, core: CoreId, activation: &'b Activation) -> FrameContext<'b> {
        let symbols = self.program_of(core).symbols();
        FrameContext::new(self.target, symbols, core, activation)
    }

    /// Returns the activation at a core's pc, even if the core is idle or done.
    pub fn innermost(&mut self, core: CoreId) -> Result<Activation> {
        Ok(Activation::innermost(self.target.pc(core)?))
    }

    /// Returns a core's activation `level` calls out. There is none past the outermost, or on a core that is idle or
    /// done.
    pub fn activation(&mut self, core: CoreId, level: usize) -> Result<Option<Activation>> {
        if !self.target.is_active(core) || level >= MAX_DEPTH {
            return Ok(None);
        }
        let mut innermost = self.innermost(core)?;
        let pc = innermost.pc();
        if !self.program_of(core).symbols().is_code(pc) && is_signal_trampoline(&mut self.context(core, &innermost), pc)
        {
            innermost = innermost.in_role(activation::Role::SignalTrampoline);
        }
        if level == 0 {
            return Ok(Some(innermost));
        }
        let mut stack = self.state.take_unwound(core).unwrap_or_else(|| vec![innermost]);
        while stack.len() <= level
            && let Some(caller) = self.context(core, &stack[stack.len() - 1]).caller()
        {
            stack.push(caller);
        }
        let found = stack.get(level).cloned();
        self.state.keep_unwound(core, stack);
        Ok(found)
    }

    /// Returns the pc and the stack pointer with which the activation at `level` goes on. One that has left by a tail
    /// call never goes on, so the next one out stands for it. The stack pointer is `None` if it cannot be recovered.
    pub fn resume_point(&mut self, core: CoreId, level: usize) -> Result<Option<(u64, Option<u64>)>> {
        let Some(activation) = self.activation(core, level)? else { return Ok(None) };
        let mut real = &activation;
        while let Some(caller) = real.caller_after_tail_call() {
            real = caller;
        }
        Ok(Some((real.pc(), self.context(core, real).register(SP)?)))
    }

    /// Returns the core that has an address in its stack, as `asker` sees memory.
    pub fn stack_owner(&mut self, asker: CoreId, address: Address) -> Option<CoreId> {
        let region = self.target.region_holding(asker, address)?.clone();
        let is_own = self.target.cores_in_space_of(asker);
        match region.kind {
            RegionKind::Stack(core) if is_own.get(core.index()) == Some(&true) => return Some(core),
            RegionKind::Stack(_) | RegionKind::Mapping { .. } => {}
            RegionKind::Segment { .. } | RegionKind::Local | RegionKind::Buffer(_) => return None,
        }
        // A thread's stack is a mapping like any other, and a child of `fork` goes on in a copy of its parent's.
        let mut users = Vec::new();
        for core in self.target.cores().filter(|core| is_own[core.index()]) {
            let sp = self.resume_point(core, 0).ok().flatten().and_then(|(_, sp)| sp);
            users.extend(sp.filter(|sp| (region.start.0..region.end().0).contains(sp)).map(|sp| (sp, core)));
        }
        if matches!(region.kind, RegionKind::Stack(_)) {
            return users.first().map(|&(_, core)| core);
        }
        let (_, core) = users.into_iter().filter(|&(sp, _)| sp <= address.0).max()?;
        let mut stack_pointers = (1..).map_while(|level| self.resume_point(core, level).ok().flatten());
        stack_pointers.any(|(_, sp)| sp > Some(address.0)).then_some(core)
    }

    /// Says whether a core is still within the handler whose signal frame starts at this address.
    pub fn is_in_handler(&mut self, core: CoreId, signal_frame: u64) -> Result<bool> {
        let mut level = 0;
        while let Some(activation) = self.activation(core, level)? {
            if activation.is_signal_trampoline() && self.context(core, &activation).register(SP)? == Some(signal_frame)
            {
                return Ok(true);
            }
            level += 1;
        }
        Ok(false)
    }

    /// Returns the return address that the code at `pc` will load, if that code is only its caller's epilogue, as
    /// `__riscv_restore_2` is.
    pub fn return_address_restored_at(&mut self, core: CoreId, pc: u64) -> Option<u64> {
        let xlen = self.target.xlen();
        let caller = epilogue::caller(&mut self.context(core, &Activation::innermost(pc)), xlen)?;
        let &(_, value, _) = caller.registers.iter().rfind(|(register, ..)| *register == RA)?;
        value
    }

    /// Returns the activation that a frame is in, or an error if the program has moved since the frame was made.
    pub fn activation_of(&mut self, frame: &Frame) -> Result<Activation> {
        if frame.generation() != self.state.generation() {
            return Err(Error::StaleFrame);
        }
        let activation = match frame.level() {
            0 => Some(self.innermost(frame.core)?),
            level => self.activation(frame.core, level)?,
        };
        activation.filter(|activation| activation.pc() == frame.pc.0).ok_or(Error::StaleFrame)
    }

    fn innermost_frame_of(&mut self, core: CoreId, level: usize, activation: &Activation) -> Frame {
        let last_instruction = self.state.last_instruction(core).filter(|_| level == 0);
        let source_pc = last_instruction.map_or(activation.lookup_pc(), |pc| pc.0);
        Frame::new(core, level, activation, source_pc, self.program_of(core), self.state.generation())
    }

    /// Returns the innermost of a core's frames for which `wanted` holds.
    pub fn find_frame(&mut self, core: CoreId, mut wanted: impl FnMut(&Frame) -> bool) -> Result<Option<Frame>> {
        let mut level = 0;
        let mut index = 0;
        while let Some(activation) = self.activation(core, level)? {
            let mut frame = self.innermost_frame_of(core, level, &activation);
            let count = frame.frames_in_activation();
            let skipped = self.state.skipped_frames(core).filter(|_| level == 0).unwrap_or(0);
            for inlined in skipped.min(count - 1)..count {
                frame.move_to_inlined(inlined);
                frame.index = index;
                if wanted(&frame) {
                    return Ok(Some(frame));
                }
                index += 1;
            }
            level += 1;
        }
        Ok(None)
    }

    /// Lists a core's frames, innermost first, up to `limit` of them.
    pub fn backtrace(&mut self, core: CoreId, limit: usize) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        self.find_frame(core, |frame| {
            frames.push(frame.clone());
            frames.len() >= limit
        })?;
        Ok(frames)
    }

    /// Returns where a core is, as its author sees it: the innermost frame with source, outside `kscript.h` and its
    /// runtime. A function without source will do if the core was asked to stop in it, or if the program has no source.
    pub fn place(&mut self, core: CoreId) -> Result<Option<Frame>> {
        if !self.target.is_active(core) {
            return Ok(None);
        }
        let program = self.program_of(core);
        let needs_no_source = self.state.skipped_frames(core).is_some() || !program.symbols().has_debug_info();
        let is_place = |frame: &Frame| {
            (frame.file().is_some() || (needs_no_source && frame.function().is_some()))
                && !is_in_header(frame.described())
                && !program.is_runtime(frame.scope().source_pc)
        };
        match self.find_frame(core, is_place)? {
            Some(frame) => Ok(Some(frame)),
            None => self.find_frame(core, |_| true),
        }
    }

    /// Returns a core's place. A core that has ended, whose last transfers may still land, gets a frame with only
    /// globals.
    pub fn place_or_end(&mut self, core: CoreId) -> Result<Frame> {
        if let Some(frame) = self.place(core)? {
            return Ok(frame);
        }
        let activation = self.innermost(core)?;
        Ok(self.innermost_frame_of(core, 0, &activation))
    }

    /// Returns the frame in which the user's expressions are evaluated: the one that was selected, or else the focused
    /// core's place.
    pub fn focused_frame(&mut self) -> Result<Option<Frame>> {
        match self.state.selected() {
            Some(index) => self.find_frame(self.focus(), |frame| frame.index == index),
            None => self.place(self.focus()),
        }
    }

    pub fn focused_scope(&mut self) -> Result<Scope> {
        Ok(self.focused_frame()?.map_or(Scope::GLOBAL, |frame| frame.scope()))
    }

    /// Selects one of the focused core's frames, until the program or the focus moves.
    pub fn select_frame(&mut self, index: usize) -> Result<()> {
        let core = self.focus();
        match self.backtrace(core, index.saturating_add(1))?.len() {
            count if count > index => {
                self.state.select(index);
                Ok(())
            }
            0 => refuse!("core {core} is in no function, so it has no frames"),
            count @ MAX_DEPTH.. => {
                refuse!("only the innermost {MAX_DEPTH} calls are read, which end at frame {}", count - 1)
            }
            count => refuse!("there is no frame {index}: the outermost is {}", count - 1),
        }
    }

    /// Says whether the user wrote a frame's code, as against `kscript.h`, a library or a library's header.
    pub fn is_own(program: &Program, frame: &Frame) -> bool {
        !frame.is_signal && Self::is_own_code(program, frame.scope().source_pc, frame.described())
    }

    /// Does what [`Self::is_own`] does, for one of the frames that the debug information has at an address.
    pub fn is_own_code(program: &Program, pc: u64, frame: &kscript_symbols::Frame) -> bool {
        program.libraries().is_own(pc) && !is_in_header(frame) && !is_from_standard_header(frame)
    }

    /// Returns the frame that a finding is shown at: the innermost that the user wrote, and one with a line if any has
    /// one.
    pub fn own_frame(&mut self, core: CoreId) -> Result<Option<Frame>> {
        let program = self.program_of(core);
        let mut first_own: Option<Frame> = None;
        let last_seen = self.find_frame(core, |frame| {
            if Self::is_own(program, frame) {
                if frame.line().is_some() {
                    return true;
                }
                first_own.get_or_insert_with(|| frame.clone());
            }
            first_own.as_ref().is_some_and(|first| frame.index > first.index + MAX_FRAMES_TO_A_LINE)
        })?;
        match last_seen.filter(|frame| frame.line().is_some()).or(first_own) {
            Some(frame) => Ok(Some(frame)),
            None => self.place(core),
        }
    }
}
