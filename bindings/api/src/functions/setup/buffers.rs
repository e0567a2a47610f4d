//! Declares the functions that give data to the device, and the class `buffer`.

use kscript_debugger::{Address, At, BufferOptions, Contents, Data};
use kscript_tensor::{DType, Tensor};

use crate::declare::{functions, options};
use crate::error::Result;
use crate::session::Session;
use crate::usage;
use crate::value::convert::Shape;
use crate::value::object::BufferRef;
use crate::value::{Object, Value};

options! {
    /// Says where a buffer lies in memory.
    struct PlacementOptions = "buffer options" {
        /// Makes the buffer's address a multiple of this many bytes. Below 4096, it is also no multiple of twice as
        /// many. The default is 64.
        align: u64,
        /// Lets the kernel read this many bytes past the buffer's end.
        slack: u64,
        /// Sets the distance between neighbours in each dimension, in elements.
        strides: Vec<u64>,
        /// Puts the buffer at a symbol or an address, to describe memory that the program already has.
        at: At,
    }
}

fn add_buffer(dbg: &Session, name: &str, contents: Contents, options: Option<PlacementOptions>) -> Result<BufferRef> {
    let PlacementOptions { align, slack, strides, at } = options.unwrap_or_default();
    let default = BufferOptions::default();
    let options =
        BufferOptions { align: align.unwrap_or(default.align), slack: slack.unwrap_or(default.slack), strides, at };
    let buffer = dbg.change(|debugger| debugger.add_buffer(name, contents, options))?;
    Ok(dbg.own(buffer))
}

/// Fails unless the buffer belongs to this debugger.
pub(in crate::functions) fn check_owner(dbg: &Session, buffer: &BufferRef) -> Result<()> {
    if buffer.session.is(dbg) {
        Ok(())
    } else {
        usage!("the buffer `{}` belongs to another debugger", buffer.item.name)
    }
}

/// Converts a script's values to data for the program, in which a buffer stands for its address.
pub(in crate::functions) fn program_data(dbg: &Session, values: Vec<Value>) -> Result<Vec<Data>> {
    values.into_iter().map(|value| program_datum(dbg, value)).collect()
}

fn program_datum(dbg: &Session, value: Value) -> Result<Data> {
    Ok(match value {
        Value::Nil => Data::Missing,
        Value::Boolean(value) => Data::Boolean(value),
        Value::Number(number) => Data::Number(number),
        Value::Text(text) => Data::Text(text),
        Value::List(items) => Data::List(program_data(dbg, items)?),
        Value::Table(fields) => {
            let members = fields.into_iter().map(|(name, value)| Ok((name, program_datum(dbg, value)?)));
            Data::Record(members.collect::<Result<_>>()?)
        }
        Value::Object(Object::Buffer(buffer)) => {
            check_owner(dbg, &buffer)?;
            Data::Address(buffer.item.address.0)
        }
        Value::Object(Object::Tensor(_)) => {
            return usage!(
                "the program cannot use a tensor directly: make it a buffer first, with `dbg:input` or `dbg:buffer`"
            );
        }
        other => return usage!("{} cannot be given to the program", other.describe()),
    })
}

functions! { DEBUGGER, (dbg: Session);
    /// Copies a tensor to a new buffer in global memory, which the kernel should only read.
    fn input(name: String, tensor: Tensor, options: Option<PlacementOptions>) -> BufferRef {
        add_buffer(&dbg, &name, Contents::Input(tensor), options)
    }

    /// Makes a buffer that starts undefined, and that the kernel must fill.
    fn output(name: String, dtype: DType, shape: Shape, options: Option<PlacementOptions>) -> BufferRef {
        add_buffer(&dbg, &name, Contents::Output(dtype, shape.0), options)
    }

    /// Copies a tensor to a new buffer, which the kernel may read and write.
    fn buffer(name: String, tensor: Tensor, options: Option<PlacementOptions>) -> BufferRef {
        add_buffer(&dbg, &name, Contents::Both(tensor), options)
    }

    /// Lists the buffers that the kernel may write, oldest first.
    fn outputs() -> Vec<BufferRef> {
        Ok(dbg.debugger().outputs().into_iter().map(|buffer| dbg.own(buffer)).collect())
    }

    /// Lays out a list of values as an array of one of the program's types, such as `"struct Tile"`. It gives the bytes
    /// as a `u8` tensor. Members that are left out are zero.
    fn pack(r#type: String, list: Vec<Value>) -> Tensor {
        let items = program_data(&dbg, list)?;
        Ok(dbg.debugger().pack(&r#type, &items)?)
    }
}

functions! { BUFFER, (this: BufferRef);
    /// Gives the name that the buffer was made with.
    let name() -> String { Ok(this.item.name.to_string()) }

    /// Gives the address of the buffer's first element.
    let address() -> Address { Ok(this.item.address) }

    /// Names the type of the buffer's elements, such as `f32`.
    let dtype() -> DType { Ok(this.item.dtype) }

    /// Lists the length of each of the buffer's dimensions.
    let shape() -> Vec<usize> { Ok(this.item.shape.clone()) }

    /// Copies the buffer's present contents to a tensor.
    fn read() -> Tensor {
        Ok(this.session.debugger().read_buffer(&this.item)?)
    }
}
