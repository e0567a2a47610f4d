//! The vector loads and stores. Lanes that are masked off touch nothing.

use std::ops::Range;

use kscript_machine::Access;
use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::{Operands, View};

use crate::access::{Strip, strips};
use crate::layout::is_tentative;
use crate::shade::{PLANES, UNDEFINED, number};
use crate::shadow::{mark, span};
use crate::vector::active;
use crate::{Checker, Kind, Problem, Side, Style, Use};

#[inline(always)]
pub(crate) fn lane_address(view: &View, operands: &Operands, lane: usize, field: usize) -> u64 {
    let (form, size) = (&view.op.row.form, operands.rd.width / 8);
    let offset = match form.rs2 {
        Operand::None => (lane * usize::from(form.fields) * size) as u64,
        Operand::X => view.x(view.op.rs2).wrapping_mul(lane as u64),
        _ => number(&view.vectors()[operands.rs2.lane(lane).start / 8..operands.rs2.lane(lane).end / 8]),
    };
    view.xlen().unsigned(view.address().wrapping_add(offset).wrapping_add((field * size) as u64))
}

impl Checker {
    pub(crate) fn vector_access(&mut self, view: &View, operands: &Operands) {
        let (op, data, form) = (view.op, operands.rd, &view.op.row.form);
        let size = data.width / 8;
        if data.count == 0 {
            return;
        }
        self.need([usize::from(op.rs1)], Use::Address);
        if op.masked
            && let Some(origin) = self.vectors(UNDEFINED).first(operands.v0.bits())
        {
            self.vectors(UNDEFINED).fill(operands.v0.bits(), None);
            self.report_use(UNDEFINED, Use::Mask, origin);
        }
        let side = self.side(if op.row.flow == Flow::Store { Access::Write } else { Access::Read }, Style::Bulk);
        let (base, fields) = (view.address(), usize::from(form.fields));
        let is_tentative = is_tentative(view);
        if form.rs2 == Operand::None && fields == 1 {
            for run in active(view, data.count) {
                let (address, bits) = (base.wrapping_add((run.start * size) as u64), data.of(run.clone()));
                let checked = if is_tentative { usize::from(run.start == 0) } else { run.len() };
                self.move_lanes(view, side, address, bits.start / 8..bits.end / 8, size, checked * size);
            }
            return;
        }
        if form.rs2 == Operand::X {
            self.need([usize::from(op.rs2)], Use::Address);
        }
        for lane in active(view, data.count).flatten() {
            let index = operands.rs2.lane(lane);
            if operands.rs2.count > 0
                && let Some(origin) = self.vectors(UNDEFINED).first(index.clone())
            {
                self.vectors(UNDEFINED).fill(index, None);
                self.report_use(UNDEFINED, Use::Address, origin);
            }
            for field in 0..fields {
                let address = lane_address(view, operands, lane, field);
                let at = (data.start + field * operands.field_stride) / 8 + lane * size;
                self.move_lanes(
                    view,
                    side,
                    address,
                    at..at + size,
                    size,
                    if is_tentative && lane > 0 { 0 } else { size },
                );
            }
        }
    }

    /// Between memory and these bytes of the registers, of which only the first `checked` need be in bounds.
    #[inline(always)]
    fn move_lanes(
        &mut self,
        view: &View,
        side: Side,
        address: u64,
        registers: Range<usize>,
        element: usize,
        checked: usize,
    ) {
        let (bytes, bits) = (span(address, registers.len() as u64), 8 * registers.start..8 * registers.end);
        if address & (element as u64 - 1) != 0 {
            self.report(
                Kind::Misaligned,
                Problem::Misaligned { access: side.access, address, size: element as u64 },
                self.heap.near(address),
            );
        }
        let mut marks = self.touch(side, span(address, checked as u64), false);
        if checked < registers.len() {
            // What lies past the string may belong to another core, so it is no race either.
            marks |= mark::NO_READ;
        }
        if side.access == Access::Read && marks & (mark::SUSPECT | mark::NO_READ) == 0 {
            self.vectors(UNDEFINED);
            self.thread.vectors.iter_mut().flatten().for_each(|shades| shades.fill(bits.clone(), None));
        } else if side.access == Access::Read {
            self.load_lanes(address, registers);
        } else if self.vectors(UNDEFINED).any(bits.clone())
            || self.thread.vectors[1].as_ref().is_some_and(|shades| shades.any(bits))
        {
            self.store_lanes(view, address, registers, marks);
        } else {
            self.store_clean(bytes, marks);
        }
    }

    #[inline(never)]
    fn load_lanes(&mut self, address: u64, registers: Range<usize>) {
        for (offset, length) in strips(registers.len() as u64) {
            let strip = self.load_strip(span(address.wrapping_add(offset), length as u64));
            for plane in PLANES {
                if plane == UNDEFINED || strip.origins[plane].is_some() || self.thread.vectors[plane].is_some() {
                    let origin = strip.origins[plane].unwrap_or_default();
                    self.vectors(plane).put(registers.start + offset as usize, &strip.bits[plane][..length], origin);
                }
            }
        }
    }

    #[inline(never)]
    fn store_lanes(&mut self, view: &View, address: u64, registers: Range<usize>, marks: u8) {
        for (offset, length) in strips(registers.len() as u64) {
            let (mut strip, at) = (Strip::CLEAN, registers.start + offset as usize);
            for plane in PLANES {
                if let Some(shades) = &self.thread.vectors[plane] {
                    strip.bits[plane][..length].copy_from_slice(&shades.bytes()[at..at + length]);
                    strip.origins[plane] = shades.first(8 * at..8 * (at + length));
                }
            }
            let data = |offset: u64, size: usize| {
                view.vectors()[at..at + length].get(offset as usize..)?.get(..size).map(number)
            };
            self.store_strip(span(address.wrapping_add(offset), length as u64), marks, &strip, &data);
        }
    }
}
