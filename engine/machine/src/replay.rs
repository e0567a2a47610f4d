//! Repeats a run on a new machine, from its log.

use std::collections::VecDeque;

use crate::{Config, ConfigError, Event, Image, Input, Logged, Machine, Run, Time};

/// The inputs that are still to come.
pub struct Replay(VecDeque<Logged>);

impl Machine {
    /// A machine as this one was when it was made, and what takes it through the same run.
    pub fn replay(&self, image: &Image) -> Result<(Self, Replay), ConfigError> {
        Ok((Self::new(image, Config::clone(&self.config))?, Replay(self.log.clone().into())))
    }
}

impl Replay {
    /// Goes on to `time`, with all the inputs at that time. Call it until it gives no event.
    pub fn advance(&mut self, machine: &mut Machine, time: Time) -> Option<Event> {
        loop {
            if let Some(event) = machine.events.pop_front() {
                return Some(event);
            }
            match self.0.front_mut() {
                Some(Logged { time: due, input }) if *due <= machine.time() => match input {
                    Input::Alone { instructions: 1.., .. } if machine.time() >= time => return None,
                    // One at a time, so that no event is lost and `time` is not passed.
                    Input::Alone { core, instructions: left @ 1.. } => {
                        *left -= 1;
                        machine.repeat_alone(*core, 1);
                    }
                    _ => _ = self.0.pop_front().map(|logged| machine.apply(logged.input)),
                },
                _ if machine.time() >= time => return None,
                next => {
                    let until = next.map_or(time, |logged| logged.time.min(time));
                    match machine.run(Run::until(until)) {
                        Event::TimeReached => {}
                        Event::Done | Event::Deadlock if machine.time() >= until => {}
                        Event::Done | Event::Fault(..) | Event::Assert(..) | Event::Request(..) => return None,
                        Event::Deadlock if machine.status(machine.current_core()) != crate::Status::Ready => {
                            return None;
                        }
                        event => return Some(event),
                    }
                }
            }
        }
    }
}
