//! Breakpoints and watchpoints.

use std::rc::Rc;

use kscript_debugger::{Address, At, BreakpointId, Debugger, Site, Trigger, Watched, Where};

use crate::Session;
use crate::convert::{FromValue, Several, Typed, conversion};
use crate::error::{Result, usage};
use crate::object::{BreakpointRef, BufferRef, Object};
use crate::value::{Callback, Value};

options! {
    /// Which hits count, and what then happens. The options apply in this order.
    struct BreakOptions = "breakpoint options" {
        /// Only on this core, or these.
        core: Several<i64>,
        /// A C expression that must hold. It is compiled once, when the breakpoint is set.
        condition: String,
        /// How many counted hits to let pass first.
        ignore: u64,
        /// Delete it at the first hit after those.
        once: bool,
        /// Called with the frame that hit. The run stops only if it returns `true`.
        on_hit: Rc<dyn Callback>,
    }
}

options! {
    /// As a breakpoint's, with two more.
    struct WatchOptions = "watch options" {
        /// `"write"`, the default, `"read"` or `"any"`.
        access: Kinds,
        /// How many bytes, when an address is watched.
        size: u64,
        /// Only accesses by this core, or these. In local memory, every core's copy is otherwise watched.
        core: Several<i64>,
        /// It sees the frame that owns a watched local variable, and otherwise the frame that hit.
        condition: String,
        /// As a breakpoint's.
        ignore: u64,
        /// As a breakpoint's.
        once: bool,
        /// As a breakpoint's.
        on_hit: Rc<dyn Callback>,
    }
}

/// Whether reads and whether writes are watched.
pub(super) struct Kinds(bool, bool);

conversion!(Kinds = "string", from "\"write\", \"read\" or \"any\"" {
    Value::Text(kind) if matches!(&*kind, "write" | "read" | "any") => Kinds(kind != "write", kind != "read"),
});

/// Options, or just their callback.
pub(super) struct How<T>(T);

impl<T: Typed> Typed for How<T> {
    fn type_name() -> String {
        format!("function or {}", T::type_name())
    }
}

impl<T: FromValue> FromValue for How<T> {
    fn from_value(value: Value) -> Result<Self> {
        T::from_value(if matches!(value, Value::Function(_)) {
            Value::Table(vec![("on_hit".into(), value)])
        } else {
            value
        })
        .map(Self)
    }
}

pub(super) enum Subject {
    Buffer(BufferRef),
    At(At),
}

conversion!(Subject = "string, buffer or integer", from "an expression, a buffer or an address" {
    Value::Object(Object::Buffer(buffer)) => Subject::Buffer(buffer),
    at @ (Value::Text(_) | Value::Number(_)) => Subject::At(At::from_value(at)?),
});

record! {
    /// One of a breakpoint's places.
    struct SiteRecord = "site" {
        /// Its instruction.
        address: Address,
        /// As a frame's there.
        func: Option<String>,
        /// As a frame's there.
        file: Option<String>,
        /// As a frame's there. In optimised code it may be a later line that starts at the same instruction.
        line: Option<u64>,
        /// As a frame's there.
        column: Option<u64>,
    }
}

pub(super) fn place(at: &At) -> Where<'_> {
    match at {
        At::Expression(text) => Where::Named(text),
        At::Address(address) | At::Buffer(address, _) => Where::Address(*address),
    }
}

fn add(
    dbg: &Session,
    options: BreakOptions,
    place: impl FnOnce(&mut Debugger, Trigger) -> kscript_debugger::Result<BreakpointId>,
) -> Result<BreakpointRef> {
    let BreakOptions { core, condition, ignore, once, on_hit } = options;
    if core.as_ref().is_some_and(|cores| cores.0.is_empty()) {
        return usage!("`core` is an empty list, so nothing could ever hit");
    }
    let cores = core
        .into_iter()
        .flat_map(|cores| cores.0)
        .map(|core| dbg.debugger().core(core))
        .collect::<kscript_debugger::Result<_>>()?;
    let trigger = Trigger {
        cores,
        condition,
        ignore: ignore.unwrap_or(0),
        once: once.unwrap_or(false),
        has_callback: on_hit.is_some(),
    };
    let id = place(&mut dbg.debugger(), trigger)?;
    dbg.set_callback(id, on_hit);
    dbg.pass_warnings();
    Ok(dbg.own(id))
}

functions! { DEBUGGER, (host, dbg: Session);
    /// Stops before `"file:line"`, a function's first statement or an address.
    fn breakpoint(r#where: At, how: Option<How<BreakOptions>>) -> BreakpointRef {
        add(&dbg, how.map(|how| how.0).unwrap_or_default(), |debugger, trigger| debugger.add_breakpoint(place(&r#where), trigger))
    }

    /// Stops after an instruction or a transfer has accessed an expression's memory or a buffer, even if the value is
    /// unchanged. A local variable is watched only while its function is running.
    fn watch(what: Subject, how: Option<How<WatchOptions>>) -> BreakpointRef {
        let WatchOptions { access, size, core, condition, ignore, once, on_hit } = how.map(|how| how.0).unwrap_or_default();
        let watched = match (&what, size) {
            (Subject::Buffer(buffer), None) => super::buffers::check_owner(&dbg, buffer).map(|()| Watched::Buffer(&buffer.item))?,
            (Subject::At(At::Expression(text)), None) => Watched::Expression(text),
            (Subject::At(At::Address(address)), Some(size)) => Watched::Range(*address, size),
            (_, None) => return usage!("watching an address needs the option `size`"),
            (_, Some(_)) => return usage!("`size` goes with an address; to watch several elements, write `p[0]@8`"),
        };
        let Kinds(reads, writes) = access.unwrap_or(Kinds(false, true));
        let options = BreakOptions { core, condition, ignore, once, on_hit };
        add(&dbg, options, |debugger, trigger| debugger.add_watchpoint(watched, reads, writes, trigger))
    }

    /// The breakpoints and watchpoints that have not been deleted.
    fn breakpoints() -> Vec<BreakpointRef> {
        Ok(dbg.debugger().breakpoints().into_iter().map(|id| dbg.own(id)).collect())
    }
}

functions! { BREAKPOINT, (host, this: BreakpointRef);
    /// Its number, from 1. Watchpoints are numbered along with breakpoints.
    let id() -> u64 { Ok(this.item.0.into()) }

    /// The place or the expression, as it was given.
    let what() -> String { Ok(this.session.debugger().breakpoint(this.item).what.clone()) }

    /// For a watchpoint, `write`, `read` or `any`.
    let access() -> Option<String> {
        let name = |(reads, writes): (bool, bool)| if !reads { "write" } else if writes { "any" } else { "read" }.to_owned();
        Ok(this.session.debugger().breakpoint(this.item).accesses().map(name))
    }

    /// As it was given.
    let condition() -> Option<String> { Ok(this.session.debugger().breakpoint(this.item).trigger.condition.clone()) }

    /// The cores that it is limited to. The list is empty if it is for all.
    let cores() -> Vec<u64> {
        Ok(this.session.debugger().breakpoint(this.item).trigger.cores.iter().map(|core| core.0.into()).collect())
    }

    /// As it was given.
    let once() -> bool { Ok(this.session.debugger().breakpoint(this.item).trigger.once) }

    /// How often it was reached with its condition true.
    let hits() -> u64 { Ok(this.session.debugger().breakpoint(this.item).hits) }

    /// False once it has been disabled or deleted.
    let enabled() -> bool { Ok(this.session.debugger().breakpoint(this.item).is_enabled) }

    /// Where it is: one address for each copy of its line or function, or the start of the watched memory.
    let addresses() -> Vec<Address> { Ok(this.session.debugger().breakpoint(this.item).addresses()) }

    /// The same places in the source. A watchpoint has none.
    fn sites() -> Vec<SiteRecord> {
        let record = |Site { address, function, file, line, column }| {
            SiteRecord { address, func: function.map(|name| name.to_string()), file, line: line.map(u64::from), column: column.map(u64::from) }
        };
        Ok(this.session.debugger().sites(this.item).into_iter().map(record).collect())
    }

    /// Turns it on again.
    fn enable() -> () {
        Ok(this.session.debugger().enable(this.item, true)?)
    }

    /// Turns it off.
    fn disable() -> () {
        Ok(this.session.debugger().enable(this.item, false)?)
    }

    /// Removes it for good.
    fn delete() -> () {
        this.session.set_callback(this.item, None);
        Ok(this.session.debugger().delete(this.item)?)
    }
}
