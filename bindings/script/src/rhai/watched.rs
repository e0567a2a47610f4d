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

    /// For a use that may read any field.
    fn read_whole(&self) -> Dynamic {
        self.notice.settle();
        Dynamic::from_map(self.fields.clone())
    }

    fn text(&mut self) -> String {
        self.read_whole().to_string()
    }

    fn equals(&mut self, other: Dynamic, context: &rhai::NativeCallContext) -> Result<bool, super::Raised> {
        let other = other.read_lock::<Self>().map(|other| other.read_whole()).unwrap_or(other.clone());
        Ok(other.is_map() && context.call_native_fn("==", (self.read_whole(), other))?)
    }
}

pub(super) fn register(engine: &mut Engine) {
    engine.register_type_with_name::<WatchedMap>("map");
    // Rhai turns a property that has no getter or setter into an index.
    engine.register_indexer_get_set(WatchedMap::get, WatchedMap::set);
    engine.register_fn("to_string", WatchedMap::text).register_fn("to_debug", WatchedMap::text);
    engine.register_fn("print", WatchedMap::text).register_fn("debug", WatchedMap::text);
    for (operator, if_equal) in [("==", true), ("!=", false)] {
        engine.register_fn(operator, move |context: rhai::NativeCallContext, map: &mut WatchedMap, other: Dynamic| {
            map.equals(other, &context).map(|is_equal| is_equal == if_equal)
        });
    }
    // Every other function of maps, such as `keys`, gets the plain map, which then takes this one's place.
    engine.on_missing_function(|name, arguments, is_method_call, mut context| {
        let Some(map) = arguments.first().and_then(|first| Some(first.read_lock::<WatchedMap>()?.read_whole())) else {
            return Ok(None);
        };
        *arguments[0] = map;
        context.call_fn_raw(name, true, is_method_call, arguments).map(Some)
    });
}
