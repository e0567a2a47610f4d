//! What the name of an extension or a profile stands for, in `-march` strings and `-cpu` arguments alike.

use super::Extension::{self, *};
use super::Extensions;

/// What kscript makes of the name of an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Extension(Extension),
    /// The name stands for several extensions.
    Shorthand(Extensions),
    /// The extension changes nothing for a program, until a supervisor acts on it or turns it on.
    Dormant,
    /// The extension adds or changes instructions, and kscript does not simulate it.
    Unsupported,
}

const G: Extensions = Extensions::of(&[I, M, A, F, D, Zicsr, Zifencei]);
const B: Extensions = Extensions::of(&[Zba, Zbb, Zbs]);
const ZBK: Extensions = Extensions::of(&[Zbkb, Zbkc, Zbkx]);
const ZKN: Extensions = ZBK.with(Zknd).with(Zkne).with(Zknh);
const ZVKN: Extensions = Extensions::of(&[Zvkned, Zvknhb, Zvkb, Zvkt]);
const ZVKS: Extensions = Extensions::of(&[Zvksed, Zvksh, Zvkb, Zvkt]);

const SHORTHANDS: [(&str, Extensions); 12] = [
    ("g", G),
    ("b", B),
    ("zk", ZKN.with(Zkr).with(Zkt)),
    ("zkn", ZKN),
    ("zks", ZBK.with(Zksed).with(Zksh)),
    ("zvkn", ZVKN),
    ("zvknc", ZVKN.with(Zvbc)),
    ("zvkng", ZVKN.with(Zvkg)),
    ("zvks", ZVKS),
    ("zvksc", ZVKS.with(Zvbc)),
    ("zvksg", ZVKS.with(Zvkg)),
    // Za128rs bounds a reservation's size less tightly than Za64rs does, so it promises nothing that matters here.
    ("za128rs", Extensions::NONE),
];

/// Landing pads and shadow stacks are encoded as hints and may-be-operations, which is all they are until enabled.
const DORMANT: &str = "h s u zicfilp zicfiss sha shcounterenw shgatpa shtvala shvsatpa shvstvala shvstvecd sdext \
    sdtrig smaia smcdeleg smcntrpmf smcsrind smctr smdbltrp smepmp smmpm smnpm smrnmi smstateen ssaia ssccfg ssccptr \
    sscofpmf sscounterenw sscsrind ssctr ssdbltrp ssnpm sspm ssqosid ssstateen ssstrict sstc sstvala sstvecd ssu64xl \
    svade svadu svbare svinval svnapot svpbmt svukte svvptc";

const UNSUPPORTED: &str = "e q j p zalasr zce zclsd zcmp zcmt zdinx zfinx zhinx zhinxmin zilsd xtheadba xtheadbb \
    xtheadbs xtheadcmo xtheadcondmov xtheadfmemidx xtheadfmv xtheadmac xtheadmemidx xtheadmempair xtheadsync \
    xtheadvdot xtheadvector xventanacondops";

/// Looks up a name, which is in lower case.
pub(super) fn meaning(name: &str) -> Option<Meaning> {
    let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
    if let Some(extension) = Extensions::ALL.iter().find(|extension| extension.name().eq_ignore_ascii_case(name)) {
        Some(Meaning::Extension(extension))
    } else if let Some(&(_, members)) = SHORTHANDS.iter().find(|&&(shorthand, _)| shorthand == name) {
        Some(Meaning::Shorthand(members))
    } else if is_in(DORMANT) {
        Some(Meaning::Dormant)
    } else {
        is_in(UNSUPPORTED).then_some(Meaning::Unsupported)
    }
}

/// The promises about main memory that every application profile makes.
pub(super) const MAIN_MEMORY: Extensions = Extensions::of(&[Ziccamoa, Ziccif, Zicclsm, Ziccrse, Za64rs]);

const RVA20: Extensions = MAIN_MEMORY.union(Extensions::of(&[I, M, A, F, D, C, Zicsr, Zicntr]));
const CACHE_BLOCKS: Extensions = Extensions::of(&[Zic64b, Zicbom, Zicbop, Zicboz]);
const SCALAR_22: Extensions = RVA20.union(B).union(CACHE_BLOCKS).with(Zihintpause).with(Zihpm).with(Zkt);
const SCALAR_23: Extensions = SCALAR_22.union(Extensions::of(&[Zihintntl, Zicond, Zimop, Zcmop, Zcb, Zfa, Zawrs]));
const RVA22: Extensions = SCALAR_22.with(Zfhmin);
const RVA23: Extensions = SCALAR_23.union(Extensions::of(&[Zfhmin, V, Zvfhmin, Zvbb, Zvkt, Supm]));

/// Each profile's mandatory extensions. Of those that a supervisor's profile adds, a program notices only Zifencei.
pub(super) const PROFILES: [(&str, Extensions); 10] = [
    ("rvi20u32", Extensions::of(&[I])),
    ("rvi20u64", Extensions::of(&[I])),
    ("rva20u64", RVA20),
    ("rva20s64", RVA20.with(Zifencei)),
    ("rva22u64", RVA22),
    ("rva22s64", RVA22.with(Zifencei)),
    ("rva23u64", RVA23),
    ("rva23s64", RVA23.with(Zifencei)),
    ("rvb23u64", SCALAR_23),
    ("rvb23s64", SCALAR_23.with(Zifencei)),
];

pub(super) fn profile(name: &str) -> Option<Extensions> {
    PROFILES.iter().find(|&&(profile, _)| profile == name).map(|&(_, extensions)| extensions)
}
