//! Makes tables that report when a script reads them, for results that stand for a failure.
//!
//! Lua calls `__index` only for a key that a table lacks. So the fields that reveal the failure are hidden in a second
//! table until one of them is read. The metamethods are in `chunks/tracked.lua`.

use std::rc::Rc;

use kscript_api::pending::PendingFailure;
use mlua::{AnyUserData, Lua, Table, UserDataRef, Value as LuaValue};

use crate::errors;

struct Handle(Rc<PendingFailure>);

impl mlua::UserData for Handle {}

/// Holds the state of one interpreter's tracked tables. A clone refers to the same state.
#[derive(Clone)]
pub(crate) struct TrackedTables {
    /// This maps each tracked table to its `failure` and its `hidden` fields. Its keys are weak.
    trackings: Table,
    metatable: Table,
}

impl TrackedTables {
    /// Makes the state, which does nothing until [`Self::install`] is called.
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        let trackings = lua.create_table()?;
        trackings.set_metatable(Some(lua.create_table_from([("__mode", "k")])?))?;
        Ok(Self { trackings, metatable: lua.create_table()? })
    }

    /// Fills the metatable, and replaces `assert` with one that knows these results. The prelude must have run.
    pub fn install(&self, lua: &Lua) -> mlua::Result<()> {
        let wrap = |method: fn(&PendingFailure)| {
            lua.create_function(move |_, handle: UserDataRef<Handle>| {
                method(&handle.0);
                Ok(())
            })
        };
        let chunk = lua.load(include_str!("../chunks/tracked.lua")).set_name("=kscript");
        chunk.call((
            &self.trackings,
            &self.metatable,
            wrap(PendingFailure::dismiss)?,
            wrap(PendingFailure::note_listing)?,
        ))
    }

    /// Hides the fields of a table that reveal its failure, until the script reads one.
    pub fn track(&self, lua: &Lua, table: &Table, failure: Rc<PendingFailure>) -> mlua::Result<()> {
        failure.locate(|| errors::trace(lua));
        let hidden = lua.create_table()?;
        for entry in table.pairs::<String, LuaValue>() {
            let (key, value) = entry?;
            if failure.is_revealed_by(&key) {
                table.raw_set(&*key, LuaValue::Nil)?;
                hidden.raw_set(key, value)?;
            }
        }
        let tracking = lua.create_table_from([("hidden", hidden)])?;
        tracking.raw_set("failure", Handle(failure))?;
        self.trackings.raw_set(table, tracking)?;
        table.set_metatable(Some(self.metatable.clone()))
    }

    /// Gives a table's failure and its hidden fields, if it is tracked. This does not count as reading them.
    pub fn state_of(&self, table: &Table) -> Option<(Rc<PendingFailure>, Table)> {
        let tracking = self.trackings.raw_get::<Option<Table>>(table).ok()??;
        let handle: AnyUserData = tracking.raw_get("failure").ok()?;
        let failure = handle.borrow_scoped(|handle: &Handle| handle.0.clone()).ok()?;
        Some((failure, tracking.raw_get("hidden").ok()?))
    }
}
