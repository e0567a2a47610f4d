//! Writes the linker scripts that place local memory, and put a gap around each variable. It sees only sections' names.

use std::fmt::Write;

use super::gaps::{GAP, GAP_SYMBOL, LOCAL_SECTION, is_local};
use super::objects::InputSection;

/// Local memory starts here, within the 2 GiB that code can address from where lld puts it.
const LOCAL_MEMORY: u64 = 0x4000_0000;
/// Sections with these prefixes are merged or placed by lld's own rules, so they get no gaps.
const LEFT_TO_LINKER: [&str; 3] = [".rodata.str", ".rodata.cst", ".data.rel.ro"];

/// Returns the script for a program that has none of its own. It amends lld's own layout, and does not replace it.
pub(crate) fn whole_layout(sections: &[InputSection]) -> String {
    let mut spacer = Spacer { sections, gaps_made: 0 };
    let mut script = String::new();
    if let Some(local_memory) = spacer.local_memory() {
        _ = writeln!(script, "SECTIONS {{\n{local_memory}\n}} INSERT AFTER .bss;");
    }
    // The rest of each output section is placed by lld's own rules, which find the same output section.
    for output in [".rodata", ".data", ".bss"] {
        let prefix = format!("{output}.");
        let is_variable = |name: &str| {
            name.starts_with(&prefix) && !is_local(name) && !LEFT_TO_LINKER.iter().any(|other| name.starts_with(other))
        };
        if let Some(variables) = spacer.commands(1, is_variable) {
            _ = writeln!(script, "OVERWRITE_SECTIONS {{\n  {output} : {{\n{variables}  }}\n}}");
        }
    }
    script
}

/// Returns a script that adds only local memory. It must follow the user's own script, and `has_regions` says whether
/// that one has a `MEMORY` command.
pub(crate) fn local_memory_only(sections: &[InputSection], has_regions: bool) -> String {
    let Some(local_memory) = Spacer { sections, gaps_made: 0 }.local_memory() else { return String::new() };
    let mut script = String::new();
    if has_regions {
        _ = writeln!(script, "MEMORY {{ ks_local : ORIGIN = {LOCAL_MEMORY:#x}, LENGTH = 1024M }}");
    }
    let region = if has_regions { ">ks_local" } else { "" };
    // The first command claims the variables before any pattern of the user's, and the second puts them last.
    _ = writeln!(script, "OVERWRITE_SECTIONS {{\n{local_memory} {region} :NONE\n}}");
    _ = writeln!(script, "SECTIONS {{ {LOCAL_SECTION} : {{}} }}");
    script
}

/// Writes the commands that place input sections, and numbers the gaps between them.
struct Spacer<'a> {
    sections: &'a [InputSection],
    gaps_made: usize,
}

impl Spacer<'_> {
    /// Describes the output section of local memory, if there is any `KS_LOCAL` variable.
    fn local_memory(&mut self) -> Option<String> {
        let locals = self.commands(GAP, is_local)?;
        // A load address of its own keeps it out of the segment of `.bss`.
        Some(format!("  {LOCAL_SECTION} {LOCAL_MEMORY:#x} (NOLOAD) : AT({LOCAL_MEMORY:#x}) {{\n{locals}  }}"))
    }

    /// Places each section whose name is wanted, with a gap on both sides. The result is `None` if there is no such
    /// section.
    fn commands(&mut self, align: u64, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let mut commands = String::new();
        for InputSection { file, name } in self.sections.iter().filter(|section| is_wanted(&section.name)) {
            _ = writeln!(commands, "    {} {file}(\"{name}\")", self.gap(align));
        }
        (!commands.is_empty()).then(|| format!("{commands}    {}\n", self.gap(1)))
    }

    fn gap(&mut self, align: u64) -> String {
        self.gaps_made += 1;
        format!("HIDDEN(\"{GAP_SYMBOL}{}\" = .); . = ALIGN(. + {GAP}, {align});", self.gaps_made)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections(names: &[&str]) -> Vec<InputSection> {
        names.iter().map(|name| InputSection { file: "a.o".into(), name: (*name).into() }).collect()
    }

    #[test]
    fn a_variable_gets_a_gap_on_each_side_and_strings_get_none() {
        let script = whole_layout(&sections(&[".text", ".rodata.str1.1", ".data.count"]));
        let expected = [
            "OVERWRITE_SECTIONS {",
            "  .data : {",
            r#"    HIDDEN("$gap.1" = .); . = ALIGN(. + 64, 1); a.o(".data.count")"#,
            r#"    HIDDEN("$gap.2" = .); . = ALIGN(. + 64, 1);"#,
            "  }",
            "}",
        ];
        assert_eq!(script.lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_users_script_gets_only_local_memory_and_a_region_if_it_needs_one() {
        let with_local = sections(&[".data.count", ".bss.ks_local.0"]);
        assert_eq!(local_memory_only(&with_local[..1], true), "");
        for has_regions in [false, true] {
            let script = local_memory_only(&with_local, has_regions);
            assert!(script.contains(".bss.ks_local.0") && !script.contains(".data.count"), "{script}");
            assert_eq!(script.starts_with("MEMORY"), has_regions);
        }
    }
}
