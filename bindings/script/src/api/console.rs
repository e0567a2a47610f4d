//! What the console is extended with, and what its commands use to help.

use std::rc::Rc;

use crate::Session;
use crate::console::{Command, help, is_word};
use crate::convert::{Several, conversion};
use crate::error::usage;
use crate::value::{Callback, Value};

options! {
    /// One of the console's commands.
    struct CommandOptions = "command options" {
        /// Called with the text after the command's name.
        run: Rc<dyn Callback>,
        /// What follows the name, such as `PLACE [if CONDITION]`. Brackets mark what may be left out.
        usage: String,
        /// What it does. `help` lists its first sentence.
        help: String,
        /// Called with the text between the name and the cursor. It gives the words that could stand for the last one.
        complete: Rc<dyn Callback>,
        /// Whether Enter on an empty line runs it again.
        repeats: bool,
    }
}

pub(super) struct IsPlace(bool);

conversion!(IsPlace = "string", from "\"expression\" or \"place\"" {
    Value::Text(kind) if kind == "expression" || kind == "place" => IsPlace(kind == "place"),
});

functions! { FUNCTIONS, (host);
    /// Adds a command to the console, under one name or several, in place of any that has them. `how` is a function or
    /// options. Where there is no console, it does nothing.
    fn command(name: Several<String>, how: CommandHow) -> () {
        let CommandOptions { run, usage, help, complete, repeats } = how.0;
        let Some(run) = run else { return usage!("a command needs a function to `run`") };
        let is_name = |name: &String| name.starts_with(char::is_alphabetic) && name.chars().all(is_word);
        if name.0.is_empty() || !name.0.iter().all(is_name) {
            return usage!("a command's name is one word that starts with a letter");
        }
        let (usage, help, repeats) = (usage.unwrap_or_default(), help.unwrap_or_default(), repeats.unwrap_or(false));
        if let Some(desk) = &host.desk {
            desk.add(Command { names: name.0, usage, help, run, complete, repeats });
        }
        Ok(())
    }

    /// The manual's entry for a command, a function, a method, a class or a table of options. By default, an overview.
    fn help(topic: Option<String>) -> String {
        help::topic(&host.commands(), topic.as_deref().unwrap_or_default().trim())
    }

    /// One line for each command, function and option whose name or entry has all these words.
    fn apropos(words: String) -> Vec<String> {
        Ok(help::apropos(&host.commands(), &words))
    }
}

/// Options, or just the function to run.
pub(super) struct CommandHow(CommandOptions);

conversion!(CommandHow = "function or command options", from "a function or options" {
    Value::Function(run) => CommandHow(CommandOptions { run: Some(run), ..CommandOptions::default() }),
    options @ (Value::Table(_) | Value::List(_)) => CommandHow(CommandOptions::from_value(options)?),
});

functions! { DEBUGGER, (host, dbg: Session);
    /// The names that could stand for the last name in an `"expression"`, the default, or for the whole of a `"place"`.
    fn complete(text: String, kind: Option<IsPlace>) -> Vec<String> {
        Ok(dbg.debugger().complete(&text, kind.is_some_and(|kind| kind.0))?)
    }
}
