//! The findings about two accesses with no happens-before order between them, by cores or by transfers.
//!
//! Whether a race was meant has been decided before it gets here.

use kscript_analysis::{Report, Side, Style};
use kscript_machine::Access;

use super::diagnosis::{Case, Diagnosis, about};
use crate::findings::finding::{Finding, Key};
use crate::findings::races::{Circumstances, WeakHandOver};
use crate::findings::scene::{Other, PastAccess, Viewpoints};

pub(super) struct Race {
    pub address: u64,
    /// The later of the two accesses.
    pub this: Side,
    pub other: Side,
    /// Whether the other access, if it is a transfer, has been waited for.
    pub has_landed: bool,
}

fn verb(side: Side) -> &'static str {
    match (side.style, side.access) {
        (Style::Free, _) => "frees",
        (_, Access::Write) => "writes",
        _ => "reads",
    }
}

fn actor(side: Side) -> String {
    format!("{}core {}", if side.style.is_transfer() { "a transfer of " } else { "" }, side.core)
}

fn label(side: Side) -> &'static str {
    match (side.style, side.access) {
        (Style::Transfer { .. }, _) => "the transfer",
        (Style::Free, _) => "the free",
        (_, Access::Write) => "the other write",
        _ => "the other read",
    }
}

/// Says what a hand-over lacks, and how to add that.
fn explain_hand_over(hand_over: &WeakHandOver) -> String {
    let (stored, loaded) = (hand_over.store.spot.location(), hand_over.load.spot.location());
    let release = format!("make the write at {stored} a release, or put a release fence before it");
    let acquire = format!("make the read at {loaded} an acquire, or put an acquire fence after it");
    let lack = match (hand_over.has_release, hand_over.has_acquire) {
        (true, _) if hand_over.gives_address => {
            format!("lacks an acquire. Its address dependency orders the two on RISC-V, but not in C11: {acquire}")
        }
        (true, _) => format!("lacks an acquire: {acquire}"),
        (false, true) => format!("lacks a release: {release}"),
        (false, false) => format!("lacks a release and an acquire: {release}, and {acquire}"),
    };
    format!(
        "only the hand-over through {} could order the two accesses, but it {lack}. If the device's cores keep their accesses in order, say so with `in_order` or `--in-order`",
        hand_over.load.subject.text
    )
}

/// Returns a further sentence if the two accesses may be relaxed atomics, with what would let the ELF say so.
fn caveat(circumstances: &Circumstances) -> String {
    if !circumstances.may_be_relaxed || circumstances.hand_over.is_some() {
        return String::new();
    }
    let cure = if circumstances.is_described {
        "give the variable an atomic type"
    } else {
        "build with `-g`, which records the variable's type"
    };
    format!(". This ELF cannot tell a relaxed atomic from a plain access: if both are atomic, {cure}")
}

impl Race {
    fn missing_order(&self, hand_over: Option<&WeakHandOver>) -> String {
        match (self.other.style, hand_over) {
            (Style::Transfer { tag }, _) if !self.has_landed || hand_over.is_none() => format!(
                "nothing orders the two accesses: core {} must call `ks_dma_wait({tag})` before its barrier or signal",
                self.other.core
            ),
            (_, Some(hand_over)) => explain_hand_over(hand_over),
            (_, None) => {
                "nothing orders the two accesses: give each core its own data, or use a barrier, a flag or an atomic"
                    .to_owned()
            }
        }
    }
}

impl Diagnosis for Race {
    fn viewpoints(&self, report: &Report) -> Viewpoints {
        let other = PastAccess { side: self.other, address: self.address, before: report.at.time };
        Viewpoints { here: about(report, self.address), other: Some(Other::Access(other)) }
    }

    fn explain(&self, case: &Case) -> Finding {
        let Self { this, other, has_landed, .. } = *self;
        let what = format!("{} {} {}", actor(this), verb(this), case.subject());
        let does = verb(other);
        let message = match other.style {
            Style::Transfer { tag } if !has_landed && other.core == this.core => {
                format!("{what} while its transfer with tag {tag} still {does} it: call `ks_dma_wait({tag})` first")
            }
            _ => {
                let why = self.missing_order(case.circumstances.hand_over.as_ref());
                format!("{what}, which {} {does}, and {why}{}", actor(other), caveat(case.circumstances))
            }
        };
        case.finding_with_other(&message, label(other))
    }

    /// Each access has a key of its own, since whatever else it races with on this object lacks the same ordering.
    fn keys(&self, case: &Case) -> Vec<Key> {
        let mut keys = vec![case.access_key("side", &case.path())];
        if case.scene.other.is_some() {
            keys.push(case.access_key("side", &case.other_path()));
        }
        keys
    }

    fn is_one_bug_per_call(&self) -> bool {
        true
    }
}
