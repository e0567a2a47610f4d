//! A core's vector registers and their control state.

use aligned_vec::{ABox, AVec, ConstAlign};

use crate::interpreter::lane::Lane;
use crate::{Agnostic, Config, VlChoice, Xlen};

/// The most bytes that one operand of one chunk spans.
const CHUNK_SPAN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Vtype(u16);

impl Vtype {
    pub const ILLEGAL: Self = Self(0x100);
    /// A value that the register never holds.
    pub const NEVER: Self = Self(0xffff);

    #[inline(always)]
    pub fn new(bits: u64) -> Self {
        let vtype = Self(bits as u16);
        // An element must fit its share of a 64-bit lane, which also rules out the reserved LMUL.
        let legal = bits <= 0xff && vtype.sew() <= 3 && vtype.sew() - vtype.lmul() <= 3;
        if legal { vtype } else { Self::ILLEGAL }
    }

    pub fn bits(self, xlen: Xlen) -> u64 {
        if self == Self::ILLEGAL { 1 << (xlen.bits() - 1) } else { self.0.into() }
    }

    /// Nine bits that tell it from any other.
    #[inline(always)]
    pub fn code(self) -> u64 {
        self.0.into()
    }

    /// The logarithm of an element's bytes.
    #[inline(always)]
    pub fn sew(self) -> i32 {
        i32::from(self.0 >> 3 & 7)
    }

    /// The logarithm of a group's registers.
    #[inline(always)]
    pub fn lmul(self) -> i32 {
        i32::from(self.0) << 29 >> 29
    }

    #[inline(always)]
    pub fn vlmax(self, vlenb: usize) -> usize {
        (vlenb << 3) >> (3 + self.sew() - self.lmul())
    }

    pub fn tail_agnostic(self) -> bool {
        self.0 & 0x40 != 0
    }

    pub fn mask_agnostic(self) -> bool {
        self.0 & 0x80 != 0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum LaneKind {
    /// Also where the instruction does not say, as with a load.
    #[default]
    Unsigned,
    Signed,
    Float,
    Brain,
    /// One bit for each lane.
    Mask,
}

/// How an instruction saw the register group that it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct VectorShape {
    pub kind: LaneKind,
    pub element_bytes: u8,
    /// The registers in one group, and the groups, which are several only for a segment load.
    pub registers: u8,
    pub groups: u8,
    pub lanes: u16,
}

impl VectorShape {
    /// For an instruction that writes no vector register.
    pub(crate) const NONE: Self =
        Self { kind: LaneKind::Unsigned, element_bytes: 0, registers: 0, groups: 0, lanes: 0 };

    /// As it lies in memory, for translated code.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub(crate) fn bits(self) -> u64 {
        let [low, high] = self.lanes.to_le_bytes();
        u64::from_le_bytes([self.kind as u8, self.element_bytes, self.registers, self.groups, low, high, 0, 0])
    }
}

/// When a group was last written, by its core's count of instructions, and how.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Written {
    pub time: u64,
    pub shape: VectorShape,
}

#[derive(Clone)]
pub(crate) struct VectorUnit {
    /// The 32 registers, then room for a last chunk to overhang, then the scratch chunk.
    /// It is aligned so that no chunk straddles two of the host's cache lines.
    pub bytes: ABox<[u8], ConstAlign<CHUNK_SPAN>>,
    pub vlenb: usize,
    pub vl: usize,
    pub vstart: usize,
    pub vtype: Vtype,
    pub vxrm: u8,
    pub vxsat: bool,
    pub agnostic: Agnostic,
    pub smallest_vl: bool,
    pub vl_choice: Option<VlChoice>,
    /// For the group that starts at each register. The last entry takes the instructions that write none.
    pub written: [Written; 33],
}

impl PartialEq for VectorUnit {
    fn eq(&self, other: &Self) -> bool {
        let control = |unit: &Self| (unit.vl, unit.vstart, unit.vtype, unit.vxrm, unit.vxsat);
        self.registers() == other.registers()
            && control(self) == control(other)
            && self.written[..32] == other.written[..32]
    }
}

impl VectorUnit {
    pub fn new(config: &Config) -> Self {
        let vlenb = config.vlen as usize / 8;
        Self {
            bytes: AVec::from_slice(CHUNK_SPAN, &vec![0; 32 * vlenb + 2 * CHUNK_SPAN]).into_boxed_slice(),
            vlenb,
            vl: 0,
            vstart: 0,
            vtype: Vtype::ILLEGAL,
            vxrm: 0,
            vxsat: false,
            agnostic: config.agnostic,
            smallest_vl: config.smallest_vl,
            vl_choice: config.vl_choice.clone(),
            written: [Written { time: 0, shape: VectorShape::NONE }; 33],
        }
    }

    pub fn registers(&self) -> &[u8] {
        &self.bytes[..32 * self.vlenb]
    }

    /// Where a scalar operand is spread over a chunk.
    #[inline(always)]
    pub(super) fn scratch(&self) -> usize {
        32 * self.vlenb + CHUNK_SPAN
    }

    #[inline(always)]
    pub fn offset(&self, register: u8) -> usize {
        usize::from(register) * self.vlenb
    }

    #[inline(always)]
    pub(super) fn vlmax(&self) -> usize {
        self.vtype.vlmax(self.vlenb)
    }

    /// `vl` and VLMAX, if `vtype` is set.
    pub fn length(&self) -> Option<(u64, u64)> {
        (self.vtype != Vtype::ILLEGAL).then(|| (self.vl as u64, self.vlmax() as u64))
    }

    #[inline(always)]
    pub(super) fn get<T: Lane>(&self, register: u8, lane: usize) -> T {
        let at = self.offset(register) + lane * size_of::<T>();
        bytemuck::pod_read_unaligned(&self.bytes[at..at + size_of::<T>()])
    }

    #[inline(always)]
    pub(super) fn set<T: Lane>(&mut self, register: u8, lane: usize, value: T) {
        let at = self.offset(register) + lane * size_of::<T>();
        self.bytes[at..at + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub(super) fn bit(&self, register: u8, lane: usize) -> bool {
        self.get::<u8>(register, lane / 8) >> (lane % 8) & 1 != 0
    }

    pub(super) fn set_bit(&mut self, register: u8, lane: usize, value: bool) {
        let others = self.get::<u8>(register, lane / 8) & !(1 << (lane % 8));
        self.set(register, lane / 8, others | u8::from(value) << (lane % 8));
    }

    /// A lane whose width in bits is known only at run time. A width of 0 is an unused operand.
    #[inline]
    pub(super) fn get_sized(&self, bits: u32, register: u8, lane: usize) -> u64 {
        match bits {
            0 => 0,
            1 => self.bit(register, lane).into(),
            8 => self.get::<u8>(register, lane).into(),
            16 => self.get::<u16>(register, lane).into(),
            32 => self.get::<u32>(register, lane).into(),
            _ => self.get(register, lane),
        }
    }

    #[inline]
    pub(super) fn set_sized(&mut self, bits: u32, register: u8, lane: usize, value: u64) {
        match bits {
            1 => self.set_bit(register, lane, value != 0),
            8 => self.set(register, lane, value as u8),
            16 => self.set(register, lane, value as u16),
            32 => self.set(register, lane, value as u32),
            _ => self.set(register, lane, value),
        }
    }

    #[inline(always)]
    pub(super) fn is_active(&self, masked: bool, lane: usize) -> bool {
        !masked || self.bit(0, lane)
    }

    /// How the register was last written. One in the middle of a group is shown alone.
    pub fn shape(&self, register: u8) -> Option<VectorShape> {
        let covering = (0..=register).filter_map(|first| {
            let Written { time, shape } = self.written[usize::from(first)];
            (register - first < shape.registers * shape.groups).then_some((time, first, shape))
        });
        let (_, first, shape) = covering.max_by_key(|&(time, ..)| time)?;
        Some(match (register - first) % shape.registers {
            0 => VectorShape { groups: 1, ..shape },
            _ => VectorShape { registers: 1, groups: 1, lanes: shape.lanes / u16::from(shape.registers), ..shape },
        })
    }
}
