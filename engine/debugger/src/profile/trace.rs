//! Writes a finished profile's timeline in Chrome's trace event format, which Perfetto opens.
//!
//! Each core is a process, each of its tracks is a thread, and a cycle is a nanosecond. It measures nothing itself.

use std::fmt::{self, Write};

use kscript_analysis::profile::{Label, Slice, Stall, Track};
use kscript_machine::CoreId;
use serde_json::{Value, json};

use super::figures::Profile;
use crate::program::ProgramId;

const NOTE: &str = "Times are estimates from kscript's timing model. One nanosecond is one cycle.";
/// A name of more bytes is cut short, which bounds the file's size.
const MAX_NAME: usize = 100;
/// Each core has this many ids, for its process and its threads.
const IDS_PER_CORE: u32 = 100;

/// Shows cycles in the format's unit, which is the microsecond.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Viewers take process and thread 0 for the system's idle task, so the ids start above that.
fn process_id(core: CoreId) -> u32 {
    IDS_PER_CORE * (core.0 + 1)
}

/// Writes the fields that name a track. Viewers want each thread's id to be unique across processes.
fn track_ids(core: CoreId, track: Track) -> String {
    let process = process_id(core);
    format!(r#""pid":{process},"tid":{}"#, process as usize + 1 + track.index())
}

fn title(track: Track) -> String {
    match track {
        Track::Pipe(pipe) => ["Scalar", "Vector", "DMA in", "DMA out"][pipe as usize].to_owned(),
        Track::DmaWaits => "Waits for DMA".to_owned(),
        Track::OtherWaits => "Waits for cores".to_owned(),
        Track::Ranges(0) => "Ranges".to_owned(),
        Track::Ranges(level) => format!("Ranges, level {}", level + 1),
    }
}

fn slice_name(profile: &Profile, core: CoreId, slice: &Slice) -> String {
    let at = |what: &str, site| profile.places.of(site).map_or(what.to_owned(), |place| format!("{what} at {place}"));
    let name = match slice.label {
        Label::Code(entry) => {
            profile.places.function_at(ProgramId(profile.measured().programs[core.index()]), entry).to_owned()
        }
        Label::Transfer(site) => at("transfer", site),
        Label::Stall(Stall::Barrier, site) => at("barrier", site),
        Label::Stall(Stall::Flag, site) => at("flag", site),
        Label::Stall(_, site) => at("wait", site),
        Label::Range(id) => format!("range {id}"),
    };
    name[..name.floor_char_boundary(MAX_NAME)].to_owned() + if slice.count > 1 { " (merged)" } else { "" }
}

/// The elements of the JSON array of events, one on each line. They are written as text, since there may be very many.
#[derive(Default)]
struct Events(String);

impl Events {
    fn add(&mut self, fields: fmt::Arguments) {
        let separator = if self.0.is_empty() { "" } else { "," };
        _ = write!(self.0, "{separator}\n{{{fields}}}");
    }

    /// Names a process or a thread, and gives its place in the viewer's order.
    fn add_metadata(&mut self, of: &str, ids: &str, name: String, sort_index: usize) {
        for (key, value) in [("name", json!(name)), ("sort_index", json!(sort_index))] {
            self.add(format_args!(r#""ph":"M",{ids},"name":"{of}_{key}","args":{{"{key}":{value}}}"#));
        }
    }

    fn add_slice(&mut self, ids: &str, name: String, slice: &Slice) {
        let mut args = format!(r#""cycles":{}"#, slice.busy);
        if slice.bytes > 0 {
            _ = write!(args, r#","bytes":{}"#, slice.bytes);
        }
        if slice.count > 1 {
            _ = write!(args, r#","slices":{}"#, slice.count);
        }
        let (start, duration) = (Microseconds(slice.start), Microseconds(slice.end - slice.start));
        let name = Value::from(name);
        self.add(format_args!(r#""ph":"X",{ids},"ts":{start},"dur":{duration},"name":{name},"args":{{{args}}}"#));
    }

    /// Adds one end of the arrow that leads from a transfer to the wait for it.
    fn add_arrow_end(&mut self, phase: &str, ids: &str, cycle: u64, arrow: usize) {
        let time = Microseconds(cycle);
        self.add(format_args!(r#"{phase},{ids},"ts":{time},"cat":"dma","name":"transfer","id":{arrow}"#));
    }
}

pub(super) fn chrome_trace(profile: &Profile) -> String {
    let timeline = &profile.measured().timeline;
    let mut events = Events::default();
    let mut arrows = 0;
    for (core, _) in profile.cores() {
        let process = format!(r#""pid":{}"#, process_id(core));
        events.add_metadata("process", &process, format!("Core {core} (estimated cycles)"), core.index());
        for (track, slices) in profile.tracks(core) {
            let ids = track_ids(core, track);
            events.add_metadata("thread", &ids, title(track), track.index());
            for slice in slices {
                events.add_slice(&ids, slice_name(profile, core, slice), slice);
            }
        }
        for arrow in timeline.arrows(core) {
            arrows += 1;
            events.add_arrow_end(r#""ph":"s""#, &track_ids(core, Track::Pipe(arrow.pipe)), arrow.from, arrows);
            events.add_arrow_end(r#""ph":"f","bp":"e""#, &track_ids(core, Track::DmaWaits), arrow.to, arrows);
        }
    }
    let about = json!({ "note": NOTE, "cycles": profile.cycles, "merged_within_cycles": timeline.resolution });
    format!("{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[{}\n]}}\n", events.0)
}
