//! The line editor: history, completion, highlighting and input of several lines.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

use kscript_script::{Completion, Console};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};

use crate::{Terminal, highlight};

const PROMPT: &str = "(kscript) ";
const HISTORY_LENGTH: usize = 2000;

struct Helper<'a>(&'a Console);

impl rustyline::Helper for Helper<'_> {}

impl rustyline::hint::Hinter for Helper<'_> {
    type Hint = String;
}

impl Completer for Helper<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        match self.0.complete(&line[..cursor]) {
            Completion::Path => FilenameCompleter::new().complete_path(line, cursor),
            Completion::Words(start, words) => {
                Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
            }
        }
    }
}

impl Validator for Helper<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if self.0.is_unfinished(context.input()) {
            ValidationResult::Incomplete
        } else {
            ValidationResult::Valid(None)
        })
    }
}

impl Highlighter for Helper<'_> {
    fn highlight<'a>(&self, line: &'a str, _: usize) -> Cow<'a, str> {
        highlight::coloured(line, self.0.command_end(line)).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

/// `None` if the user has no folder that it could be kept in.
fn history_file() -> Option<PathBuf> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("kscript");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

pub(crate) fn converse(terminal: &mut Terminal, console: &Console) -> io::Result<u8> {
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .color_mode(if is_plain { ColorMode::Disabled } else { ColorMode::Enabled })
        // The prompt would otherwise wipe out a last line that the program has not ended.
        .check_cursor_position(true)
        .max_history_size(HISTORY_LENGTH);
    let mut editor = config
        .and_then(|config| Editor::<Helper, FileHistory>::with_config(config.build()))
        .map_err(io::Error::other)?;
    editor.set_helper(Some(Helper(console)));
    let (history, mut repetition) = (history_file(), None);
    // The console is of use without a history, so a missing or read-only one is no error.
    history.iter().for_each(|file| _ = editor.load_history(file));
    loop {
        let input = match editor.readline(PROMPT) {
            Ok(input) if input.trim().is_empty() => repetition.take().unwrap_or(input),
            Ok(input) => {
                _ = editor.add_history_entry(&input);
                history.iter().for_each(|file| _ = editor.append_history(file));
                input
            }
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(0),
            Err(error) => return Err(io::Error::other(error)),
        };
        repetition = console.repetition(&input).map(str::to_owned);
        // A paste arrives as one input, but its commands are one to a line.
        let (mut lines, mut part) = (input.lines().peekable(), String::new());
        while let Some(line) = lines.next() {
            part += &format!("{line}\n");
            if (lines.peek().is_none() || !console.is_unfinished(&part))
                && let Some(code) = terminal.execute(console, &std::mem::take(&mut part))
            {
                return Ok(code);
            }
        }
    }
}
