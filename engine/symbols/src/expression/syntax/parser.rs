//! Parses C's grammar of expressions by recursive descent.
//!
//! There is no syntax tree. Each rule hands its parts to the `semantics` module at once, so that a wrong name or type
//! can be pointed at in the text.

use std::rc::Rc;

use super::cursor::Cursor;
use super::lexer::Token;
use super::type_name::TypeParser;
use crate::base::error::Result;
use crate::expression::arithmetic::Operator;
use crate::expression::node::{Keep, Node};
use crate::expression::semantics::registers::{self, RegisterNames};
use crate::expression::semantics::resolver::Resolver;
use crate::expression::semantics::typing::Typing;
use crate::expression::semantics::{casts, members};
use crate::types::model::Type;

/// These are the binary operators by precedence, the loosest first. `@` is GDB's operator that makes an array.
const PRECEDENCE: [&[&str]; 11] = [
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
/// Brackets and prefix operators may nest this deeply. The limit keeps the parser from overflowing the stack.
const MAX_NESTING: usize = 64;

pub(in crate::expression) struct Parser<'a> {
    cursor: Cursor<'a>,
    resolver: Resolver<'a>,
    typing: Typing<'a>,
    registers: &'a RegisterNames<'a>,
    nesting: usize,
    has_assignment: bool,
}

impl<'a> Parser<'a> {
    pub fn new(resolver: Resolver<'a>, text: &'a str, registers: &'a RegisterNames<'a>) -> Result<Self> {
        let cursor = Cursor::new(text, resolver.program().xlen())?;
        Ok(Self { cursor, typing: resolver.typing(), resolver, registers, nesting: 0, has_assignment: false })
    }

    /// Tells whether any of the text that has been parsed assigns.
    pub fn has_assignment(&self) -> bool {
        self.has_assignment
    }

    /// Parses all of the text as an expression.
    pub fn whole_expression(&mut self) -> Result<Node> {
        let node = self.sequence()?;
        if self.cursor.peek() == Token::End { Ok(node) } else { Err(self.cursor.expected("an operator or the end")) }
    }

    /// Parses all of the text as one operand, with no prefix or binary operator outside brackets.
    pub fn whole_postfix(&mut self) -> Result<Node> {
        let node = self.postfix()?;
        if self.cursor.peek() == Token::End { Ok(node) } else { Err(self.cursor.expected("the end")) }
    }

    /// Applies a rule one level of nesting deeper.
    fn nested(&mut self, rule: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.nesting == MAX_NESTING {
            return Err(self.cursor.expected(&format!("no more than {MAX_NESTING} levels of nesting")));
        }
        self.nesting += 1;
        let node = rule(self);
        self.nesting -= 1;
        node
    }

    /// Parses `a, b`.
    fn sequence(&mut self) -> Result<Node> {
        let mut node = self.assignment()?;
        loop {
            let comma = self.cursor.mark();
            if !self.cursor.eat(",") {
                return Ok(node);
            }
            let second = self.assignment()?;
            node = self.cursor.blame(comma, self.typing.sequence(node, second, Keep::Second))?;
        }
    }

    /// Parses `a = b`, `a += b` and `a ? b : c`.
    fn assignment(&mut self) -> Result<Node> {
        let left = self.binary(0)?;
        let at_sign = self.cursor.mark();
        if self.cursor.eat("?") {
            let then = self.nested(Self::assignment)?;
            self.cursor.expect(":")?;
            let otherwise = self.nested(Self::assignment)?;
            return self.cursor.blame(at_sign, self.typing.conditional(left, then, otherwise));
        }
        // The comparisons have been consumed by now, so a sign that ends in `=` assigns.
        let Token::Sign(sign) = self.cursor.peek() else { return Ok(left) };
        let Some(operator) = sign.strip_suffix('=') else { return Ok(left) };
        self.cursor.advance();
        let right = self.nested(Self::assignment)?;
        self.has_assignment = true;
        let node = match Operator::from_sign(operator) {
            Some(operator) => casts::update(self.typing, operator, left, right, Keep::Second),
            None => casts::assign(self.typing, left, right),
        };
        self.cursor.blame(at_sign, node)
    }

    /// Parses the binary operators from level `loosest` of [`PRECEDENCE`] on.
    fn binary(&mut self, loosest: usize) -> Result<Node> {
        let mut left = self.unary()?;
        while let Token::Sign(sign) = self.cursor.peek()
            && let Some(level) = PRECEDENCE.iter().position(|signs| signs.contains(&sign))
            && level >= loosest
        {
            let at_sign = self.cursor.mark();
            self.cursor.advance();
            let right = self.binary(level + 1)?;
            let node = match Operator::from_sign(sign) {
                Some(operator) => self.typing.binary(operator, left, right),
                None if sign == "&&" => self.typing.and(left, right),
                None if sign == "||" => self.typing.or(left, right),
                None => self.typing.repeat(left, right),
            };
            left = self.cursor.blame(at_sign, node)?;
        }
        Ok(left)
    }

    /// Parses casts, `sizeof` and the prefix operators.
    fn unary(&mut self) -> Result<Node> {
        let start = self.cursor.mark();
        if let Some(ty) = self.parenthesised_type()? {
            let operand = self.nested(Self::unary)?;
            return self.cursor.blame(start, casts::cast(self.typing, operand, ty));
        }
        let typing = self.typing;
        let node = match self.cursor.peek() {
            Token::Name("sizeof") => return self.size_of(),
            Token::Sign("-") => typing.with_sign(-1, self.prefix_operand()?),
            Token::Sign("+") => typing.with_sign(1, self.prefix_operand()?),
            Token::Sign("!") => typing.not(self.prefix_operand()?),
            Token::Sign("~") => typing.complement(self.prefix_operand()?),
            Token::Sign("*") => typing.dereference(self.prefix_operand()?),
            Token::Sign("&") => typing.address_of(self.prefix_operand()?),
            Token::Sign(sign @ ("++" | "--")) => {
                let operand = self.prefix_operand()?;
                self.step_by_one(sign, operand, Keep::Second)
            }
            _ => return self.postfix(),
        };
        self.cursor.blame(start, node)
    }

    /// Moves past a prefix operator, and parses its operand.
    fn prefix_operand(&mut self) -> Result<Node> {
        self.cursor.advance();
        self.nested(Self::unary)
    }

    /// Parses `sizeof(type)` or `sizeof operand`.
    fn size_of(&mut self) -> Result<Node> {
        self.cursor.advance();
        let ty = match self.parenthesised_type()? {
            Some(ty) => ty,
            None => self.nested(Self::unary)?.ty,
        };
        Ok(self.typing.size_of(ty))
    }

    /// Builds `++` or `--`. The postfix forms keep the first value, which is the old one.
    fn step_by_one(&mut self, sign: &str, operand: Node, result: Keep) -> Result<Node> {
        self.has_assignment = true;
        let operator = if sign == "++" { Operator::Add } else { Operator::Subtract };
        casts::update(self.typing, operator, operand, Node::int(1), result)
    }

    /// Parses a type in parentheses if one comes next. Otherwise it leaves the cursor where it was.
    fn parenthesised_type(&mut self) -> Result<Option<Rc<Type>>> {
        let start = self.cursor.mark();
        if self.cursor.eat("(")
            && let Some(ty) = TypeParser::new(&mut self.cursor, &self.resolver).optional_type()?
        {
            self.cursor.expect(")")?;
            return Ok(Some(ty));
        }
        self.cursor.rewind(start);
        Ok(None)
    }

    /// Parses an operand with its indices, members and postfix operators.
    fn postfix(&mut self) -> Result<Node> {
        let mut node = self.primary()?;
        loop {
            let at_sign = self.cursor.mark();
            let longer = match self.cursor.peek() {
                Token::Sign("[") => {
                    self.cursor.advance();
                    let index = self.nested(Self::assignment)?;
                    self.cursor.expect("]")?;
                    self.typing.index(node, index)
                }
                Token::Sign("." | "->") => {
                    self.cursor.advance();
                    self.member(node)
                }
                Token::Sign(sign @ ("++" | "--")) => {
                    self.cursor.advance();
                    self.step_by_one(sign, node, Keep::First)
                }
                Token::Sign("(") => Err(members::cannot_call()),
                _ => return Ok(node),
            };
            node = self.cursor.blame(at_sign, longer)?;
        }
    }

    /// Parses the member or the method that follows `.` or `->`.
    fn member(&mut self, base: Node) -> Result<Node> {
        let start = self.cursor.mark();
        let Token::Name(_) = self.cursor.peek() else { return Err(self.cursor.expected("a member's name")) };
        let name = self.cursor.scoped_name()?;
        if !self.cursor.eat("(") {
            return self.cursor.blame(start, self.resolver.member(base, &name));
        }
        let result = self.cursor.blame(start, members::method(self.typing, base, &name))?;
        self.cursor.expect(")")?;
        Ok(result)
    }

    /// Parses a constant, a register, a name, a C++ cast or an expression in parentheses.
    fn primary(&mut self) -> Result<Node> {
        let start = self.cursor.mark();
        let node = match self.cursor.peek() {
            Token::Number(dtype, scalar) => {
                self.cursor.advance();
                Ok(Node::constant(dtype, scalar))
            }
            Token::Register(name) => {
                self.cursor.advance();
                let member_follows = self.cursor.peek() == Token::Sign(".");
                registers::named(self.registers, self.resolver.program().xlen(), name, member_follows)
            }
            Token::Name("static_cast" | "const_cast") => {
                let (ty, operand) = self.cast_arguments()?;
                casts::cast(self.typing, operand, ty)
            }
            Token::Name("reinterpret_cast") => {
                let (ty, operand) = self.cast_arguments()?;
                casts::reinterpret(self.typing, operand, ty)
            }
            Token::Name(_) | Token::Sign("::") => self.resolver.value(&self.cursor.scoped_name()?),
            Token::Quoted(text) => {
                self.cursor.advance();
                if self.cursor.eat("::") {
                    self.resolver.value_in_file(text, &self.cursor.scoped_name()?)
                } else {
                    self.resolver.value(text)
                }
            }
            Token::Sign("(") => return self.parenthesised(),
            _ => return Err(self.cursor.expected("a value")),
        };
        self.cursor.blame(start, node)
    }

    fn parenthesised(&mut self) -> Result<Node> {
        self.cursor.expect("(")?;
        let inner = self.nested(Self::sequence)?;
        self.cursor.expect(")")?;
        Ok(inner)
    }

    /// Moves past the keyword of a C++ cast, and parses its `<type>(operand)`.
    fn cast_arguments(&mut self) -> Result<(Rc<Type>, Node)> {
        self.cursor.advance();
        self.cursor.expect("<")?;
        self.cursor.split_closing_brackets();
        let ty = TypeParser::new(&mut self.cursor, &self.resolver).required_type()?;
        self.cursor.expect(">")?;
        Ok((ty, self.parenthesised()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Error;
    use crate::dwarf::index::scope::Scope;
    use crate::expression::semantics::typing::Opened;
    use crate::testing::object;

    /// Parses text among the globals of `values.c`, and tells whether it assigns.
    fn assigns(text: &str) -> Result<bool> {
        let object = object("values.elf");
        let resolver = Resolver::new(Typing::new(&object, |_, node| Opened { node, count: None }), Scope::GLOBAL, None);
        let mut parser = Parser::new(resolver, text, &registers::no_registers)?;
        parser.whole_expression()?;
        Ok(parser.has_assignment())
    }

    #[test]
    fn an_assignment_is_noticed_wherever_it_is() {
        assert_eq!(assigns("shadowed <= 1 == 1"), Ok(false));
        assert_eq!(assigns("grid[shadowed--][0] + 1"), Ok(true));
        assert_eq!(assigns("0 && (shadowed <<= 1)"), Ok(true));
    }

    #[test]
    fn bad_grammar_is_told_from_a_bad_name_and_each_has_its_column() {
        assert!(matches!(assigns("(1 + 2"), Err(Error::Syntax { column: 6, .. })));
        assert!(matches!(assigns("head.nope"), Err(Error::Expression { column: 5, .. })));
        assert!(matches!(assigns("1 + head * 2"), Err(Error::Expression { column: 9, .. })));
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| assigns(&format!("{}1{}", "(".repeat(depth), ")".repeat(depth)));
        assert_eq!(nested(64), Ok(false));
        assert!(matches!(nested(65), Err(Error::Syntax { .. })));
    }
}
