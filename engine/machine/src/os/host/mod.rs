//! What passes between the machine and the world outside it: events, output, requests and their answers, and what an
//! observer is told. These are plain values and queues. They do not depend on the guest services that use them, such as
//! Linux's system calls.

mod event;
mod happening;
mod message;
mod output;
mod process_change;
mod request;

use std::collections::{BTreeMap, VecDeque};

pub use event::{Assertion, Event};
pub(crate) use happening::Happenings;
pub use happening::{Arguments, Happening};
pub use message::{Medium, Message};
pub(crate) use output::OutputMark;
pub use output::{Dump, Output};
pub use process_change::{Ending, Fate, Origin, ProcessChange, ProcessRecord, SignalFrame};
pub use request::{Answer, Effect, FileRequest, HookAccess, Request, errno, file, open};

use crate::base::{CoreId, Fault};

/// What the machine has produced for the outside. The guest cannot read any of it back, so it is not part of the
/// simulated state.
#[derive(Default)]
pub(crate) struct Outbox {
    /// The events that have happened and have not been reported yet, oldest first.
    events: VecDeque<Event>,
    output: Output,
}

impl Outbox {
    /// Queues an event for the run to report.
    pub fn report(&mut self, event: Event) {
        self.events.push_back(event);
    }

    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn events(&self) -> &VecDeque<Event> {
        &self.events
    }

    /// Empties the queue of events, and gives what it held.
    pub fn take_events(&mut self) -> VecDeque<Event> {
        std::mem::take(&mut self.events)
    }

    /// Drops the events for output, warnings and notices to the host, which a replay must not report a second time.
    #[inline]
    pub fn drop_repeated_events(&mut self) {
        self.events.retain(|event| match event {
            Event::Output | Event::Warning(_) => false,
            Event::Request(_, request) => !request.is_notice(),
            _ => true,
        });
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    pub fn output_mut(&mut self) -> &mut Output {
        &mut self.output
    }

    /// Adds bytes to a stream of output, and queues an [`Event::Output`].
    pub fn print(&mut self, to_stderr: bool, bytes: &[u8]) -> Result<(), Fault> {
        self.output.print(to_stderr, bytes)?;
        self.report(Event::Output);
        Ok(())
    }
}

/// The answers from outside that each core's next instruction has been given so far, in the order in which it asked. An
/// instruction that needs an answer, such as a file's contents, pauses the run and is then retried from its start. So
/// it needs its earlier answers again on each try.
#[derive(Clone, Default)]
pub(crate) struct Answers {
    by_core: BTreeMap<CoreId, Given>,
}

#[derive(Clone)]
struct Given {
    answers: Vec<Answer>,
    /// Whether they are for a signal that the core is taking, and not for its instruction.
    is_for_signal: bool,
}

impl Answers {
    pub fn of(&self, core: CoreId) -> &[Answer] {
        self.by_core.get(&core).map_or(&[], |given| &given.answers)
    }

    /// Says whether a core's instruction has had an answer, and so must finish before the core takes a signal.
    pub fn is_begun(&self, core: CoreId) -> bool {
        self.by_core.get(&core).is_some_and(|given| !given.is_for_signal)
    }

    pub fn add(&mut self, core: CoreId, answer: Answer, is_for_signal: bool) {
        self.by_core.entry(core).or_insert(Given { answers: Vec::new(), is_for_signal }).answers.push(answer);
    }

    /// Forgets a core's answers, since it has left the instruction that asked for them.
    pub fn clear(&mut self, core: CoreId) {
        self.by_core.remove(&core);
    }
}
