//! The `unwritten` check: finds the parts of the outputs that a launch has left without a value.
//!
//! The debugger asks for them when a launch ends, since a later launch may still fill an output. This check must not
//! know any other.

use std::ops::Range;

use kscript_machine::{CoreId, Launch, System};

use crate::context::{Buffer, Context, Purpose};
use crate::events::{Check, Event};
use crate::guest::Moment;
use crate::guest::bytes::{little_endian, span};
use crate::report::{Kinds, Reporter};
use crate::shadow::{MarkedBytes, Marks, PageTable, page_pieces};

/// The part of one output that nothing has written.
pub struct Unwritten {
    /// The index of the buffer, counting the buffers in the order of their notes.
    pub buffer: usize,
    /// The address of the first unwritten byte.
    pub first: u64,
    /// The address of the last unwritten byte.
    pub last: u64,
    /// The number of unwritten bytes.
    pub bytes: u64,
    /// The moment of the write that came nearest to the first unwritten byte, or else that of the launch.
    pub at: Moment,
    /// Whether nothing has written any of the buffer.
    pub is_untouched: bool,
    /// Whether the latest launch was meant to fill the buffer.
    ///
    /// A launch is meant to fill the outputs that it was passed or has written to. If it uses no output and no
    /// read-write buffer at all, it is meant to fill every output.
    pub is_due: bool,
}

/// How far one output has been written.
#[derive(Default)]
struct Progress {
    unwritten: Option<MarkedBytes>,
    nearest_write: Option<Moment>,
    is_written_by_this_launch: bool,
}

/// The check for unwritten outputs, with what it needs to say which launch and which store came nearest.
pub struct UnwrittenCheck {
    launched: Moment,
    /// The arguments of the latest launch, any of which may be a buffer's address.
    arguments: Vec<u64>,
    /// For each page, when an output's byte in it was last given its first proper value.
    latest_fills: PageTable<Moment>,
    /// The number of buffers at the latest launch, and the indices of the outputs among them that were not full then.
    earlier_buffers: usize,
    open_outputs: Vec<usize>,
}

impl Check for UnwrittenCheck {
    fn new(context: &Context, _: Kinds) -> Self {
        Self {
            launched: Moment::default(),
            arguments: Vec::new(),
            latest_fills: context.memory().new_table(),
            earlier_buffers: 0,
            open_outputs: Vec::new(),
        }
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, _: &mut Reporter) {
        match event {
            Event::Launch { system, launch, .. } => {
                self.forget_full_outputs(context);
                self.begin_launch(system, launch);
            }
            Event::OutputFilled(bytes) => self.note_fill(bytes, context.now()),
            Event::MemoryReused(bytes) => self.latest_fills.remove_within(bytes),
            _ => {}
        }
    }
}

impl UnwrittenCheck {
    /// Lists the outputs that may have an unwritten part, each with its index.
    fn candidates<'a>(&self, context: &'a Context) -> impl Iterator<Item = (usize, &'a Buffer)> {
        let buffers = context.buffers().all();
        let indices = self.open_outputs.iter().copied().chain(self.earlier_buffers..buffers.len());
        indices.map(|index| (index, &buffers[index])).filter(|(_, buffer)| buffer.purpose == Purpose::Output)
    }

    /// Keeps a long series of launches from going over the same outputs again. A local one is emptied by each launch.
    fn forget_full_outputs(&mut self, context: &Context) {
        let is_open = |buffer: &Buffer| {
            context.memory().is_local(buffer.bytes.start) || self.progress_of(buffer, context).unwritten.is_some()
        };
        self.open_outputs = self.candidates(context).filter(|(_, it)| is_open(it)).map(|(index, _)| index).collect();
        self.earlier_buffers = context.buffers().all().len();
    }

    fn begin_launch(&mut self, system: &System, launch: &Launch) {
        let in_registers = launch.registers.iter().map(|&(_, value)| system.xlen().unsigned(value));
        let on_stack = launch.stack.chunks(system.xlen().bytes()).map(little_endian);
        self.arguments = in_registers.chain(on_stack).collect();
        self.launched = Moment { time: system.time(), core: CoreId(launch.cores.start) };
        self.latest_fills.remove_local();
    }

    fn note_fill(&mut self, bytes: &Range<u64>, now: Moment) {
        for (address, _) in page_pieces(bytes.clone()) {
            let key = self.latest_fills.key(now.core, address);
            if let Some(latest) = self.latest_fills.get_or_make(key, |_| Some(now)) {
                *latest = now;
            }
        }
    }

    /// Returns the unwritten part of each output that has one.
    pub fn find(&self, context: &Context) -> Vec<Unwritten> {
        let mut all = Vec::new();
        let mut has_used_any = self.arguments.iter().any(|&argument| context.buffers().is_writable(argument));
        for (index, buffer) in self.candidates(context) {
            let progress = self.progress_of(buffer, context);
            let is_passed = self.arguments.iter().any(|argument| buffer.bytes.contains(argument));
            let is_used = is_passed || progress.is_written_by_this_launch;
            has_used_any |= is_used;
            if let Some(MarkedBytes { first, last, count }) = progress.unwritten {
                let at = progress.nearest_write.unwrap_or(self.launched);
                let is_untouched = progress.nearest_write.is_none();
                all.push(Unwritten { buffer: index, first, last, bytes: count, at, is_untouched, is_due: is_used });
            }
        }
        for unwritten in &mut all {
            unwritten.is_due |= !has_used_any;
        }
        all
    }

    fn progress_of(&self, buffer: &Buffer, context: &Context) -> Progress {
        let mut progress = Progress::default();
        for (address, offsets) in buffer.runs().flat_map(page_pieces) {
            let size = offsets.len() as u64;
            let unwritten =
                context.memory().find_marked(buffer.core, span(address, size), Marks::OUTPUT | Marks::UNWRITTEN);
            let is_partly_written = unwritten.is_none_or(|unwritten| unwritten.count < size);
            if is_partly_written && let Some(&fill) = self.latest_fills.get(self.latest_fills.key(buffer.core, address))
            {
                progress.is_written_by_this_launch |= fill.time >= self.launched.time;
                // The nearest write is the last before the first unwritten byte, or else the first after it.
                if progress.unwritten.is_none() || progress.nearest_write.is_none() {
                    progress.nearest_write = Some(fill);
                }
            }
            if let Some(more) = unwritten {
                let total = progress.unwritten.get_or_insert(MarkedBytes { count: 0, ..more });
                total.last = more.last;
                total.count += more.count;
            }
        }
        progress
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::{Checked, DATA, buffer};

    #[test]
    fn the_gaps_in_an_output_are_counted_and_dated_by_the_last_write() {
        let code = [
            0x0005_2023, // sw zero, 0(a0)
            0x0005_2423, // sw zero, 8(a0)
            0x0000_8067, // ret
        ];
        let checked = Checked::new(&code).with_note(buffer(Purpose::Output, 16, None));
        let [gap] = &checked.inspect(|checker, _| checker.unwritten())[..] else { panic!("there is one output") };
        assert_eq!((gap.first, gap.last, gap.bytes, gap.at.time.0), (DATA + 4, DATA + 15, 8, 1));
        assert!(gap.is_due && !gap.is_untouched);
    }
}
