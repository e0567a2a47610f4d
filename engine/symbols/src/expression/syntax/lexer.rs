//! Cuts an expression into tokens. It knows nothing of the program but the width of `long`.

use kscript_tensor::DType;

use crate::base::spelling::is_word;

/// An expression may have this many tokens. The limit also bounds how deep its tree can be.
const MAX_TOKENS: usize = 1000;

/// The longer signs come first, so that the first match is the longest.
const SIGNS: [&str; 44] = [
    "<<=", ">>=", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
    "::", "++", "--", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">", "=", "?", ":", ".", "(", ")", "[",
    "]", "@", ",",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A register's name, without its `$`.
    Register(&'a str),
    /// A file, or a name that is no identifier, without its single quotes.
    Quoted(&'a str),
    /// A constant, as an integer extended to 64 bits or the bits of an `f64`.
    Number(DType, u64),
    Sign(&'static str),
    End,
}

/// A token, and the byte of the text at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Spanned<'a> {
    pub start: usize,
    pub token: Token<'a>,
}

/// Says why the text from byte `start` on is no token.
#[derive(Debug, PartialEq)]
pub(super) struct LexError {
    pub start: usize,
    pub message: String,
}

/// Returns all the tokens, of which the last is [`Token::End`]. `long` is the dtype that C's `long` has.
pub(super) fn tokens(text: &str, long: DType) -> Result<Vec<Spanned<'_>>, LexError> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        if tokens.len() == MAX_TOKENS {
            return Err(LexError { start, message: format!("an expression has at most {MAX_TOKENS} tokens") });
        }
        let (length, token) = next_token(rest, first, long).map_err(|message| LexError { start, message })?;
        tokens.push(Spanned { start, token });
        rest = rest[length..].trim_start();
    }
    tokens.push(Spanned { start: text.len(), token: Token::End });
    Ok(tokens)
}

/// Reads the token at the start of `text`, whose first character is `first`. The result includes its length in bytes.
fn next_token(text: &str, first: char, long: DType) -> Result<(usize, Token<'_>), String> {
    if text.trim_start_matches('.').starts_with(|letter: char| letter.is_ascii_digit()) {
        let literal = &text[..number_length(text)];
        let token = number(literal, long).ok_or_else(|| format!("`{literal}` is not a valid number"))?;
        return Ok((literal.len(), token));
    }
    match first {
        '$' => {
            let name = leading_word(&text[1..]);
            Ok((1 + name.len(), Token::Register(name)))
        }
        '\'' => {
            character(text).or_else(|| quoted(text)).ok_or_else(|| "this is not a valid character constant".to_owned())
        }
        '"' => Err("an expression has no strings: compare characters, as in `name[0] == 'a'`".to_owned()),
        _ if first.is_alphabetic() || first == '_' => {
            let word = leading_word(text);
            let token = match word {
                "and" => Token::Sign("&&"),
                "or" => Token::Sign("||"),
                "not" => Token::Sign("!"),
                name => Token::Name(name),
            };
            Ok((word.len(), token))
        }
        // Users of Lua write this out of habit.
        _ if text.starts_with("~=") => Err("expressions are C, where \"not equal\" is `!=`".to_owned()),
        _ => match SIGNS.into_iter().find(|sign| text.starts_with(sign)) {
            Some(sign) => Ok((sign.len(), Token::Sign(sign))),
            None => Err(format!("{first:?} has no meaning in an expression")),
        },
    }
}

fn leading_word(text: &str) -> &str {
    &text[..text.find(|letter| !is_word(letter)).unwrap_or(text.len())]
}

/// Returns the length of what looks like a number at the start of `text`, whether or not it is a valid one.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'\'',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn number(literal: &str, long: DType) -> Option<Token<'static>> {
    let literal = literal.to_ascii_lowercase().replace('\'', "");
    if literal.starts_with("0x") || !literal.contains(['.', 'e']) {
        return integer(&literal, long);
    }
    Some(match literal.strip_suffix('f') {
        Some(digits) => Token::Number(DType::F32, f64::from(digits.parse::<f32>().ok()?).to_bits()),
        None => Token::Number(DType::F64, literal.parse::<f64>().ok()?.to_bits()),
    })
}

/// Reads an integer in lower case. C gives it the narrowest type that holds it and that its base and suffix allow.
fn integer(literal: &str, long: DType) -> Option<Token<'static>> {
    let (digits, suffix) = literal.split_at(literal.trim_end_matches(['u', 'l']).len());
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let least_size = match suffix.matches('l').count() {
        0 => 4,
        1 => long.size(),
        2 => 8,
        _ => return None,
    };
    let is_unsigned = suffix.contains('u');
    let dtype = if !is_unsigned && least_size == 4 && i32::try_from(value).is_ok() {
        DType::I32
    } else if (is_unsigned || radix != 10) && least_size == 4 && u32::try_from(value).is_ok() {
        DType::U32
    } else if !is_unsigned && i64::try_from(value).is_ok() {
        DType::I64
    } else {
        DType::U64
    };
    Some(Token::Number(dtype, value))
}

/// Reads a file's or a symbol's name in single quotes. It must be longer than a character constant.
fn quoted(text: &str) -> Option<(usize, Token<'_>)> {
    let (inner, _) = text[1..].split_once('\'')?;
    (inner.chars().count() > 1 && !inner.starts_with('\\')).then_some((inner.len() + "''".len(), Token::Quoted(inner)))
}

/// Reads a character constant, which in C is an `int`.
fn character(text: &str) -> Option<(usize, Token<'static>)> {
    let (length, value) = match *text.as_bytes() {
        [_, b'\\', letter, b'\'', ..] if !letter.is_ascii_digit() => (r"'\n'".len(), escaped(letter)?),
        [_, b'\\', ..] => {
            let (code, _) = text[2..].split_once('\'')?;
            let (digits, radix) = code.strip_prefix('x').map_or((code, 8), |digits| (digits, 16));
            (code.len() + r"'\'".len(), u8::from_str_radix(digits, radix).ok()?)
        }
        [_, plain, b'\'', ..] if plain.is_ascii() => ("'a'".len(), plain),
        _ => return None,
    };
    Some((length, Token::Number(DType::I32, value.into())))
}

/// Returns the character that a backslash and one letter stand for.
fn escaped(letter: u8) -> Option<u8> {
    Some(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'\\' | b'\'' | b'"' => letter,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lex(text: &str) -> Vec<Token<'_>> {
        tokens(text, DType::I64)
            .unwrap()
            .iter()
            .map(|spanned| spanned.token)
            .filter(|token| *token != Token::End)
            .collect()
    }

    #[test]
    fn a_constant_has_the_type_that_c_gives_it() {
        for (text, dtype, value) in [
            ("2147483647", DType::I32, 0x7fff_ffff),
            ("2'147'483'648", DType::I64, 0x8000_0000),
            ("0x80000000", DType::U32, 0x8000_0000),
            ("010UL", DType::U64, 8),
            ("0b11", DType::I32, 3),
            ("1e-1", DType::F64, 0.1f64.to_bits()),
            (".5f", DType::F32, 0.5f64.to_bits()),
            (r"'\n'", DType::I32, 10),
            (r"'\x41'", DType::I32, 65),
        ] {
            assert_eq!(lex(text), [Token::Number(dtype, value)], "{text}");
        }
        assert_eq!(tokens("1L", DType::I32).unwrap()[0].token, Token::Number(DType::I32, 1));
    }

    #[test]
    fn the_longest_sign_wins() {
        use Token::*;
        assert_eq!(
            lex("'a.c'::x>>=$a0 or y"),
            [Quoted("a.c"), Sign("::"), Name("x"), Sign(">>="), Register("a0"), Sign("||"), Name("y")]
        );
    }

    #[test]
    fn an_error_says_where_it_starts() {
        assert_eq!(
            tokens("1 + 09", DType::I64).err(),
            Some(LexError { start: 4, message: "`09` is not a valid number".into() })
        );
    }
}
