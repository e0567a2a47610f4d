//! Giving data to the device.

use kscript_debugger::{Address, At, BufferOptions, Contents, DType, Data, Tensor};

use crate::Session;
use crate::convert::Shape;
use crate::error::{Result, usage};
use crate::object::{BufferRef, Object};
use crate::value::Value;

options! {
    /// Where a buffer lies.
    struct PlacementOptions = "buffer options" {
        /// Its address is a multiple of this many bytes and, below 4096, of no more. The default is 64.
        align: u64,
        /// Bytes past its end that may be read.
        slack: u64,
        /// The distance in elements between neighbours, for each dimension.
        strides: Vec<u64>,
        /// A symbol or an address, to describe memory that the program already has.
        at: At,
    }
}

fn add(dbg: &Session, name: &str, contents: Contents, options: Option<PlacementOptions>) -> Result<BufferRef> {
    let (PlacementOptions { align, slack, strides, at }, default) =
        (options.unwrap_or_default(), BufferOptions::default());
    let options =
        BufferOptions { align: align.unwrap_or(default.align), slack: slack.unwrap_or(default.slack), strides, at };
    let buffer = dbg.change(|debugger| debugger.add_buffer(name, contents, options))?;
    Ok(dbg.own(buffer))
}

pub(super) fn check_owner(dbg: &Session, buffer: &BufferRef) -> Result<()> {
    if buffer.session.is(dbg) {
        Ok(())
    } else {
        usage!("the buffer `{}` belongs to another debugger", buffer.item.name)
    }
}

/// Values for the program, in which a buffer stands for its address.
pub(super) fn for_program(dbg: &Session, values: Vec<Value>) -> Result<Vec<Data>> {
    values.into_iter().map(|value| data(dbg, value)).collect()
}

fn data(dbg: &Session, value: Value) -> Result<Data> {
    Ok(match value {
        Value::Nil => Data::Missing,
        Value::Boolean(value) => Data::Boolean(value),
        Value::Number(number) => Data::Number(number),
        Value::Text(text) => Data::Text(text),
        Value::List(items) => Data::List(for_program(dbg, items)?),
        Value::Table(fields) => {
            Data::Record(fields.into_iter().map(|(name, value)| Ok((name, data(dbg, value)?))).collect::<Result<_>>()?)
        }
        Value::Object(Object::Buffer(buffer)) => {
            check_owner(dbg, &buffer).map(|()| Data::Address(buffer.item.address.0))?
        }
        Value::Object(Object::Tensor(_)) => {
            return usage!("a tensor is on the host: make it a buffer first, with `input` or `buffer`");
        }
        other => return usage!("{} cannot be given to the program", other.describe()),
    })
}

functions! { DEBUGGER, (host, dbg: Session);
    /// A buffer in global memory that the kernel should only read.
    fn input(name: String, tensor: Tensor, options: Option<PlacementOptions>) -> BufferRef {
        add(&dbg, &name, Contents::Input(tensor), options)
    }

    /// A buffer that starts undefined, and that the kernel must fill.
    fn output(name: String, dtype: DType, shape: Shape, options: Option<PlacementOptions>) -> BufferRef {
        add(&dbg, &name, Contents::Output(dtype, shape.0), options)
    }

    /// A buffer that the kernel may read and write.
    fn buffer(name: String, tensor: Tensor, options: Option<PlacementOptions>) -> BufferRef {
        add(&dbg, &name, Contents::Both(tensor), options)
    }

    /// The buffers that the kernel may write, oldest first.
    fn outputs() -> Vec<BufferRef> {
        Ok(dbg.debugger().outputs().into_iter().map(|buffer| dbg.own(buffer)).collect())
    }

    /// Values of one of the program's types, such as `"struct Tile"`, as a `u8` tensor. Members that are left out are zero.
    fn pack(r#type: String, list: Vec<Value>) -> Tensor {
        let items = for_program(&dbg, list)?;
        Ok(dbg.debugger().pack(&r#type, &items)?)
    }
}

functions! { BUFFER, (host, this: BufferRef);
    /// The name that it was given.
    let name() -> String { Ok(this.item.name.to_string()) }

    /// The address of its first element.
    let address() -> Address { Ok(this.item.address) }

    /// As a tensor's.
    let dtype() -> DType { Ok(this.item.dtype) }

    /// As a tensor's.
    let shape() -> Vec<usize> { Ok(this.item.shape.clone()) }

    /// Its contents now.
    fn read() -> Tensor {
        Ok(this.session.debugger().read_buffer(&this.item)?)
    }
}
