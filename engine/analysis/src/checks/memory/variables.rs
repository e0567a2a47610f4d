//! The part of the `out-of-bounds` check that needs no gaps between variables: one vector access, or one call such as
//! `memcpy`, that starts in a global or in an array on the stack and ends outside it.
//!
//! A scalar access cannot be judged so, since nothing says which variable it was meant for. This check must not know
//! any other.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::Opcode;
use kscript_isa::abi::{A0, SP};
use kscript_isa::opcode::{Addressing, Vector};
use kscript_machine::observe::{Operands, View, Window, Windows};
use kscript_machine::{Access, Time};

use crate::calls::StackFrame;
use crate::context::Context;
use crate::events::{Call, Check, Event};
use crate::guest::bytes::span;
use crate::guest::lanes::{active_runs, lane_address};
use crate::guest::registers::{arguments, unsigned};
use crate::program::{Role, Variable};
use crate::report::{Draft, Kind, Kinds, Problem, Reporter, Style};
use crate::shadow::Marks;

/// A compiler may merge the accesses to neighbouring globals of up to this size into one vector access.
const MAX_SCALAR: u64 = 8;

/// Describes a run of bytes that no variable starts or ends in. Bytes on a stack are so only during the `call` that
/// began at a time.
fn window(bytes: Range<u64>, call: Option<Time>) -> Window {
    Window { start: bytes.start, end: bytes.end, stamp: call.map_or(Window::ALWAYS, |time| time.0) }
}

/// What holds an address.
struct Holder {
    variable: Option<Variable>,
    clearance: Window,
}

/// The check for accesses that run out of a variable.
pub struct VariablesCheck {
    is_wanted: bool,
    /// Where each instruction last went. One that stays there needs no further look.
    clearances: Rc<Windows>,
}

impl Check for VariablesCheck {
    fn new(_: &Context, wanted: Kinds) -> Self {
        let is_wanted = wanted.has(Kind::OutOfBounds);
        Self { is_wanted, clearances: Rc::new(Windows::new(window(0..if is_wanted { 0 } else { u64::MAX }, None))) }
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
        match event {
            Event::VectorAccess(view, operands) if self.is_wanted => {
                self.check_vector(view, operands, context, reporter)
            }
            Event::Call(call) if self.is_wanted && call.caller.is_user_code && call.caller.string_depth == 0 => {
                check_call(call, context, reporter);
            }
            Event::ProgramChanged | Event::Launch { .. } if self.is_wanted => self.clearances.fill(Window::default()),
            _ => {}
        }
    }
}

impl VariablesCheck {
    /// Says whether the check needs an [`Event::VectorAccess`] for the instruction at `pc`, whose lanes are these bytes.
    #[inline(always)]
    pub fn watches_lanes(&self, pc: u64, bytes: &Range<u64>, context: &Context) -> bool {
        let Window { start, end, stamp } = self.clearances.of(pc).get();
        bytes.start < start || end < bytes.end || stamp != Window::ALWAYS && stamp != context.frame().user_call_began.0
    }

    pub fn clearances(&self) -> &Rc<Windows> {
        &self.clearances
    }

    fn check_vector(&mut self, view: &View, operands: &Operands, context: &Context, reporter: &mut Reporter) {
        let Opcode::Vector(Vector::Load(addressing) | Vector::Store(addressing)) = view.op.row.opcode else { return };
        let access = if view.op.row.effects.writes_memory { Access::Write } else { Access::Read };
        let count = match addressing {
            Addressing::FaultOnlyFirst => operands.rd.count.min(1),
            // Compilers load two unrelated values by striding from one to the other.
            Addressing::Strided if operands.rd.count <= 2 => return,
            Addressing::UnitStride
            | Addressing::Strided
            | Addressing::IndexedUnordered
            | Addressing::IndexedOrdered
            | Addressing::WholeRegisters
            | Addressing::Mask => operands.rd.count,
        };
        let lane_size = (operands.rd.width / 8 * usize::from(view.op.row.form.fields)) as u64;
        let lane = |index: usize| span(lane_address(view, operands, index, 0), lane_size);
        let mut runs = active_runs(view, count).filter(|run| !run.is_empty());
        let Some(first_run) = runs.next() else { return };
        let start = lane(first_run.start).start;
        let is_indexed = matches!(addressing, Addressing::IndexedOrdered | Addressing::IndexedUnordered);
        let mut reach = start..start;
        for run in std::iter::once(first_run).chain(runs) {
            // Unless the lanes are indexed, the two ends of a run are its extremes.
            let step = if is_indexed { 1 } else { (run.len() - 1).max(1) };
            for bytes in run.step_by(step).map(lane) {
                reach = reach.start.min(bytes.start)..reach.end.max(bytes.end);
            }
        }
        if !self.watches_lanes(view.op.pc, &reach, context) {
            return;
        }
        let clearance = self.clearances.of(view.op.pc);
        if !context.frame().is_user_code {
            // A library's functions are judged by their arguments.
            clearance.set(window(0..u64::MAX, Some(context.frame().user_call_began)));
            return;
        }
        let own_frame = unsigned(view, SP)..context.calls().callers_frames().start;
        let holder = holder_of(start, Some(StackFrame { pc: view.op.pc, bytes: own_frame }), view, context);
        clearance.set(holder.clearance);
        let Some(variable) = holder.variable else { return };
        // Without a base in the variable, the indices are pointers, which may lead anywhere.
        let is_gather_of_pointers = is_indexed && !variable.bytes.contains(&view.address());
        let is_outside = |bytes: &Range<u64>| bytes.start < variable.bytes.start || variable.bytes.end < bytes.end;
        if is_outside(&reach) && !is_gather_of_pointers && !covers_whole_scalars(&reach, context) {
            let Some(wrong) = active_runs(view, count).flatten().map(lane).find(is_outside) else { return };
            let address = if variable.bytes.contains(&wrong.start) { variable.bytes.end } else { wrong.start };
            let size = active_runs(view, count).map(|run| run.len() as u64 * lane_size).sum();
            report(access, address, size, variable, context, reporter);
        }
    }
}

/// Says whether some bytes are exactly those of several scalar globals.
fn covers_whole_scalars(bytes: &Range<u64>, context: &Context) -> bool {
    let mut address = bytes.start;
    while address < bytes.end {
        match context.program().global_at(address) {
            Ok(next) if next.bytes.start == address && next.bytes.end - address <= MAX_SCALAR => {
                address = next.bytes.end
            }
            _ => return false,
        }
    }
    address == bytes.end
}

/// Checks the bytes that a function such as `memcpy` or `memset` is about to use.
fn check_call(call: &Call, context: &Context, reporter: &mut Reporter) {
    let view = call.view;
    let mut check = |access, start, bytes: &dyn Fn() -> Range<u64>| {
        if let Some(variable) = holder_of(start, None, view, context).variable
            && let bytes = bytes()
            && bytes.start == start
            && variable.bytes.end < bytes.end
        {
            report(access, variable.bytes.end, bytes.end - bytes.start, variable, context, reporter);
        }
    };
    match call.role {
        Role::Fill { size } => {
            let start = unsigned(view, A0);
            check(Access::Write, start, &|| span(start, unsigned(view, size)));
        }
        Role::String(function) => {
            let given = arguments(view, A0);
            let peek = view.byte_reader();
            if let Some(position) = function.destination() {
                check(Access::Write, given[position], &|| function.written(given, &peek));
            }
            for (index, position) in function.sources().into_iter().enumerate() {
                if let Some(position) = position {
                    check(Access::Read, given[position], &|| function.examined(given, &peek)[index].clone());
                }
            }
        }
        _ => {}
    }
}

/// Finds what holds an address. `own_frame` is the running function's, if it has made one yet.
fn holder_of(address: u64, own_frame: Option<StackFrame>, view: &View, context: &Context) -> Holder {
    let program = context.program();
    let mut gap = 0..u64::MAX;
    let mut keep_out = |bytes: Range<u64>| match bytes {
        _ if bytes.is_empty() => {}
        _ if address < bytes.start => gap.end = gap.end.min(bytes.start),
        _ if bytes.end <= address => gap.start = gap.start.max(bytes.end),
        _ => gap = address..address,
    };
    if let Some(frame) = own_frame {
        if frame.bytes.contains(&address) {
            return holder_in_frame(address, &frame, view, context);
        }
        keep_out(frame.bytes);
    }
    for calls in std::iter::once(context.calls()).chain(context.calls_of_other_cores()) {
        let frames = calls.callers_frames();
        if frames.contains(&address)
            && let Some(frame) = calls.caller_holding(address)
        {
            return holder_in_frame(address, &frame, view, context);
        }
        keep_out(frames);
    }
    // Start-up code clears or copies all the variables of a section as one.
    let runs = program.object_at(address).map_or(&[][..], |object| &object.labelled_runs);
    let (variable, bytes) = match (runs.iter().find(|run| run.start == address), program.global_at(address)) {
        (Some(run), _) => (None, run.clone()),
        (None, Ok(variable)) => (Some(variable.clone()), variable.bytes.clone()),
        (None, Err(between)) => (None, gap.start.max(between.start)..gap.end.min(between.end)),
    };
    Holder { variable, clearance: window(bytes, None) }
}

fn holder_in_frame(address: u64, frame: &StackFrame, view: &View, context: &Context) -> Holder {
    let call = Some(context.frame().user_call_began);
    let vlenb = view.vectors().len() as u64 / 32;
    let variables = context.program().debug_info.as_ref().map(|info| info.stack_variables(frame.pc, vlenb));
    let mut gap = frame.bytes.clone();
    for variable in variables.as_deref().unwrap_or_default() {
        let base = if variable.is_from_sp { frame.bytes.start } else { frame.bytes.end };
        let bytes = span(base.wrapping_add_signed(variable.offset), variable.size);
        if bytes.contains(&address) {
            let variable =
                Variable { name: variable.name.clone(), bytes: bytes.clone(), element_size: variable.element_size };
            return Holder { variable: Some(variable), clearance: window(bytes, call) };
        }
        gap =
            if address < bytes.start { gap.start..gap.end.min(bytes.start) } else { gap.start.max(bytes.end)..gap.end };
    }
    Holder { variable: None, clearance: window(gap, call) }
}

/// Reports an access of `size` bytes whose first byte outside `variable` is at `address`.
#[cold]
fn report(access: Access, address: u64, size: u64, variable: Variable, context: &Context, reporter: &mut Reporter) {
    // Shadow memory has the say where it knows of a gap, and so does a script that has placed a buffer there.
    if !context.memory().is_free_of(address, Marks::NO_READ) || context.buffers().overlap(&variable.bytes) {
        return;
    }
    let draft = Draft::new(Kind::OutOfBounds, Problem::Forbidden { access, address, size, style: Style::Bulk });
    let object = variable.name.bytes().fold(0, |hash: u64, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    reporter.report(context, Draft { variable: Some(variable), object, ..draft });
}
