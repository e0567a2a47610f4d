//! The console: one input at a time, which is a command or Lua. It knows no terminal.

mod complete;
mod desk;
pub(crate) mod help;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use kscript_console::{LUA_KEYWORDS, is_word};
use kscript_debugger::suggestion;

pub use complete::Completion;
pub(crate) use desk::{Command, Desk};

use crate::error::{Result, usage};
use crate::host::{Host, Tenancy};
use crate::interrupt::Interrupt;
use crate::lua::{Measure, Prompt};
use crate::rhai::Rhai;
use crate::script::{self, Language};
use crate::testing::{Case, Trial};
use crate::value::Value;
use crate::{Ending, Session};

/// Lua modules, each with its name. The first adds the commands, and gives the functions that run an input's
/// chunk and that follow each input.
pub type Library = &'static [(&'static str, &'static str)];

/// What runs before the first input.
pub enum Opening {
    Nothing,
    /// With its arguments.
    Script(PathBuf, Vec<String>),
    Case(Case),
}

pub struct Console {
    desk: Rc<Desk>,
    prompt: Prompt,
    host: Host,
    /// The test case that is run after the script, if any.
    case: Option<Case>,
    /// For a Rhai script before the console, and its callbacks afterwards.
    rhai: Rhai,
    _tenancy: Tenancy,
}

/// The first word, and what follows it.
fn split(input: &str) -> (&str, &str) {
    let input = input.trim_start();
    input.split_at(input.len() - input.trim_start_matches(is_word).len())
}

impl Console {
    /// Whoever sets `interrupt` stops what is running.
    pub fn new(
        library: Library,
        interrupt: Arc<AtomicBool>,
        opening: Opening,
        measure: Measure,
    ) -> std::result::Result<Self, Ending> {
        let (script, arguments, case) = match opening {
            Opening::Nothing => Default::default(),
            Opening::Script(script, arguments) => (script, arguments, None),
            Opening::Case(case) => (case.file.clone(), Vec::new(), Some(case)),
        };
        let (desk, interrupt, trial) =
            (Rc::<Desk>::default(), Some(Interrupt::new(interrupt)), case.as_ref().map(|_| Trial::new(false)));
        let ledger = trial.as_ref().map(|trial| trial.ledger.clone()).unwrap_or_default();
        let host = Host { script, arguments, interrupt, desk: Some(desk.clone()), trial, ledger, ..Host::default() };
        Ok(Self {
            prompt: Prompt::new(host.clone(), library, measure)?,
            rhai: Rhai::new(host.clone()),
            _tenancy: host.tenancy(),
            host,
            case,
            desk,
        })
    }

    /// Makes a session `dbg`.
    pub fn adopt(&self, session: &Session) -> std::result::Result<(), Ending> {
        self.host.adopt(session);
        Ok(self.settle()?)
    }

    /// What it defines, and the debugger that it loaded last, stay even if it fails.
    pub fn run_opening(&self) -> std::result::Result<(), Ending> {
        if self.host.script.as_os_str().is_empty() {
            return Ok(());
        }
        let ran = match script::open(&self.host.script)? {
            (Language::Lua, text) => self.prompt.run_script(&text),
            (Language::Rhai, text) => self.rhai.run(&text, self.prompt.session("dbg")),
        };
        let ran =
            ran.and_then(|()| self.host.trial.iter().zip(&self.case).try_for_each(|(trial, case)| trial.run(case)));
        self.settle()?;
        ran
    }

    /// The one that is `dbg`.
    pub fn session(&self) -> Option<Session> {
        self.prompt.session("dbg")
    }

    /// To be called before the first input.
    pub fn open(&self) {
        self.desk.open(self.prompt.session("dbg"));
    }

    fn settle(&self) -> Result<()> {
        self.host.interrupt.iter().for_each(|interrupt| interrupt.clear());
        self.prompt.settle(self.desk.take_loaded())
    }

    /// The command that an input is, with the text after its name. A name that is also one of Lua's variables means
    /// that variable where only Lua would be written so, as in `b`, `b + 1`, `x.shape` or `print(3)`.
    fn command<'a>(&self, input: &'a str) -> Option<(Rc<Command>, &'a str)> {
        let (name, after) = split(input);
        let (command, rest) = (self.desk.command(name)?, after.trim());
        let sign = &rest[..rest.len() - rest.trim_start_matches(|letter| "+-*/%^&|~<>=.".contains(letter)).len()];
        let is_lua = match self.prompt.global(name) {
            _ if (rest.starts_with('=') && !rest.starts_with("==")) || rest.starts_with(',') => true,
            None => false,
            Some(is_function) if rest.is_empty() => !is_function,
            Some(true) if rest.starts_with(['(', '{', '"']) => true,
            Some(false) if after.starts_with(['.', ':', '[']) => true,
            Some(_) => {
                let is_operator =
                    (!sign.is_empty() && rest[sign.len()..].starts_with(' ')) || matches!(split(rest).0, "and" | "or");
                (is_operator || !after.starts_with(char::is_whitespace)) && self.prompt.is_lua(input)
            }
        };
        (!is_lua).then_some((command, rest))
    }

    /// Whether an input is a command, has no name, or has one of Lua's as its first.
    pub fn owns_first_name(&self, input: &str) -> bool {
        let mut names = input
            .split(|letter| !is_word(letter))
            .filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()));
        self.command(input).is_some()
            || names.next().is_none_or(|name| LUA_KEYWORDS.contains(&name) || self.prompt.global(name).is_some())
    }

    /// Where a command's name ends, if the input is a command.
    pub fn command_end(&self, input: &str) -> Option<usize> {
        self.command(input).map(|_| input.len() - split(input).1.len())
    }

    /// What an empty line after this input means.
    pub fn repetition<'a>(&self, input: &'a str) -> Option<&'a str> {
        self.command(input).filter(|(command, _)| command.repeats).map(|_| split(input).0)
    }

    /// Whether it is the start of some Lua that goes on in the next line.
    pub fn is_unfinished(&self, input: &str) -> bool {
        self.command(input).is_none() && self.prompt.is_unfinished(input)
    }

    pub fn execute(&self, input: &str) -> std::result::Result<(), Ending> {
        self.settle()?;
        let ran = match self.command(input) {
            Some((command, rest)) => command.run.call(Value::Text(rest.to_owned())).map(drop),
            None => self.check_not_mistyped(input).and_then(|()| self.prompt.execute(input)),
        };
        self.settle()?;
        Ok(ran?)
    }

    /// Draws the dashboard, if it is on and the program has moved.
    pub fn refresh(&self) -> std::result::Result<(), Ending> {
        Ok(self.prompt.refresh()?)
    }

    /// Lua would call a mistyped command `nil`, or a syntax error.
    fn check_not_mistyped(&self, input: &str) -> Result<()> {
        let (name, rest) = split(input);
        let looks_like_command = rest.trim().is_empty()
            || rest.starts_with(" \"")
            || (rest.starts_with(' ') && !split(rest).0.is_empty() && !self.prompt.is_lua(input));
        if !name.starts_with(char::is_alphabetic)
            || LUA_KEYWORDS.contains(&name)
            || self.prompt.global(name).is_some()
            || !looks_like_command
        {
            return Ok(());
        }
        let is_variable = self.prompt.session("dbg").is_some_and(|dbg| {
            let mut debugger = dbg.debugger();
            debugger.focused_frame().is_ok_and(|frame| debugger.value(frame.as_ref(), name).is_ok())
        });
        let commands = self.desk.commands().into_iter().flat_map(|command| command.names.clone());
        let variables = if rest.trim().is_empty() { self.prompt.members("", false) } else { Vec::new() };
        match suggestion(name, commands.chain(variables).filter(|known| known.len() > 2)) {
            _ if is_variable => usage!("`{name}` is the program's, not Lua's: print it with `p {}`", input.trim()),
            hint if hint.is_empty() => {
                usage!("there is no command or Lua variable `{name}`: `help` lists the commands")
            }
            hint => usage!("there is no command or Lua variable `{name}`{hint}"),
        }
    }
}
