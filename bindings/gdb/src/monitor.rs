//! The `monitor` commands, which show what GDB's remote protocol has no packets for.
//!
//! A command is never run as a script: the only code that it can hold is a C expression.

use kscript_debugger::{Debugger, Result, Step, StepKind, Subject, printable};

const HELP: &str = "\
monitor findings     Show what the checks have found so far.
monitor origin EXPR  Show how a number got where it is, from the innermost frame. `why` is the same.
monitor transfers    Show the transfers in flight.
monitor time         Show how many instructions all cores have run.
";

/// Runs a command, and returns the text for the client to show.
pub(crate) fn run(debugger: &mut Debugger, command: &str) -> Result<String> {
    let trimmed = command.trim();
    Ok(match trimmed.split_once(' ').unwrap_or((trimmed, "")) {
        ("findings", "") if !debugger.is_checking() => {
            "The checks are off: start the server with --checks.\n".to_owned()
        }
        ("findings", "") => or_if_empty(findings(debugger)?, "There are no findings."),
        ("origin" | "why", expression) if !expression.is_empty() => or_if_empty(origin(debugger, expression)?, ""),
        ("transfers", "") => or_if_empty(transfers(debugger)?, "No transfer is in flight."),
        ("time", "") => format!("Time {} of {}\n", debugger.time().0, debugger.frontier().0),
        ("help" | "", "") => HELP.to_owned(),
        _ => format!("`{}` is not a command. The commands are:\n{HELP}", printable(command)),
    })
}

/// Shows the findings, except those that have been marked as allowed. The text is empty if there are none.
pub(crate) fn findings(debugger: &mut Debugger) -> Result<String> {
    let mut text = String::new();
    for finding in debugger.findings()?.iter().filter(|finding| finding.allowed.is_none()) {
        for line in format!("{}\n", finding.text()).lines() {
            push_line(&mut text, line);
        }
    }
    Ok(text)
}

/// Shows an expression's value, and then the steps that made it, from the latest back.
fn origin(debugger: &mut Debugger, expression: &str) -> Result<String> {
    let steps = debugger.origin(Subject::Expression(expression))?;
    let mut text = String::new();
    if let Some(latest) = steps.first() {
        push_line(&mut text, &format!("{expression} = {}", latest.value));
    }
    for step in &steps {
        push_line(&mut text, &origin_line(step));
    }
    Ok(text)
}

fn origin_line(step: &Step) -> String {
    let place = step.place.as_ref().map_or_else(String::new, |place| format!("  {}", place.location()));
    let subject = match &step.instruction {
        Some(instruction) if step.kind == StepKind::Compute => instruction,
        _ => &step.name,
    };
    format!("  {:9} core {}  time {}{place}  {subject}", step.kind.name(), step.core, step.time.0)
}

fn transfers(debugger: &mut Debugger) -> Result<String> {
    let mut text = String::new();
    for (transfer, place) in debugger.transfers()? {
        let bytes = transfer.rows * transfer.row_bytes;
        let place = place.map(|place| place.location()).unwrap_or_default();
        let line = format!(
            "core {}, tag {}: {bytes} bytes from {:#x} to {:#x}  {place}",
            transfer.core, transfer.tag, transfer.from, transfer.to
        );
        push_line(&mut text, &line);
    }
    Ok(text)
}

/// Adds a line with its control characters escaped, since names in it come from the guest's ELF.
fn push_line(text: &mut String, line: &str) {
    text.push_str(&printable(line));
    text.push('\n');
}

fn or_if_empty(text: String, line: &str) -> String {
    if text.is_empty() { format!("{line}\n") } else { text }
}

#[cfg(test)]
mod tests {
    use kscript_debugger::Motion;

    use super::*;
    use crate::fixture::crew;

    #[test]
    fn an_origin_starts_with_the_value() {
        let session = crew();
        let mut debugger = session.debugger();
        debugger.go(Motion::Resume).unwrap();
        // The program has added up the squares of 0 to 15.
        let text = run(&mut debugger, " why total").unwrap();
        assert!(text.starts_with("total = 1240\n  store     core 0"), "{text}");
    }

    #[test]
    fn an_unknown_command_is_escaped_and_gets_the_help() {
        let text = run(&mut crew().debugger(), "why\x1b").unwrap();
        assert!(!text.contains('\x1b') && text.ends_with(HELP), "{text}");
    }
}
