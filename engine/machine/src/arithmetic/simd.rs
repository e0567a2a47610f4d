//! Runs code compiled for the host's SIMD and fused multiply-add units, chosen at run time.
#![allow(unsafe_code)]

/// A value of this type proves that the host has those units. A core without one does all arithmetic in plain Rust.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Simd(());

#[cfg(target_arch = "x86_64")]
impl Simd {
    pub fn detect() -> Option<Self> {
        use std::is_x86_feature_detected as has;
        // These make up the level that is called x86-64-v3.
        let has_vectors = has!("avx2") && has!("fma") && has!("f16c");
        (has_vectors && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")).then_some(Self(()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_with_the_units_fuses_a_multiply_and_an_add() {
        let near_one = 1.0 + f32::EPSILON;
        let fused = |a: f32, c: f32| a.mul_add(a, c);
        let addend = -(1.0 + 2.0 * f32::EPSILON);
        let result = Simd::detect().map_or_else(|| fused(near_one, addend), |simd| simd.run(near_one, addend, fused));
        assert_eq!(result, f32::EPSILON * f32::EPSILON);
    }
}
