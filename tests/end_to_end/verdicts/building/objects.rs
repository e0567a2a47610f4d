//! Objects and archives are linked as sources are.

use crate::common::project::Project;

fn cc(project: &Project, arguments: &str) {
    let ran = project.kscript(&format!("cc {arguments}"));
    assert_eq!((ran.code, &*ran.stderr), (0, ""), "{arguments}");
}

fn with_object() -> Project {
    let project = Project::with(&["object_loses_local.c"]);
    project.write("who.lua", "dbg:launch('who', {})");
    project.write("empty.c", "");
    cc(&project, "-c object_loses_local.c -o k.o");
    project
}

fn assert_local(project: &Project, inputs: &str) {
    cc(project, &format!("{inputs} -o k.elf"));
    let ran = project.kscript("run k.elf --cores 2 --setup who.lua --checks");
    let mut lines: Vec<_> = ran.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!((ran.code, lines), (0, vec!["core 0 sees 0", "core 1 sees 1"]), "{inputs}: {ran:?}");
}

#[test]
#[ignore = "needs clang-19, lld-19, llvm-19 and g++-riscv64-linux-gnu"]
fn a_local_variable_is_local_however_its_object_arrives() {
    let project = with_object();
    project.tool("llvm-ar-19 rcs libk.a k.o");
    project.tool("llvm-ar-19 rcsT thin(1).a k.o");
    project.write("kscript.h", kscript_sdk::HEADER_TEXT);
    project.tool("riscv64-linux-gnu-gcc -g -O2 -isystem . -c object_loses_local.c -o gcc.o");
    cc(&project, "-c -flto object_loses_local.c -o bitcode.o");
    project.write("inputs", "k.o");
    for inputs in
        ["empty.c k.o", "k.o", "libk.a", "thin(1).a", "empty.c -L. -lk -Wl,-u,who", "gcc.o", "bitcode.o", "@inputs"]
    {
        assert_local(&project, inputs);
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn a_local_variable_is_local_beside_the_users_linker_script() {
    let project = with_object();
    project.write("plain.ld", "SECTIONS { . = 0x80000000; .text : { *(.text*) } .bss : { *(.bss*) } }");
    project.write("headers.ld", "PHDRS { all PT_LOAD; } SECTIONS { . = 0x80000000; .text : { *(.text*) } :all }");
    let regions = "MEMORY { ram (rwx) : ORIGIN = 0x80000000, LENGTH = 64K } SECTIONS { .text : { *(.text*) } >ram }";
    project.write("regions.ld", regions);
    project.write("strict.ld", regions.replace("(rwx)", "(rx)"));
    for script in ["-T plain.ld", "-Wl,-T,headers.ld", "-Tregions.ld", "-Wl,--script=strict.ld", "-Wl,-Ttext=0x20000"] {
        assert_local(&project, &format!("object_loses_local.c {script}"));
    }
}

#[test]
#[ignore = "needs clang-19 and lld-19"]
fn local_variables_that_another_link_has_shared_are_refused() {
    let project = with_object();
    project.tool("ld.lld-19 k.o -e 0 --defsym=printf=who -o k.elf");
    let ran = project.kscript("run k.elf --cores 2 --setup who.lua");
    assert!(ran.code == 2 && ran.stderr.contains("link it with `kscript cc`"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19, lld-19, llvm-19 and g++-riscv64-linux-gnu"]
fn objects_and_archives_link_alone() {
    let project = Project::with(&[]);
    project.write("k.c", "int twice(int x) { return 2 * x; }");
    project.write("main.cpp", "extern \"C\" int twice(int);\nint main() { return twice(*new int(21)); }");
    project.write("unused.c", "extern int absent;\nint unused(void) { return absent; }");
    project.tool("clang-19 --target=riscv64-linux-gnu -g -c k.c main.cpp unused.c");
    project.tool("llvm-ar-19 rcs all.a k.o main.o unused.o");

    cc(&project, "k.o -o k.elf");
    project.write("twice.lua", "local dbg = ks.load('k.elf') dbg:launch('twice', { 4 }) print(dbg:resume().result)");
    assert_eq!(project.kscript("twice.lua").stdout, "8\n");
    for inputs in ["main.o k.o", "all.a"] {
        cc(&project, &format!("{inputs} -o main.elf"));
        assert_eq!(project.kscript("run main.elf").code, 42, "{inputs}");
    }
    let ran = project.kscript("cc missing.o -o k.elf");
    assert!(ran.code == 2 && ran.stderr.contains("missing.o"), "{ran:?}");
}

#[test]
#[ignore = "needs clang-19, lld-19 and llvm-19"]
fn the_variables_of_an_archive_have_gaps() {
    let project = Project::with(&["launch.lua"]);
    project.write("k.c", "int a[4], b[4];\nvoid kernel(void) { for (int i = 0; i <= 4; i++) a[i] = b[0]; }");
    cc(&project, "-c k.c -o k.o");
    project.tool("llvm-ar-19 rcs k.a k.o");
    cc(&project, "k.a -o k.elf");
    let ran = project.kscript("run k.elf --setup launch.lua --checks");
    assert!(ran.code == 1 && ran.stderr.contains("error[out-of-bounds]"), "{ran:?}");
}
