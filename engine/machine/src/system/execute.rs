//! What a run needs of the system besides the interpreter: serving instructions, landing transfers, ringing alarms and
//! choosing the next core.
//!
//! Each method is one step, which carries what one part of the state has decided over to the others. The runner puts
//! the steps in order.

use kscript_isa::{Flow, decode, length};

use super::System;
use crate::base::{Address, CoreId, Fault};
use crate::devices::{Dma, Flags, Landing, Transfer};
use crate::hart::{Core, Status};
use crate::interpreter::fetch;
use crate::memory::{Memory, WatchHit, WatchedWrite};
use crate::os::host::{Effect, Event, Happening, Happenings};
use crate::os::htif::TOHOST;
use crate::os::{self, Completion, Context, Served, Unserved};

/// Why a core needs the machine.
pub(crate) enum Need {
    /// The instruction at its pc asks to be served.
    Call,
    /// That instruction has raised this fault.
    Fault(Fault),
    /// The core takes this signal before that instruction.
    Signal(u8),
}

/// How serving an instruction ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    Retired,
    /// The instruction has faulted, or was a failed assertion.
    Failed,
    /// The instruction needs an answer from outside.
    Asked,
}

/// What one instruction or one transfer wrote to watched memory.
pub(crate) struct StoreRecord {
    pub core: CoreId,
    /// The address of the instruction, or of the call that started the transfer.
    pub pc: Address,
    pub landing: Option<Landing>,
    pub is_atomic: bool,
    pub writes: Vec<WatchedWrite>,
}

/// These methods make up a core's turn.
impl System {
    /// Selects the core whose turn is about to begin. Decoded code may then have to be dropped.
    #[inline]
    pub(crate) fn select(&mut self, id: CoreId) {
        self.memory.select(id);
    }

    /// Lends the selected core and the memory to the interpreter. [`Self::count_retired`] must then be told how far it got.
    #[inline]
    pub(crate) fn begin_turn(&mut self, id: CoreId) -> (&mut Core, &mut Memory) {
        let core = &mut self.state.cores[id];
        core.set_clock(self.state.clock.nanoseconds());
        (core, &mut self.memory)
    }

    #[inline]
    pub(crate) fn count_retired(&mut self, instructions: u64) {
        self.state.clock.advance(instructions);
    }

    /// Records that a core has retired some instructions in its turn.
    #[inline]
    pub(crate) fn note_ran(&mut self, id: CoreId) {
        self.state.cores.note_ran(id);
    }

    pub(crate) fn end_core(&mut self, id: CoreId) {
        self.state.cores.end(id);
    }

    /// Does what the core whose turn it is needs of the machine. If that succeeds, it counts as one instruction.
    pub(crate) fn serve(&mut self, id: CoreId, need: Need, happenings: &mut Happenings) -> Service {
        let event = match self.try_to_serve(id, need, happenings) {
            Ok(()) => {
                self.state.answers.0.clear(id);
                self.state.cores[id].retired += 1;
                self.count_retired(1);
                return Service::Retired;
            }
            Err(Unserved::Request(request)) => {
                // What the instruction read in order to ask, it will read again.
                self.memory.discard_hits();
                self.outbox.report(Event::Request(id, request));
                return Service::Asked;
            }
            // Only Linux's calls can sleep. Any other is tried again in the core's next turn.
            Err(Unserved::Blocked(_)) => {
                self.state.scheduler.give_way(id);
                self.state.answers.0.clear(id);
                self.state.cores[id].retired += 1;
                self.count_retired(1);
                return Service::Retired;
            }
            Err(Unserved::Assert(assertion)) => Event::Assert(id, assertion),
            Err(Unserved::Fault(fault)) => {
                happenings.push(Happening::Fault(fault.clone()));
                Event::Fault(id, fault)
            }
        };
        self.state.answers.0.clear(id);
        self.outbox.report(event);
        Service::Failed
    }

    fn try_to_serve(&mut self, id: CoreId, need: Need, happenings: &mut Happenings) -> Served<()> {
        let pc = self.core(id).pc;
        let bits = fetch(&self.memory, id, pc).unwrap_or(0);
        let next_pc = self.xlen().unsigned(pc.wrapping_add(length(bits as u16).into()));

        let team_size = self.team_size();
        let state = &mut self.state;
        let (old_count, next_core) = (state.cores.count(), state.cores.launched_ids().end);
        let mut cx =
            Context::new(&mut state.cores, team_size, state.clock, &mut self.memory, &mut self.outbox, happenings)
                .with_answers(state.answers.0.of(id));
        let completion = match need {
            Need::Call => state.os.serve(&mut cx, &state.hooks, bits, None),
            Need::Fault(fault) => state.os.serve(&mut cx, &state.hooks, bits, Some(fault)),
            Need::Signal(signal) => state.os.linux_mut().take_signal(&mut cx, signal),
        };
        if state.cores.count() > old_count {
            // The service has started a thread or a process on a new core.
            state.dma.grow(state.cores.count());
            self.memory.set_core_count(state.cores.count());
        }
        if state.cores.launched_ids().end > next_core && state.cores.has_processes() {
            state.scheduler.note_fork(&state.cores, CoreId(next_core));
        }
        Ok(self.complete(id, completion?, next_pc, happenings)?)
    }

    fn complete(
        &mut self,
        id: CoreId,
        how: Completion,
        next_pc: u64,
        happenings: &mut Happenings,
    ) -> Result<(), Fault> {
        match how {
            Completion::Next => self.state.cores[id].pc = next_pc,
            Completion::Jump(target) => self.state.cores[id].pc = target,
            Completion::Suspend(status) => self.state.cores[id].suspend(status, next_pc),
            Completion::Yield => {
                self.state.scheduler.give_way(id);
                self.state.cores[id].pc = next_pc;
            }
            Completion::ExitThread(code) => {
                self.state.launch.note_exit(code);
                self.end_core(id);
            }
            Completion::ExitFirstProcess(code) => self.state.launch.note_program_exit(code, self.program.kind()),
            Completion::ExitProgram(code) => self.exit_program(code),
            Completion::Effects { effects, result } => {
                let mut stopped = None;
                for effect in &effects {
                    stopped = self.take_effect(id, effect, happenings)?;
                    if stopped.is_some() {
                        break;
                    }
                }
                let core = &mut self.state.cores[id];
                if let Some((register, value)) = result {
                    core.set_register(register, value);
                }
                match stopped {
                    Some(status) => core.suspend(status, next_pc),
                    None => core.pc = next_pc,
                }
            }
        }
        Ok(())
    }

    /// Does what a core asks of the devices. If the core cannot go on at once, this gives the status that it stops in.
    fn take_effect(
        &mut self,
        id: CoreId,
        effect: &Effect,
        happenings: &mut Happenings,
    ) -> Result<Option<Status>, Fault> {
        match *effect {
            Effect::Dma { to, to_stride, from, from_stride, row_bytes, rows, tag } => {
                let transfer = Transfer {
                    core: id,
                    pc: self.core(id).pc,
                    started: self.time(),
                    tag: Dma::tag(tag)?,
                    to: self.xlen().unsigned(to),
                    to_stride: to_stride as u64,
                    from: self.xlen().unsigned(from),
                    from_stride: from_stride as u64,
                    row_bytes,
                    rows,
                };
                self.state.dma.check(&transfer, &self.memory)?;
                happenings.push(Happening::Transfer(transfer.clone()));
                let lands = self.state.scheduler.landing_time(transfer.started);
                self.state.dma.start(transfer, lands);
            }
            Effect::DmaWait(tag) => {
                let tag = Dma::tag(tag)?;
                happenings.push(Happening::Awaited { tag });
                self.land_transfers_of(id, Some(tag));
            }
            Effect::Signal(flag) => {
                let flag = Flags::number(flag)?;
                happenings.push(Happening::Signal(flag));
                self.state.flags.signal(&mut self.state.cores, flag);
            }
            Effect::Wait(flag) => {
                let flag = Flags::number(flag)?;
                happenings.push(Happening::Wait(flag));
                return Ok(self.state.flags.wait(id, flag));
            }
            Effect::Barrier => {
                happenings.push(Happening::Barrier);
                let team_size = self.team_size();
                return Ok(self.state.barrier.arrive(&mut self.state.cores, team_size));
            }
            Effect::Print(ref bytes) => {
                self.outbox.print(false, bytes)?;
                happenings.push(Happening::Printed);
            }
            Effect::Exit(code) => {
                self.exit_program(code);
                return Ok(Some(Status::Done));
            }
        }
        Ok(None)
    }

    fn exit_program(&mut self, code: u8) {
        self.state.launch.note_program_exit(code, self.program.kind());
        self.state.cores.end_launched();
        self.state.os.end_program();
    }

    /// Deals with the watched memory and the decoded code that were touched by the instruction at `pc`, or by a
    /// transfer that it started.
    #[inline]
    pub(crate) fn attend_to_memory(&mut self, pc: Address, transfer: Option<&Transfer>) {
        let Some(attention) = self.memory.take_attention() else { return };
        self.overwritten_code.extend(attention.overwritten_code);
        self.record_store(pc, transfer, attention.writes);
        for hit in attention.hits {
            if hit.id == TOHOST {
                self.state.os.note_htif_store(&hit, self.state.clock.time());
            } else {
                self.outbox.report(Event::Watch(WatchHit { pc, by_transfer: transfer.is_some(), ..hit }));
            }
        }
    }

    fn record_store(&mut self, pc: Address, transfer: Option<&Transfer>, mut writes: Vec<WatchedWrite>) {
        writes.retain(|write| write.watch != TOHOST);
        if writes.is_empty() {
            return;
        }
        let core = self.memory.selected();
        let number = self.state.dma.landed();
        let landing = transfer.map(|transfer| Landing { transfer: transfer.clone().into(), number });
        let instruction = fetch(&self.memory, core, pc.0).ok().and_then(|bits| decode(self.xlen(), bits));
        let is_atomic = instruction.is_some_and(|instruction| instruction.row.flow == Flow::Atomic);
        self.stores.push(StoreRecord { core, pc, landing, is_atomic, writes });
    }
}

/// These methods do what happens between turns.
impl System {
    /// Starts the threads' grace period, if the launched function has just returned on its last core.
    #[inline]
    pub(crate) fn notice_return(&mut self) {
        let return_address = self.return_address();
        self.state.launch.notice_return(&self.state.cores, return_address, self.state.clock);
    }

    /// Says whether the grace period will be up before any sleeping thread wakes.
    pub(crate) fn closes_before_next_alarm(&self) -> bool {
        self.state.launch.closing_time(self.state.clock) < self.state.os.linux().next_alarm(self.state.clock)
    }

    /// Ends a launch whose function has returned, and leaves its threads where they are.
    pub(crate) fn close_launch(&mut self) {
        self.state.launch.close();
        self.land_all_transfers();
    }

    /// Lets the next alarm go off, even if the clock must leap to it. It gives `false` if no alarm is set.
    pub(crate) fn ring_alarm(&mut self) -> bool {
        self.state.os.linux_mut().ring_alarm(&mut self.state.cores, &mut self.state.clock, &mut self.outbox)
    }

    /// Serves the HTIF command that waits, if there is one, and gives the core that wrote it.
    pub(crate) fn serve_htif(&mut self, happenings: &mut Happenings) -> Option<CoreId> {
        let command = self.state.os.take_htif_command()?;
        let id = command.core();
        self.memory.select(id);
        let team_size = self.team_size();
        let state = &mut self.state;
        let mut cx =
            Context::new(&mut state.cores, team_size, state.clock, &mut self.memory, &mut self.outbox, happenings);
        let outcome = state.os.serve_htif(&mut cx, command);
        if let Some(code) = outcome.exit_code {
            self.exit_program(code);
        }
        if let Some(fault) = outcome.fault {
            self.outbox.report(Event::Fault(id, fault));
        }
        self.attend_to_memory(Address(self.core(id).pc), None);
        Some(id)
    }

    /// Says whether a core is parked: it spins on a jump to itself, in a place that allows this, after another core
    /// has ended.
    pub(crate) fn is_parked(&self, id: CoreId) -> bool {
        let pc = self.core(id).pc;
        self.may_park(id)
            && os::jump_target(&self.memory, id, self.xlen(), pc) == Some(pc)
            && self.launched().any(|core| self.status(core) == Status::Done)
    }

    /// Has the scheduler choose the core for the next turn. It gives `false` if no core is ready.
    #[inline]
    pub(crate) fn choose_core(&mut self) -> bool {
        self.state.scheduler.choose(&self.state.cores)
    }

    /// Lands the transfer that is the next to be due.
    pub(crate) fn land_next_transfer(&mut self) {
        if let Some(transfer) = self.state.dma.take_next() {
            self.land(&transfer);
        }
    }

    /// Lands all the transfers that the launch has left in flight.
    pub(crate) fn land_all_transfers(&mut self) {
        for core in self.launched() {
            self.land_transfers_of(core, None);
        }
    }

    /// Lands a core's transfers with this tag, or all of them, in the order that the scheduler chooses.
    fn land_transfers_of(&mut self, core: CoreId, tag: Option<u8>) {
        let mut transfers = self.state.dma.take(core, tag);
        self.state.scheduler.order_landings(&mut transfers);
        for transfer in &transfers {
            self.land(transfer);
        }
    }

    fn land(&mut self, transfer: &Transfer) {
        // A transfer may write a reserved word. In the middle of a turn, the running core may hold the reservation.
        self.state.cores[self.memory.selected()].reservation = None;
        self.state.cores.drop_reservation();
        if let Err(fault) = self.state.dma.land(transfer, &mut self.memory) {
            self.outbox.report(Event::Fault(transfer.core, fault));
        }
        self.attend_to_memory(Address(transfer.pc), Some(transfer));
    }
}
