//! The focused core's registers, by name.

use kscript_machine::{CoreId, LaneKind, Register, VectorShape};
use kscript_symbols::{Expression, Group, Kind};
use kscript_text::suggestion;

use crate::context::number_of;
use crate::error::refuse;
use crate::{DType, Data, Debugger, Error, Handle, Number, Result, Tensor};

/// The register's DWARF number, or a hint at what was meant.
pub(crate) fn dwarf_number(name: &str) -> std::result::Result<u16, String> {
    Register::named(name).map(number_of).ok_or_else(|| suggestion(name, Register::names().map(|(name, _)| name)))
}

pub(crate) fn names_a_vector(text: &str) -> bool {
    text.as_bytes().windows(3).any(|name| matches!(name, [b'$', b'v', b'0'..=b'9']))
}

/// `None` for a mask.
fn dtype_of(VectorShape { kind, element_bytes, .. }: VectorShape) -> Option<DType> {
    match kind {
        LaneKind::Mask => None,
        LaneKind::Brain => Some(DType::Bf16),
        LaneKind::Float => DType::float(element_bytes.into()),
        LaneKind::Signed | LaneKind::Unsigned => DType::integer(element_bytes.into(), kind == LaneKind::Signed),
    }
}

fn named(name: &str) -> Result<Register> {
    let name = name.strip_prefix('$').unwrap_or(name);
    let unknown = || kscript_symbols::Error::Unknown {
        what: "register",
        name: name.to_owned(),
        hint: dwarf_number(name).err().unwrap_or_default(),
    };
    Ok(Register::named(name).ok_or_else(unknown)?)
}

fn scalar(name: &str) -> Result<Register> {
    match named(name)? {
        Register::V(_) => refuse!("`{name}` is a vector register: use `vector` or `set_vector`"),
        register => Ok(register),
    }
}

fn vector(name: &str) -> Result<u8> {
    match named(name)? {
        Register::V(number) => Ok(number),
        _ => refuse!("`{name}` is not a vector register: those are v0 to v31"),
    }
}

impl Debugger {
    /// How a vector register was last written. One that never was holds bytes.
    fn shape(&self, core: CoreId, register: u8, vlenb: u64) -> VectorShape {
        let bytes =
            VectorShape { kind: LaneKind::Unsigned, element_bytes: 1, registers: 1, groups: 1, lanes: vlenb as u16 };
        self.target.simulator().and_then(|machine| machine.vector_shape(core, register)).unwrap_or(bytes)
    }

    /// As [`dwarf_number`], with a vector register's group as it is now.
    pub(crate) fn register_now(&self, core: CoreId, name: &str) -> std::result::Result<(u16, Option<Group>), String> {
        let group = vector(name).ok().zip(self.target.vlenb()).map(|(register, vlenb)| {
            let shape = self.shape(core, register, vlenb);
            Group {
                dtype: dtype_of(shape),
                lanes: u64::from(shape.lanes) * 8 / vlenb,
                registers: shape.registers.into(),
            }
        });
        Ok((dwarf_number(name)?, group))
    }

    /// The core's `vl`, if that speaks of this vector: `vtype` gives as many lanes as it has, and no call has been
    /// made since its frame last set them.
    pub fn live_lanes(&mut self, vector: &Handle) -> Result<Option<u64>> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &vector.value.ty.kind else { return Ok(None) };
        if !count.is_lanes() || vector.frame.as_ref().is_some_and(|frame| frame.level > 0) {
            return Ok(None);
        }
        let lanes = self.with_handle(vector, |inspector| inspector.count(count))?;
        let length = self.target.simulator().and_then(|machine| machine.vector_length(vector.core));
        Ok(length.filter(|&(_, vlmax)| vlmax == lanes).map(|(vl, _)| vl))
    }

    /// A float register gives the float that it holds, at whichever width.
    pub fn register(&mut self, name: &str) -> Result<Data> {
        self.with_expression(None, &format!("${}", scalar(name)?), Expression::data)
    }

    /// A float register keeps the width of the float that it holds, unless a dtype is given.
    pub fn set_register(&mut self, name: &str, value: Number, dtype: Option<DType>) -> Result<()> {
        let register = scalar(name)?;
        let dtype = match (dtype, register) {
            (Some(dtype), _) => dtype,
            (None, Register::F(_)) => DType::boxed(self.target.register(self.focus, register)?),
            (None, _) if self.target.xlen().bits() == 64 => DType::I64,
            (None, _) => {
                if DType::I64.to_f64(value) < 0.0 {
                    DType::I32
                } else {
                    DType::U32
                }
            }
        };
        let bits = dtype.encode(value).map_err(|error| Error::from(error).within(format!("`{name}`")))?;
        self.frames.forget_stacks();
        self.target.set_register(self.focus, register, self.symbols.widen(dtype, bits))
    }

    /// The group that starts at this register, as it was last written. A mask has a 0 or a 1 for each lane.
    pub fn vector(&mut self, name: &str, dtype: Option<DType>) -> Result<Tensor> {
        let first = vector(name)?;
        let vlenb = self.target.vectors(self.focus)?.len() / 32;
        let shape = self.shape(self.focus, first, vlenb as u64);
        let group =
            &self.target.vectors(self.focus)?[usize::from(first) * vlenb..][..usize::from(shape.registers) * vlenb];
        let (lanes, written) = (usize::from(shape.lanes), dtype_of(shape));
        Ok(match (dtype, written) {
            (Some(dtype), _) => Tensor::from_bytes(dtype, group.to_vec().into()),
            (_, Some(dtype)) => Tensor::from_bytes(dtype, group[..lanes * dtype.size()].to_vec().into()),
            _ => Tensor::from_bytes(
                DType::U8,
                (0..lanes).map(|lane| group[lane / 8] >> (lane % 8) & 1).collect::<Vec<_>>().into(),
            ),
        })
    }

    /// Writes the tensor's bytes from the start of the register on.
    pub fn set_vector(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        self.target.set_vectors(self.focus, vector(name)?, tensor.bytes().clone())
    }
}
