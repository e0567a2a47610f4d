//! Looking at a stopped program, and changing it: expressions, variables and memory.

use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, CoreId, RegionKind, Register};
use kscript_symbols::{Expression, Inspector, Scope, Value};
use rustc_hash::FxHashMap;

use crate::error::refuse;
use crate::unwind::Activation;
use crate::{DType, Data, Debugger, Frame, Handle, Result, Tensor, registers};

/// A script that builds its expressions' text may never repeat one, so the cache starts again at this size.
const MAX_CACHED: usize = 10_000;

/// An address, or an expression that names one.
#[derive(Clone, Debug)]
pub enum At {
    Address(Address),
    Expression(String),
    /// A buffer's start and its size, which an access must keep within.
    Buffer(Address, u64),
}

#[derive(Default)]
pub(crate) struct Expressions {
    compiled: FxHashMap<Scope, FxHashMap<String, Rc<Expression>>>,
    count: usize,
}

impl Debugger {
    pub(crate) fn compile(&mut self, scope: Scope, text: &str) -> Result<Rc<Expression>> {
        if let Some(known) = self.expressions.compiled.get(&scope).and_then(|known| known.get(text)) {
            return Ok(known.clone());
        }
        let expression = Rc::new(Expression::compile(
            &self.symbols,
            scope,
            text,
            &|name| Ok((registers::dwarf_number(name)?, None)),
            None,
        )?);
        if self.expressions.count == MAX_CACHED {
            self.expressions = Expressions::default();
        }
        self.expressions.count += 1;
        self.expressions.compiled.entry(scope).or_default().insert(text.to_owned(), expression.clone());
        Ok(expression)
    }

    pub(crate) fn inspect<T>(
        &mut self,
        core: CoreId,
        activation: &Activation,
        work: impl FnOnce(&mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let context = &mut self.context(core, activation);
        Ok(work(&mut Inspector { symbols: context.symbols, context })?)
    }

    /// A frame, or with `None` the core's globals and registers alone.
    pub(crate) fn enter(&mut self, core: CoreId, frame: Option<&Frame>) -> Result<(Scope, Activation)> {
        Ok(match frame {
            Some(frame) => (frame.scope, self.activation_of(frame)?),
            None => (Scope::GLOBAL, self.innermost(core)?),
        })
    }

    /// What a vector register means depends on how it was last written, so an expression with one is never kept.
    pub(crate) fn compile_now(
        &mut self,
        core: CoreId,
        scope: Scope,
        text: &str,
        subject: Option<&Value>,
    ) -> Result<Rc<Expression>> {
        if subject.is_none() && !registers::names_a_vector(text) {
            return self.compile(scope, text);
        }
        Ok(Rc::new(Expression::compile(&self.symbols, scope, text, &|name| self.register_now(core, name), subject)?))
    }

    pub(crate) fn with_expression<T>(
        &mut self,
        frame: Option<&Frame>,
        text: &str,
        work: impl FnOnce(&Expression, &mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let core = frame.map_or(self.focus, |frame| frame.core);
        let (scope, activation) = self.enter(core, frame)?;
        let expression =
            self.compile_now(core, scope, text, None).map_err(|error| self.explain_no_frame(core, error))?;
        if expression.assigns() {
            self.frames.forget_stacks();
        }
        self.inspect(core, &activation, |inspector| work(&expression, inspector))
    }

    /// Whether evaluating it would write.
    pub fn assigns(&mut self, frame: Option<&Frame>, text: &str) -> Result<bool> {
        self.with_expression(frame, text, |expression, _| Ok(expression.assigns()))
    }

    pub fn evaluate(&mut self, frame: Option<&Frame>, text: &str) -> Result<Data> {
        self.with_expression(frame, text, Expression::data)
    }

    pub fn value(&mut self, frame: Option<&Frame>, text: &str) -> Result<Handle> {
        let value = self.with_expression(frame, text, Expression::value)?;
        Ok(Handle {
            name: text.to_owned(),
            value,
            core: frame.map_or(self.focus, |frame| frame.core),
            frame: frame.cloned(),
        })
    }

    /// The variables that can be read here. One that cannot is left out, and evaluating it says why.
    pub fn locals(&mut self, frame: Option<&Frame>) -> Result<Vec<(Rc<str>, Data)>> {
        let (scope, _) = self.enter(self.focus, frame)?;
        let mut locals: Vec<(Rc<str>, Data)> = Vec::new();
        for name in self.symbols.locals(&scope).into_iter().map(|local| local.name) {
            if locals.iter().all(|(known, _)| *known != name) {
                locals.extend(self.evaluate(frame, &name).ok().map(|data| (name, data)));
            }
        }
        Ok(locals)
    }

    /// The names that could finish the name at the end of an expression, or the whole of a breakpoint's place.
    pub fn complete(&mut self, text: &str, is_place: bool) -> Result<Vec<String>> {
        let scope = self.focused_frame()?.map_or(Scope::GLOBAL, |frame| frame.scope);
        let mut names: Vec<String> =
            match text.rsplit_once('$').filter(|(_, name)| name.chars().all(char::is_alphanumeric)) {
                _ if is_place => self.symbols.complete_place(text),
                Some((_, start)) => {
                    Register::names().map(|(name, _)| name).filter(|name| name.starts_with(start)).collect()
                }
                None => {
                    let names = self.symbols.complete(scope, text, &|name| self.register_now(self.focus, name));
                    names.iter().map(|name| name.to_string()).collect()
                }
            };
        names.retain(|name| !name.contains(char::is_control));
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub(crate) fn space_at(&self, address: Address) -> Option<&'static str> {
        if self.is_remote() {
            let is_global = self.program.image.extents().any(|extent| extent.contains(&address.0));
            return Some(if is_global { "global" } else { "remote" });
        }
        self.region_at(address).map(|kind| match kind {
            RegionKind::Local => "local",
            RegionKind::Stack(_) => "stack",
            RegionKind::Segment { .. } | RegionKind::Mapping { .. } | RegionKind::Buffer(_) => "global",
        })
    }

    pub(crate) fn region_at(&self, address: Address) -> Option<&RegionKind> {
        let regions = self.target.simulator()?.regions();
        let region = regions.get(regions.partition_point(|region| region.end() <= address))?;
        (region.start <= address).then_some(&region.kind)
    }

    /// Values of one of the program's types, one after another.
    pub fn pack(&mut self, type_name: &str, items: &[Data]) -> Result<Tensor> {
        let scope = self.focused_frame()?.map_or(Scope::GLOBAL, |frame| frame.scope);
        let ty = self.symbols.parse_type(scope, type_name)?;
        Ok(Tensor::from_bytes(DType::U8, self.encode_all(&ty, items)?.into()))
    }

    pub fn address(&mut self, at: &At) -> Result<Address> {
        match at {
            At::Address(address) | At::Buffer(address, _) => Ok(*address),
            At::Expression(text) => {
                let frame = self.focused_frame()?;
                let address = self.with_expression(frame.as_ref(), text, Expression::address)?;
                Ok(Address(self.target.xlen().unsigned(address)))
            }
        }
    }

    /// Refuses a wild range before anything is allocated for it.
    pub(crate) fn check_mapped(&self, address: Address, size: u64) -> Result<()> {
        Ok(self.target.simulator().map_or(Ok(()), |machine| machine.check_mapped(address, size))?)
    }

    /// The address, once it is known that so many bytes are there.
    fn reach(&mut self, at: &At, size: u64) -> Result<Address> {
        let address = self.address(at)?;
        match (at, self.check_mapped(address, size).is_ok()) {
            (At::Buffer(_, span), _) if size > *span => refuse!("{size} bytes do not fit the buffer, which has {span}"),
            (At::Expression(text), false)
                if self.address(&At::Expression(format!("&({text})"))).is_ok_and(|own| own != address) =>
            {
                refuse!("`{text}` holds {address}, where {size} bytes are not mapped; its own address is `&{text}`")
            }
            (_, false) => refuse!("{size} bytes at {address} are not all in mapped memory"),
            _ => Ok(address),
        }
    }

    pub fn read(&mut self, at: &At, dtype: DType, shape: Vec<usize>) -> Result<Tensor> {
        let address = self.reach(at, kscript_tensor::size(dtype, &shape)? as u64)?;
        let mut tensor = Tensor::zeros(dtype, shape)?;
        self.target.read(self.focus, address, tensor.bytes_mut())?;
        Ok(tensor)
    }

    pub fn write(&mut self, at: &At, tensor: &Tensor) -> Result<()> {
        let address = self.reach(at, tensor.bytes().len() as u64)?;
        self.write_bytes(self.focus, address, tensor.bytes().clone())
    }

    pub fn write_bytes(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        self.frames.forget_stacks();
        self.target.write(core, address, bytes)
    }
}
