//! All that decides the future, apart from memory.

use crate::devices::dma::Engines;
use crate::ending::Ending;
use crate::hart::Core;
use crate::os::{Command, Process, Synchronisation};
use crate::scheduler::Scheduler;
use crate::{Config, CoreId, Hook, Time, Xlen};

#[derive(Clone, PartialEq)]
pub(crate) struct State {
    pub time: Time,
    pub cores: Vec<Core>,
    pub scheduler: Scheduler,
    pub dma: Engines,
    pub sync: Synchronisation,
    /// The cores of the current launch, with its threads.
    pub launched: std::ops::Range<u32>,
    /// Where a core may rest in a spin. It is `None` for a whole bare-metal program, whose cores may do so anywhere.
    pub parking_places: Option<std::sync::Arc<[u64]>>,
    pub ending: Ending,
    /// The only core that may hold a load reservation.
    pub last_to_run: CoreId,
    pub exit_code: Option<i32>,
    pub process: Process,
    pub hooks: Vec<Hook>,
    pub command: Option<Command>,
}

impl State {
    pub fn new(xlen: Xlen, config: &Config) -> Self {
        let groups = config.groups.iter().zip(0..).flat_map(|(&count, group)| (0..count).map(move |_| group));
        let cores: Vec<_> = groups.zip(0..).map(|(group, id)| Core::new(CoreId(id), group, xlen, config)).collect();
        Self {
            time: Time(0),
            scheduler: Scheduler::new(config.seed),
            dma: Engines::new(cores.len()),
            sync: Synchronisation::default(),
            launched: 0..0,
            parking_places: None,
            ending: Ending::default(),
            last_to_run: CoreId(0),
            exit_code: None,
            process: Process::default(),
            hooks: Vec::new(),
            command: None,
            cores,
        }
    }

    pub fn has_waiting_cores(&self) -> bool {
        self.cores.iter().any(|core| core.status.is_waiting())
    }

    /// Ends the core's turn after its present instruction.
    pub fn give_way(&mut self, core: CoreId) {
        if self.scheduler.current == core {
            self.scheduler.slice = 0;
        }
    }

    /// The next time at which something happens by itself.
    #[inline]
    pub fn next_due(&self) -> Time {
        let command = self.command.map_or(Time::NEVER, |command| command.due);
        self.dma.next_landing().min(self.next_alarm()).min(command).min(self.closing_time())
    }

    /// Fails the store-conditional that the last core to run may be heading for.
    pub fn drop_reservation(&mut self) {
        self.cores[self.last_to_run.index()].reservation = None;
    }
}
