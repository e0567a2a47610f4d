//! Finds the first value that one run stores and another does not.
//!
//! Cores may take turns differently and builds may order their code differently, so the runs are not compared
//! moment by moment. Each number in a named place has its own series of values, and those are compared.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use kscript_analysis::{Cell, Home};
use kscript_machine::{Address, CoreId, Position, RegionKind, Time};
use rustc_hash::FxHashMap;

use super::origin::Question;
use crate::error::refuse;
use crate::{DType, Debugger, Result, Step};

/// For the record of one run: with its variables, which are left out if they do not fit, and without.
const MAX_BYTES: [usize; 2] = [48 << 20, 256 << 20];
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
    core: CoreId,
}

/// A place by its index, whose copy of it, and which block.
type Key = (usize, CoreId, u64);

#[derive(Default)]
struct Record {
    blocks: FxHashMap<Key, Vec<Piece>>,
    data: Vec<u8>,
}

/// A number's value after each store to it.
type Series<'a> = Vec<(u64, &'a Piece)>;

impl Record {
    fn pieces(&self, key: &Key) -> impl Iterator<Item = (&Piece, &[u8])> {
        let pieces = self.blocks.get(key).into_iter().flatten();
        pieces.map(|piece| (piece, &self.data[piece.data as usize..][..piece.length.into()]))
    }

    /// The core that wrote each byte last.
    fn writers(&self, key: &Key) -> [Option<CoreId>; BLOCK as usize] {
        let mut writers = [None; BLOCK as usize];
        self.pieces(key)
            .for_each(|(piece, bytes)| writers[piece.offset.into()..][..bytes.len()].fill(Some(piece.core)));
        writers
    }

    /// By each number's first byte. `numbers` has the bytes of the one that holds each byte of the block.
    fn series(&self, key: &Key, numbers: &[Option<Range<usize>>]) -> Vec<Series<'_>> {
        let (mut all, mut block) = (vec![Series::new(); BLOCK as usize], [0; BLOCK as usize]);
        for (piece, bytes) in self.pieces(key) {
            let (mut at, end) = (usize::from(piece.offset), usize::from(piece.offset) + bytes.len());
            block[at..end].copy_from_slice(bytes);
            while at < end {
                at = numbers[at].clone().map_or(at + 1, |number| {
                    let value = block[number.clone()].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
                    all[number.start].push((value, piece));
                    number.end
                });
            }
        }
        all
    }
}

/// Where two series part, in each of them. They do not if one only leaves out values on the way, as an optimiser may.
fn parting(ours: &Series, theirs: &Series) -> Option<[usize; 2]> {
    if ours.len() > theirs.len() {
        return parting(theirs, ours).map(|[short, long]| [long, short]);
    }
    if ours.len() == theirs.len() {
        return ours.iter().zip(theirs).position(|(a, b)| a.0 != b.0).map(|index| [index; 2]);
    }
    // One of ours may stand for each so many of theirs, and is then set against the last of those.
    let (last, each) = (|series: &Series| series.last().map(|(value, _)| *value), theirs.len().checked_div(ours.len()));
    let (each, mut next) = (each.filter(|each| each * ours.len() == theirs.len()).unwrap_or(1), 0);
    for (index, (value, _)) in ours.iter().enumerate() {
        match theirs[next..].iter().position(|(other, _)| other == value) {
            Some(skipped) => next += skipped + 1,
            None => return Some([index, next.max(each * (index + 1) - 1).min(theirs.len() - 1)]),
        }
    }
    (last(ours) != last(theirs)).then_some([ours.len(), next])
}

/// A block, a number's offset in its place, and the time after the store to it in each run.
type Parting<'a> = (&'a Key, (u64, DType), [Option<Time>; 2]);

/// The least is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_missing: bool,
    is_atomic: bool,
    time: Time,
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

    /// `None` if it would take more than `limit` bytes.
    fn record(&mut self, places: &[&Place], limit: usize) -> Result<Option<Record>> {
        let (mut record, mut size) = (Record::default(), 0);
        let ranges: Vec<_> = places.iter().map(|place| place.bytes.clone()).collect();
        self.excursion(|debugger| {
            let now = debugger.timeline()?.position();
            debugger.go_to(Position::default())?;
            debugger.each_store(&ranges, now, |store| {
                let (place, mut bytes) = (places[store.range], &store.bytes[..]);
                let mut offset = store.address.0 - place.bytes.start;
                while !bytes.is_empty() && size <= limit {
                    let length = bytes.len().min((BLOCK - offset % BLOCK) as usize);
                    let key = (store.range, if place.is_local { store.core } else { CoreId(0) }, offset / BLOCK);
                    let (time, data, is_atomic) = (store.position.time, record.data.len() as u32, store.is_atomic);
                    let piece = Piece {
                        time,
                        data,
                        length: length as u16,
                        offset: (offset % BLOCK) as u8,
                        is_atomic,
                        core: store.core,
                    };
                    record.blocks.entry(key).or_default().push(piece);
                    record.data.extend(&bytes[..length]);
                    (bytes, offset, size) =
                        (&bytes[length..], offset + length as u64, size + length + size_of::<Piece>());
                }
                if size > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        })?;
        Ok((size <= limit).then_some(record))
    }

    /// For each byte of a block, the offset and dtype of the number that holds it. Padding has none, and nor has a pointer,
    /// which builds do not share.
    fn numbers_in(&self, place: &Place, block: u64) -> Vec<Option<(u64, DType)>> {
        let symbol = self.symbols.symbol_at(place.bytes.start).filter(|_| place.dtype.is_none());
        let variable = symbol.and_then(|symbol| self.symbols.variable_of(symbol, 0));
        let number = |offset: u64| match place.dtype {
            Some(dtype) => Some((offset - offset % dtype.size() as u64, dtype)),
            None => self.symbols.number_at(&variable.as_ref()?.ty, offset),
        };
        (block * BLOCK..(block + 1) * BLOCK).map(number).collect()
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
        let limit = MAX_BYTES[usize::from(!variables)];
        let first = self.record(&ours, limit)?;
        let second = first.as_ref().map(|_| other.record(&theirs, limit)).transpose()?.flatten();
        let records = match first.zip(second) {
            Some(records) => <[_; 2]>::from(records),
            None if variables && ours.iter().all(|place| place.dtype.is_none()) => {
                return refuse!(
                    "the runs store more than {limit} bytes in their variables, which is too much to compare, and they \
                     share no buffer: use smaller inputs"
                );
            }
            None if variables => {
                self.warn("the runs store too much in their variables to compare, so only their buffers are")?;
                return self.divergence(other, false);
            }
            None => {
                return refuse!(
                    "the runs store more than {limit} bytes in their buffers, which is too much to compare: use smaller inputs"
                );
            }
        };
        let Some((&(place, core, _), (offset, dtype), times)) = self.first_parting(&records, &ours) else {
            return Ok(None);
        };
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

    fn first_parting<'a>(&self, records: &'a [Record; 2], places: &[&Place]) -> Option<Parting<'a>> {
        let mut keys: Vec<_> = records.iter().flat_map(|record| record.blocks.keys()).collect();
        keys.sort();
        keys.dedup();
        // If the work was dealt to the cores differently, their own memories cannot agree.
        let is_redealt = keys.iter().filter(|key| places[key.0].dtype.is_some()).any(|key| {
            let [ours, theirs] = records.each_ref().map(|record| record.writers(key));
            ours.into_iter().zip(theirs).any(|(ours, theirs)| ours.zip(theirs).is_some_and(|(a, b)| a != b))
        });
        let mut first: Option<(Rank, Parting)> = None;
        for key @ &(place, _, block) in keys.into_iter().filter(|key| !(is_redealt && places[key.0].is_local)) {
            let [ours, theirs] =
                records.each_ref().map(|record| record.pieces(key).map(|(piece, bytes)| (piece.offset, bytes)));
            if ours.eq(theirs) {
                continue;
            }
            let numbers = self.numbers_in(places[place], block);
            let within = |&(offset, dtype): &(u64, DType)| {
                let clamp = |at: u64| at.saturating_sub(block * BLOCK).min(BLOCK) as usize;
                clamp(offset)..clamp(offset + dtype.size() as u64)
            };
            let bytes: Vec<_> = numbers.iter().map(|number| number.as_ref().map(within)).collect();
            let [ours, theirs] = records.each_ref().map(|record| record.series(key, &bytes));
            for ((ours, theirs), number) in ours.iter().zip(&theirs).zip(numbers) {
                let Some(([mine, other], number)) = parting(ours, theirs).zip(number) else { continue };
                let pieces = [ours.get(mine), theirs.get(other)].map(|store| store.map(|(_, piece)| *piece));
                let Some(&Piece { time, is_atomic, .. }) = pieces[0].or(pieces[1]) else { continue };
                let rank = Rank { is_missing: pieces[0].is_none(), is_atomic, time };
                if first.as_ref().is_none_or(|(best, _)| rank < *best) {
                    first = Some((rank, (key, number, pieces.map(|piece| piece.map(|piece| piece.time)))));
                }
            }
        }
        first.map(|(_, parting)| parting)
    }
}
