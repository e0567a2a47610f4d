//! Turns a client's request to resume into a movement of the cores, and performs it. It does not know stop replies.

use kscript_api::{Ending, Session};
use kscript_debugger::{CoreId, Debugger, Motion, Reason, Status, Stop, Stride};

use crate::points::Points;
use crate::request::{Action, Resume, ThreadId};
use crate::threads::{Selection, listed_cores, resolve};

/// A way to move the program. Each has the core that it moves, or that has the focus while all the cores run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Movement {
    Continue(CoreId),
    /// The core runs while the others are held.
    ContinueAlone(CoreId),
    /// The core runs one instruction, and the others take their turns meanwhile.
    Step(CoreId),
    /// The core runs one instruction while the others are held.
    StepAlone(CoreId),
    ReverseContinue(CoreId),
    ReverseStep(CoreId),
}

impl Movement {
    /// Chooses the movement for a request. It returns `None` if the request names a thread that does not exist.
    pub fn for_request(request: &Resume, selection: &Selection, debugger: &Debugger) -> Option<Self> {
        let current = selection.current();
        Some(match request {
            Resume::Continue(_) => Self::Continue(current),
            Resume::Step(_) => selection.to_step().map_or(Self::Step(current), Self::StepAlone),
            Resume::ReverseContinue => Self::ReverseContinue(current),
            Resume::ReverseStep => Self::ReverseStep(selection.to_step().unwrap_or(current)),
            Resume::Actions(actions) => return Self::for_actions(actions, current, debugger),
        })
    }

    /// Reduces a `vCont` packet's actions to what the device can do: step one core, run one core, or run them all.
    fn for_actions(actions: &[Action], current: CoreId, debugger: &Debugger) -> Option<Self> {
        let cores: Vec<_> =
            actions.iter().map(|action| resolve(debugger, action.thread, current)).collect::<Option<_>>()?;
        let holds_others = actions.len() == 1;
        Some(match actions.iter().position(|action| action.steps) {
            Some(index) if holds_others => Self::StepAlone(cores[index]),
            Some(index) => Self::Step(cores[index]),
            None if holds_others && actions[0].thread != ThreadId::Any && listed_cores(debugger).len() > 1 => {
                Self::ContinueAlone(cores[0])
            }
            None => Self::Continue(current),
        })
    }

    /// Returns the core that the movement is to step, if it is a step.
    pub fn stepped_core(self) -> Option<CoreId> {
        match self {
            Self::Step(core) | Self::StepAlone(core) | Self::ReverseStep(core) => Some(core),
            Self::Continue(_) | Self::ContinueAlone(_) | Self::ReverseContinue(_) => None,
        }
    }

    pub fn is_backwards(self) -> bool {
        matches!(self, Self::ReverseContinue(_) | Self::ReverseStep(_))
    }

    pub fn perform(self, session: &Session, points: &Points) -> Result<Stop, Ending> {
        match self {
            Self::Continue(core) => go(session, core, Motion::Resume),
            Self::ContinueAlone(core) => continue_alone(session, core, points),
            Self::Step(core) => step(session, core),
            Self::StepAlone(core) => step_alone(session, core),
            Self::ReverseContinue(core) => go(session, core, Motion::Reverse(None)),
            Self::ReverseStep(core) => go(session, core, Motion::Reverse(Some(Stride::Instruction))),
        }
    }
}

/// Returns the signal that a request has for a thread, in the client's numbering, with the thread's core.
pub(crate) fn signal_of(request: &Resume, selection: &Selection, debugger: &Debugger) -> Option<(CoreId, u8)> {
    match request {
        Resume::Continue(signal) | Resume::Step(signal) => {
            Some((selection.to_step().unwrap_or(selection.current()), (*signal)?))
        }
        Resume::Actions(actions) => {
            actions.iter().find_map(|action| resolve(debugger, action.thread, selection.current()).zip(action.signal))
        }
        Resume::ReverseContinue | Resume::ReverseStep => None,
    }
}

/// Performs a motion with the focus on `core`.
pub(crate) fn go(session: &Session, core: CoreId, motion: Motion) -> Result<Stop, Ending> {
    session.debugger().set_focus(core);
    session.perform(motion)
}

fn step(session: &Session, core: CoreId) -> Result<Stop, Ending> {
    go(session, core, Motion::Step { stride: Stride::Instruction, alone: false })
}

fn step_alone(session: &Session, core: CoreId) -> Result<Stop, Ending> {
    let status = session.debugger().status(core);
    match status {
        Status::Ready | Status::Done | Status::Idle => go(session, core, Motion::OneInstruction),
        // The core waits for the others, so it cannot move unless they run.
        _ => step(session, core),
    }
}

/// Steps one core until it stops for a reason of its own, reaches a breakpoint or finishes.
fn continue_alone(session: &Session, core: CoreId, points: &Points) -> Result<Stop, Ending> {
    loop {
        let stop = step_alone(session, core)?;
        let is_at_breakpoint = stop.pc.is_some_and(|pc| points.has_breakpoint_at(pc.0));
        if stop.reason != Reason::Step
            || stop.change.is_some()
            || is_at_breakpoint
            || session.debugger().status(core) == Status::Done
        {
            return Ok(stop);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew;
    use crate::request::{self, Request};

    #[test]
    fn a_thread_that_a_vcont_leaves_out_is_held() {
        let session = crew();
        for (packet, expected) in [
            ("vCont;c", Some(Movement::Continue(CoreId(1)))),
            ("vCont;c:3", Some(Movement::ContinueAlone(CoreId(2)))),
            ("vCont;c:3;c", Some(Movement::Continue(CoreId(1)))),
            ("vCont;s:3;c", Some(Movement::Step(CoreId(2)))),
            ("vCont;s:3", Some(Movement::StepAlone(CoreId(2)))),
            ("vCont;s:3;c:9", None),
        ] {
            let Some((Request::Resume(resume), _)) = request::parse(packet.as_bytes()) else { panic!("{packet}") };
            let movement = Movement::for_request(&resume, &Selection::new(CoreId(1)), &session.debugger());
            assert_eq!(movement, expected, "{packet}");
        }
    }

    #[test]
    fn a_step_alone_runs_exactly_one_instruction() {
        let session = crew();
        let stop = Movement::StepAlone(CoreId(3)).perform(&session, &Points::default()).ok().unwrap();
        assert_eq!((stop.core, stop.time.0), (CoreId(3), 1));
    }
}
