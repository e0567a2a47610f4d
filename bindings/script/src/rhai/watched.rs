//! A map that tells when a script has read it. Rhai's own maps cannot.

use std::rc::Rc;

use rhai::{Dynamic, Engine, ImmutableString, Map};

use crate::unread::Notice;

#[derive(Clone)]
pub(super) struct WatchedMap {
    pub fields: Map,
    pub notice: Rc<Notice>,
}

impl WatchedMap {
    fn get(&mut self, key: ImmutableString) -> Dynamic {
        let Some(value) = self.fields.get(key.as_str()) else { return Dynamic::UNIT };
        if self.notice.is_told_by(&key) {
            self.notice.settle();
        }
        value.clone()
    }

    fn set(&mut self, key: ImmutableString, value: Dynamic) {
        self.fields.insert(key.into(), value);
    }

    /// Getting it does not count as reading the result.
    fn plain(&self) -> Dynamic {
        Dynamic::from_map(self.fields.clone())
    }

    fn text(&mut self) -> String {
        self.plain().to_string()
    }

    fn equals(&mut self, other: Dynamic, context: &rhai::NativeCallContext) -> Result<bool, super::Raised> {
        let other = other.read_lock::<Self>().map(|other| other.plain()).unwrap_or(other.clone());
        Ok(other.is_map() && context.call_native_fn("==", (self.plain(), other))?)
    }
}

pub(super) fn register(engine: &mut Engine) {
    engine.register_type_with_name::<WatchedMap>("map");
    // Rhai turns a property that has no getter or setter into an index.
    engine.register_indexer_get_set(WatchedMap::get, WatchedMap::set).register_fn("get", WatchedMap::get);
    engine.register_fn("to_string", WatchedMap::text).register_fn("to_debug", WatchedMap::text);
    engine.register_fn("print", WatchedMap::text).register_fn("debug", WatchedMap::text);
    for (operator, if_equal) in [("==", true), ("!=", false)] {
        engine.register_fn(operator, move |context: rhai::NativeCallContext, map: &mut WatchedMap, other: Dynamic| {
            map.equals(other, &context).map(|is_equal| is_equal == if_equal)
        });
    }
    // Every other function of maps, such as `keys`, gets the plain map, and its changes to that are kept.
    engine.on_missing_function(|name, arguments, is_method_call, mut context| {
        let Some(mut map) = arguments.first().and_then(|first| Some(first.read_lock::<WatchedMap>()?.clone())) else {
            return Ok(None);
        };
        map.notice.note_listing();
        *arguments[0] = map.plain();
        let result = context.call_fn_raw(name, true, is_method_call, arguments);
        if let Some(fields) = arguments[0].take().try_cast() {
            map.fields = fields;
        }
        *arguments[0] = Dynamic::from(map);
        result.map(Some)
    });
}
