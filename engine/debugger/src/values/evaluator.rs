//! Evaluates expressions in a frame, and reads the values behind handles.
//!
//! The language and the types are in `kscript-symbols`. This only gives them the right core and activation.

use std::rc::Rc;

use kscript_machine::{CoreId, Register, Status};
use kscript_symbols::{Data, Expression, Inspector, Kind, Scope, Symbols, Value};

use super::buffers::Buffers;
use super::expressions::Expressions;
use super::handle::Handle;
use super::register_names::{names_a_vector, resolve_now};
use super::space::Space;
use crate::error::{Error, Result};
use crate::program::Program;
use crate::stack::{Activation, Frame, Stacks};
use crate::target::Target;

/// The values of a halted program. Where a method takes no frame, it sees the focused core's globals and registers.
pub(crate) struct Values<'a> {
    stacks: Stacks<'a>,
    expressions: &'a mut Expressions,
    buffers: &'a mut Buffers,
    /// Whether anything has been launched yet. It only chooses the words for why a core has no frame.
    has_launched: bool,
}

impl<'a> Values<'a> {
    pub fn new(
        stacks: Stacks<'a>,
        expressions: &'a mut Expressions,
        buffers: &'a mut Buffers,
        has_launched: bool,
    ) -> Self {
        Self { stacks, expressions, buffers, has_launched }
    }

    #[inline]
    pub fn stacks(&mut self) -> &mut Stacks<'a> {
        &mut self.stacks
    }

    #[inline]
    pub fn target(&mut self) -> &mut dyn Target {
        self.stacks.target()
    }

    #[inline]
    pub fn target_ref(&self) -> &dyn Target {
        self.stacks.target_ref()
    }

    pub fn program(&self) -> &'a Program {
        self.stacks.program()
    }

    pub fn symbols(&self) -> &'a Symbols {
        self.stacks.symbols()
    }

    /// Returns the symbols of the program that a core runs.
    #[inline]
    pub fn symbols_of(&self, core: CoreId) -> &'a Symbols {
        self.stacks.program_of(core).symbols()
    }

    pub fn focus(&self) -> CoreId {
        self.stacks.focus()
    }

    pub fn buffers(&self) -> &Buffers {
        self.buffers
    }

    pub fn buffers_mut(&mut self) -> &mut Buffers {
        self.buffers
    }

    pub fn has_launched(&self) -> bool {
        self.has_launched
    }

    pub fn note_launch(&mut self) {
        self.has_launched = true;
    }

    /// Compiles an expression that means the same at every moment, such as a breakpoint's condition.
    pub fn compile(&mut self, core: CoreId, scope: Scope, text: &str) -> Result<Rc<Expression>> {
        self.expressions.compile(self.stacks.program_of(core), scope, text)
    }

    /// Compiles an expression for the present moment, with the members of any `subject` in scope.
    ///
    /// What a vector register means depends on how it was last written, so an expression with one is never cached.
    pub fn compile_now(
        &mut self,
        core: CoreId,
        scope: Scope,
        text: &str,
        subject: Option<&Value>,
    ) -> Result<Rc<Expression>> {
        if subject.is_none() && !names_a_vector(text) {
            return self.compile(core, scope, text);
        }
        let registers = |name: &str| resolve_now(self.target_ref(), core, name);
        Ok(Rc::new(Expression::compile(self.symbols_of(core), scope, text, &registers, subject)?))
    }

    /// Lets `work` read values in one activation of a core.
    #[inline]
    pub fn inspect<T>(
        &mut self,
        core: CoreId,
        activation: &Activation,
        work: impl FnOnce(&mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let symbols = self.symbols_of(core);
        Ok(work(&mut Inspector::new(symbols, &mut self.stacks.context(core, activation)))?)
    }

    fn activation_for(&mut self, core: CoreId, frame: Option<&Frame>) -> Result<Activation> {
        match frame {
            Some(frame) => self.stacks.activation_of(frame),
            None => self.stacks.innermost(core),
        }
    }

    /// Compiles an expression in a frame, and lets `work` evaluate it there.
    pub fn with_expression<T>(
        &mut self,
        frame: Option<&Frame>,
        text: &str,
        work: impl FnOnce(&Expression, &mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let core = frame.map_or(self.focus(), |frame| frame.core);
        let activation = self.activation_for(core, frame)?;
        let scope = frame.map_or(Scope::GLOBAL, Frame::scope);
        let expression =
            self.compile_now(core, scope, text, None).map_err(|error| self.explain_missing_frame(core, error))?;
        if expression.assigns() {
            self.stacks.state().invalidate_unwinding();
        }
        self.inspect(core, &activation, |inspector| work(&expression, inspector))
    }

    /// Adds to an expression's error that the core is in no function, which may be the only reason that a name is
    /// unknown.
    fn explain_missing_frame(&self, core: CoreId, error: Error) -> Error {
        if !matches!(error, Error::Symbols(kscript_symbols::Error::Expression { .. })) {
            return error;
        }
        let why = match self.target_ref().status(core) {
            Status::Idle if !self.has_launched => "nothing has been launched".to_owned(),
            Status::Idle => format!("core {core} is not part of this launch"),
            Status::Done => format!("core {core} has finished"),
            _ => return error,
        };
        error.within(format!("{why}, so only globals are in scope"))
    }

    /// Says whether evaluating an expression would write.
    pub fn assigns(&mut self, frame: Option<&Frame>, text: &str) -> Result<bool> {
        self.with_expression(frame, text, |expression, _| Ok(expression.assigns()))
    }

    pub fn evaluate(&mut self, frame: Option<&Frame>, text: &str) -> Result<Data> {
        self.with_expression(frame, text, Expression::data)
    }

    pub fn value(&mut self, frame: Option<&Frame>, text: &str) -> Result<Handle> {
        let value = self.with_expression(frame, text, Expression::value)?;
        Ok(Handle::new(text, value, frame.map_or(self.focus(), |frame| frame.core), frame.cloned()))
    }

    /// Evaluates an expression in which a value's members are in scope, and `this` points at that value.
    pub fn value_within(&mut self, subject: &Handle, text: &str) -> Result<Handle> {
        let scope = subject.frame().map_or(Scope::GLOBAL, Frame::scope);
        let expression = self.compile_now(subject.core(), scope, text, Some(subject.value()))?;
        if expression.assigns() {
            self.stacks.state().invalidate_unwinding();
        }
        let value = self.with_handle(subject, |inspector| expression.value(inspector))?;
        Ok(subject.part(text, value))
    }

    /// Reads the variables of a frame. One that cannot be read is left out, and evaluating it says why.
    pub fn locals(&mut self, frame: Option<&Frame>) -> Result<Vec<(Rc<str>, Data)>> {
        // A stale frame is an error, and not a frame with no readable variables.
        self.activation_for(self.focus(), frame)?;
        let mut locals: Vec<(Rc<str>, Data)> = Vec::new();
        for local in self
            .symbols_of(frame.map_or(self.focus(), |frame| frame.core))
            .locals(&frame.map_or(Scope::GLOBAL, Frame::scope))
        {
            if locals.iter().all(|(known, _)| *known != local.name)
                && let Ok(data) = self.evaluate(frame, &local.name)
            {
                locals.push((local.name, data));
            }
        }
        Ok(locals)
    }

    /// Lists a frame's parameters, or else its other variables, in order. Those that cannot be read are there too.
    pub fn variables(&mut self, frame: &Frame, parameters: bool) -> Result<Vec<Handle>> {
        let activation = self.stacks.activation_of(frame)?;
        let symbols = self.symbols_of(frame.core);
        let mut handles = Vec::new();
        for local in symbols.locals(&frame.scope()).into_iter().filter(|local| local.is_parameter == parameters) {
            let expression = Expression::of_variable(symbols, frame.scope(), &local)?;
            let value =
                self.inspect(frame.core, &activation, |inspector| Ok(expression.value_or_absence(inspector)))?;
            handles.push(Handle::new(&local.name, value, frame.core, Some(frame.clone())));
        }
        Ok(handles)
    }

    /// Lists the names that could finish the name at the end of an expression, or the whole of a breakpoint's place.
    pub fn complete(&mut self, text: &str, is_place: bool) -> Result<Vec<String>> {
        let scope = self.stacks.focused_scope()?;
        let register = text.rsplit_once('$').map(|(_, name)| name).filter(|it| it.chars().all(char::is_alphanumeric));
        let mut names: Vec<String> = if is_place {
            self.symbols().complete_place(text)
        } else if let Some(start) = register {
            Register::names().map(|(name, _)| name).filter(|name| name.starts_with(start)).collect()
        } else {
            let registers = |name: &str| resolve_now(self.target_ref(), self.focus(), name);
            self.symbols().complete(scope, text, &registers).iter().map(|name| name.to_string()).collect()
        };
        names.retain(|name| !name.contains(char::is_control));
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub fn space(&self, handle: &Handle) -> Option<Space> {
        Space::of(self.target_ref(), self.stacks.program_of(handle.core()), handle)
    }

    /// Lets `work` read a handle's value. A value of fixed size outside the stacks outlives its frame, and any other
    /// needs its frame to be valid still.
    pub(super) fn with_handle<T>(
        &mut self,
        handle: &Handle,
        work: impl FnOnce(&mut Inspector) -> kscript_symbols::Result<T>,
    ) -> Result<T> {
        let outlives_frame = handle.value().ty.fixed_size().is_some()
            && handle.value().place.needs_no_frame()
            && !matches!(self.space(handle), Some(Space::Stack | Space::Remote));
        let activation = self.activation_for(handle.core(), handle.frame().filter(|_| !outlives_frame))?;
        self.inspect(handle.core(), &activation, work)
    }

    pub fn data(&mut self, handle: &Handle) -> Result<Data> {
        self.with_handle(handle, |inspector| inspector.data(handle.value()))
    }

    pub fn size(&mut self, handle: &Handle) -> Result<u64> {
        self.with_handle(handle, |inspector| inspector.size_of(&handle.value().ty))
    }

    pub fn children(&mut self, handle: &Handle) -> Result<Vec<Handle>> {
        let children = self.with_handle(handle, |inspector| inspector.children(handle.value()))?;
        Ok(children.into_iter().map(|(name, value)| handle.part(&name, value)).collect())
    }

    /// Returns a standard container's elements as an array. Any other value is returned as it is.
    pub(super) fn contents(&mut self, handle: &Handle) -> Result<Handle> {
        let contents = self.with_handle(handle, |inspector| inspector.contents(handle.value()))?;
        Ok(handle.part(&handle.name, contents))
    }

    /// Counts the elements of an array, a vector, a mask or a standard container. Any other value gives `None`.
    pub fn length(&mut self, handle: &Handle) -> Result<Option<u64>> {
        let array = self.contents(handle)?;
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &array.value().ty.kind else { return Ok(None) };
        self.with_handle(&array, |inspector| inspector.count(count)).map(Some)
    }

    pub fn element(&mut self, handle: &Handle, index: u64) -> Result<Handle> {
        let array = self.contents(handle)?;
        let element = self.with_handle(&array, |inspector| inspector.element(array.value(), index))?;
        Ok(array.part(&format!("[{index}]"), element))
    }

    /// Returns the core's `vl` if that applies to this vector. It does if `vtype` gives as many lanes as the vector
    /// has, and the vector's frame is not waiting for a call, which may have changed both.
    pub fn live_lanes(&mut self, vector: &Handle) -> Result<Option<u64>> {
        let (Kind::Array { count, .. } | Kind::Mask(count)) = &vector.value().ty.kind else { return Ok(None) };
        if !count.is_lanes() || vector.frame().is_some_and(|frame| frame.level() > 0) {
            return Ok(None);
        }
        let lanes = self.with_handle(vector, |inspector| inspector.count(count))?;
        let length = self.target_ref().introspection().and_then(|it| it.vector_length(vector.core()));
        Ok(length.filter(|&(_, vlmax)| vlmax == lanes).map(|(vl, _)| vl))
    }
}
