//! Writes a profile as the JSON that its HTML report is made from: what `dbg:profile()` gives, a timeline and the
//! sources.

use std::collections::BTreeSet;

use kscript_api::profile_json;
use kscript_debugger::Debugger;
use kscript_debugger::profile::{Label, Profile, Slice, Track};
use serde_json::{Map, Value as Json, json};

/// The timeline is divided into this many columns.
const COLUMNS: usize = 1000;
/// A column's shade is one hexadecimal digit, so this is that of a full column.
const FULL_SHADE: u32 = 0xf;
/// A column that is filled less than this counts as empty, since that is only an error of rounding.
const NEGLIGIBLE: f64 = 1e-6;
/// A track with more trace ranges than this gives only its shades.
const MAX_RANGES: usize = 200;

/// Gives one digit for each column, which says how much of it the slices fill. Only a column with nothing in it is 0.
fn shades(slices: &[Slice], total_cycles: u64) -> String {
    let columns_per_cycle = COLUMNS as f64 / total_cycles as f64;
    let mut filled = [0.0; COLUMNS];
    for slice in slices {
        let start = slice.start as f64 * columns_per_cycle;
        let end = slice.end as f64 * columns_per_cycle;
        let density = slice.busy as f64 / (slice.end - slice.start) as f64;
        for (column, filled) in filled.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
            let overlap = end.min(column as f64 + 1.0) - start.max(column as f64);
            *filled += density * overlap;
        }
    }
    let shade = |filled: f64| {
        if filled < NEGLIGIBLE { 0 } else { ((filled * f64::from(FULL_SHADE)).round() as u32).clamp(1, FULL_SHADE) }
    };
    filled.into_iter().filter_map(|filled| char::from_digit(shade(filled), 16)).collect()
}

/// Lists a track's trace ranges one by one. The result is `None` if there are too many, or if a slice is anything else.
fn ranges(slices: &[Slice]) -> Option<Json> {
    if slices.len() > MAX_RANGES {
        return None;
    }
    let range = |slice: &Slice| match slice.label {
        Label::Range(id) if slice.count == 1 => Some(json!({ "id": id, "start": slice.start, "cycles": slice.busy })),
        _ => None,
    };
    slices.iter().map(range).collect()
}

fn track_json(track: Track, slices: &[Slice], total_cycles: u64) -> Json {
    let name = match track {
        Track::Pipe(pipe) => pipe.name(),
        Track::DmaWaits => "dma_waits",
        Track::OtherWaits => "other_waits",
        Track::Ranges(_) => "ranges",
    };
    let mut json = json!({ "name": name, "shades": shades(slices, total_cycles) });
    if let Some(ranges) = ranges(slices) {
        json["ranges"] = ranges;
    }
    json
}

/// Maps the name of each source file that ran to its lines. A file that cannot be read is left out.
fn sources(debugger: &Debugger, profile: &Profile) -> Map<String, Json> {
    let files = profile.places.lines.iter().map(|line| &line.place.file);
    let mut sources = Map::new();
    for (name, path) in files.map(|file| (&file.name, &file.path)).collect::<BTreeSet<_>>() {
        if let Ok(lines) = debugger.source(&path.to_string_lossy()) {
            sources.insert(name.clone(), lines.into());
        }
    }
    sources
}

/// Gives the data that `kscript profile --json` writes.
pub fn profile_data(debugger: &Debugger, profile: &Profile) -> Json {
    let timeline = profile.cores().map(|(core, _)| {
        let tracks = profile.tracks(core).map(|(track, slices)| track_json(track, slices, profile.cycles));
        json!({ "core": core.0, "tracks": tracks.collect::<Json>() })
    });
    let mut data = profile_json(profile);
    data["timeline"] = timeline.collect();
    data["sources"] = sources(debugger, profile).into();
    data["dma_share"] = profile.timing.share(profile.device_cores).into();
    data["version"] = 1.into();
    data
}
