//! Runs small translations, to test the border with the host and each assumption that could fail. They use no
//! floating-point flags, so they also pass under Valgrind, which does not model those.

use kscript_isa::abi::{A0, A1, A2, RA, SP};

use super::*;
use crate::base::{Address, Config, CoreId, Xlen};
use crate::interpreter::Exit;
use crate::jit::plan::testing::{START, block_at};
use crate::memory::{AddressSpace, PAGE_SIZE, Region, RegionKind};

/// One page of data, with nothing mapped around it.
const DATA: u64 = 0x10_0000;
const DATA_END: u64 = DATA + PAGE_SIZE as u64;
/// No block starts at this address.
const ELSEWHERE: u64 = 0x9000;
const RETURN: u32 = 0x0000_8067; // ret

struct Bench {
    jit: Jit,
    core: Core,
    memory: Box<Memory>,
}

fn core(vlen: u64) -> Core {
    Core::new(CoreId(0), 0, Xlen::Rv64, &Config { vlen, ..Config::default() })
}

/// Runs a test, unless the host is too old for the back end.
fn with_bench(test: impl FnOnce(&mut Bench)) {
    let Some(jit) = Jit::new(crate::base::Translate::Always) else { return };
    let mut bench = Bench { jit, core: core(256), memory: Memory::new(AddressSpace::new(1)) };
    let kind = RegionKind::Buffer("data".into());
    assert!(bench.memory.map(Region { start: Address(DATA), size: DATA_END - DATA, kind }));
    bench.core.set_x(RA, ELSEWHERE);
    test(&mut bench);
}

impl Bench {
    /// Translates one block as a region, and lets other regions jump to it.
    fn translate(&mut self, start: u64, words: &[u32]) -> EntryPoint {
        let entry = self
            .jit
            .translate(vec![block_at(start, words)], &self.core, &mut self.memory, (Purpose::Plain, None))
            .unwrap()[0];
        self.jit.publish(entry);
        entry
    }

    /// Puts the data in the TLB. A scalar access also moves it to the mirror, and a longer one leaves it on the heap.
    fn cache_data(&mut self, is_mirrored: bool) {
        if is_mirrored {
            self.memory.store(DATA, 0u8).unwrap();
        } else {
            self.memory.write(DATA, &[0]).unwrap();
        }
    }

    /// Returns how many instructions retired, and why and where the code stopped.
    fn run(&mut self, entry: EntryPoint, budget: u64) -> (u64, &'static str, u64) {
        let Outcome { retired, stop } = self.jit.run(entry, &mut self.core, &mut self.memory, budget);
        match stop {
            Stop::Untranslated(pc) => (retired, "untranslated", pc),
            Stop::Declined(pc) => (retired, "declined", pc),
            Stop::Exited(HandlerExit { exit: Exit::Fault(_), pc, .. }) => (retired, "fault", pc),
            Stop::Exited(HandlerExit { pc, .. }) => (retired, "exited", pc),
        }
    }
}

#[test]
fn a_loop_stops_before_the_stretch_that_its_budget_does_not_cover() {
    with_bench(|bench| {
        let entry = bench.translate(
            START,
            &[
                0x0015_0513, // addi a0, a0, 1
                0xfe05_1ee3, // bnez a0, -4
            ],
        );
        assert_eq!(bench.run(entry, 101), (100, "declined", START));
        assert_eq!((bench.core.x(A0), bench.core.retired), (50, 100));
    });
}

#[test]
fn a_stream_of_stores_stops_at_the_end_of_its_page() {
    let upwards = (0x0085_0513, DATA, DATA_END); // addi a0, a0, 8
    let downwards = (0xff85_0513, DATA_END - 8, DATA - 8); // addi a0, a0, -8
    for (advance, first, past_last) in [upwards, downwards] {
        for is_mirrored in [false, true] {
            with_bench(|bench| {
                let entry = bench.translate(
                    START,
                    &[
                        0x0015_3023, // sd ra, 0(a0)
                        advance,
                        0xfe05_1ce3, // bnez a0, -8
                    ],
                );
                bench.cache_data(is_mirrored);
                bench.core.set_x(A0, first);
                assert_eq!(bench.run(entry, 10_000), (3 * 512, "declined", START));
                assert_eq!(bench.core.x(A0), past_last);
                assert!((DATA..DATA_END).step_by(8).all(|address| bench.memory.load(address) == Ok(ELSEWHERE)));
            });
        }
    }
}

#[test]
fn a_group_of_accesses_is_declined_if_its_last_byte_is_in_the_next_page() {
    let from_a0 = [0x0015_3023, 0x0015_3423, RETURN]; // sd ra, 0(a0); sd ra, 8(a0)
    let from_sp = [0x0011_3023, 0x0011_3423, RETURN]; // sd ra, 0(sp); sd ra, 8(sp)
    for (base, words) in [(A0, from_a0), (SP, from_sp)] {
        with_bench(|bench| {
            let entry = bench.translate(START, &words);
            bench.cache_data(false);
            bench.core.set_x(base, DATA_END - 16);
            assert_eq!(bench.run(entry, 100), (3, "untranslated", ELSEWHERE));
            bench.core.set_x(base, DATA_END - 15);
            assert_eq!(bench.run(entry, 100), (0, "declined", START));
        });
    }
}

#[test]
fn a_store_is_declined_once_a_snapshot_shares_its_page() {
    with_bench(|bench| {
        let entry = bench.translate(START, &[0x0011_3023, RETURN]); // sd ra, 0(sp)
        bench.cache_data(false);
        bench.core.set_x(SP, DATA);
        assert_eq!(bench.run(entry, 100), (2, "untranslated", ELSEWHERE));
        let _snapshot = bench.memory.snapshot();
        assert_eq!(bench.memory.load(DATA), Ok(ELSEWHERE));
        assert_eq!(bench.run(entry, 100), (0, "declined", START));
    });
}

#[test]
fn a_handlers_fault_comes_back_with_the_instructions_before_it_retired() {
    with_bench(|bench| {
        let entry = bench.translate(
            START,
            &[
                0x0ff0_0513, // li a0, 255
                0x6025_1593, // cpop a1, a0
                0x00c0_362f, // amoadd.d a2, a2, (zero)
                RETURN,
            ],
        );
        assert_eq!(bench.run(entry, 100), (2, "fault", START + 8));
        assert_eq!(bench.core.x(A1), 8);
    });
}

#[test]
fn no_jump_reaches_a_translation_that_has_been_discarded() {
    for jump in [
        0x1000_006f, // j 0x100
        0x0005_8067, // jr a1
    ] {
        with_bench(|bench| {
            let source = bench.translate(START, &[jump]);
            let target = bench.translate(START + 0x100, &[0x6025_9513, RETURN]); // cpop a0, a1
            bench.core.set_x(A1, START + 0x100);
            // An indirect jump finds only the blocks that have been entered.
            bench.run(target, 100);
            assert_eq!(bench.run(source, 100), (3, "untranslated", ELSEWHERE));
            bench.jit.discard(target);
            assert_eq!(bench.run(source, 100), (1, "untranslated", START + 0x100));
        });
    }
}

#[test]
fn endless_recursion_does_not_overflow_the_hosts_stack() {
    with_bench(|bench| {
        const CALLS: u64 = 2_000_000;
        let entry = bench.translate(START, &[0x0000_00ef]); // jal ra, 0
        assert_eq!(bench.run(entry, CALLS), (CALLS, "declined", START));
    });
}

#[test]
fn vector_code_works_in_the_last_register_and_up_to_the_end_of_a_page() {
    // With three lanes, the chunk would reach into the next page, so the store falls back on its handler.
    for lanes in [8, 3] {
        with_bench(|bench| {
            let entry = bench.translate(
                START,
                &[
                    0x0106_7057, // vsetvli zero, a2, e32, m1, tu, mu
                    0x03f3_bfd7, // vadd.vi v31, v31, 7
                    0x0205_6fa7, // vse32.v v31, (a0)
                    RETURN,
                ],
            );
            bench.cache_data(false);
            let first = DATA_END - 4 * lanes;
            bench.core.set_x(A0, first);
            bench.core.set_x(A2, lanes);
            assert_eq!(bench.run(entry, 100), (4, "untranslated", ELSEWHERE));
            let words = [first - 4, first, DATA_END - 4].map(|address| bench.memory.load::<u32>(address).unwrap());
            assert_eq!(words, [0, 7, 7]);
        });
    }
}

#[test]
fn code_is_not_run_on_a_core_with_another_vlen() {
    with_bench(|bench| {
        let entry = bench.translate(START, &[RETURN]);
        bench.core = core(128);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| bench.run(entry, 1))).is_err());
    });
}
