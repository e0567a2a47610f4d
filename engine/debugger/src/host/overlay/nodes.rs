//! Gives an identity to each file that the overlay has met, and remembers how it was before any change.
//!
//! This module knows nothing of the program's changes.

use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::host::file_system::{Entry, FileSystem, Location, Outcome};
use crate::host::folders::Folders;

/// Identifies a file, a folder or a link, whatever names it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

struct Node {
    entry: Entry,
    origin: Option<Location>,
}

#[derive(Default)]
pub(super) struct Nodes {
    nodes: Vec<Node>,
    /// This finds the node for a mount and a path in it.
    by_location: FxHashMap<(usize, PathBuf), NodeId>,
    /// This finds the node for a device and an inode of the host. So hard links, and mounts that overlap, share
    /// changes.
    by_inode: FxHashMap<(u64, u64), NodeId>,
}

impl Nodes {
    /// Adds a node for something that the program has made.
    pub fn add_new(&mut self, entry: Entry) -> NodeId {
        self.add(Node { entry, origin: None })
    }

    /// Returns the node of one of the host's files, and adds it if this is the first time that the file is met.
    pub fn of_host_file(&mut self, host: &mut Folders, at: Location) -> Outcome<NodeId> {
        let key = (at.mount, at.path.clone());
        if let Some(&node) = self.by_location.get(&key) {
            return Ok(node);
        }
        let entry = host.entry(&at)?;
        let inode = host.inode(&at);
        let node = match inode.and_then(|inode| self.by_inode.get(&inode)) {
            Some(&known) => known,
            None => self.add(Node { entry, origin: Some(at) }),
        };
        if let Some(inode) = inode {
            self.by_inode.insert(inode, node);
        }
        self.by_location.insert(key, node);
        Ok(node)
    }

    /// Returns what a node was before any change.
    pub fn entry(&self, node: NodeId) -> &Entry {
        &self.nodes[node.0].entry
    }

    pub fn is_folder(&self, node: NodeId) -> bool {
        *self.entry(node) == Entry::Folder
    }

    /// Returns where a node is on the host, or `None` if the program made it.
    pub fn origin(&self, node: NodeId) -> Option<&Location> {
        self.nodes[node.0].origin.as_ref()
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }
}
