//! Finds when an earlier access was made. The race check keeps no times, to keep its shadow memory small, so the run is
//! replayed with a watchpoint on each address. This needs no symbols.

use kscript_analysis::Side;
use kscript_machine::{Address, Event, Position, Time, Watch, WatchId};

use crate::error::Result;
use crate::history::Timeline;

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
    // The ids of watchpoints count from 1.
    let id_of = |index: usize| WatchId(index as u32 + 1);
    timeline.excursion(|timeline| {
        timeline.replayer()?.seek(Position::default());
        for &index in &unknown {
            let watch = Watch { start: Address(accesses[index].address), size: 1, reads: true, writes: true };
            timeline.target().set_watch(id_of(index), Some(watch))?;
        }
        for ending in unknown {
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
        Ok(times)
    })
}
