//! Tests of what kscript's own compiler flags put in an ELF for the checks to read.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol};

use crate::common::project::Project;

#[test]
#[ignore = "needs clang-19, lld-19 and g++-riscv64-linux-gnu"]
fn agnostic_lanes_are_found_at_the_default_level() {
    for (source, line, sum) in [("o0_tail.c", 13, "66, should be 66\n"), ("o0_mask.c", 9, "24\n")] {
        let project = Project::with(&[source]);
        let broken = project.kscript(&format!("run {source} --checks --flag -DBUG"));
        let names_the_line = broken.stderr.contains(&format!("{line} | ")) && broken.stderr.contains("@bug");
        assert!(broken.code == 1 && broken.stderr.contains("error[uninitialized]") && names_the_line, "{broken:?}");
        let fixed = project.kscript(&format!("run {source} --checks"));
        assert_eq!((fixed.code, &*fixed.stdout, &*fixed.stderr), (0, sum, ""));
    }
}

/// Lists the functions of `listed_atomics.c` that the ELF's list of atomics covers, with their listed mnemonics.
fn listed_accesses(project: &Project) -> String {
    let elf = fs::read(project.path("k.elf")).unwrap();
    let file = object::File::parse(&*elf).unwrap();
    let found = kscript_sdk::atomic_accesses(&elf);
    let disassembly = project.tool("llvm-objdump-19 -d --no-show-raw-insn k.elf");
    let mut summary = Vec::new();
    for name in ["atomic_read", "atomic_write", "plain_read", "volatile_read"] {
        let symbol = file.symbol_by_name(name).unwrap();
        let code = symbol.address()..symbol.address() + symbol.size();
        if !found.covered.contains(&code) {
            continue;
        }
        let accesses = disassembly.lines().filter_map(|line| {
            let (address, text) = line.trim().split_once(':')?;
            let address = u64::from_str_radix(address, 16).ok()?;
            let mnemonic = text.split_whitespace().next().filter(|word| ["lw", "sw"].contains(word))?;
            (code.contains(&address) && found.instructions.contains(&address)).then_some(mnemonic)
        });
        summary.push(format!("{name}({})", accesses.collect::<String>()));
    }
    summary.join(" ")
}

#[test]
#[ignore = "needs clang-19, lld-19, llvm-19 and g++-riscv64-linux-gnu"]
fn the_elf_lists_its_atomic_accesses() {
    let project = Project::with(&["listed_atomics.c"]);
    project.write("main.c", "int main(void) {}");
    let board = "MEMORY { ram : ORIGIN = 0x80000000, LENGTH = 64K }\n\
                 SECTIONS { .text : { *(.text*) } >ram .bss : { *(.bss*) } >ram end = .; }";
    project.write("board.ld", board);
    let kept = "-Wl,-u,atomic_read,-u,atomic_write,-u,plain_read,-u,volatile_read";
    let collected = format!("-ffunction-sections -Wl,--gc-sections {kept}");
    let all = "atomic_read(lw) atomic_write(sw) plain_read() volatile_read()";
    for flags in [
        "",
        "-O2",
        "-O2 -flto",
        "-march=rv32gc",
        "main.c",
        &collected,
        "-T board.ld -mcmodel=medlow -fPIC -Wno-option-ignored",
    ] {
        let built = project.kscript(&format!("cc listed_atomics.c -o k.elf {flags}"));
        assert_eq!((built.code, &*built.stderr), (0, ""), "{flags}");
        assert_eq!(listed_accesses(&project), all, "{flags}");
    }
    let elf = fs::read(project.path("k.elf")).unwrap();
    let file = object::File::parse(&*elf).unwrap();
    let bss = file.section_by_name(".bss").unwrap();
    assert_eq!(file.symbol_by_name("end").unwrap().address(), bss.address() + bss.size());

    assert_eq!(project.kscript("cc -c listed_atomics.c -o k.o").stderr, "");
    project.tool("ld.lld-19 k.o -e 0 -o k.elf");
    assert_eq!(listed_accesses(&project), all);

    project.tool("riscv64-linux-gnu-gcc -c listed_atomics.c -o k.o");
    assert_eq!(project.kscript("cc main.c k.o -o k.elf").code, 0);
    assert_eq!(listed_accesses(&project), "");
}

#[test]
fn the_lists_add_no_constructor_to_a_kernel() {
    let elf = fs::read(crate::common::root().join("scripts/demo/kernel.elf")).unwrap();
    assert!(!kscript_sdk::atomic_accesses(&elf).covered.is_empty());
    assert!(object::File::parse(&*elf).unwrap().section_by_name(".init_array").is_none());
}
