//! Holds one console's state from input to input, and runs whatever comes before the first.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kscript_api::context::{ConsoleState, RemoteTargetsGuard};
use kscript_api::error::Result;
use kscript_api::testing::{Case, TestRun};
use kscript_api::value::Value;
use kscript_api::{Context, Ending, Session};
use kscript_lua::{Measure, Prompt};
use kscript_script::{Language, Source};

use crate::complete::{self, Completion};
use crate::parser::{Parser, split_first_word};

/// Lists Lua modules, each as a name and a text. The first one adds the commands. It returns a table of two functions:
/// `show`, which runs an input's chunk and prints its values, and `after`, which is called after each input.
pub type Library = &'static [(&'static str, &'static str)];

/// Says what runs before the first input.
pub enum Opening {
    Nothing,
    /// A script runs with these arguments.
    Script(PathBuf, Vec<String>),
    /// A test's script runs, and then this one of its cases.
    Case(Case),
}

/// Runs inputs one after another. A front end calls [`Self::run_opening`] and [`Self::open`] once, before the first.
pub struct Console {
    state: Rc<ConsoleState>,
    prompt: Prompt,
    context: Context,
    /// If the opening is a test case, it is this one.
    case: Option<Case>,
    /// If the opening script is Rhai, this keeps its callbacks working.
    rhai: OnceCell<kscript_rhai::Interpreter>,
    _remote_targets: RemoteTargetsGuard,
}

impl Console {
    /// Makes a console with the commands of a library. Whoever sets `interrupt` stops the input that is running.
    pub fn new(
        library: Library,
        interrupt: Arc<AtomicBool>,
        opening: Opening,
        measure: Measure,
    ) -> Result<Self, Ending> {
        let (context, case) = match opening {
            Opening::Nothing => (Context::default(), None),
            Opening::Script(script, arguments) => (Context::new(script, arguments), None),
            Opening::Case(case) => {
                (Context::new(case.file.clone(), Vec::new()).with_test_run(Rc::new(TestRun::new(false))), Some(case))
            }
        };
        let state = Rc::new(ConsoleState::default());
        let context = context.with_interrupt(interrupt).with_console(state.clone());
        Ok(Self {
            state,
            prompt: Prompt::new(context.clone(), library, measure)?,
            _remote_targets: context.remote_targets_guard(),
            context,
            case,
            rhai: OnceCell::new(),
        })
    }

    /// Makes a debugger `dbg`, as if an input had loaded it.
    pub fn adopt(&self, session: &Session) -> Result<(), Ending> {
        self.context.adopt(session);
        Ok(self.reset()?)
    }

    /// Runs the opening. Even if that fails, what it defined stays, and the debugger that it loaded last becomes `dbg`.
    pub fn run_opening(&self) -> Result<(), Ending> {
        if self.context.script().as_os_str().is_empty() {
            return Ok(());
        }
        let result = self.run_script_and_case(Source::read(self.context.script())?);
        self.reset()?;
        result
    }

    fn run_script_and_case(&self, Source { language, text }: Source) -> Result<(), Ending> {
        match language {
            Language::Lua => self.prompt.interpreter().run(&text)?,
            Language::Rhai => {
                let rhai = self.rhai.get_or_init(|| kscript_rhai::Interpreter::new(self.context.clone()));
                rhai.run(&text, self.session())?;
            }
        }
        match (self.context.test_run(), &self.case) {
            (Some(test_run), Some(case)) => test_run.run_case(case),
            _ => Ok(()),
        }
    }

    /// From now on, shows what programs print as they print it.
    pub fn open(&self) {
        self.state.open(self.session());
    }

    /// Gives the debugger that is `dbg`.
    pub fn session(&self) -> Option<Session> {
        self.prompt.session_at("dbg")
    }

    /// Readies the console for the next input. It forgets an interrupt, and makes a newly loaded debugger `dbg`.
    fn reset(&self) -> Result<()> {
        if let Some(interrupt) = self.context.interrupt() {
            interrupt.clear();
        }
        self.prompt.interpreter().reset();
        self.state.take_loaded().map_or(Ok(()), |session| self.prompt.interpreter().set_dbg(session))
    }

    fn parser(&self) -> Parser<'_> {
        Parser::new(&self.state, &self.prompt)
    }

    /// Runs one input, and prints what it gives.
    pub fn execute(&self, input: &str) -> Result<(), Ending> {
        self.reset()?;
        let result = match self.parser().command(input) {
            Some((command, arguments)) => command.run.call(Value::Text(arguments.to_owned())).map(drop),
            None => self.parser().check_not_mistyped(input).and_then(|()| self.prompt.execute(input)),
        };
        self.reset()?;
        Ok(result?)
    }

    /// Draws the dashboard, if it is on and the program has moved.
    pub fn refresh(&self) -> Result<(), Ending> {
        Ok(self.prompt.refresh()?)
    }

    /// Finds what could come next. `text` is the input up to the cursor.
    pub fn complete(&self, text: &str) -> Completion {
        complete::complete(self.parser(), &self.prompt, text)
    }

    /// Says whether an input is a command, has no name in it, or has one of Lua's as its first name. If not, an editor
    /// may take it for an expression of the program's.
    pub fn owns_first_name(&self, input: &str) -> bool {
        self.parser().owns_first_name(input)
    }

    /// If an input is a command, gives the offset at which the command's name ends.
    pub fn command_end(&self, input: &str) -> Option<usize> {
        self.parser().command(input)?;
        Some(input.len() - split_first_word(input).1.len())
    }

    /// Gives the input that an empty line stands for after this one, if this is a command that repeats.
    pub fn repetition<'a>(&self, input: &'a str) -> Option<&'a str> {
        let (command, _) = self.parser().command(input)?;
        command.repeats.then(|| split_first_word(input).0)
    }

    /// Says whether an input is the start of some Lua that goes on in the next line.
    pub fn is_unfinished(&self, input: &str) -> bool {
        self.parser().command(input).is_none() && self.prompt.is_unfinished(input)
    }
}
