//! What a stretch of the past wrote to some of memory.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::Position;
use crate::{Address, CoreId, Machine, Transfer, Watch, WatchId};

const ATOMIC_OPCODE: u8 = 0x2f;

/// One run of bytes, within one of the ranges that were asked about.
#[derive(Clone, Debug)]
pub struct Store {
    /// Just after it.
    pub position: Position,
    pub core: CoreId,
    /// The instruction, or the call that started the transfer.
    pub pc: Address,
    /// The range, by its index.
    pub range: usize,
    pub address: Address,
    pub bytes: Vec<u8>,
    pub landing: Option<Landing>,
    pub is_atomic: bool,
}

#[derive(Clone, Debug)]
pub struct Landing {
    pub transfer: Rc<Transfer>,
    /// How many transfers of the launch had landed with this one.
    pub number: u64,
}

impl Machine {
    /// On an excursion, replays up to a position. In local memory, a range covers every core's copy.
    pub fn each_store(&mut self, ranges: &[Range<u64>], to: Position, mut visit: impl FnMut(Store) -> ControlFlow<()>) {
        let others = self.memory.replace_watches(self.own_watches());
        for (id, range) in (1..).zip(ranges) {
            let watch =
                Watch { start: Address(range.start), size: range.end - range.start, reads: false, writes: true };
            self.memory.watch(WatchId(id), watch);
        }
        self.memory.written = Some(Vec::new());
        while self.replay(to, None).is_some() {
            let position = self.position();
            if self.stores.drain(..).try_for_each(|store| visit(Store { position, ..store })).is_break() {
                break;
            }
        }
        self.memory.written = None;
        self.memory.replace_watches(others);
    }

    /// Says who wrote what memory has noted.
    pub(crate) fn claim_stores(&mut self, pc: Address, transfer: Option<&Transfer>) {
        let core = self.memory.selected();
        let Some(written) = self.memory.written.as_mut().filter(|written| !written.is_empty()) else { return };
        let landing =
            transfer.map(|transfer| Landing { transfer: transfer.clone().into(), number: self.state.dma.landed });
        let written = std::mem::take(written);
        let mut opcode = [0];
        let is_atomic = self.memory.peek(core, pc.0, &mut opcode).is_ok() && opcode[0] & 0x7f == ATOMIC_OPCODE;
        self.stores.extend(written.into_iter().filter_map(|(id, address, bytes)| {
            let (range, landing) = ((id.0 as usize).checked_sub(1)?, landing.clone());
            Some(Store { position: Position::default(), core, pc, range, address, bytes, landing, is_atomic })
        }));
    }
}
