//! The C++ names and casts that have angle brackets, which a lexer cannot tell from comparisons.

use super::Node;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;

impl Parser<'_> {
    /// A name with its scopes, such as `::tiles::count` or `Tile<float, 4>::size`.
    pub fn scoped_name(&mut self) -> Result<String> {
        let start = self.tokens[self.position].0;
        self.eat("::");
        loop {
            let Token::Name(_) = self.peek() else { return self.expected("a name") };
            self.position += 1;
            match self.after_template_arguments() {
                Some(after) if self.tokens[after].1 == Token::Sign("::") => self.position = after,
                _ => {}
            }
            if !self.eat("::") {
                return Ok(self.text_from(start));
            }
        }
    }

    /// From a byte up to the next token.
    fn text_from(&self, start: usize) -> String {
        self.text[start..self.tokens[self.position].0].split("::").map(str::trim).collect::<Vec<_>>().join("::")
    }

    /// If what comes next could be template arguments, the token after them.
    fn after_template_arguments(&self) -> Option<usize> {
        let mut depth = 0;
        for (index, (_, token)) in self.tokens.iter().enumerate().skip(self.position) {
            depth += match token {
                Token::Sign("<") => 1,
                Token::Sign(">") => -1,
                Token::Sign(">>") => -2,
                Token::Sign("::" | "," | "*" | "&" | "-") | Token::Name(_) | Token::Number(..) => 0,
                _ => return None,
            };
            if depth <= 0 {
                return (depth == 0 && index > self.position).then_some(index + 1);
            }
        }
        None
    }

    /// A type's name may also end in template arguments.
    pub fn name_of_type(&mut self) -> Result<String> {
        let start = self.tokens[self.position].0;
        self.scoped_name()?;
        self.position = self.after_template_arguments().unwrap_or(self.position);
        Ok(self.text_from(start))
    }

    /// `static_cast<T>(x)` and its like.
    pub fn named_cast(&mut self, name: &str) -> Result<Node> {
        let token = self.position;
        self.position += 1;
        self.expect("<")?;
        // The `>` that ends the cast may be half of a `>>`.
        if let Some(last) = (self.position..self.tokens.len() - 1).find(|&at| self.tokens[at + 1].1 == Token::Sign("("))
            && let (at, Token::Sign(">>")) = self.tokens[last]
        {
            self.tokens.splice(last..=last, [(at, Token::Sign(">")), (at + 1, Token::Sign(">"))]);
        }
        let Some(ty) = self.type_name()? else { return self.missing_type() };
        self.expect(">").and_then(|()| self.expect("("))?;
        let operand = self.nested(Self::sequence)?;
        self.expect(")")?;
        self.at(
            token,
            if name == "reinterpret_cast" {
                self.symbols.reinterpret(operand, ty)
            } else {
                self.symbols.cast(operand, ty)
            },
        )
    }
}
