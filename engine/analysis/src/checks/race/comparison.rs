//! Compares one access with one history: finds its conflicts, what it acquires, and the history after it.
//!
//! This module must not know where histories are kept.

use std::rc::Rc;

use kscript_machine::{Access, Time};

use super::bundles::{has_bundle, unbundled};
use super::hand_over::UnorderedRead;
use super::history::{History, published};
use super::in_order::ReleasingStores;
use super::records::AccessRecord;
use super::thread_clock::ThreadClock;
use super::vector_clock::VectorClock;
use super::verdict::{Verdict, is_scalar_write, verdict};
use crate::events::AtomicOrdering;
use crate::report::{Side, Style};

/// An access within one page.
#[derive(Clone, Copy)]
pub struct PageAccess {
    pub side: Side,
    pub address: u64,
    /// The same byte, numbered through all the processes. The histories are kept by this.
    pub location: u64,
    pub time: Time,
    /// Whether the access is made under a library's private lock, so that it acquires nothing.
    pub ignores_sync: bool,
}

/// An earlier access that does not happen before the present one.
pub struct Conflict {
    pub address: u64,
    pub earlier: Rc<AccessRecord>,
    /// Whether the two race whatever the debug information says.
    pub is_certain: bool,
}

/// An atomic instruction or a releasing store whose accesses are being checked.
pub struct Operation {
    /// What the operation's write publishes.
    pub publishes: Option<Rc<VectorClock>>,
    pub ordering: AtomicOrdering,
    pub reads: bool,
}

/// The comparison of one access with one history, which may also synchronise the accessing core.
pub struct Comparison<'a> {
    pub thread: &'a mut ThreadClock,
    pub operation: Option<&'a Operation>,
    pub releasing_stores: Option<&'a mut ReleasingStores>,
    pub conflicts: &'a mut Vec<Conflict>,
}

impl Comparison<'_> {
    /// Notes the conflicts of an access with the `old` history, and fills `new` with the history after it.
    #[inline(never)]
    pub fn run(
        &mut self,
        access: PageAccess,
        record: &Rc<AccessRecord>,
        old: &History,
        new: &mut Vec<Rc<AccessRecord>>,
    ) {
        let side = access.side;
        let writes = side.access == Access::Write;
        let whole;
        let old = if writes && has_bundle(old) {
            whole = History::from(unbundled(old));
            &whole
        } else {
            old
        };
        // The order is judged before anything is acquired: a plain load must not acquire the very store that it races
        // with.
        let mut reads_unordered_store = false;
        for earlier in old.iter() {
            let earlier_writes = earlier.side().access == Access::Write;
            if self.happens_after(earlier, &side, old) {
                if earlier_writes && !writes {
                    new.push(earlier.clone());
                }
                continue;
            }
            if !(writes || earlier_writes) || self.judge(earlier, &access) {
                new.push(earlier.clone());
            }
            if earlier.side().style.is_scalar() && side.style.is_scalar() {
                reads_unordered_store |= earlier_writes;
                if earlier_writes != writes
                    && let Some(stores) = &mut self.releasing_stores
                {
                    stores.note_flag_store(if writes { side.pc } else { earlier.side().pc });
                }
            }
        }

        let load_acquires = side.style == Style::Hidden || self.releasing_stores.is_some();
        if !writes
            && !access.ignores_sync
            && let Some(clock) = published(old)
        {
            self.thread.read_published(clock, load_acquires);
        }
        if reads_unordered_store && self.operation.map_or(!writes, |operation| operation.reads) {
            let acquires = load_acquires || self.operation.is_some_and(|operation| operation.ordering.acquires);
            self.thread.note_unordered_read(UnorderedRead::new(
                access.address,
                side,
                access.time,
                old.clone(),
                acquires,
            ));
        }

        new.insert(if writes { 0 } else { new.len() }, record.clone());
        let after_latest_write = usize::from(new[0].side().access == Access::Write);
        new[after_latest_write..].sort_unstable_by_key(|record| record.serial());
    }

    /// Judges an unordered pair of which one writes, and says whether the earlier access must stay in the history.
    #[inline]
    fn judge(&mut self, earlier: &Rc<AccessRecord>, access: &PageAccess) -> bool {
        let writes = access.side.access == Access::Write;
        let is_certain = match verdict(&earlier.side(), &access.side) {
            // A library's write is kept only for what it publishes.
            Verdict::Fine => return !(writes && earlier.side().style == Style::Hidden),
            Verdict::RaceUnlessAtomic => false,
            Verdict::Race => true,
        };
        self.conflicts.push(Conflict { address: access.address, earlier: earlier.clone(), is_certain });
        !is_certain || !writes || earlier.is_in_flight()
    }

    /// Says whether an access in a history happens before the present one.
    #[inline]
    fn happens_after(&self, earlier: &AccessRecord, side: &Side, history: &[Rc<AccessRecord>]) -> bool {
        if self.thread.comes_after(earlier, side.access) {
            return true;
        }
        let other = earlier.side();
        let is_same_transfer =
            side.time.is_some() && other.time == side.time && other.core == side.core && other.style == side.style;
        // A release fence does not order the store that follows it. But a core that has read that store, and has
        // acquired what it publishes, comes after it too, and so may free the flag.
        let is_own_read = |record: &Rc<AccessRecord>| {
            let own = record.side();
            own.core == side.core && (own.access == Access::Read || own.style.is_atomic())
        };
        is_same_transfer
            || is_scalar_write(&other)
                && !side.style.is_atomic()
                && !side.is_update
                && earlier.publishes().is_some_and(|clock| self.thread.has_acquired(clock, side.access))
                && (history.iter().any(is_own_read)
                    || has_bundle(history) && unbundled(history).iter().any(is_own_read))
    }
}
