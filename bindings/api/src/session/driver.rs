//! Drives a debugger from one stop to the next, and calls the handlers each time that it pauses for one.
//!
//! The debugger comes in its `RefCell`, since it must be free to borrow while a handler runs. This module must not know
//! what a test case is: whoever judges the stops does so as a [`RunMonitor`].

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kscript_debugger::{Data, Debugger, HookCall, Motion, Progress, Stop};

use super::handlers::Handlers;
use super::signals::Signals;
use crate::error::{Error, INTERRUPTED, Result};
use crate::io::{self, Stream};
use crate::pending::PendingFailure;
use crate::usage;

/// Watches a debugger's launches and stops, and may hide a stop or turn it into an error.
pub(crate) trait RunMonitor {
    /// Says whether the script is to see a stop. If not, the run resumes. An error ends the run at the stop.
    fn admit_stop(&mut self, debugger: &mut Debugger, stop: &Stop) -> Result<bool>;

    /// Is told of each stop that the script gets. It gives the failure that is pending until the script reads the stop.
    fn note_stop(&mut self, debugger: &mut Debugger, stop: &Stop) -> Option<Rc<PendingFailure>>;

    /// Is told of each launch, before the launch's first stop.
    fn note_launch(&mut self, debugger: &mut Debugger) -> Result<()>;

    /// Is told that the script has looked at the program's frames or variables.
    fn note_inspection(&mut self);

    /// Is called while the debugger still has its findings: before the run goes back or restarts, which may drop them,
    /// and when an error has ended a run without a stop.
    fn save_findings(&mut self, debugger: &mut Debugger) -> Result<()>;
}

/// Holds what a session remembers from one run to the next.
#[derive(Default)]
pub(super) struct Driver {
    monitor: RefCell<Option<Box<dyn RunMonitor>>>,
    /// This is the number of stops so far, and the latest of them.
    last_stop: RefCell<Option<(u64, Stop)>>,
    /// Reading the latest stop dismisses this failure.
    pending_failure: RefCell<Option<Rc<PendingFailure>>>,
    /// This is set if a signal must wait until the run has stopped.
    signals: Cell<Option<&'static Signals>>,
    before_next_motion: Cell<Option<Box<dyn FnOnce()>>>,
}

/// Prints the warnings that the debugger has collected.
pub(super) fn pass_warnings(debugger: &RefCell<Debugger>) {
    let warnings = debugger.borrow_mut().take_warnings();
    if !warnings.is_empty() {
        io::write(Stream::Error, warnings.as_bytes());
    }
}

/// Runs `work`, which may write to the device, and then warns if that has dropped the future.
#[inline]
pub(super) fn change<T>(
    debugger: &RefCell<Debugger>,
    work: impl FnOnce(&mut Debugger) -> kscript_debugger::Result<T>,
) -> Result<T> {
    let result = work(&mut debugger.borrow_mut());
    debugger.borrow_mut().notice_change()?;
    pass_warnings(debugger);
    Ok(result?)
}

fn answer_hook(debugger: &RefCell<Debugger>, handlers: &Handlers, call: HookCall) -> Result<()> {
    let answer = handlers.answer(call)?;
    Ok(debugger.borrow_mut().answer_hook(&call, answer)?)
}

/// Ends the motion that a failed handler has left paused, and gives the error to report.
fn abandon(debugger: &RefCell<Debugger>, handlers_error: Error) -> Error {
    match debugger.borrow_mut().abandon() {
        Ok(()) => handlers_error,
        Err(own_error) => own_error.into(),
    }
}

/// Runs the program's start-up code, if that has not run yet. It may call hooks.
fn start_up(debugger: &RefCell<Debugger>, handlers: &Handlers) -> Result<()> {
    loop {
        let Some(call) = debugger.borrow_mut().start_up()? else { return Ok(()) };
        answer_hook(debugger, handlers, call).map_err(|error| abandon(debugger, error))?;
    }
}

impl Driver {
    pub fn set_monitor(&self, monitor: Box<dyn RunMonitor>) {
        self.monitor.replace(Some(monitor));
    }

    /// Calls the monitor. The result is `None` if there is no monitor.
    fn with_monitor<T>(&self, call: impl FnOnce(&mut dyn RunMonitor) -> T) -> Option<T> {
        self.monitor.borrow_mut().as_mut().map(|monitor| call(monitor.as_mut()))
    }

    fn save_findings(&self, debugger: &RefCell<Debugger>) -> Result<()> {
        self.with_monitor(|monitor| monitor.save_findings(&mut debugger.borrow_mut())).unwrap_or(Ok(()))
    }

    pub fn note_inspection(&self) {
        self.with_monitor(|monitor| monitor.note_inspection());
    }

    pub fn pending_failure(&self) -> Option<Rc<PendingFailure>> {
        self.pending_failure.borrow().clone()
    }

    pub fn last_stop(&self) -> Option<(u64, Stop)> {
        self.last_stop.borrow().clone()
    }

    pub fn on_next_motion(&self, notify: Option<Box<dyn FnOnce()>>) {
        self.before_next_motion.set(notify);
    }

    pub fn catch_signals(&self, debugger: &mut Debugger) {
        if let Some(signals) = Signals::get() {
            debugger.stop_on(signals.flag());
            self.signals.set(Some(signals));
        }
    }

    /// Makes a stop the latest one, and gives it back.
    pub fn record(&self, debugger: &RefCell<Debugger>, stop: Stop) -> Stop {
        let failure = self.with_monitor(|monitor| monitor.note_stop(&mut debugger.borrow_mut(), &stop));
        self.pending_failure.replace(failure.flatten());
        let earlier_stops = self.last_stop.take().map_or(0, |(count, _)| count);
        self.last_stop.replace(Some((earlier_stops + 1, stop.clone())));
        stop
    }

    /// Readies a function on the cores of one group, or on all of them, after the program's start-up code.
    pub fn launch(
        &self,
        debugger: &RefCell<Debugger>,
        handlers: &Handlers,
        function: &str,
        arguments: &[Data],
        group: Option<&str>,
    ) -> Result<Stop> {
        start_up(debugger, handlers)?;
        let stop = change(debugger, |debugger| debugger.launch(function, arguments, group))?;
        self.with_monitor(|monitor| monitor.note_launch(&mut debugger.borrow_mut())).transpose()?;
        Ok(self.record(debugger, stop))
    }

    /// Goes back to the start of the launch, to run it anew.
    pub fn restart(&self, debugger: &RefCell<Debugger>) -> Result<Stop> {
        self.save_findings(debugger)?;
        let stop = change(debugger, Debugger::restart)?;
        Ok(self.record(debugger, stop))
    }

    /// Makes a motion, and gives its stop. If a signal had to wait for the stop, the script then exits.
    pub fn run(&self, debugger: &RefCell<Debugger>, handlers: &Handlers, motion: Motion) -> Result<Stop> {
        let run = || self.run_and_save_findings(debugger, handlers, motion);
        match self.signals.get() {
            Some(signals) => signals.defer(run).unwrap_or(Err(Error::Exit(Signals::EXIT_CODE))),
            None => run(),
        }
    }

    fn run_and_save_findings(&self, debugger: &RefCell<Debugger>, handlers: &Handlers, motion: Motion) -> Result<Stop> {
        // The run that Ctrl-C stopped has said so, and a script that runs on in a loop must end too.
        if debugger.borrow_mut().is_interrupted() {
            return usage!("{INTERRUPTED}");
        }
        if let Some(notify) = self.before_next_motion.take() {
            notify();
        }
        if matches!(motion, Motion::Seek(_) | Motion::Reverse(_)) {
            self.save_findings(debugger)?;
        }
        let stop = self.run_to_stop(debugger, handlers, motion);
        if stop.is_err() {
            // The run's own error says more than this one could.
            _ = self.save_findings(debugger);
        }
        stop
    }

    fn run_to_stop(&self, debugger: &RefCell<Debugger>, handlers: &Handlers, motion: Motion) -> Result<Stop> {
        let mut progress = debugger.borrow_mut().start(motion)?;
        loop {
            let should_stop = match progress {
                Progress::Stopped(stop) => {
                    pass_warnings(debugger);
                    let admitted = self.with_monitor(|monitor| monitor.admit_stop(&mut debugger.borrow_mut(), &stop));
                    if admitted.unwrap_or(Ok(true))? {
                        return Ok(self.record(debugger, *stop));
                    }
                    progress = debugger.borrow_mut().start(Motion::Resume)?;
                    continue;
                }
                Progress::Callback(id, frame) => handlers.should_stop(id, frame),
                Progress::Hook(call) => answer_hook(debugger, handlers, call).map(|()| false),
            };
            let should_stop = should_stop.map_err(|error| abandon(debugger, error))?;
            progress = debugger.borrow_mut().advance(should_stop)?;
        }
    }
}
