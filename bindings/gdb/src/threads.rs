//! Shows the device's cores as the protocol's threads, and keeps the client's choice among them.

use std::fmt::Write;

use kscript_debugger::{CoreId, Debugger, Status};

use crate::linux::is_debugged;
use crate::request::ThreadId;

/// Writes a core's thread id. Threads count from 1, since 0 means any thread.
pub(crate) fn thread_id(core: CoreId) -> String {
    format!("{:x}", core.0 + 1)
}

/// Returns the core that a packet names, or `default` if it leaves the choice open. The result is `None` if there is no
/// such core.
pub(crate) fn resolve(debugger: &Debugger, thread: ThreadId, default: CoreId) -> Option<CoreId> {
    match thread {
        ThreadId::Any => Some(default),
        ThreadId::Number(number) => debugger.core(i64::try_from(number).ok()? - 1).ok(),
    }
}

/// Lists the cores that the client sees. A core that has finished stays listed, since a stop must name a thread.
///
/// A Linux program's child processes are left out, and so are the threads that it had before its last `execve`.
pub(crate) fn listed_cores(debugger: &Debugger) -> Vec<CoreId> {
    let all = (0..).map_while(|number| debugger.core(number).ok());
    let mut cores: Vec<_> =
        all.filter(|&core| debugger.status(core) != Status::Idle && is_debugged(debugger, core)).collect();
    let process_of = |core| debugger.machine("a process").ok().map(|machine| machine.system().process_of(core));
    let latest = cores.last().and_then(|&core| process_of(core));
    cores.retain(|&core| process_of(core) == latest);
    cores
}

/// Makes the document for `qXfer:threads:read`, from which GDB takes each thread's name and state.
pub(crate) fn list_xml(debugger: &Debugger) -> String {
    let mut xml = String::from("<?xml version=\"1.0\"?><threads>");
    for core in listed_cores(debugger) {
        let state = match debugger.status(core) {
            Status::Ready => "",
            Status::Done => "done",
            _ => "waiting",
        };
        _ = write!(xml, "<thread id=\"{}\" core=\"{core}\" name=\"core {core}\">{state}</thread>", thread_id(core));
    }
    xml + "</threads>"
}

/// The cores that a packet means when it names no thread.
pub(crate) struct Selection {
    current: CoreId,
    to_step: Option<CoreId>,
}

impl Selection {
    pub fn new(current: CoreId) -> Self {
        Self { current, to_step: None }
    }

    /// Returns the core whose registers and memory are meant. It is the one that last stopped or was selected.
    pub fn current(&self) -> CoreId {
        self.current
    }

    pub fn select(&mut self, core: CoreId) {
        self.current = core;
    }

    /// Returns the core that the client has chosen to step by itself, if it has chosen one.
    pub fn to_step(&self) -> Option<CoreId> {
        self.to_step
    }

    pub fn select_to_step(&mut self, core: Option<CoreId>) {
        self.to_step = core;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew;

    #[test]
    fn threads_count_from_one() {
        let session = crew();
        let core = |thread| resolve(&session.debugger(), thread, CoreId(2));
        assert_eq!(core(ThreadId::Number(4)), Some(CoreId(3)));
        assert_eq!(core(ThreadId::Any), Some(CoreId(2)));
        for missing in [0, 5, u64::MAX] {
            assert_eq!(core(ThreadId::Number(missing)), None);
        }
        let last = r#"<thread id="4" core="3" name="core 3"></thread></threads>"#;
        assert!(list_xml(&session.debugger()).ends_with(last));
    }
}
