//! Hands over each of a script's simulated devices once the script is done with it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use kscript_debugger::Debugger;

use crate::Session;

/// It gets a debugger's number, from 0 in the order of loading.
type Taker = Box<dyn Fn(usize, &Session)>;

pub(crate) struct Roster {
    sessions: RefCell<Vec<(usize, Session)>>,
    count: Cell<usize>,
    prepare: Box<dyn Fn(&mut Debugger)>,
    take: Taker,
}

impl Roster {
    pub fn new(prepare: impl Fn(&mut Debugger) + 'static, take: impl Fn(usize, &Session) + 'static) -> Rc<Self> {
        Rc::new(Self {
            sessions: RefCell::default(),
            count: Cell::new(0),
            prepare: Box::new(prepare),
            take: Box::new(take),
        })
    }

    /// Those that the script has let go of are handed over now, so that a sweep does not keep them all.
    pub fn add(&self, session: &Session) {
        self.hand_over(Session::is_only_holder);
        if !session.debugger().is_remote() {
            (self.prepare)(&mut session.debugger());
            self.sessions.borrow_mut().push((self.count.replace(self.count.get() + 1), session.clone()));
        }
    }

    pub fn close(&self) {
        self.hand_over(|_| true);
    }

    fn hand_over(&self, is_due: impl Fn(&Session) -> bool) {
        let due: Vec<_> = self.sessions.borrow_mut().extract_if(.., |(_, session)| is_due(session)).collect();
        due.into_iter().for_each(|(number, session)| (self.take)(number, &session));
    }
}
