//! Makes a map that reports when a script reads it, for results that stand for a failure. Rhai's own maps cannot.

use std::rc::Rc;

use kscript_api::pending::PendingFailure;
use rhai::{Dynamic, Engine, ImmutableString, Map, NativeCallContext};

use crate::errors::RhaiError;

/// Behaves as a map, and dismisses its failure when a field that reveals that is read.
#[derive(Clone)]
pub(crate) struct TrackedMap {
    pub fields: Map,
    pub failure: Rc<PendingFailure>,
}

impl TrackedMap {
    fn get(&mut self, key: ImmutableString) -> Dynamic {
        let Some(value) = self.fields.get(key.as_str()) else { return Dynamic::UNIT };
        if self.failure.is_revealed_by(&key) {
            self.failure.dismiss();
        }
        value.clone()
    }

    fn set(&mut self, key: ImmutableString, value: Dynamic) {
        self.fields.insert(key.into(), value);
    }

    /// Copies the fields to one of Rhai's own maps. This does not count as reading them.
    fn to_plain(&self) -> Dynamic {
        Dynamic::from_map(self.fields.clone())
    }

    fn text(&mut self) -> String {
        self.to_plain().to_string()
    }

    fn equals(&self, other: Dynamic, call: &NativeCallContext) -> Result<bool, RhaiError> {
        let other = other.read_lock::<Self>().map(|other| other.to_plain()).unwrap_or(other.clone());
        Ok(other.is_map() && call.call_native_fn("==", (self.to_plain(), other))?)
    }
}

/// Gives [`TrackedMap`] all that a map can do.
pub(crate) fn register(engine: &mut Engine) {
    engine.register_type_with_name::<TrackedMap>("map");
    // Rhai turns a property that has no getter or setter into an index.
    engine.register_indexer_get_set(TrackedMap::get, TrackedMap::set).register_fn("get", TrackedMap::get);
    for name in ["to_string", "to_debug", "print", "debug"] {
        engine.register_fn(name, TrackedMap::text);
    }
    for (operator, if_equal) in [("==", true), ("!=", false)] {
        engine.register_fn(operator, move |call: NativeCallContext, map: &mut TrackedMap, other: Dynamic| {
            map.equals(other, &call).map(|is_equal| is_equal == if_equal)
        });
    }
    // Every other function of maps, such as `keys`, gets a plain map, and its changes to that are kept.
    engine.on_missing_function(|name, arguments, is_method_call, mut context| {
        let Some(mut map) = arguments.first().and_then(|first| Some(first.read_lock::<TrackedMap>()?.clone())) else {
            return Ok(None);
        };
        map.failure.note_listing();
        *arguments[0] = map.to_plain();
        let result = context.call_fn_raw(name, true, is_method_call, arguments);
        if let Some(fields) = arguments[0].take().try_cast() {
            map.fields = fields;
        }
        *arguments[0] = Dynamic::from(map);
        result.map(Some)
    });
}
