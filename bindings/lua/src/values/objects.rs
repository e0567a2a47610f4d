//! Represents the API's objects in Lua.
//!
//! An object is a table with its class's metatable. The table holds the Rust object under a key that scripts cannot
//! make. It is a table, and not userdata, so that a debugger can hold its own callbacks where Lua's collector sees
//! them.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

use kscript_api::Session;
use kscript_api::value::{Class, FrameRef, Object};
use mlua::{AnyUserData, LightUserData, Lua, Table};

/// Lua's collector cannot see how large objects are, so it is run whenever they have taken this many more bytes.
const COLLECT_AFTER: usize = 128 << 20;

/// Holds the Rust object behind a table. The object is replaced when a frame's table is used again.
#[derive(Clone)]
struct Handle(Rc<RefCell<Object>>);

impl mlua::UserData for Handle {}

/// Holds the frame that the latest callback was given.
struct LastHit {
    table: Table,
    /// This is the table's address, which can be compared without calling into Lua.
    identity: *const c_void,
    handle: Handle,
}

/// Gives the key under which a table holds its [`Handle`].
fn handle_key() -> LightUserData {
    static KEY: u8 = 0;
    LightUserData(std::ptr::from_ref(&KEY).cast_mut().cast())
}

fn handle_of(table: &Table) -> Option<Handle> {
    let userdata = table.raw_get::<Option<AnyUserData>>(handle_key()).ok()??;
    userdata.borrow_scoped(Handle::clone).ok()
}

/// Gives the object that a table stands for, if it stands for one.
pub(crate) fn object_of(table: &Table) -> Option<Object> {
    handle_of(table).map(|handle| handle.0.borrow().clone())
}

/// Makes the tables for one interpreter's objects.
pub(crate) struct Objects {
    /// There is one metatable for each class, in the order of [`Class::ALL`].
    metatables: Vec<Table>,
    /// Objects have taken this many bytes outside Lua's heap since the last collection that was forced.
    external_size: Cell<usize>,
    last_hit: RefCell<Option<LastHit>>,
    /// A console sets this, since it makes the latest debugger `dbg`.
    remembers_last_debugger: bool,
    last_debugger: RefCell<Option<Table>>,
}

impl Objects {
    /// Makes the classes' metatables, which are empty until the prelude fills them.
    pub fn new(lua: &Lua, remembers_last_debugger: bool) -> mlua::Result<Self> {
        Ok(Self {
            metatables: Class::ALL.iter().map(|_| lua.create_table()).collect::<mlua::Result<_>>()?,
            external_size: Cell::new(0),
            last_hit: RefCell::new(None),
            remembers_last_debugger,
            last_debugger: RefCell::new(None),
        })
    }

    pub fn metatable(&self, class: Class) -> &Table {
        &self.metatables[class as usize]
    }

    /// Gives the object that a table stands for. The frame that a callback has just been given needs no lookup.
    pub fn import(&self, table: &Table) -> Option<Object> {
        match &*self.last_hit.borrow() {
            Some(last) if last.identity == table.to_pointer() => Some(last.handle.0.borrow().clone()),
            _ => object_of(table),
        }
    }

    /// Makes a new table for an object.
    pub fn export(&self, lua: &Lua, object: Object) -> mlua::Result<Table> {
        self.external_size.update(|size| size.saturating_add(object.external_size()));
        if self.external_size.get() > COLLECT_AFTER.max(lua.used_memory()) {
            self.external_size.set(0);
            lua.gc_collect()?;
        }
        let class = object.class();
        let table = lua.create_table_with_capacity(0, 1)?;
        table.raw_set(handle_key(), lua.create_userdata(Handle(Rc::new(object.into())))?)?;
        table.set_metatable(Some(self.metatable(class).clone()))?;
        if class == Class::Debugger && self.remembers_last_debugger {
            self.last_debugger.replace(Some(table.clone()));
        }
        Ok(table)
    }

    /// Gives a table for the frame of a breakpoint's hit.
    ///
    /// Making a table costs more than the rest of a hit. Hits at one place differ in nothing that a script could have
    /// kept, so they share one table.
    pub fn export_hit(&self, lua: &Lua, frame: FrameRef) -> mlua::Result<Table> {
        if let Some(LastHit { table, handle, .. }) = &*self.last_hit.borrow()
            && let Object::Frame(old) = &mut *handle.0.borrow_mut()
            && old.session.is(&frame.session)
            && old.item.is_like(&frame.item)
        {
            *old = frame;
            return Ok(table.clone());
        }
        let table = self.export(lua, Object::Frame(frame))?;
        let hit =
            handle_of(&table).map(|handle| LastHit { table: table.clone(), identity: table.to_pointer(), handle });
        self.last_hit.replace(hit);
        Ok(table)
    }

    /// Gives a table for a debugger. If the script has just loaded it, that is the table which holds its callbacks.
    pub fn export_loaded(&self, lua: &Lua, session: Session) -> mlua::Result<Table> {
        let is_same = |table: &Table| matches!(object_of(table), Some(Object::Debugger(own)) if own.is(&session));
        match self.last_debugger.take().filter(is_same) {
            Some(table) => Ok(table),
            None => self.export(lua, Object::Debugger(session)),
        }
    }
}
