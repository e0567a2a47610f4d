//! Which of a debugger's stops fail the case that is running.

use std::rc::Weak;

use kscript_debugger::{Debugger, Reason, Stop, suggestion};

use super::Trial;
use crate::error::{Result, usage};

const FAILING: [Reason; 4] = [Reason::Assert, Reason::Fault, Reason::Deadlock, Reason::Budget];
const ANYWHERE: &str = "*";

#[derive(Default)]
pub(crate) struct Judge {
    pub(super) trial: Weak<Trial>,
    allowed: Vec<(Reason, String)>,
}

impl Judge {
    pub fn allow(&mut self, debugger: &mut Debugger, kind: &str, place: String) -> Result<()> {
        let names = FAILING.map(Reason::name);
        let Some(reason) = FAILING.into_iter().find(|reason| reason.name() == kind) else {
            return usage!("`{kind}` is none of {}{}", names.join(", "), suggestion(kind, names));
        };
        // A mistyped place would allow nothing, and say nothing.
        if place != ANYWHERE {
            debugger.is_within(&place)?;
        }
        self.allowed.push((reason, place));
        Ok(())
    }

    /// The error ends the case at the stop, where `--debug` then finds it. Catching the error does not save the case.
    pub fn weigh(&self, debugger: &mut Debugger, stop: &Stop) -> Result<()> {
        let is_failing = FAILING.contains(&stop.reason) || stop.reason == Reason::Interrupt;
        let Some(trial) = self.trial.upgrade().filter(|trial| is_failing && !trial.is_over()) else {
            return Ok(());
        };
        for (_, place) in self.allowed.iter().filter(|(reason, _)| *reason == stop.reason) {
            if place == ANYWHERE || debugger.is_within(place)? {
                return Ok(());
            }
        }
        trial.mishap.borrow_mut().get_or_insert_with(|| stop.message.clone());
        usage!("{}", stop.message)
    }
}
