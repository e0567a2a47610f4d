//! Describes a type of the program. Typedefs and qualifiers are seen through, and stay only in the name.
//!
//! This module is plain data. It does not read DWARF, and cannot work out a length that depends on the run.

use std::rc::Rc;

use kscript_tensor::DType;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::dwarf::entry::{Bytecode, Die, UnitId};
use crate::dwarf::location::place::BitField;
use crate::elf::xlen::Xlen;

/// Types may contain one another this deeply. The limit keeps a damaged file from overflowing the stack.
pub(crate) const MAX_DEPTH: usize = 100;

/// This is the reason why a value of [`Kind::Incomplete`] cannot be read.
pub(crate) const INCOMPLETE: &str =
    "the debug information only names its type; build with clang's -fstandalone-debug to describe it fully";

/// This names the type of a variable that has a symbol and no debug information.
const UNTYPED: &str = "variable of unknown type";

/// Fails if a walk over nested types has gone deeper than [`MAX_DEPTH`].
pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
}

pub(crate) fn too_deep() -> Error {
    Error::Value(format!("types nest more than the limit of {MAX_DEPTH} deep"))
}

#[derive(Clone)]
pub struct Type {
    /// The name is as the source writes it, such as `const uint8_t`.
    pub name: Rc<str>,
    /// The plain name is what lies behind the typedefs and qualifiers, such as `unsigned char`.
    pub plain: Rc<str>,
    pub kind: Kind,
    pub sharing: Sharing,
    /// A struct, a class or a union of the program's own has its entry here.
    pub(crate) record: Option<Die>,
    /// This is the alignment that a record's declaration asks for, or else 1.
    pub(crate) declared_align: u64,
    pub(crate) form: ArrayForm,
}

/// Tells apart arrays of the same elements that a call passes differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ArrayForm {
    Plain,
    /// The array is a vector of a fixed size, such as one with the attribute `vector_size`.
    Vector,
    /// The array is a struct's last member, and has no length.
    Flexible,
}

/// What a type's qualifiers say about its use by other cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    #[default]
    Plain,
    Volatile,
    Atomic,
}

#[derive(Clone)]
pub enum Kind {
    Void,
    Boolean,
    Number(DType),
    Enum {
        dtype: DType,
        variants: Rc<[(Rc<str>, u64)]>,
    },
    Pointer {
        dtype: DType,
        target: Rc<Type>,
        is_reference: bool,
    },
    /// An array, a vector, or a tuple of vectors.
    Array {
        element: Rc<Type>,
        count: Count,
    },
    /// A vector mask, which has one bit for each lane.
    Mask(Count),
    /// A struct, a class or a union.
    Record {
        size: u64,
        members: Rc<[Member]>,
        is_union: bool,
        /// C++ cannot copy such a record as bytes, so a call passes its address.
        by_reference: bool,
    },
    /// A struct or a class that the debug information only names.
    Incomplete,
    Function,
    /// A type that is known only as this many bytes, like `long double`.
    Opaque(u64),
    /// A floating-point register, which holds a float of any width.
    FloatRegister,
}

/// A member, a base class, or an anonymous struct or union, as its record declares it.
#[derive(Clone)]
pub struct Member {
    /// A base class, or an anonymous struct or union, has no name. Its members count as the record's own.
    pub(crate) name: Option<Rc<str>>,
    pub(crate) ty: MemberType,
    pub(crate) offset: u64,
    pub(crate) virtual_base: Option<VirtualBase>,
    /// A bit-field's bits are counted from the byte at `offset`.
    pub(crate) bit_field: Option<BitField>,
    /// This is the alignment that the member's declaration asks for, or else 1.
    pub(crate) declared_align: u64,
}

/// A member's type is read only when it is used, since it may lead back to the record.
#[derive(Clone)]
pub(crate) enum MemberType {
    /// The type is that of this member's entry.
    Unread(Die),
    Ready(Rc<Type>),
}

/// A DWARF expression that computes a virtual base's address from that of the class that inherits it.
#[derive(Clone)]
pub(crate) struct VirtualBase {
    pub unit: UnitId,
    pub code: Bytecode,
}

impl Member {
    /// Makes a plain member for a record that has no entry in the debug information.
    pub(crate) fn new(name: &str, ty: Rc<Type>, offset: u64) -> Self {
        Self {
            name: Some(name.into()),
            ty: MemberType::Ready(ty),
            offset,
            virtual_base: None,
            bit_field: None,
            declared_align: 1,
        }
    }
}

/// The number of elements in an array, or of lanes in a vector or a mask. It may depend on the run.
#[derive(Clone)]
pub struct Count(pub(crate) Length);

/// Works out a length in a stopped frame.
pub(crate) type LengthFunction = dyn Fn(&mut dyn Context) -> Result<u64>;

#[derive(Clone)]
pub(crate) enum Length {
    Fixed(u64),
    /// There are this many lanes for each 64 bits of a vector register.
    Lanes(u64),
    /// The length is a variable's value plus `add`, which is 1 where DWARF gives the last index.
    Variable {
        variable: Die,
        add: u64,
    },
    /// The length is the result of a DWARF expression from `unit`, plus `add`.
    Computed {
        unit: UnitId,
        code: Bytecode,
        add: u64,
    },
    /// The length is the value of a C expression, such as the right side of `@` or the size of a container.
    Evaluated(Rc<LengthFunction>),
}

impl Count {
    /// Tells whether this counts the lanes of a vector, and so depends on VLEN.
    pub fn is_lanes(&self) -> bool {
        matches!(self.0, Length::Lanes(_))
    }

    /// Returns the count where a vector register has `vlenb` bytes, if it depends on nothing else.
    pub(crate) fn at(&self, vlenb: u64) -> Option<u64> {
        match self.0 {
            Length::Fixed(count) => Some(count),
            Length::Lanes(lanes) => (vlenb / 8).checked_mul(lanes),
            Length::Variable { .. } | Length::Computed { .. } | Length::Evaluated(_) => None,
        }
    }
}

impl Type {
    pub(crate) fn new(name: impl Into<Rc<str>>, kind: Kind) -> Rc<Self> {
        let name = name.into();
        Rc::new(Self {
            plain: name.clone(),
            name,
            kind,
            sharing: Sharing::Plain,
            record: None,
            declared_align: 1,
            form: ArrayForm::Plain,
        })
    }

    /// Returns the same type under a typedef.
    pub(crate) fn renamed(&self, name: impl Into<Rc<str>>) -> Rc<Self> {
        Rc::new(Self { name: name.into(), ..self.clone() })
    }

    pub(crate) fn void() -> Rc<Self> {
        Self::new("void", Kind::Void)
    }

    pub(crate) fn boolean() -> Rc<Self> {
        Self::new("bool", Kind::Boolean)
    }

    /// Returns the C type that stores a dtype.
    pub fn number(dtype: DType) -> Rc<Self> {
        let name = match dtype {
            DType::I8 => "signed char",
            DType::I16 => "short",
            DType::I32 => "int",
            DType::I64 => "int64_t",
            DType::U8 => "unsigned char",
            DType::U16 => "unsigned short",
            DType::U32 => "unsigned int",
            DType::U64 => "uint64_t",
            DType::F16 => "_Float16",
            DType::Bf16 => "__bf16",
            DType::F32 => "float",
            DType::F64 => "double",
        };
        Self::new(name, Kind::Number(dtype))
    }

    pub(crate) fn array(element: Rc<Self>, length: Length) -> Rc<Self> {
        let count = if let Length::Fixed(count) = length { format!("[{count}]") } else { "[]".to_owned() };
        // C writes the outermost dimension first, so two of `int[3]` are `int[2][3]`.
        let dimensions = if matches!(element.kind, Kind::Array { .. }) { element.name.find('[') } else { None };
        let (base, inner) = element.name.split_at(dimensions.unwrap_or(element.name.len()));
        Self::new(format!("{base}{count}{inner}"), Kind::Array { element, count: Count(length) })
    }

    /// Returns an array of `size` bytes.
    pub(crate) fn bytes(size: u64) -> Rc<Self> {
        Self::array(Self::number(DType::U8), Length::Fixed(size))
    }

    /// Returns the type of a variable of which only the size is known.
    pub(crate) fn untyped(size: u64) -> Rc<Self> {
        Self::bytes(size).renamed(UNTYPED)
    }

    pub(crate) fn pointer(target: Rc<Self>, xlen: Xlen) -> Rc<Self> {
        Self::indirect(target, "*", xlen)
    }

    /// Returns a pointer or a reference. `sign` is `*`, `&` or `&&`.
    pub(crate) fn indirect(target: Rc<Self>, sign: &str, xlen: Xlen) -> Rc<Self> {
        // The sign goes before an array's dimensions or a function's parameters, unless a typedef hides them.
        let suffix = target.name.find(['[', '(']).filter(|_| target.name == target.plain);
        let name = match (&target.kind, suffix) {
            (Kind::Array { .. } | Kind::Function, Some(at)) => {
                format!("{} ({sign}){}", target.name[..at].trim_end(), &target.name[at..])
            }
            _ if target.name.ends_with('*') => format!("{}{sign}", target.name),
            _ => format!("{} {sign}", target.name),
        };
        Self::new(name, Kind::Pointer { dtype: xlen.unsigned(), target, is_reference: sign != "*" })
    }

    pub(crate) fn is_untyped(&self) -> bool {
        *self.name == *UNTYPED
    }

    /// Tells whether values of this type are text. Only a plain `char` is: `int8_t` and `uint8_t` are numbers.
    pub fn is_character(&self) -> bool {
        matches!(&*self.plain, "char" | "char8_t")
    }

    /// Returns the format in which a scalar is stored, or `None` for any other type.
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        match self.kind {
            Kind::Boolean => Some(DType::U8),
            Kind::Number(dtype) | Kind::Enum { dtype, .. } | Kind::Pointer { dtype, .. } => Some(dtype),
            Kind::FloatRegister => Some(DType::F64),
            _ => None,
        }
    }

    /// Returns the type that a pointer or a reference leads to.
    pub(crate) fn pointee(&self) -> Option<&Rc<Self>> {
        if let Kind::Pointer { target, .. } = &self.kind { Some(target) } else { None }
    }

    /// Returns the members that a record itself declares. Any other type has none.
    pub(crate) fn members(&self) -> &[Member] {
        if let Kind::Record { members, .. } = &self.kind { members } else { &[] }
    }

    /// Tells whether this is a vector, a mask or a tuple whose size depends on VLEN.
    pub(crate) fn is_scalable(&self) -> bool {
        match &self.kind {
            Kind::Array { element, count } => count.is_lanes() || element.is_scalable(),
            kind => matches!(kind, Kind::Mask(_)),
        }
    }

    /// Returns the size where a vector register has `vlenb` bytes, if it depends on nothing else.
    pub(crate) fn size_at(&self, vlenb: u64) -> Option<u64> {
        match &self.kind {
            Kind::Array { element, count } => element.size_at(vlenb)?.checked_mul(count.at(vlenb)?),
            Kind::Mask(count) => Some(count.at(vlenb)?.div_ceil(8)),
            _ => self.fixed_size(),
        }
    }

    /// Returns the size in bytes, or `None` if that is unknown or depends on the run, as a vector's does.
    pub fn fixed_size(&self) -> Option<u64> {
        match &self.kind {
            Kind::Array { element, count: Count(Length::Fixed(count)) } => element.fixed_size()?.checked_mul(*count),
            Kind::Array { .. } | Kind::Mask(_) | Kind::Incomplete => None,
            Kind::Record { size, .. } | Kind::Opaque(size) => Some(*size),
            // GNU C gives these a size of 1, for arithmetic on pointers to them.
            Kind::Void | Kind::Function => Some(1),
            _ => self.dtype().map(|dtype| dtype.size() as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_spelled_as_c_declares_them() {
        let row = Type::array(Type::number(DType::I32), Length::Fixed(3));
        let pointer = |target| Type::pointer(target, Xlen::Rv64);
        assert_eq!(&*Type::array(row.clone(), Length::Fixed(2)).name, "int[2][3]");
        assert_eq!(&*pointer(row.clone()).name, "int (*)[3]");
        assert_eq!(&*pointer(row.renamed("Row")).name, "Row *");
        assert_eq!(&*pointer(pointer(Type::void())).name, "void **");
    }

    #[test]
    fn a_vectors_size_depends_on_vlen() {
        // `vfloat32m2_t` has four lanes for each 64 bits of VLEN, and fills two registers.
        let vector = Type::array(Type::number(DType::F32), Length::Lanes(4));
        assert_eq!(vector.fixed_size(), None);
        assert_eq!(vector.size_at(32), Some(64));
        assert!(Type::array(vector, Length::Fixed(2)).is_scalable());
    }
}
