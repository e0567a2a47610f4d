//! Tests of [`Memory`] as a whole: that the TLB never hides an access which something must see.

use super::*;

const DATA: u64 = 0x10_0000;
const PAGE: u64 = PAGE_SIZE as u64;
const WATCH: WatchId = WatchId(1);

fn mapping(write: bool) -> RegionKind {
    RegionKind::Mapping { read: true, write, execute: true }
}

/// Four pages at [`DATA`], of which the first is in the TLB for writing.
fn memory() -> Box<Memory> {
    let mut memory = Memory::new(AddressSpace::new(1));
    assert!(memory.map(Region { start: Address(DATA), size: 4 * PAGE, kind: mapping(true) }));
    memory.store(DATA, 0u8).unwrap();
    assert!(memory.is_cached(Access::Write, DATA, 1));
    memory
}

#[test]
fn a_new_memory_has_no_page_in_its_tlb() {
    let memory = Memory::new(AddressSpace::new(1));
    for address in [0, 1, PAGE - 4, PAGE, DATA, u64::MAX - 3, u64::MAX] {
        assert_eq!(memory.load_cached::<u64>(address), None, "{address:#x}");
    }
}

#[test]
fn values_are_little_endian_and_may_lie_across_two_pages() {
    let mut memory = memory();
    // The first round misses the TLB, and the second finds both pages in it.
    for value in [0x0807_0605_0403_0201_u64, 0xf8f7_f6f5_f4f3_f2f1] {
        memory.store(DATA + PAGE - 3, value).unwrap();
        assert_eq!(memory.load::<u64>(DATA + PAGE - 3), Ok(value));
        assert_eq!(memory.load::<u16>(DATA + PAGE), Ok((value >> 24) as u16));
    }
}

#[test]
fn a_write_that_one_page_refuses_changes_no_page() {
    let mut memory = memory();
    memory.protect(DATA + PAGE..DATA + 2 * PAGE, mapping(false));
    let address = DATA + PAGE - 2;
    let refusal = Fault::Protected { access: Access::Write, address: Address(address), size: 4 };
    assert_eq!(memory.store(address, u32::MAX), Err(refusal.into()));
    assert_eq!(memory.load::<u32>(address), Ok(0));
}

#[test]
fn a_watch_sees_every_write_to_a_page_that_was_cached() {
    let mut memory = memory();
    memory.watch(WATCH, Watch { start: Address(DATA + 10), size: 4, reads: false, writes: true });
    memory.record_watched_writes(true);
    for _ in 0..2 {
        memory.store(DATA, 1u64).unwrap();
        assert!(memory.take_attention().is_none());
        memory.store(DATA + 8, 0x4433_2211_u32).unwrap();
        let Attention { hits, writes, .. } = memory.take_attention().unwrap();
        assert_eq!((hits.len(), hits[0].address, hits[0].size), (1, Address(DATA + 10), 2));
        assert_eq!(writes[0].bytes, [0x33, 0x44]);
    }
}

#[test]
fn only_a_write_to_decoded_bytes_needs_attention() {
    let mut memory = memory();
    memory.mark_code(DATA + 8..DATA + 16);
    memory.store(DATA, 1u64).unwrap();
    assert!(!memory.needs_attention());
    memory.store(DATA + 15, 1u16).unwrap();
    assert_eq!(memory.take_attention().unwrap().overwritten_code, Some(DATA + 15..DATA + 17));
}

#[test]
fn decoded_code_survives_a_restore_only_if_its_bytes_are_the_same() {
    let mut memory = memory();
    let snapshot = memory.snapshot();
    memory.mark_code(DATA + 8..DATA + 16);
    memory.store(DATA + 16, 1u8).unwrap();
    assert!(memory.restore(&snapshot));
    memory.store(DATA + 15, 1u8).unwrap();
    assert!(!memory.restore(&snapshot));
}

#[test]
fn hidden_bytes_fault_although_their_neighbours_are_used() {
    let mut memory = memory();
    memory.hide(DATA + 8..DATA + 12);
    memory.store(DATA, 1u64).unwrap();
    assert!(memory.load::<u8>(DATA + 8).is_err());
}

#[test]
fn the_journal_sees_accesses_to_a_page_that_was_cached() {
    let mut memory = memory();
    memory.open_journal();
    memory.store(DATA, 1u32).unwrap();
    memory.load::<u16>(DATA).unwrap();
    assert_eq!(memory.close_journal(), [(Access::Write, DATA..DATA + 4), (Access::Read, DATA..DATA + 2)]);
}
