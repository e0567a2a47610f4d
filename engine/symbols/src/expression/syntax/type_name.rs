//! Parses the name of a type, for casts, `sizeof` and packing. It asks the resolver what each identifier means.

use std::rc::Rc;

use kscript_tensor::DType;

use super::cursor::Cursor;
use super::lexer::Token;
use crate::base::error::Result;
use crate::elf::xlen::Xlen;
use crate::expression::semantics::resolver::Resolver;
use crate::types::model::{Kind, Length, MAX_DEPTH, Type};

const KEYWORDS: [&str; 13] = [
    "void", "bool", "_Bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "_Float16",
    "__bf16",
];

pub(in crate::expression) struct TypeParser<'p, 'a> {
    cursor: &'p mut Cursor<'a>,
    resolver: &'p Resolver<'p>,
}

impl<'p, 'a> TypeParser<'p, 'a> {
    pub fn new(cursor: &'p mut Cursor<'a>, resolver: &'p Resolver<'p>) -> Self {
        Self { cursor, resolver }
    }

    /// Parses all of the remaining text as a type.
    pub fn whole_type(&mut self) -> Result<Rc<Type>> {
        match (self.optional_type()?, self.cursor.peek()) {
            (Some(ty), Token::End) => Ok(ty),
            (None, Token::Name(name)) => Err(self.resolver.unknown_type(name)),
            _ => Err(self.cursor.expected("a type")),
        }
    }

    /// Parses a type where nothing else may stand.
    pub fn required_type(&mut self) -> Result<Rc<Type>> {
        match (self.optional_type()?, self.cursor.peek()) {
            (Some(ty), _) => Ok(ty),
            (None, Token::Name(name)) => self.cursor.blame(self.cursor.mark(), Err(self.resolver.unknown_type(name))),
            (None, _) => Err(self.cursor.expected("a type")),
        }
    }

    /// Parses a type if one comes next. Otherwise it leaves the cursor where it was.
    pub fn optional_type(&mut self) -> Result<Option<Rc<Type>>> {
        let xlen = self.resolver.program().xlen();
        let start = self.cursor.mark();
        self.skip_qualifiers();
        let Some(mut ty) = self.base_type()? else {
            self.cursor.rewind(start);
            return Ok(None);
        };
        self.skip_qualifiers();
        while self.cursor.tokens_since(start) < MAX_DEPTH && self.cursor.eat("*") {
            ty = Type::pointer(ty, xlen);
            self.skip_qualifiers();
        }
        if self.cursor.eat("&") {
            return Ok(Some(Type::indirect(ty, "&", xlen)));
        }
        let before_array = self.cursor.mark();
        let points_to_array = self.cursor.eat("(") && self.cursor.eat("*") && self.cursor.eat(")");
        if !points_to_array {
            self.cursor.rewind(before_array);
        }
        let ty = self.dimensions()?.into_iter().rfold(ty, |element, count| Type::array(element, Length::Fixed(count)));
        Ok(Some(if points_to_array { Type::pointer(ty, xlen) } else { ty }))
    }

    fn skip_qualifiers(&mut self) {
        while matches!(self.cursor.peek(), Token::Name("const" | "volatile" | "restrict")) {
            self.cursor.advance();
        }
    }

    /// Parses any number of lengths in square brackets.
    fn dimensions(&mut self) -> Result<Vec<u64>> {
        let mut counts = Vec::new();
        while counts.len() < MAX_DEPTH && self.cursor.eat("[") {
            let Token::Number(DType::I32 | DType::I64, count) = self.cursor.peek() else {
                return Err(self.cursor.expected("a length"));
            };
            self.cursor.advance();
            self.cursor.expect("]")?;
            counts.push(count);
        }
        Ok(counts)
    }

    /// Parses the keywords or the name that a type starts with.
    fn base_type(&mut self) -> Result<Option<Rc<Type>>> {
        let mut keywords = Vec::new();
        while let Token::Name(word) = self.cursor.peek()
            && KEYWORDS.contains(&word)
        {
            keywords.push(word);
            self.cursor.advance();
        }
        if !keywords.is_empty() {
            return Ok(Some(Type::new(keywords.join(" "), built_in(&keywords, self.resolver.program().xlen()))));
        }
        let Token::Name(first) = self.cursor.peek() else { return Ok(None) };
        let is_tagged = matches!(first, "struct" | "union" | "enum" | "class");
        if is_tagged {
            self.cursor.advance();
        }
        let start = self.cursor.mark();
        let name = self.cursor.scoped_type_name()?;
        // A variable hides a type of the same name. If `a` is one, then `(a < b > c)` has no template arguments.
        if !is_tagged && (self.resolver.hides_type(&name) || (first != name && self.resolver.is_value(first))) {
            return Ok(None);
        }
        match self.cursor.blame(start, self.resolver.find_type(&name))? {
            None if is_tagged => self.cursor.blame(start, Err(self.resolver.unknown_type(&name))),
            found => Ok(found),
        }
    }
}

/// Returns the kind of type that some of C's keywords name together.
fn built_in(keywords: &[&str], xlen: Xlen) -> Kind {
    match keywords {
        ["void"] => Kind::Void,
        ["bool" | "_Bool"] => Kind::Boolean,
        ["_Float16"] => Kind::Number(DType::F16),
        ["__bf16"] => Kind::Number(DType::Bf16),
        ["float"] => Kind::Number(DType::F32),
        ["double"] => Kind::Number(DType::F64),
        ["long", "double"] => Kind::Opaque(16),
        _ => built_in_integer(keywords, xlen),
    }
}

fn built_in_integer(keywords: &[&str], xlen: Xlen) -> Kind {
    let has = |word| keywords.contains(&word);
    let size = match keywords.iter().filter(|&&word| word == "long").count() {
        _ if has("char") => 1,
        _ if has("short") => 2,
        0 => 4,
        1 => xlen.bytes(),
        _ => 8,
    };
    // A plain `char` is unsigned on RISC-V.
    let is_signed = !has("unsigned") && (!has("char") || has("signed"));
    DType::integer(size, is_signed).map_or(Kind::Opaque(size), Kind::Number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_keywords_follow_the_ilp32_data_model() {
        for (text, dtype) in [
            ("char", DType::U8),
            ("signed char", DType::I8),
            ("long", DType::I32),
            ("long unsigned long int", DType::U64),
        ] {
            let keywords: Vec<_> = text.split(' ').collect();
            assert!(matches!(built_in(&keywords, Xlen::Rv32), Kind::Number(found) if found == dtype), "{text}");
        }
    }
}
