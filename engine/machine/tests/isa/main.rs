//! Tests every instruction bit for bit: against QEMU 10, and the host's fast paths against the plain ones.
//!
//! The tests against QEMU need `clang-19`, `lld-19` and a folder with `qemu-riscv64` and `qemu-riscv32`:
//!
//! ```sh
//! QEMU10_DIR=<folder> cargo test -p kscript-machine --test isa -- --include-ignored
//! ```
//!
//! Set `ISA_SEED` to a number for other cases. `ecall` and `ebreak` are left out: they only hand control
//! to the machine, and are tested with its services and stops.

mod case;
mod differences;
mod extensions;
mod faults;
mod generate;
mod qemu;
mod simulator;
mod translation;
mod values;

use std::collections::BTreeMap;

use kscript_isa::Xlen::{self, Rv32, Rv64};
use kscript_isa::{Flow, Row, table};
use kscript_machine::Agnostic::{self, Keep, MaskedOnes, Ones, TailOnes};

use case::{Case, Device, Outcome};
use qemu::Qemu;
use simulator::{Path, Simulator};

/// Cases, and their row if they share one. At least one case of a row must retire.
type Batch = (Option<&'static Row>, Vec<Case>);

/// Scalar rows do not depend on the vector unit, so only the plainest device runs them.
fn rows(device: Device) -> impl Iterator<Item = Batch> {
    let with_scalars = device.vlen == 128 && device.agnostic == Keep;
    let rows = table(device.xlen).rows().iter();
    rows.filter(move |row| row.flow != Flow::System && (with_scalars || generate::uses_vector_unit(row)))
        .map(move |row| (Some(row), generate::of_row(device, row)))
}

/// Fails with the first mismatch of each row. `expected` gives the outcomes of a batch.
fn check(device: Device, batches: impl Iterator<Item = Batch>, mut expected: impl FnMut(&[Case]) -> Vec<Outcome>) {
    let mut failures = BTreeMap::new();
    let mut count = 0;
    let mut retired = 0;
    for (row, cases) in batches {
        let outcomes = expected(&cases);
        let retired_before = retired;
        for path in [Path::HostArithmetic, Path::Translated, Path::TranslatedForBaseline] {
            // A machine logs its inputs, so one machine for all batches would grow large.
            let mut simulator = Simulator::new(device, path);
            for (case, expected) in cases.iter().zip(&outcomes) {
                let actual = simulator.run(case);
                retired += usize::from(actual.retired() && path == Path::Translated);
                if actual != *expected {
                    let report = || format!("{path:?}: {}", case.mismatch(&actual, expected).unwrap());
                    failures.entry(case.name()).or_insert_with(report);
                }
            }
        }
        if let Some(row) = row.filter(|_| retired == retired_before) {
            failures.entry(row.to_string()).or_insert(format!("no case of {row} was legal\n"));
        }
        count += cases.len();
    }
    println!("{device:?}: {count} cases, of which {retired} retired");
    let reports: Vec<_> = failures.values().take(10).map(String::as_str).collect();
    assert!(failures.is_empty(), "{}\nThe rows that failed: {:?}", reports.join("\n"), failures.keys());
}

fn check_against_qemu(device: Device, batches: impl Iterator<Item = Batch>) {
    let mut qemu = Qemu::start(device);
    check(device, batches, |cases| cases.iter().map(|case| differences::expected(&mut qemu, case)).collect());
}

fn device(xlen: Xlen, vlen: u64, agnostic: Agnostic) -> Device {
    Device { xlen, vlen, agnostic }
}

macro_rules! on_devices {
    ($($name:ident: $device:expr;)*) => {
        mod every_row_matches_qemu {
            use super::*;
            $(#[test]
            #[ignore = "needs clang-19 and QEMU 10"]
            fn $name() {
                check_against_qemu($device, rows($device));
            })*
        }

        mod host_arithmetic_and_translation_change_nothing {
            use super::*;
            $(#[test]
            fn $name() {
                check($device, rows($device), |cases| {
                    let mut plain = Simulator::new($device, Path::Plain);
                    cases.iter().map(|case| plain.run(case)).collect()
                });
            })*
        }
    };
}

on_devices! {
    rv64_vlen128: device(Rv64, 128, Keep);
    rv32_vlen128: device(Rv32, 128, Keep);
    rv64_vlen256: device(Rv64, 256, Keep);
    rv64_vlen1024: device(Rv64, 1024, Keep);
    rv32_vlen1024: device(Rv32, 1024, Keep);
    rv64_vlen1024_ones: device(Rv64, 1024, Ones);
    rv32_vlen128_ones: device(Rv32, 128, Ones);
}

#[test]
#[ignore = "needs clang-19 and QEMU 10"]
fn tails_and_masked_lanes_are_filled_apart_as_under_qemu() {
    for device in [device(Rv64, 128, TailOnes), device(Rv64, 128, MaskedOnes)] {
        let rows =
            table(Rv64).rows().iter().filter(|row| ["vadd", "vmseq", "vle16"].iter().any(|name| row.is_named(name)));
        check_against_qemu(device, rows.map(|row| (Some(row), generate::of_row(device, row))));
    }
}

#[test]
#[ignore = "needs clang-19 and QEMU 10"]
fn every_compressed_pattern_matches_qemu() {
    for device in [device(Rv64, 128, Keep), device(Rv32, 128, Keep)] {
        check_against_qemu(device, (0..=255).map(|high_byte| (None, generate::compressed(device, high_byte))));
    }
}
