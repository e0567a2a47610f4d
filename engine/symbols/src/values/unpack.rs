//! Takes a value apart, into its children or all the way into plain data. It knows nothing of how they are shown.

use super::accessor::{Accessor, OpenContainer};
use super::data::Data;
use super::scalar;
use super::value::Value;
use crate::base::error::{Error, Result};
use crate::types::model::{Count, INCOMPLETE, Kind, Type, check_depth};
use crate::types::standard_library::is_string;

/// One value is unpacked into at most this many elements. Tensors are the way to read more.
const MAX_ELEMENTS: u64 = 1 << 22;

/// Lists a value's members or elements, or what it points at, each with the text that selects it.
pub(crate) fn children(accessor: &mut Accessor, open: OpenContainer, value: &Value) -> Result<Vec<(String, Value)>> {
    let value = &open(accessor, value)?;
    match &value.ty.kind {
        Kind::Array { count, .. } | Kind::Mask(count) => {
            let indices = 0..list_length(accessor, &value.ty, count)?;
            indices.map(|index| Ok((format!("[{index}]"), accessor.element(value, index)?))).collect()
        }
        Kind::Pointer { target, .. } if !matches!(target.kind, Kind::Void | Kind::Function) => {
            Ok(vec![("*".to_owned(), accessor.pointee(value)?)])
        }
        _ => Ok(accessor.members(value)?.into_iter().map(|(name, member)| (name.to_string(), member)).collect()),
    }
}

/// Reads a whole value as plain data. A part that is not available becomes [`Data::Missing`].
pub(crate) fn to_data(accessor: &mut Accessor, open: OpenContainer, value: &Value) -> Result<Data> {
    if let Some(why) = value.place.absence() {
        return Err(Error::unavailable(why));
    }
    Unpacker { accessor, open, elements_left: MAX_ELEMENTS }.unpack(value, 0)
}

/// Returns an array's length, and fails if it is too long for a list.
fn list_length(accessor: &mut Accessor, ty: &Type, count: &Count) -> Result<u64> {
    let count = accessor.count(count)?;
    if count > MAX_ELEMENTS {
        let name = &ty.name;
        return Err(Error::Value(format!(
            "this `{name}` has {count} elements, but at most {MAX_ELEMENTS} are read as a list"
        )));
    }
    Ok(count)
}

struct Unpacker<'a, 'b> {
    accessor: &'a mut Accessor<'b>,
    open: OpenContainer,
    elements_left: u64,
}

impl Unpacker<'_, '_> {
    fn unpack(&mut self, value: &Value, depth: usize) -> Result<Data> {
        check_depth(depth)?;
        let contents = &(self.open)(self.accessor, value)?;
        Ok(match &contents.ty.kind {
            Kind::Array { count, .. } if is_string(&value.ty) => {
                let length = list_length(self.accessor, &contents.ty, count)?;
                self.spend(length)?;
                let mut bytes = vec![0; length as usize];
                contents.place.read(self.accessor.context(), &mut bytes)?;
                Data::Bytes(bytes)
            }
            Kind::Array { count, .. } | Kind::Mask(count) => {
                let mut elements = Vec::new();
                for index in 0..list_length(self.accessor, &contents.ty, count)? {
                    let element = self.accessor.element(contents, index)?;
                    elements.push(self.unpack_part(&element, depth + 1)?);
                }
                Data::List(elements)
            }
            Kind::Record { .. } => {
                let mut members = Vec::new();
                for (name, member) in self.accessor.members(contents)? {
                    members.push((name, self.unpack_part(&member, depth + 1)?));
                }
                Data::Record(members)
            }
            Kind::Incomplete => return Err(Error::unavailable(INCOMPLETE)),
            Kind::Opaque(size) => {
                self.unpack(&Value { ty: Type::bytes(*size), place: contents.place.clone() }, depth)?
            }
            Kind::Function => Data::Address(contents.place.offset()),
            _ => scalar::to_data(&contents.ty, scalar::load(self.accessor.context(), &contents.ty, &contents.place)?),
        })
    }

    fn unpack_part(&mut self, part: &Value, depth: usize) -> Result<Data> {
        self.spend(1)?;
        match self.unpack(part, depth) {
            Err(Error::Unavailable { .. }) => Ok(Data::Missing),
            other => other,
        }
    }

    fn spend(&mut self, elements: u64) -> Result<()> {
        let left = self.elements_left.checked_sub(elements);
        self.elements_left =
            left.ok_or_else(|| Error::Value(format!("the value has more than {MAX_ELEMENTS} elements")))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kscript_tensor::Number;

    use super::*;
    use crate::dwarf::location::place::{Piece, Place, Storage};
    use crate::testing::{FakeFrame, named_type, object};

    fn unpacked(ty: std::rc::Rc<Type>, place: Place) -> Result<Data> {
        let (object, frame) = (object("calls.elf"), &mut FakeFrame::at(0));
        to_data(&mut Accessor::new(&object, frame), |_, value| Ok(value.clone()), &Value { ty, place })
    }

    #[test]
    fn a_list_keeps_the_parts_that_were_not_optimised_out() {
        let place = Storage::Pieces([Piece { size: 1, place: Storage::Bits(7).into() }].into()).into();
        assert_eq!(
            unpacked(Type::bytes(2), place),
            Ok(Data::List(vec![Data::Number(Number::Integer(7)), Data::Missing]))
        );
        assert_eq!(unpacked(Type::bytes(2), Place::missing("it is gone")), Err(Error::unavailable("it is gone")));
    }

    #[test]
    fn a_record_has_its_members_in_order() {
        let object = object("calls.elf");
        let bytes = [1.5f32.to_le_bytes(), (-2i32).to_le_bytes()].concat();
        let expected = [("scale", Number::Float(1.5)), ("offset", Number::Integer(-2))];
        let expected = expected.map(|(name, number)| (name.into(), Data::Number(number)));
        assert_eq!(
            unpacked(named_type(&object, "Pair"), Storage::Bytes(bytes.into()).into()),
            Ok(Data::Record(expected.into()))
        );
    }

    #[test]
    fn a_huge_array_is_refused_before_it_is_read() {
        let error = unpacked(Type::bytes(1 << 40), Place::memory(0)).unwrap_err();
        assert!(error.to_string().ends_with("but at most 4194304 are read as a list"), "{error}");
    }
}
