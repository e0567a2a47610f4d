//! Finds the first value that one run stores and another does not.
//!
//! Cores may take turns differently and builds may order their code differently, so the runs are not compared
//! moment by moment. Each byte of a named place has its own series of values, and those are compared.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use kscript_analysis::{Cell, Home};
use kscript_machine::{Address, CoreId, Position, RegionKind, Time};
use rustc_hash::FxHashMap;

use super::origin::Question;
use crate::error::refuse;
use crate::{DType, Debugger, Result, Step};

/// For the record of one run.
const MAX_BYTES: usize = 256 << 20;
/// The bytes of a place whose series are compared together.
const BLOCK: u64 = 256;

/// The origin of the value in each run. One is empty if that run makes no such store.
pub struct Divergence {
    pub ours: Vec<Step>,
    pub theirs: Vec<Step>,
}

/// A buffer or a variable.
struct Place {
    name: Rc<str>,
    bytes: Range<u64>,
    /// Only a buffer has one.
    dtype: Option<DType>,
    is_local: bool,
}

/// A store's bytes in one block.
struct Piece {
    /// Just after it.
    time: Time,
    data: u32,
    length: u16,
    offset: u8,
    is_atomic: bool,
}

/// A place by its index, whose copy of it, and which block.
type Key = (usize, CoreId, u64);

#[derive(Default)]
struct Record {
    blocks: FxHashMap<Key, Vec<Piece>>,
    data: Vec<u8>,
}

impl Record {
    /// The values that one byte was given.
    fn series(&self, key: &Key, byte: usize) -> Vec<(u8, &Piece)> {
        let pieces = self.blocks.get(key).into_iter().flatten();
        let within = |piece: &Piece| byte.checked_sub(piece.offset.into()).filter(|&at| at < piece.length.into());
        pieces.filter_map(|piece| Some((self.data[piece.data as usize + within(piece)?], piece))).collect()
    }

    fn written(&self, key: &Key) -> [bool; BLOCK as usize] {
        let mut written = [false; BLOCK as usize];
        for piece in self.blocks.get(key).into_iter().flatten() {
            written[piece.offset.into()..][..piece.length.into()].fill(true);
        }
        written
    }
}

/// Where two series part. They do not if one only leaves out values on the way, as an optimiser may.
fn parting(ours: &[(u8, &Piece)], theirs: &[(u8, &Piece)]) -> Option<usize> {
    let (short, long) = if ours.len() < theirs.len() { (ours, theirs) } else { (theirs, ours) };
    let (mut rest, last) = (long.iter(), |series: &[(u8, &Piece)]| series.last().map(|(value, _)| *value));
    let is_part = last(short) == last(long) && short.iter().all(|(value, _)| rest.any(|(other, _)| other == value));
    (!is_part).then(|| short.iter().zip(long).take_while(|(a, b)| a.0 == b.0).count())
}

impl Debugger {
    fn places_to_compare(&self, variables: bool) -> Vec<Place> {
        let is_local = |start| self.region_at(Address(start)) == Some(&RegionKind::Local);
        let place = |name: &Rc<str>, bytes: Range<u64>, dtype| Place {
            name: name.clone(),
            is_local: is_local(bytes.start),
            bytes,
            dtype,
        };
        let buffers = self.buffers.iter().map(|buffer| place(&buffer.name, buffer.bytes(), Some(buffer.dtype)));
        let symbols = self.symbols.data().filter(|_| variables);
        buffers
            .chain(
                symbols.map(|symbol| {
                    place(symbol.name(), symbol.address..symbol.address.saturating_add(symbol.size), None)
                }),
            )
            .collect()
    }

    fn record(&mut self, places: &[&Place]) -> Result<Record> {
        let (mut record, mut size) = (Record::default(), 0);
        let ranges: Vec<_> = places.iter().map(|place| place.bytes.clone()).collect();
        self.excursion(|debugger| {
            let machine = debugger.timeline()?;
            let now = machine.position();
            machine.seek(Position::default());
            machine.each_store(&ranges, now, |store| {
                let (place, mut bytes) = (places[store.range], &store.bytes[..]);
                let mut offset = store.address.0 - place.bytes.start;
                while !bytes.is_empty() {
                    let length = bytes.len().min((BLOCK - offset % BLOCK) as usize);
                    let key = (store.range, if place.is_local { store.core } else { CoreId(0) }, offset / BLOCK);
                    let (time, data) = (store.position.time, record.data.len() as u32);
                    let piece = Piece {
                        time,
                        data,
                        length: length as u16,
                        offset: (offset % BLOCK) as u8,
                        is_atomic: store.is_atomic,
                    };
                    record.blocks.entry(key).or_default().push(piece);
                    record.data.extend(&bytes[..length]);
                    (bytes, offset, size) =
                        (&bytes[length..], offset + length as u64, size + length + size_of::<Piece>());
                    if size > MAX_BYTES {
                        return ControlFlow::Break(());
                    }
                }
                ControlFlow::Continue(())
            });
            Ok(())
        })?;
        if size > MAX_BYTES {
            return refuse!(
                "the run's stores take more than the limit of {MAX_BYTES} bytes to compare: leave out the variables, or use smaller inputs"
            );
        }
        Ok(record)
    }

    /// The number that holds a byte of a place, by its offset. `None` for padding and for a pointer, which builds do not share.
    fn number_at(&self, place: &Place, offset: u64) -> Option<(u64, DType)> {
        place.dtype.map(|dtype| (offset - offset % dtype.size() as u64, dtype)).or_else(|| {
            let variable = self.symbols.variable_of(self.symbols.symbol_at(place.bytes.start)?, 0)?;
            self.symbols.number_at(&variable.ty, offset)
        })
    }

    /// Compares both runs up to their present times. Buffers, and `variables` outside the stacks, are paired by name and size.
    /// An atomic operation's value, and then a store that this run lacks, count only if nothing else differs.
    pub fn divergence(&mut self, other: &mut Self, variables: bool) -> Result<Option<Divergence>> {
        let (ours, theirs) = (self.places_to_compare(variables), other.places_to_compare(variables));
        let key = |place: &Place| (place.name.clone(), place.bytes.end - place.bytes.start, place.dtype.is_some());
        let mut unpaired = FxHashMap::<_, Vec<_>>::default();
        theirs.iter().rev().for_each(|place| unpaired.entry(key(place)).or_default().push(place));
        let (ours, theirs): (Vec<_>, Vec<_>) =
            ours.iter().filter_map(|place| Some((place, unpaired.get_mut(&key(place))?.pop()?))).unzip();
        let records = [self.record(&ours)?, other.record(&theirs)?];
        let mut keys: Vec<_> = records.iter().flat_map(|record| record.blocks.keys()).collect();
        keys.sort();
        keys.dedup();
        let (mut first, mut best) = (None, (true, true, Time::NEVER));
        for key @ &(place, core, block) in keys {
            let written = records.each_ref().map(|record| record.written(key));
            for byte in (0..BLOCK as usize).filter(|&byte| written[0][byte] || written[1][byte]) {
                let series = records.each_ref().map(|record| record.series(key, byte));
                let Some(index) = parting(&series[0], &series[1]) else { continue };
                let pieces = series.each_ref().map(|series| series.get(index).map(|(_, piece)| *piece));
                let Some(piece) = pieces[0].or(pieces[1]) else { continue };
                let rank = (pieces[0].is_none(), piece.is_atomic, piece.time);
                if rank < best
                    && let Some(number) = self.number_at(ours[place], block * BLOCK + byte as u64)
                {
                    (first, best) =
                        (Some((place, core, number, pieces.map(|piece| piece.map(|piece| piece.time)))), rank);
                }
            }
        }
        let Some((place, core, (offset, dtype), times)) = first else { return Ok(None) };
        let origin = |debugger: &mut Self, place: &Place, time: Option<Time>| {
            let Some(time) = time else { return Ok(Vec::new()) };
            let cell = Cell { core, home: Home::Memory(place.bytes.start + offset), bits: 0..8 * dtype.size() };
            let position = debugger.timeline()?.before_inputs(time);
            debugger.excursion(|debugger| debugger.follow(Question { cell, position, landing: None }, dtype))
        };
        Ok(Some(Divergence {
            ours: origin(self, ours[place], times[0])?,
            theirs: origin(other, theirs[place], times[1])?,
        }))
    }
}
