//! The editor's breakpoints: on lines, functions, instructions, data and findings. This part does not run the program.
//!
//! The editor sends a whole group, such as one file's breakpoints, whenever one of them changes. Those that are
//! unchanged are kept, so that they keep their hit counts.

mod hit_condition;
mod hits;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use kscript_api::Session;
use kscript_debugger::{Address, BreakpointId, Debugger, ObjectRole, Trigger, Watched, Where};
use serde_json::{Value, json};

use crate::launch::Mode;
use crate::protocol::{Answer, Client, Event, Fields, Outbox, Refusal, Result};
use crate::views::memory::MemoryReference;
use crate::views::{Sources, Stack, Variables};
use hit_condition::HitCondition;
use hits::HitHandler;

/// A set of breakpoints that one request replaces.
#[derive(PartialEq, Eq, Hash)]
enum Group {
    /// The breakpoints on the lines of one file, which is named as the editor names it.
    Lines {
        path: String,
        reference: u64,
    },
    Functions,
    Instructions,
    Data,
}

struct Entry {
    /// The breakpoint as the editor described it.
    requested: Value,
    id: BreakpointId,
    /// Whether the editor was last told that the breakpoint waits for a library.
    is_pending: Cell<bool>,
}

/// Sets one breakpoint in the debugger, at the place that the editor's description of it names.
type Placer<'a> = &'a dyn Fn(&mut Debugger, &Value, Trigger) -> Result<BreakpointId>;

pub(crate) struct Breakpoints {
    session: Session,
    client: Client,
    outbox: Outbox,
    mode: Mode,
    groups: HashMap<Group, Vec<Entry>>,
}

impl Breakpoints {
    pub fn new(session: Session, client: Client, outbox: Outbox, mode: Mode) -> Self {
        Self { session, client, outbox, mode, groups: HashMap::new() }
    }

    pub fn set_on_lines(&mut self, arguments: &Value, sources: &mut Sources) -> Answer {
        let source = &arguments["source"];
        let group = Group::Lines {
            path: source["path"].to_string(),
            reference: source["sourceReference"].as_u64().unwrap_or(0),
        };
        // An older editor sends only a list of line numbers.
        let bare_lines: Vec<_> = arguments.list("lines").iter().map(|line| json!({ "line": line })).collect();
        let requests = arguments["breakpoints"].as_array().unwrap_or(&bare_lines);
        // An unknown file fails each breakpoint and not the request, so that the editor shows the reason beside each.
        let file = sources.program_file(source);
        let client = self.client;
        // The file may be one of a library that has not been loaded yet.
        let is_dynamic = self.session.debugger().objects().iter().any(|object| object.role == ObjectRole::Loader);
        self.replace(group, requests, sources, &|debugger, requested, trigger| {
            let line = client.debugger_line(requested.unsigned("line")?);
            let add = |file: &str| debugger.add_breakpoint(Where::Named(&format!("{file}:{line}")), trigger);
            match &file {
                Ok(file) => Ok(add(file)?),
                Err(Refusal(why)) if is_dynamic && let Ok(path) = source.text("path") => {
                    add(&Client::parse_path(path).to_string_lossy()).map_err(|error| format!("{why}: {error}").into())
                }
                Err(Refusal(why)) => Err(why.into()),
            }
        })
    }

    pub fn set_on_functions(&mut self, arguments: &Value, sources: &mut Sources) -> Answer {
        self.replace(Group::Functions, arguments.list("breakpoints"), sources, &|debugger, requested, trigger| {
            Ok(debugger.add_breakpoint(Where::Named(requested.text("name")?), trigger)?)
        })
    }

    pub fn set_on_instructions(&mut self, arguments: &Value, sources: &mut Sources) -> Answer {
        self.replace(Group::Instructions, arguments.list("breakpoints"), sources, &|debugger, requested, trigger| {
            let address = MemoryReference::read(requested, "instructionReference")?.address();
            Ok(debugger.add_breakpoint(Where::Address(address), trigger)?)
        })
    }

    /// Sets watchpoints. Each has a `dataId` that [`Self::data_info`] made.
    pub fn set_on_data(&mut self, arguments: &Value, sources: &mut Sources) -> Answer {
        self.replace(Group::Data, arguments.list("breakpoints"), sources, &|debugger, requested, trigger| {
            let parts: Vec<_> = requested.text("dataId")?.splitn(3, ' ').collect();
            let [address, size, name] = parts[..] else { return Err("this `dataId` did not come from kscript".into()) };
            let watched = Watched::Named(name, Address(address.parse()?), size.parse()?);
            let access = requested.text("accessType").unwrap_or("write");
            let on_read = access != "write";
            let on_write = access != "read";
            Ok(debugger.add_watchpoint(watched, on_read, on_write, trigger)?)
        })
    }

    /// Says whether a variable or an expression can be watched, and if so gives the `dataId` by which to watch it.
    pub fn data_info(&self, arguments: &Value, stack: &Stack, variables: &Variables) -> Answer {
        let name = arguments.text("name")?;
        Ok(match self.data_id(name, arguments, stack, variables) {
            Ok(id) => json!({
                "dataId": id,
                "description": name,
                "accessTypes": ["write", "read", "readWrite"],
                "canPersist": false,
            }),
            Err(Refusal(why)) => json!({ "dataId": null, "description": why }),
        })
    }

    /// Makes a `dataId`, which is a value's address, size and name with spaces between them.
    fn data_id(&self, name: &str, arguments: &Value, stack: &Stack, variables: &Variables) -> Result<String> {
        let handle = match arguments["variablesReference"].as_u64() {
            Some(parent @ 1..) => variables.child_value(parent, name)?,
            _ => {
                let frame = stack.select_frame(arguments)?;
                self.session.debugger().value(frame.as_ref(), name)?
            }
        };
        let address = handle.address().ok_or(format!("`{name}` is not in memory, so it cannot be watched"))?;
        Ok(format!("{} {} {name}", address.0, self.session.debugger().size(&handle)?))
    }

    /// Answers `setExceptionBreakpoints`, whose one filter says whether a finding of the checks stops the run.
    pub fn set_on_findings(&self, arguments: &Value) -> Answer {
        let is_wanted = arguments.list("filters").contains(&"findings".into());
        let mut debugger = self.session.debugger();
        if is_wanted && !debugger.is_checking() && !debugger.is_remote() {
            self.outbox.print("console", "The checks are off, so no finding will stop the run.\n");
        }
        debugger.set_stop_on_finding(is_wanted && self.mode != Mode::NoDebug);
        Ok(json!({}))
    }

    /// Returns the protocol's reason for a stop at this breakpoint.
    pub fn stop_reason(&self, id: BreakpointId) -> &'static str {
        match self.groups.iter().find(|(_, entries)| entries.iter().any(|entry| entry.id == id)) {
            Some((Group::Functions, _)) => "function breakpoint",
            Some((Group::Instructions, _)) => "instruction breakpoint",
            _ => "breakpoint",
        }
    }

    /// Tells the editor of its breakpoints that a console command has deleted, and forgets them.
    pub fn report_deletions(&mut self) {
        for entries in self.groups.values_mut() {
            for entry in entries.extract_if(.., |entry| self.session.debugger().breakpoint(entry.id).is_deleted) {
                let body = json!({ "reason": "removed", "breakpoint": { "id": entry.id.0, "verified": false } });
                self.outbox.send_after_response(Event::new("breakpoint", body));
            }
        }
    }

    /// Makes an event for each pending breakpoint whose library has come since the last call.
    pub fn take_verified(&self, sources: &mut Sources) -> Vec<Event> {
        let mut verified: Vec<_> = self.groups.values().flatten().filter(|entry| entry.is_pending.get()).collect();
        verified.retain(|entry| !self.session.debugger().breakpoint(entry.id).is_pending());
        verified.sort_by_key(|entry| entry.id.0);
        let event = |entry: &Entry| {
            entry.is_pending.set(false);
            let breakpoint = self.describe(&entry.requested, entry.id, sources);
            Event::new("breakpoint", json!({ "reason": "changed", "breakpoint": breakpoint }))
        };
        verified.into_iter().map(event).collect()
    }

    /// Makes a group hold exactly the breakpoints in `requests`, and answers with where each is or why it has failed.
    fn replace(&mut self, group: Group, requests: &[Value], sources: &mut Sources, place: Placer) -> Answer {
        let old = self.groups.remove(&group).unwrap_or_default();
        let (mut reusable, unwanted): (Vec<_>, Vec<_>) =
            old.into_iter().partition(|entry| requests.contains(&entry.requested));
        // These go first, since a remote target may have room for only a few breakpoints.
        self.delete(unwanted);
        let mut entries = Vec::new();
        let mut answers = Vec::new();
        for requested in requests {
            let id = match reusable.iter().position(|entry| entry.requested == *requested) {
                Some(index) => Ok(reusable.remove(index).id),
                None => self.add(requested, place),
            };
            match id {
                Ok(id) => {
                    let is_pending = self.session.debugger().breakpoint(id).is_pending().into();
                    entries.push(Entry { requested: requested.clone(), id, is_pending });
                    answers.push(self.describe(requested, id, sources));
                }
                Err(Refusal(why)) => {
                    let line = requested["line"].as_u64();
                    answers.push(json!({ "verified": false, "reason": "failed", "message": why, "line": line }));
                }
            }
        }
        // Any that are left were duplicates, of which the editor now wants fewer.
        self.delete(reusable);
        self.groups.insert(group, entries);
        self.session.pass_warnings();
        Ok(json!({ "breakpoints": answers }))
    }

    fn delete(&self, entries: Vec<Entry>) {
        for entry in entries {
            _ = self.session.debugger().delete(entry.id);
        }
    }

    /// Sets one breakpoint, with its condition, hit count and log message.
    fn add(&self, requested: &Value, place: Placer) -> Result<BreakpointId> {
        if self.mode == Mode::NoDebug {
            return Err("breakpoints are off, since the program was started without debugging".into());
        }
        let field = |name| requested[name].as_str().filter(|text| !text.trim().is_empty());
        let hit_condition = field("hitCondition").map(HitCondition::parse).transpose()?;
        let log_message = field("logMessage").map(str::to_owned);
        let trigger = Trigger {
            condition: field("condition").map(str::to_owned),
            has_callback: hit_condition.is_some() || log_message.is_some(),
            ..Trigger::default()
        };
        let id = place(&mut self.session.debugger(), requested, trigger)?;
        let handler = RefCell::new(HitHandler::new(hit_condition, log_message, self.session.debugger().time()));
        let outbox = self.outbox.clone();
        self.session.on_hit(id, move |session, frame| handler.borrow_mut().on_hit(session, frame, &outbox));
        Ok(id)
    }

    /// Describes a breakpoint that is set, with the line that it has landed on.
    fn describe(&self, requested: &Value, id: BreakpointId, sources: &mut Sources) -> Value {
        if let Some(why) = self.session.debugger().why_pending(id) {
            let line = requested["line"].as_u64();
            return json!({ "id": id.0, "verified": false, "reason": "pending", "message": why, "line": line });
        }
        let sites = self.session.debugger().sites(id);
        let Some(first) = sites.first() else { return json!({ "id": id.0, "verified": true }) };
        // In optimised code the first site may belong to another line as well, so the line that was asked for wins.
        let mut lines = sites.iter().filter_map(|site| site.line);
        let line = lines.find(|&line| requested["line"] == self.client.editor_line(line)).or(first.line);
        json!({
            "id": id.0,
            "verified": true,
            "line": line.map(|line| self.client.editor_line(line)),
            "source": first.file.as_ref().map(|file| sources.describe(file)),
            "instructionReference": first.address.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Listener, crew};

    #[test]
    fn an_unchanged_breakpoint_is_kept_and_a_bad_one_fails_alone() {
        let session = crew();
        let mut sources = Sources::new(session.clone(), Client::default());
        let mut breakpoints =
            Breakpoints::new(session.clone(), Client::default(), Listener::default().outbox(), Mode::Debug);
        let mut set = |names: [&str; 2]| {
            let arguments = json!({ "breakpoints": names.map(|name| json!({ "name": name })) });
            breakpoints.set_on_functions(&arguments, &mut sources).unwrap()["breakpoints"].take()
        };
        let first = set(["work", "square"]);
        let second = set(["square", "missing"]);
        assert_eq!((&first[1]["line"], &second[0]), (&json!(25), &first[1]));
        assert_eq!(second[1]["verified"], false);

        let stop = session.perform(kscript_debugger::Motion::Resume).ok().unwrap();
        assert_eq!(stop.place.unwrap().function(), Some("square"));
        assert_eq!(breakpoints.stop_reason(stop.breakpoint.unwrap()), "function breakpoint");
    }
}
