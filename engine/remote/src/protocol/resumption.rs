//! How a target is to be resumed, and the packets that say so. It does no I/O.

use crate::protocol::thread::Thread;

#[derive(Clone, Copy)]
pub struct Resumption {
    pub thread: Thread,
    /// Whether the thread stops after one instruction.
    pub steps: bool,
    /// The signal to deliver to the thread.
    pub signal: Option<u8>,
    /// Whether the other threads run too. A stub without `vCont` decides that for itself.
    pub with_others: bool,
}

impl Resumption {
    /// Returns the one packet that resumes a stub which has `vCont`.
    pub(crate) fn vcont_packet(self) -> String {
        let action = self.action();
        if self.is_same_for_all_threads() {
            format!("vCont;{action}")
        } else if self.with_others {
            format!("vCont;{action}:{};c", self.thread)
        } else {
            format!("vCont;{action}:{}", self.thread)
        }
    }

    /// Returns the packet that chooses the thread for [`Self::action`], on a stub without `vCont`.
    pub(crate) fn thread_packet(self) -> String {
        if self.is_same_for_all_threads() { "Hc-1".to_owned() } else { format!("Hc{}", self.thread) }
    }

    /// Returns what the thread does. It is both an action of `vCont` and a packet by itself.
    pub(crate) fn action(self) -> String {
        match (self.steps, self.signal) {
            (true, None) => "s".to_owned(),
            (false, None) => "c".to_owned(),
            (true, Some(signal)) => format!("S{signal:02x}"),
            (false, Some(signal)) => format!("C{signal:02x}"),
        }
    }

    fn is_same_for_all_threads(self) -> bool {
        self.thread == Thread::ANY || (self.with_others && !self.steps && self.signal.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_named_only_if_it_does_something_of_its_own() {
        let all = Resumption { thread: Thread::parse("2").unwrap(), steps: false, signal: None, with_others: true };
        for (how, vcont, thread) in [
            (all, "vCont;c", "Hc-1"),
            (Resumption { steps: true, ..all }, "vCont;s:2;c", "Hc2"),
            (Resumption { signal: Some(14), ..all }, "vCont;C0e:2;c", "Hc2"),
            (Resumption { with_others: false, ..all }, "vCont;c:2", "Hc2"),
            (Resumption { thread: Thread::ANY, steps: true, ..all }, "vCont;s", "Hc-1"),
        ] {
            assert_eq!([how.vcont_packet(), how.thread_packet()], [vcont, thread]);
        }
    }
}
