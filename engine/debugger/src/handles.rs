//! Values that are read only when asked.

use kscript_machine::{Address, CoreId};
use kscript_symbols::{Expression, Inspector, Kind, Scope, Value};

use crate::{DType, Data, Debugger, Frame, Result};

/// A value that is read only when asked, with the core and frame that it was found in.
#[derive(Clone)]
pub struct Handle {
    pub name: String,
    pub(crate) value: Value,
    pub(crate) core: CoreId,
    pub(crate) frame: Option<Frame>,
}

impl Handle {
    pub(crate) fn part(&self, name: &str, value: Value) -> Self {
        Self { name: name.to_owned(), value, core: self.core, frame: self.frame.clone() }
    }

    /// Whether both are the same bytes in memory, seen as the same type.
    pub fn is_same(&self, other: &Self) -> bool {
        self.address().is_some() && self.address() == other.address() && self.value.ty.plain == other.value.ty.plain
    }

    pub fn core(&self) -> CoreId {
        self.core
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.frame.as_ref()
    }

    pub fn type_name(&self) -> &str {
        &self.value.ty.name
    }

    pub fn address(&self) -> Option<Address> {
        self.value.place.address().map(Address)
    }
}

impl Debugger {
    /// An expression in which a value's members are in scope, and `this` points at it.
    pub fn value_within(&mut self, subject: &Handle, text: &str) -> Result<Handle> {
        let scope = subject.frame.as_ref().map_or(Scope::GLOBAL, |frame| frame.scope);
        let expression = self.compile_now(subject.core, scope, text, Some(&subject.value))?;
        if expression.assigns() {
            self.frames.forget_stacks();
        }
        Ok(subject.part(text, self.with_handle(subject, |inspector| expression.value(inspector))?))
    }

    /// A frame's parameters, or else the other variables in scope, in their order. Those that cannot be read are there too.
    pub fn variables(&mut self, frame: &Frame, parameters: bool) -> Result<Vec<Handle>> {
        let (activation, symbols) = (self.activation_of(frame)?, self.symbols.clone());
        let locals = symbols.locals(&frame.scope).into_iter().filter(|local| local.is_parameter == parameters);
        let handle = |local: kscript_symbols::Variable| {
            let expression = Expression::of_variable(&symbols, frame.scope, &local)?;
            let value =
                self.inspect(frame.core, &activation, |inspector| Ok(expression.value_or_absence(inspector)))?;
            Ok(Handle { name: local.name.to_string(), value, core: frame.core, frame: Some(frame.clone()) })
        };
        locals.map(handle).collect()
    }

    /// A value of fixed size outside the stacks outlives its frame.
    pub(crate) fn with_handle<T>(
        &mut self,
        handle: &Handle,
        work: impl FnOnce(&mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let outlives = handle.value.ty.fixed_size().is_some()
            && handle.value.place.needs_no_frame()
            && !matches!(self.space(handle), Some("stack" | "remote"));
        let (_, activation) = self.enter(handle.core, handle.frame.as_ref().filter(|_| !outlives))?;
        self.inspect(handle.core, &activation, work)
    }

    pub fn data(&mut self, handle: &Handle) -> Result<Data> {
        self.with_handle(handle, |inspector| inspector.data(&handle.value))
    }

    pub fn size(&mut self, handle: &Handle) -> Result<u64> {
        self.with_handle(handle, |inspector| inspector.size_of(&handle.value.ty))
    }

    pub fn children(&mut self, handle: &Handle) -> Result<Vec<Handle>> {
        let children = self.with_handle(handle, |inspector| inspector.children(&handle.value))?;
        Ok(children.into_iter().map(|(name, value)| handle.part(&name, value)).collect())
    }

    /// How many elements it has, if it is an array, a vector, a mask or a standard container.
    pub fn length(&mut self, handle: &Handle) -> Result<Option<u64>> {
        let array = self.contents(handle)?;
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.value.ty.kind else { return Ok(None) };
        self.with_handle(&array, |inspector| inspector.count(count)).map(Some)
    }

    pub fn element(&mut self, handle: &Handle, index: u64) -> Result<Handle> {
        let array = self.contents(handle)?;
        let element = self.with_handle(&array, |inspector| inspector.element(&array.value, index))?;
        Ok(array.part(&format!("[{index}]"), element))
    }

    /// A standard container's elements as an array. Anything else is given as it is.
    pub(crate) fn contents(&mut self, handle: &Handle) -> Result<Handle> {
        Ok(handle.part(&handle.name, self.with_handle(handle, |inspector| inspector.contents(&handle.value))?))
    }

    /// What a script can do with it, in a word.
    pub fn kind(&self, handle: &Handle) -> &'static str {
        match &self.symbols.contents_type(&handle.value).kind {
            _ if self.symbols.is_string(&handle.value.ty) => "string",
            Kind::Boolean => "boolean",
            Kind::Number(_) | Kind::FloatRegister => "number",
            Kind::Enum { .. } => "enum",
            Kind::Pointer { .. } => "pointer",
            Kind::Array { count, .. } if count.is_lanes() => "vector",
            Kind::Mask(count) if count.is_lanes() => "mask",
            Kind::Array { .. } | Kind::Mask(_) => "array",
            Kind::Record { .. } | Kind::Incomplete => "record",
            Kind::Function => "function",
            Kind::Void | Kind::Opaque(_) => "bytes",
        }
    }

    /// That of the number that it is, holds or points at.
    pub fn dtype(&self, handle: &Handle) -> Option<DType> {
        let mut ty = self.symbols.contents_type(&handle.value);
        if let Kind::Pointer { target, .. } = &ty.kind {
            ty = target.clone();
        }
        while let Kind::Array { element, .. } = &ty.kind {
            ty = element.clone();
        }
        ty.dtype()
    }

    /// `global`, `local`, `stack` or `register`, or `remote` for what the ELF does not cover on such a target.
    /// A result, or a value at a wild address, is in none.
    pub fn space(&self, handle: &Handle) -> Option<&'static str> {
        let Some(address) = handle.address() else { return handle.value.place.is_in_register().then_some("register") };
        self.space_at(address)
    }
}
