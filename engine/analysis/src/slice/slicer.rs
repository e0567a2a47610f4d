//! Reads tapes backwards, and builds a slice from the instructions that write what is wanted.

use std::ops::Range;

use kscript_isa::abi::A0;
use kscript_isa::opcode::{Vector, VectorInteger};
use kscript_isa::{Flow, Opcode, Operand as Field};
use kscript_machine::observe::{Lanes, Scratch, View};
use kscript_machine::{Agnostic, CoreId, System, Time, Transfer};
use rustc_hash::FxHashMap;

use super::formula::{Argument, Formula, Operation};
use super::graph::{Edge, Node, NodeId, Role, Site, Slice, Term};
use super::guards::{Guards, Unguarded};
use super::number::{Class, Type, low_bits};
use super::tape::{Entry, Executed, Tape};
use super::wants::{Bank, Span, Use, Want, Wants};
use super::writes::{Write, Writer, may_satisfy};
use crate::guest::bytes::little_endian;
use crate::guest::registers::Slot;
use crate::origin::{Cell, Home, Operand, Source};

/// A slice is cut at this many nodes, or when this many instructions have been read.
const MAX_NODES: usize = 2_000_000;
const MAX_INSTRUCTIONS: u64 = 16_000_000;
/// Addresses and guards are followed for this many nodes, and this many instructions, beyond the last data.
const MAX_IDLE_NODES: usize = 100_000;
const MAX_IDLE_INSTRUCTIONS: u64 = 1_000_000;

/// Builds one slice.
pub struct Slicer {
    builder: Builder,
    /// The core that shows each instruction again, and the one that tries it on other operands.
    stage: Scratch,
    scratch: Scratch,
    agnostic: Agnostic,
}

/// The slice so far, with all that waits for an earlier instruction.
struct Builder {
    slice: Slice,
    wants: Wants,
    unguarded: FxHashMap<CoreId, Unguarded>,
    /// The transfers that have landed, with their nodes, by the time of the calls that started them.
    landed: FxHashMap<Time, (Transfer, Vec<NodeId>)>,
    instructions: u64,
    /// The numbers of nodes and instructions when data was last found.
    last_data: (usize, u64),
}

impl Slicer {
    pub fn new(system: &System) -> Self {
        let builder = Builder {
            slice: Slice::default(),
            wants: Wants::new(system),
            unguarded: FxHashMap::default(),
            landed: FxHashMap::default(),
            instructions: 0,
            last_data: (0, 0),
        };
        Self { builder, stage: Scratch::new(system), scratch: Scratch::new(system), agnostic: system.agnostic() }
    }

    /// Asks for the slice of a cell of at most 64 bits, which holds this value at the end of the first tape.
    pub fn add_root(&mut self, cell: &Cell, value: u64) {
        let wants = &mut self.builder.wants;
        wants.add(wants.span_of(cell), value, Use { consumer: None, role: Role::Data, term: None, is_data: true });
    }

    /// Says whether the slice has reached its limit.
    pub fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    /// Says whether the next tape must come right before the last. Otherwise it may end at the latest write to the
    /// [`Self::wanted_memory`]. After a long search with no data, this gives up the addresses and the guards.
    pub fn needs_next_stretch(&mut self) -> bool {
        let builder = &mut self.builder;
        let (nodes, instructions) = builder.last_data;
        let is_idle = builder.slice.nodes.len() - nodes > MAX_IDLE_NODES
            || builder.instructions - instructions > MAX_IDLE_INSTRUCTIONS;
        if is_idle {
            let is_given_up = |want: &Want| want.span.address().is_none() || !want.uses.iter().any(|it| it.is_data);
            builder.wants.take_if(is_given_up);
            builder.unguarded.clear();
            builder.landed.clear();
            builder.last_data = (builder.slice.nodes.len(), builder.instructions);
            builder.slice.is_trimmed = true;
        }
        builder.wants.has_registers() || !builder.unguarded.is_empty() || !builder.landed.is_empty()
    }

    pub fn wanted_memory(&self) -> Vec<Range<u64>> {
        self.builder.wants.addresses().collect()
    }

    /// Reads a tape from its end.
    pub fn read(&mut self, tape: &Tape, guards: &mut dyn Guards) {
        let sites = &mut self.builder.slice.sites;
        for op in &tape.ops[sites.len()..] {
            sites.push(Site { pc: op.pc, word: op.word, length: op.length, core: CoreId(0), runs: 0, uses: 0 });
        }
        for entry in tape.entries.iter().rev() {
            match entry {
                _ if self.is_full() => break,
                Entry::Instruction(executed) => self.read_instruction(tape, executed, guards),
                Entry::Landing(transfer) => self.builder.add_landing(transfer),
                Entry::Given(core, bytes, time) => {
                    let wants = &mut self.builder.wants;
                    let given = wants.take(&wants.in_memory(*core, bytes.clone()));
                    self.builder.add_inputs(given, *time);
                }
                Entry::Launch(stacks, time) => self.builder.add_launch(stacks, *time),
            }
        }
    }

    #[inline]
    fn read_instruction(&mut self, tape: &Tape, executed: &Executed, guards: &mut dyn Guards) {
        let (builder, op) = (&mut self.builder, &tape.ops[executed.site as usize]);
        builder.instructions += 1;
        let site = &mut builder.slice.sites[executed.site as usize];
        (site.runs, site.core) = (site.runs + 1, executed.core);
        let guarded = match (op.row.flow, builder.unguarded.get_mut(&executed.core)) {
            (Flow::Branch, Some(unguarded)) => unguarded.pass_branch(op.pc),
            (Flow::Jump, Some(unguarded)) if op.linkage().calls.is_some() => unguarded.pass_call(),
            (Flow::Jump, Some(unguarded)) if op.linkage().returns.is_some() => {
                unguarded.pass_return();
                Vec::new()
            }
            _ => Vec::new(),
        };
        let started = if op.row.flow == Flow::System { builder.landed.remove(&executed.time) } else { None };
        if guarded.is_empty() && started.is_none() && !may_satisfy(&builder.wants, op, executed) {
            return;
        }
        let view = &self.stage.show(op, executed.time, &executed.still, &tape.bytes);
        let first = builder.slice.nodes.len() as NodeId;
        // All that the instruction writes is taken before any of its operands, which may be the same bits, is wanted.
        let writer = Writer { view, executed, wants: &mut builder.wants, writes: Vec::new() };
        for write in writer.take_all(&mut self.scratch, self.agnostic) {
            builder.add_write(view, executed, write);
        }
        if !guarded.is_empty() {
            builder.add_guard(view, executed, &guarded, &mut self.scratch);
        }
        let mut nodes: Vec<_> = (first..builder.slice.nodes.len() as NodeId).collect();
        if let Some((transfer, landed)) = started {
            builder.add_start(executed, &transfer, &landed, view.xlen().bits() as usize);
            nodes.extend(landed);
        }
        if !nodes.is_empty() {
            builder.slice.sites[executed.site as usize].uses += 1;
            let (unguarded, branches) =
                (builder.unguarded.entry(executed.core).or_default(), guards.of(executed.core, op.pc));
            nodes.into_iter().for_each(|node| unguarded.add(branches.clone(), node));
        }
    }

    /// Gives the slice. Unless that is full, whatever is still wanted counts as an input.
    pub fn finish(self) -> Slice {
        let mut builder = self.builder;
        builder.slice.is_cut = builder.is_full();
        if !builder.slice.is_cut {
            let inputs = builder.wants.take_if(|_| true);
            builder.add_inputs(inputs, Time(0));
        }
        builder.slice
    }
}

impl Builder {
    #[inline]
    fn is_full(&self) -> bool {
        self.slice.nodes.len() >= MAX_NODES || self.instructions >= MAX_INSTRUCTIONS
    }

    /// Makes the node that satisfies a want. It has no site and no terms yet.
    fn add_node(&mut self, want: &Want, core: CoreId, time: Time, formula: Formula) -> NodeId {
        let slice = &mut self.slice;
        let id = slice.nodes.len() as NodeId;
        for &Use { consumer, role, term, .. } in &want.uses {
            match consumer {
                Some(consumer) => slice.edges.push(Edge { consumer, producer: id, role }),
                None => slice.roots.push(id),
            }
            if let Some(term) = term {
                slice.terms[term as usize].producer = Some(id);
            }
        }
        let is_data = want.uses.iter().any(|it| it.is_data);
        if is_data {
            self.last_data = (slice.nodes.len(), self.instructions);
        }
        let (value, width, address) = (want.value, want.span.width(), want.span.address());
        let terms = slice.terms.len() as u32..slice.terms.len() as u32;
        slice.nodes.push(Node { site: None, core, time, value, width, is_data, address, formula, terms });
        id
    }

    /// Adds a term to the newest node.
    fn add_term(&mut self, id: NodeId, span: Option<Span>, value: u64, kind: Type) {
        let (node, term) = (&mut self.slice.nodes[id as usize], self.slice.terms.len() as u32);
        node.terms.end = term + 1;
        let width = span.as_ref().map_or(64, Span::width).max(1);
        self.slice.terms.push(Term { value: low_bits(value, width), kind, producer: None });
        if let Some(span) = span {
            self.wants.add(
                span,
                value,
                Use { consumer: Some(id), role: Role::Data, term: Some(term), is_data: node.is_data },
            );
        }
    }

    fn depend(&mut self, id: NodeId, span: Span, value: u64, role: Role) {
        self.wants.add(span, value, Use { consumer: Some(id), role, term: None, is_data: false });
    }

    fn add_arguments(&mut self, id: NodeId, view: &View, executed: &Executed, arguments: Vec<Argument>) {
        for (argument, kind) in arguments {
            match argument {
                Ok(cell) => self.add_term(id, Some(self.wants.span_of(&cell)), read(view, executed, &cell), kind),
                Err(number) => self.add_term(id, None, number, kind),
            }
        }
    }

    fn add_write(&mut self, view: &View, executed: &Executed, Write { want, source, lane, is_aligned }: Write) {
        let width = usize::from(want.span.width());
        let plain = |operation| Formula::new(operation, Class::Either, width);
        let id = match source {
            Source::Served => self.add_node(&want, executed.core, executed.time, plain(Operation::Unknown)),
            Source::Loaded(cell) | Source::Copied(cell) => {
                let id = self.add_node(&want, executed.core, executed.time, plain(Operation::Copy));
                let class = if zero_extends(view) { Class::Unsigned } else { Class::Signed };
                self.add_term(id, Some(self.wants.span_of(&cell)), want.value, Type::new(class, cell.bits.len()));
                id
            }
            Source::Computed(operands) => {
                let (mut formula, mut arguments) = Formula::of(view, operands.clone(), width);
                if view.op.row.effects.reads_memory || view.op.row.effects.writes_memory {
                    let untyped = |Operand { cell, .. }| (Ok(cell), Type::new(Class::Either, width));
                    (formula, arguments) = (plain(Operation::Unknown), operands.into_iter().map(untyped).collect());
                } else if !is_aligned || formula.result.is_float() && usize::from(formula.result.width) != width {
                    formula = plain(Operation::Unknown);
                }
                let id = self.add_node(&want, executed.core, executed.time, formula);
                self.add_arguments(id, view, executed, arguments);
                id
            }
        };
        self.slice.nodes[id as usize].site = Some(executed.site);
        for (cell, role) in choosers(view, executed.core, lane) {
            self.depend(id, self.wants.span_of(&cell), read(view, executed, &cell), role);
        }
        if view.op.row.is_vector() && !matches!(view.op.row.form.rd, Field::Whole(..)) {
            self.depend(id, Span::length(executed.core), view.vl() as u64, Role::Address);
        }
    }

    /// Makes the node of a branch or a call that guards these others.
    fn add_guard(&mut self, view: &View, executed: &Executed, guarded: &[NodeId], scratch: &mut Scratch) {
        let op = view.op;
        let is_branch = op.row.flow == Flow::Branch;
        let value =
            if is_branch { scratch.scalar(view, [Slot::rs1(op).value(view), Slot::rs2(op).value(view)]) } else { 1 };
        let uses = guarded.iter().map(|&id| Use { consumer: Some(id), role: Role::Guard, term: None, is_data: false });
        let want =
            Want { span: Span { bank: Bank::Registers(executed.core), bits: 0..1 }, value, uses: uses.collect() };
        let id =
            self.add_node(&want, executed.core, executed.time, Formula::new(Operation::Unknown, Class::Unsigned, 1));
        self.slice.nodes[id as usize].site = Some(executed.site);
        if is_branch {
            let register =
                |number| Cell { core: executed.core, home: Home::X(number), bits: 0..view.xlen().bits() as usize };
            let kind = Type::new(Class::Either, view.xlen().bits() as usize);
            let arguments =
                [op.rs1, op.rs2].map(|number| (if number == 0 { Err(0) } else { Ok(register(number)) }, kind));
            self.add_arguments(id, view, executed, arguments.into());
        }
    }

    fn add_landing(&mut self, transfer: &Transfer) {
        let (core, rows): (_, Vec<_>) = (transfer.core, transfer.each_row().collect());
        let mut copies = Vec::new();
        for (to, from) in rows.into_iter().rev() {
            let [to, from] = [to, from].map(|start| self.wants.in_memory(core, start..start + transfer.row_bytes));
            for want in self.wants.take(&to) {
                let start = from.bits.start + (want.span.bits.start - to.bits.start);
                copies.push((Span { bank: from.bank, bits: start..start + u64::from(want.span.width()) }, want));
            }
        }
        for (source, want) in copies {
            let width = usize::from(source.width());
            let id = self.add_node(&want, core, transfer.started, Formula::new(Operation::Copy, Class::Either, width));
            self.add_term(id, Some(source), want.value, Type::new(Class::Either, width));
            self.landed.entry(transfer.started).or_insert_with(|| (transfer.clone(), Vec::new())).1.push(id);
        }
    }

    /// Gives the nodes of a transfer the call that started it, and that call's arguments.
    fn add_start(&mut self, executed: &Executed, transfer: &Transfer, landed: &[NodeId], width: usize) {
        let &Transfer { core, to, to_stride, from, from_stride, row_bytes, rows, .. } = transfer;
        for &id in landed {
            self.slice.nodes[id as usize].site = Some(executed.site);
            for (register, value) in (A0..).zip([to, to_stride, from, from_stride, row_bytes, rows]) {
                let span = self.wants.span_of(&Cell { core, home: Home::X(register), bits: 0..width });
                self.depend(id, span, value, Role::Address);
            }
        }
    }

    fn add_launch(&mut self, stacks: &[Range<u64>], time: Time) {
        let made = self.wants.take_if(|want| match want.span.bank {
            Bank::Registers(_) | Bank::Local(_) => true,
            Bank::Memory(_) => stacks.iter().any(|stack| stack.contains(&(want.span.bits.start / 8))),
        });
        self.add_inputs(made, time);
        self.unguarded.clear();
    }

    fn add_inputs(&mut self, wants: Vec<Want>, time: Time) {
        for want in wants {
            let core = match want.span.bank {
                Bank::Registers(core) | Bank::Local(core) => core,
                Bank::Memory(_) => want.uses[0].consumer.map_or(CoreId(0), |id| self.slice.node(id).core),
            };
            self.add_node(&want, core, time, Formula::new(Operation::Unknown, Class::Either, want.span.width().into()));
        }
    }
}

fn zero_extends(view: &View) -> bool {
    use VectorInteger::{VzextVf2, VzextVf4, VzextVf8};
    let row = view.op.row;
    row.effects.zero_extends || matches!(row.opcode, Opcode::Vector(Vector::Integer(VzextVf2 | VzextVf4 | VzextVf8)))
}

/// Lists the operands that choose what a lane reads or writes, or whether it does.
fn choosers(view: &View, core: CoreId, lane: usize) -> Vec<(Cell, Role)> {
    let (op, row) = (view.op, view.op.row);
    let operands = if row.is_vector() { view.operands() } else { None };
    let chooser = |field, register, lanes: Option<Lanes>| match lanes {
        Some(lanes) if lane < lanes.count => Some(Cell { core, home: Home::Vectors, bits: lanes.lane(lane) }),
        _ if field == Field::X => {
            Some(Cell { core, home: Home::of_scalar(field, register)?, bits: 0..view.xlen().bits() as usize })
        }
        _ => None,
    };
    let accesses = row.effects.reads_memory || row.effects.writes_memory;
    let is_slid = matches!(row.flow, Flow::SlideUp | Flow::SlideDown | Flow::Gather) && row.is_vector();
    let base = chooser(row.form.rs1, op.rs1, operands.map(|it| it.rs1)).filter(|_| accesses || is_slid);
    let offset = operands.filter(|_| accesses).and_then(|it| chooser(row.form.rs2, op.rs2, Some(it.rs2)));
    let mask = operands.and_then(|it| chooser(Field::Mask, 0, Some(it.v0)));
    let roles = [(base, Role::Address), (offset, Role::Address), (mask, Role::Guard)];
    roles.into_iter().filter_map(|(cell, role)| Some((cell?, role))).collect()
}

/// Reads one of an instruction's operands, from its first bit on.
fn read(view: &View, executed: &Executed, cell: &Cell) -> u64 {
    match cell.home {
        Home::X(register) => view.x(register) >> cell.bits.start,
        Home::F(register) => view.f(register) >> cell.bits.start,
        Home::Memory(_) => executed.found >> (cell.bits.start % 64),
        Home::Vectors => {
            let bytes = &view.vectors()[cell.bytes()];
            little_endian(&bytes[..bytes.len().min(8)]) >> (cell.bits.start % 8)
        }
    }
}
