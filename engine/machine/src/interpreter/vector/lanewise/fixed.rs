//! Fixed-point rounding and saturation. Nothing here branches on data, so that loops over lanes vectorise.

use std::cell::Cell;

/// The rounding modes that `vxrm` selects.
const NEAREST_UP: u8 = 0;
const NEAREST_EVEN: u8 = 1;
const DOWN: u8 = 2;

/// The fixed-point state that an integer formula may use: the rounding mode, and whether a result has saturated.
pub(super) struct FixedPoint {
    vxrm: u8,
    saturated: Cell<bool>,
}

impl FixedPoint {
    #[inline(always)]
    pub fn new(vxrm: u8) -> Self {
        Self { vxrm, saturated: Cell::new(false) }
    }

    #[inline(always)]
    pub fn has_saturated(&self) -> bool {
        self.saturated.get()
    }

    /// Gives `clamped`, and records a saturation if that differs from the `plain` result.
    #[inline(always)]
    pub fn saturate<T: Copy + PartialEq>(&self, clamped: T, plain: T) -> T {
        self.saturated.set(self.saturated.get() | (clamped != plain));
        clamped
    }

    #[inline(always)]
    pub fn clamp<T: Copy + Ord>(&self, value: T, lowest: T, highest: T) -> T {
        self.saturate(value.max(lowest).min(highest), value)
    }

    /// Shifts `value` right and rounds it as `vxrm` says. `by` must be less than the width of `T`.
    #[inline(always)]
    pub fn shift<T: Rounds>(&self, value: T, by: u32) -> T {
        value.shifted(by, self.vxrm)
    }
}

/// An integer that can be shifted right with rounding.
pub(super) trait Rounds {
    fn shifted(self, by: u32, vxrm: u8) -> Self;
}

macro_rules! rounds {
    ($($type:ty: $unsigned:ty),*) => {$(
        impl Rounds for $type {
            #[inline(always)]
            fn shifted(self, by: u32, vxrm: u8) -> Self {
                let unit: $unsigned = 1 << by;
                // A bias is added to the lost bits, so that they carry exactly when the mode rounds up. It may depend
                // on the lowest bit that is kept.
                let (if_even, if_odd) = match vxrm {
                    NEAREST_UP => (unit >> 1, unit >> 1),
                    NEAREST_EVEN => ((unit - 1) >> 1, unit >> 1),
                    DOWN => (0, 0),
                    // The fourth mode rounds to odd.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_rounds_quarters_as_the_specification_says() {
        // These are 1.5, 2.25, 2.5 and -1.5, in quarters.
        let rounded = |vxrm| [6i8, 9, 10, -6].map(|quarters| FixedPoint::new(vxrm).shift(quarters, 2));
        assert_eq!(rounded(NEAREST_UP), [2, 2, 3, -1]);
        assert_eq!(rounded(NEAREST_EVEN), [2, 2, 2, -2]);
        assert_eq!(rounded(DOWN), [1, 2, 2, -2]);
        assert_eq!(rounded(3), [1, 3, 3, -1]);
    }

    #[test]
    fn only_a_clamp_that_changes_the_value_saturates() {
        let fixed = FixedPoint::new(DOWN);
        assert_eq!((fixed.clamp(255, 0, 255), fixed.has_saturated()), (255, false));
        assert_eq!((fixed.clamp(256, 0, 255), fixed.has_saturated()), (255, true));
    }
}
