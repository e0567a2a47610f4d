//! Records a stretch of the run, so that it can be read backwards. It does not know what is sought.

use std::ops::Range;

use kscript_isa::opcode::Atomic;
use kscript_isa::{Flow, Opcode};
use kscript_machine::observe::{
    Happening, Instructions, News, Observer, Op, Operands, Paused, Still, Then, Turn, View,
};
use kscript_machine::{Access, Agnostic, CoreId, Event, Input, RegionKind, System, Time, Transfer};
use rustc_hash::FxHashMap;

use super::graph::SiteId;
use crate::guest::lanes::compact_hull;

/// A stretch is short enough for its tape to take about this many bytes at most.
const MAX_BYTES: usize = 64 << 20;
/// An instruction reads at most this many vector registers.
const MAX_REGISTERS_READ: usize = 25;

/// One run of an instruction.
pub(super) struct Executed {
    pub site: SiteId,
    pub core: CoreId,
    pub time: Time,
    pub still: Still,
    /// For a store, this holds the addresses that it writes. For another vector instruction, it holds the bits of the
    /// registers that it writes.
    pub written: Range<u64>,
    /// Whether the machine answers the instruction in `a0`.
    pub is_served: bool,
    /// What an atomic found in memory.
    pub found: u64,
}

pub(super) enum Entry {
    Instruction(Executed),
    Landing(Box<Transfer>),
    /// The script or a service has written or mapped these bytes, as this core sees memory.
    Given(CoreId, Range<u64>, Time),
    /// A launch has made the registers, local memory and these stacks anew.
    Launch(Vec<Range<u64>>, Time),
}

/// The observer that records a stretch. It serves for one stretch after another.
#[derive(Default)]
pub struct Tape {
    pub(super) entries: Vec<Entry>,
    /// The lanes that the vector instructions have read.
    pub(super) bytes: Vec<u8>,
    /// Each instruction of any stretch so far, by its site.
    pub(super) ops: Vec<Op>,
    sites: FxHashMap<(u64, u32), SiteId>,
    in_flight: Vec<Transfer>,
    fills_agnostic_lanes: bool,
    core: CoreId,
    /// The instruction at this time is shown, but does not run.
    end: Time,
}

impl Tape {
    /// Gives the most instructions that a stretch should have, for vector registers of this many bytes.
    pub fn longest_stretch(vlenb: usize) -> u64 {
        (MAX_BYTES / (size_of::<Entry>() + MAX_REGISTERS_READ * vlenb)) as u64
    }

    /// Starts a stretch at the system's present time.
    pub fn begin(&mut self, system: &System, end: Time) {
        self.entries.clear();
        self.bytes.clear();
        self.in_flight = (0..system.core_count()).flat_map(|core| system.transfers(CoreId(core))).cloned().collect();
        self.in_flight.sort_by_key(|transfer| transfer.started);
        (self.end, self.fills_agnostic_lanes) = (end, system.agnostic() != Agnostic::Keep);
    }

    /// Records the transfers that have landed since the last call. It must also be called at the end of a stretch.
    pub fn note_landings(&mut self, system: &System) {
        let has_landed = |it: &mut Transfer| !system.transfers(it.core).any(|other| other.started == it.started);
        self.entries.extend(self.in_flight.extract_if(.., has_landed).map(|transfer| Entry::Landing(transfer.into())));
    }

    fn written(&self, view: &View, operands: Option<&Operands>) -> Range<u64> {
        let row = view.op.row;
        match operands {
            Some(operands) if row.flow == Flow::Store => compact_hull(view, operands).unwrap_or(0..u64::MAX),
            Some(Operands { rd, field_stride, .. }) => {
                let end = rd.bits().end + usize::from(row.form.fields - 1) * field_stride;
                // A group has at most eight registers, and there are as many bytes in 32 of them as bits in four.
                let end = if self.fills_agnostic_lanes { rd.start + 2 * view.vectors().len() } else { end };
                rd.start as u64..end as u64
            }
            None => match row.opcode {
                Opcode::Atomic(Atomic::Sc) if !view.is_reserved() => 0..0,
                Opcode::Atomic(Atomic::Amocas) if !view.would_swap() => 0..0,
                _ if row.effects.writes_memory => view.address()..view.address().saturating_add(row.form.bytes.into()),
                _ => 0..0,
            },
        }
    }
}

impl Instructions for Tape {
    #[inline]
    fn before(&mut self, view: &View) -> Then {
        // An instruction that did not retire has the same time as the next one.
        self.entries.pop_if(|last| matches!(last, Entry::Instruction(last) if last.time == view.time));
        if view.time >= self.end {
            return Then::Run;
        }
        let (op, row) = (view.op, view.op.row);
        let site = *self.sites.entry((op.pc, op.word)).or_insert_with(|| {
            self.ops.push(op.clone());
            self.ops.len() as SiteId - 1
        });
        let operands = if row.is_vector() { view.operands() } else { None };
        let found = (row.flow == Flow::Atomic).then(|| view.peek(view.address(), usize::from(row.form.bytes).min(8)));
        self.entries.push(Entry::Instruction(Executed {
            site,
            core: self.core,
            time: view.time,
            still: Still::of(view, operands.as_ref(), &mut self.bytes),
            written: self.written(view, operands.as_ref()),
            is_served: row.flow == Flow::System && view.gives_result(),
            found: found.flatten().unwrap_or(0),
        }));
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline]
    fn skips_plain(&self, _: Time, _: u64) -> bool {
        false
    }
}

impl Observer for Tape {
    fn before_turn(&mut self, system: &System) {
        self.note_landings(system);
    }

    fn turn(&mut self, turn: Turn) -> Paused {
        self.core = turn.core();
        turn.run(self)
    }

    fn notice(&mut self, system: &System, news: News) -> Option<Event> {
        let now = system.time();
        match news {
            News::Turn { core, happenings, .. } => {
                for happening in happenings {
                    match happening {
                        Happening::Transfer(transfer) => self.in_flight.push(transfer.clone()),
                        Happening::Touched { access: Access::Write, bytes } | Happening::Mapped(bytes) => {
                            self.entries.push(Entry::Given(core, bytes.clone(), now));
                        }
                        _ => {}
                    }
                }
            }
            News::Input(input) => {
                self.note_landings(system);
                match input {
                    Input::Write { core, address, bytes } => {
                        self.entries.push(Entry::Given(*core, address.0..address.0 + bytes.len() as u64, now));
                    }
                    Input::Launch(_) => {
                        let stacks = system.regions().iter().filter(|it| matches!(it.kind, RegionKind::Stack(_)));
                        self.entries.push(Entry::Launch(stacks.map(|it| it.start.0..it.end().0).collect(), now));
                    }
                    _ => {}
                }
            }
        }
        None
    }
}
