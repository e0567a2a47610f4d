//! Whether the two sides of a race were meant to be unordered.
//!
//! A relaxed atomic compiles to the same instruction as a plain access, so only the code around it, the variable's type
//! and the source can tell. Where they leave doubt, it is taken as meant.

use kscript_analysis::{Side, Style};
use kscript_machine::{Access, Address};
use kscript_symbols::Sharing;

use super::sighting::Sighting;
use crate::{Debugger, Where};

/// In lower case, parts of the names of what makes an atomic access.
const ATOMIC_NAMES: [&str; 4] = ["atomic", "__sync_", "read_once", "write_once"];
/// What a line may call and still hide no atomic.
const PLAIN_NAMES: [&str; 8] = ["", "if", "for", "return", "sizeof", "printf", "assert", "memset"];
/// How far the first load of a compare-and-swap loop may lie before its load-reserved, at -O0.
const SWAP_REACH: u64 = 24;

#[derive(Clone, Copy)]
pub(super) struct Race<'a> {
    pub address: u64,
    pub sides: [(Side, &'a Sighting); 2],
}

/// The line without its comment.
fn code(sighting: &Sighting) -> Option<&str> {
    sighting.spot.line_text()?.split("//").next()?.split("/*").next()
}

/// The functions, macros and keywords that have a bracket after them.
fn callees(code: &str) -> impl Iterator<Item = &str> {
    let is_apart = |letter: char| !letter.is_alphanumeric() && letter != '_';
    code.match_indices('(').filter_map(move |(at, _)| code[..at].trim_end().rsplit(is_apart).next())
}

fn names_atomic(sighting: &Sighting) -> bool {
    let spot = &sighting.spot;
    let is_atomic = |name: &str| ATOMIC_NAMES.iter().any(|part| name.to_lowercase().contains(part));
    spot.stack.iter().take(spot.own).filter_map(|caller| caller.file.as_deref()).any(is_atomic)
        || code(sighting).is_some_and(|code| callees(code).any(is_atomic))
}

fn is_plain(sighting: &Sighting) -> bool {
    let is_plain =
        |name: &str| PLAIN_NAMES.contains(&name) || name.starts_with("ks_") || name.starts_with("__builtin_");
    code(sighting).is_some_and(|code| callees(code).all(is_plain))
}

impl Race<'_> {
    fn sharing(&self) -> Sharing {
        self.sides.iter().map(|(_, sighting)| sighting.subject.sharing).max().unwrap_or_default()
    }

    pub fn is_of_scalars(&self) -> bool {
        self.sides.iter().all(|(side, _)| matches!(side.style, Style::Word | Style::Flag | Style::Atomic))
    }

    /// An increment that races with another write is never what was meant.
    fn loses_update(&self) -> bool {
        self.sides.iter().all(|(side, _)| side.access == Access::Write)
            && self.sides.iter().any(|(side, _)| side.is_update)
    }

    /// Whether it is a `volatile` flag that a loop waits on. What the flag guards still needs fences.
    fn is_polled(&self) -> bool {
        let polls = |(side, sighting): &(Side, &Sighting)| {
            side.access == Access::Read && code(sighting).is_some_and(|code| callees(code).any(|name| name == "while"))
        };
        self.sharing() == Sharing::Volatile && self.sides.iter().any(polls)
    }
}

impl Debugger {
    /// For a load: whether an acquire fence follows it, or a compare-and-swap soon does.
    fn leads_to_atomic(&mut self, side: &Side) -> bool {
        let following = self.disassemble(Some(Where::Address(Address(side.pc))), Some(SWAP_REACH)).unwrap_or_default();
        let mut texts = following.iter().skip(1).map(|instruction| instruction.text.replace(' ', "")).peekable();
        side.access == Access::Read
            && (texts.peek().is_some_and(|next| next == "fencer,rw")
                || texts
                    .take_while(|text| !text.starts_with(['j']) && text != "ret" && text != "ecall")
                    .any(|text| text.starts_with("lr.")))
    }

    /// For each report that is a race, whether it was meant.
    pub(super) fn are_intended(&mut self, races: &[Option<Race>]) -> Vec<bool> {
        let of_scalars = races.iter().flatten().filter(|race| race.is_of_scalars());
        let Some(checks) = &mut self.checks else { return Vec::new() };
        checks.flags.extend(of_scalars.filter(|race| race.is_polled()).map(|race| race.address));
        let flags = checks.flags.clone();
        let mut is_intended = |race: &Race| {
            // Where a real atomic has been, a plain access is reported only if the source leaves no doubt.
            let is_shared = race.sides.iter().any(|(side, _)| side.style != Style::Word);
            let mut is_atomic = |(side, sighting): &(Side, &Sighting)| {
                side.style == Style::Atomic
                    || names_atomic(sighting)
                    || is_shared
                        && (race.sharing() == Sharing::Volatile || !is_plain(sighting) || self.leads_to_atomic(side))
            };
            race.is_of_scalars()
                && (race.sharing() == Sharing::Atomic
                    || !race.loses_update() && (flags.contains(&race.address) || race.sides.iter().all(&mut is_atomic)))
        };
        races.iter().map(|race| race.as_ref().is_some_and(&mut is_intended)).collect()
    }
}
