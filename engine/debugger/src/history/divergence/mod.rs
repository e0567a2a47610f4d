//! Finds the first value that one run stores and another does not.
//!
//! Cores may take turns differently and builds may order their code differently, so the runs are not compared moment by
//! moment. Each number in a buffer or a global variable has its own series of values, and those are compared. Nothing
//! is known here of the two programs' code.

mod record;
mod series;

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use kscript_analysis::{Cell, Home};
use kscript_machine::{Address, CoreId, Position, RegionKind, Time};
use kscript_symbols::Symbols;
use kscript_tensor::DType;
use rustc_hash::FxHashMap;

use super::origin::{Query, Step, follow};
use super::timeline::Timeline;
use crate::error::{Result, refuse};
use crate::stack::Stacks;
use crate::values::Values;
use record::{BLOCK, BlockId, Record};
use series::first_difference;

/// The record of one run may take this many bytes with its variables. They are left out if they do not fit.
const LIMIT_WITH_VARIABLES: usize = 48 << 20;
const LIMIT_FOR_BUFFERS: usize = 256 << 20;

/// The origin of the differing value in each run. An origin is empty if its run makes no such store.
pub struct Divergence {
    pub ours: Vec<Step>,
    pub theirs: Vec<Step>,
}

/// A buffer or a global variable.
struct Object {
    name: Rc<str>,
    bytes: Range<u64>,
    /// A buffer has a dtype. A variable has none, since its type says what each byte is.
    dtype: Option<DType>,
    is_local: bool,
}

/// One number within an object.
#[derive(Clone, Copy)]
struct Scalar {
    offset: u64,
    dtype: DType,
}

/// A number that the two runs give different values.
struct Difference {
    block: BlockId,
    scalar: Scalar,
    /// The time just after the store, in our run and in theirs. A run that makes no such store has none.
    times: [Option<Time>; 2],
    rank: Rank,
}

/// The difference with the least rank is reported. So a store that our run lacks counts only if nothing else differs,
/// and an atomic operation's value comes just before that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_missing: bool,
    is_atomic: bool,
    time: Time,
}

impl Object {
    fn is_buffer(&self) -> bool {
        self.dtype.is_some()
    }

    /// Returns the number that holds each byte of a block. Padding has none, and nor has a pointer, since two builds
    /// need not agree on addresses.
    fn scalars_in(&self, symbols: &Symbols, block: u64) -> Vec<Option<Scalar>> {
        let offsets = block * BLOCK as u64..(block + 1) * BLOCK as u64;
        if let Some(dtype) = self.dtype {
            return offsets
                .map(|offset| Some(Scalar { offset: offset - offset % dtype.size() as u64, dtype }))
                .collect();
        }
        let variable = symbols.symbol_at(self.bytes.start).and_then(|symbol| symbols.variable_of(symbol, 0));
        let scalar_at = |offset| {
            let (offset, dtype) = symbols.number_at(&variable.as_ref()?.ty, offset)?;
            Some(Scalar { offset, dtype })
        };
        offsets.map(scalar_at).collect()
    }
}

impl Scalar {
    /// Returns which bytes of a block the number has.
    fn bytes_in(self, block: u64) -> Range<usize> {
        let clamp = |offset: u64| offset.saturating_sub(block * BLOCK as u64).min(BLOCK as u64) as usize;
        clamp(self.offset)..clamp(self.offset + self.dtype.size() as u64)
    }
}

fn objects_of(values: &Values, with_variables: bool) -> Vec<Object> {
    let object = |name: &Rc<str>, bytes: Range<u64>, dtype| {
        let is_local = values.target_ref().region_at(values.focus(), Address(bytes.start)) == Some(&RegionKind::Local);
        Object { name: name.clone(), bytes, dtype, is_local }
    };
    let buffers = values.buffers().all().iter().map(|it| object(&it.name, it.bytes(), Some(it.dtype)));
    // A variable with no type has no numbers to compare, and the toolchain's shared libraries describe none.
    let is_described = |at| values.symbols().object_at(at).is_none_or(|it| it.is_executable() || it.has_debug_info());
    let symbols = values.symbols().data().filter(|symbol| with_variables && is_described(symbol.address));
    buffers.chain(symbols.map(|it| object(it.name(), it.address..it.address.saturating_add(it.size), None))).collect()
}

/// Keeps the objects that both runs have, with the same name and size, so that the two lists match index by index.
fn pair(ours: Vec<Object>, theirs: Vec<Object>) -> (Vec<Object>, Vec<Object>) {
    let key = |object: &Object| (object.name.clone(), object.bytes.end - object.bytes.start, object.is_buffer());
    let mut unpaired = FxHashMap::<_, VecDeque<_>>::default();
    for object in theirs {
        unpaired.entry(key(&object)).or_default().push_back(object);
    }
    let with_partner = |object| {
        let partner = unpaired.get_mut(&key(&object))?.pop_front()?;
        Some((object, partner))
    };
    ours.into_iter().filter_map(with_partner).unzip()
}

/// Lists for each core whose copy of the global variables it writes: that of the first core of its address space. A
/// core that runs another program than the focused one writes none of them.
fn copy_owners(stacks: &Stacks) -> Vec<Option<CoreId>> {
    let (target, program) = (stacks.target_ref(), stacks.program().id());
    let mut first_cores = FxHashMap::default();
    let owner = |core| {
        let first = *first_cores.entry(target.introspection()?.space_of(core)).or_insert(core);
        (stacks.program_of(core).id() == program).then_some(first)
    };
    target.cores().map(owner).collect()
}

/// Records the stores to some objects up to the present. Returns `None` if that would take more than `limit` bytes.
fn record_run(timeline: &mut Timeline, objects: &[Object], limit: usize) -> Result<Option<Record>> {
    let mut record = Record::with_limit(limit);
    let ranges: Vec<_> = objects.iter().map(|object| object.bytes.clone()).collect();
    let present = timeline.log()?.position();
    let owners = copy_owners(timeline.stacks());
    timeline.excursion(|timeline| {
        timeline.go_to(Position::default())?;
        timeline.each_store(&ranges, present, |store| {
            let object = &objects[store.range];
            let Some(first_core) = owners.get(store.core.index()).copied().unwrap_or(Some(CoreId(0))) else {
                return ControlFlow::Continue(());
            };
            let owner = if object.is_local { store.core } else { first_core };
            record.add(&store, owner, store.address.0 - object.bytes.start);
            if record.is_overfull() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    })?;
    Ok((!record.is_overfull()).then_some(record))
}

/// Compares two runs up to their present times, in their buffers and perhaps in their variables outside the stacks.
pub(crate) fn divergence(
    ours: &mut Timeline,
    theirs: &mut Timeline,
    with_variables: bool,
) -> Result<Option<Divergence>> {
    let (our_objects, their_objects) =
        pair(objects_of(ours.values(), with_variables), objects_of(theirs.values(), with_variables));
    let limit = if with_variables { LIMIT_WITH_VARIABLES } else { LIMIT_FOR_BUFFERS };
    let records = match record_run(ours, &our_objects, limit)? {
        Some(first) => record_run(theirs, &their_objects, limit)?.map(|second| [first, second]),
        None => None,
    };
    let Some(records) = records else {
        if !with_variables {
            return refuse!(
                "the runs store more than {limit} bytes in their buffers, which is too much to compare: use smaller inputs"
            );
        }
        if !our_objects.iter().any(Object::is_buffer) {
            return refuse!(
                "the runs store more than {limit} bytes in their variables, which is too much to compare, and they \
                 share no buffer: use smaller inputs"
            );
        }
        ours.warn("the runs store too much in their variables to compare, so only their buffers are compared")?;
        return divergence(ours, theirs, false);
    };

    let Some(Difference { block, scalar, times, .. }) = compare(ours.values().symbols(), &records, &our_objects) else {
        return Ok(None);
    };
    let origin = |timeline: &mut Timeline, objects: &[Object], time: Option<Time>| {
        let Some(time) = time else { return Ok(Vec::new()) };
        let home = Home::Memory(objects[block.object].bytes.start + scalar.offset);
        let cell = Cell { core: block.owner, home, bits: 0..8 * scalar.dtype.size() };
        let query = Query::new(cell, timeline.log()?.before_inputs(time));
        timeline.excursion(|timeline| follow(timeline, query, scalar.dtype))
    };
    Ok(Some(Divergence {
        ours: origin(ours, &our_objects, times[0])?,
        theirs: origin(theirs, &their_objects, times[1])?,
    }))
}

/// Returns the difference between two records that has the least rank.
fn compare(symbols: &Symbols, records: &[Record; 2], objects: &[Object]) -> Option<Difference> {
    let [ours, theirs] = records;
    let mut blocks: Vec<_> = ours.blocks().chain(theirs.blocks()).collect();
    blocks.sort();
    blocks.dedup();
    // If the work was dealt to the cores differently, their local memories cannot agree.
    if blocks.iter().any(|&block| objects[block.object].is_buffer() && ours.has_other_writers(theirs, block)) {
        blocks.retain(|block| !objects[block.object].is_local);
    }
    blocks.retain(|&block| !ours.has_same_stores(theirs, block));
    let differences = blocks
        .into_iter()
        .flat_map(|block| differences_in(records, block, objects[block.object].scalars_in(symbols, block.number)));
    differences.min_by_key(|difference| difference.rank)
}

/// Lists the first difference of each number in a block. `scalars` has the number that holds each byte.
fn differences_in(records: &[Record; 2], block: BlockId, scalars: Vec<Option<Scalar>>) -> Vec<Difference> {
    let bytes: Vec<_> = scalars.iter().map(|scalar| scalar.map(|scalar| scalar.bytes_in(block.number))).collect();
    let [our_series, their_series] = records.each_ref().map(|record| record.series(block, &bytes));
    let mut differences = Vec::new();
    for ((ours, theirs), scalar) in our_series.iter().zip(&their_series).zip(scalars) {
        let Some(scalar) = scalar else { continue };
        let Some([our_index, their_index]) = first_difference(&ours.values, &theirs.values) else { continue };
        let stores = [ours.stores.get(our_index), theirs.stores.get(their_index)];
        let Some(shown) = stores[0].or(stores[1]) else { continue };
        let rank = Rank { is_missing: stores[0].is_none(), is_atomic: shown.is_atomic, time: shown.time };
        differences.push(Difference { block, scalar, times: stores.map(|store| store.map(|it| it.time)), rank });
    }
    differences
}
