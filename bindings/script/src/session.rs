//! A debugger together with the script's callbacks, which run only while the debugger is not borrowed.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use kscript_debugger::{BreakpointId, Debugger, Motion, Progress, Stop};
use rustc_hash::FxHashMap;

use crate::Ending;
use crate::error::Result;
use crate::object::{Object, Owned};
use crate::value::{Callback, Value};

#[derive(Clone)]
pub struct Session(Rc<Shared>);

struct Shared {
    debugger: RefCell<Debugger>,
    callbacks: RefCell<FxHashMap<BreakpointId, Rc<dyn Callback>>>,
}

impl Session {
    pub fn new(debugger: Debugger) -> Self {
        Self(Rc::new(Shared { debugger: debugger.into(), callbacks: RefCell::default() }))
    }

    pub fn debugger(&self) -> RefMut<'_, Debugger> {
        self.0.debugger.borrow_mut()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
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

    /// Runs to the next stop, for a command that goes on after its set-up script.
    pub fn resume(&self) -> std::result::Result<Stop, Ending> {
        Ok(self.go(Motion::Resume)?)
    }

    pub(crate) fn go(&self, motion: Motion) -> Result<Stop> {
        let mut progress = self.debugger().start(motion)?;
        loop {
            let (id, frame) = match progress {
                Progress::Stopped(stop) => return Ok(*stop),
                Progress::Callback(id, frame) => (id, frame),
            };
            let callback = self.0.callbacks.borrow().get(&id).cloned();
            let answer =
                callback.map(|callback| callback.call(Value::Object(Object::Frame(self.own(frame))))).transpose();
            progress = match answer {
                Ok(answer) => self.debugger().advance(matches!(answer, Some(Value::Boolean(true))))?,
                Err(error) => {
                    return self.debugger().abandon().map_or_else(|failed| Err(failed.into()), |()| Err(error));
                }
            };
        }
    }
}
