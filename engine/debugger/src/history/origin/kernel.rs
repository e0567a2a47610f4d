//! Follows a cell through the copies that Linux makes for a program: to and from a signal's frame, through a pipe, and
//! by `mremap`. No instruction shows those. It finds one copy at a time.

use kscript_analysis::{Cell, Home};
use kscript_machine::observe::Happening;
use kscript_machine::{Access, Position, ProcessChange, SignalFrame, Time};

use crate::error::Result;
use crate::history::stretches::Stretches;
use crate::history::timeline::Timeline;
use crate::target::{Happened, Wanted};

const FLOAT_BYTES: u64 = 8;
const REGISTERS: u64 = 32;

/// A cell, just before the system call at a time.
pub(super) struct Earlier {
    pub cell: Cell,
    pub time: Time,
}

/// What Linux has done to a register.
pub(super) enum Crossing {
    /// It has given the register a value for a handler, such as the signal's number.
    Set,
    /// It has loaded the register from this cell of a signal's frame.
    Restored(Cell),
}

/// Where a system call, or the delivery of a signal, took the bytes that it wrote.
pub(super) enum Supply {
    Register(Cell),
    Pipe(Earlier),
}

/// Returns where a signal's frame keeps a register's cell.
fn slot_of(frame: &SignalFrame, word: u64, cell: &Cell) -> Option<Cell> {
    let address = match cell.home {
        Home::X(number) => frame.integers + u64::from(number) * word,
        Home::F(number) => frame.floats + u64::from(number) * FLOAT_BYTES,
        Home::Vectors => frame.vectors?,
        Home::Memory(_) => return None,
    };
    Some(Cell { home: Home::Memory(address), ..cell.clone() })
}

/// Returns the register whose value a signal's frame has in a cell of memory.
fn register_in(frame: &SignalFrame, word: u64, vlenb: u64, cell: &Cell) -> Option<Cell> {
    let start = cell.memory()?.start;
    let offset_in = |first: u64, size: u64| start.checked_sub(first).filter(|&offset| offset < REGISTERS * size);
    let (home, byte) = if let Some(offset) = offset_in(frame.integers, word).filter(|&offset| offset >= word) {
        (Home::X((offset / word) as u8), offset % word)
    } else if let Some(offset) = offset_in(frame.floats, FLOAT_BYTES) {
        (Home::F((offset / FLOAT_BYTES) as u8), offset % FLOAT_BYTES)
    } else {
        (Home::Vectors, offset_in(frame.vectors?, vlenb)?)
    };
    let size = match home {
        Home::X(_) => word,
        Home::F(_) => FLOAT_BYTES,
        Home::Vectors | Home::Memory(_) => REGISTERS * vlenb,
    };
    let first = 8 * byte as usize + cell.bits.start % 8;
    Some(Cell { core: cell.core, home, bits: first..(first + cell.bits.len()).min(8 * size as usize) })
}

/// Returns a cell of memory at another address. `start` is where its first byte is.
fn moved_to(cell: &Cell, start: u64) -> Cell {
    let first = cell.bits.start % 8;
    Cell { core: cell.core, home: Home::Memory(start), bits: first..first + cell.bits.len() }
}

/// Replays up to `end`, and returns the last time that a signal's delivery or return wrote a register's cell.
pub(super) fn last_crossing(timeline: &mut Timeline, cell: &Cell, end: Position) -> Result<Option<(Time, Crossing)>> {
    let word = timeline.target().xlen().bytes() as u64;
    let own = cell.clone();
    // A handler starts with new values in `ra`, `sp` and `a0` to `a2`.
    let wanted = move |core, happening: &Happening| match happening {
        _ if core != own.core => false,
        Happening::Process(ProcessChange::SignalDelivered { .. }) => matches!(own.home, Home::X(1 | 2 | 10..=12)),
        Happening::Process(ProcessChange::SignalReturned { frame }) => slot_of(frame, word, &own).is_some(),
        _ => false,
    };
    let found = timeline.observers()?.last_happening(Box::new(wanted), end);
    Ok(found.map(|Happened { time, what, .. }| match what {
        Happening::Process(ProcessChange::SignalReturned { frame }) => {
            (time, slot_of(&frame, word, cell).map_or(Crossing::Set, Crossing::Restored))
        }
        _ => (time, Crossing::Set),
    }))
}

/// Finds the last happening before a position.
fn search(timeline: &mut Timeline, end: Position, wanted: impl Fn() -> Wanted) -> Result<Option<Happened>> {
    let mut stretches = Stretches::new(Position::default(), end);
    while let Some(end) = stretches.next(timeline)? {
        if let Some(found) = timeline.observers()?.last_happening(wanted(), end) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Finds where the machine took the bytes that it wrote to a cell of memory at `time`. `after` is the position just
/// after that write. It is `None` for bytes that are new to the program, such as a file's.
pub(super) fn supply(timeline: &mut Timeline, cell: &Cell, time: Time, after: Position) -> Result<Option<Supply>> {
    let Some(start) = cell.memory().map(|bytes| bytes.start) else { return Ok(None) };
    timeline.go_to_time(time)?;
    let word = timeline.target().xlen().bytes() as u64;
    let vlenb = timeline.target().vectors(cell.core)?.len() as u64 / REGISTERS;
    let wrote_cell = move |_, happening: &Happening| match happening {
        Happening::Process(ProcessChange::SignalDelivered { frame, .. }) => frame.bytes.contains(&start),
        Happening::Piped { access: Access::Write, bytes, .. } => bytes.contains(&start),
        _ => false,
    };
    match timeline.observers()?.last_happening(Box::new(wrote_cell), after).map(|found| found.what) {
        Some(Happening::Process(ProcessChange::SignalDelivered { frame, .. })) => {
            Ok(register_in(&frame, word, vlenb, cell).map(Supply::Register))
        }
        Some(Happening::Piped { pipe, offset, bytes, .. }) => {
            Ok(sender(timeline, cell, pipe, offset + (start - bytes.start), after)?.map(Supply::Pipe))
        }
        _ => Ok(None),
    }
}

/// Finds the memory from which the byte at `position` in a pipe's stream was sent, and returns the cell's place there.
fn sender(timeline: &mut Timeline, cell: &Cell, pipe: u64, position: u64, end: Position) -> Result<Option<Earlier>> {
    let source = move |happening: &Happening| match *happening {
        Happening::Piped { pipe: other, offset, access: Access::Read, ref bytes } if other == pipe => {
            let start = bytes.start.checked_add(position.checked_sub(offset)?)?;
            (start < bytes.end).then_some(start..bytes.end)
        }
        _ => None,
    };
    let found = search(timeline, end, || Box::new(move |_, happening| source(happening).is_some()))?;
    Ok(found.and_then(|Happened { core, time, what }| {
        let sent = source(&what)?;
        let cell = moved_to(cell, sent.start).within(sent.start, (sent.end - sent.start) as usize);
        Some(Earlier { cell: Cell { core, ..cell }, time })
    }))
}

/// Finds the last `mremap` between two positions that has moved a cell of memory to where it is. The target must be at
/// the later one.
pub(super) fn last_move(
    timeline: &mut Timeline,
    cell: &Cell,
    since: Position,
    end: Position,
) -> Result<Option<Earlier>> {
    let Some(start) = cell.memory().map(|bytes| bytes.start) else { return Ok(None) };
    let is_own = timeline.target_ref().cores_in_space_of(cell.core);
    let wanted = || -> Wanted {
        let is_own = is_own.clone();
        Box::new(move |core, it| {
            is_own.get(core.index()) != Some(&false) && matches!(it, Happening::Moved { to, .. } if to.contains(&start))
        })
    };
    Ok(match search(timeline, end, wanted)? {
        Some(Happened { core, time, what: Happening::Moved { from, to } }) if time >= since.time => {
            Some(Earlier { cell: Cell { core, ..moved_to(cell, from + (start - to.start)) }, time })
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use kscript_machine::CoreId;

    use super::*;

    #[test]
    fn a_register_goes_to_its_slot_in_a_signals_frame_and_back() {
        let frame = SignalFrame { bytes: 0x1000..0x2000, integers: 0x1130, floats: 0x1230, vectors: Some(0x1500) };
        for (home, bits, address) in
            [(Home::X(15), 0..32, 0x11a8), (Home::F(1), 32..64, 0x123c), (Home::Vectors, 288..320, 0x1524)]
        {
            let register = Cell { core: CoreId(0), home, bits };
            let slot = slot_of(&frame, 8, &register).unwrap();
            assert_eq!(slot.memory(), Some(address..address + 4));
            assert_eq!(register_in(&frame, 8, 16, &slot), Some(register));
        }
        // The pc is in the place of `x0`, and is no register's value.
        assert_eq!(
            register_in(&frame, 8, 16, &Cell { core: CoreId(0), home: Home::Memory(0x1130), bits: 0..64 }),
            None
        );
    }
}
