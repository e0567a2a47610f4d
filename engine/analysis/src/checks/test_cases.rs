//! Notes which googletest case is running at each time, so that a finding can name it. It reports nothing itself.
//!
//! The name is read from the case's record when googletest starts to run it. In a program with no symbol for that, it
//! is taken from the line that googletest prints. This module must not know any check.

use std::ops::Range;

use kscript_isa::abi::{A0, A7};
use kscript_machine::observe::{Happening, View};
use kscript_machine::{Access, Address, CoreId, Register, System, Time};

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::registers::unsigned;
use crate::program::Role;
use crate::report::{Kinds, Reporter};

/// The names of a run may take this many bytes between them. Later cases go unnamed.
const MAX_TOTAL_BYTES: usize = 64 << 20;
const MAX_NAME: u64 = 1024;
/// googletest flushes its output after each of its own lines, so only this much of the end of a write is read.
const MAX_LINE: u64 = MAX_NAME + 64;
/// The numbers of the system calls `write` and `writev`.
const WRITES: [u64; 2] = [64, 66];
const STARTS: &str = "[ RUN      ] ";
const ENDS: [&str; 3] = ["[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] "];

/// The cases of a run. They are those of all its processes, so a death test's child has its parent's.
#[derive(Default)]
pub struct TestCases {
    /// Each time at which a case began or ended, in order. An end has an empty name.
    changes: Vec<(Time, Box<str>)>,
    total_bytes: usize,
    /// The core that runs the present case, with the depth of that call.
    running: Option<(CoreId, usize)>,
}

impl Check for TestCases {
    fn new(_: &Context, _: Kinds) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, _: &mut Reporter) {
        let now = context.now();
        match event {
            Event::Call(call) if matches!(call.role, Role::TestCase) && self.running.is_none() => {
                if let Some(name) = name_in_record(call.view) {
                    self.running = Some((now.core, context.calls().depth()));
                    self.change(now.time, &name);
                }
            }
            Event::Return(_)
                if self.running.is_some_and(|(core, depth)| context.calls().depth() < depth && core == now.core) =>
            {
                self.running = None;
                self.change(now.time, "");
            }
            Event::Happening(system, Happening::Touched { access: Access::Read, bytes }) if self.running.is_none() => {
                self.read_output(system, bytes, context);
            }
            Event::Launch { system, .. } if !self.changes.is_empty() => {
                self.running = None;
                self.change(system.time(), "");
            }
            _ => {}
        }
    }
}

impl TestCases {
    /// Returns the name of the case that was running at a time, as `--gtest_filter` would select it.
    pub fn at(&self, time: Time) -> Option<&str> {
        let (_, name) = self.changes[..self.changes.partition_point(|(began, _)| *began <= time)].last()?;
        (!name.is_empty()).then_some(&**name)
    }

    fn change(&mut self, time: Time, name: &str) {
        let name = if self.total_bytes < MAX_TOTAL_BYTES { name } else { "" };
        if self.at(time).unwrap_or_default() != name {
            self.total_bytes += size_of::<(Time, Box<str>)>() + name.len();
            self.changes.push((time, name.into()));
        }
    }

    /// Looks for one of googletest's lines at the end of what a system call has written out.
    fn read_output(&mut self, system: &System, bytes: &Range<u64>, context: &Context) {
        let now = context.now();
        if !system.register(now.core, Register::X(A7)).is_some_and(|number| WRITES.contains(&number)) {
            return;
        }
        let start = bytes.start.max(bytes.end.saturating_sub(MAX_LINE));
        let mut written = vec![0; (bytes.end - start) as usize];
        if system.read(now.core, Address(start), &mut written).is_err() {
            return;
        }
        let text = String::from_utf8_lossy(&written);
        let Some(line) = text.strip_suffix('\n').and_then(|text| text.rsplit('\n').next()) else { return };
        if let Some((_, name)) = line.rsplit_once(STARTS) {
            // In colour, an escape sequence that ends with `m` comes before the name.
            let name = name.strip_prefix('\x1b').and_then(|rest| rest.split_once('m')).map_or(name, |(_, name)| name);
            self.change(now.time, name);
        } else if ENDS.iter().any(|end| line.contains(end)) {
            self.change(now.time, "");
        }
    }
}

/// Reads the name from a `testing::TestInfo`, which starts with two strings: its suite's name and its own.
fn name_in_record(view: &View) -> Option<String> {
    let (record, word_bytes) = (unsigned(view, A0), view.xlen().bytes() as u64);
    let word = |address: u64, index: u64| view.peek(address.wrapping_add(index * word_bytes), word_bytes as usize);
    let text = |start: u64, size: u64| {
        let byte = |offset| view.peek(start.wrapping_add(offset), 1).map(|byte| byte as u8);
        let is_string = (1..=MAX_NAME / 2).contains(&size) && byte(size)? == 0;
        let bytes = (0..size).map(byte).take(if is_string { usize::MAX } else { 0 }).collect::<Option<Vec<_>>>()?;
        String::from_utf8(bytes).ok().filter(|text| is_string && !text.contains(char::is_control))
    };
    // libstdc++'s string is a pointer, a size and 16 bytes. libc++'s is three words, and is short if its first is even.
    let of_libstdcxx = |string: u64| text(word(string, 0)?, word(string, 1)?);
    let of_libcxx = |string: u64| match word(string, 0)? {
        first if first & 1 == 0 => text(string.wrapping_add(1), (first & 0xff) / 2),
        _ => text(word(string, 2)?, word(string, 1)?),
    };
    let both = |read: &dyn Fn(u64) -> Option<String>, size| {
        Some(format!("{}.{}", read(record)?, read(record.wrapping_add(size))?))
    };
    both(&of_libstdcxx, 2 * word_bytes + 16).or_else(|| both(&of_libcxx, 3 * word_bytes))
}
