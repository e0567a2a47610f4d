//! Vector accesses that run off the end of the data. The expected states are worked out from the specification.

use kscript_isa::Xlen;
use kscript_machine::Agnostic;

use crate::case::{Case, DATA, DATA_SIZE, Device, End, Outcome, PC, State};
use crate::simulator::{Path, Simulator};

/// `vle32.v v8, (a0)` and `vse32.v v8, (a0)`.
const LOAD: u32 = 0x0205_6407;
const STORE: u32 = 0x0205_6427;
const FIRST_ONLY: u32 = 0x10 << 20;
const UNMASKED: u32 = 1 << 25;
/// `e32, m2, ta, ma`, which has eight lanes.
const VTYPE: u64 = 0xd1;
const V8: usize = 8 * 16;
const RETIRED: End = End::Retired { next_pc: PC + 4 };

/// Eight lanes of 0x11 bytes, against memory of 0x22 bytes of which only `mapped` lanes exist.
fn case(word: u32, mapped: u64, mask: u8, agnostic: Agnostic) -> Case {
    let (v, memory) = (vec![0x11; 32 * 16], vec![0x22; DATA_SIZE as usize]);
    let mut before = State { vl: 8, vtype: VTYPE, v, memory, ..State::default() };
    before.x[10] = DATA + DATA_SIZE - 4 * mapped;
    before.v[0] = mask;
    Case { device: Device { xlen: Xlen::Rv64, vlen: 128, agnostic }, word, reserved: DATA, before }
}

fn set_lanes(state: &mut State, bytes: &[u8]) {
    state.v[V8..].chunks_mut(4).zip(bytes).for_each(|(lane, &byte)| lane.fill(byte));
}

#[track_caller]
fn check(case: &Case, end: End, change: impl FnOnce(&mut State)) {
    let mut expected = Outcome { end, after: case.before.clone() };
    change(&mut expected.after);
    for path in [Path::Plain, Path::HostArithmetic, Path::Translated] {
        if let Some(report) = case.mismatch(&Simulator::new(case.device, path).run(case), &expected) {
            panic!("{report}");
        }
    }
}

#[test]
fn a_load_keeps_the_lanes_before_its_fault_and_sets_vstart() {
    check(&case(LOAD, 3, 0, Agnostic::Keep), End::BadAddress, |state| {
        set_lanes(state, &[0x22; 3]);
        state.vstart = 3;
    });
}

#[test]
fn a_store_writes_the_lanes_before_its_fault_and_sets_vstart() {
    check(&case(STORE, 3, 0, Agnostic::Keep), End::BadAddress, |state| {
        state.memory[DATA_SIZE as usize - 12..].fill(0x11);
        state.vstart = 3;
    });
}

#[test]
fn a_retry_goes_on_from_vstart_and_clears_it() {
    let mut retry = case(LOAD, 8, 0, Agnostic::Keep);
    retry.before.vstart = 3;
    check(&retry, RETIRED, |state| {
        set_lanes(state, &[0x11, 0x11, 0x11, 0x22, 0x22, 0x22, 0x22, 0x22]);
        state.vstart = 0;
    });
}

#[test]
fn inactive_lanes_do_not_fault() {
    check(&case(LOAD & !UNMASKED, 3, 0b101, Agnostic::Keep), RETIRED, |state| set_lanes(state, &[0x22, 0x11, 0x22]));
}

#[test]
fn a_fault_fills_only_the_agnostic_lanes_that_a_retry_skips() {
    check(&case(LOAD & !UNMASKED, 3, 0b10101, Agnostic::Ones), End::BadAddress, |state| {
        set_lanes(state, &[0x22, 0xff, 0x22, 0xff]);
        state.vstart = 4;
    });
}

#[test]
fn fault_only_first_shortens_vl_and_makes_the_rest_a_tail() {
    for (agnostic, tail) in [(Agnostic::Keep, 0x11), (Agnostic::Ones, 0xff)] {
        check(&case(LOAD | FIRST_ONLY, 3, 0, agnostic), RETIRED, |state| {
            set_lanes(state, &[0x22, 0x22, 0x22, tail, tail, tail, tail, tail]);
            state.vl = 3;
        });
    }
}

#[test]
fn fault_only_first_faults_on_lane_0_alone() {
    check(&case(LOAD | FIRST_ONLY, 0, 0, Agnostic::Keep), End::BadAddress, |_| {});
    check(&case(LOAD & !UNMASKED | FIRST_ONLY, 0, 0b100, Agnostic::Keep), RETIRED, |state| state.vl = 2);
}
