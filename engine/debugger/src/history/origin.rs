//! Follows a value back through every copy, to what computed it.

use std::ops::ControlFlow;

use kscript_analysis::{Cell, Home, Operand, Source, Tracer};
use kscript_machine::{Address, CoreId, Input, Position, RegionKind, Register, Store, Time};

use super::stretches::Stretches;
use crate::context::register_numbered;
use crate::error::refuse;
use crate::{Buffer, DType, Debugger, Frame, Handle, Number, Result, flat_index, index_of};

/// A value that a loop copies round and round is followed this far.
const MAX_STEPS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Dma,
    Store,
    Load,
    Compute,
    Input,
    Unwritten,
}

impl StepKind {
    pub fn name(self) -> &'static str {
        ["dma", "store", "load", "compute", "input", "unwritten"][self as usize]
    }
}

#[derive(Clone)]
pub struct Step {
    pub kind: StepKind,
    pub core: CoreId,
    /// Just before the instruction, or before the call that started the transfer.
    pub time: Time,
    pub landed: Option<Time>,
    /// `None` for what no instruction did.
    pub place: Option<Frame>,
    /// The memory that it wrote or loaded, or else the register.
    pub name: String,
    /// The variable or buffer that holds that memory, and the flat index of the element.
    pub variable: Option<String>,
    pub index: Option<u64>,
    pub address: Option<Address>,
    pub space: &'static str,
    pub instruction: Option<String>,
    /// That which is being followed.
    pub value: Number,
    operands: Vec<Operand>,
    /// How often the past had been changed.
    changes: usize,
}

/// Some bits at one position.
#[derive(Clone)]
pub(super) struct Question {
    pub cell: Cell,
    pub position: Position,
    /// For a transfer's source, its number among those that land there.
    pub landing: Option<u64>,
}

/// What last wrote them.
enum Writer {
    Store(Store),
    Instruction(Time, Source),
    /// Nothing on the device has since this position, at which it may have been given a value.
    Outside {
        since: Position,
        is_given: bool,
    },
}

impl Debugger {
    /// Newest first.
    pub fn origin_of_element(&mut self, buffer: &Buffer, index: usize) -> Result<Vec<Step>> {
        let cell = Cell {
            core: buffer.core,
            home: Home::Memory(buffer.address_of(index).0),
            bits: 0..8 * buffer.dtype.size(),
        };
        if self.check_mapped(buffer.address, buffer.span).is_err() {
            return refuse!("`{}` is not there yet at this time", buffer.name);
        }
        self.origin_now(cell, buffer.dtype)
    }

    /// In the focused frame. Where the program has no such name, an element of a buffer may be named, as in `z[2][5]`.
    pub fn origin_of_expression(&mut self, text: &str) -> Result<Vec<Step>> {
        let frame = self.focused_frame()?;
        let scope = frame.as_ref().map_or(kscript_symbols::Scope::GLOBAL, |frame| frame.scope);
        let compiled = self.compile_now(self.focus, scope, text, None);
        let (name, indices) = text.split_once('[').unwrap_or((text, ""));
        let indices: Option<Vec<_>> = indices.trim().strip_suffix(']').and_then(|indices| {
            indices.split('[').map(|index| index.trim().trim_end_matches(']').trim().parse().ok()).collect()
        });
        match (compiled, self.buffers.iter().rfind(|buffer| *buffer.name == *name.trim()).cloned().zip(indices)) {
            (Ok(expression), _) if expression.assigns() => refuse!("`{text}` assigns: name the value alone"),
            (Err(_), Some((buffer, indices))) => {
                let index = if let [flat] = indices[..] {
                    flat_index(&buffer.shape, flat)
                } else {
                    index_of(&buffer.shape, &indices)
                };
                self.origin_of_element(&buffer, index?)
            }
            _ => self.value(frame.as_ref(), text).and_then(|handle| self.origin_of(&handle)),
        }
    }

    pub fn origin_of(&mut self, handle: &Handle) -> Result<Vec<Step>> {
        let name = &handle.name;
        self.data(handle)?;
        let dtype = match (handle.value.ty.dtype(), &handle.value.ty.kind) {
            (_, kscript_symbols::Kind::FloatRegister) => {
                let register = handle.value.place.whereabouts().and_then(|(register, ..)| register_numbered(register?));
                DType::boxed(register.map_or(Ok(0), |register| self.target.register(handle.core, register))?)
            }
            (Some(dtype), _) => dtype,
            _ => return refuse!("`{name}` is a `{}`: name one of its numbers, such as an element", handle.type_name()),
        };
        let Some((register, offset, field)) = handle.value.place.whereabouts() else {
            return refuse!(
                "`{name}` is kept in no register or memory, so it has no origin: ask about what it is worked out from"
            );
        };
        if register.is_some() && handle.frame.as_ref().is_some_and(|frame| frame.level > 0) {
            return refuse!("`{name}` is in a register of an outer frame: go back to that with `reverse_finish` first");
        }
        let register_bytes = self.target.vectors(handle.core)?.len() / 32;
        let (home, start) = match register.map(register_numbered) {
            None => (Home::Memory(offset), 0),
            Some(Some(Register::X(number))) => (Home::X(number), offset as usize),
            Some(Some(Register::F(number))) => (Home::F(number), offset as usize),
            Some(Some(Register::V(number))) => (Home::Vectors, usize::from(number) * register_bytes + offset as usize),
            _ => {
                return refuse!(
                    "only memory and the integer, float and vector registers have origins, and `{name}` is in none"
                );
            }
        };
        let (first, width) = field.map_or((0, 8 * dtype.size()), |(first, width)| (first.into(), width.into()));
        self.origin_now(Cell { core: handle.core, home, bits: 8 * start + first..8 * start + first + width }, dtype)
    }

    fn origin_now(&mut self, cell: Cell, dtype: DType) -> Result<Vec<Step>> {
        self.excursion(|debugger| {
            let position = debugger.timeline()?.position();
            debugger.follow(Question { cell, position, landing: None }, dtype)
        })
    }

    /// The origin of each operand of a step that computes.
    pub fn operands(&mut self, step: &Step) -> Result<Vec<Vec<Step>>> {
        self.excursion(|debugger| {
            if debugger.changes[step.changes..].iter().any(|change| change.time <= step.time) {
                return refuse!("the past was changed before this step, so it has not happened");
            }
            let position = debugger.timeline()?.after_inputs(step.time);
            let follow = |Operand { cell, format }: &Operand| {
                let size = cell.bits.len().div_ceil(8).next_power_of_two() as u64;
                let float = format
                    .and_then(|format| if format.fraction_bits == 7 { Some(DType::Bf16) } else { DType::float(size) });
                let dtype = float.or(DType::integer(size, cell.bits.len() > 8)).unwrap_or(DType::U64);
                debugger.follow(Question { cell: cell.clone(), position, landing: None }, dtype)
            };
            step.operands.iter().map(follow).collect()
        })
    }

    /// The bytes that hold a cell, now.
    fn bytes_of(&mut self, cell: &Cell) -> Result<Vec<u8>> {
        let bytes = cell.bytes();
        Ok(match cell.home {
            Home::Memory(address) => {
                let mut read = vec![0; bytes.len()];
                self.target.read(cell.core, Address(address).offset(bytes.start as u64), &mut read)?;
                read
            }
            Home::X(number) => self.target.register(cell.core, Register::X(number))?.to_le_bytes()[bytes].to_vec(),
            Home::F(number) => self.target.register(cell.core, Register::F(number))?.to_le_bytes()[bytes].to_vec(),
            Home::Vectors => self.target.vectors(cell.core)?[bytes].to_vec(),
        })
    }

    /// On an excursion.
    pub(super) fn follow(&mut self, question: Question, dtype: DType) -> Result<Vec<Step>> {
        self.go_to(question.position)?;
        let (bytes, bits) = (self.bytes_of(&question.cell)?, &question.cell.bits);
        let number = bytes.iter().rfold(0, |number, &byte| number << 8 | u128::from(byte)) >> (bits.start % 8);
        let value = dtype.decode((number & ((1 << bits.len()) - 1)) as u64);
        let (mut steps, mut next) = (Vec::new(), Some(question));
        while let Some(question) = next {
            if steps.len() >= MAX_STEPS {
                return self
                    .warn(&format!("the value was followed through {MAX_STEPS} copies, and no further"))
                    .map(|()| steps);
            }
            next = self.step_back(question, value, &mut steps)?;
        }
        Ok(steps)
    }

    /// Adds the steps that put a value where it is, and says where it was before.
    fn step_back(&mut self, question: Question, value: Number, steps: &mut Vec<Step>) -> Result<Option<Question>> {
        let mut cell = question.cell.clone();
        let (time, source) = match self.writer(&question)? {
            Writer::Outside { since: position, is_given } => {
                self.go_to(position)?;
                let kind = if is_given || self.is_preset(&cell)? { StepKind::Input } else { StepKind::Unwritten };
                steps.push(self.step(kind, &cell, value, false)?);
                return Ok(None);
            }
            Writer::Store(Store { landing: Some(landing), core, position, address, bytes, .. }) => {
                let (transfer, cell) = (&landing.transfer, Cell { core, ..cell.within(address.0, bytes.len()) });
                self.go_to_time(transfer.started)?;
                steps.push(Step { landed: Some(position.time), ..self.step(StepKind::Dma, &cell, value, true)? });
                let home = transfer.source_of(address.0).map_or(cell.home, Home::Memory);
                return Ok(Some(Question { cell: Cell { home, ..cell }, position, landing: Some(landing.number) }));
            }
            Writer::Store(Store { core, position, address, bytes, .. }) => {
                let time = Time(position.time.0 - 1);
                cell = Cell { core, ..cell.within(address.0, bytes.len()) };
                self.go_to_time(time)?;
                let source = self.trace(&cell, position)?.map_or(Source::Served, |(_, source)| source);
                if source != Source::Served {
                    self.go_to_time(time)?;
                    steps.push(self.step(StepKind::Store, &cell, value, true)?);
                }
                (time, source)
            }
            Writer::Instruction(time, source) => (time, source),
        };
        let machine = self.timeline()?;
        let position = machine.after_inputs(time);
        let is_answered = machine
            .inputs_before(position)
            .take_while(|(at, _)| at.time == time)
            .any(|(_, input)| matches!(input, Input::Answer { core, .. } if *core == cell.core));
        let (kind, before, operands) = match source {
            _ if is_answered => (StepKind::Input, None, Vec::new()),
            Source::Copied(cell) => return Ok(Some(Question { cell, position, landing: None })),
            Source::Loaded(from) => (StepKind::Load, Some(from), Vec::new()),
            Source::Computed(operands) => (StepKind::Compute, None, operands),
            Source::Served => (StepKind::Input, None, Vec::new()),
        };
        self.go_to(position)?;
        let step = self.step(kind, before.as_ref().unwrap_or(&cell), value, true)?;
        steps.push(Step { operands, core: cell.core, ..step });
        Ok(before.map(|cell| Question { cell, position, landing: None }))
    }

    /// Replays up to `end`, for the last instruction that writes a cell.
    fn trace(&mut self, cell: &Cell, end: Position) -> Result<Option<(Time, Source)>> {
        let machine = self.timeline()?;
        let tracer = Box::new(Tracer::new(machine, cell.clone(), end.time));
        Ok(machine.show_past(tracer, end).and_then(|tracer| tracer.last))
    }

    fn writer(&mut self, Question { cell, position, landing }: &Question) -> Result<Writer> {
        self.go_to(*position)?;
        let region = cell.memory().and_then(|bytes| self.region_at(Address(bytes.start))).cloned();
        let (floor, is_given) = self.last_input(cell, region.as_ref(), *position)?;
        // Unmapping is no store, but it leaves zeros.
        let mapped = matches!(region, Some(RegionKind::Mapping { .. })).then(|| self.bytes_of(cell)).transpose()?;
        let mut stretches = Stretches::new(floor, *position);
        while let Some(end) = stretches.next(self, u64::MAX)? {
            let Some(bytes) = cell.memory() else {
                match self.trace(cell, end)? {
                    Some((time, source)) => return Ok(Writer::Instruction(time, source)),
                    None => continue,
                }
            };
            let mut last = None;
            self.each_store(std::slice::from_ref(&bytes), end, |store| {
                let numbers = store.landing.as_ref().map(|landing| landing.number).zip(*landing);
                if store.position.time == position.time && numbers.is_some_and(|(number, asker)| number >= asker) {
                    return ControlFlow::Break(());
                }
                last = (region != Some(RegionKind::Local) || store.core == cell.core).then_some(store).or(last.take());
                ControlFlow::Continue(())
            })?;
            match (last, &mapped) {
                (Some(store), Some(now))
                    if !now[(store.address.0 - bytes.start) as usize..].starts_with(&store.bytes) =>
                {
                    return Ok(Writer::Outside { since: *position, is_given: false });
                }
                (Some(store), _) => return Ok(Writer::Store(store)),
                _ => {}
            }
        }
        Ok(Writer::Outside { since: floor, is_given })
    }

    /// Where a cell was last set or made from outside, and whether it was given a value.
    fn last_input(&mut self, cell: &Cell, region: Option<&RegionKind>, before: Position) -> Result<(Position, bool)> {
        let register_bytes = self.target.vectors(CoreId(0))?.len() / 32;
        let is_thread = !self.device_cores().contains(&cell.core.0);
        let overlaps = |start: Address, size: u64| {
            cell.memory().is_some_and(|bytes| start.0 < bytes.end && bytes.start < start.0.saturating_add(size))
        };
        let is_named = |register: Register| match (cell.home, register) {
            (Home::X(ours), Register::X(theirs)) | (Home::F(ours), Register::F(theirs)) => ours == theirs,
            _ => false,
        };
        let gives = |input: &Input| match input {
            Input::Buffer { start, size, .. } => overlaps(*start, *size).then_some(false),
            Input::Write { core, address, bytes } if region != Some(&RegionKind::Local) || *core == cell.core => {
                overlaps(*address, bytes.len() as u64).then_some(true)
            }
            Input::Register { core, register, .. } => (*core == cell.core && is_named(*register)).then_some(true),
            Input::Vector { core, register, bytes } if *core == cell.core && cell.home == Home::Vectors => {
                let start = usize::from(*register) * register_bytes;
                (start < cell.bytes().end && cell.bytes().start < start + bytes.len()).then_some(true)
            }
            Input::Launch(launch) => match region {
                None => Some(is_thread || launch.registers.iter().any(|(register, _)| is_named(*register))),
                Some(RegionKind::Local) => launch.cores.contains(&cell.core.0).then_some(false),
                Some(RegionKind::Stack(core)) => launch.cores.contains(&core.0).then_some(false),
                _ => None,
            },
            _ => None,
        };
        let found =
            self.timeline()?.inputs_before(before).find_map(|(position, input)| Some((position, gives(input)?)));
        Ok(found.unwrap_or_default())
    }

    /// Whether the ELF or the launch has put a value there.
    fn is_preset(&mut self, cell: &Cell) -> Result<bool> {
        let Some(bytes) = cell.memory() else { return Ok(matches!(cell.home, Home::X(1..=4))) };
        Ok(match self.region_at(Address(bytes.start)) {
            Some(&RegionKind::Stack(core)) => bytes.start >= self.target.register(core, Register::SP)?,
            Some(RegionKind::Segment { write: false, .. }) => true,
            _ => self.bytes_of(cell).is_ok_and(|bytes| bytes.iter().any(|&byte| byte != 0)),
        })
    }

    /// Describes the present moment. With `runs`, the cell's core is about to take the step.
    fn step(&mut self, kind: StepKind, cell: &Cell, value: Number, runs: bool) -> Result<Step> {
        let (core, address) = (cell.core, cell.memory().map(|bytes| Address(bytes.start)));
        let viewer = if core.0 < self.target.core_count() { core } else { CoreId(0) };
        let pointee = address.map(|address| self.what_is_at(viewer, address, None)).unwrap_or_default();
        let register_bits = self.target.vectors(CoreId(0))?.len() / 4;
        let name = match cell.home {
            Home::Memory(_) => {
                pointee.text.filter(|_| pointee.name.is_some()).or(address.map(|at| at.to_string())).unwrap_or_default()
            }
            Home::X(number) => format!("${}", Register::X(number)),
            Home::F(number) => format!("${}", Register::F(number)),
            Home::Vectors => {
                format!("$v{}[{}]", cell.bits.start / register_bits, cell.bits.start % register_bits / cell.bits.len())
            }
        };
        let (mut place, mut instruction) = (None, None);
        if runs {
            let pc = Address(self.target.register(core, Register::Pc)?);
            (place, instruction) =
                (self.own_frame(core)?, self.instruction(pc).ok().map(|instruction| instruction.text));
        }
        let space = if address.is_some() { pointee.space.unwrap_or("global") } else { "register" };
        let (time, changes, operands) = (self.time(), self.changes.len(), Vec::new());
        Ok(Step {
            kind,
            core,
            time,
            landed: None,
            place,
            name,
            variable: pointee.name,
            index: pointee.index,
            address,
            space,
            instruction,
            value,
            operands,
            changes,
        })
    }
}
