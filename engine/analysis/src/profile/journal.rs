//! Counts one core's turn: by whole segments from the journals of translated code, and otherwise by instructions.
//!
//! Both ways must give the same figures. This module must not know the other cores.

use std::collections::VecDeque;

use kscript_machine::Time;
use kscript_machine::observe::{Entry, Instructions, Journal, Journaled, Noted, NotedResult, Op, Then, View};

use super::instructions::{Counter, Unretired};
use super::model::Registers;
use super::sample::Sample;
use super::segments::{Action, Segments};
use super::sites::Class;

/// The observer of one turn.
pub(super) struct JournalCounter<'a> {
    reader: Reader<'a>,
    segments: &'a mut Segments,
}

/// Hands the counter single instructions of a journal.
struct Reader<'a> {
    counter: Counter<'a>,
    /// The samples of the previewed instructions that are still to be read.
    previews: VecDeque<Sample>,
    /// The stack pointer at the point of the journal that has been reached.
    sp: u64,
}

impl<'a> JournalCounter<'a> {
    pub fn new(counter: Counter<'a>, segments: &'a mut Segments) -> Self {
        Self { reader: Reader { counter, previews: VecDeque::new(), sp: 0 }, segments }
    }

    pub fn into_unretired(self) -> Unretired {
        self.reader.counter.into_unretired()
    }

    /// Counts a stretch that has run to its end and gone on to `next_pc`. Says whether its segment could do that.
    #[inline(always)]
    fn count_segment(&mut self, entry: Entry, next_pc: u64, journal: &mut Journal) -> bool {
        let reader = &mut self.reader;
        let core = reader.counter.core();
        let (key, previous) = ((journal.edition(), entry.number as u32, core.caller()), core.site());
        // Something other than an instruction may have moved the stack.
        if core.sp() != reader.sp {
            return false;
        }
        let index = match self.segments.recent(key) {
            Some(index) => index,
            None => self.segments.find(key, entry, previous, journal.xlen(), reader.counter.sites()),
        };
        let (segment, steps) = self.segments.get(index);
        if segment.changes_caller {
            return false;
        }
        segment.runs += 1;
        segment.fall_throughs += u64::from(next_pc == segment.end);
        reader.counter.begin_segment(segment.first_site);
        for step in steps {
            reader.counter.core().skip_to(step.site, step.cycles_before);
            let word = usize::from(step.word);
            match step.action {
                Action::Access { bytes, loads } => {
                    step.global_runs += u64::from(reader.counter.count_access(entry.words[word], bytes, loads));
                }
                Action::MoveStackPointer(flow) => {
                    reader.sp = entry.words[word];
                    reader.counter.core().follow_stack_pointer(reader.sp, flow);
                }
                Action::Count { index, class, noted } => {
                    let (ops, words) = (&entry.stretch.ops()[index.into()..], &entry.words[word..]);
                    reader.sample(&ops[0], class, noted, words, journal);
                    let after = reader.registers_after(noted, words, ops.get(1).map_or(next_pc, |next| next.pc));
                    reader.counter.retire_now(after);
                }
            }
        }
        let core = reader.counter.core();
        core.skip_to(segment.last_site, segment.cycles_after);
        core.count_skipped(segment.loaded.into(), segment.stored.into(), segment.flops.into());
        true
    }
}

impl Reader<'_> {
    /// Gives the counter what the latest instruction does. `words` starts with those that are noted for it.
    #[inline(always)]
    fn sample(&mut self, op: &Op, class: Class, noted: Noted, words: &[u64], journal: &mut Journal) {
        let sample = match noted.is_previewed {
            true => self.previews.pop_front().unwrap_or_default(),
            false => Sample {
                address: if noted.address { journal.untagged(words[0]) } else { 0 },
                configuration: if noted.configuration { words[usize::from(noted.address)] } else { 0 },
                ..Sample::default()
            },
        };
        match class {
            Class::Scalar => self.counter.sample_scalar(sample),
            Class::Vector => self.counter.sample_vector(sample, |device, cost| {
                journal.review(op, sample.configuration, |view| device.fit_vector_cost(cost, view));
            }),
            Class::Plain | Class::WritesStackPointer | Class::Jump => {}
        }
    }

    /// Returns the registers after an instruction. The model needs `vl` only if that is noted.
    #[inline(always)]
    fn registers_after(&mut self, noted: Noted, words: &[u64], pc: u64) -> Registers {
        let mut vl = 0;
        match noted.result {
            Some(NotedResult::StackPointer) => self.sp = words[noted.words() - 1],
            Some(NotedResult::VectorLength) => vl = words[noted.words() - 1],
            None => {}
        }
        Registers { pc, sp: self.sp, vl }
    }

    /// Counts the instructions of a stretch one by one, from the time `start` on. `next_pc` is where the stretch has
    /// led. Without one, the journal ends here, and its last instruction is left to be retired.
    #[inline(never)]
    fn count_each(&mut self, entry: Entry, start: Time, next_pc: Option<u64>, journal: &mut Journal) {
        let (ops, mut words) = (entry.stretch.ops(), entry.words);
        let ops = &ops[..ops.len().min((journal.times().end.0 - start.0) as usize)];
        for (index, op) in ops.iter().enumerate() {
            let (class, noted) = (self.counter.arrive_at(op, journal.xlen(), start.after(index as u64)), Noted::of(op));
            self.sample(op, class, noted, words, journal);
            let Some(pc) = ops.get(index + 1).map(|next| next.pc).or(next_pc) else { return };
            let after = self.registers_after(noted, words, pc);
            self.counter.retire(pc, || after);
            words = &words[noted.words()..];
        }
    }
}

impl Journaled for JournalCounter<'_> {
    #[inline(always)]
    fn preview(&mut self, view: &View) {
        let sample = self.reader.counter.preview(view);
        self.reader.previews.push_back(sample);
    }

    #[inline(never)]
    fn read(&mut self, mut journal: Journal) {
        let (mut entries, mut times) = (journal.entries(), journal.times());
        if let Some(mut entry) = entries.next().filter(|_| !times.is_empty()) {
            let (pc, (sp, vl)) = (entry.stretch.start(), journal.first_sp_and_vl());
            self.reader.counter.retire(pc, || Registers { pc, sp, vl });
            self.reader.sp = sp;
            while times.start.after(entry.stretch.length()) < times.end
                && let Some(next) = entries.next()
            {
                if !self.count_segment(entry, next.stretch.start(), &mut journal) {
                    self.reader.count_each(entry, times.start, Some(next.stretch.start()), &mut journal);
                }
                times.start = times.start.after(entry.stretch.length());
                entry = next;
            }
            self.reader.count_each(entry, times.start, None, &mut journal);
        }
        self.reader.previews.clear();
    }
}

impl Instructions for JournalCounter<'_> {
    #[inline(always)]
    fn before(&mut self, view: &View) -> Then {
        self.reader.counter.show(view);
        Then::Run
    }

    fn after(&mut self, _: &View) {}

    #[inline(always)]
    fn skips_plain(&self, _: Time, _: u64) -> bool {
        false
    }
}
