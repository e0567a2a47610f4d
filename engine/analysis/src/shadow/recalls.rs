//! The marks that translated code must give back, because they have moved or are now shared with another process.

use kscript_machine::observe::Recall;

/// With more recalls than this waiting, all the marks are recalled.
const MAX_WAITING: usize = 64;

/// The recalls that translated code has yet to hear of.
#[derive(Clone)]
pub(super) struct Recalls(Vec<Recall>);

impl Recalls {
    /// Starts by recalling whatever an earlier lender has lent.
    pub fn new() -> Self {
        Self(vec![Recall::All])
    }

    pub fn add(&mut self, recall: Recall) {
        if recall == Recall::All || self.0.len() == MAX_WAITING {
            *self = Self::new();
        } else {
            self.0.push(recall);
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> Option<Recall> {
        self.0.pop()
    }
}
