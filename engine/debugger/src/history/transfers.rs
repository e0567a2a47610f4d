//! Finds the calls that started the DMA transfers which are in flight. It does not look at what they copy.

use kscript_machine::Transfer;

use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::stack::Frame;

/// Lists the transfers that have been started and have not landed, oldest first, each with the frame that started it.
pub(crate) fn transfers_in_flight(timeline: &mut Timeline) -> Result<Vec<(Transfer, Option<Frame>)>> {
    let introspection = timeline.target_ref().introspection().ok_or(Error::NeedsSimulator("a transfer"))?;
    let transfers = introspection.transfers_in_flight();
    timeline.excursion(|timeline| {
        let mut placed = Vec::new();
        for transfer in transfers {
            timeline.go_to_time(transfer.started)?;
            let frame = timeline.stacks().own_frame(transfer.core)?;
            placed.push((transfer, frame));
        }
        Ok(placed)
    })
}
