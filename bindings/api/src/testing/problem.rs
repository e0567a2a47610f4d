//! Says why a case has failed, in a form that can be sent to another process.

use kscript_debugger::{Finding, Stop};
use serde::{Deserialize, Serialize};

use crate::error::Ending;

/// Says why a case failed, or why its script did.
#[derive(Serialize, Deserialize)]
pub struct Problem {
    /// This is the short form, for a summary.
    pub message: String,
    /// This is the whole report, with the lines of source.
    pub text: String,
    /// This is the script and the line at which the error was raised.
    pub place: Option<(String, usize)>,
}

/// Describes a stop that fails a case, by its finding if it has one.
pub fn stop_summary(stop: &Stop) -> String {
    stop.finding.as_ref().map_or_else(|| stop.message.clone(), |finding| finding.summary())
}

impl Problem {
    /// Makes a problem that no line of a script is to blame for.
    pub fn new(message: String) -> Self {
        Self { text: format!("error: {message}"), message, place: None }
    }

    /// Joins a run's findings and its error into one problem. The findings that are not allowed come first, since they
    /// may have caused the error. An error that only repeats one of them is left out.
    pub fn from_findings(findings: &[Finding], error: Option<Self>) -> Option<Self> {
        let failing: Vec<_> = findings.iter().filter(|finding| finding.allowed.is_none()).collect();
        let Some(first) = failing.first() else { return error };
        let mut texts: Vec<_> = failing.iter().map(|finding| finding.text()).collect();
        if let Some(error) = error
            && !failing.iter().any(|finding| error.message.ends_with(&finding.summary()))
        {
            texts.push(error.text);
        }
        Some(Self { message: first.summary(), text: texts.join("\n"), place: None })
    }
}

impl From<Ending> for Problem {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Failed(failure) => {
                let place = failure.trace.first().map(|place| (place.file.clone(), place.line));
                Self { text: failure.to_string(), message: failure.message, place }
            }
            other => Self::new(other.to_string()),
        }
    }
}
