//! The module `kscript.native`, which the console's own Lua uses to lay text out. It is no part of the script API.

use std::path::Path;

use mlua::{Lua, LuaString};
use unicode_width::UnicodeWidthChar;

/// Gives the columns of the terminal at a path or, if the path is empty, of the one on standard output. The result is 0
/// if the terminal does not say, and `None` if it is no terminal.
pub type Measure = fn(&Path) -> Option<u16>;

/// Gives the longest start of a text that fits in a width of `columns`, and the width that it takes.
fn clip(text: &str, columns: usize) -> (&str, usize) {
    let mut used = 0;
    for (at, letter) in text.char_indices() {
        let width = letter.width().unwrap_or(0);
        if used + width > columns {
            return (&text[..at], used);
        }
        used += width;
    }
    (text, used)
}

/// Lets `require` find the module, whose functions are `columns`, `clip` and `lossy`.
pub(crate) fn install(lua: &Lua, measure: Measure) -> mlua::Result<()> {
    let columns = lua.create_function(move |_, path: String| Ok(measure(path.as_ref())))?;
    let clip = lua.create_function(|_, (text, columns): (LuaString, usize)| {
        let text = text.to_string_lossy();
        let (start, used) = clip(&text, columns);
        Ok((start.to_owned(), used))
    })?;
    let lossy = lua.create_function(|_, text: LuaString| Ok(text.to_string_lossy()))?;
    lua.register_module(
        "kscript.native",
        lua.create_table_from([("columns", columns), ("clip", clip), ("lossy", lossy)])?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_is_never_cut_in_half() {
        assert_eq!(clip("a漢字", 4), ("a漢", 3));
        assert_eq!(clip("a漢字", 9), ("a漢字", 5));
    }
}
