//! Lists what a stretch of the past wrote to some of memory, by replaying it with watches.

use std::ops::{ControlFlow, Range};

use super::Timeline;
use super::log::Position;
use crate::base::{Address, CoreId};
use crate::devices::Landing;
use crate::memory::{Watch, WatchId, WatchedWrite};
use crate::run::Runner;
use crate::system::StoreRecord;

/// The watch on the first range has this id, since 0 is the system's own.
const FIRST_WATCH: u32 = 1;

/// One run of bytes that was written, within one of the ranges that were asked about.
#[derive(Clone, Debug)]
pub struct Store {
    /// The position just after the store.
    pub position: Position,
    pub core: CoreId,
    /// The address of the instruction, or of the call that started the transfer.
    pub pc: Address,
    /// The index of the range that was written.
    pub range: usize,
    pub address: Address,
    pub bytes: Vec<u8>,
    /// The transfer that made the store, if an instruction did not.
    pub landing: Option<Landing>,
    pub is_atomic: bool,
}

/// Replays up to a position, and calls `visit` for each store to the ranges until it breaks off. In local memory, a
/// range covers every core's copy.
pub(crate) fn each_store(
    timeline: &mut Timeline,
    runner: &mut Runner,
    ranges: &[Range<u64>],
    to: Position,
    mut visit: impl FnMut(Store) -> ControlFlow<()>,
) {
    let system = runner.system_mut();
    let other_watches = system.lift_watches();
    for (id, range) in (FIRST_WATCH..).zip(ranges) {
        let watch = Watch { start: Address(range.start), size: range.end - range.start, reads: false, writes: true };
        system.set_watch(WatchId(id), Some(watch));
    }
    system.record_stores(true);

    while timeline.replay(runner, to, None).is_some() {
        let position = timeline.position(runner.system());
        let mut stores = runner.system_mut().take_stores().flat_map(|record| stores_of(record, position));
        if stores.try_for_each(&mut visit).is_break() {
            break;
        }
    }

    runner.system_mut().record_stores(false);
    runner.system_mut().restore_watches(other_watches);
}

fn stores_of(record: StoreRecord, position: Position) -> impl Iterator<Item = Store> {
    let StoreRecord { core, pc, landing, is_atomic, writes } = record;
    writes.into_iter().map(move |WatchedWrite { watch, address, bytes }| {
        let range = (watch.0 - FIRST_WATCH) as usize;
        Store { position, core, pc, range, address, bytes, landing: landing.clone(), is_atomic }
    })
}
