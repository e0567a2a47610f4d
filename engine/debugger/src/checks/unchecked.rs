//! The findings which say that a check was asked for and could not be done, so that such a run does not pass.

use kscript_analysis::{Kind, Kinds, Shortfall};
use kscript_machine::Image;
use kscript_symbols::Symbols;

use super::identity::Key;
use super::{Finding, Spot};
use crate::libraries::Libraries;

/// These need to know the allocator's functions and the gaps between variables.
const NEED_SYMBOLS: [Kind; 2] = [Kind::OutOfBounds, Kind::UseAfterFree];
/// These would report a C library's own tricks, if that could not be told from the user's code.
const NEED_LIBRARY: [Kind; 2] = [Kind::Uninitialized, Kind::Race];

/// `None` if none of the `lost` checks is wanted.
fn finding(cause: &str, cure: &str, lost: &[Kind], wanted: Kinds) -> Option<Finding> {
    let (lost, kept): (Vec<_>, Vec<_>) = wanted.iter().partition(|kind| lost.contains(kind));
    let names = |kinds: &[Kind], separator| kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(separator);
    let remaining = match kept.is_empty() {
        true => String::new(),
        false => format!(", or name only the checks that remain, as in `--checks={}`", names(&kept, ",")),
    };
    let message = format!("{cause}, so these checks are incomplete: {}. {cure}{remaining}", names(&lost, ", "));
    let keys = vec![Key::new(Kind::Unchecked, cause, &[])];
    (!lost.is_empty()).then(|| Finding { keys, ..Finding::new(Kind::Unchecked, &message, &Spot::default(), None) })
}

/// The checks that can run on this program, and a finding if it is stripped of what some of them need.
pub(super) fn possible(image: &Image, symbols: &Symbols, wanted: Kinds) -> (Kinds, Option<Finding>) {
    let (running, lost) = match image.has_c_library() {
        true if !Libraries::has_start(symbols) => {
            (NEED_LIBRARY.into_iter().fold(wanted, Kinds::without), [NEED_SYMBOLS, NEED_LIBRARY].concat())
        }
        false if symbols.functions().next().is_none() => (wanted, NEED_SYMBOLS.to_vec()),
        _ => return (wanted, None),
    };
    (running, finding("the program is stripped of its symbols", "Check a copy that has them", &lost, wanted))
}

pub(super) fn past_limit(shortfall: Shortfall, wanted: Kinds) -> Option<Finding> {
    match shortfall {
        Shortfall::Reports(limit) => finding(
            &format!("the run went wrong at more than {limit} places, and later ones were dropped"),
            "Fix some of them, or check less in one run",
            &wanted.iter().collect::<Vec<_>>(),
            wanted,
        ),
        Shortfall::Memory => finding(
            "the program uses more memory than the checks can follow",
            "Run a smaller case",
            &[
                Kind::OutOfBounds,
                Kind::ReadOnly,
                Kind::UseAfterFree,
                Kind::Uninitialized,
                Kind::Unwritten,
                Kind::Race,
                Kind::DmaRace,
                Kind::Numeric,
            ],
            wanted,
        ),
        Shortfall::Ranges(limit) => finding(
            &format!("a core had more than {limit} trace ids open at once"),
            "Stop some ranges sooner",
            &[Kind::UnpairedTrace],
            wanted,
        ),
        Shortfall::Histories => finding(
            "the record of earlier accesses has outgrown its limit",
            "Run a smaller case or fewer cores",
            &[Kind::Race, Kind::DmaRace],
            wanted,
        ),
    }
}
