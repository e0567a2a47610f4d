//! The editor's breakpoints of each kind. It sends all of a group whenever one changes, and the others keep their counts.

use std::cell::RefCell;
use std::collections::BTreeSet;

use kscript_debugger::{Address, BreakpointId, Debugger, Frame, Style, Time, Trigger, Watched, Where};
use kscript_script::Session;
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::code::reference;
use crate::request::{Answer, Fields, Refusal, Result};

/// Each as the editor gave it.
pub(crate) type Group = Vec<(Value, BreakpointId)>;

const FUNCTIONS: &str = "function breakpoint";
const INSTRUCTIONS: &str = "instruction breakpoint";
const DATA: &str = "data breakpoint";

/// Whether the hit with this number, from 1, is acted on.
fn hit_test(text: &str) -> Result<impl Fn(u64) -> bool + use<>> {
    let digits = text.trim_start_matches(|letter| "<=>% ".contains(letter));
    let test: Option<fn(u64, u64) -> bool> = match text[..text.len() - digits.len()].trim() {
        "" | ">=" => Some(|hits, count| hits >= count),
        ">" => Some(|hits, count| hits > count),
        "=" | "==" => Some(|hits, count| hits == count),
        "<" => Some(|hits, count| hits < count),
        "<=" => Some(|hits, count| hits <= count),
        "%" => Some(u64::is_multiple_of),
        _ => None,
    };
    let (test, count) =
        test.zip(digits.trim().parse().ok()).ok_or("write a hit count as `5`, `== 5`, `> 5`, `< 5` or `% 5`")?;
    Ok(move |hits| test(hits, count))
}

/// With each `{expression}` replaced by its value.
fn log_line(session: &Session, frame: &Frame, mut rest: &str) -> String {
    let mut line = String::new();
    while let Some((before, (expression, after))) =
        rest.split_once('{').and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        let value = session.debugger().value(Some(frame), expression).map_err(Refusal::from);
        let shown = value.and_then(|value| Ok(session.format(&value, Style::default())?));
        line += &format!(
            "{before}{}",
            shown.unwrap_or_else(|Refusal(why)| format!("<{}>", why.lines().next().unwrap_or_default()))
        );
        rest = after;
    }
    format!("{line}{rest}\n")
}

/// A hit is counted and logged once, however often the run passes it, and in whichever direction.
struct Tally {
    count: u64,
    /// Hits before this have been counted, or came before the breakpoint.
    next: Time,
    stops: BTreeSet<Time>,
}

impl Tally {
    /// Its number, if it is new.
    fn count(&mut self, debugger: &Debugger) -> Option<u64> {
        let now = debugger.time();
        // A change in the past has then dropped the hits that were counted.
        if debugger.frontier().after(1) < self.next {
            self.next = now;
            self.stops.split_off(&now);
        }
        (now >= self.next || debugger.is_remote()).then(|| {
            (self.count, self.next) = (self.count + 1, now.after(1));
            self.count
        })
    }
}

type Place<'a> = &'a dyn Fn(&mut Debugger, &Value, Trigger) -> Result<BreakpointId>;

impl Adapter {
    /// As the reason for a stop.
    pub fn kind_of(&self, id: BreakpointId) -> &'static str {
        let has = |name: &&str| self.groups.get(*name).is_some_and(|group| group.iter().any(|(_, own)| *own == id));
        [FUNCTIONS, INSTRUCTIONS].into_iter().find(has).unwrap_or("breakpoint")
    }

    fn add(&mut self, wanted: &Value, place: Place) -> Result<BreakpointId> {
        if self.only_runs {
            return Err("this is a run without debugging".into());
        }
        let given = |name| wanted.text(name).ok().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        let (test, message) = (given("hitCondition").as_deref().map(hit_test).transpose()?, given("logMessage"));
        let has_callback = test.is_some() || message.is_some();
        let id = place(
            &mut self.session.debugger(),
            wanted,
            Trigger { condition: given("condition"), has_callback, ..Trigger::default() },
        )?;
        let (outbox, tally) = (
            self.outbox.clone(),
            RefCell::new(Tally { count: 0, next: self.session.debugger().time(), stops: BTreeSet::new() }),
        );
        self.session.on_hit(id, move |session, frame| {
            let (mut tally, now) = (tally.borrow_mut(), session.debugger().time());
            let Some(number) = tally.count(&session.debugger()) else { return tally.stops.contains(&now) };
            let counts = test.as_ref().is_none_or(|test| test(number));
            message
                .iter()
                .filter(|_| counts)
                .for_each(|message| outbox.print("console", &log_line(session, frame, message)));
            let stops = counts && message.is_none();
            tally.stops.extend(stops.then_some(now));
            stops
        });
        Ok(id)
    }

    fn placed(&mut self, wanted: &Value, id: BreakpointId) -> Value {
        let sites = self.session.debugger().sites(id);
        let Some(site) = sites.first() else { return json!({ "id": id.0, "verified": true }) };
        // An optimised line's first instruction may belong to another, too.
        let shift = self.client.shifts[0];
        let is_asked = |line: &u32| wanted["line"] == line.saturating_sub(shift);
        let line = sites
            .iter()
            .filter_map(|site| site.line)
            .find(is_asked)
            .or(site.line)
            .map(|line| line.saturating_sub(shift));
        let source = site.file.as_ref().map(|file| self.source(file));
        json!({ "id": id.0, "verified": true, "line": line, "source": source, "instructionReference": site.address.to_string() })
    }

    fn replace(&mut self, name: &str, all: &[Value], place: Place) -> Answer {
        let (mut old, mut new, mut answers) = (self.groups.remove(name).unwrap_or_default(), Group::new(), Vec::new());
        // First, since a remote target may have room for only a few.
        old.extract_if(.., |(known, _)| !all.contains(known))
            .for_each(|(_, id)| _ = self.session.debugger().delete(id));
        for wanted in all {
            let kept = old.iter().position(|(known, _)| known == wanted).map(|at| old.remove(at).1);
            answers.push(match kept.map_or_else(|| self.add(wanted, place), Ok) {
                Ok(id) => (new.push((wanted.clone(), id)), self.placed(wanted, id)).1,
                Err(Refusal(why)) => {
                    json!({ "verified": false, "reason": "failed", "message": why, "line": wanted["line"].as_u64() })
                }
            });
        }
        old.into_iter().for_each(|(_, id)| _ = self.session.debugger().delete(id));
        self.groups.insert(name.to_owned(), new);
        self.session.pass_warnings();
        Ok(json!({ "breakpoints": answers }))
    }

    /// Tells the editor of those that the console has deleted.
    pub fn notice_deletions(&mut self) {
        for group in self.groups.values_mut() {
            for (_, id) in group.extract_if(.., |(_, id)| self.session.debugger().breakpoint(*id).is_deleted) {
                self.outbox.after_response(
                    "breakpoint",
                    json!({ "reason": "removed", "breakpoint": { "id": id.0, "verified": false } }),
                );
            }
        }
    }

    pub fn set_line_breakpoints(&mut self, arguments: &Value) -> Answer {
        let (source, shift) = (&arguments["source"], u64::from(self.client.shifts[0]));
        let (file, lines) = (
            self.file_of(source),
            arguments.list("lines").iter().map(|line| json!({ "line": line })).collect::<Vec<_>>(),
        );
        let all = arguments["breakpoints"].as_array().unwrap_or(&lines);
        self.replace(
            &format!("{} {}", source["path"], source["sourceReference"].as_u64().unwrap_or(0)),
            all,
            &|debugger, wanted, trigger| {
                let place = format!(
                    "{}:{}",
                    file.as_ref().map_err(|Refusal(why)| why)?,
                    wanted.count("line")?.saturating_add(shift)
                );
                Ok(debugger.add_breakpoint(Where::Named(&place), trigger)?)
            },
        )
    }

    pub fn set_function_breakpoints(&mut self, arguments: &Value) -> Answer {
        self.replace(FUNCTIONS, arguments.list("breakpoints"), &|debugger, wanted, trigger| {
            Ok(debugger.add_breakpoint(Where::Named(wanted.text("name")?), trigger)?)
        })
    }

    pub fn set_instruction_breakpoints(&mut self, arguments: &Value) -> Answer {
        self.replace(INSTRUCTIONS, arguments.list("breakpoints"), &|debugger, wanted, trigger| {
            Ok(debugger.add_breakpoint(Where::Address(reference(wanted, "instructionReference")?.0), trigger)?)
        })
    }

    /// Its id is the address, the size and the name.
    pub fn data_breakpoint(&mut self, arguments: &Value) -> Answer {
        let name = arguments.text("name")?;
        let found = match arguments["variablesReference"].as_u64().filter(|&number| number > 0) {
            Some(number) => self.child(number, name).map(|(handle, _)| handle),
            None => self.frame(arguments).and_then(|frame| Ok(self.session.debugger().value(frame.as_ref(), name)?)),
        };
        let id = found.and_then(|handle| {
            let address = handle.address().ok_or(format!("`{name}` is not in memory, so it cannot be watched"))?;
            Ok(format!("{} {} {name}", address.0, self.session.debugger().size(&handle)?))
        });
        Ok(match id {
            Ok(id) => {
                json!({ "dataId": id, "description": name, "accessTypes": ["write", "read", "readWrite"], "canPersist": false })
            }
            Err(Refusal(why)) => json!({ "dataId": null, "description": why }),
        })
    }

    pub fn set_data_breakpoints(&mut self, arguments: &Value) -> Answer {
        self.replace(DATA, arguments.list("breakpoints"), &|debugger, wanted, trigger| {
            let parts: Vec<_> = wanted.text("dataId")?.splitn(3, ' ').collect();
            let [address, size, name] = parts[..] else { return Err("this `dataId` is not one of kscript's".into()) };
            let (watched, access) = (
                Watched::Named(name, Address(address.parse()?), size.parse()?),
                wanted.text("accessType").unwrap_or("write"),
            );
            Ok(debugger.add_watchpoint(watched, access != "write", access != "read", trigger)?)
        })
    }
}
