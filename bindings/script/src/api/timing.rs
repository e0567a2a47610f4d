//! The timing model's parameters.

use std::rc::Rc;

use kscript_debugger::profile::{self, Timing};

use crate::convert::{FromValue, IntoValue, conversion};
use crate::error::{Result, usage};
use crate::value::Value;

/// These keep every sum of cycles far below 2^63.
const MAX_FACTOR: u64 = 10_000;
const MAX_LATENCY: u64 = 1_000_000;
const MAX_BANDWIDTH: u64 = 1 << 32;

options! {
    /// The parameters of the [timing model](profiling.md#the-model).
    struct TimingOptions = "timing" {
        /// Cycles that each instruction takes on the scalar pipe. The default is 1.
        scalar_cycles: u64,
        /// Further cycles for a load from global memory, outside the stack. The default is 0.
        global_latency: u64,
        /// The 32-bit lanes of the vector pipe. The default is 4.
        vector_lanes: u64,
        /// Cycles that each vector instruction takes beyond its passes. The default is 1.
        vector_startup: u64,
        /// Elements that a strided or indexed access moves in a cycle. The default is 1.
        strided_lanes: u64,
        /// Cycles from a transfer's last byte to its end. The default is 200.
        dma_latency: u64,
        /// Bytes a cycle in each direction, which the device's cores share equally. The default is 512.
        dma_bandwidth: u64,
        /// The most of that which one core can use. The default is 16.
        dma_core_bandwidth: u64,
        /// Cycles from a signal, or the last arrival at a barrier, until a waiting core goes on. The default is 20.
        sync_latency: u64,
        /// Factors for slow instructions, by mnemonic, as in `{ div = 20, vfdiv = 8 }`. `custom` stands for hooked ones.
        weights: Weights,
    }
}

pub(super) struct Weights(Vec<(Rc<str>, Value)>);

conversion!(Weights = "table", from "a table from mnemonics to factors" {
    Value::Table(entries) => Weights(entries),
    Value::List(none) if none.is_empty() => Weights(Vec::new()),
});

#[derive(Default)]
pub(super) struct Profiling(pub TimingOptions);

conversion!(Profiling = "boolean or timing", from "true, false or a table of the timing model's parameters" {
    Value::Boolean(_) => Profiling::default(),
    table @ (Value::Table(_) | Value::List(_)) => Profiling(TimingOptions::from_value(table)?),
});

fn within(name: &str, value: u64, least: u64, most: u64) -> Result<u64> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        usage!("`{name}` is {value}, but must be {least} to {most}")
    }
}

macro_rules! parameters {
    ($($name:ident: $least:literal to $most:ident,)*) => {
        impl TimingOptions {
            /// Those that are not given stay as they are.
            pub(super) fn over(self, mut timing: Timing) -> Result<Timing> {
                $(timing.$name = within(stringify!($name), self.$name.unwrap_or(timing.$name), $least, $most)?;)*
                for (name, weight) in self.weights.into_iter().flat_map(|weights| weights.0) {
                    let weight = u64::from_value(weight).map_err(|error| error.within(|| format!("the weight of `{name}`")))?;
                    timing.weights.insert(name.to_string(), within(&name, weight, 1, MAX_FACTOR)?);
                }
                Ok(profile::check_weights(&timing).map(|()| timing)?)
            }
        }

        pub(super) fn table(timing: &Timing) -> Value {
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
