//! The grammar. Each rule hands its parts to `typing` at once, so a mistake points at its own place.

use super::arithmetic::Operator;
use super::lexer::{self, Token};
use super::{Node, Op, RegisterNames, Scope};
use crate::{DType, Error, Result, Symbols, Type};

/// The binary operators, loosest first. `@` is GDB's: so many elements from this one on.
const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];
const MAX_NESTING: usize = 64;

pub(super) struct Parser<'a> {
    pub symbols: &'a Symbols,
    pub scope: Scope,
    pub registers: &'a RegisterNames,
    pub assigns: bool,
    text: &'a str,
    tokens: Vec<(usize, Token<'a>)>,
    pub position: usize,
    nesting: usize,
}

/// The text to show and the column of a byte, with one column for each character, tabs and line breaks included.
fn point_at(text: &str, at: usize) -> (String, usize) {
    (text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect(), text[..at].chars().count())
}

fn mistake(text: &str, at: usize, message: String) -> Error {
    let (text, column) = point_at(text, at);
    Error::Expression { message, text, column }
}

fn bad_syntax(text: &str, at: usize, message: String) -> Error {
    let (text, column) = point_at(text, at);
    Error::Syntax { message, text, column }
}

impl<'a> Parser<'a> {
    pub fn new(symbols: &'a Symbols, scope: Scope, text: &'a str, registers: &'a RegisterNames) -> Result<Self> {
        let long = if symbols.address_size == 4 { DType::I32 } else { DType::I64 };
        let tokens = lexer::tokens(text, long).map_err(|(at, message)| bad_syntax(text, at, message))?;
        Ok(Self { symbols, scope, registers, assigns: false, text, tokens, position: 0, nesting: 0 })
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.position].1
    }

    pub fn eat(&mut self, sign: &'static str) -> bool {
        let found = self.peek() == Token::Sign(sign);
        self.position += usize::from(found);
        found
    }

    /// Points an error that has no place yet at a token.
    pub fn at<T>(&self, token: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Value(_) | Error::Unknown { .. } => mistake(self.text, self.tokens[token].0, error.to_string()),
            other => other,
        })
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Err(bad_syntax(self.text, self.tokens[self.position].0, format!("expected {what}")))
    }

    pub fn expect(&mut self, sign: &'static str) -> Result<()> {
        if self.eat(sign) { Ok(()) } else { self.expected(&format!("`{sign}`")) }
    }

    pub fn whole_expression(&mut self) -> Result<Node> {
        let node = self.assignment()?;
        if self.peek() == Token::End { Ok(node) } else { self.expected("an operator or the end") }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.nesting == MAX_NESTING {
            return self.expected(&format!("no more than {MAX_NESTING} levels of nesting"));
        }
        self.nesting += 1;
        let node = rule(self);
        self.nesting -= 1;
        node
    }

    fn assignment(&mut self) -> Result<Node> {
        let start = self.position;
        let left = self.binary(0)?;
        let token = self.position;
        if self.eat("?") {
            let then = self.nested(Self::assignment)?;
            self.expect(":")?;
            let otherwise = self.nested(Self::assignment)?;
            return self.at(token, self.symbols.choice(left, then, otherwise));
        }
        let Token::Sign(sign) = self.peek() else { return Ok(left) };
        let Some(operator) = sign.strip_suffix('=') else { return Ok(left) };
        self.position += 1;
        let mut right = self.nested(Self::assignment)?;
        if let Some(operator) = Operator::named(operator) {
            // `a += b` is `a = a + b`, with `a` read again from its text.
            let end = std::mem::replace(&mut self.position, start);
            let old = self.binary(0)?;
            self.position = end;
            right = self.at(token, self.symbols.binary(operator, old, right))?;
        }
        self.assigns = true;
        self.at(token, self.symbols.assign(left, right))
    }

    fn binary(&mut self, loosest: usize) -> Result<Node> {
        let mut left = self.unary()?;
        loop {
            let (token, Token::Sign(sign)) = (self.position, self.peek()) else { return Ok(left) };
            let Some(level) = LEVELS.iter().position(|signs| signs.contains(&sign)).filter(|&level| level >= loosest)
            else {
                return Ok(left);
            };
            self.position += 1;
            let right = self.binary(level + 1)?;
            let node = match Operator::named(sign) {
                Some(operator) => self.symbols.binary(operator, left, right),
                None if sign == "@" => self.symbols.repeat(left, right),
                None => self.symbols.logical(sign == "&&", left, right),
            };
            left = self.at(token, node)?;
        }
    }

    /// A type in parentheses, if that is what comes next.
    fn bracketed_type(&mut self) -> Result<Option<std::rc::Rc<Type>>> {
        let start = self.position;
        if self.eat("(")
            && let Some(ty) = self.type_name()?
        {
            self.expect(")")?;
            return Ok(Some(ty));
        }
        self.position = start;
        Ok(None)
    }

    fn unary(&mut self) -> Result<Node> {
        let token = self.position;
        if let Some(ty) = self.bracketed_type()? {
            let operand = self.nested(Self::unary)?;
            return self.at(token, self.symbols.cast(operand, ty));
        }
        match self.peek() {
            Token::Name("sizeof") => {
                self.position += 1;
                let ty =
                    self.bracketed_type()?.map_or_else(|| self.nested(Self::unary).map(|operand| operand.ty), Ok)?;
                Ok(self.symbols.size_of(ty))
            }
            Token::Sign(sign @ ("-" | "+" | "!" | "~" | "*" | "&")) => {
                self.position += 1;
                let operand = self.nested(Self::unary)?;
                self.at(token, self.symbols.unary(sign, operand))
            }
            _ => self.postfix(),
        }
    }

    fn postfix(&mut self) -> Result<Node> {
        let mut node = self.primary()?;
        loop {
            let token = self.position;
            node = if self.eat("[") {
                let index = self.nested(Self::assignment)?;
                self.expect("]")?;
                self.at(token, self.symbols.index(node, index))?
            } else if self.eat(".") || self.eat("->") {
                let Token::Name(name) = self.peek() else { return self.expected("a member's name") };
                self.position += 1;
                self.at(token + 1, self.symbols.member_of(node, name))?
            } else if self.peek() == Token::Sign("(") {
                return self.at(token, Err(Error::Value("an expression cannot call a function".into())));
            } else {
                return Ok(node);
            };
        }
    }

    /// A name with its scopes, such as `tiles::count`.
    pub fn scoped_name(&mut self) -> Result<String> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat("::") {
            let Token::Name(part) = self.peek() else { return self.expected("a name") };
            self.position += 1;
            parts.push(part);
        }
        Ok(parts.join("::"))
    }

    fn primary(&mut self) -> Result<Node> {
        let token = self.position;
        match self.peek() {
            Token::Number(dtype, scalar) => {
                self.position += 1;
                Ok(Node { ty: Type::number(dtype), op: Op::Constant(scalar) })
            }
            Token::Register(name) => {
                self.position += 1;
                self.at(token, self.register(name))
            }
            Token::Name(_) | Token::Sign("::") => {
                let is_global = self.eat("::");
                let name = self.scoped_name()?;
                self.at(
                    token,
                    self.resolve(&name, is_global).and_then(|node| node.ok_or_else(|| self.unknown_variable(&name))),
                )
            }
            Token::Sign("(") => {
                self.position += 1;
                let inner = self.nested(Self::assignment)?;
                self.expect(")")?;
                Ok(inner)
            }
            _ => self.expected("a value"),
        }
    }
}
