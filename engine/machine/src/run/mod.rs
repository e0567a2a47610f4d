//! Runs a system one turn at a time, with its breakpoints and its observers. It knows nothing of the log or of
//! checkpoints: the timeline decides which turns to run.
//!
//! After each turn and each input, the timeline has the system *settled*: the timers that are due go off, and the next
//! core is chosen. A run only ever pauses in a settled system, so where it pauses never changes what follows.

mod reported;

use std::collections::VecDeque;

use crate::base::{Address, CoreId, ProcessId, Time};
use crate::blocks::{Blocks, Breakpoints, Guard, Pause};
use crate::hart::Status;
use crate::memory::Watches;
use crate::observe::{Era, News, Observers, Paused, Turn};
use crate::os::client_requests::CLIENT_REQUEST;
use crate::os::host::{Event, Happenings, ProcessChange};
use crate::system::{Input, InputError, Need, SavedSystem, Service, System, Timer};
use reported::Reported;

/// A system, with all that it takes to run it and that is no part of its state.
pub(crate) struct Runner {
    system: System,
    /// The cache of decoded and translated code, which also holds the breakpoints.
    blocks: Blocks,
    observers: Observers,
    reported: Reported,
}

/// The description of one turn.
#[derive(Clone, Copy)]
pub(crate) struct TurnPlan {
    pub core: CoreId,
    /// The most instructions that may retire.
    pub budget: u64,
    /// Whether a breakpoint on the first instruction is to be ignored.
    pub skips_breakpoint: bool,
    /// Whether the scheduler chose the core, so that the turn counts against its slice.
    pub is_scheduled: bool,
}

/// The breakpoints and watches that have been taken out of a runner for a while.
pub(crate) struct Stops {
    breakpoints: Breakpoints,
    watches: Watches,
}

/// What a runner has reported and has yet to report, set aside for a while.
pub(crate) struct Reports {
    events: VecDeque<Event>,
    reported: Reported,
}

/// These methods run the system.
impl Runner {
    pub fn new(system: System) -> Self {
        let blocks = Blocks::new(system.config().translate);
        let mut runner = Self { system, blocks, observers: Observers::default(), reported: Reported::default() };
        runner.drop_decoded_code();
        runner
    }

    /// Applies an input, and tells the observer of it.
    pub fn perform(&mut self, input: &Input, era: Era) -> Result<(), InputError> {
        self.system.perform(input)?;
        match input {
            Input::Launch(_) => self.reported = Reported::default(),
            Input::Hook(_) => self.drop_decoded_code(),
            _ => {}
        }
        self.show(era, News::Input(input));
        Ok(())
    }

    /// Runs one core until its budget is spent or something pauses it, and queues the events. If the last instruction
    /// was handed to the machine, this says how that went.
    pub fn turn(&mut self, plan: TurnPlan, era: Era) -> Option<Service> {
        let id = plan.core;
        let start = self.system.time();
        let signal = self.system.due_signal(id);
        if let Some(signal) = signal
            && self.reported.mark_signal(self.system.core(id), signal)
        {
            self.report(Event::Process(id, ProcessChange::SignalDue(signal)));
            return None;
        }
        // Taking a signal is a turn with no instruction of the program.
        let pause = self.interpret(if signal.is_some() { TurnPlan { budget: 0, ..plan } } else { plan }, era);
        let pause = if signal.is_some() { Pause::Call } else { pause };
        let pc = Address(self.system.core(id).pc);
        // A child process that returns from the launched function faults there, and Linux ends it.
        let has_returned = pc == self.system.return_address() && self.system.process_of(id) == ProcessId(0);
        let needs_service = matches!(pause, Pause::Call | Pause::Fault(_));
        let interpreted = self.system.time().0 - start.0;
        if plan.is_scheduled {
            let scheduler = self.system.scheduler_mut();
            scheduler.extend_slice(interpreted + u64::from(needs_service && !has_returned));
            // A service may change the schedule, and what it sets must not depend on where the turn began.
            scheduler.spend(interpreted);
        }
        // The instruction may be tried again, and its breakpoint's guard has already been asked.
        if needs_service && signal.is_none() && self.blocks.has_breakpoint(pc.0) {
            self.mark_reported(id);
        }

        let mut happenings = Happenings::new(self.observers.has(era));
        let mut service = None;
        match pause {
            // The return itself is the last instruction, so there is nothing to fetch at the address.
            _ if has_returned => self.system.end_core(id),
            Pause::Spent => {}
            Pause::Noticed => self.report(Event::Noticed),
            Pause::Breakpoint => {
                self.mark_reported(id);
                self.report(Event::Breakpoint(id));
            }
            Pause::Attention(address) => self.system.attend_to_memory(Address(address), None),
            Pause::Call => {
                service = Some(self.system.serve(id, signal.map_or(Need::Call, Need::Signal), &mut happenings))
            }
            Pause::Fault(fault) => service = Some(self.system.serve(id, Need::Fault(*fault), &mut happenings)),
        }
        self.system.attend_to_memory(pc, None);

        let now = self.system.time();
        let retired = now.0 - start.0;
        // A turn that only paused must leave no trace.
        if retired > 0 {
            self.system.note_ran(id);
        }
        if plan.is_scheduled {
            self.system.scheduler_mut().spend(retired - interpreted);
        }
        let has_last_retired = service.map_or(retired > 0, |service| service == Service::Retired);
        let time = Time(now.0 - u64::from(has_last_retired));
        self.show(era, News::Turn { core: id, pc: pc.0, time, happenings: happenings.list() });
        service
    }

    /// Runs a core's instructions for as long as they need nothing of the machine.
    #[inline]
    fn interpret(&mut self, plan: TurnPlan, era: Era) -> Pause {
        self.system.select(plan.core);
        let program = self.system.core(plan.core).owner.program;
        if program != self.blocks.program() {
            // These ranges concern the code that is being put away, which is verified when it is next used.
            while self.system.take_overwritten_code().is_some() {}
            self.blocks.set_program(program, self.system.begin_turn(plan.core).1);
        }
        self.drop_overwritten_code();
        let TurnPlan { core: id, budget, skips_breakpoint, .. } = plan;
        let time = self.system.time();
        if let Some(observer) = self.observers.of(era) {
            observer.before_turn(&self.system);
        }
        let (core, memory) = self.system.begin_turn(id);
        let retired_before = core.retired;
        let turn = Turn { blocks: &mut self.blocks, core, memory, time, budget, skips_breakpoint };
        let Paused(pause) = match self.observers.of(era) {
            Some(observer) => observer.turn(turn),
            None => turn.run_unobserved(),
        };
        let retired = core.retired - retired_before;
        self.system.count_retired(retired);
        pause
    }

    /// Repeats a core's step that failed.
    pub fn retry(&mut self, core: CoreId, era: Era) {
        if let Some(signal) = self.system.due_signal(core) {
            self.reported.mark_signal(self.system.core(core), signal);
        }
        self.turn(TurnPlan { core, budget: 1, skips_breakpoint: true, is_scheduled: false }, era);
    }

    /// Lets the timers that are due go off, and chooses the core for the next turn.
    pub fn settle(&mut self, era: Era) {
        if self.system.is_closed() {
            return;
        }
        self.system.notice_return();
        while let Some(timer) = self.system.due_timer() {
            match timer {
                Timer::Closing => return self.system.close_launch(),
                Timer::Landing => self.system.land_next_transfer(),
                Timer::Alarm => _ = self.system.ring_alarm(),
                Timer::Htif => self.serve_htif(era),
            }
        }
        self.end_parked_core();
        // While no core is ready, nothing can happen before the next timer, so the clock leaps to it.
        while !self.system.choose_core() {
            if self.system.closes_before_next_alarm() {
                return self.system.close_launch();
            }
            if !self.system.ring_alarm() {
                return self.finish_launch(era);
            }
        }
    }

    /// Ends the current core if it is found parked at the end of its slice.
    #[inline]
    fn end_parked_core(&mut self) {
        if self.system.scheduler().slice() > 0 {
            return;
        }
        self.drop_overwritten_code();
        let id = self.system.current_core();
        // The decoded code rules out most instructions cheaply.
        if self.blocks.may_jump_to_itself(self.system.core(id).pc) && self.system.is_parked(id) {
            self.system.end_core(id);
        }
    }

    /// Does what is left when no core will ever run again. In a deadlock the transfers stay in flight, to be shown.
    fn finish_launch(&mut self, era: Era) {
        self.serve_htif(era);
        if !self.system.has_waiting_cores() {
            self.system.land_all_transfers();
        }
    }

    /// Serves any HTIF command that waits. The observer sees that as a turn of the core that wrote the command.
    fn serve_htif(&mut self, era: Era) {
        let mut happenings = Happenings::new(self.observers.has(era));
        if let Some(core) = self.system.serve_htif(&mut happenings) {
            let (pc, time) = (self.system.core(core).pc, self.system.time());
            self.show(era, News::Turn { core, pc, time, happenings: happenings.list() });
        }
    }

    #[inline]
    fn show(&mut self, era: Era, news: News) {
        if let Some(observer) = self.observers.of(era)
            && let Some(event) = observer.notice(&self.system, news)
        {
            self.report(event);
        }
    }

    #[inline]
    fn drop_overwritten_code(&mut self) {
        while let Some(bytes) = self.system.take_overwritten_code() {
            self.blocks.invalidate(bytes);
        }
    }

    fn drop_decoded_code(&mut self) {
        let mut served = self.system.hooks().encodings();
        served.extend(self.system.config().linux.answers_valgrind.then_some(CLIENT_REQUEST));
        self.blocks.reset(served);
    }

    /// Moves the system to a saved moment.
    pub fn restore(&mut self, saved: &SavedSystem) {
        if !self.system.restore(saved) {
            self.drop_decoded_code();
        }
    }

    /// Forgets the output after the present. The observers go too, since they have seen what is now undone.
    pub fn drop_future(&mut self) {
        self.system.outbox_mut().output_mut().drop_future();
        self.observers = Observers::default();
    }

    #[inline]
    pub fn system(&self) -> &System {
        &self.system
    }

    #[inline]
    pub fn system_mut(&mut self) -> &mut System {
        &mut self.system
    }

    #[inline]
    pub fn observers(&self) -> &Observers {
        &self.observers
    }

    pub fn observers_mut(&mut self) -> &mut Observers {
        &mut self.observers
    }

    pub fn translated_instructions(&self) -> u64 {
        self.blocks.translated_instructions()
    }
}

/// These methods decide where a run pauses, and what it reports.
impl Runner {
    /// Sets a breakpoint. With a guard, the run pauses there only if the guard says so.
    pub fn set_breakpoint(&mut self, address: Address, guard: Option<Guard>) {
        self.blocks.set_breakpoint(address.0, Some(guard));
    }

    pub fn set_substitutes(&mut self, substitutes: &[(u64, u32)]) {
        self.blocks.set_substitutes(substitutes);
    }

    pub fn remove_breakpoint(&mut self, address: Address) {
        self.blocks.set_breakpoint(address.0, None);
    }

    /// Says whether a core's next step is an instruction that has a breakpoint.
    pub fn is_at_breakpoint(&self, id: CoreId) -> bool {
        self.blocks.has_breakpoint(self.system.core(id).pc) && self.system.due_signal(id).is_none()
    }

    /// Says whether a core has been reported where it is now.
    #[inline]
    pub fn is_reported(&self, id: CoreId) -> bool {
        self.reported.has(self.system.core(id))
    }

    /// Records that a core has been reported where it is now, so that it can go on from there.
    pub fn mark_reported(&mut self, id: CoreId) {
        self.reported.mark(self.system.core(id));
    }

    /// Lets a core leave its present place unreported, unless a breakpoint there has yet to be reported. It says
    /// whether the core may leave.
    pub fn pass(&mut self, id: CoreId) -> bool {
        let owes_report = self.system.status(id) == Status::Ready && self.is_at_breakpoint(id) && !self.is_reported(id);
        if !owes_report {
            self.mark_reported(id);
        }
        !owes_report
    }

    /// Queues an event for the run to report.
    pub fn report(&mut self, event: Event) {
        self.system.outbox_mut().report(event);
    }

    /// Queues several events, in order.
    pub fn report_all(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.report(event);
        }
    }

    /// Drops the queued events, and forgets where the cores have been reported.
    pub fn clear_reports(&mut self) {
        self.system.outbox_mut().take_events();
        self.reported = Reported::default();
    }

    /// Takes away the queued events, and notes where the cores have been reported.
    pub fn set_reports_aside(&mut self) -> Reports {
        Reports { events: self.system.outbox_mut().take_events(), reported: self.reported.clone() }
    }

    /// Puts back the reports that were set aside, in place of any since.
    pub fn restore_reports(&mut self, reports: Reports) {
        self.clear_reports();
        self.report_all(reports.events);
        self.reported = reports.reported;
    }

    /// Takes away all the breakpoints and watches.
    pub fn lift_stops(&mut self) -> Stops {
        Stops { breakpoints: self.blocks.replace_breakpoints(Breakpoints::new()), watches: self.system.lift_watches() }
    }

    /// Puts back the breakpoints and watches that were lifted, in place of any since.
    pub fn restore_stops(&mut self, stops: Stops) {
        self.blocks.replace_breakpoints(stops.breakpoints);
        self.system.restore_watches(stops.watches);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::base::{Config, Fault};
    use crate::hart::Register;
    use crate::loader::Launch;
    use crate::loader::testing::{CODE, NOP, RET, image};

    const ECALL: u32 = 0x0000_0073;
    const A0: Register = Register::X(10);
    const A7: Register = Register::X(17);

    fn launched(code: &[u32], cores: u32, registers: &[(Register, u64)]) -> Runner {
        let config = Config { groups: vec![cores.into()], ..Config::default() };
        let mut runner = Runner::new(System::new(&image(code), config).unwrap());
        let launch = Launch { cores: 0..cores, entry: Address(CODE), registers: registers.into(), ..Launch::default() };
        runner.perform(&Input::Launch(Arc::new(launch)), Era::Frontier).unwrap();
        runner.settle(Era::Frontier);
        runner
    }

    /// Runs the scheduled core's turn, and gives the first event that it leaves.
    fn turn(runner: &mut Runner) -> Option<Event> {
        let core = runner.system().current_core();
        let plan = TurnPlan { core, budget: 100, skips_breakpoint: runner.is_reported(core), is_scheduled: true };
        runner.turn(plan, Era::Frontier);
        runner.settle(Era::Frontier);
        runner.system_mut().outbox_mut().next_event()
    }

    #[test]
    fn a_breakpoint_is_reported_once_and_a_return_ends_the_core() {
        let mut runner = launched(&[NOP, NOP, RET], 1, &[]);
        runner.set_breakpoint(Address(CODE + 4), None);
        assert_eq!(turn(&mut runner), Some(Event::Breakpoint(CoreId(0))));
        assert_eq!(turn(&mut runner), None);
        assert_eq!((runner.system().time(), runner.system().is_over()), (Time(3), true));
    }

    #[test]
    fn a_core_waits_at_the_barrier_until_the_other_arrives() {
        const KS_BARRIER: u64 = 0x7005;
        let mut runner = launched(&[ECALL, RET], 2, &[(A7, KS_BARRIER)]);
        let place = |runner: &Runner| (runner.system().status(CoreId(0)), runner.system().core(CoreId(0)).pc);
        turn(&mut runner);
        assert_eq!(place(&runner), (Status::AtBarrier, CODE));
        turn(&mut runner);
        assert_eq!(place(&runner), (Status::Ready, CODE + 4));
    }

    #[test]
    fn a_pause_before_a_fork_does_not_change_the_schedule() {
        const CLONE: u64 = 220;
        const SIGCHLD: u64 = 17;
        let [straight, paused] = [false, true].map(|pauses| {
            let mut runner = launched(&[NOP, NOP, ECALL, NOP], 1, &[(A7, CLONE), (A0, SIGCHLD)]);
            if pauses {
                runner.set_breakpoint(Address(CODE + 4), None);
                assert_eq!(turn(&mut runner), Some(Event::Breakpoint(CoreId(0))));
            }
            turn(&mut runner);
            assert_eq!((runner.system().time(), runner.system().core_count()), (Time(3), 2));
            runner.system().scheduler().clone()
        });
        assert!(straight == paused);
    }

    #[test]
    fn a_call_that_faults_does_not_retire() {
        const KS_SIGNAL: u64 = 0x7006;
        let mut runner = launched(&[ECALL], 1, &[(A7, KS_SIGNAL), (A0, 256)]);
        let fault = Fault::OutOfRange { what: "flag", value: 256, last: 255 };
        assert_eq!(turn(&mut runner), Some(Event::Fault(CoreId(0), fault)));
        assert_eq!((runner.system().time(), runner.system().register(CoreId(0), A0)), (Time(0), Some(256)));
    }

    #[test]
    fn code_that_is_overwritten_from_outside_is_decoded_again() {
        const JUMP_TO_ITSELF: u32 = 0x0000_006f;
        let mut runner = launched(&[JUMP_TO_ITSELF], 1, &[]);
        turn(&mut runner);
        let write = Input::Write { core: CoreId(0), address: Address(CODE), bytes: RET.to_le_bytes().to_vec().into() };
        runner.perform(&write, Era::Frontier).unwrap();
        turn(&mut runner);
        assert_eq!((runner.system().time(), runner.system().is_over()), (Time(101), true));
    }
}
