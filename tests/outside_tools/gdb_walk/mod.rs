//! kscript and GDB on QEMU walk through the same programs, by instruction and by line. At every stop they must agree
//! on the address, on each frame's function and line, and on every scalar in each frame's variables.

mod differences;
mod record;

use std::process::Command;

use crate::common::{output, root};
use differences::{Tally, compare};

const CLANG: &str = "clang-19 --target=riscv64-unknown-elf -march=rv64gc -fuse-ld=lld";
const GCC: &str = "riscv64-linux-gnu-gcc -fno-pie -no-pie";

fn check(compiler: &str, flags: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut tally = Tally::default();
    for (source, language) in [("scalars.c", "-std=c11"), ("templates.cpp", "-fno-rtti")] {
        let words = compiler.split(' ').chain(flags.split(' ')).collect::<Vec<_>>();
        let elf = folder.path().join("walked.elf");
        let mut build = Command::new(words[0]);
        build.args(&words[1..]).args([language, "-nostdlib", "-static", "-ffreestanding", "-fno-exceptions", "-o"]);
        output(build.arg(&elf).arg(root().join("tests/fixtures/gdb").join(source)));
        // A walk that mixes commands is left out for clang's optimised code. GDB skips some stops there, after which
        // the two debuggers would be at different commands.
        let mixed = (compiler != CLANG || flags.contains("-O0")).then_some(&["step", "next", "step"][..]);
        for commands in [&["stepi"][..], &["step"], &["next"]].into_iter().chain(mixed) {
            println!("{source}, {commands:?}");
            compare(
                &record::by_kscript(&elf, commands),
                &record::by_gdb(&elf, commands),
                compiler == CLANG,
                &mut tally,
            );
        }
    }
    println!("{tally:?}");
    assert!(tally.stops > 500 && tally.values > 2000, "{tally:?}");
}

macro_rules! builds {
    ($($name:ident: $compiler:ident $flags:literal,)*) => {$(
        #[test]
        #[ignore = "needs clang-19, g++-riscv64-linux-gnu, gdb-multiarch and qemu-user"]
        fn $name() {
            check($compiler, $flags)
        }
    )*};
}

builds! {
    agrees_on_clang_unoptimised_dwarf_4: CLANG "-O0 -gdwarf-4",
    agrees_on_clang_unoptimised_dwarf_5: CLANG "-O0 -gdwarf-5",
    agrees_on_clang_optimised_dwarf_4: CLANG "-O2 -gdwarf-4",
    agrees_on_clang_optimised_dwarf_5_compressed: CLANG "-O2 -gdwarf-5 -gz=zlib",
    agrees_on_gcc_unoptimised_dwarf_4_with_type_units: GCC "-O0 -gdwarf-4 -fdebug-types-section",
    agrees_on_gcc_unoptimised_dwarf_5: GCC "-O0 -gdwarf-5",
    agrees_on_gcc_optimised_dwarf_4_compressed: GCC "-O2 -gdwarf-4 -gz=zlib-gnu",
    agrees_on_gcc_optimised_dwarf_5: GCC "-O2 -gdwarf-5",
    agrees_on_gcc_at_o3: GCC "-O3 -g",
}
