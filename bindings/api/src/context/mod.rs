//! What a function of the API knows about the script that calls it, and about whatever that script runs under.
//!
//! A script may run alone, in the console, as a test case or under the profiler. Each of those adds its own part to the
//! [`Context`]. This module must not know a script's language, or which functions the API has.

mod console;
mod devices;
mod interrupt;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use console::{Command, ConsoleState, is_word};
pub use devices::DeviceCollector;
pub use interrupt::Interrupt;

use crate::pending::{PendingFailure, PendingFailures, ReadRule};
use crate::session::{CallbackGuard, Session};
use crate::testing::TestRun;

/// Describes one run of a script. A clone shares all its parts.
#[derive(Clone, Default)]
pub struct Context {
    script: PathBuf,
    arguments: Vec<String>,
    interrupt: Option<Rc<Interrupt>>,
    console: Option<Rc<ConsoleState>>,
    test_run: Option<Rc<TestRun>>,
    devices: Option<Rc<DeviceCollector>>,
    pending: Rc<PendingFailures>,
    /// There is one guard for each remote target that the script has attached to.
    remote_targets: Rc<RefCell<Vec<CallbackGuard>>>,
}

/// Drops the callbacks of a script's remote targets when it is dropped, so that nothing keeps those targets attached.
pub struct RemoteTargetsGuard(Rc<RefCell<Vec<CallbackGuard>>>);

impl Drop for RemoteTargetsGuard {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl Context {
    /// Describes a script that runs alone, with these arguments.
    pub fn new(script: PathBuf, arguments: Vec<String>) -> Self {
        Self { script, arguments, ..Self::default() }
    }

    /// Lets whoever sets `flag` stop the program that is running, and then end the script.
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some(Rc::new(Interrupt::new(flag))), ..self }
    }

    /// Runs the script in a console or before it opens, so that it may add commands.
    pub fn with_console(self, console: Rc<ConsoleState>) -> Self {
        Self { console: Some(console), ..self }
    }

    /// Hides the console, for library code whose debuggers must not become the console's `dbg`.
    pub fn without_console(self) -> Self {
        Self { console: None, ..self }
    }

    /// Runs the script under the test runner, so that it may declare tests.
    pub fn with_test_run(self, test_run: Rc<TestRun>) -> Self {
        Self { pending: test_run.pending_failures(), test_run: Some(test_run), ..self }
    }

    /// Hands each device that the script loads to a collector, for a profile or for coverage.
    pub fn with_device_collector(self, devices: Rc<DeviceCollector>) -> Self {
        Self { devices: Some(devices), ..self }
    }

    /// Gives the script's path, which is empty for a console that has no script.
    pub fn script(&self) -> &Path {
        &self.script
    }

    pub(crate) fn arguments(&self) -> &[String] {
        &self.arguments
    }

    pub fn interrupt(&self) -> Option<&Rc<Interrupt>> {
        self.interrupt.as_ref()
    }

    pub fn console(&self) -> Option<&ConsoleState> {
        self.console.as_deref()
    }

    pub fn test_run(&self) -> Option<&Rc<TestRun>> {
        self.test_run.as_ref()
    }

    pub fn pending_failures(&self) -> &Rc<PendingFailures> {
        &self.pending
    }

    /// Adds the failure of a comparison or a hunt, which is pending until the script reads the result.
    pub(crate) fn add_failed_result(&self, message: String) -> Rc<PendingFailure> {
        // A test case that only prints a hunt's report has not checked the result.
        let rule = if self.test_run.is_some() { ReadRule::AnyFieldExcept(&["text"]) } else { ReadRule::AnyUse };
        self.pending.add(message, rule)
    }

    /// Gives the guard that must live for as long as the script's callbacks are to work on remote targets.
    pub fn remote_targets_guard(&self) -> RemoteTargetsGuard {
        RemoteTargetsGuard(self.remote_targets.clone())
    }

    /// Counts `steps` of the interpreter, and says whether an interrupt must now end the script.
    #[inline]
    pub fn should_end_script(&self, steps: u64) -> bool {
        self.interrupt.as_ref().is_some_and(|interrupt| interrupt.should_end_script(steps))
    }

    /// Makes a new debugger known to whatever the script runs under.
    pub fn adopt(&self, session: &Session) {
        if let Some(interrupt) = &self.interrupt {
            session.debugger().stop_on(interrupt.flag());
        }
        if session.debugger().is_remote() {
            self.remote_targets.borrow_mut().push(session.callback_guard());
        }
        if let Some(devices) = &self.devices {
            devices.add(session);
        }
        if let Some(console) = &self.console {
            console.note_loaded(session);
        }
        if let Some(test_run) = &self.test_run {
            test_run.adopt(session, self.console.is_some());
        }
    }
}
