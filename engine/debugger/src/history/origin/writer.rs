//! Searches the past for what last wrote a cell. It finds one writer, and does not follow the value further.

use std::ops::{ControlFlow, Range};

use kscript_analysis::{Cell, Home, Source};
use kscript_machine::{Address, CoreId, Input, Position, RegionKind, Register, Store, Time};

use crate::error::Result;
use crate::history::stretches::Stretches;
use crate::history::timeline::Timeline;
use crate::target::State;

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
    /// Nothing on the device has written the cell since this position, at which it may have been given a value.
    Outside { since: Position, is_given: bool },
}

/// Reads the bytes that hold a cell, at the present position.
pub(super) fn read_cell(target: &mut dyn State, cell: &Cell) -> Result<Vec<u8>> {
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
    let region = memory.as_ref().and_then(|bytes| timeline.target_ref().region_at(Address(bytes.start))).cloned();
    let (since, is_given) = last_input(timeline, query, region.as_ref())?;
    let stretches = Stretches::new(since, query.position);
    let writer = match memory {
        Some(bytes) => last_store(timeline, stretches, query, bytes, region)?,
        None => last_instruction(timeline, stretches, &query.cell)?,
    };
    Ok(writer.unwrap_or(Writer::Outside { since, is_given }))
}

fn last_instruction(timeline: &mut Timeline, mut stretches: Stretches, cell: &Cell) -> Result<Option<Writer>> {
    while let Some(end) = stretches.next(timeline)? {
        if let Some((time, source)) = timeline.observers()?.last_write(cell, end) {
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
    let is_local = region == Some(RegionKind::Local);
    let is_mapping = matches!(region, Some(RegionKind::Mapping { .. }));
    let held = if is_mapping { Some(read_cell(timeline.target(), &query.cell)?) } else { None };
    while let Some(end) = stretches.next(timeline)? {
        let mut last = None;
        timeline.each_store(std::slice::from_ref(&bytes), end, |store| {
            if query.comes_before(&store) {
                return ControlFlow::Break(());
            }
            if !is_local || store.core == query.cell.core {
                last = Some(store);
            }
            ControlFlow::Continue(())
        })?;
        let Some(store) = last else { continue };
        // Unmapping is no store, but it leaves zeros. So a mapping that does not hold what was last stored is a new
        // one.
        let offset = (store.address.0 - bytes.start) as usize;
        if held.is_some_and(|held| !held[offset..].starts_with(&store.bytes)) {
            return Ok(Some(Writer::Outside { since: query.position, is_given: false }));
        }
        return Ok(Some(Writer::Store(store)));
    }
    Ok(None)
}

/// Returns the position of the last input that set or made a cell, and whether that input gave it a value.
fn last_input(timeline: &mut Timeline, query: &Query, region: Option<&RegionKind>) -> Result<(Position, bool)> {
    let cell = &query.cell;
    let vlenb = timeline.target().vectors(CoreId(0))?.len() / 32;
    let is_thread = timeline.target_ref().introspection().is_some_and(|it| cell.core.0 >= it.device_cores());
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
