//! The findings which say that a check was asked for and could not be done, so that such a run does not pass.
//!
//! They have no place in the program.

use kscript_analysis::{Kind, Kinds, Shortfall};

use crate::findings::finding::{Finding, Key, Spot};
use crate::program::{Libraries, Program};

/// These checks need to know the C library's functions or the gaps between variables.
const NEED_SYMBOLS: [Kind; 5] = [Kind::OutOfBounds, Kind::UseAfterFree, Kind::BadFree, Kind::Overlap, Kind::Leak];
/// These checks would report a C library's own tricks, if the library could not be told from the user's code.
const NEED_LIBRARY: [Kind; 2] = [Kind::Uninitialized, Kind::Race];

fn names(kinds: &[Kind], separator: &str) -> String {
    kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(separator)
}

/// Makes the finding that the `affected` checks are incomplete, unless none of them is wanted.
fn finding(cause: &str, cure: &str, affected: &[Kind], wanted: Kinds) -> Option<Finding> {
    let (lost, kept): (Vec<_>, Vec<_>) = wanted.iter().partition(|kind| affected.contains(kind));
    if lost.is_empty() {
        return None;
    }
    let mut message = format!("{cause}, so these checks are incomplete: {}. {cure}", names(&lost, ", "));
    if !kept.is_empty() {
        message +=
            &format!(", or ask only for the checks that can still be done, as in `--checks={}`", names(&kept, ","));
    }
    let key = Key::new(Kind::Unchecked, cause, &[]);
    Some(Finding::new(Kind::Unchecked, &message, &Spot::default(), None).with_keys(vec![key]))
}

/// Returns the wanted checks that can run on a program, and a finding if it is stripped of what some of them need.
pub(crate) fn possible(program: &Program, wanted: Kinds) -> (Kinds, Option<Finding>) {
    let has_c_library = program.image().has_c_library();
    let (running, affected) =
        if has_c_library && !program.is_dynamic() && !Libraries::has_start_up_code(program.symbols()) {
            (NEED_LIBRARY.into_iter().fold(wanted, Kinds::without), [&NEED_SYMBOLS[..], &NEED_LIBRARY].concat())
        } else if !has_c_library && program.symbols().functions().next().is_none() {
            (wanted, NEED_SYMBOLS.to_vec())
        } else {
            return (wanted, None);
        };
    (running, finding("the program is stripped of its symbols", "Check a copy that is not stripped", &affected, wanted))
}

/// Makes the finding that the checks still wait for a call of a function.
pub(crate) fn never_begun(function: &str) -> Finding {
    let message = format!(
        "nothing has been checked, since the checks start from `{function}` and the program has not called it. Name a \
         function that is called and is not inlined"
    );
    let key = Key::new(Kind::Unchecked, "never begun", &[]);
    Finding::new(Kind::Unchecked, &message, &Spot::default(), None).with_keys(vec![key])
}

/// Makes the finding for a shortfall of the checker, if a wanted check suffers from it.
pub(crate) fn past_limit(shortfall: Shortfall, wanted: Kinds) -> Option<Finding> {
    match shortfall {
        Shortfall::Reports(limit) => finding(
            &format!("the run has findings at more than {limit} places, and later ones were dropped"),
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
                Kind::Leak,
            ],
            wanted,
        ),
        Shortfall::Ranges(limit) => finding(
            &format!("a core had more than {limit} trace ids open at once"),
            "Call `TRACE_STOP` on some ranges sooner",
            &[Kind::UnpairedTrace],
            wanted,
        ),
        Shortfall::UnseenAllocation => finding(
            "a pointer was freed that was not seen to be allocated, but the compiler may have inlined the program's own \
             allocator",
            "Build the allocator with `-g -fno-inline`",
            &[Kind::BadFree],
            wanted,
        ),
        Shortfall::UnknownOperators => finding(
            "a block was freed by another family than allocated it, but the program may have its own `operator new`",
            "Build it with `-g`",
            &[Kind::BadFree],
            wanted,
        ),
        Shortfall::StrippedProgram => finding(
            "a process has run a static program that is stripped of its symbols",
            "Check a copy that is not stripped",
            &[&NEED_SYMBOLS[..], &NEED_LIBRARY].concat(),
            wanted,
        ),
        Shortfall::Pools(limit) => finding(
            &format!("a process has described more than {limit} pools or stacks at once"),
            "Destroy or deregister some sooner",
            &[Kind::OutOfBounds, Kind::UseAfterFree, Kind::Uninitialized, Kind::Leak],
            wanted,
        ),
        Shortfall::Pipes => finding(
            "more undefined bytes have waited in pipes than the checks can follow",
            "Run a smaller case",
            &[Kind::Uninitialized, Kind::Numeric],
            wanted,
        ),
        Shortfall::Histories => finding(
            "the race check's record of earlier accesses has outgrown its limit",
            "Run a smaller case or fewer cores",
            &[Kind::Race, Kind::DmaRace],
            wanted,
        ),
    }
}
