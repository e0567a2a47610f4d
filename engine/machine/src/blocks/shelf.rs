//! Keeps the decoded and translated code of a few programs apart, so that a change of process need not drop any.
//!
//! Nothing watches the memory of code that is on the shelf. So its pages are compared with copies when it is taken off,
//! and which code a program is given changes only the speed of a run.

use std::ops::Range;

use super::cache::BlockCache;
use super::originals::Originals;
use super::tiering::Tiering;
use crate::base::ProcessId;
use crate::memory::{Memory, PAGE_BITS};
use crate::probe::Purpose;

/// The most programs whose code is kept besides the running one's.
const MAX_SHELVED: usize = 3;

/// One program's code.
pub struct Code {
    pub cache: BlockCache,
    pub tiering: Tiering,
    /// This is `None` until a run has a second program, so that a run with one pays nothing.
    pub originals: Option<Originals>,
}

impl Code {
    pub fn clear(&mut self) {
        self.cache.clear();
        self.tiering.clear();
        self.originals = self.originals.take().map(|_| Originals::default());
    }

    /// Drops the code that was made from any of these bytes.
    pub fn invalidate(&mut self, bytes: &Range<u64>) {
        self.tiering.invalidate(bytes, &mut self.cache);
    }

    /// Drops the code that does not hold for the selected core, and has the memory watch the rest again.
    fn verify(&mut self, memory: &mut Memory) {
        let originals = self.originals.get_or_insert_default();
        for (page, span) in self.cache.spans() {
            if (page..=(span.end - 1) >> PAGE_BITS).all(|page| originals.holds(memory, page)) {
                memory.mark_code(span);
            } else {
                self.tiering.invalidate(&span, &mut self.cache);
            }
        }
        originals.retain(|page| self.cache.has_page(page) || self.cache.has_page(page.wrapping_sub(1)));
    }
}

/// What some code is for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Use {
    /// A program is named by the process that first ran it.
    pub program: ProcessId,
    pub purpose: Purpose,
}

/// The code of the programs that are not running.
#[derive(Default)]
pub struct Shelf {
    running: Use,
    /// The others' code. That which was used last comes last.
    shelved: Vec<(Use, Code)>,
}

impl Shelf {
    #[inline]
    pub fn running(&self) -> Use {
        self.running
    }

    pub fn each(&mut self) -> impl Iterator<Item = &mut Code> {
        self.shelved.iter_mut().map(|(_, code)| code)
    }

    /// Exchanges the code in use for that of the selected core's program. A new program takes over the code that has
    /// lain here longest, since the two are likely to have the same dynamic loader.
    #[cold]
    pub fn exchange(&mut self, code: &mut Code, wanted: Use, memory: &mut Memory) {
        let own = self.shelved.iter().position(|&(used, _)| used == wanted);
        let (used, mut next) = match own.or((self.shelved.len() == MAX_SHELVED).then_some(0)) {
            Some(index) => self.shelved.remove(index),
            None => (wanted, Code { cache: BlockCache::new(), tiering: code.tiering.empty_like(), originals: None }),
        };
        // Which jumps a screen must see depends on the program.
        if used != wanted && (used.purpose != Purpose::Plain || wanted.purpose != Purpose::Plain) {
            next.clear();
        }
        next.verify(memory);
        self.shelved.push((std::mem::replace(&mut self.running, wanted), std::mem::replace(code, next)));
    }

    pub fn translated_instructions(&self) -> u64 {
        self.shelved.iter().map(|(_, code)| code.tiering.translated_instructions()).sum()
    }
}
