//! The times of files, for a program that does not see the host's. A file is as old as the machine until the program
//! changes it, and then has the time of the simulated clock. So runs repeat, and going back undoes the times too.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::Clock;
use crate::os::host::file::{Attribute, NewTime, Status, Timestamp};

const START: Timestamp = Timestamp { seconds: Clock::EPOCH as i64, nanoseconds: 0 };

#[derive(Clone, PartialEq)]
pub(in crate::os::linux::files) struct Times {
    /// By a file's id, the times of its last access, modification and change. There is no table if the host's count.
    by_file: Option<Arc<BTreeMap<u64, [Timestamp; 3]>>>,
}

impl Times {
    pub fn new(are_hosts: bool) -> Self {
        Self { by_file: (!are_hosts).then(Arc::default) }
    }

    /// Gives a file that is not the host's its times.
    pub fn of_machine(status: Status) -> Status {
        Status { accessed: START, modified: START, changed: START, ..status }
    }

    /// Gives one of the host's files the times that the program should see.
    pub fn fill(&self, status: Status) -> Status {
        let Some(by_file) = &self.by_file else { return status };
        let [accessed, modified, changed] = by_file.get(&status.id).copied().unwrap_or([START; 3]);
        Status { accessed, modified, changed, ..status }
    }

    pub fn note_creation(&mut self, id: u64, clock: Clock) {
        self.note(id, clock, [NewTime::Now; 2]);
    }

    pub fn note_write(&mut self, id: u64, clock: Clock) {
        self.note(id, clock, [NewTime::Unchanged, NewTime::Now]);
    }

    pub fn note_change(&mut self, id: u64, clock: Clock, attribute: Attribute) {
        match attribute {
            Attribute::Times { accessed, modified } => self.note(id, clock, [accessed, modified]),
            Attribute::Permissions(_) | Attribute::Owner { .. } => self.note(id, clock, [NewTime::Unchanged; 2]),
        }
    }

    fn note(&mut self, id: u64, clock: Clock, [accessed, modified]: [NewTime; 2]) {
        let Some(by_file) = &mut self.by_file else { return };
        let (elapsed, second) = (clock.nanoseconds(), Clock::NANOSECONDS_PER_SECOND);
        let now =
            Timestamp { seconds: START.seconds + (elapsed / second) as i64, nanoseconds: (elapsed % second) as u32 };
        let times = Arc::make_mut(by_file).entry(id).or_insert([START; 3]);
        for (time, new) in times.iter_mut().zip([accessed, modified, NewTime::Now]) {
            match new {
                NewTime::Unchanged => {}
                NewTime::Now => *time = now,
                NewTime::At(given) => *time = given,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_dates_a_file_by_the_simulated_clock_unless_the_hosts_times_count() {
        let mut clock = Clock::default();
        clock.leap_to(2_000_000_007);
        let seen = [false, true].map(|are_hosts| {
            let mut times = Times::new(are_hosts);
            times.note_write(5, clock);
            let Status { accessed, modified, .. } = times.fill(Status { id: 5, ..Status::default() });
            (accessed.seconds, modified.seconds, modified.nanoseconds)
        });
        assert_eq!(seen, [(1_735_689_600, 1_735_689_602, 7), (0, 0, 0)]);
    }
}
