//! A remote target's watchpoints, and which of them an access hits.
//!
//! They are armed in the target only while it runs. This file knows nothing of instructions.

use std::ops::Range;

use kscript_machine::{Access, Address, CoreId, Event, Watch, WatchHit, WatchId};
use kscript_remote::Point;

use super::cores::Cores;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Watchpoints {
    wanted: Vec<(WatchId, Watch)>,
    /// The kind, the start and the size of each watchpoint that is in the target now.
    armed: Vec<(Point, Address, u64)>,
}

fn kind_of(watch: &Watch) -> Point {
    match (watch.reads, watch.writes) {
        (false, _) => Point::Write,
        (true, false) => Point::Read,
        (true, true) => Point::Access,
    }
}

impl Watchpoints {
    /// Adds, changes or removes a watchpoint. A new one is tried at once, since a stub may have none, or only a few.
    pub fn set(&mut self, cores: &mut Cores, id: WatchId, watch: Option<Watch>) -> Result<()> {
        self.wanted.retain(|(known, _)| *known != id);
        let Some(watch) = watch else { return Ok(()) };
        self.wanted.push((id, watch));
        let armed = self.arm(cores);
        let disarmed = self.disarm(cores);
        if armed.is_err() || disarmed.is_err() {
            self.wanted.pop();
        }
        armed.and(disarmed)
    }

    pub fn are_armed(&self) -> bool {
        !self.armed.is_empty()
    }

    pub fn arm(&mut self, cores: &mut Cores) -> Result<()> {
        let wanted = self.wanted.iter().map(|(_, watch)| (kind_of(watch), watch.start, watch.size)).collect();
        self.arm_only(cores, wanted)
    }

    pub fn disarm(&mut self, cores: &mut Cores) -> Result<()> {
        self.arm_only(cores, Vec::new())
    }

    fn arm_only(&mut self, cores: &mut Cores, wanted: Vec<(Point, Address, u64)>) -> Result<()> {
        let others: Vec<_> = self.armed.extract_if(.., |armed| !wanted.contains(armed)).collect();
        for (point, start, size) in others {
            cores.set_point(point, start.0, size, false)?;
        }
        for watch @ (point, start, size) in wanted {
            if !self.armed.contains(&watch) {
                cores.set_point(point, start.0, size, true)?;
                self.armed.push(watch);
            }
        }
        Ok(())
    }

    /// Returns an event for each watchpoint that is hit when the instruction at `pc` accesses these bytes.
    pub fn hits(&self, core: CoreId, pc: u64, access: Access, bytes: Range<u64>) -> Vec<Event> {
        let mut hits = Vec::new();
        for &(id, Watch { start, size, reads, writes }) in &self.wanted {
            let shared = start.0.max(bytes.start)..start.0.saturating_add(size).min(bytes.end);
            let is_watched = if access == Access::Read { reads } else { writes };
            if is_watched && !shared.is_empty() {
                let (address, size) = (Address(shared.start), shared.end - shared.start);
                hits.push(Event::Watch(WatchHit {
                    id,
                    core,
                    access,
                    address,
                    size,
                    pc: Address(pc),
                    by_transfer: false,
                }));
            }
        }
        hits
    }

    /// Returns the hits at the address that a stub named with its stop. Nothing else is known of a vector's or a
    /// transfer's access.
    pub fn hits_named_by_stub(&self, core: CoreId, pc: u64, named: Option<(Point, u64)>) -> Vec<Event> {
        let Some((point, address)) = named else { return Vec::new() };
        let hits = |access| self.hits(core, pc, access, address..address.saturating_add(1));
        let writes = if point == Point::Read { Vec::new() } else { hits(Access::Write) };
        if writes.is_empty() { hits(Access::Read) } else { writes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watching(reads: bool, writes: bool) -> Watchpoints {
        let watch = Watch { start: Address(0x1004), size: 8, reads, writes };
        Watchpoints { wanted: vec![(WatchId(1), watch)], armed: Vec::new() }
    }

    fn accesses(hits: Vec<Event>) -> Vec<(Access, u64, u64)> {
        let access = |event| match event {
            Event::Watch(hit) => (hit.access, hit.address.0, hit.size),
            other => panic!("{other:?} is no hit"),
        };
        hits.into_iter().map(access).collect()
    }

    #[test]
    fn a_hit_has_only_the_watched_bytes_and_needs_the_watched_access() {
        let hits = |access, bytes| accesses(watching(false, true).hits(CoreId(0), 0, access, bytes));
        assert_eq!(hits(Access::Write, 0x1000..0x1008), [(Access::Write, 0x1004, 4)]);
        assert_eq!(hits(Access::Write, 0x1000..0x1004), []);
        assert_eq!(hits(Access::Read, 0x1000..0x1008), []);
    }

    #[test]
    fn an_access_of_unknown_direction_is_a_write_if_writes_are_watched() {
        let hits =
            |writes| accesses(watching(true, writes).hits_named_by_stub(CoreId(0), 0, Some((Point::Access, 0x1004))));
        assert_eq!(hits(true), [(Access::Write, 0x1004, 1)]);
        assert_eq!(hits(false), [(Access::Read, 0x1004, 1)]);
    }
}
