//! Remembers a stub's answers to `g`, so that one packet serves reads of many registers. It does no I/O.

use std::ops::Range;

use crate::protocol::description::Register;
use crate::protocol::thread::Thread;

/// The target's registers, and the values that each thread had in them when it was last asked.
///
/// An answer to `g` holds the registers' hexadecimal digits in the order of their numbers. It may end before the last
/// register, and has `x` for each digit of a register that is not available.
pub(crate) struct RegisterCache {
    registers: Vec<Register>,
    answers: Vec<(Thread, Vec<u8>)>,
}

impl RegisterCache {
    pub fn new(mut registers: Vec<Register>) -> Self {
        registers.sort_by_key(|register| register.number);
        Self { registers, answers: Vec::new() }
    }

    /// Returns the registers in the order of their numbers. The other methods take an index into this list.
    pub fn registers(&self) -> &[Register] {
        &self.registers
    }

    pub fn has(&self, thread: Thread) -> bool {
        self.answer(thread).is_some()
    }

    pub fn insert(&mut self, thread: Thread, answer: Vec<u8>) {
        self.answers.push((thread, answer));
    }

    /// Forgets all values, which is due whenever the target runs or a register is written.
    pub fn clear(&mut self) {
        self.answers.clear();
    }

    /// Returns a register's digits, if the thread's answer has its value.
    pub fn digits(&self, thread: Thread, index: usize) -> Option<&[u8]> {
        self.answer(thread)?.get(self.span(index)).filter(|digits| !digits.starts_with(b"x"))
    }

    /// Returns the digits for a `G` packet that changes one register, if the thread's answer reaches that register.
    pub fn with_change(&self, thread: Thread, index: usize, digits: &str) -> Option<String> {
        let mut all = self.answer(thread)?.to_vec();
        let span = self.span(index);
        if span.end > all.len() {
            return None;
        }
        all.splice(span, digits.bytes());
        Some(String::from_utf8_lossy(&all).replace('x', "0"))
    }

    fn answer(&self, thread: Thread) -> Option<&[u8]> {
        self.answers.iter().find(|(known, _)| *known == thread).map(|(_, answer)| answer.as_slice())
    }

    /// Returns where a register's digits lie in an answer.
    fn span(&self, index: usize) -> Range<usize> {
        let start = self.registers[..index].iter().map(|register| 2 * register.bytes).sum();
        start..start + 2 * self.registers[index].bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer has `a`, lacks `b`, has `c`, and ends before `d`.
    fn cache() -> RegisterCache {
        let register = |(name, number, bytes): (&str, u32, usize)| Register { name: name.into(), number, bytes };
        let mut cache = RegisterCache::new([("c", 7, 2), ("a", 0, 1), ("d", 9, 1), ("b", 1, 1)].map(register).into());
        cache.insert(Thread::ANY, b"11xx3344".into());
        cache
    }

    #[test]
    fn only_the_values_in_the_answer_are_known() {
        let mut cache = cache();
        let digits = [0, 1, 2, 3].map(|index| cache.digits(Thread::ANY, index));
        assert_eq!(digits, [Some(&b"11"[..]), None, Some(b"3344"), None]);
        assert!(!cache.has(Thread::parse("2").unwrap()));
        cache.clear();
        assert!(!cache.has(Thread::ANY));
    }

    #[test]
    fn a_change_keeps_the_other_registers_and_zeroes_the_unknown() {
        assert_eq!(cache().with_change(Thread::ANY, 2, "abcd").unwrap(), "1100abcd");
        assert_eq!(cache().with_change(Thread::ANY, 3, "ab"), None);
    }
}
