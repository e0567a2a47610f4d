//! The book's API reference, written from the declaration.

use std::fmt::Write;

use crate::api::{TABLES, members};
use crate::declare::{Function, Item, plain};
use crate::object::Class;

const INTRODUCTION: &str = "\
# API reference

<!-- Generated from bindings/script/src/api. After a change there, run `UPDATE=1 cargo test --test book`. -->

Calls are shown in Lua. In Rhai, `ks.load(…)` is `ks::load(…)`, `dbg:resume()` is `dbg.resume()`, and nothing is `()`.
A `?` marks what may be left out or missing.
";

pub(crate) fn owners() -> impl Iterator<Item = Option<Class>> {
    std::iter::once(None).chain(Class::ALL.iter().copied().map(Some))
}

pub(crate) fn prefix(owner: Option<Class>, function: &Function) -> String {
    owner.map_or("ks.".to_owned(), |class| format!("{}{}", class.variable(), if function.is_field { '.' } else { ':' }))
}

/// Every function, method and field, as in `ks.load`, `dbg:resume` and `tensor.shape`.
pub fn function_names() -> Vec<String> {
    owners().flat_map(|owner| members(owner).map(move |function| prefix(owner, function) + function.name())).collect()
}

/// The type, with a link to the table or class that it ends in.
fn linked(type_name: &str) -> String {
    let (bare, mark) = type_name.strip_suffix('?').map_or((type_name, ""), |bare| (bare, "?"));
    let targets = TABLES.iter().map(|table| table.name).chain(Class::ALL.iter().map(|class| class.name()));
    match targets.filter_map(|name| Some((bare.strip_suffix(name)?, name))).max_by_key(|(_, name)| name.len()) {
        Some((before, name)) => format!("{before}[{name}](#{}){mark}", name.replace(' ', "-")),
        None => type_name.to_owned(),
    }
}

fn heading(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    for owner in owners() {
        _ = writeln!(
            page,
            "\n## {}\n\n| Call | Gives | Meaning |\n|---|---|---|",
            owner.map_or("Functions".to_owned(), |class| heading(class.name()))
        );
        for function in members(owner) {
            let call = if function.is_field { function.name().to_owned() } else { function.signature() };
            let typed =
                |parameter: &Item| format!("<br>`{}`: {}", plain(parameter.name), linked(&(parameter.type_name)()));
            let parameters: String = function.parameters.iter().map(typed).collect();
            _ = writeln!(
                page,
                "| **`{}{call}`**{parameters} | {} |{} |",
                prefix(owner, function),
                linked(&(function.returns)()),
                function.doc
            );
        }
    }
    for table in TABLES {
        _ = writeln!(
            page,
            "\n## {}\n\n{}\n\n| Field | Type | Meaning |\n|---|---|---|",
            heading(table.name),
            table.doc.trim()
        );
        for field in table.fields {
            _ = writeln!(page, "| `{}` | {} |{} |", plain(field.name), linked(&(field.type_name)()), field.doc);
        }
    }
    page
}
