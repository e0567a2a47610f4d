//! The questions about a program that need no stopped frame, apart from unwinding. Each goes to one part of its ELF.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use kscript_tensor::DType;

use crate::abi::signature::Signature;
use crate::abi::{CallLayout, Passing, aggregates};
use crate::context::Context;
use crate::dwarf::code::frames::Frame;
use crate::dwarf::code::variables::Variable;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::lines::source_files::SourceFile;
use crate::dwarf::lines::table::Line;
use crate::dwarf::units::CompiledUnit;
use crate::dwarf::unwind::Caller;
use crate::elf::symbol::Symbol;
use crate::error::Result;
use crate::expression::semantics::registers::RegisterNames;
use crate::expression::{compiled, completion, containers};
use crate::object_file::ObjectFile;
use crate::types::model::{Sharing, Type};
use crate::types::{offsets, standard_library};
use crate::values::data::Data;
use crate::values::value::Value;
use crate::values::{encode, locator, scalar};

/// The symbols and the debug information of a program.
pub struct Symbols {
    executable: Rc<ObjectFile>,
}

impl Symbols {
    /// Opens an ELF. `float_abi_size` is the size in bytes of the widest float that it passes in a float register.
    pub fn read(elf: &Arc<[u8]>, float_abi_size: u64) -> Result<Self> {
        Ok(Self { executable: Rc::new(ObjectFile::read(elf, float_abi_size)?) })
    }

    #[inline]
    pub(super) fn executable(&self) -> &Rc<ObjectFile> {
        &self.executable
    }

    // These methods need only the ELF's sections and its symbol table.

    /// Returns the addresses of the section with this name.
    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        self.executable.elf().sections().named(name)
    }

    /// Yields the name and the addresses of each section of instructions.
    pub fn code_sections(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.executable.elf().sections().code()
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.executable.elf().sections().is_code(address)
    }

    /// Finds the function or variable that holds this address.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        self.executable.elf().symbol_at(address)
    }

    /// Finds a symbol by its linker's name, or by its demangled name with all its scopes.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.executable.elf().symbols().named(name)
    }

    /// Yields the variables that are neither on a stack nor thread-local.
    pub fn data(&self) -> impl Iterator<Item = &Symbol> {
        self.executable.elf().symbols().data()
    }

    /// Yields the functions and the labels in code, in order of address.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> + Clone {
        self.executable.elf().symbols().functions()
    }

    /// Yields the linker's name and the code of each of [`Self::functions`].
    pub fn entries(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.functions().map(|symbol| (symbol.linker_name(), symbol.range()))
    }

    /// Finds the address of the one function that a name means.
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        self.executable.elf().symbols().entry_of(name)
    }

    /// Tells whether the object that the code at `pc` was linked from names its source file, if the symbols say.
    pub fn names_its_source(&self, pc: u64) -> Option<bool> {
        self.executable.elf().names_its_source(pc)
    }

    // These methods are about compilation units, source files and lines.

    pub fn has_debug_info(&self) -> bool {
        !self.executable.units().is_empty()
    }

    /// Tells whether some debug information was left in `.dwo` files, which are not read.
    pub fn has_split_debug_info(&self) -> bool {
        self.executable.units().any_is_split()
    }

    /// Yields the code that has debug information, in order of address.
    pub fn described_code(&self) -> impl Iterator<Item = Range<u64>> {
        self.executable.units().code()
    }

    /// Describes each compilation unit that has code in the program.
    pub fn compiled_units(&self) -> Vec<CompiledUnit> {
        self.executable.units().compiled()
    }

    /// Yields the source files of every unit, so most come more than once.
    pub fn source_files(&self) -> impl Iterator<Item = &Rc<SourceFile>> + Clone {
        self.executable.files().all()
    }

    /// Finds the source file that a name from a stop or a user means.
    pub fn source_file(&self, name: &str) -> Result<Rc<SourceFile>> {
        self.executable.files().find(name)
    }

    /// Yields the file that each unit was compiled from with the MD5 of its text, where DWARF 5 has recorded that.
    pub fn checksums(&self) -> impl Iterator<Item = (Rc<SourceFile>, [u8; 16])> {
        self.executable.files().checksums()
    }

    /// Finds the row of the line table whose code holds `pc`.
    pub fn line_at(&self, pc: u64) -> Option<Line> {
        self.executable.lines().at(pc)
    }

    // These methods are about functions, breakpoint sites and the stack.

    /// Returns the function at an address and the calls inlined there, innermost first. There is at least one frame.
    pub fn frames_at(&self, pc: u64) -> Vec<Frame> {
        self.executable.frames().at(pc)
    }

    /// Finds the start of a line in each function, and each inlined call, that has code for it.
    pub fn line_sites(&self, file: &str, line: u32) -> Result<Vec<Scope>> {
        self.executable.line_sites().find(file, line)
    }

    /// Finds where each function of this name, and each inlined call of one, has its arguments in place.
    pub fn function_sites(&self, name: &str) -> Result<Vec<Scope>> {
        self.executable.function_sites().find(name)
    }

    /// Returns where the function that starts at `entry` has its arguments in place.
    pub fn body_at(&self, entry: u64) -> Option<u64> {
        self.executable.function_sites().body_at(entry)
    }

    /// Returns where the function that starts at `entry` has its first statement.
    pub fn first_statement(&self, entry: u64) -> Option<u64> {
        self.executable.function_sites().first_statement(entry)
    }

    /// Lists the functions and the source files that start with `text`, with or without their scopes or folders.
    pub fn complete_place(&self, text: &str) -> Vec<String> {
        [self.executable.function_sites().complete(text), self.executable.files().complete(text)].concat()
    }

    /// Returns a frame's canonical frame address, or `None` if nothing describes the code at its pc.
    pub fn cfa(&self, context: &mut dyn Context) -> Result<Option<u64>> {
        self.executable.unwinder().cfa(context)
    }

    /// Recovers the registers of a frame's caller, or gives `None` if nothing describes the code at the frame's pc.
    pub fn caller(&self, context: &mut dyn Context) -> Result<Option<Caller>> {
        self.executable.unwinder().caller(context)
    }

    /// Lists the tail calls that led from the call before `return_address` to the function at `pc`, each by the address
    /// after it. The list is empty unless exactly one chain of tail calls could have.
    pub fn tail_calls(&self, return_address: u64, pc: u64) -> Vec<u64> {
        self.executable.call_sites().tail_call_chain(return_address, pc).unwrap_or_default()
    }

    // These methods are about the calling convention.

    /// Returns the signature of the function whose own code holds `pc`, if that has debug information.
    pub fn signature(&self, pc: u64) -> Result<Option<Signature>> {
        self.executable.signatures().at(pc)
    }

    /// Lists each layout of a call that the debug information allows, the likeliest first. There is at least one. A
    /// signature may have several, and then only the function's instructions can tell them apart.
    pub fn call_layouts(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<CallLayout>> {
        self.executable.convention().call_layouts(signature, vlenb)
    }

    /// Says where a function's result is. The answer is `None` if it differs between [`Self::call_layouts`].
    pub fn result_passing(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Option<Passing>> {
        self.executable.convention().result_passing(signature, vlenb)
    }

    /// Names the first parameter that an optimiser has dropped, or moved from where a layout puts it.
    pub fn misplaced_parameter<'a>(&self, signature: &'a Signature, layout: &CallLayout) -> Option<&'a str> {
        self.executable.convention().misplaced_parameter(signature, layout)
    }

    /// Returns the alignment that a value of the type needs.
    pub fn align_of(&self, ty: &Type) -> Result<u64> {
        aggregates::align_of(self.executable.types(), ty)
    }

    /// Extends a number's bits to a whole register. A float is NaN-boxed, and a 32-bit integer is sign-extended even if
    /// it is unsigned.
    pub fn widen(&self, dtype: DType, bits: u64) -> u64 {
        scalar::widen(dtype, bits)
    }

    // These methods are about variables and types.

    /// Lists the parameters and variables that a frame can see, outermost first.
    pub fn locals(&self, scope: &Scope) -> Vec<Variable> {
        self.executable.variables().visible(scope)
    }

    /// Finds the variable that a symbol stands for, if the debug information has it. The unit at `pc` is searched
    /// first.
    pub fn variable_of(&self, symbol: &Symbol, pc: u64) -> Option<Value> {
        locator::variable_of_symbol(&self.executable, symbol, pc)
    }

    /// Lists the names that could finish the name at the end of an expression's text.
    pub fn complete(&self, scope: Scope, text: &str, registers: &RegisterNames) -> Vec<Rc<str>> {
        completion::complete(&self.executable, scope, text, registers)
    }

    /// Returns the type that a name such as `struct Tile`, `float` or `uint8_t[4]` means in a scope.
    pub fn parse_type(&self, scope: Scope, text: &str) -> Result<Rc<Type>> {
        compiled::parse_type(&self.executable, scope, text)
    }

    /// Tells whether a type is `std::string` or `std::string_view`.
    pub fn is_string(&self, ty: &Type) -> bool {
        standard_library::is_string(ty)
    }

    /// Returns the type of a container's elements as an array, or of a smart pointer's plain one. Any other value gives
    /// its own type.
    pub fn contents_type(&self, value: &Value) -> Rc<Type> {
        containers::contents_type(&self.executable, value)
    }

    /// Returns the offset and the dtype of the number that holds a byte of a type. A pointer does not count as a
    /// number.
    pub fn number_at(&self, ty: &Rc<Type>, offset: u64) -> Option<(u64, DType)> {
        offsets::number_at(self.executable.types(), ty, offset)
    }

    /// Says whether a byte of a type lies in something volatile or atomic.
    pub fn sharing_at(&self, ty: &Rc<Type>, offset: u64) -> Sharing {
        offsets::sharing_at(self.executable.types(), ty, offset)
    }

    /// Tells whether a fully initialised value may still have undefined bits in a byte: in padding, a bit-field or a
    /// union.
    pub fn may_be_padding(&self, ty: &Rc<Type>, offset: u64) -> bool {
        offsets::may_be_padding(self.executable.types(), ty, offset)
    }

    /// Encodes data as a type of a fixed size. What a table or a list leaves out is zero, as in a C initialiser.
    pub fn encode(&self, ty: &Type, data: &Data) -> Result<Vec<u8>> {
        encode::encode(self.executable.types(), ty, data)
    }

    /// Encodes data as any type, including a vector, a mask or a tuple, where a vector register has `vlenb` bytes.
    pub fn encode_at(&self, ty: &Type, data: &Data, vlenb: u64) -> Result<Vec<u8>> {
        encode::encode_at(self.executable.types(), ty, data, vlenb)
    }
}
