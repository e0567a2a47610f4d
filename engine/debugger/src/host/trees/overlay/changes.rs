//! Records how the program's files differ from the host's, with a journal so that the differences can be wound back.
//!
//! This module touches no file, and does not check that a change is allowed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;

use kscript_machine::Position;
use kscript_machine::file::Status;
use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::nodes::NodeId;

/// The journal holds at most this many changes.
const MAX_CHANGES: usize = 1 << 24;

pub(super) enum Change {
    /// A name in a folder stood for the `old` node or for nothing, and now stands for the `new` one or for nothing.
    Name {
        folder: NodeId,
        name: OsString,
        old: Option<NodeId>,
        new: Option<NodeId>,
    },
    /// A node now has the mode, the owner and the times of this description.
    Attributes {
        node: NodeId,
        status: Box<Status>,
    },
    /// A file of this size is about to be changed for the first time.
    CopyUp {
        file: NodeId,
        size: u64,
    },
    /// A range of a file now holds the bytes from `spool_offset` on in the spool.
    Write {
        file: NodeId,
        range: Range<u64>,
        spool_offset: u64,
    },
    Resize {
        file: NodeId,
        size: u64,
    },
}

#[derive(Default)]
pub(super) struct Changes {
    /// A change with no position was made before the run, and is never undone.
    journal: Vec<(Option<Position>, Change)>,
    names: FxHashMap<NodeId, BTreeMap<OsString, Option<NodeId>>>,
    /// The number of names that each node has gained.
    links: FxHashMap<NodeId, i32>,
    attributes: FxHashMap<NodeId, Status>,
    contents: FxHashMap<NodeId, Contents>,
}

impl Changes {
    pub fn is_full(&self) -> bool {
        self.journal.len() >= MAX_CHANGES
    }

    /// Applies a change, and adds it to the journal. A file's first change must be [`Change::CopyUp`].
    pub fn make(&mut self, now: Option<Position>, change: Change) {
        match &change {
            Change::Name { folder, name, old, new } => {
                self.names.entry(*folder).or_default().insert(name.clone(), *new);
                for (node, gain) in [(old, -1), (new, 1)] {
                    if let Some(node) = node {
                        *self.links.entry(*node).or_default() += gain;
                    }
                }
            }
            Change::Attributes { node, status } => {
                self.attributes.insert(*node, **status);
            }
            Change::CopyUp { file, size } => {
                self.contents.insert(*file, Contents::unchanged(*size));
            }
            Change::Write { file, range, spool_offset } => {
                self.contents.entry(*file).and_modify(|contents| contents.write(range.clone(), *spool_offset));
            }
            Change::Resize { file, size } => {
                self.contents.entry(*file).and_modify(|contents| contents.resize(*size));
            }
        }
        self.journal.push((now, change));
    }

    /// Keeps only the changes from before this position, by replaying the journal up to it.
    pub fn go_back(&mut self, to: Position) {
        if self.journal.last().is_some_and(|(made_at, _)| *made_at >= Some(to)) {
            let journal = std::mem::take(self).journal;
            for (made_at, change) in journal.into_iter().take_while(|(made_at, _)| *made_at < Some(to)) {
                self.make(made_at, change);
            }
        }
    }

    /// Returns what a name stands for, if that has changed. `Some(None)` means that the name has been removed.
    pub fn name(&self, folder: NodeId, name: &OsStr) -> Option<Option<NodeId>> {
        self.names.get(&folder)?.get(name).copied()
    }

    /// Yields the names that have been added to a folder, or given to another node.
    pub fn new_names(&self, folder: NodeId) -> impl Iterator<Item = (&OsString, NodeId)> {
        self.names.get(&folder).into_iter().flatten().filter_map(|(name, node)| Some((name, (*node)?)))
    }

    pub fn links_gained(&self, node: NodeId) -> i32 {
        self.links.get(&node).copied().unwrap_or(0)
    }

    /// Returns a description with a node's mode, owner and times, if any of them has changed.
    pub fn attributes(&self, node: NodeId) -> Option<&Status> {
        self.attributes.get(&node)
    }

    /// Returns a file's contents, if they have changed.
    pub fn contents(&self, file: NodeId) -> Option<&Contents> {
        self.contents.get(&file)
    }
}
