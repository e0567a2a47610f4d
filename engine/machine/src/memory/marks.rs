//! The marks that an observer keeps for each byte of a page, and lends to translated code.
//!
//! This module knows nothing of what a mark means.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::pages::PAGE_SIZE;

/// There is room past the end of a page's marks, so that those of a scalar can always be read as one word.
const LENGTH: usize = PAGE_SIZE + 8;

/// What translated code finds for a page whose marks it has not been lent. It has every mark, so each access is shown.
pub(super) static ALL_MARKS: [u8; LENGTH] = [u8::MAX; LENGTH];

/// Eight marks for each byte of a page. Translated code may change them while they are lent.
pub struct PageMarks(Rc<[Cell<u8>; LENGTH]>);

/// The marks that an observer wants back, because it has moved them or must see every access to their bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Recall {
    All,
    /// The marks are those of the pages that these bytes touch.
    Bytes(Range<u64>),
}

impl Default for PageMarks {
    fn default() -> Self {
        Self(Rc::new([const { Cell::new(0) }; LENGTH]))
    }
}

impl Clone for PageMarks {
    fn clone(&self) -> Self {
        Self(Rc::new((*self.0).clone()))
    }
}

impl PageMarks {
    /// Gives the marks of each byte.
    #[inline(always)]
    pub fn cells(&self) -> &[Cell<u8>] {
        &self.0[..PAGE_SIZE]
    }

    /// Gives the marks of the eight bytes from an address on. Those past the end of its page have none.
    #[inline(always)]
    pub fn word_at(&self, address: u64) -> u64 {
        let cells = &self.0[address as usize % PAGE_SIZE..][..8];
        u64::from_le_bytes(std::array::from_fn(|index| cells[index].get()))
    }

    /// Makes a second owner of the same marks, which keeps them alive while they are lent.
    pub(super) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }
}
