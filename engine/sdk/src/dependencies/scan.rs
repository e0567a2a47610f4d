//! Scans source text for the files that it may ask for and that clang does not report.
//!
//! This module does not preprocess. It gives `None` wherever only the preprocessor could tell a name.

const PROBE_OPERATORS: [&str; 3] = ["__has_include", "__has_include_next", "__has_embed"];

/// Tells whether the text may include a file by a name in quotes, which is first sought beside the text's own file.
pub(super) fn may_include_neighbours(text: &str) -> bool {
    let directives = text.lines().filter_map(|line| line.trim_start().strip_prefix('#')).map(str::trim_start);
    let mut operands = directives.filter_map(|directive| {
        ["include_next", "include", "import", "embed"].iter().find_map(|word| directive.strip_prefix(word))
    });
    text.contains("__has_") || operands.any(|operand| !operand.trim_start().starts_with('<'))
}

/// Lists the names that `__has_include` and its relatives ask about. The result is `None` if one is not written out.
pub(super) fn probed_names(text: &str) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for (at, _) in text.match_indices("__has_") {
        let (before, rest) = text.split_at(at);
        let (operator, rest) = rest.split_at(rest.find(|letter| !is_in_identifier(letter)).unwrap_or(rest.len()));
        // A header may define the operator for compilers that lack it.
        if !PROBE_OPERATORS.contains(&operator) || before.trim_end().ends_with("define") {
            continue;
        }
        let Some(operand) = rest.trim_start_matches([' ', '\t', '\\', '\r', '\n']).strip_prefix('(') else {
            // With no operand, the text only asks whether the operator exists, unless it gives the operator another
            // name.
            let line = before.rsplit('\n').next().unwrap_or_default();
            if line.contains("define ") || line.starts_with("-D") {
                return None;
            }
            continue;
        };
        let operand = operand.trim_start();
        let closing = if operand.starts_with('<') { '>' } else { '"' };
        let (name, _) = operand.strip_prefix(['<', '"'])?.split_once(closing)?;
        names.push(name);
    }
    Some(names)
}

/// A file that the assembler is told to read.
#[derive(Debug, PartialEq)]
pub(super) struct AssemblerFile<'a> {
    pub name: &'a str,
    /// A file from `.include` is source, which may name further files. One from `.incbin` is data.
    pub is_source: bool,
}

/// Lists the files after `.incbin` and `.include`, in assembly or in a C string. The result is `None` if a name is not
/// written out.
pub(super) fn assembler_files(text: &str) -> Option<Vec<AssemblerFile<'_>>> {
    let lower_case = text.to_ascii_lowercase();
    let mut files = Vec::new();
    for (directive, is_source) in [(".incbin", false), (".include", true)] {
        for (at, _) in lower_case.match_indices(directive) {
            let rest = &text[at + directive.len()..];
            // This is a member or a method in C++, such as `set.includes`.
            if rest.starts_with(|letter| is_in_identifier(letter) || letter == '(') {
                continue;
            }
            let rest = rest.trim_start_matches([' ', '\t']);
            // Within a C string, the quotes are escaped.
            let quote = if rest.starts_with('\\') { "\\\"" } else { "\"" };
            let (name, _) = rest.strip_prefix(quote)?.split_once(quote)?;
            if name.contains(['"', '\\', '\n']) {
                return None;
            }
            files.push(AssemblerFile { name, is_source });
        }
    }
    Some(files)
}

fn is_in_identifier(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_known_only_if_its_name_is_written_out() {
        let text = "#ifdef __has_include\n#if __has_include(<a.h>) && __has_embed( \"b.bin\") && __has_builtin(c)";
        assert_eq!(probed_names(text), Some(vec!["a.h", "b.bin"]));
        assert_eq!(probed_names("#if __has_include(NAME)"), None);
        assert_eq!(probed_names("#define HAS __has_include\n"), None);
    }

    #[test]
    fn the_assemblers_files_are_found_in_c_strings_too() {
        let files = assembler_files(r#"asm(".INCBIN \"w.bin\""); set.includes(1);"#);
        assert_eq!(files, Some(vec![AssemblerFile { name: "w.bin", is_source: false }]));
        assert_eq!(assembler_files(r#"asm(".include \"" NAME "\"");"#), None);
    }

    #[test]
    fn only_angle_brackets_never_search_beside_the_file() {
        assert!(!may_include_neighbours("#include <a.h>\n # include_next <b.h>"));
        assert!(may_include_neighbours("#include NAME"));
    }
}
