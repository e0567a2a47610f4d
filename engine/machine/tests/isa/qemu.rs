//! Runs cases on QEMU, by talking to `harness.S` through a pair of pipes.

use std::io::{Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::case::{Case, DATA, DATA_SIZE, Device, End, Outcome, PC, State};

/// The harness's code. It must be within a jump of [`PC`], so no case may jump here.
pub const HARNESS: Range<u64> = PC - 0xf_0800..PC - 0xe_e800;
const NUMBERS: usize = 72;
const SIGILL: u64 = 4;

pub struct Qemu {
    process: Child,
    _folder: TempDir,
}

impl Qemu {
    pub fn start(device: Device) -> Self {
        let [tails, masked] = [true, false].map(|is_tail| device.agnostic.fills(is_tail));
        Self::with_cpu(device, &format!("max,vlen={},rvv_ta_all_1s={tails},rvv_ma_all_1s={masked}", device.vlen))
    }

    pub fn with_cpu(device: Device, cpu: &str) -> Self {
        let tools = std::env::var_os("QEMU10_DIR")
            .expect("set QEMU10_DIR to a folder that holds QEMU 10's qemu-riscv64 and qemu-riscv32");
        let (bits, folder) = (device.xlen.bits(), TempDir::new().unwrap());
        let harness = folder.path().join("harness");
        let constants = [("PC", PC), ("DATA", DATA), ("DATA_SIZE", DATA_SIZE), ("VLENB", device.vlen / 8)];
        let built = Command::new("clang-19")
            .args([format!("--target=riscv{bits}-linux-gnu"), format!("-march=rv{bits}gv")])
            .args(["-nostdlib", "-static", "-fuse-ld=lld", "-mno-relax"])
            .args(constants.map(|(name, value)| format!("-D{name}={value:#x}")))
            .arg(format!("-Wl,--image-base={:#x},--defsym=instruction={PC:#x}", HARNESS.start))
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/isa/harness.S"), "-o"])
            .arg(&harness)
            .status();
        assert!(
            built.expect("clang-19 must be installed").success(),
            "clang-19 and lld-19 could not build the harness"
        );

        let program = PathBuf::from(tools).join(format!("qemu-riscv{bits}"));
        let process = Command::new(&program)
            .args(["-cpu", cpu])
            .arg(harness)
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        Self { process, _folder: folder }
    }

    pub fn run(&mut self, case: &Case) -> Outcome {
        let state = &case.before;
        let numbers =
            [&[case.word.into(), case.reserved, state.memory.len() as u64][..], &state.csrs(), &state.x, &state.f];
        let mut record = [bytemuck::cast_slice(&numbers.concat()), &state.v[..], &state.memory].concat();
        let sent = self.process.stdin.as_mut().unwrap().write_all(&record);
        sent.and_then(|()| self.process.stdout.as_mut().unwrap().read_exact(&mut record)).unwrap_or_else(|error| {
            panic!("QEMU stopped at {} ({:#x}) with the CSRs {:x?}: {error}", case.name(), case.word, state.csrs())
        });

        let (numbers, bytes) = record.split_at(8 * NUMBERS);
        let [signal, pc, _, fcsr, vcsr, vstart, vl, vtype, banks @ ..]: [u64; NUMBERS] =
            bytemuck::pod_read_unaligned(numbers);
        let ([x, f], (v, memory)) = (bytemuck::cast(banks), bytes.split_at(state.v.len()));
        let end = match signal {
            _ if pc != PC => End::Retired { next_pc: pc },
            SIGILL => End::Illegal,
            _ => End::BadAddress,
        };
        Outcome { end, after: State { x, f, fcsr, vcsr, vstart, vl, vtype, v: v.to_vec(), memory: memory.to_vec() } }
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        // Waiting closes its input, which ends the harness.
        self.process.wait().ok();
    }
}
