//! What the console's own Lua needs to lay text out. It is no part of the API.

use std::path::Path;

use mlua::{Lua, LuaString, Table};
use unicode_width::UnicodeWidthChar;

/// The columns of the terminal at a path or, if that is empty, on standard output. They are 0 if it does not say, and
/// `None` if it is no terminal.
pub type Measure = fn(&Path) -> Option<u16>;

/// The longest start of a text that fits so many columns, and how many it takes.
fn clip(text: &str, columns: usize) -> (String, usize) {
    let mut used = 0;
    let fits = |letter: &char| {
        Some(used + letter.width().unwrap_or(0)).filter(|&next| next <= columns).inspect(|&next| used = next).is_some()
    };
    (text.chars().take_while(fits).collect(), used)
}

pub fn module(lua: &Lua, measure: Measure) -> mlua::Result<Table> {
    lua.create_table_from([
        ("columns", lua.create_function(move |_, path: String| Ok(measure(path.as_ref())))?),
        (
            "clip",
            lua.create_function(|_, (text, columns): (LuaString, usize)| Ok(clip(&text.to_string_lossy(), columns)))?,
        ),
        ("lossy", lua.create_function(|_, text: LuaString| Ok(text.to_string_lossy()))?),
    ])
}
