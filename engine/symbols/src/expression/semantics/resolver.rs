//! Decides what a name in an expression means, by searching the scopes in C++'s order. It does not see the text.

use std::rc::Rc;

use kscript_tensor::DType;
use kscript_text::suggestion;

use super::typing::Typing;
use super::{members, variables};
use crate::base::error::{Error, Result};
use crate::base::spelling::stem;
use crate::dwarf::entry::UnitId;
use crate::dwarf::index::scope::Scope;
use crate::dwarf::index::unit::Category;
use crate::expression::node::{Node, Op};
use crate::objects::object_file::ObjectFile;
use crate::objects::search::Search;
use crate::program::Program;
use crate::types::layout;
use crate::types::model::{Kind, Type};

/// Compilers give these names to the pointer `this`. GCC uses the second for the one that a lambda captures.
const THIS_NAMES: [&str; 2] = ["this", "__this"];
/// The search for members goes out through at most this many nested lambdas.
const MAX_CLOSURES: usize = 8;

#[derive(Clone)]
pub(in crate::expression) struct Resolver<'a> {
    typing: Typing<'a>,
    scope: Scope,
    /// If there is a subject, its members are in scope in place of the frame's variables.
    subject: Option<Rc<Node>>,
    /// This is clear for kscript's own expressions, whose meaning none of the program's globals or types may change.
    sees_globals: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(typing: Typing<'a>, scope: Scope, subject: Option<Rc<Node>>) -> Self {
        Self { typing, scope, subject, sees_globals: true }
    }

    /// Makes a resolver that sees only the members of one value, and the built-in names.
    pub fn of_members_only(typing: Typing<'a>, subject: Rc<Node>) -> Self {
        Self { typing, scope: Scope::GLOBAL, subject: Some(subject), sees_globals: false }
    }

    pub fn typing(&self) -> Typing<'a> {
        self.typing
    }

    pub fn program(&self) -> &'a Program {
        self.typing.program()
    }

    /// Returns the debug information of the object that the scope lies in.
    fn own(&self) -> &'a ObjectFile {
        self.program().objects().at(self.scope.source_pc).file()
    }

    fn search(&self) -> Search<'a> {
        self.program().search(self.scope.source_pc)
    }

    /// Builds the node for a value's name, or fails with a guess at what was meant.
    pub fn value(&self, name: &str) -> Result<Node> {
        self.find_value(name)?.ok_or_else(|| self.unknown_variable(name))
    }

    /// Builds the node for `'file'::name`, which is a global of the unit that was compiled from that file.
    pub fn value_in_file(&self, file: &str, name: &str) -> Result<Node> {
        let program = self.program();
        let search = self.search();
        let wanted = search.source_file(file)?;
        let find_in = |object: &ObjectFile| {
            let is_from_file = |&unit: &UnitId| object.units().file_name(unit).is_some_and(|own| wanted.matches(&own));
            let mut units = object.units().ids().filter(is_from_file);
            units.find_map(|unit| object.lookup().in_unit(unit, Category::Global, name, &Scope::GLOBAL))
        };
        match search.files().find_map(find_in) {
            Some(global) => variables::global(program, global, &self.scope),
            None => Err(Error::Unknown { what: "variable", name: name.to_owned(), hint: format!(" in `{file}`") }),
        }
    }

    /// Builds `base.name`, where the name may be that of a static member.
    pub fn member(&self, base: Node, name: &str) -> Result<Node> {
        members::member(self.typing, base, name, &self.scope)
    }

    /// Tells whether a name means a variable or a constant, and so hides any type of that name.
    pub fn hides_type(&self, name: &str) -> bool {
        if !self.sees_globals {
            return false;
        }
        // A variable of the program may be called `f32`, but only a local one hides the built-in type.
        if self.standard_type(name).is_some() {
            return self.own().variables().find(&self.scope, name).is_some();
        }
        self.is_value(name)
    }

    /// Tells whether a name means a variable or a constant.
    pub fn is_value(&self, name: &str) -> bool {
        matches!(self.find_value(name), Ok(Some(node)) if !matches!(node.ty.kind, Kind::Function))
    }

    /// Finds the type that a name means: a template's argument, one of the program's own, or else a standard one.
    pub fn find_type(&self, name: &str) -> Result<Option<Rc<Type>>> {
        let standard = self.standard_type(name);
        if !self.sees_globals {
            return Ok(standard);
        }
        let (lookup, types) = (self.own().lookup(), self.program().types());
        if let Some(argument) = lookup.template_parameter(gimli::DW_TAG_template_type_parameter, name, &self.scope) {
            return types.type_of(argument).map(Some);
        }
        // A standard name is not worth indexing every unit for.
        let found = match standard {
            Some(_) => lookup.in_own_unit(Category::Type, name, &self.scope),
            None => self.search().entry(Category::Type, name, &self.scope)?,
        };
        found.map_or(Ok(standard), |die| types.defined_by(die).map(Some))
    }

    /// Returns a type of `<stdint.h>` or a tensor's dtype. Those work whether or not the program uses them.
    pub fn standard_type(&self, name: &str) -> Option<Rc<Type>> {
        let dtype = match (name, name.strip_suffix("_t")) {
            ("size_t" | "uintptr_t", _) => self.program().xlen().unsigned(),
            ("ptrdiff_t" | "intptr_t" | "ssize_t", _) => self.program().xlen().signed(),
            (_, Some(c_name)) => DType::named(&c_name.replace("uint", "u").replace("int", "i")).ok()?,
            (_, None) => DType::named(name).ok()?,
        };
        Some(Type::new(name, Kind::Number(dtype)))
    }

    /// Makes the error for a name that no type has, with a guess at what was meant.
    pub fn unknown_type(&self, name: &str) -> Error {
        let types = self.search().files().flat_map(|file| file.index().all_named(Category::Type, None));
        let mut hint = suggestion(name, types.map(|known| &known.name));
        if hint.is_empty() {
            hint = " (the compiler keeps only the types that the program uses)".to_owned();
        }
        Error::Unknown { what: "type", name: name.to_owned(), hint }
    }

    /// Lists the names of the values that need no scope before them, apart from the ELF's symbols.
    pub fn names_in_scope(&self) -> Vec<Rc<str>> {
        let program = self.program();
        let mut names: Vec<_> =
            self.own().variables().visible(&self.scope).into_iter().map(|local| local.name).collect();
        let records = match &self.subject {
            Some(subject) => vec![subject.clone()],
            None => self.implicit_objects().unwrap_or_default(),
        };
        for record in records {
            names.extend(layout::declared_names(program.types(), &record.ty).unwrap_or_default());
        }
        if self.sees_globals {
            for unit in self.search().files().flat_map(|file| file.index().all_units(None)) {
                let globals = unit.named(Category::Global).iter().filter(|global| !global.is_local);
                let all = globals.chain(unit.named(Category::Enumerator));
                names.extend(
                    all.filter(|item| !program.owner(item.die).names().is_in_standard_library(item.die))
                        .map(|item| item.name.clone()),
                );
            }
        }
        names
    }

    fn find_value(&self, name: &str) -> Result<Option<Node>> {
        let nearby = match &self.subject {
            Some(subject) => self.find_in_subject(subject, name)?,
            None => self.find_in_frame(name)?,
        };
        match name {
            _ if nearby.is_some() => Ok(nearby),
            "true" | "false" => Ok(Some(Node::boolean(name == "true"))),
            "nullptr" | "NULL" => Ok(Some(Node { ty: self.typing.pointer_to(Type::void()), op: Op::Constant(0) })),
            _ if self.sees_globals => self.find_global(name),
            _ => Ok(None),
        }
    }

    fn find_in_subject(&self, subject: &Rc<Node>, name: &str) -> Result<Option<Node>> {
        if name == "this" {
            return self.typing.address_of(Node::shared(subject)).map(Some);
        }
        match self.find_field(subject, name)? {
            Some(field) => Ok(Some(field)),
            None => variables::static_member(self.program(), &subject.ty, name, &self.scope),
        }
    }

    /// Finds a local, or else a member of `this`, or else a template's argument.
    fn find_in_frame(&self, name: &str) -> Result<Option<Node>> {
        // In a lambda, the user's `this` is a member of the closure, and wins over the closure's own `this`.
        if name != "this"
            && let Some(local) = self.find_local(name)?
        {
            return Ok(Some(local));
        }
        for object in self.implicit_objects()? {
            if let Some(field) = self.find_field(&object, name)? {
                return Ok(Some(field));
            }
        }
        match self.own().lookup().template_parameter(gimli::DW_TAG_template_value_parameter, name, &self.scope) {
            Some(argument) => variables::variable(self.program(), name.into(), argument, self.scope.pc).map(Some),
            None if name == "this" => self.this_pointer(),
            None => Ok(None),
        }
    }

    /// Finds a global, or else an enumerator, or else a static member, or else one of the ELF's symbols.
    fn find_global(&self, name: &str) -> Result<Option<Node>> {
        let (program, scope) = (self.program(), &self.scope);
        let (lookup, search) = (self.own().lookup(), self.search());
        // The frame's own unit comes first, so that a large program's others are indexed only for a name that is not
        // here.
        if lookup.in_own_unit(Category::Global, name, scope).is_none()
            && let Some(enumerator) = lookup.in_own_unit(Category::Enumerator, name, scope)
        {
            return variables::enumerator(program, enumerator);
        }
        if let Some(global) = search.entry(Category::Global, name, scope)? {
            return variables::global(program, global, scope).map(Some);
        }
        if let Some(enumerator) = search.entry(Category::Enumerator, name, scope)? {
            return variables::enumerator(program, enumerator);
        }
        if let Some((class, member)) = name.rsplit_once("::").filter(|(class, _)| !class.is_empty())
            && let Ok(Some(class)) = search.entry(Category::Type, class, scope)
            && let Some(member) =
                variables::static_member(program, &*program.types().defined_by(class)?, member, scope)?
        {
            return Ok(Some(member));
        }
        let name = name.trim_start_matches("::");
        let symbol = search.symbol(name).or_else(|| {
            let entry = search.find_entry(name).ok()??;
            let owner = program.objects().at(entry);
            Some((owner, owner.elf().symbol_at(entry)?))
        });
        match symbol {
            Some((owner, symbol)) => variables::symbol(program, owner, symbol, scope).map(Some),
            None if name == "errno" => Ok(variables::errno(program)),
            None => Ok(None),
        }
    }

    fn find_local(&self, name: &str) -> Result<Option<Node>> {
        let Some(local) = self.own().variables().find(&self.scope, name) else { return Ok(None) };
        variables::variable(self.program(), local.name, local.die, self.scope.pc).map(Some)
    }

    /// Finds a member of a record that is not a static one.
    fn find_field(&self, record: &Rc<Node>, name: &str) -> Result<Option<Node>> {
        let field = layout::find_field(self.program().types(), &record.ty, name)?;
        Ok(field.map(|field| Node::shared(record).part(field.route, field.ty).referent()))
    }

    fn this_pointer(&self) -> Result<Option<Node>> {
        THIS_NAMES.into_iter().find_map(|name| self.find_local(name).transpose()).transpose()
    }

    /// Lists the objects whose members are in scope, innermost first. In a lambda that clang compiled, `this` is the
    /// closure, and what the source calls `this` is one of the closure's members.
    fn implicit_objects(&self) -> Result<Vec<Rc<Node>>> {
        let mut objects = Vec::new();
        let mut pointer = self.this_pointer()?;
        while objects.len() <= MAX_CLOSURES
            && let Some(Ok(object)) = pointer.map(|pointer| self.typing.dereference(pointer))
        {
            let object = Rc::new(object);
            pointer = THIS_NAMES.into_iter().find_map(|name| self.find_field(&object, name).ok()?);
            objects.push(object);
        }
        Ok(objects)
    }

    fn unknown_variable(&self, name: &str) -> Error {
        let function = self.own().index().frame_of(&self.scope).filter(|_| self.subject.is_none());
        let mut blocks = function.into_iter().flat_map(|function| function.all()).filter(|block| !block.is_frame);
        let advice =
            if blocks.any(|block| self.own().variables().of_block(block).iter().any(|known| *known.name == *name)) {
                " at this line: it belongs to another block".to_owned()
            } else if !self.search().has_debug_info() {
                ": the program has no debug information, so build it with -g".to_owned()
            } else {
                suggestion(stem(name), self.names_in_scope())
            };
        let place = match (&self.subject, function) {
            (Some(subject), _) => format!(" in `{}`", subject.ty.name),
            (None, Some(function)) => format!(" in `{}`", self.own().names().qualified(function.die)),
            (None, None) => String::new(),
        };
        Error::Unknown { what: "variable", name: name.to_owned(), hint: place + &advice }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expression::semantics::typing::Opened;
    use crate::testing::{object, scope_of};

    fn typing(object: &Rc<Program>) -> Typing<'_> {
        Typing::new(object, |_, node| Opened { node, count: None })
    }

    #[test]
    fn a_lambda_sees_its_captures_and_the_members_of_the_captured_this() {
        let object = object("classes.elf");
        let resolver = Resolver::new(typing(&object), scope_of(&object, "classes.cpp", "own + amount + more"), None);
        for (name, ty) in [("more", "int"), ("amount", "int"), ("own", "int"), ("alias", "int"), ("this", "Both *")] {
            assert_eq!(&*resolver.value(name).unwrap().ty.name, ty, "{name}");
        }
    }

    #[test]
    fn a_method_sees_its_classs_template_arguments() {
        let object = object("classes.elf");
        let scope = object.function_sites().find("Tile<float, 3>::scaled")[0];
        let resolver = Resolver::new(typing(&object), scope, None);
        assert_eq!(&*resolver.find_type("T").unwrap().unwrap().name, "float");
        assert!(resolver.hides_type("N") && !resolver.hides_type("T"));
    }

    #[test]
    fn a_variable_of_another_block_is_explained() {
        let object = object("calls.elf");
        let resolver = Resolver::new(typing(&object), scope_of(&object, "calls.c", "return sum;"), None);
        let error = resolver.value("i").err().unwrap();
        assert_eq!(error.to_string(), "there is no variable `i` in `walk` at this line: it belongs to another block");
    }

    #[test]
    fn kscripts_own_expressions_see_nothing_of_the_program() {
        let object = object("classes.elf");
        let resolver = Resolver::of_members_only(typing(&object), Rc::new(Node::int(0)));
        assert!(resolver.value("count").is_err());
        assert!(resolver.find_type("Matrix").unwrap().is_none());
        assert!(resolver.find_type("size_t").unwrap().is_some());
    }
}
