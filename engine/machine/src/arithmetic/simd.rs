//! Runs code compiled for the host's SIMD and fused multiply-add units, chosen at run time.
#![allow(unsafe_code)]

/// A value of this type proves that the host has those units. A core without one does all arithmetic in plain Rust.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Simd(());

#[cfg(target_arch = "x86_64")]
impl Simd {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2"))
            .then_some(Self(()))
    }

    /// Calls `work`, which must be `#[inline(always)]` to be compiled for the units. The arguments
    /// are passed rather than captured so that they stay in host registers.
    #[inline(always)]
    pub fn run<A, B, R>(self, a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi2")]
        fn wide<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
            work(a, b)
        }
        // SAFETY: only `detect` makes a `Simd`, and it found these features.
        unsafe { wide(a, b, work) }
    }
}

/// Other 64-bit hosts, Arm among them, have both units in their baseline.
#[cfg(not(target_arch = "x86_64"))]
impl Simd {
    pub fn detect() -> Option<Self> {
        Some(Self(()))
    }

    #[inline(always)]
    pub fn run<A, B, R>(self, a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        work(a, b)
    }
}
