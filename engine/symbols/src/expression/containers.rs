//! Opens the standard library's containers and smart pointers, as libstdc++ and libc++ lay them out.
//!
//! Each layout is a row of C expressions, so supporting another takes only a new row. This module calls no method of
//! the program's.

use std::rc::Rc;

use super::evaluate;
use super::node::Node;
use super::semantics::registers::no_registers;
use super::semantics::resolver::Resolver;
use super::semantics::typing::{Opened, Typing};
use super::syntax::parser::Parser;
use crate::base::error::Result;
use crate::program::Program;
use crate::types::model::{Count, Kind, Type};
use crate::types::standard_library::standard_class;
use crate::values::accessor::Accessor;
use crate::values::value::Value;

/// Says how to reach the contents of one class template. Its expressions see the members of the object.
struct Layout {
    namespace: &'static str,
    template: &'static str,
    contents: Contents,
}

enum Contents {
    /// The class is a container. The expressions give its first element, and the number of elements.
    Elements { first: &'static str, count: &'static str },
    /// The class is a smart pointer. The expression gives the plain pointer.
    Pointer(&'static str),
}

const fn container(
    namespace: &'static str,
    template: &'static str,
    first: &'static str,
    count: &'static str,
) -> Layout {
    Layout { namespace, template, contents: Contents::Elements { first, count } }
}

const fn smart_pointer(namespace: &'static str, template: &'static str, pointer: &'static str) -> Layout {
    Layout { namespace, template, contents: Contents::Pointer(pointer) }
}

/// A class uses the first of its rows that compiles. Strings are read by their words, since clang often leaves their
/// members undescribed.
const LAYOUTS: &[Layout] = &[
    // These rows are for libstdc++. The first is for `vector<bool>`.
    container(
        "std",
        "vector",
        "*_M_impl._M_start._M_p",
        "(_M_impl._M_finish._M_p - _M_impl._M_start._M_p) * 8 * sizeof(long) + _M_impl._M_finish._M_offset",
    ),
    container("std", "vector", "*_M_impl._M_start", "_M_impl._M_finish - _M_impl._M_start"),
    container("std", "array", "_M_elems[0]", "sizeof _M_elems / sizeof _M_elems[0]"),
    container("std", "span", "*_M_ptr", "_M_extent._M_extent_value"),
    container("std", "span", "*_M_ptr", "_Extent"),
    container("std", "basic_string_view", "*_M_str", "_M_len"),
    container("__cxx11", "basic_string", "**(char **)this", "((size_t *)this)[1]"),
    smart_pointer("std", "unique_ptr", "_M_t._M_t._M_head_impl"),
    smart_pointer("std", "shared_ptr", "_M_ptr"),
    // These rows are for libc++. The second is for `vector<bool>`.
    container("__1", "vector", "*__begin_", "__end_ - __begin_"),
    container("__1", "vector", "*__begin_", "__size_"),
    container("__1", "array", "__elems_[0]", "sizeof __elems_ / sizeof __elems_[0]"),
    container("__1", "span", "*__data_", "__size_"),
    container("__1", "span", "*__data_", "_Extent"),
    container("__1", "basic_string_view", "*__data_", "__size_"),
    // A string's lowest bit is set if its characters are on the heap.
    container(
        "__1",
        "basic_string",
        "*(*(char *)this & 1 ? ((char **)this)[2] : (char *)this + 1)",
        "*(char *)this & 1 ? ((size_t *)this)[1] : *(char *)this >> 1",
    ),
    smart_pointer("__1", "unique_ptr", "__ptr_"),
    smart_pointer("__1", "unique_ptr", "__ptr_.__value_"),
    smart_pointer("__1", "shared_ptr", "__ptr_"),
];

/// Returns C's typing rules for one program, extended to see through its containers.
pub(super) fn typing(program: &Rc<Program>) -> Typing<'_> {
    Typing::new(program, open)
}

/// Turns a container into an array of its elements, and a smart pointer into the plain one. It returns any other value
/// as it is.
pub(crate) fn contents(accessor: &mut Accessor, value: &Value) -> Result<Value> {
    if value.ty.record.is_none() {
        return Ok(value.clone());
    }
    let opened = open(accessor.program(), Node::of_value(value));
    evaluate::value(accessor, &opened.node)
}

/// Returns the type that [`contents`] would give.
pub(crate) fn contents_type(program: &Rc<Program>, value: &Value) -> Rc<Type> {
    open(program, Node::of_value(value)).node.ty
}

fn open(program: &Rc<Program>, node: Node) -> Opened {
    let class_of = |record| standard_class(program.owner(record).units(), program.owner(record).names(), record);
    let Some(class) = node.ty.record.and_then(class_of) else {
        return Opened { node, count: None };
    };
    let subject = Rc::new(node);
    let mut layouts =
        LAYOUTS.iter().filter(|layout| layout.namespace == class.namespace && layout.template == class.template);
    let opened = layouts.find_map(|layout| open_as(program, &subject, &layout.contents));
    opened.unwrap_or_else(|| Opened { node: Node::shared(&subject), count: None })
}

/// Opens an object by one layout, or gives `None` if the layout's expressions do not fit its type.
fn open_as(program: &Rc<Program>, subject: &Rc<Node>, contents: &Contents) -> Option<Opened> {
    let compile = |text| {
        let resolver = Resolver::of_members_only(typing(program), subject.clone());
        Parser::new(resolver, text, &no_registers).ok()?.whole_expression().ok()
    };
    match *contents {
        Contents::Pointer(pointer) => {
            compile(pointer).filter(Node::is_pointer).map(|node| Opened { node, count: None })
        }
        Contents::Elements { first, count } => {
            let first = compile(first)?;
            let count = Rc::new(compile(count)?);
            let length = Count(evaluate::as_length(program, count.clone()));
            let kind = if subject.ty.plain.starts_with("std::vector<bool,") {
                Kind::Mask(length)
            } else {
                Kind::Array { element: first.ty.clone(), count: length }
            };
            Some(Opened { node: first.viewed_as(Type::new(subject.ty.name.clone(), kind)), count: Some(count) })
        }
    }
}

#[cfg(test)]
mod tests {
    use kscript_tensor::DType;

    use super::*;
    use crate::dwarf::location::place::Place;
    use crate::testing::{FakeFrame, object};
    use crate::types::model::Member;

    #[test]
    fn a_vector_of_libcxx_reaches_from_its_begin_to_its_end() {
        let object = object("values.elf");
        let pointer = Type::pointer(Type::number(DType::I32), object.xlen());
        let members = [Member::new("__begin_", pointer.clone(), 0), Member::new("__end_", pointer, 8)];
        let ty = Type::new(
            "vector",
            Kind::Record { size: 24, members: members.into(), is_union: false, by_reference: true },
        );
        let subject = Rc::new(Node::of_value(&Value { ty, place: Place::memory(100) }));
        let fitting: Vec<_> = LAYOUTS
            .iter()
            .filter(|layout| layout.template == "vector")
            .filter_map(|layout| open_as(&object, &subject, &layout.contents))
            .collect();
        let [vector] = &fitting[..] else { panic!("{} layouts fit", fitting.len()) };

        let frame =
            &mut FakeFrame::at(0).with_memory(100, &500u64.to_le_bytes()).with_memory(108, &512u64.to_le_bytes());
        let mut accessor = Accessor::new(&object, frame);
        let elements = evaluate::value(&mut accessor, &vector.node).unwrap();
        assert_eq!(accessor.element(&elements, 2).unwrap().place.address(), Some(508));
        assert!(accessor.element(&elements, 3).is_err());
    }
}
