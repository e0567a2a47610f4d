//! Which core wrote each element of a buffer.

use std::ops::ControlFlow;

use kscript_machine::{Address, Position, RegionKind};

use crate::{Buffer, DType, Debugger, Number, Result, Tensor};

impl Debugger {
    /// The last so far, or -1 where none has.
    pub fn writers(&mut self, buffer: &Buffer) -> Result<Tensor> {
        let mut writers = Tensor::filled(DType::I32, buffer.shape.clone(), Number::Integer(-1))?;
        let (size, is_local) = (buffer.dtype.size() as u64, self.region_at(buffer.address) == Some(&RegionKind::Local));
        let cores = writers.bytes_mut().as_chunks_mut().0;
        self.excursion(|debugger| {
            let (machine, bytes) = (debugger.timeline()?, buffer.bytes());
            let now = machine.position();
            machine.seek(Position::default());
            machine.each_store(std::slice::from_ref(&bytes), now, |store| {
                let first = store.address.0 - (store.address.0 - bytes.start) % size;
                let end =
                    if is_local && store.core != buffer.core { 0 } else { store.address.0 + store.bytes.len() as u64 };
                for index in (first..end).step_by(size as usize).filter_map(|at| buffer.index_at(Address(at))) {
                    cores[index] = store.core.0.to_le_bytes();
                }
                ControlFlow::Continue(())
            });
            Ok(())
        })?;
        Ok(writers)
    }
}
