//! Compares C++ names as people write them with the names that compilers give.

/// Each character that lies outside all template arguments, with its byte.
fn outside_arguments(name: &str) -> impl Iterator<Item = (usize, char)> {
    // The brackets in an operator's name open and close nothing.
    let is_operator = |&(at, word): &(usize, &str)| {
        (at == 0 || name[..at].ends_with("::")) && name[at + word.len()..].starts_with(['<', '>', '-'])
    };
    let sign = name.match_indices("operator").find(is_operator).map_or(0..0, |(at, word)| {
        let start = at + word.len();
        let signs = ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->"];
        start..start + signs.iter().find(|sign| name[start..].starts_with(**sign)).map_or(1, |sign| sign.len())
    });
    let mut depth = 0usize;
    name.char_indices().filter(move |&(at, letter)| {
        let counts = !sign.contains(&at);
        depth += usize::from(counts && letter == '<');
        let outside = depth == 0;
        depth = depth.saturating_sub(usize::from(counts && letter == '>'));
        outside
    })
}

/// The scopes and then the name itself, as in `tiles`, `Queue<a::b>` and `push`.
pub(crate) fn parts(name: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in outside_arguments(name).filter(|&(at, _)| name[at..].starts_with("::")) {
        if at >= start {
            parts.push(&name[start..at]);
            start = at + 2;
        }
    }
    parts.push(&name[start..]);
    parts
}

/// One part without its template arguments.
pub(crate) fn bare(part: &str) -> &str {
    if !part.ends_with('>') {
        return part;
    }
    part[..outside_arguments(part).last().map_or(0, |(at, letter)| at + letter.len_utf8())].trim_end()
}

/// The scopes and then the name itself, each without its template arguments.
pub fn scopes(name: &str) -> Vec<&str> {
    parts(name).into_iter().map(bare).collect()
}

/// The name with no scopes and no template arguments.
pub(crate) fn stem(name: &str) -> &str {
    bare(parts(name).pop().unwrap_or(name))
}

/// The stems of the variables that a symbol may stand for. A function's static variable is `function.name` with clang,
/// and `name.0` with GCC.
pub(crate) fn variable_stems(symbol: &str) -> Vec<&str> {
    stem(symbol).split('.').collect()
}

pub(crate) fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Compilers differ in their spaces, and clang writes `4UL` where GCC and people write `4`.
fn essence(name: &str) -> impl Iterator<Item = char> {
    let (mut in_number, mut in_word) = (false, false);
    name.chars().filter(move |&letter| {
        let is_suffix = in_number && matches!(letter, 'u' | 'U' | 'l' | 'L');
        in_number = is_suffix || (letter.is_ascii_digit() && (in_number || !in_word));
        in_word = is_word(letter);
        !is_suffix && letter != ' '
    })
}

pub(crate) fn is_same(name: &str, wanted: &str) -> bool {
    essence(name).eq(essence(wanted))
}

/// Whether `name` is `wanted` with, at most, more scopes before it and template arguments that it leaves out.
pub fn is_called(name: &str, wanted: &str) -> bool {
    let (name, wanted) = (parts(name), parts(wanted));
    wanted.len() <= name.len()
        && name
            .iter()
            .rev()
            .zip(wanted.iter().rev())
            .all(|(part, wanted)| is_same(part, wanted) || is_same(bare(part), wanted))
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
}
