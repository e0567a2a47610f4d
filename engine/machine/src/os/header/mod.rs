//! The calls of `kscript.h`, which a kernel makes with `ecall`.
//!
//! A call that acts on the devices is only turned into an [`Effect`] here, so that a hook can have the same effects
//! through the same code.

mod float_text;
mod printf;

use kscript_isa::abi;

use super::context::{Completion, Context, Served, Unserved};
use super::host::{Arguments, Assertion, Dump, Effect, Happening};
use crate::base::Fault;
use crate::hart::Register;

/// The names of the header's types `KS_I8` to `KS_BF16`, by their numbers. The low two bits of a number are the
/// logarithm of the type's size.
const DTYPES: [Option<&str>; 14] = [
    Some("i8"),
    Some("i16"),
    Some("i32"),
    Some("i64"),
    Some("u8"),
    Some("u16"),
    Some("u32"),
    Some("u64"),
    None,
    Some("f16"),
    Some("f32"),
    Some("f64"),
    None,
    Some("bf16"),
];

/// One of the header's calls.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    CoreId,
    CoreCount,
    CoreType,
    Dma,
    DmaWait,
    Barrier,
    Signal,
    Wait,
    Printf,
    AssertFailed,
    DumpTensor,
    Trace,
    /// The linker's stand-in for a function that was never defined makes this call, with the function's name.
    UndefinedFunction,
}

impl Call {
    /// Finds the call that a number in `a7` asks for. The ELFs that users have built fix these numbers.
    #[inline]
    pub fn of(number: u64) -> Option<Self> {
        Some(match number {
            0x7000 => Self::CoreId,
            0x7001 => Self::CoreCount,
            0x7002 => Self::CoreType,
            0x7003 => Self::Dma,
            0x7004 => Self::DmaWait,
            0x7005 => Self::Barrier,
            0x7006 => Self::Signal,
            0x7007 => Self::Wait,
            0x7008 => Self::Printf,
            0x7009 => Self::AssertFailed,
            0x700a => Self::DumpTensor,
            0x700b => Self::Trace,
            0x700c => Self::UndefinedFunction,
            _ => return None,
        })
    }

    /// Says which arguments decide what the call does to the devices.
    pub fn deciding_arguments(self) -> Arguments {
        Arguments::Device(match self {
            Self::Dma => 7,
            Self::DmaWait | Self::Signal | Self::Wait => 1,
            _ => 0,
        })
    }

    /// Says whether the call only asks which core makes it, or how many there are.
    pub fn is_query(self) -> bool {
        matches!(self, Self::CoreId | Self::CoreCount | Self::CoreType)
    }

    pub(super) fn serve(self, cx: &mut Context) -> Served<Completion> {
        let [a0, a1, a2, a3, a4, a5, a6] = cx.arguments();
        let xlen = cx.xlen();
        let signed = |argument| xlen.signed(argument) as i64;
        let effect =
            |effect| Ok(Completion::Effects { effects: vec![effect], result: Some((Register::X(abi::A0), 0)) });
        let result = match self {
            Self::Dma => {
                let (to_stride, from_stride, tag) = (signed(a1), signed(a3), signed(a6));
                return effect(Effect::Dma { to: a0, to_stride, from: a2, from_stride, row_bytes: a4, rows: a5, tag });
            }
            Self::DmaWait => return effect(Effect::DmaWait(signed(a0))),
            Self::Barrier => return effect(Effect::Barrier),
            Self::Signal => return effect(Effect::Signal(signed(a0))),
            Self::Wait => return effect(Effect::Wait(signed(a0))),
            Self::AssertFailed => return Err(Unserved::Assert(Assertion { text: cx.read_name(a0)? })),
            Self::UndefinedFunction => return Err(Fault::UndefinedFunction(cx.read_name(a0)?).into()),
            Self::CoreId => (cx.caller().0 - cx.cores().launched_ids().start).into(),
            Self::CoreCount => cx.team_size() as u64,
            Self::CoreType => cx.core().group().into(),
            Self::Printf => cx.with_journal(|cx| print(cx, a0, a1))?,
            Self::DumpTensor => {
                cx.with_journal(|cx| dump_tensor(cx, a0, a1, a2, a3))?;
                0
            }
            Self::Trace => {
                cx.tell(Happening::Mark { starts: a0 != 0, pipe: a1, id: signed(a2) });
                0
            }
        };
        cx.set_result(result);
        Ok(Completion::Next)
    }
}

/// Prints a formatted text, and gives its length.
fn print(cx: &mut Context, format: u64, va_list: u64) -> Served<u64> {
    let text = printf::format(cx, format, va_list)?;
    cx.print(false, &text)?;
    Ok(text.len() as u64)
}

fn dump_tensor(cx: &mut Context, label: u64, data: u64, type_number: u64, count: u64) -> Served<()> {
    let dtype = DTYPES.get(type_number as usize).copied().flatten().ok_or(Fault::DumpType(type_number as i64))?;
    let element_size = 1 << (type_number & 3);
    let label = cx.read_name(label)?;
    let bytes = cx.read_bytes(data, count.saturating_mul(element_size))?.into();
    Ok(cx.dump(Dump { label, core: cx.caller(), time: cx.clock().time(), dtype, bytes })?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::CoreId;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn a_cores_id_counts_from_the_first_core_of_the_launch() {
        let mut bench = Bench::new();
        bench.cores.set_launched(1..2);
        bench.memory.select(CoreId(1));
        Call::CoreId.serve(&mut bench.calling(&[99])).unwrap();
        assert_eq!(bench.cores[CoreId(1)].x(abi::A0), 0);
    }

    #[test]
    fn a_dump_takes_whole_elements_of_a_known_type() {
        const KS_F32: u64 = 10;
        let mut bench = Bench::new();
        bench.memory.write(DATA, b"x\0").unwrap();
        Call::DumpTensor.serve(&mut bench.calling(&[DATA, DATA, KS_F32, 3])).unwrap();
        let [dump] = bench.outbox.output().dumps() else { panic!("there should be one dump") };
        assert_eq!((&*dump.label, dump.dtype, dump.bytes.len()), ("x", "f32", 12));
        assert_eq!(Call::DumpTensor.serve(&mut bench.calling(&[DATA, DATA, 8, 3])), Err(Fault::DumpType(8).into()));
    }
}
