//! Emits vector instructions with AVX-512, whose masks and permutations serve nearly all of them.
//!
//! The code works on a *chunk* of lanes at a time. A chunk's result is at most one of the guest's registers. So a later
//! load meets whole earlier stores, and the host can forward them.

mod chunk;
mod encoding;
mod floats;
mod integers;
mod lanes;
mod packing;
mod reduce;
mod tables;

pub use lanes::{LaneLoop, can_compute};
pub use packing::{can_move_segments, compress, move_segments};
pub use reduce::reduce_integers;

/// Whether the host has all the parts of AVX-512 that this code uses. Ice Lake and Zen 4 were the first to.
pub fn is_available() -> bool {
    use std::is_x86_feature_detected as has;
    let has_basics = has!("avx512f") && has!("avx512vl") && has!("avx512bw") && has!("avx512dq");
    has_basics && has!("avx512vbmi") && has!("avx512vbmi2") && has!("avx512bitalg") && has!("avx512vpopcntdq")
}
