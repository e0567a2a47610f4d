//! Describes each kind of finding as a SARIF rule: what it means, and what fixes it.

use serde_json::{Value as Json, json};

use super::text::message;
use crate::findings::TEST_FAILURE;

/// Gives the rule for a kind of finding. A kind that is not listed here gets a general one.
pub(super) fn rule(kind: &str) -> Json {
    let (what, remedy) = match kind {
        "out-of-bounds" => ("An access lies outside its buffer, variable or block", "Check the index and the length."),
        "read-only" => {
            ("A store or a transfer lands in an input", "Write to an output, or create this buffer with dbg:buffer.")
        }
        "use-after-free" => ("A freed block is used or freed again", "Free it once, after its last use."),
        "misaligned" => ("An access or a transfer is misaligned", "Align the address, the strides and the length."),
        "uninitialized" => ("An undefined value is used", "Write the memory or the lanes before they are read."),
        "unwritten" => ("Part of an output is never written", "Check the loop's bounds and how the work is divided."),
        "race" => ("Two cores' accesses are not ordered", "Order them with a barrier, a signal or atomics."),
        "dma-race" => ("An access is not ordered with a transfer", "Wait for the transfer's tag first."),
        "dma-pending" => ("A kernel returns with a transfer in flight", "Wait for its tag before returning."),
        "deadlock" => {
            ("No core can go on", "Check that every core reaches each barrier, and that each wait has a signal.")
        }
        "endless-loop" => ("A loop can never end", "Check that its step is not 0, and that it can reach its bound."),
        "divide-by-zero" => ("The result of an integer division by zero is used", "Test the divisor first."),
        "lane-collision" => (
            "Lanes of one store write different values to one address",
            "Combine those lanes first, or use an ordered store.",
        ),
        "numeric" => ("A NaN or an infinity reaches an output", "Scale the operands, or use a wider type."),
        "unpaired-trace" => ("A trace mark has no partner", "Pair each TRACE_START with a TRACE_STOP on its core."),
        "bad-free" => (
            "A pointer is freed that its deallocator does not own",
            "Pair malloc with free, new with delete, and new[] with delete[].",
        ),
        "overlap" => ("A copy overlaps itself", "Use memmove, or copy through another buffer."),
        "abi" => (
            "Code breaks the calling convention",
            "Restore the callee-saved registers, and keep no vector state across a call.",
        ),
        "leak" => ("Nothing points at a heap block when the program ends", "Free it before its last pointer goes."),
        "unchecked" => (
            "A check that was asked for could not be done",
            "Remove the cause, or ask only for the checks that can still be done.",
        ),
        TEST_FAILURE => ("A test case fails", "Open it in the console with `kscript test --debug --case NAME`."),
        other => (other, "Open it in the console with `kscript debug`."),
    };
    json!({
        "id": kind,
        "shortDescription": message(what),
        "fullDescription": message(&format!("{what}. {remedy}")),
        "help": message(remedy),
        "defaultConfiguration": { "level": "error" },
    })
}
