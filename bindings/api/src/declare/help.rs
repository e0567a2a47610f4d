//! Writes the answers to `help` and `apropos`, from the console's commands and the API's declaration.

use std::rc::Rc;

use kscript_text::suggestion;

use super::catalog::{Catalog, Function, Owner};
use super::table::Table;
use crate::context::Command;
use crate::error::Result;
use crate::usage;
use crate::value::Class;

/// Help is wrapped to this many columns.
const WIDTH: usize = 80;
/// In a list of topics, each name is padded to this many columns.
const NAME_WIDTH: usize = 26;
const OVERVIEW: &str = "\
Any other input is Lua, whose values are printed. `dbg` is the debugger that was loaded last. For the script API, \
try `help ks`, `help dbg`, `help dbg:watch` or `apropos vector`.";

/// Holds the help on one command, function or table.
struct Entry {
    /// `help` finds the entry by any of these names.
    names: Vec<String>,
    /// Only a function has an owner.
    owner: Option<Owner>,
    /// A list of topics shows the entry under this name.
    label: String,
    /// This is the first line of the whole entry.
    title: String,
    text: String,
    /// The whole entry ends with the fields of these tables.
    tables: Vec<&'static Table>,
}

fn wrap(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    textwrap::fill(text.trim(), textwrap::Options::new(WIDTH).initial_indent(&margin).subsequent_indent(&margin))
}

/// Lists a table's fields, each with its type and meaning.
fn describe_table(table: &Table) -> String {
    let mut text = format!("{}:", table.name);
    for field in table.fields {
        text += &format!("\n  {}: {}\n{}", field.name, (field.type_name)(), wrap(field.doc, 6));
    }
    text
}

impl Entry {
    fn of_command(command: &Command) -> Self {
        // A format, as in `p[/x]`, follows the name with no space.
        let title = format!("{} {}", command.names.join(", "), command.usage).trim_end().replace(" [/", "[/");
        let names = command.names.clone();
        Self { names, owner: None, label: title.clone(), title, text: command.help.clone(), tables: Vec::new() }
    }

    fn of_function(catalog: &Catalog, owner: Owner, function: &Function) -> Self {
        let name = owner.prefix(function) + function.name;
        let returns = (function.returns)();
        let parameters: Vec<_> =
            function.parameters.iter().map(|item| format!("{}: {}", item.name, (item.type_name)())).collect();
        let call = if function.is_field { String::new() } else { format!("({})", parameters.join(", ")) };
        let types: Vec<_> =
            function.parameters.iter().map(|item| (item.type_name)()).chain([returns.clone()]).collect();
        let is_used = |table: &&Table| types.iter().any(|name| name.trim_end_matches('?').ends_with(table.name));
        Self {
            names: vec![name.replace(':', "."), name.clone(), function.name.to_owned()],
            owner: Some(owner),
            title: format!("{name}{call} -> {returns}"),
            label: name,
            text: function.doc.to_owned(),
            tables: catalog.tables.iter().filter(is_used).collect(),
        }
    }

    fn of_table(table: &'static Table) -> Self {
        Self {
            names: vec![table.name.to_owned()],
            owner: None,
            label: table.name.to_owned(),
            title: table.name.to_owned(),
            text: table.doc.to_owned(),
            tables: vec![table],
        }
    }

    /// Gives the entry as a list of topics shows it: its name, and its first sentence.
    fn summary(&self) -> String {
        let sentence = self.text.trim().split_inclusive(". ").next().unwrap_or_default();
        let head = format!("  {:NAME_WIDTH$} ", self.label);
        let margin = format!("  {:NAME_WIDTH$} ", "");
        let layout = textwrap::Options::new(WIDTH).initial_indent(&head).subsequent_indent(&margin);
        textwrap::fill(sentence.trim(), layout).trim_end().to_owned()
    }

    fn whole(&self) -> String {
        let mut lines = vec![self.title.clone(), wrap(&self.text, 4)];
        lines.extend(self.tables.iter().map(|table| describe_table(table)));
        lines.join("\n")
    }

    /// Gives the text that `apropos` searches. A function's does not have the fields of the tables that it uses.
    fn searched_text(&self) -> String {
        let mut text = format!("{} {} ", self.names.join(" "), self.text);
        if self.owner.is_none() {
            text.extend(self.tables.iter().map(|table| describe_table(table)));
        }
        text.to_lowercase()
    }
}

/// Lists the entries of the commands, the functions and the tables, in that order.
fn all_entries(catalog: &Catalog, commands: &[Rc<Command>]) -> Vec<Entry> {
    let mut entries: Vec<_> = commands.iter().map(|command| Entry::of_command(command)).collect();
    for owner in Owner::all() {
        entries.extend(catalog.members(owner).map(|function| Entry::of_function(catalog, owner, function)));
    }
    entries.extend(catalog.tables.iter().map(Entry::of_table));
    entries
}

/// Explains a command, a function or a table, or lists the members of `ks` or a class. An empty topic lists the
/// commands.
pub(crate) fn explain(catalog: &Catalog, commands: &[Rc<Command>], topic: &str) -> Result<String> {
    let topic = topic.trim_end_matches("()").replace("::", ".");
    if topic.is_empty() {
        let summaries = commands.iter().map(|command| Entry::of_command(command).summary());
        return Ok(summaries.chain([wrap(OVERVIEW, 0)]).collect::<Vec<_>>().join("\n"));
    }
    let entries = all_entries(catalog, commands);
    let mut parts: Vec<_> = entries.iter().filter(|entry| entry.names.contains(&topic)).map(Entry::whole).collect();

    let variable = Class::ALL.iter().find(|class| class.name() == topic).map_or(&*topic, |class| class.variable());
    let is_member = |entry: &&Entry| entry.owner.is_some_and(|owner| owner.variable() == variable);
    let members: Vec<_> = entries.iter().filter(is_member).map(Entry::summary).collect();
    if !members.is_empty() {
        parts.push(members.join("\n"));
    }
    if !parts.is_empty() {
        return Ok(parts.join("\n\n"));
    }
    match suggestion(&topic, entries.iter().flat_map(|entry| &entry.names)).as_str() {
        "" => usage!("there is no help on `{topic}`: try `apropos {topic}`"),
        hint => usage!("there is no help on `{topic}`{hint}"),
    }
}

/// Gives the summary of each entry that has all these words, in any case.
pub(crate) fn apropos(catalog: &Catalog, commands: &[Rc<Command>], words: &str) -> Vec<String> {
    let words = words.to_lowercase();
    let has_all = |entry: &&Entry| {
        let text = entry.searched_text();
        words.split_whitespace().all(|word| text.contains(word))
    };
    all_entries(catalog, commands).iter().filter(has_all).map(Entry::summary).collect()
}
