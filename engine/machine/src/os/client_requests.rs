//! Serves Valgrind's client requests, by which a program describes its memory to a checker and asks what that knows.
//!
//! A request is four shifts of `x0` and then `or a0, a0, a0`, which real hardware runs to no effect. `a4` points at the
//! request's code and five arguments, and `a3` has the default result. This module only recognises a request and passes
//! it on. It must not know what any check does with it.

use std::collections::BTreeSet;

use kscript_isa::Encoding;

use super::context::{Completion, Context, Served};
use super::host::{Event, Happening, Request};
use crate::base::{Access, Xlen};

/// The last instruction of a request, which is handed to the machine wherever it occurs.
pub const CLIENT_REQUEST: Encoding = Encoding { mask: u32::MAX, bits: 0x00a5_6533 };
/// The four instructions before it, which shift `x0` right by 3, 13, 51 and 61.
const PREAMBLE: [u32; 4] = [0x0030_5013, 0x00d0_5013, 0x0330_5013, 0x03d0_5013];
const RESULT_REGISTER: u8 = 13;
const ARGUMENTS_REGISTER: u8 = 14;
/// Memcheck's own requests are numbered from here, which spells `MC`.
const MEMCHECK: u64 = 0x4d43_0000;
/// Past this many different unsupported requests, the rest get no warning.
const MAX_WARNINGS: usize = 100;

/// A supported request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientRequest {
    RunningOnValgrind,
    CountErrors,
    /// The calling thread switches its reports off, or on again.
    ChangeReporting,
    MakeInaccessible,
    MakeUndefined,
    MakeDefined,
    MakeDefinedIfAddressable,
    CheckAddressable,
    CheckDefined,
    GetBits,
    SetBits,
    MuteRange,
    UnmuteRange,
    SearchForLeaks,
    CountLeakedBytes,
    CountLeakedBlocks,
    RegisterStack,
    ChangeStack,
    DeregisterStack,
    Pool(PoolRequest),
    PoolExists,
    /// The request says that code has changed, which the machine sees for itself, or gives a block a label.
    Hint,
}

/// A request that describes the program's own allocator. The first three are about blocks that belong to no pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolRequest {
    AllocateBlock,
    ResizeBlock,
    FreeBlock,
    Create,
    Destroy,
    Move,
    Allocate,
    Free,
    Trim,
    Change,
}

impl ClientRequest {
    /// Looks a request up by its code, as `valgrind.h` and `memcheck.h` number them.
    pub fn of(code: u64) -> Option<Self> {
        Some(match code {
            0x1001 => Self::RunningOnValgrind,
            0x1002 => Self::Hint,
            0x1201 => Self::CountErrors,
            0x1301 => Self::Pool(PoolRequest::AllocateBlock),
            0x1302 => Self::Pool(PoolRequest::FreeBlock),
            0x1303 => Self::Pool(PoolRequest::Create),
            0x1304 => Self::Pool(PoolRequest::Destroy),
            0x1305 => Self::Pool(PoolRequest::Allocate),
            0x1306 => Self::Pool(PoolRequest::Free),
            0x1307 => Self::Pool(PoolRequest::Trim),
            0x1308 => Self::Pool(PoolRequest::Move),
            0x1309 => Self::Pool(PoolRequest::Change),
            0x130a => Self::PoolExists,
            0x130b => Self::Pool(PoolRequest::ResizeBlock),
            0x1501 => Self::RegisterStack,
            0x1502 => Self::DeregisterStack,
            0x1503 => Self::ChangeStack,
            0x1801 => Self::ChangeReporting,
            _ => match code.checked_sub(MEMCHECK)? {
                0 => Self::MakeInaccessible,
                1 => Self::MakeUndefined,
                2 => Self::MakeDefined,
                3 | 10 => Self::Hint,
                4 => Self::CheckAddressable,
                5 => Self::CheckDefined,
                6 => Self::SearchForLeaks,
                7 => Self::CountLeakedBytes,
                8 => Self::GetBits,
                9 => Self::SetBits,
                11 => Self::MakeDefinedIfAddressable,
                12 => Self::CountLeakedBlocks,
                13 => Self::UnmuteRange,
                14 => Self::MuteRange,
                _ => return None,
            },
        })
    }

    /// Returns the request's result, unless only the checker knows it.
    fn fixed_result(self) -> Option<u64> {
        match self {
            Self::RunningOnValgrind | Self::MuteRange | Self::UnmuteRange => Some(1),
            Self::MakeInaccessible | Self::MakeUndefined | Self::MakeDefined | Self::MakeDefinedIfAddressable => {
                Some(u64::MAX)
            }
            Self::ChangeReporting
            | Self::SearchForLeaks
            | Self::ChangeStack
            | Self::DeregisterStack
            | Self::Pool(_)
            | Self::Hint => Some(0),
            Self::CountErrors
            | Self::CheckAddressable
            | Self::CheckDefined
            | Self::GetBits
            | Self::SetBits
            | Self::CountLeakedBytes
            | Self::CountLeakedBlocks
            | Self::RegisterStack
            | Self::PoolExists => None,
        }
    }
}

/// The codes of the unsupported requests that have been warned of.
#[derive(Clone, Default, PartialEq)]
pub(super) struct ClientRequests(BTreeSet<u64>);

impl ClientRequests {
    /// Serves an `or a0, a0, a0`. One that ends no request does nothing, as on hardware.
    pub fn serve(&mut self, cx: &mut Context) -> Served<Completion> {
        let pc = cx.core().pc;
        let word_at = |address: u64| cx.peek(address).ok().map(u32::from_le_bytes);
        let has_preamble =
            (0..).zip(PREAMBLE).all(|(index, word)| word_at(pc.wrapping_sub(16 - 4 * index)) == Some(word));
        let block = cx.core().x(ARGUMENTS_REGISTER);
        let Some(block) = cx.peek::<48>(block).ok().filter(|_| has_preamble && cx.xlen() == Xlen::Rv64) else {
            return Ok(Completion::Next);
        };
        let words: [u64; 6] = std::array::from_fn(|index| u64::from_le_bytes(block.as_chunks().0[index]));
        let [code, arguments @ ..] = words;
        let Some(request) = ClientRequest::of(code) else {
            if self.0.len() < MAX_WARNINGS && self.0.insert(code) {
                cx.report(Event::Warning(format!(
                    "Valgrind's client request {code:#x} is not supported, and does nothing"
                )));
            }
            return Ok(Completion::Next);
        };
        let result = match request.fixed_result() {
            Some(result) => result,
            None => {
                let answer = cx.ask(Request::Client(words))?;
                let pieces: Vec<_> = match request {
                    ClientRequest::GetBits => vec![(arguments[1], &answer.bytes[..])],
                    _ => arguments.into_iter().zip(answer.bytes.chunks(8)).collect(),
                };
                for (address, bytes) in pieces {
                    if cx.memory().check(Access::Write, address, bytes.len() as u64).is_ok() {
                        cx.write_bytes(address, bytes)?;
                    }
                }
                answer.value.unwrap_or(0) as u64
            }
        };
        cx.core_mut().set_x(RESULT_REGISTER, result);
        cx.tell(Happening::ClientRequest(words));
        Ok(Completion::Next)
    }
}
