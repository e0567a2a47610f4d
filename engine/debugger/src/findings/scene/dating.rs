//! Finds when an earlier access was made. The race check keeps no times, to keep its shadow memory small, so the run is
//! replayed with a watchpoint on each address. The access is mostly a recent one, so the search goes back further only as
//! it must. This needs no symbols.

use kscript_analysis::Side;
use kscript_machine::{Access, Address, Event, Time, Watch, WatchId};

use crate::error::Result;
use crate::history::Timeline;

/// The search first goes back this many instructions, and then each time this many times as far.
const FIRST_REACH: u64 = 1 << 16;
const REACH_GROWTH: u64 = 16;

/// The last access to `address` by the core and the instruction of `side`, before a time.
#[derive(Clone, Copy)]
pub(crate) struct PastAccess {
    pub side: Side,
    pub address: u64,
    pub before: Time,
}

/// Returns the time of each access, or `None` for one that the replay does not show.
pub(crate) fn date(timeline: &mut Timeline, accesses: &[PastAccess]) -> Result<Vec<Option<Time>>> {
    let mut times: Vec<_> = accesses.iter().map(|access| access.side.time).collect();
    let mut unknown: Vec<_> = (0..accesses.len()).filter(|&index| times[index].is_none()).collect();
    if unknown.is_empty() {
        return Ok(times);
    }
    unknown.sort_by_key(|&index| accesses[index].before);
    timeline.excursion(|timeline| {
        let mut reach = FIRST_REACH;
        while !unknown.is_empty() {
            let start_of = move |index: usize| Time(accesses[index].before.0.saturating_sub(reach));
            for overlapping in unknown.chunk_by(|&earlier, &later| start_of(later) <= accesses[earlier].before) {
                search(timeline, start_of(overlapping[0]), overlapping, accesses, &mut times)?;
            }
            unknown.retain(|&index| times[index].is_none() && start_of(index) > Time(0));
            reach = reach.saturating_mul(REACH_GROWTH);
        }
        Ok(times)
    })
}

/// Replays from `start` on, and notes the times of the accesses with these indices, which are in order of their limits.
fn search(
    timeline: &mut Timeline,
    start: Time,
    indices: &[usize],
    accesses: &[PastAccess],
    times: &mut [Option<Time>],
) -> Result<()> {
    // The ids of watchpoints count from 1.
    let id_of = |index: usize| WatchId(index as u32 + 1);
    let replayer = timeline.replayer()?;
    replayer.seek(replayer.before_inputs(start));
    for &index in indices {
        let PastAccess { side, address, .. } = accesses[index];
        // A spin reads its flag far more often than anything writes it, and a watch for writes alone costs less.
        let watch = Watch { start: Address(address), size: 1, reads: side.access != Access::Write, writes: true };
        timeline.target().set_watch(id_of(index), Some(watch))?;
    }
    for &ending in indices {
        let replayer = timeline.replayer()?;
        let end = replayer.after_inputs(accesses[ending].before);
        while let Some(event) = replayer.replay(end, None) {
            let Event::Watch(hit) = event else { continue };
            let index = hit.id.0 as usize - 1;
            if hit.core == accesses[index].side.core && hit.pc.0 == accesses[index].side.pc {
                // A watchpoint is reported after its instruction.
                times[index] = Some(Time(replayer.position().time.0 - 1));
            }
        }
        timeline.target().set_watch(id_of(ending), None)?;
    }
    Ok(())
}
