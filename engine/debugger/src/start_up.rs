//! What runs before the first launch: the C library's start-up code, or else the constructors.

use kscript_machine::{Address, CoreId, Event, Input, Launch, Register, Request, Run};

use crate::error::refuse;
use crate::{Debugger, HookCall, HookId, Result};

#[derive(Clone, Copy)]
pub(crate) enum StartUp {
    Due,
    /// Up to `main` if there is a C library, and otherwise to its end.
    Running {
        main: Option<Address>,
        run: Run,
        in_hook: bool,
    },
    Over,
}

impl Debugger {
    /// Runs it on core 0, unseen by breakpoints. If it gives a hook's call, answer that and call this again.
    pub fn start_up(&mut self) -> Result<Option<HookCall>> {
        self.check_not_running()?;
        if matches!(self.start_up, StartUp::Due) && self.launches.is_empty() {
            self.start_up = self.begin_start_up()?;
        }
        let StartUp::Running { main, run, .. } = self.start_up else { return Ok(None) };
        self.set_temporary(main.as_slice())?;
        let call = self.run_quietly(run, main);
        self.set_temporary(&[])?;
        self.start_up = match call {
            Ok(Some(_)) => StartUp::Running { main, run, in_hook: true },
            Ok(None) => StartUp::Over,
            Err(_) => StartUp::Due,
        };
        if main.is_some() && matches!(call, Ok(None)) {
            let [sp, thread_pointer] =
                [Register::SP, Register::X(4)].map(|register| self.target.register(CoreId(0), register));
            let top = self.machine("a launch")?.stack_top(CoreId(0));
            self.program.library = Some((thread_pointer?, top.0.saturating_sub(sp?)));
        }
        call
    }

    /// The hook that it was waiting for has been answered, or has failed.
    pub(crate) fn leave_start_up_hook(&mut self) {
        if let StartUp::Running { in_hook, .. } = &mut self.start_up {
            *in_hook = false;
        }
    }

    fn begin_start_up(&mut self) -> Result<StartUp> {
        let has_constructors = self.symbols.section(".init_array").is_some_and(|section| !section.is_empty());
        let address = |name| self.symbols.symbol(name).map(|symbol| Address(symbol.address));
        let main = address("main").filter(|_| self.program.image.has_c_library());
        let constructors = address(kscript_sdk::CONSTRUCT).filter(|_| has_constructors);
        let launch = main.map_or_else(
            || constructors.map(|entry| Launch { cores: 0..1, entry, ..Launch::default() }),
            |_| self.program_launch().map(|launch| Launch { kept_cores: self.device_cores().end, ..launch }),
        );
        let Some(launch) = launch else { return Ok(StartUp::Over) };
        self.machine_mut("a launch")?.apply(Input::Launch(launch.into()))?;
        Ok(StartUp::Running { main, run: Run::until(self.new_deadline()), in_hook: false })
    }

    fn run_quietly(&mut self, run: Run, until: Option<Address>) -> Result<Option<HookCall>> {
        loop {
            self.frames.forget();
            let Some(event) = self.run_target(run)? else {
                return refuse!("the program's start-up code was interrupted");
            };
            let pc = Address(self.target.register(CoreId(0), Register::Pc)?);
            match event {
                Event::Done if until.is_none() => return Ok(None),
                Event::Breakpoint(_) if until == Some(pc) => return Ok(None),
                Event::Breakpoint(_) | Event::Watch(_) | Event::Swbrk(..) | Event::Noticed => {}
                Event::Output => self.drain_output()?,
                Event::Warning(text) => self.warn(&text)?,
                Event::Request(core, Request::File(request)) => self.answer_file(core, &request)?,
                Event::Request(core, Request::Hook(index, access)) => {
                    return self.hook_call(core, HookId(index), access).map(Some);
                }
                event => return refuse!("the program's start-up code failed: {}", self.stop_for(event)?.message),
            }
        }
    }
}
