//! Follows what the calling convention lets each call change, and what it must restore.
//!
//! A function is held to the convention only where its caller has no way to know better. So two pieces of assembly may
//! agree on anything, and a compiler may use what it knows about a function of the same unit. This module must not know
//! how a breach is reported.

use kscript_isa::abi::{SAVED, SP};
use kscript_isa::{Flow, Link, Linkage, Opcode, Operand, decode};
use kscript_machine::observe::{DeferredCall, View};
use kscript_machine::{CoreId, Register, System, Time};

use crate::checker::monitor::Monitor;
use crate::events::Event;
use crate::guest::Moment;
use crate::guest::bytes::low_bytes;
use crate::guest::opcodes::{CONFIGURATION_REACH, depends_on_configuration};
use crate::guest::registers::{Slot, jump_target, unsigned};
use crate::program::{Owner, Program};
use crate::report::{Breach, Kind};
use crate::shadow::{Cause, ExecutionPoint, Origin, Plane, ScalarTaints, VectorTaints, each_register};

/// The vector registers that a function which takes or returns vectors must restore.
const SAVED_VECTORS: [u8; 15] = [1, 2, 3, 4, 5, 6, 7, 24, 25, 26, 27, 28, 29, 30, 31];
/// A core keeps a record of this many of its innermost calls.
const RECORDS: usize = 256;
/// A core remembers this many of the wrong values that have been reported.
const MAX_REPORTED: usize = 48;
const VECTOR_REGISTERS: usize = 32;

/// The state of a core at a call.
#[derive(Clone, Default)]
struct Record {
    /// The depth of the callee. A deeper call takes over the record of the call that is [`RECORDS`] levels further out.
    depth: usize,
    return_address: u64,
    sp: u64,
    /// The target of the call, which may be a stub.
    callee: u64,
    called_at: Time,
    stack_leaps: u32,
    configuration: u64,
    /// Whether `integers` and `floats` are this call's. They are not kept for a library's function.
    has_registers: bool,
    integers: [u64; SAVED.len()],
    floats: [u64; SAVED.len()],
    /// The vector registers before the first vector instruction of a callee that takes or returns vectors. For any
    /// other callee this is empty.
    vectors: Vec<u8>,
}

/// One core's side of the calling convention.
#[derive(Clone)]
pub struct Convention {
    /// The record of each open call, by the depth of its callee.
    records: Vec<Record>,
    /// The wrong values that have been reported, which a function's callers then return with too.
    reported: Vec<(Register, u64)>,
    /// When an instruction last had each vector register as the first of its destination.
    written_at: [Time; VECTOR_REGISTERS],
    /// When the latest vector instruction ran, other than those that translated code has followed since.
    last_used_at: Time,
    /// When all the vector registers were last made undefined.
    lost_at: Time,
}

impl Default for Convention {
    fn default() -> Self {
        let (records, reported, never) = (Vec::new(), Vec::new(), Time(0));
        Self { records, reported, written_at: [never; VECTOR_REGISTERS], last_used_at: never, lost_at: never }
    }
}

impl Convention {
    #[inline(always)]
    fn record(&mut self, depth: usize) -> &mut Record {
        let index = depth % RECORDS;
        if self.records.len() <= index {
            std::hint::cold_path();
            self.records.resize(index + 1, Record::default());
        }
        &mut self.records[index]
    }

    /// Notes that a launch has called a function.
    pub fn follow_launch(&mut self, system: &System, core: CoreId, callee: u64, stack_leaps: u32) {
        let read = |register| system.register(core, register).unwrap_or(0);
        let integer = |number| system.xlen().unsigned(read(Register::X(number)));
        *self.record(0) = Record {
            depth: 0,
            return_address: system.return_address().0,
            sp: integer(SP),
            callee,
            called_at: system.time(),
            stack_leaps,
            configuration: 0,
            has_registers: true,
            integers: SAVED.map(|number| system.xlen().signed(read(Register::X(number)))),
            floats: SAVED.map(|number| read(Register::F(number))),
            vectors: Vec::new(),
        };
    }

    #[inline(always)]
    pub fn note_vector_instruction(&mut self, view: &View, monitor: &mut Monitor) {
        let row = view.op.row;
        let writes_vector = row.flow != Flow::Store && !matches!(row.form.rd, Operand::X | Operand::F);
        if writes_vector {
            self.written_at[usize::from(view.op.rd) % VECTOR_REGISTERS] = view.time;
        }
        self.last_used_at = view.time;
        monitor.context_mut().calls_mut().selected_mut().note_vector_instruction();
        if monitor.frame().passes_vectors {
            let depth = monitor.context().calls().depth();
            let record = self.record(depth);
            if record.depth == depth && record.has_registers && record.vectors.is_empty() {
                record.vectors.extend(view.vectors());
            }
        }
    }

    /// Notes that instructions have had these vector registers as the first of their destinations.
    pub fn note_vector_results(&mut self, registers: u32, time: Time) {
        each_register(registers).for_each(|register| self.written_at[register] = time);
    }

    /// Checks a jump that is about to run, if it returns from the latest call. It then gives the depth of the callee,
    /// unless that takes or returns vectors.
    #[inline(always)]
    pub fn check_return(&mut self, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Option<usize> {
        if view.op.linkage() != Linkage::RETURN {
            return None;
        }
        let depth = monitor.context().calls().depth();
        let record = self.records.get(depth % RECORDS)?;
        if record.depth != depth || record.return_address != view.address() {
            return None;
        }
        let is_same_stack = record.sp == unsigned(view, SP);
        if record.has_registers && (!is_same_stack || has_changed_saved_registers(record, view)) {
            self.judge(record.clone(), view, scalars, monitor);
        } else if !record.vectors.is_empty() {
            judge_vectors(record, view, monitor);
        }
        (is_same_stack && !monitor.frame().passes_vectors).then_some(depth)
    }

    /// Deals with a function that returns with other values in `sp` or in callee-saved registers than it was given.
    #[cold]
    fn judge(&mut self, record: Record, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) {
        let sp = unsigned(view, SP);
        let stack_leaps = monitor.context().calls().stack_leaps();
        let context = monitor.context();
        let program = context.program();
        let (caller, callee) =
            (program.function_at(record.return_address.wrapping_sub(1)), program.function_at(record.callee));
        let is_from_outside = program.owner_of(record.callee) == Owner::Stub
            || program.owner_of(record.return_address) != Owner::User
            || context.calls().depth() == 0;
        let is_bound = is_from_outside || callee.is_global || caller.unit.is_some();
        // Two coroutines may switch at the same call, each with its own stack and registers.
        let is_switch = sp != record.sp && stack_leaps != record.stack_leaps;
        if !context.frame().is_user_code || !is_bound || is_switch {
            return;
        }
        // A compiler that allocates registers across functions may let a local one keep none, and then relies on none.
        let may_be_agreed =
            !is_from_outside && !callee.is_global && callee.unit.is_some() && callee.unit == caller.unit;
        let float_bits = match program.float_abi_bytes.min(8) {
            0 => 0,
            bytes => low_bytes(bytes),
        };
        let integers = SAVED
            .iter()
            .zip(record.integers)
            .map(|(&n, before)| (Register::X(n), view.xlen().unsigned(before), unsigned(view, n)));
        let floats = SAVED
            .iter()
            .zip(record.floats)
            .map(|(&n, before)| (Register::F(n), before & float_bits, view.f(n) & float_bits));
        // With `sp` wrong, the other registers have been restored from the wrong places.
        let changed: Vec<_> = match sp == record.sp {
            true => integers.chain(floats).filter(|(_, before, after)| before != after).collect(),
            false => vec![(Register::SP, record.sp, sp)],
        };
        let origin = origin_of_loss(record.called_at, record.return_address, monitor);
        let mut is_first = true;
        for (register, before, after) in changed {
            // An error in `sp` is passed up as a difference, and any other as a value.
            let error = (register, if register == Register::SP { after.wrapping_sub(before) } else { after });
            if self.reported.contains(&error) {
                continue;
            }
            if may_be_agreed && register != Register::SP {
                scalars.set_plane(Slot::of_register(register), Plane::Undefined, u64::MAX, origin);
                continue;
            }
            if self.reported.len() == MAX_REPORTED {
                self.reported.remove(0);
            }
            self.reported.push(error);
            if std::mem::take(&mut is_first) {
                monitor.emit(Event::Breach(Breach { register, before, after, called_at: record.called_at }));
            }
        }
    }

    /// Follows a jump that the call stack has just taken in. `ended_call` is what [`Self::check_return`] gave for it.
    #[inline(always)]
    pub fn follow_jump(
        &mut self,
        view: &View,
        ended_call: Option<usize>,
        vectors: &mut VectorTaints,
        monitor: &mut Monitor,
    ) {
        let frame = monitor.frame();
        if let Some(depth) = ended_call {
            if frame.is_user_code
                && view.vlmax() != 0
                && (frame.uses_vectors || may_rely_on_configuration(view, view.address(), monitor))
            {
                self.resume(view, depth, vectors, monitor);
            }
        } else if view.op.linkage().calls == Some(Link::Standard) && monitor.reporter().wants(Kind::Abi) {
            let mut call = DeferredCall::default();
            (call.return_address, call.target) = (view.op.next_pc(), jump_target(view));
            (call.sp, call.time, call.configuration) = (unsigned(view, SP), view.time, view.configuration());
            if let Some(record) = self.open_record(&call, monitor) {
                record.integers = SAVED.map(|number| view.x(number));
                record.floats = SAVED.map(|number| view.f(number));
            }
        }
    }

    /// Follows a deferred call that the call stack has just taken in.
    #[inline(always)]
    pub fn follow_deferred_call(&mut self, call: &DeferredCall, monitor: &Monitor) {
        if monitor.reporter().wants(Kind::Abi)
            && let Some(record) = self.open_record(call, monitor)
        {
            (record.integers, record.floats) = (call.integers, call.floats);
        }
    }

    /// Starts the record of the latest call, and returns it if it must be given the registers.
    #[inline(always)]
    fn open_record(&mut self, call: &DeferredCall, monitor: &Monitor) -> Option<&mut Record> {
        let calls = monitor.context().calls();
        let record = self.record(calls.depth());
        record.depth = calls.depth();
        record.return_address = call.return_address;
        record.sp = call.sp;
        record.callee = call.target;
        record.called_at = call.time;
        record.stack_leaps = calls.stack_leaps();
        record.configuration = call.configuration;
        record.has_registers = calls.frame().is_user_code || calls.frame().is_in_transit();
        record.vectors.clear();
        record.has_registers.then_some(record)
    }

    /// Says whether the running function may have something in the vector registers that a call would take away.
    #[inline(always)]
    pub fn may_rely_on_registers(&self, monitor: &Monitor) -> bool {
        monitor.frame().uses_vectors & (self.last_used_at > self.lost_at)
    }

    /// Takes away what the user's code may no longer rely on, now that its call has returned.
    #[inline(never)]
    fn resume(&mut self, view: &View, depth: usize, vectors: &mut VectorTaints, monitor: &mut Monitor) {
        let Record { return_address, callee, called_at, configuration: old_configuration, .. } = *self.record(depth);
        let may_rely_on_configuration = may_rely_on_configuration(view, return_address, monitor);
        let may_rely_on_registers = self.may_rely_on_registers(monitor);
        if depth == 0 || !(may_rely_on_configuration || may_rely_on_registers) {
            return;
        }
        let Some(is_opaque) = is_opaque(monitor.context().program(), callee, return_address) else { return };
        if may_rely_on_registers {
            let origin = origin_of_loss(called_at, return_address, monitor);
            self.clobber(view, (!is_opaque).then_some(called_at), origin, vectors);
        }
        if may_rely_on_configuration && (is_opaque || view.configuration() != old_configuration) {
            monitor.emit(Event::ConfigurationLost { called_at });
        }
    }

    /// Follows a system call that is about to be made. Linux keeps no vector state across one.
    pub fn follow_system_call(&mut self, view: &View, vectors: &mut VectorTaints, monitor: &mut Monitor) {
        let context = monitor.context();
        if monitor.reporter().wants(Kind::Abi)
            && context.frame().is_user_code
            && context.program().has_library
            && view.vlmax() != 0
        {
            self.clobber(view, None, origin_of_loss(view.time, view.op.pc, monitor), vectors);
            if may_rely_on_configuration(view, view.op.next_pc(), monitor) {
                monitor.emit(Event::ConfigurationLost { called_at: view.time });
            }
        }
    }

    /// Makes undefined the vector registers that have been written since a time, or with `None` all of them.
    fn clobber(&mut self, view: &View, since: Option<Time>, origin: Origin, vectors: &mut VectorTaints) {
        // A destination has up to eight registers, of which only the first is sure to have been written.
        let (after, group) = since.map_or((self.lost_at, 0xff), |time| (time, 1));
        let written = (0..VECTOR_REGISTERS).filter(|&first| self.written_at[first] > after);
        let lost = written.fold(0, |lost: u32, first| lost | group << first);
        vectors.extents.lose(lost, origin);
        if since.is_none() {
            self.lost_at = view.time;
        }
    }
}

/// Says whether a caller's compiler cannot have known what its callee does. It gives `None` for a callee in assembly,
/// which may have a convention of its own.
pub fn is_opaque(program: &Program, callee: u64, return_address: u64) -> Option<bool> {
    if program.owner_of(callee) != Owner::User {
        return Some(true);
    }
    let unit = program.function_at(callee).unit?;
    Some(program.function_at(return_address.wrapping_sub(1)).unit != Some(unit))
}

#[inline(always)]
pub fn may_rely_on_configuration(view: &View, pc: u64, monitor: &mut Monitor) -> bool {
    monitor.context_mut().space_mut().code.relies_on_configuration(pc, || reaches_dependent_instruction(view, pc))
}

#[inline(always)]
fn has_changed_saved_registers(record: &Record, view: &View) -> bool {
    let mut changes = 0;
    for (index, number) in SAVED.into_iter().enumerate() {
        changes |= (view.x(number) ^ record.integers[index]) | (view.f(number) ^ record.floats[index]);
    }
    changes != 0
}

/// Reports assembly that returns to compiled code with a callee-saved vector register changed. Compilers from before the
/// vector calling convention save none of them, so compiled functions are not held to it.
#[inline(never)]
fn judge_vectors(record: &Record, view: &View, monitor: &mut Monitor) {
    let program = monitor.context().program();
    let is_compiled = |pc| program.function_at(pc).unit.is_some();
    if is_compiled(view.op.pc) || !is_compiled(record.return_address.wrapping_sub(1)) {
        return;
    }
    let size = record.vectors.len() / VECTOR_REGISTERS;
    let is_changed = |&number: &u8| {
        let start = usize::from(number) * size;
        record.vectors[start..][..size] != view.vectors()[start..][..size]
    };
    if let Some(register) = SAVED_VECTORS.into_iter().find(is_changed).map(Register::V) {
        monitor.emit(Event::Breach(Breach { register, before: 0, after: 0, called_at: record.called_at }));
    }
}

/// Returns the origin of the values that the call at a time and an address was free to change.
fn origin_of_loss(time: Time, pc: u64, monitor: &Monitor) -> Origin {
    let at = Moment { time, core: monitor.context().now().core };
    Origin::new(Cause::Clobbered, ExecutionPoint { at, place: monitor.frame().place(pc) as u32 }, pc)
}

/// Says whether some path from `pc` soon comes to an instruction that depends on `vl` or `vtype`, before any `vsetvl`,
/// call or return.
#[cold]
fn reaches_dependent_instruction(view: &View, pc: u64) -> bool {
    let mut paths = std::collections::VecDeque::from([pc]);
    for _ in 0..CONFIGURATION_REACH {
        let Some(pc) = paths.pop_front() else { break };
        let Some(word) = view.peek(pc, 4).map(|word| word as u32) else { continue };
        let Some(next) = decode(view.xlen(), word) else { continue };
        let (after, target) = (pc.wrapping_add(next.length.into()), pc.wrapping_add_signed(next.immediate.into()));
        match next.row.opcode {
            _ if depends_on_configuration(next.row, word) => return true,
            Opcode::Branch(_) => paths.extend([after, target]),
            Opcode::Jal if next.linkage().calls.is_none() => paths.push_back(target),
            Opcode::Jal | Opcode::Jalr | Opcode::Configure(_) | Opcode::System(_) => {}
            Opcode::Integer(_)
            | Opcode::Float(..)
            | Opcode::Load(_)
            | Opcode::Store(_)
            | Opcode::Atomic(_)
            | Opcode::Csr(_)
            | Opcode::Fence(_)
            | Opcode::Vector(_) => paths.push_back(after),
        }
    }
    false
}
