//! Searches the past for what last wrote a cell. It finds one writer, and does not follow the value further.

use std::ops::{ControlFlow, Range};

use kscript_analysis::{Cell, Home, Source};
use kscript_isa::abi::A0;
use kscript_machine::{Address, CoreId, Input, Position, RegionKind, Register, Store, Time};

use super::kernel::{self, Crossing, Earlier};
use crate::error::Result;
use crate::history::stretches::Stretches;
use crate::history::timeline::Timeline;
use crate::target::{Birth, State};

/// A cell at one position.
#[derive(Clone)]
pub(crate) struct Query {
    pub cell: Cell,
    pub position: Position,
    /// If the cell is a transfer's source, this is that transfer's number among those that have landed. Several may
    /// land at one position, and only the earlier ones can have written the source.
    pub before_landing: Option<u64>,
}

impl Query {
    pub fn new(cell: Cell, position: Position) -> Self {
        Self { cell, position, before_landing: None }
    }

    /// Says whether a store is the landing that is asked about, or a later one at the same time.
    fn comes_before(&self, store: &Store) -> bool {
        let numbers = self.before_landing.zip(store.landing.as_ref().map(|landing| landing.number));
        store.position.time == self.position.time && numbers.is_some_and(|(ours, theirs)| ours <= theirs)
    }
}

pub(super) enum Writer {
    /// A store or a transfer wrote the cell, which is in memory.
    Store(Store),
    /// The instruction at this time wrote the cell, which is a register.
    Instruction(Time, Source),
    /// The cell, which is a register, was loaded from this one in a signal's frame, by the return at this time.
    Restored(Time, Cell),
    /// The cell was another until `fork` or `mremap` made it, with the same value.
    Renamed(Earlier),
    /// Nothing on the device has written the cell since this position, at which it may have been given a value.
    Outside { since: Position, is_given: bool },
}

/// Reads the bytes that hold a cell, at the present position.
pub(crate) fn read_cell(target: &mut dyn State, cell: &Cell) -> Result<Vec<u8>> {
    let bytes = cell.bytes();
    Ok(match cell.home {
        Home::Memory(address) => {
            let mut read = vec![0; bytes.len()];
            target.read(cell.core, Address(address).offset(bytes.start as u64), &mut read)?;
            read
        }
        Home::X(number) => target.register(cell.core, Register::X(number))?.to_le_bytes()[bytes].to_vec(),
        Home::F(number) => target.register(cell.core, Register::F(number))?.to_le_bytes()[bytes].to_vec(),
        Home::Vectors => target.vectors(cell.core)?[bytes].to_vec(),
    })
}

/// On an excursion, finds what last wrote a cell before the query's position.
pub(super) fn last_writer(timeline: &mut Timeline, query: &Query) -> Result<Writer> {
    timeline.go_to(query.position)?;
    let memory = query.cell.memory();
    let (target, cell) = (timeline.target_ref(), &query.cell);
    let region = memory.as_ref().and_then(|bytes| target.region_at(cell.core, Address(bytes.start))).cloned();
    let birth = target.birth_of(cell.core);
    let born = timeline.log()?.before_inputs(birth.map_or(Time(0), |birth| birth.time));
    let (given_at, is_given) = last_input(timeline, query, region.as_ref())?;
    let stretches = Stretches::new(given_at.max(born), query.position);
    let is_mapping = matches!(region, Some(RegionKind::Mapping { .. }));
    let writer = match memory {
        Some(bytes) => last_store(timeline, stretches, query, bytes, region)?,
        None => last_instruction(timeline, stretches, cell)?,
    };
    if let Some(writer) = writer {
        return Ok(writer);
    }
    let is_inherited = given_at < born;
    if let Some(birth) = birth.filter(|_| is_inherited)
        && let Some(writer) = from_parent(timeline, cell, birth)?
    {
        return Ok(writer);
    }
    let is_given = if is_inherited { cell.memory().is_none() } else { is_given };
    // A mapping may have been made long after its process.
    Ok(Writer::Outside { since: if is_mapping && !is_given { query.position } else { given_at.max(born) }, is_given })
}

/// Follows a cell that a process has never written back into the process that forked it, if it comes from there.
fn from_parent(timeline: &mut Timeline, cell: &Cell, birth: Birth) -> Result<Option<Writer>> {
    let Some(parent) = birth.forked_from else { return Ok(None) };
    let time = Time(birth.time.0 - 1);
    let is_inherited = match cell.memory() {
        Some(bytes) => {
            timeline.go_to_time(time)?;
            timeline.target_ref().region_at(parent, Address(bytes.start)).is_some()
        }
        // `a0` has the result of the call.
        None => cell.core == birth.first_core && cell.home != Home::X(A0),
    };
    Ok(is_inherited.then(|| Writer::Renamed(Earlier { cell: Cell { core: parent, ..cell.clone() }, time })))
}

fn last_instruction(timeline: &mut Timeline, mut stretches: Stretches, cell: &Cell) -> Result<Option<Writer>> {
    let has_signals = timeline.target().process_of(cell.core).is_some();
    while let Some(end) = stretches.next(timeline)? {
        let written = timeline.observers()?.last_write(cell, end);
        if has_signals {
            timeline.go_to(stretches.end())?;
            let crossing = kernel::last_crossing(timeline, cell, end)?;
            match crossing.filter(|(time, _)| written.as_ref().is_none_or(|(earlier, _)| earlier <= time)) {
                Some((time, Crossing::Set)) => return Ok(Some(Writer::Instruction(time, Source::Served))),
                Some((time, Crossing::Restored(slot))) => return Ok(Some(Writer::Restored(time, slot))),
                None => {}
            }
        }
        if let Some((time, source)) = written {
            return Ok(Some(Writer::Instruction(time, source)));
        }
    }
    Ok(None)
}

/// Finds the last store to `bytes`, which hold the query's cell. The target must be at the query's position.
fn last_store(
    timeline: &mut Timeline,
    mut stretches: Stretches,
    query: &Query,
    bytes: Range<u64>,
    region: Option<RegionKind>,
) -> Result<Option<Writer>> {
    let (target, core) = (timeline.target_ref(), query.cell.core);
    let is_own = target.cores_in_space_of(core);
    let is_shared = target.introspection().is_some_and(|it| it.is_shared_mapping(core, Address(bytes.start)));
    let is_local = region == Some(RegionKind::Local);
    let is_mapping = matches!(region, Some(RegionKind::Mapping { .. }));
    let held = if is_mapping { Some(read_cell(timeline.target(), &query.cell)?) } else { None };
    let is_still_there = |store: &Store| {
        held.as_ref().is_none_or(|held| held[(store.address.0 - bytes.start) as usize..].starts_with(&store.bytes))
    };
    let mut last = None;
    while last.is_none()
        && let Some(end) = stretches.next(timeline)?
    {
        timeline.each_store(std::slice::from_ref(&bytes), end, |store| {
            if query.comes_before(&store) {
                return ControlFlow::Break(());
            }
            let counts = match is_own.get(store.core.index()) {
                _ if is_local => store.core == core,
                // Another process may have memory of its own at the address of a shared mapping.
                Some(false) => is_shared && is_still_there(&store),
                Some(true) | None => true,
            };
            if counts {
                last = Some(store);
            }
            ControlFlow::Continue(())
        })?;
    }
    if last.as_ref().is_some_and(is_still_there) {
        return Ok(last.map(Writer::Store));
    }
    // Neither moving nor unmapping is a store. So a mapping that does not hold what was last stored is a new one.
    if held.as_ref().is_some_and(|held| held.iter().any(|&byte| byte != 0)) {
        timeline.go_to(query.position)?;
        let since = last.as_ref().map_or(stretches.floor(), |store| store.position);
        if let Some(earlier) = kernel::last_move(timeline, &query.cell, since, query.position)? {
            return Ok(Some(Writer::Renamed(earlier)));
        }
    }
    Ok(last.map(|_| Writer::Outside { since: query.position, is_given: false }))
}

/// Returns the position of the last input that set or made a cell, and whether that input gave it a value.
fn last_input(timeline: &mut Timeline, query: &Query, region: Option<&RegionKind>) -> Result<(Position, bool)> {
    let cell = &query.cell;
    let vlenb = timeline.target().vectors(CoreId(0))?.len() / 32;
    let is_thread = timeline.target_ref().introspection().is_some_and(|it| cell.core.0 >= it.device_cores());
    let is_own = timeline.target_ref().cores_in_space_of(cell.core);
    let overlaps = |start: Address, size: u64| {
        cell.memory().is_some_and(|bytes| start.0 < bytes.end && bytes.start < start.0.saturating_add(size))
    };
    let is_the_register = |register: Register| match (cell.home, register) {
        (Home::X(ours), Register::X(theirs)) | (Home::F(ours), Register::F(theirs)) => ours == theirs,
        _ => false,
    };
    // This gives `None` for an input that leaves the cell alone.
    let gives_value = |input: &Input| match input {
        Input::Buffer { start, size, .. } => overlaps(*start, *size).then_some(false),
        Input::Write { core, .. } if is_own.get(core.index()) == Some(&false) => None,
        Input::Write { core, address, bytes } if region != Some(&RegionKind::Local) || *core == cell.core => {
            overlaps(*address, bytes.len() as u64).then_some(true)
        }
        Input::Register { core, register, .. } => (*core == cell.core && is_the_register(*register)).then_some(true),
        Input::Vector { core, register, bytes } if *core == cell.core && cell.home == Home::Vectors => {
            let start = usize::from(*register) * vlenb;
            (start < cell.bytes().end && cell.bytes().start < start + bytes.len()).then_some(true)
        }
        // A launch makes its cores' registers, local memory and stacks anew.
        Input::Launch(launch) => match region {
            None => Some(is_thread || launch.registers.iter().any(|(register, _)| is_the_register(*register))),
            Some(RegionKind::Local) => launch.cores.contains(&cell.core.0).then_some(false),
            Some(RegionKind::Stack(core)) => launch.cores.contains(&core.0).then_some(false),
            Some(_) => None,
        },
        _ => None,
    };
    let mut inputs = timeline.log()?.inputs_before(query.position);
    Ok(inputs.find_map(|(position, input)| Some((position, gives_value(input)?))).unwrap_or_default())
}
