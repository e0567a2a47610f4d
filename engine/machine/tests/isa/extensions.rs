//! Compares which instructions are legal on devices that have only some extensions, as `-cpu` describes them.

use std::collections::BTreeSet;

use kscript_isa::Xlen::{Rv32, Rv64};
use kscript_isa::{Cpu, Extension, Flow, Operand, Row, Xlen, table};
use kscript_machine::Agnostic;

use crate::case::{Case, DATA, Device, End, State};
use crate::qemu::Qemu;
use crate::simulator::{Path, Simulator};

/// The harness itself needs all of these, so other tests cover the devices that lack one of them.
const PLAIN: &str = "rv64i,m=true,a=true,d=true,zifencei=true,zve32x=true";

/// Each device has a different part of the extensions that overlap, or that depend on the element width.
const CPUS: [(Xlen, &str); 14] = [
    (Rv64, ",elen=32"),
    (Rv64, ",elen=32,zve32f=true,zvfhmin=true,zvknha=true,zvkb=true,zbkb=true,zkne=true,zfbfmin=true"),
    (Rv64, ",zve64x=true,zvknha=true,zvbc=true,zbkc=true,zknd=true,zfhmin=true,zfa=true,zacas=true"),
    (Rv64, ",zve64f=true,zvfh=true,zfh=true,zvknhb=true,zvkg=true,zabha=true,zksh=true,zbb=true,zicboz=true"),
    (Rv64, ",zve64d=true,zvfbfmin=true,zvksed=true,zbkx=true,zksed=true,zba=true,zicbom=true"),
    (Rv64, ",v=true,zvfhmin=true,zvfbfwma=true,zvksh=true,zknh=true,zbs=true,zicond=true"),
    (Rv64, "rv64,v=true"),
    (Rv64, "rva22s64,v=true"),
    (Rv64, "rva23s64"),
    (Rv64, "tt-ascalon"),
    (Rv64, "max,zvbb=false,zfh=false,zvfh=false,zacas=false"),
    (Rv32, "rv32,v=true"),
    (Rv32, "rv32,v=true,zkn=true,zcb=true"),
    (Rv32, "rv32,v=true,zks=true,zacas=true,zcmop=true,c=false,zca=true"),
];

/// Makes a case with aligned registers and no mask, in which every register points at the data.
fn case(device: Device, word: u32, sew: u64) -> Case {
    const LMUL_2: u64 = 1;
    let mut before = State { x: [DATA; 32], vl: 0, vtype: sew << 3 | LMUL_2, ..State::default() };
    before.x[0] = 0;
    before.v = vec![0; 32 * device.vlenb()];
    Case { device, word, reserved: DATA, before }
}

fn cases_of(device: Device, row: &Row) -> Vec<Case> {
    let fields = 16 << 20 | 24 << 15 | 8 << 7 | u32::from(row.is_vector()) << 25;
    let word = row.encoding.bits | fields & !row.encoding.mask;
    match row.flow {
        // These have no extension of their own, and would leave the harness.
        Flow::System | Flow::Jump | Flow::Branch => Vec::new(),
        // The CSRs are `fflags`, `vxrm`, `seed`, `cycle` and `vlenb`.
        Flow::Csr => {
            [0x001, 0x00a, 0x015, 0xc00, 0xc22].map(|csr| case(device, row.encoding.bits | csr << 20, 0)).into()
        }
        // A segment needs nothing that its plain form does not.
        _ if row.form.fields > 1 => Vec::new(),
        _ if row.is_vector() => (0..4).map(|sew| case(device, word, sew)).collect(),
        _ => vec![case(device, word, 0)],
    }
}

/// Gives the specification's verdict where QEMU's is another.
fn ruling(case: &Case, cpu: &Cpu) -> Option<bool> {
    let (row, sew) = (case.decoded()?.row, 8 << (case.before.vtype >> 3));
    match row.flow {
        // In user mode, QEMU has `cycle` even without Zicntr.
        Flow::Csr if case.word >> 20 == 0xc00 && !cpu.extensions.has(Extension::Zicntr) => Some(false),
        // QEMU does not compare the element width that a load or a store names with ELEN.
        Flow::Load | Flow::Store if row.is_vector() && cpu.elen == 32 => {
            cpu.extensions.missing_at_width(row, sew.min(32)).map(|_| false)
        }
        // The device moves whole registers while `vill` is set, as `differences` explains.
        Flow::Copy if matches!(row.form.rd, Operand::Whole(..)) => Some(true),
        _ => None,
    }
}

#[test]
#[ignore = "needs clang-19 and QEMU 10"]
fn the_same_instructions_are_legal_as_under_qemu() {
    let mut wrong = BTreeSet::new();
    for (xlen, cpu) in CPUS {
        let cpu = &if cpu.starts_with(',') { format!("{PLAIN}{cpu}") } else { cpu.to_owned() };
        let parsed: Cpu = cpu.parse().unwrap();
        let device = Device { xlen, vlen: parsed.vlen, agnostic: Agnostic::Keep };
        let mut qemu = Qemu::with_cpu(device, cpu);
        // These are `c.addi`, `c.fld`, `c.flw` or `c.ld`, `c.lbu`, `c.mul`, `c.sext.b`, `c.zext.h`, `c.zext.w`
        // and `c.mop.1`.
        let compressed = [0x0505, 0x2108, 0x6108, 0x8108, 0x9d4d, 0x9d65, 0x9d69, 0x9d71, 0x6081];
        let rows = table(xlen).rows().iter().flat_map(|row| cases_of(device, row));
        let mut simulator = Simulator::with_cpu(device, Path::Translated, Some(cpu));
        for case in rows.chain(compressed.map(|word| case(device, word, 0))) {
            let is_legal = simulator.run(&case).end != End::Illegal;
            if is_legal != ruling(&case, &parsed).unwrap_or_else(|| qemu.run(&case).end != End::Illegal) {
                let sew = 8 << (case.before.vtype >> 3);
                wrong.insert(format!("{cpu}: {} ({:#x}) at e{sew} is legal: {is_legal}", case.name(), case.word));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
