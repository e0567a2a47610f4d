//! What `kscript profile` needs beyond `dbg:profile()`: a script's devices, and the data of the HTML report.

use std::collections::BTreeSet;
use std::path::Path;

use kscript_debugger::Debugger;
use kscript_debugger::profile::{Label, Profile, Slice, Track};
use serde_json::{Map, Value as Json, json};

use crate::host::Host;
use crate::roster::Roster;
use crate::{Ending, Script, Session};

/// The timeline's, each of which is one hexadecimal digit.
const COLUMNS: usize = 1000;
/// A track with more ranges than this gives only its shades.
const MAX_RANGES: usize = 200;

/// Runs a script. `prepare` gets each device as it is loaded, and `take` later, with its number from 0, however the
/// script ends.
pub fn each_device(
    script: &Path,
    arguments: Vec<String>,
    prepare: impl Fn(&mut Debugger) + 'static,
    take: impl Fn(usize, &Session) + 'static,
) -> Result<(), Ending> {
    let roster = Roster::new(prepare, take);
    let host = Host { script: script.to_owned(), arguments, roster: Some(roster.clone()), ..Host::default() };
    let ran = Script::run_under(host, None);
    roster.close();
    ran?.conclude()
}

/// How much of each column the slices fill, from 0 to f. Only a column with nothing in it is 0.
fn shades(slices: &[Slice], cycles: u64) -> String {
    let (mut filled, scale) = ([0.0; COLUMNS], COLUMNS as f64 / cycles as f64);
    for slice in slices {
        let (start, end) = (slice.start as f64 * scale, slice.end as f64 * scale);
        let density = slice.busy as f64 / (slice.end - slice.start) as f64;
        for (column, filled) in filled.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
            *filled += density * (end.min(column as f64 + 1.0) - start.max(column as f64));
        }
    }
    let digit = |filled: f64| if filled < 1e-6 { 0 } else { ((filled * 15.0).round() as u32).clamp(1, 15) };
    filled.into_iter().filter_map(|filled| char::from_digit(digit(filled), 16)).collect()
}

fn track(track: Track, slices: &[Slice], cycles: u64) -> Json {
    let name = match track {
        Track::Pipe(pipe) => pipe.name(),
        Track::DmaWaits => "dma_waits",
        Track::OtherWaits => "other_waits",
        Track::Ranges(_) => "ranges",
    };
    let range = |slice: &Slice| match slice.label {
        Label::Range(id) if slice.count == 1 && slices.len() <= MAX_RANGES => {
            Some(json!({ "id": id, "start": slice.start, "cycles": slice.busy }))
        }
        _ => None,
    };
    let mut track = json!({ "name": name, "shades": shades(slices, cycles) });
    slices.iter().map(range).collect::<Option<Json>>().into_iter().for_each(|ranges| track["ranges"] = ranges);
    track
}

/// What `dbg:profile()` gives, with the timeline and the sources.
pub fn report_data(debugger: &Debugger, profile: &Profile) -> Result<Json, Ending> {
    let mut data = crate::api::profile_json(profile)?;
    let tracks =
        |core| profile.tracks(core).map(|(kind, slices)| track(kind, slices, profile.cycles)).collect::<Json>();
    data["timeline"] = profile.cores().map(|(core, _)| json!({ "core": core.0, "tracks": tracks(core) })).collect();
    let files: BTreeSet<_> =
        profile.places.lines.iter().map(|line| &line.place.file).map(|it| (&it.name, &it.path)).collect();
    let source = |(name, path): (&String, &std::path::PathBuf)| {
        Some((name.clone(), debugger.source(&path.to_string_lossy()).ok()?.into()))
    };
    data["sources"] = files.into_iter().filter_map(source).collect::<Map<_, _>>().into();
    data["dma_share"] = profile.timing.share(profile.device_cores).into();
    data["version"] = 1.into();
    Ok(data)
}
