//! The program's values, with their types, and how they are shown.

use std::rc::Rc;

use kscript_debugger::{Address, Base, DType, Data, Pointee, Style};

use crate::Session;
use crate::convert::conversion;
use crate::object::ValueRef;
use crate::printers::WIDTH;
use crate::value::{Callback, Value};

options! {
    /// How a value is written.
    struct FormatOptions = "format options" {
        /// 2, 8, 10 or 16. In any but 10, the default, a float is shown by its bits.
        base: Base,
        /// The most elements of one array, or characters of one string. The default is 200.
        limit: u64,
        /// Show members as they are, with no printer and no container opened.
        raw: bool,
        /// What is wider than this goes over several lines. The default is 80.
        width: u64,
    }
}

record! {
    /// What a pointer points at.
    struct TargetRecord = "target" {
        /// `global`, `local`, `stack` or `code`. It is missing where nothing is mapped.
        space: Option<String>,
        /// The buffer, variable or function.
        name: Option<String>,
        /// The element's flat index, in a buffer or an array.
        index: Option<u64>,
        /// The name with what selects the part, such as `x[1][64]` or `op.tiles[0]`.
        text: Option<String>,
    }
}

conversion!(Base = "integer", from "2, 8, 10 or 16" {
    Value::Number(number) if DType::I64.to_f64(number) == 2.0 => Base::Two,
    Value::Number(number) if DType::I64.to_f64(number) == 8.0 => Base::Eight,
    Value::Number(number) if DType::I64.to_f64(number) == 10.0 => Base::Ten,
    Value::Number(number) if DType::I64.to_f64(number) == 16.0 => Base::Sixteen,
});

functions! { DEBUGGER, (host, dbg: Session);
    /// Shows values of a type in the script's own way. The name may leave out namespaces and template arguments. `show`
    /// gets the value, and gives text, another value, or a list or table of those. If it gives nothing, the value is shown
    /// as usual. The newest printer wins.
    fn printer(r#type: String, show: Rc<dyn Callback>) -> () {
        dbg.add_printer(&r#type, show);
        Ok(())
    }
}

functions! { VALUE, (host, this: ValueRef);
    /// The expression, or for a child its member's name, `[index]` or `*`.
    let name() -> String { Ok(this.item.name.clone()) }

    /// The name of its type.
    let r#type() -> String { Ok(this.item.type_name().to_owned()) }

    /// `number`, `boolean`, `enum`, `pointer`, `array`, `vector`, `mask`, `string`, `record`, `function` or `bytes`.
    let kind() -> String { Ok(this.session.debugger().kind(&this.item).to_owned()) }

    /// That of the number that it is, holds or points at.
    let dtype() -> Option<DType> { Ok(this.session.debugger().dtype(&this.item)) }

    /// Where it is, if it is in memory.
    let address() -> Option<Address> { Ok(this.item.address()) }

    /// `global`, `local`, `stack` or `register`. A computed result has none.
    let space() -> Option<String> { Ok(this.session.debugger().space(&this.item).map(str::to_owned)) }

    /// Reads it now, as `evaluate` would. One on a stack or in a register can be read only until the program moves on.
    fn get() -> Data {
        Ok(this.session.debugger().data(&this.item)?)
    }

    /// Its members, its elements, or what it points at.
    fn children() -> Vec<ValueRef> {
        let children = this.session.debugger().children(&this.item)?;
        Ok(children.into_iter().map(|child| this.session.own(child)).collect())
    }

    /// An expression in which its members are in scope, and `this` points at it.
    fn value(expr: String) -> ValueRef {
        let handle = this.session.change(|debugger| debugger.value_within(&this.item, &expr))?;
        Ok(this.session.own(handle))
    }

    /// The same, as plain data.
    fn evaluate(expr: String) -> Data {
        this.session.change(|debugger| debugger.value_within(&this.item, &expr).and_then(|handle| debugger.data(&handle)))
    }

    /// Why it cannot be read here, such as `it was optimised out`. It is missing if at least a part of it may be.
    fn absent() -> Option<String> {
        Ok(this.session.debugger().absence(&this.item)?)
    }

    /// Its bytes, as `sizeof` counts them.
    fn size() -> u64 {
        Ok(this.session.debugger().size(&this.item)?)
    }

    /// For a vector or a mask, how many of its lanes the core's `vl` covers. It is missing in an outer frame, and when
    /// `vtype` gives another number of lanes.
    fn vl() -> Option<u64> {
        Ok(this.session.debugger().live_lanes(&this.item)?)
    }

    /// For a pointer that is not null, what it points at.
    fn target() -> Option<TargetRecord> {
        let record = |Pointee { space, name, index, text, .. }| TargetRecord { space: space.map(str::to_owned), name, index, text };
        Ok(this.session.debugger().pointee(&this.item)?.map(record))
    }

    /// As the console's `p` shows it. A part that cannot be read says why.
    fn format(options: Option<FormatOptions>) -> String {
        let (FormatOptions { base, limit, raw, width }, default) = (options.unwrap_or_default(), Style::default());
        let style = Style { base: base.unwrap_or(default.base), limit: limit.unwrap_or(default.limit), is_raw: raw.unwrap_or(false) };
        Ok(this.session.show(&this.item, style)?.layout(width.map_or(WIDTH, |width| width as usize)))
    }
}
