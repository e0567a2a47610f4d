//! A core's vector registers and their control state.

use aligned_vec::{ABox, AVec, ConstAlign};
use kscript_isa::LaneKind;

use crate::arithmetic::lane::Lane;
use crate::base::{Agnostic, Config, VectorUse, VlChoice, Xlen};

/// The interpreter works on chunks of 32 bytes at SEW, so one chunk of a widened operand spans this many bytes.
const CHUNK_SPAN: usize = 64;

/// The `vtype` register. The low eight bits are the specification's, and bit 8 stands for its `vill` bit.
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
        // SEW may be at most 64 bits, and at most LMUL times 64 bits. The second rule also excludes the reserved LMUL.
        let legal = bits <= 0xff && vtype.sew() <= 3 && vtype.sew() - vtype.lmul() <= 3;
        if legal { vtype } else { Self::ILLEGAL }
    }

    /// Applies the same two rules for a device whose widest element has `elen` bits.
    #[inline(always)]
    pub fn within(self, elen: u64) -> Self {
        if elen == 64 || 8 << (self.sew() - self.lmul().min(0)) <= elen { self } else { Self::ILLEGAL }
    }

    /// The value that the program reads from the CSR.
    pub fn bits(self, xlen: Xlen) -> u64 {
        if self == Self::ILLEGAL { 1 << (xlen.bits() - 1) } else { self.0.into() }
    }

    /// The value as it is held here, which fits in nine bits.
    #[inline(always)]
    pub fn code(self) -> u64 {
        self.0.into()
    }

    /// The base-2 logarithm of an element's bytes.
    #[inline(always)]
    pub fn sew(self) -> i32 {
        i32::from(self.0 >> 3 & 7)
    }

    /// The base-2 logarithm of a group's registers, which is negative for a fraction of a register.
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

/// For a request between one and two times VLMAX, a device may grant anything from half the request up to VLMAX.
#[inline(always)]
pub(crate) fn leaves_choice(requested: u64, vlmax: u64) -> bool {
    requested > vlmax && requested.div_ceil(2) < vlmax
}

/// The type and the size of the register group that an instruction wrote. The debugger shows the group in this form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct VectorShape {
    pub kind: LaneKind,
    pub element_bytes: u8,
    /// The number of registers in one group.
    pub registers: u8,
    /// The number of groups, which is more than 1 only for a segment load.
    pub groups: u8,
    pub lanes: u16,
}

impl VectorShape {
    /// The shape for an instruction that writes no vector register.
    pub(crate) const NONE: Self =
        Self { kind: LaneKind::Unsigned, element_bytes: 0, registers: 0, groups: 0, lanes: 0 };

    /// The struct's bytes as one number, which translated code stores with one instruction.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub(crate) fn bits(self) -> u64 {
        let [low, high] = self.lanes.to_le_bytes();
        u64::from_le_bytes([self.kind as u8, self.element_bytes, self.registers, self.groups, low, high, 0, 0])
    }
}

/// The last write to a register group. `time` is the number of instructions that its core had retired.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Written {
    pub time: u64,
    pub shape: VectorShape,
}

#[derive(Clone)]
pub(crate) struct VectorUnit {
    /// This holds the 32 registers, then padding that a chunk at the end of `v31` may reach into, then a scratch chunk.
    /// It is aligned so that no chunk straddles two of the host's cache lines.
    pub bytes: ABox<[u8], ConstAlign<CHUNK_SPAN>>,
    /// The bytes in one register.
    vlenb: usize,
    /// `vl` is never more than the VLMAX of `vtype`. Translated code relies on that, so both fields are private.
    vl: usize,
    vtype: Vtype,
    pub vstart: usize,
    pub vxrm: u8,
    pub vxsat: bool,
    pub agnostic: Agnostic,
    pub smallest_vl: bool,
    pub vl_choice: Option<VlChoice>,
    pub uses: Option<VectorUse>,
    /// The last write to the group that starts at each register. The last entry is a dummy, for the instructions that
    /// write no vector register.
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
    /// The offsets of `vl` and `vtype`, for translated code.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub const VL_OFFSET: usize = std::mem::offset_of!(Self, vl);
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub const VTYPE_OFFSET: usize = std::mem::offset_of!(Self, vtype);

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
            uses: config.vector_use.clone(),
            written: [Written { time: 0, shape: VectorShape::NONE }; 33],
        }
    }

    /// The bytes in one register.
    #[inline(always)]
    pub fn vlenb(&self) -> usize {
        self.vlenb
    }

    #[inline(always)]
    pub fn vl(&self) -> usize {
        self.vl
    }

    #[inline(always)]
    pub fn vtype(&self) -> Vtype {
        self.vtype
    }

    /// Sets `vtype`, and sets `vl` to as many of the `requested` lanes as the device grants.
    #[inline(always)]
    pub fn configure(&mut self, vtype: Vtype, requested: u64) {
        self.vtype = vtype;
        let vlmax = if vtype == Vtype::ILLEGAL { 0 } else { self.vlmax() as u64 };
        let mut granted = requested.min(vlmax);
        if leaves_choice(requested, vlmax) {
            if let Some(choice) = &self.vl_choice {
                choice.record();
            }
            if self.smallest_vl {
                granted = requested.div_ceil(2);
            }
        }
        self.vl = granted as usize;
    }

    /// Lowers `vl` to at most `lanes`, as a fault-only-first load does.
    pub fn shorten(&mut self, lanes: usize) {
        self.vl = self.vl.min(lanes);
    }

    #[inline(always)]
    pub fn registers(&self) -> &[u8] {
        &self.bytes[..32 * self.vlenb]
    }

    /// The offset of the scratch chunk, to which a scalar operand is broadcast.
    #[inline(always)]
    pub fn scratch(&self) -> usize {
        32 * self.vlenb + CHUNK_SPAN
    }

    #[inline(always)]
    pub fn offset(&self, register: u8) -> usize {
        usize::from(register) * self.vlenb
    }

    #[inline(always)]
    pub fn vlmax(&self) -> usize {
        self.vtype.vlmax(self.vlenb)
    }

    /// Gives `vl` and `vtype` as one number, in which `vtype` has the low 16 bits.
    #[inline(always)]
    pub fn configuration(&self) -> u64 {
        (self.vl as u64) << u16::BITS | self.vtype.code()
    }

    /// Goes back to an earlier [`Self::configuration`].
    #[inline]
    pub fn restore_configuration(&mut self, configuration: u64) {
        self.vtype = Vtype(configuration as u16);
        let vlmax = if self.vtype == Vtype::ILLEGAL { 0 } else { self.vlmax() };
        self.vl = vlmax.min((configuration >> u16::BITS) as usize);
    }

    /// Gives `vl` and VLMAX, if `vtype` is set.
    #[inline]
    pub fn length(&self) -> Option<(u64, u64)> {
        (self.vtype != Vtype::ILLEGAL).then(|| (self.vl as u64, self.vlmax() as u64))
    }

    #[inline(always)]
    pub fn get<T: Lane>(&self, register: u8, lane: usize) -> T {
        let at = self.offset(register) + lane * size_of::<T>();
        bytemuck::pod_read_unaligned(&self.bytes[at..at + size_of::<T>()])
    }

    #[inline(always)]
    pub fn set<T: Lane>(&mut self, register: u8, lane: usize, value: T) {
        let at = self.offset(register) + lane * size_of::<T>();
        self.bytes[at..at + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub fn bit(&self, register: u8, lane: usize) -> bool {
        self.get::<u8>(register, lane / 8) >> (lane % 8) & 1 != 0
    }

    pub fn set_bit(&mut self, register: u8, lane: usize, value: bool) {
        let others = self.get::<u8>(register, lane / 8) & !(1 << (lane % 8));
        self.set(register, lane / 8, others | u8::from(value) << (lane % 8));
    }

    /// Reads a lane whose width in bits is known only at run time. A width of 0 stands for an unused operand.
    #[inline]
    pub fn get_sized(&self, bits: u32, register: u8, lane: usize) -> u64 {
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
    pub fn set_sized(&mut self, bits: u32, register: u8, lane: usize, value: u64) {
        match bits {
            1 => self.set_bit(register, lane, value != 0),
            8 => self.set(register, lane, value as u8),
            16 => self.set(register, lane, value as u16),
            32 => self.set(register, lane, value as u32),
            _ => self.set(register, lane, value),
        }
    }

    #[inline(always)]
    pub fn is_active(&self, masked: bool, lane: usize) -> bool {
        !masked || self.bit(0, lane)
    }

    /// Gives the shape of the last write that covered a register. For a register in the middle of a group, the shape
    /// describes that register alone.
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
