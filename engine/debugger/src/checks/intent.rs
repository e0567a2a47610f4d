//! Whether the two sides of a race were meant to be unordered.
//!
//! A relaxed atomic compiles to the same instruction as a plain access, so only the types and the source can tell.

use kscript_analysis::{Side, Style};
use kscript_machine::Access;
use kscript_symbols::Sharing;

use super::sighting::Sighting;

/// In lower case, what a line says if its access is atomic.
const ATOMIC_WORDS: [&str; 7] = ["atomic", "__sync_", "read_once", "write_once", ".load(", ".store(", "memory_order"];

fn says_atomic(sighting: &Sighting) -> bool {
    let spot = &sighting.spot;
    let is_in_library =
        spot.stack.iter().take(spot.own).filter_map(|caller| caller.file.as_ref()).any(|file| file.contains("atomic"));
    is_in_library
        || code(sighting).is_some_and(|code| ATOMIC_WORDS.iter().any(|word| code.to_lowercase().contains(word)))
}

/// The line without its comment.
fn code(sighting: &Sighting) -> Option<&str> {
    sighting.spot.line_text()?.split("//").next()?.split("/*").next()
}

/// Whether no macro or function on the line could hide an atomic.
fn is_plain(code: &str) -> bool {
    let callees = code.match_indices('(').filter_map(|(at, _)| {
        code[..at].trim_end().rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next()
    });
    callees.into_iter().all(|name| {
        ["", "if", "for", "return", "sizeof", "printf", "assert"].contains(&name) || name.starts_with("ks_")
    })
}

fn is_scalar(side: &Side) -> bool {
    matches!(side.style, Style::Word | Style::Flag | Style::Atomic)
}

/// Whether it is a `volatile` flag that a loop waits on. What the flag guards still needs fences.
pub(super) fn is_polled(sides: [(&Side, &Sighting); 2]) -> bool {
    let polls = |(side, sighting): &(&Side, &Sighting)| {
        side.access == Access::Read && code(sighting).is_some_and(|code| code.contains("while"))
    };
    sides.iter().all(|(side, _)| is_scalar(side))
        && sides.iter().any(|(_, sighting)| sighting.subject.sharing == Sharing::Volatile)
        && sides.iter().any(polls)
}

pub(super) fn is_intended(sides: [(&Side, &Sighting); 2]) -> bool {
    if !sides.iter().all(|(side, _)| is_scalar(side)) {
        return false;
    }
    let sharing = sides.iter().map(|(_, sighting)| sighting.subject.sharing).max().unwrap_or_default();
    // Where a real atomic has been, a plain access is reported only if the source leaves no doubt.
    let is_shared = sides.iter().any(|(side, _)| side.style != Style::Word);
    let is_atomic = |(side, sighting): &(&Side, &Sighting)| {
        side.style == Style::Atomic
            || says_atomic(sighting)
            || is_shared && (sharing == Sharing::Volatile || !code(sighting).is_some_and(is_plain))
    };
    sharing == Sharing::Atomic || sides.iter().all(is_atomic)
}
