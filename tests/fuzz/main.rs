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

/// The most bytes that one case may hold at once. A real guest may take more, but none of these needs to.
const MAX_HEAP: isize = 1 << 30;
const MAX_FAILURES: usize = 20;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

/// Runs `case` once for each seed. It runs on another thread, so that this one can notice a hang.
fn fuzz(name: &'static str, cases: u64, case: fn(&mut Rng)) {
    let first = setting("FUZZ_SEED").unwrap_or(0);
    let seconds = setting("FUZZ_SECONDS");
    let start = Instant::now();
    let goes_on = move |&seed: &u64| match seconds {
        Some(seconds) => seed == first || start.elapsed().as_secs() < seconds,
        None => seed < first + cases,
    };
    let (sender, outcomes) = channel();
    let work = move || {
        for seed in (first..).take_while(goes_on) {
            if sender.send((seed, failure_of(case, seed))).is_err() {
                return;
            }
        }
    };
    std::thread::Builder::new().name(name.into()).stack_size(kscript_api::STACK_SIZE).spawn(work).unwrap();
    let mut next = first;
    let mut failures = Vec::new();
    while failures.len() < MAX_FAILURES {
        match outcomes.recv_timeout(PATIENCE) {
            Ok((seed, failure)) => {
                next = seed + 1;
                if let Some(how) = failure {
                    failures.push(format!("seed {seed} {how}"));
                }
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

/// Runs one case, and says how it failed if it did.
fn failure_of(case: fn(&mut Rng), seed: u64) -> Option<&'static str> {
    let (result, peak) = heap::peak(|| catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))));
    match result {
        Err(_) => Some("panics"),
        Ok(()) if peak > MAX_HEAP => Some("takes too much memory"),
        Ok(()) => None,
    }
}

fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

/// Picks one of the words in a text.
fn word<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    pick::<&str>(random, &words.split_whitespace().collect::<Vec<_>>())
}

/// Picks a number, which is mostly small or close to the limit of some integer type.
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

/// Makes one random change to `part`: to a byte, to a run of bytes, or to an aligned field.
fn damage(random: &mut Rng, part: &mut [u8]) {
    if part.is_empty() {
        return;
    }
    let at = random.usize(..part.len());
    let size = 1 << random.u8(..4);
    match random.u8(..6) {
        0 => part[at] = random.u8(..),
        1 => part[at] ^= 1 << random.u8(..8),
        2 => part[at] = part[at].wrapping_add_signed(random.i8(-3..4)),
        3 => {
            let to = random.usize(..part.len());
            let length = random.usize(1..24);
            part.copy_within(at..at + length.min(part.len() - at.max(to)), to);
        }
        _ => {
            let field = part[at / size * size..].iter_mut().take(size);
            for (to, from) in field.zip(number(random).to_le_bytes()) {
                *to = from;
            }
        }
    }
}
