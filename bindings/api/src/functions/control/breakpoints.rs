//! Declares the functions that set breakpoints and watchpoints, and the class `breakpoint`.

use std::rc::Rc;

use kscript_debugger::{Address, At, BreakpointId, Debugger, Frame, Site, Trigger, Watched, Where};

use crate::declare::{functions, options, record};
use crate::error::Result;
use crate::functions::setup::buffers::check_owner;
use crate::session::{HitHandler, Session, WeakSession};
use crate::usage;
use crate::value::convert::{IntoValue, OneOrMany, Typed, conversion};
use crate::value::object::{BreakpointRef, BufferRef};
use crate::value::{Callback, FromValue, Object, Value};

options! {
    /// Says which hits of a breakpoint count, and what then happens. The options apply in this order.
    struct BreakOptions = "breakpoint options" {
        /// Counts only the hits on this core, or on these cores.
        core: OneOrMany<i64>,
        /// Counts only the hits at which this C expression holds. It is compiled once, when the breakpoint is set.
        condition: String,
        /// Lets this many of the counted hits pass first.
        ignore: u64,
        /// Deletes the breakpoint at the first hit that is not ignored.
        once: bool,
        /// Is called with the frame of each hit. The run stops only if it returns `true`.
        on_hit: Rc<dyn Callback>,
    }
}

options! {
    /// Says which accesses hit a watchpoint, and what then happens.
    struct WatchOptions = "watch options" {
        /// Chooses the accesses to watch: `"write"`, which is the default, `"read"` or `"any"`.
        access: WatchedAccesses,
        /// Sets the number of bytes to watch, when an address is given.
        size: u64,
        /// Counts only the accesses by this core, or by these cores. Without it, every core's copy of local memory is
        /// watched.
        core: OneOrMany<i64>,
        /// Counts only the hits at which this C expression holds. It sees the frame that owns a watched local variable,
        /// and otherwise the frame of the hit.
        condition: String,
        /// Lets this many of the counted hits pass first.
        ignore: u64,
        /// Deletes the watchpoint at the first hit that is not ignored.
        once: bool,
        /// Is called with the frame of each hit. The run stops only if it returns `true`.
        on_hit: Rc<dyn Callback>,
    }
}

record! {
    /// Describes one of the places at which a breakpoint is set.
    struct SiteRecord = "site" {
        /// Gives the address of the instruction.
        address: Address,
        /// Names the function that the instruction is in.
        func: Option<String>,
        /// Names the instruction's source file.
        file: Option<String>,
        /// Gives the line that a stop there shows. In optimised code it may be a later line than the one that was asked
        /// for, if both start at the same instruction.
        line: Option<u64>,
        /// Gives the column in that line.
        column: Option<u64>,
    }
}

impl From<Site> for SiteRecord {
    fn from(Site { address, function, file, line, column }: Site) -> Self {
        let func = function.map(|name| name.to_string());
        Self { address, func, file, line: line.map(u64::from), column: column.map(u64::from) }
    }
}

struct WatchedAccesses {
    reads: bool,
    writes: bool,
}

conversion! { WatchedAccesses = "string", from "\"write\", \"read\" or \"any\"" {
    Value::Text(name) if name == "write" => WatchedAccesses { reads: false, writes: true },
    Value::Text(name) if name == "read" => WatchedAccesses { reads: true, writes: false },
    Value::Text(name) if name == "any" => WatchedAccesses { reads: true, writes: true },
} }

/// Takes a table of options, or just the function that would be its `on_hit`.
struct OptionsOrCallback<T>(T);

impl<T: Typed> Typed for OptionsOrCallback<T> {
    fn type_name() -> String {
        format!("function or {}", T::type_name())
    }
}

impl<T: FromValue> FromValue for OptionsOrCallback<T> {
    fn from_value(value: Value) -> Result<Self> {
        let options = match value {
            Value::Function(_) => Value::Table(vec![("on_hit".into(), value)]),
            options => options,
        };
        T::from_value(options).map(Self)
    }
}

/// Says what a watchpoint is to watch.
enum WatchTarget {
    Buffer(BufferRef),
    At(At),
}

conversion! { WatchTarget = "string, buffer or integer", from "an expression, a buffer or an address" {
    Value::Object(Object::Buffer(buffer)) => WatchTarget::Buffer(buffer),
    at @ (Value::Text(_) | Value::Number(_)) => WatchTarget::At(At::from_value(at)?),
} }

/// Calls the script's `on_hit` function.
struct ScriptHitHandler {
    session: WeakSession,
    on_hit: Rc<dyn Callback>,
}

impl HitHandler for ScriptHitHandler {
    fn should_stop(&self, frame: Frame) -> Result<bool> {
        let Some(session) = self.session.upgrade() else { return Ok(false) };
        Ok(matches!(self.on_hit.call(session.own(frame).into_value())?, Value::Boolean(true)))
    }

    fn keep_alive(&self) {
        self.on_hit.keep_alive();
    }
}

/// Reads an argument as a place in the code, where a string is a function or `file:line` and not an expression.
pub(in crate::functions) fn code_place(at: &At) -> Where<'_> {
    match at {
        At::Expression(text) => Where::Named(text),
        At::Address(address) | At::Buffer(address, _) => Where::Address(*address),
    }
}

/// Adds a breakpoint or a watchpoint. `insert` gives it to the debugger, with the trigger that the options describe.
fn add_breakpoint(
    dbg: &Session,
    BreakOptions { core, condition, ignore, once, on_hit }: BreakOptions,
    insert: impl FnOnce(&mut Debugger, Trigger) -> kscript_debugger::Result<BreakpointId>,
) -> Result<BreakpointRef> {
    let cores = match core {
        None => Vec::new(),
        Some(OneOrMany(numbers)) if numbers.is_empty() => {
            return usage!("`core` is an empty list, so nothing could ever hit");
        }
        Some(OneOrMany(numbers)) => numbers,
    };
    let trigger = Trigger {
        cores: cores.into_iter().map(|core| dbg.debugger().core(core)).collect::<kscript_debugger::Result<_>>()?,
        condition,
        ignore: ignore.unwrap_or(0),
        once: once.unwrap_or(false),
        has_callback: on_hit.is_some(),
    };
    let id = insert(&mut dbg.debugger(), trigger)?;
    if let Some(on_hit) = on_hit {
        dbg.set_hit_handler(id, Some(Rc::new(ScriptHitHandler { session: dbg.downgrade(), on_hit })));
    }
    dbg.pass_warnings();
    Ok(dbg.own(id))
}

functions! { DEBUGGER, (dbg: Session);
    /// Sets a breakpoint before `"file:line"`, a function's first statement or an address. `how` is a table of options,
    /// or just the function for its `on_hit`. In a dynamically linked program, a place that is not known yet is
    /// [pending](../debugging/source.md#shared-libraries) until a library has it.
    fn breakpoint(r#where: At, how: Option<OptionsOrCallback<BreakOptions>>) -> BreakpointRef {
        let options = how.map(|how| how.0).unwrap_or_default();
        add_breakpoint(&dbg, options, |debugger, trigger| debugger.add_breakpoint(code_place(&r#where), trigger))
    }

    /// Sets a watchpoint on an expression's memory, a buffer or an address. It stops the run after an instruction or a
    /// transfer has accessed that memory, even if the value is unchanged. A local variable is watched only while its
    /// function is running.
    fn watch(what: WatchTarget, how: Option<OptionsOrCallback<WatchOptions>>) -> BreakpointRef {
        let WatchOptions { access, size, core, condition, ignore, once, on_hit } =
            how.map(|how| how.0).unwrap_or_default();
        let watched = match (&what, size) {
            (WatchTarget::Buffer(buffer), None) => {
                check_owner(&dbg, buffer)?;
                Watched::Buffer(&buffer.item)
            }
            (WatchTarget::At(At::Expression(text)), None) => Watched::Expression(text),
            (WatchTarget::At(At::Address(address)), Some(size)) => Watched::Range(*address, size),
            (_, None) => return usage!("watching an address needs the option `size`"),
            (_, Some(_)) => return usage!("`size` is only for watching an address; to watch several elements, write `p[0]@8`"),
        };
        let WatchedAccesses { reads, writes } = access.unwrap_or(WatchedAccesses { reads: false, writes: true });
        let options = BreakOptions { core, condition, ignore, once, on_hit };
        add_breakpoint(&dbg, options, |debugger, trigger| debugger.add_watchpoint(watched, reads, writes, trigger))
    }

    /// Lists the breakpoints and watchpoints that have not been deleted.
    fn breakpoints() -> Vec<BreakpointRef> {
        Ok(dbg.debugger().breakpoints().into_iter().map(|id| dbg.own(id)).collect())
    }
}

functions! { BREAKPOINT, (this: BreakpointRef);
    /// Gives the breakpoint's number, from 1. Watchpoints are numbered along with breakpoints.
    let id() -> u64 { Ok(this.item.0.into()) }

    /// Gives the place or the expression that the breakpoint was set on, as it was written.
    let what() -> String { Ok(this.session.debugger().breakpoint(this.item).what.clone()) }

    /// Says which accesses a watchpoint watches: `write`, `read` or `any`.
    let access() -> Option<String> {
        let name = |reads_and_writes| match reads_and_writes {
            (false, _) => "write".to_owned(),
            (true, false) => "read".to_owned(),
            (true, true) => "any".to_owned(),
        };
        Ok(this.session.debugger().breakpoint(this.item).accesses().map(name))
    }

    /// Gives the breakpoint's condition, as it was written.
    let condition() -> Option<String> { Ok(this.session.debugger().breakpoint(this.item).trigger.condition.clone()) }

    /// Lists the cores that the breakpoint is limited to. The list is empty if it is for all of them.
    let cores() -> Vec<u64> {
        Ok(this.session.debugger().breakpoint(this.item).trigger.cores.iter().map(|core| core.0.into()).collect())
    }

    /// Says whether the breakpoint is deleted at the first hit that is not ignored.
    let once() -> bool { Ok(this.session.debugger().breakpoint(this.item).trigger.once) }

    /// Counts the times that the breakpoint was reached with its condition true.
    let hits() -> u64 { Ok(this.session.debugger().breakpoint(this.item).hits) }

    /// Says whether the breakpoint is on. It is false once the breakpoint has been disabled or deleted.
    let enabled() -> bool { Ok(this.session.debugger().breakpoint(this.item).is_enabled) }

    /// Says whether the breakpoint has no place yet, and waits for a shared library that has one.
    let pending() -> bool { Ok(this.session.debugger().breakpoint(this.item).is_pending()) }

    /// Says why a pending breakpoint has no place, with a similar name if the program has one.
    let why_pending() -> Option<String> { Ok(this.session.debugger().why_pending(this.item)) }

    /// Lists one address for each copy of the breakpoint's line or function. A watchpoint gives the start of its
    /// memory.
    let addresses() -> Vec<Address> { Ok(this.session.debugger().breakpoint(this.item).addresses()) }

    /// Lists the breakpoint's addresses with their places in the source. A watchpoint has none.
    fn sites() -> Vec<SiteRecord> {
        Ok(this.session.debugger().sites(this.item).into_iter().map(SiteRecord::from).collect())
    }

    /// Turns the breakpoint on again.
    fn enable() -> () {
        Ok(this.session.debugger().enable(this.item, true)?)
    }

    /// Turns the breakpoint off.
    fn disable() -> () {
        Ok(this.session.debugger().enable(this.item, false)?)
    }

    /// Removes the breakpoint for good.
    fn delete() -> () {
        this.session.set_hit_handler(this.item, None);
        Ok(this.session.debugger().delete(this.item)?)
    }
}
