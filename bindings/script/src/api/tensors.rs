//! Tensors on the host, and comparing them.

use std::rc::Rc;

use kscript_debugger::{DType, Number, Tensor, Tolerance, compare_each, flat_index, index_of};

use super::reports::{element, json};
use crate::convert::{Elements, FromValue, IntoValue, Shape, conversion};
use crate::error::{Result, usage};
use crate::object::TensorRef;
use crate::testing::Mismatch;
use crate::unread::{Notice, Noticed, Telling};
use crate::value::{Callback, Value};

pub(super) enum Init {
    Fill(Number),
    List(Vec<Value>),
    Function(Rc<dyn Callback>),
}

conversion!(Init = "number, list or function", from "a number, a flat list or a function" {
    Value::Number(number) => Init::Fill(number),
    Value::List(items) => Init::List(items),
    Value::Function(function) => Init::Function(function),
});

pub(super) enum Index {
    Flat(i64),
    Coordinates(Vec<i64>),
}

conversion!(Index = "integer or list", from "a flat index or a list of coordinates" {
    index @ Value::Number(_) => Index::Flat(i64::from_value(index)?),
    list @ Value::List(_) => Index::Coordinates(Vec::from_value(list)?),
});

impl Index {
    pub fn within(&self, shape: &[usize]) -> Result<usize> {
        Ok(match self {
            Self::Flat(index) => flat_index(shape, *index)?,
            Self::Coordinates(coordinates) => index_of(shape, coordinates)?,
        })
    }
}

fn fill(mut tensor: Tensor, mut element: impl FnMut(usize) -> Result<Value>) -> Result<Tensor> {
    for index in 0..tensor.count() {
        let stored = Number::from_value(element(index)?).and_then(|number| Ok(tensor.set(index, number)?));
        stored.map_err(|error| error.within(|| format!("element {index}")))?;
    }
    Ok(tensor)
}

options! {
    /// An element may be off by `atol + rtol * abs(expected)`.
    struct CompareOptions = "compare options" {
        /// The default is 0.
        rtol: f64,
        /// The default is 0.
        atol: f64,
        /// List up to this many mismatches in `indices`.
        list: u64,
    }
}

record! {
    /// What `ks.compare` found.
    struct ComparisonRecord = "comparison" {
        /// Whether every element is within the tolerance.
        ok: bool,
        /// How many are not.
        mismatches: u64,
        /// The flat index of the first that is not.
        first: Option<u64>,
        /// The largest absolute difference. It is infinite if only one of a pair is a NaN.
        max_error: f64,
        /// With `list`, the flat indices of those that are not within the tolerance.
        indices: Option<Vec<u64>>,
    }
}

/// What a comparison that is not `ok` has found, in words.
pub(super) fn differences(comparison: &Value) -> Option<String> {
    match ["mismatches", "first", "max_error"].map(|name| comparison.field(name)) {
        [Some(Value::Number(count)), Some(Value::Number(first)), Some(Value::Number(most))] => {
            Some(format!("element {first} is the first of {count} to differ, by up to {most}"))
        }
        _ => None,
    }
}

functions! { FUNCTIONS, (host);
    /// A tensor on the host, of zeros unless `init` is a number, a flat list or a function of the flat index.
    /// A float dtype rounds to nearest. An integer dtype refuses a number that it cannot hold.
    fn tensor(dtype: DType, shape: Shape, init: Option<Init>) -> Tensor {
        let zeros = Tensor::zeros(dtype, shape.0.clone())?;
        match init {
            None => Ok(zeros),
            Some(Init::Fill(number)) => Ok(Tensor::filled(dtype, shape.0, number)?),
            Some(Init::Function(function)) => fill(zeros, |index| function.call((index as u64).into_value())),
            Some(Init::List(mut items)) if items.len() == zeros.count() => fill(zeros, |index| Ok(std::mem::take(&mut items[index]))),
            Some(Init::List(items)) => usage!("the shape {:?} has {} elements, but the flat list has {}", shape.0, zeros.count(), items.len()),
        }
    }

    /// Compares element by element, across dtypes. NaN equals NaN. The shapes must match, unless one is flat.
    /// A result that is not `ok` [fails the script](testing.md#results-that-must-be-read) unless it is read.
    fn compare(actual: Elements, expected: Elements, options: Option<CompareOptions>) -> Noticed<ComparisonRecord> {
        let CompareOptions { rtol, atol, list } = options.unwrap_or_default();
        let (actual, expected) = (actual.0, expected.0);
        let tolerance = Tolerance { relative: rtol.unwrap_or(0.0), absolute: atol.unwrap_or(0.0) };
        let mut indices = Vec::new();
        let note = |index| indices.extend((Some(indices.len() as u64) < list).then_some(index as u64));
        let found = compare_each(&actual, &expected, tolerance, note)?;
        let (mismatches, first) = (found.mismatches as u64, found.first.map(|index| index as u64));
        let record = |indices| ComparisonRecord { ok: mismatches == 0, mismatches, first, max_error: found.max_error, indices };
        if let Some((trial, first)) = host.trial.as_ref().zip(found.first) {
            let mut summary = json(host, record(None).into_value())?;
            summary["actual"] = element(host, &actual, first)?;
            summary["expected"] = element(host, &expected, first)?;
            trial.note(Mismatch { summary, actual, expected, tolerance });
        }
        let notice = differences(&record(None).into_value()).map(|differences| {
            let message = format!("a comparison failed, and the script did not look at its result: {differences}");
            host.ledger.add(Notice::new(message, Telling::of_result(host)), None)
        });
        Ok(Noticed(record(list.map(|_| indices)), notice))
    }
}

functions! { TENSOR, (host, this: TensorRef);
    /// One of `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32` and `f64`.
    let dtype() -> DType { Ok(this.tensor.borrow().dtype()) }

    /// The length of each dimension. Elements are in row-major order.
    let shape() -> Vec<usize> { Ok(this.tensor.borrow().shape().to_vec()) }

    /// The number of elements.
    let count() -> u64 { Ok(this.tensor.borrow().count() as u64) }

    /// If a kernel dumped it, the label that it gave.
    let label() -> Option<String> { Ok(this.dump.as_ref().map(|dump| dump.label.clone())) }

    /// If a kernel dumped it, the core that did.
    let core() -> Option<u64> { Ok(this.dump.as_ref().map(|dump| dump.core.0.into())) }

    /// If a kernel dumped it, when.
    let time() -> Option<u64> { Ok(this.dump.as_ref().map(|dump| dump.time.0)) }

    /// An element, by its flat index or its coordinates. Both count from 0.
    fn get(index: Index) -> Number {
        let tensor = this.tensor.borrow();
        Ok(tensor.get(index.within(tensor.shape())?))
    }

    /// Changes an element.
    fn set(index: Index, value: Number) -> () {
        let index = index.within(this.tensor.borrow().shape())?;
        Ok(this.tensor.borrow_mut().set(index, value)?)
    }

    /// Every element, as one flat list.
    fn list() -> Vec<Number> {
        const MAX_LENGTH: usize = 1 << 27;
        match this.tensor.borrow().count() {
            ..=MAX_LENGTH => Ok(this.tensor.borrow().elements().collect()),
            count => usage!("a list holds at most {MAX_LENGTH} elements, but the tensor has {count}"),
        }
    }

    /// A copy of the same bytes as another dtype. The last dimension changes to fit.
    fn view(dtype: DType) -> Tensor {
        Ok(this.tensor.borrow().view(dtype)?)
    }
}
