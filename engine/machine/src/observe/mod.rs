//! What an observer sees: each instruction before it runs, and what the device does besides.
//!
//! An observer is no part of the state, and can change nothing. It can only pause the run.

mod scratch;
mod view;

use std::any::Any;
use std::ops::Range;

pub use scratch::Scratch;
pub use view::View;

pub use crate::interpreter::Op;
pub use crate::interpreter::ieee::Format;
pub use crate::interpreter::vector::{Lanes, Operands, mask_runs};

use crate::blocks::{Blocks, Pause};
use crate::hart::Core;
use crate::memory::Memory;
use crate::{Access, CoreId, Event, Fault, Input, Machine, Position, Time, Transfer};

pub trait Observer: Any {
    /// Calls [`Turn::run`], which is then compiled for the observer's own type.
    fn turn(&mut self, turn: Turn) -> Paused;

    /// Gets what happened at the end of a turn, in order, or an input. It may give an event to pause the run with.
    fn notice(&mut self, machine: &Machine, news: News) -> Option<Event>;
}

pub trait Instructions {
    /// An instruction that pauses, faults or asks for an answer is shown again when it is retried.
    fn before(&mut self, view: &View) -> Then;

    fn after(&mut self, view: &View);

    /// Whether it can do without the plain instructions that come next: branches, `vsetvl`, and scalar work that touches no
    /// memory, does no float arithmetic and leaves `sp` alone. They then run at the interpreter's full speed.
    fn skips_plain(&self, time: Time) -> bool;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Then {
    Run,
    /// Run it and show the result. It must touch no memory.
    Look,
    Pause,
}

/// The argument registers that a call of the machine reads, counted from `a0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arguments {
    /// One of the header's calls reads this many.
    Device(u8),
    /// A system call or a semihosting operation reads this many.
    System(u8),
    /// The low byte of this register is the program's exit code.
    ExitCode { register: u8 },
}

pub enum News<'a> {
    Input(&'a Input),
    /// The turn's last instruction was at `pc` and ran at `time`, or is there now if it did not retire.
    Turn {
        core: CoreId,
        pc: u64,
        time: Time,
        happenings: &'a [Happening],
    },
}

/// What the machine did for an instruction that it served.
#[derive(Clone, Debug)]
pub enum Happening {
    Touched {
        access: Access,
        bytes: Range<u64>,
    },
    /// What was read for it has been printed or dumped.
    Printed,
    /// The program ends, and these bytes of memory decide its exit code. `asked` is the time of the instruction that
    /// asked for that, if it was an earlier one.
    Exited {
        bytes: Range<u64>,
        asked: Option<Time>,
    },
    /// These bytes are new, or zeros again.
    Mapped(Range<u64>),
    Unmapped(Range<u64>),
    Transfer(Transfer),
    Awaited {
        tag: u8,
    },
    Barrier,
    Signal(u8),
    Wait(u8),
    Spawned(CoreId),
    Mark {
        starts: bool,
        /// One of the header's `ks_pipe`.
        pipe: u64,
        id: i64,
    },
    Fault(Fault),
}

pub struct Turn<'a> {
    pub(crate) blocks: &'a mut Blocks,
    pub(crate) core: &'a mut Core,
    pub(crate) memory: &'a mut Memory,
    pub(crate) time: Time,
    pub(crate) budget: u64,
    pub(crate) passed: bool,
}

pub struct Paused(pub(crate) Pause);

impl Turn<'_> {
    pub fn core(&self) -> CoreId {
        self.core.id
    }

    /// At full speed, for a core that is of no interest.
    pub fn run_unobserved(self) -> Paused {
        Paused(self.blocks.run(self.core, self.memory, self.budget, self.passed))
    }

    #[inline]
    pub fn run(self, observer: &mut impl Instructions) -> Paused {
        let Self { blocks, core, memory, time, budget, passed } = self;
        Paused(blocks.run_observed(core, memory, budget, passed, time, observer))
    }
}

impl Machine {
    /// For the frontier. It should have seen the run up to there: see [`Self::show_past`].
    pub fn set_observer(&mut self, observer: Box<dyn Observer>) {
        self.observers[0] = Some(observer);
    }

    pub fn observer<T: Observer>(&self) -> Option<&T> {
        (self.observers[0].as_deref()? as &dyn Any).downcast_ref()
    }

    pub fn observer_mut<T: Observer>(&mut self) -> Option<&mut T> {
        (self.observers[0].as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Replays up to a position, for another observer.
    pub fn show_past<T: Observer>(&mut self, observer: Box<T>, to: Position) -> Option<Box<T>> {
        self.observers[1] = Some(observer);
        while self.replay(to, None).is_some() {}
        (self.observers[1].take()? as Box<dyn Any>).downcast().ok()
    }

    #[inline]
    pub(crate) fn is_unobserved(&self) -> bool {
        self.observers[usize::from(self.history.is_past())].is_none()
    }

    #[inline]
    fn present_observer(&mut self) -> &mut Option<Box<dyn Observer>> {
        &mut self.observers[usize::from(self.history.is_past())]
    }

    /// Whether something will happen without any core's doing.
    pub fn has_something_due(&self) -> bool {
        self.state.next_due() != Time::NEVER
    }

    pub(crate) fn tell(&mut self, happening: Happening) {
        if !self.is_unobserved() {
            self.happenings.push(happening);
        }
    }

    /// Does a service's work, noting the memory that it touches.
    pub(crate) fn with_journal<T, E>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        if self.is_unobserved() {
            return work(self);
        }
        self.memory.open_journal();
        let result = work(self);
        let touched = self.memory.close_journal().into_iter().filter(|_| result.is_ok());
        self.happenings.extend(touched.map(|(access, bytes)| Happening::Touched { access, bytes }));
        result
    }

    pub(crate) fn show(&mut self, news: News) {
        if let Some(mut observer) = self.present_observer().take() {
            let event = observer.notice(self, news);
            self.events.extend(event);
            *self.present_observer() = Some(observer);
        }
    }

    pub(crate) fn show_turn(&mut self, core: CoreId, pc: u64, time: Time) {
        if !self.is_unobserved() {
            let happenings = std::mem::take(&mut self.happenings);
            self.show(News::Turn { core, pc, time, happenings: &happenings });
        }
    }
}
