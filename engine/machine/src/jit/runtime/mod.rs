//! Owns all translated code and everything that it points to, and is the only way into it.
//!
//! The parent module lists what that code may assume. No pointer to code leaves this module, so nothing that a caller
//! does can make one dangle.
#![allow(unsafe_code)]

use std::ops::Range;

use kscript_isa::abi::SP;

use super::code_memory::CodeMemory;
use super::context::{Context, HandlerExit};
use super::directory::{Directory, Entry, Layout};
use super::host::Backend;
use super::journal::JournalBook;
use super::plan::{self, Guest, SourceBlock};
use super::showing;
use crate::base::{Time, Translate};
use crate::hart::Core;
use crate::interpreter::Exit;
use crate::memory::Memory;
use crate::probe::{DeferredCall, JournalReader, Purpose, QuietCalls, QuietJumps, Screen, Screening, Written};

/// Translated code compares its budget as a signed number, so a longer run is cut to this.
const MAX_BUDGET: u64 = 1 << 62;
/// Translated code may access this many bytes past the last vector register, when a last chunk is not full.
const VECTOR_OVERHANG: usize = 64;

/// One block of one translation. It is only an index, so one that is stale can cause a panic and nothing worse.
#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    translation: u32,
    block: u32,
}

/// The host code of one region.
struct Translation {
    prologue: *const u8,
    /// There is one entry for each block.
    entries: Vec<Entry>,
    /// The code passes pointers to these blocks' instructions to their handlers.
    blocks: Vec<SourceBlock>,
}

/// What a run of translated code did. `Core::retired` is up to date, and `Core::pc` is not.
pub struct Outcome {
    /// How many instructions retired. One whose handler gave an `Exit` is not counted.
    pub retired: u64,
    pub stop: Stop,
}

/// Why translated code returned.
pub enum Stop {
    /// The code reached this address, for which it knows no translation.
    Untranslated(u64),
    /// The interpreter must run the instruction at this address.
    Declined(u64),
    /// A handler that the code called did not pass on to the next instruction.
    Exited(HandlerExit),
}

/// The host has refused to make code executable. The JIT has dropped all its translations.
#[derive(Debug)]
pub struct CodeRefused;

/// The JIT compiler, with all the code that it has made.
pub struct Jit {
    backend: Backend,
    code: CodeMemory,
    directory: Directory,
    /// A translation that has been discarded leaves a gap, so that no index is ever reused.
    translations: Vec<Option<Translation>>,
    /// The bytes in a vector register, which all the translations were made for.
    vlenb: usize,
    extras: Extras,
}

/// What the translations write to for their purpose.
enum Extras {
    None,
    Deferred(Box<[DeferredCall]>),
    Journal(JournalBook),
}

impl Extras {
    fn new(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Plain => Self::None,
            Purpose::Screen(_) => Self::Deferred(vec![DeferredCall::default(); QuietCalls::MAX_OPEN + 1].into()),
            Purpose::Journal => Self::Journal(JournalBook::new()),
        }
    }

    fn suit(&self, purpose: Purpose) -> bool {
        matches!(
            (self, purpose),
            (Self::None, Purpose::Plain)
                | (Self::Deferred(_), Purpose::Screen(_))
                | (Self::Journal(_), Purpose::Journal)
        )
    }
}

impl Jit {
    /// Returns `None` if nothing is to be translated, or if there is no back end for the host.
    pub fn new(translate: Translate) -> Option<Self> {
        Backend::detect(translate == Translate::AlwaysForBaseline)
            .filter(|_| translate != Translate::Never)
            .map(Self::empty)
    }

    fn empty(backend: Backend) -> Self {
        Self {
            backend,
            code: CodeMemory::default(),
            directory: Directory::default(),
            translations: Vec::new(),
            vlenb: 0,
            extras: Extras::None,
        }
    }

    /// Drops all translations and frees their code.
    pub fn clear(&mut self) {
        *self = Self::empty(self.backend);
    }

    /// The bytes of host code, including that of the translations which have been discarded.
    pub fn code_size(&self) -> usize {
        self.code.size()
    }

    /// Translates a region for cores that are configured like this one, and returns an entry point for each block.
    pub fn translate(
        &mut self,
        blocks: Vec<SourceBlock>,
        core: &Core,
        memory: &mut Memory,
        (purpose, jumps): (Purpose, Option<&dyn QuietJumps>),
    ) -> Result<Vec<EntryPoint>, CodeRefused> {
        if self.translations.is_empty() {
            self.vlenb = core.v.vlenb();
            self.extras = Extras::new(purpose);
        }
        self.assert_vector_registers_fit(core);
        assert!(self.extras.suit(purpose), "all the translations have one purpose");
        let Some(translation) = self.compile(blocks, &Guest::of(core, purpose, jumps), memory) else {
            self.clear();
            return Err(CodeRefused);
        };
        let (number, blocks) = (self.translations.len() as u32, translation.entries.len() as u32);
        self.translations.push(Some(translation));
        Ok((0..blocks).map(|block| EntryPoint { translation: number, block }).collect())
    }

    fn compile(&mut self, blocks: Vec<SourceBlock>, guest: &Guest, memory: &mut Memory) -> Option<Translation> {
        let mut region = plan::plan_region(&blocks, guest, &self.backend);
        if let Extras::Journal(book) = &mut self.extras {
            plan::add_journal(&mut region, &blocks, &mut book.stretches);
        }
        let layout = if region.registers.is_common { Layout::COMMON } else { self.directory.new_layout() };
        let code = self.backend.assemble(&region, layout, memory.offer_mirror(), &mut self.directory)?;
        let prologue = self.code.place(&code.bytes).ok()?;
        let entries = blocks.iter().zip(code.entries).map(|(block, offsets)| Entry {
            pc: block.bytes().start,
            layout,
            inner: prologue.wrapping_add(offsets.inner),
            outer: prologue.wrapping_add(offsets.outer),
        });
        Some(Translation { prologue, entries: entries.collect(), blocks })
    }

    #[inline(always)]
    fn assert_vector_registers_fit(&self, core: &Core) {
        let fits = core.v.vlenb() == self.vlenb && core.v.bytes.len() >= 32 * self.vlenb + VECTOR_OVERHANG;
        assert!(fits, "translated code is made for one VLEN");
    }

    #[inline(always)]
    fn translation(&self, entry: EntryPoint) -> &Translation {
        self.translations[entry.translation as usize].as_ref().expect("the translation has not been discarded")
    }

    /// Lets other translations jump straight to this block.
    pub fn publish(&mut self, entry: EntryPoint) {
        let entry = self.translation(entry).entries[entry.block as usize];
        self.directory.publish(entry);
    }

    /// Whether any block of the entry point's translation was made from one of these bytes.
    pub fn depends_on(&self, entry: EntryPoint, bytes: &Range<u64>) -> bool {
        let mut spans = self.translation(entry).blocks.iter().map(SourceBlock::bytes);
        spans.any(|span| span.start < bytes.end && bytes.start < span.end)
    }

    /// Drops the whole translation that the entry point belongs to, if it is still there.
    pub fn discard(&mut self, entry: EntryPoint) {
        if let Some(translation) = self.translations[entry.translation as usize].take() {
            translation.entries.into_iter().for_each(|entry| self.directory.withdraw(entry));
        }
    }

    /// Runs at most `budget` instructions, from the start of a block and on through other translations.
    #[inline]
    pub fn run(&self, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome {
        assert!(matches!(self.extras, Extras::None), "this code needs a probe");
        self.enter(entry, core, memory, budget)
    }

    /// Does the same, and shows a screen the instructions that concern it.
    #[inline]
    pub fn run_screened<S: Screen>(
        &mut self,
        entry: EntryPoint,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        screening: &mut Screening<S>,
    ) -> Outcome {
        let Extras::Deferred(deferred) = &mut self.extras else { unreachable!("this code serves no screen") };
        showing::begin(screening, deferred, memory, screening.time_after(core.retired), budget.min(MAX_BUDGET));
        self.backend.set_trampolines::<S>(Context::of(memory));
        let outcome = self.enter(entry, core, memory, budget);
        // SAFETY: the deferred calls are this JIT's own.
        unsafe { showing::catch_up(screening, memory, screening.time_after(core.retired)) };
        outcome
    }

    /// Does the same from the time `start` on, and then has the journal read. It stops early if that is full.
    #[inline]
    pub fn run_journaled<J: JournalReader>(
        &mut self,
        entry: EntryPoint,
        core: &mut Core,
        memory: &mut Memory,
        budget: u64,
        start: Time,
        reader: &mut J,
    ) -> Outcome {
        let Extras::Journal(book) = &mut self.extras else { unreachable!("this code keeps no journal") };
        let context = Context::of(memory);
        let bounds = reader.bounds();
        book.begin(context, &bounds);
        context.time_at_end = start.0.wrapping_add(budget.min(MAX_BUDGET));
        context.probe = std::ptr::from_mut(reader).expose_provenance() as u64;
        self.backend.set_preview::<J>(context);
        let (first_sp, first_vl) = (core.xlen.unsigned(core.x(SP)), core.v.vl() as u64);
        let outcome = self.enter(entry, core, memory, budget);
        if let Extras::Journal(book) = &self.extras {
            let times = start..start.after(outcome.retired + u64::from(matches!(outcome.stop, Stop::Exited(_))));
            let (words, stretches, edition) = (book.written(Context::of(memory)), &book.stretches, book.edition);
            reader.read(Written { words, stretches, edition, times, bounds, first_sp, first_vl, core, memory });
        }
        outcome
    }

    #[inline(always)]
    fn enter(&self, entry: EntryPoint, core: &mut Core, memory: &mut Memory, budget: u64) -> Outcome {
        self.assert_vector_registers_fit(core);
        let translation = self.translation(entry);
        let entry = translation.entries[entry.block as usize];
        self.directory.cache(entry);

        let (budget, retired_before) = (budget.min(MAX_BUDGET), core.retired);
        let mut exit = None::<HandlerExit<Option<Exit>>>;
        let context = Context::of(memory);
        context.budget = budget;
        context.retired_at_end = retired_before.wrapping_add(budget);
        context.declined = 0;
        context.exit_address = (&raw mut exit).expose_provenance() as u64;
        context.vector_registers = core.v.bytes.as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the back end made this code and all that the directory leads to, and the context is set up. The
        // parent module's table says what keeps each of the code's other assumptions true.
        unsafe { self.backend.enter(translation.prologue, entry.outer, core, memory) };

        let context = Context::of(memory);
        if std::mem::take(&mut context.had_vl_choice) != 0
            && let Some(choice) = &core.v.vl_choice
        {
            choice.record();
        }
        let spent = budget.wrapping_sub(context.budget);
        let (retired, stop) = match exit {
            // The budget is back to what it was at the start of the handler's block, plus one for each instruction
            // that a select has skipped there. So `spent` alone may have wrapped below zero.
            Some(HandlerExit { exit, pc, next_pc, index }) => {
                let stop =
                    exit.map_or(Stop::Declined(pc), |exit| Stop::Exited(HandlerExit { exit, pc, next_pc, index }));
                (spent.wrapping_add(index.into()), stop)
            }
            None if context.declined != 0 => (spent, Stop::Declined(context.pc)),
            None => (spent, Stop::Untranslated(context.pc)),
        };
        core.retired = retired_before.wrapping_add(retired);
        Outcome { retired, stop }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
