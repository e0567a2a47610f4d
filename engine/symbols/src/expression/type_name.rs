//! The names of types, for casts, `sizeof` and packing.

use std::rc::Rc;

use super::lexer::Token;
use super::parser::Parser;
use crate::scopes::TYPES;
use crate::types::{Length, MAX_DEPTH};
use crate::{DType, Error, Kind, Result, Type, suggestion};

const KEYWORDS: [&str; 13] = [
    "void", "bool", "_Bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Float16",
    "__bf16",
];

impl Parser<'_> {
    pub fn whole_type(&mut self) -> Result<Rc<Type>> {
        match (self.type_name()?, self.peek()) {
            (Some(ty), Token::End) => Ok(ty),
            (None, Token::Name(name)) => Err(self.unknown_type(name)),
            _ => self.expected("a type"),
        }
    }

    pub fn missing_type<T>(&self) -> Result<T> {
        match self.peek() {
            Token::Name(name) => self.at(self.position, Err(self.unknown_type(name))),
            _ => self.expected("a type"),
        }
    }

    fn unknown_type(&self, name: &str) -> Error {
        let known = self.symbols.all_contents(None).flat_map(|contents| &contents.types).map(|known| &known.name);
        let hint = match suggestion(name, known) {
            hint if hint.is_empty() => " (the compiler keeps only the types that the program uses)".to_owned(),
            hint => hint,
        };
        Error::Unknown { what: "type", name: name.to_owned(), hint }
    }

    fn skip_qualifiers(&mut self) {
        while matches!(self.peek(), Token::Name("const" | "volatile" | "restrict")) {
            self.position += 1;
        }
    }

    /// `None`, with nothing consumed, if what comes next is not a type.
    pub fn type_name(&mut self) -> Result<Option<Rc<Type>>> {
        let start = self.position;
        self.skip_qualifiers();
        let Some(mut ty) = self.base_type()? else {
            self.position = start;
            return Ok(None);
        };
        self.skip_qualifiers();
        while self.position - start < MAX_DEPTH && self.eat("*") {
            ty = self.symbols.pointer_to(ty, "*");
            self.skip_qualifiers();
        }
        if self.eat("&") {
            return Ok(Some(self.symbols.pointer_to(ty, "&")));
        }
        let before = self.position;
        let points_to_array = self.eat("(") && self.eat("*") && self.eat(")");
        if !points_to_array {
            self.position = before;
        }
        let mut counts = Vec::new();
        while counts.len() < MAX_DEPTH && self.eat("[") {
            let Token::Number(DType::I32 | DType::I64, count) = self.peek() else { return self.expected("a length") };
            self.position += 1;
            self.expect("]")?;
            counts.push(count);
        }
        let ty = counts.into_iter().rfold(ty, |element, count| Type::array(element, Length::Fixed(count)));
        Ok(Some(if points_to_array { self.symbols.pointer_to(ty, "*") } else { ty }))
    }

    fn base_type(&mut self) -> Result<Option<Rc<Type>>> {
        let mut words = Vec::new();
        while let Token::Name(word) = self.peek()
            && KEYWORDS.contains(&word)
        {
            words.push(word);
            self.position += 1;
        }
        if !words.is_empty() {
            return Ok(Some(Type::new(words.join(" "), self.built_in(&words))));
        }
        let Token::Name(first) = self.peek() else { return Ok(None) };
        let is_tagged = matches!(first, "struct" | "union" | "enum" | "class");
        self.position += usize::from(is_tagged);
        let (token, name) = (self.position, self.name_of_type()?);
        let standard = self.standard(&name).map(|dtype| Type::new(&*name, Kind::Number(dtype)));
        if self.is_sealed {
            return Ok(standard);
        }
        // A variable hides a type of the same name, and in `(a < b > c)` there are no template arguments.
        let is_value = |name| {
            self.resolve(name).is_ok_and(|node| node.is_some_and(|node| !matches!(node.ty.kind, Kind::Function)))
        };
        if !is_tagged && standard.is_none() && (is_value(&name) || is_value(first))
            || standard.is_some() && self.symbols.local(&self.scope, &name).is_some()
        {
            return Ok(None);
        }
        if let Some(argument) =
            self.symbols.template_parameter(gimli::DW_TAG_template_type_parameter, &name, &self.scope)
        {
            return self.symbols.type_of(argument).map(Some);
        }
        let found = match standard {
            Some(_) => self.symbols.find_near(TYPES, &name, &self.scope, None),
            None => self.at(token, self.symbols.find(TYPES, &name, &self.scope))?,
        };
        match found {
            Some(die) => self.symbols.read_type(die, 0).map(Some),
            None if is_tagged => self.at(token, Err(self.unknown_type(&name))),
            None => Ok(standard),
        }
    }

    fn built_in(&self, words: &[&str]) -> Kind {
        let count = |word: &str| words.iter().filter(|known| **known == word).count();
        let size = match (count("char"), count("short"), count("long")) {
            (1.., ..) => 1,
            (_, 1.., _) => 2,
            (.., 0) => 4,
            (.., 1) => self.symbols.address_size,
            _ => 8,
        };
        // A plain `char` is unsigned on RISC-V.
        let signed = count("unsigned") == 0 && (size != 1 || count("signed") > 0);
        match words {
            ["void"] => Kind::Void,
            ["bool" | "_Bool"] => Kind::Boolean,
            ["_Float16"] => Kind::Number(DType::F16),
            ["__bf16"] => Kind::Number(DType::Bf16),
            ["float"] => Kind::Number(DType::F32),
            ["double"] => Kind::Number(DType::F64),
            ["long", "double"] => Kind::Opaque(16),
            _ => DType::integer(size, signed).map_or(Kind::Opaque(size), Kind::Number),
        }
    }

    /// The types of `<stdint.h>` and the tensors' dtypes, which work whether or not the program uses them.
    fn standard(&self, name: &str) -> Option<DType> {
        match name {
            "size_t" | "uintptr_t" => DType::integer(self.symbols.address_size, false),
            "ptrdiff_t" | "intptr_t" | "ssize_t" => DType::integer(self.symbols.address_size, true),
            _ => DType::named(
                &name.strip_suffix("_t").map_or(name.to_owned(), |name| name.replace("uint", "u").replace("int", "i")),
            )
            .ok(),
        }
    }
}
