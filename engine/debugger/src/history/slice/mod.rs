//! Slices of values, in the program's terms: the instructions and the inputs that a value depends on.
//!
//! A slice answers questions, and has no opinion. Which line is at fault is for scripts to decide.

mod inputs;
mod naming;
mod search;
mod sites;
mod trial;

use std::cell::RefCell;

use kscript_analysis::Cell;
use kscript_analysis::slice::{self as graph, Real, departures, recompute};
pub use kscript_analysis::slice::{Remedy, Sign};
use kscript_machine::{Address, CoreId, Position, Time};
use kscript_tensor::{DType, Number};

use super::changes::Revision;
use super::subject::{Located, Subject, element_cell, locate};
use super::timeline::Timeline;
use crate::error::Result;
use crate::values::Buffer;
pub(crate) use inputs::named;
pub use inputs::{NamedStretch, Stretch};
use naming::{Names, Objects};
pub use sites::{Site, Usage};
pub(crate) use trial::trial;
pub use trial::{Alteration, Change, Outcome, Target, TrialEnding, TrialOptions};

/// The slice of a whole buffer starts from at most this many of its elements, and is cut if it has more.
const MAX_ROOTS: usize = 1 << 18;

pub struct Slice {
    graph: graph::Slice,
    /// The instructions that ran in the stretches which were searched, in the order of the graph's sites.
    pub sites: Vec<Site>,
    /// The number that the slice is of, unless it is of a whole buffer.
    root: Option<(Cell, Number)>,
    dtype: DType,
    /// The buffer that holds the roots, and the flat index of the only one.
    pub buffer: Option<(Buffer, Option<usize>)>,
    objects: Objects,
    position: Position,
    revision: Revision,
    trials: RefCell<Option<kscript_machine::Trials>>,
}

/// One value on a slice.
pub struct Sample {
    /// The instruction that made it.
    pub address: Address,
    pub core: CoreId,
    pub time: Time,
    pub value: Number,
}

/// What a slice gives when some of its instructions lose nothing.
pub struct Recomputed {
    pub value: Number,
    /// Counts the results that did not fit.
    pub losses: u64,
    pub loss: Option<Loss>,
}

/// The first result that lost an integer's bits, or else the one with the largest error of rounding.
pub struct Loss {
    /// The result as its instruction kept it.
    pub kept: Sample,
    pub exact: Number,
    pub width: u8,
    /// Counts the earlier values that the same instruction gives to the slice.
    pub earlier: u64,
}

/// An instruction that makes values which another slice lacks, from operands that it has too.
pub struct Departure {
    pub first: Sample,
    pub count: u64,
    pub reaches_root: bool,
}

fn number(real: Real) -> Number {
    match real {
        Real::Integer(value) => i64::try_from(value).map_or(Number::Float(value as f64), Number::Integer),
        Real::Float(value) => Number::Float(value),
    }
}

pub(crate) fn of(timeline: &mut Timeline, subject: Subject) -> Result<Slice> {
    let Located { cell, dtype, buffer } = locate(timeline, subject)?;
    let bits = search::read_bits(timeline, &cell)?;
    let mut slice = Slice::new(timeline, &[(cell.clone(), bits)], dtype)?;
    slice.root = Some((cell, dtype.decode(bits)));
    slice.buffer = buffer.map(|(buffer, index)| (buffer, Some(index)));
    Ok(slice)
}

pub(crate) fn of_buffer(timeline: &mut Timeline, buffer: &Buffer) -> Result<Slice> {
    let count: usize = buffer.shape.iter().product();
    let cells = (0..count.min(MAX_ROOTS)).map(|index| element_cell(buffer, index));
    let roots = cells.map(|cell| search::read_bits(timeline, &cell).map(|bits| (cell, bits)));
    let roots = roots.collect::<Result<Vec<_>>>()?;
    let mut slice = Slice::new(timeline, &roots, buffer.dtype)?;
    slice.graph.is_cut |= count > MAX_ROOTS;
    slice.buffer = Some((buffer.clone(), None));
    Ok(slice)
}

impl Slice {
    fn new(timeline: &mut Timeline, roots: &[(Cell, u64)], dtype: DType) -> Result<Self> {
        let position = timeline.log()?.position();
        let graph = timeline.excursion(|timeline| search::search(timeline, roots, position))?;
        let core = roots.first().map_or(CoreId(0), |(cell, _)| cell.core);
        Ok(Self {
            sites: sites::describe(timeline.stacks(), &graph),
            objects: Objects::of(timeline.values(), core),
            graph,
            root: None,
            dtype,
            buffer: None,
            position,
            revision: timeline.changes().revision(),
            trials: RefCell::default(),
        })
    }

    pub fn value(&self) -> Option<Number> {
        self.root.as_ref().map(|(_, value)| *value)
    }

    /// Counts the values on the slice.
    pub fn size(&self) -> usize {
        self.graph.nodes.len()
    }

    pub fn bytes(&self) -> usize {
        self.graph.bytes()
    }

    pub fn is_cut(&self) -> bool {
        self.graph.is_cut
    }

    pub fn is_trimmed(&self) -> bool {
        self.graph.is_trimmed
    }

    /// Lists the variables' and buffers' memory that the slice takes data from, apart from what `other` takes too.
    pub fn inputs(&self, other: Option<&Self>) -> Vec<Stretch> {
        inputs::read(&self.graph, &self.objects, other.map(|other| (&other.graph, &other.objects)))
    }

    /// Lists the parts of those variables and buffers that it takes no data from.
    pub fn unread(&self) -> Vec<Stretch> {
        inputs::gaps(&self.inputs(None), &self.objects)
    }

    /// Works the value out again, as if the instructions at these addresses lost nothing.
    pub fn recompute(&self, addresses: &[u64], remedy: Remedy, sign: Sign) -> Option<Recomputed> {
        let is_chosen: Vec<_> = self.graph.sites.iter().map(|site| addresses.contains(&site.pc)).collect();
        let found = recompute(&self.graph, &is_chosen, remedy, sign)?;
        let loss = found.loss.map(|loss| {
            let site = self.graph.node(loss.node).site;
            let earlier = self.graph.nodes[loss.node as usize + 1..].iter().filter(|it| it.site == site && it.is_data);
            let kept = Sample { value: number(loss.kept), ..self.sample(loss.node) };
            Loss { kept, exact: number(loss.exact), width: loss.width, earlier: earlier.count() as u64 }
        });
        let exact = found.exact.filter(|exact| matches!(exact, Real::Float(_)) == self.dtype.is_float());
        let value = exact.map_or_else(|| self.dtype.decode(found.bits), number);
        Some(Recomputed { value, losses: found.losses, loss })
    }

    /// Lists where this slice's values depart from another's, earliest first. Values are paired by the text of the line
    /// that makes them, or else only by its function.
    pub fn departures(&self, other: &Self, by_line: bool) -> Vec<Departure> {
        let [ours, theirs] = [self, other].map(|it| Names { sites: &it.sites, objects: &it.objects, by_line });
        let found = departures((&self.graph, &ours), (&other.graph, &theirs)).into_iter();
        found
            .map(|it| Departure { first: self.sample(it.node), count: it.count, reaches_root: it.reaches_root })
            .collect()
    }

    fn sample(&self, id: graph::NodeId) -> Sample {
        let node = self.graph.node(id);
        let address = node.site.map_or(Address(0), |site| self.sites[site as usize].address);
        Sample { address, core: node.core, time: node.time, value: number(node.number()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::rig::Rig;
    use crate::target::fake::{CODE, asm};

    #[test]
    fn a_slice_has_what_a_value_is_made_of_and_nothing_else() {
        let code = [
            asm::addi(14, 0, 40),
            asm::addi(13, 0, 7),
            asm::addi(15, 14, 2),
            asm::addi(12, 2, -16),
            asm::sd(15, 12, 0),
            asm::sd(13, 12, 8),
            asm::ld(10, 2, -16),
            asm::RET,
        ];
        let mut rig = Rig::launch(&code);
        rig.run(7);
        let slice = of(&mut rig.timeline(), Subject::Expression("$a0")).unwrap();
        let used =
            slice.sites.iter().filter_map(|site| Some(((site.address.0 - CODE) / 4, site.usage.as_ref()?.is_data)));
        let mut used: Vec<_> = used.collect();
        used.sort();
        assert_eq!(used, [(0, true), (2, true), (3, false), (4, true), (6, true)]);
        assert_eq!(slice.value(), Some(Number::Integer(42)));
    }
}
