//! Collects each of a script's simulated devices once the script is done with it, for a profile or for coverage.

use std::cell::{Cell, RefCell};

use kscript_debugger::Debugger;

use crate::session::Session;

type Collect = Box<dyn Fn(usize, &Session)>;

/// Holds a script's devices until each can be collected. It ignores remote targets.
pub struct DeviceCollector {
    /// Each device that has not been collected is here with its number.
    waiting: RefCell<Vec<(usize, Session)>>,
    loaded: Cell<usize>,
    prepare: Box<dyn Fn(&mut Debugger)>,
    collect: Collect,
}

impl DeviceCollector {
    /// `prepare` gets each device as it is loaded. `collect` gets it later, with its number, which counts from 0 in the
    /// order of loading.
    pub fn new(prepare: impl Fn(&mut Debugger) + 'static, collect: impl Fn(usize, &Session) + 'static) -> Self {
        Self {
            waiting: RefCell::default(),
            loaded: Cell::new(0),
            prepare: Box::new(prepare),
            collect: Box::new(collect),
        }
    }

    /// Adds a device. Those that the script has let go of are collected now, so that a sweep does not keep them all.
    pub(super) fn add(&self, session: &Session) {
        self.collect_if(Session::is_last_reference);
        if session.debugger().is_remote() {
            return;
        }
        (self.prepare)(&mut session.debugger());
        self.waiting.borrow_mut().push((self.loaded.get(), session.clone()));
        self.loaded.update(|count| count + 1);
    }

    /// Collects all the devices that are left. Call this when the script has ended.
    pub fn close(&self) {
        self.collect_if(|_| true);
    }

    fn collect_if(&self, is_due: impl Fn(&Session) -> bool) {
        let due: Vec<_> = self.waiting.borrow_mut().extract_if(.., |(_, session)| is_due(session)).collect();
        for (number, session) in due {
            (self.collect)(number, &session);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::session::fixture;

    #[test]
    fn a_device_is_collected_early_only_if_the_script_has_let_go_of_it() {
        let numbers = Rc::new(RefCell::new(Vec::new()));
        let collected = numbers.clone();
        let collector = DeviceCollector::new(|_| (), move |number, _| collected.borrow_mut().push(number));
        let held = fixture::launched();
        collector.add(&held);
        collector.add(&fixture::launched());
        collector.add(&fixture::launched());
        assert_eq!(*numbers.borrow(), [1]);
        collector.close();
        assert_eq!(*numbers.borrow(), [1, 0, 2]);
    }
}
