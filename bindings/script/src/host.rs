//! What a function of the API knows about the script that calls it.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use crate::Session;
use crate::console::{Command, Desk};
use crate::interrupt::Interrupt;
use crate::roster::Roster;
use crate::session::Lease;
use crate::testing::Trial;
use crate::unread::Ledger;

#[derive(Clone, Default)]
pub(crate) struct Host {
    pub script: PathBuf,
    pub arguments: Vec<String>,
    pub interrupt: Option<Rc<Interrupt>>,
    /// The console that the script runs in or before, if there is one.
    pub desk: Option<Rc<Desk>>,
    /// Set under `kscript test`.
    pub trial: Option<Rc<Trial>>,
    /// The failures that the script has yet to read.
    pub ledger: Rc<Ledger>,
    /// Set under `kscript profile`, and for coverage.
    pub roster: Option<Rc<Roster>>,
    /// Those of remote targets. See [`Tenancy`].
    pub leases: Rc<RefCell<Vec<Lease>>>,
}

/// Lets a script's remote targets go when it is dropped, whatever still holds the host.
pub(crate) struct Tenancy(Rc<RefCell<Vec<Lease>>>);

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl Host {
    pub fn tenancy(&self) -> Tenancy {
        Tenancy(self.leases.clone())
    }

    pub fn commands(&self) -> Vec<Rc<Command>> {
        self.desk.iter().flat_map(|desk| desk.commands()).collect()
    }

    pub fn ends_script(&self, steps: u64) -> bool {
        self.interrupt.as_ref().is_some_and(|interrupt| interrupt.ends_script(steps))
    }

    /// Makes a new debugger known to whatever the script runs under.
    pub fn adopt(&self, session: &Session) {
        self.interrupt.iter().for_each(|interrupt| session.debugger().stop_on(interrupt.flag.clone()));
        self.leases.borrow_mut().extend(session.debugger().is_remote().then(|| session.lease()));
        self.roster.iter().for_each(|roster| roster.add(session));
        self.desk.iter().for_each(|desk| desk.loaded(session));
        self.trial.iter().for_each(|trial| trial.adopt(session, self.desk.is_some()));
    }
}
