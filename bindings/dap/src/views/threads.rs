//! Shows the device's cores as the protocol's threads.

use kscript_debugger::{CoreId, Debugger, Status, printable};
use serde_json::{Value, json};

use crate::protocol::{Answer, Fields, Result};

/// Returns a core's thread id. Threads count from 1.
pub(crate) fn id_of(core: CoreId) -> u64 {
    u64::from(core.0) + 1
}

/// Returns the core that a request's `threadId` names.
pub(crate) fn named_core(debugger: &Debugger, arguments: &Value) -> Result<CoreId> {
    let id = arguments.unsigned("threadId")?;
    debugger.core((id as i64).wrapping_sub(1)).map_err(|_| format!("there is no thread {id}").into())
}

/// Answers `threads` with the cores that take part in the launch.
pub(crate) fn list(debugger: &mut Debugger) -> Answer {
    let mut threads = Vec::new();
    for core in debugger.cores()?.iter().filter(|core| core.status != Status::Idle) {
        threads.push(json!({ "id": id_of(core.id), "name": printable(&name(core.id, &core.group, core.status)) }));
    }
    Ok(json!({ "threads": threads }))
}

/// Names a core, with its group and its status unless they are the usual ones.
fn name(core: CoreId, group: &str, status: Status) -> String {
    let mut notes = Vec::new();
    if group != "default" {
        notes.push(group);
    }
    match status {
        Status::Ready => {}
        Status::Done => notes.push("done"),
        _ => notes.push("waiting"),
    }
    if notes.is_empty() { format!("core {core}") } else { format!("core {core} ({})", notes.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_mentions_only_what_is_unusual() {
        assert_eq!(name(CoreId(0), "default", Status::Ready), "core 0");
        assert_eq!(name(CoreId(1), "default", Status::Done), "core 1 (done)");
        assert_eq!(name(CoreId(2), "cube", Status::AtBarrier), "core 2 (cube, waiting)");
    }
}
