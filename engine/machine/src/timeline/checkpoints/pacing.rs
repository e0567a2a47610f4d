//! Decides when the next regular checkpoint is due, so that checkpoints take a fixed share of the host's time.
//!
//! A checkpoint is cheap to take. Its real cost comes later, when the machine must copy each page that it writes. So
//! the wait for the next one grows with what the last one has cost so far. This reads the host's clock, which is why no
//! result may depend on which checkpoints exist.

use std::time::{Duration, Instant};

use crate::base::Time;
use crate::memory::AddressSpace;

/// The host's clock is read about this often, after a number of instructions between the two limits.
const REVIEW_EVERY: Duration = Duration::from_millis(1);
const LEAST_BETWEEN_REVIEWS: u64 = 1 << 15;
const MOST_BETWEEN_REVIEWS: u64 = 1 << 20;
/// A checkpoint waits this long, and longer for each KiB of the cores' registers. That is ten to twenty times what it
/// costs to save those.
const BASE_WAIT: Duration = Duration::from_millis(6);
const WAIT_PER_KIB: Duration = Duration::from_micros(10);
/// A checkpoint also waits for `UNNOTICED_REPLAY`, which is a replay too short for a user to notice. That wait is kept
/// between these two multiples of the previous checkpoint's cost: the time that its pages have taken to copy, and will
/// take to free.
const LEAST_COPY_MULTIPLE: u32 = 20;
const MOST_COPY_MULTIPLE: u32 = 48;
const UNNOTICED_REPLAY: Duration = Duration::from_millis(32);
const FREEING_A_PAGE: Duration = Duration::from_nanos(700);
/// A new page has cost no copy yet, but may after the next checkpoint, so it counts as a copy of about 2.5 µs. The
/// limit keeps checkpoints coming in a program that writes each page only once.
const WAIT_PER_NEW_PAGE: Duration = Duration::from_micros(40);
const MOST_NEW_PAGES: u64 = 1500;
/// The first new buffer after a checkpoint copies the list of regions. This is about fifty times the cost of one.
const WAIT_PER_REGION: Duration = Duration::from_micros(1);

/// The memory's running totals of what checkpoints cost.
#[derive(Clone, Copy, Default)]
struct PageCounts {
    /// The pages that were copied because a snapshot shared them, and how long that took.
    copied: u64,
    copying: Duration,
    /// The pages that have been written to.
    resident: u64,
}

impl PageCounts {
    fn of(space: &AddressSpace) -> Self {
        Self { copied: space.copied_pages(), copying: space.time_spent_copying(), resident: space.resident_pages() }
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            copied: self.copied.saturating_sub(earlier.copied),
            copying: self.copying.saturating_sub(earlier.copying),
            resident: self.resident.saturating_sub(earlier.resident),
        }
    }
}

/// Gives the time to wait after a checkpoint, from what has happened to memory since it was taken.
fn wait(since: PageCounts, register_bytes: u64) -> Duration {
    let copy_cost = since.copying + FREEING_A_PAGE * since.copied as u32;
    let for_copies = UNNOTICED_REPLAY.clamp(copy_cost * LEAST_COPY_MULTIPLE, copy_cost * MOST_COPY_MULTIPLE);
    let for_new_pages = WAIT_PER_NEW_PAGE * since.resident.min(MOST_NEW_PAGES) as u32;
    BASE_WAIT + for_copies.max(for_new_pages) + WAIT_PER_KIB * (register_bytes >> 10) as u32
}

/// The timing of the regular checkpoints.
pub(super) struct Pacing {
    /// A number of instructions between checkpoints, if their cost is not to decide that.
    fixed_interval: Option<u64>,
    /// When the last checkpoint was taken, and the counts then. It is `None` if one is due at once.
    last_checkpoint: Option<(Instant, PageCounts)>,
    /// The host's and the machine's time at the last review.
    last_review: Option<(Instant, Time)>,
    next_review: Time,
}

impl Pacing {
    pub fn new(fixed_interval: Option<u64>) -> Self {
        Self { fixed_interval, last_checkpoint: None, last_review: None, next_review: Time(0) }
    }

    pub fn has_fixed_interval(&self) -> bool {
        self.fixed_interval.is_some()
    }

    #[inline]
    pub fn next_review(&self) -> Time {
        self.next_review
    }

    /// Makes a checkpoint due before the next instruction.
    pub fn hasten(&mut self) {
        self.last_checkpoint = None;
        self.next_review = Time(0);
    }

    /// Makes a checkpoint due at a launch, unless the last one is too recent to have paid for its copy of the regions.
    pub fn note_launch(&mut self, regions: usize) {
        if self.last_checkpoint.is_none_or(|(taken, _)| taken.elapsed() > WAIT_PER_REGION * regions as u32) {
            self.hasten();
        }
    }

    pub fn note_checkpoint(&mut self, live: &AddressSpace) {
        self.last_checkpoint = Some((Instant::now(), PageCounts::of(live)));
    }

    /// Says whether a checkpoint is due, and sets the time of the next review.
    pub fn review(&mut self, now: Time, live: &AddressSpace, register_bytes: u64) -> bool {
        if let Some(interval) = self.fixed_interval {
            self.next_review = now.after(interval);
            return true;
        }
        let host_now = Instant::now();
        // The machine is expected to keep the speed that it has had since the last review.
        let expected = self.last_review.map_or(0.0, |(host_then, then)| {
            now.0.saturating_sub(then.0) as f64 * REVIEW_EVERY.div_duration_f64(host_now - host_then)
        });
        self.last_review = Some((host_now, now));
        self.next_review = now.after((expected as u64).clamp(LEAST_BETWEEN_REVIEWS, MOST_BETWEEN_REVIEWS));
        self.last_checkpoint
            .is_none_or(|(taken, counts)| host_now > taken + wait(PageCounts::of(live).since(counts), register_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copying_pages_takes_at_most_a_twentieth_of_the_time() {
        for copying in [1, 10, 1000].map(Duration::from_millis) {
            assert!(wait(PageCounts { copying, ..PageCounts::default() }, 0) >= 20 * copying);
        }
    }

    #[test]
    fn a_program_that_only_writes_new_pages_still_gets_checkpoints() {
        assert!(wait(PageCounts { resident: 1 << 20, ..PageCounts::default() }, 0) < Duration::from_millis(100));
    }
}
