//! Cuts an expression into tokens.

use crate::DType;
use crate::spelling::is_word;

/// Also bounds how deeply an expression can nest.
const MAX_TOKENS: usize = 1000;

/// Longest first.
const SIGNS: [&str; 44] = [
    "<<=", ">>=", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
    "::", "++", "--", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "<", ">", "=", "?", ":", ".", "(", ")", "[",
    "]", "@", ",",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    Register(&'a str),
    /// A file, or a name that is no identifier, in single quotes.
    Quoted(&'a str),
    /// As `Inspector::load` would give it.
    Number(DType, u64),
    Sign(&'static str),
    End,
}

/// A mistake, at a byte of the text.
pub(super) type Mistake = (usize, String);

/// Each token with the byte at which it starts. The last is `End`. `long` is the type of that name.
pub(super) fn tokens(text: &str, long: DType) -> Result<Vec<(usize, Token<'_>)>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let word = |from: usize| from + rest[from..].find(|letter| !is_word(letter)).unwrap_or(rest.len() - from);
        let (length, token) = match first {
            _ if tokens.len() == MAX_TOKENS => {
                return Err((at, format!("an expression has at most {MAX_TOKENS} tokens")));
            }
            _ if rest.trim_start_matches('.').starts_with(|letter: char| letter.is_ascii_digit()) => {
                let length = number_length(rest);
                (
                    length,
                    number(&rest[..length], long)
                        .ok_or_else(|| (at, format!("`{}` is not a valid number", &rest[..length])))?,
                )
            }
            '$' => (word(1), Token::Register(&rest[1..word(1)])),
            '\'' => character(rest)
                .or_else(|| quoted(rest))
                .ok_or_else(|| (at, "this is not a valid character constant".to_owned()))?,
            '"' => {
                return Err((
                    at,
                    "an expression has no strings: compare characters, as in `name[0] == 'a'`".to_owned(),
                ));
            }
            _ if first.is_alphabetic() || first == '_' => match &rest[..word(0)] {
                "and" => (3, Token::Sign("&&")),
                "or" => (2, Token::Sign("||")),
                "not" => (3, Token::Sign("!")),
                name => (name.len(), Token::Name(name)),
            },
            _ if rest.starts_with("~=") => {
                return Err((at, "expressions are C, where \"not equal\" is `!=`".to_owned()));
            }
            _ => {
                let sign = SIGNS.into_iter().find(|sign| rest.starts_with(sign));
                sign.map(|sign| (sign.len(), Token::Sign(sign)))
                    .ok_or_else(|| (at, format!("{first:?} has no meaning in an expression")))?
            }
        };
        tokens.push((at, token));
        rest = rest[length..].trim_start();
    }
    tokens.push((text.len(), Token::End));
    Ok(tokens)
}

fn number_length(text: &str) -> usize {
    let (bytes, is_hex) = (text.as_bytes(), text.starts_with("0x") || text.starts_with("0X"));
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => !is_hex && matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'\'',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

fn number(text: &str, long: DType) -> Option<Token<'static>> {
    let text = text.to_ascii_lowercase().replace('\'', "");
    if !text.starts_with("0x") && text.contains(['.', 'e']) {
        return Some(match text.strip_suffix('f') {
            Some(digits) => Token::Number(DType::F32, f64::from(digits.parse::<f32>().ok()?).to_bits()),
            None => Token::Number(DType::F64, text.parse::<f64>().ok()?.to_bits()),
        });
    }
    let (digits, suffix) = text.split_at(text.trim_end_matches(['u', 'l']).len());
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    // C gives a constant the first of these types that holds it and that its base and suffix allow.
    let least = [4, long.size(), 8].get(suffix.matches('l').count()).copied()?;
    let allowed = |dtype: &DType| {
        let right_sign = if dtype.is_signed() {
            !suffix.contains('u')
        } else {
            suffix.contains('u') || radix != 10 || *dtype == DType::U64
        };
        right_sign && dtype.size() >= least && dtype.wrap(value) == value && !(dtype.is_signed() && (value as i64) < 0)
    };
    [DType::I32, DType::U32, DType::I64, DType::U64].into_iter().find(allowed).map(|dtype| Token::Number(dtype, value))
}

fn quoted(text: &str) -> Option<(usize, Token<'_>)> {
    let (inner, _) =
        text[1..].split_once('\'').filter(|(inner, _)| inner.chars().count() > 1 && !inner.starts_with('\\'))?;
    Some((inner.len() + 2, Token::Quoted(inner)))
}

fn character(text: &str) -> Option<(usize, Token<'static>)> {
    let (length, value) = match text.as_bytes() {
        [_, b'\\', escaped, b'\'', ..] if !escaped.is_ascii_digit() => {
            let index = b"abtnvfr\\'\"".iter().position(|known| known == escaped)?;
            (4, [7, 8, 9, 10, 11, 12, 13, b'\\', b'\'', b'"'][index])
        }
        [_, b'\\', ..] => {
            let (code, _) = text[2..].split_once('\'')?;
            let (digits, radix) = code.strip_prefix('x').map_or((code, 8), |digits| (digits, 16));
            (code.len() + 3, u8::from_str_radix(digits, radix).ok()?)
        }
        [_, plain, b'\'', ..] if plain.is_ascii() && *plain != b'\\' => (3, *plain),
        _ => return None,
    };
    Some((length, Token::Number(DType::I32, value.into())))
}
