//! The manual in the console, from the commands and the API's declaration.

use std::rc::Rc;

use kscript_debugger::suggestion;

use super::Command;
use crate::api::{TABLES, members};
use crate::declare::{Function, Table, plain};
use crate::error::{Result, usage};
use crate::object::Class;
use crate::reference::{owners, prefix};

const WIDTH: usize = 80;
const OVERVIEW: &str = "\
Any other input is Lua, whose values are printed. `dbg` is the debugger that was loaded last. For the script API, \
try `help ks`, `help dbg`, `help dbg:watch` or `apropos vector`.";

struct Entry {
    /// What `help` finds it by.
    names: Vec<String>,
    /// `ks`, `dbg` and so on.
    owner: Option<&'static str>,
    title: String,
    text: String,
    tables: Vec<&'static Table>,
}

fn wrapped(text: &str, indent: usize) -> String {
    let margin = " ".repeat(indent);
    textwrap::fill(text.trim(), textwrap::Options::new(WIDTH).initial_indent(&margin).subsequent_indent(&margin))
}

fn described(table: &Table) -> String {
    let fields = table
        .fields
        .iter()
        .map(|field| format!("\n  {}: {}\n{}", plain(field.name), (field.type_name)(), wrapped(field.doc, 6)));
    format!("{}:{}", table.name, fields.collect::<String>())
}

impl Entry {
    fn of_command(command: &Rc<Command>) -> Self {
        let title = format!("{} {}", command.names.join(", "), command.usage).trim_end().replace(" [/", "[/");
        Self { names: command.names.clone(), owner: None, title, text: command.help.clone(), tables: Vec::new() }
    }

    fn of_function(owner: Option<Class>, function: &Function) -> Self {
        let (name, returns) = (prefix(owner, function) + function.name(), (function.returns)());
        let types: Vec<_> =
            function.parameters.iter().map(|parameter| (plain(parameter.name), (parameter.type_name)())).collect();
        let parameters: Vec<_> = types.iter().map(|(name, type_name)| format!("{name}: {type_name}")).collect();
        let is_named = |table: &&Table| {
            types
                .iter()
                .map(|(_, name)| name)
                .chain([&returns])
                .any(|name| name.trim_end_matches('?').ends_with(table.name))
        };
        let call = if function.is_field { String::new() } else { format!("({})", parameters.join(", ")) };
        Self {
            title: format!("{name}{call} -> {returns}"),
            names: vec![name.replace(':', "."), name, function.name().to_owned()],
            owner: Some(owner.map_or("ks", Class::variable)),
            text: function.doc.to_owned(),
            tables: TABLES.iter().filter(is_named).collect(),
        }
    }

    fn of_table(table: &'static Table) -> Self {
        let name = table.name.to_owned();
        Self { names: vec![name.clone()], owner: None, title: name, text: table.doc.to_owned(), tables: vec![table] }
    }

    /// Its name, and the first sentence about it.
    fn summary(&self) -> String {
        let name = if self.owner.is_some() { &self.names[1] } else { &self.title };
        let sentence = self.text.trim().split_inclusive(". ").next().unwrap_or_default();
        let head = format!("  {name:26} ");
        let margin = " ".repeat(29);
        textwrap::fill(sentence.trim(), textwrap::Options::new(WIDTH).initial_indent(&head).subsequent_indent(&margin))
            .trim_end()
            .to_owned()
    }

    fn whole(&self) -> String {
        let tables = self.tables.iter().map(|table| format!("\n{}", described(table)));
        format!("{}\n{}{}", self.title, wrapped(&self.text, 4), tables.collect::<String>())
    }
}

fn entries(commands: &[Rc<Command>]) -> Vec<Entry> {
    let functions = owners().flat_map(|owner| members(owner).map(move |function| Entry::of_function(owner, function)));
    commands.iter().map(Entry::of_command).chain(functions).chain(TABLES.iter().map(Entry::of_table)).collect()
}

pub(crate) fn topic(commands: &[Rc<Command>], topic: &str) -> Result<String> {
    let (entries, topic) = (entries(commands), topic.trim_end_matches("()").replace("::", "."));
    let listed =
        |entries: &mut dyn Iterator<Item = &Entry>| entries.map(|entry| entry.summary() + "\n").collect::<String>();
    if topic.is_empty() {
        return Ok(listed(&mut entries[..commands.len()].iter()) + wrapped(OVERVIEW, 0).as_str());
    }
    let owner = Class::ALL.iter().find(|class| class.name() == topic).map_or(&*topic, |class| class.variable());
    let found = entries.iter().filter(|entry| entry.names.contains(&topic)).map(Entry::whole);
    let members = listed(&mut entries.iter().filter(|entry| entry.owner == Some(owner)));
    let parts: Vec<_> = found.chain((!members.is_empty()).then(|| members.trim_end().to_owned())).collect();
    match suggestion(&topic, entries.iter().flat_map(|entry| &entry.names)) {
        _ if !parts.is_empty() => Ok(parts.join("\n\n")),
        hint if hint.is_empty() => usage!("there is no help on `{topic}`: try `apropos {topic}`"),
        hint => usage!("there is no help on `{topic}`{hint}"),
    }
}

pub(crate) fn apropos(commands: &[Rc<Command>], words: &str) -> Vec<String> {
    let has_all =
        |text: String| words.split_whitespace().all(|word| text.to_lowercase().contains(&word.to_lowercase()));
    let is_about = |entry: &Entry| {
        let own_table = entry.tables.iter().filter(|_| entry.owner.is_none()).map(|table| described(table));
        has_all(format!("{} {} {}", entry.names.join(" "), entry.text, own_table.collect::<String>()))
    };
    entries(commands).iter().filter(|entry| is_about(entry)).map(Entry::summary).collect()
}
