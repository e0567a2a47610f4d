//! Decides from their styles whether two unordered accesses race. It must not know how their order was judged.

use kscript_machine::Access;

use crate::report::{Side, Style};

/// Whether two unordered accesses race.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Fine,
    /// The two race, unless the debug information shows that the plain access is an atomic one.
    RaceUnlessAtomic,
    Race,
}

/// Judges two accesses that nothing orders, and of which at least one writes.
pub fn verdict(first: &Side, second: &Side) -> Verdict {
    match (first.style, second.style) {
        (a, b) if a.is_transfer() || b.is_transfer() => Verdict::Race,
        (Style::Hidden, _) | (_, Style::Hidden) => Verdict::Fine,
        (a, b) if a.is_atomic() && b.is_atomic() => Verdict::Fine,
        // The bytes that an atomic leaves unchanged may be another variable, which is narrow or is copied in bulk.
        (Style::Enclosing, other) if second.is_narrow || other == Style::Bulk => Verdict::Fine,
        (other, Style::Enclosing) if first.is_narrow || other == Style::Bulk => Verdict::Fine,
        (Style::Word, Style::Word) => Verdict::Race,
        (a, b) if a.is_scalar() && b.is_scalar() => Verdict::RaceUnlessAtomic,
        _ => Verdict::Race,
    }
}

/// Says whether an access is a store that could set a flag.
#[inline]
pub fn is_scalar_write(side: &Side) -> bool {
    side.access == Access::Write && side.style.is_scalar()
}

#[cfg(test)]
mod tests {
    use kscript_machine::CoreId;

    use super::*;

    #[test]
    fn the_verdict_is_the_same_in_either_order() {
        let (core, access) = (CoreId(0), Access::Write);
        let side =
            |style| Side { core, pc: 0, place: 0, access, style, is_narrow: false, is_update: false, time: None };
        for (first, second, expected) in [
            (Style::Atomic, Style::Atomic, Verdict::Fine),
            (Style::Hidden, Style::Word, Verdict::Fine),
            (Style::Enclosing, Style::Bulk, Verdict::Fine),
            (Style::Atomic, Style::Word, Verdict::RaceUnlessAtomic),
            (Style::Word, Style::Word, Verdict::Race),
            (Style::Atomic, Style::Bulk, Verdict::Race),
            (Style::Hidden, Style::Transfer { tag: 0 }, Verdict::Race),
        ] {
            assert_eq!(verdict(&side(first), &side(second)), expected);
            assert_eq!(verdict(&side(second), &side(first)), expected);
        }
    }
}
