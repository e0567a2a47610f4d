//! The cache never runs a build that its files would no longer give.

use std::fs;
use std::time::SystemTime;

use crate::common::project::Project;

/// Makes a source that has some text, and then a `main` that returns the macro `V`.
fn returning(before: &str) -> String {
    format!("{before}\nint main(void) {{ return V; }}")
}

fn project_of(files: &[(&str, &str)]) -> Project {
    let project = Project::with(&[]);
    for (name, text) in files {
        project.write(name, text);
    }
    project
}

/// Checks that the program returns 1 at first, and 2 once one file has been given a new text.
fn assert_noticed(files: &[(&str, &str)], arguments: &str, (file, text): (&str, &str)) {
    let project = project_of(files);
    let run = format!("run {arguments} --flag -nostdlib");
    let before = project.kscript(&run);
    project.write(file, text);
    let after = project.kscript(&run);
    assert_eq!((before.code, after.code), (1, 2), "{files:?}: {before:?} {after:?}");
}

const WEIGHTS: &str = r#"__asm__(".section .rodata\nweights: .incbin \"weights.bin\"\n.text");
    extern const char weights[];
    #define V weights[0]"#;

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn what_the_assembler_reads_is_noticed() {
    let changed = ("weights.bin", "\x02");
    assert_noticed(&[("m.c", &returning(WEIGHTS)), ("weights.bin", "\x01")], "m.c", changed);
    assert_noticed(&[("m.c", &returning(WEIGHTS)), ("data/weights.bin", "\x01")], "m.c --flag -Idata", changed);
    let by_macro = format!("#define NAME \"weights\"\n{}", WEIGHTS.replace("weights.bin", "\" NAME \".bin"));
    assert_noticed(&[("m.c", &returning(&by_macro)), ("weights.bin", "\x01")], "m.c", changed);

    let main = ("m.s", ".globl main\nmain:\n.include \"outer.inc\"\nret\n");
    let files = [main, ("outer.inc", ".INCLUDE \"body.inc\"\n"), ("body.inc", "li a0, 1\n")];
    assert_noticed(&files, "m.s", ("body.inc", "li a0, 2\n"));
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn files_of_flags_are_noticed() {
    let main = ("m.c", &*returning(""));
    assert_noticed(&[main, ("flags", "@more"), ("more", "-DV=1")], "m.c --flag @flags", ("more", "-DV=2"));
    assert_noticed(&[main, ("my.cfg", "-DV=1")], "m.c --flag --config=./my.cfg", ("my.cfg", "-DV=2"));
    let main = ("m.c", &*returning("extern char v[];\nchar *volatile at = v;\n#define V (long)at"));
    assert_noticed(&[main, ("link", "--defsym=v=1")], "m.c --flag -Wl,@link", ("link", "--defsym=v=2"));

    let ran = project_of(&[main, ("flags", "@flags")]).kscript("run m.c --flag @flags");
    assert!(ran.code == 2 && ran.stderr.contains("`@flags` leads to more than 1000 files"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_header_that_appears_is_noticed() {
    let asking = |question: &str| returning(&format!("{question}\n#define V 2\n#else\n#define V 1\n#endif"));
    assert_noticed(&[("m.c", &asking("#if __has_include(\"config.h\")"))], "m.c", ("config.h", ""));
    let angled = asking("#if __has_include(<sub/config.h>)");
    let arguments = "m.c --flag -idirafter --flag new";
    assert_noticed(&[("m.c", &angled)], arguments, ("new/sub/config.h", ""));
    let by_macro = asking("#define HAS(name) __has_include(name)\n#if HAS(\"config.h\")");
    assert_noticed(&[("m.c", &by_macro)], "m.c", ("config.h", ""));

    let main = returning("#include <lib/all.h>");
    let old = ("second/sub/v.h", "#define V 1");
    let files = [("m.c", &*main), ("second/lib/all.h", "#include \"sub/v.h\""), old];
    for shadow in ["first/sub/v.h", "second/lib/sub/v.h"] {
        assert_noticed(&files, "m.c --flag -Ifirst --flag -Isecond", (shadow, "#define V 2"));
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_large_file_with_its_old_size_and_time_is_noticed() {
    let project = project_of(&[("m.c", &returning(WEIGHTS))]);
    for value in [1, 2] {
        project.write("weights.bin", vec![value; 2 << 20]);
        let file = fs::File::options().write(true).open(project.path("weights.bin")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(project.kscript("run m.c --flag -nostdlib").code, i32::from(value));
    }
}

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
#[cfg(unix)]
fn such_builds_are_still_kept() {
    use std::os::unix::fs::PermissionsExt;
    let source =
        returning(&format!("#include <vector>\n#include <cmath>\n#if __has_include(<no.h>)\n#endif\n{WEIGHTS}"));
    let counting = ("clang", "#!/bin/sh\necho >>calls\nexec clang-19 \"$@\"\n");
    let project = project_of(&[("m.cpp", &source), ("weights.bin", "\x07"), ("flags", "-O1"), counting]);
    fs::set_permissions(project.path("clang"), PermissionsExt::from_mode(0o755)).unwrap();
    for is_built in [true, false] {
        let mut command = crate::common::kscript();
        command.current_dir(project.folder()).env("KSCRIPT_CLANG", project.path("clang"));
        assert_eq!(crate::common::run(command.args(["run", "m.cpp", "--flag", "@flags"])).code, 7);
        assert_eq!(fs::remove_file(project.path("calls")).is_ok(), is_built);
        project.write("unrelated.txt", "");
    }
}
