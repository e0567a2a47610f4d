//! Declares `ks.compare`.

use kscript_tensor::{Comparison, Tensor, Tolerance, compare_each};

use crate::declare::{functions, options, record};
use crate::testing::Mismatch;
use crate::value::convert::{IntoValue, Tracked, conversion};
use crate::value::json::{element_to_json, record_to_json};
use crate::value::{Object, Value};

options! {
    /// Says how closely two tensors must agree. An element may be off by `atol + rtol * abs(expected)`.
    struct CompareOptions = "compare options" {
        /// Sets the relative tolerance. The default is 0.
        rtol: f64,
        /// Sets the absolute tolerance. The default is 0.
        atol: f64,
        /// Lists up to this many mismatches in the result's `indices`.
        list: u64,
    }
}

record! {
    /// Describes what `ks.compare` found.
    struct ComparisonRecord = "comparison" {
        /// Says whether every element is within the tolerance.
        ok: bool,
        /// Counts the elements that are outside the tolerance.
        mismatches: u64,
        /// Gives the flat index of the first element that is outside the tolerance.
        first: Option<u64>,
        /// Gives the largest absolute difference. It is infinite if only one element of a pair is a NaN.
        max_error: f64,
        /// Lists the flat indices of the elements that are outside the tolerance. It needs the option `list`.
        indices: Option<Vec<u64>>,
    }
}

impl ComparisonRecord {
    fn new(found: &Comparison, indices: Option<Vec<u64>>) -> Self {
        Self {
            ok: found.mismatches == 0,
            mismatches: found.mismatches as u64,
            first: found.first.map(|index| index as u64),
            max_error: found.max_error,
            indices,
        }
    }
}

/// Takes a tensor, or a buffer's present contents.
struct Elements(Tensor);

conversion! { Elements = "tensor or buffer", from "a tensor or a buffer" {
    Value::Object(Object::Buffer(buffer)) => Elements(buffer.session.debugger().read_buffer(&buffer.item)?),
    Value::Object(Object::Tensor(cell)) => Elements(cell.tensor.borrow().clone()),
} }

/// Says in words what a comparison found. The result is `None` if it is `ok`, or if the value is no comparison.
pub(in crate::functions) fn describe_differences(comparison: &Value) -> Option<String> {
    match ["mismatches", "first", "max_error"].map(|name| comparison.field(name)) {
        [Some(Value::Number(count)), Some(Value::Number(first)), Some(Value::Number(most))] => {
            Some(format!("element {first} is the first of {count} to differ, by up to {most}"))
        }
        _ => None,
    }
}

functions! { FUNCTIONS, (context, catalog);
    /// Compares two tensors or buffers, element by element. Their dtypes may differ, and a NaN equals a NaN. Their
    /// shapes must match, unless one is flat. A result that is not `ok` [fails the
    /// script](../checking/testing.md#results-that-must-be-read) unless the script reads it.
    fn compare(actual: Elements, expected: Elements, options: Option<CompareOptions>) -> Tracked<ComparisonRecord> {
        let (Elements(actual), Elements(expected)) = (actual, expected);
        let CompareOptions { rtol, atol, list } = options.unwrap_or_default();
        let tolerance = Tolerance { relative: rtol.unwrap_or(0.0), absolute: atol.unwrap_or(0.0) };
        let mut indices = Vec::new();
        let found = compare_each(&actual, &expected, tolerance, |index| {
            if (indices.len() as u64) < list.unwrap_or(0) {
                indices.push(index as u64);
            }
        })?;
        if let (Some(test_run), Some(first)) = (context.test_run(), found.first) {
            let mut summary = record_to_json(ComparisonRecord::new(&found, None));
            summary["actual"] = element_to_json(&actual, first);
            summary["expected"] = element_to_json(&expected, first);
            test_run.add_mismatch(Mismatch { summary, actual, expected, tolerance });
        }
        let failure = describe_differences(&ComparisonRecord::new(&found, None).into_value()).map(|differences| {
            let message = format!("a comparison failed, and the script did not look at its result: {differences}");
            context.add_failed_result(message)
        });
        Ok(Tracked(ComparisonRecord::new(&found, list.and(Some(indices))), failure))
    }
}
