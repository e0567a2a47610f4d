//! Which lanes of a vector instruction are active, and which addresses they access. It must not know any analysis.

use std::ops::Range;

use kscript_isa::Operand;
use kscript_machine::observe::{Lanes, Operands, View, mask_runs};

use super::bytes::little_endian;

/// Returns one bit of the vector registers, counted through all of them. The mask `v0` starts at bit 0.
#[inline(always)]
pub fn vector_bit(view: &View, bit: usize) -> bool {
    view.vectors()[bit / 8] >> (bit % 8) & 1 != 0
}

/// Says whether the instruction works on a lane, as against having it masked off.
#[inline(always)]
pub fn is_active(view: &View, lane: usize) -> bool {
    !view.op.masked || vector_bit(view, lane)
}

/// Returns the runs of active lanes among the first `count`.
pub fn active_runs<'a>(view: &'a View, count: usize) -> impl Iterator<Item = Range<usize>> + 'a {
    let unmasked = (!view.op.masked).then_some(0..count);
    let masked_count = if view.op.masked { count } else { 0 };
    unmasked.into_iter().chain(mask_runs(view.vectors(), 0..masked_count, true))
}

/// Counts the lanes below `vl` that the mask has on.
#[inline]
pub fn active_count(view: &View) -> u32 {
    let (words, _) = view.vectors().as_chunks();
    let lanes_left = (1..=view.vl()).rev().step_by(64);
    let on = |(word, left): (&[u8; 8], usize)| (u64::from_le_bytes(*word) << (64 - left.min(64))).count_ones();
    words.iter().zip(lanes_left).map(on).sum()
}

/// Returns the value in one lane of an operand whose elements are whole bytes.
#[inline(always)]
pub fn lane_value(view: &View, operand: Lanes, lane: usize) -> u64 {
    let bits = operand.lane(lane);
    little_endian(&view.vectors()[bits.start / 8..bits.end / 8])
}

/// Returns the address that a vector load or store accesses for one field of one lane.
#[inline(always)]
pub fn lane_address(view: &View, operands: &Operands, lane: usize, field: usize) -> u64 {
    let form = &view.op.row.form;
    let element_bytes = operands.rd.width / 8;
    let offset = match form.rs2 {
        Operand::None => (lane * usize::from(form.fields) * element_bytes) as u64,
        Operand::X => view.x(view.op.rs2).wrapping_mul(lane as u64),
        _ => lane_value(view, operands.rs2, lane),
    };
    view.xlen().unsigned(view.address().wrapping_add(offset).wrapping_add((field * element_bytes) as u64))
}

/// Returns bytes that hold every lane of a vector load or store, active or not. It gives `None` unless all the elements
/// are aligned and the bytes are few for the lanes.
#[inline]
pub fn compact_hull(view: &View, operands: &Operands) -> Option<Range<u64>> {
    const MAX_BYTES_PER_LANE: u64 = 256;
    let (form, count) = (&view.op.row.form, operands.rd.count as u64);
    let (last_lane, element_bytes) = (count.checked_sub(1)?, operands.rd.width as u64 / 8);
    let (lane_bytes, base) = (element_bytes * u64::from(form.fields), view.address());
    let (lowest, highest, low_bits) = match form.rs2 {
        Operand::None => (base, base.checked_add(last_lane * lane_bytes)?, 0),
        Operand::X => {
            let stride = view.x(view.op.rs2) as i64;
            let last = base.checked_add_signed(stride.checked_mul(last_lane as i64)?)?;
            (base.min(last), base.max(last), stride as u64)
        }
        _ => {
            let offsets = (0..operands.rd.count).map(|lane| lane_value(view, operands.rs2, lane));
            let (least, most, any) =
                offsets.fold((u64::MAX, 0, 0), |(least, most, any), it| (it.min(least), it.max(most), any | it));
            (base.checked_add(least)?, base.checked_add(most)?, any)
        }
    };
    let end = highest.checked_add(lane_bytes).filter(|&end| end == view.xlen().unsigned(end))?;
    let is_aligned = (base | low_bits) & (element_bytes - 1) == 0;
    (is_aligned && end - lowest <= count * MAX_BYTES_PER_LANE).then_some(lowest..end)
}

/// One element that a vector store writes.
pub struct StoredElement<'a> {
    pub lane: usize,
    pub address: u64,
    pub bytes: &'a [u8],
}

/// Lists the elements of a vector store's active lanes.
pub fn stored_elements<'a>(view: &'a View, operands: &'a Operands) -> impl Iterator<Item = StoredElement<'a>> {
    let fields = usize::from(view.op.row.form.fields);
    active_runs(view, operands.rd.count).flatten().flat_map(move |lane| {
        (0..fields).map(move |field| {
            let start = (operands.rd.lane(lane).start + field * operands.field_stride) / 8;
            let bytes = &view.vectors()[start..][..operands.rd.width / 8];
            StoredElement { lane, address: lane_address(view, operands, lane, field), bytes }
        })
    })
}
