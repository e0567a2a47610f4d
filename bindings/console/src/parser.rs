//! Decides whether an input is a command or Lua, and catches a mistyped command. This module runs no input.

use std::rc::Rc;

use kscript_api::context::{Command, ConsoleState, is_word};
use kscript_api::error::Result;
use kscript_api::usage;
use kscript_lua::{Global, KEYWORDS, Prompt};
use kscript_text::suggestion;

/// Lua's operators are made of these characters.
const OPERATOR_CHARACTERS: &str = "+-*/%^&|~<>=.";
/// A name is suggested for a mistyped one only if it has at least this many bytes. Shorter ones are close to anything.
const MIN_SUGGESTED_LENGTH: usize = 3;

/// Splits an input into its first word, which may be empty, and all that follows it.
pub(crate) fn split_first_word(input: &str) -> (&str, &str) {
    let input = input.trim_start();
    input.split_at(input.len() - input.trim_start_matches(is_word).len())
}

/// Says whether a text starts with a binary operator and a space, as `+ 1` and `or x` do. `-1` and `*p` do not.
fn starts_with_operator(text: &str) -> bool {
    let after_sign = text.trim_start_matches(|letter| OPERATOR_CHARACTERS.contains(letter));
    (after_sign.len() < text.len() && after_sign.starts_with(' ')) || matches!(split_first_word(text).0, "and" | "or")
}

/// Reads inputs in the light of the commands and the Lua variables that exist now.
#[derive(Clone, Copy)]
pub(crate) struct Parser<'a> {
    commands: &'a ConsoleState,
    prompt: &'a Prompt,
}

impl<'a> Parser<'a> {
    pub fn new(commands: &'a ConsoleState, prompt: &'a Prompt) -> Self {
        Self { commands, prompt }
    }

    /// Gives the command that an input is, with the text after its name. The result is `None` if the input is Lua.
    pub fn command(self, input: &str) -> Option<(Rc<Command>, &str)> {
        let (name, after) = split_first_word(input);
        let command = self.commands.command(name)?;
        (!self.means_variable(input)).then_some((command, after.trim()))
    }

    /// Says whether an input that starts with a command's name means a Lua variable of that name. It does where only
    /// Lua would be written so, as in `b = 1`, and for a variable that is set also in `b`, `b + 1`, `x.shape` and
    /// `print(3)`.
    fn means_variable(self, input: &str) -> bool {
        let (name, after) = split_first_word(input);
        let rest = after.trim();
        let is_assignment = (rest.starts_with('=') && !rest.starts_with("==")) || rest.starts_with(',');
        if is_assignment {
            return true;
        }
        match self.prompt.global(name) {
            None => false,
            Some(global) if rest.is_empty() => global == Global::Data,
            Some(Global::Function) if rest.starts_with(['(', '{', '"']) => true,
            Some(Global::Data) if after.starts_with(['.', ':', '[']) => true,
            Some(_) => {
                (starts_with_operator(rest) || !after.starts_with(char::is_whitespace)) && self.prompt.compiles(input)
            }
        }
    }

    /// Lists every name of every command.
    pub fn command_names(self) -> Vec<String> {
        self.commands.commands().iter().flat_map(|command| command.names.clone()).collect()
    }

    /// Says whether a name is one of Lua's keywords or global variables.
    fn is_lua_name(self, name: &str) -> bool {
        KEYWORDS.contains(&name) || self.prompt.global(name).is_some()
    }

    /// Says whether an input is a command, has no name in it, or has one of Lua's as its first name.
    pub fn owns_first_name(self, input: &str) -> bool {
        let mut words = input.split(|letter| !is_word(letter));
        let first_name = words.find(|word| word.starts_with(|first: char| !first.is_ascii_digit()));
        self.command(input).is_some() || first_name.is_none_or(|name| self.is_lua_name(name))
    }

    /// Fails if an input that is no command was most likely meant as one. Lua would only print `nil`, or a syntax
    /// error.
    pub fn check_not_mistyped(self, input: &str) -> Result<()> {
        let (name, rest) = split_first_word(input);
        if !name.starts_with(char::is_alphabetic) || self.is_lua_name(name) {
            return Ok(());
        }
        let is_alone = rest.trim().is_empty();
        let has_second_word = rest.starts_with(' ') && !split_first_word(rest).0.is_empty();
        if !(is_alone || rest.starts_with(" \"") || (has_second_word && !self.prompt.compiles(input))) {
            return Ok(());
        }
        if self.is_programs_variable(name) {
            return usage!("`{name}` is a name in the program, and not in Lua: print it with `p {}`", input.trim());
        }
        let mut known = self.command_names();
        if is_alone {
            known.extend(self.prompt.members("", false));
        }
        match suggestion(name, known.iter().filter(|known| known.len() >= MIN_SUGGESTED_LENGTH)).as_str() {
            "" => usage!("there is no command or Lua variable `{name}`: `help` lists the commands"),
            hint => usage!("there is no command or Lua variable `{name}`{hint}"),
        }
    }

    /// Says whether the program that `dbg` runs has a variable of this name in scope.
    fn is_programs_variable(self, name: &str) -> bool {
        let Some(dbg) = self.prompt.session_at("dbg") else { return false };
        let mut debugger = dbg.debugger();
        debugger.focused_frame().is_ok_and(|frame| debugger.value(frame.as_ref(), name).is_ok())
    }
}

/// Makes a prompt for this crate's unit tests.
#[cfg(test)]
pub(crate) mod fixture {
    use kscript_api::Context;

    use super::*;

    const LIBRARY: &str = "
        ks.command({ 'break', 'b' }, { run = print, complete = function() return { 'main', 'mask', 'other' } end })
        ks.command({ 'print', 'x' }, print)
        return { show = function(chunk) chunk() end, after = function() end }";

    /// Gives the commands `break`, `b`, `print` and `x`, and a prompt that has run `setup`.
    pub fn prompt_after(setup: &str) -> (Rc<ConsoleState>, Prompt) {
        let commands = Rc::new(ConsoleState::default());
        let prompt = Prompt::new(Context::default().with_console(commands.clone()), &[("init", LIBRARY)], |_| None);
        let prompt = prompt.unwrap();
        prompt.execute(setup).unwrap();
        (commands, prompt)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_of_both_kinds_means_lua_only_where_a_command_would_not_be_written_so() {
        let (commands, prompt) = fixture::prompt_after("x = {}");
        let parser = Parser::new(&commands, &prompt);
        for input in ["b", "b main", "x *p", "x/4x p", "print", "print x"] {
            assert!(parser.command(input).is_some(), "{input}");
        }
        for input in ["b = 1", "b, c = 1, 2", "x", "x + 1", "x.shape", "x or 1", "print(3)"] {
            assert!(parser.command(input).is_none(), "{input}");
        }
    }

    #[test]
    fn a_mistyped_command_gets_a_suggestion_and_lua_is_left_alone() {
        let (commands, prompt) = fixture::prompt_after("");
        let parser = Parser::new(&commands, &prompt);
        let error = parser.check_not_mistyped("braek main").unwrap_err();
        assert_eq!(error.to_string(), "there is no command or Lua variable `braek`; did you mean `break`?");
        assert!(parser.check_not_mistyped("braek = 1").is_ok());
    }
}
