//! Which core wrote each element of a buffer.

use std::ops::ControlFlow;

use kscript_machine::{Address, Position, RegionKind};

use super::stretches::Stretches;
use crate::{Buffer, DType, Debugger, Number, Result, Tensor};

impl Debugger {
    /// The last so far, or -1 where none has.
    pub fn writers(&mut self, buffer: &Buffer) -> Result<Tensor> {
        let mut writers = Tensor::filled(DType::I32, buffer.shape.clone(), Number::Integer(-1))?;
        let (size, is_local) = (buffer.dtype.size() as u64, self.region_at(buffer.address) == Some(&RegionKind::Local));
        let cores = writers.bytes_mut().as_chunks_mut().0;
        self.excursion(|debugger| {
            let mut stretches = Stretches::new(Position::default(), debugger.timeline()?.position());
            // From the first to the last element that no later stretch has written.
            let (mut open, mut known) = (0..cores.len(), vec![false; cores.len()]);
            while !open.is_empty()
                && let Some(end) = stretches.next(debugger, u64::MAX)?
            {
                let (mut found, bytes) = (Vec::new(), buffer.bytes_of(open.clone()));
                debugger.each_store(std::slice::from_ref(&bytes), end, |store| {
                    let first = store.address.0 - (store.address.0 - bytes.start) % size;
                    let end = if is_local && store.core != buffer.core {
                        0
                    } else {
                        store.address.0 + store.bytes.len() as u64
                    };
                    let indices = (first..end).step_by(size as usize).filter_map(|at| buffer.index_at(Address(at)));
                    for index in indices.filter(|&index| !known[index]) {
                        let was_open = std::mem::replace(&mut cores[index], store.core.0.to_le_bytes()) == [0xff; 4];
                        found.extend(was_open.then_some(index));
                    }
                    ControlFlow::Continue(())
                })?;
                found.into_iter().for_each(|index| known[index] = true);
                open.start = open.clone().find(|&index| !known[index]).unwrap_or(open.end);
                open.end = open.clone().rfind(|&index| !known[index]).map_or(open.start, |last| last + 1);
            }
            Ok(())
        })?;
        Ok(writers)
    }
}
