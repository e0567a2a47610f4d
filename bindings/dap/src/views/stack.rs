//! The call stacks that the editor shows, and the numbers by which it names their frames. It does not know variables.

use kscript_api::Session;
use kscript_debugger::{CoreId, Frame, printable};
use serde_json::{Value, json};

use super::sources::Sources;
use super::threads;
use crate::protocol::{Answer, Client, References, Result};

pub(crate) struct Stack {
    session: Session,
    client: Client,
    /// The frames that the editor has been given since the program last moved.
    frames: References<Frame>,
}

impl Stack {
    pub fn new(session: Session, client: Client) -> Self {
        Self { session, client, frames: References::new() }
    }

    pub fn forget_frames(&mut self) {
        self.frames.clear();
    }

    /// Gives the debugger's focus to the frame that a request's `frameId` names, and returns that frame.
    ///
    /// A request that names none gets the frame that has the focus already, if there is one.
    pub fn select_frame(&self, arguments: &Value) -> Result<Option<Frame>> {
        let mut debugger = self.session.debugger();
        let Some(id) = arguments["frameId"].as_u64() else { return Ok(debugger.focused_frame()?) };
        let frame = self.frames.get(id).ok_or("this frame is from an earlier stop")?;
        debugger.set_focus(frame.core);
        debugger.select_frame(frame.index)?;
        Ok(Some(frame.clone()))
    }

    /// Answers `stackTrace` with a range of one thread's frames.
    pub fn trace(&mut self, arguments: &Value, sources: &mut Sources) -> Answer {
        let core = threads::named_core(&self.session.debugger(), arguments)?;
        let frames = self.users_frames(core)?;
        let start = arguments["startFrame"].as_u64().unwrap_or(0) as usize;
        let count = match arguments["levels"].as_u64() {
            None | Some(0) => usize::MAX,
            Some(levels) => levels as usize,
        };
        let shown: Vec<_> = frames.iter().skip(start).take(count).map(|frame| self.describe(frame, sources)).collect();
        Ok(json!({ "stackFrames": shown, "totalFrames": frames.len() }))
    }

    /// Unwinds a core's stack, and leaves out the innermost frames that are in `kscript.h` and its runtime.
    fn users_frames(&self, core: CoreId) -> Result<Vec<Frame>> {
        let last_stop = self.session.last_stop();
        let mut debugger = self.session.debugger();
        // A stop at a finding has already chosen the frame to blame.
        let blamed = match last_stop {
            Some((_, stop)) if stop.finding.is_some() && stop.core == core && stop.time == debugger.time() => {
                stop.place
            }
            _ => None,
        };
        let innermost = if blamed.is_some() { blamed } else { debugger.place(core)? };
        let focus = debugger.focus();
        debugger.set_focus(core);
        let frames = debugger.backtrace();
        debugger.set_focus(focus);
        Ok(frames?.into_iter().skip(innermost.map_or(0, |frame| frame.index)).collect())
    }

    /// Gives a frame its number, and describes it as the protocol's `StackFrame`.
    fn describe(&mut self, frame: &Frame, sources: &mut Sources) -> Value {
        let source = frame.file().filter(|_| frame.line().is_some()).map(|file| sources.describe(file));
        // The protocol wants a column of 0 only for a frame that has no source.
        let column = frame.column().unwrap_or(if source.is_some() { 1 } else { 0 });
        json!({
            "id": self.frames.add(frame.clone()),
            "name": printable(&frame.function().map_or(frame.pc.to_string(), str::to_owned)),
            "line": self.client.editor_line(frame.line().unwrap_or(0)),
            "column": self.client.editor_column(column),
            "instructionPointerReference": frame.pc.to_string(),
            "presentationHint": source.is_none().then_some("subtle"),
            "source": source,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::crew_in_square;

    #[test]
    fn a_frames_number_selects_it_until_it_is_forgotten() {
        let session = crew_in_square();
        let mut sources = Sources::new(session.clone(), Client::default());
        let mut stack = Stack::new(session, Client::default());
        let trace = stack.trace(&json!({ "threadId": 1, "startFrame": 1, "levels": 1 }), &mut sources).unwrap();
        let [caller] = &trace["stackFrames"].as_array().unwrap()[..] else { panic!("{trace}") };
        assert_eq!((&caller["name"], &caller["line"]), (&json!("work"), &json!(37)));

        let arguments = json!({ "frameId": caller["id"] });
        assert_eq!(stack.select_frame(&arguments).unwrap().unwrap().function(), Some("work"));
        stack.forget_frames();
        assert!(stack.select_frame(&arguments).is_err());
    }
}
