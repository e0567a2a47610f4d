//! The calls of `kscript.h`. A hook has the same effects through the same code.

use std::ops::Range;

use super::{A0, After, Assertion, Dump, Served, Unserved, name, printf};
use crate::devices::dma::Transfer;
use crate::observe::Happening;
use crate::{CoreId, Fault, Machine};

/// The numbers in `a7`, which the ELFs already built have fixed.
const NUMBERS: Range<u64> = 0x7000..0x700d;
const CORE_ID: u64 = NUMBERS.start;
const CORE_COUNT: u64 = CORE_ID + 1;
const CORE_TYPE: u64 = CORE_ID + 2;
const DMA: u64 = CORE_ID + 3;
const DMA_WAIT: u64 = CORE_ID + 4;
const BARRIER: u64 = CORE_ID + 5;
const SIGNAL: u64 = CORE_ID + 6;
const WAIT: u64 = CORE_ID + 7;
const PRINTF: u64 = CORE_ID + 8;
const ASSERT: u64 = CORE_ID + 9;
const DUMP: u64 = CORE_ID + 10;
const TRACE: u64 = CORE_ID + 11;

/// Something that a core does to the rest of the device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Dma { to: u64, to_stride: i64, from: u64, from_stride: i64, row_bytes: u64, rows: u64, tag: i64 },
    DmaWait(i64),
    Signal(i64),
    Print(Vec<u8>),
    Wait(i64),
    Barrier,
    Exit(u8),
}

impl Effect {
    /// Whether the core may not go on at once, so that nothing can follow it.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Barrier | Self::Exit(_))
    }
}

pub(crate) fn deciding_arguments(number: u64) -> u8 {
    match number {
        DMA => 7,
        DMA_WAIT | SIGNAL | WAIT => 1,
        _ => 0,
    }
}

pub(crate) fn is_device_call(number: u64) -> bool {
    NUMBERS.contains(&number)
}

pub(crate) fn is_query(number: u64) -> bool {
    (CORE_ID..=CORE_TYPE).contains(&number)
}

fn at_most(last: u8, what: &'static str, value: i64) -> Result<u8, Fault> {
    u8::try_from(value).ok().filter(|&value| value <= last).ok_or(Fault::OutOfRange { what, value, last: last.into() })
}

impl Machine {
    pub(super) fn device_call(&mut self, id: CoreId, number: u64) -> Served<After> {
        let (args @ [first, second, from, _, row_bytes, rows], core) =
            (self.arguments(id), &self.state.cores[id.index()]);
        let signed = |n: u8| core.x(A0 + n) as i64;
        let effect = match number {
            DMA => Effect::Dma {
                to: first,
                to_stride: signed(1),
                from,
                from_stride: signed(3),
                row_bytes,
                rows,
                tag: signed(6),
            },
            DMA_WAIT => Effect::DmaWait(signed(0)),
            BARRIER => Effect::Barrier,
            SIGNAL => Effect::Signal(signed(0)),
            WAIT => Effect::Wait(signed(0)),
            _ => {
                let value = match number {
                    CORE_ID => (id.0 - self.state.launched.start).into(),
                    CORE_COUNT => self.state.team_size() as u64,
                    CORE_TYPE => core.group.into(),
                    PRINTF => self.with_journal(|machine| {
                        let text = printf::format(&mut machine.memory, machine.xlen, first, second)?;
                        machine.print(false, &text)
                    })?,
                    ASSERT => return Err(Unserved::Assert(Assertion { text: name(&mut self.memory, first)? })),
                    DUMP => self.with_journal(|machine| machine.dump(id, args)).map(|()| 0)?,
                    TRACE => {
                        self.tell(Happening::Mark { starts: first != 0, pipe: second, id: signed(2) });
                        0
                    }
                    _ => return Err(Fault::UndefinedFunction(name(&mut self.memory, first)?).into()),
                };
                return Ok(self.returning(id, value));
            }
        };
        self.effect(id, &effect).inspect(|_| _ = self.returning(id, 0))
    }

    pub(super) fn effect(&mut self, id: CoreId, effect: &Effect) -> Served<After> {
        match *effect {
            Effect::Dma { to, to_stride, from, from_stride, row_bytes, rows, tag } => {
                let (pc, tag) = (self.state.cores[id.index()].pc, at_most(31, "DMA tag", tag)?);
                let (to, from) = (self.xlen.unsigned(to), self.xlen.unsigned(from));
                let transfer = Transfer {
                    core: id,
                    pc,
                    started: self.state.time,
                    tag,
                    to,
                    to_stride: to_stride as u64,
                    from,
                    from_stride: from_stride as u64,
                    row_bytes,
                    rows,
                };
                transfer.check(&self.memory, self.config.dma_alignment)?;
                self.state.dma.has_room(id)?;
                self.tell(Happening::Transfer(transfer.clone()));
                self.state.dma.start(transfer, self.state.scheduler.landing(self.state.time));
            }
            Effect::DmaWait(tag) => {
                let tag = at_most(31, "DMA tag", tag)?;
                self.tell(Happening::Awaited { tag });
                let transfers = self.state.dma.take(id, Some(tag));
                self.land(transfers);
            }
            Effect::Signal(flag) => {
                let flag = at_most(255, "flag", flag)?;
                self.tell(Happening::Signal(flag));
                self.state.signal(flag);
            }
            Effect::Print(ref bytes) => _ = self.print(false, bytes)?,
            Effect::Wait(flag) => {
                let flag = at_most(255, "flag", flag)?;
                self.tell(Happening::Wait(flag));
                return Ok(self.state.wait(id, flag));
            }
            Effect::Barrier => {
                self.tell(Happening::Barrier);
                return Ok(self.state.barrier());
            }
            Effect::Exit(code) => return Ok(self.exit_all(code.into())),
        }
        Ok(After::Next)
    }

    /// `kind` is one of the header's `KS_I8` to `KS_BF16`, whose low two bits are the logarithm of the size.
    fn dump(&mut self, core: CoreId, [label, data, kind, count, ..]: [u64; 6]) -> Served<()> {
        const KINDS: [&str; 14] =
            ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "", "f16", "f32", "f64", "", "bf16"];
        let dtype =
            KINDS.get(kind as usize).copied().filter(|name| !name.is_empty()).ok_or(Fault::DumpType(kind as i64))?;
        let label = name(&mut self.memory, label)?;
        let bytes = self.read_bytes(data, count.saturating_mul(1 << (kind & 3)))?.into();
        self.tell(Happening::Printed);
        Ok(self.output.dump(Dump { label, core, time: self.state.time, dtype, bytes })?)
    }
}
