//! `monitor` commands: what the protocol has no packets for. Their only expressions are C's.

use kscript_debugger::{Debugger, Result, Step, printable};

const HELP: &str = "\
monitor findings     Show what the checks have found so far.
monitor origin EXPR  Show how a number got where it is, from the innermost frame. `why` is the same.
monitor transfers    Show the transfers in flight.
monitor time         Show how many instructions all cores have run.
";

fn step(Step { kind, core, time, place, name, instruction, .. }: &Step) -> String {
    let place = place.as_ref().map_or_else(String::new, |place| format!("  {}", place.location()));
    let what = instruction.as_ref().filter(|_| kind.name() == "compute").unwrap_or(name);
    format!("  {:9} core {core}  time {}{place}  {what}", kind.name(), time.0)
}

pub(crate) fn run(debugger: &mut Debugger, command: &str) -> Result<String> {
    let (lines, none): (Vec<_>, _) = match command.trim().split_once(' ').unwrap_or((command.trim(), "")) {
        ("findings", "") if !debugger.is_checking() => {
            (Vec::new(), "The checks are off: start the server with --checks.")
        }
        ("findings", "") => {
            let findings = debugger.findings()?.into_iter().filter(|finding| finding.allowed.is_none());
            let text: String = findings.map(|finding| finding.text() + "\n").collect();
            (text.lines().map(str::to_owned).collect(), "There is no finding.")
        }
        ("origin" | "why", expression) if !expression.is_empty() => {
            let steps = debugger.origin_of_expression(expression)?;
            (
                steps
                    .first()
                    .map(|last| format!("{expression} = {}", last.value))
                    .into_iter()
                    .chain(steps.iter().map(step))
                    .collect(),
                "",
            )
        }
        ("transfers", "") => {
            let line = |(transfer, place): (kscript_debugger::Transfer, Option<kscript_debugger::Frame>)| {
                let (bytes, place) =
                    (transfer.rows * transfer.row_bytes, place.map(|place| place.location()).unwrap_or_default());
                format!(
                    "core {}, tag {}: {bytes} bytes from {:#x} to {:#x}  {place}",
                    transfer.core, transfer.tag, transfer.from, transfer.to
                )
            };
            (debugger.transfers()?.into_iter().map(line).collect(), "No transfer is in flight.")
        }
        ("time", "") => (vec![format!("Time {} of {}", debugger.time().0, debugger.frontier().0)], ""),
        ("help" | "", "") => return Ok(HELP.to_owned()),
        _ => return Ok(format!("`{}` is no command. These are:\n{HELP}", printable(command))),
    };
    Ok(if lines.is_empty() { format!("{none}\n") } else { lines.iter().map(|line| printable(line) + "\n").collect() })
}
