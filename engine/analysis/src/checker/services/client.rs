//! Follows Valgrind's client requests, by which a program marks its memory and asks what the checks know.
//!
//! The machine recognises a request, and warns of one that is not supported. This module must not know any particular
//! check.

use std::ops::Range;

use kscript_machine::{Address, ClientRequest, System};

use super::exit;
use super::pools::{self, set_marks};
use crate::checker::monitor::Monitor;
use crate::context::{Context, MAX_DESCRIBED};
use crate::events::Event;
use crate::guest::bytes::span;
use crate::report::{Kind, Shortfall, Use};
use crate::shadow::{Cause, ChunkTaint, Marks, Origin, Plane, chunks};

/// Up to this many bytes that are declared undefined remember the request. More count as never written.
const MAX_WITH_ORIGIN: u64 = 16 << 10;
/// One request gets or sets the definedness of no more bytes than this.
const MAX_BITS_BYTES: u64 = 64 << 20;
/// The results of the requests that get or set definedness.
const BITS_DONE: u64 = 1;
const BITS_INACCESSIBLE: u64 = 3;

/// The answer to a client request.
#[derive(Default)]
pub struct ClientAnswer {
    pub value: u64,
    /// What the request stores through its pointers.
    pub bytes: Vec<u8>,
}

/// Says whether the program may use all the bytes that a request for definedness names.
fn has_bits(start: u64, bits: u64, size: u64, context: &Context) -> bool {
    size <= MAX_BITS_BYTES
        && [start, bits].iter().all(|&at| context.memory().first_with(span(at, size), Marks::NO_READ).is_none())
}

/// Finds the first byte that is inaccessible or has an undefined bit.
fn first_undefined(bytes: Range<u64>, context: &Context) -> Option<u64> {
    context.memory().first_with(bytes, Marks::UNDEFINED | Marks::NO_READ)
}

/// Works out the result of a request that the present core is about to make.
pub fn answer([code, first, second, third, ..]: [u64; 6], monitor: &Monitor) -> ClientAnswer {
    let context = monitor.context();
    let mut bytes = Vec::new();
    let value = match ClientRequest::of(code) {
        Some(ClientRequest::CheckAddressable) => {
            context.memory().first_with(span(first, second), Marks::NO_READ).unwrap_or(0)
        }
        Some(ClientRequest::CheckDefined) => first_undefined(span(first, second), context).unwrap_or(0),
        // A race may turn out to have been meant, which only the debug information can tell.
        Some(ClientRequest::CountErrors) => {
            monitor.reporter().reports().iter().filter(|it| it.kind != Kind::Race).map(|it| it.count).sum()
        }
        Some(ClientRequest::PoolExists) => context.space().pools.has(first).into(),
        Some(ClientRequest::RegisterStack) => context.space().pools.next_stack_id(),
        Some(request @ (ClientRequest::CountLeakedBytes | ClientRequest::CountLeakedBlocks)) => {
            let totals = monitor.checks().leak_totals();
            let [lost, reachable] =
                totals.map(|it| if request == ClientRequest::CountLeakedBytes { it.bytes } else { it.blocks });
            // No block counts as possibly lost or as suppressed.
            bytes.extend([lost, 0, reachable, 0].iter().flat_map(|count| count.to_le_bytes()));
            0
        }
        Some(ClientRequest::GetBits | ClientRequest::SetBits) if !has_bits(first, second, third, context) => {
            BITS_INACCESSIBLE
        }
        Some(ClientRequest::GetBits) => {
            for (offset, length) in chunks(third) {
                bytes.extend(&context.read_taint(span(first + offset, length as u64)).bits[Plane::Undefined][..length]);
            }
            BITS_DONE
        }
        Some(ClientRequest::SetBits) => BITS_DONE,
        _ => 0,
    };
    ClientAnswer { value, bytes }
}

/// Follows a request that the present core has made.
pub(super) fn follow(system: &System, [code, arguments @ ..]: [u64; 6], monitor: &mut Monitor) {
    let Some(request) = ClientRequest::of(code) else { return };
    let [first, second, third, ..] = arguments;
    let (core, bytes) = (monitor.context().now().core, span(first, second));
    match request {
        ClientRequest::MakeInaccessible => set_marks(bytes, Marks::NO_ACCESS, monitor),
        ClientRequest::MakeDefined => set_marks(bytes, Marks::NONE, monitor),
        ClientRequest::MakeUndefined if second > MAX_WITH_ORIGIN => set_marks(bytes, Marks::UNWRITTEN, monitor),
        ClientRequest::MakeUndefined => {
            set_marks(bytes, Marks::NONE, monitor);
            declare_bits(first, second, monitor, |_, bits| bits.fill(0xff));
        }
        ClientRequest::MakeDefinedIfAddressable => {
            monitor.context_mut().memory_mut().edit_mapped(bytes, Marks::TAINTED, Marks::NONE)
        }
        ClientRequest::CheckAddressable => {
            check(bytes.clone(), monitor.context().memory().first_with(bytes, Marks::NO_READ), monitor)
        }
        ClientRequest::CheckDefined => check(bytes.clone(), first_undefined(bytes, monitor.context()), monitor),
        ClientRequest::GetBits if has_bits(first, second, third, monitor.context()) => {
            monitor.store_clean(span(second, third), Marks::TAINTED);
        }
        ClientRequest::SetBits if has_bits(first, second, third, monitor.context()) => {
            monitor.store_clean(span(first, third), Marks::TAINTED);
            declare_bits(first, third, monitor, |offset, bits| _ = system.read(core, Address(second + offset), bits));
        }
        ClientRequest::SearchForLeaks => exit::search_for_leaks(system, monitor),
        ClientRequest::ChangeReporting => monitor.reporter_mut().mute_core(core, first == 1),
        ClientRequest::MuteRange => monitor.reporter_mut().mute_bytes(bytes, true),
        ClientRequest::UnmuteRange => monitor.reporter_mut().mute_bytes(bytes, false),
        ClientRequest::RegisterStack => {
            set_stack(monitor.context().space().pools.next_stack_id(), Some([first, second]), monitor)
        }
        ClientRequest::ChangeStack => set_stack(first, Some([second, third]), monitor),
        ClientRequest::DeregisterStack => set_stack(first, None, monitor),
        ClientRequest::Pool(request) => pools::follow(request, arguments, monitor),
        // These only ask, or describe what no check needs.
        ClientRequest::RunningOnValgrind
        | ClientRequest::CountErrors
        | ClientRequest::CountLeakedBytes
        | ClientRequest::CountLeakedBlocks
        | ClientRequest::GetBits
        | ClientRequest::SetBits
        | ClientRequest::PoolExists
        | ClientRequest::Hint => {}
    }
}

/// Makes some bits of clean bytes undefined. `choose` is given the offset of each chunk, and sets those of its bits.
fn declare_bits(start: u64, size: u64, monitor: &mut Monitor, choose: impl Fn(u64, &mut [u8])) {
    let context = monitor.context();
    let mut taint =
        ChunkTaint::all_tainted(Plane::Undefined, Origin::new(Cause::Declared, context.point(), context.pc()));
    for (offset, length) in chunks(size) {
        choose(offset, &mut taint.bits[Plane::Undefined][..length]);
        monitor.store_tainted(span(start.saturating_add(offset), length as u64), Marks::NONE, &taint, &|_, _| None);
    }
}

/// Tells the checks of the first byte that has failed a request's check of some bytes, if one has.
fn check(bytes: Range<u64>, wrong: Option<u64>, monitor: &mut Monitor) {
    let Some(address) = wrong else { return };
    if !monitor.context().memory().is_free_of(address, Marks::NO_READ) {
        monitor.emit(Event::Inaccessible { address, size: bytes.end - bytes.start });
    } else if let Some(origin) = monitor.context().read_taint(span(address, 1)).origins[Plane::Undefined] {
        monitor.use_tainted(Plane::Undefined, Use::Checked, origin);
    }
}

/// Registers a stack by its two end bytes, in either order, or with `None` forgets it.
fn set_stack(id: u64, ends: Option<[u64; 2]>, monitor: &mut Monitor) {
    let bytes = ends.map_or(0..0, |[one, other]| one.min(other)..one.max(other).saturating_add(1));
    if !monitor.context_mut().space_mut().pools.set_stack(id, bytes) {
        monitor.note_shortfall(Shortfall::Pools(MAX_DESCRIBED));
    }
}
