//! The questions about a program that need no stopped frame, apart from unwinding. Each goes to one of its parts.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use kscript_tensor::DType;

use crate::abi::signature::Signature;
use crate::abi::{CallLayout, Passing, aggregates};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::spelling::is_called;
use crate::dwarf::code::frames::Frame;
use crate::dwarf::code::variables::Variable;
use crate::dwarf::entry::ObjectId;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::lines::source_files::SourceFile;
use crate::dwarf::lines::table::Line;
use crate::dwarf::units::CompiledUnit;
use crate::dwarf::unwind::Caller;
use crate::elf::file::Elf;
use crate::elf::symbol::Symbol;
use crate::expression::semantics::registers::RegisterNames;
use crate::expression::{compiled, completion, containers};
use crate::objects::object::Object;
use crate::objects::object_file::ObjectFile;
use crate::objects::search::Search;
use crate::objects::unwinding;
use crate::program::Program;
use crate::types::model::{Sharing, Type};
use crate::types::{offsets, standard_library};
use crate::values::data::Data;
use crate::values::stack_objects::{self, StackObject};
use crate::values::value::Value;
use crate::values::{encode, locator, scalar};

/// The symbols and the debug information of an executable, and of the shared objects that have been added to it.
///
/// A clone shares all of that, and sees the objects that are added later.
#[derive(Clone)]
pub struct Symbols {
    program: Rc<Program>,
    /// If this is set, lists and searches by name see only that object.
    only: Option<ObjectId>,
}

impl Symbols {
    /// Opens an executable that lies at its own addresses. `float_abi_size` is the size in bytes of the widest float
    /// that it passes in a float register.
    pub fn read(elf: &Arc<[u8]>, float_abi_size: u64) -> Result<Self> {
        Self::read_at("", elf, 0, float_abi_size)
    }

    /// Opens an executable that lies `bias` bytes above its own addresses, and fails if its list of units is damaged.
    pub fn read_at(path: &str, elf: &Arc<[u8]>, bias: u64, float_abi_size: u64) -> Result<Self> {
        let symbols = Self::open(path, elf, bias, float_abi_size)?;
        symbols.first().file().damage().cloned().map_or(Ok(symbols), Err)
    }

    /// Opens an executable as [`Self::read_at`] does, but reads only its headers. Debug information that turns out to
    /// be damaged counts as absent, as a library's does.
    pub fn open(path: &str, elf: &Arc<[u8]>, bias: u64, float_abi_size: u64) -> Result<Self> {
        Ok(Self { program: Rc::new(Program::new(path, elf, bias, float_abi_size)?), only: None })
    }

    #[inline]
    pub(super) fn program(&self) -> &Rc<Program> {
        &self.program
    }

    // These methods are about the list of objects.

    /// Adds a shared object, reading only its headers. The same file at the same place keeps its id. An object whose
    /// addresses it takes is no longer found.
    pub fn add(&self, path: &str, elf: &Arc<[u8]>, bias: u64) -> Result<ObjectId> {
        self.program.objects().add(path, elf, bias)
    }

    /// Says whether the program has an object at present. The names of one that it has not are found last.
    pub fn set_mapped(&self, id: ObjectId, is_mapped: bool) {
        self.program.objects().set_mapped(id, is_mapped);
    }

    /// Returns a number that changes whenever the objects do. An answer that was kept from before may then be stale.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.program.objects().generation()
    }

    /// Yields all the objects in the order in which they were added, starting with the executable.
    pub fn objects(&self) -> impl Iterator<Item = &Object> + Clone {
        self.program.objects().all()
    }

    pub fn object(&self, id: ObjectId) -> &Object {
        self.program.objects().get(id)
    }

    pub fn object_at(&self, address: u64) -> Option<&Object> {
        self.program.objects().containing(address)
    }

    /// Returns a view whose lists and searches by name see one object alone. Questions about an address, and
    /// expressions, still see them all.
    pub fn only(&self, id: ObjectId) -> Self {
        Self { program: self.program.clone(), only: Some(id) }
    }

    /// Returns the view's one object, or else the executable.
    fn first(&self) -> &Object {
        self.object(self.only.unwrap_or(ObjectId::EXECUTABLE))
    }

    /// Yields the view's objects in order of address.
    fn listed(&self) -> impl Iterator<Item = &Object> + Clone {
        self.only.map_or_else(|| self.program.objects().in_address_order(), |id| vec![self.object(id)]).into_iter()
    }

    fn search(&self) -> Search<'_> {
        self.only.map_or_else(|| self.program.search(Scope::GLOBAL.pc), |id| Search(vec![self.object(id)]))
    }

    #[inline]
    fn elf_at(&self, address: u64) -> &Elf {
        self.program.objects().at(address).elf()
    }

    #[inline]
    fn file_at(&self, address: u64) -> &ObjectFile {
        self.program.objects().at(address).file()
    }

    // These methods need only the sections and the symbol tables.

    /// Returns the addresses of the section with this name in the executable, or in the view's one object.
    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        self.first().elf().sections().named(name)
    }

    /// Yields the name and the addresses of each section of instructions.
    pub fn code_sections(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.listed().flat_map(|object| object.elf().sections().code())
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.elf_at(address).sections().is_code(address)
    }

    /// Returns the file's own bytes from an address to the end of its section.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.elf_at(address).bytes_at(address)
    }

    /// Tells whether `pc` is in a procedure linkage table (PLT), counting its header.
    pub fn is_plt(&self, pc: u64) -> bool {
        self.elf_at(pc).is_plt(pc)
    }

    /// Returns the address of the slot that the PLT stub at `pc` jumps through.
    pub fn plt_slot(&self, pc: u64) -> Option<u64> {
        self.elf_at(pc).plt_slot(pc)
    }

    /// Finds the function or variable that holds this address.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        self.elf_at(address).symbol_at(address)
    }

    /// Finds a symbol by its linker's name, or by its demangled name with all its scopes. The objects are searched in
    /// the dynamic linker's order.
    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.search().symbol(name).map(|(_, symbol)| symbol)
    }

    /// Yields the variables that are neither on a stack nor thread-local.
    pub fn data(&self) -> impl Iterator<Item = &Symbol> {
        self.listed().flat_map(|object| object.elf().symbols().data())
    }

    /// Yields the functions, the PLT stubs and the labels in code, in order of address.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> + Clone {
        self.listed().flat_map(|object| object.elf().symbols().functions())
    }

    /// Yields the linker's name and the code of each of [`Self::functions`].
    pub fn entries(&self) -> impl Iterator<Item = (&str, Range<u64>)> {
        self.functions().map(|symbol| (symbol.linker_name(), symbol.range()))
    }

    /// Finds the address of the one function that a name means, in the first object that has any.
    pub fn entry_of(&self, name: &str) -> Result<u64> {
        self.search().entry_of(name)
    }

    /// Lists the resolvers of the IFUNCs that have this name. Each returns the function that calls of the name reach.
    pub fn resolvers(&self, name: &str) -> Vec<u64> {
        let resolvers = self.functions().filter(|symbol| symbol.is_indirect).filter(Symbol::matching(name, is_called));
        resolvers.map(|symbol| symbol.address).collect()
    }

    /// Returns the code of the function that holds `pc`, by its symbol or else by its unwind rules.
    pub fn function_range(&self, pc: u64) -> Option<Range<u64>> {
        let symbol = self.symbol_at(pc).filter(|symbol| symbol.is_code && symbol.size > 0);
        symbol.map(Symbol::range).or_else(|| self.file_at(pc).unwinder().function_range(pc))
    }

    /// Tells whether the object file that the code at `pc` was linked from names its source, if the symbols say.
    pub fn names_its_source(&self, pc: u64) -> Option<bool> {
        self.elf_at(pc).names_its_source(pc)
    }

    // These methods are about compilation units, source files and lines.

    pub fn has_debug_info(&self) -> bool {
        self.search().has_debug_info()
    }

    /// Tells whether the executable, or the view's one object, left debug information in `.dwo` files, which are not
    /// read.
    pub fn has_split_debug_info(&self) -> bool {
        self.first().described().is_some_and(|file| file.units().any_is_split())
    }

    /// Yields the code that has debug information, in order of address.
    pub fn described_code(&self) -> impl Iterator<Item = Range<u64>> {
        self.listed().filter_map(Object::described).flat_map(|file| file.units().code())
    }

    /// Describes each compilation unit that has code in the program.
    pub fn compiled_units(&self) -> Vec<CompiledUnit> {
        self.listed().filter_map(Object::described).flat_map(|file| file.units().compiled()).collect()
    }

    /// Yields the source files of every unit, so most come more than once.
    pub fn source_files(&self) -> impl Iterator<Item = &Rc<SourceFile>> + Clone {
        self.search().source_files()
    }

    /// Finds the source file that a name from a stop or a user means.
    pub fn source_file(&self, name: &str) -> Result<Rc<SourceFile>> {
        self.search().source_file(name)
    }

    /// Yields the file that each unit was compiled from with the MD5 of its text, where DWARF 5 has recorded that.
    pub fn checksums(&self) -> impl Iterator<Item = (Rc<SourceFile>, [u8; 16])> {
        self.search().files().flat_map(|file| file.files().checksums())
    }

    /// Finds the row of the line table whose code holds `pc`.
    pub fn line_at(&self, pc: u64) -> Option<Line> {
        self.program.objects().at(pc).described()?.lines().at(pc)
    }

    // These methods are about functions, breakpoint sites and the stack.

    /// Returns the function at an address and the calls inlined there, innermost first. There is at least one frame.
    pub fn frames_at(&self, pc: u64) -> Vec<Frame> {
        self.file_at(pc).frames().at(pc)
    }

    /// Finds the start of a line in each function, and each inlined call, that has code for it.
    pub fn line_sites(&self, file: &str, line: u32) -> Result<Vec<Scope>> {
        self.search().line_sites(file, line)
    }

    /// Finds where each function of this name, and each inlined call of one, has its arguments in place. An IFUNC
    /// has no site until one of its [`Self::resolvers`] has run.
    pub fn function_sites(&self, name: &str) -> Result<Vec<Scope>> {
        self.search().function_sites(name)
    }

    /// Returns where the function that starts at `entry` has its arguments in place.
    pub fn body_at(&self, entry: u64) -> Option<u64> {
        self.file_at(entry).function_sites().body_at(entry)
    }

    /// Returns where the function that starts at `entry` has its first statement.
    pub fn first_statement(&self, entry: u64) -> Option<u64> {
        self.file_at(entry).function_sites().first_statement(entry)
    }

    /// Lists the functions and the source files that start with `text`, with or without their scopes or folders.
    pub fn complete_place(&self, text: &str) -> Vec<String> {
        let complete = |file: &ObjectFile| [file.function_sites().complete(text), file.files().complete(text)].concat();
        self.listed().map(Object::file).flat_map(complete).collect()
    }

    /// Returns a frame's canonical frame address, or `None` if nothing describes the code at its pc.
    pub fn cfa(&self, context: &mut dyn Context) -> Result<Option<u64>> {
        self.file_at(context.pc()).unwinder().cfa(context)
    }

    /// Recovers the registers of a frame's caller, or gives `None` if nothing describes the code at the frame's pc.
    pub fn caller(&self, context: &mut dyn Context) -> Result<Option<Caller>> {
        unwinding::caller(self.program.objects(), context)
    }

    /// Lists the tail calls that led from the call before `return_address` to the function at `pc`, each by the address
    /// after it. The list is empty unless exactly one chain of tail calls could have.
    pub fn tail_calls(&self, return_address: u64, pc: u64) -> Vec<u64> {
        self.program.calls().tail_call_chain(return_address, pc).unwrap_or_default()
    }

    /// Lists the arrays, structs and unions in the stack frame of the code at `pc`, where a vector register has `vlenb`
    /// bytes. They are sorted, and do not overlap.
    pub fn stack_objects(&self, pc: u64, vlenb: u64) -> Vec<StackObject> {
        stack_objects::at(&self.program, pc, vlenb)
    }

    // These methods are about the calling convention.

    /// Returns the signature of the function whose own code holds `pc`, if that has debug information.
    pub fn signature(&self, pc: u64) -> Result<Option<Signature>> {
        self.program.signatures().at(pc)
    }

    /// Lists each layout of a call that the debug information allows, the likeliest first. There is at least one. A
    /// signature may have several, and then only the function's instructions can tell them apart.
    pub fn call_layouts(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Vec<CallLayout>> {
        self.program.convention().call_layouts(signature, vlenb)
    }

    /// Says where a function's result is. The answer is `None` if it differs between [`Self::call_layouts`].
    pub fn result_passing(&self, signature: &Signature, vlenb: Option<u64>) -> Result<Option<Passing>> {
        self.program.convention().result_passing(signature, vlenb)
    }

    /// Names the first parameter that an optimiser has dropped, or moved from where a layout puts it.
    pub fn misplaced_parameter<'a>(&self, signature: &'a Signature, layout: &CallLayout) -> Option<&'a str> {
        self.program.convention().misplaced_parameter(signature, layout)
    }

    /// Returns the alignment that a value of the type needs.
    pub fn align_of(&self, ty: &Type) -> Result<u64> {
        aggregates::align_of(self.program.types(), ty)
    }

    /// Extends a number's bits to a whole register. A float is NaN-boxed, and a 32-bit integer is sign-extended even if
    /// it is unsigned.
    pub fn widen(&self, dtype: DType, bits: u64) -> u64 {
        scalar::widen(dtype, bits)
    }

    // These methods are about variables and types.

    /// Lists the parameters and variables that a frame can see, outermost first.
    pub fn locals(&self, scope: &Scope) -> Vec<Variable> {
        self.file_at(scope.source_pc).variables().visible(scope)
    }

    /// Finds the variable that a symbol stands for, if the debug information has it. The unit at `pc` is searched
    /// first.
    pub fn variable_of(&self, symbol: &Symbol, pc: u64) -> Option<Value> {
        locator::variable_of_symbol(&self.program, symbol, pc)
    }

    /// Lists the names that could finish the name at the end of an expression's text.
    pub fn complete(&self, scope: Scope, text: &str, registers: &RegisterNames) -> Vec<Rc<str>> {
        completion::complete(&self.program, scope, text, registers)
    }

    /// Returns the type that a name such as `struct Tile`, `float` or `uint8_t[4]` means in a scope.
    pub fn parse_type(&self, scope: Scope, text: &str) -> Result<Rc<Type>> {
        compiled::parse_type(&self.program, scope, text)
    }

    /// Tells whether a type is `std::string` or `std::string_view`.
    pub fn is_string(&self, ty: &Type) -> bool {
        standard_library::is_string(ty)
    }

    /// Returns the type of a container's elements as an array, or of a smart pointer's plain one. Any other value gives
    /// its own type.
    pub fn contents_type(&self, value: &Value) -> Rc<Type> {
        containers::contents_type(&self.program, value)
    }

    /// Returns the offset and the dtype of the number that holds a byte of a type. A pointer does not count as a
    /// number.
    pub fn number_at(&self, ty: &Rc<Type>, offset: u64) -> Option<(u64, DType)> {
        offsets::number_at(self.program.types(), ty, offset)
    }

    /// Says whether a byte of a type lies in something volatile or atomic.
    pub fn sharing_at(&self, ty: &Rc<Type>, offset: u64) -> Sharing {
        offsets::sharing_at(self.program.types(), ty, offset)
    }

    /// Tells whether a fully initialised value may still have undefined bits in a byte: in padding, a bit-field or a
    /// union.
    pub fn may_be_padding(&self, ty: &Rc<Type>, offset: u64) -> bool {
        offsets::may_be_padding(self.program.types(), ty, offset)
    }

    /// Encodes data as a type of a fixed size. What a table or a list leaves out is zero, as in a C initialiser.
    pub fn encode(&self, ty: &Type, data: &Data) -> Result<Vec<u8>> {
        encode::encode(self.program.types(), ty, data)
    }

    /// Encodes data as any type, including a vector, a mask or a tuple, where a vector register has `vlenb` bytes.
    pub fn encode_at(&self, ty: &Type, data: &Data, vlenb: u64) -> Result<Vec<u8>> {
        encode::encode_at(self.program.types(), ty, data, vlenb)
    }
}
