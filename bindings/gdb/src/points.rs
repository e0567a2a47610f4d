//! The breakpoints and watchpoints that one client has set, each with the debugger's id for it. It does not know
//! packets.

use kscript_debugger::{Address, BreakpointId, Debugger, Result, Trigger, Watched};
use kscript_remote::Point;

struct Entry {
    kind: Point,
    address: u64,
    size: u64,
    id: BreakpointId,
    /// A client removes its breakpoints at every stop and inserts them again, so a removed one is only disabled.
    is_enabled: bool,
}

#[derive(Default)]
pub(crate) struct Points {
    entries: Vec<Entry>,
}

impl Points {
    /// Sets a breakpoint or a watchpoint. As the protocol requires, setting it twice is the same as setting it once.
    pub fn insert(&mut self, debugger: &mut Debugger, kind: Point, address: u64, size: u64) -> Result<()> {
        if let Some(index) = self.position(kind, address, size) {
            return self.set_enabled(debugger, index, true);
        }
        let id = if kind.is_breakpoint() {
            debugger.add_bare_breakpoint(Address(address))?
        } else {
            let on_read = kind != Point::Write;
            let on_write = kind != Point::Read;
            debugger.add_watchpoint(Watched::Range(Address(address), size), on_read, on_write, Trigger::default())?
        };
        self.entries.push(Entry { kind, address, size, id, is_enabled: true });
        Ok(())
    }

    /// Removes a breakpoint or a watchpoint, if it is set.
    pub fn remove(&mut self, debugger: &mut Debugger, kind: Point, address: u64, size: u64) -> Result<()> {
        match self.position(kind, address, size) {
            Some(index) if kind.is_breakpoint() => self.set_enabled(debugger, index, false),
            Some(index) => debugger.delete(self.entries.remove(index).id),
            None => Ok(()),
        }
    }

    /// Deletes all of the client's points, so that the next client meets none of them.
    pub fn clear(&mut self, debugger: &mut Debugger) {
        for entry in self.entries.drain(..) {
            _ = debugger.delete(entry.id);
        }
    }

    pub fn has_breakpoint_at(&self, address: u64) -> bool {
        self.entries.iter().any(|entry| entry.kind.is_breakpoint() && entry.is_enabled && entry.address == address)
    }

    /// Returns the kind of the point with this id. It is `None` if the client did not set it, as when a script did.
    pub fn kind_of(&self, id: BreakpointId) -> Option<Point> {
        self.entries.iter().find(|entry| entry.id == id).map(|entry| entry.kind)
    }

    /// Finds a point. A breakpoint's size is only the length of its instruction, so it is not compared.
    fn position(&self, kind: Point, address: u64, size: u64) -> Option<usize> {
        self.entries.iter().position(|entry| {
            entry.kind == kind && entry.address == address && (kind.is_breakpoint() || entry.size == size)
        })
    }

    fn set_enabled(&mut self, debugger: &mut Debugger, index: usize, is_enabled: bool) -> Result<()> {
        let entry = &mut self.entries[index];
        entry.is_enabled = is_enabled;
        debugger.enable(entry.id, is_enabled)
    }
}

#[cfg(test)]
mod tests {
    use kscript_debugger::{Motion, Reason};

    use super::*;
    use crate::fixture::{address_of, crew};

    #[test]
    fn one_removal_undoes_any_number_of_insertions() {
        const ENTRY: u64 = 0x8000_0000;
        let session = crew();
        let mut points = Points::default();
        points.insert(&mut session.debugger(), Point::Software, ENTRY, 2).unwrap();
        points.insert(&mut session.debugger(), Point::Software, ENTRY, 4).unwrap();
        assert!(points.has_breakpoint_at(ENTRY));
        points.remove(&mut session.debugger(), Point::Software, ENTRY, 2).unwrap();
        assert!(!points.has_breakpoint_at(ENTRY));
    }

    #[test]
    fn a_watchpoint_stops_runs_until_the_points_are_cleared() {
        let session = crew();
        let total = address_of(&session, "total");
        let mut points = Points::default();
        points.insert(&mut session.debugger(), Point::Read, total, 8).unwrap();
        let stop = session.debugger().go(Motion::Resume).unwrap();
        assert_eq!(points.kind_of(stop.breakpoint.unwrap()), Some(Point::Read));
        points.clear(&mut session.debugger());
        assert_eq!(session.debugger().go(Motion::Resume).unwrap().reason, Reason::Swbrk);
    }
}
