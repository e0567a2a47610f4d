//! Tracks which bytes have been decoded as instructions, so that a change to them is noticed.
//!
//! It knows only ranges of addresses, and nothing of what was made from them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pages::{PAGE_BITS, PAGE_SIZE, pages_of};
use super::space::{AddressSpace, Frame};
use crate::base::{Access, CoreId, ProcessId};

/// The decoded code in one page.
struct Span {
    /// A range that covers it all. It may reach into a neighbour.
    bytes: Range<u64>,
    /// The count of marks when the last of it was decoded.
    stamp: u64,
}

/// Where the decoded code is, and which of it has changed.
///
/// All processes share the decoded code, which always holds for the current one. At a switch, whatever the next process
/// does not have at the same address is *foreign*, and must be dropped.
#[derive(Default)]
pub(super) struct DecodedCode {
    spans: FxHashMap<u64, Span>,
    marks: u64,
    /// The count of marks when each process was last the current one. Older code is known to hold for it.
    verified: FxHashMap<ProcessId, u64>,
    /// The pages at which code was decoded from each page of shared memory, which may be written at other addresses.
    shared: FxHashMap<Frame, Vec<u64>>,
    /// A range that covers all the decoded code that has changed since `take_overwritten`.
    overwritten: Option<Range<u64>>,
    foreign: Vec<Range<u64>>,
}

/// The smallest range that covers two others.
fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// A core's view of an address space.
pub(super) type View<'a> = (&'a AddressSpace, CoreId);

/// Whether the part of a span in its own page is the same in two views, and executable in the new one.
fn holds_in(page: u64, span: &Range<u64>, (old, old_core): View, (new, new_core): View) -> bool {
    let page_start = page << PAGE_BITS;
    let part = span.start.saturating_sub(page_start) as usize..PAGE_SIZE.min((span.end - page_start) as usize);
    new.check(new_core, Access::Execute, span.start, span.end - span.start).is_ok()
        && match (old.page(old_core, page), new.page(new_core, page)) {
            (Some(before), Some(after)) => std::ptr::eq(before, after) || before[part.clone()] == after[part],
            _ => false,
        }
}

impl DecodedCode {
    pub fn mark(&mut self, bytes: &Range<u64>) {
        self.marks += 1;
        for page in pages_of(bytes) {
            let span = self.spans.entry(page).or_insert(Span { bytes: bytes.clone(), stamp: 0 });
            *span = Span { bytes: hull(&span.bytes, bytes), stamp: self.marks };
        }
    }

    /// Notes that a page with decoded code is one of shared memory. Returns whether that is news.
    pub fn mark_shared(&mut self, frame: Frame, page: u64) -> bool {
        let pages = self.shared.entry(frame).or_default();
        let is_news = !pages.contains(&page);
        if is_news {
            pages.push(page);
        }
        is_news
    }

    /// Gives a range that covers the page's decoded code, if it has any.
    pub fn bytes_in(&self, page: u64) -> Option<Range<u64>> {
        self.spans.get(&page).map(|span| span.bytes.clone())
    }

    pub fn is_in_shared(&self, frame: Frame) -> bool {
        self.shared.contains_key(&frame)
    }

    /// Notes a write within one page. Returns whether it may have changed decoded code.
    pub fn note_write(&mut self, page: u64, bytes: &Range<u64>) -> bool {
        let touches = |Span { bytes: span, .. }: &Span| span.start < bytes.end && bytes.start < span.end;
        let is_code = self.spans.get(&page).is_some_and(touches);
        if is_code {
            self.add_overwritten(bytes);
        }
        is_code
    }

    /// Notes a change to the pages of shared memory that `is_changed` picks. Returns whether any had decoded code.
    pub fn note_shared_change(&mut self, is_changed: impl Fn(&Frame) -> bool) -> bool {
        let pages: Vec<_> = self.shared.extract_if(|frame, _| is_changed(frame)).flat_map(|(_, pages)| pages).collect();
        for page in &pages {
            self.add_overwritten(&(page << PAGE_BITS..(page + 1) << PAGE_BITS));
        }
        !pages.is_empty()
    }

    /// Notes that a range was unmapped, discarded or given other permissions. Returns whether it held decoded code.
    pub fn note_remapping(&mut self, bytes: &Range<u64>) -> bool {
        let pages = pages_of(bytes);
        let count = self.spans.len();
        if pages.end - pages.start < count as u64 {
            pages.for_each(|page| _ = self.spans.remove(&page));
        } else {
            self.spans.retain(|page, _| !pages.contains(page));
        }
        let had_code = self.spans.len() < count;
        if had_code {
            self.add_overwritten(bytes);
        }
        had_code
    }

    fn add_overwritten(&mut self, bytes: &Range<u64>) {
        self.overwritten = Some(hull(self.overwritten.as_ref().unwrap_or(bytes), bytes));
    }

    pub fn take_overwritten(&mut self) -> Option<Range<u64>> {
        self.overwritten.take()
    }

    /// Notes a switch from one core's process to another's, and sets aside the code that is foreign to the second.
    pub fn switch(&mut self, space: &AddressSpace, from: CoreId, to: CoreId) {
        self.verified.insert(space.owner(from), self.marks);
        let verified = self.verified.get(&space.owner(to)).copied().unwrap_or(0);
        let mut foreign: Vec<_> = self.shared.drain().flat_map(|(_, pages)| pages).collect();
        let is_foreign = |page, span: &Span| {
            space.frame(to, page).is_some() || !holds_in(page, &span.bytes, (space, from), (space, to))
        };
        let unverified = self.spans.iter().filter(|(_, span)| span.stamp > verified);
        foreign.extend(unverified.filter(|&(&page, span)| is_foreign(page, span)).map(|(page, _)| page));
        foreign.sort_unstable();
        // Each range costs the cache of blocks a walk, so neighbours are joined.
        for run in foreign.chunk_by(|a, b| b - a <= 1) {
            self.foreign.push(run[0] << PAGE_BITS..(run[run.len() - 1] + 1) << PAGE_BITS);
        }
        foreign.iter().for_each(|page| _ = self.spans.remove(page));
    }

    /// Notes that a process has just been made as an exact copy of the current one.
    pub fn note_copy(&mut self, process: ProcessId) {
        self.verified.insert(process, self.marks);
    }

    /// Forgets what code is known to hold for a process that is not the current one.
    pub fn forget(&mut self, process: ProcessId) {
        self.verified.remove(&process);
    }

    #[inline]
    pub fn take_foreign(&mut self) -> Option<Range<u64>> {
        self.foreign.pop()
    }

    /// Returns whether the code of an old view is the same in a new one, and still executable. If it is not, all the
    /// marks are dropped.
    pub fn keep_if_same(&mut self, old: View, new: View) -> bool {
        let holds = |page, span: &Span| new.0.frame(new.1, page).is_none() && holds_in(page, &span.bytes, old, new);
        let is_same = self.shared.is_empty() && self.spans.iter().all(|(&page, span)| holds(page, span));
        self.verified.clear();
        if !is_same {
            self.spans.clear();
            self.shared.clear();
        }
        is_same
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_across_two_pages_is_tracked_in_both() {
        let mut code = DecodedCode::default();
        code.mark(&(0x1ffe..0x2002));
        assert!(!code.note_write(2, &(0x2002..0x2004)));
        assert!(code.note_write(2, &(0x2001..0x2002)));
        assert!(code.note_write(1, &(0x1ff8..0x1fff)));
        assert_eq!(code.take_overwritten(), Some(0x1ff8..0x2002));
        assert_eq!(code.take_overwritten(), None);
    }

    #[test]
    fn a_remapping_counts_only_if_one_of_its_pages_has_code() {
        let mut code = DecodedCode::default();
        code.mark(&(0x2010..0x2020));
        assert!(!code.note_remapping(&(0x1000..0x2000)));
        assert!(code.note_remapping(&(0x1000..0x3000)));
    }
}
