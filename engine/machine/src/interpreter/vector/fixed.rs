//! Fixed-point rounding and saturation, without branches.

use std::cell::Cell;

/// What an integer formula knows beyond its operands.
pub(super) struct Fixed {
    vxrm: u8,
    pub saturated: Cell<bool>,
}

impl Fixed {
    #[inline(always)]
    pub fn new(vxrm: u8) -> Self {
        Self { vxrm, saturated: Cell::new(false) }
    }

    /// `clamped`, noting whether it differs from the `plain` result.
    #[inline(always)]
    pub fn saturate<T: Copy + PartialEq>(&self, clamped: T, plain: T) -> T {
        self.saturated.set(self.saturated.get() | (clamped != plain));
        clamped
    }

    #[inline(always)]
    pub fn clamp<T: Copy + Ord>(&self, value: T, lowest: T, highest: T) -> T {
        self.saturate(value.max(lowest).min(highest), value)
    }

    /// `value >> by`, rounded as `vxrm` says. `by` is less than the width.
    #[inline(always)]
    pub fn shift<T: Rounds>(&self, value: T, by: u32) -> T {
        value.shifted(by, self.vxrm)
    }
}

pub(super) trait Rounds {
    fn shifted(self, by: u32, vxrm: u8) -> Self;
}

macro_rules! rounds {
    ($($type:ty: $unsigned:ty),*) => {$(
        impl Rounds for $type {
            #[inline(always)]
            fn shifted(self, by: u32, vxrm: u8) -> Self {
                let unit: $unsigned = 1 << by;
                // What to add to the lost bits so that they carry exactly when the mode rounds up.
                let (if_even, if_odd) = match vxrm {
                    0 => (unit >> 1, unit >> 1),
                    1 => ((unit - 1) >> 1, unit >> 1),
                    2 => (0, 0),
                    _ => (unit - 1, 0),
                };
                let kept = self >> by;
                let bias = if kept & 1 == 0 { if_even } else { if_odd };
                kept.wrapping_add((((self as $unsigned & (unit - 1)) + bias) >> by) as Self)
            }
        }
    )*};
}
rounds!(u8: u8, u16: u16, u32: u32, u64: u64, u128: u128, i8: u8, i16: u16, i32: u32, i64: u64, i128: u128);
