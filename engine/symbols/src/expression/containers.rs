//! The contents of the standard library's containers, as libstdc++ and libc++ lay them out.

use std::rc::Rc;

use super::parser::Parser;
use super::{Node, Op};
use crate::spelling::bare;
use crate::symbols::Die;
use crate::types::{Count, Length};
use crate::{Inspector, Kind, Result, Scope, Symbols, Type, Value};

/// A namespace and a template, with expressions on the container for its first element and their number. The first
/// row that fits the type counts. Strings go by their words, since clang often leaves their members undescribed.
const LAYOUTS: &[(&str, &str, &str, &str)] = &[
    (
        "std",
        "vector",
        "*_M_impl._M_start._M_p",
        "(_M_impl._M_finish._M_p - _M_impl._M_start._M_p) * 8 * sizeof(long) + _M_impl._M_finish._M_offset",
    ),
    ("std", "vector", "*_M_impl._M_start", "_M_impl._M_finish - _M_impl._M_start"),
    ("std", "array", "_M_elems[0]", "sizeof _M_elems / sizeof _M_elems[0]"),
    ("std", "span", "*_M_ptr", "_M_extent._M_extent_value"),
    ("std", "span", "*_M_ptr", "_Extent"),
    ("std", "basic_string_view", "*_M_str", "_M_len"),
    ("__cxx11", "basic_string", "**(char **)this", "((size_t *)this)[1]"),
    ("__1", "vector", "*__begin_", "__end_ - __begin_"),
    ("__1", "vector", "*__begin_", "__size_"),
    ("__1", "array", "__elems_[0]", "sizeof __elems_ / sizeof __elems_[0]"),
    ("__1", "span", "*__data_", "__size_"),
    ("__1", "span", "*__data_", "_Extent"),
    ("__1", "basic_string_view", "*__data_", "__size_"),
    (
        "__1",
        "basic_string",
        "*(*(char *)this & 1 ? ((char **)this)[2] : (char *)this + 1)",
        "*(char *)this & 1 ? ((size_t *)this)[1] : *(char *)this >> 1",
    ),
];

/// The smart pointers, each with an expression for the plain one.
const POINTERS: &[(&str, &str, &str)] = &[
    ("std", "unique_ptr", "_M_t._M_t._M_head_impl"),
    ("std", "shared_ptr", "_M_ptr"),
    ("__1", "unique_ptr", "__ptr_"),
    ("__1", "unique_ptr", "__ptr_.__value_"),
    ("__1", "shared_ptr", "__ptr_"),
];

fn is_of_char(name: &str) -> bool {
    name.starts_with("std::basic_string<char,") || name.starts_with("std::basic_string_view<char,")
}

impl Symbols {
    /// The innermost namespace and the template of one of the standard library's classes.
    fn standard_class(&self, record: Die) -> Option<(String, String)> {
        let own = |die: Die| self.name_of(die.unit, &self.entry(die).ok()?);
        let name = self.full_name(record);
        let is_wide = name.starts_with("std::basic_string<") && !is_of_char(&name);
        (name.starts_with("std::") && !is_wide)
            .then(|| Some((own(self.parent(record)?)?, bare(&own(record)?).to_owned())))?
    }

    /// The size of a `std::string`, if that is what this entry declares.
    pub(crate) fn string_size(&self, record: Die) -> Option<u64> {
        match self.standard_class(record).as_ref().map(|(namespace, name)| (&**namespace, &**name))? {
            ("__cxx11", "basic_string") => Some(2 * self.address_size + 16),
            ("__1", "basic_string") => Some(3 * self.address_size),
            _ => None,
        }
    }

    pub fn is_string(&self, ty: &Type) -> bool {
        ty.record.is_some() && is_of_char(&ty.plain)
    }

    /// A smart pointer as the plain one. Anything else comes back as it is.
    pub(super) fn unwrapped(&self, node: Node) -> Node {
        let is_smart = ["std::unique_ptr<", "std::shared_ptr<"].iter().any(|name| node.ty.plain.starts_with(name));
        if is_smart { self.opened(node) } else { node }
    }

    /// The type of [`Inspector::contents`].
    pub fn contents_type(&self, value: &Value) -> Rc<Type> {
        self.opened(Node::of(value)).ty
    }

    /// A container's elements as an array, or a smart pointer as the plain one. Anything else comes back as it is.
    pub(super) fn opened(&self, node: Node) -> Node {
        let Some((namespace, name)) = node.ty.record.and_then(|record| self.standard_class(record)) else {
            return node;
        };
        let container = Rc::new(node);
        let compile = |text| {
            let mut parser =
                Parser::new(self, Scope::GLOBAL, text, &|_| Err(String::new())).ok()?.within(container.clone());
            parser.is_sealed = true;
            parser.whole_expression().ok()
        };
        let is_pointer = |node: &Node| matches!(node.ty.kind, Kind::Pointer { .. });
        let pointers = POINTERS.iter().filter(|row| (row.0, row.1) == (&namespace, &name));
        if let Some(pointer) = pointers.into_iter().find_map(|row| compile(row.2).filter(is_pointer)) {
            return pointer;
        }
        let rows = LAYOUTS.iter().filter(|row| (row.0, row.1) == (&namespace, &name));
        let Some((first, count)) = rows.into_iter().find_map(|&(.., first, count)| compile(first).zip(compile(count)))
        else {
            return Node::shared(&container);
        };
        let count = Count(Length::Expression(Rc::new(count)));
        let kind = match container.ty.plain.starts_with("std::vector<bool,") {
            true => Kind::Mask(count),
            false => Kind::Array { element: first.ty.clone(), count },
        };
        Node {
            ty: Type::new(container.ty.name.clone(), kind),
            op: Op::Member { record: first.into(), route: Default::default() },
        }
    }
}

impl Inspector<'_> {
    /// A container's elements as an array, or a smart pointer as the plain one. Anything else comes back as it is.
    pub fn contents(&mut self, value: &Value) -> Result<Value> {
        if value.ty.record.is_none() {
            return Ok(value.clone());
        }
        let node = self.symbols.opened(Node::of(value));
        Ok(Value { place: self.place(&node)?, ty: node.ty })
    }
}
