//! The program's types. Typedefs and qualifiers are seen through, and stay only in the name.

use std::rc::Rc;

use crate::expression::Node;
use crate::symbols::Die;
use crate::{DType, Error, Result, Symbols};

/// How deeply types may contain one another.
pub(crate) const MAX_DEPTH: usize = 100;

#[derive(Clone)]
pub struct Type {
    pub name: Rc<str>,
    pub kind: Kind,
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
    },
    Function,
    /// Known only as bytes, like `long double`.
    Opaque(u64),
    /// A floating-point register, which holds a float of any width.
    FloatRegister,
}

#[derive(Clone)]
pub struct Count(pub(crate) Length);

#[derive(Clone)]
pub(crate) enum Length {
    Fixed(u64),
    /// So many lanes for each 64 bits of a vector register.
    Lanes(u64),
    /// A variable holds it.
    Variable(Die),
    /// A DWARF expression in this unit computes it, less the amount to add.
    Computed {
        unit: usize,
        expression: gimli::Expression<crate::Reader>,
        add: u64,
    },
    /// The right side of `@`.
    Expression(Rc<Node>),
}

/// A member's type is read when it is used, since it may lead back to the record.
#[derive(Clone)]
pub(crate) enum Lazy {
    Unread(Die),
    Ready(Rc<Type>),
}

#[derive(Clone)]
pub struct Member {
    /// `None` for a base class, or an anonymous struct or union, whose members count as the record's own.
    pub(crate) name: Option<Rc<str>>,
    pub(crate) ty: Lazy,
    pub(crate) offset: u64,
    /// A bit-field's first bit within the byte at `offset`, and its width.
    pub(crate) bits: Option<(u8, u8)>,
}

/// A member with its type read, and its offset from the outermost record.
pub(crate) struct Field {
    pub name: Rc<str>,
    pub ty: Rc<Type>,
    pub offset: u64,
    pub bits: Option<(u8, u8)>,
}

impl Type {
    pub(crate) fn new(name: impl Into<Rc<str>>, kind: Kind) -> Rc<Self> {
        Rc::new(Self { name: name.into(), kind })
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

    /// `None` if it depends on the run, as a vector's does.
    pub fn fixed_size(&self) -> Option<u64> {
        match &self.kind {
            Kind::Array { element, count: Count(Length::Fixed(count)) } => element.fixed_size()?.checked_mul(*count),
            Kind::Array { .. } | Kind::Mask(_) => None,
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
        let name = match (&target.kind, target.name.find(['[', '('])) {
            (Kind::Array { .. } | Kind::Function, Some(at)) => {
                format!("{} ({sign}){}", target.name[..at].trim_end(), &target.name[at..])
            }
            _ if target.name.ends_with('*') => format!("{}{sign}", target.name),
            _ => format!("{} {sign}", target.name),
        };
        Type::new(name, Kind::Pointer { dtype: self.address_dtype(), target, is_reference: sign != "*" })
    }

    pub(crate) fn member_type(&self, member: &Member) -> Result<Rc<Type>> {
        match &member.ty {
            Lazy::Unread(die) => self.type_of(*die),
            Lazy::Ready(ty) => Ok(ty.clone()),
        }
    }

    /// A record's named members in order, with those of its bases and anonymous members in their places.
    pub(crate) fn fields(&self, record: &Type) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        self.add_fields(record, 0, 0, &mut fields)?;
        Ok(fields)
    }

    fn add_fields(&self, record: &Type, start: u64, depth: usize, fields: &mut Vec<Field>) -> Result<()> {
        let Kind::Record { members, .. } = &record.kind else { return Ok(()) };
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        for member in members.iter() {
            let (ty, offset) = (self.member_type(member)?, start.wrapping_add(member.offset));
            match &member.name {
                Some(name) => fields.push(Field { name: name.clone(), ty, offset, bits: member.bits }),
                None => self.add_fields(&ty, offset, depth + 1, fields)?,
            }
        }
        Ok(())
    }

    /// A member by name. A derived class's hides its base's.
    pub(crate) fn field(&self, record: &Type, name: &str) -> Result<Field> {
        let mut fields = self.fields(record)?;
        match fields.iter().rposition(|field| *field.name == *name) {
            Some(index) => Ok(fields.swap_remove(index)),
            None => {
                let hint =
                    format!(" in `{}`{}", record.name, crate::suggestion(name, fields.iter().map(|field| &field.name)));
                Err(Error::Unknown { what: "member", name: name.to_owned(), hint })
            }
        }
    }
}

pub(crate) fn too_deep() -> Error {
    Error::Damaged(format!("types nest more than {MAX_DEPTH} deep"))
}
