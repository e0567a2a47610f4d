//! What a guest asks for with `ecall`: the calls of `kscript.h`, and Linux's `write` and `exit`.
//!
//! A call that fails has no effect and does not retire.

mod output;
mod printf;
mod sync;

pub use output::{Dump, Output};
pub(crate) use sync::Synchronisation;

use crate::dma::Transfer;
use crate::memory::Memory;
use crate::{Access, CoreId, Event, Fault, Machine, Status};

/// The numbers in `a7`. From `DEVICE` on they are those of `kscript.h`, and are fixed by the ELFs already built.
mod number {
    pub const WRITE: u64 = 64;
    pub const EXIT: u64 = 93;
    pub const EXIT_GROUP: u64 = 94;
    const DEVICE: u64 = 0x7000;
    pub const CORE_ID: u64 = DEVICE;
    pub const CORE_COUNT: u64 = DEVICE + 1;
    pub const CORE_TYPE: u64 = DEVICE + 2;
    pub const DMA: u64 = DEVICE + 3;
    pub const DMA_WAIT: u64 = DEVICE + 4;
    pub const BARRIER: u64 = DEVICE + 5;
    pub const SIGNAL: u64 = DEVICE + 6;
    pub const WAIT: u64 = DEVICE + 7;
    pub const PRINTF: u64 = DEVICE + 8;
    pub const ASSERT: u64 = DEVICE + 9;
    pub const DUMP: u64 = DEVICE + 10;
    pub const TRACE: u64 = DEVICE + 11;
    pub const UNDEFINED: u64 = DEVICE + 12;
}

const A0: u8 = 10;
const A7: u8 = 17;
const ECALL_LENGTH: u64 = 4;
const EBADF: i64 = 9;
/// The longest label, name or assertion that a guest can pass.
const MAX_NAME: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assertion {
    /// The condition, as the source spells it.
    pub text: String,
}

enum Outcome {
    /// The value for `a0`.
    Return(u64),
    Stay(Status),
    Failed(Assertion),
}

impl Machine {
    /// Serves the `ecall` at the core's pc. `true` if it retires.
    pub(crate) fn call(&mut self, id: CoreId) -> bool {
        let outcome = self.serve(id);
        let core = &mut self.state.cores[id.index()];
        match outcome {
            Ok(Outcome::Return(value)) => {
                core.set_x(A0, value);
                core.pc += ECALL_LENGTH;
            }
            Ok(Outcome::Stay(status)) => core.status = status,
            Ok(Outcome::Failed(assertion)) => {
                self.events.push_back(Event::Assert(id, assertion));
                return false;
            }
            Err(fault) => {
                self.events.push_back(Event::Fault(id, fault));
                return false;
            }
        }
        true
    }

    fn serve(&mut self, id: CoreId) -> Result<Outcome, Fault> {
        let core = &self.state.cores[id.index()];
        let args: [u64; 7] = std::array::from_fn(|n| core.x_unsigned(A0 + n as u8));
        let signed = |n: usize| core.x(A0 + n as u8);
        let small = |n, what, last: u64| match signed(n) {
            value if value <= last => Ok(value as u8),
            value => Err(Fault::OutOfRange { what, value: value as i64, last }),
        };
        Ok(Outcome::Return(match core.x(A7) {
            number::CORE_ID => (id.0 - self.state.launched.start).into(),
            number::CORE_COUNT => self.state.launched.len() as u64,
            number::CORE_TYPE => core.group.into(),
            number::DMA => {
                let [to, _, from, _, row_bytes, rows, _] = args;
                let (to_stride, from_stride, tag) = (signed(1), signed(3), small(6, "DMA tag", 31)?);
                let transfer =
                    Transfer { core: id, pc: core.pc, tag, to, to_stride, from, from_stride, row_bytes, rows };
                transfer.check(&self.memory, self.config.dma_alignment)?;
                self.state.dma.has_room(id)?;
                self.state.dma.start(transfer, self.state.scheduler.landing(self.state.time));
                0
            }
            number::DMA_WAIT => {
                let transfers = self.state.dma.take(id, Some(small(0, "DMA tag", 31)?));
                self.land(transfers);
                0
            }
            number::BARRIER => return Ok(self.state.barrier()),
            number::SIGNAL => {
                let flag = small(0, "flag", 255)?;
                self.state.signal(flag);
                0
            }
            number::WAIT => {
                let flag = small(0, "flag", 255)?;
                return Ok(self.state.wait(id, flag));
            }
            number::PRINTF => {
                let text = printf::format(&mut self.memory, self.xlen, args[0], args[1])?;
                self.print(1, &text)?
            }
            number::ASSERT => return Ok(Outcome::Failed(Assertion { text: name(&mut self.memory, args[0])? })),
            number::DUMP => self.dump(id, args)?,
            // Marks are for observers; the device does nothing with them.
            number::TRACE => 0,
            number::UNDEFINED => return Err(Fault::UndefinedFunction(name(&mut self.memory, args[0])?)),
            number::WRITE if matches!(args[0], 1 | 2) => {
                let bytes = self.read_for_output(args[1], args[2])?;
                self.print(args[0], &bytes)?
            }
            number::WRITE => -EBADF as u64,
            call @ (number::EXIT | number::EXIT_GROUP) => return Ok(self.exit(args[0], call == number::EXIT_GROUP)),
            other => return Err(Fault::UnknownCall(other)),
        }))
    }

    /// The program's code is that of the core that ends them all, or else the first that is not zero.
    fn exit(&mut self, code: u64, all: bool) -> Outcome {
        if all || self.state.exit_code.is_none_or(|earlier| earlier == 0) {
            self.state.exit_code = Some((code & 0xff) as i32);
        }
        if all {
            self.launched().for_each(|core| self.state.cores[core.index()].status = Status::Done);
        }
        Outcome::Stay(Status::Done)
    }

    fn read_for_output(&mut self, address: u64, size: u64) -> Result<Vec<u8>, Fault> {
        self.memory.check(Access::Read, address, size)?;
        self.output.check_room(size)?;
        let mut bytes = vec![0; size as usize];
        self.memory.read(address, &mut bytes).map_err(|fault| *fault)?;
        Ok(bytes)
    }

    fn print(&mut self, stream: u64, bytes: &[u8]) -> Result<u64, Fault> {
        self.output.print(stream == 2, bytes)?;
        self.events.push_back(Event::Output);
        Ok(bytes.len() as u64)
    }

    /// `kind` is one of the header's `KS_I8` to `KS_BF16`, whose low two bits are the logarithm of the size.
    fn dump(&mut self, core: CoreId, [label, data, kind, count, ..]: [u64; 7]) -> Result<u64, Fault> {
        const KINDS: [&str; 14] =
            ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "", "f16", "f32", "f64", "", "bf16"];
        let dtype = KINDS.get(kind as usize).copied().filter(|name| !name.is_empty());
        let dtype = dtype.ok_or(Fault::DumpType(kind as i64))?;
        let label = name(&mut self.memory, label)?;
        let bytes = self.read_for_output(data, count.saturating_mul(1 << (kind & 3)))?.into();
        self.output.dump(Dump { label, core, time: self.state.time, dtype, bytes })?;
        Ok(0)
    }
}

/// A C string of at most `limit` bytes, without its terminator.
fn string(memory: &mut Memory, address: u64, limit: usize) -> Result<Vec<u8>, Fault> {
    let bytes = (0..limit as u64).map(|n| memory.load::<u8>(address.wrapping_add(n)).map_err(|fault| *fault));
    bytes.take_while(|byte| *byte != Ok(0)).collect()
}

fn name(memory: &mut Memory, address: u64) -> Result<String, Fault> {
    Ok(String::from_utf8_lossy(&string(memory, address, MAX_NAME)?).into_owned())
}
