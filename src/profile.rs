//! `kscript profile`.

use std::cell::RefCell;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::Args;
use kscript_debugger::profile::{Coverage, Timing};
use kscript_debugger::{Config, Debugger, printable};
use kscript_script::{Session, profiles, timing_over};
use serde_json::json;

use crate::arguments::Program;
use crate::report::{self, save};
use crate::{Failure, run};

/// Of a script's devices. Coverage takes them all.
const MAX_PROFILES: usize = 16;

#[derive(Args)]
pub struct Profile {
    #[command(flatten)]
    program: Program,
    /// Parameters of the timing model, such as dma_latency=500,vector_lanes=16,weights.div=20
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = parameter)]
    timing: Vec<(String, i64)>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(Args)]
struct Outputs {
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

fn parameter(text: &str) -> Result<(String, i64), &'static str> {
    let parts = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse::<i64>().ok()?)));
    parts.ok_or("write NAME=N, with a whole number below 2^63")
}

/// What one device's profile comes to. The files are in the order of [`Outputs::paths`].
struct Texts {
    summary: String,
    files: [Option<String>; 4],
}

struct Collection {
    outputs: Outputs,
    /// By the order of loading.
    profiles: Vec<(usize, Texts)>,
    left_out: usize,
    coverage: Coverage,
    failure: Option<Failure>,
}

impl Outputs {
    fn paths(&self) -> [Option<&PathBuf>; 4] {
        [&self.trace, &self.folded, &self.json, &self.html].map(Option::as_ref)
    }
}

/// `out.html`, then `out.2.html`.
fn numbered(path: &Path, number: usize) -> PathBuf {
    match path.extension() {
        _ if number == 1 => path.to_owned(),
        Some(extension) => path.with_extension(format!("{number}.{}", extension.display())),
        None => path.with_extension(number.to_string()),
    }
}

impl Collection {
    fn take(&mut self, number: usize, session: &Session) {
        if self.failure.is_none() && session.debugger().frontier().0 > 0 {
            self.failure = self.profile(number, session).err();
        }
    }

    fn profile(&mut self, number: usize, session: &Session) -> Result<(), Failure> {
        let (mut debugger, outputs) = (session.debugger(), &self.outputs);
        if outputs.lcov.is_some() {
            self.coverage.add(debugger.coverage()?);
        }
        // The devices come in the order in which the script lets go of them, which may vary.
        let last = self.profiles.get(MAX_PROFILES - 1).map(|(last, _)| *last);
        self.left_out += usize::from(last.is_some());
        if last.is_some_and(|last| last < number) {
            return Ok(());
        }
        let profile = debugger.profile(true)?;
        let wants_data = outputs.json.is_some() || outputs.html.is_some();
        let data =
            wants_data.then(|| profiles::report_data(&debugger, &profile)).transpose()?.map(|data| format!("{data}\n"));
        let html = outputs.html.as_ref().and(data.as_ref()).map(|data| report::render("profile.lua", data, "html"));
        let html = html.transpose().map_err(|cause| Failure::Usage(format!("cannot make the HTML report: {cause}")))?;
        let (trace, folded) =
            (outputs.trace.as_ref().map(|_| profile.trace()), outputs.folded.as_ref().map(|_| profile.folded()));
        let texts = Texts { summary: profile.summary(), files: [trace, folded, data, html] };
        self.profiles.insert(self.profiles.partition_point(|(other, _)| *other < number), (number, texts));
        self.profiles.truncate(MAX_PROFILES);
        Ok(())
    }

    /// `false` if nothing has run. A file that cannot be written does not cost the others.
    fn write(&mut self) -> Result<bool, Failure> {
        self.failure.take().map_or(Ok(()), Err)?;
        let count = self.profiles.len();
        for (number, (_, Texts { summary, files })) in (1..).zip(&self.profiles) {
            let title = if count > 1 {
                format!("{}== Device {number} ==\n", if number > 1 { "\n" } else { "" })
            } else {
                String::new()
            };
            kscript_script::print(&format!("{title}{summary}"));
            for (path, text) in
                self.outputs.paths().into_iter().zip(files).filter_map(|(path, text)| path.zip(text.as_ref()))
            {
                let path = numbered(path, number);
                self.failure = self.failure.take().or(save(&path, text).err());
                if count > 1 {
                    _ = writeln!(stderr(), "note: device {number} is in `{}`", printable(&path.to_string_lossy()));
                }
            }
        }
        if self.left_out > 0 {
            _ = writeln!(
                stderr(),
                "warning: only the first {MAX_PROFILES} of the script's {} devices are profiled",
                count + self.left_out
            );
        }
        self.outputs
            .lcov
            .iter()
            .filter(|_| count > 0)
            .try_for_each(|path| report::save_coverage(path, &self.coverage))?;
        self.failure.take().map_or(Ok(count > 0), Err)
    }
}

fn of_program(
    program: Program,
    prepare: impl Fn(&mut Debugger),
    collection: &RefCell<Collection>,
) -> Result<u8, Failure> {
    let mut options = program.device.single()?;
    let has_level = options.flags.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"-O"));
    if kscript_sdk::is_source(&program.files[0]) && !has_level && collection.borrow().outputs.lcov.is_none() {
        _ = writeln!(stderr(), "note: the source is built at -O0: add --flag=-O2 to profile optimised code");
    }
    // The one replay is from the start, and only findings and a script may seek elsewhere.
    if options.checks.is_empty()
        && program.setup.is_none()
        && options.device.history_memory == Config::default().history_memory
    {
        options.device.history_memory = 0;
    }
    let session = run::load(&program.files, program.arguments, options)?;
    prepare(&mut session.debugger());
    let code = run::to_end(&session, program.setup);
    collection.borrow_mut().take(0, &session);
    let code = code?;
    if code != 0 {
        _ = writeln!(stderr(), "the run ended with code {code}");
    }
    Ok(code.min(1))
}

pub fn profile(Profile { program, timing: parameters, outputs }: Profile) -> Result<u8, Failure> {
    let mut timing = json!({ "weights": {} });
    for (name, value) in parameters {
        match name.strip_prefix("weights.") {
            Some(mnemonic) => timing["weights"][mnemonic] = value.into(),
            None if name == "weights" => {
                return Err(Failure::Usage("give a weight as `weights.MNEMONIC=N`".to_owned()));
            }
            None => timing[name] = value.into(),
        }
    }
    timing_over(Timing::default(), timing.clone())
        .map_err(|cause| Failure::Usage(format!("in `--timing`: {cause}")))?;
    let covers = outputs.lcov.is_some();
    let prepare = move |debugger: &mut Debugger| {
        timing_over(debugger.timing().clone(), timing.clone())
            .into_iter()
            .for_each(|timing| debugger.set_timing(timing));
        if covers {
            debugger.keep_coverage();
        }
    };
    let (profiles, coverage) = Default::default();
    let collection = Rc::new(RefCell::new(Collection { outputs, profiles, left_out: 0, coverage, failure: None }));
    let ended = match program.script()? {
        Some(script) => {
            let collection = collection.clone();
            let take = move |number, session: &Session| collection.borrow_mut().take(number, session);
            profiles::each_device(&script, program.arguments, prepare, take).map(|()| 0).map_err(Failure::from)
        }
        None => of_program(program, prepare, &collection),
    };
    match collection.borrow_mut().write()? {
        false if ended.is_ok() => Err(Failure::Usage("nothing has run, so there is nothing to profile".to_owned())),
        _ => ended,
    }
}
