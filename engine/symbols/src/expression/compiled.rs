//! Compiles a whole expression or a type's name, and runs a compiled expression for each kind of result.

use std::rc::Rc;

use kscript_tensor::DType;

use super::node::Node;
use super::semantics::registers::RegisterNames;
use super::semantics::resolver::Resolver;
use super::semantics::variables;
use super::syntax::cursor::Cursor;
use super::syntax::parser::Parser;
use super::syntax::type_name::TypeParser;
use super::{containers, evaluate};
use crate::base::error::{Error, Result};
use crate::dwarf::code::variables::Variable;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::location::place::{Place, Storage};
use crate::program::Program;
use crate::types::model::{Kind, Type};
use crate::values::accessor::Accessor;
use crate::values::data::Data;
use crate::values::value::Value;
use crate::values::{scalar, unpack};

/// Returns the type that a name such as `struct Tile`, `float` or `uint8_t[4]` means in a scope.
pub(crate) fn parse_type(program: &Rc<Program>, scope: Scope, text: &str) -> Result<Rc<Type>> {
    let resolver = Resolver::new(containers::typing(program), scope, None);
    TypeParser::new(&mut Cursor::new(text, program.xlen())?, &resolver).whole_type()
}

pub(crate) struct Compiled {
    /// The text names a value that turns out not to be available, if no one variable is to blame.
    text: Rc<str>,
    root: Node,
    assigns: bool,
}

impl Compiled {
    /// Compiles an expression. With a `subject`, that value's members are in scope and `this` points at it.
    pub fn from_text(
        program: &Rc<Program>,
        scope: Scope,
        text: &str,
        registers: &RegisterNames,
        subject: Option<&Value>,
    ) -> Result<Self> {
        let subject = subject.map(|value| Rc::new(Node::of_value(value).referent()));
        let mut parser = Parser::new(Resolver::new(containers::typing(program), scope, subject), text, registers)?;
        let root = parser.whole_expression()?;
        Ok(Self { text: text.into(), root, assigns: parser.has_assignment() })
    }

    pub fn from_variable(program: &Program, scope: Scope, variable: &Variable) -> Result<Self> {
        let root = variables::variable(program, variable.name.clone(), variable.die, scope.pc)?;
        Ok(Self { text: variable.name.clone(), root, assigns: false })
    }

    pub fn ty(&self) -> &Rc<Type> {
        &self.root.ty
    }

    pub fn assigns(&self) -> bool {
        self.assigns
    }

    #[inline]
    fn scalar(&self, accessor: &mut Accessor) -> Result<u64> {
        evaluate::scalar(accessor, &self.root).map_err(|error| error.or_named(&self.text))
    }

    /// Finds the place of an lvalue. Any other result is computed, and becomes a constant.
    pub fn value(&self, accessor: &mut Accessor) -> Result<Value> {
        match self.ty().dtype() {
            Some(dtype) if !self.root.has_place() => {
                let bits = scalar::stored_bits(dtype, self.scalar(accessor)?);
                Ok(Value { ty: self.ty().clone(), place: Storage::Bits(bits).into() })
            }
            _ => evaluate::value(accessor, &self.root).map_err(|error| error.or_named(&self.text)),
        }
    }

    /// Finds the value as [`Self::value`] does, but turns a failure into a value that cannot be read.
    pub fn value_or_absence(&self, accessor: &mut Accessor) -> Value {
        self.value(accessor).unwrap_or_else(|error| {
            let why =
                if let Error::Unavailable { why, .. } = error { why } else { "its location cannot be read".into() };
            Value { ty: self.ty().clone(), place: Place::missing(why) }
        })
    }

    pub fn data(&self, accessor: &mut Accessor) -> Result<Data> {
        if self.ty().dtype().is_some() {
            return Ok(scalar::to_data(self.ty(), self.scalar(accessor)?));
        }
        let value = self.value(accessor)?;
        unpack::to_data(accessor, containers::contents, &value).map_err(|error| error.or_named(&self.text))
    }

    /// Tells whether the expression holds, as the condition of an `if` would.
    pub fn test(&self, accessor: &mut Accessor) -> Result<bool> {
        let scalar = self.scalar(accessor)?;
        let is_float = self.ty().dtype().is_some_and(DType::is_float);
        Ok(if is_float { f64::from_bits(scalar) != 0.0 } else { scalar != 0 })
    }

    /// Returns the value of a pointer or an integer. For any other type, it returns where the value's contents are.
    pub fn address(&self, accessor: &mut Accessor) -> Result<u64> {
        if self.root.is_pointer() || matches!(self.ty().kind, Kind::Number(dtype) if !dtype.is_float()) {
            return self.scalar(accessor);
        }
        let value = self.value(accessor)?;
        let address = containers::contents(accessor, &value)?.place.address();
        address.ok_or_else(|| Error::Value(format!("`{}` is not in memory, so it has no address", self.text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expression::semantics::registers::no_registers;
    use crate::testing::{FakeFrame, object};
    use crate::values::text::{Base, show};

    /// Evaluates expressions in turn among an ELF's globals. Each is paired with its type and value, or its error.
    fn check(elf: &str, cases: &[(&str, &str)]) {
        let object = object(elf);
        let frame = &mut FakeFrame::loaded_with(elf);
        for (text, expected) in cases {
            let shown = Compiled::from_text(&object, Scope::GLOBAL, text, &no_registers, None).and_then(|compiled| {
                let value = compiled.value(&mut Accessor::new(&object, frame))?;
                Ok(format!("({}) {}", value.ty.name, show(frame, &value, Base::Ten)?))
            });
            let shown = shown.unwrap_or_else(|error| error.to_string());
            assert_eq!(shown.lines().next(), Some(*expected), "{text}");
        }
    }

    #[test]
    fn operators_have_cs_precedence_and_conversions() {
        check(
            "values.elf",
            &[
                ("1 + 2 * 3 << 1", "(int) 14"),
                ("-1 < 1u", "(bool) false"),
                ("(char)200 + (short)100", "(int) 300"),
                ("1 / 2.0f", "(float) 0.5"),
                ("0 && 1 / 0", "(bool) false"),
                ("1 ? 2 : 3.0", "(double) 2"),
                ("-0.0", "(double) -0"),
                ("~0u", "(unsigned int) 4294967295"),
                ("1.5 % 2", "a `double` is not an integer"),
            ],
        );
    }

    #[test]
    fn arrays_pointers_and_members_reach_the_programs_data() {
        check(
            "values.elf",
            &[
                ("grid[1][2]", "(short) 6"),
                ("*(grid[0] + 4)", "(short) 5"),
                ("&grid[1][0] - &grid[0][0]", "(int64_t) 3"),
                ("sizeof grid", "(size_t) 12"),
                ("head.next->id", "(int) 2"),
                ("head.real", "(float) -2.5"),
                ("greeting[1]", "(const char) 105 'i'"),
                ("(grid[0][1]@(shadowed + 1))[1]", "(short) 3"),
                ("(grid[0][1]@(shadowed + 1))[2]", "index 2 is out of range: this `short[]` has 2 elements"),
                ("((short[6])grid)[3]", "(short) 4"),
                ("*shadowed", "a `int` is not a pointer"),
            ],
        );
    }

    #[test]
    fn an_assignment_changes_the_program() {
        check(
            "values.elf",
            &[
                ("shadowed++", "(int) 1"),
                ("shadowed *= 10", "(int) 20"),
                ("grid[0][0] = 65537, grid[0][0] + shadowed", "(int) 21"),
                ("1 = 2", "only a variable, a part of one or a register can be assigned to"),
            ],
        );
    }

    #[test]
    fn cpp_names_have_scopes() {
        check(
            "classes.elf",
            &[
                ("outer::inner::count + ::count", "(int) 5"),
                ("Both::made + Both::LIMIT", "(int) 22"),
                ("Order::Columns", "(Order) Columns"),
                ("static_cast<Access>(5)", "(Access) READ | RUN"),
                ("sizeof(Tile<float, 3>)", "(size_t) 24"),
                ("(Right *)(Both *)64", "(Right *) 0x50"),
                ("(Right *)(Both *)0", "(Right *) 0x0"),
                ("reinterpret_cast<Right *>((Both *)64)", "(Right *) 0x40"),
                ("cuont", "there is no variable `cuont`; did you mean `count`?"),
            ],
        );
    }

    #[test]
    fn a_types_name_is_read_as_c_reads_it() {
        let size = |elf, text| parse_type(&object(elf), Scope::GLOBAL, text).map(|ty| ty.fixed_size().unwrap());
        assert_eq!(size("abi.elf", "unsigned long[2][3]"), Ok(48));
        assert_eq!(size("abi32.elf", "unsigned long[2][3]"), Ok(24));
        assert_eq!(size("abi.elf", "const struct Odd"), Ok(6));
        assert_eq!(size("abi.elf", "uint16_t (*)[9]"), Ok(8));
        assert!(matches!(size("abi.elf", "Nothing"), Err(Error::Unknown { what: "type", .. })));
    }
}
