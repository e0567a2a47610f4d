//! A debugger together with the code that a script or a front end has attached to it.
//!
//! A callback may call the debugger again, so it must run while the debugger is not borrowed. That is why the debugger
//! itself holds no callback: it pauses, and the session calls one. [`Session`] only joins the parts in this folder.
//! None of them may know a script's values, or what a test case is.

mod driver;
mod finding_filter;
mod handlers;
mod printers;
mod signals;

use std::cell::{RefCell, RefMut};
use std::path::Path;
use std::rc::{Rc, Weak};

use kscript_debugger::{
    AttachOptions, BreakpointId, Data, Debugger, Frame, Handle, HookId, Motion, Shown, Stop, Style,
};

use crate::error::{Ending, Result};
use crate::pending::PendingFailure;
use driver::Driver;
pub(crate) use driver::RunMonitor;
use finding_filter::FindingFilter;
use handlers::Handlers;
pub(crate) use handlers::{HitHandler, HookHandler};
pub(crate) use printers::Printer;
use printers::Printers;

/// Refers to one debugger with its callbacks. A clone refers to the same one.
#[derive(Clone)]
pub struct Session(Rc<Parts>);

struct Parts {
    debugger: RefCell<Debugger>,
    handlers: Handlers,
    printers: Printers,
    driver: Driver,
}

/// Refers to a session without keeping it alive. What the session itself holds must refer to it in this way.
pub(crate) struct WeakSession(Weak<Parts>);

/// Drops a session's callbacks when it is dropped. They may refer to the session, which would then never be freed.
pub struct CallbackGuard(Weak<Parts>);

/// Pairs something, such as a frame or a buffer, with the session that it belongs to.
pub struct Owned<T> {
    pub session: Session,
    pub item: T,
}

/// Adapts a front end's closure to a breakpoint.
struct FrontEndHandler<F> {
    session: WeakSession,
    should_stop: F,
}

impl Session {
    pub fn new(debugger: Debugger) -> Self {
        Self(Rc::new(Parts {
            debugger: debugger.into(),
            handlers: Handlers::default(),
            printers: Printers::default(),
            driver: Driver::default(),
        }))
    }

    /// Connects to the GDB stub at `address`. The session's first stop is where the target was found.
    pub fn attach(address: &str, elf: &Path, options: AttachOptions) -> kscript_debugger::Result<Self> {
        let (debugger, stop) = Debugger::attach(address, elf, options)?;
        let session = Self::new(debugger);
        session.0.driver.record(&session.0.debugger, stop);
        session.pass_warnings();
        Ok(session)
    }

    /// Borrows the debugger. The borrow must end before any other method of the session is called.
    #[inline]
    pub fn debugger(&self) -> RefMut<'_, Debugger> {
        self.0.debugger.borrow_mut()
    }

    /// Says whether the two refer to the same debugger.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// Says whether nothing else refers to this debugger.
    pub(crate) fn is_last_reference(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub(crate) fn downgrade(&self) -> WeakSession {
        WeakSession(Rc::downgrade(&self.0))
    }

    /// Pairs an item with this session, so that a script can hold it.
    #[inline]
    pub(crate) fn own<T>(&self, item: T) -> Rc<Owned<T>> {
        Rc::new(Owned { session: self.clone(), item })
    }

    /// Prints the warnings that the compiler and the debugger have collected.
    pub fn pass_warnings(&self) {
        driver::pass_warnings(&self.0.debugger);
    }

    /// Runs `work`, which may write to the device. In the past, that drops the future, and the user is warned.
    #[inline]
    pub(crate) fn change<T>(&self, work: impl FnOnce(&mut Debugger) -> kscript_debugger::Result<T>) -> Result<T> {
        driver::change(&self.0.debugger, work)
    }

    /// Moves the program for a script, and calls the callbacks and hooks on the way.
    pub(crate) fn run(&self, motion: Motion) -> Result<Stop> {
        self.0.driver.run(&self.0.debugger, &self.0.handlers, motion)
    }

    /// Moves the program for a front end, and calls the callbacks and hooks on the way.
    pub fn perform(&self, motion: Motion) -> Result<Stop, Ending> {
        Ok(self.run(motion)?)
    }

    /// Readies a function on the cores of one group, or on all of them.
    pub(crate) fn launch(&self, function: &str, arguments: &[Data], group: Option<&str>) -> Result<Stop> {
        self.0.driver.launch(&self.0.debugger, &self.0.handlers, function, arguments, group)
    }

    /// Goes back to the start of the launch, to run it anew.
    pub(crate) fn restart(&self) -> Result<Stop> {
        self.0.driver.restart(&self.0.debugger)
    }

    /// Gives the number of stops that there have been, and the latest of them.
    pub fn last_stop(&self) -> Option<(u64, Stop)> {
        self.0.driver.last_stop()
    }

    /// Sets what is called once before the program next moves. A front end learns from it that a script has moved it.
    pub fn on_next_motion(&self, notify: Option<Box<dyn FnOnce()>>) {
        self.0.driver.on_next_motion(notify);
    }

    /// Makes SIGINT and SIGTERM stop a run in good order, before they end the process.
    pub(crate) fn catch_signals(&self) {
        self.0.driver.catch_signals(&mut self.debugger());
    }

    pub(crate) fn set_monitor(&self, monitor: impl RunMonitor + 'static) {
        self.0.driver.set_monitor(Box::new(monitor));
    }

    /// From now on, a run goes past every finding but the one that has this key.
    pub fn stop_only_at_finding(&self, key: String) {
        self.set_monitor(FindingFilter(key));
    }

    /// Gives the failure that is pending until the script reads the latest stop, if there is one.
    pub(crate) fn pending_failure(&self) -> Option<Rc<PendingFailure>> {
        self.0.driver.pending_failure()
    }

    /// Records that the script has looked at the program's frames or variables.
    pub(crate) fn note_inspection(&self) {
        self.0.driver.note_inspection();
    }

    /// Sets or removes what is called when a breakpoint or a watchpoint is hit.
    pub(crate) fn set_hit_handler(&self, id: BreakpointId, handler: Option<Rc<dyn HitHandler>>) {
        self.0.handlers.set_hit_handler(id, handler);
    }

    /// Sets a front end's callback for a breakpoint. The callback says whether to stop.
    pub fn on_hit(&self, id: BreakpointId, should_stop: impl Fn(&Self, &Frame) -> bool + 'static) {
        self.set_hit_handler(id, Some(Rc::new(FrontEndHandler { session: self.downgrade(), should_stop })));
    }

    pub(crate) fn set_hook_handler(&self, id: HookId, handler: Rc<dyn HookHandler>) {
        self.0.handlers.set_hook_handler(id, handler);
    }

    /// Keeps the callbacks and hooks alive for as long as their script, which may let go of this debugger.
    pub fn keep_callbacks_alive(&self) {
        self.0.handlers.keep_alive();
    }

    /// Gives a guard that drops the callbacks, hooks and printers when it is dropped.
    pub fn callback_guard(&self) -> CallbackGuard {
        CallbackGuard(Rc::downgrade(&self.0))
    }

    /// Has a printer show the values of a type.
    pub(crate) fn add_printer(&self, type_name: &str, printer: Rc<dyn Printer>) {
        self.0.printers.add(&mut self.debugger(), type_name, printer);
    }

    /// Reads one of the program's values for display, with the script's printers.
    pub(crate) fn show(&self, handle: &Handle, style: Style) -> Result<Shown> {
        self.0.printers.show(&self.0.debugger, handle, style)
    }

    /// Writes one of the program's values on one line, with the script's printers.
    pub fn format(&self, handle: &Handle, style: Style) -> Result<String, Ending> {
        Ok(self.show(handle, style)?.layout(usize::MAX))
    }
}

impl WeakSession {
    #[inline]
    pub fn upgrade(&self) -> Option<Session> {
        self.0.upgrade().map(Session)
    }
}

impl Drop for CallbackGuard {
    fn drop(&mut self) {
        if let Some(parts) = self.0.upgrade() {
            parts.handlers.clear();
            parts.printers.clear();
        }
    }
}

impl<F: Fn(&Session, &Frame) -> bool> HitHandler for FrontEndHandler<F> {
    fn should_stop(&self, frame: Frame) -> Result<bool> {
        Ok(self.session.upgrade().is_some_and(|session| (self.should_stop)(&session, &frame)))
    }
}

/// Makes sessions for this crate's unit tests.
#[cfg(test)]
pub(crate) mod fixture {
    use super::*;

    /// Loads the example project's kernel, and launches its function `axpy` on no elements.
    pub fn launched() -> Session {
        let elf = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/demo/kernel.elf");
        let session = Session::new(Debugger::load(&[elf], Default::default()).unwrap());
        session.launch("axpy", &vec![Data::Number(kscript_tensor::Number::Integer(0)); 5], None).unwrap();
        session
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use kscript_debugger::{Reason, Trigger, Where};

    use super::*;

    fn add_breakpoint(session: &Session) -> BreakpointId {
        let trigger = Trigger { has_callback: true, ..Trigger::default() };
        session.debugger().add_breakpoint(Where::Named("axpy"), trigger).unwrap()
    }

    #[test]
    fn a_callback_may_use_the_debugger_and_decides_whether_to_stop() {
        for (answer, reason) in [(true, Reason::Breakpoint), (false, Reason::Done)] {
            let session = fixture::launched();
            let hits = Rc::new(Cell::new(0));
            let counter = hits.clone();
            session.on_hit(add_breakpoint(&session), move |session, frame| {
                assert_eq!(session.debugger().focus(), frame.core);
                counter.update(|hits| hits + 1);
                answer
            });
            assert_eq!(session.run(Motion::Resume).unwrap().reason, reason);
            assert_eq!(hits.get(), 1);
            assert_eq!(session.last_stop().unwrap().0, 2, "the launch made the first stop");
        }
    }

    /// Shows `x_tile[0]` in place of each value, and counts its calls.
    struct Recursive(WeakSession, Rc<Cell<usize>>);

    impl Printer for Recursive {
        fn print(&self, _: &Handle, style: Style) -> Result<Option<Shown>> {
            self.1.update(|calls| calls + 1);
            let session = self.0.upgrade().unwrap();
            let handle = session.debugger().value(None, "x_tile[0]")?;
            session.show(&handle, style).map(Some)
        }
    }

    #[test]
    fn a_printer_that_leads_back_to_itself_ends_and_the_next_value_starts_afresh() {
        let session = fixture::launched();
        let calls = Rc::new(Cell::new(0));
        session.add_printer("float", Rc::new(Recursive(session.downgrade(), calls.clone())));
        let handle = session.debugger().value(None, "x_tile[0]").unwrap();
        let [first, second] = [(); 2].map(|()| {
            session.show(&handle, Style::default()).unwrap();
            calls.take()
        });
        assert!(first > 1);
        assert_eq!(second, first);
    }

    #[test]
    fn a_guard_frees_a_session_that_its_own_callback_refers_to() {
        let session = fixture::launched();
        let (captured, weak, guard) = (session.clone(), session.downgrade(), session.callback_guard());
        session.on_hit(add_breakpoint(&session), move |session, _| session.is(&captured));
        drop(session);
        assert!(weak.upgrade().is_some());
        drop(guard);
        assert!(weak.upgrade().is_none());
    }
}
