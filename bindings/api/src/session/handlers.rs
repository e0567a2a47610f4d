//! Holds what is called at a breakpoint's hit and for a hook. This module must not know who wrote the handlers.

use std::cell::RefCell;
use std::rc::Rc;

use kscript_debugger::{Answer, BreakpointId, Frame, HookCall, HookId};
use rustc_hash::FxHashMap;

use crate::error::Result;

/// Is called when a breakpoint or a watchpoint is hit.
pub(crate) trait HitHandler {
    /// Says whether the run is to stop at this hit.
    fn should_stop(&self, frame: Frame) -> Result<bool>;

    /// Keeps the script's function behind this handler alive for as long as the script.
    fn keep_alive(&self) {}
}

/// Stands in for a peripheral, a CSR or an instruction that the device lacks.
pub(crate) trait HookHandler {
    /// Gives the result and the effects of one access or instruction.
    fn answer(&self, call: HookCall) -> Result<Answer>;

    /// Keeps the script's functions behind this handler alive for as long as the script.
    fn keep_alive(&self);
}

/// Holds one debugger's handlers. None is borrowed while it runs, so a handler may add and remove others.
#[derive(Default)]
pub(super) struct Handlers {
    hits: RefCell<FxHashMap<BreakpointId, Rc<dyn HitHandler>>>,
    hooks: RefCell<FxHashMap<HookId, Rc<dyn HookHandler>>>,
}

impl Handlers {
    pub fn set_hit_handler(&self, id: BreakpointId, handler: Option<Rc<dyn HitHandler>>) {
        let mut hits = self.hits.borrow_mut();
        match handler {
            Some(handler) => hits.insert(id, handler),
            None => hits.remove(&id),
        };
    }

    pub fn set_hook_handler(&self, id: HookId, handler: Rc<dyn HookHandler>) {
        self.hooks.borrow_mut().insert(id, handler);
    }

    /// Asks a breakpoint's handler whether to stop. If the handler has been removed, the run goes on.
    #[inline]
    pub fn should_stop(&self, id: BreakpointId, frame: Frame) -> Result<bool> {
        let handler = self.hits.borrow().get(&id).cloned();
        handler.map_or(Ok(false), |handler| handler.should_stop(frame))
    }

    /// Asks a hook's handler for its answer. If the handler has been removed, the answer has no value and no effect.
    pub fn answer(&self, call: HookCall) -> Result<Answer> {
        let handler = self.hooks.borrow().get(&call.id).cloned();
        handler.map_or_else(|| Ok(Answer::default()), |handler| handler.answer(call))
    }

    /// Keeps the script's functions behind all the handlers alive for as long as the script.
    pub fn keep_alive(&self) {
        self.hits.borrow().values().for_each(|handler| handler.keep_alive());
        self.hooks.borrow().values().for_each(|handler| handler.keep_alive());
    }

    pub fn clear(&self) {
        self.hits.take();
        self.hooks.take();
    }
}
