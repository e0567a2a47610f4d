//! Hardfloat: floating point on the host's units, for the results that raise no new flag.
//!
//! The host rounds to nearest exactly as RISC-V does. What it does not give portably is the flags and the canonical
//! NaN. So a result stands only if it is a normal number or an exact zero, and it is either provably exact or the
//! inexact flag is already set. Otherwise the caller must repeat the operation with [`super::SoftFloat`].
//!
//! Nothing here branches on data, so that loops over lanes vectorise. That is why conditions use `&` and `|`.

use std::cell::Cell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Float, Narrowed, Rounding, flag};
use crate::arithmetic::lane::Lane;

/// `f32` or `f64`.
pub(crate) trait HostFloat:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    /// From this magnitude up, a product's rounding error cannot underflow to zero, so an error of zero proves it
    /// exact.
    const MIN_PROVABLE_PRODUCT: Self;

    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    fn fused(self, b: Self, c: Self) -> Self;
    fn to_double(self) -> f64;
    fn from_double(value: f64) -> Self;
}

macro_rules! host_floats {
    ($($type:ty)*) => {$(
        impl HostFloat for $type {
            const ZERO: Self = 0.0;
            const MIN_PROVABLE_PRODUCT: Self = <$type>::MIN_POSITIVE * 8.0 / <$type>::EPSILON;

            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            #[inline(always)]
            fn fused(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
            #[inline(always)]
            fn to_double(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn from_double(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
host_floats!(f32 f64);

pub(crate) struct HardFloat {
    mode: Rounding,
    already_inexact: bool,
    needs_softfloat: Cell<bool>,
}

impl HardFloat {
    #[inline(always)]
    pub fn new(mode: Rounding, flags: u8) -> Self {
        Self { mode, already_inexact: flags & flag::INEXACT != 0, needs_softfloat: Cell::new(false) }
    }

    #[inline(always)]
    pub fn needs_softfloat(&self) -> bool {
        self.needs_softfloat.get()
    }

    /// Asks for softfloat unless the condition holds.
    #[inline(always)]
    fn require(&self, condition: bool) {
        self.needs_softfloat.set(self.needs_softfloat.get() | !condition);
    }

    /// Narrows the host's result to `F`. `zero_is_exact` says that a result of zero cannot be an underflow, and `exact`
    /// says that the host did not round.
    #[inline(always)]
    fn finish<F: Float>(&self, value: F::Host, zero_is_exact: bool, exact: bool) -> F {
        let Narrowed { bits, is_exact: narrowed_exactly, was_halfway } = F::narrow(value);
        let magnitude = value.magnitude();
        let normal = (magnitude > F::MIN_NORMAL) & (magnitude <= F::MAX_FINITE);
        self.require(normal | (zero_is_exact & is_zero(value)));
        // Rounding twice goes wrong only when the first rounding lands halfway.
        self.require(!was_halfway | exact);
        self.require((self.mode == Rounding::NearestEven) & (self.already_inexact | (exact & narrowed_exactly)));
        bits
    }

    #[inline(always)]
    pub fn add<F: Float>(&self, a: F, b: F) -> F {
        let (x, y) = (a.host(), b.host());
        self.finish(x + y, true, sum_is_exact(x, y))
    }

    #[inline(always)]
    pub fn mul<F: Float>(&self, a: F, b: F) -> F {
        let (x, y) = (a.host(), b.host());
        self.finish(x * y, is_zero(x) | is_zero(y), product_is(x, y, x * y))
    }

    #[inline(always)]
    pub fn fma<F: Float>(&self, a: F, b: F, c: F) -> F {
        let (x, y, z) = (a.host(), b.host(), c.host());
        self.finish(x.fused(y, z), is_zero(x) | is_zero(y), product_is(x, y, x * y) & sum_is_exact(x * y, z))
    }

    #[inline(always)]
    pub fn div<F: Float>(&self, a: F, b: F) -> F {
        let (x, y) = (a.host(), b.host());
        self.finish(x / y, is_zero(x), product_is(x / y, y, x))
    }

    #[inline(always)]
    pub fn sqrt<F: Float>(&self, a: F) -> F {
        let root = a.host().root();
        self.finish(root, true, product_is(root, root, a.host()))
    }

    /// Gives both as host values, and asks for softfloat if either is a NaN.
    #[inline(always)]
    fn ordered<F: Float>(&self, a: F, b: F) -> (F::Host, F::Host) {
        let (x, y) = (a.host(), b.host());
        self.require((x <= y) | (x > y));
        (x, y)
    }

    #[inline(always)]
    pub fn min<F: Float>(&self, a: F, b: F) -> F {
        let (x, y) = self.ordered(a, b);
        // Equal numbers differ at most in the sign of a zero.
        let (first, second) = (if x <= y { a } else { b }, if y <= x { b } else { a });
        F::truncated(first.extended() | second.extended())
    }

    #[inline(always)]
    pub fn max<F: Float>(&self, a: F, b: F) -> F {
        let (x, y) = self.ordered(a, b);
        let (first, second) = (if x >= y { a } else { b }, if y >= x { b } else { a });
        F::truncated(first.extended() & second.extended())
    }

    #[inline(always)]
    pub fn eq<F: Float>(&self, a: F, b: F) -> bool {
        let (x, y) = self.ordered(a, b);
        x == y
    }

    #[inline(always)]
    pub fn lt<F: Float>(&self, a: F, b: F) -> bool {
        let (x, y) = self.ordered(a, b);
        x < y
    }

    #[inline(always)]
    pub fn le<F: Float>(&self, a: F, b: F) -> bool {
        let (x, y) = self.ordered(a, b);
        x <= y
    }

    #[inline(always)]
    pub fn convert<F: Float, G: Float>(&self, a: F) -> G {
        self.rounded(a.host().to_double())
    }

    #[inline(always)]
    pub fn float_of<I: Lane, F: Float>(&self, value: I) -> F {
        self.require((I::WIDTH < 64) | (value.to_f64().abs() < (1u64 << f64::MANTISSA_DIGITS) as f64));
        self.rounded(value.to_f64())
    }

    #[inline(always)]
    fn rounded<F: Float>(&self, value: f64) -> F {
        let host = F::Host::from_double(value);
        self.finish(host, value == 0.0, host.to_double() == value)
    }

    #[inline(always)]
    pub fn integer_of<F: Float, I: Lane>(&self, a: F) -> I {
        let value = a.host().to_double();
        self.require(self.mode != Rounding::NearestAway);
        let whole = match self.mode {
            Rounding::TowardZero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
            _ => value.round_ties_even(),
        };
        self.whole(value, whole)
    }

    #[inline(always)]
    pub fn truncate<F: Float, I: Lane>(&self, a: F) -> I {
        let value = a.host().to_double();
        self.whole(value, value.trunc())
    }

    /// Converts `whole`, which is `value` rounded, to an integer type that must be able to hold it.
    #[inline(always)]
    fn whole<I: Lane>(&self, value: f64, whole: f64) -> I {
        let end = (1u128 << (I::WIDTH - u32::from(I::SIGNED))) as f64;
        self.require((whole >= if I::SIGNED { -end } else { 0.0 }) & (whole < end));
        self.require(self.already_inexact | (whole == value));
        I::from_whole(whole)
    }
}

#[inline(always)]
fn is_zero<H: HostFloat>(x: H) -> bool {
    x == H::ZERO
}

/// Whether `x + y` needs no rounding. Subtracting the larger operand from a rounded sum is exact, so
/// an inexact sum fails one of the two tests.
#[inline(always)]
fn sum_is_exact<H: HostFloat>(x: H, y: H) -> bool {
    ((x + y) - x == y) & ((x + y) - y == x)
}

/// Whether `x * y` is provably `product`, with no rounding.
#[inline(always)]
fn product_is<H: HostFloat>(x: H, y: H, product: H) -> bool {
    is_zero(x.fused(y, -product)) & ((product.magnitude() >= H::MIN_PROVABLE_PRODUCT) | is_zero(x) | is_zero(y))
}
