//! Declares the parameters of the profiler's timing model, and bounds them.

use kscript_debugger::profile::{self, Timing};

use crate::declare::options;
use crate::error::Result;
use crate::usage;
use crate::value::convert::{IntoValue, conversion};
use crate::value::json::from_json;
use crate::value::{Fields, FromValue, Value};

// These bounds keep every sum of cycles far below 2^63.
const MAX_FACTOR: u64 = 10_000;
const MAX_LATENCY: u64 = 1_000_000;
const MAX_BANDWIDTH: u64 = 1 << 32;

options! {
    /// Holds the parameters of the [timing model](../checking/profiling.md#the-model).
    struct TimingOptions = "timing" {
        /// Sets the cycles that each instruction takes on the scalar pipe. The default is 1.
        scalar_cycles: u64,
        /// Sets the further cycles for a load from global memory, outside the stack. The default is 0.
        global_latency: u64,
        /// Sets the number of 32-bit lanes that the vector pipe works on in a cycle. The default is 4.
        vector_lanes: u64,
        /// Sets the cycles that each vector instruction takes beyond those for its lanes. The default is 1.
        vector_startup: u64,
        /// Sets the elements that a strided or indexed access moves in a cycle. The default is 1.
        strided_lanes: u64,
        /// Sets the cycles from a transfer's last byte to its end. The default is 200.
        dma_latency: u64,
        /// Sets the bytes that DMA moves in a cycle, in each direction. The device's cores share them equally. The
        /// default is 512.
        dma_bandwidth: u64,
        /// Limits the bytes of `dma_bandwidth` that one core can use. The default is 16.
        dma_core_bandwidth: u64,
        /// Sets the cycles from a signal, or the last arrival at a barrier, until a waiting core goes on. The default
        /// is 20.
        sync_latency: u64,
        /// Multiplies the cost of slow instructions, by mnemonic, as in `{ div = 20, vfdiv = 8 }`. The name `custom`
        /// stands for the instructions that a hook runs.
        weights: Weights,
    }
}

/// Holds the option `weights`, whose values have not been checked yet.
struct Weights(Fields);

conversion! { Weights = "table", from "a table from mnemonics to factors" {
    Value::Table(fields) => Weights(fields),
    Value::List(items) if items.is_empty() => Weights(Fields::new()),
} }

/// Holds the load option `profile`. Either boolean means the default timing, since any run can be profiled.
#[derive(Default)]
pub(super) struct ProfileOption(TimingOptions);

conversion! { ProfileOption = "boolean or timing", from "true, false or a table of the timing model's parameters" {
    Value::Boolean(_) => ProfileOption::default(),
    table @ (Value::Table(_) | Value::List(_)) => ProfileOption(TimingOptions::from_value(table)?),
} }

impl ProfileOption {
    pub fn into_timing(self) -> Result<Timing> {
        self.0.apply_to(Timing::default())
    }
}

fn check_range(name: &str, value: u64, least: u64, most: u64) -> Result<u64> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        usage!("`{name}` is {value}, but must be {least} to {most}")
    }
}

/// Makes the conversions in both directions, from one list of the numeric parameters and their ranges.
macro_rules! parameters {
    ($($name:ident: $least:literal to $most:ident,)*) => {
        impl TimingOptions {
            /// Sets the parameters that were given, and leaves the others as they are.
            fn apply_to(self, mut timing: Timing) -> Result<Timing> {
                $(timing.$name = check_range(stringify!($name), self.$name.unwrap_or(timing.$name), $least, $most)?;)*
                for (name, weight) in self.weights.into_iter().flat_map(|weights| weights.0) {
                    let weight = u64::from_value(weight);
                    let weight = weight.map_err(|error| error.within(|| format!("the weight of `{name}`")))?;
                    timing.weights.insert(name.to_string(), check_range(&name, weight, 1, MAX_FACTOR)?);
                }
                profile::check_weights(&timing)?;
                Ok(timing)
            }
        }

        /// Gives all the parameters of a model, as a script's table.
        pub(in crate::functions) fn timing_table(timing: &Timing) -> Value {
            let weights = timing.weights.iter().map(|(name, weight)| (name.as_str().into(), weight.into_value()));
            Value::Table(vec![
                $((stringify!($name).into(), timing.$name.into_value()),)*
                ("weights".into(), Value::Table(weights.collect())),
            ])
        }
    };
}

parameters! {
    scalar_cycles: 1 to MAX_FACTOR,
    global_latency: 0 to MAX_LATENCY,
    vector_lanes: 1 to MAX_FACTOR,
    vector_startup: 0 to MAX_LATENCY,
    strided_lanes: 1 to MAX_FACTOR,
    dma_latency: 0 to MAX_LATENCY,
    dma_bandwidth: 1 to MAX_BANDWIDTH,
    dma_core_bandwidth: 1 to MAX_BANDWIDTH,
    sync_latency: 0 to MAX_LATENCY,
}

/// Changes a model by the parameters that a command line gives, as a JSON object.
pub fn override_timing(timing: Timing, parameters: serde_json::Value) -> Result<Timing> {
    TimingOptions::from_value(from_json(parameters))?.apply_to(timing)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_override_keeps_the_other_parameters_and_is_bounded() {
        let first = override_timing(Timing::default(), json!({ "dma_latency": 7 })).unwrap();
        let second = override_timing(first, json!({ "vector_lanes": 16 })).unwrap();
        assert_eq!((second.dma_latency, second.vector_lanes), (7, 16));
        let error = override_timing(second, json!({ "vector_lanes": 0 })).err().unwrap();
        assert_eq!(error.to_string(), "`vector_lanes` is 0, but must be 1 to 10000");
    }
}
