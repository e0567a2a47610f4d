//! Lists a process's mappings as Linux counts them. It knows nothing of the text of `/proc/self/maps`.

use std::ops::Range;

use super::PAGE;
use crate::base::Access;
use crate::memory::{Backing, Memory, RegionKind, Source};

/// A run of pages with the same permissions and the same file behind them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::os::linux) struct MapEntry {
    pub pages: Range<u64>,
    pub read: bool,
    pub write: bool,
    pub execute: bool,
    pub is_shared: bool,
    /// The offset of the first page in its file.
    pub offset: u64,
    /// A file's path, `[heap]`, `[stack]`, or nothing.
    pub name: Vec<u8>,
}

/// Lists the selected core's mappings in order. The main stack is the one that holds `first_sp`.
pub(super) fn list(memory: &Memory, heap: Option<&Range<u64>>, first_sp: u64) -> Vec<MapEntry> {
    let mut entries: Vec<MapEntry> = Vec::new();
    for region in memory.regions() {
        let is_main_stack =
            matches!(region.kind, RegionKind::Stack(_)) && (region.start.0..region.end().0).contains(&first_sp);
        // A page that two segments share is listed with the first.
        let mut start = entries.last().map_or(0, |last| last.pages.end).max(region.start.0 - region.start.0 % PAGE);
        while start < region.end().0 {
            let (kind, end) = memory.protection(region, start);
            let (end, backing) = first_run(memory, start..end.next_multiple_of(PAGE));
            let name: &[u8] = match backing {
                Some(backing) => &backing.path,
                None if is_main_stack => b"[stack]",
                None if heap.is_some_and(|heap| heap.start < end && start < heap.end) => b"[heap]",
                None => b"",
            };
            entries.push(MapEntry {
                pages: start..end,
                read: kind.allows(Access::Read),
                write: kind.allows(Access::Write),
                execute: kind.allows(Access::Execute),
                is_shared: matches!(backing, Some(Backing { source: Source::Shared { .. }, .. })),
                offset: backing.map_or(0, |backing| backing.offset_at(start)),
                name: name.into(),
            });
            start = end;
        }
    }
    entries
}

/// Gives the end of the first run of these pages that has one backing or none, and that backing.
fn first_run(memory: &Memory, pages: Range<u64>) -> (u64, Option<&Backing>) {
    match memory.backings(&pages).next() {
        Some((run, backing)) if run.start == pages.start => (run.end, Some(backing)),
        Some((run, _)) => (run.start, None),
        None => (pages.end, None),
    }
}
