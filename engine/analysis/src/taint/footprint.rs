//! Follows the vector instructions that read no taint, on the [`Extents`] alone.
//!
//! The result must be just what `propagate_vector` and `Layout` would make of the maps. Whatever is not that simple is
//! left to them. This module must not know memory.

use kscript_isa::opcode::{Permute, Vector};
use kscript_isa::{Flow, Opcode, Operand};
use kscript_machine::Time;
use kscript_machine::observe::{Lanes, View};

use super::layout::keeps_lanes;
use crate::guest::bytes::little_endian;
use crate::guest::registers::unsigned;
use crate::shadow::{Cause, ExecutionPoint, Extents, Origin, registers_from};

/// The number of entries in the direct-mapped cache of footprints.
const CACHE_ENTRIES: usize = 1024;

/// The bits of one operand, for any `vl` but zero. They start with a register.
#[derive(Clone, Copy, Default)]
struct Reach {
    first: u8,
    /// The number of registers that the operand may take.
    registers: u8,
    /// The bits for each lane.
    per_lane: u8,
    /// One less than what the bits are rounded up to a multiple of.
    rounding: u8,
    /// The bits that there are whatever `vl` is.
    fixed: u32,
}

impl Reach {
    /// Describes an operand, given its lanes at the present `vl`.
    fn of(operand: Operand, lanes: Lanes, view: &View) -> Self {
        let register_bits = 8 * view.vectors().len() / 32;
        let (per_lane, fixed) = match operand {
            Operand::None | Operand::X | Operand::F => return Self::default(),
            Operand::Mask => (1, 0),
            Operand::Lanes(_) => (lanes.width, 0),
            Operand::First(_) | Operand::Whole(..) => (0, lanes.bits().len()),
        };
        Self {
            first: (lanes.start / register_bits) as u8,
            registers: (per_lane * view.vlmax() + fixed).div_ceil(register_bits) as u8,
            per_lane: per_lane as u8,
            // A mask is loaded and stored in whole bytes.
            rounding: if operand == Operand::Mask { lanes.width as u8 - 1 } else { 0 },
            fixed: fixed as u32,
        }
    }

    #[inline(always)]
    fn bits(self, lanes: usize) -> usize {
        let rounding = usize::from(self.rounding);
        (lanes * usize::from(self.per_lane) + self.fixed as usize + rounding) & !rounding
    }

    fn mask(self) -> u32 {
        registers_from(self.first.into(), self.registers.into())
    }

    /// Describes the same lanes of a later field of a segment.
    #[inline(always)]
    fn of_field(self, field: u8) -> Self {
        Self { first: self.first + field * self.registers, ..self }
    }

    #[inline(always)]
    fn is_clean(self, lanes: usize, extents: &Extents) -> bool {
        extents.is_clean(self.first.into(), self.bits(lanes))
    }
}

/// How the lanes that an instruction reads and writes differ from the first `vl` of each operand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Lanewise,
    Segments,
    Permute(Permute),
    /// The instruction is never followed here.
    Other,
}

/// What an instruction reads and writes of the vector registers under one `vtype`.
#[derive(Clone, Copy)]
pub struct Footprint {
    key: u64,
    shape: Shape,
    /// The operands `vs2`, `vs1` and `v0`, and the destination if its lanes are read or may be kept.
    sources: [Reach; 4],
    source_registers: u32,
    /// The destination, or for a store the data.
    data: Reach,
    result_registers: u32,
    has_agnostic_tail: bool,
    has_agnostic_masked_lanes: bool,
    /// For a load or a store, whether all its elements lie next to each other, if they are all active.
    is_contiguous: bool,
    element_bytes: u8,
}

#[inline(always)]
fn key_of(view: &View) -> u64 {
    u64::from(view.op.word) << 32 | view.vtype_code()
}

impl Footprint {
    /// No instruction has this key.
    const NONE: Self = Self {
        key: 0,
        shape: Shape::Other,
        sources: [Reach { first: 0, registers: 0, per_lane: 0, rounding: 0, fixed: 0 }; 4],
        source_registers: 0,
        data: Reach { first: 0, registers: 0, per_lane: 0, rounding: 0, fixed: 0 },
        result_registers: 0,
        has_agnostic_tail: false,
        has_agnostic_masked_lanes: false,
        is_contiguous: false,
        element_bytes: 0,
    };

    /// Works out the footprint of an instruction that has lanes to work on, unless it is illegal.
    #[cold]
    fn of(view: &View) -> Option<Self> {
        let (row, operands) = (view.op.row, view.operands()?);
        let (form, is_store) = (row.form, row.flow == Flow::Store);
        let Opcode::Vector(opcode) = row.opcode else { return None };
        let data = Reach::of(form.rd, operands.rd, view);
        let mask = if view.op.reads_v0() { Reach::of(Operand::Mask, operands.v0, view) } else { Reach::default() };
        let old = if is_store || keeps_lanes(view) { data } else { Reach::default() };
        let sources = [Reach::of(form.rs2, operands.rs2, view), Reach::of(form.rs1, operands.rs1, view), mask, old];
        let fields = |reach: Reach| (0..form.fields).fold(0, |all, field| all | reach.of_field(field).mask());
        let [has_agnostic_tail, has_agnostic_masked_lanes] = view.agnostic_policy();
        Some(Self {
            key: key_of(view),
            shape: match opcode {
                // Whether these are legal depends on `vl`.
                Vector::Crypto(_) => Shape::Other,
                Vector::Permute(Permute::VmvToScalar | Permute::VmvFromScalar) => Shape::Lanewise,
                Vector::Permute(permute) => Shape::Permute(permute),
                _ if form.fields > 1 => Shape::Segments,
                _ => Shape::Lanewise,
            },
            sources,
            source_registers: sources.iter().fold(fields(old), |all, source| all | source.mask()),
            data,
            result_registers: if is_store { 0 } else { fields(data) },
            has_agnostic_tail,
            // A reduction has no masked-off lanes in its result.
            has_agnostic_masked_lanes: has_agnostic_masked_lanes && row.flow != Flow::Reduce,
            is_contiguous: form.rs2 == Operand::None,
            element_bytes: (operands.rd.width / 8) as u8,
        })
    }

    /// Returns the size of a load or store, and that of its elements, if those lie next to each other.
    #[inline(always)]
    pub fn contiguous_bytes(&self, view: &View) -> Option<[u64; 2]> {
        let size = self.data.bits(view.vl()) / 8 * usize::from(view.op.row.form.fields);
        self.is_contiguous.then_some([size as u64, self.element_bytes.into()])
    }

    /// Says whether the instruction reads no taint from the vector registers, and [`Self::write`] can follow it.
    #[inline(always)]
    pub fn is_simple(&self, view: &View, extents: &Extents) -> bool {
        if self.shape == Shape::Permute(Permute::VmvWhole) {
            return extents.can_write(self.source_registers, true) && extents.can_write(self.result_registers, false);
        }
        let reads_clean = match self.shape {
            Shape::Lanewise => self.sources.iter().all(|source| source.is_clean(view.vl(), extents)),
            _ => self.reads_clean_lanes(view, extents),
        };
        reads_clean
            && extents.can_write(self.result_registers, !self.has_agnostic_tail)
            && !(self.has_agnostic_masked_lanes && active_lanes(view, 0) < view.vl())
    }

    /// Says whether an instruction that is not lane-wise reads only clean lanes.
    #[inline(never)]
    fn reads_clean_lanes(&self, view: &View, extents: &Extents) -> bool {
        let (vl, [vs2, vs1, mask, old]) = (view.vl(), self.sources);
        let is_clean = |reach: Reach, lanes| reach.is_clean(lanes, extents);
        let scalar = || {
            let value =
                if view.op.row.form.rs1 == Operand::X { unsigned(view, view.op.rs1) } else { view.op.immediate() };
            value.min(view.vlmax() as u64) as usize
        };
        // These are the lanes of `vs2` that are read, and those of the destination that are kept if it is unmasked.
        let (read, kept) = match self.shape {
            Shape::Segments => {
                let mut fields = (0..view.op.row.form.fields).map(|field| old.of_field(field));
                return is_clean(vs2, vl) && is_clean(mask, vl) && fields.all(|field| is_clean(field, vl));
            }
            Shape::Permute(Permute::Vslideup) => (vl.saturating_sub(scalar()), vl.min(scalar())),
            Shape::Permute(Permute::Vslide1up) => (vl - 1, 0),
            Shape::Permute(Permute::Vslidedown) => (view.vlmax().min(vl + scalar()), 0),
            Shape::Permute(Permute::Vslide1down) => (vl, 0),
            Shape::Permute(Permute::Vrgather) if vs1.registers == 0 => (view.vlmax().min(scalar() + 1), 0),
            Shape::Permute(Permute::Vrgather | Permute::Vrgatherei16) => (gathered_lanes(view, vs2, vs1, extents), 0),
            Shape::Permute(Permute::Vcompress) => (vl, if self.has_agnostic_tail { 0 } else { vl }),
            Shape::Permute(Permute::VmvToScalar | Permute::VmvFromScalar | Permute::VmvWhole)
            | Shape::Lanewise
            | Shape::Other => return false,
        };
        is_clean(vs2, read)
            && is_clean(vs1, vl)
            && is_clean(mask, vl)
            && is_clean(old, if view.op.masked { vl } else { kept })
    }

    /// Follows the result of an instruction that [`Self::is_simple`]. `Layout::taint_agnostic` explains `live_since`.
    #[inline(always)]
    pub fn write(&self, view: &View, extents: &mut Extents, live_since: Time, point: impl Fn() -> ExecutionPoint) {
        if self.result_registers == 0 {
            return;
        }
        let (data, origin) = (self.data, |cause| Origin::new(cause, point(), view.op.pc));
        let mut lanes = view.vl();
        match self.shape {
            Shape::Lanewise => {}
            Shape::Permute(Permute::VmvWhole) => {
                return extents.copy(self.sources[0].first.into(), data.first.into(), data.registers.into());
            }
            Shape::Permute(Permute::Vcompress) if self.has_agnostic_tail => lanes = active_lanes(view, view.op.rs1),
            Shape::Permute(_) | Shape::Other => {}
            Shape::Segments => {
                for field in (1..view.op.row.form.fields).map(|field| data.of_field(field)) {
                    let (first, bits) = (field.first.into(), field.bits(lanes));
                    match self.has_agnostic_tail {
                        true => extents.write_with_tail(first, field.registers.into(), bits, || origin(Cause::Tail)),
                        false => extents.write(first, bits, None, Origin::default),
                    }
                }
            }
        }
        let (first, bits) = (data.first.into(), data.bits(lanes));
        if self.has_agnostic_tail {
            extents.write_with_tail(first, data.registers.into(), bits, || origin(Cause::Tail));
        } else {
            extents.write(first, bits, Some(live_since), || origin(Cause::Rest));
        }
    }
}

/// Counts the lanes below `vl` that are set in a mask.
#[inline]
fn active_lanes(view: &View, register: u8) -> usize {
    let (vl, bytes) = (view.vl(), &view.vectors()[usize::from(register) * view.vectors().len() / 32..]);
    let words = bytes.as_chunks::<8>().0.iter().take(vl.div_ceil(64)).enumerate();
    let below_vl = |index: usize| !u64::MAX.unbounded_shl((vl - 64 * index) as u32);
    words.map(|(index, word)| (u64::from_le_bytes(*word) & below_vl(index)).count_ones() as usize).sum()
}

/// Returns a number of the table's first lanes that holds all those which a gather reads.
fn gathered_lanes(view: &View, table: Reach, indices: Reach, extents: &Extents) -> usize {
    let clean = extents.clean_prefix(table.first.into(), table.registers.into()) / usize::from(table.per_lane);
    let start = usize::from(indices.first) * extents.register_bits() / 8;
    let bytes = &view.vectors()[start..][..indices.bits(view.vl()) / 8];
    // An index from VLMAX up reads no lane.
    let tainted = clean as u64..view.vlmax() as u64;
    let reads_taint = match indices.per_lane {
        _ if tainted.is_empty() => false,
        8 if clean > u8::MAX.into() => false,
        // Arithmetic on the indices' own type lets the compiler test many at once.
        8 => {
            let last = (view.vlmax().min(1 << 8) - 1 - clean) as u8;
            bytes.iter().fold(u8::MAX, |least, index| least.min(index.wrapping_sub(clean as u8))) <= last
        }
        16 => {
            let distances =
                bytes.as_chunks().0.iter().map(|&index| u16::from_le_bytes(index).wrapping_sub(clean as u16));
            usize::from(distances.fold(u16::MAX, u16::min)) < view.vlmax() - clean
        }
        bits => bytes.chunks_exact(usize::from(bits / 8)).any(|index| tainted.contains(&little_endian(index))),
    };
    if reads_taint { view.vlmax() } else { clean.min(view.vlmax()) }
}

/// The footprints of the vector instructions that have run most recently.
pub struct Footprints(Box<[Footprint; CACHE_ENTRIES]>);

impl Footprints {
    pub fn new() -> Self {
        Self(Box::new([Footprint::NONE; CACHE_ENTRIES]))
    }

    /// Returns the footprint of an instruction, unless it is illegal, has no lanes or does not start at its first.
    #[inline(always)]
    pub fn get(&mut self, view: &View) -> Option<&Footprint> {
        if view.vstart() != 0 || view.vl() == 0 {
            return None;
        }
        let entry = &mut self.0[(view.op.pc / 4) as usize % CACHE_ENTRIES];
        if entry.key != key_of(view) {
            *entry = Footprint::of(view)?;
        }
        Some(entry)
    }
}
