//! The half of [`Debugger`]'s methods that look at a halted program and its past, and that write its data. Each only
//! calls the part that does the work.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use kscript_machine::{Address, CoreId, MappedObject, Register, Status, Transfer, VectorUse};
use kscript_symbols::Data;
use kscript_tensor::{DType, Number, Tensor};

use super::{Debugger, inputs, past, stacks, timeline, values};
use crate::control::Core;
use crate::error::Result;
use crate::history::slice::{self, Change, NamedStretch, Outcome, Slice, Stretch, TrialOptions};
use crate::history::{self, Divergence, Step, Subject, origin};
use crate::program::code::{Instruction, VectorCode, vector_code};
use crate::program::{SharedLibrary, Where};
use crate::stack::Frame;
use crate::target::Process;
use crate::values::{
    Allowance, At, Buffer, Handle, Pointee, Shown, Space, Style, absence, code, memory, pointee_of, registers, show,
};

/// The program's source and code.
impl Debugger {
    /// Says that the sources which were compiled in the folder `from` are now in `to`.
    pub fn map_sources(&mut self, from: PathBuf, to: PathBuf) {
        self.programs.map_sources(from, to);
    }

    /// Lists the names of the source files of the programs and their libraries.
    pub fn source_files(&self) -> Vec<String> {
        self.programs.source_files()
    }

    /// Returns the lines of a source file. It is sought through the map, where it was compiled, and then beside the
    /// ELF.
    pub fn source(&self, file: &str) -> Result<Vec<String>> {
        self.programs.with_source(self.program_of(self.focus()), file).sources().read(file).map(|(_, lines)| lines)
    }

    /// Returns where a source file is on this host, if it is found.
    pub fn source_path(&self, file: &str) -> Option<PathBuf> {
        self.programs.with_source(self.program_of(self.focus()), file).sources().path_of(file)
    }

    /// Lists the toolchain's libraries that the program holds, each with its bytes of code. The checks do not look
    /// inside them.
    pub fn libraries(&self) -> Vec<(&'static str, u64)> {
        self.programs.toolchain_libraries()
    }

    /// Lists each executable, loader and shared library that any process has mapped up to the frontier, once.
    pub fn objects(&self) -> Vec<MappedObject> {
        self.programs.mapped_objects()
    }

    /// Describes each executable and library in which the user has vector functions. `record` is the device's.
    pub fn vector_code(&self, record: &VectorUse) -> Vec<VectorCode> {
        let ran = record.addresses();
        self.programs.all().flat_map(|program| vector_code(program, &ran)).collect()
    }

    /// Lists the objects that a core's process has now, the executable first.
    pub fn objects_of(&self, core: CoreId) -> Arc<[MappedObject]> {
        self.backend.target().objects_of(core).cloned().unwrap_or_default()
    }

    /// Lists the dynamic loader and the shared libraries that the focused core's process has mapped up to now.
    pub fn shared_libraries(&self) -> Vec<SharedLibrary> {
        self.program_of(self.focus()).shared_libraries(&self.objects_of(self.focus()))
    }

    /// Disassembles `count` instructions from a place on, or else the whole function there. The default place is the
    /// focused frame's.
    pub fn disassemble(&mut self, place: Option<Where>, count: Option<u64>) -> Result<Vec<Instruction>> {
        code::disassemble(&mut values!(self), place, count)
    }
}

/// Cores and frames.
impl Debugger {
    /// Returns the core with this number, or an error if there is none.
    pub fn core(&self, number: i64) -> Result<CoreId> {
        self.backend.target().core_numbered(number)
    }

    pub fn cores(&mut self) -> Result<Vec<Core>> {
        self.launcher.groups().describe_cores(&mut stacks!(self))
    }

    /// Lists a Linux program's processes up to now with their cores, oldest first. Any other program has none.
    pub fn processes(&self) -> Vec<(Process, Vec<CoreId>)> {
        self.backend.target().introspection().map_or_else(Vec::new, |machine| machine.processes())
    }

    pub fn status(&self, core: CoreId) -> Status {
        self.backend.target().status(core)
    }

    pub fn focus(&self) -> CoreId {
        self.stack_state.focus()
    }

    pub fn set_focus(&mut self, core: CoreId) {
        self.stack_state.set_focus(core);
    }

    /// Lists the focused core's frames, innermost first.
    pub fn backtrace(&mut self) -> Result<Vec<Frame>> {
        let core = self.focus();
        stacks!(self).backtrace(core, usize::MAX)
    }

    /// Returns where a core is, as its author sees it: the innermost frame outside `kscript.h` and the libraries.
    pub fn place(&mut self, core: CoreId) -> Result<Option<Frame>> {
        stacks!(self).place(core)
    }

    /// Returns the frame that was selected, or else the focused core's place.
    pub fn focused_frame(&mut self) -> Result<Option<Frame>> {
        stacks!(self).focused_frame()
    }

    /// Selects one of the focused core's frames, until the program or the focus moves.
    pub fn select_frame(&mut self, index: usize) -> Result<()> {
        stacks!(self).select_frame(index)
    }
}

/// Expressions. With no frame, they see the focused core's globals and registers.
impl Debugger {
    pub fn evaluate(&mut self, frame: Option<&Frame>, text: &str) -> Result<Data> {
        values!(self).evaluate(frame, text)
    }

    /// Evaluates an expression to a handle, whose value is read only when asked.
    pub fn value(&mut self, frame: Option<&Frame>, text: &str) -> Result<Handle> {
        values!(self).value(frame, text)
    }

    /// Evaluates an expression in which a value's members are in scope, and `this` points at that value.
    pub fn value_within(&mut self, subject: &Handle, text: &str) -> Result<Handle> {
        values!(self).value_within(subject, text)
    }

    /// Says whether evaluating an expression would write.
    pub fn assigns(&mut self, frame: Option<&Frame>, text: &str) -> Result<bool> {
        values!(self).assigns(frame, text)
    }

    /// Reads the variables of a frame. One that cannot be read is left out, and evaluating it says why.
    pub fn locals(&mut self, frame: Option<&Frame>) -> Result<Vec<(Rc<str>, Data)>> {
        values!(self).locals(frame)
    }

    /// Lists a frame's parameters, or else its other variables, in order. Those that cannot be read are there too.
    pub fn variables(&mut self, frame: &Frame, parameters: bool) -> Result<Vec<Handle>> {
        values!(self).variables(frame, parameters)
    }

    /// Lists the names that could finish the name at the end of an expression, or the whole of a breakpoint's place.
    pub fn complete(&mut self, text: &str, is_place: bool) -> Result<Vec<String>> {
        values!(self).complete(text, is_place)
    }
}

/// Handles.
impl Debugger {
    pub fn data(&mut self, handle: &Handle) -> Result<Data> {
        values!(self).data(handle)
    }

    pub fn size(&mut self, handle: &Handle) -> Result<u64> {
        values!(self).size(handle)
    }

    pub fn children(&mut self, handle: &Handle) -> Result<Vec<Handle>> {
        values!(self).children(handle)
    }

    /// Counts the elements of an array, a vector, a mask or a standard container. Any other value gives `None`.
    pub fn length(&mut self, handle: &Handle) -> Result<Option<u64>> {
        values!(self).length(handle)
    }

    pub fn element(&mut self, handle: &Handle, index: u64) -> Result<Handle> {
        values!(self).element(handle, index)
    }

    /// Returns the core's `vl`, if that applies to this vector.
    pub fn live_lanes(&mut self, vector: &Handle) -> Result<Option<u64>> {
        values!(self).live_lanes(vector)
    }

    /// Returns the word that tells a script what it can do with a value, such as `number` or `array`.
    pub fn kind(&self, handle: &Handle) -> &'static str {
        handle.kind(self.program_of(handle.core()).symbols())
    }

    /// Returns the dtype of the numbers that a value is, holds or points at.
    pub fn dtype(&self, handle: &Handle) -> Option<DType> {
        handle.dtype(self.program_of(handle.core()).symbols())
    }

    /// Says where a value is: `global`, `local`, `stack` or `register`, or `remote` for what the ELF does not cover on
    /// such a target. A computed result is in none, and nor is a value at a wild address.
    pub fn space(&self, handle: &Handle) -> Option<&'static str> {
        Space::of(self.backend.target(), self.program_of(handle.core()), handle).map(Space::name)
    }

    /// Returns what a pointer points at. It is `None` for a null pointer, and for a value that is no pointer.
    pub fn pointee(&mut self, pointer: &Handle) -> Result<Option<Pointee>> {
        pointee_of(&mut values!(self), pointer)
    }

    /// Says why a value cannot be read at all, if it cannot.
    pub fn absence(&mut self, handle: &Handle) -> Result<Option<String>> {
        absence(&mut values!(self), handle)
    }

    /// Makes [`Self::show`] leave values of this type for the front end's printer to format. Returns the number that
    /// identifies that printer in what `show` returns.
    pub fn add_printer(&mut self, type_name: &str) -> usize {
        self.printers.add(type_name)
    }

    /// Reads a value for showing. Unless it `asks_printer`, only the value's parts are left to printers, and not the
    /// whole.
    pub fn show(
        &mut self,
        handle: &Handle,
        style: Style,
        allowance: &mut Allowance,
        asks_printer: bool,
    ) -> Result<Shown> {
        show(&mut values!(self), &self.printers, handle, style, allowance, asks_printer)
    }
}

/// Registers. A register that is given by its name is the focused core's.
impl Debugger {
    /// Reads a scalar register. A float register gives the float that it holds, at whichever width.
    pub fn register(&mut self, name: &str) -> Result<Data> {
        registers::scalar(&mut values!(self), name)
    }

    /// Writes a scalar register. A float register keeps the width of the float that it holds, unless a dtype is given.
    pub fn set_register(&mut self, name: &str, value: Number, dtype: Option<DType>) -> Result<()> {
        registers::set_scalar(&mut stacks!(self), name, value, dtype)
    }

    /// Reads the group that starts at a vector register, as it was last written. A mask has a 0 or a 1 for each lane.
    pub fn vector(&mut self, name: &str, dtype: Option<DType>) -> Result<Tensor> {
        registers::vector(self.backend.target_mut(), self.stack_state.focus(), name, dtype)
    }

    /// Writes a tensor's bytes from the start of a vector register on.
    pub fn set_vector(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        registers::set_vector(self.backend.target_mut(), self.stack_state.focus(), name, tensor)
    }

    /// Reads a register as little-endian bytes.
    pub fn raw_register(&mut self, core: CoreId, register: Register) -> Result<Vec<u8>> {
        registers::raw(self.backend.target_mut(), core, register)
    }

    /// Writes a register from little-endian bytes. The value that it has already is not written, and so drops no
    /// future.
    pub fn set_raw_register(&mut self, core: CoreId, register: Register, bytes: &[u8]) -> Result<()> {
        registers::set_raw(&mut stacks!(self), core, register, bytes)
    }
}

/// Memory and buffers.
impl Debugger {
    pub fn address(&mut self, at: &At) -> Result<Address> {
        memory::address(&mut values!(self), at)
    }

    pub fn read(&mut self, at: &At, dtype: DType, shape: Vec<usize>) -> Result<Tensor> {
        memory::read(&mut values!(self), at, dtype, shape)
    }

    pub fn write(&mut self, at: &At, tensor: &Tensor) -> Result<()> {
        memory::write(&mut values!(self), at, tensor)
    }

    /// Reads up to `count` bytes, and ends early at the first page that is not mapped.
    pub fn read_mapped(&mut self, core: CoreId, address: Address, count: u64) -> Vec<u8> {
        memory::read_mapped(self.backend.target_mut(), core, address, count)
    }

    /// Finds the byte at `offset` in a core's block of the thread-local variables of the object that holds `object`.
    pub fn thread_local(&mut self, core: CoreId, object: Address, offset: u64) -> Result<Address> {
        memory::thread_local(&mut values!(self), core, object, offset)
    }

    pub fn write_bytes(&mut self, core: CoreId, address: Address, bytes: Arc<Vec<u8>>) -> Result<()> {
        memory::write_bytes(&mut stacks!(self), core, address, bytes)
    }

    /// Says whether each core has its own memory at an address.
    pub fn is_local(&self, address: u64) -> bool {
        Space::at(self.backend.target(), self.programs.first(), self.focus(), Address(address)) == Some(Space::Local)
    }

    /// Makes a tensor of bytes from values of one of the program's types, one after another.
    pub fn pack(&mut self, type_name: &str, items: &[Data]) -> Result<Tensor> {
        memory::pack(&mut stacks!(self), type_name, items)
    }

    /// Lists the buffers that a kernel may write.
    pub fn outputs(&self) -> Vec<Buffer> {
        self.buffers.outputs()
    }

    pub fn read_buffer(&mut self, buffer: &Buffer) -> Result<Tensor> {
        buffer.read(self.backend.target_mut())
    }
}

/// Questions about the past. An origin lists its newest step first.
impl Debugger {
    /// Lists the transfers that have been started and have not landed, oldest first, each with the frame that started
    /// it.
    pub fn transfers(&mut self) -> Result<Vec<(Transfer, Option<Frame>)>> {
        history::transfers_in_flight(&mut past!(self))
    }

    /// Returns a tensor of the buffer's shape, with the core that has last written each element so far, or -1.
    pub fn writers(&mut self, buffer: &Buffer) -> Result<Tensor> {
        history::writers(&mut past!(self), buffer)
    }

    pub fn origin(&mut self, subject: Subject) -> Result<Vec<Step>> {
        origin::of(&mut past!(self), subject)
    }

    pub fn slice(&mut self, subject: Subject) -> Result<Slice> {
        slice::of(&mut past!(self), subject)
    }

    /// Returns the slice of all a buffer's elements together.
    pub fn slice_of_buffer(&mut self, buffer: &Buffer) -> Result<Slice> {
        slice::of_buffer(&mut past!(self), buffer)
    }

    /// Names the stretches of memory that a slice has listed.
    pub fn name_inputs(&mut self, inputs: Vec<Stretch>) -> Result<Vec<NamedStretch>> {
        Ok(slice::named(past!(self).values(), inputs))
    }

    /// Runs the launches of a slice again, with some changes to their code. It gives `None` if a change does not fit.
    pub fn trial(&mut self, slice: &Slice, changes: &[Change], options: TrialOptions) -> Result<Option<Outcome>> {
        slice::trial(&mut past!(self), slice, changes, options)
    }

    /// Returns the origin of each operand of a step that computes.
    pub fn operands(&mut self, step: &Step) -> Result<Vec<Vec<Step>>> {
        origin::of_operands(&mut past!(self), step)
    }

    /// Finds the first value that this run stores and the other does not, up to their present times. Buffers are
    /// compared, and with `variables` so are the variables outside the stacks.
    pub fn divergence(&mut self, other: &mut Self, variables: bool) -> Result<Option<Divergence>> {
        history::divergence(&mut past!(self), &mut past!(other), variables)
    }
}
