//! Whole programs print what they print elsewhere.

#[path = "../../benches/workloads/mod.rs"]
mod workloads;

use std::process::Command;

use crate::common::{kscript, output, root, run};

#[test]
#[ignore = "needs clang-19, lld-19 and qemu-user"]
fn every_workload_prints_the_checksum_that_qemu_prints() {
    let folder = tempfile::tempdir().unwrap();
    for workload @ workloads::Workload { name, checksum, vlen, .. } in workloads::SCALAR
        .into_iter()
        .chain(workloads::VECTOR)
        .chain(workloads::FURTHER)
        .chain([workloads::HOT_BREAKPOINT])
    {
        let elf = workload.build(1, folder.path());
        assert_eq!(
            output(Command::new("qemu-riscv64").args(["-cpu", &workload.qemu_cpu()]).arg(&elf)).trim(),
            checksum,
            "{name} on QEMU"
        );
        assert_eq!(output(kscript().args(["run", "--vlen", &vlen.to_string()]).arg(&elf)).trim(), checksum, "{name}");
        // Only the start is run with the checks on, to see that they are quiet. The benchmark runs the rest.
        let start = run(kscript().args(["run", "--checks", "--budget", "20000000"]).arg(&elf));
        assert!(!start.stderr.contains("error["), "{name}: {}", start.stderr);
    }
}

#[test]
fn printf_prints_what_the_hosts_c_library_prints() {
    let folder = tempfile::tempdir().unwrap();
    let native = folder.path().join("printf");
    output(
        Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
            .arg("-w")
            .arg(root().join("tests/fixtures/kernels/device/printf.c"))
            .arg("-o")
            .arg(&native),
    );
    let ours = run(kscript().args(["run", "tests/fixtures/kernels/device/printf.elf"]));
    let theirs = run(&mut Command::new(native));
    for (ours, theirs) in ours.stdout.lines().zip(theirs.stdout.lines()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(ours, theirs);
}
