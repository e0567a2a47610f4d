//! The debugger's state, and its view of the cores.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kscript_machine::{CoreId, Image, Machine, Position, Status, Time, Transfer};
use kscript_symbols::Symbols;

use crate::breakpoints::Breakpoints;
use crate::checks::{Checks, Exceptions};
use crate::frames::Frames;
use crate::host::Host;
use crate::inspect::Expressions;
use crate::launch::Launched;
use crate::libraries::Libraries;
use crate::motion::{Hit, Running};
use crate::output::Streams;
use crate::profile::{Profiled, RunsByAddress, Timing};
use crate::sources::Sources;
use crate::target::Target;
use crate::{Buffer, Error, Frame, Result};

pub struct Debugger {
    pub(crate) target: Box<dyn Target>,
    pub(crate) symbols: Rc<Symbols>,
    pub(crate) program: Program,
    pub(crate) groups: Vec<Group>,
    pub(crate) budget: Option<u64>,
    pub(crate) host: Host,
    pub(crate) warnings: String,

    pub(crate) focus: CoreId,
    pub(crate) breakpoints: Breakpoints,
    pub(crate) start_up: crate::start_up::StartUp,
    /// Up to the frontier.
    pub(crate) launches: Vec<Launched>,
    /// Where each change in the past was made.
    pub(crate) changes: Vec<Position>,
    /// Set from the start of a motion to its stop, and so during its callbacks.
    pub(crate) running: Option<Box<Running>>,
    /// A hit that an error cut short. Its other breakpoints get it when the run goes on.
    pub(crate) unweighed: Option<Hit>,
    pub(crate) streams: Option<Streams>,
    /// While this is set, a run stops.
    pub(crate) interrupt: Option<Arc<AtomicBool>>,
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) checks: Option<Checks>,
    pub(crate) exceptions: Exceptions,
    pub(crate) timing: Timing,
    pub(crate) profiled: Option<Profiled>,
    /// What restarts have dropped, if coverage is wanted.
    pub(crate) restarted: Option<RunsByAddress>,
    pub(crate) sources: Sources,
    /// The names of the types that the user shows, newest last.
    pub(crate) printers: Vec<String>,

    pub(crate) frames: Frames,
    pub(crate) expressions: Expressions,
}

/// What the debugger keeps about the loaded file, beyond its symbols.
pub(crate) struct Program {
    pub image: Image,
    /// With the program's name first.
    pub arguments: Vec<String>,
    pub environment: Vec<String>,
    /// What [`kscript_machine::Launch::library`] needs, once the C library has started up.
    pub library: Option<(u64, u64)>,
    /// The code of the header's runtime, which is never given as the place of a stop.
    pub runtime: Range<u64>,
    /// Found when first needed, which a run with no checks and no profile never does.
    pub libraries: std::cell::OnceCell<Rc<Libraries>>,
}

pub(crate) struct Group {
    pub name: Rc<str>,
    pub cores: Range<u32>,
}

pub struct Core {
    pub id: CoreId,
    /// The name of its group.
    pub group: Rc<str>,
    pub status: Status,
    /// `None` if it is idle or done.
    pub place: Option<Frame>,
}

impl Debugger {
    pub fn machine(&self, purpose: &'static str) -> Result<&Machine> {
        self.target.simulator().ok_or(Error::NeedsSimulator(purpose))
    }

    pub fn machine_mut(&mut self, purpose: &'static str) -> Result<&mut Machine> {
        self.target.simulator_mut().ok_or(Error::NeedsSimulator(purpose))
    }

    /// The cores that the device was made with, as against a program's threads.
    pub(crate) fn device_cores(&self) -> Range<u32> {
        0..self.groups.last().map_or(0, |group| group.cores.end)
    }

    pub fn time(&self) -> Time {
        self.target.time()
    }

    pub fn core(&self, number: i64) -> Result<CoreId> {
        let count = self.target.core_count();
        u32::try_from(number)
            .ok()
            .filter(|&id| id < count)
            .map(CoreId)
            .ok_or(Error::NoCore { core: number, last: count - 1 })
    }

    pub fn cores(&mut self) -> Result<Vec<Core>> {
        let count = self.target.core_count();
        let core = |id| {
            let group = self
                .groups
                .iter()
                .find(|group| group.cores.contains(&id))
                .map_or_else(|| "thread".into(), |group| group.name.clone());
            Ok(Core { id: CoreId(id), group, status: self.target.status(CoreId(id)), place: self.place(CoreId(id))? })
        };
        (0..count).map(core).collect()
    }

    /// Those that have been started and have not landed, oldest first, each with the frame that started it.
    pub fn transfers(&mut self) -> Result<Vec<(Transfer, Option<Frame>)>> {
        let machine = self.machine("a transfer")?;
        let mut all: Vec<_> =
            (0..machine.core_count()).flat_map(|core| machine.transfers(CoreId(core))).cloned().collect();
        all.sort_by_key(|transfer| transfer.started);
        self.excursion(|debugger| {
            let placed = |transfer: Transfer| {
                debugger.go_to_time(transfer.started)?;
                debugger.own_frame(transfer.core).map(|frame| (transfer, frame))
            };
            all.into_iter().map(placed).collect()
        })
    }

    pub fn focus(&self) -> CoreId {
        self.focus
    }

    pub fn set_focus(&mut self, core: CoreId) {
        (self.focus, self.frames.selected) = (core, None);
    }

    /// From now on, a run stops with [`crate::Reason::Interrupt`] while this is set. Whoever sets it also clears it.
    pub fn stop_on(&mut self, interrupt: Arc<AtomicBool>) {
        self.interrupt = Some(interrupt);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|interrupt| interrupt.load(Ordering::Relaxed))
    }
}
