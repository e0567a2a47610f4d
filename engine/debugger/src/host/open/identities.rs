//! Numbers the files in the order in which the program first meets them, so that the host's own numbers need not show.
//! It knows nothing of paths or handles.

use kscript_machine::Position;
use rustc_hash::FxHashMap;

/// The numbers start here, since programs may take 0 and 1 for no real file.
const FIRST: u64 = 2;

/// A file's device and inode numbers.
pub(in crate::host) type Inode = (u64, u64);

#[derive(Default)]
pub(in crate::host) struct Identities {
    /// The file of each number, with the position at which it got that. One from before the run has none.
    given: Vec<(Option<Position>, Inode)>,
    latest: FxHashMap<Inode, u64>,
}

impl Identities {
    pub fn of(&mut self, inode: Inode, now: Option<Position>) -> u64 {
        self.latest.get(&inode).copied().unwrap_or_else(|| self.of_new_file(inode, now))
    }

    /// Numbers a file that was just made, to which the host may have given the inode of one that is gone.
    pub fn of_new_file(&mut self, inode: Inode, now: Option<Position>) -> u64 {
        let id = FIRST + self.given.len() as u64;
        self.given.push((now, inode));
        self.latest.insert(inode, id);
        id
    }

    /// Takes back the numbers that were given from this position on.
    pub fn go_back(&mut self, to: Position) {
        let kept = self.given.partition_point(|(at, _)| *at < Some(to));
        if kept < self.given.len() {
            self.given.truncate(kept);
            self.latest = self.given.iter().map(|&(_, inode)| inode).zip(FIRST..).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_inode_gets_a_new_number_until_that_is_undone() {
        let mut identities = Identities::default();
        let start = Position::default();
        assert_eq!([(1, 50), (1, 40), (1, 50)].map(|inode| identities.of(inode, None)), [2, 3, 2]);
        assert_eq!([identities.of_new_file((1, 50), Some(start)), identities.of((1, 50), Some(start))], [4, 4]);
        identities.go_back(start);
        assert_eq!([(1, 50), (2, 50)].map(|inode| identities.of(inode, Some(start))), [2, 4]);
    }
}
