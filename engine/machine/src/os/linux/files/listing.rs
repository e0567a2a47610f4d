//! Turns the host's list of a folder's entries into the records that `getdents64` gives.

use crate::os::host::errno::EINVAL;
use crate::os::linux::result::Errno;

/// A record starts with an inode and the next position, of eight bytes each, its own length in two, and a type in one.
const RECORD_HEADER: usize = 19;
const RECORD_ALIGN: usize = 8;

/// Makes as many records as fit in `room` bytes, for the entries from the one at `position` on. It also gives the
/// position of the first entry that is left. In `entries`, each has a byte for its type, its name, and a zero.
pub(super) fn records(entries: &[u8], mut position: u64, room: u64) -> Result<(Vec<u8>, u64), Errno> {
    let mut records = Vec::new();
    for entry in entries.split_inclusive(|&byte| byte == 0).skip(position as usize) {
        let (file_type, name) = (entry[0], &entry[1..]);
        let length = (RECORD_HEADER + name.len()).next_multiple_of(RECORD_ALIGN);
        let end = records.len() + length;
        if end as u64 > room {
            if records.is_empty() {
                return Err(Errno(EINVAL));
            }
            break;
        }
        position += 1;
        // Any number but zero will do for the inode.
        let inode = position;
        records.extend(inode.to_le_bytes());
        records.extend(position.to_le_bytes());
        records.extend((length as u16).to_le_bytes());
        records.push(file_type);
        records.extend(name);
        records.resize(end, 0);
    }
    Ok((records, position))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRIES: &[u8] = b"\x04.\0\x08a.txt\0";

    #[test]
    fn a_listing_goes_on_from_where_the_buffer_was_full() {
        let (first, position) = records(ENTRIES, 0, 40).unwrap();
        assert_eq!((&first[16..], position), (&b"\x18\0\x04.\0\0\0\0"[..], 1));
        let (second, position) = records(ENTRIES, position, 40).unwrap();
        assert_eq!((second.len(), &second[18..25], position), (32, &b"\x08a.txt\0"[..], 2));
        assert_eq!(records(ENTRIES, position, 40), Ok((Vec::new(), 2)));
    }

    #[test]
    fn a_buffer_too_small_for_one_record_is_an_error() {
        assert_eq!(records(ENTRIES, 0, 23), Err(Errno(EINVAL)));
    }
}
