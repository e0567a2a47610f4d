//! Follows a cell's value from writer to writer, and lists the steps. It knows cells, and no expression or variable.

use kscript_analysis::{Cell, Home, Source};
use kscript_machine::{Address, CoreId, Input, RegionKind, Register, Store, Time};
use kscript_tensor::{DType, Number};

use super::kernel::{self, Earlier, Supply};
use super::step::{Step, StepKind};
use super::writer::{Query, Writer, last_writer, read_cell};
use crate::error::Result;
use crate::history::timeline::Timeline;
use crate::target::Target;

/// A value that a loop copies round and round is followed for this many steps.
const MAX_STEPS: usize = 10_000;

/// On an excursion, returns the origin of a cell's value, newest step first.
pub(crate) fn follow(timeline: &mut Timeline, query: Query, dtype: DType) -> Result<Vec<Step>> {
    timeline.go_to(query.position)?;
    let bytes = read_cell(timeline.target(), &query.cell)?;
    let value = dtype.decode(extract_bits(&bytes, query.cell.bits.start % 8, query.cell.bits.len()));
    let mut chain = Chain { timeline, value, steps: Vec::new() };
    let mut next = Some(query);
    while let Some(query) = next {
        if chain.steps.len() >= MAX_STEPS {
            chain.timeline.warn(&format!("the value was followed through {MAX_STEPS} copies, which is the limit"))?;
            break;
        }
        next = chain.step_back(query)?;
    }
    Ok(chain.steps)
}

/// Takes `width` bits out of little-endian bytes, from bit `first` on.
fn extract_bits(bytes: &[u8], first: usize, width: usize) -> u64 {
    let whole = bytes.iter().rfold(0, |whole, &byte| whole << 8 | u128::from(byte));
    ((whole >> first) & ((1 << width) - 1)) as u64
}

/// Says whether the ELF or the launch has put a value in a cell that nothing has written.
fn is_preset(target: &mut dyn Target, cell: &Cell) -> Result<bool> {
    // A launch sets `ra`, `sp`, `gp` and `tp`.
    let Some(bytes) = cell.memory() else { return Ok(matches!(cell.home, Home::X(1..=4))) };
    Ok(match target.region_at(cell.core, Address(bytes.start)) {
        Some(&RegionKind::Stack(core)) => {
            let core = target.birth_of(cell.core).map_or(core, |birth| birth.first_core);
            bytes.start >= target.register(core, Register::SP)?
        }
        Some(RegionKind::Segment { write: false, .. } | RegionKind::Mapping { read: true, write: false, .. }) => true,
        _ => read_cell(target, cell).is_ok_and(|bytes| bytes.iter().any(|&byte| byte != 0)),
    })
}

/// The steps that have been found so far. Each method adds some, and returns where the value was before them.
struct Chain<'t, 'a> {
    timeline: &'t mut Timeline<'a>,
    value: Number,
    steps: Vec<Step>,
}

impl Chain<'_, '_> {
    fn step_back(&mut self, query: Query) -> Result<Option<Query>> {
        match last_writer(self.timeline, &query)? {
            Writer::Store(store) => self.through_store(&query.cell, store),
            Writer::Instruction(time, source) => self.through_instruction(&query.cell, time, source),
            Writer::Restored(time, slot) => {
                self.timeline.go_to_time(time)?;
                self.add(StepKind::Load, &slot)?.instruction = Some("(a signal's handler returns)".to_owned());
                self.before(Earlier { cell: slot, time })
            }
            Writer::Renamed(earlier) => self.before(earlier),
            Writer::Outside { since, is_given } => {
                self.timeline.go_to(query.position)?;
                // The cell's core may be a thread that was started after that position.
                let first_core = self.timeline.target().birth_of(query.cell.core).map_or(CoreId(0), |it| it.first_core);
                self.timeline.go_to(since)?;
                let exists = query.cell.core.0 < self.timeline.target().core_count();
                let seen = Cell { core: if exists { query.cell.core } else { first_core }, ..query.cell.clone() };
                let is_input = is_given || is_preset(self.timeline.target(), &seen)?;
                let kind = if is_input { StepKind::Input } else { StepKind::Unwritten };
                let step = Step::at_rest(self.timeline, kind, &seen, self.value)?;
                self.steps.push_mut(step).core = query.cell.core;
                Ok(None)
            }
        }
    }

    fn before(&self, Earlier { cell, time }: Earlier) -> Result<Option<Query>> {
        Ok(Some(Query::new(cell, self.timeline.log()?.after_inputs(time))))
    }

    fn add(&mut self, kind: StepKind, cell: &Cell) -> Result<&mut Step> {
        let step = Step::at_instruction(self.timeline, kind, cell, self.value)?;
        Ok(self.steps.push_mut(step))
    }

    /// Goes back through a store or a transfer. If that wrote only part of the cell, only that part is followed.
    fn through_store(&mut self, cell: &Cell, store: Store) -> Result<Option<Query>> {
        let Store { core, position, address, .. } = store;
        let cell = Cell { core, ..cell.within(address.0, store.bytes.len()) };
        if let Some(landing) = store.landing {
            self.timeline.go_to_time(landing.transfer.started)?;
            self.add(StepKind::Dma, &cell)?.landed = Some(position.time);
            let home = landing.transfer.source_of(address.0).map_or(cell.home, Home::Memory);
            return Ok(Some(Query { cell: Cell { home, ..cell }, position, before_landing: Some(landing.number) }));
        }
        // A store's position is just after its instruction.
        let time = Time(position.time.0 - 1);
        self.timeline.go_to_time(time)?;
        let source =
            self.timeline.observers()?.last_write(&cell, position).map_or(Source::Served, |(_, source)| source);
        if source != Source::Served {
            self.timeline.go_to_time(time)?;
            self.add(StepKind::Store, &cell)?;
        } else if let Some(supply) = kernel::supply(self.timeline, &cell, time, position)? {
            return self.through_kernel(&cell, time, supply);
        }
        self.through_instruction(&cell, time, source)
    }

    /// Goes back through what Linux has copied into the cell at `time`.
    fn through_kernel(&mut self, cell: &Cell, time: Time, supply: Supply) -> Result<Option<Query>> {
        self.timeline.go_to_time(time)?;
        match supply {
            Supply::Register(register) => {
                self.add(StepKind::Store, cell)?.instruction = Some("(a signal is delivered)".to_owned());
                self.before(Earlier { cell: register, time })
            }
            Supply::Pipe(sent) => {
                self.add(StepKind::Pipe, cell)?;
                self.timeline.go_to_time(sent.time)?;
                self.add(StepKind::Load, &sent.cell)?;
                self.before(sent)
            }
        }
    }

    /// Goes back through the instruction at `time`, which gave the cell a value from `source`.
    fn through_instruction(&mut self, cell: &Cell, time: Time, source: Source) -> Result<Option<Query>> {
        let log = self.timeline.log()?;
        let position = log.after_inputs(time);
        let is_hooked = log
            .inputs_before(position)
            .take_while(|(at, _)| at.time == time)
            .any(|(_, input)| matches!(input, Input::Answer { core, .. } if *core == cell.core));
        match if is_hooked { Source::Served } else { source } {
            // A move between registers is no step of its own.
            Source::Copied(from) => Ok(Some(Query::new(from, position))),
            Source::Loaded(from) => {
                self.timeline.go_to(position)?;
                self.add(StepKind::Load, &from)?.core = cell.core;
                Ok(Some(Query::new(from, position)))
            }
            Source::Computed(operands) => {
                self.timeline.go_to(position)?;
                self.add(StepKind::Compute, cell)?.set_operands(operands);
                Ok(None)
            }
            Source::Served => {
                self.timeline.go_to(position)?;
                self.add(StepKind::Input, cell)?;
                Ok(None)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bit_field_is_taken_from_across_two_bytes() {
        assert_eq!(extract_bits(&[0b1010_0000, 0b1111_1101], 5, 5), 0b01_101);
    }
}
