//! Where a vector instruction's operands are, worked out once for each `vtype` and `vl` that it runs with.

use std::ops::Range;

use kscript_machine::Time;
use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Lanes, Operands, View};

use crate::shade::{Birth, Shades, parts};
use crate::{Cause, Origin};

const SLOTS: usize = 256;

#[derive(Clone)]
pub(crate) struct Layout {
    key: u64,
    pub operands: Operands,
    /// The bits that its result may be made from, which include its own where it keeps lanes. Some may be empty.
    pub sources: [Range<usize>; 4],
    /// The [`parts`] of those, and of the result.
    pub source_parts: u64,
    pub result_parts: u64,
    /// Whether the result is written over something that it is made from.
    pub overwrites_source: bool,
    /// For an access to adjacent bytes with no mask, how many.
    pub contiguous: Option<usize>,
    /// Its agnostic bits, if they are one tail that no register's value decides.
    tail: Option<Range<usize>>,
    /// What follows its result in the same register.
    rest: Range<usize>,
}

/// Whether lanes of the old result may stay, or go into the new.
#[inline(always)]
pub(crate) fn keeps_lanes(view: &View) -> bool {
    let flow = view.op.row.flow;
    view.op.masked && flow != Flow::Reduce || matches!(flow, Flow::Accumulate | Flow::SlideUp | Flow::Compress)
}

/// A fault-only-first load may run past the end after its first element.
#[inline(always)]
pub(crate) fn is_tentative(view: &View) -> bool {
    view.op.row.form.rs2 == Operand::None && view.op.rs2 == 0x10
}

impl Layout {
    #[cold]
    fn of(view: &View) -> Option<Self> {
        let (operands, row, mut tail) = (view.operands()?, view.op.row, 0..0);
        view.each_agnostic(|bits, _| tail = bits);
        let is_whole = !view.op.masked && row.form.fields == 1;
        let end = if row.flow == Flow::Store { 0 } else { operands.rd.bits().end };
        let own = if row.flow == Flow::Store || keeps_lanes(view) { operands.rd } else { Lanes::default() };
        let sources = [operands.rs2, operands.rs1, operands.v0, own].map(Lanes::bits);
        let parts = |bits: &Range<usize>| parts(view.vectors().len(), bits);
        let (source_parts, result_parts) =
            (sources.iter().fold(0, |all, bits| all | parts(bits)), parts(&operands.rd.bits()));
        let is_contiguous = is_whole && row.form.rs2 == Operand::None && !is_tentative(view);
        Some(Self {
            key: view.layout_key(),
            operands,
            sources,
            source_parts,
            result_parts,
            overwrites_source: source_parts & result_parts != 0,
            contiguous: is_contiguous.then_some(operands.rd.bytes().len()),
            tail: (is_whole && row.flow != Flow::Compress).then_some(tail),
            rest: end..end.next_multiple_of(view.vectors().len() / 4),
        })
    }

    /// Makes undefined what the instruction leaves agnostic. The registers hold nothing of the program's from before
    /// `since`, so an earlier instruction is not to blame for the undefined lanes that this one leaves alone.
    #[inline(always)]
    pub fn leave_agnostic(&self, view: &View, undefined: &mut Shades, now: Birth, since: Time) {
        if self.tail.as_ref().is_none_or(|tail| !tail.is_empty()) || !self.rest.is_empty() {
            self.leave_lanes(view, undefined, now, since);
        }
    }

    #[inline(never)]
    fn leave_lanes(&self, view: &View, undefined: &mut Shades, now: Birth, since: Time) {
        let origin = |cause| Some(Origin::new(cause, now, view.op.pc));
        match &self.tail {
            Some(tail) => undefined.fill(tail.clone(), origin(Cause::Tail)),
            None => view.each_agnostic(|bits, is_tail| {
                undefined.fill(bits, origin(if is_tail { Cause::Tail } else { Cause::MaskedOff }))
            }),
        }
        let is_stale = |origin: Origin| origin == Origin::default() || origin.moment().time < since;
        let rest = &self.rest;
        if !rest.is_empty() && is_stale(undefined.origin(rest.start / 8)) && undefined.any(rest.start..rest.start + 1) {
            undefined.fill(rest.clone(), origin(Cause::Rest));
        }
    }
}

/// Those of the instructions that ran last.
pub(crate) struct Layouts(Box<[Option<Box<Layout>>; SLOTS]>);

impl Layouts {
    pub fn new() -> Self {
        Self(Box::new([const { None }; SLOTS]))
    }

    #[inline(always)]
    fn slot(view: &View) -> usize {
        (view.op.pc >> 2) as usize % SLOTS
    }

    /// That of the instruction which has just been checked, though running it may have changed `vl`.
    #[inline(always)]
    pub fn last(&self, view: &View) -> Option<&Layout> {
        self.0[Self::slot(view)].as_deref()
    }

    #[inline(always)]
    pub fn known(&self, view: &View) -> Option<&Layout> {
        self.last(view).filter(|layout| layout.key == view.layout_key())
    }

    /// `None` if the instruction is illegal. Give it back with [`Self::put`].
    #[inline(always)]
    pub fn take(&mut self, view: &View) -> Option<Box<Layout>> {
        match self.0[Self::slot(view)].take() {
            Some(mut layout) => {
                if layout.key != view.layout_key() {
                    *layout = Layout::of(view)?;
                }
                Some(layout)
            }
            None => Layout::of(view).map(Box::new),
        }
    }

    #[inline(always)]
    pub fn put(&mut self, view: &View, layout: Box<Layout>) {
        self.0[Self::slot(view)] = Some(layout);
    }
}
