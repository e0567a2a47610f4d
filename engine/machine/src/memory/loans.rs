//! Keeps alive the marks that TLB entries point to.
//!
//! **An entry points either to `ALL_MARKS` or to marks that are held here.** Translated code relies on that.

use rustc_hash::FxHashMap;

use super::marks::{ALL_MARKS, PageMarks, Recall};
use super::pages::pages_of;
use super::tlb::{ENTRIES, Tlb};

/// The marks that have been lent.
#[derive(Default)]
pub(super) struct Loans {
    /// A number that tells the lender from other observers.
    lender: usize,
    /// The page and the marks that each entry of the TLB was last lent, by the entry's index.
    by_entry: FxHashMap<u64, (u64, PageMarks)>,
}

fn entry_of(page: u64) -> u64 {
    page % ENTRIES as u64
}

impl Loans {
    /// Notes who lends from now on, and gives back all that another has lent.
    #[inline]
    pub fn set_lender(&mut self, lender: usize, tlb: &mut Tlb) {
        if std::mem::replace(&mut self.lender, lender) != lender {
            self.recall(Recall::All, tlb);
        }
    }

    /// Lends marks to a page that is in the TLB.
    pub fn lend(&mut self, page: u64, marks: &PageMarks, tlb: &mut Tlb) {
        assert!(tlb.lacks_marks(page).is_some(), "the entry's earlier marks may still be in use");
        self.by_entry.insert(entry_of(page), (page, marks.share()));
        tlb.set_marks(page, marks.as_ptr());
    }

    pub fn recall(&mut self, recall: Recall, tlb: &mut Tlb) {
        let pages = match recall {
            Recall::All => 0..u64::MAX,
            Recall::Bytes(bytes) => pages_of(&bytes),
        };
        // The range may be one page or a vast mapping, so the shorter of the two lists is walked.
        if pages.end.saturating_sub(pages.start) >= self.by_entry.len() as u64 {
            for (_, (page, _)) in self.by_entry.extract_if(|_, (page, _)| pages.contains(page)) {
                tlb.set_marks(page, ALL_MARKS.as_ptr());
            }
            return;
        }
        for page in pages {
            if self.by_entry.get(&entry_of(page)).is_some_and(|&(lent, _)| lent == page) {
                tlb.set_marks(page, ALL_MARKS.as_ptr());
                self.by_entry.remove(&entry_of(page));
            }
        }
    }
}
