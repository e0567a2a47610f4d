//! Seeded fuzzing of the parsers and interpreters. No case may panic, hang or take much memory.
//!
//! `FUZZ_SECONDS=600` runs each target for that long in place of its fixed cases, and `FUZZ_SEED` says where to start.

mod calls;
#[path = "../common/mod.rs"]
mod common;
mod editor;
mod elves;
mod expressions;
mod heap;
mod instructions;
mod remote;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Instant;

use common::server::PATIENCE;
use fastrand::Rng;

/// What one case may hold at once. A real guest may take more, but none of these needs it.
const MAX_HEAP: isize = 1 << 30;
const MAX_FAILURES: usize = 20;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

fn fuzz(name: &'static str, cases: u64, case: fn(&mut Rng)) {
    let (first, seconds, start) = (setting("FUZZ_SEED").unwrap_or(0), setting("FUZZ_SECONDS"), Instant::now());
    let goes_on = move |seed: &u64| {
        seconds.map_or(*seed < first + cases, |seconds| *seed == first || start.elapsed().as_secs() < seconds)
    };
    let (tell, progress) = channel();
    let work = move || {
        for seed in (first..).take_while(goes_on) {
            let (passes, peak) =
                heap::peak(|| catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))).is_ok());
            let failure = (!passes).then_some("panics").or((peak > MAX_HEAP).then_some("takes too much memory"));
            if tell.send((seed, failure)).is_err() {
                return;
            }
        }
    };
    std::thread::Builder::new().name(name.into()).stack_size(kscript_script::STACK_SIZE).spawn(work).unwrap();
    let (mut next, mut failures) = (first, Vec::new());
    while failures.len() < MAX_FAILURES {
        match progress.recv_timeout(PATIENCE) {
            Ok((seed, failure)) => {
                (next, _) = (seed + 1, failures.extend(failure.map(|how| format!("seed {seed} {how}"))))
            }
            Err(RecvTimeoutError::Timeout) => {
                failures.push(format!("seed {next} hangs"));
                break;
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    println!("{name}: {} cases in {} s", next - first, start.elapsed().as_secs());
    assert!(failures.is_empty(), "{failures:#?}\nRun one again with FUZZ_SEED=N FUZZ_SECONDS=0.");
}

fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

fn word<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    pick::<&str>(random, &words.split_whitespace().collect::<Vec<_>>())
}

/// Mostly small, or at the edge of some width.
fn number(random: &mut Rng) -> u64 {
    match random.u8(..8) {
        0..3 => random.u64(..9),
        3 => random.u64(..300),
        4 => (1u64 << random.u8(..64)).wrapping_add_signed(random.i64(-1..2)),
        5 => random.u64(..200).wrapping_neg(),
        6 => (1u64 << (8 * random.u8(1..8) - random.u8(..2))).wrapping_sub(random.u64(..9)),
        _ => random.u64(..),
    }
}

/// Changes bytes, fields or a run, within a part.
fn damage(random: &mut Rng, part: &mut [u8]) {
    if part.is_empty() {
        return;
    }
    let (at, size) = (random.usize(..part.len()), 1 << random.u8(..4));
    match random.u8(..6) {
        0 => part[at] = random.u8(..),
        1 => part[at] ^= 1 << random.u8(..8),
        2 => part[at] = part[at].wrapping_add_signed(random.i8(-3..4)),
        3 => {
            let (to, length) = (random.usize(..part.len()), random.usize(1..24));
            part.copy_within(at..at + length.min(part.len() - at.max(to)), to);
        }
        _ => part[at / size * size..]
            .iter_mut()
            .zip(number(random).to_le_bytes())
            .take(size)
            .for_each(|(to, from)| *to = from),
    }
}
