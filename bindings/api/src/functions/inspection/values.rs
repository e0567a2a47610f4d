//! Declares the class `value`, which is one of the program's values with its type, and the script's printers for those.

use std::rc::Rc;

use kscript_debugger::{Address, Base, Data, Handle, Pointee, Shown, Style};
use kscript_tensor::{DType, Number};

use crate::declare::{functions, options, record};
use crate::error::Result;
use crate::session::{Printer, Session, WeakSession};
use crate::usage;
use crate::value::convert::{IntoValue, conversion};
use crate::value::object::ValueRef;
use crate::value::{Callback, Object, TrackedTable, Value};

/// By default, a value is laid out in this many columns.
const DEFAULT_WIDTH: u64 = 80;

options! {
    /// Says how a value is written as text.
    struct FormatOptions = "format options" {
        /// Sets the base of numbers: 2, 8, 10 or 16. The default is 10. In any other base, a float is shown by its
        /// bits.
        base: Base,
        /// Limits the elements that are shown of one array, and the characters of one string. The default is 200.
        limit: u64,
        /// Shows the members as they are, without the script's printers and without opening containers.
        raw: bool,
        /// Breaks a value that is wider than this many columns over several lines. The default is 80.
        width: u64,
    }
}

record! {
    /// Describes what a pointer points at.
    struct TargetRecord = "target" {
        /// Says where the target is: `global`, `local`, `stack` or `code`. It is missing where nothing is mapped.
        space: Option<String>,
        /// Names the buffer, variable or function that the pointer points into.
        name: Option<String>,
        /// Gives the element's flat index, in a buffer or an array.
        index: Option<u64>,
        /// Names the very part that is pointed at, such as `x[1][64]` or `op.tiles[0]`.
        text: Option<String>,
    }
}

impl From<Pointee> for TargetRecord {
    fn from(Pointee { space, name, index, text, .. }: Pointee) -> Self {
        Self { space: space.map(str::to_owned), name, index, text }
    }
}

conversion! { Base = "integer", from "2, 8, 10 or 16" {
    Value::Number(Number::Integer(2) | Number::Float(2.0)) => Base::Two,
    Value::Number(Number::Integer(8) | Number::Float(8.0)) => Base::Eight,
    Value::Number(Number::Integer(10) | Number::Float(10.0)) => Base::Ten,
    Value::Number(Number::Integer(16) | Number::Float(16.0)) => Base::Sixteen,
} }

/// Shows values with the function that the script gave to `dbg:printer`.
struct ScriptPrinter {
    session: WeakSession,
    show: Rc<dyn Callback>,
}

impl Printer for ScriptPrinter {
    fn print(&self, handle: &Handle, style: Style) -> Result<Option<Shown>> {
        let Some(session) = self.session.upgrade() else { return Ok(None) };
        match self.show.call_for_data(session.own(handle.clone()).into_value())? {
            Value::Nil => Ok(None),
            // Showing the same value again would call this printer without end.
            Value::Object(Object::Value(given)) if given.item.is_same(handle) => Ok(None),
            given => show_printed(given, style).map(Some),
        }
    }
}

/// Converts what a script's printer gave into what is shown.
fn show_printed(given: Value, style: Style) -> Result<Shown> {
    Ok(match given {
        Value::Object(Object::Value(value)) => value.session.show(&value.item, style)?,
        Value::Object(object) => Shown::Text(object.to_string()),
        Value::Text(text) => Shown::Text(text),
        Value::Bytes(bytes) => Shown::Text(String::from_utf8_lossy(&bytes).into_owned()),
        Value::Number(number) => Shown::Text(number.to_string()),
        Value::Boolean(value) => Shown::Text(value.to_string()),
        Value::List(items) => {
            let count = items.len() as u64;
            let first = items.into_iter().take(style.limit as usize).map(|item| show_printed(item, style));
            Shown::Elements { first: first.collect::<Result<_>>()?, count, tail: None }
        }
        Value::Table(fields) | Value::Tracked(TrackedTable { fields, .. }) => {
            let members = fields.into_iter().map(|(name, item)| Ok((name.to_string(), show_printed(item, style)?)));
            Shown::Members(members.collect::<Result<_>>()?)
        }
        Value::Nil | Value::Function(_) => return usage!("a printer cannot show {}", given.describe()),
    })
}

functions! { DEBUGGER, (dbg: Session);
    /// Has the values of a type shown in the script's own way. The type's name may leave out namespaces and template
    /// arguments. `show` gets the value, and gives text, another value, or a list or table of those. If it gives
    /// nothing, the value is shown as usual. If several printers fit a type, the newest is used.
    fn printer(r#type: String, show: Rc<dyn Callback>) -> () {
        dbg.add_printer(&r#type, Rc::new(ScriptPrinter { session: dbg.downgrade(), show }));
        Ok(())
    }
}

functions! { VALUE, (this: ValueRef);
    /// Gives the expression that the value came from. A child's name is that of its member, or `[index]`, or `*`.
    let name() -> String { Ok(this.item.name.clone()) }

    /// Names the value's type.
    let r#type() -> String { Ok(this.item.type_name().to_owned()) }

    /// Says what sort of value it is: `number`, `boolean`, `enum`, `pointer`, `array`, `vector`, `mask`, `string`,
    /// `record`, `function` or `bytes`.
    let kind() -> String { Ok(this.session.debugger().kind(&this.item).to_owned()) }

    /// Gives the dtype of the number that the value is, or of the numbers that it holds or points at.
    let dtype() -> Option<DType> { Ok(this.session.debugger().dtype(&this.item)) }

    /// Gives the value's address, if it is in memory.
    let address() -> Option<Address> { Ok(this.item.address()) }

    /// Says where the value is: `global`, `local`, `stack` or `register`. It is missing for the result of a
    /// computation.
    let space() -> Option<String> { Ok(this.session.debugger().space(&this.item).map(str::to_owned)) }

    /// Reads the value now, as plain data. A value on a stack or in a register can be read only until the program moves
    /// on.
    fn get() -> Data {
        Ok(this.session.debugger().data(&this.item)?)
    }

    /// Lists the value's members or its elements, or what it points at.
    fn children() -> Vec<ValueRef> {
        let children = this.session.debugger().children(&this.item)?;
        Ok(children.into_iter().map(|child| this.session.own(child)).collect())
    }

    /// Gives an expression as another value. This value's members are in scope there, and `this` points at it.
    fn value(expr: String) -> ValueRef {
        let handle = this.session.change(|debugger| debugger.value_within(&this.item, &expr))?;
        Ok(this.session.own(handle))
    }

    /// Evaluates an expression, and gives plain data. This value's members are in scope there, and `this` points at it.
    fn evaluate(expr: String) -> Data {
        this.session.change(|debugger| {
            let handle = debugger.value_within(&this.item, &expr)?;
            debugger.data(&handle)
        })
    }

    /// Says why the value cannot be read here, as in `it was optimised out`. It gives nothing if any part can be read.
    fn absent() -> Option<String> {
        Ok(this.session.debugger().absence(&this.item)?)
    }

    /// Counts the value's bytes, as `sizeof` does.
    fn size() -> u64 {
        Ok(this.session.debugger().size(&this.item)?)
    }

    /// Counts the lanes of a vector or a mask that the core's `vl` covers. It gives nothing in an outer frame, or when
    /// `vtype` is set for another number of lanes.
    fn vl() -> Option<u64> {
        Ok(this.session.debugger().live_lanes(&this.item)?)
    }

    /// Describes what a pointer points at, unless it is null.
    fn target() -> Option<TargetRecord> {
        Ok(this.session.debugger().pointee(&this.item)?.map(TargetRecord::from))
    }

    /// Writes the value as text, as the console's `p` does. A part that cannot be read shows the reason in its place.
    fn format(options: Option<FormatOptions>) -> String {
        let FormatOptions { base, limit, raw, width } = options.unwrap_or_default();
        let default = Style::default();
        let style = Style {
            base: base.unwrap_or(default.base),
            limit: limit.unwrap_or(default.limit),
            is_raw: raw.unwrap_or(false),
        };
        Ok(this.session.show(&this.item, style)?.layout(width.unwrap_or(DEFAULT_WIDTH) as usize))
    }
}
