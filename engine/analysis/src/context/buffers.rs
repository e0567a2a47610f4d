//! The shapes of the script's buffers, and which of them an address belongs to. It must not know shadow memory.

use std::ops::Range;

use kscript_isa::Format;
use kscript_machine::CoreId;
use rangemap::RangeSet;

use crate::guest::bytes::span;

/// An address up to this far past a buffer that has its own pages is taken for an overrun of that buffer.
const MAX_OVERRUN: u64 = 4096;

/// Reads up to eight bytes of the data that a store writes, given their offset and their size.
pub type StoredData<'a> = &'a dyn Fn(u64, usize) -> Option<u64>;

/// What a kernel may and must do with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The kernel may only read the buffer.
    Input,
    /// The kernel must write all of the buffer, which holds nothing until then.
    Output,
    /// The kernel may read and write the buffer.
    Both,
}

/// The shape of one buffer: equal runs of contiguous bytes, with gaps between them if it is strided.
#[derive(Clone)]
pub struct Buffer {
    pub purpose: Purpose,
    /// The bytes from the first element to the last.
    pub bytes: Range<u64>,
    /// The number of bytes after the end that a kernel may read, as long as it does not use their values.
    pub slack: u64,
    /// The number of bytes in each contiguous run.
    pub run: u64,
    /// The count and the stride in bytes of each dimension beyond a run, the smallest stride first.
    pub outer: Vec<(u64, u64)>,
    /// The format of the elements, if they are floats.
    pub format: Option<Format>,
    /// Whether the buffer lies in memory that the program has anyway, so that what is in its gaps is defined.
    pub is_placed: bool,
    /// The core that has the buffer, if it is in local memory.
    pub core: CoreId,
}

impl Buffer {
    /// Returns the contiguous runs of the buffer's elements.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let count = if self.bytes.is_empty() { 0 } else { self.outer.iter().map(|(count, _)| count).product() };
        (0..count).map(|mut index: u64| {
            let mut start = self.bytes.start;
            for &(count, stride) in &self.outer {
                start += index % count * stride;
                index /= count;
            }
            span(start, self.run)
        })
    }

    fn has_element_at(&self, address: u64) -> bool {
        if !self.bytes.contains(&address) {
            return false;
        }
        let mut offset = address - self.bytes.start;
        for &(count, stride) in self.outer.iter().rev() {
            offset -= (offset / stride).min(count - 1) * stride;
        }
        offset < self.run
    }
}

/// All the buffers, in the order in which the script made them. Where two overlap, the later one counts.
#[derive(Default)]
pub struct Buffers {
    all: Vec<Buffer>,
    /// The bytes that the outputs and the read-write buffers span.
    writable: RangeSet<u64>,
    local_outputs: Vec<Buffer>,
}

impl Buffers {
    pub fn add(&mut self, buffer: Buffer, is_local: bool) {
        if buffer.purpose != Purpose::Input && !buffer.bytes.is_empty() {
            self.writable.insert(buffer.bytes.clone());
        }
        if buffer.purpose == Purpose::Output && is_local {
            self.local_outputs.push(buffer.clone());
        }
        self.all.push(buffer);
    }

    pub fn all(&self) -> &[Buffer] {
        &self.all
    }

    /// Lists the outputs that lie in local memory.
    pub fn local_outputs(&self) -> &[Buffer] {
        &self.local_outputs
    }

    /// Says whether an output or a read-write buffer spans an address.
    pub fn is_writable(&self, address: u64) -> bool {
        self.writable.contains(&address)
    }

    /// Says whether any buffer, with its gaps, overlaps these bytes.
    pub fn overlap(&self, bytes: &Range<u64>) -> bool {
        self.all.iter().any(|buffer| buffer.bytes.start < bytes.end && bytes.start < buffer.bytes.end)
    }

    /// Returns the start of the buffer that an address lies in or close behind.
    pub fn start_near(&self, address: u64) -> Option<u64> {
        let is_near = |buffer: &&Buffer| {
            let reach = if buffer.is_placed { 0 } else { MAX_OVERRUN };
            (buffer.bytes.start..buffer.bytes.end.saturating_add(reach)).contains(&address)
        };
        self.all.iter().rfind(is_near).map(|buffer| buffer.bytes.start)
    }

    /// Says whether an address is in a buffer's slack, or in a gap between its elements.
    pub fn is_slack_or_gap(&self, address: u64) -> bool {
        let is_spanned =
            |buffer: &Buffer| (buffer.bytes.start..buffer.bytes.end.saturating_add(buffer.slack)).contains(&address);
        self.all.iter().any(is_spanned) && !self.all.iter().any(|buffer| buffer.has_element_at(address))
    }

    /// Says whether a store of `data` from `start` on leaves a NaN or an infinity in the element at `address`.
    pub fn stores_non_finite(&self, address: u64, start: u64, data: StoredData) -> bool {
        let Some(buffer) = self.all.iter().rfind(|buffer| buffer.has_element_at(address)) else { return false };
        let Some(format) = buffer.format else { return false };
        let size = format.bytes() as u64;
        let end = address - (address - buffer.bytes.start) % size + size;
        // The sign and the exponent are in the last two bytes. A copy of single bytes is judged by the last alone.
        let last_two = || data((end - 2).checked_sub(start)?, 2);
        let last_one = || data((end - 1).checked_sub(start)?, 1).map(|last| last << 8 | 0xff);
        last_two().or_else(last_one).is_some_and(|top| !format.is_finite(top << (8 * size - 16)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::bytes::little_endian_at;

    /// Returns three rows of two floats from address 100, with a row stride of 16 bytes and 4 bytes of slack.
    fn matrix() -> Buffers {
        let format = Some(Format::SINGLE);
        let (purpose, outer) = (Purpose::Output, vec![(3, 16)]);
        let core = CoreId(0);
        let mut buffers = Buffers::default();
        buffers
            .add(Buffer { purpose, bytes: 100..140, slack: 4, run: 8, outer, format, is_placed: false, core }, false);
        buffers
    }

    #[test]
    fn a_strided_buffer_has_gaps_between_its_runs() {
        let buffers = matrix();
        assert_eq!(buffers.all[0].runs().collect::<Vec<_>>(), [100..108, 116..124, 132..140]);
        let margins = [107, 108, 116, 143, 144].map(|address| buffers.is_slack_or_gap(address));
        assert_eq!(margins, [false, true, false, true, false]);
    }

    #[test]
    fn each_element_of_a_store_is_judged_by_its_own_bytes() {
        let row = [1.0, f32::INFINITY].map(f32::to_le_bytes).concat();
        let data = |offset, size| little_endian_at(&row, offset, size);
        assert_eq!([116, 120].map(|address| matrix().stores_non_finite(address, 116, &data)), [false, true]);
    }
}
