//! The number of the history of each byte of one page.
//!
//! Neighbouring bytes mostly have the same history, so a *line* of them takes one number while they do.

use std::ops::Range;

use super::history::{EMPTY, HistoryId};
use crate::shadow::PAGE;

const LINE: usize = 32;
const LINES: usize = PAGE / LINE;
/// A line with this bit has different histories. Its other bits are an index in `HistoryPage::mixed`.
const MIXED: HistoryId = 1 << 31;

/// The histories of one page's bytes.
pub struct HistoryPage {
    lines: [HistoryId; LINES],
    mixed: Vec<[HistoryId; LINE]>,
    /// A bit for each entry of `mixed` that no line has.
    vacant: u128,
}

impl HistoryPage {
    pub fn new() -> Self {
        Self { lines: [EMPTY; LINES], mixed: Vec::new(), vacant: 0 }
    }

    pub fn get(&self, offset: usize) -> HistoryId {
        match self.lines[offset / LINE] {
            line if line & MIXED == 0 => line,
            line => self.mixed[(line ^ MIXED) as usize][offset % LINE],
        }
    }

    /// Lists every number that the page holds.
    pub fn ids_mut(&mut self) -> impl Iterator<Item = &mut HistoryId> {
        let in_use = self.mixed.iter_mut().enumerate().filter(|(index, _)| self.vacant >> index & 1 == 0);
        self.lines.iter_mut().filter(|line| **line & MIXED == 0).chain(in_use.flat_map(|(_, ids)| ids))
    }

    pub fn fill(&mut self, offsets: Range<usize>, id: HistoryId) {
        self.update(offsets, |_, _| Some(id));
    }

    /// Gives each run of bytes with one history the one that `change` makes of it, which is also told the run's first
    /// offset. It stops if that gives `None`, and says whether it got to the end.
    #[inline(always)]
    pub fn update(
        &mut self,
        offsets: Range<usize>,
        mut change: impl FnMut(usize, HistoryId) -> Option<HistoryId>,
    ) -> bool {
        let mut latest = (MIXED, MIXED);
        let mut offset = offsets.start;
        while offset < offsets.end {
            let length = (LINE - offset % LINE).min(offsets.end - offset);
            let is_done = self.update_in_line(
                offset,
                length,
                #[inline(always)]
                |offset, from| {
                    if latest.0 != from {
                        latest = (from, change(offset, from)?);
                    }
                    Some(latest.1)
                },
            );
            if is_done.is_none() {
                return false;
            }
            offset += length;
        }
        true
    }

    /// Does the same for bytes that lie within one line, as those of an aligned scalar do.
    #[inline(always)]
    pub fn update_in_line(
        &mut self,
        offset: usize,
        length: usize,
        mut change: impl FnMut(usize, HistoryId) -> Option<HistoryId>,
    ) -> Option<()> {
        let (number, start) = (offset / LINE % LINES, offset % LINE);
        let line = self.lines[number];
        if line & MIXED == 0 {
            match change(offset, line)? {
                to if to == line => {}
                to if length == LINE => self.lines[number] = to,
                to => self.split(number)[start..][..length].fill(to),
            }
            return Some(());
        }
        let ids = &mut self.mixed[(line ^ MIXED) as usize][start..][..length];
        let (first, mut has_changed) = (ids[0], false);
        if are_all(ids, first) {
            let to = change(offset, first)?;
            has_changed = to != first;
            ids.fill(to);
        } else {
            let mut run_offset = offset;
            for run in ids.chunk_by_mut(|a, b| a == b) {
                let to = change(run_offset, run[0])?;
                has_changed |= to != run[0];
                run.fill(to);
                run_offset += run.len();
            }
        }
        // A loop over the line is done with it when it reaches either end.
        if has_changed && (start == 0 || start + length == LINE) {
            self.join_if_uniform(number);
        }
        Some(())
    }

    /// Gives each byte of a line its own number.
    #[inline(never)]
    fn split(&mut self, number: usize) -> &mut [HistoryId; LINE] {
        let index = (self.vacant.trailing_zeros() as usize).min(self.mixed.len());
        if index == self.mixed.len() {
            self.mixed.push([EMPTY; LINE]);
        }
        self.vacant &= !(1 << index);
        self.mixed[index] = [std::mem::replace(&mut self.lines[number], MIXED | index as HistoryId); LINE];
        &mut self.mixed[index]
    }

    #[inline(never)]
    fn join_if_uniform(&mut self, number: usize) {
        let index = (self.lines[number] ^ MIXED) as usize;
        let ids = &self.mixed[index];
        if ids[0] == ids[LINE - 1] && are_all(ids, ids[0]) {
            self.lines[number] = ids[0];
            self.vacant |= 1 << index;
        }
    }
}

#[inline(always)]
fn are_all(ids: &[HistoryId], wanted: HistoryId) -> bool {
    ids.iter().fold(0, |differences, id| differences | id ^ wanted) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_acts_as_one_number_for_each_byte() {
        let (mut page, mut expected, mut rng) = (HistoryPage::new(), [EMPTY; PAGE], fastrand::Rng::with_seed(1));
        for _ in 0..3000 {
            let start = rng.usize(0..PAGE);
            let offsets = start..PAGE.min(start + rng.choice([1, 2, 8, 40, 300]).unwrap());
            let added = rng.u32(0..3);
            let change = |from: HistoryId| (from / 2 + added) % 3;
            assert!(page.update(offsets.clone(), |_, from| Some(change(from))));
            expected[offsets].iter_mut().for_each(|id| *id = change(*id));
        }
        assert_eq!(std::array::from_fn(|offset| page.get(offset)), expected);
    }

    #[test]
    fn a_run_is_changed_once_and_an_update_stops_at_the_first_refusal() {
        let (mut page, mut runs) = (HistoryPage::new(), Vec::new());
        page.fill(100..110, 1);
        assert!(!page.update(4..200, |offset, from| {
            runs.push((offset, from));
            (from == EMPTY).then_some(7)
        }));
        assert_eq!(runs, [(4, EMPTY), (100, 1)]);
        assert_eq!([3, 4, 99, 100, 110].map(|offset| page.get(offset)), [EMPTY, 7, 7, 1, EMPTY]);
    }

    #[test]
    fn a_loop_of_scalar_stores_needs_one_mixed_line() {
        let mut page = HistoryPage::new();
        (0..PAGE).step_by(4).for_each(|offset| page.fill(offset..offset + 4, 1));
        assert_eq!((page.mixed.len(), page.ids_mut().count()), (1, LINES));
    }
}
