//! Follows the loads of the C library's string functions, which read whole words and so reach past their data.
//!
//! Each call is held to the bytes that the C standard has it examine. Those are checked exactly, and the other bytes of
//! their words are neither out of bounds, undefined nor a race. This module must not know any one function.

use std::ops::Range;

use kscript_isa::abi::A0;
use kscript_machine::Access;
use kscript_machine::observe::{Then, View};

use crate::checker::monitor::Monitor;
use crate::checker::scalar_memory::{accessed_bytes, taint_in_register};
use crate::guest::registers::{Slot, arguments};
use crate::program::StringFunction;
use crate::report::{Style, Use};
use crate::shadow::{ChunkTaint, Marks, Plane, ScalarTaints};

/// A call of a string function that has not returned.
#[derive(Clone)]
struct StringCall {
    function: StringFunction,
    arguments: [u64; 4],
    /// The examined bytes are worked out when a load first needs them, which in most calls none does.
    examined: Option<[Range<u64>; 2]>,
}

/// One core's calls of string functions, the outermost first. Its frame says how many of them are still open.
#[derive(Clone, Default)]
pub(super) struct StringCalls(Vec<StringCall>);

impl StringCalls {
    /// Notes the entry of a function that makes `depth` such calls open.
    pub fn begin(&mut self, view: &View, function: StringFunction, depth: u8) {
        self.0.truncate(usize::from(depth) - 1);
        self.0.resize(depth.into(), StringCall { function, arguments: arguments(view, A0), examined: None });
    }

    /// Follows a load within a string function. Returns `None` if it reads none of the function's data, as for a load
    /// from its own stack frame.
    #[inline(never)]
    pub fn load(&mut self, view: &View, scalars: &mut ScalarTaints, monitor: &mut Monitor) -> Option<Then> {
        let call = self.0.get_mut(usize::from(monitor.frame().string_depth) - 1)?;
        let peek = view.byte_reader();
        let examined = call.examined.get_or_insert_with(|| call.function.examined(call.arguments, &peek));
        let loaded = accessed_bytes(view);
        if !examined.iter().any(|bytes| is_load_for(&loaded, bytes)) {
            return None;
        }
        monitor.require_defined(scalars, Slot::x(view.op.rs1), Use::Address);
        let mut loaded_taint = ChunkTaint::CLEAN;
        for bytes in examined.iter() {
            let part = bytes.start.max(loaded.start)..bytes.end.min(loaded.end);
            if part.is_empty() || !monitor.check_bytes(Access::Read, part.clone(), Style::Bulk).has_any(Marks::TAINTED)
            {
                continue;
            }
            let mut taint = monitor.context().read_taint(part.clone());
            // A byte that is only partly undefined may decide nothing, so it is followed like any other value.
            if call.function.depends_on_values()
                && taint.bits[Plane::Undefined].contains(&0xff)
                && let Some(origin) = taint.origins[Plane::Undefined].take()
            {
                monitor.use_tainted(Plane::Undefined, Use::StringFunction, origin);
            }
            let offsets = (part.start - loaded.start) as usize..(part.end - loaded.start) as usize;
            for plane in Plane::BOTH.into_iter().filter(|&plane| taint.origins[plane].is_some()) {
                loaded_taint.bits[plane][offsets.clone()].copy_from_slice(&taint.bits[plane][..offsets.len()]);
                loaded_taint.origins[plane] = taint.origins[plane];
            }
        }
        if monitor.take_pause() {
            return Some(Then::Pause);
        }
        scalars.set(Slot::rd(view.op), taint_in_register(view.op, &loaded_taint));
        Some(Then::Run)
    }
}

/// Says whether a load is made for the sake of some examined bytes, which it need not overlap.
///
/// glibc's `strspn` reads the rest of their last 8-byte word too, a byte at a time. Zig's `strncmp` reads one more
/// byte.
fn is_load_for(loaded: &Range<u64>, examined: &Range<u64>) -> bool {
    !examined.is_empty()
        && examined.start / 8 <= (loaded.end - 1) / 8
        && (loaded.start / 8 <= (examined.end - 1) / 8 || loaded.start == examined.end)
}

#[cfg(test)]
mod tests {
    use crate::Kind;
    use crate::guest::testing::Checked;

    #[test]
    fn undefined_bytes_in_a_string_functions_word_count_only_before_the_terminator() {
        let code = [
            0x0000_8413, // mv s0, ra
            0xff01_0113, // addi sp, sp, -16
            0x0001_0023, // sb zero, 0(sp)
            0x0001_0513, // mv a0, sp
            0x0180_00ef, // jal strlen
            0x0001_04a3, // sb zero, 9(sp)
            0x0081_0513, // addi a0, sp, 8
            0x00c0_00ef, // jal strlen
            0x0101_0113, // addi sp, sp, 16
            0x0004_0067, // jr s0
            0x0005_3583, // strlen: ld a1, 0(a0)
            0x0005_8263, // beqz a1, 1f
            0x0000_8067, // 1: ret
        ];
        assert_eq!(Checked::new(&code).with_function(10, "strlen").findings(), [(Kind::Uninitialized, 11)]);
    }
}
