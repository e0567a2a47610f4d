//! Declares the functions that add commands to the console, and those that its commands use for help and completion.

use std::rc::Rc;

use crate::context::{Command, ConsoleState, Context, is_word};
use crate::declare::{functions, help, options};
use crate::session::Session;
use crate::usage;
use crate::value::convert::{OneOrMany, conversion};
use crate::value::{Callback, Value};

options! {
    /// Describes one of the console's commands.
    struct CommandOptions = "command options" {
        /// Runs the command. It is called with the text after the command's name.
        run: Rc<dyn Callback>,
        /// Shows what follows the name, such as `PLACE [if CONDITION]`. Brackets mark what may be left out.
        usage: String,
        /// Says what the command does. The console's `help` lists its first sentence.
        help: String,
        /// Completes the command's arguments. It is called with the text between the name and the cursor, and lists the
        /// words that could stand for the last one.
        complete: Rc<dyn Callback>,
        /// Makes Enter on an empty line run the command again.
        repeats: bool,
    }
}

/// Takes a command's options, or just the function that would be their `run`.
struct OptionsOrFunction(CommandOptions);

conversion! { OptionsOrFunction = "function or command options", from "a function or options" {
    Value::Function(run) => OptionsOrFunction(CommandOptions { run: Some(run), ..CommandOptions::default() }),
    options @ (Value::Table(_) | Value::List(_)) => OptionsOrFunction(CommandOptions::from_value(options)?),
} }

/// Says what sort of text is being completed.
#[derive(PartialEq)]
enum Completing {
    Expression,
    Place,
}

conversion! { Completing = "string", from "\"expression\" or \"place\"" {
    Value::Text(kind) if kind == "expression" => Completing::Expression,
    Value::Text(kind) if kind == "place" => Completing::Place,
} }

/// Lists the console's commands. There are none if the script has no console.
fn commands(context: &Context) -> Vec<Rc<Command>> {
    context.console().map(ConsoleState::commands).unwrap_or_default()
}

functions! { FUNCTIONS, (context, catalog);
    /// Adds a command to the console, under one name or several. It replaces any command that has those names. `how` is
    /// a table of options, or just the function to run. If there is no console, it does nothing.
    fn command(name: OneOrMany<String>, how: OptionsOrFunction) -> () {
        let OneOrMany(names) = name;
        let CommandOptions { run, usage, help, complete, repeats } = how.0;
        let Some(run) = run else { return usage!("a command needs a function to `run`") };
        let is_valid = |name: &String| name.starts_with(char::is_alphabetic) && name.chars().all(is_word);
        if names.is_empty() || !names.iter().all(is_valid) {
            return usage!("a command's name is one word that starts with a letter");
        }
        if let Some(console) = context.console() {
            console.add_command(Command {
                names,
                usage: usage.unwrap_or_default(),
                help: help.unwrap_or_default(),
                run,
                complete,
                repeats: repeats.unwrap_or(false),
            });
        }
        Ok(())
    }

    /// Gives the manual's entry for a command, a function, a method, a class or a table. With no topic, it gives an
    /// overview.
    fn help(topic: Option<String>) -> String {
        help::explain(catalog, &commands(context), topic.unwrap_or_default().trim())
    }

    /// Searches the manual. It gives a summary of each command, function and table whose name or entry has all these
    /// words.
    fn apropos(words: String) -> Vec<String> {
        Ok(help::apropos(catalog, &commands(context), &words))
    }
}

functions! { DEBUGGER, (dbg: Session);
    /// Lists the ways to complete a text. If `kind` is `"expression"`, the default, they replace the text's last name.
    /// If it is `"place"`, they replace the whole text.
    fn complete(text: String, kind: Option<Completing>) -> Vec<String> {
        Ok(dbg.debugger().complete(&text, kind == Some(Completing::Place))?)
    }
}
