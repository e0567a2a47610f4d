//! Finds which accesses of a remote target's cores have hit its watchpoints.

use std::ops::Range;

use kscript_machine::isa::{self, Flow};
use kscript_machine::{Access, Address, CoreId, Event, Register, Status, Watch, WatchHit, WatchId};
use kscript_remote::{Point, Resumption};

use super::Remote;
use super::run::{Outcome, WantsHalt};
use crate::Result;
use crate::target::{State, Target};

impl Remote {
    fn hits(&self, core: CoreId, pc: u64, access: Access, bytes: Range<u64>) -> Vec<Event> {
        let hit = |&(id, Watch { start, size, reads, writes }): &(WatchId, Watch)| {
            let (first, end) = (start.0.max(bytes.start), start.0.saturating_add(size).min(bytes.end));
            let is_hit = first < end && if access == Access::Read { reads } else { writes };
            let (address, pc) = (Address(first), Address(pc));
            is_hit.then(|| {
                Event::Watch(WatchHit { id, core, access, address, size: end - first, pc, by_transfer: false })
            })
        };
        self.points.watches.iter().filter_map(hit).collect()
    }

    /// Those that the core's next instruction makes, if it reads or writes one scalar.
    pub(super) fn next_hits(&mut self, core: CoreId) -> Result<Vec<Event>> {
        let pc = self.pc(core)?;
        let bits = self.instruction(pc).unwrap_or(0);
        let Some(decoded) = isa::decode(self.xlen, bits).filter(|decoded| !decoded.row.is_vector()) else {
            return Ok(Vec::new());
        };
        let (access, offset) = match decoded.row.flow {
            Flow::Load => (Access::Read, decoded.immediate),
            Flow::Store => (Access::Write, decoded.immediate),
            Flow::Atomic => (if decoded.row.name.starts_with("lr.") { Access::Read } else { Access::Write }, 0),
            _ => return Ok(Vec::new()),
        };
        let start =
            self.xlen.unsigned(self.register(core, Register::X(decoded.rs1))?.wrapping_add_signed(offset.into()));
        Ok(self.hits(core, pc, access, start..start.saturating_add(1 << (decoded.word >> 12 & 3))))
    }

    /// For a vector or a transfer, where only the stub knows.
    pub(super) fn named_hits(&self, core: CoreId, pc: u64, watch: Option<(Point, u64)>) -> Vec<Event> {
        let Some((point, address)) = watch else { return Vec::new() };
        let accesses = if point == Point::Read { &[Access::Read][..] } else { &[Access::Write, Access::Read] };
        let mut each = accesses.iter().map(|&access| self.hits(core, pc, access, address..address.saturating_add(1)));
        each.find(|hits| !hits.is_empty()).unwrap_or_default()
    }

    /// RISC-V reports a watchpoint before the access, so that is then made with none armed.
    pub(super) fn finish_access(&mut self, core: CoreId, hits: Vec<Event>, wants_halt: WantsHalt) -> Result<Outcome> {
        let pc = self.pc(core)?;
        let outcome = self.arm_watches(false).and_then(|()| self.step(core, false, wants_halt))?;
        // If the echo of an earlier trap has come first, the access will trap again.
        if !self.is_qemu_board || self.exit_code.is_some() || self.pc(core)? != pc {
            self.events.extend(hits);
        }
        Ok(outcome)
    }

    /// Of the cores that trap at once, QEMU's boards report one. Another that is at a watchpoint keeps a pointer to it and
    /// goes past it unseen, and if it is lifted, that core may get an exception. A step while it is armed clears that.
    pub(super) fn untold_hits(&mut self, told: CoreId, wants_halt: WantsHalt) -> Result<Vec<Event>> {
        let mut all = Vec::new();
        if !self.is_qemu_board || !self.has_armed_watches() {
            return Ok(all);
        }
        for core in (0..self.core_count()).map(CoreId) {
            if core == told || self.status(core) != Status::Ready {
                continue;
            }
            let (pc, hits) = (self.pc(core)?, self.next_hits(core)?);
            let row =
                self.instruction(pc).ok().and_then(|bits| isa::decode(self.xlen, bits)).map(|decoded| decoded.row);
            let is_vector = row.is_some_and(|row| row.is_vector() && matches!(row.flow, Flow::Load | Flow::Store));
            if hits.is_empty() && !is_vector || self.points.breakpoints.contains(&pc) {
                continue;
            }
            let how = Resumption { thread: self.thread(core)?, steps: true, signal: None, with_others: false };
            let Some(stop) = self.let_go(how, wants_halt)? else { break };
            // One that stays had not trapped yet, and will again. One that has moved still owes a trap.
            if self.pc(core)? != pc {
                all.extend(if is_vector { self.named_hits(core, pc, stop.watch) } else { hits });
                self.cores[core.index()].has_raced = true;
            }
        }
        self.current = told;
        Ok(all)
    }
}
