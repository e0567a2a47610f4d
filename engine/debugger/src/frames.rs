//! Each core's stack of frames, unwound only as far as is asked.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, Register, Status};
use kscript_symbols::register::{F0, RA, SP};
use kscript_symbols::{Caller, Context, Scope};
use rustc_hash::FxHashMap;

use crate::context::FrameContext;
use crate::{Debugger, Error, Result, Touch, epilogue, prologue};

/// A backtrace ends here, however deep the recursion went.
const MAX_DEPTH: usize = 10_000;

/// An outer frame's value of a register.
#[derive(Clone, Copy)]
pub(crate) enum Saved {
    /// Still in the register.
    Live,
    Value(u64),
    /// With the address that it is saved at.
    At(u64, u64),
    Lost,
}

/// One real call. Calls that were inlined into it share it.
#[derive(Clone)]
pub(crate) struct Activation {
    pub pc: u64,
    /// The integer and float registers. `None` in the innermost frame, where all are live.
    pub registers: Option<Rc<[Saved; 64]>>,
}

impl Activation {
    pub fn innermost(pc: u64) -> Self {
        Self { pc, registers: None }
    }

    /// A return address may already belong to the next line, block or function, so a caller is looked up within its call.
    pub fn lookup_pc(&self) -> u64 {
        self.pc.wrapping_sub(self.registers.is_some().into())
    }
}

#[derive(Clone)]
pub struct Frame {
    pub core: CoreId,
    pub pc: Address,
    /// In a watchpoint's callback, the access.
    pub touch: Option<Rc<Touch>>,
    pub(crate) scope: Scope,
    /// Which of the core's activations it is in.
    pub(crate) level: usize,
    places: Rc<[kscript_symbols::Frame]>,
    generation: u64,
}

impl Frame {
    fn place(&self) -> &kscript_symbols::Frame {
        &self.places[self.scope.inlined]
    }

    pub fn function(&self) -> Option<&str> {
        self.place().function.as_deref()
    }

    pub fn file(&self) -> Option<&str> {
        self.place().file.as_ref().map(|file| file.name.as_str())
    }

    pub fn line(&self) -> Option<u32> {
        self.place().line
    }

    /// Whether only the moment tells the two apart.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |frame: &Self| (frame.core, frame.pc, frame.scope, frame.level);
        key(self) == key(other) && self.touch.is_none() && other.touch.is_none()
    }

    /// Whether its code was inlined into the next frame's.
    pub fn is_inlined(&self) -> bool {
        self.scope.inlined + 1 < self.places.len()
    }

    /// `file:line`, or else the function or the address.
    pub fn location(&self) -> String {
        match (self.file().zip(self.line()), self.function()) {
            (Some((file, line)), _) => format!("{file}:{line}"),
            (_, Some(function)) => format!("{} in {function}", self.pc),
            _ => self.pc.to_string(),
        }
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.function().filter(|_| self.line().is_some()) {
            Some(function) => write!(f, "{function} at {}", self.location()),
            None => f.write_str(&self.location()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Frames {
    /// Counts the times that the program has moved.
    generation: u64,
    /// The instruction that a core stopped just after, which is then shown as its place.
    pub anchor: Option<(CoreId, Address)>,
    /// The core that is at a breakpoint or at the end of a step.
    pub asked_for: Option<CoreId>,
    stacks: FxHashMap<CoreId, Vec<Activation>>,
    places: FxHashMap<u64, Rc<[kscript_symbols::Frame]>>,
}

impl Frames {
    /// The program is about to move.
    #[inline]
    pub fn forget(&mut self) {
        self.generation += 1;
        (self.anchor, self.asked_for) = (None, None);
        self.forget_stacks();
    }

    /// Memory or a register has changed.
    #[inline]
    pub fn forget_stacks(&mut self) {
        if !self.stacks.is_empty() {
            self.stacks.clear();
        }
    }
}

/// The registers that the psABI has a call preserve, with `gp` and `tp`, which nothing changes.
pub(crate) fn is_preserved(number: usize) -> bool {
    matches!(number, 0 | 3 | 4) || matches!(number % usize::from(F0), 8 | 9 | 18..=27)
}

impl Debugger {
    pub(crate) fn context<'a>(&'a mut self, core: CoreId, activation: &'a Activation) -> FrameContext<'a> {
        FrameContext { target: &mut *self.target, symbols: &self.symbols, core, activation }
    }

    pub(crate) fn innermost(&mut self, core: CoreId) -> Result<Activation> {
        Ok(Activation::innermost(self.target.register(core, Register::Pc)?))
    }

    /// `None` past the outermost, and on a core that is idle or done.
    pub(crate) fn activation(&mut self, core: CoreId, level: usize) -> Result<Option<Activation>> {
        if matches!(self.target.status(core), Status::Idle | Status::Done) || level >= MAX_DEPTH {
            return Ok(None);
        }
        let innermost = self.innermost(core)?;
        if level == 0 {
            return Ok(Some(innermost));
        }
        let mut stack = self.frames.stacks.remove(&core).unwrap_or_else(|| vec![innermost]);
        while stack.len() <= level
            && let Some(caller) = self.unwind(core, &stack[stack.len() - 1])
        {
            stack.push(caller);
        }
        let found = stack.get(level).cloned();
        self.frames.stacks.insert(core, stack);
        Ok(found)
    }

    /// A stack that cannot be read simply ends there.
    fn unwind(&mut self, core: CoreId, callee: &Activation) -> Option<Activation> {
        let (symbols, xlen, is_innermost) = (self.symbols.clone(), self.target.xlen(), callee.registers.is_none());
        let context = &mut self.context(core, callee);
        let sp = context.register(SP).ok()??;
        let leaving = if is_innermost { epilogue::caller(context, xlen) } else { None };
        let described = leaving.or_else(|| symbols.caller(context).ok()?);
        let caller = match described
            .or_else(|| prologue::caller(context, xlen, symbols.symbol_at(callee.lookup_pc())?.address))
        {
            Some(caller) => caller,
            // Code with no frame, or a wild jump, is taken for a leaf if `ra` leads out of it.
            None => {
                let start = |pc| symbols.symbol_at(pc).map(|symbol| symbol.address);
                let leads_out = is_innermost && start(context.register(RA).ok()??) != start(callee.pc);
                leads_out.then_some(Caller { cfa: sp, registers: Vec::new(), return_register: RA })?
            }
        };
        let inherited = |number: usize| callee.registers.as_ref().map_or(Saved::Live, |registers| registers[number]);
        let mut registers: [Saved; 64] =
            std::array::from_fn(|number| if is_preserved(number) { inherited(number) } else { Saved::Lost });
        let mut pc = context.register(caller.return_register).ok()?;
        for &(number, value, address) in &caller.registers {
            let saved = value
                .map_or(Saved::Lost, |value| address.map_or(Saved::Value(value), |address| Saved::At(value, address)));
            pc = if number == caller.return_register { value } else { pc };
            if is_preserved(number.into()) && number < 64 {
                registers[usize::from(number)] = saved;
            }
        }
        registers[usize::from(SP)] = Saved::Value(caller.cfa);
        let pc = pc.filter(|pc| {
            symbols.is_code(pc.wrapping_sub(1)) && (caller.cfa > sp || (is_innermost && caller.cfa == sp))
        })?;
        Some(Activation { pc, registers: Some(registers.into()) })
    }

    /// The innermost frame of one activation.
    fn frame(&mut self, core: CoreId, level: usize, activation: &Activation) -> Frame {
        let anchor = self.frames.anchor.filter(|&(anchored, _)| anchored == core && level == 0);
        let scope = Scope {
            source_pc: anchor.map_or(activation.lookup_pc(), |(_, pc)| pc.0),
            ..Scope::at(activation.lookup_pc())
        };
        let places = self
            .frames
            .places
            .entry(scope.source_pc)
            .or_insert_with(|| self.symbols.frames_at(scope.source_pc).into())
            .clone();
        Frame {
            core,
            pc: Address(activation.pc),
            touch: None,
            scope,
            level,
            places,
            generation: self.frames.generation,
        }
    }

    /// The first frame of the core for which `wanted` holds.
    fn find_frame(&mut self, core: CoreId, mut wanted: impl FnMut(&Frame) -> bool) -> Result<Option<Frame>> {
        let mut level = 0;
        while let Some(activation) = self.activation(core, level)? {
            let mut frame = self.frame(core, level, &activation);
            for inlined in 0..frame.places.len() {
                frame.scope.inlined = inlined;
                if wanted(&frame) {
                    return Ok(Some(frame));
                }
            }
            level += 1;
        }
        Ok(None)
    }

    /// The focused core's frames, innermost first.
    pub fn backtrace(&mut self) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        self.find_frame(self.focus, |frame| {
            frames.push(frame.clone());
            false
        })?;
        Ok(frames)
    }

    /// Where a core is, as its author sees it: the innermost frame in code, outside the header and its runtime.
    /// A library without source counts as the header does, except where a core was asked to stop in it.
    pub fn place(&mut self, core: CoreId) -> Result<Option<Frame>> {
        let is_anywhere = self.frames.asked_for == Some(core) || !self.symbols.has_debug_info();
        let runtime = self.program.runtime.clone();
        let is_own = |frame: &Frame| {
            let in_header = frame.file().is_some_and(|file| {
                file.strip_suffix(kscript_sdk::HEADER).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
            });
            frame.file().or(frame.function().filter(|_| is_anywhere)).is_some()
                && !in_header
                && !runtime.contains(&frame.scope.source_pc)
        };
        self.find_frame(core, is_own)?.map_or_else(|| self.find_frame(core, |_| true), |frame| Ok(Some(frame)))
    }

    /// As [`Self::place`]. A core that has ended, whose last transfers may still land, gets a frame that sees only globals.
    pub(crate) fn place_or_end(&mut self, core: CoreId) -> Result<Frame> {
        self.place(core)?.map_or_else(|| self.innermost(core).map(|activation| self.frame(core, 0, &activation)), Ok)
    }

    pub(crate) fn activation_of(&mut self, frame: &Frame) -> Result<Activation> {
        let activation = match frame.level {
            _ if frame.generation != self.frames.generation => None,
            0 => Some(self.innermost(frame.core)?),
            level => self.activation(frame.core, level)?,
        };
        activation.filter(|activation| activation.pc == frame.pc.0).ok_or(Error::StaleFrame)
    }
}
