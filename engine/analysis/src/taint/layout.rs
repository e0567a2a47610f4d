//! Which bits of the vector registers an instruction reads, writes and leaves agnostic.
//!
//! That is worked out once for each `vtype` and `vl` that the instruction runs with, and cached. This module must not
//! know what the instruction computes.

use std::ops::Range;

use kscript_isa::{Flow, Operand};
use kscript_machine::Time;
use kscript_machine::observe::{Lanes, Operands, View};

use crate::shadow::{Cause, ExecutionPoint, Origin, TaintMap, registers_from, zones};

/// The number of entries in the direct-mapped cache of layouts.
const CACHE_ENTRIES: usize = 256;

/// Says whether lanes of an instruction's old destination may stay, or may go into its result.
#[inline(always)]
pub(super) fn keeps_lanes(view: &View) -> bool {
    let flow = view.op.row.flow;
    view.op.masked && flow != Flow::Reduce
        || view.op.row.effects.reads_destination
        || matches!(flow, Flow::SlideUp | Flow::Compress)
}

/// The layout of one instruction under one `vtype` and `vl`. Its ranges are bits, counted through all the registers.
#[derive(Clone)]
pub struct Layout {
    key: u64,
    operands: Operands,
    /// A bit for each register that the instruction may touch, and for each whose taint it may change.
    touched_registers: u32,
    changed_registers: u32,
    source_zones: u64,
    result_zones: u64,
    /// The agnostic bits, if they are one tail that no register's value decides.
    fixed_tail: Option<Range<usize>>,
    /// The bits from the end of the result to the end of its register.
    rest_of_register: Range<usize>,
}

impl Layout {
    /// Works out the layout of an instruction, unless it is illegal.
    #[cold]
    fn of(view: &View) -> Option<Self> {
        let row = view.op.row;
        let operands = view.operands()?;
        let mut tail = 0..0;
        view.each_agnostic(|bits, _| tail = bits);
        let is_store = row.flow == Flow::Store;
        let destination = if is_store || keeps_lanes(view) { operands.rd } else { Lanes::default() };
        let sources = [operands.rs2, operands.rs1, operands.v0, destination].map(Lanes::bits);
        let zones_of = |bits: &Range<usize>| zones(view.vectors().len(), bits);
        let is_one_run = !view.op.masked && row.form.fields == 1;
        let result_end = if is_store { 0 } else { operands.rd.bits().end };
        let register_bits = 8 * view.vectors().len() / 32;
        let registers_of = |bits: &Range<usize>| match bits.is_empty() {
            true => 0,
            false => registers_from(bits.start / register_bits, bits.len().div_ceil(register_bits)),
        };
        // A tail reaches as far as VLMAX lanes would.
        let group_bits = operands.rd.bits().len().max(match row.form.rd {
            Operand::Lanes(_) => view.vlmax() * operands.rd.width,
            _ => 0,
        });
        let all_fields = group_bits + usize::from(row.form.fields - 1) * operands.field_stride;
        let result_registers = registers_of(&(operands.rd.start..operands.rd.start + all_fields));
        // An undefined mask or index counts as defined once an access has been reported for it.
        let is_access = is_store || row.flow == Flow::Load;
        let addressing = registers_of(&operands.v0.bits()) | registers_of(&operands.rs2.bits());
        Some(Self {
            key: view.layout_key(),
            operands,
            source_zones: sources.iter().fold(0, |all, bits| all | zones_of(bits)),
            touched_registers: sources.iter().fold(result_registers, |all, bits| all | registers_of(bits)),
            changed_registers: if is_store { 0 } else { result_registers } | if is_access { addressing } else { 0 },
            result_zones: zones_of(&operands.rd.bits()),
            fixed_tail: (is_one_run && row.flow != Flow::Compress).then_some(tail),
            rest_of_register: result_end..result_end.next_multiple_of(register_bits),
        })
    }

    #[inline(always)]
    pub fn operands(&self) -> &Operands {
        &self.operands
    }

    #[inline(always)]
    pub fn touched_registers(&self) -> u32 {
        self.touched_registers
    }

    #[inline(always)]
    pub fn changed_registers(&self) -> u32 {
        self.changed_registers
    }

    /// Says whether the result may be written over something that it is made from.
    #[inline(always)]
    pub fn may_overwrite_source(&self) -> bool {
        self.source_zones & self.result_zones != 0
    }

    /// Makes all the result's lanes clean.
    #[inline(always)]
    pub fn clear_result(&self, map: &mut TaintMap) {
        if map.may_have_taint(self.result_zones) {
            map.clear(self.operands.rd.bits());
        }
    }

    /// Says whether the instruction may leave any bits of its destination without a value.
    #[inline(always)]
    pub fn may_leave_bits(&self) -> bool {
        self.fixed_tail.as_ref().is_none_or(|tail| !tail.is_empty()) || !self.rest_of_register.is_empty()
    }

    /// Makes undefined the bits that the instruction leaves agnostic.
    ///
    /// The registers hold nothing of the program's from before `live_since`. So if the rest of the destination is
    /// undefined because of an older instruction, this one takes the blame.
    #[inline(never)]
    pub fn taint_agnostic(&self, view: &View, undefined: &mut TaintMap, point: ExecutionPoint, live_since: Time) {
        let origin = |cause| Some(Origin::new(cause, point, view.op.pc));
        match &self.fixed_tail {
            Some(tail) => undefined.fill(tail.clone(), origin(Cause::Tail)),
            None => view.each_agnostic(|bits, is_tail| {
                undefined.fill(bits, origin(if is_tail { Cause::Tail } else { Cause::MaskedOff }));
            }),
        }
        let rest = &self.rest_of_register;
        if !rest.is_empty()
            && undefined.origin_of_byte(rest.start / 8).is_older_than(live_since)
            && undefined.any(rest.start..rest.start + 1)
        {
            undefined.fill(rest.clone(), origin(Cause::Rest));
        }
    }
}

/// The layouts of the vector instructions that have run most recently.
pub struct Layouts(Box<[Option<Box<Layout>>; CACHE_ENTRIES]>);

impl Layouts {
    pub fn new() -> Self {
        Self(Box::new([const { None }; CACHE_ENTRIES]))
    }

    #[inline(always)]
    fn index(view: &View) -> usize {
        (view.op.pc / 4) as usize % CACHE_ENTRIES
    }

    /// Returns the layout of the instruction that has just run, although running it may have changed `vl`.
    #[inline(always)]
    pub fn just_used(&self, view: &View) -> Option<&Layout> {
        self.0[Self::index(view)].as_deref()
    }

    /// Returns the layout of an instruction, unless it is illegal.
    #[inline(always)]
    pub fn get(&mut self, view: &View) -> Option<&Layout> {
        let entry = &mut self.0[Self::index(view)];
        match entry {
            Some(layout) if layout.key == view.layout_key() => {}
            Some(layout) => **layout = Layout::of(view)?,
            None => *entry = Some(Box::new(Layout::of(view)?)),
        }
        entry.as_deref()
    }
}
