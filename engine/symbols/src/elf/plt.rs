//! Finds the stubs of the procedure linkage table (PLT), through which an object calls the functions of others.

use object::{Object, ObjectSection};

use super::xlen::Xlen;

/// These sections hold stubs. LLD keeps those of IFUNCs in the second.
pub(super) const SECTIONS: [&str; 2] = [".plt", ".iplt"];
/// The psABI gives each stub four instructions.
pub(super) const STUB_SIZE: u64 = 16;

pub(super) struct Stub {
    pub address: u64,
    /// The stub jumps to the address that is stored here.
    pub slot: u64,
}

/// Lists the stubs, leaving out the table's header, which calls the lazy resolver.
pub(super) fn stubs(file: &object::File, xlen: Xlen, bias: u64) -> Vec<Stub> {
    let mut stubs = Vec::new();
    for section in SECTIONS.iter().filter_map(|name| file.section_by_name(name)) {
        let (chunks, _) = section.data().unwrap_or_default().as_chunks::<{ STUB_SIZE as usize }>();
        for (code, index) in chunks.iter().zip(0..) {
            let address = section.address().wrapping_add(bias).wrapping_add(index * STUB_SIZE);
            let slot = distance_to_slot(code).map(|distance| xlen.wrap(address.wrapping_add_signed(distance)));
            stubs.extend(slot.map(|slot| Stub { address, slot }));
        }
    }
    stubs.sort_by_key(|stub| stub.address);
    stubs
}

/// Decodes `auipc t3, HIGH` and the load of `t3` from `LOW(t3)` that follows it.
fn distance_to_slot(code: &[u8]) -> Option<i64> {
    const AUIPC_T3: u32 = 0xe17;
    const LOAD_T3_FROM_T3: u32 = 0xe_0e03;
    const ALL_BUT_WIDTH_AND_OFFSET: u32 = 0xf_8fff;
    let mut words = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let (high, low) = (words.next()?, words.next()?);
    let is_stub = high & 0xfff == AUIPC_T3 && low & ALL_BUT_WIDTH_AND_OFFSET == LOAD_T3_FROM_T3;
    is_stub.then(|| i64::from((high & !0xfff) as i32) + i64::from(low as i32 >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_leads_to_its_slot_and_the_header_does_not() {
        let distance = |words: [u32; 2]| distance_to_slot(&words.map(u32::to_le_bytes).concat());
        // objdump shows these as `auipc t3,0x2; ld t3,-1400(t3)` and `auipc t2,0x2; sub t1,t1,t3`.
        assert_eq!(distance([0x0000_2e17, 0xa88e_3e03]), Some(0x2000 - 1400));
        assert_eq!(distance([0x0000_2397, 0x41c3_0333]), None);
    }
}
