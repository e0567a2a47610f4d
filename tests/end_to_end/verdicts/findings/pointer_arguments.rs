//! Bad frees and overlapping copies, each at its line, beside the correct code that looks like them.

use super::{GXX, assert_quiet, check, only};
use crate::common::project::Project;

const SOURCE: &str = "pointer_arguments.cpp";
const CLANGXX: &str = "clang++-19 --target=riscv64-linux-gnu -fuse-ld=lld -static";
const MUSL: &str = "zig c++ -target riscv64-linux-musl";

/// Returns the kind and the line of the first finding of a run that makes one mistake. Others may follow from it.
fn first_finding(project: &Project, mistake: &str) -> Option<(String, Option<u64>)> {
    let findings = check(project, &format!("program.elf -- {mistake}"));
    findings.first().map(|finding| (finding["kind"].as_str().unwrap().to_owned(), finding["line"].as_u64()))
}

fn assert_marked_lines_are_reported(compiler: &str) {
    let project = Project::with(&[SOURCE]);
    project.tool(&format!("{compiler} -g -w {SOURCE} -o program.elf"));
    assert_quiet(&check(&project, "program.elf"), compiler);
    let source = std::fs::read_to_string(project.path(SOURCE)).unwrap();
    let mistakes = (1..).zip(source.lines()).filter(|(_, text)| text.starts_with("  if (is("));
    for (line, text) in mistakes {
        let (name, kind) = text.rsplit_once("// ").unwrap().1.split_once(": ").unwrap();
        assert_eq!(first_finding(&project, name), Some((kind.to_owned(), Some(line))), "{compiler}: {name}");
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn each_mistake_is_reported_at_its_line_with_glibc() {
    assert_marked_lines_are_reported(&format!("{GXX} -O2"));
    assert_marked_lines_are_reported(&format!("{CLANGXX} -O0"));
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_wrong_family_is_one_finding_even_if_the_operators_are_linked_first() {
    let project = Project::with(&[]);
    // The program needs nothing else from the C++ library, so the operators directly follow its own code.
    project.write(
        "small.cpp",
        r#"#include <cstdlib>
        int *volatile p;
        __attribute__((noinline)) void mix() { p = new int; free(p); p = nullptr; }
        int main() {
          mix();
          mix();
          p = new int[4]; delete p;
          p = (int *)malloc(4); delete p;
        }"#,
    );
    for compiler in [format!("{GXX} -O0"), format!("{GXX} -O2"), format!("{CLANGXX} -O0")] {
        project.tool(&format!("{compiler} -g -w small.cpp -o small.elf"));
        let findings = check(&project, "small.elf");
        let found: Vec<_> =
            findings.iter().map(|it| (it["kind"].as_str().unwrap(), it["line"].as_u64().unwrap())).collect();
        assert_eq!(found, [("bad-free", 3), ("bad-free", 7), ("bad-free", 8)], "{compiler}");
    }
}

#[test]
#[ignore = "needs zig"]
fn each_mistake_is_reported_at_its_line_with_musl() {
    assert_marked_lines_are_reported(&format!("{MUSL} -O1"));
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_program_that_replaces_the_operators_may_mix_the_families() {
    let project = Project::with(&[SOURCE]);
    for flags in ["-g -O2", "-O2", "-g -O2 -flto"] {
        project.tool(&format!("{GXX} {flags} -w -DREPLACED {SOURCE} -o program.elf"));
        assert_eq!(first_finding(&project, "new"), None, "{flags}");
        assert_eq!(first_finding(&project, "global").unwrap().0, "bad-free", "{flags}");
    }
}

#[test]
#[ignore = "needs clang-19 and g++-riscv64-linux-gnu"]
fn a_wrong_family_does_not_pass_where_the_operators_might_be_replacements() {
    let project = Project::with(&[]);
    project.write(
        "small.cpp",
        "int *volatile p; int main(int n, char **) { p = new int[4]; n > 1 ? delete p : delete[] p; }",
    );
    for compiler in [format!("{GXX} -O2 -flto"), format!("{CLANGXX} -O0")] {
        project.tool(&format!("{compiler} -w small.cpp -o program.elf"));
        assert_quiet(&check(&project, "program.elf"), &compiler);
        let (kind, _) = first_finding(&project, "wrong").expect(&compiler);
        assert!(["bad-free", "unchecked"].contains(&kind.as_str()), "{compiler}: {kind}");
    }
}

#[test]
#[ignore = "needs clang-19"]
fn a_bad_free_does_not_pass_with_the_programs_own_allocator() {
    let project = Project::with(&[]);
    project.write(
        "own.c",
        r#"char arena[256], *next = arena, *volatile last;
        ATTRIBUTE void *malloc(unsigned long size) { return (next += size) - size; }
        __attribute__((noinline)) void free(void *block) { last = block; }
        void *(*volatile allocate)(unsigned long) = malloc;
        int main(void) { last = allocate(16); free((char *)malloc(16) + OFFSET); }"#,
    );
    let run = |attribute: &str, offset: u32| {
        let flags = format!("--flag -DATTRIBUTE=__attribute__(({attribute})) --flag -DOFFSET={offset}");
        check(&project, &format!("own.c --flag -O2 --flag -nostdlib --flag -fno-builtin {flags}"))
    };
    assert_quiet(&run("noinline", 0), "the start of a block");
    only(&run("noinline", 4), "bad-free");
    assert!(only(&run("always_inline", 4), "unchecked").contains("inlined"));
}

#[test]
#[ignore = "needs g++-riscv64-linux-gnu"]
fn a_memmove_that_is_also_called_memcpy_may_overlap() {
    let project = Project::with(&[]);
    project.write(
        "alias.c",
        r#"void *memmove(void *to, const void *from, unsigned long size) {
          for (volatile char *out = to; size--;) out[size] = ((const char *)from)[size];
          return to;
        }
        void *memcpy(void *, const void *, unsigned long) __attribute__((alias("memmove")));
        char text[16];
        int main(void) { return memmove(text + 1, text, 8) != text + 1; }"#,
    );
    project.tool("riscv64-linux-gnu-gcc -static -g -fno-builtin -Wl,-z,muldefs alias.c -o alias.elf");
    assert_quiet(&check(&project, "alias.elf"), "an alias");
}

#[test]
#[ignore = "needs clang-19"]
fn a_transfer_must_not_overlap_itself_but_may_interleave() {
    let project = Project::with(&[]);
    project.write(
        "rows.c",
        r#"#include <kscript.h>
        int rows[4][8];
        int main(void) {
          ks_dma_2d(&rows[0][4], sizeof rows[0], rows, sizeof rows[0], WIDTH * sizeof(int), 3, 0);
          ks_dma_wait(0);
        }"#,
    );
    assert_quiet(&check(&project, "rows.c --flag -DWIDTH=4"), "interleaved rows");
    let findings = check(&project, "rows.c --flag -DWIDTH=5");
    assert!(only(&findings, "overlap").contains("of a transfer overlap at `rows[0][4]`"), "{findings:?}");
}
