//! The extensions that the device has, for execution and for detection.

use std::process::Command;

use kscript_isa::{Cpu, Xlen};

use crate::common::project::Project;
use crate::common::{kscript, qemu10, run};

/// Builds one of the freestanding programs. The ELF's name is the width.
fn build(project: &Project, source: &str, bits: u32, extensions: &str) {
    project.tool(&format!(
        "clang-19 --target=riscv{bits}-linux-gnu -march=rv{bits}{extensions} -O1 -g -ffreestanding -nostdlib -static \
         -fuse-ld=lld -mno-relax -menable-experimental-extensions {source} -o {bits}"
    ));
}

#[test]
#[ignore = "needs clang-19 and QEMU 10"]
fn a_program_detects_what_it_does_under_qemu() {
    let project = Project::with(&["freestanding.h", "detected.c"]);
    [32, 64].into_iter().for_each(|bits| build(&project, "detected.c", bits, "i"));
    let with_properties = [
        "rv64,v=true,vlen=256,vext_spec=v1.0,Zfh=on,zvfh=y,zbc=false,mvendorid=0x489",
        "rv64,zkne=false,zk=true,c=false",
        "rv64,v=true,zvkng=true,zvksc=true",
        "rv64i,priv_spec=v1.13.0,g=true,b=true",
        "rv64,rva23u64=true,zvbb=false",
        "max,v=false,zvkb=false,zfh=false",
        "rv32,v=true,zks=true",
    ];
    for cpu in Cpu::models().chain(with_properties) {
        let bits = cpu.parse::<Cpu>().unwrap().xlen.unwrap_or(Xlen::Rv64).bits().to_string();
        let arguments = ["-cpu", cpu, &bits];
        let expected =
            run(Command::new(qemu10(&format!("qemu-riscv{bits}"))).args(arguments).current_dir(project.folder()));
        let actual = project.kscript(&format!("exec {}", arguments.join(" ")));
        assert_eq!((actual.code, &actual.stdout, expected.code), (0, &expected.stdout, 0), "{cpu}: {}", actual.stderr);
    }
}

#[test]
#[ignore = "needs clang-19"]
fn the_standards_examples_come_out_on_both_widths() {
    const CIPHER_TEXT: &str = "69c4e0d86a7b0430d8cdb78070b4c55a";
    const PLAIN_TEXT: &str = "00112233445566778899aabbccddeeff";
    const SHA_256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    const SHA_512: &str = "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a\
        2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f";
    let project = Project::with(&["freestanding.h", "known_answers.c"]);
    for (bits, flags) in [(32, "--vlen 128"), (64, "--vlen 512")] {
        build(&project, "known_answers.c", bits, "gcv_zkn_zvkn");
        let ran = project.kscript(&format!("exec {flags} --isa rv{bits}gcv_zkn_zvkn {bits}"));
        let lines: Vec<_> = ran.stdout.lines().collect();
        assert_eq!(lines, [CIPHER_TEXT, PLAIN_TEXT, CIPHER_TEXT, SHA_256, SHA_256, SHA_512], "{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs clang-19"]
fn a_feature_works_only_on_a_device_that_has_it() {
    let project = Project::with(&["freestanding.h", "optional.c"]);
    build(&project, "optional.c", 64, "gcv_zvbb_zkr");
    for (isa, feature, complaint) in [
        ("rv64gcv_zvbb", "zvbb", None),
        ("rv64gcv_zvkb", "zvbb", Some("`vclz.v v8,v8`: it needs the extension Zvbb")),
        ("rv64gc", "zvbb", Some("it needs the extension V,")),
        ("rv64gv", "zvbb", Some("it needs the extension C,")),
        ("rv32gcv", "zvbb", Some("built for RV64, but the device is RV32")),
        ("rv64gc_zama16b", "within", None),
        ("rv64gc_zama16b", "across", Some("not aligned")),
        ("rv64gc", "within", Some("not aligned")),
        ("rva23u64", "tagged", None),
        ("rv64gc_zkr", "seed", None),
        ("rv64gc", "seed", Some("it needs the extension Zkr")),
    ] {
        // A fault ends kscript with the guest's signal.
        let ended =
            kscript().args(["exec", "--isa", isa, "64", feature]).current_dir(project.folder()).output().unwrap();
        let stderr = String::from_utf8_lossy(&ended.stderr);
        assert_eq!(ended.status.success(), complaint.is_none(), "{feature} on {isa}: {stderr}");
        assert!(stderr.contains(complaint.unwrap_or("")), "{feature} on {isa}: {stderr}");
    }
    assert_eq!(project.kscript("exec --isa rv64gcv 64 tagged").code, 2, "`prctl` refuses without Supm");
    let entropy = |seed| project.kscript(&format!("exec --seed {seed} 64 seed")).stdout;
    assert_eq!(entropy(1), entropy(1));
    assert_ne!(entropy(1), entropy(2));
}
