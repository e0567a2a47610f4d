//! The limits on a process's mappings: on their number, and the two that `setrlimit` sets on their size.

use std::ops::Range;

use crate::base::Access;
use crate::memory::{Region, Source};
use crate::os::context::Context;
use crate::os::limits::{RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA};

/// The limit on the number of regions is Linux's own default.
const MAX_REGIONS: usize = 65_530;
const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// Says whether the caller may have a few more regions.
pub(super) fn has_room_for_regions(cx: &Context) -> bool {
    cx.memory().regions().len() < MAX_REGIONS
}

/// Says whether a change to these pages would split a region when there may be no more.
pub(super) fn would_split_too_many(cx: &Context, pages: &Range<u64>) -> bool {
    !has_room_for_regions(cx)
        && cx.memory().regions_in(pages).any(|region| region.start.0 < pages.start && pages.end < region.end().0)
}

/// Says whether the caller may map `size` more bytes, in place of what it has in `replaced`. Memory is data if it is
/// private and writable.
pub(super) fn may_grow(cx: &Context, size: u64, replaced: &Range<u64>, is_data: bool) -> bool {
    is_within(cx, RLIMIT_AS, mapped_bytes, size, replaced) && (!is_data || may_add_data(cx, size, replaced))
}

/// Says whether the caller may have `size` more bytes of data, in place of the data that it has in `replaced`.
pub(super) fn may_add_data(cx: &Context, size: u64, replaced: &Range<u64>) -> bool {
    is_within(cx, RLIMIT_DATA, data_bytes, size, replaced)
}

fn is_within(
    cx: &Context,
    resource: usize,
    measure: fn(&Context, &Range<u64>) -> u64,
    size: u64,
    replaced: &Range<u64>,
) -> bool {
    let limit = cx.limit(resource);
    limit == RLIM_INFINITY
        || measure(cx, &EVERYWHERE).saturating_sub(measure(cx, replaced)).saturating_add(size) <= limit
}

/// Lists the parts of the program's own regions that lie in a range. The stacks are mapped whole from the start, where
/// Linux would grow them, so they do not count.
fn parts<'a>(cx: &'a Context, range: &'a Range<u64>) -> impl Iterator<Item = (&'a Region, Range<u64>)> {
    let own = cx.memory().regions_in(range).filter(|region| region.is_programs_own() && !range.is_empty());
    own.map(|region| (region, region.start.0.max(range.start)..region.end().0.min(range.end)))
}

fn mapped_bytes(cx: &Context, range: &Range<u64>) -> u64 {
    parts(cx, range).map(|(_, part)| part.end - part.start).sum()
}

fn data_bytes(cx: &Context, range: &Range<u64>) -> u64 {
    let private_bytes = |part: Range<u64>| {
        let shared = cx.memory().backings(&part).filter(|(_, backing)| matches!(backing.source, Source::Shared { .. }));
        (part.end - part.start).saturating_sub(shared.map(|(run, _)| run.end - run.start).sum())
    };
    parts(cx, range).filter(|(region, _)| region.kind.allows(Access::Write)).map(|(_, part)| private_bytes(part)).sum()
}
