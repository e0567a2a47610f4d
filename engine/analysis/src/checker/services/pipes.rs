//! Carries taint through pipes, so that an undefined value is reported where its reader uses it.
//!
//! Sending a struct with padding is no mistake. This module must not know any particular check.

use std::collections::BTreeMap;
use std::ops::Range;

use kscript_machine::Access;

use crate::checker::monitor::Monitor;
use crate::guest::bytes::span;
use crate::report::Shortfall;
use crate::shadow::{ChunkTaint, Marks, Plane, chunks};

/// The most tainted chunks that all the pipes keep.
const MAX_CHUNKS: usize = 1 << 20;

/// The tainted chunks that have been sent and not received, each with its size, by its pipe and its offset there.
#[derive(Default)]
pub(super) struct Pipes(BTreeMap<(u64, u64), (usize, ChunkTaint)>);

impl Pipes {
    /// Follows bytes of memory that were read into a pipe, or written from it, after `offset` others.
    pub fn follow(&mut self, pipe: u64, offset: u64, access: Access, bytes: &Range<u64>, monitor: &mut Monitor) {
        let size = bytes.end - bytes.start;
        if access == Access::Write {
            return self.receive(pipe, span(offset, size), bytes.start, monitor);
        }
        if !monitor.context_mut().memory_mut().touch(bytes.clone()).marks.has_any(Marks::TAINTED) {
            return;
        }
        for (within, length) in chunks(size) {
            let taint = monitor.context().read_taint(span(bytes.start + within, length as u64));
            if taint.origins.iter().all(Option::is_none) {
                continue;
            }
            if self.0.len() == MAX_CHUNKS {
                return monitor.note_shortfall(Shortfall::Pipes);
            }
            self.0.insert((pipe, offset + within), (length, taint));
        }
    }

    /// Drops what was left in a pipe that is gone.
    pub fn forget(&mut self, pipe: u64) {
        self.0.extract_if((pipe, 0)..=(pipe, u64::MAX), |_, _| true).for_each(drop);
    }

    /// Taints the memory from `to` on as the bytes at these offsets of a pipe were.
    fn receive(&mut self, pipe: u64, offsets: Range<u64>, to: u64, monitor: &mut Monitor) {
        let due: Vec<_> = self.0.extract_if((pipe, 0)..(pipe, offsets.end), |_, _| true).collect();
        for ((_, start), (length, taint)) in due {
            let end = start + length as u64;
            let part = start.max(offsets.start)..end.min(offsets.end);
            if !part.is_empty() {
                let mut received = ChunkTaint { bits: taint.bits, origins: taint.origins };
                for plane in Plane::BOTH {
                    received.bits[plane].copy_within((part.start - start) as usize.., 0);
                }
                let bytes = span(to + (part.start - offsets.start), part.end - part.start);
                monitor.store_tainted(bytes, Marks::NONE, &received, &|_, _| None);
            }
            if offsets.end < end {
                self.0.insert((pipe, start), (length, taint));
            }
        }
    }
}
