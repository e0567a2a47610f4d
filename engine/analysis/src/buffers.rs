//! The script's buffers: which bytes may be read, may be written, and must be written.

use std::ops::Range;

use kscript_machine::observe::Format;
use kscript_machine::{CoreId, Launch, Register, System};

use crate::access::Data;
use crate::shadow::{PAGE, mark, pieces, span};
use crate::{Checker, Moment};

/// What the debugger tells the checks. It goes through the machine's log, so that a replay has it too.
pub enum Note {
    Buffer(Buffer),
    /// These bytes of each element are padding, which may hold anything.
    Padding {
        bytes: Range<u64>,
        is_padding: Vec<bool>,
    },
    /// The launched function gives its result in this register, with this many bytes.
    Result {
        register: Register,
        size: usize,
        format: Option<Format>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Input,
    Output,
    Both,
}

#[derive(Clone)]
pub struct Buffer {
    pub purpose: Purpose,
    /// From its first element to its last.
    pub bytes: Range<u64>,
    pub slack: u64,
    /// The bytes in each contiguous run.
    pub run: u64,
    /// The count and the stride in bytes of each dimension beyond those, the smallest stride first.
    pub outer: Vec<(u64, u64)>,
    pub format: Option<Format>,
    /// Whether the program has the memory anyway, so that what lies in its gaps is defined.
    pub is_placed: bool,
    /// Whose it is, in local memory.
    pub core: CoreId,
}

impl Buffer {
    fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let count = if self.bytes.is_empty() { 0 } else { self.outer.iter().map(|(count, _)| count).product() };
        (0..count).map(|index: u64| {
            let place =
                |(at, rest): (u64, u64), &(count, stride): &(u64, u64)| (at + rest % count * stride, rest / count);
            span(self.outer.iter().fold((self.bytes.start, index), place).0, self.run)
        })
    }

    fn has(&self, address: u64) -> bool {
        let within = |offset: u64, &(count, stride): &(u64, u64)| offset - (offset / stride).min(count - 1) * stride;
        self.bytes.contains(&address) && self.outer.iter().rfold(address - self.bytes.start, within) < self.run
    }
}

/// The part of an output that nothing has written.
pub struct Unwritten {
    /// Counting the buffers in the order of their notes.
    pub buffer: usize,
    pub first: u64,
    pub last: u64,
    pub bytes: u64,
    /// The write that came nearest, or else the launch.
    pub at: Moment,
    pub is_untouched: bool,
    /// Whether this launch was to fill it. One that it was not given and did not touch is for another, unless it had no other.
    pub is_due: bool,
}

#[derive(Default)]
pub(crate) struct Buffers {
    all: Vec<Buffer>,
    launched: Moment,
    /// The launch's arguments, which may be addresses.
    arguments: Vec<u64>,
    pub result: Option<(Register, usize, Option<Format>)>,
}

impl Buffers {
    /// The start of the latest buffer that an address lies in or close behind.
    pub fn start_near(&self, address: u64) -> Option<u64> {
        let reach = |buffer: &Buffer| {
            buffer.bytes.start..buffer.bytes.end.saturating_add(if buffer.is_placed { 0 } else { PAGE as u64 })
        };
        self.all.iter().rfind(|buffer| reach(buffer).contains(&address)).map(|buffer| buffer.bytes.start)
    }

    /// Whether it is in a buffer's slack, or between its elements.
    pub fn is_margin(&self, address: u64) -> bool {
        let is_around =
            |buffer: &Buffer| (buffer.bytes.start..buffer.bytes.end.saturating_add(buffer.slack)).contains(&address);
        self.all.iter().any(is_around) && !self.all.iter().any(|buffer| buffer.has(address))
    }

    /// Whether the element at `address` is given a NaN or an infinity, by a write of `data` from `start` on.
    pub fn is_non_finite(&self, address: u64, start: u64, data: Data) -> bool {
        let Some((buffer, format)) =
            self.all.iter().rfind(|buffer| buffer.has(address)).and_then(|buffer| Some((buffer, buffer.format?)))
        else {
            return false;
        };
        // The sign and the exponent are in the last two bytes, so a copy of single bytes is judged by the last.
        let size = format.bytes() as u64;
        let end = address - (address - buffer.bytes.start) % size + size;
        let top = (end - 2).checked_sub(start).and_then(|offset| data(offset, 2));
        let top = top.or_else(|| data((end - 1).checked_sub(start)?, 1).map(|last| last << 8 | 0xff));
        top.is_some_and(|top| !format.is_finite(top << (8 * size - 16)))
    }
}

impl Checker {
    /// Takes what the debugger knows about a buffer or a launch.
    pub fn take_note(&mut self, note: &Note) {
        match note {
            Note::Buffer(buffer) => {
                self.lay_buffer(buffer);
                self.buffers.all.push(buffer.clone());
            }
            Note::Padding { bytes, is_padding } => {
                for (address, _) in bytes.clone().zip(is_padding.iter().cycle()).filter(|(_, is_padding)| **is_padding)
                {
                    self.shadow.edit(span(address, 1), mark::OUTPUT, 0);
                }
            }
            &Note::Result { register, size, format } => self.buffers.result = Some((register, size, format)),
        }
    }

    fn lay_buffer(&mut self, buffer: &Buffer) {
        self.select(buffer.core);
        let slack = span(buffer.bytes.end, buffer.slack);
        if buffer.is_placed {
            self.shadow.edit(slack, mark::NO_READ, 0);
            // Another buffer may lie in this one's gaps.
            if !self
                .buffers
                .all
                .iter()
                .any(|other| other.bytes.start < buffer.bytes.end && buffer.bytes.start < other.bytes.end)
            {
                self.shadow.edit(buffer.bytes.clone(), 0, mark::NO_WRITE);
            }
        } else {
            self.shadow.lay(buffer.bytes.start..slack.end, mark::NO_WRITE | mark::FRESH);
        }
        let marks = match buffer.purpose {
            Purpose::Input => mark::NO_WRITE,
            Purpose::Output => mark::OUTPUT | mark::FRESH,
            Purpose::Both => mark::OUTPUT,
        };
        buffer.runs().for_each(|run| self.shadow.lay(run, marks));
    }

    pub(crate) fn begin_buffers(&mut self, system: &System, launch: &Launch) {
        let words = launch.stack.chunks(system.xlen().bytes()).map(crate::shade::number);
        let registers = launch.registers.iter().map(|&(_, value)| system.xlen().unsigned(value));
        self.buffers.arguments = registers.chain(words).collect();
        self.buffers.launched = Moment { time: system.time(), core: CoreId(launch.cores.start) };
        self.buffers.result = None;
        let local = self
            .buffers
            .all
            .iter()
            .filter(|buffer| buffer.purpose == Purpose::Output && self.shadow.is_local(buffer.bytes.start));
        local.cloned().collect::<Vec<_>>().iter().for_each(|buffer| self.lay_buffer(buffer));
    }

    /// What is left of the outputs when a launch has ended.
    pub fn unwritten(&mut self) -> Vec<Unwritten> {
        let (mut left, mut has_outputs) = (Vec::new(), false);
        for (index, buffer) in
            self.buffers.all.clone().iter().enumerate().filter(|(_, buffer)| buffer.purpose != Purpose::Input)
        {
            self.select(buffer.core);
            let (gap, is_written) = self.gap_in(index, buffer);
            let is_used = is_written || self.buffers.arguments.iter().any(|argument| buffer.bytes.contains(argument));
            has_outputs |= is_used;
            left.extend(gap.map(|gap| (gap, is_used)));
        }
        left.into_iter().map(|(gap, is_used)| Unwritten { is_due: is_used || !has_outputs, ..gap }).collect()
    }

    /// Also whether this launch wrote to it.
    fn gap_in(&self, index: usize, buffer: &Buffer) -> (Option<Unwritten>, bool) {
        const DUE: u8 = mark::OUTPUT | mark::FRESH;
        let (mut gap, mut nearest, mut is_written) = (None::<Unwritten>, None, false);
        for (address, within) in buffer.runs().flat_map(pieces).filter(|_| buffer.purpose == Purpose::Output) {
            let page = self.shadow.existing(address);
            let ground = [self.shadow.marks(address).unwrap_or(0); PAGE];
            let marks = &page.map_or(&ground[..], |page| &page.marks)[within];
            let is_due = |marks: &u8| marks & DUE == DUE;
            let count = marks.iter().filter(|marks| is_due(marks)).count();
            if let Some(filled) = page.and_then(|page| page.filled).filter(|_| count < marks.len()) {
                is_written |= filled.time >= self.buffers.launched.time;
                nearest = if gap.is_none() { Some(filled) } else { nearest.or(Some(filled)) };
            }
            if let Some((first, last)) = marks.iter().position(is_due).zip(marks.iter().rposition(is_due)) {
                let (first, at) = (address + first as u64, self.buffers.launched);
                let gap = gap.get_or_insert(Unwritten {
                    buffer: index,
                    first,
                    last: 0,
                    bytes: 0,
                    at,
                    is_untouched: true,
                    is_due: true,
                });
                (gap.last, gap.bytes) = (address + last as u64, gap.bytes + count as u64);
            }
        }
        (gap.map(|gap| Unwritten { at: nearest.unwrap_or(gap.at), is_untouched: nearest.is_none(), ..gap }), is_written)
    }
}
