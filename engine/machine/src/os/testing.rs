//! Stands in for the machine, so that a service can be tested alone.

use kscript_isa::abi;

use super::Context;
use super::host::{Answer, Happenings, Outbox};
use crate::base::{Address, Clock, CoreId};
use crate::hart::Cores;
use crate::memory::{AddressSpace, Memory, Region, RegionKind};

/// The address of a page that a test may read and write.
pub const DATA: u64 = 0x1_0000;

/// Two RV64 cores with one page of memory. The caller is core 0, unless the memory is made to select the other.
pub struct Bench {
    pub cores: Cores,
    pub clock: Clock,
    pub memory: Box<Memory>,
    pub outbox: Outbox,
    pub happenings: Happenings,
    pub answers: Vec<Answer>,
}

impl Bench {
    pub fn new() -> Self {
        let mut memory = Memory::new(AddressSpace::new(2));
        let kind = RegionKind::Segment { write: true, execute: true };
        assert!(memory.map(Region { start: Address(DATA), size: 0x1000, kind }));
        Self {
            cores: Cores::ready(2),
            clock: Clock::default(),
            memory,
            outbox: Outbox::default(),
            happenings: Happenings::new(true),
            answers: Vec::new(),
        }
    }

    pub fn context(&mut self) -> Context<'_> {
        Context::new(&mut self.cores, 2, self.clock, &mut self.memory, &mut self.outbox, &mut self.happenings)
            .with_answers(&self.answers)
    }

    /// Gives a context in which the caller has these arguments from `a0` on.
    pub fn calling(&mut self, arguments: &[u64]) -> Context<'_> {
        for (register, &value) in (abi::A0..).zip(arguments) {
            self.cores[self.memory.selected()].set_x(register, value);
        }
        self.context()
    }

    /// Gives the `a0` of core 0.
    pub fn result(&self) -> i64 {
        self.cores[CoreId(0)].x(abi::A0) as i64
    }

    /// Adds an answer from the host.
    pub fn answer(&mut self, value: i64, bytes: &[u8]) {
        self.answers.push(Answer { value: Some(value), bytes: bytes.to_vec().into(), ..Answer::default() });
    }
}
