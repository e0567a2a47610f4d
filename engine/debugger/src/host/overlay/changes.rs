//! How the program's files differ from the host's, with a journal so that the differences can be wound back.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;

use kscript_machine::Position;
use rustc_hash::FxHashMap;

use super::NodeId;
use super::contents::Contents;

#[derive(Clone)]
pub(super) enum Change {
    /// A name in a folder now stands for this node, or for nothing.
    Name {
        folder: NodeId,
        name: OsString,
        node: Option<NodeId>,
    },
    /// A file of this size is about to be changed for the first time.
    Adopt {
        file: NodeId,
        size: u64,
    },
    Write {
        file: NodeId,
        range: Range<u64>,
        spooled: u64,
    },
    Resize {
        file: NodeId,
        size: u64,
    },
}

#[derive(Default)]
pub(super) struct Changes {
    journal: Vec<(Position, Change)>,
    names: FxHashMap<NodeId, BTreeMap<OsString, Option<NodeId>>>,
    contents: FxHashMap<NodeId, Contents>,
}

impl Changes {
    pub fn make(&mut self, now: Position, change: Change) {
        match change.clone() {
            Change::Name { folder, name, node } => _ = self.names.entry(folder).or_default().insert(name, node),
            Change::Adopt { file, size } => _ = self.contents.insert(file, Contents::unchanged(size)),
            Change::Write { file, range, spooled } => {
                self.contents.entry(file).and_modify(|contents| contents.write(range, spooled));
            }
            Change::Resize { file, size } => _ = self.contents.entry(file).and_modify(|contents| contents.resize(size)),
        }
        self.journal.push((now, change));
    }

    /// Keeps only what was changed before this position.
    pub fn go_back(&mut self, to: Position) {
        if self.journal.last().is_some_and(|(made, _)| *made >= to) {
            let journal = std::mem::take(self).journal;
            for (made, change) in journal.into_iter().take_while(|(made, _)| *made < to) {
                self.make(made, change);
            }
        }
    }

    /// What a name stands for, if that has changed.
    pub fn name(&self, folder: NodeId, name: &OsStr) -> Option<Option<NodeId>> {
        self.names.get(&folder)?.get(name).copied()
    }

    /// The names in a folder that have changed.
    pub fn names(&self, folder: NodeId) -> impl Iterator<Item = (&OsString, &Option<NodeId>)> {
        self.names.get(&folder).into_iter().flatten()
    }

    /// A file's contents, if they have changed.
    pub fn contents(&self, file: NodeId) -> Option<&Contents> {
        self.contents.get(&file)
    }
}
