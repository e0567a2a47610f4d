//! The rounding modes.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
    /// No value of `frm` selects this mode. `vfncvt.rod` uses it.
    Odd,
}

impl Rounding {
    /// Decodes the value of `frm`. It gives `None` for a reserved value.
    #[inline(always)]
    pub fn decode(bits: u8) -> Option<Self> {
        Some(match bits {
            0 => Self::NearestEven,
            1 => Self::TowardZero,
            2 => Self::Down,
            3 => Self::Up,
            4 => Self::NearestAway,
            _ => return None,
        })
    }

    /// Rounds `magnitude / 2^shift` to a whole number, and says whether that was inexact.
    pub fn shift(self, negative: bool, magnitude: u128, shift: i32) -> (u128, bool) {
        if shift <= 0 {
            return (magnitude << -shift, false);
        }
        // Magnitudes are below 2^127, so any larger shift also leaves less than a half.
        let (kept, lost, half) = match shift {
            ..128 => (magnitude >> shift, magnitude & ((1 << shift) - 1), 1 << (shift - 1)),
            _ => (0, magnitude, 1 << 127),
        };
        let up = match self {
            Self::NearestEven => lost > half || (lost == half && kept & 1 == 1),
            Self::NearestAway => lost >= half,
            Self::TowardZero => false,
            Self::Down => negative && lost != 0,
            Self::Up => !negative && lost != 0,
            Self::Odd => kept & 1 == 0 && lost != 0,
        };
        (kept + u128::from(up), lost != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;

    #[test]
    fn each_mode_rounds_two_and_a_half_its_own_way() {
        let rounded =
            |negative| [NearestEven, TowardZero, Down, Up, NearestAway, Odd].map(|mode| mode.shift(negative, 5, 1).0);
        assert_eq!(rounded(false), [2, 2, 2, 3, 3, 3]);
        assert_eq!(rounded(true), [2, 2, 3, 2, 3, 3]);
    }
}
