//! The checks follow the instructions for cache blocks, the may-be-operations and the waits on a reservation.

use super::marked::{assert_as_marked, findings};
use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19 and gcc-riscv64-linux-gnu"]
fn zeroing_a_block_defines_exactly_its_bytes_and_can_overrun() {
    let project = Project::with(&["cache_blocks.c"]);
    assert_as_marked(&project, "cache_blocks.c", &findings(&project, "cache_blocks.c"));
}
