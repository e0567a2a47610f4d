//! The editor's debug console, which is kscript's own.

use kscript_script::{Completion, Ending};
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::request::{Answer, Fields};

impl Adapter {
    /// What the console refuses may still be an expression of the program's.
    pub fn execute(&mut self, arguments: &Value) -> Answer {
        let (input, before) = (arguments.text("expression")?, self.session.last_stop().map(|(count, _)| count));
        let frame = self.frame(arguments)?;
        let (ran, printed) = kscript_script::keep(|| self.console.execute(input));
        self.invalidate();
        if let Some((_, stop)) = self.session.last_stop().filter(|(count, _)| Some(*count) != before) {
            self.events(&stop).into_iter().for_each(|(event, body)| self.outbox.after_response(event, body));
        }
        let is_expression = ran.is_err() && matches!(self.session.debugger().assigns(frame.as_ref(), input), Ok(false));
        match ran {
            Err(Ending::Exit(_)) => _ = self.terminate(),
            Err(_) if is_expression && let Ok(value) = self.evaluate(arguments) => return Ok(value),
            Err(ending) => {
                (!printed.is_empty()).then(|| self.outbox.print("stdout", &printed));
                return Err(ending.into());
            }
            Ok(()) => {}
        }
        Ok(json!({ "result": printed.trim_end(), "variablesReference": 0 }))
    }

    /// Columns count UTF-16's units.
    pub fn complete(&mut self, arguments: &Value) -> Answer {
        self.frame(arguments)?;
        let (units, column) = (arguments.text("text")?.encode_utf16(), arguments.count("column")?);
        let before: Vec<_> = units.take(column.saturating_sub(1 - u64::from(self.client.shifts[1])) as usize).collect();
        let text = String::from_utf16_lossy(&before);
        let Completion::Words(start, words) = self.console.complete(&text) else { return Ok(json!({ "targets": [] })) };
        let length = text[start..].encode_utf16().count();
        Ok(
            json!({ "targets": words.iter().map(|word| json!({ "label": word, "length": length })).collect::<Vec<_>>() }),
        )
    }
}
