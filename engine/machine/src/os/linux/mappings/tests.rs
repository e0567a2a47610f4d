//! Tests of the calls on anonymous memory. Those on files are compared with QEMU, in the workspace's own tests.

use super::map::{MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_PRIVATE, MAP_SHARED, MREMAP_MAYMOVE};
use super::pages::{MADV_DONTNEED, PROT_READ, PROT_WRITE};
use super::*;
use crate::os::host::errno::{EEXIST, EINVAL};
use crate::os::testing::{Bench, DATA};

fn map(mappings: &mut Mappings, cx: &mut Context, start: u64, size: u64, flags: u64) -> SysResult<u64> {
    mappings.map(cx, &mut Files::new(1), [start, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, 0, 0])
}

#[test]
fn the_heap_starts_after_the_program_and_grows_and_shrinks_by_pages() {
    const HEAP: u64 = DATA + PAGE;
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    assert_eq!(mappings.move_break(&mut cx, 0), HEAP);
    assert_eq!(mappings.move_break(&mut cx, HEAP + 5000), HEAP + 5000);
    assert!(cx.write_bytes(HEAP + 8191, &[1]).is_ok());
    assert_eq!(mappings.move_break(&mut cx, u64::MAX), HEAP + 5000);
    assert_eq!(mappings.move_break(&mut cx, HEAP + 1), HEAP + 1);
    assert!(cx.write_bytes(HEAP + 4096, &[1]).is_err());
}

#[test]
fn dropping_pages_zeroes_private_memory_but_not_shared_memory() {
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    for (flags, left) in [(MAP_PRIVATE, 0), (MAP_SHARED, 7)] {
        let start = map(&mut mappings, &mut cx, 0, 100, flags).unwrap();
        cx.write_words(start, &[7]).unwrap();
        mappings.advise(&mut cx, start, 100, MADV_DONTNEED).unwrap();
        assert_eq!(cx.read_words(start), Ok([left]));
    }
}

#[test]
fn protecting_a_range_with_a_hole_changes_nothing() {
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    assert_eq!(mappings.protect(&mut cx, DATA, 2 * PAGE, 0), fail(ENOMEM));
    assert!(cx.write_bytes(DATA, &[1]).is_ok());
    assert_eq!(mappings.protect(&mut cx, DATA, PAGE, PROT_READ), Ok(0));
    assert!(cx.write_bytes(DATA, &[1]).is_err());
}

#[test]
fn a_fixed_mapping_replaces_memory_only_if_it_may() {
    let mut bench = Bench::new();
    let mut map = |start, flag| map(&mut Mappings::default(), &mut bench.context(), start, 1, MAP_PRIVATE | flag);
    assert_eq!(map(DATA, MAP_FIXED_NOREPLACE), fail(EEXIST));
    assert_eq!(map(DATA + 1, MAP_FIXED), fail(EINVAL));
    assert_eq!(map(DATA, MAP_FIXED), Ok(DATA));
}

#[test]
fn a_mapping_that_cannot_grow_in_place_moves_with_its_bytes_and_the_observer_is_told() {
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    let old = map(&mut mappings, &mut cx, 0, 2 * PAGE, MAP_PRIVATE).unwrap();
    cx.write_words(old, &[7]).unwrap();
    assert_eq!(mappings.remap(&mut cx, [old, PAGE, 3 * PAGE, 0, 0, 0]), fail(ENOMEM));
    let new = mappings.remap(&mut cx, [old, PAGE, 3 * PAGE, MREMAP_MAYMOVE, 0, 0]).unwrap();
    assert_eq!([new, new + 2 * PAGE].map(|address| cx.read_words(address)), [Ok([7]), Ok([0])]);
    assert!(cx.read_words::<1>(old).is_err());
    let [_, Happening::Moved { from, to }, Happening::Unmapped(gone), Happening::Mapped(added)] =
        bench.happenings.list()
    else {
        panic!("{:?}", bench.happenings.list())
    };
    assert_eq!((*from, to, gone, added), (old, &(new..new + PAGE), &(old..old + PAGE), &(new + PAGE..new + 3 * PAGE)));
}

#[test]
fn a_child_shares_only_shared_memory_and_the_last_exit_frees_it() {
    const CHILD: CoreId = CoreId(1);
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    let places = [MAP_PRIVATE, MAP_SHARED].map(|flags| map(&mut mappings, &mut cx, 0, PAGE, flags).unwrap());
    places.iter().for_each(|&address| cx.write_words(address, &[1]).unwrap());
    mappings.fork(&mut cx, ProcessId(1), CHILD).unwrap();
    assert_eq!(places.map(|address| cx.read_words(address)), [Ok([1]), Ok([1])]);
    places.iter().for_each(|&address| cx.memory_mut().poke(CHILD, address, &[2]).unwrap());
    assert_eq!(places.map(|address| cx.read_words(address)), [Ok([1]), Ok([2])]);

    mappings.unmap(&mut cx, places[1], PAGE).unwrap();
    assert_eq!(cx.memory().space().resident_pages(), 3);
    mappings.exit(&mut cx, ProcessId(1));
    assert_eq!(cx.memory().space().resident_pages(), 1);
}

#[test]
fn the_listing_splits_a_region_where_shared_memory_begins() {
    let mut bench = Bench::new();
    let mut cx = bench.context();
    let mut mappings = Mappings::default();
    let start = map(&mut mappings, &mut cx, 0, 3 * PAGE, MAP_PRIVATE).unwrap();
    map(&mut mappings, &mut cx, start + PAGE, PAGE, MAP_SHARED | MAP_FIXED).unwrap();
    let listed: Vec<_> = mappings.list(&cx).iter().map(|entry| (entry.pages.start, entry.is_shared)).collect();
    assert_eq!(listed, [(DATA, false), (start, false), (start + PAGE, true), (start + 2 * PAGE, false)]);
}
