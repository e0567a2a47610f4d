//! Lists the stretches of buffers and variables that a slice takes its data from, and those that it leaves out.

use std::ops::Range;

use kscript_analysis::slice::{NodeId, Slice};
use kscript_machine::{Address, CoreId, Time};
use rustc_hash::FxHashSet;

use super::naming::Objects;
use crate::values::{Values, what_is_at};

/// At most this many stretches are named.
const MAX_NAMED: usize = 4096;

/// Neighbouring bytes of one buffer or variable.
#[derive(Clone)]
pub struct Stretch {
    pub bytes: Range<u64>,
    /// The instruction that read the last of them, with its core and time. For bytes that were not read, it is the one
    /// that read the bytes next to them.
    pub reader: Option<Address>,
    pub core: CoreId,
    pub time: Time,
    /// The size of an element, as it was read.
    step: u64,
}

pub struct NamedStretch {
    pub stretch: Stretch,
    pub variable: Option<String>,
    /// The names of the first and the last element.
    pub first: Option<String>,
    pub last: Option<String>,
}

fn leaves(slice: &Slice) -> impl Iterator<Item = (NodeId, Range<u64>)> {
    let inputs = (0..).zip(&slice.nodes).filter(|(_, node)| node.is_data && node.site.is_none());
    inputs.filter_map(|(id, node)| Some((id, node.address?..node.address? + u64::from(node.width.div_ceil(8)))))
}

pub(super) fn read(slice: &Slice, objects: &Objects, except: Option<(&Slice, &Objects)>) -> Vec<Stretch> {
    let mut shared = FxHashSet::default();
    if let Some((other, objects)) = except {
        shared.extend(leaves(other).flat_map(|(_, bytes)| bytes).map(|address| objects.key(address)));
    }
    let own = leaves(slice)
        .filter(|(_, bytes)| !shared.contains(&objects.key(bytes.start)) && objects.around(bytes.start).is_some());
    let stretches = own.map(|(id, bytes)| {
        let reader = slice.node(slice.uses_of(id).first().map_or(id, |edge| edge.consumer));
        let address = reader.site.map(|site| Address(slice.sites[site as usize].pc));
        Stretch { step: bytes.end - bytes.start, bytes, reader: address, core: reader.core, time: reader.time }
    });
    let mut stretches: Vec<_> = stretches.collect();
    stretches.sort_by_key(|stretch| stretch.bytes.start);
    stretches.dedup_by(|later, earlier| {
        let is_in_same = objects.around(earlier.bytes.start).is_some_and(|all| all.contains(&later.bytes.start));
        let joins = later.bytes.start <= earlier.bytes.end && is_in_same;
        if joins {
            *earlier = Stretch { bytes: earlier.bytes.start..earlier.bytes.end.max(later.bytes.end), ..later.clone() };
        }
        joins
    });
    stretches
}

/// Lists the gaps that sorted stretches leave in their buffers and variables.
pub(super) fn gaps(read: &[Stretch], objects: &Objects) -> Vec<Stretch> {
    let mut gaps = Vec::new();
    for group in read.chunk_by(|a, b| objects.around(a.bytes.start) == objects.around(b.bytes.start)) {
        let Some(whole) = objects.around(group[0].bytes.start) else { continue };
        gaps.push(Stretch { bytes: whole.start..group[0].bytes.start, ..group[0].clone() });
        let ends = group[1..].iter().map(|next| next.bytes.start).chain([whole.end]);
        gaps.extend(
            group.iter().zip(ends).map(|(before, end)| Stretch { bytes: before.bytes.end..end, ..before.clone() }),
        );
    }
    gaps.retain(|gap| !gap.bytes.is_empty());
    gaps
}

pub(crate) fn named(values: &mut Values, stretches: Vec<Stretch>) -> Vec<NamedStretch> {
    let name = |stretch: Stretch| {
        let Range { start, end } = stretch.bytes;
        let ends = [start, end.saturating_sub(stretch.step).max(start)];
        let [first, last] = ends.map(|address| what_is_at(values, stretch.core, Address(address), None));
        NamedStretch { stretch, variable: first.name, first: first.text, last: last.text }
    };
    stretches.into_iter().take(MAX_NAMED).map(name).collect()
}
