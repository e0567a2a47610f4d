//! Takes C++ names apart, and compares what people write with what compilers give. It works on text alone.

use std::ops::Range;

/// Demangles a C++ name, leaving out its parameters and return type. The result is `None` for any other name.
pub(crate) fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok()
}

/// Returns the last component of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Finds the sign in a name such as `operator<<` or `operator->`, whose angle brackets open and close nothing.
fn operator_sign(name: &str) -> Option<Range<usize>> {
    const KEYWORD: &str = "operator";
    const LONG_SIGNS: [&str; 9] = ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->"];
    name.match_indices(KEYWORD).find_map(|(at, _)| {
        let start = at + KEYWORD.len();
        let starts_part = at == 0 || name[..at].ends_with("::");
        if !starts_part || !name[start..].starts_with(['<', '>', '-']) {
            return None;
        }
        let length = LONG_SIGNS.iter().find(|sign| name[start..].starts_with(**sign)).map_or(1, |sign| sign.len());
        Some(start..start + length)
    })
}

/// Yields each character that lies outside all template arguments, with its byte offset.
fn outside_arguments(name: &str) -> impl Iterator<Item = (usize, char)> {
    let sign = operator_sign(name).unwrap_or(0..0);
    let mut depth = 0usize;
    name.char_indices().filter(move |&(at, letter)| match letter {
        '<' if !sign.contains(&at) => {
            depth += 1;
            false
        }
        '>' if !sign.contains(&at) && depth > 0 => {
            depth -= 1;
            false
        }
        _ => depth == 0,
    })
}

/// Splits a name into its scopes and its last part: `tiles::Queue<a::b>::push` gives `tiles`, `Queue<a::b>` and `push`.
pub(crate) fn parts(name: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, _) in outside_arguments(name) {
        if at >= start && name[at..].starts_with("::") {
            parts.push(&name[start..at]);
            start = at + "::".len();
        }
    }
    parts.push(&name[start..]);
    parts
}

/// Drops the template arguments from one part of a name: `Queue<a::b>` gives `Queue`.
pub(crate) fn without_arguments(part: &str) -> &str {
    if !part.ends_with('>') {
        return part;
    }
    let end = outside_arguments(part).last().map_or(0, |(at, letter)| at + letter.len_utf8());
    part[..end].trim_end()
}

/// Splits a name into its scopes and its last part, each without its template arguments.
pub fn scopes(name: &str) -> Vec<&str> {
    parts(name).into_iter().map(without_arguments).collect()
}

/// Returns a name's stem, which is its last part without template arguments.
pub(crate) fn stem(name: &str) -> &str {
    without_arguments(parts(name).pop().unwrap_or(name))
}

/// Returns the stems of the variables that a symbol may stand for. The symbol of a function's static variable is
/// `function.name` with clang, and `name.0` with GCC.
pub(crate) fn variable_stems(symbol: &str) -> Vec<&str> {
    stem(symbol).split('.').collect()
}

/// Tells whether a character can be part of an identifier.
pub(crate) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Yields a name's characters without spaces and integer suffixes. Compilers differ in their spaces, and clang writes
/// `4UL` where GCC and people write `4`.
fn normalised(name: &str) -> impl Iterator<Item = char> {
    let mut in_number = false;
    let mut in_word = false;
    name.chars().filter(move |&letter| {
        let is_suffix = in_number && matches!(letter, 'u' | 'U' | 'l' | 'L');
        in_number = is_suffix || (letter.is_ascii_digit() && (in_number || !in_word));
        in_word = is_word(letter);
        !is_suffix && letter != ' '
    })
}

/// Tells whether two names are equal, apart from spaces and integer suffixes.
pub(crate) fn is_same(name: &str, wanted: &str) -> bool {
    normalised(name).eq(normalised(wanted))
}

/// Tells whether `wanted` is a way to write `name`. It may leave out leading scopes and any template arguments.
pub fn is_called(name: &str, wanted: &str) -> bool {
    let (name, wanted) = (parts(name), parts(wanted));
    let mut pairs = name.iter().rev().zip(wanted.iter().rev());
    wanted.len() <= name.len()
        && pairs.all(|(part, wanted)| is_same(part, wanted) || is_same(without_arguments(part), wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_leave_out_scopes_and_template_arguments() {
        let name = "tiles::Queue<ns::half, 2UL>::push<int>";
        for wanted in ["push", "Queue::push", "Queue<ns::half,2>::push", "push<int>", name] {
            assert!(is_called(name, wanted), "{wanted}");
        }
        for wanted in ["ush", "Queue", "half::push", "Queue<ns::half,3>::push", "push<float>", "a::tiles::Queue::push"]
        {
            assert!(!is_called(name, wanted), "{wanted}");
        }
    }

    #[test]
    fn an_operators_brackets_are_part_of_its_name() {
        assert_eq!(stem("Tile<4>::operator<"), "operator<");
        assert_eq!(stem("Tile<4>::operator->"), "operator->");
        assert_eq!(stem("ns::operator<< <a::b>"), "operator<<");
        assert_eq!(stem("Tile<4>::operator>>"), "operator>>");
    }

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(demangle("_ZN5outer5inner4readEv").as_deref(), Some("outer::inner::read"));
        assert_eq!(demangle("main"), None);
    }
}
