//! Each core's stack of frames, unwound only as far as is asked.

use std::rc::Rc;

use kscript_machine::{Address, CoreId, Event, Register, Status};
use kscript_symbols::Scope;
use rustc_hash::FxHashMap;

use crate::context::FrameContext;
use crate::error::refuse;
use crate::unwind::Activation;
use crate::{Debugger, Error, Handle, Result, Touch};

/// A backtrace ends here, however deep the recursion went.
const MAX_DEPTH: usize = 10_000;

#[derive(Clone)]
pub struct Frame {
    pub core: CoreId,
    pub pc: Address,
    /// In a watchpoint's callback, the access.
    pub touch: Option<Rc<Touch>>,
    /// Its place in the core's backtrace.
    pub index: usize,
    /// Whether it has already left by a tail call, so that nothing returns to it.
    pub has_left: bool,
    pub(crate) scope: Scope,
    /// Which of the core's activations it is in.
    pub(crate) level: usize,
    places: Rc<[kscript_symbols::Frame]>,
    generation: u64,
}

impl Frame {
    pub(crate) fn place(&self) -> &kscript_symbols::Frame {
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

    pub fn column(&self) -> Option<u32> {
        self.place().column
    }

    /// Whether only the moment tells the two apart.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |frame: &Self| (frame.core, frame.pc, frame.scope, frame.level, frame.index);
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
    /// Changes whenever the program moves.
    generation: u64,
    /// The highest so far.
    generations: u64,
    /// The instruction that a core stopped just after, which is then shown as its place.
    pub anchor: Option<(CoreId, Address)>,
    /// The core that is at a breakpoint or at the end of a step, and how many inlined calls that start there it is
    /// shown as not having entered yet.
    pub asked_for: Option<(CoreId, usize)>,
    /// The frame of the focused core that the user chose, by its index.
    pub selected: Option<usize>,
    pub returned: Option<Handle>,
    /// The watchpoint's hit or the `swbrk()` that the run stopped after.
    pub after: Option<Event>,
    stacks: FxHashMap<CoreId, Vec<Activation>>,
    places: FxHashMap<u64, Rc<[kscript_symbols::Frame]>>,
}

impl Frames {
    /// The program is about to move.
    #[inline]
    pub fn forget(&mut self) {
        self.generations += 1;
        self.generation = self.generations;
        (self.anchor, self.asked_for, self.selected) = (None, None, None);
        (self.returned, self.after) = (None, None);
        self.forget_stacks();
    }

    /// Gives what the present stop has, for [`Self::come_back`].
    pub fn leave(&mut self) -> Self {
        let places = std::mem::take(&mut self.places);
        let present = std::mem::replace(self, Self { places, generations: self.generations, ..Self::default() });
        self.forget();
        present
    }

    pub fn come_back(&mut self, present: Self) {
        *self = Self { places: std::mem::take(&mut self.places), generations: self.generations, ..present };
    }

    pub fn unentered(&self, core: CoreId) -> usize {
        self.asked_for.filter(|&(asked, _)| asked == core).map_or(0, |(_, unentered)| unentered)
    }

    /// Memory or a register has changed.
    #[inline]
    pub fn forget_stacks(&mut self) {
        if !self.stacks.is_empty() {
            self.stacks.clear();
        }
    }
}

pub(crate) fn is_in_header(place: &kscript_symbols::Frame) -> bool {
    let folder = place.file.as_ref().and_then(|file| file.name.strip_suffix(kscript_sdk::HEADER));
    folder.is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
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
            && let Some(caller) = self.context(core, &stack[stack.len() - 1]).unwind()
        {
            stack.push(caller);
        }
        let found = stack.get(level).cloned();
        self.frames.stacks.insert(core, stack);
        Ok(found)
    }

    /// The first from this level out that will be returned to.
    pub(crate) fn real_activation(&mut self, core: CoreId, level: usize) -> Result<Option<Activation>> {
        let mut activation = self.activation(core, level)?;
        while let Some(caller) = activation.as_ref().and_then(|activation| activation.replaced_in.clone()) {
            activation = Some(Rc::unwrap_or_clone(caller));
        }
        Ok(activation)
    }

    pub(crate) fn places(&mut self, pc: u64) -> Rc<[kscript_symbols::Frame]> {
        self.frames.places.entry(pc).or_insert_with(|| self.symbols.frames_at(pc).into()).clone()
    }

    /// The innermost frame of one activation.
    fn frame(&mut self, core: CoreId, level: usize, activation: &Activation) -> Frame {
        let anchor = self.frames.anchor.filter(|&(anchored, _)| anchored == core && level == 0);
        let scope = Scope {
            source_pc: anchor.map_or(activation.lookup_pc(), |(_, pc)| pc.0),
            ..Scope::at(activation.lookup_pc())
        };
        let places = self.places(scope.source_pc);
        Frame {
            core,
            pc: Address(activation.pc),
            touch: None,
            index: 0,
            has_left: activation.replaced_in.is_some(),
            scope,
            level,
            places,
            generation: self.frames.generation,
        }
    }

    /// The first frame of the core for which `wanted` holds.
    pub(crate) fn find_frame(&mut self, core: CoreId, mut wanted: impl FnMut(&Frame) -> bool) -> Result<Option<Frame>> {
        let (mut level, mut index) = (0, 0);
        while let Some(activation) = self.activation(core, level)? {
            let mut frame = self.frame(core, level, &activation);
            let first = if level == 0 { self.frames.unentered(core).min(frame.places.len() - 1) } else { 0 };
            for inlined in first..frame.places.len() {
                (frame.scope.inlined, frame.index) = (inlined, index);
                index += 1;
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
        let is_anywhere =
            self.frames.asked_for.is_some_and(|(asked, _)| asked == core) || !self.symbols.has_debug_info();
        let runtime = self.program.runtime.clone();
        let is_own = |frame: &Frame| {
            frame.file().or(frame.function().filter(|_| is_anywhere)).is_some()
                && !is_in_header(frame.place())
                && !runtime.contains(&frame.scope.source_pc)
        };
        self.find_frame(core, is_own)?.map_or_else(|| self.find_frame(core, |_| true), |frame| Ok(Some(frame)))
    }

    /// The frame that the debugger's own calls use.
    pub fn focused_frame(&mut self) -> Result<Option<Frame>> {
        match self.frames.selected {
            Some(index) => self.find_frame(self.focus, |frame| frame.index == index),
            None => self.place(self.focus),
        }
    }

    /// Makes that one of the focused core's frames, until the program or the focus moves.
    pub fn select_frame(&mut self, index: usize) -> Result<()> {
        if self.find_frame(self.focus, |frame| frame.index == index)?.is_none() {
            return match self.backtrace()?.len() {
                0 => refuse!("core {} is in no function, so it has no frames", self.focus),
                count @ MAX_DEPTH.. => {
                    refuse!("only the innermost {MAX_DEPTH} calls are read, which end at frame {}", count - 1)
                }
                count => refuse!("there is no frame {index}: the outermost is {}", count - 1),
            };
        }
        self.frames.selected = Some(index);
        Ok(())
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
