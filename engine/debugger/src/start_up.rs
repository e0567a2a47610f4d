//! What runs before the first launch: the C library's start-up code, or else the constructors.

use kscript_machine::{Address, CoreId, Event, Input, Launch, Register, Request, Run};

use crate::error::refuse;
use crate::{Debugger, Result};

impl Debugger {
    /// Runs it on core 0, unseen by breakpoints.
    pub(crate) fn start_up(&mut self) -> Result<()> {
        let has_constructors = self.symbols.section(".init_array").is_some_and(|section| !section.is_empty());
        let address = |name| self.symbols.symbol(name).map(|symbol| Address(symbol.address));
        match (address("main").filter(|_| self.program.image.has_c_library()), address(kscript_sdk::CONSTRUCT)) {
            (Some(main), _) if let Some(launch) = self.program_launch() => {
                self.set_temporary(Some(main))?;
                let ran = self.run_quietly(launch, Some(main));
                self.set_temporary(None).and(ran)?;
                let [sp, thread_pointer] =
                    [Register::SP, Register::X(4)].map(|register| self.target.register(CoreId(0), register));
                let top = self.machine("a launch")?.stack_top(CoreId(0));
                self.program.library = Some((thread_pointer?, top.0.saturating_sub(sp?)));
                Ok(())
            }
            (_, Some(entry)) if has_constructors => {
                self.run_quietly(Launch { cores: 0..1, entry, ..Launch::default() }, None)
            }
            _ => Ok(()),
        }
    }

    fn run_quietly(&mut self, launch: Launch, until: Option<Address>) -> Result<()> {
        self.machine_mut("a launch")?.apply(Input::Launch(launch.into()))?;
        let run = Run::until(self.new_deadline());
        loop {
            self.frames.forget();
            match self.target.run(run)? {
                Event::Done if until.is_none() => return Ok(()),
                Event::Breakpoint(core) if until == Some(Address(self.target.register(core, Register::Pc)?)) => {
                    return Ok(());
                }
                Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) => {}
                Event::Output => self.drain_output()?,
                Event::Warning(text) => self.warn(&text)?,
                Event::Request(core, Request::File(request)) => self.answer_file(core, &request)?,
                Event::Request(..) => {
                    return refuse!("the program's start-up code reached a hook: add hooks after the first launch");
                }
                event => return refuse!("the program's start-up code failed: {}", self.stop_for(event)?.message),
            }
        }
    }
}
