//! The interface of an observer that learns from a journal what translated code has run.

use std::ops::Range;

use super::turn::{Instructions, Observing};
use super::view::View;
use crate::base::{Time, Xlen};
use crate::interpreter::Op;
use crate::probe::{Bounds, Heading, JournalReader, Sight, Stretch, Written};

/// An observer that needs every instruction, but never pauses and asks for no results.
///
/// It is shown those that are interpreted. Those of translated code come in journals, in the same order.
pub trait Journaled: Instructions {
    /// Gives the bounds for the next journal.
    fn bounds(&self) -> Bounds;

    /// Sees an instruction that [`Noted`](super::Noted) has as previewed, before the journal that it will be in. The
    /// last one may be left out of that journal, and is then shown as any other.
    ///
    /// This runs with the guest's floating-point flags in the host's, so it must do no float arithmetic.
    fn preview(&mut self, view: &View);

    fn read(&mut self, journal: Journal);
}

/// One run of a stretch.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Within one [`Journal::edition`], no other stretch has the same heading.
    pub heading: Heading,
    pub stretch: &'a Stretch,
    /// What is noted for its instructions. The words of those that have not run mean nothing.
    pub words: &'a [u64],
}

/// The stretches that one run of translated code has begun.
pub struct Journal<'a>(Written<'a>);

impl<'a> Journal<'a> {
    /// Gives the times of the instructions, which may end within a stretch. The last one may have faulted.
    pub fn times(&self) -> Range<Time> {
        self.0.times.clone()
    }

    /// Gives a number that changes whenever stretches are numbered anew.
    #[inline(always)]
    pub fn edition(&self) -> u32 {
        self.0.edition
    }

    /// Gives the bounds that the headings were made by.
    pub fn bounds(&self) -> &Bounds {
        &self.0.bounds
    }

    /// Gives `sp` and `vl` as they were before the first instruction.
    pub fn first_sp_and_vl(&self) -> (u64, u64) {
        (self.0.first_sp, self.0.first_vl)
    }

    #[inline(always)]
    pub fn xlen(&self) -> Xlen {
        self.0.core.xlen
    }

    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let (mut rest, stretches) = (self.0.words, self.0.stretches);
        std::iter::from_fn(move || {
            let (&first, after) = rest.split_first()?;
            let (heading, words) = (Heading(first), after.split_at(Heading(first).words()));
            rest = words.1;
            Some(Entry { heading, stretch: &stretches[heading.number()], words: words.0 })
        })
    }

    /// Takes any tag off a noted address. A scalar access has none.
    #[inline(always)]
    pub fn untagged(&self, address: u64) -> u64 {
        self.0.core.data_address(address)
    }

    /// Shows a vector instruction under the `vl` and `vtype` that were noted for it. The registers have their present values.
    pub fn review<T>(&mut self, op: &Op, configuration: u64, look: impl FnOnce(&View) -> T) -> T {
        let Written { core, memory, times, .. } = &mut self.0;
        let present = (core.v.configuration(), std::mem::take(&mut core.v.vstart));
        core.v.restore_configuration(configuration);
        let result = look(&View::of(Sight { op, time: times.end, core, memory }));
        core.v.restore_configuration(present.0);
        core.v.vstart = present.1;
        result
    }
}

impl<J: Journaled> JournalReader for Observing<'_, J> {
    #[inline(always)]
    fn bounds(&self) -> Bounds {
        self.0.bounds()
    }

    #[inline(always)]
    fn preview(&mut self, sight: Sight) {
        self.0.preview(&View::of(sight));
    }

    #[inline(always)]
    fn read(&mut self, written: Written) {
        self.0.read(Journal(written));
    }
}
