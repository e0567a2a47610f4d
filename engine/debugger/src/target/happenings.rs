//! An observer that finds the last thing of some kind that the machine did for a core. It looks at no instruction.

use kscript_machine::observe::{Happening, News, Observer, Paused, Turn};
use kscript_machine::{CoreId, Event, System, Time};

/// Says whether a happening of a core is the kind that is sought.
pub(crate) type Wanted = Box<dyn Fn(CoreId, &Happening) -> bool>;

/// A happening, with the core and the time of the instruction that it was for.
pub(crate) struct Happened {
    pub core: CoreId,
    pub time: Time,
    pub what: Happening,
}

pub(super) struct LastHappening {
    wanted: Wanted,
    last: Option<Happened>,
}

impl LastHappening {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, last: None }
    }

    pub fn into_found(self) -> Option<Happened> {
        self.last
    }
}

impl Observer for LastHappening {
    fn turn(&mut self, turn: Turn) -> Paused {
        turn.run_unobserved()
    }

    fn notice(&mut self, _: &System, news: News) -> Option<Event> {
        if let News::Turn { core, time, happenings, .. } = news
            && let Some(what) = happenings.iter().rfind(|happening| (self.wanted)(core, happening))
        {
            self.last = Some(Happened { core, time, what: what.clone() });
        }
        None
    }
}
