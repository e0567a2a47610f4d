//! Threads, frames and their sources.

use std::path::{Path, PathBuf};

use kscript_debugger::{Status, printable};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::adapter::{Adapter, numbered, thread};
use crate::request::{Answer, Fields, Result};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

impl Adapter {
    pub fn threads(&mut self) -> Answer {
        let cores = self.session.debugger().cores()?;
        let threads = cores.iter().filter(|core| core.status != Status::Idle).map(|core| {
            let state = match core.status {
                Status::Ready => None,
                Status::Done => Some("done"),
                _ => Some("waiting"),
            };
            let notes: Vec<_> =
                Some(&*core.group).filter(|&group| group != "default").into_iter().chain(state).collect();
            let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
            json!({ "id": thread(core.id), "name": printable(&format!("core {}{notes}", core.id)) })
        });
        Ok(json!({ "threads": threads.collect::<Vec<_>>() }))
    }

    /// A file that is nowhere on disk, as the header is not, gets a number by which its text is asked for.
    pub fn source(&mut self, file: &str) -> Value {
        let name = printable(file.rsplit('/').next().unwrap_or(file));
        let found = self.paths.get(file).cloned().or_else(|| self.session.debugger().source_path(file));
        // An editor takes two spellings of a path for two files.
        let plain = |path: PathBuf| {
            if path.iter().any(|part| part == "..") { path.canonicalize() } else { std::path::absolute(path) }
        };
        if let Some(path) = found.and_then(|path| plain(path).ok()) {
            let path = path.to_string_lossy();
            let path = if self.client.uses_uris {
                format!("file://{}", utf8_percent_encode(&path, IN_URI))
            } else {
                path.into_owned()
            };
            return json!({ "name": name, "path": path });
        }
        let index = self
            .sources
            .iter()
            .position(|known| known == file)
            .unwrap_or_else(|| (self.sources.len(), self.sources.push(file.to_owned())).0);
        json!({ "name": name, "sourceReference": index + 1, "presentationHint": "deemphasize" })
    }

    /// The name by which the program knows one of the editor's files. Failing the very file, it is one of that name which
    /// the debugger cannot find.
    pub fn file_of(&mut self, source: &Value) -> Result<String> {
        if let Some(file) = source["sourceReference"].as_u64().and_then(|number| numbered(&self.sources, number)) {
            return Ok(file.clone());
        }
        let text = source.text("path")?;
        let path = PathBuf::from(
            &*text.strip_prefix("file://").map_or(text.into(), |uri| percent_decode_str(uri).decode_utf8_lossy()),
        );
        let (debugger, real) = (self.session.debugger(), path.canonicalize().ok());
        let mut files = debugger.source_files();
        files.retain(|file| {
            [Some(&path), real.as_ref()].iter().flatten().any(|path| path.file_name() == Path::new(file).file_name())
        });
        let is_same = |file: &&String| {
            real.is_some() && debugger.source_path(file).and_then(|found| found.canonicalize().ok()) == real
        };
        let shared = |file: &&String| {
            Path::new(file).iter().rev().zip(path.iter().rev()).take_while(|(ours, theirs)| ours == theirs).count()
        };
        let lost = files.iter().filter(|file| debugger.source_path(file).is_none()).max_by_key(shared);
        let file = files
            .iter()
            .find(is_same)
            .or(lost)
            .ok_or_else(|| format!("`{}` is not one of the program's sources", path.display()))?;
        self.paths.insert(file.clone(), path);
        Ok(file.clone())
    }

    pub fn source_text(&mut self, arguments: &Value) -> Answer {
        let file = self.file_of(if arguments["source"].is_object() { &arguments["source"] } else { arguments })?;
        Ok(json!({ "content": self.session.debugger().source(&file)?.join("\n") }))
    }

    /// It starts at the core's place, since the frames within the header and its runtime are not the user's.
    pub fn stack(&mut self, arguments: &Value) -> Answer {
        let (core, mut debugger) = (self.core(arguments)?, self.session.debugger());
        let focus = debugger.focus();
        let own = self
            .session
            .last_stop()
            .filter(|(_, stop)| stop.core == core && stop.time == debugger.time() && stop.finding.is_some());
        let first = own
            .and_then(|(_, stop)| stop.place)
            .map_or_else(|| debugger.place(core), |place| Ok(Some(place)))?
            .map_or(0, |place| place.index);
        debugger.set_focus(core);
        let frames = debugger.backtrace();
        debugger.set_focus(focus);
        drop(debugger);
        let frames: Vec<_> = frames?.into_iter().skip(first).collect();
        let [start, levels] = ["startFrame", "levels"].map(|name| arguments[name].as_u64().unwrap_or(0) as usize);
        let [line_shift, column_shift] = self.client.shifts;
        let shown = frames.iter().skip(start).take(if levels == 0 { usize::MAX } else { levels }).map(|frame| {
            self.frames.push(frame.clone());
            let source = frame.file().filter(|_| frame.line().is_some()).map(|file| self.source(file));
            json!({
                "id": self.frames.len(),
                "name": printable(&frame.function().map_or(frame.pc.to_string(), str::to_owned)),
                "line": frame.line().unwrap_or(0).saturating_sub(line_shift),
                "column": frame.column().unwrap_or(source.is_some().into()).saturating_sub(column_shift),
                "instructionPointerReference": frame.pc.to_string(),
                "presentationHint": source.is_none().then_some("subtle"),
                "source": source,
            })
        });
        Ok(json!({ "stackFrames": shown.collect::<Vec<_>>(), "totalFrames": frames.len() }))
    }
}
