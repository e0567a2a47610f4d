//! Finds which core last wrote each element of a buffer. It does not look at the values.

use std::ops::{ControlFlow, Range};

use kscript_machine::{Address, Position, RegionKind, Store};
use kscript_tensor::{DType, Number, Tensor};

use super::stretches::Stretches;
use super::timeline::Timeline;
use crate::error::Result;
use crate::values::Buffer;

/// This stands in the result for an element that no core has written.
const NO_WRITER: i32 = -1;

/// Lists the flat indices of the elements that a store touches. `base` is the address of any element at or before it.
fn elements_of(store: &Store, buffer: &Buffer, base: u64) -> impl Iterator<Item = usize> {
    let size = buffer.element_size();
    let first = store.address.0 - (store.address.0 - base) % size;
    let end = store.address.0 + store.bytes.len() as u64;
    (first..end).step_by(size as usize).filter_map(|address| buffer.index_at(Address(address)))
}

/// Narrows a range of indices to reach from the first to the last that is not settled.
fn trim(mut open: Range<usize>, is_settled: &[bool]) -> Range<usize> {
    while !open.is_empty() && is_settled[open.start] {
        open.start += 1;
    }
    while !open.is_empty() && is_settled[open.end - 1] {
        open.end -= 1;
    }
    open
}

/// Returns a tensor of the buffer's shape, with the core that has last written each element so far, or -1.
pub(crate) fn writers(timeline: &mut Timeline, buffer: &Buffer) -> Result<Tensor> {
    let mut result = Tensor::filled(DType::I32, buffer.shape.clone(), Number::Integer(NO_WRITER.into()))?;
    let (writers, _) = result.bytes_mut().as_chunks_mut();
    let is_local = timeline.target_ref().region_at(buffer.core(), buffer.address) == Some(&RegionKind::Local);
    let is_own = timeline.target_ref().cores_in_space_of(buffer.core());
    let is_shared =
        timeline.target_ref().introspection().is_some_and(|it| it.is_shared_mapping(buffer.core(), buffer.address));
    timeline.excursion(|timeline| {
        let mut stretches = Stretches::new(Position::default(), timeline.log()?.position());
        // An element is settled once a stretch has written it, since every stretch that is still to come is older.
        let mut is_settled = vec![false; writers.len()];
        let mut open = 0..writers.len();
        while !open.is_empty()
            && let Some(end) = stretches.next(timeline)?
        {
            let bytes = buffer.bytes_of(open.clone());
            let mut written = Vec::new();
            timeline.each_store(std::slice::from_ref(&bytes), end, |store| {
                // A child process has a copy of the buffer, and a core has its own local memory.
                let is_other_process = is_own.get(store.core.index()) == Some(&false) && !is_shared;
                if is_other_process || (is_local && store.core != buffer.core()) {
                    return ControlFlow::Continue(());
                }
                for index in elements_of(&store, buffer, bytes.start).filter(|&index| !is_settled[index]) {
                    if writers[index] == NO_WRITER.to_le_bytes() {
                        written.push(index);
                    }
                    writers[index] = store.core.0.to_le_bytes();
                }
                ControlFlow::Continue(())
            })?;
            for index in written {
                is_settled[index] = true;
            }
            open = trim(open, &is_settled);
        }
        Ok(())
    })?;
    Ok(result)
}
