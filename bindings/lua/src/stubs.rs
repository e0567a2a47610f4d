//! Writes the API as annotations for the Lua language server, from the declaration.

use std::fmt::Write;

use kscript_api::API;
use kscript_api::declare::{Owner, Table};

/// Gives the annotations' name for a class or a table of the reference. For example, `load options` is
/// `ks.LoadOptions`.
fn class_name(name: &str) -> String {
    let words: String = name.split(' ').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    format!("ks.{words}")
}

/// Translates the name of a type in the reference, such as `list of string?`, to the annotations' syntax.
fn lua_type(name: &str) -> String {
    if let Some(bare) = name.strip_suffix('?') {
        return lua_type(bare) + "|nil";
    }
    let choices: Vec<_> = name.split(" or ").flat_map(|part| part.split(", ")).collect();
    if choices.len() > 1 {
        return choices.into_iter().map(lua_type).collect::<Vec<_>>().join("|");
    }
    if let Some(item) = name.strip_prefix("list of ") {
        return lua_type(item) + "[]";
    }
    match name {
        "nothing" => "nil".to_owned(),
        "list" => "any[]".to_owned(),
        "dtype" => "string".to_owned(),
        "integer" | "number" | "string" | "boolean" | "any" | "table" | "function" => name.to_owned(),
        _ => class_name(name),
    }
}

/// Declares `ks` or a class, with its fields and then its functions.
fn write_owner(text: &mut String, owner: Owner) {
    let (name, scope) = match owner {
        Owner::Ks => ("ks".to_owned(), ""),
        Owner::Class(class) => (class_name(class.name()), "local "),
    };
    _ = writeln!(text, "\n---@class {name}");
    for field in API.members(owner).filter(|member| member.is_field) {
        _ = writeln!(text, "---@field {} {} #{}", field.name, lua_type(&(field.returns)()), field.doc);
    }
    _ = writeln!(text, "{scope}{} = {{}}", owner.variable());
    for function in API.members(owner).filter(|member| !member.is_field) {
        _ = writeln!(text, "\n---{}", function.doc.trim());
        for parameter in function.parameters {
            _ = writeln!(text, "---@param {} {}", parameter.name, lua_type(&(parameter.type_name)()));
        }
        _ = writeln!(text, "---@return {}", lua_type(&(function.returns)()));
        _ = writeln!(text, "function {}{} end", owner.prefix(function), function.signature());
    }
}

fn write_table(text: &mut String, table: &Table) {
    let parent = table.extends.map(|parent| format!(": {}", class_name(parent))).unwrap_or_default();
    _ = writeln!(text, "\n---{}\n---@class {}{parent}", table.doc.trim(), class_name(table.name));
    let optional = if table.is_options { "?" } else { "" };
    for field in table.fields {
        _ = writeln!(text, "---@field {}{optional} {} #{}", field.name, lua_type(&(field.type_name)()), field.doc);
    }
}

/// Gives the file that `kscript stubs` prints.
pub fn stubs() -> String {
    let mut text = format!("---@meta\n-- The API of kscript {}, from `kscript stubs`.\n", env!("CARGO_PKG_VERSION"));
    for owner in Owner::all() {
        write_owner(&mut text, owner);
    }
    for table in API.tables {
        write_table(&mut text, table);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_references_types_become_the_language_servers() {
        assert_eq!(lua_type("integer or list of group?"), "integer|ks.Group[]|nil");
        assert_eq!(lua_type("string, buffer or load options"), "string|ks.Buffer|ks.LoadOptions");
    }
}
