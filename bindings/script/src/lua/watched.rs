//! The Rust half of `watched.lua`, which makes tables that tell when a script has read them.

use std::rc::Rc;

use mlua::{AnyUserData, Lua, Table, UserDataRef, Value as LuaValue};

use super::errors;
use crate::unread::Notice;

struct Handle(Rc<Notice>);

impl mlua::UserData for Handle {}

pub(super) struct Watches {
    /// From each watched table to its notice and its hidden fields.
    by_table: Table,
    metatable: Table,
}

impl Watches {
    /// Also replaces `assert`. The prelude must have run.
    pub fn install(lua: &Lua) -> mlua::Result<Self> {
        let method = |run: fn(&Notice)| {
            lua.create_function(move |_, handle: UserDataRef<Handle>| {
                run(&handle.0);
                Ok(())
            })
        };
        let methods = (method(Notice::settle)?, method(Notice::note_listing)?);
        let (by_table, metatable) = lua.load(include_str!("watched.lua")).set_name("=kscript").call(methods)?;
        Ok(Self { by_table, metatable })
    }

    /// Hides the fields that tell of the failure, until the script reads one.
    pub fn watch(&self, lua: &Lua, table: &Table, notice: Rc<Notice>) -> mlua::Result<()> {
        notice.locate(|| errors::trace(lua));
        let hidden = lua.create_table()?;
        for entry in table.pairs::<String, LuaValue>() {
            let (key, value) = entry?;
            if notice.is_told_by(&key) {
                table.raw_set(&*key, LuaValue::Nil)?;
                hidden.raw_set(key, value)?;
            }
        }
        let watch = lua.create_table_from([("hidden", hidden)])?;
        watch.raw_set("notice", Handle(notice))?;
        self.by_table.raw_set(table, watch)?;
        table.set_metatable(Some(self.metatable.clone()))
    }

    /// A watched table's notice and hidden fields. Getting them does not count as reading them.
    pub fn of(&self, table: &Table) -> Option<(Rc<Notice>, Table)> {
        let watch = self.by_table.raw_get::<Option<Table>>(table).ok()??;
        let handle: AnyUserData = watch.raw_get("notice").ok()?;
        let notice = handle.borrow_scoped(|handle: &Handle| handle.0.clone()).ok()?;
        Some((notice, watch.raw_get("hidden").ok()?))
    }
}
