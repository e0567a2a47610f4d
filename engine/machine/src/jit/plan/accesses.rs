//! Groups a block's nearby accesses through one base register, so that one TLB lookup serves them all.
//!
//! A group ends when its base is overwritten. It also ends at whatever may call a handler, since a handler can change
//! the TLB. Translated code relies on that for its safety.

use super::ir::{Access, Instruction, Lookup, SAVED_LOOKUPS, SavedLookup, Span, Step};

/// A lookup that later accesses may reuse.
struct Group {
    span: Span,
    /// The index of the step that makes the lookup.
    leader: usize,
    /// Whether the base still has the value that it had then.
    is_valid: bool,
}

/// Lets each store go to a page that has guarded bytes. The block must share no lookups.
pub fn guard_stores(steps: &mut [Step]) {
    for step in steps.iter_mut().filter(|step| access_of(step).is_some_and(|access| access.span().is_written)) {
        set_lookup(step, Lookup::Guarded);
    }
}

/// Decides the lookup of each access that belongs to no stream. Without `shares_lookups`, a lookup covers only the
/// bytes of its own access.
pub fn group(steps: &mut [Step], shares_lookups: bool) {
    if !shares_lookups {
        return;
    }
    // A group's index here is its slot.
    let mut groups = Vec::<Group>::new();
    for index in 0..steps.len() {
        if let Some(access) = access_of(&steps[index])
            && !matches!(access.lookup, Lookup::Stream(_))
        {
            let lookup = match groups.iter().position(|group| group.is_valid && group.span.covers(access.span())) {
                Some(slot) => join_group(steps, index, &groups[slot], slot),
                None => start_group(steps, index, access.span(), &mut groups),
            };
            set_lookup(&mut steps[index], lookup);
        }
        match &steps[index].instruction {
            Instruction::CallHandlers(_) | Instruction::Vector(_) => groups.clear(),
            other => groups.iter_mut().for_each(|group| group.is_valid &= !other.writes_integer(group.span.base)),
        }
    }
}

fn access_of(step: &Step) -> Option<Access> {
    if let Instruction::Access(access) = step.instruction { Some(access) } else { None }
}

fn set_lookup(step: &mut Step, lookup: Lookup) {
    if let Instruction::Access(access) = &mut step.instruction {
        access.lookup = lookup;
    }
}

/// Lets the access at `index` reuse a group's lookup, which must then be kept until that access.
fn join_group(steps: &mut [Step], index: usize, group: &Group, slot: usize) -> Lookup {
    let saved = Some(SavedLookup { slot, last_use: steps[index].position.index });
    set_lookup(&mut steps[group.leader], Lookup::New { span: group.span, saved });
    Lookup::Saved { span: group.span, slot }
}

/// Gives the access at `index` a lookup of its own, which is widened to the later accesses that can share it.
fn start_group(steps: &[Step], index: usize, mut span: Span, groups: &mut Vec<Group>) -> Lookup {
    let (position, rest) = (steps[index].position, &steps[index..]);
    // The instruction that overwrites the base may itself be a load through it.
    let last = rest.iter().position(|step| step.instruction.writes_integer(span.base)).unwrap_or(rest.len() - 1);
    let later = || rest[1..=last].iter().filter_map(|step| Some((step.position.index, access_of(step)?.span())));

    // A store in the same stretch is sure to follow, and needs the page to be writable anyway.
    let stretch_end = i32::from(position.index) + position.prepaid;
    let mut certain = later().take_while(|&(index, _)| i32::from(index) < stretch_end);
    span.is_written |= certain.any(|(_, other)| other.is_written && other.extended_to(span).is_some());

    let mut is_shared = false;
    for (_, other) in later() {
        if let Some(wider) = span.extended_to(other) {
            span = wider;
            is_shared = true;
        }
    }
    if !is_shared {
        return Lookup::New { span, saved: None };
    }
    // When all the slots are taken, the newest group gives up its own.
    groups.truncate(SAVED_LOOKUPS - 1);
    let saved = SavedLookup { slot: groups.len(), last_use: position.index };
    groups.push(Group { span, leader: index, is_valid: true });
    Lookup::New { span, saved: Some(saved) }
}

#[cfg(test)]
mod tests {
    use kscript_isa::abi::A0;

    use super::*;
    use crate::jit::plan::testing::plan;

    /// `ld a1, 0(a0)` and `sd a1, 8(a0)`.
    const LOAD: u32 = 0x0005_3583;
    const STORE: u32 = 0x00b5_3423;

    fn lookups(words: &[u32]) -> Vec<Lookup> {
        plan(words).steps.iter().filter_map(access_of).map(|access| access.lookup).collect()
    }

    fn is_new(lookup: &Lookup) -> bool {
        matches!(lookup, Lookup::New { .. })
    }

    #[test]
    fn a_load_looks_up_the_page_for_a_store_that_is_sure_to_follow() {
        let span = Span { base: A0, start: 0, end: 16, is_written: true };
        let saved = Some(SavedLookup { slot: 0, last_use: 1 });
        assert_eq!(lookups(&[LOAD, STORE]), [Lookup::New { span, saved }, Lookup::Saved { span, slot: 0 }]);
    }

    #[test]
    fn a_store_that_a_branch_may_skip_has_its_own_lookup() {
        const BRANCH: u32 = 0x0005_8863; // beqz a1, 16
        let span = Span { base: A0, start: 0, end: 8, is_written: false };
        assert_eq!(lookups(&[LOAD, BRANCH, STORE])[0], Lookup::New { span, saved: None });
    }

    #[test]
    fn no_lookup_is_reused_after_a_handler_or_a_change_of_the_base() {
        for between in [
            0x00c6_b62f, // amoadd.d a2, a2, (a3)
            0x0085_0513, // addi a0, a0, 8
        ] {
            assert!(lookups(&[LOAD, between, LOAD]).iter().all(is_new));
        }
    }

    #[test]
    fn accesses_that_lie_far_apart_are_not_grouped() {
        assert!(!lookups(&[LOAD, 0x0785_3583]).iter().all(is_new), "ld a1, 120(a0)");
        assert!(lookups(&[LOAD, 0x0805_3583]).iter().all(is_new), "ld a1, 128(a0)");
    }
}
