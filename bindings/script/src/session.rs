//! A debugger together with the script's callbacks, which run only while the debugger is not borrowed.

use std::cell::{Cell, RefCell, RefMut};
use std::path::Path;
use std::rc::{Rc, Weak};

use kscript_debugger::{
    Answer, AttachOptions, BreakpointId, Debugger, Frame, HookAccess, HookCall, HookId, Motion, Progress, Stop,
};
use rustc_hash::FxHashMap;

use crate::Ending;
use crate::convert::FromValue;
use crate::error::{Error, INTERRUPTED, Result, usage};
use crate::interrupt::Signals;
use crate::object::{FrameRef, Hooked, Object, Owned};
use crate::printed::{self, Stream};
use crate::printers::Printers;
use crate::testing::Judge;
use crate::value::{Callback, Value};

#[derive(Clone)]
pub struct Session(Rc<Shared>);

struct Shared {
    debugger: RefCell<Debugger>,
    callbacks: RefCell<FxHashMap<BreakpointId, Rc<dyn Callback>>>,
    hooks: RefCell<FxHashMap<HookId, Port>>,
    printers: RefCell<Printers>,
    judge: RefCell<Judge>,
    /// With how many there have been.
    last_stop: RefCell<Option<(u64, Stop)>>,
    signals: Cell<Option<&'static Signals>>,
    before_motion: RefCell<Option<Box<dyn FnOnce()>>>,
}

/// Drops a session's callbacks when it is dropped. They may hold the session, which would then never be freed.
pub(crate) struct Lease(Weak<Shared>);

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(shared) = self.0.upgrade() {
            drop((shared.callbacks.take(), shared.hooks.take(), shared.printers.take()));
        }
    }
}

struct Native<F>(F);

impl<F: Fn(&Session, &Frame) -> bool> Callback for Native<F> {
    fn call(&self, argument: Value) -> Result<Value> {
        let frame = FrameRef::from_value(argument)?;
        Ok(Value::Boolean(self.0(&frame.session, &frame.item)))
    }
}

/// What reads or runs, and what writes.
type Port = [Option<Rc<dyn Callback>>; 2];

impl Session {
    pub fn new(debugger: Debugger) -> Self {
        Self(Rc::new(Shared {
            debugger: debugger.into(),
            callbacks: RefCell::default(),
            hooks: RefCell::default(),
            printers: RefCell::default(),
            judge: RefCell::default(),
            last_stop: RefCell::default(),
            before_motion: RefCell::default(),
            signals: Cell::default(),
        }))
    }

    pub fn attach(address: &str, elf: &Path, options: AttachOptions) -> kscript_debugger::Result<Self> {
        let (debugger, stop) = Debugger::attach(address, elf, options)?;
        let session = Self::new(debugger);
        session.note(stop);
        session.pass_warnings();
        Ok(session)
    }

    pub(crate) fn note(&self, stop: Stop) -> Stop {
        self.judge().follow(self, &stop);
        self.0.last_stop.replace_with(|last| Some((last.as_ref().map_or(1, |(count, _)| count + 1), stop.clone())));
        stop
    }

    /// With how many there have been.
    pub fn last_stop(&self) -> Option<(u64, Stop)> {
        self.0.last_stop.borrow().clone()
    }

    pub fn debugger(&self) -> RefMut<'_, Debugger> {
        self.0.debugger.borrow_mut()
    }

    pub(crate) fn printers(&self) -> RefMut<'_, Printers> {
        self.0.printers.borrow_mut()
    }

    pub(crate) fn judge(&self) -> RefMut<'_, Judge> {
        self.0.judge.borrow_mut()
    }

    pub(crate) fn lease(&self) -> Lease {
        Lease(Rc::downgrade(&self.0))
    }

    pub(crate) fn is_only_holder(&self) -> bool {
        Rc::strong_count(&self.0) == 1
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn own<T>(&self, item: T) -> Rc<Owned<T>> {
        Rc::new(Owned { session: self.clone(), item })
    }

    pub(crate) fn set_callback(&self, id: BreakpointId, callback: Option<Rc<dyn Callback>>) {
        let mut callbacks = self.0.callbacks.borrow_mut();
        match callback {
            Some(callback) => callbacks.insert(id, callback),
            None => callbacks.remove(&id),
        };
    }

    /// For a front end, with the script's callbacks and hooks.
    pub fn perform(&self, motion: Motion) -> std::result::Result<Stop, Ending> {
        Ok(self.go(motion)?)
    }

    /// For a front end whose script may move the program.
    pub fn on_next_motion(&self, notice: Option<Box<dyn FnOnce()>>) {
        self.0.before_motion.replace(notice);
    }

    /// A front end's callback for a breakpoint. It says whether to stop.
    pub fn on_hit(&self, id: BreakpointId, callback: impl Fn(&Self, &Frame) -> bool + 'static) {
        self.set_callback(id, Some(Rc::new(Native(callback))));
    }

    pub(crate) fn set_hook(&self, id: HookId, read: Option<Rc<dyn Callback>>, write: Option<Rc<dyn Callback>>) {
        self.0.hooks.borrow_mut().insert(id, [read, write]);
    }

    /// Prints what the compiler and the device have had to say.
    pub fn pass_warnings(&self) {
        let warnings = self.debugger().take_warnings();
        if !warnings.is_empty() {
            printed::write(Stream::Error, warnings.as_bytes());
        }
    }

    /// For what may write to the device, which in the past drops the future and says so.
    #[inline]
    pub(crate) fn change<T>(&self, work: impl FnOnce(&mut Debugger) -> kscript_debugger::Result<T>) -> Result<T> {
        let result = work(&mut self.debugger());
        self.debugger().notice_change()?;
        self.pass_warnings();
        Ok(result?)
    }

    /// Keeps its callbacks for as long as their script, for a debugger that the script may have let go of.
    pub(crate) fn keep_callbacks(&self) {
        let (callbacks, hooks) = (self.0.callbacks.borrow(), self.0.hooks.borrow());
        callbacks.values().chain(hooks.values().flatten().flatten()).for_each(|callback| callback.keep());
    }

    pub(crate) fn catch_signals(&self) {
        self.0.signals.set(Signals::get().inspect(|signals| self.debugger().stop_on(signals.flag.clone())));
    }

    pub(crate) fn go(&self, motion: Motion) -> Result<Stop> {
        match self.0.signals.get() {
            Some(signals) => signals.defer(|| self.run(motion)).unwrap_or(Err(Error::Exit(Signals::EXIT_CODE))),
            None => self.run(motion),
        }
    }

    fn run(&self, motion: Motion) -> Result<Stop> {
        // The run that Ctrl-C stopped has said so, and a script that runs on in a loop must end too.
        if self.debugger().is_interrupted() {
            return usage!("{INTERRUPTED}");
        }
        self.0.before_motion.take().into_iter().for_each(|notice| notice());
        if matches!(motion, Motion::Seek(_) | Motion::Reverse(_)) {
            self.judge().save_findings(self)?;
        }
        let stop = self.run_to_stop(motion);
        if stop.is_err() {
            // The run's own error says more than this one could.
            _ = self.judge().save_findings(self);
        }
        stop
    }

    fn run_to_stop(&self, motion: Motion) -> Result<Stop> {
        let mut progress = self.debugger().start(motion)?;
        loop {
            let stops = match progress {
                Progress::Stopped(stop) => {
                    self.pass_warnings();
                    if self.judge().weigh(self, &stop)? {
                        return Ok(self.note(*stop));
                    }
                    progress = self.debugger().start(Motion::Resume)?;
                    continue;
                }
                Progress::Callback(id, frame) => {
                    let callback = self.0.callbacks.borrow().get(&id).cloned();
                    let answer = callback.map(|callback| callback.call(Value::Object(Object::Frame(self.own(frame)))));
                    answer.transpose().map(|answer| matches!(answer, Some(Value::Boolean(true))))
                }
                Progress::Hook(call) => self.play(call).map(|()| false),
            };
            progress = match stops {
                Ok(stops) => self.debugger().advance(stops)?,
                Err(error) => {
                    return self.debugger().abandon().map_or_else(|failed| Err(failed.into()), |()| Err(error));
                }
            };
        }
    }

    pub(crate) fn restart(&self) -> Result<Stop> {
        self.judge().save_findings(self)?;
        Ok(self.note(self.change(Debugger::restart)?))
    }

    /// Runs what must come before the first launch.
    pub(crate) fn start_up(&self) -> Result<()> {
        loop {
            let Some(call) = self.debugger().start_up()? else { return Ok(()) };
            self.play(call)
                .or_else(|error| self.debugger().abandon().map_or_else(|failed| Err(failed.into()), |()| Err(error)))?;
        }
    }

    fn play(&self, call: HookCall) -> Result<()> {
        let writes = matches!(call.access, HookAccess::Write { .. });
        let callback = self.0.hooks.borrow().get(&call.id).and_then(|port| port[usize::from(writes)].clone());
        let hook = self.own(Hooked { call, effects: Some(Vec::new()).into() });
        let result =
            callback.map_or(Ok(Value::Nil), |callback| callback.call(Value::Object(Object::Hook(hook.clone()))));
        let effects = hook.item.effects.take().unwrap_or_default();
        let value = Option::from_value(result.map(|result| if writes { Value::Nil } else { result })?);
        let value = value.map_err(|error| error.within(|| format!("the result of the hook at {}", call.pc)))?;
        Ok(self.debugger().answer_hook(&call, Answer { value, effects, ..Answer::default() })?)
    }
}
