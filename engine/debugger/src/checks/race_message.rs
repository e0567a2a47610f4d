//! Puts a race into words, with the hand-over that was meant to order it if there was one.

use kscript_analysis::{HandOver, Side, Style};
use kscript_machine::Access;
use kscript_symbols::Sharing;

use super::intent::{Evidence, Party};
use super::scene::{Scene, SeenHandOver};

/// What the ELF says about a race beyond its two accesses.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The clause that says what an atomic or `volatile` hand-over lacks.
    hand_over: Option<String>,
    /// If the two may be relaxed atomics, what would let the ELF say so.
    doubt: Option<&'static str>,
}

impl Circumstances {
    pub fn new(evidence: &mut Evidence, parties: [Party; 2], hand_overs: &[SeenHandOver]) -> Self {
        let mut likeliest = None;
        for seen in hand_overs {
            let HandOver { load, store, has_release, has_acquire, .. } = seen.hand_over;
            let [load, store] =
                [(load, &seen.load), (store, &seen.store)].map(|(side, sighting)| Party { side, sighting });
            let is_shared = [load, store]
                .into_iter()
                .any(|party| party.sighting.subject.sharing != Sharing::default() || evidence.is_atomic(party));
            // The one that was meant is waited for or gives the address, and may have half of what it needs.
            let gives_address = evidence.gives_address(load.side.pc, parties[0].side.pc);
            let rank = (gives_address || evidence.is_polling(load), has_release || has_acquire);
            if is_shared && likeliest.as_ref().is_none_or(|(best, _)| rank > *best) {
                likeliest = Some((rank, shortcoming(seen, gives_address)));
            }
        }
        let cure = match parties.iter().all(|party| evidence.is_described(party.side.pc)) {
            true => "give the variable an atomic type",
            false => "build with `-g`, which records the variable's type",
        };
        let may_be_relaxed = likeliest.is_none() && parties.iter().all(|&party| evidence.may_be_relaxed(party));
        Self { hand_over: likeliest.map(|(_, clause)| clause), doubt: may_be_relaxed.then_some(cure) }
    }
}

fn shortcoming(SeenHandOver { hand_over, store, load }: &SeenHandOver, gives_address: bool) -> String {
    let (stored, loaded) = (store.spot.location(), load.spot.location());
    let release = format!("make the write at {stored} a release, or put a release fence before it");
    let acquire = format!("make the read at {loaded} an acquire, or put an acquire fence after it");
    let lack = match (hand_over.has_release, hand_over.has_acquire) {
        (true, _) if gives_address => {
            format!("lacks an acquire. Its address dependency orders the two on RISC-V, but not in C11: {acquire}")
        }
        (true, _) => format!("lacks an acquire: {acquire}"),
        (_, true) => format!("lacks a release: {release}"),
        _ => format!("lacks a release and an acquire: {release}, and {acquire}"),
    };
    format!(
        "only the hand-over through {} orders the two, and it {lack}. If the device's cores keep their accesses in order, say so with `in_order` or `--in-order`",
        load.subject.text
    )
}

fn verb(side: Side) -> &'static str {
    match (side.style, side.access) {
        (Style::Free, _) => "frees",
        (_, Access::Write) => "writes",
        _ => "reads",
    }
}

fn doer(side: Side) -> String {
    format!("{}core {}", if side.style.is_transfer() { "a transfer of " } else { "" }, side.core)
}

/// The message, and what the other place is.
pub(super) fn race(
    this: Side,
    other: Side,
    has_landed: bool,
    scene: &Scene,
    circumstances: &Circumstances,
) -> (String, &'static str) {
    let what = format!("{} {} {}", doer(this), verb(this), scene.here.subject.text);
    let does = verb(other);
    let why = match (other.style, &circumstances.hand_over) {
        (Style::Transfer { tag }, _) if !has_landed && other.core == this.core => {
            let message =
                format!("{what} while its transfer with tag {tag} still {does} it: call `ks_dma_wait({tag})` first");
            return (message, "the transfer");
        }
        (Style::Transfer { .. }, Some(hand_over)) if has_landed => hand_over.clone(),
        (Style::Transfer { tag }, _) => format!(
            "nothing orders the two: core {} must call `ks_dma_wait({tag})`, and only then a barrier or a signal",
            other.core
        ),
        (_, Some(hand_over)) => hand_over.clone(),
        _ => "nothing orders the two: keep them apart, or use a barrier, a flag or an atomic".to_owned(),
    };
    let doubt = circumstances.doubt.map_or_else(String::new, |cure| {
        format!(". This ELF cannot tell a relaxed atomic from a plain access: if both are atomic, {cure}")
    });
    let label = match (other.style, other.access) {
        (Style::Transfer { .. }, _) => "the transfer",
        (Style::Free, _) => "the free",
        (_, Access::Write) => "the other write",
        _ => "the other read",
    };
    (format!("{what}, which {} {does}, and {why}{doubt}", doer(other)), label)
}
