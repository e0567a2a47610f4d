//! Counts one core's turn: by whole segments from the journals of translated code, and otherwise by instructions.
//!
//! Both ways must give the same figures. This module must not know the other cores.

use std::collections::VecDeque;

use kscript_machine::Time;
use kscript_machine::observe::{Bounds, Entry, Instructions, Journal, Journaled, Noted, NotedResult, Op, Then, View};

use super::instructions::{Counter, Unretired};
use super::model::Registers;
use super::sample::Sample;
use super::segments::{Key, Segments, Step};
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
    /// `floor` is as `Reach::floor` gives it.
    #[inline(always)]
    fn count_segment(&mut self, entry: Entry, next_pc: u64, floor: u64, journal: &mut Journal) -> bool {
        let reader = &mut self.reader;
        let core = reader.counter.core();
        let key = Key { heading: entry.heading, edition: journal.edition(), caller: core.caller() };
        let index = match self.segments.recent(key) {
            Some(index) => index,
            None => self.segments.find(key, entry, core.site(), journal.xlen(), reader.counter.sites()),
        };
        let (segment, steps) = self.segments.get(index);
        if segment.is_irregular | !reader.counter.core().reach().has_room(segment.stack, floor) {
            return false;
        }
        segment.runs += 1;
        segment.fall_throughs += u64::from(next_pc == segment.end);
        reader.counter.begin_segment(segment.first_site);
        let [lowest, last] = [segment.stack.lowest_sp, segment.stack.last_sp].map(|by| reader.sp_plus(by));
        if !steps.is_empty() {
            reader.count_steps(steps, entry, journal);
        }
        reader.sp = last;
        let core = reader.counter.core();
        core.reach().step_to(last, lowest);
        core.skip_to(segment.last_site, segment.cycles_after);
        core.count_skipped(&segment.work);
        if segment.ends_in_jump {
            reader.counter.follow_jump(Registers { pc: next_pc, sp: last, vl: 0 });
        }
        true
    }
}

impl Reader<'_> {
    #[inline(always)]
    fn sp_plus(&self, distance: i32) -> u64 {
        self.sp.wrapping_add_signed(distance.into())
    }

    #[inline(never)]
    fn count_steps(&mut self, steps: &[Step], entry: Entry, journal: &mut Journal) {
        for &Step { cycles_before, site, sp, index, word, class, noted } in steps {
            let (op, words, sp) =
                (&entry.stretch.ops()[usize::from(index)], &entry.words[word.into()..], self.sp_plus(sp));
            self.counter.core().skip_to(site, cycles_before);
            self.counter.core().reach().step_to(sp, sp);
            self.sample(op, class, noted, words, journal);
            let after = self.registers_after(noted, words, op.next_pc());
            self.counter.retire_now(Registers { sp, ..after });
        }
    }

    /// Gives the counter what the latest instruction does. `words` starts with those that are noted for it.
    #[inline(always)]
    fn sample(&mut self, op: &Op, class: Class, noted: Noted, words: &[u64], journal: &mut Journal) {
        let sample = match noted.is_previewed {
            true => self.previews.pop_front().unwrap_or_default(),
            false => Sample {
                address: match noted.address {
                    true => journal.untagged(words[0]),
                    false => journal.xlen().unsigned(self.sp_plus(op.immediate)),
                },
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
    fn bounds(&self) -> Bounds {
        self.reader.counter.bounds()
    }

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
            let mut floor = self.reader.counter.floor(sp, journal.bounds());
            while times.start.after(entry.stretch.length()) < times.end
                && let Some(next) = entries.next()
            {
                let (next_pc, usual_floor) = (next.stretch.start(), floor.filter(|_| !entry.heading.is_special()));
                if !usual_floor.is_some_and(|floor| self.count_segment(entry, next_pc, floor, &mut journal)) {
                    self.reader.count_each(entry, times.start, Some(next_pc), &mut journal);
                    floor = self.reader.counter.floor(self.reader.sp, journal.bounds());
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
