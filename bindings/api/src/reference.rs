//! Writes the book's API reference from the declaration.

use std::fmt::Write;

use crate::declare::{Function, Owner, Table};
use crate::functions::API;
use crate::value::Class;

const INTRODUCTION: &str = "\
# API reference

<!-- Generated from bindings/api/src/functions. After a change there, run `UPDATE=1 cargo test --test end_to_end book::`. -->

This page lists the functions of `ks`, then the methods and fields of each class of object, and then the tables that they
take and give. [Concepts](../concepts.md) defines the terms. In the console, `help` shows the same entries.

Calls are shown in Lua. In Rhai, `ks.load(…)` is `ks::load(…)`, `dbg:resume()` is `dbg.resume()`, and nothing is `()`.
A `?` after a type marks an argument that may be left out, or a result that may be missing.
";

/// Writes a type in Markdown, with a link to the table or the class that its name ends in.
fn linked(type_name: &str) -> String {
    let (bare, mark) = type_name.strip_suffix('?').map_or((type_name, ""), |bare| (bare, "?"));
    let targets = API.tables.iter().map(|table| table.name).chain(Class::ALL.iter().map(|class| class.name()));
    let Some(target) = targets.filter(|name| bare.ends_with(name)).max_by_key(|name| name.len()) else {
        return type_name.to_owned();
    };
    let before = &bare[..bare.len() - target.len()];
    format!("{before}[{target}](#{}){mark}", target.replace(' ', "-"))
}

fn capitalised(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..]
}

fn function_row(owner: Owner, function: &Function) -> String {
    let call = if function.is_field { function.name.to_owned() } else { function.signature() };
    let mut heading = format!("**`{}{call}`**", owner.prefix(function));
    for parameter in function.parameters {
        _ = write!(heading, "<br>`{}`: {}", parameter.name, linked(&(parameter.type_name)()));
    }
    format!("| {heading} | {} |{} |\n", linked(&(function.returns)()), function.doc)
}

fn owner_section(owner: Owner) -> String {
    let title = match owner {
        Owner::Ks => "Functions".to_owned(),
        Owner::Class(class) => capitalised(class.name()),
    };
    let rows: String = API.members(owner).map(|function| function_row(owner, function)).collect();
    format!("\n## {title}\n\n| Call | Gives | Meaning |\n|---|---|---|\n{rows}")
}

fn table_section(table: &Table) -> String {
    let title = capitalised(table.name);
    let mut section = format!("\n## {title}\n\n{}\n\n| Field | Type | Meaning |\n|---|---|---|\n", table.doc.trim());
    for field in table.fields {
        _ = writeln!(section, "| `{}` | {} |{} |", field.name, linked(&(field.type_name)()), field.doc);
    }
    section
}

/// Gives the Markdown of the book's page `reference/api.md`.
pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    page.extend(Owner::all().map(owner_section));
    page.extend(API.tables.iter().map(table_section));
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_links_to_the_longest_name_that_it_ends_in() {
        assert_eq!(linked("list of core profile?"), "list of [core profile](#core-profile)?");
        assert_eq!(linked("string?"), "string?");
    }
}
