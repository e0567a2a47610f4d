//! A position among an expression's tokens, from which errors can point into the text.
//!
//! The cursor also reads C++ names, whose angle brackets a lexer cannot tell from comparisons. It does not know what
//! any name means.

use super::lexer::{self, Spanned, Token};
use crate::base::error::{Error, Result};
use crate::elf::xlen::Xlen;

/// A saved position of a cursor.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

pub(in crate::expression) struct Cursor<'a> {
    text: &'a str,
    tokens: Vec<Spanned<'a>>,
    position: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, xlen: Xlen) -> Result<Self> {
        let tokens =
            lexer::tokens(text, xlen.signed()).map_err(|error| syntax_error(text, error.start, error.message))?;
        Ok(Self { text, tokens, position: 0 })
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.tokens[self.position].token
    }

    /// Moves past the next token, which must not be the end.
    pub(super) fn advance(&mut self) {
        self.position += 1;
    }

    /// Moves past a sign if it comes next, and tells whether it did.
    pub(super) fn eat(&mut self, sign: &'static str) -> bool {
        let found = self.peek() == Token::Sign(sign);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, sign: &'static str) -> Result<()> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.position)
    }

    pub(super) fn rewind(&mut self, mark: Mark) {
        self.position = mark.0;
    }

    pub(super) fn tokens_since(&self, mark: Mark) -> usize {
        self.position - mark.0
    }

    /// Makes the error for a next token that the grammar does not allow.
    pub(super) fn expected(&self, what: &str) -> Error {
        syntax_error(self.text, self.tokens[self.position].start, format!("expected {what}"))
    }

    /// Makes an error about names or types point at a token. Any other result is returned as it is.
    pub(super) fn blame<T>(&self, mark: Mark, result: Result<T>) -> Result<T> {
        result.map_err(|error| match error {
            Error::Value(_) | Error::Unknown { .. } => {
                let (text, column) = point_at(self.text, self.tokens[mark.0].start);
                Error::Expression { message: error.to_string(), text, column }
            }
            other => other,
        })
    }

    /// Reads a name with its scopes, such as `::tiles::count` or `Tile<float, 4>::size`.
    pub(super) fn scoped_name(&mut self) -> Result<String> {
        let start = self.mark();
        self.eat("::");
        loop {
            let Token::Name(_) = self.peek() else { return Err(self.expected("a name")) };
            self.advance();
            // In a value's name, angle brackets are template arguments only if `::` follows them.
            if let Some(after) = self.after_template_arguments()
                && self.tokens[after].token == Token::Sign("::")
            {
                self.position = after;
            }
            if !self.eat("::") {
                return Ok(self.name_since(start));
            }
        }
    }

    /// Reads a type's name with its scopes, which may also end in template arguments.
    pub(super) fn scoped_type_name(&mut self) -> Result<String> {
        let start = self.mark();
        self.scoped_name()?;
        self.position = self.after_template_arguments().unwrap_or(self.position);
        Ok(self.name_since(start))
    }

    /// Splits a `>>` that comes just before the next `(`, since in `static_cast<A<B>>(x)` it closes two lists.
    pub(super) fn split_closing_brackets(&mut self) {
        let before_parenthesis =
            (self.position..self.tokens.len() - 1).find(|&at| self.tokens[at + 1].token == Token::Sign("("));
        if let Some(at) = before_parenthesis
            && let Spanned { start, token: Token::Sign(">>") } = self.tokens[at]
        {
            let halves = [start, start + 1].map(|start| Spanned { start, token: Token::Sign(">") });
            self.tokens.splice(at..=at, halves);
        }
    }

    /// Returns the text from a mark up to the next token, without any spaces around `::`.
    fn name_since(&self, start: Mark) -> String {
        let text = &self.text[self.tokens[start.0].start..self.tokens[self.position].start];
        text.split("::").map(str::trim).collect::<Vec<_>>().join("::")
    }

    /// If the next tokens could be a list of template arguments, returns the position after them.
    fn after_template_arguments(&self) -> Option<usize> {
        if self.peek() != Token::Sign("<") {
            return None;
        }
        let mut depth = 0;
        for (position, spanned) in self.tokens.iter().enumerate().skip(self.position) {
            depth += match spanned.token {
                Token::Sign("<") => 1,
                Token::Sign(">") => -1,
                Token::Sign(">>") => -2,
                Token::Sign("::" | "," | "*" | "&" | "-") | Token::Name(_) | Token::Number(..) => 0,
                _ => return None,
            };
            if depth <= 0 {
                return (depth == 0).then_some(position + 1);
            }
        }
        None
    }
}

/// Returns the text to show, and the column of a byte in it. Tabs and line breaks become spaces, so that each character
/// takes one column.
fn point_at(text: &str, byte: usize) -> (String, usize) {
    let shown = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    (shown, text[..byte].chars().count())
}

fn syntax_error(text: &str, byte: usize, message: String) -> Error {
    let (text, column) = point_at(text, byte);
    Error::Syntax { message, text, column }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cursor(text: &str) -> Cursor<'_> {
        Cursor::new(text, Xlen::Rv64).unwrap()
    }

    #[test]
    fn angle_brackets_belong_to_a_values_name_only_before_a_scope_sign() {
        assert_eq!(cursor("Tile<A<int>> :: size + 1").scoped_name().unwrap(), "Tile<A<int>>::size");
        assert_eq!(cursor("a < b > c").scoped_name().unwrap(), "a");
        assert_eq!(cursor("Tile<float, 4> *").scoped_type_name().unwrap(), "Tile<float, 4>");
    }

    #[test]
    fn an_error_points_at_a_character_and_not_a_byte() {
        let mut cursor = cursor("é\t)");
        cursor.advance();
        assert_eq!(cursor.expect("]").unwrap_err().to_string(), "expected `]`\n    é )\n      ^");
    }
}
