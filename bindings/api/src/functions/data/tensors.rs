//! Declares `ks.tensor` and the class `tensor`.

use std::rc::Rc;

use kscript_tensor::{DType, Number, Tensor, flat_index, index_of};

use crate::declare::functions;
use crate::error::Result;
use crate::usage;
use crate::value::convert::{IntoValue, Shape, conversion};
use crate::value::object::TensorRef;
use crate::value::{Callback, FromValue, Value};

/// `tensor:list()` gives at most this many elements.
const MAX_LIST_LENGTH: usize = 1 << 27;

/// Says what a new tensor's elements are.
enum Init {
    Fill(Number),
    List(Vec<Value>),
    Function(Rc<dyn Callback>),
}

conversion! { Init = "number, list or function", from "a number, a flat list or a function" {
    Value::Number(number) => Init::Fill(number),
    Value::List(items) => Init::List(items),
    Value::Function(function) => Init::Function(function),
} }

/// Names one element of a tensor or a buffer.
pub(in crate::functions) enum Index {
    Flat(i64),
    Coordinates(Vec<i64>),
}

conversion! { Index = "integer or list", from "a flat index or a list of coordinates" {
    index @ Value::Number(_) => Index::Flat(i64::from_value(index)?),
    list @ Value::List(_) => Index::Coordinates(Vec::from_value(list)?),
} }

impl Index {
    /// Gives the element's flat index, or an error if it lies outside the shape.
    pub fn flatten(&self, shape: &[usize]) -> Result<usize> {
        Ok(match self {
            Self::Flat(index) => flat_index(shape, *index)?,
            Self::Coordinates(coordinates) => index_of(shape, coordinates)?,
        })
    }
}

/// Sets each element to what `element` gives for its flat index.
fn fill(mut tensor: Tensor, mut element: impl FnMut(usize) -> Result<Value>) -> Result<Tensor> {
    for index in 0..tensor.count() {
        let stored = Number::from_value(element(index)?).and_then(|number| Ok(tensor.set(index, number)?));
        stored.map_err(|error| error.within(|| format!("element {index}")))?;
    }
    Ok(tensor)
}

functions! { FUNCTIONS, (context, catalog);
    /// Makes a tensor on the host. Its elements are zero, unless `init` gives them as one number, a flat list or a
    /// function of the flat index. A float dtype rounds to nearest. An integer dtype refuses a number that it cannot
    /// hold.
    fn tensor(dtype: DType, shape: Shape, init: Option<Init>) -> Tensor {
        let zeros = Tensor::zeros(dtype, shape.0.clone())?;
        let count = zeros.count();
        match init {
            None => Ok(zeros),
            Some(Init::Fill(number)) => Ok(Tensor::filled(dtype, shape.0, number)?),
            Some(Init::Function(function)) => fill(zeros, |index| function.call(index.into_value())),
            Some(Init::List(items)) if items.len() != count => {
                usage!("the shape {:?} has {count} elements, but the flat list has {}", shape.0, items.len())
            }
            Some(Init::List(mut items)) => fill(zeros, |index| Ok(std::mem::take(&mut items[index]))),
        }
    }
}

functions! { TENSOR, (this: TensorRef);
    /// Names the type of the elements: one of `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32` and `f64`.
    let dtype() -> DType { Ok(this.tensor.borrow().dtype()) }

    /// Lists the length of each dimension. The elements are in row-major order.
    let shape() -> Vec<usize> { Ok(this.tensor.borrow().shape().to_vec()) }

    /// Counts the elements.
    let count() -> u64 { Ok(this.tensor.borrow().count() as u64) }

    /// Gives the label that a kernel dumped the tensor under. Only a tensor from `dbg:dumps` has one.
    let label() -> Option<String> { Ok(this.dump.as_ref().map(|dump| dump.label.clone())) }

    /// Gives the number of the core that dumped the tensor. Only a tensor from `dbg:dumps` has one.
    let core() -> Option<u64> { Ok(this.dump.as_ref().map(|dump| dump.core.0.into())) }

    /// Gives the time at which the tensor was dumped. Only a tensor from `dbg:dumps` has one.
    let time() -> Option<u64> { Ok(this.dump.as_ref().map(|dump| dump.time.0)) }

    /// Reads an element, by its flat index or by a list of its coordinates. Both count from 0.
    fn get(index: Index) -> Number {
        let tensor = this.tensor.borrow();
        Ok(tensor.get(index.flatten(tensor.shape())?))
    }

    /// Writes an element, by its flat index or by a list of its coordinates.
    fn set(index: Index, value: Number) -> () {
        let index = index.flatten(this.tensor.borrow().shape())?;
        Ok(this.tensor.borrow_mut().set(index, value)?)
    }

    /// Gives every element, in one flat list.
    fn list() -> Vec<Number> {
        let tensor = this.tensor.borrow();
        if tensor.count() > MAX_LIST_LENGTH {
            return usage!("a list holds at most {MAX_LIST_LENGTH} elements, but the tensor has {}", tensor.count());
        }
        Ok(tensor.elements().collect())
    }

    /// Gives a copy of the tensor's bytes, read as another dtype. The last dimension changes to fit.
    fn view(dtype: DType) -> Tensor {
        Ok(this.tensor.borrow().view(dtype)?)
    }
}
