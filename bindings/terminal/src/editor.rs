//! The line editor, with history, completion, highlighting and inputs of several lines. This module runs no input.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;

use kscript_console::{Completion, Console};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};

use crate::highlight;

const PROMPT: &str = "(kscript) ";
/// The history keeps this many inputs.
const HISTORY_LENGTH: usize = 2000;

/// Answers the line editor's questions about an input, by asking the console.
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
        let is_unfinished = self.0.is_unfinished(context.input());
        Ok(if is_unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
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

/// Gives the path of the history, and makes its folder. The result is `None` if the user has no folder for it.
fn history_file() -> Option<PathBuf> {
    let folder = dirs::state_dir().or_else(dirs::data_local_dir)?.join("kscript");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("history"))
}

/// Reads what a person types for one console.
pub(crate) struct LineEditor<'a> {
    console: &'a Console,
    editor: Editor<Helper<'a>, FileHistory>,
    history_file: Option<PathBuf>,
    /// An empty line stands for this input.
    repetition: Option<String>,
}

impl<'a> LineEditor<'a> {
    pub fn new(console: &'a Console) -> io::Result<Self> {
        let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let config = Config::builder()
            .completion_type(CompletionType::List)
            .color_mode(if is_plain { ColorMode::Disabled } else { ColorMode::Enabled })
            // The prompt would otherwise wipe out a last line that the program has not ended.
            .check_cursor_position(true)
            .max_history_size(HISTORY_LENGTH);
        let mut editor = config.and_then(|config| Editor::with_config(config.build())).map_err(io::Error::other)?;
        editor.set_helper(Some(Helper(console)));
        let history_file = history_file();
        if let Some(file) = &history_file {
            // The console is of use without a history, so a missing or read-only one is no error.
            _ = editor.load_history(file);
        }
        Ok(Self { console, editor, history_file, repetition: None })
    }

    /// Reads up to the Enter that finishes an input. Ctrl-C starts again, and Ctrl-D gives `None`.
    pub fn read(&mut self) -> io::Result<Option<String>> {
        let typed = loop {
            match self.editor.readline(PROMPT) {
                Ok(typed) => break typed,
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(io::Error::other(error)),
            }
        };
        let input = if typed.trim().is_empty() {
            self.repetition.take().unwrap_or(typed)
        } else {
            self.add_to_history(&typed);
            typed
        };
        self.repetition = self.console.repetition(&input).map(str::to_owned);
        Ok(Some(input))
    }

    fn add_to_history(&mut self, input: &str) {
        _ = self.editor.add_history_entry(input);
        if let Some(file) = &self.history_file {
            _ = self.editor.append_history(file);
        }
    }
}
