//! The program's types. Typedefs and qualifiers are seen through, and stay only in the name.

use std::rc::Rc;

use crate::expression::Node;
use crate::members::Member;
use crate::symbols::Die;
use crate::{DType, Error, Symbols};

/// How deeply types may contain one another.
pub(crate) const MAX_DEPTH: usize = 100;

/// The name of the bytes of a variable that has only a symbol.
pub(crate) const UNTYPED: &str = "variable of unknown type";

#[derive(Clone)]
pub struct Type {
    pub name: Rc<str>,
    /// The name behind its typedefs and qualifiers.
    pub plain: Rc<str>,
    pub kind: Kind,
    pub sharing: Sharing,
    /// The entry of a struct, class or union.
    pub(crate) record: Option<Die>,
    /// What a record's declaration asks for, or else 1.
    pub(crate) declared_align: u64,
    pub(crate) form: ArrayForm,
}

/// What tells one array from another of the same elements, in a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ArrayForm {
    Plain,
    /// A vector of a fixed size, such as one with the attribute `vector_size`.
    Vector,
    /// A struct's last member, with no length.
    Flexible,
}

/// What a type's qualifiers say about other cores.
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
    Array {
        element: Rc<Type>,
        count: Count,
    },
    /// One bit for each lane.
    Mask(Count),
    Record {
        size: u64,
        members: Rc<[Member]>,
        is_union: bool,
        /// C++ cannot copy it as bytes, so a call passes its address.
        by_reference: bool,
    },
    /// A struct or class that the debug information only names.
    Incomplete,
    Function,
    /// Known only as bytes, like `long double`.
    Opaque(u64),
    /// A floating-point register, which holds a float of any width.
    FloatRegister,
}

#[derive(Clone)]
pub struct Count(pub(crate) Length);

impl Count {
    /// Whether it counts the lanes of a vector.
    pub fn is_lanes(&self) -> bool {
        matches!(self.0, Length::Lanes(_))
    }

    /// The count where a vector register has `vlenb` bytes, if it depends on nothing else.
    pub(crate) fn at(&self, vlenb: u64) -> Option<u64> {
        match self.0 {
            Length::Fixed(count) => Some(count),
            Length::Lanes(lanes) => (vlenb / 8).checked_mul(lanes),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Length {
    Fixed(u64),
    /// So many lanes for each 64 bits of a vector register.
    Lanes(u64),
    /// A variable holds it, less the amount to add.
    Variable(Die, u64),
    /// A DWARF expression in this unit computes it, less the amount to add.
    Computed {
        unit: usize,
        expression: gimli::Expression<crate::Reader>,
        add: u64,
    },
    /// The right side of `@`.
    Expression(Rc<Node>),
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

    /// The same type under a typedef or a qualifier.
    pub(crate) fn renamed(&self, name: impl Into<Rc<str>>) -> Rc<Self> {
        Rc::new(Self { name: name.into(), ..self.clone() })
    }

    pub(crate) fn boolean() -> Rc<Self> {
        Self::new("bool", Kind::Boolean)
    }

    /// Only a plain `char` is text: `int8_t` and `uint8_t` are numbers.
    pub fn is_character(&self) -> bool {
        matches!(&*self.plain, "char" | "char8_t")
    }

    pub fn number(dtype: DType) -> Rc<Self> {
        const NAMES: [&str; 12] = [
            "signed char",
            "short",
            "int",
            "int64_t",
            "unsigned char",
            "unsigned short",
            "unsigned int",
            "uint64_t",
            "_Float16",
            "__bf16",
            "float",
            "double",
        ];
        Self::new(NAMES[dtype as usize], Kind::Number(dtype))
    }

    pub(crate) fn array(element: Rc<Self>, length: Length) -> Rc<Self> {
        let count = if let Length::Fixed(count) = length { format!("[{count}]") } else { "[]".to_owned() };
        let dimensions = if matches!(element.kind, Kind::Array { .. }) { element.name.find('[') } else { None };
        let (base, inner) = element.name.split_at(dimensions.unwrap_or(element.name.len()));
        Self::new(format!("{base}{count}{inner}"), Kind::Array { element, count: Count(length) })
    }

    /// How a scalar is stored.
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        match self.kind {
            Kind::Boolean => Some(DType::U8),
            Kind::Number(dtype) | Kind::Enum { dtype, .. } | Kind::Pointer { dtype, .. } => Some(dtype),
            Kind::FloatRegister => Some(DType::F64),
            _ => None,
        }
    }

    /// Whether it is a vector, a mask or a tuple whose size depends on VLEN.
    pub(crate) fn is_scalable(&self) -> bool {
        match &self.kind {
            Kind::Array { element, count } => count.is_lanes() || element.is_scalable(),
            kind => matches!(kind, Kind::Mask(_)),
        }
    }

    /// Its size where a vector register has `vlenb` bytes.
    pub(crate) fn size_at(&self, vlenb: u64) -> Option<u64> {
        match &self.kind {
            Kind::Array { element, count } => element.size_at(vlenb)?.checked_mul(count.at(vlenb)?),
            Kind::Mask(count) => Some(count.at(vlenb)?.div_ceil(8)),
            _ => self.fixed_size(),
        }
    }

    /// `None` if it depends on the run, as a vector's does.
    pub fn fixed_size(&self) -> Option<u64> {
        match &self.kind {
            Kind::Array { element, count: Count(Length::Fixed(count)) } => element.fixed_size()?.checked_mul(*count),
            Kind::Array { .. } | Kind::Mask(_) | Kind::Incomplete => None,
            Kind::Record { size, .. } | Kind::Opaque(size) => Some(*size),
            // As GNU C has it, for arithmetic on such pointers.
            Kind::Void | Kind::Function => Some(1),
            _ => self.dtype().map(|dtype| dtype.size() as u64),
        }
    }
}

impl Symbols {
    /// The unsigned integer as wide as an address.
    pub(crate) fn address_dtype(&self) -> DType {
        if self.address_size == 4 { DType::U32 } else { DType::U64 }
    }

    pub(crate) fn pointer_to(&self, target: Rc<Type>, sign: &str) -> Rc<Type> {
        let name = match (&target.kind, target.name.find(['[', '(']).filter(|_| target.name == target.plain)) {
            (Kind::Array { .. } | Kind::Function, Some(at)) => {
                format!("{} ({sign}){}", target.name[..at].trim_end(), &target.name[at..])
            }
            _ if target.name.ends_with('*') => format!("{}{sign}", target.name),
            _ => format!("{} {sign}", target.name),
        };
        Type::new(name, Kind::Pointer { dtype: self.address_dtype(), target, is_reference: sign != "*" })
    }

    pub(crate) fn void_pointer(&self) -> Rc<Type> {
        self.pointer_to(Type::new("void", Kind::Void), "*")
    }
}

pub(crate) fn too_deep() -> Error {
    Error::Value(format!("types nest more than the limit of {MAX_DEPTH} deep"))
}
