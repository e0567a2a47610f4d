//! The API as annotations for the Lua language server, written from the declaration.

use std::fmt::Write;

use crate::api::{COUNTED, TABLES, members};
use crate::declare::{Function, plain};
use crate::object::Class;

/// `load options` is `ks.LoadOptions`.
fn class_name(name: &str) -> String {
    name.split(' ').fold("ks.".to_owned(), |class, word| class + &*word[..1].to_uppercase() + &word[1..])
}

/// From the words of the reference.
fn lua_type(words: &str) -> String {
    let choices: Vec<_> = words.split(" or ").flat_map(|part| part.split(", ")).collect();
    match words {
        _ if let Some(bare) = words.strip_suffix('?') => lua_type(bare) + "|nil",
        _ if choices.len() > 1 => choices.into_iter().map(lua_type).collect::<Vec<_>>().join("|"),
        _ if let Some(item) = words.strip_prefix("list of ") => lua_type(item) + "[]",
        "nothing" => "nil".to_owned(),
        "list" => "any[]".to_owned(),
        "dtype" => "string".to_owned(),
        "integer" | "number" | "string" | "boolean" | "any" | "table" | "function" => words.to_owned(),
        _ => class_name(words),
    }
}

fn class(
    text: &mut String,
    name: &str,
    variable: &str,
    members: impl Iterator<Item = &'static Function> + Clone,
    call: char,
) {
    _ = writeln!(text, "\n---@class {name}");
    for field in members.clone().filter(|member| member.is_field) {
        _ = writeln!(text, "---@field {} {} #{}", field.name(), lua_type(&(field.returns)()), field.doc);
    }
    _ = writeln!(text, "{}{variable} = {{}}", if call == ':' { "local " } else { "" });
    for function in members.filter(|member| !member.is_field) {
        _ = writeln!(text, "\n---{}", function.doc.trim());
        for parameter in function.parameters {
            _ = writeln!(text, "---@param {} {}", plain(parameter.name), lua_type(&(parameter.type_name)()));
        }
        _ = writeln!(text, "---@return {}", lua_type(&(function.returns)()));
        _ = writeln!(text, "function {variable}{call}{} end", function.signature());
    }
}

pub fn stubs() -> String {
    let mut text = format!("---@meta\n-- The API of kscript {}, from `kscript stubs`.\n", env!("CARGO_PKG_VERSION"));
    class(&mut text, "ks", "ks", members(None), '.');
    for &owner in Class::ALL {
        class(&mut text, &class_name(owner.name()), owner.variable(), members(Some(owner)), ':');
    }
    for table in TABLES {
        let parent = if COUNTED.contains(&table.name) { ": ks.Counts" } else { "" };
        _ = writeln!(text, "\n---{}\n---@class {}{parent}", table.doc.trim(), class_name(table.name));
        for field in table.fields {
            let (name, mark) = (plain(field.name), if table.is_options { "?" } else { "" });
            _ = writeln!(text, "---@field {name}{mark} {} #{}", lua_type(&(field.type_name)()), field.doc);
        }
    }
    text
}
