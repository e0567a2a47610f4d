//! Tracks which bytes have been decoded as instructions, so that a change to them is noticed.
//!
//! It knows only ranges of addresses, and nothing of what was made from them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pages::{PAGE_BITS, PAGE_SIZE, pages_of};
use super::space::AddressSpace;
use crate::base::{Access, CoreId};

/// Where the decoded code is, and which of it has changed.
#[derive(Default)]
pub(super) struct DecodedCode {
    /// For each page, a range that covers all the code that was decoded in it. It may reach into a neighbour.
    spans: FxHashMap<u64, Range<u64>>,
    /// A range that covers all the decoded code that has changed since `take_overwritten`.
    overwritten: Option<Range<u64>>,
}

/// The smallest range that covers two others.
fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

impl DecodedCode {
    pub fn mark(&mut self, bytes: &Range<u64>) {
        for page in pages_of(bytes) {
            self.spans.entry(page).and_modify(|span| *span = hull(span, bytes)).or_insert(bytes.clone());
        }
    }

    /// Whether the page has decoded code.
    pub fn is_in(&self, page: u64) -> bool {
        self.spans.contains_key(&page)
    }

    /// Notes a write within one page. Returns whether it may have changed decoded code.
    pub fn note_write(&mut self, page: u64, bytes: &Range<u64>) -> bool {
        let is_code = self.spans.get(&page).is_some_and(|span| span.start < bytes.end && bytes.start < span.end);
        if is_code {
            self.add_overwritten(bytes);
        }
        is_code
    }

    /// Notes that a range was unmapped, zeroed or given other permissions. Returns whether it held decoded code.
    pub fn note_remapping(&mut self, bytes: &Range<u64>) -> bool {
        let pages = pages_of(bytes);
        let has_code = self.spans.keys().any(|page| pages.contains(page));
        if has_code {
            self.add_overwritten(bytes);
        }
        has_code
    }

    fn add_overwritten(&mut self, bytes: &Range<u64>) {
        self.overwritten = Some(hull(self.overwritten.as_ref().unwrap_or(bytes), bytes));
    }

    pub fn take_overwritten(&mut self) -> Option<Range<u64>> {
        self.overwritten.take()
    }

    /// Returns whether the code that `core` saw in `old` is the same in `new`, and still executable. If it is not,
    /// all the marks are dropped.
    pub fn keep_if_same(&mut self, old: &AddressSpace, core: CoreId, new: &AddressSpace) -> bool {
        let is_same = self.spans.iter().all(|(&page, span)| {
            let (before, after) = (old.page(core, page), new.page(CoreId(0), page));
            let page_start = page << PAGE_BITS;
            let start = span.start.saturating_sub(page_start) as usize;
            let end = PAGE_SIZE.min((span.end - page_start) as usize);
            (std::ptr::eq(before, after) || before[start..end] == after[start..end])
                && new.map().check(Access::Execute, span.start, span.end - span.start).is_ok()
        });
        if !is_same {
            self.spans.clear();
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
