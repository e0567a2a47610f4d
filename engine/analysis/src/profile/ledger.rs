//! Gathers the three records that all the cores add to. It must not know how their figures come about.

use super::ranges::RangeTotals;
use super::sites::Sites;
use super::timeline::Timeline;

/// The measurements that are not any one core's. Each part guards its own fields.
#[derive(Clone, Default)]
pub(super) struct Ledger {
    pub sites: Sites,
    pub ranges: RangeTotals,
    pub timeline: Timeline,
}
