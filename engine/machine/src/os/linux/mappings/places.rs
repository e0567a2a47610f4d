//! Chooses where ELF objects and other mappings go, so that an address in an object means one thing for a whole run.
//!
//! A range that an object has had in any process is never chosen for anything else, and the same file gets it again.
//! This module maps nothing.

use std::ops::Range;

use rangemap::RangeSet;

use crate::loader::{GAP, Headers, Layout};
use crate::memory::{FileContents, Memory};

/// The most places that the objects of one run may have.
pub(super) const MAX_PLACES: usize = 4096;

/// The places that objects have been given.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Places {
    objects: Vec<(FileContents, Range<u64>)>,
    taken: RangeSet<u64>,
    /// A range that is not free in the address space that is being prepared, though nothing is mapped there yet.
    kept_clear: Range<u64>,
}

impl Places {
    pub fn is_full(&self) -> bool {
        self.objects.len() >= MAX_PLACES
    }

    /// Says whether an object has had any of these addresses.
    pub fn is_taken(&self, range: &Range<u64>) -> bool {
        self.taken.overlaps(range)
    }

    pub fn has(&self, file: &FileContents, span: &Range<u64>) -> bool {
        self.objects.iter().any(|(known, place)| place == span && known == file)
    }

    /// Notes that a file has this place.
    pub fn record(&mut self, file: &FileContents, span: Range<u64>) {
        if !span.is_empty() && !self.has(file, &span) {
            self.taken.insert(span.clone());
            self.objects.push((file.clone(), span));
        }
    }

    /// Keeps later choices out of a range.
    pub fn keep_clear(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.taken.insert(range.clone());
        }
        self.kept_clear = range;
    }

    /// Chooses where an object's span starts: at a place that the file has had and that is free, or else at a new one.
    pub fn choose(&self, memory: &Memory, file: &FileContents, headers: &Headers) -> Option<u64> {
        let size = headers.span().end - headers.span().start;
        let is_free = |place: &Range<u64>| {
            let is_clear = place.end <= self.kept_clear.start || self.kept_clear.end <= place.start;
            is_clear && memory.regions_in(place).next().is_none()
        };
        let is_reusable =
            |(known, place): &&(_, Range<u64>)| place.end - place.start == size && known == file && is_free(place);
        match self.objects.iter().find(is_reusable) {
            Some((_, place)) => Some(place.start),
            None if self.is_full() => None,
            None => {
                let Layout { objects, mappings, .. } = Layout::of(headers.xlen);
                [objects, mappings].into_iter().find_map(|area| self.find_room(memory, area, size, headers.align, GAP))
            }
        }
    }

    /// Finds the first aligned place in `within` that is `gap` away from every region and from every object's place.
    pub fn find_room(&self, memory: &Memory, mut within: Range<u64>, size: u64, align: u64, gap: u64) -> Option<u64> {
        loop {
            let start = memory.find_room(within.clone(), size, align, gap)?.0;
            match self.taken.overlapping(start.saturating_sub(gap)..(start + size).saturating_add(gap)).next_back() {
                Some(taken) => within.start = taken.end.checked_add(gap)?,
                None => return Some(start),
            }
        }
    }
}
