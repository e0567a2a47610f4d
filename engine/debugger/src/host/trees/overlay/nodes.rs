//! Gives an identity to each file that the overlay has met, and remembers how it was before any change.
//!
//! This module knows nothing of the program's changes.

use std::path::PathBuf;

use kscript_machine::file::{FileType, Status};
use rustc_hash::FxHashMap;

use crate::host::errno::Outcome;
use crate::host::trees::file_system::{FileSystem, Location, Subject};
use crate::host::trees::folders::Folders;

/// Identifies a file, a folder or a link, whatever names it has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

struct Node {
    status: Status,
    origin: Option<Location>,
    /// A link has its target here.
    target: Vec<u8>,
}

pub(super) struct Nodes {
    nodes: Vec<Node>,
    /// The nodes that the program makes are on this device, which is none of the host's.
    device: u64,
    /// This finds the node for a mount and a path in it.
    by_location: FxHashMap<(usize, PathBuf), NodeId>,
    /// This finds the node for a device and an inode of the host. So hard links, and mounts that overlap, share
    /// changes.
    by_inode: FxHashMap<(u64, u64), NodeId>,
}

impl Nodes {
    pub fn new(device: u64) -> Self {
        Self { nodes: Vec::new(), device, by_location: FxHashMap::default(), by_inode: FxHashMap::default() }
    }

    /// Adds a node that is not on the host, and that has no name yet. Only a link has a `target`.
    pub fn add_new(&mut self, status: Status, target: Vec<u8>) -> NodeId {
        let status = Status { device: self.device, inode: self.nodes.len() as u64 + 2, links: 0, ..status };
        self.add(Node { status, origin: None, target })
    }

    /// Returns the node of one of the host's files, and adds it if this is the first time that the file is met.
    pub fn of_host_file(&mut self, host: &mut Folders, at: Location) -> Outcome<NodeId> {
        let key = (at.mount, at.path.clone());
        if let Some(&node) = self.by_location.get(&key) {
            return Ok(node);
        }
        let status = host.status(Subject::At(&at))?;
        let inode = (status.device, status.inode);
        let node = match self.by_inode.get(&inode) {
            Some(&known) => known,
            None => {
                let is_link = status.file_type() == FileType::Link;
                let target = if is_link { host.read_link(Subject::At(&at))? } else { Vec::new() };
                self.add(Node { status, origin: Some(at), target })
            }
        };
        self.by_inode.insert(inode, node);
        self.by_location.insert(key, node);
        Ok(node)
    }

    /// Returns what a node was before any change.
    pub fn status(&self, node: NodeId) -> &Status {
        &self.nodes[node.0].status
    }

    pub fn is_folder(&self, node: NodeId) -> bool {
        self.status(node).file_type() == FileType::Folder
    }

    pub fn link_target(&self, node: NodeId) -> Option<&[u8]> {
        (self.status(node).file_type() == FileType::Link).then_some(&self.nodes[node.0].target)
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
