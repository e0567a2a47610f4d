//! The `dma-pending` check: a core ends without having waited for a transfer. It must not know any other check.

use kscript_machine::CoreId;
use kscript_machine::observe::Happening;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::Moment;
use crate::report::{Kind, Kinds, Problem, Reporter};

/// A transfer that its core has not waited for.
struct PendingTransfer {
    started: Moment,
    place: u64,
    to: u64,
    tag: u8,
}

/// The check for transfers that are never waited for.
#[derive(Default)]
pub struct PendingTransfersCheck {
    /// Each core's pending transfers, the oldest first.
    transfers: FxHashMap<CoreId, Vec<PendingTransfer>>,
}

impl Check for PendingTransfersCheck {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        let now = context.now();
        match event {
            Event::CoreStarted(core) => {
                self.transfers.remove(&core);
            }
            Event::Happening(_, Happening::Transfer(transfer)) => {
                let pending =
                    PendingTransfer { started: now, place: context.place(), to: transfer.to, tag: transfer.tag };
                self.transfers.entry(now.core).or_default().push(pending);
            }
            Event::Happening(_, &Happening::Awaited { tag }) => {
                self.transfers.entry(now.core).or_default().retain(|transfer| transfer.tag != tag);
            }
            Event::CoreEnded => {
                for PendingTransfer { started, place, to, tag } in self.transfers.remove(&now.core).unwrap_or_default()
                {
                    reporter.report_earlier(context, Kind::DmaPending, Problem::Pending { started, to, tag }, place);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::{Checked, DATA};

    #[test]
    fn a_wait_for_another_tag_leaves_a_transfer_pending() {
        // The device's calls 0x7003 and 0x7004 are `ks_dma_2d` and `ks_dma_wait`.
        let code = [
            0x0405_0613, // addi a2, a0, 64
            0x0080_0713, // li a4, 8
            0x0010_0793, // li a5, 1
            0x0030_0813, // li a6, 3
            0x0000_78b7, // lui a7, 7
            0x0038_8893, // addi a7, a7, 3
            0x0000_0073, // ecall
            0x0020_0513, // li a0, 2
            0x0018_8893, // addi a7, a7, 1
            0x0000_0073, // ecall
            0x0000_8067, // ret
        ];
        let reports = Checked::new(&code).reports();
        let [report] = &reports[..] else { panic!("{reports:?}") };
        assert!(matches!(report.problem, Problem::Pending { started, to: DATA, tag: 3 } if started.time.0 == 6));
    }
}
