//! The timeline in Chrome's trace event format, which Perfetto opens. A cycle is written as a nanosecond.

use std::fmt::{self, Write};

use kscript_analysis::profile::{Label, Pipe, Slice, Stall, Track};
use kscript_machine::CoreId;
use serde_json::{Value, json};

use super::Profile;

const NOTE: &str = "Times are estimates from kscript's timing model. One nanosecond is one cycle.";
/// A longer name is cut short, which bounds the file's size.
const MAX_NAME: usize = 100;

/// The format's unit is the microsecond.
struct Micro(u64);

impl fmt::Display for Micro {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Viewers take process and thread 0 for the system's idle task, and want each thread's id to be the only one.
fn ids(core: CoreId, track: Track) -> (u32, String) {
    let process = 100 * (core.0 + 1);
    (process, format!(r#""pid":{process},"tid":{}"#, process as usize + 1 + track.index()))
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

impl Profile {
    fn slice_name(&self, slice: &Slice) -> String {
        let at = |what: &str, site| self.places.of(site).map_or(what.to_owned(), |place| format!("{what} at {place}"));
        let name = match slice.label {
            Label::Code(entry) => self.places.function_at(entry).to_owned(),
            Label::Transfer(site) => at("transfer", site),
            Label::Stall(Stall::Barrier, site) => at("barrier", site),
            Label::Stall(Stall::Flag, site) => at("flag", site),
            Label::Stall(_, site) => at("wait", site),
            Label::Range(id) => format!("range {id}"),
        };
        name[..name.floor_char_boundary(MAX_NAME)].to_owned() + if slice.count > 1 { " (merged)" } else { "" }
    }

    pub fn trace(&self) -> String {
        let timeline = &self.measured.timeline;
        let about = json!({ "note": NOTE, "cycles": self.cycles, "merged_within_cycles": timeline.resolution });
        let mut text = format!(r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#);
        let (mut comma, mut arrows) = ("", 0);
        let mut event =
            |fields: fmt::Arguments| _ = write!(text, "{}\n{{{fields}}}", std::mem::replace(&mut comma, ","));
        for (core, _) in self.cores() {
            let (process, _) = ids(core, Track::Pipe(Pipe::Scalar));
            let about = [("name", json!(format!("Core {core} (estimated cycles)"))), ("sort_index", json!(core.0))];
            for (key, value) in about {
                event(format_args!(r#""ph":"M","pid":{process},"name":"process_{key}","args":{{"{key}":{value}}}"#));
            }
            for (track, slices) in self.tracks(core) {
                let (_, ids) = ids(core, track);
                for (key, value) in [("name", json!(title(track))), ("sort_index", json!(track.index()))] {
                    event(format_args!(r#""ph":"M",{ids},"name":"thread_{key}","args":{{"{key}":{value}}}"#));
                }
                for slice in slices {
                    let (name, ts, dur) =
                        (Value::from(self.slice_name(slice)), Micro(slice.start), Micro(slice.end - slice.start));
                    let mut args = format!(r#""cycles":{}"#, slice.busy);
                    args.extend((slice.bytes > 0).then(|| format!(r#","bytes":{}"#, slice.bytes)));
                    args.extend((slice.count > 1).then(|| format!(r#","slices":{}"#, slice.count)));
                    event(format_args!(r#""ph":"X",{ids},"ts":{ts},"dur":{dur},"name":{name},"args":{{{args}}}"#));
                }
            }
            for arrow in timeline.arrows(core) {
                arrows += 1;
                let ends =
                    [(r#""s""#, Track::Pipe(arrow.pipe), arrow.from), (r#""f","bp":"e""#, Track::DmaWaits, arrow.to)];
                for (phase, track, cycle) in ends {
                    let ((_, ids), ts) = (ids(core, track), Micro(cycle));
                    event(format_args!(r#""ph":{phase},{ids},"ts":{ts},"cat":"dma","name":"transfer","id":{arrows}"#));
                }
            }
        }
        text + "\n]}\n"
    }
}
