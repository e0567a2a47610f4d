//! Shows the program's executable and shared libraries as the protocol's modules.

use kscript_api::Session;
use kscript_debugger::{MappedObject, printable};
use serde_json::{Value, json};

use crate::protocol::{Answer, Event};

pub(crate) struct Modules {
    session: Session,
    /// The editor has been told of this many. The debugger's list only grows, and a module's id is its place there.
    announced: usize,
}

impl Modules {
    pub fn new(session: Session) -> Self {
        Self { session, announced: 0 }
    }

    /// Answers `modules` with a range of all the objects that the run has mapped so far.
    pub fn list(&self, arguments: &Value) -> Answer {
        let objects = self.session.debugger().objects();
        let start = arguments["startModule"].as_u64().unwrap_or(0) as usize;
        let count =
            arguments["moduleCount"].as_u64().filter(|&count| count > 0).map_or(usize::MAX, |count| count as usize);
        let shown: Vec<_> = objects.iter().enumerate().skip(start).take(count).map(describe).collect();
        Ok(json!({ "modules": shown, "totalModules": objects.len() }))
    }

    /// Makes an event for each object that has come since the last call. A program with no libraries has none.
    pub fn take_events(&mut self) -> Vec<Event> {
        let objects = self.session.debugger().objects();
        if objects.len() <= 1 {
            return Vec::new();
        }
        let new = objects.iter().enumerate().skip(std::mem::replace(&mut self.announced, objects.len()));
        new.map(|object| Event::new("module", json!({ "reason": "new", "module": describe(object) }))).collect()
    }
}

fn describe((index, object): (usize, &MappedObject)) -> Value {
    let name = object.name();
    let path = object.file.host_path().map_or(name.clone(), |path| path.to_string_lossy());
    json!({
        "id": index + 1,
        "name": printable(name.rsplit('/').next().unwrap_or_default()),
        "path": printable(&path),
        "addressRange": format!("{:#x}-{:#x}", object.span.start, object.span.end),
    })
}
