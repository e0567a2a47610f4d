//! Gathers the profiles of one or more devices, prints their summaries, and writes the files that were asked for.

use std::collections::BTreeMap;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};

use clap::Args;
use kscript_debugger::profile::Coverage;
use kscript_debugger::{Debugger, printable};
use kscript_runner::reports::profile_data;

use crate::embedded::render_report;
use crate::failure::Failure;
use crate::files::{save, save_coverage};

/// Only this many of a script's devices are profiled. Coverage takes them all.
const MAX_PROFILES: usize = 16;

/// Names the file for each output that is wanted.
#[derive(Args)]
pub struct Outputs {
    /// Write the timeline in Chrome's trace format, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write line, branch and function coverage, for genhtml
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    /// Write a report as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write folded stacks, for flame graph tools
    #[arg(long, value_name = "FILE")]
    folded: Option<PathBuf>,
    /// Write the whole profile as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// Holds one device's profile as text, so that the device itself need not be kept.
struct Rendered {
    summary: String,
    /// Each file is here with the path that its flag gave, and its text.
    files: Vec<(PathBuf, String)>,
}

impl Outputs {
    /// Profiles a device, and makes the text of each file that is wanted, other than the coverage.
    fn render(&self, debugger: &mut Debugger) -> Result<Rendered, Failure> {
        let profile = debugger.profile(true)?;
        let mut files = Vec::new();
        if let Some(path) = &self.trace {
            files.push((path.clone(), profile.trace()));
        }
        if let Some(path) = &self.folded {
            files.push((path.clone(), profile.folded()));
        }
        if self.json.is_some() || self.html.is_some() {
            let json = format!("{}\n", profile_data(debugger, &profile));
            if let Some(path) = &self.json {
                files.push((path.clone(), json.clone()));
            }
            if let Some(path) = &self.html {
                let html = render_report("profile.lua", &json, "html");
                let html = html.map_err(|cause| Failure::Usage(format!("cannot make the HTML report: {cause}")))?;
                files.push((path.clone(), html));
            }
        }
        Ok(Rendered { summary: profile.summary(), files })
    }
}

/// Gives the path of one device's file: `out.html` for the first, and then `out.2.html` and so on.
fn numbered(path: &Path, number: usize) -> PathBuf {
    match path.extension() {
        _ if number == 1 => path.to_owned(),
        Some(extension) => path.with_extension(format!("{number}.{}", extension.display())),
        None => path.with_extension(number.to_string()),
    }
}

/// Holds the profiles of the devices that have run so far.
pub struct Profiles {
    outputs: Outputs,
    /// The key is a device's place in the order of loading. Only the first [`MAX_PROFILES`] of those are kept.
    rendered: BTreeMap<usize, Rendered>,
    /// This many devices have run, whether or not their profiles are kept.
    device_count: usize,
    coverage: Coverage,
    /// This is the first failure to profile a device. No device is profiled after it.
    failure: Option<Failure>,
}

impl Profiles {
    pub fn new(outputs: Outputs) -> Self {
        Self { outputs, rendered: BTreeMap::new(), device_count: 0, coverage: Coverage::default(), failure: None }
    }

    pub fn wants_coverage(&self) -> bool {
        self.outputs.lcov.is_some()
    }

    /// Says whether no device has run.
    pub fn is_empty(&self) -> bool {
        self.rendered.is_empty()
    }

    /// Profiles a device, unless it has never run. `number` is its place in the order of loading.
    pub fn add(&mut self, number: usize, debugger: &mut Debugger) {
        if self.failure.is_none() && debugger.frontier().0 > 0 {
            self.failure = self.try_add(number, debugger).err();
        }
    }

    fn try_add(&mut self, number: usize, debugger: &mut Debugger) -> Result<(), Failure> {
        self.device_count += 1;
        if self.wants_coverage() {
            self.coverage.add(debugger.coverage()?);
        }
        // Devices come in the order in which the script lets go of them, so a late one may displace one that is kept.
        if self.rendered.range(..number).count() < MAX_PROFILES {
            self.rendered.insert(number, self.outputs.render(debugger)?);
        }
        if self.rendered.len() > MAX_PROFILES {
            self.rendered.pop_last();
        }
        Ok(())
    }

    /// Prints the summaries and writes the files. A file that cannot be written does not keep the others from it.
    pub fn write(&mut self) -> Result<(), Failure> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let has_several = self.rendered.len() > 1;
        let mut saved = Ok(());
        for (number, Rendered { summary, files }) in (1..).zip(self.rendered.values()) {
            if has_several {
                let gap = if number > 1 { "\n" } else { "" };
                kscript_api::io::print(&format!("{gap}== Device {number} ==\n"));
            }
            kscript_api::io::print(summary);
            for (path, text) in files {
                let path = numbered(path, number);
                saved = saved.and(save(&path, text));
                if has_several {
                    _ = writeln!(stderr(), "note: device {number} is in `{}`", printable(&path.to_string_lossy()));
                }
            }
        }
        if self.device_count > MAX_PROFILES {
            let count = self.device_count;
            _ = writeln!(
                stderr(),
                "warning: only the first {MAX_PROFILES} of the script's {count} devices are profiled"
            );
        }
        if let Some(path) = self.outputs.lcov.as_ref().filter(|_| !self.is_empty()) {
            save_coverage(path, &self.coverage)?;
        }
        saved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_devices_number_goes_before_the_extension() {
        let paths =
            [("a/out.html", 1), ("a/out.html", 2), ("out", 3)].map(|(path, number)| numbered(path.as_ref(), number));
        assert_eq!(paths, ["a/out.html", "a/out.2.html", "out.3"].map(PathBuf::from));
    }
}
